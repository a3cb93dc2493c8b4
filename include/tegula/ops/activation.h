/* Activation functions, of float or quantized tensors. An output that is left empty takes the input's type and
 * quantization, except that a quantized logistic or tanh gets the customary one for its range. */
#ifndef TEGULA_OPS_ACTIVATION_H
#define TEGULA_OPS_ACTIVATION_H

#include <math.h>

#include <tegula/op.h>

/* max(x, 0). Also of plain integers. */
static inline tg_op tg_relu(void)
{
    return tg_op_of(TG_OP_RELU, NULL, 0);
}

/* Start from tg_clip_defaults. */
typedef struct tg_clip_params {
    float min, max;
} tg_clip_params;
static const tg_clip_params tg_clip_defaults = {-INFINITY, INFINITY};

/* min(max(x, min), max): the bounded ReLUs. Also of plain integers. Two optional inputs of one element each take the
 * place of `min` and `max`. */
static inline tg_op tg_clip(const tg_clip_params *params)
{
    return tg_op_of(TG_OP_CLIP, params, sizeof *params);
}

/* The one parameter of several functions. Each says what it is when `params` is NULL. */
typedef struct tg_alpha_params {
    float alpha;
} tg_alpha_params;

/* x < 0 ? alpha * x : x. By default alpha is 0.01. */
static inline tg_op tg_leaky_relu(const tg_alpha_params *params)
{
    return tg_op_of(TG_OP_LEAKY_RELU, params, sizeof *params);
}

/* x < 0 ? alpha * x : x, where alpha is a second input. The two broadcast. */
static inline tg_op tg_prelu(void)
{
    return tg_op_of(TG_OP_PRELU, NULL, 0);
}

/* x > alpha ? x : 0. By default alpha is 1. */
static inline tg_op tg_thresholded_relu(const tg_alpha_params *params)
{
    return tg_op_of(TG_OP_THRESHOLDED_RELU, params, sizeof *params);
}

/* Start from tg_elu_defaults. */
typedef struct tg_elu_params {
    float alpha, gamma;
} tg_elu_params;
static const tg_elu_params tg_elu_defaults = {1, 1};

/* gamma * (x < 0 ? alpha * (exp(x) - 1) : x), which covers SELU. */
static inline tg_op tg_elu(const tg_elu_params *params)
{
    return tg_op_of(TG_OP_ELU, params, sizeof *params);
}

/* x < 0 ? alpha * (exp(x / alpha) - 1) : x. By default alpha is 1. */
static inline tg_op tg_celu(const tg_alpha_params *params)
{
    return tg_op_of(TG_OP_CELU, params, sizeof *params);
}

/* All zeros gives the defaults. */
typedef struct tg_gelu_params {
    bool approximate; /* by tanh */
} tg_gelu_params;

/* x * (1 + erf(x / sqrt(2))) / 2. */
static inline tg_op tg_gelu(const tg_gelu_params *params)
{
    return tg_op_of(TG_OP_GELU, params, sizeof *params);
}

/* 1 / (1 + exp(-x)). */
static inline tg_op tg_logistic(void)
{
    return tg_op_of(TG_OP_LOGISTIC, NULL, 0);
}

/* The hyperbolic tangent. */
static inline tg_op tg_tanh(void)
{
    return tg_op_of(TG_OP_TANH, NULL, 0);
}

/* log(1 + exp(x)). */
static inline tg_op tg_softplus(void)
{
    return tg_op_of(TG_OP_SOFTPLUS, NULL, 0);
}

/* x / (1 + |x|). */
static inline tg_op tg_softsign(void)
{
    return tg_op_of(TG_OP_SOFTSIGN, NULL, 0);
}

/* x * logistic(alpha * x). By default alpha is 1. */
static inline tg_op tg_swish(const tg_alpha_params *params)
{
    return tg_op_of(TG_OP_SWISH, params, sizeof *params);
}

/* x * clip(x / 6 + 1 / 2, 0, 1). */
static inline tg_op tg_hard_swish(void)
{
    return tg_op_of(TG_OP_HARD_SWISH, NULL, 0);
}

/* x * tanh(softplus(x)). */
static inline tg_op tg_mish(void)
{
    return tg_op_of(TG_OP_MISH, NULL, 0);
}

/* Start from tg_linear_defaults or tg_hard_sigmoid_defaults. */
typedef struct tg_linear_params {
    float alpha, beta;
} tg_linear_params;
static const tg_linear_params tg_linear_defaults = {1, 0};
static const tg_linear_params tg_hard_sigmoid_defaults = {0.2F, 0.5F};

/* alpha * x + beta. */
static inline tg_op tg_linear(const tg_linear_params *params)
{
    return tg_op_of(TG_OP_LINEAR, params, sizeof *params);
}

/* clip(alpha * x + beta, 0, 1). */
static inline tg_op tg_hard_sigmoid(const tg_linear_params *params)
{
    return tg_op_of(TG_OP_HARD_SIGMOID, params, sizeof *params);
}

/* Start from tg_shrink_defaults. */
typedef struct tg_shrink_params {
    float threshold, bias;
} tg_shrink_params;
static const tg_shrink_params tg_shrink_defaults = {0.5F, 0};

/* x < -threshold ? x + bias : x > threshold ? x - bias : 0. */
static inline tg_op tg_shrink(const tg_shrink_params *params)
{
    return tg_op_of(TG_OP_SHRINK, params, sizeof *params);
}

#endif
