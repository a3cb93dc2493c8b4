/* QuantizeLinear and DequantizeLinear, and the ways between plain integers, quantized tensors and floats. */
#include <math.h>

#include "formats/onnx/operator.h"

enum { INPUT, SCALE, ZERO_POINT };

bool tg_onnx_single_quantization(const tg_onnx_tensor *scale, const tg_onnx_tensor *zero_point, tg_type type,
                                 tg_tensor_info *info)
{
    if (!scale->data || scale->info.type != TG_F32 || tg_tensor_elements(&scale->info) != 1 ||
        !tg_type_is_integer(type) || tg_type_size(type) > 2)
        return false;
    if (zero_point &&
        (!zero_point->data || zero_point->info.type != type || tg_tensor_elements(&zero_point->info) != 1))
        return false;
    *info = *ONNX_TYPE(type);
    info->quant.scale = (float)tg_read_real(TG_F32, scale->data, 0);
    info->quant.zero_point = zero_point ? (int32_t)tg_read_integer(type, zero_point->data, 0) : 0;
    return info->quant.scale > 0 && isfinite(info->quant.scale);
}

static tg_onnx_tensor tensor_of(const tg_onnx_call *call, tg_value value)
{
    return (tg_onnx_tensor){.info = info_of(call, value), .data = data_of(call, value)};
}

bool tg_onnx_read_target(const tg_onnx_call *call, tg_value scale, tg_value zero_point, tg_type type,
                         tg_tensor_info *target)
{
    const tg_onnx_tensor scales = tensor_of(call, scale), zero_points = tensor_of(call, zero_point);
    return tg_onnx_single_quantization(&scales, zero_point == TG_NO_VALUE ? NULL : &zero_points, type, target);
}

tg_value tg_onnx_relabel(tg_onnx_call *call, tg_value value, tg_quantization quant)
{
    /* Undoing the relabelling before keeps one integer operator next to the other, where passes look for it. */
    const tg_node *cast = tg_producer(call->to.graph, value, TG_OP_CAST);
    if (cast && info_of(call, cast->inputs[0]).type == info_of(call, value).type)
        value = cast->inputs[0];
    const tg_tensor_info given = info_of(call, value);
    tg_tensor_info wanted = given;
    wanted.quant = quant;
    return tg_same_quantization(&given, &wanted) ? value : ONNX_ADD_AS(&wanted, tg_cast(NULL), value);
}

/* Whether a constant has one element, or one for each of `count` indices. */
static bool is_list(const tg_onnx_tensor *factor, int64_t count)
{
    const int64_t elements = tg_tensor_elements(&factor->info);
    return factor->data && (elements == 1 || (elements == count && factor->info.rank == 1));
}

static bool are_scales(const tg_onnx_tensor *scale)
{
    const float *values = scale->data;
    const int64_t count = tg_tensor_elements(&scale->info);
    for (int64_t i = 0; i < count; i++)
        if (!isfinite(values[i]) || values[i] < 0)
            return false;
    return count > 1 || (count == 1 && values[0] > 0);
}

static tg_value with_quantization(tg_onnx_call *call, tg_value integers, const tg_onnx_tensor *scale,
                                  const tg_onnx_tensor *zero_point, int32_t axis)
{
    const int64_t scale_count = tg_tensor_elements(&scale->info);
    const int64_t zero_point_count = zero_point->data ? tg_tensor_elements(&zero_point->info) : 0;
    const int64_t count = tg_max(scale_count, zero_point_count);
    float *scales = TG_NEW(call->to.graph->scratch, float, (size_t)count);
    int32_t *zero_points = TG_NEW(call->to.graph->scratch, int32_t, (size_t)count);
    ONNX_ALLOCATED(scales && zero_points);
    bool uniform = true;
    for (int64_t i = 0; i < count; i++) {
        scales[i] = ((const float *)scale->data)[scale_count > 1 ? i : 0];
        if (zero_point_count > 0)
            zero_points[i] =
                (int32_t)tg_read_integer(zero_point->info.type, zero_point->data, zero_point_count > 1 ? i : 0);
        uniform &= zero_points[i] == zero_points[0];
    }
    tg_quantization quant = {.scale = scales[0], .zero_point = zero_points[0]};
    if (scale_count > 1 || !uniform)
        quant = (tg_quantization){0, uniform ? zero_points[0] : 0, scales, uniform ? NULL : zero_points, axis};
    return tg_onnx_relabel(call, integers, quant);
}

