/* NEON with the dot product, and the products of 8-bit matrices of Armv8.6. */
#ifndef TG_CPU_SIMD_I8MM_H
#define TG_CPU_SIMD_I8MM_H

#include "cpu/simd/dotprod.h"

#define TG_MATRIX_PRODUCTS

/* Eight bytes, and then zeros. */
TG_INLINE vb vb_load_half(const void *from)
{
    return vcombine_u8(vld1_u8(from), vdup_n_u8(0));
}

/* Each operand is two runs of eight bytes. The sums are those of a[0] b[0], a[0] b[1], a[1] b[0] and a[1] b[1]. */
TG_INLINE vi vi_matrix_product(vi sums, vb a, vb b)
{
    return vmmlaq_s32(sums, (int8x16_t)a, (int8x16_t)b);
}

#endif
