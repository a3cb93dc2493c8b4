/* Choosing the engine and the algorithm for a conv or a matmul. */
#ifndef TG_CPU_PRODUCT_H
#define TG_CPU_PRODUCT_H

#include "cpu/gemm.h"
#include "cpu/kernel.h"

/* The choice rests on shapes and weights alone, never on threads, since it decides how floats are rounded. */
tg_status tg_plan_product(const tg_gemm_engines *engines, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                          tg_error *error);

/* The cycles of arithmetic, together with fetching this many bytes of weights. The two overlap in part. */
static inline double tg_cycles_with_weights(double arithmetic, double bytes)
{
    const double fetching = bytes / (bytes > 1 << 20 ? 6 : 16);
    return fmax(arithmetic, fetching) + fmin(arithmetic, fetching) / 2;
}

#endif
