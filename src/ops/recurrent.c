/* RNN, GRU and LSTM: their checks, and the loop over directions and steps. */
#include "ops/recurrent.h"

/* Each step of a sequence is a few steps of the plan. */
enum { MAX_STEPS = 1 << 16 };

enum { OUTPUT, STATE, CELL };

/* What the three kinds of parameters have in common, and the sizes that follow from the inputs. */
typedef struct layout {
    tg_direction direction;
    bool time_major;
    float gate_clip;
    int64_t gates, directions, steps, batch, units, state_size;
} layout;

static layout common_params(const tg_op_call *call)
{
    const tg_rnn_params *rnn = call->params;
    const tg_gru_params *gru = call->params;
    const tg_lstm_params *lstm = call->params;
    switch (call->kind) {
    case TG_OP_RNN: return (layout){rnn->direction, rnn->time_major, rnn->gate_clip, .gates = 1};
    case TG_OP_GRU: return (layout){gru->direction, gru->time_major, gru->gate_clip, .gates = 3};
    default:
        return (layout){lstm->direction, lstm->time_major, lstm->gate_clip,
                        .gates = lstm->gates == TG_LSTM_FCO ? 3 : 4};
    }
}

static int64_t rows_of(const tg_tensor_info *matrix)
{
    return tg_size_of_axes(matrix, 0, matrix->rank - 1);
}

static int64_t columns_of(const tg_tensor_info *matrix)
{
    return matrix->shape[matrix->rank - 1];
}

/* For an input and recurrent weights of the right ranks. */
static layout layout_of(const tg_op_call *call)
{
    const tg_tensor_info *input = &call->inputs[TG_RECURRENT_INPUT],
                         *weights = &call->inputs[TG_RECURRENT_STATE_WEIGHTS];
    layout l = common_params(call);
    l.directions = l.direction == TG_BIDIRECTIONAL ? 2 : 1;
    l.steps = input->rank == 2 ? 1 : input->shape[!l.time_major];
    l.batch = input->shape[input->rank == 3 && l.time_major];
    l.units = rows_of(weights) / (l.directions * l.gates);
    l.state_size = columns_of(weights);
    return l;
}

static bool is_integer(const tg_op_call *call)
{
    return !tg_type_is_float(call->inputs->type);
}

static tg_status check_matrix(const tg_op_call *call, int32_t index, const char *what, int64_t rows, int64_t columns,
                              tg_error *error)
{
    const tg_tensor_info *matrix = &call->inputs[index];
    const int64_t directions = layout_of(call).directions;
    TG_TRY(tg_check_rank(matrix, 2, 3, what, error));
    TG_REQUIRE(rows_of(matrix) == directions * rows && columns_of(matrix) == columns &&
                   (matrix->rank == 2 || matrix->shape[0] == directions),
               "%s has shape %s, not %" PRId64 " rows of %" PRId64 " for each of %" PRId64 " directions", what,
               tg_shape_text(matrix).text, rows, columns, directions);
    const bool bytes = tg_type_is_byte(matrix->type) && tg_is_quantized(matrix);
    TG_SUPPORT(bytes || (tg_class_of(matrix) == TG_FLOATS && !is_integer(call)),
               "%s is %s, which does not suit a %s input", what, tg_type_text(matrix).text,
               tg_type_name(call->inputs->type));
    TG_SUPPORT(!matrix->quant.scales ||
                   (matrix->quant.axis == matrix->rank - 2 && (matrix->rank == 2 || directions == 1)),
               "%s has scales along axis %" PRId32 ", not one for each row", what, matrix->quant.axis);
    return TG_OK;
}

static tg_status check_vector(const tg_op_call *call, int32_t index, const char *what, int64_t count, tg_error *error)
{
    if (!tg_has_input(call, index))
        return TG_OK;
    const tg_tensor_info *vector = &call->inputs[index];
    TG_REQUIRE(tg_tensor_elements(vector) == count, "%s has shape %s, not %" PRId64 " values", what,
               tg_shape_text(vector).text, count);
    TG_SUPPORT(!vector->quant.scales || vector->shape[vector->quant.axis] == count,
               "%s has several scales, but not one for each value", what);
    return is_integer(call) ? TG_OK : tg_check_class(vector, TG_ANY_REALS, what, error);
}

