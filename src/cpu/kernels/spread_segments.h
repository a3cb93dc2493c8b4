/* The inner loop of kernels/tiles.h where a load can spread a word over a vector. */
#ifndef TG_CPU_KERNELS_SPREAD_SEGMENTS_H
#define TG_CPU_KERNELS_SPREAD_SEGMENTS_H

TG_INLINE vb spread_two_words(const char *from)
{
    typedef int64_t wide __attribute__((vector_size(TG_VECTOR_BYTES)));
    int64_t words;
    memcpy(&words, from, sizeof words);
    return (vb)((wide){0} + words);
}

/* Adds the products of each pixel's word at `at`, or of its two words, with one row of weights. */
TG_INLINE void multiply_row(tile shape, vsum *sums, const char *const *from, ptrdiff_t at, int words, const char *row)
{
    vb spread, weights[TG_THIN_PANEL];
    FOR_EACH_SUM (shape, pixel, vector) {
        if (pixel == 0)
            weights[vector] = vb_load(row + vector * TG_VECTOR_BYTES);
        if (vector == 0)
            spread = words == 1 ? spread_word(from[pixel] + at) : spread_two_words(from[pixel] + at);
        vsum *sum = &sums[pixel * shape.vectors + vector];
        *sum = accumulate(*sum, spread, 0, weights[vector]);
    }
}

#ifndef TILE_MARKS /* an engine with marks has its own */
TG_INLINE const char *multiply_segment(const tg_gemm_task *task, tile shape, vsum *sums, const char *const *from,
                                       ptrdiff_t at, ptrdiff_t end, const char *panel, tile_fetcher *fetcher)
{
    (void)task;
    do {
        TG_OPAQUE(at); /* or GCC derives it from one of the pointers at every step */
        multiply_row(shape, sums, from, at, 1, panel);
        panel += shape.vectors * TG_VECTOR_BYTES;
        if (fetcher) {
            __builtin_prefetch(fetcher->next, 0, 2);
            fetcher->next += fetcher->step;
        }
    } while ((at += TG_WORD_SIZE) != end);
    return panel;
}
#endif

#endif
