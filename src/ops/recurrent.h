/* What the recurrent layers share. A layer is unrolled: one product of all the steps' inputs with the weights, and then
 * for each step one product of the state with the recurrent weights, and a few maps. */
#ifndef TG_OPS_RECURRENT_H
#define TG_OPS_RECURRENT_H

#include "ops/movement.h"

/* The gates of an LSTM. */
typedef enum tg_lstm_gate { TG_INPUT_GATE, TG_FORGET_GATE, TG_CELL_GATE, TG_OUTPUT_GATE } tg_lstm_gate;

/* One direction of a layer. */
typedef struct tg_layer {
    tg_builder *builder;
    const void *params;
    int64_t batch, units;
    float gate_clip;
    bool reversed;

    /* Its share of the operator's inputs, any of which but the first may be absent. */
    tg_view state_weights;           /* [G * U, state] */
    tg_view bias, state_bias;        /* [G * U] */
    tg_view peepholes, norm_weights; /* [(G - 1) * U] and [G * U] */
    tg_view projection, projection_bias;

    /* These two are [B, size], and change with each step. */
    tg_view state, cell;
} tg_layer;

/* Advances a layer by a step. `sums` [B, G * U] are the real products of the step's input, with the bias unless the
 * layer normalizes. The new state goes to `state`, and an LSTM leaves its new cell in the layer. */
typedef void tg_layer_step(tg_layer *layer, const tg_view *sums, const tg_view *state);

tg_layer_step tg_rnn_step, tg_gru_step, tg_lstm_step;

/* An integer LSTM also has the tables of its activations, and keeps its cell in S32 so that it can index them. */
typedef struct tg_lstm_tables {
    tg_view logistic, tanh, cell_tanh;
    float cell_scale;
} tg_lstm_tables;

tg_status tg_check_integer_lstm(const tg_op_call *call, tg_error *error);
tg_lstm_tables tg_build_lstm_tables(tg_builder *builder, float cell_scale);
void tg_integer_lstm_step(tg_layer *layer, const tg_lstm_tables *tables, const tg_view *sums, const tg_view *state);

/* A gate's place among those that the weights hold; -1 if it follows from another gate. */
int32_t tg_lstm_gate_place(tg_lstm_gates order, tg_lstm_gate gate);

/* One gate's share of the last axis. An absent view stays absent. */
static inline tg_view tg_gate_part(const tg_layer *layer, const tg_view *view, int32_t place)
{
    return tg_view_is_present(view) ? tg_view_slice(view, view->info.rank - 1, place * layer->units, layer->units, 1)
                                    : *view;
}

/* The peephole weights of a gate; absent for the cell gate. */
tg_view tg_lstm_peephole(const tg_layer *layer, tg_lstm_gate gate);

/* A new tensor [B, U] of a plain type. */
static inline tg_view tg_build_units(const tg_layer *layer, tg_type type)
{
    return tg_build_tensor(layer->builder,
                           &(tg_tensor_info){.type = type, .rank = 2, .shape = {layer->batch, layer->units}});
}

/* The real products of rows [M, K] with weights [N, K], plus a bias that may be absent, as a new F32 tensor. */
tg_view tg_build_real_products(tg_builder *builder, const tg_view *rows, const tg_view *weights, const tg_view *bias);

/* An activation of an F32 value. `usual` stands in for TG_GATE_DEFAULT. */
int32_t tg_map_gate_activation(tg_map_builder *map, int32_t x, tg_gate_activation activation, tg_gate_function usual);

/* The bounds of a clip, where 0 is off. */
static inline tg_bounds tg_clip_bounds(float clip)
{
    return clip > 0 ? (tg_bounds){-clip, clip} : TG_UNBOUNDED;
}

extern const char *const tg_gate_function_names[];

/* The three reflected fields of a tg_gate_activation. */
#define TG_GATE_ACTIVATION_FIELDS(params, field)                                          \
    {#field, TG_PARAM_ENUM, offsetof(params, field.function), 1, tg_gate_function_names}, \
        {#field "_alpha", TG_PARAM_FLOAT, offsetof(params, field.alpha), 1, NULL},        \
    {                                                                                     \
#field "_beta", TG_PARAM_FLOAT, offsetof(params, field.beta), 1, NULL             \
    }

#endif
