/* One step of each float recurrent layer. */
#include "ops/functions.h"
#include "ops/recurrent.h"

const char *const tg_gate_function_names[] = {
    "default",    "identity",         "relu",        "relu1",        "relu6", "tanh",     "logistic", "affine",
    "leaky_relu", "thresholded_relu", "scaled_tanh", "hard_sigmoid", "elu",   "softsign", "softplus", NULL};

static int32_t add(tg_map_builder *map, int32_t a, int32_t b)
{
    return tg_map_binary(map, TG_MAP_ADD, a, b);
}

static int32_t multiply(tg_map_builder *map, int32_t a, int32_t b)
{
    return tg_map_binary(map, TG_MAP_MULTIPLY, a, b);
}

int32_t tg_map_gate_activation(tg_map_builder *map, int32_t x, tg_gate_activation activation, tg_gate_function usual)
{
    const float alpha = activation.alpha, beta = activation.beta;
    int32_t a = 0;
    switch (activation.function == TG_GATE_DEFAULT ? usual : activation.function) {
    case TG_GATE_RELU: return tg_map_clamp(map, x, (tg_bounds){0, INFINITY});
    case TG_GATE_RELU1: return tg_map_clamp(map, x, (tg_bounds){-1, 1});
    case TG_GATE_RELU6: return tg_map_clamp(map, x, (tg_bounds){0, 6});
    case TG_GATE_TANH: return tg_map_unary(map, TG_MAP_TANH, x);
    case TG_GATE_LOGISTIC: return tg_map_unary(map, TG_MAP_LOGISTIC, x);
    case TG_GATE_AFFINE: a = tg_map_float(map, beta); return add(map, tg_map_scale(map, x, alpha), a);
    case TG_GATE_LEAKY_RELU: return tg_map_binary(map, TG_MAP_PRELU, x, tg_map_float(map, alpha));
    case TG_GATE_THRESHOLDED_RELU:
        a = tg_map_binary(map, TG_MAP_LESS_EQUAL, x, tg_map_float(map, alpha));
        return tg_map_ternary(map, TG_MAP_SELECT, a, tg_map_float(map, 0), x);
    case TG_GATE_SCALED_TANH:
        return tg_map_scale(map, tg_map_unary(map, TG_MAP_TANH, tg_map_scale(map, x, beta)), alpha);
    case TG_GATE_HARD_SIGMOID:
        return tg_map_add(
            map, (tg_map_instruction){.opcode = TG_MAP_HARD_SIGMOID, .type = TG_F32, .a = x, .k = {alpha, beta}});
    case TG_GATE_ELU:
        a = tg_map_unary(map, TG_MAP_EXP, tg_map_clamp(map, x, (tg_bounds){-INFINITY, 0}));
        a = tg_map_scale(map, add(map, a, tg_map_float(map, -1)), alpha);
        return add(map, a, tg_map_clamp(map, x, (tg_bounds){0, INFINITY}));
    case TG_GATE_SOFTSIGN:
        a = tg_map_unary(map, TG_MAP_ABS, x);
        return tg_map_binary(map, TG_MAP_DIVIDE, x, add(map, a, tg_map_float(map, 1)));
    case TG_GATE_SOFTPLUS:
        a = tg_map_log1p(map, tg_map_unary(map, TG_MAP_EXP, tg_map_scale(map, tg_map_unary(map, TG_MAP_ABS, x), -1)));
        return add(map, a, tg_map_clamp(map, x, (tg_bounds){0, INFINITY}));
    default: return x;
    }
}

tg_view tg_build_real_products(tg_builder *builder, const tg_view *rows, const tg_view *weights, const tg_view *bias)
{
    const tg_tensor_info info = {.type = TG_F32, .rank = 2, .shape = {rows->info.shape[0], weights->info.shape[0]}};
    const tg_view products = tg_build_tensor(builder, &info);
    tg_build_fully_connected(builder, rows, weights, bias, TG_UNBOUNDED, &products);
    return products;
}

/* Ends a map in a tensor of its own, and starts it afresh. */
static tg_view spill(const tg_layer *layer, tg_map_builder *map, int32_t value)
{
    const tg_view result = tg_build_units(layer, TG_F32);
    tg_map_store(map, value, TG_UNBOUNDED, &result);
    *map = (tg_map_builder){.builder = layer->builder};
    return result;
}

/* The two products that meet in a layer's gates. */
typedef struct products {
    const tg_view *input, *state;
} products;

static int32_t load_gate(const tg_layer *layer, tg_map_builder *map, const tg_view *gates, int32_t place)
{
    const tg_view part = tg_gate_part(layer, gates, place);
    return tg_map_load(map, &part, TG_F32);
}

