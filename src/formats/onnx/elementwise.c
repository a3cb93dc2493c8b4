/* Arithmetic, comparisons, activations and casts. */
#include <float.h>

#include "formats/onnx/operator.h"

/* Sum, Min, Max and Mean take any number of inputs. */
static tg_value accumulate(tg_onnx_call *call)
{
    tg_value result = call->inputs[0];
    for (int32_t i = 1; i < call->input_count; i++)
        result = ONNX_ADD(tg_op_of(call->op->kind, NULL, 0), result, call->inputs[i]);
    return result;
}

static tg_value mean(tg_onnx_call *call)
{
    const tg_value sum = accumulate(call);
    return ONNX_ADD(tg_divide(NULL), sum, tg_onnx_scalar_like(call, sum, call->input_count));
}

static tg_value mod(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_onnx_int(call, "fmod", 0) ? tg_remainder(NULL) : tg_modulo(NULL));
}

static tg_value bit_shift(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_onnx_choice(call, "direction") ? tg_shift_right() : tg_shift_left());
}

static tg_value is_inf(tg_onnx_call *call)
{
    const tg_is_inf_params params = {!tg_onnx_int(call, "detect_negative", 1),
                                     !tg_onnx_int(call, "detect_positive", 1)};
    return tg_onnx_apply(call, tg_is_inf(&params));
}

/* The bounds were attributes before opset 11, and then had finite defaults. */
static tg_value clip(tg_onnx_call *call)
{
    const float widest = call->opset < 11 ? FLT_MAX : INFINITY;
    const tg_clip_params params = {tg_onnx_float(call, "min", -widest), tg_onnx_float(call, "max", widest)};
    return tg_onnx_apply(call, tg_clip(&params));
}

/* Our defaults are ONNX's. */
static tg_value with_alpha(tg_onnx_call *call)
{
    const tg_alpha_params params = {tg_onnx_float(call, "alpha", 0)};
    const bool given = tg_onnx_find_attribute(call->node, "alpha") != NULL;
    return tg_onnx_apply(call, tg_op_of(call->op->kind, given ? &params : NULL, sizeof params));
}

static tg_value elu(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_elu(&(tg_elu_params){tg_onnx_float(call, "alpha", 1), 1}));
}

static tg_value selu(tg_onnx_call *call)
{
    const tg_elu_params params = {tg_onnx_float(call, "alpha", 1.67326319F), tg_onnx_float(call, "gamma", 1.05070102F)};
    return tg_onnx_apply(call, tg_elu(&params));
}

static tg_value hard_sigmoid(tg_onnx_call *call)
{
    const tg_linear_params params = {tg_onnx_float(call, "alpha", 0.2F), tg_onnx_float(call, "beta", 0.5F)};
    return tg_onnx_apply(call, tg_hard_sigmoid(&params));
}

static tg_value shrink(tg_onnx_call *call)
{
    const tg_shrink_params params = {tg_onnx_float(call, "lambd", 0.5F), tg_onnx_float(call, "bias", 0)};
    return tg_onnx_apply(call, tg_shrink(&params));
}

static tg_value gelu(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_gelu(&(tg_gelu_params){tg_onnx_choice(call, "approximate") != 0}));
}

static tg_value add_biased_gelu(tg_onnx_call *call, bool approximate)
{
    const tg_value x = tg_onnx_plus(call, call->inputs[0], input_at(call, 1));
    return ONNX_ADD(tg_gelu(&(tg_gelu_params){approximate}), x);
}

static tg_value bias_gelu(tg_onnx_call *call)
{
    return add_biased_gelu(call, false);
}

static tg_value fast_gelu(tg_onnx_call *call)
{
    return add_biased_gelu(call, true);
}

static tg_value quick_gelu(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_swish(&(tg_alpha_params){tg_onnx_float(call, "alpha", 1.702F)}));
}

/* The gate stays in F32 until it has been multiplied. */
static tg_value gated(tg_onnx_call *call)
{
    const tg_alpha_params swish = {tg_onnx_float(call, "alpha", 1)};
    const tg_gelu_params exact = {tg_onnx_choice(call, "approximate") != 0};
    const tg_op op = call->op->kind == TG_OP_SWISH ? tg_swish(&swish) : tg_gelu(&exact);
    const tg_value gate = ONNX_ADD_AS(ONNX_TYPE(TG_F32), op, call->inputs[0]);
    return ONNX_ADD(tg_multiply(NULL), call->inputs[1], gate);
}

/* Near 0, 1 + x and exp(x) round away most of x; dividing by what is left of it undoes that. Far from 0, and where
 * nothing is left, there is no need. */
