/* The ends of a tile of integer sums. The file that includes this defines TILE_TERMS: whether tasks may have terms. */
#ifndef TG_CPU_KERNELS_INTEGER_TILES_H
#define TG_CPU_KERNELS_INTEGER_TILES_H

#include "cpu/simd/simd.h"

typedef vi vsum;

#define ADD_NEIGHBOURS vi_add_neighbours
#define FINISH_SUMS TG_PER_UNIT(tg_finish_integer_sums)

#include "cpu/kernels/tiles.h"

TG_INLINE void add_starts(const tg_gemm_task *task, tile shape, vsum *sums)
{
    FOR_EACH_SUM (shape, pixel, vector) {
        vsum *sum = &sums[pixel * shape.vectors + vector];
        *sum = (vi)((vu)*sum + (vu)vi_load((const int32_t *)task->starts + vector * TG_LANES));
    }
    if (TILE_TERMS && task->terms) {
        FOR_EACH_SUM (shape, pixel, vector) {
            vsum *sum = &sums[pixel * shape.vectors + vector];
            *sum = (vi)((vu)*sum + (uint32_t)task->terms[shape.first + pixel]);
        }
    }
}

TG_INLINE void start_tile(const tg_gemm_task *task, tile shape, vsum *sums)
{
    FOR_EACH_SUM (shape, pixel, vector)
        sums[pixel * shape.vectors + vector] = (vi){0};
    add_starts(task, shape, sums);
}

TG_INLINE void store_tile(const tg_gemm_task *task, tile shape, vsum *sums)
{
    const tg_cpu_output *format = task->format;
    if (shape.vectors == TG_THIN_PANEL || format->type == TG_S32)
        store_sums(task, shape, sums);
    else if (shape.pixels == TILE_PIXELS(shape.vectors) && is_plain(format))
        store_bytes(task, shape, sums, true);
    else
        store_bytes(task, shape, sums, false);
}

TG_INLINE bool stores_directly(const tg_gemm_task *task)
{
    return task->format->type == TG_S32 || (task->format->type != TG_F32 && task->vectors != TG_THIN_PANEL);
}

#endif
