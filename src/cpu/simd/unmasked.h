/* Parts of vectors, for the units that have no masked loads and stores. */
#ifndef TG_CPU_SIMD_UNMASKED_H
#define TG_CPU_SIMD_UNMASKED_H

#include "cpu/simd/vectors.h"

/* From 0 to 7 bytes as a little-endian word. */
TG_INLINE uint64_t load_short_word(const char *from, int64_t count)
{
    if (count >= 4) {
        uint32_t low, high;
        memcpy(&low, from, sizeof low);
        memcpy(&high, from + count - sizeof high, sizeof high);
        return low | (uint64_t)high << (8 * (count - 4));
    }
    const uint8_t *bytes = (const uint8_t *)from;
    return count ? bytes[0] | bytes[count / 2] << 8 * (count / 2) | bytes[count - 1] << 8 * (count - 1) : 0;
}

/* Word `index` of `count` bytes, whose last few are in `rest`. */
TG_INLINE uint64_t word_of_part(const char *from, int64_t count, int64_t index, uint64_t rest)
{
    uint64_t word = index == count >> 3 ? rest : 0;
    if (index < count >> 3)
        memcpy(&word, from + index * 8, sizeof word);
    return word;
}

/* It is put together in registers: a load of a vector that was stored in pieces would stall. */
TG_INLINE vb vb_load_part(const void *from, int64_t count)
{
    typedef uint64_t words __attribute__((vector_size(TG_VECTOR_BYTES)));
    const uint64_t rest = load_short_word((const char *)from + (count & ~7), count & 7);
    return (vb)(words)
    {
        word_of_part(from, count, 0, rest), word_of_part(from, count, 1, rest),
#if TG_VECTOR_BYTES > 16
            word_of_part(from, count, 2, rest), word_of_part(from, count, 3, rest),
#endif
    };
}

/* Copies the piece that one bit of `count` stands for. It follows those of the higher bits. */
TG_INLINE void copy_piece(char *to, const char *from, int64_t count, int64_t piece)
{
    const int64_t done = count & (TG_VECTOR_BYTES - 1) & -2 * piece;
    if (piece <= TG_VECTOR_BYTES && count & piece)
        memcpy(to + done, from + done, (size_t)piece);
}

TG_INLINE void vb_store_part(void *to, vb value, int64_t count)
{
    char bytes[TG_VECTOR_BYTES];
    vb_store(bytes, value);
    copy_piece(to, bytes, count, 32);
    copy_piece(to, bytes, count, 16);
    copy_piece(to, bytes, count, 8);
    copy_piece(to, bytes, count, 4);
    copy_piece(to, bytes, count, 2);
    copy_piece(to, bytes, count, 1);
}

TG_INLINE void vb_store_piece(void *to, vb value, int index, int size, int64_t count)
{
    (void)count;
    memcpy(to, (const char *)&value + index * size, (size_t)size);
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
