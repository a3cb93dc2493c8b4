/* Softmax and the normalizations. Statistics are always taken in F32, whatever `stash_type` says. */
#include <float.h>

#include "formats/onnx/operator.h"

static float epsilon_of(const tg_onnx_call *call)
{
    return tg_onnx_float(call, "epsilon", 1e-5F);
}

/* Before opset 13 the axis stands for all from it on. */
static tg_softmax_params softmax_params(const tg_onnx_call *call)
{
    const bool flatten = call->opset < 13;
    return (tg_softmax_params){tg_onnx_int(call, "axis", flatten ? 1 : -1), 1, flatten};
}

static tg_value softmax(tg_onnx_call *call)
{
    const tg_softmax_params params = softmax_params(call);
    return tg_onnx_apply(call, tg_op_of(call->op->kind, &params, sizeof params));
}

static tg_value hardmax(tg_onnx_call *call)
{
    tg_softmax_params params = softmax_params(call);
    tg_value x = call->inputs[0];
    if (params.flatten) {
        x = ONNX_ADD(tg_flatten(&(tg_flatten_params){params.axis}), x);
        params.axis = 1;
    }
    const tg_tensor_info info = info_of(call, x);
    const int32_t axis = tg_onnx_axis(call, params.axis, info.rank);
    if (tg_tensor_elements(&info) == 0)
        return call->inputs[0];
    const tg_value best = ONNX_ADD(tg_arg_max(&(tg_arg_params){.axis = axis}), x);
    const tg_value marks = ONNX_ADD_AS(ONNX_TYPE(info.type), tg_one_hot(&(tg_one_hot_params){.axis = axis}), best,
                                       tg_onnx_scalar_like(call, best, (double)info.shape[axis]));
    return tg_onnx_reshape(call, marks, tg_onnx_shape(call, call->inputs[0]));
}

static tg_value batch_norm(tg_onnx_call *call)
{
    enum { INPUT, SCALE, SHIFT, MEAN, VARIANCE };
    const tg_value *inputs = call->inputs;
    return ONNX_ADD_AS(call->target, tg_batch_norm(&(tg_batch_norm_params){.epsilon = epsilon_of(call)}),
                       tg_onnx_channels_first(call, inputs[INPUT]), inputs[MEAN], inputs[VARIANCE], inputs[SCALE],
                       inputs[SHIFT]);
}

static tg_value instance_norm(tg_onnx_call *call)
{
    call->inputs[0] = tg_onnx_channels_first(call, call->inputs[0]);
    return tg_onnx_apply(call, tg_instance_norm(&(tg_instance_norm_params){epsilon_of(call), 1, 0}));
}

static tg_value group_norm(tg_onnx_call *call)
{
    call->inputs[0] = tg_onnx_channels_first(call, call->inputs[0]);
    const tg_group_norm_params params = {epsilon_of(call), tg_onnx_int(call, "num_groups", 0)};
    return tg_onnx_apply(call, tg_group_norm(&params));
}

static tg_value layer_norm(tg_onnx_call *call)
{
    const tg_layer_norm_params params = {tg_onnx_int(call, "axis", -1), epsilon_of(call)};
    return tg_onnx_apply(call, tg_op_of(call->op->kind, &params, sizeof params));
}

/* The result has the scale's type. */
static tg_value rms_norm(tg_onnx_call *call)
{
    return tg_onnx_cast(call, layer_norm(call), input_info(call, 1).type);
}

/* Inputs: x, skip, scale, (shift), (bias); the simplified form has no shift. The fourth output is the sum. */
static tg_value skip_norm(tg_onnx_call *call)
{
    const bool simplified = call->op->kind == TG_OP_RMS_NORM;
    const tg_value bias = input_at(call, simplified ? 3 : 4);
    const tg_value sum = tg_onnx_plus(call, tg_onnx_plus(call, call->inputs[0], bias), call->inputs[1]);
    set_output(call, 3, sum);
    const tg_layer_norm_params params = {-1, tg_onnx_float(call, "epsilon", 1e-12F)};
    return ONNX_ADD(tg_op_of(call->op->kind, &params, sizeof params), sum, call->inputs[2],
                    simplified ? TG_NO_VALUE : input_at(call, 3));
}

