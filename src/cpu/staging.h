/* A block of an image, copied so that a product can read it without a thought for padding: with zeros around it, and
 * in the form that an engine wants. */
#ifndef TG_CPU_STAGING_H
#define TG_CPU_STAGING_H

#include "cpu/gemm.h"

/* One axis of the block. It is a plain run of the input, or, where a large stride or dilation would make most of that
 * useless, has a run of `outputs` cells for each tap. */
typedef struct tg_staged_axis {
    tg_window_axis window;
    int64_t size;     /* of the input */
    ptrdiff_t stride; /* in the input, in bytes */
    bool by_taps;
    int64_t outputs, cells;        /* in a full block */
    int64_t output_step, tap_step; /* in cells */
} tg_staged_axis;

typedef struct tg_staging {
    tg_staged_axis y, x;
    int64_t channels;
    ptrdiff_t input_pixel_size, pixel_size, row_size; /* in bytes; the last two are the block's */
    ptrdiff_t gap;                                    /* the bytes at the end of a pixel that hold no value */
    int64_t size;                                     /* with room to read past the last value */
    uint32_t padding;                                 /* a word of it */
    uint8_t flip;
    void (*convert)(char *to, const char *from, int64_t count, uint8_t flip);
} tg_staging;

/* An engine reads whole words, and the matrix units whole groups of them. Zero weights cancel what follows a pixel in
 * integers, but not an infinity or a NaN, so in floats each pixel is followed by a gap of zeros. */
static inline bool tg_needs_gaps(const tg_gemm_engine *engine, int64_t channels)
{
    return engine->float_sums && channels % ((int64_t)engine->depth * engine->word_grain) != 0;
}

/* For blocks that give up to `rows` by `columns` outputs. */
tg_staging tg_staging_of(const tg_gemm_engine *engine, const tg_view *input, const tg_window *window, int64_t rows,
                         int64_t columns);

/* The zero point of the values that an engine sees. */
int32_t tg_staged_zero_point(const tg_gemm_engine *engine, const tg_view *input);

/* Copies what the given outputs read of `image`. */
void tg_stage_block(const tg_staging *staging, const char *image, tg_span rows, tg_span columns, char *block);

#endif
