/* The integer LSTM. A gate's sum is rounded to Q3.12 and its activation is looked up in Q0.15; the cell has 16 bits.
 * The F32 arithmetic in between is IEEE's, so the bytes are the same everywhere. */
#include "ops/recurrent.h"

enum { GATE_INTEGER_BITS = 3, MAX_CELL_INTEGER_BITS = 6, TABLE_SIZE = 1 << 16, ONE = INT16_MAX };

static const tg_bounds int16_range = {INT16_MIN, INT16_MAX};

/* Files often give a power of two to six digits, so a scale counts as the one that it is this close to. */
static const float POWER_TOLERANCE = 1e-4F;

static int cell_integer_bits(float scale)
{
    return ilogbf(scale * (1 + POWER_TOLERANCE)) + 15;
}

static float power_of_two_near(float scale)
{
    return ldexpf(1, cell_integer_bits(scale) - 15);
}

static tg_status check_optional(const tg_op_call *call, int32_t index, tg_type type, const char *what, tg_error *error)
{
    if (!tg_has_input(call, index))
        return TG_OK;
    const tg_tensor_info *info = &call->inputs[index];
    TG_SUPPORT(info->type == type && (type == TG_S32 || tg_is_quantized(info)) && info->quant.zero_point == 0 &&
                   !info->quant.zero_points,
               "%s of an integer LSTM must be %s with zero point 0, not %s", what, tg_type_name(type),
               tg_type_text(info).text);
    return TG_OK;
}

static bool is_usual(tg_gate_activation activation, tg_gate_function usual)
{
    return activation.function == TG_GATE_DEFAULT || activation.function == usual;
}

static tg_status check_scales(const tg_op_call *call, tg_error *error)
{
    const tg_lstm_params *p = call->params;
    const float cell_scale = call->inputs[TG_LSTM_CELL].quant.scale;
    const int bits = cell_integer_bits(fminf(cell_scale, 1));
    TG_SUPPORT(bits >= 0 && bits <= MAX_CELL_INTEGER_BITS &&
                   cell_scale <= power_of_two_near(cell_scale) * (1 + POWER_TOLERANCE),
               "the cell's scale %g is not a power of two from 2^-15 to 2^-9", cell_scale);
    for (tg_lstm_gate gate = TG_INPUT_GATE; gate <= TG_OUTPUT_GATE; gate++)
        TG_REQUIRE(!tg_has_input(call, TG_LSTM_NORM_WEIGHTS) || tg_lstm_gate_place(p->gates, gate) < 0 ||
                       (isnormal(p->gate_scales[gate]) && p->gate_scales[gate] > 0),
                   "layer norm needs a positive scale for gate %d, not %g", (int)gate, p->gate_scales[gate]);
    const tg_tensor_info hidden = {.type = call->inputs[TG_RECURRENT_STATE].type,
                                   .quant = {.scale = p->hidden_scale, .zero_point = p->hidden_zero_point}};
    return tg_info_check(&hidden, error);
}

tg_status tg_check_integer_lstm(const tg_op_call *call, tg_error *error)
{
    const tg_lstm_params *p = call->params;
    TG_REQUIRE(tg_has_input(call, TG_RECURRENT_STATE) && tg_has_input(call, TG_LSTM_CELL),
               "an integer LSTM needs its state and its cell as inputs");
    const tg_type input = call->inputs->type, state = call->inputs[TG_RECURRENT_STATE].type;
    TG_SUPPORT(tg_type_is_byte(input) && tg_type_is_byte(state),
               "an integer LSTM needs an 8-bit input and state, not %s and %s", tg_type_name(input),
               tg_type_name(state));
    TG_SUPPORT(is_usual(p->gate_activation, TG_GATE_LOGISTIC) && is_usual(p->activation, TG_GATE_TANH) &&
                   is_usual(p->output_activation, TG_GATE_TANH),
               "an integer LSTM has only the default activations");
    TG_TRY(check_optional(call, TG_LSTM_CELL, TG_S16, "the cell", error));
    TG_TRY(check_optional(call, TG_LSTM_PEEPHOLES, TG_S16, "the peepholes", error));
    TG_TRY(check_optional(call, TG_LSTM_NORM_WEIGHTS, TG_S16, "the norm weights", error));
    TG_TRY(check_optional(call, TG_RECURRENT_BIAS, TG_S32, "the bias", error));
    TG_TRY(check_optional(call, TG_LSTM_PROJECTION_BIAS, TG_S32, "the projection bias", error));
    return check_scales(call, error);
}

/* TFLite and Android define these activations by 16-bit fixed-point arithmetic that is up to ten steps from the true
 * functions, and hold an implementation to one step. So the tables take the same route. */

