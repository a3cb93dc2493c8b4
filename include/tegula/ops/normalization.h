/* Softmax and the normalizations, of float or quantized tensors. An output that is left empty takes the input's type
 * and quantization, except that a quantized softmax, log-softmax or L2 normalization gets the customary one for its
 * range. Scales, shifts and statistics count by their real values. A negative axis counts from the end. */
#ifndef TEGULA_OPS_NORMALIZATION_H
#define TEGULA_OPS_NORMALIZATION_H

#include <tegula/ops/common.h>

/* Start from tg_softmax_defaults. */
typedef struct tg_softmax_params {
    int32_t axis;
    float beta;
    bool flatten; /* take `axis` and all later axes together */
} tg_softmax_params;
static const tg_softmax_params tg_softmax_defaults = {-1, 1, false};

/* exp(beta * x) over its sum along the axis. */
static inline tg_op tg_softmax(const tg_softmax_params *params)
{
    return tg_op_of(TG_OP_SOFTMAX, params, sizeof *params);
}

/* The logarithm of the softmax. */
static inline tg_op tg_log_softmax(const tg_softmax_params *params)
{
    return tg_op_of(TG_OP_LOG_SOFTMAX, params, sizeof *params);
}

/* Start from tg_batch_norm_defaults. */
typedef struct tg_batch_norm_params {
    float epsilon;
    tg_activation activation;
} tg_batch_norm_params;
static const tg_batch_norm_params tg_batch_norm_defaults = {1e-5F, {0, 0}};

/* (x - mean) / sqrt(variance + epsilon) * scale + shift. Inputs: x, mean, variance, and optionally scale and shift;
 * those four have a value for each channel, or one for all. */
static inline tg_op tg_batch_norm(const tg_batch_norm_params *params)
{
    return tg_op_of(TG_OP_BATCH_NORM, params, sizeof *params);
}

/* (x - mean) / deviation. Inputs: x, mean and deviation; those two have a value for each channel. */
static inline tg_op tg_planar_yuv_norm(void)
{
    return tg_op_of(TG_OP_PLANAR_YUV_NORM, NULL, 0);
}

/* Start from tg_instance_norm_defaults. */
typedef struct tg_instance_norm_params {
    float epsilon;
    float gamma, beta; /* the scale and the shift where those inputs are absent */
} tg_instance_norm_params;
static const tg_instance_norm_params tg_instance_norm_defaults = {1e-5F, 1, 0};

/* Brings each channel of each batch item to mean 0 and variance 1. Inputs: x, and optionally a scale and a shift for
 * each channel. */
static inline tg_op tg_instance_norm(const tg_instance_norm_params *params)
{
    return tg_op_of(TG_OP_INSTANCE_NORM, params, sizeof *params);
}

/* Start from tg_group_norm_defaults. */
typedef struct tg_group_norm_params {
    float epsilon;
    int32_t groups;
} tg_group_norm_params;
static const tg_group_norm_params tg_group_norm_defaults = {1e-5F, 1};

/* Likewise for groups of adjacent channels. The scale and the shift have a value for each channel or for each group. */
static inline tg_op tg_group_norm(const tg_group_norm_params *params)
{
    return tg_op_of(TG_OP_GROUP_NORM, params, sizeof *params);
}

/* Start from tg_layer_norm_defaults. */
typedef struct tg_layer_norm_params {
    int32_t axis; /* this and all later axes are taken together */
    float epsilon;
} tg_layer_norm_params;
static const tg_layer_norm_params tg_layer_norm_defaults = {-1, 1e-5F};

/* (x - mean) / sqrt(variance + epsilon) * scale + shift. Inputs: x, and optionally a scale and a shift that broadcast
 * to it. Two more outputs are optional: the mean and 1 / sqrt(variance + epsilon), in F32. */
static inline tg_op tg_layer_norm(const tg_layer_norm_params *params)
{
    return tg_op_of(TG_OP_LAYER_NORM, params, sizeof *params);
}

/* x / sqrt(mean of squares + epsilon) * scale + shift, with the inputs of tg_layer_norm. */
static inline tg_op tg_rms_norm(const tg_layer_norm_params *params)
{
    return tg_op_of(TG_OP_RMS_NORM, params, sizeof *params);
}

/* Start from tg_mean_stddev_norm_defaults. */
typedef struct tg_mean_stddev_norm_params {
    float epsilon;
    tg_ints axes; /* none means the last */
} tg_mean_stddev_norm_params;
static const tg_mean_stddev_norm_params tg_mean_stddev_norm_defaults = {1e-8F, {0, {0}}};

/* (x - mean) / sqrt(variance + epsilon) over any axes. */
static inline tg_op tg_mean_stddev_norm(const tg_mean_stddev_norm_params *params)
{
    return tg_op_of(TG_OP_MEAN_STDDEV_NORM, params, sizeof *params);
}

/* Start from tg_l2_norm_defaults. */
typedef struct tg_l2_norm_params {
    int32_t axis;
    float epsilon;
} tg_l2_norm_params;
static const tg_l2_norm_params tg_l2_norm_defaults = {-1, 1e-6F};

/* x / max(sqrt(sum of squares), epsilon). */
static inline tg_op tg_l2_norm(const tg_l2_norm_params *params)
{
    return tg_op_of(TG_OP_L2_NORM, params, sizeof *params);
}

/* Start from tg_local_response_norm_defaults. */
typedef struct tg_local_response_norm_params {
    int32_t axis;
    int32_t size; /* of the window: 2 * radius + 1. An even one has its odd cell at the end */
    float bias, alpha, beta;
    bool square; /* the window spans `axis` and the next axis */
} tg_local_response_norm_params;
static const tg_local_response_norm_params tg_local_response_norm_defaults = {-1, 5, 1, 1, 0.5F, false};

/* x / (bias + alpha * the window's sum of squares)^beta. */
static inline tg_op tg_local_response_norm(const tg_local_response_norm_params *params)
{
    return tg_op_of(TG_OP_LOCAL_RESPONSE_NORM, params, sizeof *params);
}

#endif
