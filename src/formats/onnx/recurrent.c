/* RNN, GRU and LSTM. */
#include <math.h>
#include <string.h>
#include <strings.h>

#include "formats/onnx/operator.h"

enum { INPUT, WEIGHTS, STATE_WEIGHTS, BIAS, LENGTHS, STATE, CELL, PEEPHOLES };

typedef struct named_function {
    char name[16];
    tg_gate_activation usual;
    int32_t constants; /* it takes an alpha, and with two also a beta */
} named_function;

static const named_function functions[] = {
    {"Sigmoid", {TG_GATE_LOGISTIC, 0, 0}, 0},
    {"Tanh", {TG_GATE_TANH, 0, 0}, 0},
    {"Relu", {TG_GATE_RELU, 0, 0}, 0},
    {"Softsign", {TG_GATE_SOFTSIGN, 0, 0}, 0},
    {"Softplus", {TG_GATE_SOFTPLUS, 0, 0}, 0},
    {"LeakyRelu", {TG_GATE_LEAKY_RELU, 0.01F, 0}, 1},
    {"ThresholdedRelu", {TG_GATE_THRESHOLDED_RELU, 1, 0}, 1},
    {"Elu", {TG_GATE_ELU, 1, 0}, 1},
    {"Affine", {TG_GATE_AFFINE, 1, 0}, 2},
    {"ScaledTanh", {TG_GATE_SCALED_TANH, 1, 1}, 2},
    {"HardSigmoid", {TG_GATE_HARD_SIGMOID, 0.2F, 0.5F}, 2},
};

static void take_constant(const tg_onnx_attribute *list, size_t *taken, float *constant)
{
    if (list && *taken < list->count)
        *constant = list->floats[(*taken)++];
}

/* Reads `count` functions for each direction; those of the backward one follow. */
static tg_status read_functions(const tg_onnx_node *node, size_t count, size_t directions, tg_gate_activation *gates,
                                tg_error *error)
{
    const tg_onnx_attribute *names = tg_onnx_find_attribute(node, "activations");
    const tg_onnx_attribute *alphas = tg_onnx_find_attribute(node, "activation_alpha");
    const tg_onnx_attribute *betas = tg_onnx_find_attribute(node, "activation_beta");
    if (!names || names->count == 0)
        return TG_OK;
    TG_REQUIRE(names->count >= count * directions, "%zu activations are too few", names->count);
    for (size_t i = 0, alpha = 0, beta = 0; i < count * directions; i++) {
        const named_function *function = functions;
        while (function < functions + TG_COUNT(functions) && strcasecmp(function->name, names->strings[i]) != 0)
            function++;
        TG_REQUIRE(function < functions + TG_COUNT(functions), "\"%s\" is not an activation", names->strings[i]);
        gates[i] = function->usual;
        if (function->constants >= 1)
            take_constant(alphas, &alpha, &gates[i].alpha);
        if (function->constants == 2)
            take_constant(betas, &beta, &gates[i].beta);
    }
    return TG_OK;
}

/* Adds a time-major layer, and stores its sequence and its states. */
static void add_layer(tg_onnx_call *call, const tg_value *inputs, tg_direction direction,
                      const tg_gate_activation *gates, tg_value outputs[3])
{
    const float clip = tg_onnx_float(call, "clip", 0);
    const tg_rnn_params rnn = {direction, true, clip, gates[0]};
    const tg_gru_params gru = {direction, true,     clip,
                               gates[0],  gates[1], tg_onnx_int(call, "linear_before_reset", 0) != 0};
    const tg_lstm_params lstm = {direction,
                                 true,
                                 clip,
                                 tg_onnx_int(call, "input_forget", 0) ? TG_LSTM_IOFC_COUPLED : TG_LSTM_IOFC,
                                 .gate_activation = gates[0],
                                 .activation = gates[1],
                                 .output_activation = gates[2]};
    const tg_op_kind kind = call->op->kind;
    const tg_op op = kind == TG_OP_RNN ? tg_rnn(&rnn) : kind == TG_OP_GRU ? tg_gru(&gru) : tg_lstm(&lstm);
    tg_compose_many(&call->to, op,
                    TG_VALUES(inputs[INPUT], inputs[WEIGHTS], inputs[STATE_WEIGHTS], inputs[BIAS], inputs[STATE],
                              inputs[LENGTHS], inputs[CELL], inputs[PEEPHOLES]),
                    NULL, outputs, kind == TG_OP_LSTM ? 3 : 2);
}

/* Directions with functions of their own are two layers. */
static void add_both_layers(tg_onnx_call *call, const tg_value *inputs, const tg_gate_activation *gates, size_t count,
                            tg_value outputs[3])
{
    tg_value results[2][3];
    for (int32_t side = 0; side < 2; side++) {
        tg_value half[PEEPHOLES + 1];
        for (int32_t i = 0; i <= PEEPHOLES; i++) {
            const bool shared = i == INPUT || i == LENGTHS || inputs[i] == TG_NO_VALUE;
            half[i] = shared ? inputs[i] : tg_onnx_slice(call, inputs[i], 0, side, 1);
        }
        add_layer(call, half, side ? TG_BACKWARD : TG_FORWARD, gates + (size_t)side * count, results[side]);
    }
    for (int32_t i = 0; i < (call->op->kind == TG_OP_LSTM ? 3 : 2); i++)
        outputs[i] = ONNX_ADD(tg_concatenate(&(tg_concatenate_params){i == 0 ? -1 : 0}), results[0][i], results[1][i]);
}