static bool has_state_bias(const tg_op_call *call, const layout *l)
{
    return tg_has_input(call, TG_RECURRENT_BIAS) && !tg_has_input(call, TG_LSTM_NORM_WEIGHTS) && !is_integer(call) &&
           tg_tensor_elements(&call->inputs[TG_RECURRENT_BIAS]) == 2 * l->directions * l->gates * l->units;
}

static tg_status check_weights(const tg_op_call *call, const layout *l, tg_error *error)
{
    const int64_t rows = l->gates * l->units, all = l->directions * rows;
    const bool projects = tg_has_input(call, TG_LSTM_PROJECTION);
    TG_REQUIRE(l->units > 0 && l->state_size > 0,
               "recurrent weights of shape %s do not hold %" PRId64 " gates for each of %" PRId64 " directions",
               tg_shape_text(&call->inputs[TG_RECURRENT_STATE_WEIGHTS]).text, l->gates, l->directions);
    TG_TRY(check_matrix(call, TG_RECURRENT_STATE_WEIGHTS, "the recurrent matrix", rows,
                        projects ? l->state_size : l->units, error));
    TG_TRY(check_matrix(call, TG_RECURRENT_WEIGHTS, "the matrix of weights", rows, columns_of(call->inputs), error));
    if (projects)
        TG_TRY(check_matrix(call, TG_LSTM_PROJECTION, "the projection", l->state_size, l->units, error));
    TG_REQUIRE(projects || !tg_has_input(call, TG_LSTM_PROJECTION_BIAS), "a projection bias needs a projection");
    TG_TRY(check_vector(call, TG_RECURRENT_BIAS, "the bias", has_state_bias(call, l) ? 2 * all : all, error));
    TG_TRY(check_vector(call, TG_LSTM_PEEPHOLES, "the tensor of peepholes", all - l->directions * l->units, error));
    TG_TRY(check_vector(call, TG_LSTM_NORM_WEIGHTS, "the tensor of norm weights", all, error));
    return check_vector(call, TG_LSTM_PROJECTION_BIAS, "the projection bias", l->directions * l->state_size, error);
}

/* A state goes out as it came in. */
static tg_status describe_state(const tg_op_call *call, const layout *l, int32_t index, tg_tensor_info *state,
                                tg_error *error)
{
    const char *what = index == TG_LSTM_CELL ? "the cell" : "the state";
    const int64_t shape[] = {l->directions, l->batch, index == TG_LSTM_CELL ? l->units : l->state_size};
    const tg_tensor_info *given = tg_has_input(call, index) ? &call->inputs[index] : NULL;
    const bool flat = l->directions == 1 && (given ? given : &call->inputs[TG_RECURRENT_WEIGHTS])->rank == 2;
    *state = tg_shaped(given ? *given : *call->inputs, 3 - flat, shape + flat);
    TG_REQUIRE(!given || tg_same_shape(given, state), "%s has shape %s, not %s", what, tg_shape_text(given).text,
               tg_shape_text(state).text);
    return tg_check_class(state, is_integer(call) ? TG_QUANTIZED : TG_FLOATS, what, error);
}

static tg_status check_lengths(const tg_op_call *call, const layout *l, tg_error *error)
{
    if (!tg_has_input(call, TG_RECURRENT_LENGTHS))
        return TG_OK;
    const tg_tensor_info *lengths = &call->inputs[TG_RECURRENT_LENGTHS];
    TG_REQUIRE(lengths->rank == 1 && lengths->shape[0] == l->batch,
               "lengths of shape %s do not suit a batch of %" PRId64, tg_shape_text(lengths).text, l->batch);
    return tg_check_indices(lengths, "the lengths", error);
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    TG_TRY(tg_check_class(input, call->kind == TG_OP_LSTM ? TG_REALS : TG_FLOATS, "the input", error));
    TG_TRY(tg_check_rank(input, 2, 3, "the input", error));
    TG_TRY(tg_check_rank(&call->inputs[TG_RECURRENT_STATE_WEIGHTS], 2, 3, "the recurrent matrix", error));
    const layout l = layout_of(call);
    TG_SUPPORT(l.steps <= MAX_STEPS, "%" PRId64 " steps are above the limit of %d", l.steps, MAX_STEPS);
    TG_TRY(check_weights(call, &l, error));
    TG_TRY(check_lengths(call, &l, error));
    if (is_integer(call))
        TG_TRY(tg_check_integer_lstm(call, error));

    tg_tensor_info results[3];
    TG_TRY(describe_state(call, &l, TG_RECURRENT_STATE, &results[STATE], error));
    TG_TRY(describe_state(call, &l, TG_LSTM_CELL, &results[CELL], error));
    results[OUTPUT] = tg_shaped(is_integer(call) ? results[STATE] : *input, input->rank, input->shape);
    results[OUTPUT].shape[input->rank - 1] = l.directions * l.state_size;
    results[OUTPUT] = tg_output_like(outputs, &results[OUTPUT]);
    for (int32_t i = 0; i < call->output_count; i++)
        outputs[i] = results[i];
    return tg_check_class(outputs, TG_REALS, "the output", error);
}

