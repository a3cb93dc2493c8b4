/* The tiles of cpu/gemm.h, for any kind of word. The file that includes this defines, before or after it:
 *
 *   vsum                                    the vector of sums; this one before
 *   accumulate(sums, words, lane, weights)  adds the products of the weights with one lane of `words`
 *   start_tile, store_tile                  the two ends of a tile; `sums` holds one pixel's vectors after another's
 *   stores_directly(task)                   whether store_tile can write the task's output
 *   FINISH_SUMS                             the tg_gemm_finish for the other tasks; this one before
 */
#ifndef TG_CPU_KERNELS_TILES_H
#define TG_CPU_KERNELS_TILES_H

#include "cpu/kernels/gemm.h"

/* A tile fills the registers with sums, one row of weights and the words. */
#ifdef TG_LANE_PRODUCTS
enum { PANEL_VECTORS = 4, MOST_VECTORS = 4 };
#define TILE_PIXELS(vectors) ((vectors) < 3 ? 8 : 6)
#elif TG_REGISTERS == 32
enum { PANEL_VECTORS = 4, MOST_VECTORS = 4 };
#define TILE_PIXELS(vectors) ((vectors) < 4 ? 8 : 6)
#elif TG_VECTOR_BYTES > 16
enum { PANEL_VECTORS = 2, MOST_VECTORS = 3 };
#define TILE_PIXELS(vectors) ((vectors) == 1 ? 8 : 12 / (vectors))
#else
enum { PANEL_VECTORS = 2, MOST_VECTORS = 2 };
#define TILE_PIXELS(vectors) 4
#endif

enum { MOST_TILE_PIXELS = 8, MOST_SUMS = 24 };

/* What every engine that is built on this file has in common. */
#define TILES                                                                        \
    .lanes = TG_LANES, .panel_vectors = PANEL_VECTORS, .most_vectors = MOST_VECTORS, \
    .tile_pixels = TILE_PIXELS(PANEL_VECTORS), .word_grain = 1, .multiply = multiply, .finish = FINISH_SUMS

#define FOR_EACH_SUM(shape, pixel, vector)                   \
    TG_UNROLL                                                \
    for (int pixel = 0; (pixel) < (shape).pixels; (pixel)++) \
        TG_UNROLL                                            \
    for (int vector = 0; (vector) < (shape).vectors; (vector)++)

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights);
TG_INLINE void start_tile(const tg_gemm_task *task, tile shape, vsum *sums);
TG_INLINE void store_tile(const tg_gemm_task *task, tile shape, vsum *sums);
TG_INLINE bool stores_directly(const tg_gemm_task *task);

/* How many channels one of a tile's vectors stores. Only a target with masks stores part of one. */
TG_INLINE int64_t lanes_in(const tg_gemm_task *task, tile shape, int vector)
{
    return TG_MASKED_LOADS && vector == shape.vectors - 1 ? task->channels - vector * TG_LANES : TG_LANES;
}

/* Stores 32 bits for each sum. */
TG_INLINE void store_sums(const tg_gemm_task *task, tile shape, const vsum *sums)
{
    char *to = task->output + shape.first * task->output_stride;
    FOR_EACH_SUM (shape, pixel, vector) {
        char *place = to + pixel * task->output_stride + vector * TG_VECTOR_BYTES;
        if (TG_MASKED_LOADS && vector == shape.vectors - 1)
            vb_store_part(place, (vb)sums[pixel * shape.vectors + vector], lanes_in(task, shape, vector) * 4);
        else
            vb_store(place, (vb)sums[pixel * shape.vectors + vector]);
    }
}

TG_INLINE vb spread_word(const char *from)
{
    int32_t word;
    memcpy(&word, from, sizeof word);
    return (vb)vi_splat(word);
}

#if defined(TILE_MATRICES)
#include "cpu/kernels/matrix_segments.h"
#elif defined(TG_LANE_PRODUCTS)
#include "cpu/kernels/lane_segments.h"
#else
/* Adds the products of one segment, which lies from `at` to `end` after each pixel. Returns the rest of the panel. */
TG_INLINE const char *multiply_segment(tile shape, vsum *sums, const char *const *from, ptrdiff_t at, ptrdiff_t end,
                                       const char *panel)
{
    do {
        TG_OPAQUE(at); /* or GCC derives it from one of the pointers at every step */
        vb word, weights[TG_THIN_PANEL];
        FOR_EACH_SUM (shape, pixel, vector) {
            if (pixel == 0)
                weights[vector] = vb_load(panel + vector * TG_VECTOR_BYTES);
            if (vector == 0)
                word = spread_word(from[pixel] + at);
            vsum *sum = &sums[pixel * shape.vectors + vector];
            *sum = accumulate(*sum, word, 0, weights[vector]);
        }
        panel += shape.vectors * TG_VECTOR_BYTES;
    } while ((at += TG_WORD_SIZE) != end);
    return panel;
}
#endif