/* The product of two numbers, of which the first is in Q0.15. */
static int32_t times(int32_t a, int32_t b)
{
    return (a * b + (1 << 14)) >> 15;
}

/* Rounds half away from zero. */
static int32_t shift_right(int32_t a, int bits)
{
    return (a + (1 << (bits - 1)) - (a < 0)) >> bits;
}

static int32_t saturate(int32_t a)
{
    return (int32_t)tg_clamp(a, INT16_MIN, INT16_MAX);
}

/* exp(-x) in Q0.15 for a positive x: a Taylor series around -1/8, times exp(-2^k) for each of the higher bits. */
static int32_t exp_of_minus(int32_t x, int integer_bits)
{
    static const int32_t powers[] = {25520, 19875, 12055, 4435, 600, 11, 0}; /* from k = -2 on */
    const int32_t exp_of_minus_eighth = 28918, third = 10923, quarter = 1 << (13 - integer_bits);
    const int32_t quarters = (x - 1) / quarter;
    const int32_t d = (1 << 12) - (x - quarters * quarter) * (1 << integer_bits), d2 = times(d, d);
    const int32_t curve = shift_right(times(shift_right(times(d2, d2), 2) + times(d2, d), third) + d2, 1);
    int32_t result = saturate(exp_of_minus_eighth + times(exp_of_minus_eighth, d + curve));
    for (size_t k = 0; k < TG_COUNT(powers); k++)
        result = quarters >> k & 1 ? times(result, powers[k]) : result;
    return quarters >> TG_COUNT(powers) ? 0 : result;
}

/* 2 / (1 + x) in Q2.13, by three of Newton's steps from 48/17 - 32/17 * (1 + x) / 2. */
static int32_t twice_reciprocal(int32_t x)
{
    const int32_t half = (x + ONE + 1) / 2;
    int32_t result = 23130 + times(half, -15420);
    for (int i = 0; i < 3; i++)
        result += 4 * times(result, (1 << 13) - times(half, result));
    return result;
}

/* A negative input counts from the table's end. */
static tg_view build_table(tg_builder *builder, bool logistic, int integer_bits)
{
    int16_t *table = tg_build_memory(builder, TABLE_SIZE, sizeof *table);
    for (int32_t x = 1; table && x <= TABLE_SIZE / 2; x++) {
        const int32_t reciprocal = twice_reciprocal(exp_of_minus(x, integer_bits + !logistic));
        const int32_t value = saturate(logistic ? 2 * reciprocal : 4 * (reciprocal - (1 << 13)));
        table[x] = (int16_t)value;
        table[TABLE_SIZE - x] = (int16_t)(logistic ? ONE - value : -value);
    }
    if (table && logistic)
        table[0] = 1 << 14;
    return tg_build_constant(builder, &(tg_tensor_info){.type = TG_S16, .rank = 1, .shape = {TABLE_SIZE}}, table);
}

tg_lstm_tables tg_build_lstm_tables(tg_builder *builder, float cell_scale)
{
    tg_lstm_tables tables = {.logistic = build_table(builder, true, GATE_INTEGER_BITS),
                             .cell_scale = power_of_two_near(cell_scale)};
    const int bits = cell_integer_bits(cell_scale);
    tables.tanh = build_table(builder, false, GATE_INTEGER_BITS);
    tables.cell_tanh = bits == GATE_INTEGER_BITS ? tables.tanh : build_table(builder, false, bits);
    return tables;
}

static int32_t load(tg_map_builder *map, const tg_view *view)
{
    return tg_map_load(map, view, TG_F32);
}

static int32_t load_gate(const tg_layer *layer, tg_map_builder *map, const tg_view *gates, int32_t place)
{
    const tg_view part = tg_gate_part(layer, gates, place);
    return load(map, &part);
}

/* a * b * factor */
static int32_t scaled_product(tg_map_builder *map, int32_t a, const tg_view *b, float factor)
{
    return tg_map_scale(map, tg_map_binary(map, TG_MAP_MULTIPLY, a, load(map, b)), factor);
}

/* The fixed-point definition rounds a half away from zero. */
static int32_t round_away(tg_map_builder *map, int32_t value, float factor)
{
    return tg_map_unary(map, TG_MAP_ROUND, tg_map_scale(map, value, factor * (1 + 0x1p-22F)));
}

/* Each term of a gate's sum is rounded by itself. */
static int32_t in_steps(tg_map_builder *map, int32_t real, float step)
{
    return tg_map_unary(map, TG_MAP_ROUND, tg_map_scale(map, real, 1 / step));
}

