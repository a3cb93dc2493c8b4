/* Products with exact sums, as dynamic quantization uses them. A zero point that arrives with the data cannot be in a
 * description, so its share is taken off the sums afterwards. */
#include "formats/onnx/operator.h"

enum { INPUT, WEIGHTS, INPUT_ZERO_POINT, WEIGHTS_ZERO_POINT };

/* Integers less a constant zero point. */
static tg_value centred(tg_onnx_call *call, tg_value integers, tg_value zero_point, int32_t axis)
{
    const tg_tensor_info info = info_of(call, integers);
    ONNX_REQUIRE(tg_type_is_byte(info.type), "a factor is %s, not int8 or uint8", tg_type_name(info.type));
    return tg_onnx_reals(call, integers, tg_compose_scalar(&call->to, TG_F32, 1), zero_point, axis);
}

static tg_value less_share(tg_onnx_call *call, tg_value sums, tg_value zero_point, tg_value other_sums)
{
    const tg_value share = ONNX_ADD(tg_multiply(NULL), other_sums, tg_onnx_cast(call, zero_point, TG_S32));
    return ONNX_ADD(tg_subtract(NULL), sums, share);
}

static tg_value exact_matmul(tg_onnx_call *call, tg_value a, tg_value b)
{
    return ONNX_ADD_AS(ONNX_TYPE(TG_S32), tg_matmul(NULL), a, b);
}

/* [M] as [M, 1], and one value as a scalar. */
static tg_value spread(tg_onnx_call *call, tg_value zero_point, bool by_rows)
{
    const int64_t count = elements_of(call, zero_point);
    if (count == 1)
        return tg_onnx_reshape(call, zero_point, (tg_ints){0});
    return by_rows && info_of(call, zero_point).rank == 1 ? tg_onnx_reshape(call, zero_point, ONNX_INTS(count, 1))
                                                          : zero_point;
}

static tg_value add_integer_matmul(tg_onnx_call *call, tg_value a, tg_value b, tg_value a_zero, tg_value b_zero)
{
    const tg_tensor_info left = info_of(call, a), right = info_of(call, b);
    ONNX_REQUIRE(left.rank > 0 && right.rank > 0, "a factor is a scalar");
    const bool a_known = a_zero == TG_NO_VALUE || (data_of(call, a_zero) && elements_of(call, a_zero) == 1);
    const bool b_known = b_zero == TG_NO_VALUE ||
                         (data_of(call, b_zero) &&
                          (elements_of(call, b_zero) == 1 || (right.rank == 2 && info_of(call, b_zero).rank == 1)));
    const tg_value rows = centred(call, a, a_known ? a_zero : TG_NO_VALUE, 0);
    const tg_value columns = centred(call, b, b_known ? b_zero : TG_NO_VALUE, -1);
    const int64_t depth = left.shape[left.rank - 1];

    tg_value sums = exact_matmul(call, rows, columns);
    if (!a_known) {
        a_zero = spread(call, a_zero, right.rank > 1);
        const tg_value ones = tg_onnx_filled(call, TG_U8, left.rank > 1 ? ONNX_INTS(1, depth) : ONNX_INTS(depth), 1);
        sums = less_share(call, sums, a_zero, exact_matmul(call, ones, columns));
    }
    if (!b_known) {
        const tg_value ones = tg_onnx_filled(call, TG_S8, right.rank > 1 ? ONNX_INTS(depth, 1) : ONNX_INTS(depth), 1);
        tg_value row_sums = exact_matmul(call, rows, ones);
        if (!a_known)
            row_sums = less_share(call, row_sums, a_zero, tg_compose_scalar(&call->to, TG_S32, (double)depth));
        sums = less_share(call, sums, spread(call, b_zero, false), row_sums);
    }
    return sums;
}

static tg_value integer_matmul(tg_onnx_call *call)
{
    return add_integer_matmul(call, call->inputs[INPUT], call->inputs[WEIGHTS], input_at(call, INPUT_ZERO_POINT),
                              input_at(call, WEIGHTS_ZERO_POINT));
}

tg_value tg_onnx_scaled_matmul(tg_onnx_call *call, tg_onnx_factor a, tg_onnx_factor b, tg_value bias)
{
    const tg_value sums = add_integer_matmul(call, a.integers, b.integers, a.zero_point, b.zero_point);
    const tg_value scale = ONNX_ADD(tg_multiply(NULL), spread(call, a.scale, true), b.scale);
    const tg_value reals = ONNX_ADD(tg_multiply(NULL), tg_onnx_cast(call, sums, TG_F32), scale);
    return tg_onnx_cast(call, tg_onnx_plus(call, reals, bias), info_of(call, scale).type);
}