TG_INLINE void multiply_tile(const tg_gemm_task *task, tile shape)
{
    vsum sums[MOST_SUMS];
    start_tile(task, shape, sums);
#ifdef TILE_MATRICES
    form_matrices(shape, sums);
#endif
    const char *from[MOST_TILE_PIXELS], *panel = task->panel;
    TG_UNROLL
    for (int pixel = 0; pixel < shape.pixels; pixel++)
        from[pixel] = task->input + task->pixel_offsets[shape.first + pixel];

    const ptrdiff_t *segment = task->segment_offsets, *last = segment + task->segments;
    do
        panel = multiply_segment(shape, sums, from, *segment, *segment + (ptrdiff_t)task->segment_size, panel);
    while (++segment != last);
#ifdef TILE_MATRICES
    transpose_pairs(shape, sums);
#endif
    store_tile(task, shape, sums);
}

/* The last tile moves back over the one before it, rather than pass the end. */
TG_INLINE void multiply_panel(const tg_gemm_task *task, int vectors)
{
    const int tall = TILE_PIXELS(vectors), low = (tall + 1) / 2;
    const int64_t pixels = task->pixels;
    int64_t done = 0;
    if (vectors != TG_THIN_PANEL) {
        for (; pixels - done > low && pixels >= tall; done += tall)
            multiply_tile(task, (tile){tg_min(done, pixels - tall), tall, vectors});
        for (; pixels - done > 1 && pixels >= low; done += low)
            multiply_tile(task, (tile){tg_min(done, pixels - low), low, vectors});
    }
    for (; done < pixels; done++)
        multiply_tile(task, (tile){done, 1, vectors});
}

/* A function for each width keeps the register allocator's job small. */
#define DEFINE_WIDTH(name, vectors)                                               \
    static __attribute__((noinline)) void name(const tg_gemm_task *restrict task) \
    {                                                                             \
        if ((int)(vectors) <= MOST_VECTORS || (vectors) == TG_THIN_PANEL)         \
            multiply_panel(task, vectors);                                        \
    }

DEFINE_WIDTH(multiply_by_one, 1)
DEFINE_WIDTH(multiply_by_two, 2)
DEFINE_WIDTH(multiply_by_three, 3)
DEFINE_WIDTH(multiply_by_four, 4)
DEFINE_WIDTH(multiply_by_thin, TG_THIN_PANEL)

TG_INLINE void multiply_directly(const tg_gemm_task *task)
{
    switch (task->vectors) {
    case 1: multiply_by_one(task); break;
    case 2: multiply_by_two(task); break;
    case 3: multiply_by_three(task); break;
    case 4: multiply_by_four(task); break;
    default: multiply_by_thin(task); break;
    }
}

static __attribute__((noinline)) void multiply_through_buffer(const tg_gemm_task *task)
{
    enum { BUFFER_PIXELS = 24 };
    vsum buffer[BUFFER_PIXELS * TG_THIN_PANEL];
    const tg_cpu_output plain = {.type = TG_S32, .bounds = TG_UNBOUNDED};
    tg_gemm_task part = *task;
    part.channels = task->vectors * TG_LANES;
    part.addend = NULL;
    part.format = &plain;
    part.output = (char *)buffer;
    part.output_stride = task->vectors * TG_VECTOR_BYTES;
    for (int64_t first = 0; first < task->pixels; first += BUFFER_PIXELS) {
        part.pixels = tg_min(BUFFER_PIXELS, task->pixels - first);
        part.pixel_offsets = task->pixel_offsets + first;
        part.terms = task->terms ? task->terms + first : NULL;
        multiply_directly(&part);
        FINISH_SUMS(task, buffer, first, part.pixels);
    }
}

static void multiply(const tg_gemm_task *task)
{
    if (fills_vectors(task) && stores_directly(task))
        multiply_directly(task);
    else
        multiply_through_buffer(task);
}

#endif
