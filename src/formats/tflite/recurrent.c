/* Recurrent layers. TFLite keeps each gate's weights in a tensor of its own, which we stack, and updates the tensors
 * that hold a layer's state in place. */
#include "formats/tflite/reader.h"

/* The places of one direction's inputs. The other weights follow the first. */
typedef struct layer_places {
    size_t weights, state;
    size_t extra_input, extra_weights; /* of a bidirectional layer, and else 0 */
} layer_places;

/* What is the same for both directions. */
typedef struct layer_options {
    tg_gate_activation activation;
    bool time_major;
    bool diagonal; /* whether recurrent weights are only their diagonals */
    float cell_clip, projection_clip;
} layer_options;

typedef tg_status layer_function(tg_tflite_node *node, const layer_options *options, layer_places places,
                                 tg_direction direction, tg_value *output, tg_error *error);

/* Each table of options has the activation in one field. */
static tg_status read_activation(const tg_tflite_node *node, int32_t field, tg_gate_activation *activation,
                                 tg_error *error)
{
    static const tg_gate_function functions[] = {TG_GATE_IDENTITY, TG_GATE_RELU, TG_GATE_RELU1, TG_GATE_RELU6,
                                                 TG_GATE_TANH};
    const int32_t code = tg_flat_byte(node->options, field, 0);
    TG_SUPPORT(code < (int32_t)TG_COUNT(functions), "%s with activation %" PRId32, node->row->name, code);
    *activation = (tg_gate_activation){.function = functions[code]};
    return TG_OK;
}

/* Some converters leave an empty tensor where an input is absent. */
static void drop_empty_inputs(tg_tflite_node *node)
{
    for (size_t i = 1; i < node->input_count; i++) {
        const tg_tensor_info info = tg_info_of(node->to.graph, node->in[i]);
        if (tg_shape_is_known(&info) && !tg_tensor_elements(&info))
            node->in[i] = TG_NO_VALUE;
    }
}

static tg_status update_state(tg_tflite_node *node, size_t input, tg_value value, tg_error *error)
{
    TG_REQUIRE(node->in[input] != TG_NO_VALUE, "input %zu, a state, is missing", input);
    return tg_tflite_assign(node, tg_flat_int_at(node->input_tensors, input), value, error);
}

static tg_value real_values(tg_tflite_node *node, size_t input)
{
    const tg_value value = tg_tflite_weights(node, input);
    const tg_tensor_info info = tg_info_of(node->to.graph, value);
    return tg_is_quantized(&info) ? tg_compose(&node->to, tg_dequantize(NULL), &value, 1, NULL) : value;
}

/* A bidirectional layer's extra input either has weights of its own, and then is joined to x; or it is what the
 * backward direction reads. */
static bool has_extra_weights(const tg_tflite_node *node, layer_places places, size_t gate)
{
    return places.extra_weights && node->in[places.extra_weights + gate] != TG_NO_VALUE;
}

static tg_value join_columns(tg_tflite_node *node, tg_value left, tg_value right)
{
    return tg_compose(&node->to, tg_concatenate(&(tg_concatenate_params){-1}), TG_VALUES(left, right), NULL);
}

static tg_value layer_input(tg_tflite_node *node, layer_places places, size_t last_gate, tg_direction direction)
{
    const tg_value extra = places.extra_input ? node->in[places.extra_input] : TG_NO_VALUE;
    if (has_extra_weights(node, places, last_gate))
        return join_columns(node, node->in[0], extra);
    return extra != TG_NO_VALUE && direction == TG_BACKWARD ? extra : node->in[0];
}

static tg_value input_weights(tg_tflite_node *node, layer_places places, size_t gate)
{
    if (!has_extra_weights(node, places, gate))
        return tg_tflite_weights(node, places.weights + gate);
    const tg_value own = real_values(node, places.weights + gate);
    return join_columns(node, own, real_values(node, places.extra_weights + gate));
}

static tg_status add_rnn(tg_tflite_node *node, const layer_options *options, layer_places places,
                         tg_direction direction, tg_value *output, tg_error *error)
{
    const tg_rnn_params params = {
        .direction = direction, .time_major = options->time_major, .activation = options->activation};
    tg_value inputs[TG_RECURRENT_LENGTHS], results[2];
    inputs[TG_RECURRENT_INPUT] = layer_input(node, places, 0, direction);
    inputs[TG_RECURRENT_WEIGHTS] = input_weights(node, places, 0);
    inputs[TG_RECURRENT_STATE_WEIGHTS] = tg_tflite_weights(node, places.weights + 1);
    inputs[TG_RECURRENT_BIAS] = node->in[places.weights + 2];
    inputs[TG_RECURRENT_STATE] = node->in[places.state];
    tg_compose_many(&node->to, tg_rnn(&params), inputs, TG_COUNT(inputs), NULL, results, 2);
    *output = results[0];
    return update_state(node, places.state, results[1], error);
}

