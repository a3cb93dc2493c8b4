/* Reductions, selections and running sums along axes. A negative axis counts from the end. */
#ifndef TEGULA_OPS_REDUCE_H
#define TEGULA_OPS_REDUCE_H

#include <tegula/op.h>

/* All zeros reduces everything to a scalar. These operators take x and, in place of `axes`, an optional integer list.
 * An axis may be named twice. A quantized output may be declared with another quantization. */
typedef struct tg_reduce_params {
    tg_ints axes;
    bool keep_dims;        /* leave each reduced axis in place, with size 1 */
    bool empty_means_none; /* without axes, reduce none of them rather than all */
} tg_reduce_params;

/* The sum. */
static inline tg_op tg_sum(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_SUM, params, sizeof *params);
}

/* The sum of the squares. */
static inline tg_op tg_sum_of_squares(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_SUM_OF_SQUARES, params, sizeof *params);
}

/* The mean. That of plain integers is truncated. */
static inline tg_op tg_mean(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_MEAN, params, sizeof *params);
}

/* The product. */
static inline tg_op tg_product(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_PRODUCT, params, sizeof *params);
}

/* The smallest value; of none, the type's highest. */
static inline tg_op tg_reduce_min(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_REDUCE_MIN, params, sizeof *params);
}

/* The largest value; of none, the type's lowest. */
static inline tg_op tg_reduce_max(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_REDUCE_MAX, params, sizeof *params);
}

/* Whether any of some booleans is true. */
static inline tg_op tg_any(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_ANY, params, sizeof *params);
}

/* Whether all of some booleans are true. */
static inline tg_op tg_all(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_ALL, params, sizeof *params);
}

/* The sum of the magnitudes. */
static inline tg_op tg_reduce_l1(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_REDUCE_L1, params, sizeof *params);
}

/* The root of the sum of the squares. */
static inline tg_op tg_reduce_l2(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_REDUCE_L2, params, sizeof *params);
}

/* The logarithm of the sum of the exponentials, without overflow. */
static inline tg_op tg_log_sum_exp(const tg_reduce_params *params)
{
    return tg_op_of(TG_OP_LOG_SUM_EXP, params, sizeof *params);
}

/* All zeros gives the defaults. These operators take x and, in place of `axis`, an optional integer. They give S64,
 * or another integer type if so declared. */
typedef struct tg_arg_params {
    int32_t axis;
    bool keep_dims;
    bool last; /* among equal values take the last, rather than the first */
} tg_arg_params;

/* The index of the smallest value. */
static inline tg_op tg_arg_min(const tg_arg_params *params)
{
    return tg_op_of(TG_OP_ARG_MIN, params, sizeof *params);
}

/* The index of the largest value. */
static inline tg_op tg_arg_max(const tg_arg_params *params)
{
    return tg_op_of(TG_OP_ARG_MAX, params, sizeof *params);
}

/* Start from tg_top_k_defaults. */
typedef struct tg_top_k_params {
    int32_t k;
    int32_t axis;
    bool smallest;
} tg_top_k_params;
static const tg_top_k_params tg_top_k_defaults = {1, -1, false};

/* Inputs: x and, in place of `k`, an optional integer. Outputs: the k largest values in order, and optionally their
 * indices as for tg_arg_max. Of equal values the earlier comes first, and NaN counts as the largest. */
static inline tg_op tg_top_k(const tg_top_k_params *params)
{
    return tg_op_of(TG_OP_TOP_K, params, sizeof *params);
}

/* `k` must be given. */
typedef struct tg_in_top_k_params {
    int32_t k;
} tg_in_top_k_params;

/* Inputs: scores [N, C] and integer targets [N]. Gives [N] booleans: whether the target is a class with a finite score
 * that fewer than k others exceed. */
static inline tg_op tg_in_top_k(const tg_in_top_k_params *params)
{
    return tg_op_of(TG_OP_IN_TOP_K, params, sizeof *params);
}

/* All zeros gives the defaults. */
typedef struct tg_cumulative_sum_params {
    int32_t axis;
    bool exclusive; /* leave each element out of its own sum */
    bool reverse;   /* run from the end */
} tg_cumulative_sum_params;

/* Running sums. Inputs: x and, in place of `axis`, an optional integer. */
static inline tg_op tg_cumulative_sum(const tg_cumulative_sum_params *params)
{
    return tg_op_of(TG_OP_CUMULATIVE_SUM, params, sizeof *params);
}

#endif