static tg_value recurrent(tg_onnx_call *call)
{
    const tg_direction direction = (tg_direction)tg_onnx_choice(call, "direction");
    const size_t directions = direction == TG_BIDIRECTIONAL ? 2 : 1;
    const size_t count = call->op->kind == TG_OP_RNN ? 1 : call->op->kind == TG_OP_GRU ? 2 : 3;
    const tg_tensor_info x = input_info(call, INPUT), state_weights = input_info(call, STATE_WEIGHTS);
    ONNX_REQUIRE(x.rank == 3 && state_weights.rank == 3, "the input and the weights must have rank 3");
    const int64_t units = state_weights.shape[2];
    ONNX_REQUIRE(tg_onnx_int(call, "hidden_size", (int32_t)units) == units,
                 "hidden_size does not match recurrent weights of shape %s", tg_shape_text(&state_weights).text);
    tg_gate_activation gates[6] = {0};
    call->to.status = read_functions(call->node, count, directions, gates, call->to.error);

    const bool batch_first = tg_onnx_int(call, "layout", 0) != 0;
    const tg_ints swap = ONNX_INTS(1, 0, 2);
    tg_value inputs[PEEPHOLES + 1], outputs[3] = {TG_NO_VALUE, TG_NO_VALUE, TG_NO_VALUE};
    for (int32_t i = 0; i <= PEEPHOLES; i++) {
        const bool has_batch = i == INPUT || i == STATE || i == CELL;
        inputs[i] = batch_first && has_batch ? tg_onnx_transpose(call, input_at(call, i), swap) : input_at(call, i);
    }
    bool alike = true;
    for (size_t i = count; i < count * directions; i++)
        alike &= gates[i].function == gates[i - count].function && gates[i].alpha == gates[i - count].alpha &&
                 gates[i].beta == gates[i - count].beta;
    if (alike)
        add_layer(call, inputs, direction, gates, outputs);
    else
        add_both_layers(call, inputs, gates, count, outputs);

    for (int32_t i = 1; i < call->output_count; i++)
        call->outputs[i] = batch_first ? tg_onnx_transpose(call, outputs[i], swap) : outputs[i];
    const tg_ints shape = ONNX_INTS(x.shape[batch_first], x.shape[!batch_first], (int64_t)directions, units);
    return tg_onnx_transpose(call, tg_onnx_reshape(call, outputs[0], shape),
                             batch_first ? ONNX_INTS(1, 0, 2, 3) : ONNX_INTS(0, 2, 1, 3));
}

/* Weights [D, K, 4 * U], with a scale and a zero point of shape [D] or [D, 4 * U], as floats [D, 4 * U, K]. */
static tg_value real_weights(tg_onnx_call *call, int32_t index, int32_t scale_index)
{
    const tg_ints shape = ONNX_INTS(input_info(call, index).shape[0], 1, -1);
    const tg_value zero_point = tg_onnx_cast(call, tg_onnx_reshape(call, call->inputs[scale_index + 1], shape), TG_F32);
    const tg_value centred = ONNX_ADD(tg_subtract(NULL), tg_onnx_cast(call, call->inputs[index], TG_F32), zero_point);
    const tg_value scale = tg_onnx_reshape(call, call->inputs[scale_index], shape);
    return tg_onnx_transpose(call, ONNX_ADD(tg_multiply(NULL), centred, scale), ONNX_INTS(0, 2, 1));
}

/* ONNX Runtime also rounds the input and the state to bytes; leaving them as they are is closer to the float model. */
static tg_value quantized_lstm(tg_onnx_call *call)
{
    call->inputs[WEIGHTS] = real_weights(call, WEIGHTS, PEEPHOLES + 1);
    call->inputs[STATE_WEIGHTS] = real_weights(call, STATE_WEIGHTS, PEEPHOLES + 3);
    return recurrent(call);
}

#define RECURRENT                                                                                          \
    "activation_alpha:F activation_beta:F activations:S clip:f direction:<forward|reverse|bidirectional> " \
    "hidden_size:i"

static const tg_onnx_op ops[] = {
    {"RNN", recurrent, .inputs = "xxxooo", .attributes = RECURRENT " layout:b", .kind = TG_OP_RNN, .more_outputs = 1},
    {"GRU", recurrent, .inputs = "xxxooo", .attributes = RECURRENT " layout:b linear_before_reset:i", .kind = TG_OP_GRU,
     .more_outputs = 1},
    {"LSTM", recurrent, .inputs = "xxxooooo", .attributes = RECURRENT " layout:b input_forget:b", .kind = TG_OP_LSTM,
     .more_outputs = 2},
    {"com.microsoft.DynamicQuantizeLSTM", quantized_lstm, .inputs = "xxxoooooxxxx",
     .attributes = RECURRENT " input_forget:b", .kind = TG_OP_LSTM, .more_outputs = 2},
};

const tg_onnx_family tg_onnx_recurrent_ops = {ops, TG_COUNT(ops)};