tg_value tg_onnx_reals(tg_onnx_call *call, tg_value integers, tg_value scale, tg_value zero_point, int32_t axis)
{
    const tg_tensor_info info = info_of(call, integers);
    ONNX_REQUIRE(tg_class_of(&info) == TG_INTEGERS && info.type != TG_U32 && info.type != TG_S64,
                 "a quantized tensor cannot be %s", tg_is_quantized(&info) ? "float32" : tg_type_name(info.type));
    scale = tg_onnx_cast(call, tg_onnx_dequantized(call, scale), TG_F32);
    const tg_onnx_tensor scales = tensor_of(call, scale), zero_points = tensor_of(call, zero_point);
    const bool has_axis = axis >= -info.rank && axis < info.rank;
    const int64_t count = has_axis ? tg_max(info.shape[tg_axis_from_start(axis, info.rank)], 1) : 1;
    if (is_list(&scales, count) && are_scales(&scales) &&
        (zero_point == TG_NO_VALUE || (is_list(&zero_points, count) && zero_points.info.type == info.type)))
        return with_quantization(call, integers, &scales, &zero_points, tg_axis_from_start(axis, info.rank));
    return ONNX_ADD(tg_dequantize(&(tg_quantize_params){.axis = axis}), integers, scale, zero_point);
}

tg_value tg_onnx_dequantized(tg_onnx_call *call, tg_value value)
{
    const tg_tensor_info info = info_of(call, value);
    return tg_is_quantized(&info) ? ONNX_ADD(tg_dequantize(NULL), value) : value;
}

tg_value tg_onnx_integers(tg_onnx_call *call, tg_value reals, tg_value scale, tg_value zero_point, tg_type type,
                          tg_quantize_params params)
{
    const tg_tensor_info info = info_of(call, reals);
    tg_tensor_info target;
    scale = tg_onnx_dequantized(call, scale);
    if (!tg_onnx_read_target(call, scale, zero_point, type, &target))
        return ONNX_ADD_AS(ONNX_TYPE(type), tg_quantize(&params), reals, scale, zero_point);
    if (info.type != type || info.quant.scales || !tg_same_quantization(&info, &target))
        reals = ONNX_ADD_AS(&target, tg_quantize(NULL), reals);
    return tg_onnx_relabel(call, reals, (tg_quantization){0});
}

static tg_quantize_params read_params(const tg_onnx_call *call)
{
    return (tg_quantize_params){tg_onnx_int(call, "axis", 1), tg_onnx_int(call, "block_size", 0)};
}

static tg_value quantize(tg_onnx_call *call)
{
    const tg_type type = has_input(call, ZERO_POINT) ? input_info(call, ZERO_POINT).type
                                                     : tg_onnx_type_attribute(call, "output_dtype", TG_U8);
    return tg_onnx_integers(call, call->inputs[INPUT], call->inputs[SCALE], input_at(call, ZERO_POINT), type,
                            read_params(call));
}

static tg_value dequantize(tg_onnx_call *call)
{
    const tg_quantize_params params = read_params(call);
    const tg_type type = tg_onnx_type_attribute(call, "output_dtype", input_info(call, SCALE).type);
    if (type == TG_F32 && params.block == 0)
        return tg_onnx_reals(call, call->inputs[INPUT], call->inputs[SCALE], input_at(call, ZERO_POINT), params.axis);
    return ONNX_ADD_AS(ONNX_TYPE(type), tg_dequantize(&params), call->inputs[INPUT], call->inputs[SCALE],
                       input_at(call, ZERO_POINT));
}

tg_onnx_factor tg_onnx_quantize_dynamically(tg_onnx_call *call, tg_value x)
{
    const tg_value zero = tg_onnx_scalar_like(call, x, 0), one = tg_onnx_scalar_like(call, x, 1);
    const tg_value low = ONNX_ADD(tg_minimum(NULL), ONNX_ADD(tg_reduce_min(NULL), x), zero);
    const tg_value high = ONNX_ADD(tg_maximum(NULL), ONNX_ADD(tg_reduce_max(NULL), x), zero);
    const tg_value width = ONNX_ADD(tg_subtract(NULL), high, low), steps = tg_onnx_scalar_like(call, x, UINT8_MAX);
    /* A tensor of zeros has scale 1, as in ONNX Runtime. */
    const tg_value is_flat = ONNX_ADD(tg_equal(), width, zero);
    const tg_value scale = ONNX_ADD(tg_select(), is_flat, one, ONNX_ADD(tg_divide(NULL), width, steps));
    const tg_value zero_point = ONNX_ADD(tg_quantize(NULL), ONNX_ADD(tg_negate(), low), scale);
    return (tg_onnx_factor){ONNX_ADD(tg_quantize(NULL), x, scale, zero_point), scale, zero_point};
}

