/* The inner loop of tiles.h for vi_matrix_product, which takes two words of two pixels and of two channels.
 *
 * The panel is as cpu/gemm.h has it, but each two rows of a segment are zipped: the first then holds both words of
 * lanes 0 and 1, and the second those of lanes 2 and 3. A last odd row stays as it is. In the same way, the sums of two
 * pixels are held as lanes 0 and 1 of both, and lanes 2 and 3 of both. */
#ifndef TG_CPU_KERNELS_MATRIX_SEGMENTS_H
#define TG_CPU_KERNELS_MATRIX_SEGMENTS_H

/* Zips the rows that a packing has made. */
TG_INLINE void zip_rows(const tg_gemm_packing *packing)
{
    char *row = packing->to;
    for (int64_t i = TG_WORD_SIZE; i < packing->values; i += 2 * TG_WORD_SIZE, row += 2 * packing->to_stride) {
        const vi first = vi_load(row), second = vi_load(row + packing->to_stride);
        vi_store(row, vi_zip(first, second, false));
        vi_store(row + packing->to_stride, vi_zip(first, second, true));
    }
}

/* Turns the sums of pixels into matrices, or back. */
TG_INLINE void transpose_pairs(tile shape, vsum *sums)
{
    FOR_EACH_SUM (shape, pixel, vector) {
        vsum *upper = &sums[pixel * shape.vectors + vector];
        if (pixel % 2 == 0) {
            const vsum first = *upper, second = upper[shape.vectors];
            *upper = vi_zip_pairs(first, second, false);
            upper[shape.vectors] = vi_zip_pairs(first, second, true);
        }
    }
}

/* A last odd pixel is paired with itself. */
TG_INLINE void form_matrices(tile shape, vsum *sums)
{
    TG_UNROLL
    for (int i = shape.pixels * shape.vectors; i < (shape.pixels + shape.pixels % 2) * shape.vectors; i++)
        sums[i] = sums[i - shape.vectors];
    transpose_pairs(shape, sums);
}

/* Adds `count` words of each pixel, 1 or 2. */
TG_INLINE const char *multiply_words(tile shape, vsum *sums, const char *const *from, ptrdiff_t at, int count,
                                     const char *panel)
{
    vi words[MOST_TILE_PIXELS];
    TG_UNROLL
    for (int pixel = 0; pixel < shape.pixels; pixel++) {
        words[pixel] = (vi)(count > 1 ? vb_load_half(from[pixel] + at) : spread_word(from[pixel] + at));
        if (pixel % 2 || pixel == shape.pixels - 1) {
            vi both = vi_zip_pairs(words[pixel & ~1], words[pixel], false);
            TG_IN_ORDER(both);
            words[pixel & ~1] = both;
        }
    }
    TG_UNROLL
    for (int step = 0; step < 2 * shape.vectors; step++) {
        const vi weights =
            count > 1 ? vi_load(panel + step * TG_VECTOR_BYTES)
                      : vi_zip(vi_load(panel + step % shape.vectors * TG_VECTOR_BYTES), (vi){0}, step >= shape.vectors);
        TG_UNROLL
        for (int pixel = 0; pixel < shape.pixels; pixel += 2) {
            vsum sum = vi_matrix_product(sums[pixel * shape.vectors + step], (vb)words[pixel], (vb)weights);
            TG_IN_ORDER(sum);
            sums[pixel * shape.vectors + step] = sum;
        }
    }
    return panel + count * shape.vectors * TG_VECTOR_BYTES;
}

TG_INLINE const char *multiply_segment(const tg_gemm_task *task, tile shape, vsum *sums, const char *const *from,
                                       ptrdiff_t at, ptrdiff_t end, const char *panel, tile_fetcher *fetcher)
{
    (void)task;
    (void)fetcher;
    for (; at < end - TG_WORD_SIZE; at += 2 * TG_WORD_SIZE)
        panel = multiply_words(shape, sums, from, at, 2, panel);
    return at < end ? multiply_words(shape, sums, from, at, 1, panel) : panel;
}

#endif
