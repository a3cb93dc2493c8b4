/* Winograd's transforms for the engine of floats. */
#include "cpu/kernels/gemm.h"

typedef vf vvalue;
typedef vf vsum;

enum { INPUT_SIZE = sizeof(float) };

TG_INLINE vvalue load_input(const char *from)
{
    return vf_load(from);
}

TG_INLINE vvalue add_values(vvalue a, int factor, vvalue b)
{
    return vf_muladd(b, vf_splat((float)factor), a);
}

TG_INLINE vsum add_sums(vsum a, int factor, vsum b)
{
    return add_values(a, factor, b);
}

TG_INLINE vvalue scale_weights(vvalue weights, int side)
{
    return weights * (side == 2 ? 1.0F / 4 : 1.0F / 576);
}

TG_INLINE vsum scale_sums(vsum sums, int side, vsum start)
{
    (void)side;
    return sums + start;
}

TG_INLINE bool is_suspect(vsum a, vsum b)
{
    return vi_any(((vi)(a + b) & 0x7f800000) == 0x7f800000);
}

#include "cpu/kernels/winograd.h"

const tg_winograd TG_PER_UNIT(tg_winograd_floats) = {transform_weights, transform_input, transform_output};