static tg_value dynamic_quantize(tg_onnx_call *call)
{
    const tg_onnx_factor result = tg_onnx_quantize_dynamically(call, call->inputs[INPUT]);
    set_output(call, SCALE, result.scale);
    set_output(call, ZERO_POINT, result.zero_point);
    return result.integers;
}

/* Rows of bytes as the first `count` of their fields, the lowest first. */
static tg_value unpacked(tg_onnx_call *call, tg_value bytes, int32_t bits, int64_t rows, int64_t count)
{
    static const uint8_t shifts[] = {0, 2, 4, 6, 0, 4};
    tg_value fields = tg_onnx_reshape(call, bytes, ONNX_INTS(rows, -1, 1));
    if (bits < 8) {
        fields = ONNX_ADD(tg_shift_right(), fields,
                          tg_onnx_constant(call, TG_U8, ONNX_INTS(8 / bits), shifts + (bits == 4 ? 4 : 0)));
        fields = ONNX_ADD(tg_bitwise_and(), fields, tg_compose_scalar(&call->to, TG_U8, (1 << bits) - 1));
    }
    return tg_onnx_slice(call, tg_onnx_reshape(call, fields, ONNX_INTS(rows, -1)), 1, 0, count);
}

static const char *refuse_bits(const tg_onnx_node *node)
{
    const int64_t bits = tg_onnx_node_int(node, "bits", 4);
    const tg_onnx_value *zero_points = tg_onnx_input(node, 3);
    if (zero_points && zero_points->tensor && zero_points->tensor->info.type != TG_U8)
        return "with zero points that are not packed like the weights";
    return bits == 2 || bits == 4 || bits == 8 ? NULL : "with other than 2, 4 or 8 bits";
}

/* Weights [N, K] of a few bits, with a scale for each block of a row. They are dequantized once. */
static tg_value matmul_of_bits(tg_onnx_call *call)
{
    enum { A, B, SCALES, ZERO_POINTS, BIAS = 5 };
    const int32_t bits = tg_onnx_int(call, "bits", 4), block = tg_onnx_int(call, "block_size", 0);
    const int64_t rows = tg_onnx_int(call, "N", 0), depth = tg_onnx_int(call, "K", 0);
    ONNX_REQUIRE(block > 0 && rows > 0 && depth > 0, "block_size, N and K must be positive");
    ONNX_SUPPORT(!has_input(call, ZERO_POINTS) || input_info(call, ZERO_POINTS).type == TG_U8,
                 "the zero points must be packed like the weights");
    const tg_ints blocks = ONNX_INTS(rows, tg_divide_up(depth, block));
    const tg_value zero_points = has_input(call, ZERO_POINTS)
                                     ? unpacked(call, call->inputs[ZERO_POINTS], bits, rows, blocks.values[1])
                                     : tg_compose_scalar(&call->to, TG_U8, 1 << (bits - 1));
    const tg_value weights =
        ONNX_ADD(tg_dequantize(&(tg_quantize_params){1, block}), unpacked(call, call->inputs[B], bits, rows, depth),
                 tg_onnx_reshape(call, call->inputs[SCALES], blocks), zero_points);
    return ONNX_ADD(tg_fully_connected(NULL), call->inputs[A], weights, input_at(call, BIAS));
}

/* `saturate` concerns only the 8-bit floats. */
static const tg_onnx_op ops[] = {
    {"DequantizeLinear", dequantize, .inputs = "xxo", .attributes = "axis:i block_size:i output_dtype:T",
     .traits = TG_ONNX_WIDENS},
    {"QuantizeLinear", quantize, .inputs = "xxo",
     .attributes = "axis:i block_size:i output_dtype:T precision:T saturate:i", .traits = TG_ONNX_DECIDES,
     .kind = TG_OP_QUANTIZE},
    {"DynamicQuantizeLinear", dynamic_quantize, .inputs = "x", .more_outputs = 2},
    {"com.microsoft.MatMulNBits", matmul_of_bits, .inputs = "xxxo-o",
     .attributes = "K:i! N:i! accuracy_level:i bits:i block_size:i!", .refusal = refuse_bits},
    {"com.microsoft.DequantizeLinear", dequantize, .inputs = "xxo", .attributes = "axis:i", .traits = TG_ONNX_WIDENS},
    {"com.microsoft.QuantizeLinear", quantize, .inputs = "xxo", .attributes = "axis:i", .traits = TG_ONNX_DECIDES,
     .kind = TG_OP_QUANTIZE},
};

const tg_onnx_family tg_onnx_quantize_ops = {ops, TG_COUNT(ops)};
