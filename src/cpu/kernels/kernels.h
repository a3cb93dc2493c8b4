/* The kernels' entry points. Each source here is compiled several times, so its exported names get a suffix: that of
 * the target for the files that use the 8-bit dot product, and that of its vector unit for the rest. */
#ifndef TG_CPU_KERNELS_KERNELS_H
#define TG_CPU_KERNELS_KERNELS_H

#include "cpu/kernel.h"
#include "cpu/simd/simd.h"

#define TG_JOIN(name, suffix) name##_##suffix
#define TG_SUFFIXED(name, suffix) TG_JOIN(name, suffix)
#define TG_PER_UNIT(name) TG_SUFFIXED(name, TG_UNIT)
#define TG_PER_TARGET(name) TG_SUFFIXED(name, TG_TARGET)

extern const struct tg_gemm_engine TG_PER_UNIT(tg_gemm_floats), TG_PER_UNIT(tg_gemm_pairs), TG_PER_UNIT(tg_gemm_shorts),
    TG_PER_TARGET(tg_gemm_bytes), TG_PER_UNIT(tg_gemm_small_bytes),
    TG_PER_UNIT(tg_gemm_halves), tg_gemm_amx_bytes, tg_gemm_amx_halves;

tg_cpu_prepare TG_PER_UNIT(tg_prepare_pool);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_map);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_reduce);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_normalize);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_copy);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_gather);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_resize);

tg_cpu_prepare TG_PER_TARGET(tg_prepare_depthwise);
tg_cpu_prepare TG_PER_UNIT(tg_prepare_depthwise_f32);

#endif
