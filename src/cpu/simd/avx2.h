/* x86-64 with AVX2, FMA and F16C. */
#ifndef TG_CPU_SIMD_AVX2_H
#define TG_CPU_SIMD_AVX2_H

#include <immintrin.h>

#define TG_VECTOR_BYTES 32
#define TG_REGISTERS 16

#include "cpu/simd/unmasked.h"

TG_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return _mm256_fmadd_ps(a, b, c);
}

TG_INLINE vf vf_muladd(vf a, vf b, vf c)
{
    return vf_fma(a, b, c);
}

/* These instructions return their second operand when either is NaN. */
TG_INLINE vf vf_at_least(vf value, vf low)
{
    return _mm256_max_ps(low, value);
}

TG_INLINE vf vf_at_most(vf value, vf high)
{
    return _mm256_min_ps(high, value);
}

TG_INLINE vf vf_sqrt(vf value)
{
    return _mm256_sqrt_ps(value);
}

TG_INLINE vf vf_round(vf value)
{
    return _mm256_round_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

TG_INLINE vf vf_floor(vf value)
{
    return _mm256_round_ps(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

TG_INLINE vi vi_round(vf value)
{
    return (vi)_mm256_cvtps_epi32(value);
}

TG_INLINE vi vi_load_u8(const void *from)
{
    return (vi)_mm256_cvtepu8_epi32(_mm_loadu_si64(from));
}

TG_INLINE vi vi_load_s8(const void *from)
{
    return (vi)_mm256_cvtepi8_epi32(_mm_loadu_si64(from));
}

TG_INLINE vi vi_load_u16(const void *from)
{
    return (vi)_mm256_cvtepu16_epi32(_mm_loadu_si128(from));
}

TG_INLINE vi vi_load_s16(const void *from)
{
    return (vi)_mm256_cvtepi16_epi32(_mm_loadu_si128(from));
}

TG_INLINE vb vb_min(vb a, vb b)
{
    return (vb)_mm256_min_epu8((__m256i)a, (__m256i)b);
}

TG_INLINE vb vb_max(vb a, vb b)
{
    return (vb)_mm256_max_epu8((__m256i)a, (__m256i)b);
}

TG_INLINE vb vb_zip(vb a, vb b, bool high)
{
    return (vb)(high ? _mm256_unpackhi_epi8((__m256i)a, (__m256i)b) : _mm256_unpacklo_epi8((__m256i)a, (__m256i)b));
}

TG_INLINE vh vh_zip(vh a, vh b, bool high)
{
    return (vh)(high ? _mm256_unpackhi_epi16((__m256i)a, (__m256i)b) : _mm256_unpacklo_epi16((__m256i)a, (__m256i)b));
}

TG_INLINE vb vb_pack(const vi four[4], vh zero_point)
{
    __m256i low = _mm256_packs_epi32((__m256i)four[0], (__m256i)four[1]);
    __m256i high = _mm256_packs_epi32((__m256i)four[2], (__m256i)four[3]);
    if (!__builtin_constant_p(zero_point[0]) || zero_point[0]) {
        low = _mm256_adds_epi16(low, (__m256i)zero_point);
        high = _mm256_adds_epi16(high, (__m256i)zero_point);
    }
    return (vb)_mm256_packus_epi16(low, high);
}

TG_INLINE vb vb_order(vb packed)
{
    return (vb)_mm256_permutevar8x32_epi32((__m256i)packed, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7));
}

TG_INLINE vi vi_permute2(vi a, vi b, vi index)
{
    return (vi)_mm256_blendv_ps(_mm256_permutevar8x32_ps((vf)a, (__m256i)index),
                                _mm256_permutevar8x32_ps((vf)b, (__m256i)index), (vf)((vu)index << 28));
}

#endif