static tg_value lp_norm(tg_onnx_call *call)
{
    const int32_t axis = tg_onnx_int(call, "axis", -1), power = tg_onnx_int(call, "p", 2);
    ONNX_REQUIRE(power == 1 || power == 2, "p is %" PRId32 ", not 1 or 2", power);
    if (power == 2)
        return tg_onnx_apply(call, tg_l2_norm(&(tg_l2_norm_params){axis, FLT_MIN}));
    const tg_reduce_params along = {.axes = ONNX_INTS(axis), .keep_dims = true};
    const tg_value x = call->inputs[0], norm = ONNX_ADD_AS(ONNX_TYPE(TG_F32), tg_reduce_l1(&along), x);
    return ONNX_ADD(tg_divide(NULL), x, ONNX_ADD(tg_maximum(NULL), norm, tg_onnx_scalar_like(call, x, FLT_MIN)));
}

/* Its epsilon is added to the deviation, and not to the variance. */
static tg_value mean_variance_norm(tg_onnx_call *call)
{
    const bool given = tg_onnx_find_attribute(call->node, "axes") != NULL;
    const tg_reduce_params along = {.axes = given ? tg_onnx_ints(call, "axes") : ONNX_INTS(0, 2, 3), .keep_dims = true};
    const tg_value x = tg_onnx_cast(call, call->inputs[0], TG_F32);
    const tg_value centred = ONNX_ADD(tg_subtract(NULL), x, ONNX_ADD(tg_mean(&along), x));
    const tg_value deviation = ONNX_ADD(tg_sqrt(), ONNX_ADD(tg_mean(&along), ONNX_ADD(tg_square(), centred)));
    const tg_value epsilon = tg_onnx_scalar_like(call, x, tg_onnx_float(call, "epsilon", 1e-9F));
    const tg_value result = ONNX_ADD(tg_divide(NULL), centred, ONNX_ADD(tg_add(NULL), deviation, epsilon));
    return tg_onnx_cast(call, result, input_info(call, 0).type);
}

static tg_value local_response_norm(tg_onnx_call *call)
{
    const int32_t size = tg_onnx_int(call, "size", 0);
    ONNX_REQUIRE(size >= 1, "size is %" PRId32, size);
    const tg_local_response_norm_params params = {.axis = 1,
                                                  .size = size,
                                                  .bias = tg_onnx_float(call, "bias", 1),
                                                  .alpha = tg_onnx_float(call, "alpha", 1e-4F) / (float)size,
                                                  .beta = tg_onnx_float(call, "beta", 0.75F)};
    return tg_onnx_apply(call, tg_local_response_norm(&params));
}

#define ROW_ATTRIBUTES "axis:i epsilon:f stash_type:i"

static const tg_onnx_op ops[] = {
    {"Softmax", softmax, .inputs = "x", .attributes = "axis:i", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SOFTMAX},
    {"LogSoftmax", softmax, .inputs = "x", .attributes = "axis:i", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_LOG_SOFTMAX},
    {"Hardmax", hardmax, .inputs = "x", .attributes = "axis:i"},
    {"BatchNormalization", batch_norm, .inputs = "xxxxx",
     .attributes = "epsilon:f momentum:f spatial:i training_mode:0", .traits = TG_ONNX_ROUNDS},
    {"InstanceNormalization", instance_norm, .inputs = "xxx", .attributes = "epsilon:f", .traits = TG_ONNX_ROUNDS},
    {"GroupNormalization", group_norm, .inputs = "xxx", .attributes = "epsilon:f num_groups:i! stash_type:i",
     .traits = TG_ONNX_ROUNDS},
    {"LayerNormalization", layer_norm, .inputs = "xxo", .attributes = ROW_ATTRIBUTES, .traits = TG_ONNX_ROUNDS,
     .kind = TG_OP_LAYER_NORM, .more_outputs = 2},
    {"RMSNormalization", rms_norm, .inputs = "xx", .attributes = ROW_ATTRIBUTES, .kind = TG_OP_RMS_NORM},
    {"SimplifiedLayerNormalization", rms_norm, .inputs = "xx", .attributes = ROW_ATTRIBUTES, .kind = TG_OP_RMS_NORM},
    {"com.microsoft.SkipLayerNormalization", skip_norm, .inputs = "xxxoo", .attributes = "epsilon:f",
     .kind = TG_OP_LAYER_NORM, .more_outputs = 3},
    {"com.microsoft.SkipSimplifiedLayerNormalization", skip_norm, .inputs = "xxxo", .attributes = "epsilon:f",
     .kind = TG_OP_RMS_NORM, .more_outputs = 3},
    {"LpNormalization", lp_norm, .inputs = "x", .attributes = "axis:i p:i"},
    {"MeanVarianceNormalization", mean_variance_norm, .inputs = "x", .attributes = "axes:I epsilon:f"},
    {"LRN", local_response_norm, .inputs = "x", .attributes = "alpha:f beta:f bias:f size:i!"},
};

const tg_onnx_family tg_onnx_normalization_ops = {ops, TG_COUNT(ops)};