/* One of `parts` equal shares of an optional input's rows, as a matrix or a vector. */
static tg_view share_of(tg_builder *builder, const tg_view *input, int32_t rank, int64_t part, int64_t parts)
{
    if (!tg_view_is_present(input))
        return *input;
    if (input->info.rank > rank && input->info.shape[0] == parts && input->info.rank == rank + 1)
        return tg_view_select(input, 0, part);
    const int64_t rows = rank == 2 ? rows_of(&input->info) : tg_tensor_elements(&input->info);
    const tg_view all =
        tg_build_reshape(builder, input, rank, (const int64_t[]){rows, rank == 2 ? columns_of(&input->info) : 0});
    return tg_view_slice(&all, 0, part * (rows / parts), rows / parts, 1);
}

/* An integer layer's biases count in the units of the sums that they join. */
static tg_view without_scale(tg_view bias)
{
    bias.info.quant = (tg_quantization){0};
    return bias;
}

static tg_view initial_state(tg_builder *builder, const tg_view *given, const layout *l, int64_t direction,
                             int64_t size)
{
    if (!tg_view_is_present(given))
        return tg_build_filled(builder, &(tg_tensor_info){.type = TG_F32, .rank = 2, .shape = {l->batch, size}}, 0);
    const tg_view state = given->info.rank == 3 ? tg_view_select(given, 0, direction) : *given;
    return tg_type_is_float(state.info.type) ? tg_build_f32(builder, &state) : state;
}

/* `inputs` has an entry for every input of an LSTM. */
static tg_layer layer_of(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, const layout *l,
                         int64_t direction)
{
    const int64_t count = l->directions, biases = has_state_bias(call, l) ? 2 : 1;
    tg_layer layer = {
        .builder = builder,
        .params = call->params,
        .batch = l->batch,
        .units = l->units,
        .gate_clip = l->gate_clip,
        .reversed = l->direction == TG_BACKWARD || direction == 1,
        .state_weights = share_of(builder, &inputs[TG_RECURRENT_STATE_WEIGHTS], 2, direction, count),
        .bias = share_of(builder, &inputs[TG_RECURRENT_BIAS], 1, direction * biases, count * biases),
        .peepholes = share_of(builder, &inputs[TG_LSTM_PEEPHOLES], 1, direction, count),
        .norm_weights = share_of(builder, &inputs[TG_LSTM_NORM_WEIGHTS], 1, direction, count),
        .projection = share_of(builder, &inputs[TG_LSTM_PROJECTION], 2, direction, count),
        .projection_bias = share_of(builder, &inputs[TG_LSTM_PROJECTION_BIAS], 1, direction, count),
        .state = initial_state(builder, &inputs[TG_RECURRENT_STATE], l, direction, l->state_size),
    };
    if (biases == 2)
        layer.state_bias = share_of(builder, &inputs[TG_RECURRENT_BIAS], 1, 2 * direction + 1, 2 * count);
    if (call->kind == TG_OP_LSTM)
        layer.cell = initial_state(builder, &inputs[TG_LSTM_CELL], l, direction, l->units);
    if (is_integer(call)) {
        layer.bias = without_scale(layer.bias);
        layer.projection_bias = without_scale(layer.projection_bias);
    }
    return layer;
}

