/* Recurrent layers. They take their state as inputs and give the new state as outputs.
 *
 * RNN, GRU and LSTM share these conventions, for T steps, a batch of B, I inputs, U units, G gates and D directions:
 *
 *     input               [B, T, I], or [T, B, I] with `time_major`, or [B, I] for one step
 *     weights             [D * G * U, I] or [D, G * U, I]: the gates stacked, forward direction first
 *     recurrent weights   likewise, with the size of the state in place of I
 *     bias                D * G * U values; or twice that, each direction's followed by its recurrent bias
 *     a state             [D, B, size]; without D if that is 1 and the weights have rank 2; zeros if absent
 *     lengths             [B] in S32 or S64: past its length, an item keeps its state and puts out zeros
 *     output              as the input, with the directions' states side by side in place of I
 *
 * All inputs after the recurrent weights are optional, and so are all outputs after the first. With a float input,
 * matrices may also be 8-bit, and at rank 2 they may have a scale for each row. */
#ifndef TEGULA_OPS_RECURRENT_H
#define TEGULA_OPS_RECURRENT_H

#include <tegula/op.h>

/* Which way a layer reads a sequence. Outputs are always in the input's order. */
typedef enum tg_direction {
    TG_FORWARD = 0,
    TG_BACKWARD,
    TG_BIDIRECTIONAL,
} tg_direction;

/* The functions that a gate can apply. */
typedef enum tg_gate_function {
    TG_GATE_DEFAULT = 0, /* what the parameter's comment names */
    TG_GATE_IDENTITY,
    TG_GATE_RELU,
    TG_GATE_RELU1, /* clamps to -1 and 1 */
    TG_GATE_RELU6,
    TG_GATE_TANH,
    TG_GATE_LOGISTIC,
    TG_GATE_AFFINE,           /* alpha * x + beta */
    TG_GATE_LEAKY_RELU,       /* x < 0 ? alpha * x : x */
    TG_GATE_THRESHOLDED_RELU, /* x > alpha ? x : 0 */
    TG_GATE_SCALED_TANH,      /* alpha * tanh(beta * x) */
    TG_GATE_HARD_SIGMOID,     /* alpha * x + beta, clamped to 0 and 1 */
    TG_GATE_ELU,              /* x < 0 ? alpha * (exp(x) - 1) : x */
    TG_GATE_SOFTSIGN,
    TG_GATE_SOFTPLUS,
} tg_gate_function;

/* A function with its constants. */
typedef struct tg_gate_activation {
    tg_gate_function function;
    float alpha, beta;
} tg_gate_activation;

/* The places of the inputs. RNN and GRU take those up to the lengths. */
enum {
    TG_RECURRENT_INPUT,
    TG_RECURRENT_WEIGHTS,
    TG_RECURRENT_STATE_WEIGHTS,
    TG_RECURRENT_BIAS,
    TG_RECURRENT_STATE,
    TG_RECURRENT_LENGTHS,
    TG_LSTM_CELL,            /* a state of size U */
    TG_LSTM_PEEPHOLES,       /* D * (G - 1) * U values: the gates in their order, without the cell gate */
    TG_LSTM_NORM_WEIGHTS,    /* D * G * U values, which scale each gate's normalized sum before its bias */
    TG_LSTM_PROJECTION,      /* [D * P, U] or [D, P, U]; the state then has size P */
    TG_LSTM_PROJECTION_BIAS, /* D * P values */
    TG_LSTM_INPUTS,
};

/* The parameters of tg_rnn. */
typedef struct tg_rnn_params {
    tg_direction direction;
    bool time_major;               /* whether a sequence is [T, B, ...] rather than [B, T, ...] */
    float gate_clip;               /* bounds each gate's sum before its activation; 0 is off */
    tg_gate_activation activation; /* tanh */
} tg_rnn_params;

/* -> output, (state). One gate: state = activation(weights * x + recurrent weights * state + bias). */
static inline tg_op tg_rnn(const tg_rnn_params *params)
{
    return tg_op_of(TG_OP_RNN, params, sizeof *params);
}

/* The parameters of tg_gru. */
typedef struct tg_gru_params {
    tg_direction direction;
    bool time_major;                    /* whether a sequence is [T, B, ...] rather than [B, T, ...] */
    float gate_clip;                    /* bounds each gate's sum before its activation; 0 is off */
    tg_gate_activation gate_activation; /* logistic */
    tg_gate_activation activation;      /* tanh, for the candidate */
    bool reset_after; /* whether the reset gate scales the recurrent product and its bias, and not the state */
} tg_gru_params;

/* -> output, (state). The gates are update z, reset and candidate h; state = (1 - z) * h + z * state. */
static inline tg_op tg_gru(const tg_gru_params *params)
{
    return tg_op_of(TG_OP_GRU, params, sizeof *params);
}

/* The gates that an LSTM's weights hold, in their order: input, forget, cell and output. */
typedef enum tg_lstm_gates {
    TG_LSTM_IFCO = 0,
    TG_LSTM_FCO, /* coupled: the input gate is 1 - forget */
    TG_LSTM_IOFC,
    TG_LSTM_IOFC_COUPLED, /* the forget gate is 1 - input, and its weights are not used */
} tg_lstm_gates;

/* The parameters of tg_lstm. */
typedef struct tg_lstm_params {
    tg_direction direction;
    bool time_major; /* whether a sequence is [T, B, ...] rather than [B, T, ...] */
    float gate_clip; /* bounds each gate's sum before its activation; 0 is off */
    tg_lstm_gates gates;
    tg_gate_activation gate_activation;   /* logistic */
    tg_gate_activation activation;        /* tanh, for the cell gate */
    tg_gate_activation output_activation; /* tanh, for the cell on its way out */
    float cell_clip, projection_clip;     /* 0 is off */
    float gate_scales[4]; /* integer with layer norm: of the input, forget, cell and output gates' sums */
    float hidden_scale;   /* integer: of what enters the projection; 0 means the state's quantization */
    int32_t hidden_zero_point;
} tg_lstm_params;

/* -> output, (state), (cell).
 *
 * With an 8-bit input it is an integer LSTM with the default activations, in TFLite's fixed-point arithmetic. Its
 * matrices are 8-bit, and both states are required, for their quantization: an 8-bit state, and a QSYMM16 cell whose
 * scale is a power of two. Peepholes and norm weights are QSYMM16, with one scale or one for each value. Biases are S32
 * and their own scales are not read: a gate's is input * weights, or with layer norm its norm weights' / 1024. */
static inline tg_op tg_lstm(const tg_lstm_params *params)
{
    return tg_op_of(TG_OP_LSTM, params, sizeof *params);
}

/* The parameters of tg_svdf. */
typedef struct tg_svdf_params {
    int32_t rank;
    tg_gate_activation activation; /* identity */
} tg_svdf_params;

/* input [B, I], feature weights [F, I], time weights [F, M], (bias [F / rank]), state [B, F * M]
 * -> output [B, F / rank], (state). Each filter remembers its last M features, newest last, and `rank` neighbouring
 * filters sum to a unit. With an 8-bit input, the feature weights are 8-bit, the time weights and the state are 8-bit
 * or 16-bit, the bias is S32 at the product of those two's scales, and the output needs a quantization. */
static inline tg_op tg_svdf(const tg_svdf_params *params)
{
    return tg_op_of(TG_OP_SVDF, params, sizeof *params);
}

#endif
