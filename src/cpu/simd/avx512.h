/* x86-64 with AVX-512 F, BW, DQ, VL and VNNI. */
#ifndef TG_CPU_SIMD_AVX512_H
#define TG_CPU_SIMD_AVX512_H

#include <immintrin.h>

#define TG_VECTOR_BYTES 64
#define TG_REGISTERS 32
#define TG_MASKED_LOADS 1

#include "cpu/simd/vectors.h"

typedef __mmask64 vmask;

TG_INLINE vmask vmask_first(int64_t count)
{
    return _bzhi_u64(UINT64_MAX, (unsigned)count);
}

TG_INLINE vmask vmask_of(int begin, int end)
{
    return vmask_first(end) ^ vmask_first(begin);
}

TG_INLINE vb vb_load_part(const void *from, int64_t count)
{
    return (vb)_mm512_maskz_loadu_epi8(vmask_first(count), from);
}

TG_INLINE void vb_store_part(void *to, vb value, int64_t count)
{
    _mm512_mask_storeu_epi8(to, vmask_first(count), (__m512i)value);
}

TG_INLINE vb vb_load_where(const void *from, vmask mask, vb fill)
{
    return (vb)_mm512_mask_loadu_epi8((__m512i)fill, mask, from);
}

TG_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return _mm512_fmadd_ps(a, b, c);
}

TG_INLINE vf vf_muladd(vf a, vf b, vf c)
{
    return vf_fma(a, b, c);
}

/* These instructions return their second operand when either is NaN. */
TG_INLINE vf vf_at_least(vf value, vf low)
{
    return _mm512_max_ps(low, value);
}

TG_INLINE vf vf_at_most(vf value, vf high)
{
    return _mm512_min_ps(high, value);
}

TG_INLINE vf vf_sqrt(vf value)
{
    return _mm512_sqrt_ps(value);
}

TG_INLINE vf vf_round(vf value)
{
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
}

TG_INLINE vf vf_floor(vf value)
{
    return _mm512_roundscale_ps(value, _MM_FROUND_TO_NEG_INF | _MM_FROUND_NO_EXC);
}

TG_INLINE vi vi_round(vf value)
{
    return (vi)_mm512_cvtps_epi32(value);
}

TG_INLINE vi vi_load_u8(const void *from)
{
    return (vi)_mm512_cvtepu8_epi32(_mm_loadu_si128(from));
}

TG_INLINE vi vi_load_s8(const void *from)
{
    return (vi)_mm512_cvtepi8_epi32(_mm_loadu_si128(from));
}

TG_INLINE vi vi_load_u16(const void *from)
{
    return (vi)_mm512_cvtepu16_epi32(_mm256_loadu_si256(from));
}

TG_INLINE vi vi_load_s16(const void *from)
{
    return (vi)_mm512_cvtepi16_epi32(_mm256_loadu_si256(from));
}

TG_INLINE vb vb_min(vb a, vb b)
{
    return (vb)_mm512_min_epu8((__m512i)a, (__m512i)b);
}

TG_INLINE vb vb_max(vb a, vb b)
{
    return (vb)_mm512_max_epu8((__m512i)a, (__m512i)b);
}

TG_INLINE vb vb_zip(vb a, vb b, bool high)
{
    return (vb)(high ? _mm512_unpackhi_epi8((__m512i)a, (__m512i)b) : _mm512_unpacklo_epi8((__m512i)a, (__m512i)b));
}

TG_INLINE vh vh_zip(vh a, vh b, bool high)
{
    return (vh)(high ? _mm512_unpackhi_epi16((__m512i)a, (__m512i)b) : _mm512_unpacklo_epi16((__m512i)a, (__m512i)b));
}

TG_INLINE vb vb_pack(const vi four[4], vh zero_point)
{
    __m512i low = _mm512_packs_epi32((__m512i)four[0], (__m512i)four[1]);
    __m512i high = _mm512_packs_epi32((__m512i)four[2], (__m512i)four[3]);
    if (!__builtin_constant_p(zero_point[0]) || zero_point[0]) {
        low = _mm512_adds_epi16(low, (__m512i)zero_point);
        high = _mm512_adds_epi16(high, (__m512i)zero_point);
    }
    return (vb)_mm512_packus_epi16(low, high);
}

TG_INLINE vb vb_order(vb packed)
{
    const __m512i order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return (vb)_mm512_permutexvar_epi32(order, (__m512i)packed);
}

TG_INLINE vi vi_permute2(vi a, vi b, vi index)
{
    return (vi)_mm512_permutex2var_epi32((__m512i)a, (__m512i)index, (__m512i)b);
}

#endif