/* [T, B, G * U], from one product in the input's own order. */
static tg_view input_sums(const tg_layer *layer, const layout *l, const tg_view *input, const tg_view *weights)
{
    tg_builder *builder = layer->builder;
    const tg_view rows =
        tg_build_reshape(builder, input, 2, (const int64_t[]){l->steps * l->batch, columns_of(&input->info)});
    const tg_view bias = tg_view_is_present(&layer->norm_weights) ? (tg_view){0} : layer->bias;
    const tg_view products = tg_build_real_products(builder, &rows, weights, &bias);
    const tg_view sums = tg_view_split_axis(&products, 0, l->time_major ? l->batch : l->steps);
    return l->time_major ? sums : tg_view_move_axis(&sums, 0, 1);
}

/* Writes `value` for the items whose length is above `time`, and `otherwise` for the rest: real zero if that is NULL.
 */
static void select_by_length(tg_builder *builder, const tg_view *lengths, int64_t time, const tg_view *value,
                             const tg_view *otherwise, const tg_view *output)
{
    tg_map_builder map = {.builder = builder};
    const tg_view column = tg_view_insert_axis(lengths, 1, 1);
    const int32_t length = tg_map_load(&map, &column, lengths->info.type);
    const int32_t active = tg_map_binary(&map, TG_MAP_LESS, tg_map_integer(&map, lengths->info.type, time), length);
    const int32_t chosen = tg_map_load(&map, value, TG_F32);
    const int32_t other = otherwise ? tg_map_load(&map, otherwise, TG_F32) : tg_map_float(&map, 0);
    tg_map_store(&map, tg_map_ternary(&map, TG_MAP_SELECT, active, chosen, other), TG_UNBOUNDED, output);
}

static void hold_finished(tg_builder *builder, const tg_view *lengths, int64_t time, const tg_view *before,
                          tg_view *after)
{
    if (!tg_view_is_present(after))
        return;
    const tg_view held = tg_build_tensor(builder, &after->info);
    select_by_length(builder, lengths, time, after, before, &held);
    *after = held;
}

/* Runs a layer over `sums` [T, B, G * U] into `sequence` [T, B, state]. `tables` is NULL for a float layer. */
static void unroll(tg_layer *layer, tg_op_kind kind, const tg_lstm_tables *tables, const tg_view *sums,
                   const tg_view *lengths, const tg_view *sequence)
{
    tg_layer_step *const step = kind == TG_OP_RNN ? tg_rnn_step : kind == TG_OP_GRU ? tg_gru_step : tg_lstm_step;
    const int64_t steps = sums->info.shape[0];
    const bool ragged = tg_view_is_present(lengths);
    for (int64_t i = 0; i < steps && layer->builder->status == TG_OK; i++) {
        const int64_t time = layer->reversed ? steps - 1 - i : i;
        const tg_view step_sums = tg_view_select(sums, 0, time), output = tg_view_select(sequence, 0, time);
        const tg_view cell = layer->cell;
        tg_view state = ragged ? tg_build_tensor(layer->builder, &output.info) : output;
        if (tables)
            tg_integer_lstm_step(layer, tables, &step_sums, &state);
        else
            step(layer, &step_sums, &state);
        if (ragged) {
            select_by_length(layer->builder, lengths, time, &state, NULL, &output);
            hold_finished(layer->builder, lengths, time, &layer->state, &state);
            hold_finished(layer->builder, lengths, time, &cell, &layer->cell);
        }
        layer->state = state;
    }
}

/* An integer cell has lost its scale on the way, so the values are moved as they are. */
static void store_state(tg_builder *builder, const tg_view *state, int64_t direction, const tg_view *output)
{
    tg_view from = *state;
    const tg_view to = output->info.rank == 3 ? tg_view_select(output, 0, direction) : *output;
    from.info.quant = to.info.quant;
    tg_build_convert(builder, &from, &to);
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const layout l = layout_of(call);
    tg_view given[TG_LSTM_INPUTS];
    for (int32_t i = 0; i < TG_LSTM_INPUTS; i++)
        given[i] = tg_optional_view(call, inputs, i);
    const bool integer = is_integer(call);
    const tg_lstm_tables tables =
        integer ? tg_build_lstm_tables(builder, given[TG_LSTM_CELL].info.quant.scale) : (tg_lstm_tables){0};

    /* Time-major in memory, so that no step's output lies between the rows of another's. */
    const tg_tensor_info working = integer ? given[TG_RECURRENT_STATE].info : (tg_tensor_info){.type = TG_F32};
    const tg_view sequence =
        tg_build_shaped(builder, &working, 3, (const int64_t[]){l.steps, l.batch, l.directions * l.state_size});
    for (int32_t i = STATE; i < call->output_count; i++)
        outputs[i] = tg_build_tensor(builder, &outputs[i].info);

    for (int64_t direction = 0; direction < l.directions; direction++) {
        tg_layer layer = layer_of(builder, call, given, &l, direction);
        if (l.steps > 0) {
            const tg_view weights = share_of(builder, &given[TG_RECURRENT_WEIGHTS], 2, direction, l.directions);
            const tg_view sums = input_sums(&layer, &l, inputs, &weights);
            const tg_view part = tg_view_slice(&sequence, 2, direction * l.state_size, l.state_size, 1);
            unroll(&layer, call->kind, integer ? &tables : NULL, &sums, &given[TG_RECURRENT_LENGTHS], &part);
        }
        for (int32_t i = STATE; i < call->output_count; i++)
            store_state(builder, i == STATE ? &layer.state : &layer.cell, direction, &outputs[i]);
    }
    const tg_view result =
        inputs->info.rank == 2 ? tg_view_select(&sequence, 0, 0) : tg_view_move_axis(&sequence, 0, !l.time_major);
    tg_set_output(outputs, tg_build_as(builder, &result, &outputs->info));
}

