/* Elementwise functions of one tensor. */
#include "ops/define.h"
#include "ops/functions.h"

/* Past this, asinh and acosh grow as the logarithm does, to the precision of F32. */
#define LOGARITHMIC 0x1p20F

static unsigned classes_of(tg_op_kind kind)
{
    switch (kind) {
    case TG_OP_ABS:
    case TG_OP_NEGATE:
    case TG_OP_SIGN:
    case TG_OP_SQUARE:
    case TG_OP_FLOOR:
    case TG_OP_CEIL:
    case TG_OP_ROUND: return TG_REALS | TG_INTEGERS;
    case TG_OP_LOGICAL_NOT: return TG_BOOLEANS;
    case TG_OP_BITWISE_NOT: return TG_INTEGERS;
    default: return TG_REALS;
    }
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    TG_TRY(tg_check_class(call->inputs, classes_of(call->kind), "the input", error));
    if (call->kind != TG_OP_IS_NAN && call->kind != TG_OP_IS_INF)
        return tg_describe_like(call->inputs, outputs, error);
    *outputs = tg_retyped(call->inputs, TG_BOOL);
    return TG_OK;
}

static int32_t multiply(tg_map_builder *map, int32_t a, int32_t b)
{
    return tg_map_binary(map, TG_MAP_MULTIPLY, a, b);
}

static int32_t with_sign_of(tg_map_builder *map, int32_t magnitude, int32_t x)
{
    return multiply(map, magnitude, tg_map_unary(map, TG_MAP_SIGN, x));
}

/* sqrt(1 - x^2), without losing digits near 1. */
static int32_t cosine_of_sine(tg_map_builder *map, int32_t x)
{
    const int32_t minus_x = tg_map_unary(map, TG_MAP_NEGATE, x);
    return tg_map_unary(map, TG_MAP_SQRT, tg_map_ternary(map, TG_MAP_FMA, minus_x, x, tg_map_float(map, 1)));
}

/* It squares exp(|x| / 2), so that it overflows only where the result does. */
static int32_t hyperbolic_cosine(tg_map_builder *map, int32_t x)
{
    const int32_t root = tg_map_unary(map, TG_MAP_EXP, tg_map_scale(map, tg_map_unary(map, TG_MAP_ABS, x), 0.5F));
    const int32_t half = multiply(map, tg_map_scale(map, root, 0.5F), root);
    return tg_map_binary(map, TG_MAP_ADD, half, tg_map_binary(map, TG_MAP_DIVIDE, tg_map_float(map, 0.25F), half));
}

/* Takes a function's value at min(x, LOGARITHMIC) the rest of the way to x. */
static int32_t grow_logarithmically(tg_map_builder *map, int32_t value, int32_t x)
{
    const int32_t excess = tg_map_clamp(map, tg_map_scale(map, x, 1 / LOGARITHMIC), (tg_bounds){1, INFINITY});
    return tg_map_binary(map, TG_MAP_ADD, value, tg_map_unary(map, TG_MAP_LOG, excess));
}

/* log1p(a + a^2 / (1 + sqrt(1 + a^2))) */
static int32_t inverse_hyperbolic_sine(tg_map_builder *map, int32_t x)
{
    const int32_t magnitude = tg_map_unary(map, TG_MAP_ABS, x);
    const int32_t a = tg_map_clamp(map, magnitude, (tg_bounds){0, LOGARITHMIC}), square = multiply(map, a, a);
    const int32_t root = tg_map_unary(map, TG_MAP_SQRT, tg_map_with(map, TG_MAP_ADD, square, 1));
    const int32_t rest = tg_map_binary(map, TG_MAP_DIVIDE, square, tg_map_with(map, TG_MAP_ADD, root, 1));
    const int32_t near = tg_map_log1p(map, tg_map_binary(map, TG_MAP_ADD, a, rest));
    return with_sign_of(map, grow_logarithmically(map, near, magnitude), x);
}