static int32_t gate_sum(const tg_layer *layer, tg_map_builder *map, products sums, int32_t place)
{
    const int32_t input = load_gate(layer, map, sums.input, place);
    return add(map, input, load_gate(layer, map, sums.state, place));
}

static int32_t activate(const tg_layer *layer, tg_map_builder *map, int32_t sum, tg_gate_activation activation,
                        tg_gate_function usual)
{
    return tg_map_gate_activation(map, tg_map_clamp(map, sum, tg_clip_bounds(layer->gate_clip)), activation, usual);
}

/* Three gates fit in one map if their activations are single instructions. */
static bool is_brief(tg_gate_activation activation)
{
    return activation.function <= TG_GATE_LOGISTIC || activation.function == TG_GATE_HARD_SIGMOID;
}

static int32_t gate(const tg_layer *layer, tg_map_builder *map, products sums, int32_t place,
                    tg_gate_activation activation, tg_gate_function usual)
{
    if (is_brief(activation))
        return activate(layer, map, gate_sum(layer, map, sums, place), activation, usual);
    tg_map_builder own = {.builder = layer->builder};
    const tg_view value =
        spill(layer, &own, activate(layer, &own, gate_sum(layer, &own, sums, place), activation, usual));
    return tg_map_load(map, &value, TG_F32);
}

void tg_rnn_step(tg_layer *layer, const tg_view *sums, const tg_view *state)
{
    const tg_rnn_params *p = layer->params;
    const tg_view recurrent =
        tg_build_real_products(layer->builder, &layer->state, &layer->state_weights, &layer->state_bias);
    tg_map_builder map = {.builder = layer->builder};
    const int32_t sum = gate_sum(layer, &map, (products){sums, &recurrent}, 0);
    tg_map_store(&map, activate(layer, &map, sum, p->activation, TG_GATE_TANH), TG_UNBOUNDED, state);
}

enum { UPDATE, RESET, CANDIDATE };

/* The recurrent products of `count` gates from `first` on. */
static tg_view gru_products(const tg_layer *layer, const tg_view *state, int64_t first, int64_t count)
{
    const tg_view weights = tg_view_slice(&layer->state_weights, 0, first * layer->units, count * layer->units, 1);
    tg_view bias = layer->state_bias;
    if (tg_view_is_present(&bias))
        bias = tg_view_slice(&bias, 0, first * layer->units, count * layer->units, 1);
    return tg_build_real_products(layer->builder, state, &weights, &bias);
}

void tg_gru_step(tg_layer *layer, const tg_view *sums, const tg_view *state)
{
    const tg_gru_params *p = layer->params;
    const tg_view recurrent = gru_products(layer, &layer->state, UPDATE, p->reset_after ? 3 : 2);
    const products both = {sums, &recurrent};
    tg_map_builder map = {.builder = layer->builder};

    const int32_t reset = gate(layer, &map, both, RESET, p->gate_activation, TG_GATE_LOGISTIC);
    int32_t candidate = 0;
    if (p->reset_after) {
        candidate = multiply(&map, reset, load_gate(layer, &map, &recurrent, CANDIDATE));
    } else {
        const tg_view kept = spill(layer, &map, multiply(&map, reset, tg_map_load(&map, &layer->state, TG_F32)));
        const tg_view product = gru_products(layer, &kept, CANDIDATE, 1);
        candidate = tg_map_load(&map, &product, TG_F32);
    }
    candidate = add(&map, candidate, load_gate(layer, &map, sums, CANDIDATE));
    candidate = activate(layer, &map, candidate, p->activation, TG_GATE_TANH);
    if (!is_brief(p->activation)) {
        const tg_view value = spill(layer, &map, candidate);
        candidate = tg_map_load(&map, &value, TG_F32);
    }
    const int32_t update = gate(layer, &map, both, UPDATE, p->gate_activation, TG_GATE_LOGISTIC);
    const int32_t change = tg_map_binary(&map, TG_MAP_SUBTRACT, tg_map_load(&map, &layer->state, TG_F32), candidate);
    tg_map_store(&map, tg_map_ternary(&map, TG_MAP_FMA, update, change, candidate), TG_UNBOUNDED, state);
}

int32_t tg_lstm_gate_place(tg_lstm_gates order, tg_lstm_gate gate)
{
    static const int32_t places[][4] = {[TG_LSTM_IFCO] = {0, 1, 2, 3},
                                        [TG_LSTM_FCO] = {-1, 0, 1, 2},
                                        [TG_LSTM_IOFC] = {0, 2, 3, 1},
                                        [TG_LSTM_IOFC_COUPLED] = {0, -1, 3, 1}};
    return places[order][gate];
}