static tg_value matmul_to_float(tg_onnx_call *call)
{
    enum { A, B, A_SCALE, B_SCALE, A_ZERO_POINT, B_ZERO_POINT, BIAS };
    const tg_onnx_factor a = {call->inputs[A], call->inputs[A_SCALE], input_at(call, A_ZERO_POINT)};
    const tg_onnx_factor b = {call->inputs[B], call->inputs[B_SCALE], input_at(call, B_ZERO_POINT)};
    return tg_onnx_scaled_matmul(call, a, b, input_at(call, BIAS));
}

static tg_value dynamic_matmul(tg_onnx_call *call)
{
    enum { A, B, B_SCALE, B_ZERO_POINT, BIAS };
    const tg_onnx_factor b = {call->inputs[B], call->inputs[B_SCALE], input_at(call, B_ZERO_POINT)};
    return tg_onnx_scaled_matmul(call, tg_onnx_quantize_dynamically(call, call->inputs[A]), b, input_at(call, BIAS));
}

/* Takes the padding out of a convolution's parameters, and puts cells of the zero point around its input. */
static tg_value padded_input(tg_onnx_call *call, tg_value x, tg_conv_params *conv, const tg_tensor_info *weights)
{
    const tg_tensor_info info = info_of(call, x);
    tg_pad_params pad = {.before = {.count = info.rank}, .after = {.count = info.rank}};
    bool any = false;
    for (int32_t axis = 2; axis < info.rank; axis++) {
        int32_t *given = &conv->padding[2 * (size_t)(axis - 2)];
        int64_t before = given[0], after = given[1];
        if (conv->padding_rule != TG_PADDING_GIVEN) {
            const int64_t stride = tg_max(conv->stride[axis - 2], 1), size = info.shape[axis];
            const int64_t reach = tg_saturating_multiply(weights->shape[axis] - 1, tg_max(conv->dilation[axis - 2], 1));
            const int64_t total =
                tg_max(tg_saturating_add((tg_divide_up(size, stride) - 1) * stride + 1 - size, reach), 0);
            before = conv->padding_rule == TG_PADDING_SAME_UPPER ? total / 2 : total - total / 2;
            after = total - before;
        }
        pad.before.values[axis] = before;
        pad.after.values[axis] = after;
        any |= before || after;
        given[0] = given[1] = 0;
    }
    conv->padding_rule = TG_PADDING_GIVEN;
    return any ? ONNX_ADD(tg_pad(&pad), x, TG_NO_VALUE, call->inputs[INPUT_ZERO_POINT]) : x;
}

static tg_value integer_conv(tg_onnx_call *call)
{
    tg_conv_params params = tg_onnx_conv_params(call);
    const tg_value x = tg_onnx_channels_first(call, call->inputs[INPUT]), zero_point = input_at(call, INPUT_ZERO_POINT);
    const tg_value weights =
        centred(call, tg_onnx_channels_first(call, call->inputs[WEIGHTS]), input_at(call, WEIGHTS_ZERO_POINT), 0);
    ONNX_REQUIRE(zero_point == TG_NO_VALUE || elements_of(call, zero_point) == 1, "the input takes one zero point");
    if (zero_point == TG_NO_VALUE || data_of(call, zero_point))
        return ONNX_ADD_AS(ONNX_TYPE(TG_S32), tg_conv(&params), centred(call, x, zero_point, 0), weights);

    const tg_tensor_info input = info_of(call, x), kernel = info_of(call, weights);
    ONNX_SUPPORT(input.rank >= 3 && input.rank <= 2 + TG_MAX_SPATIAL_AXES && kernel.rank == input.rank,
                 "an input of shape %s cannot take weights of shape %s", tg_shape_text(&input).text,
                 tg_shape_text(&kernel).text);
    const tg_value padded = padded_input(call, x, &params, &kernel);
    const tg_value sums = ONNX_ADD_AS(ONNX_TYPE(TG_S32), tg_conv(&params), padded, weights);
    tg_ints window = tg_onnx_shape(call, weights);
    window.values[0] = 1;
    window.values[1] = input.shape[1];
    const tg_value ones = tg_onnx_channels_first(call, tg_onnx_filled(call, TG_U8, window, 1));
    const tg_value weight_sums =
        ONNX_ADD_AS(ONNX_TYPE(TG_S32), tg_conv(&(tg_conv_params){.groups = params.groups}), ones, weights);
    return less_share(call, sums, spread(call, zero_point, false), weight_sums);
}

static const tg_onnx_op ops[] = {
    {"MatMulInteger", integer_matmul, .inputs = "xxoo"},
    {"ConvInteger", integer_conv, .inputs = "xxoO", .attributes = TG_ONNX_WINDOW " group:i"},
    {"com.microsoft.MatMulIntegerToFloat", matmul_to_float, .inputs = "xxxxooo"},
    {"com.microsoft.DynamicQuantizeMatMul", dynamic_matmul, .inputs = "xxxoo"},
};

const tg_onnx_family tg_onnx_integer_ops = {ops, TG_COUNT(ops)};