enum { GATES = 4 };

/* Where an LSTM's inputs lie from its first weights. The norm weights of a one-way layer follow its two states. */
enum {
    LSTM_STATE_WEIGHTS = GATES,
    LSTM_PEEPHOLES = 2 * GATES,
    LSTM_BIASES = LSTM_PEEPHOLES + GATES - 1,
    LSTM_PROJECTION = LSTM_BIASES + GATES,
    LSTM_PROJECTION_BIAS,
    LSTM_SIZE,
};

/* Gives each row of the stacked gates the scale that it has in its own tensor. */
static tg_status declare_stack(tg_graph *graph, const tg_value *gates, size_t count, tg_tensor_info *stack,
                               tg_error *error)
{
    *stack = tg_info_of(graph, gates[0]);
    const int64_t rows = stack->shape[0];
    TG_SUPPORT(tg_shape_is_known(stack) && stack->rank > 0, "quantized LSTM weights of an open shape");
    float *scales = TG_NEW(graph->region, float, (size_t)rows *count);
    TG_ALLOCATED(scales);
    for (size_t gate = 0; gate < count; gate++) {
        const tg_tensor_info info = tg_info_of(graph, gates[gate]);
        TG_REQUIRE(tg_same_shape(&info, stack) && info.type == stack->type, "one gate has %s %s and another %s %s",
                   tg_type_name(stack->type), tg_shape_text(stack).text, tg_type_name(info.type),
                   tg_shape_text(&info).text);
        TG_SUPPORT(!info.quant.zero_point && !info.quant.zero_points && !info.quant.axis,
                   "LSTM weights that are not quantized symmetrically by rows");
        for (int64_t row = 0; row < rows; row++)
            scales[(int64_t)gate * rows + row] = tg_scale_at(&info, row);
    }
    stack->shape[0] *= (int64_t)count;
    stack->quant = (tg_quantization){.scales = scales};
    return TG_OK;
}

/* Stacks those of the gates that are present. */
static tg_status stack_gates(tg_tflite_node *node, const tg_value *gates, size_t count, tg_value *stacked,
                             tg_error *error)
{
    TG_TRY(node->to.status);
    tg_value present[GATES];
    size_t present_count = 0;
    for (size_t gate = 0; gate < count; gate++)
        if (gates[gate] != TG_NO_VALUE)
            present[present_count++] = gates[gate];
    *stacked = TG_NO_VALUE;
    if (!present_count)
        return TG_OK;
    tg_tensor_info declared = tg_info_of(node->to.graph, present[0]);
    const bool quantized = tg_is_quantized(&declared);
    if (quantized)
        TG_TRY(declare_stack(node->to.graph, present, present_count, &declared, error));
    *stacked = tg_compose(&node->to, tg_concatenate(NULL), present, present_count, quantized ? &declared : NULL);
    return TG_OK;
}

/* A float layer takes its vectors as floats, and an integer one its biases without their scales. */
static tg_status stack_vectors(tg_tflite_node *node, size_t first, size_t count, tg_value *stacked, tg_error *error)
{
    static const tg_tensor_info plain = {.type = TG_S32, .rank = TG_ANY_RANK};
    const bool real = tg_type_is_float(tg_info_of(node->to.graph, node->in[0]).type);
    tg_value gates[GATES];
    for (size_t gate = 0; gate < count; gate++) {
        gates[gate] = real ? real_values(node, first + gate) : node->in[first + gate];
        if (tg_info_of(node->to.graph, gates[gate]).type == TG_S32)
            gates[gate] = tg_compose(&node->to, tg_cast(NULL), &gates[gate], 1, &plain);
    }
    return stack_gates(node, gates, count, stacked, error);
}

static tg_status stack_matrices(tg_tflite_node *node, layer_places places, bool diagonal, tg_value *inputs,
                                tg_error *error)
{
    tg_value own[GATES], recurrent[GATES];
    for (size_t gate = 0; gate < GATES; gate++) {
        own[gate] = input_weights(node, places, gate);
        recurrent[gate] = tg_tflite_weights(node, places.weights + LSTM_STATE_WEIGHTS + gate);
        if (diagonal && recurrent[gate] != TG_NO_VALUE) {
            const tg_value values = real_values(node, places.weights + LSTM_STATE_WEIGHTS + gate);
            recurrent[gate] = tg_compose(&node->to, tg_set_diagonal(NULL), TG_VALUES(TG_NO_VALUE, values), NULL);
        }
    }
    TG_TRY(stack_gates(node, own, GATES, &inputs[TG_RECURRENT_WEIGHTS], error));
    return stack_gates(node, recurrent, GATES, &inputs[TG_RECURRENT_STATE_WEIGHTS], error);
}