tg_view tg_lstm_peephole(const tg_layer *layer, tg_lstm_gate gate)
{
    const tg_lstm_gates order = ((const tg_lstm_params *)layer->params)->gates;
    const int32_t place = tg_lstm_gate_place(order, gate), cell = tg_lstm_gate_place(order, TG_CELL_GATE);
    return gate == TG_CELL_GATE ? (tg_view){0} : tg_gate_part(layer, &layer->peepholes, place - (place > cell));
}

static int32_t lstm_gate(const tg_layer *layer, tg_map_builder *map, products sums, tg_lstm_gate which)
{
    const tg_lstm_params *p = layer->params;
    const int32_t place = tg_lstm_gate_place(p->gates, which);
    const tg_gate_activation activation = which == TG_CELL_GATE ? p->activation : p->gate_activation;
    const tg_gate_function usual = which == TG_CELL_GATE ? TG_GATE_TANH : TG_GATE_LOGISTIC;
    const tg_view peephole = tg_lstm_peephole(layer, which);
    if (!tg_view_is_present(&peephole) && !tg_view_is_present(&layer->norm_weights))
        return gate(layer, map, sums, place, activation, usual);

    tg_map_builder own = {.builder = layer->builder};
    int32_t sum = gate_sum(layer, &own, sums, place);
    if (tg_view_is_present(&peephole)) {
        const int32_t weight = tg_map_load_real(&own, &peephole);
        sum = tg_map_ternary(&own, TG_MAP_FMA, weight, tg_map_load(&own, &layer->cell, TG_F32), sum);
    }
    if (tg_view_is_present(&layer->norm_weights)) {
        const tg_view scale = tg_gate_part(layer, &layer->norm_weights, place),
                      shift = tg_gate_part(layer, &layer->bias, place);
        const tg_normalize_step normalize = {.function = TG_NORMALIZE_LAYER, .epsilon = 1e-8F};
        const tg_view raw = spill(layer, &own, sum);
        const tg_view normalized =
            tg_build_normalize(layer->builder, &raw, 1U << 1, normalize, &scale, &shift, &raw.info);
        sum = tg_map_load(&own, &normalized, TG_F32);
    }
    const tg_view value = spill(layer, &own, activate(layer, &own, sum, activation, usual));
    return tg_map_load(map, &value, TG_F32);
}

void tg_lstm_step(tg_layer *layer, const tg_view *sums, const tg_view *state)
{
    const tg_lstm_params *p = layer->params;
    const tg_view recurrent =
        tg_build_real_products(layer->builder, &layer->state, &layer->state_weights, &layer->state_bias);
    const products both = {sums, &recurrent};
    tg_map_builder map = {.builder = layer->builder};

    int32_t gates[2] = {0};
    for (tg_lstm_gate i = TG_INPUT_GATE; i <= TG_FORGET_GATE; i++)
        if (tg_lstm_gate_place(p->gates, i) >= 0)
            gates[i] = lstm_gate(layer, &map, both, i);
    for (tg_lstm_gate i = TG_INPUT_GATE; i <= TG_FORGET_GATE; i++)
        if (tg_lstm_gate_place(p->gates, i) < 0)
            gates[i] = tg_map_binary(&map, TG_MAP_SUBTRACT, tg_map_float(&map, 1), gates[1 - i]);
    const int32_t written = multiply(&map, gates[TG_INPUT_GATE], lstm_gate(layer, &map, both, TG_CELL_GATE));
    const int32_t cell =
        tg_map_ternary(&map, TG_MAP_FMA, gates[TG_FORGET_GATE], tg_map_load(&map, &layer->cell, TG_F32), written);
    layer->cell = spill(layer, &map, tg_map_clamp(&map, cell, tg_clip_bounds(p->cell_clip)));

    const int32_t shown =
        tg_map_gate_activation(&map, tg_map_load(&map, &layer->cell, TG_F32), p->output_activation, TG_GATE_TANH);
    const int32_t value = multiply(&map, shown, lstm_gate(layer, &map, both, TG_OUTPUT_GATE));
    if (!tg_view_is_present(&layer->projection)) {
        tg_map_store(&map, value, TG_UNBOUNDED, state);
        return;
    }
    const tg_view hidden = spill(layer, &map, value);
    tg_build_fully_connected(layer->builder, &hidden, &layer->projection, &layer->projection_bias,
                             tg_clip_bounds(p->projection_clip), state);
}
