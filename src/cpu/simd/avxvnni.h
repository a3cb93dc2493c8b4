/* AVX2 with the 256-bit VNNI dot product. */
#ifndef TG_CPU_SIMD_AVXVNNI_H
#define TG_CPU_SIMD_AVXVNNI_H

#define TG_DOT_DEPTH 4

#include "cpu/simd/avx2.h"

TG_INLINE vi vi_dot(vi sums, vb activations, vb weights)
{
    return (vi)_mm256_dpbusd_avx_epi32((__m256i)sums, (__m256i)activations, (__m256i)weights);
}

#endif