/* An integer LSTM keeps the quantization of its gates' sums and of its hidden state on five unused tensors. */
static tg_status read_inner_scales(const tg_tflite_node *node, tg_lstm_params *params, tg_error *error)
{
    const tg_flat_vector tensors = node->subgraph->tensors;
    const tg_flat_vector inner = tg_flat_list(node->table, TG_OPERATOR_INTERMEDIATES, sizeof(int32_t));
    TG_SUPPORT(inner.count == GATES + 1, "an integer %s with %zu intermediate tensors", node->row->name, inner.count);
    tg_quantization quant[GATES + 1];
    for (size_t i = 0; i < inner.count; i++) {
        const uint32_t index = (uint32_t)tg_flat_int_at(inner, i);
        TG_REQUIRE(index < tensors.count, "intermediate tensor %" PRIu32 " is missing", index);
        TG_TRY(tg_tflite_lone_scale(tg_flat_table_at(tensors, index), &quant[i], error));
    }
    for (size_t gate = 0; gate < GATES; gate++)
        params->gate_scales[gate] = quant[gate].scale;
    params->hidden_scale = quant[GATES].scale;
    params->hidden_zero_point = quant[GATES].zero_point;
    return TG_OK;
}

static tg_status add_lstm(tg_tflite_node *node, const layer_options *options, layer_places places,
                          tg_direction direction, tg_value *output, tg_error *error)
{
    const size_t first = places.weights;
    tg_lstm_params params = {.direction = direction,
                             .time_major = options->time_major,
                             .gates = node->in[first] == TG_NO_VALUE ? TG_LSTM_FCO : TG_LSTM_IFCO,
                             .cell_clip = options->cell_clip,
                             .projection_clip = options->projection_clip};
    if (tg_type_is_float(tg_info_of(node->to.graph, node->in[0]).type))
        params.activation = params.output_activation = options->activation;
    else
        TG_TRY(read_inner_scales(node, &params, error));

    tg_value inputs[TG_LSTM_INPUTS], results[3];
    inputs[TG_RECURRENT_INPUT] = layer_input(node, places, GATES - 1, direction);
    inputs[TG_RECURRENT_STATE] = node->in[places.state];
    inputs[TG_RECURRENT_LENGTHS] = TG_NO_VALUE;
    inputs[TG_LSTM_CELL] = node->in[places.state + 1];
    inputs[TG_LSTM_PROJECTION] = tg_tflite_weights(node, first + LSTM_PROJECTION);
    inputs[TG_LSTM_PROJECTION_BIAS] = node->in[first + LSTM_PROJECTION_BIAS];
    TG_TRY(stack_matrices(node, places, options->diagonal, inputs, error));
    TG_TRY(stack_vectors(node, first + LSTM_BIASES, GATES, &inputs[TG_RECURRENT_BIAS], error));
    TG_TRY(stack_vectors(node, first + LSTM_PEEPHOLES, GATES - 1, &inputs[TG_LSTM_PEEPHOLES], error));
    TG_TRY(stack_vectors(node, places.state + 2, places.extra_input ? 0 : GATES, &inputs[TG_LSTM_NORM_WEIGHTS], error));

    tg_compose_many(&node->to, tg_lstm(&params), inputs, TG_LSTM_INPUTS, NULL, results, 3);
    /* The output has the state's bytes, whatever quantization the file gives it. */
    const tg_tensor_info state = tg_info_of(node->to.graph, inputs[TG_RECURRENT_STATE]);
    *output = tg_is_quantized(&state) ? tg_compose(&node->to, tg_cast(NULL), results, 1, node->declared) : results[0];
    TG_TRY(update_state(node, places.state, results[1], error));
    return update_state(node, places.state + 1, results[2], error);
}

/* Later imports look at the types of their inputs, which the graph itself would not know until it is specialized. */
static void declare_outputs(tg_tflite_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->out[i] != TG_NO_VALUE)
            node->to.graph->values[node->out[i]].info = node->declared[i];
}

static tg_status one_way(tg_tflite_node *node, layer_function *add, const layer_options *options, layer_places places,
                         tg_error *error)
{
    drop_empty_inputs(node);
    TG_TRY(add(node, options, places, TG_FORWARD, node->out, error));
    declare_outputs(node);
    return TG_OK;
}