static tg_view store_new(tg_map_builder *map, int32_t value, const tg_view *like, tg_type type)
{
    const tg_tensor_info info = tg_retyped(&like->info, type);
    const tg_view result = tg_build_tensor(map->builder, &info);
    tg_map_store(map, value, TG_UNBOUNDED, &result);
    *map = (tg_map_builder){.builder = map->builder};
    return result;
}

static tg_view sum_rows(tg_builder *builder, const tg_view *rows)
{
    return tg_build_reduce(builder, rows, 1U << 1, TG_REDUCE_SUM, 1, &(tg_tensor_info){.type = TG_S64});
}

/* The highest power of two that is not above an S32 of 16 bits; 1 for 0. */
static int32_t power_below(tg_map_builder *map, int32_t value)
{
    for (int bits = 1; bits < 16; bits *= 2)
        value = tg_map_binary(map, TG_MAP_OR, value, tg_map_with(map, TG_MAP_SHIFT_RIGHT, value, bits));
    return tg_map_with(map, TG_MAP_ADD, tg_map_with(map, TG_MAP_SHIFT_RIGHT, value, 1), 1);
}

/* Rows of 16-bit integers, less their mean and over their deviation, with ten bits after the point. The definition
 * truncates the variance to an integer, and rounds the quotient twice: first at `finer` times its precision. */
static tg_view standardize(tg_builder *builder, const tg_view *raw)
{
    const int64_t count = tg_max(raw->info.shape[1], 1), share = (1 << 20) / count;
    tg_map_builder map = {.builder = builder};
    int32_t value = tg_map_load(&map, raw, TG_S32);
    const tg_view squares = store_new(&map, tg_map_binary(&map, TG_MAP_MULTIPLY, value, value), raw, TG_S32);
    const tg_view total = sum_rows(builder, raw), energy = sum_rows(builder, &squares);

    value = tg_map_with(&map, TG_MAP_MULTIPLY, tg_map_load(&map, &total, TG_S64), 0x1p10);
    const tg_view mean = store_new(&map, tg_map_with(&map, TG_MAP_DIVIDE, value, (double)count), &total, TG_S32);

    value = tg_map_load(&map, &mean, TG_S64);
    value = tg_map_binary(&map, TG_MAP_MULTIPLY, value, value);
    const int32_t mean_square = tg_map_with(&map, TG_MAP_MULTIPLY, tg_map_load(&map, &energy, TG_S64), (double)share);
    value = tg_map_with(&map, TG_MAP_SHIFT_RIGHT, tg_map_binary(&map, TG_MAP_SUBTRACT, mean_square, value), 20);
    value = tg_map_convert(&map, tg_map_with(&map, TG_MAP_MAX, value, 1), TG_F32);
    const tg_view variance = store_new(&map, value, &total, TG_F32);

    value = tg_map_unary(&map, TG_MAP_SQRT, tg_map_scale(&map, load(&map, &variance), 0x1p-5F));
    const tg_view finer = store_new(&map, power_below(&map, tg_map_convert(&map, value, TG_S32)), &total, TG_S32);

    value = tg_map_scale(&map, load(&map, raw), 0x1p10F);
    value = scaled_product(&map, tg_map_binary(&map, TG_MAP_SUBTRACT, value, load(&map, &mean)), &finer, 1);
    value = tg_map_binary(&map, TG_MAP_DIVIDE, value, tg_map_unary(&map, TG_MAP_SQRT, load(&map, &variance)));
    value = tg_map_unary(&map, TG_MAP_ROUND, value);
    value = round_away(&map, tg_map_binary(&map, TG_MAP_DIVIDE, value, load(&map, &finer)), 1);
    return store_new(&map, value, raw, TG_F32);
}

/* Ends the map in the gate's own 16 bits, normalizes those, and goes on in a new map to the value in Q3.12 after the
 * gate's weights and bias. */
static int32_t normalize(const tg_layer *layer, tg_map_builder *map, int32_t sum, int32_t place)
{
    tg_builder *builder = layer->builder;
    const tg_view raw = store_new(map, sum, &layer->cell, TG_S16), normalized = standardize(builder, &raw);
    const tg_view weights = tg_gate_part(layer, &layer->norm_weights, place),
                  scales = tg_build_filled(builder, &weights.info, 1);
    int32_t value = scaled_product(map, load(map, &normalized), &weights, 1);
    if (tg_view_is_present(&layer->bias))
        value = tg_map_binary(map, TG_MAP_ADD, value, load_gate(layer, map, &layer->bias, place));
    value = tg_map_binary(map, TG_MAP_MULTIPLY, round_away(map, value, 0x1p-10F), tg_map_load_real(map, &scales));

    /* The definition rounds twice, after the multiplier's mantissa and after its exponent, which is small here. */
    const float power = ldexpf(1, (int)tg_clamp(ilogbf(tg_scale_at(&weights.info, 0)) + 13, -31, 0));
    return round_away(map, round_away(map, value, 0x1p12F / power), power);
}

