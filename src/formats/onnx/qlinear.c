/* The QLinear operators. Each is a dequantize, operator, quantize group in one node, and is translated as one. */
#include <string.h>

#include "formats/onnx/operator.h"

/* A quantized input takes three places: the integers, the scale and the zero point. */
enum { SCALE = 1, ZERO_POINT = 2, TRIPLE = 3 };

static tg_value reals_at(tg_onnx_call *call, int32_t index, int32_t axis)
{
    ONNX_REQUIRE(has_input(call, index) && has_input(call, index + SCALE), "input %" PRId32 " or its scale is missing",
                 index);
    return tg_onnx_reals(call, call->inputs[index], call->inputs[index + SCALE], input_at(call, index + ZERO_POINT),
                         axis);
}

typedef struct group {
    const char *name; /* of the float operator */
    tg_value *inputs;
    int32_t input_count;
    int32_t output_scale; /* its place, which the zero point follows; without one, the result stays float */
    int32_t like;         /* the input whose type the result has, unless it has a zero point */
} group;

static tg_value add_group(tg_onnx_call *call, group parts)
{
    const tg_value scale = tg_onnx_cast(call, tg_onnx_dequantized(call, input_at(call, parts.output_scale)), TG_F32);
    const tg_value zero_point = input_at(call, parts.output_scale + 1);
    const tg_type type = zero_point == TG_NO_VALUE ? input_info(call, parts.like).type : info_of(call, zero_point).type;
    tg_tensor_info target;
    tg_onnx_call inner = *call;
    inner.op = tg_onnx_find_op(parts.name);
    inner.inputs = parts.inputs;
    inner.input_count = parts.input_count;
    inner.target = tg_onnx_read_target(call, scale, zero_point, type, &target) ? &target : NULL;
    const tg_value result = tg_onnx_translate(&inner);
    call->to = inner.to;
    if (scale == TG_NO_VALUE)
        return result;
    return tg_onnx_integers(call, result, scale, zero_point, type, (tg_quantize_params){.axis = 1});
}

static const char *float_name(const tg_onnx_call *call)
{
    return strstr(call->op->name, "QLinear") + strlen("QLinear");
}

static tg_value unary(tg_onnx_call *call)
{
    tg_value inputs[] = {reals_at(call, 0, 1)};
    call->opset = tg_onnx_int(call, "opset", call->opset);
    return add_group(call, (group){float_name(call), inputs, 1, TRIPLE, 0});
}

/* Only a matrix product may have a scale for each row or column. */
static tg_value binary(tg_onnx_call *call)
{
    tg_value inputs[] = {reals_at(call, 0, -2), reals_at(call, TRIPLE, -1)};
    return add_group(call, (group){float_name(call), inputs, 2, 2 * TRIPLE, 0});
}

/* A bias counts in the units of the sums. */
static tg_value bias_at(tg_onnx_call *call, int32_t index, float alpha)
{
    if (!has_input(call, index))
        return TG_NO_VALUE;
    const tg_value input_scale = tg_onnx_cast(call, call->inputs[SCALE], TG_F32);
    const tg_value scale = ONNX_ADD(tg_multiply(NULL), input_scale, call->inputs[TRIPLE + SCALE]);
    return tg_onnx_reals(call, call->inputs[index], tg_onnx_times(call, scale, alpha), TG_NO_VALUE, -1);
}

static tg_value conv(tg_onnx_call *call)
{
    tg_value inputs[] = {reals_at(call, 0, 1), reals_at(call, TRIPLE, 0), bias_at(call, 2 * TRIPLE + 2, 1)};
    return add_group(call, (group){"Conv", inputs, 3, 2 * TRIPLE, 0});
}

static tg_value gemm(tg_onnx_call *call)
{
    tg_value inputs[] = {reals_at(call, 0, 0), reals_at(call, TRIPLE, !tg_onnx_int(call, "transB", 0)),
                         bias_at(call, 2 * TRIPLE, tg_onnx_float(call, "alpha", 1))};
    return add_group(call, (group){"Gemm", inputs, 3, 2 * TRIPLE + 1, 0});
}

static tg_value where(tg_onnx_call *call)
{
    tg_value inputs[] = {call->inputs[0], reals_at(call, 1, 1), reals_at(call, 1 + TRIPLE, 1)};
    return add_group(call, (group){"Where", inputs, 3, 1 + 2 * TRIPLE, 1});
}

static tg_value concatenate(tg_onnx_call *call)
{
    enum { FIRST_PART = 2 };
    const int32_t count = (int32_t)tg_divide_up(call->input_count - FIRST_PART, TRIPLE);
    tg_value *inputs = TG_NEW(call->to.graph->scratch, tg_value, (size_t)count);
    ONNX_ALLOCATED(inputs);
    for (int32_t i = 0; i < count; i++)
        inputs[i] = reals_at(call, FIRST_PART + i * TRIPLE, 1);
    return add_group(call, (group){"Concat", inputs, count, 0, FIRST_PART});
}

#define ONE_INPUT "xXOXO"
#define TWO_INPUTS "xXOxXOXO"

static const tg_onnx_op ops[] = {
    {"QLinearConv", conv, .inputs = TWO_INPUTS "o", .attributes = TG_ONNX_WINDOW " group:i"},
    {"QLinearMatMul", binary, .inputs = TWO_INPUTS},
    {"com.microsoft.QLinearConv", conv, .inputs = TWO_INPUTS "o",
     .attributes = TG_ONNX_WINDOW " group:i channels_last:0"},
    {"com.microsoft.QGemm", gemm, .inputs = "xXOxXOoOO", .attributes = "alpha:f transA:i transB:i"},
    {"com.microsoft.QLinearAdd", binary, .inputs = TWO_INPUTS},
    {"com.microsoft.QLinearMul", binary, .inputs = TWO_INPUTS},
    {"com.microsoft.QLinearSigmoid", unary, .inputs = ONE_INPUT},
    {"com.microsoft.QLinearLeakyRelu", unary, .inputs = ONE_INPUT, .attributes = "alpha:f"},
    {"com.microsoft.QLinearSoftmax", unary, .inputs = ONE_INPUT, .attributes = "axis:i opset:i!"},
    {"com.microsoft.QLinearReduceMean", unary, .inputs = ONE_INPUT, .attributes = "axes:I keepdims:b"},
    {"com.microsoft.QLinearGlobalAveragePool", unary, .inputs = ONE_INPUT, .attributes = "channels_last:0"},
    {"com.microsoft.QLinearAveragePool", unary, .inputs = ONE_INPUT,
     .attributes = TG_ONNX_WINDOW " ceil_mode:b count_include_pad:b channels_last:0"},
    {"com.microsoft.QLinearWhere", where, .inputs = "x" TWO_INPUTS},
    {"com.microsoft.QLinearConcat", concatenate, .inputs = "XOxX*", .attributes = "axis:i!"},
};

const tg_onnx_family tg_onnx_qlinear_ops = {ops, TG_COUNT(ops)};