static const char *const directions[] = {"forward", "backward", "bidirectional", NULL};
static const char *const gate_orders[] = {"ifco", "fco", "iofc", "iofc_coupled", NULL};

static const tg_param_info rnn_fields[] = {TG_ENUM_FIELD(tg_rnn_params, direction, directions),
                                           TG_BOOL_FIELD(tg_rnn_params, time_major),
                                           TG_FLOAT_FIELD(tg_rnn_params, gate_clip),
                                           TG_GATE_ACTIVATION_FIELDS(tg_rnn_params, activation),
                                           {0}};
static const tg_param_info gru_fields[] = {TG_ENUM_FIELD(tg_gru_params, direction, directions),
                                           TG_BOOL_FIELD(tg_gru_params, time_major),
                                           TG_FLOAT_FIELD(tg_gru_params, gate_clip),
                                           TG_GATE_ACTIVATION_FIELDS(tg_gru_params, gate_activation),
                                           TG_GATE_ACTIVATION_FIELDS(tg_gru_params, activation),
                                           TG_BOOL_FIELD(tg_gru_params, reset_after),
                                           {0}};
static const tg_param_info lstm_fields[] = {TG_ENUM_FIELD(tg_lstm_params, direction, directions),
                                            TG_BOOL_FIELD(tg_lstm_params, time_major),
                                            TG_FLOAT_FIELD(tg_lstm_params, gate_clip),
                                            TG_ENUM_FIELD(tg_lstm_params, gates, gate_orders),
                                            TG_GATE_ACTIVATION_FIELDS(tg_lstm_params, gate_activation),
                                            TG_GATE_ACTIVATION_FIELDS(tg_lstm_params, activation),
                                            TG_GATE_ACTIVATION_FIELDS(tg_lstm_params, output_activation),
                                            TG_FLOAT_FIELD(tg_lstm_params, cell_clip),
                                            TG_FLOAT_FIELD(tg_lstm_params, projection_clip),
                                            TG_FLOAT_FIELD(tg_lstm_params, gate_scales),
                                            TG_FLOAT_FIELD(tg_lstm_params, hidden_scale),
                                            TG_INT_FIELD(tg_lstm_params, hidden_zero_point),
                                            {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_RNN, "rnn", "float", TG_INPUTS(3, TG_LSTM_CELL), TG_OUTPUTS(1, 2),
              TG_PARAMS(tg_rnn_params, rnn_fields)},
     .describe = describe,
     .lower = lower},
    {.info = {TG_OP_GRU, "gru", "float", TG_INPUTS(3, TG_LSTM_CELL), TG_OUTPUTS(1, 2),
              TG_PARAMS(tg_gru_params, gru_fields)},
     .describe = describe,
     .lower = lower},
    {.info = {TG_OP_LSTM, "lstm", "float, 8-bit with a 16-bit cell", TG_INPUTS(3, TG_LSTM_INPUTS), TG_OUTPUTS(1, 3),
              TG_PARAMS(tg_lstm_params, lstm_fields)},
     .describe = describe,
     .lower = lower},
};

const tg_op_family tg_recurrent_ops = {ops, TG_COUNT(ops)};