/* log1p(t + sqrt(t) * sqrt(t + 2)), where t = x - 1 */
static int32_t inverse_hyperbolic_cosine(tg_map_builder *map, int32_t x)
{
    const int32_t t = tg_map_with(map, TG_MAP_SUBTRACT, tg_map_clamp(map, x, (tg_bounds){-INFINITY, LOGARITHMIC}), 1);
    const int32_t lower = tg_map_unary(map, TG_MAP_SQRT, t);
    const int32_t upper = tg_map_unary(map, TG_MAP_SQRT, tg_map_with(map, TG_MAP_ADD, t, 2));
    return grow_logarithmically(map, tg_map_log1p(map, tg_map_ternary(map, TG_MAP_FMA, lower, upper, t)), x);
}

/* log1p(2a / (1 - a)) / 2 */
static int32_t inverse_hyperbolic_tangent(tg_map_builder *map, int32_t x)
{
    const int32_t a = tg_map_unary(map, TG_MAP_ABS, x);
    const int32_t gap = tg_map_binary(map, TG_MAP_SUBTRACT, tg_map_float(map, 1), a);
    const int32_t ratio = tg_map_binary(map, TG_MAP_DIVIDE, tg_map_scale(map, a, 2), gap);
    return with_sign_of(map, tg_map_scale(map, tg_map_log1p(map, ratio), 0.5F), x);
}

static int32_t is_infinite(tg_map_builder *map, int32_t x, const tg_is_inf_params *p)
{
    const tg_bounds sides = {p->ignore_negative ? 0 : -INFINITY, p->ignore_positive ? 0 : INFINITY};
    return tg_map_with(map, TG_MAP_EQUAL, tg_map_unary(map, TG_MAP_ABS, tg_map_clamp(map, x, sides)), INFINITY);
}

static int32_t rounded(tg_map_builder *map, tg_map_opcode opcode, int32_t x)
{
    return map->instructions[x].type == TG_F32 ? tg_map_unary(map, opcode, x) : x;
}

static int32_t apply(tg_map_builder *map, const tg_op_call *call, int32_t x)
{
    switch (call->kind) {
    case TG_OP_ABS: return tg_map_unary(map, TG_MAP_ABS, x);
    case TG_OP_NEGATE: return tg_map_unary(map, TG_MAP_NEGATE, x);
    case TG_OP_SIGN: return tg_map_unary(map, TG_MAP_SIGN, x);
    case TG_OP_SQUARE: return multiply(map, x, x);
    case TG_OP_FLOOR: return rounded(map, TG_MAP_FLOOR, x);
    case TG_OP_CEIL: return rounded(map, TG_MAP_CEIL, x);
    case TG_OP_ROUND: return rounded(map, TG_MAP_ROUND, x);
    case TG_OP_RECIPROCAL: return tg_map_reciprocal(map, x);
    case TG_OP_SQRT: return tg_map_unary(map, TG_MAP_SQRT, x);
    case TG_OP_RSQRT: return tg_map_reciprocal(map, tg_map_unary(map, TG_MAP_SQRT, x));
    case TG_OP_EXP: return tg_map_unary(map, TG_MAP_EXP, x);
    case TG_OP_LOG: return tg_map_unary(map, TG_MAP_LOG, x);
    case TG_OP_ERF: return tg_map_unary(map, TG_MAP_ERF, x);
    case TG_OP_SIN: return tg_map_unary(map, TG_MAP_SIN, x);
    case TG_OP_COS: return tg_map_unary(map, TG_MAP_COS, x);
    case TG_OP_TAN:
        return tg_map_binary(map, TG_MAP_DIVIDE, tg_map_unary(map, TG_MAP_SIN, x), tg_map_unary(map, TG_MAP_COS, x));
    case TG_OP_ASIN: return tg_map_binary(map, TG_MAP_ATAN2, x, cosine_of_sine(map, x));
    case TG_OP_ACOS: return tg_map_binary(map, TG_MAP_ATAN2, cosine_of_sine(map, x), x);
    case TG_OP_ATAN: return tg_map_with(map, TG_MAP_ATAN2, x, 1);
    case TG_OP_SINH: return multiply(map, tg_map_unary(map, TG_MAP_TANH, x), hyperbolic_cosine(map, x));
    case TG_OP_COSH: return hyperbolic_cosine(map, x);
    case TG_OP_ASINH: return inverse_hyperbolic_sine(map, x);
    case TG_OP_ACOSH: return inverse_hyperbolic_cosine(map, x);
    case TG_OP_ATANH: return inverse_hyperbolic_tangent(map, x);
    case TG_OP_LOGICAL_NOT: return tg_map_with(map, TG_MAP_EQUAL, x, 0);
    case TG_OP_BITWISE_NOT: return tg_map_with(map, TG_MAP_XOR, x, -1);
    case TG_OP_IS_NAN: return tg_map_binary(map, TG_MAP_NOT_EQUAL, x, x);
    default: return is_infinite(map, x, call->params);
    }
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_map_builder map = {.builder = builder};
    tg_map_finish(&map, apply(&map, call, tg_map_load_value(&map, inputs)), outputs);
}

