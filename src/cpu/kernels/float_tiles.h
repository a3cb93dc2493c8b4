/* The ends of a tile of float sums. */
#ifndef TG_CPU_KERNELS_FLOAT_TILES_H
#define TG_CPU_KERNELS_FLOAT_TILES_H

#include "cpu/simd/simd.h"

typedef vf vsum;

#define ADD_NEIGHBOURS vf_add_neighbours
#define FINISH_SUMS TG_PER_UNIT(tg_finish_float_sums)

#include "cpu/kernels/tiles.h"

TG_INLINE void start_tile(const tg_gemm_task *task, tile shape, vsum *sums)
{
    FOR_EACH_SUM (shape, pixel, vector)
        sums[pixel * shape.vectors + vector] = vf_load((const float *)task->starts + vector * TG_LANES);
}

TG_INLINE void add_starts(const tg_gemm_task *task, tile shape, vsum *sums)
{
    FOR_EACH_SUM (shape, pixel, vector)
        sums[pixel * shape.vectors + vector] += vf_load((const float *)task->starts + vector * TG_LANES);
}

TG_INLINE void store_tile(const tg_gemm_task *task, tile shape, vsum *sums)
{
    const tg_cpu_output *format = task->format;
    if (task->addend) {
        const char *addend = task->addend + shape.first * task->addend_stride;
        FOR_EACH_SUM (shape, pixel, vector) {
            const char *from = addend + vector * TG_VECTOR_BYTES;
            sums[pixel * shape.vectors + vector] += TG_MASKED_LOADS && vector == shape.vectors - 1
                                                        ? vf_load_part(from, lanes_in(task, shape, vector))
                                                        : vf_load(from);
            if (vector == shape.vectors - 1)
                TG_ADVANCE(addend, task->addend_stride);
        }
    }
    const int count = shape.pixels * shape.vectors;
    if (format->has_min) {
        TG_UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = vf_at_least(sums[i], vf_splat(format->bounds.min));
    }
    if (format->has_max) {
        TG_UNROLL
        for (int i = 0; i < count; i++)
            sums[i] = vf_at_most(sums[i], vf_splat(format->bounds.max));
    }
    store_sums(task, shape, sums);
}

/* Hard-swish needs more registers than a tile has left. */
TG_INLINE bool stores_directly(const tg_gemm_task *task)
{
    return !task->format->hard_swish;
}

#endif
