/* The ends of a tile of integer sums. The file that includes this defines TILE_TERMS: whether tasks may have terms. */
#ifndef TG_CPU_KERNELS_INTEGER_TILES_H
#define TG_CPU_KERNELS_INTEGER_TILES_H

#include "cpu/simd/simd.h"

typedef vi vsum;

#include "cpu/kernels/tiles.h"

TG_INLINE void start_tile(const tg_gemm_task *task, tile shape, vsum *sums)
{
    FOR_EACH_SUM (shape, pixel, vector)
        sums[pixel * shape.vectors + vector] = vi_load((const int32_t *)task->starts + vector * TG_LANES);
    if (TILE_TERMS && task->terms) {
        FOR_EACH_SUM (shape, pixel, vector) {
            vsum *sum = &sums[pixel * shape.vectors + vector];
            *sum = (vi)((vu)*sum + (uint32_t)task->terms[shape.first + pixel]);
        }
    }
}

/* Four vectors narrow to one, so narrow tiles share it among several pixels. */
TG_INLINE void store_bytes(const tg_gemm_task *task, tile shape, const vsum *sums, bool plain)
{
    const int share = shape.vectors < 3 ? 4 / shape.vectors : 1;
    const vh zero_point = plain ? (vh){0} : vh_splat(task->format->zero_point);
    const tg_cpu_output format = {.low = task->format->low, .high = task->format->high, .flip = task->format->flip};
    char *to = task->output + shape.first * task->output_stride;
    TG_UNROLL
    for (int first = 0; first < shape.pixels; first += share) {
        const int pixels = (int)tg_min(share, shape.pixels - first);
        vi four[4];
        TG_UNROLL
        for (int i = 0; i < 4; i++)
            four[i] = i < pixels * shape.vectors ? requantize(sums[first * shape.vectors + i],
                                                              vf_load(task->multipliers + i % shape.vectors * TG_LANES))
                                                 : four[0];
        const vb bytes = plain ? vb_narrow(four, zero_point) : finish_bytes(&format, vb_narrow(four, zero_point));
        TG_UNROLL
        for (int i = 0; i < pixels; i++)
            vb_store_piece(to + (first + i) * task->output_stride, bytes, i, shape.vectors * TG_LANES, task->channels);
    }
}

TG_INLINE void store_tile(const tg_gemm_task *task, tile shape, vsum *sums)
{
    const tg_cpu_output *format = task->format;
    if (shape.vectors == TG_THIN_PANEL || format->type == TG_S32)
        store_sums(task, shape, sums);
    else if (shape.pixels == TILE_PIXELS(shape.vectors) && format->saturation_suffices && !format->zero_point)
        store_bytes(task, shape, sums, true); /* what follows a ReLU */
    else
        store_bytes(task, shape, sums, false);
}

TG_INLINE bool stores_directly(const tg_gemm_task *task)
{
    return task->format->type == TG_S32 || (task->format->type != TG_F32 && task->vectors != TG_THIN_PANEL);
}

TG_INLINE void finish_pixels(const tg_gemm_task *task, const vsum *sums, int64_t first, int64_t count)
{
    TG_PER_UNIT(tg_finish_integer_sums)(task, sums, first, count);
}

#endif
