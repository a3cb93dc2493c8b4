/* Any CPU: 16-byte vectors by the compiler's extensions alone. */
#ifndef TG_CPU_SIMD_PORTABLE_H
#define TG_CPU_SIMD_PORTABLE_H

#include <math.h>

#define TG_VECTOR_BYTES 16
#define TG_REGISTERS 16
#define TG_NO_PICK
#define TG_SLOW_FMA

#include "cpu/simd/unmasked.h"
#include "tensor/types.h"

/* Returns the vector of `type` whose lane `i` is `expression`. */
#define RETURN_LANES(type, expression)                            \
    type result;                                                  \
    TG_UNROLL                                                     \
    for (size_t i = 0; i < sizeof result / sizeof result[0]; i++) \
        result[i] = (expression);                                 \
    return result

/* Not inlined: without the instruction each lane is a call, and formulas have dozens of these. */
static __attribute__((noinline, unused)) vf vf_fma(vf a, vf b, vf c)
{
    RETURN_LANES(vf, fmaf(a[i], b[i], c[i]));
}

TG_INLINE vf vf_muladd(vf a, vf b, vf c)
{
    return a * b + c;
}

TG_INLINE vf vf_at_least(vf value, vf low)
{
    return vf_select(value < low, low, value);
}

TG_INLINE vf vf_at_most(vf value, vf high)
{
    return vf_select(value > high, high, value);
}

TG_INLINE vf vf_sqrt(vf value)
{
    RETURN_LANES(vf, sqrtf(value[i]));
}

/* Adding 2^23 leaves no bits for a fraction. */
TG_INLINE vf vf_round(vf value)
{
    const vi sign = (vi)value & INT32_MIN;
    const vf magnitude = (vf)((vi)value ^ sign);
    return vf_select(magnitude < 0x1p23F, (vf)((vi)(magnitude + 0x1p23F - 0x1p23F) | sign), value);
}

TG_INLINE vf vf_floor(vf value)
{
    const vf nearest = vf_round(value);
    return vf_select(nearest > value, nearest - 1, nearest);
}

TG_INLINE vi vi_round(vf value)
{
    return __builtin_convertvector(vf_round(value), vi);
}

TG_INLINE vi vi_load_u8(const void *from)
{
    RETURN_LANES(vi, ((const uint8_t *)from)[i]);
}

TG_INLINE vi vi_load_s8(const void *from)
{
    return (vi_load_u8(from) ^ 0x80) - 0x80;
}

TG_INLINE vi vi_load_u16(const void *from)
{
    uint16_t values[TG_LANES];
    memcpy(values, from, sizeof values);
    RETURN_LANES(vi, values[i]);
}

TG_INLINE vi vi_load_s16(const void *from)
{
    return (vi_load_u16(from) ^ 0x8000) - 0x8000;
}

TG_INLINE vf vf_load_f16(const void *from)
{
    const vi halves = vi_load_u16(from);
    RETURN_LANES(vf, tg_f16_to_float((uint16_t)halves[i]));
}

TG_INLINE void vf_store_f16(void *to, vf value)
{
    uint16_t halves[TG_LANES];
    for (int i = 0; i < TG_LANES; i++)
        halves[i] = tg_float_to_f16(value[i]);
    memcpy(to, halves, sizeof halves);
}

TG_INLINE vf vf_max(vf a, vf b)
{
    return (vf)((vi)vf_at_least(a, b) | (b != b)); /* NOLINT(misc-redundant-expression): all ones is a NaN */
}

TG_INLINE bool vi_any(vi mask)
{
    return (mask[0] | mask[1] | mask[2] | mask[3]) != 0;
}

TG_INLINE vi vi_max(vi a, vi b)
{
    return vi_select(a > b, a, b);
}

TG_INLINE vi vi_zip(vi a, vi b, bool high)
{
    return high ? __builtin_shufflevector(a, b, 2, 6, 3, 7) : __builtin_shufflevector(a, b, 0, 4, 1, 5);
}

TG_INLINE vi vi_zip_pairs(vi a, vi b, bool high)
{
    return high ? __builtin_shufflevector(a, b, 2, 3, 6, 7) : __builtin_shufflevector(a, b, 0, 1, 4, 5);
}

TG_INLINE vb vb_look_up(const uint8_t *table, vb index)
{
    RETURN_LANES(vb, table[index[i]]);
}

TG_INLINE vi vi_add_bytes(vi sums, vb bytes)
{
    const vu pairs = ((vu)bytes & 0x00ff00ff) + ((vu)bytes >> 8 & 0x00ff00ff);
    return sums + (vi)((pairs & 0xffff) + (pairs >> 16));
}

TG_INLINE vb vb_min(vb a, vb b)
{
    return (vb)vi_select((vi)(a < b), (vi)a, (vi)b);
}

TG_INLINE vb vb_max(vb a, vb b)
{
    return (vb)vi_select((vi)(a > b), (vi)a, (vi)b);
}

TG_INLINE vb vb_zip(vb a, vb b, bool high)
{
    return high ? __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31)
                : __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
}

TG_INLINE vh vh_zip(vh a, vh b, bool high)
{
    return high ? __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                : __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
}

TG_INLINE vb vb_pack(const vi four[4], vh zero_point)
{
    const vi low = vi_splat(-zero_point[0]), high = low + 255;
    vh bytes[4];
    TG_UNROLL
    for (int i = 0; i < 4; i++)
        bytes[i] = (vh)(vi_select(four[i] < low, low, vi_select(four[i] > high, high, four[i])) - low);
    return __builtin_shufflevector((vb)__builtin_shufflevector(bytes[0], bytes[1], 0, 2, 4, 6, 8, 10, 12, 14),
                                   (vb)__builtin_shufflevector(bytes[2], bytes[3], 0, 2, 4, 6, 8, 10, 12, 14), 0, 2, 4,
                                   6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
}

TG_INLINE vb vb_order(vb packed)
{
    return packed;
}

TG_INLINE vi vi_permute2(vi a, vi b, vi index)
{
    RETURN_LANES(vi, (index[i] < TG_LANES ? a : b)[index[i] & (TG_LANES - 1)]);
}

TG_INLINE vi vi_dot_pairs(vi sums, vh a, vh b)
{
    const vi a_low = (vi)((vu)a << 16) >> 16, b_low = (vi)((vu)b << 16) >> 16;
    return (vi)((vu)sums + (vu)(a_low * b_low) + (vu)(((vi)a >> 16) * ((vi)b >> 16)));
}

TG_INLINE vh vh_load_u8(const void *from)
{
    vb bytes = {0};
    memcpy(&bytes, from, sizeof bytes / 2);
    return (vh)vb_zip(bytes, (vb){0}, false);
}

#endif
