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

TG_INLINE vf vf_load_f16(const void *from)
{
    return _mm512_cvtph_ps(_mm256_loadu_si256(from));
}

TG_INLINE void vf_store_f16(void *to, vf value)
{
    _mm256_storeu_si256(to, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

TG_INLINE vf vf_max(vf a, vf b)
{
    return _mm512_mask_max_ps(a, _mm512_cmp_ps_mask(a, a, _CMP_ORD_Q), a, b);
}

TG_INLINE bool vi_any(vi mask)
{
    return _mm512_movepi32_mask((__m512i)mask) != 0;
}

TG_INLINE vi vi_max(vi a, vi b)
{
    return (vi)_mm512_max_epi32((__m512i)a, (__m512i)b);
}

TG_INLINE vi vi_zip(vi a, vi b, bool high)
{
    return (vi)(high ? _mm512_unpackhi_epi32((__m512i)a, (__m512i)b) : _mm512_unpacklo_epi32((__m512i)a, (__m512i)b));
}

TG_INLINE vi vi_zip_pairs(vi a, vi b, bool high)
{
    return (vi)(high ? _mm512_unpackhi_epi64((__m512i)a, (__m512i)b) : _mm512_unpacklo_epi64((__m512i)a, (__m512i)b));
}

TG_INLINE vb vb_pick(vb bytes, vb index)
{
    return (vb)_mm512_shuffle_epi8((__m512i)bytes, (__m512i)index);
}

TG_INLINE vb vb_pick_where(vb bytes, vb index, vmask mask, vb fill)
{
    return (vb)_mm512_mask_shuffle_epi8((__m512i)fill, mask, (__m512i)bytes, (__m512i)index);
}

TG_INLINE vb vb_load_sixteens(const char *const from[4])
{
    __m512i value = _mm512_broadcast_i32x4(_mm_loadu_si128((const void *)from[0]));
    value = _mm512_inserti32x4(value, _mm_loadu_si128((const void *)from[1]), 1);
    value = _mm512_inserti32x4(value, _mm_loadu_si128((const void *)from[2]), 2);
    return (vb)_mm512_inserti32x4(value, _mm_loadu_si128((const void *)from[3]), 3);
}

TG_INLINE void vb_store_sixteens(char *to, int64_t stride, vb value)
{
    _mm_storeu_si128((void *)to, _mm512_castsi512_si128((__m512i)value));
    _mm_storeu_si128((void *)(to + stride), _mm512_extracti32x4_epi32((__m512i)value, 1));
    _mm_storeu_si128((void *)(to + 2 * stride), _mm512_extracti32x4_epi32((__m512i)value, 2));
    _mm_storeu_si128((void *)(to + 3 * stride), _mm512_extracti32x4_epi32((__m512i)value, 3));
}

/* Most of these CPUs, but not all, also have VBMI. It is for functions that are marked so, and chosen at run time. */
#define TG_BYTE_PERMUTES __attribute__((target("avx512vbmi")))

TG_INLINE bool has_byte_permutes(void)
{
    return __builtin_cpu_supports("avx512vbmi");
}

TG_BYTE_PERMUTES TG_INLINE vb vb_permute_where(vb bytes, vb index, vmask mask, vb fill)
{
    return (vb)_mm512_mask_permutexvar_epi8((__m512i)fill, mask, (__m512i)index, (__m512i)bytes);
}

TG_BYTE_PERMUTES TG_INLINE vb vb_look_up_whole(const vb table[4], vb index)
{
    const __m512i low = _mm512_permutex2var_epi8((__m512i)table[0], (__m512i)index, (__m512i)table[1]);
    const __m512i high = _mm512_permutex2var_epi8((__m512i)table[2], (__m512i)index, (__m512i)table[3]);
    return (vb)_mm512_mask_blend_epi8(_mm512_movepi8_mask((__m512i)index), low, high);
}

TG_INLINE void vb_store_where(void *to, vmask mask, vb value)
{
    _mm512_mask_storeu_epi8(to, mask, (__m512i)value);
}

TG_INLINE vb vb_look_up(const uint8_t *table, vb index)
{
    /* Each 16-bit lane looks up the pair of entries that holds its own, first for its low byte and then for its high.
     */
    __m512i pairs[2];
    TG_UNROLL
    for (int i = 0; i < 2; i++) {
        const __m512i byte = i ? _mm512_srli_epi16((__m512i)index, 8) : (__m512i)index, at = _mm512_srli_epi16(byte, 1);
        const __m512i low = _mm512_permutex2var_epi16(_mm512_loadu_si512(table), at, _mm512_loadu_si512(table + 64));
        const __m512i high =
            _mm512_permutex2var_epi16(_mm512_loadu_si512(table + 128), at, _mm512_loadu_si512(table + 192));
        pairs[i] = _mm512_mask_blend_epi16(_mm512_test_epi16_mask(byte, _mm512_set1_epi16(0x80)), low, high);
    }
    const vb at = (index & 1) + (vb)_mm512_set4_epi32(0x0e0e0c0c, 0x0a0a0808, 0x06060404, 0x02020000);
    return (vb)_mm512_mask_shuffle_epi8((__m512i)vb_pick((vb)pairs[0], at), 0xaaaaaaaaaaaaaaaaU, pairs[1], (__m512i)at);
}

TG_INLINE vi vi_add_bytes(vi sums, vb bytes)
{
    return (vi)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)bytes, _mm512_set1_epi8(1));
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

#define TG_DOT_DEPTH 4

TG_INLINE vi vi_dot(vi sums, vb activations, vb weights)
{
    return (vi)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)activations, (__m512i)weights);
}

TG_INLINE vi vi_dot_pairs(vi sums, vh a, vh b)
{
    return (vi)_mm512_dpwssd_epi32((__m512i)sums, (__m512i)a, (__m512i)b);
}

TG_INLINE vh vh_load_u8(const void *from)
{
    return (vh)_mm512_cvtepu8_epi16(_mm256_loadu_si256(from));
}

TG_INLINE void vb_store_piece(void *to, vb value, int index, int size, int64_t count)
{
    const vmask mask = vmask_first(count);
    const __m512i whole = (__m512i)value;
    if (size == 16)
        _mm_mask_storeu_epi8(to, (__mmask16)mask,
                             index == 0   ? _mm512_castsi512_si128(whole)
                             : index == 1 ? _mm512_extracti32x4_epi32(whole, 1)
                             : index == 2 ? _mm512_extracti32x4_epi32(whole, 2)
                                          : _mm512_extracti32x4_epi32(whole, 3));
    else if (size == 32)
        _mm256_mask_storeu_epi8(to, (__mmask32)mask,
                                index ? _mm512_extracti32x8_epi32(whole, 1) : _mm512_castsi512_si256(whole));
    else
        _mm512_mask_storeu_epi8(to, mask, whole);
}

#define TG_FOLDED_PANELS

TG_INLINE vi vi_alternate_lanes(vi a, vi b, int first)
{
    return vi_permute2(a, b, (vi){0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30} + first);
}

TG_INLINE vf vf_add_neighbours(vf a, vf b)
{
    return (vf)vi_alternate_lanes((vi)a, (vi)b, 0) + (vf)vi_alternate_lanes((vi)a, (vi)b, 1);
}

TG_INLINE vi vi_add_neighbours(vi a, vi b)
{
    return (vi)((vu)vi_alternate_lanes(a, b, 0) + (vu)vi_alternate_lanes(a, b, 1));
}

#endif