static tg_value near_zero(tg_onnx_call *call)
{
    const bool logarithm = call->op->kind == TG_OP_LOG;
    const tg_value x = tg_onnx_cast(call, call->inputs[0], TG_F32), one = tg_onnx_scalar_like(call, x, 1);
    const tg_value u = logarithm ? ONNX_ADD(tg_add(NULL), x, one) : ONNX_ADD(tg_exp(), x);
    const tg_value less_one = ONNX_ADD(tg_subtract(NULL), u, one), log_u = ONNX_ADD(tg_log(), u);
    const tg_value rough = logarithm ? log_u : less_one;
    const tg_value fine =
        ONNX_ADD(tg_multiply(NULL), rough, ONNX_ADD(tg_divide(NULL), x, logarithm ? less_one : log_u));
    const tg_value is_near = ONNX_ADD(tg_less(), ONNX_ADD(tg_abs(), x), one), is_lost = ONNX_ADD(tg_equal(), u, one);
    const tg_value result = ONNX_ADD(tg_select(), is_lost, x, ONNX_ADD(tg_select(), is_near, fine, rough));
    return tg_onnx_cast(call, result, input_info(call, 0).type);
}

static tg_value cast(tg_onnx_call *call)
{
    const tg_type type = tg_onnx_type_attribute(call, "to", input_info(call, 1).type);
    ONNX_REQUIRE(type != TG_NO_TYPE, "the type to cast to is undefined");
    return tg_onnx_cast(call, call->inputs[0], type);
}

static const char *refuse_dropout(const tg_onnx_node *node)
{
    double ratio = 0.5, training;
    const bool known =
        (!tg_onnx_input(node, 1) || tg_onnx_node_number(node, 1, &ratio)) && tg_onnx_node_number(node, 2, &training);
    return known && ratio != 0 && training != 0 ? "in training mode" : NULL;
}

/* Inference leaves every element in. */
static tg_value dropout(tg_onnx_call *call)
{
    ONNX_SUPPORT(tg_onnx_number(call, 2, 0) == 0 || tg_onnx_number(call, 1, 0.5) == 0,
                 "training mode drops elements at random");
    if (call->output_count > 1) {
        const tg_type type = call->opset < 10 ? TG_F32 : TG_BOOL;
        call->outputs[1] = tg_onnx_filled(call, type, tg_onnx_shape(call, call->inputs[0]), 1);
    }
    return call->inputs[0];
}

/* These concern only the 8-bit floats. */
#define FLOAT8_CASTING "saturate:i round_mode:<up|down|nearest>"

