/* The engine of bytes for AVX2, which multiplies them only in pairs whose sum saturates at 16 bits.
 *
 * That is exact where the weights are small, as most are when a whole tensor has one scale. So a weight is packed as
 * its centred value modulo 256, and each row of a panel has a mark that tells whether it could saturate or has wrapped.
 * A marked row is multiplied in int16, in twice the time. */
#include "cpu/simd/simd.h"

#undef TG_FOLDED_PANELS
#define TILE_TERMS false
#define TILE_MARKS
#include "cpu/kernels/integer_tiles.h"

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
    (void)lane;
    return vi_dot_pairs(sums, (vh)_mm256_maddubs_epi16((__m256i)words, (__m256i)weights), vh_splat(1));
}

TG_INLINE vh even_or_odd_bytes(vb bytes, bool odd)
{
    return odd ? (vh)_mm256_srli_epi16((__m256i)bytes, 8) : (vh)bytes & 0xff;
}

/* A single pixel is all work on weights, of which those without a zero point need less. */
TG_INLINE void multiply_symmetric_row(tile shape, vsum *sums, const char *from, const char *row)
{
    const vh even = even_or_odd_bytes(spread_word(from), false), odd = even_or_odd_bytes(spread_word(from), true);
    TG_UNROLL
    for (int vector = 0; vector < shape.vectors; vector++) {
        TG_OPAQUE(row); /* or the loads move to before the test of the mark, and spill */
        const vh weights = (vh)vb_load(row + vector * TG_VECTOR_BYTES);
        sums[vector] = vi_dot_pairs(sums[vector], even, (vh)_mm256_slli_epi16((__m256i)weights, 8) >> 8);
        sums[vector] = vi_dot_pairs(sums[vector], odd, weights >> 8);
    }
}

TG_INLINE void multiply_marked_row(const tg_gemm_task *task, tile shape, vsum *sums, const char *const *from,
                                   ptrdiff_t at, const char *row)
{
    if (shape.pixels == 1 && task->weight_zero_point == 128) {
        multiply_symmetric_row(shape, sums, from[0] + at, row);
        return;
    }
    for (int odd = 0; odd < 2; odd++) {
        const vb pick = (vb)((vi){0, 4, 8, 12, 0, 4, 8, 12} * 0x10001 + (int32_t)0x80028000 + odd * 0x10001);
        vh words, weights[TG_THIN_PANEL];
        TG_OPAQUE(row);
        TG_OPAQUE(at);
        FOR_EACH_SUM (shape, pixel, vector) {
            if (pixel == 0)
                weights[vector] = (vh)vb_pick(vb_load(row + vector * TG_VECTOR_BYTES) + task->weight_zero_point, pick) -
                                  task->weight_zero_point;
            if (vector == 0)
                words = (vh)vb_pick(spread_word(from[pixel] + at), pick);
            vsum *sum = &sums[pixel * shape.vectors + vector];
            *sum = vi_dot_pairs(*sum, words, weights[vector]);
        }
    }
}

static void pack(const tg_gemm_packing *packing)
{
    TG_PER_UNIT(tg_interleave)(packing, 1, packing->to, packing->to_stride);
    const tg_gemm_packing own = *packing;
    const uint8_t zero_point = (uint8_t)own.zero_points[0];
    vi sums = vi_load(own.sums);
    char *to = own.to;
    for (int64_t i = 0; i < own.values; i += 4, to += own.to_stride) {
        const vi real = vi_splat(first_values(own.values - i, 4));
        const vb stored = (vb)vi_select(real, (vi)(vb_load(to) ^ own.flip), (vi)vb_splat(zero_point));
        const vh even = even_or_odd_bytes(stored, false) - zero_point,
                 odd = even_or_odd_bytes(stored, true) - zero_point;

        /* 255 times 128 fits, so that is the limit for the weights of one sign together. */
        const __m256i sum = _mm256_abs_epi16((__m256i)(even + odd));
        const __m256i each = _mm256_max_epi16(_mm256_abs_epi16((__m256i)even), _mm256_abs_epi16((__m256i)odd));
        const vh large = ((vh)sum > 128) | ((vh)each > 127);
        own.marks[i / 4] |= _mm256_movemask_epi8((__m256i)large) != 0;
        sums = vi_dot_pairs(sums, even + odd, vh_splat(1));
        vb_store(to, stored - zero_point);
    }
    vi_store(own.sums, sums);
}

const tg_gemm_engine TG_PER_UNIT(tg_gemm_small_bytes) = {
    .name = "gemm_q8_small", .depth = 4, TILES, .cycles = 1.05, .marked_cycles = 2.2, .pack = pack};
