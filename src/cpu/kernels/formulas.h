/* prim/formulas.h on vectors. */
#ifndef TG_CPU_KERNELS_FORMULAS_H
#define TG_CPU_KERNELS_FORMULAS_H

#include <math.h>

#include "cpu/simd/simd.h"

typedef vf lane_float;
typedef vi lane_int;
typedef vu lane_uint;
typedef int64_t lane_long;

#define TG_FORMULA TG_INLINE
#define lane_splat vf_splat
#define lane_select vf_select
#define lane_any vi_any
#define lane_fma vf_fma
#define lane_divide(a, b) ((a) / (b))
#define lane_sqrt vf_sqrt
#define lane_at_least(x, f) vf_at_least(x, vf_splat(f))
#define lane_at_most(x, f) vf_at_most(x, vf_splat(f))
#define lane_bits(x) ((vu)(x))
#define lane_from_bits(u) ((vf)(u))
#define lane_convert vf_from_vi

#include "prim/formulas.h"

/* It saturates, and NaN gives 0. */
TG_INLINE vi vi_truncate(vf x)
{
    const vf safe = vf_clamp(vf_select(lane_is_nan(x), (vf){0}, x), vf_splat(-0x1p31F), vf_splat(0x1.fffffep30F));
    return __builtin_convertvector(safe, vi) | ((x >= 0x1p31F) & INT32_MAX);
}

#endif