static const tg_onnx_op ops[] = {
    {"Add", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ADD},
    {"Sub", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SUBTRACT},
    {"Mul", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_MULTIPLY},
    {"Div", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_DIVIDE},
    {"PRelu", tg_onnx_plain, .inputs = "xx", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_PRELU},
    {"Pow", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_POWER},
    {"Mod", mod, .inputs = "xx", .attributes = "fmod:b"},
    {"Sum", accumulate, .inputs = "x*", .kind = TG_OP_ADD},
    {"Mean", mean, .inputs = "x*", .kind = TG_OP_ADD},
    {"Min", accumulate, .inputs = "x*", .kind = TG_OP_MINIMUM},
    {"Max", accumulate, .inputs = "x*", .kind = TG_OP_MAXIMUM},
    {"Where", tg_onnx_plain, .inputs = "xxx", .kind = TG_OP_SELECT},
    {"Cast", cast, .inputs = "x", .attributes = "to:T! " FLOAT8_CASTING, .traits = TG_ONNX_INERT | TG_ONNX_WIDENS,
     .kind = TG_OP_CAST},
    {"CastLike", cast, .inputs = "xx", .attributes = FLOAT8_CASTING, .traits = TG_ONNX_INERT, .kind = TG_OP_CAST},
    {"Dropout", dropout, .inputs = "xOO", .attributes = "ratio:f seed:i", .traits = TG_ONNX_KEEPS | TG_ONNX_INERT,
     .more_outputs = 1, .refusal = refuse_dropout},

    {"Relu", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS | TG_ONNX_COMMUTES, .kind = TG_OP_RELU},
    {"Clip", clip, .inputs = "xoo", .attributes = "min:f max:f", .traits = TG_ONNX_ROUNDS | TG_ONNX_COMMUTES},
    {"LeakyRelu", with_alpha, .inputs = "x", .attributes = "alpha:f", .traits = TG_ONNX_ROUNDS,
     .kind = TG_OP_LEAKY_RELU},
    {"ThresholdedRelu", with_alpha, .inputs = "x", .attributes = "alpha:f", .traits = TG_ONNX_ROUNDS,
     .kind = TG_OP_THRESHOLDED_RELU},
    {"Celu", with_alpha, .inputs = "x", .attributes = "alpha:f", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_CELU},
    {"Swish", with_alpha, .inputs = "x", .attributes = "alpha:f", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SWISH},
    {"Elu", elu, .inputs = "x", .attributes = "alpha:f", .traits = TG_ONNX_ROUNDS},
    {"Selu", selu, .inputs = "x", .attributes = "alpha:f gamma:f", .traits = TG_ONNX_ROUNDS},
    {"HardSigmoid", hard_sigmoid, .inputs = "x", .attributes = "alpha:f beta:f", .traits = TG_ONNX_ROUNDS},
    {"Shrink", shrink, .inputs = "x", .attributes = "bias:f lambd:f", .traits = TG_ONNX_ROUNDS},
    {"Gelu", gelu, .inputs = "x", .attributes = "approximate:<none|tanh>", .traits = TG_ONNX_ROUNDS},
    {"GeGLU", gated, .inputs = "xx", .attributes = "approximate:<none|tanh>", .kind = TG_OP_GELU},
    {"SwiGLU", gated, .inputs = "xx", .attributes = "alpha:f", .kind = TG_OP_SWISH},
    {"com.microsoft.Gelu", gelu, .inputs = "x", .traits = TG_ONNX_ROUNDS},
    {"com.microsoft.BiasGelu", bias_gelu, .inputs = "xx"},
    {"com.microsoft.FastGelu", fast_gelu, .inputs = "xo"},
    {"com.microsoft.QuickGelu", quick_gelu, .inputs = "x", .attributes = "alpha:f", .traits = TG_ONNX_ROUNDS},
    {"Sigmoid", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_LOGISTIC},
    {"Tanh", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_TANH},
    {"HardSwish", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_HARD_SWISH},
    {"Mish", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_MISH},
    {"Softplus", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SOFTPLUS},
    {"Softsign", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SOFTSIGN},

    {"Abs", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ABS},
    {"Neg", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_NEGATE},
    {"Sign", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SIGN},
    {"Floor", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_FLOOR},
    {"Ceil", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_CEIL},
    {"Round", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ROUND},
    {"Reciprocal", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_RECIPROCAL},
    {"Sqrt", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SQRT},
    {"Exp", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_EXP},
    {"Log", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_LOG},
    {"Expm1", near_zero, .inputs = "x", .kind = TG_OP_EXP},
    {"Log1p", near_zero, .inputs = "x", .kind = TG_OP_LOG},
    {"Erf", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ERF},
    {"Sin", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SIN},
    {"Cos", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_COS},
    {"Tan", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_TAN},
    {"Asin", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ASIN},
    {"Acos", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ACOS},
    {"Atan", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ATAN},
    {"Sinh", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SINH},
    {"Cosh", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_COSH},
    {"Asinh", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ASINH},
    {"Acosh", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ACOSH},
    {"Atanh", tg_onnx_plain, .inputs = "x", .traits = TG_ONNX_ROUNDS, .kind = TG_OP_ATANH},

    {"Equal", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_EQUAL},
    {"Less", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_LESS},
    {"LessOrEqual", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_LESS_EQUAL},
    {"Greater", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_GREATER},
    {"GreaterOrEqual", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_GREATER_EQUAL},
    {"And", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_LOGICAL_AND},
    {"Or", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_LOGICAL_OR},
    {"Xor", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_LOGICAL_XOR},
    {"BitwiseAnd", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_BITWISE_AND},
    {"BitwiseOr", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_BITWISE_OR},
    {"BitwiseXor", tg_onnx_plain, .inputs = "xx", .kind = TG_OP_BITWISE_XOR},
    {"BitShift", bit_shift, .inputs = "xx", .attributes = "direction:<LEFT|RIGHT>!"},
    {"Not", tg_onnx_plain, .inputs = "x", .kind = TG_OP_LOGICAL_NOT},
    {"BitwiseNot", tg_onnx_plain, .inputs = "x", .kind = TG_OP_BITWISE_NOT},
    {"IsNaN", tg_onnx_plain, .inputs = "x", .kind = TG_OP_IS_NAN},
    {"IsInf", is_inf, .inputs = "x", .attributes = "detect_negative:b detect_positive:b"},
};

const tg_onnx_family tg_onnx_elementwise_ops = {ops, TG_COUNT(ops)};
