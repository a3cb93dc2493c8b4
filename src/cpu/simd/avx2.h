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

TG_INLINE vf vf_load_f16(const void *from)
{
    return _mm256_cvtph_ps(_mm_loadu_si128(from));
}

TG_INLINE void vf_store_f16(void *to, vf value)
{
    _mm_storeu_si128(to, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

TG_INLINE vf vf_max(vf a, vf b)
{
    return (vf)((vi)_mm256_max_ps(b, a) | (vi)_mm256_cmp_ps(b, b, _CMP_UNORD_Q));
}

TG_INLINE bool vi_any(vi mask)
{
    return _mm256_movemask_ps((vf)mask) != 0;
}

TG_INLINE vi vi_max(vi a, vi b)
{
    return (vi)_mm256_max_epi32((__m256i)a, (__m256i)b);
}

TG_INLINE vi vi_zip(vi a, vi b, bool high)
{
    return (vi)(high ? _mm256_unpackhi_epi32((__m256i)a, (__m256i)b) : _mm256_unpacklo_epi32((__m256i)a, (__m256i)b));
}

TG_INLINE vi vi_zip_pairs(vi a, vi b, bool high)
{
    return (vi)(high ? _mm256_unpackhi_epi64((__m256i)a, (__m256i)b) : _mm256_unpacklo_epi64((__m256i)a, (__m256i)b));
}

TG_INLINE vb vb_pick(vb bytes, vb index)
{
    return (vb)_mm256_shuffle_epi8((__m256i)bytes, (__m256i)index);
}

TG_INLINE vb vb_load_sixteens(const char *const from[2])
{
    return (vb)_mm256_loadu2_m128i((const void *)from[1], (const void *)from[0]);
}

TG_INLINE void vb_store_sixteens(char *to, int64_t stride, vb value)
{
    _mm_storeu_si128((void *)to, _mm256_castsi256_si128((__m256i)value));
    _mm_storeu_si128((void *)(to + stride), _mm256_extracti128_si256((__m256i)value, 1));
}

/* A negative index picks 0, so each byte gathers an entry from every row of 16 up to its own. The rows hold
 * differences, and all but its own entry cancel. */
#define TG_CHAINED_TABLES 1

/* Replaces one vector of indices, or two, which share the loads. */
TG_INLINE void vb_look_up_each(const uint8_t *table, vb indices[], int count)
{
    vb halves[2][2] = {{{0}, {0}}, {{0}, {0}}}, at[2] = {indices[0] & 0x7f, indices[count - 1] & 0x7f};
    __asm__("" : "+r"(table), "+x"(at[0])); /* or GCC loads the rows before the caller's loop, and widens them in it */
    TG_UNROLL
    for (int row = 0; row < 128; row += 16) {
        const vb low = (vb)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + row)));
        const vb high = (vb)_mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(table + 128 + row)));
        TG_UNROLL
        for (int i = 0; i < count; i++) {
            halves[i][0] ^= vb_pick(low, at[i]);
            halves[i][1] ^= vb_pick(high, at[i]);
            at[i] -= 16;
            __asm__("" : "+x"(halves[i][0]), "+x"(halves[i][1]), "+x"(at[i])); /* or it picks first, and spills */
        }
    }
    TG_UNROLL
    for (int i = 0; i < count; i++)
        indices[i] = (vb)_mm256_blendv_epi8((__m256i)halves[i][0], (__m256i)halves[i][1], (__m256i)indices[i]);
}

TG_INLINE vb vb_look_up(const uint8_t *table, vb index)
{
    vb_look_up_each(table, &index, 1);
    return index;
}

TG_INLINE vi vi_add_bytes(vi sums, vb bytes)
{
    const __m256i pairs = _mm256_maddubs_epi16((__m256i)bytes, _mm256_set1_epi8(1));
    return sums + (vi)_mm256_madd_epi16(pairs, _mm256_set1_epi16(1));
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

TG_INLINE vi vi_dot_pairs(vi sums, vh a, vh b)
{
    return (vi)((vu)sums + (vu)_mm256_madd_epi16((__m256i)a, (__m256i)b));
}

TG_INLINE vh vh_load_u8(const void *from)
{
    return (vh)_mm256_cvtepu8_epi16(_mm_loadu_si128(from));
}

#define TG_FOLDED_PANELS

TG_INLINE vf vf_add_neighbours(vf a, vf b)
{
    return (vf)_mm256_permute4x64_pd((__m256d)(_mm256_shuffle_ps(a, b, 0x88) + _mm256_shuffle_ps(a, b, 0xdd)), 0xd8);
}

TG_INLINE vi vi_add_neighbours(vi a, vi b)
{
    const vu sums = (vu)_mm256_shuffle_ps((vf)a, (vf)b, 0x88) + (vu)_mm256_shuffle_ps((vf)a, (vf)b, 0xdd);
    return (vi)_mm256_permute4x64_epi64((__m256i)sums, 0xd8);
}

#endif
