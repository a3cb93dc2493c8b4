/* Matrix products, and the choice that they share with convolutions: between integers and floats. */
#include <math.h>

#include "formats/onnx/operator.h"

static bool suits_integers(const tg_tensor_info *input, const tg_tensor_info *weights, int32_t weights_axis)
{
    return tg_class_of(input) == TG_QUANTIZED && tg_is_quantized(weights) && tg_type_is_byte(weights->type) &&
           (!weights->quant.scales || weights->quant.axis == weights_axis);
}

/* The scale of one channel's exact sums. */
static float sum_scale(const tg_tensor_info *input, const tg_tensor_info *weights, int64_t channel)
{
    return input->quant.scale * tg_scale_at(weights, channel);
}

static bool counts_in_sums(const tg_tensor_info *bias, const tg_tensor_info *input, const tg_tensor_info *weights)
{
    const int64_t count = tg_tensor_elements(bias);
    if (bias->type != TG_S32 || (bias->quant.scales && bias->shape[bias->quant.axis] != count))
        return false;
    for (int64_t i = 0; i < count; i++) {
        const float scale = sum_scale(input, weights, i);
        if (fabsf(tg_scale_at(bias, i) - scale) > scale * 0x1p-20F || tg_zero_point_at(bias, i) != 0)
            return false;
    }
    return true;
}

/* A constant bias in the units of the sums, if those are so fine that rounding to them is lost in the output's. */
static tg_value rounded_bias(tg_onnx_call *call, tg_value bias, const tg_tensor_info *input,
                             const tg_tensor_info *weights)
{
    enum { FINER = 16 };
    const tg_value reals = tg_onnx_cast(call, tg_onnx_dequantized(call, bias), TG_F32);
    const float *values = data_of(call, reals);
    const int64_t count = elements_of(call, reals);
    if (!values || !call->target)
        return TG_NO_VALUE;
    int32_t *sums = TG_NEW(call->to.graph->scratch, int32_t, (size_t)count);
    ONNX_ALLOCATED(sums);
    for (int64_t i = 0; i < count; i++) {
        const double scale = sum_scale(input, weights, i), sum = values[i] / scale;
        if (!(fabs(sum) < 0x1p30) || scale * FINER > call->target->quant.scale)
            return TG_NO_VALUE;
        sums[i] = (int32_t)nearbyint(sum);
    }
    return tg_onnx_constant(call, TG_S32, ONNX_INTS(count), sums);
}

static tg_value add_real_bias(tg_onnx_call *call, tg_value result, tg_value bias, int32_t spatial_axes)
{
    tg_ints shape = ONNX_INTS(elements_of(call, bias));
    for (int32_t i = 0; i < spatial_axes && i < TG_MAX_SPATIAL_AXES; i++)
        shape.values[shape.count++] = 1;
    return ONNX_ADD(tg_add(NULL), result, tg_onnx_reshape(call, tg_onnx_dequantized(call, bias), shape));
}

tg_value tg_onnx_add_product(tg_onnx_call *call, tg_onnx_product product)
{
    const tg_tensor_info input = info_of(call, product.input), weights = info_of(call, product.weights);
    if (!suits_integers(&input, &weights, product.weights_axis)) {
        const tg_value x = tg_onnx_dequantized(call, product.input), w = tg_onnx_dequantized(call, product.weights);
        const tg_value result = ONNX_ADD(product.op, x, w, tg_onnx_dequantized(call, product.bias), product.more);
        return tg_onnx_cast(call, result, info_of(call, x).type);
    }
    const tg_tensor_info bias = info_of(call, product.bias);
    tg_value sums = product.bias;
    if (sums != TG_NO_VALUE) {
        ONNX_REQUIRE(!weights.quant.scales || weights.shape[weights.quant.axis] == tg_tensor_elements(&bias),
                     "a bias of shape %s does not go with weights of shape %s", tg_shape_text(&bias).text,
                     tg_shape_text(&weights).text);
        if (!counts_in_sums(&bias, &input, &weights))
            sums = rounded_bias(call, product.bias, &input, &weights);
    }
    const bool bias_follows = product.bias != TG_NO_VALUE && sums == TG_NO_VALUE;
    const tg_value result = ONNX_ADD_AS(call->target && !bias_follows ? call->target : ONNX_TYPE(TG_F32), product.op,
                                        product.input, product.weights, sums, product.more);
    return bias_follows ? add_real_bias(call, result, product.bias, product.spatial_axes) : result;
}

