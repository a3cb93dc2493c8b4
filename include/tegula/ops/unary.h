/* Elementwise functions of one float or quantized tensor. An output that is left empty takes the input's type and
 * quantization. */
#ifndef TEGULA_OPS_UNARY_H
#define TEGULA_OPS_UNARY_H

#include <tegula/op.h>

/* |x|. Also of plain integers. */
static inline tg_op tg_abs(void)
{
    return tg_op_of(TG_OP_ABS, NULL, 0);
}

/* -x. Also of plain integers. */
static inline tg_op tg_negate(void)
{
    return tg_op_of(TG_OP_NEGATE, NULL, 0);
}

/* -1, 0 or 1. Also of plain integers. */
static inline tg_op tg_sign(void)
{
    return tg_op_of(TG_OP_SIGN, NULL, 0);
}

/* x * x. Also of plain integers. */
static inline tg_op tg_square(void)
{
    return tg_op_of(TG_OP_SQUARE, NULL, 0);
}

/* Rounds down. Also of plain integers. */
static inline tg_op tg_floor(void)
{
    return tg_op_of(TG_OP_FLOOR, NULL, 0);
}

/* Rounds up. Also of plain integers. */
static inline tg_op tg_ceil(void)
{
    return tg_op_of(TG_OP_CEIL, NULL, 0);
}

/* Rounds half to even. Also of plain integers. */
static inline tg_op tg_round(void)
{
    return tg_op_of(TG_OP_ROUND, NULL, 0);
}

/* 1 / x. */
static inline tg_op tg_reciprocal(void)
{
    return tg_op_of(TG_OP_RECIPROCAL, NULL, 0);
}

/* The square root. */
static inline tg_op tg_sqrt(void)
{
    return tg_op_of(TG_OP_SQRT, NULL, 0);
}

/* 1 / sqrt(x). */
static inline tg_op tg_rsqrt(void)
{
    return tg_op_of(TG_OP_RSQRT, NULL, 0);
}

/* The exponential. */
static inline tg_op tg_exp(void)
{
    return tg_op_of(TG_OP_EXP, NULL, 0);
}

/* The natural logarithm. */
static inline tg_op tg_log(void)
{
    return tg_op_of(TG_OP_LOG, NULL, 0);
}

/* The error function. */
static inline tg_op tg_erf(void)
{
    return tg_op_of(TG_OP_ERF, NULL, 0);
}

/* The sine. */
static inline tg_op tg_sin(void)
{
    return tg_op_of(TG_OP_SIN, NULL, 0);
}

/* The cosine. */
static inline tg_op tg_cos(void)
{
    return tg_op_of(TG_OP_COS, NULL, 0);
}

/* The tangent. */
static inline tg_op tg_tan(void)
{
    return tg_op_of(TG_OP_TAN, NULL, 0);
}

/* The inverse sine. */
static inline tg_op tg_asin(void)
{
    return tg_op_of(TG_OP_ASIN, NULL, 0);
}

/* The inverse cosine. */
static inline tg_op tg_acos(void)
{
    return tg_op_of(TG_OP_ACOS, NULL, 0);
}

/* The inverse tangent. */
static inline tg_op tg_atan(void)
{
    return tg_op_of(TG_OP_ATAN, NULL, 0);
}

/* The hyperbolic sine. */
static inline tg_op tg_sinh(void)
{
    return tg_op_of(TG_OP_SINH, NULL, 0);
}

/* The hyperbolic cosine. */
static inline tg_op tg_cosh(void)
{
    return tg_op_of(TG_OP_COSH, NULL, 0);
}

/* The inverse hyperbolic sine. */
static inline tg_op tg_asinh(void)
{
    return tg_op_of(TG_OP_ASINH, NULL, 0);
}

/* The inverse hyperbolic cosine. */
static inline tg_op tg_acosh(void)
{
    return tg_op_of(TG_OP_ACOSH, NULL, 0);
}

/* The inverse hyperbolic tangent. */
static inline tg_op tg_atanh(void)
{
    return tg_op_of(TG_OP_ATANH, NULL, 0);
}

/* Whether a boolean is false. */
static inline tg_op tg_logical_not(void)
{
    return tg_op_of(TG_OP_LOGICAL_NOT, NULL, 0);
}

/* ~x, of plain integers. */
static inline tg_op tg_bitwise_not(void)
{
    return tg_op_of(TG_OP_BITWISE_NOT, NULL, 0);
}

/* Whether x is NaN, as booleans. */
static inline tg_op tg_is_nan(void)
{
    return tg_op_of(TG_OP_IS_NAN, NULL, 0);
}

/* All zeros gives the defaults. */
typedef struct tg_is_inf_params {
    bool ignore_negative, ignore_positive;
} tg_is_inf_params;

/* Whether x is infinite, as booleans. */
static inline tg_op tg_is_inf(const tg_is_inf_params *params)
{
    return tg_op_of(TG_OP_IS_INF, params, sizeof *params);
}

#endif
