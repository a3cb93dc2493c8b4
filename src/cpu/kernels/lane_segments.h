/* The inner loop of tiles.h where a product can take its word from any lane, so that one load serves four words. */
#ifndef TG_CPU_KERNELS_LANE_SEGMENTS_H
#define TG_CPU_KERNELS_LANE_SEGMENTS_H

/* The products that a word takes. Lanes count in their units. */
#ifndef TILE_PASSES
#define TILE_PASSES 1
#endif

/* Adds `count` words of each pixel, 1 or a vector of them. The tile leaves two registers for weights, so each vector of
 * them is loaded while the one before it is in use: cores that run in order need that. */
TG_INLINE const char *multiply_words(tile shape, vsum *sums, const char *const *from, ptrdiff_t at, int count,
                                     const char *panel)
{
    vb words[MOST_TILE_PIXELS], next = vb_load(panel);
    TG_IN_ORDER(next);
    TG_UNROLL
    for (int pixel = 0; pixel < shape.pixels; pixel++) {
        vb loaded = count > 1 ? vb_load(from[pixel] + at) : spread_word(from[pixel] + at);
        TG_IN_ORDER(loaded);
        words[pixel] = loaded;
    }
    TG_UNROLL
    for (int step = 0; step < count * shape.vectors; step++) {
        const vb weights = next;
        panel += TG_VECTOR_BYTES;
        if (step + 1 < count * shape.vectors) {
            next = vb_load(panel);
            TG_IN_ORDER(next);
        }
        TG_UNROLL
        for (int i = 0; i < TILE_PASSES * shape.pixels; i++) {
            const int pixel = i % shape.pixels, lane = step / shape.vectors * TILE_PASSES + i / shape.pixels;
            vsum *sum = &sums[pixel * shape.vectors + step % shape.vectors];
            *sum = accumulate(*sum, words[pixel], lane, weights);
        }
    }
    return panel;
}

TG_INLINE const char *multiply_segment(const tg_gemm_task *task, tile shape, vsum *sums, const char *const *from,
                                       ptrdiff_t at, ptrdiff_t end, const char *panel, tile_fetcher *fetcher)
{
    (void)task;
    (void)fetcher;
    for (; at <= end - TG_VECTOR_BYTES; at += TG_VECTOR_BYTES)
        panel = multiply_words(shape, sums, from, at, TG_LANES, panel);
    for (; at < end; at += TG_WORD_SIZE)
        panel = multiply_words(shape, sums, from, at, 1, panel);
    return panel;
}

#endif