static tg_value matmul(tg_onnx_call *call)
{
    const tg_tensor_info b = input_info(call, 1);
    const bool has_columns = b.rank == 2 || (b.rank > 2 && !b.quant.zero_points);
    return tg_onnx_add_product(call, (tg_onnx_product){tg_matmul(NULL), call->inputs[0], call->inputs[1], TG_NO_VALUE,
                                                       TG_NO_VALUE, has_columns ? b.rank - 1 : -1, 0});
}

/* alpha * a * b + beta * c, where c is most often a bias. */
static tg_value scaled_product(tg_onnx_call *call)
{
    const tg_matmul_params params = {.transpose_a = tg_onnx_int(call, "transA", 0) != 0,
                                     .transpose_b = tg_onnx_int(call, "transB", 0) != 0};
    const float alpha = tg_onnx_float(call, "alpha", 1), beta = tg_onnx_float(call, "beta", 1);
    const tg_value c = beta == 0 ? TG_NO_VALUE : input_at(call, 2);
    const tg_tensor_info b = input_info(call, 1), addend = info_of(call, c);
    const int32_t axis = !params.transpose_b;
    const bool is_bias = beta == 1 && addend.rank > 0 && addend.shape[addend.rank - 1] == b.shape[axis] &&
                         tg_tensor_elements(&addend) == b.shape[axis] && input_info(call, 0).type != TG_S32 &&
                         input_info(call, 0).type != TG_S64;
    if (alpha == 1 && (c == TG_NO_VALUE || is_bias))
        return tg_onnx_add_product(call, (tg_onnx_product){tg_matmul(&params), call->inputs[0], call->inputs[1], c,
                                                           TG_NO_VALUE, b.rank == 2 ? axis : -1, 0});

    const tg_value a = tg_onnx_dequantized(call, call->inputs[0]), weights = tg_onnx_dequantized(call, call->inputs[1]);
    const tg_type type = info_of(call, a).type;
    ONNX_SUPPORT(tg_type_is_float(type) || (alpha == 1 && beta == 1), "with %s, alpha and beta must be 1",
                 tg_type_name(type));
    const tg_value product =
        ONNX_ADD_AS(ONNX_TYPE(tg_type_is_float(type) ? TG_F32 : type), tg_matmul(&params), a, weights);
    tg_value result = tg_onnx_times(call, product, alpha);
    if (c != TG_NO_VALUE)
        result = ONNX_ADD(
            tg_add(NULL), result,
            tg_onnx_times(call, tg_onnx_cast(call, tg_onnx_dequantized(call, c), info_of(call, product).type), beta));
    return tg_onnx_cast(call, result, type);
}

/* From opset 29 the first factor may have any rank. */
static tg_value gemm(tg_onnx_call *call)
{
    const tg_tensor_info a = input_info(call, 0), b = input_info(call, 1);
    ONNX_REQUIRE(b.rank == 2 && (a.rank == 2 || call->opset >= 29), "the factors have shapes %s and %s, not rank 2",
                 tg_shape_text(&a).text, tg_shape_text(&b).text);
    return scaled_product(call);
}

static const tg_onnx_op ops[] = {
    {"MatMul", matmul, .inputs = "xx", .traits = TG_ONNX_DECIDES},
    {"Gemm", gemm, .inputs = "xxo", .attributes = "alpha:f beta:f transA:i transB:i", .traits = TG_ONNX_DECIDES},
    {"com.microsoft.FusedMatMul", scaled_product, .inputs = "xx",
     .attributes = "alpha:f transA:i transB:i transBatchA:0 transBatchB:0"},
};

const tg_onnx_family tg_onnx_product_ops = {ops, TG_COUNT(ops)};
