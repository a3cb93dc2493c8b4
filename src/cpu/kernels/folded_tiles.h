/* The tile of kernels/tiles.h for a folded panel. */
#ifndef TG_CPU_KERNELS_FOLDED_TILES_H
#define TG_CPU_KERNELS_FOLDED_TILES_H

TG_INLINE void multiply_folded_tile(const tg_gemm_task *task, tile shape)
{
    const tile folded = {shape.first, shape.pixels, shape.halves, 0};
    const ptrdiff_t row_size = shape.vectors * TG_VECTOR_BYTES, odd = task->segment_size & TG_WORD_SIZE;
    const ptrdiff_t even = (ptrdiff_t)task->segment_size - odd;
    const ptrdiff_t *segment = task->segment_offsets, *last = segment + task->segments;
    const char *from[MOST_TILE_PIXELS], *panel = task->panel;
    find_pixels(task, shape, from);

    vsum halves[MOST_SUMS], sums[MOST_SUMS];
    FOR_EACH_SUM (folded, pixel, half)
        halves[pixel * shape.halves + half] = (vsum){0};
    do {
        ptrdiff_t at = *segment;
        const ptrdiff_t end = at + even;
        do {
            TG_OPAQUE(at);
            multiply_row(folded, halves, from, at, 2, panel);
            panel += 2 * row_size;
        } while ((at += 2 * TG_WORD_SIZE) != end);
        panel += odd * (row_size / TG_WORD_SIZE);
    } while (++segment != last);

    FOR_EACH_SUM (shape, pixel, vector) {
        const vsum *two = &halves[pixel * shape.halves + 2 * vector];
        sums[pixel * shape.vectors + vector] = ADD_NEIGHBOURS(two[0], two[2 * vector + 1 < shape.halves]);
    }
    add_starts(task, shape, sums);

    /* A segment's odd word is not folded. */
    for (panel = task->panel, segment = task->segment_offsets; odd && segment != last; segment++, panel += row_size) {
        panel += even * (row_size / TG_WORD_SIZE);
        multiply_row(shape, sums, from, *segment + even, 1, panel);
    }
    store_tile(task, shape, sums);
}

#endif