/* `sums` are the real products of the input and of the state. */
static tg_view build_gate(const tg_layer *layer, const tg_lstm_tables *tables, const tg_view sums[2], tg_lstm_gate gate)
{
    const tg_lstm_params *p = layer->params;
    const int32_t place = tg_lstm_gate_place(p->gates, gate);
    if (place < 0)
        return (tg_view){0};
    const bool normalizes = tg_view_is_present(&layer->norm_weights);
    const float step = normalizes ? p->gate_scales[gate] : 0x1p-12F;
    tg_map_builder map = {.builder = layer->builder};
    int32_t sum = in_steps(&map, load_gate(layer, &map, &sums[0], place), step);
    sum = tg_map_binary(&map, TG_MAP_ADD, sum, in_steps(&map, load_gate(layer, &map, &sums[1], place), step));
    const tg_view peephole = tg_lstm_peephole(layer, gate);
    if (tg_view_is_present(&peephole)) {
        const int32_t peeped =
            scaled_product(&map, tg_map_load_real(&map, &peephole), &layer->cell, tables->cell_scale);
        sum = tg_map_binary(&map, TG_MAP_ADD, sum, in_steps(&map, peeped, step));
    }
    if (normalizes)
        sum = normalize(layer, &map, sum, place);
    sum = tg_map_clamp(&map, sum, tg_clip_bounds(layer->gate_clip * 0x1p12F));

    const tg_view index = tg_build_units(layer, TG_S32);
    tg_map_store(&map, sum, int16_range, &index);
    return tg_build_lookup(layer->builder, gate == TG_CELL_GATE ? &tables->tanh : &tables->logistic, &index);
}

/* A gate that is absent is the complement of the other. */
static int32_t load_coupled(tg_map_builder *map, const tg_view *gate, const tg_view *other)
{
    if (tg_view_is_present(gate))
        return load(map, gate);
    const int32_t one = tg_map_float(map, ONE);
    return tg_map_binary(map, TG_MAP_SUBTRACT, one, load(map, other));
}

void tg_integer_lstm_step(tg_layer *layer, const tg_lstm_tables *tables, const tg_view *sums, const tg_view *state)
{
    const tg_lstm_params *p = layer->params;
    tg_builder *builder = layer->builder;
    const tg_view both[] = {*sums, tg_build_real_products(builder, &layer->state, &layer->state_weights, NULL)};
    const tg_view input = build_gate(layer, tables, both, TG_INPUT_GATE),
                  forget = build_gate(layer, tables, both, TG_FORGET_GATE);
    const tg_view candidate = build_gate(layer, tables, both, TG_CELL_GATE);

    tg_map_builder map = {.builder = builder};
    int32_t kept = scaled_product(&map, load_coupled(&map, &forget, &input), &layer->cell, 0x1p-15F);
    int32_t written =
        scaled_product(&map, load_coupled(&map, &input, &forget), &candidate, 0x1p-30F / tables->cell_scale);
    kept = tg_map_unary(&map, TG_MAP_ROUND, kept);
    written = tg_map_unary(&map, TG_MAP_ROUND, written);
    const tg_bounds bounds = tg_bounds_then(tg_clip_bounds(truncf(p->cell_clip / tables->cell_scale)), int16_range);
    layer->cell = tg_build_units(layer, TG_S32);
    tg_map_store(&map, tg_map_binary(&map, TG_MAP_ADD, kept, written), bounds, &layer->cell);

    const bool projects = tg_view_is_present(&layer->projection);
    const tg_view output = build_gate(layer, tables, both, TG_OUTPUT_GATE),
                  shown = tg_build_lookup(builder, &tables->cell_tanh, &layer->cell);
    /* Without a projection the hidden bytes are the state's, whatever its own quantization says. */
    tg_view hidden = projects ? tg_build_units(layer, state->info.type) : *state;
    hidden.info.quant = p->hidden_scale
                            ? (tg_quantization){.scale = p->hidden_scale, .zero_point = p->hidden_zero_point}
                            : state->info.quant;
    map = (tg_map_builder){.builder = builder};
    tg_map_store(&map, scaled_product(&map, load(&map, &output), &shown, 0x1p-30F / hidden.info.quant.scale),
                 TG_UNBOUNDED, &hidden);
    if (projects)
        tg_build_fully_connected(builder, &hidden, &layer->projection, &layer->projection_bias,
                                 tg_stored_bounds(tg_clip_bounds(p->projection_clip), &state->info), state);
}
