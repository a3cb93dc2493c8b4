/* Winograd's transforms for the engine of int16 pairs. Their arithmetic wraps, so it is unsigned. */
#include "cpu/kernels/gemm.h"

typedef uint16_t vvalue __attribute__((vector_size(TG_VECTOR_BYTES)));
typedef vu vsum;

enum { INPUT_SIZE = 1 };

TG_INLINE vvalue load_input(const char *from)
{
    return (vvalue)vh_load_u8(from);
}

TG_INLINE vvalue add_values(vvalue a, int factor, vvalue b)
{
    return factor < 0 ? a - b * (uint16_t)-factor : a + b * (uint16_t)factor;
}

TG_INLINE vsum add_sums(vsum a, int factor, vsum b)
{
    return a + b * (uint32_t)factor;
}

TG_INLINE vvalue scale_weights(vvalue weights, int side)
{
    (void)side;
    return weights;
}

TG_INLINE vsum scale_sums(vsum sums, int side, vsum start)
{
    const uint32_t one_ninth = 0x38e38e39;
    return (vu)(side == 2 ? (vi)sums >> 2 : (vi)(sums * one_ninth) >> 6) + start;
}

TG_INLINE bool is_suspect(vsum a, vsum b)
{
    (void)a;
    (void)b;
    return false;
}

#include "cpu/kernels/winograd.h"

const tg_winograd TG_PER_UNIT(tg_winograd_pairs) = {transform_weights, transform_input, transform_output};
