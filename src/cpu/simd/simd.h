/* What kernels are written against. The build compiles each kernel once for each target, and names that target's
 * header in TG_SIMD_HEADER. Beside the types of vectors.h, every vector unit gives:
 *
 *   TG_REGISTERS                      how many vectors it holds
 *   vb_load_part, vb_store_part       the first `count` bytes, from 0 to all; the rest loads as zeros
 *   vmask_of(begin, end)              a run of bytes, for...
 *   vb_load_where(from, mask, fill)   which reads the whole vector unless TG_MASKED_LOADS
 *   vf_fma                            a * b + c rounded once, the same bits on every target
 *   vf_muladd                         the same, or rounded twice where that is much faster
 *   vf_at_least, vf_at_most           bound a value; a NaN in the value passes through
 *   vf_sqrt, vf_round, vf_floor       exact; vf_round goes half to even
 *   vi_round                          half to even; the result must fit
 *   vi_load_u8, _s8, _u16, _s16       TG_LANES narrow integers, widened
 *   vf_load_f16, vf_store_f16         TG_LANES half floats
 *   vf_max, vi_max                    the larger; a NaN on either side passes through
 *   vi_any(mask)                      whether a comparison holds in some lane
 *   vi_zip, vi_zip_pairs              like vb_zip, for 4 and 8 bytes
 *   vb_load_sixteens(pointers)        each 16 bytes from a place of their own
 *   vb_store_sixteens                 puts them a stride apart, in their order
 *   vb_pick(bytes, index)             picks within each 16 bytes, and 0 for an index of 128; absent if TG_NO_PICK
 *   vb_look_up(table, index)          in a table of 256 bytes, as tg_map_table makes it
 *   vi_add_bytes(sums, bytes)         adds to each lane its own four unsigned bytes
 *   vb_min, vb_max                    of unsigned bytes
 *   vb_zip, vh_zip(a, b, high)        interleave the low or high halves of each 16 bytes
 *   vb_pack(four, zero_point)         undoes two zips: adds the zero point and saturates to unsigned bytes
 *   vb_order                          turns what vb_pack makes of four plain vectors into their plain order
 *   vi_permute2(a, b, index)          picks lanes from two vectors
 *   vb_store_piece                    one of the pieces of `size` bytes; if TG_MASKED_LOADS, only `count` bytes of it
 *   vf_add_neighbours(a, b), vi_...   the sums of each two lanes of a, then of b; only if TG_FOLDED_PANELS
 *   vh_load_u8                        half a vector of bytes, widened
 *   vi_dot_pairs(sums, a, b)          adds to each lane the products of its two pairs of int16; the sum wraps
 *
 * Every target gives a dot product. Each 32-bit lane of its operands is a *word* of TG_DOT_DEPTH values: two int16, or
 * four bytes, of which the weights are signed and the activations are of the type TG_DOT_BYTES.
 *
 *   vi_dot(sums, activations, weights)  adds to each lane the products of its two words
 */
#ifndef TG_CPU_SIMD_SIMD_H
#define TG_CPU_SIMD_SIMD_H

#include TG_SIMD_HEADER

/* Without a dot product of bytes, unsigned ones are the cheaper to widen. */
#ifndef TG_DOT_BYTES
#define TG_DOT_BYTES TG_U8
#endif

#ifndef TG_DOT_DEPTH
#define TG_DOT_DEPTH 2

TG_INLINE vi vi_dot(vi sums, vb activations, vb weights)
{
    return vi_dot_pairs(sums, (vh)activations, (vh)weights);
}
#endif

TG_INLINE vf vf_load_part(const void *from, int64_t count)
{
    return (vf)vb_load_part(from, count * 4);
}

TG_INLINE void vf_store_part(void *to, vf value, int64_t count)
{
    vb_store_part(to, (vb)value, count * 4);
}

TG_INLINE vf vf_clamp(vf value, vf low, vf high)
{
    return vf_at_most(vf_at_least(value, low), high);
}

/* Four vectors plus a zero point, saturated to unsigned bytes in their plain order. For signed bytes, add 128 to the
 * zero point and flip the top bits of the result. */
TG_INLINE vb vb_narrow(const vi four[4], vh zero_point)
{
    return vb_order(vb_pack(four, zero_point));
}

#endif
