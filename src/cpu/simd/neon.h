/* 64-bit Arm. */
#ifndef TG_CPU_SIMD_NEON_H
#define TG_CPU_SIMD_NEON_H

#include <arm_neon.h>

#define TG_VECTOR_BYTES 16
#define TG_REGISTERS 32

#include "cpu/simd/unmasked.h"

TG_INLINE vf vf_fma(vf a, vf b, vf c)
{
    return vfmaq_f32(c, a, b);
}

TG_INLINE vf vf_muladd(vf a, vf b, vf c)
{
    return vf_fma(a, b, c);
}

TG_INLINE vf vf_at_least(vf value, vf low)
{
    return vmaxq_f32(value, low);
}

TG_INLINE vf vf_at_most(vf value, vf high)
{
    return vminq_f32(value, high);
}

TG_INLINE vf vf_sqrt(vf value)
{
    return vsqrtq_f32(value);
}

TG_INLINE vf vf_round(vf value)
{
    return vrndnq_f32(value);
}

TG_INLINE vf vf_floor(vf value)
{
    return vrndmq_f32(value);
}

TG_INLINE vi vi_round(vf value)
{
    return vcvtnq_s32_f32(value);
}

TG_INLINE uint8x8_t load_four_bytes(const void *from)
{
    uint32_t word;
    memcpy(&word, from, sizeof word);
    return (uint8x8_t)vdup_n_u32(word);
}

TG_INLINE vi vi_load_u8(const void *from)
{
    return (vi)vmovl_u16(vget_low_u16(vmovl_u8(load_four_bytes(from))));
}

TG_INLINE vi vi_load_s8(const void *from)
{
    return vmovl_s16(vget_low_s16(vmovl_s8((int8x8_t)load_four_bytes(from))));
}

TG_INLINE vi vi_load_u16(const void *from)
{
    return (vi)vmovl_u16((uint16x4_t)vld1_u8(from));
}

TG_INLINE vi vi_load_s16(const void *from)
{
    return vmovl_s16((int16x4_t)vld1_u8(from));
}

TG_INLINE vf vf_load_f16(const void *from)
{
    return vcvt_f32_f16((float16x4_t)vld1_u8(from));
}

TG_INLINE void vf_store_f16(void *to, vf value)
{
    vst1_u8(to, (uint8x8_t)vcvt_f16_f32(value));
}

TG_INLINE vf vf_max(vf a, vf b)
{
    return vmaxq_f32(a, b);
}

TG_INLINE bool vi_any(vi mask)
{
    return vminvq_s32(mask) != 0;
}

TG_INLINE vi vi_max(vi a, vi b)
{
    return vmaxq_s32(a, b);
}

TG_INLINE vi vi_zip(vi a, vi b, bool high)
{
    return high ? vzip2q_s32(a, b) : vzip1q_s32(a, b);
}

TG_INLINE vi vi_zip_pairs(vi a, vi b, bool high)
{
    return (vi)(high ? vzip2q_s64((int64x2_t)a, (int64x2_t)b) : vzip1q_s64((int64x2_t)a, (int64x2_t)b));
}

TG_INLINE vb vb_pick(vb bytes, vb index)
{
    return vqtbl1q_u8(bytes, index);
}

TG_INLINE vb vb_look_up(const uint8_t *table, vb index)
{
    vb found = vqtbl4q_u8(vld1q_u8_x4(table), index);
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + 64), index - 64);
    found = vqtbx4q_u8(found, vld1q_u8_x4(table + 128), index - 128);
    return vqtbx4q_u8(found, vld1q_u8_x4(table + 192), index - 192);
}

TG_INLINE vi vi_add_bytes(vi sums, vb bytes)
{
    return (vi)vpadalq_u16((vu)sums, vpaddlq_u8(bytes));
}

TG_INLINE vb vb_min(vb a, vb b)
{
    return vminq_u8(a, b);
}

TG_INLINE vb vb_max(vb a, vb b)
{
    return vmaxq_u8(a, b);
}

TG_INLINE vb vb_zip(vb a, vb b, bool high)
{
    return high ? vzip2q_u8(a, b) : vzip1q_u8(a, b);
}

TG_INLINE vh vh_zip(vh a, vh b, bool high)
{
    return high ? vzip2q_s16(a, b) : vzip1q_s16(a, b);
}

TG_INLINE vb vb_pack(const vi four[4], vh zero_point)
{
    int16x8_t low = vqmovn_high_s32(vqmovn_s32(four[0]), four[1]);
    int16x8_t high = vqmovn_high_s32(vqmovn_s32(four[2]), four[3]);
    if (!__builtin_constant_p(zero_point[0]) || zero_point[0]) {
        low = vqaddq_s16(low, zero_point);
        high = vqaddq_s16(high, zero_point);
    }
    return vqmovun_high_s16(vqmovun_s16(low), high);
}

TG_INLINE vb vb_order(vb packed)
{
    return packed;
}

TG_INLINE vi vi_permute2(vi a, vi b, vi index)
{
    const uint8x16x2_t table = {{(vb)a, (vb)b}};
    return (vi)vqtbl2q_u8(table, (vb)(index * 0x04040404 + 0x03020100));
}

TG_INLINE vi vi_dot_pairs(vi sums, vh a, vh b)
{
    return (vi)((vu)sums + (vu)vpaddq_s32(vmull_s16(vget_low_s16(a), vget_low_s16(b)), vmull_high_s16(a, b)));
}

TG_INLINE vh vh_load_u8(const void *from)
{
    return (vh)vmovl_u8(vld1_u8(from));
}

/* A product can take one operand from a lane, so one load serves four of them. TG_BY_LANE adds one to `sums`; its
 * instruction names them as %0, the weights as %1, the words as %2 and the lane, from 0 to 3, as %3.
 * `kind` is the words' constraint. From intrinsics GCC
 * makes a broadcast of each lane, and an order that needs more registers than there are. */
#define TG_LANE_PRODUCTS
#define TG_BY_LITERAL(instruction, sums, weights, kind, words, lane) \
    __asm__ volatile(instruction : "+w"(sums) : "w"(weights), kind(words), "n"(lane))
#define TG_BY_LANE(instruction, sums, weights, kind, words, lane)              \
    switch (lane) {                                                            \
    case 0: TG_BY_LITERAL(instruction, sums, weights, kind, words, 0); break;  \
    case 1: TG_BY_LITERAL(instruction, sums, weights, kind, words, 1); break;  \
    case 2: TG_BY_LITERAL(instruction, sums, weights, kind, words, 2); break;  \
    default: TG_BY_LITERAL(instruction, sums, weights, kind, words, 3); break; \
    }

#endif
