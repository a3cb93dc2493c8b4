/* NEON with the dot product of Armv8.2. */
#ifndef TG_CPU_SIMD_DOTPROD_H
#define TG_CPU_SIMD_DOTPROD_H

#define TG_DOT_DEPTH 4
#define TG_DOT_BYTES TG_S8

#include "cpu/simd/neon.h"

TG_INLINE vi vi_dot(vi sums, vb activations, vb weights)
{
    return vdotq_s32(sums, (int8x16_t)activations, (int8x16_t)weights);
}

#endif
