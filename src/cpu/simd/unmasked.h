/* Parts of vectors, for the units that have no masked loads and stores. */
#ifndef TG_CPU_SIMD_UNMASKED_H
#define TG_CPU_SIMD_UNMASKED_H

#include "cpu/simd/vectors.h"

/* Copies up to a vector's bytes as two pieces that may overlap. */
TG_INLINE void copy_part(char *to, const char *from, int64_t count)
{
    TG_UNROLL
    for (int shift = TG_VECTOR_BYTES > 16 ? 4 : 3; shift >= 0; shift--) {
        const int64_t piece = 1 << shift;
        if (count >= piece) {
            memcpy(to, from, (size_t)piece);
            memcpy(to + count - piece, from + count - piece, (size_t)piece);
            return;
        }
    }
}

TG_INLINE vb vb_load_part(const void *from, int64_t count)
{
    char bytes[TG_VECTOR_BYTES] = {0};
    copy_part(bytes, from, count);
    return vb_load(bytes);
}

TG_INLINE void vb_store_part(void *to, vb value, int64_t count)
{
    char bytes[TG_VECTOR_BYTES];
    vb_store(bytes, value);
    copy_part(to, bytes, count);
}

#if TG_VECTOR_BYTES == 16
TG_INLINE vb vb_load_sixteens(const char *const from[1])
{
    return vb_load(from[0]);
}

TG_INLINE void vb_store_sixteens(char *to, int64_t stride, vb value)
{
    (void)stride;
    vb_store(to, value);
}
#endif

#define TG_MASKED_LOADS 0

typedef vb vmask;

TG_INLINE vmask vmask_of(int begin, int end)
{
    static const uint8_t index[32] = {0,  1,  2,  3,  4,  5,  6,  7,  8,  9,  10, 11, 12, 13, 14, 15,
                                      16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27, 28, 29, 30, 31};
    return (vb)(vb_load(index) - (uint8_t)begin < vb_splat((uint8_t)(end - begin)));
}

TG_INLINE vb vb_load_where(const void *from, vmask mask, vb fill)
{
    return (vb_load(from) & mask) | (fill & ~mask);
}

#endif
