/* The first step of packing weights. */
#include "cpu/kernels/gemm.h"

/* Transposes 16 bytes of each channel into up to four vectors. */
TG_INLINE void transpose_sixteens(const char *const from[TG_LANES], int64_t at, int64_t count, char *to,
                                  ptrdiff_t stride)
{
    vi rows[4];
    TG_UNROLL
    for (int i = 0; i < 4; i++) {
        const char *pieces[TG_LANES / 4];
        TG_UNROLL
        for (int piece = 0; piece < TG_LANES / 4; piece++)
            pieces[piece] = from[4 * piece + i] + at;
        rows[i] = (vi)vb_load_sixteens(pieces);
    }
    TG_UNROLL
    for (int i = 0; i < 4; i++)
        if (i < count)
            vi_store(to + i * stride,
                     vi_zip_pairs(vi_zip(rows[0], rows[1], i / 2), vi_zip(rows[2], rows[3], i / 2), i % 2));
}

static void interleave_rows(const tg_gemm_packing *packing, int64_t bytes, char *to, ptrdiff_t stride)
{
    const char *from[TG_LANES];
    for (int lane = 0; lane < TG_LANES; lane++)
        from[lane] = packing->from + tg_min(lane, packing->channels - 1) * packing->channel_stride;
    int64_t at = 0;
    for (; at + 16 <= bytes; at += 16, to += 4 * stride)
        transpose_sixteens(from, at, 4, to, stride);
    if (at == bytes)
        return;
    char rest[TG_LANES][TG_VECTOR_BYTES];
    for (int lane = 0; lane < TG_LANES; lane++) {
        vb_store(rest[lane], vb_load_part(from[lane] + at, bytes - at));
        from[lane] = rest[lane];
    }
    transpose_sixteens(from, 0, tg_divide_up(bytes - at, TG_WORD_SIZE), to, stride);
}

void TG_PER_UNIT(tg_interleave)(const tg_gemm_packing *packing, int size, char *to, ptrdiff_t stride)
{
    const char *from = packing->from;
    const int64_t channels = packing->channels, values = packing->values, step = packing->value_stride;
    if (step == size) {
        interleave_rows(packing, values * size, to, stride);
    } else if (size == TG_WORD_SIZE) {
        for (int64_t i = 0; i < values; i++)
            vb_store(to + i * stride, vb_load_up_to(from + i * step, channels * size));
    } else {
        for (int64_t first = 0; first < values; first += 4, to += stride) {
            vu word = {0};
            for (int64_t i = 0; i < tg_min(4, values - first); i++)
                word |= (vu)vi_load_sized(from + (first + i) * step, 1, channels < TG_LANES, channels) << (int)(8 * i);
            vi_store(to, (vi)word);
        }
    }
}