static const tg_param_info is_inf_fields[] = {
    TG_BOOL_FIELD(tg_is_inf_params, ignore_negative), TG_BOOL_FIELD(tg_is_inf_params, ignore_positive), {0}};

#define UNARY(...) .info = {__VA_ARGS__, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)}, .describe = describe, .lower = lower

static const tg_op_def ops[] = {
    {UNARY(TG_OP_ABS, "abs", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_NEGATE, "negate", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_SIGN, "sign", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_SQUARE, "square", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_FLOOR, "floor", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_CEIL, "ceil", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_ROUND, "round", TG_NUMBER_WORDS)},
    {UNARY(TG_OP_RECIPROCAL, "reciprocal", TG_REAL_WORDS)},
    {UNARY(TG_OP_SQRT, "sqrt", TG_REAL_WORDS)},
    {UNARY(TG_OP_RSQRT, "rsqrt", TG_REAL_WORDS)},
    {UNARY(TG_OP_EXP, "exp", TG_REAL_WORDS)},
    {UNARY(TG_OP_LOG, "log", TG_REAL_WORDS)},
    {UNARY(TG_OP_ERF, "erf", TG_REAL_WORDS)},
    {UNARY(TG_OP_SIN, "sin", TG_REAL_WORDS)},
    {UNARY(TG_OP_COS, "cos", TG_REAL_WORDS)},
    {UNARY(TG_OP_TAN, "tan", TG_REAL_WORDS)},
    {UNARY(TG_OP_ASIN, "asin", TG_REAL_WORDS)},
    {UNARY(TG_OP_ACOS, "acos", TG_REAL_WORDS)},
    {UNARY(TG_OP_ATAN, "atan", TG_REAL_WORDS)},
    {UNARY(TG_OP_SINH, "sinh", TG_REAL_WORDS)},
    {UNARY(TG_OP_COSH, "cosh", TG_REAL_WORDS)},
    {UNARY(TG_OP_ASINH, "asinh", TG_REAL_WORDS)},
    {UNARY(TG_OP_ACOSH, "acosh", TG_REAL_WORDS)},
    {UNARY(TG_OP_ATANH, "atanh", TG_REAL_WORDS)},
    {UNARY(TG_OP_LOGICAL_NOT, "logical_not", "bool")},
    {UNARY(TG_OP_BITWISE_NOT, "bitwise_not", "integer")},
    {UNARY(TG_OP_IS_NAN, "is_nan", TG_REAL_WORDS)},
    {UNARY(TG_OP_IS_INF, "is_inf", TG_REAL_WORDS, TG_PARAMS(tg_is_inf_params, is_inf_fields))},
};

const tg_op_family tg_unary_ops = {ops, TG_COUNT(ops)};
