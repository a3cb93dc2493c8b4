/* Pooling over one to three spatial axes, in either layout. */
#ifndef TEGULA_OPS_POOLING_H
#define TEGULA_OPS_POOLING_H

#include <tegula/ops/common.h>

/* What a pool computes of each window. */
typedef enum tg_pool_method {
    TG_POOL_MAX = 0, /* ignores padding */
    TG_POOL_AVERAGE,
    TG_POOL_L2,   /* the root of the mean square */
    TG_POOL_NORM, /* (sum of |x|^power)^(1 / power) */
} tg_pool_method;

/* What becomes of a last window that reaches past the padding. */
typedef enum tg_pool_rounding {
    TG_POOL_FLOOR = 0, /* it is dropped */
    TG_POOL_CEIL,      /* it is kept, unless it starts past the input, as in ONNX */
    TG_POOL_CEIL_KEEP, /* it is kept even then, as in Arm Compute Library */
} tg_pool_rounding;

/* What the index of a maximum counts. */
typedef enum tg_pool_index {
    TG_INDEX_IN_TENSOR = 0,        /* elements of the whole input, in its layout's order */
    TG_INDEX_IN_ITEM,              /* likewise, from the start of the batch item */
    TG_INDEX_IN_WINDOW,            /* taps of the window, in row-major order */
    TG_INDEX_IN_TENSOR_BY_COLUMNS, /* as the first, with the spatial axes in reverse order */
} tg_pool_index;

/* All zeros gives the defaults, but a pool needs either `window` or `global`. */
typedef struct tg_pool_params {
    tg_pool_method method;
    int32_t window[TG_MAX_SPATIAL_AXES];
    int32_t stride[TG_MAX_SPATIAL_AXES];   /* 0 means 1 */
    int32_t dilation[TG_MAX_SPATIAL_AXES]; /* 0 means 1 */
    int32_t padding[2 * TG_MAX_SPATIAL_AXES];
    tg_padding_rule padding_rule;
    tg_pool_rounding rounding;
    bool global;        /* one window over the whole input, in place of all the above but `method` */
    bool count_padding; /* padding counts in the divisor as real zero; overhang from rounding up never does */
    float power;        /* of TG_POOL_NORM; 0 means 2 */
    tg_pool_index index;
    tg_activation activation;
} tg_pool_params;

/* Input: x, float or quantized. The output may be declared with another quantization. A max pool may have a second
 * output with the index of each window's first maximum: S64, or S32 or U32 if so declared. */
static inline tg_op tg_pool(const tg_pool_params *params)
{
    return tg_op_of(TG_OP_POOL, params, sizeof *params);
}

/* Undoes the max pool with these parameters: puts each value at its index, and real zero everywhere else. Inputs:
 * values, indices of the same shape, and an optional integer list with the output's shape. */
static inline tg_op tg_max_unpool(const tg_pool_params *params)
{
    return tg_op_of(TG_OP_MAX_UNPOOL, params, sizeof *params);
}

#endif
