/* Matrix products. Types, biases and outputs follow the rules in convolution.h, with the second factor as the weights;
 * it may also be 16-bit where the first is. So an integer GEMM is tg_matmul with an output declared as S32, and its
 * output stage is tg_requantize. */
#ifndef TEGULA_OPS_MATRIX_H
#define TEGULA_OPS_MATRIX_H

#include <tegula/ops/common.h>

/* All zeros gives the defaults. */
typedef struct tg_fully_connected_params {
    bool flatten; /* read x of any shape as [M, K], and give [M, N] */
    tg_activation activation;
} tg_fully_connected_params;

/* Inputs: x [..., K], weights [N, K] and an optional bias [N]. Gives [..., N]. */
static inline tg_op tg_fully_connected(const tg_fully_connected_params *params)
{
    return tg_op_of(TG_OP_FULLY_CONNECTED, params, sizeof *params);
}

/* All zeros gives the defaults. */
typedef struct tg_matmul_params {
    bool transpose_a, transpose_b; /* swap the last two axes first */
    tg_activation activation;
} tg_matmul_params;

/* Inputs: a [..., M, K], b [..., K, N] and an optional bias [N]. Gives [..., M, N] by NumPy's rules: leading axes
 * broadcast, and either factor may be a vector. b may be quantized along N. */
static inline tg_op tg_matmul(const tg_matmul_params *params)
{
    return tg_op_of(TG_OP_MATMUL, params, sizeof *params);
}

/* Start from tg_gemm_defaults. */
typedef struct tg_gemm_params {
    float alpha, beta;
    bool transpose_a, transpose_b;
    tg_activation activation;
} tg_gemm_params;
static const tg_gemm_params tg_gemm_defaults = {1, 1, false, false, {0, 0}};

/* alpha * a * b + beta * c. Inputs: a [M, K], b [K, N] and an optional c that broadcasts to [M, N]. With an integer a,
 * alpha and beta are 1 and c is a bias of N values. */
static inline tg_op tg_gemm(const tg_gemm_params *params)
{
    return tg_op_of(TG_OP_GEMM, params, sizeof *params);
}

#endif
