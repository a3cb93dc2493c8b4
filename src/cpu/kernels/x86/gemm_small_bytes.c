/* The engine of bytes for AVX2, which multiplies them only in pairs whose sum saturates at 16 bits.
 *
 * That is exact where the weights are small, as most are when a whole tensor has one scale. So a weight is packed as
 * its centred value modulo 256, and each row of a panel has a mark that tells whether it could saturate or has wrapped.
 * A marked row is multiplied in int16, in twice the time. Two rows that are smaller still share the widening to int32.
 */
#include "cpu/simd/simd.h"

#undef TG_FOLDED_PANELS
#define TILE_TERMS false
#define TILE_MARKS
#include "cpu/kernels/integer_tiles.h"

/* The bits of a mark: whether a row is too large for bytes, and whether it cannot be taken together with the next. */
enum { LARGE = 1, ALONE = 2 };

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

TG_INLINE void multiply_two_rows(tile shape, vsum *sums, const char *const *from, ptrdiff_t at, const char *rows)
{
    __m256i first, second;
    TG_OPAQUE(rows);
    TG_OPAQUE(at);
    FOR_EACH_SUM (shape, pixel, vector) {
        if (vector == 0) {
            first = (__m256i)spread_word(from[pixel] + at);
            second = (__m256i)spread_word(from[pixel] + at + TG_WORD_SIZE);
        }
        const char *weights = rows + vector * TG_VECTOR_BYTES;
        const vh products =
            (vh)_mm256_maddubs_epi16(first, (__m256i)vb_load(weights)) +
            (vh)_mm256_maddubs_epi16(second, (__m256i)vb_load(weights + shape.vectors * TG_VECTOR_BYTES));
        vsum *sum = &sums[pixel * shape.vectors + vector];
        *sum = vi_dot_pairs(*sum, products, vh_splat(1));
        __asm__("" : "+x"(*sum)); /* keeps the sums in their order, and so in their registers */
    }
}

TG_INLINE const char *multiply_segment(const tg_gemm_task *task, tile shape, vsum *sums, const char *const *from,
                                       ptrdiff_t at, ptrdiff_t end, const char *panel, tile_fetcher *fetcher)
{
    (void)fetcher;
    const size_t row_size = (size_t)shape.vectors * TG_VECTOR_BYTES;
    const uint8_t *marks = task->marks + (size_t)(panel - task->panel) / row_size;
    do {
        TG_OPAQUE(at);
        int rows = 1;
        if (shape.pixels > 1 && !*marks) {
            multiply_two_rows(shape, sums, from, at, panel);
            rows = 2;
        } else if (*marks & LARGE) {
            multiply_marked_row(task, shape, sums, from, at, panel);
        } else {
            multiply_row(shape, sums, from, at, 1, panel);
        }
        marks += rows;
        panel += rows * row_size;
        at += rows * TG_WORD_SIZE;
    } while (at != end);
    return panel;
}

TG_INLINE vh magnitude_of(vh values)
{
    return (vh)_mm256_abs_epi16((__m256i)values);
}

/* 255 times 128 fits in 16 bits, so that is the limit for the weights of one sign together. Twice the larger of those
 * two totals is the sum of the magnitudes plus the magnitude of the sum. */
TG_INLINE bool could_saturate(vh sum, vh magnitudes)
{
    return _mm256_movemask_epi8((__m256i)(magnitudes + magnitude_of(sum) > 256)) != 0;
}

static void pack(const tg_gemm_packing *packing)
{
    TG_PER_UNIT(tg_interleave)(packing, 1, packing->to, packing->to_stride);
    const tg_gemm_packing own = *packing;
    const uint8_t zero_point = (uint8_t)own.zero_points[0];
    vi sums = vi_load(own.sums);
    vh last_sum = {0}, last_magnitudes = {0};
    char *to = own.to;
    for (int64_t i = 0; i < own.values; i += 4, to += own.to_stride) {
        const vi real = vi_splat(first_values(own.values - i, 4));
        const vb stored = (vb)vi_select(real, (vi)(vb_load(to) ^ own.flip), (vi)vb_splat(zero_point));
        const vh even = even_or_odd_bytes(stored, false) - zero_point,
                 odd = even_or_odd_bytes(stored, true) - zero_point;

        const vh magnitudes = magnitude_of(even) + magnitude_of(odd);
        const bool wraps = _mm256_movemask_epi8((__m256i)((even > INT8_MAX) | (odd > INT8_MAX))) != 0;
        if (wraps || could_saturate(even + odd, magnitudes))
            own.marks[i / 4] |= LARGE | ALONE;
        if (i > 0 && (wraps || could_saturate(last_sum + even + odd, last_magnitudes + magnitudes)))
            own.marks[i / 4 - 1] |= ALONE;
        last_sum = even + odd;
        last_magnitudes = magnitudes;
        sums = vi_dot_pairs(sums, even + odd, vh_splat(1));
        vb_store(to, stored - zero_point);
    }
    own.marks[(own.values - 1) / 4] |= ALONE;
    vi_store(own.sums, sums);
}

const tg_gemm_engine TG_PER_UNIT(tg_gemm_small_bytes) = {
    .name = "gemm_q8_small", .depth = 4, TILES, .cycles = 1.05, .marked_cycles = 2.2, .pack = pack};