static tg_status both_ways(tg_tflite_node *node, layer_function *add, const layer_options *options,
                           const layer_places *places, bool merge, tg_error *error)
{
    TG_REQUIRE(node->output_count == (merge ? 1 : 2), "it has %zu outputs, though its options %s them",
               node->output_count, merge ? "merge" : "do not merge");
    drop_empty_inputs(node);
    tg_value forward, backward;
    TG_TRY(add(node, options, places[0], TG_FORWARD, &forward, error));
    TG_TRY(add(node, options, places[1], TG_BACKWARD, &backward, error));
    node->out[0] = merge ? join_columns(node, forward, backward) : forward;
    if (!merge)
        node->out[1] = backward;
    declare_outputs(node);
    return TG_OK;
}

static const layer_places rnn_places = {.weights = 1, .state = 4};

tg_status tg_tflite_rnn(tg_tflite_node *node, tg_error *error)
{
    layer_options options = {0};
    TG_TRY(read_activation(node, 0, &options.activation, error));
    return one_way(node, add_rnn, &options, rnn_places, error);
}

tg_status tg_tflite_sequence_rnn(tg_tflite_node *node, tg_error *error)
{
    layer_options options = {.time_major = tg_flat_byte(node->options, 0, 0)};
    TG_TRY(read_activation(node, 1, &options.activation, error));
    return one_way(node, add_rnn, &options, rnn_places, error);
}

tg_status tg_tflite_bidirectional_rnn(tg_tflite_node *node, tg_error *error)
{
    static const layer_places places[] = {{.weights = 1, .state = 4, .extra_input = 9, .extra_weights = 10},
                                          {.weights = 5, .state = 8, .extra_input = 9, .extra_weights = 11}};
    layer_options options = {.time_major = tg_flat_byte(node->options, 0, 0)};
    TG_TRY(read_activation(node, 1, &options.activation, error));
    return both_ways(node, add_rnn, &options, places, tg_flat_byte(node->options, 2, 0), error);
}

static const layer_places lstm_places = {.weights = 1, .state = 1 + LSTM_SIZE};

/* The three kinds of LSTM start their options alike. */
static tg_status read_lstm_options(const tg_tflite_node *node, layer_options *options, tg_error *error)
{
    options->cell_clip = tg_flat_float(node->options, 1);
    options->projection_clip = tg_flat_float(node->options, 2);
    return read_activation(node, 0, &options->activation, error);
}

tg_status tg_tflite_lstm(tg_tflite_node *node, tg_error *error)
{
    TG_SUPPORT(!tg_flat_byte(node->options, 3, 0), "LSTM with the basic kernel");
    layer_options options = {0};
    TG_TRY(read_lstm_options(node, &options, error));
    return one_way(node, add_lstm, &options, lstm_places, error);
}

tg_status tg_tflite_sequence_lstm(tg_tflite_node *node, tg_error *error)
{
    layer_options options = {.time_major = tg_flat_byte(node->options, 3, 0),
                             .diagonal = tg_flat_byte(node->options, 5, 0)};
    TG_TRY(read_lstm_options(node, &options, error));
    return one_way(node, add_lstm, &options, lstm_places, error);
}

tg_status tg_tflite_bidirectional_lstm(tg_tflite_node *node, tg_error *error)
{
    static const layer_places places[] = {{.weights = 1, .state = 35, .extra_input = 39, .extra_weights = 40},
                                          {.weights = 18, .state = 37, .extra_input = 39, .extra_weights = 44}};
    layer_options options = {.time_major = tg_flat_byte(node->options, 4, 1)};
    TG_TRY(read_lstm_options(node, &options, error));
    return both_ways(node, add_lstm, &options, places, tg_flat_byte(node->options, 3, 0), error);
}

tg_status tg_tflite_svdf(tg_tflite_node *node, tg_error *error)
{
    enum { FEATURE_WEIGHTS = 1, TIME_WEIGHTS, BIAS, STATE, INPUTS };
    tg_svdf_params params = {.rank = tg_flat_int(node->options, 0, 0)};
    TG_TRY(read_activation(node, 1, &params.activation, error));
    drop_empty_inputs(node);
    node->in[FEATURE_WEIGHTS] = tg_tflite_weights(node, FEATURE_WEIGHTS);
    if (tg_type_is_float(node->declared->type))
        node->in[TIME_WEIGHTS] = real_values(node, TIME_WEIGHTS);
    const tg_tensor_info declared[2] = {node->declared[0]};
    tg_value results[2];
    tg_compose_many(&node->to, tg_svdf(&params), node->in, INPUTS, declared, results, 2);
    node->out[0] = results[0];
    return update_state(node, STATE, results[1], error);
}
