/* The engine whose words are four bytes, for the targets that have a dot product of them. */
#include "cpu/simd/simd.h"

#if TG_DOT_DEPTH == 4
#define TILE_TERMS true
#ifdef TG_MATRIX_PRODUCTS
#define TILE_MATRICES
#endif
#include "cpu/kernels/integer_tiles.h"

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
#ifdef TG_LANE_PRODUCTS
    TG_BY_LANE("sdot %0.4s, %1.16b, %2.4b[%3]", sums, weights, "w", words, lane)
    return sums;
#else
    (void)lane;
    return vi_dot(sums, words, weights);
#endif
}

static void pack(const tg_gemm_packing *packing)
{
    TG_PER_UNIT(tg_interleave)(packing, 1, packing->to, packing->to_stride);
    const tg_gemm_packing own = *packing;
    vi sums = vi_load(own.sums);
    char *to = own.to;
    for (int64_t i = 0; i < own.values; i += 4, to += own.to_stride) {
        const vb weights = (vb)((vi)(vb_load(to) ^ (uint8_t)(own.flip ^ 0x80)) & first_values(own.values - i, 4));
        sums += vi_dot((vi){0}, vb_splat(1), weights);
        vb_store(to, weights);
    }
    vi_store(own.sums, sums);
#ifdef TILE_MATRICES
    zip_rows(&own);
#endif
}

/* The sum of each vector's lanes, in one vector. */
TG_INLINE vi sum_each(vi vectors[TG_LANES])
{
    const vi even = vi_lane_numbers() * 2;
    TG_UNROLL
    for (int i = 0; i < TG_LANES - 1; i++) {
        const vi a = vectors[2 * i % TG_LANES], b = vectors[(2 * i + 1) % TG_LANES];
        vectors[i] = (vi)((vu)vi_permute2(a, b, even) + (vu)vi_permute2(a, b, even + 1));
    }
    return vectors[TG_LANES - 2];
}

static void sum_pixels(const tg_gemm_task *task, int64_t count, int32_t factor, int32_t *terms)
{
    for (int64_t first = 0; first < task->pixels; first += TG_LANES) {
        const char *from[TG_LANES];
        vi sums[TG_LANES];
        TG_UNROLL
        for (int i = 0; i < TG_LANES; i++) {
            from[i] = task->input + task->pixel_offsets[tg_min(first + i, task->pixels - 1)];
            sums[i] = (vi){0};
        }
        for (int64_t segment = 0; segment < task->segments; segment++) {
            ptrdiff_t at = task->segment_offsets[segment];
            const ptrdiff_t end = at + (ptrdiff_t)count;
            for (; end - at >= TG_VECTOR_BYTES; at += TG_VECTOR_BYTES) {
                TG_UNROLL
                for (int i = 0; i < TG_LANES; i++)
                    sums[i] = vi_dot(sums[i], vb_load(from[i] + at), vb_splat(1));
            }
            if (at == end)
                continue;
            TG_UNROLL
            for (int i = 0; i < TG_LANES; i++)
                sums[i] = vi_dot(sums[i], vb_load_part(from[i] + at, end - at), vb_splat(1));
        }
        vi_store(terms + first, (vi)((vu)sum_each(sums) * (uint32_t)factor));
    }
}

const tg_gemm_engine TG_PER_TARGET(tg_gemm_bytes) = {
    .name = "gemm_q8", .depth = 4, TILES, .cycles = 0.5, .pack = pack, .sum_pixels = sum_pixels};
#endif
