/* The tiles of cpu/gemm.h, for any kind of word. The file that includes this defines, before or after it:
 *
 *   vsum                                    the vector of sums; this one before
 *   accumulate(sums, words, lane, weights)  adds the products of the weights with one lane of `words`
 *   start_tile, store_tile                  the two ends of a tile; `sums` holds one pixel's vectors after another's
 *   add_starts                              adds what start_tile sets
 *   stores_directly(task)                   whether store_tile can write the task's output
 *   FINISH_SUMS                             the tg_gemm_finish for the other tasks; this one before
 *   ADD_NEIGHBOURS                          vf_add_neighbours or vi_add_neighbours; this one before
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
#elif defined(TILE_MARKS)
enum { PANEL_VECTORS = 2, MOST_VECTORS = 2 };
#define TILE_PIXELS(vectors) ((vectors) == 1 ? 8 : 6)
#elif TG_VECTOR_BYTES > 16
enum { PANEL_VECTORS = 2, MOST_VECTORS = 3 };
#define TILE_PIXELS(vectors) ((vectors) == 1 ? 8 : 12 / (vectors))
#else
enum { PANEL_VECTORS = 2, MOST_VECTORS = 2 };
#define TILE_PIXELS(vectors) 4
#endif

enum { MOST_TILE_PIXELS = 8, MOST_SUMS = 25 };

#ifdef TG_FOLDED_PANELS
enum { MOST_HALVES = TG_REGISTERS == 32 ? 5 : 3 };
#else
enum { MOST_HALVES = 0 };
#endif

/* Walks through the next panel while the tiles work on this one, `step` bytes for each word. */
typedef struct tile_fetcher {
    const char *next;
    ptrdiff_t step;
} tile_fetcher;

/* What every engine that is built on this file has in common. */
#define TILES                                                                                                     \
    .lanes = TG_LANES, .panel_vectors = PANEL_VECTORS, .most_vectors = MOST_VECTORS,                              \
    .tile_pixels = TILE_PIXELS(PANEL_VECTORS), .most_halves = MOST_HALVES, .word_grain = 1, .multiply = multiply, \
    .finish = FINISH_SUMS

#define FOR_EACH_SUM(shape, pixel, vector)                   \
    TG_UNROLL                                                \
    for (int pixel = 0; (pixel) < (shape).pixels; (pixel)++) \
        TG_UNROLL                                            \
    for (int vector = 0; (vector) < (shape).vectors; (vector)++)

TG_INLINE __attribute__((unused)) vsum accumulate(vsum sums, vb words, int lane, vb weights); /* not by matrices */
TG_INLINE void start_tile(const tg_gemm_task *task, tile shape, vsum *sums);
TG_INLINE void add_starts(const tg_gemm_task *task, tile shape, vsum *sums);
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
        const vb sum = (vb)sums[pixel * shape.vectors + vector];
        if (TG_MASKED_LOADS && vector == shape.vectors - 1)
            vb_store_part(to + vector * TG_VECTOR_BYTES, sum, lanes_in(task, shape, vector) * 4);
        else
            vb_store(to + vector * TG_VECTOR_BYTES, sum);
        if (vector == shape.vectors - 1)
            TG_ADVANCE(to, task->output_stride);
    }
}

TG_INLINE vb spread_word(const char *from)
{
    int32_t word;
    memcpy(&word, from, sizeof word);
    return (vb)vi_splat(word);
}

/* Adds the products of one segment, which lies from `at` to `end` after each pixel. Returns the rest of the panel. */
TG_INLINE const char *multiply_segment(const tg_gemm_task *task, tile shape, vsum *sums, const char *const *from,
                                       ptrdiff_t at, ptrdiff_t end, const char *panel, tile_fetcher *fetcher);

#if defined(TILE_MATRICES)
#include "cpu/kernels/matrix_segments.h"
#elif defined(TG_LANE_PRODUCTS)
#include "cpu/kernels/lane_segments.h"
#else
#include "cpu/kernels/spread_segments.h"
#endif

TG_INLINE void find_pixels(const tg_gemm_task *task, tile shape, const char **from)
{
    TG_UNROLL
    for (int pixel = 0; pixel < shape.pixels; pixel++)
        __asm__("" : "=r"(from[pixel]) : "0"(task->input + task->pixel_offsets[shape.first + pixel]));
}

#ifdef TG_FOLDED_PANELS
#include "cpu/kernels/folded_tiles.h"
#endif

TG_INLINE void multiply_tile(const tg_gemm_task *task, tile shape, tile_fetcher *fetcher)
{
#ifdef TG_FOLDED_PANELS
    if (shape.halves) {
        multiply_folded_tile(task, shape);
        return;
    }
#endif
    vsum sums[MOST_SUMS];
    start_tile(task, shape, sums);
#ifdef TILE_MATRICES
    form_matrices(shape, sums);
#endif
    const char *from[MOST_TILE_PIXELS], *panel = task->panel;
    find_pixels(task, shape, from);
    const ptrdiff_t *segment = task->segment_offsets, *last = segment + task->segments;
    do
        panel = multiply_segment(task, shape, sums, from, *segment, *segment + (ptrdiff_t)task->segment_size, panel,
                                 fetcher);
    while (++segment != last);
#ifdef TILE_MATRICES
    transpose_pairs(shape, sums);
#endif
    store_tile(task, shape, sums);
}

/* The last tile moves back over the one before it, rather than pass the end. The copies of the task and the format tell
 * the compiler that no store changes them. */
TG_INLINE void multiply_panel(const tg_gemm_task *given, int vectors, int halves, bool cold)
{
    const tg_cpu_output format = *given->format;
    tg_gemm_task task = *given;
    task.format = &format;
    const int tall = halves > 4 ? 5 : TILE_PIXELS(halves ? halves : vectors), low = (tall + 1) / 2;
    const int64_t pixels = task.pixels, row_size = vectors * TG_VECTOR_BYTES;
    int64_t done = 0;
    if (vectors != TG_THIN_PANEL) {
        tile_fetcher fetcher = {task.panel + task.segments * task.segment_size / TG_WORD_SIZE * row_size,
                                cold ? (uint32_t)(row_size * tall + pixels - 1) / (uint32_t)pixels : 0};
        for (; pixels - done > low && pixels >= tall; done += tall)
            multiply_tile(&task, (tile){tg_min(done, pixels - tall), tall, vectors, halves}, cold ? &fetcher : NULL);
        for (; pixels - done > 1 && pixels >= low; done += low)
            multiply_tile(&task, (tile){tg_min(done, pixels - low), low, vectors, halves}, NULL);
    }
    for (; done < pixels; done++)
        multiply_tile(&task, (tile){done, 1, vectors, halves}, NULL);
}

/* A function for each kind of panel keeps the register allocator's job small. */
#define DEFINE_PANEL(name, vectors, halves, cold)                         \
    static __attribute__((noinline)) void name(const tg_gemm_task *task)  \
    {                                                                     \
        if ((int)(vectors) <= MOST_VECTORS || (vectors) == TG_THIN_PANEL) \
            multiply_panel(task, vectors, halves, cold);                  \
    }

DEFINE_PANEL(multiply_by_one, 1, 0, false)
DEFINE_PANEL(multiply_by_two, 2, 0, false)
DEFINE_PANEL(multiply_by_three, 3, 0, false)
DEFINE_PANEL(multiply_by_four, 4, 0, false)
DEFINE_PANEL(multiply_by_thin, TG_THIN_PANEL, 0, false)
#ifdef TG_FOLDED_PANELS
DEFINE_PANEL(multiply_by_cold, (int)PANEL_VECTORS, 0, true)
DEFINE_PANEL(multiply_by_half, 1, 1, false)
DEFINE_PANEL(multiply_by_two_halves, 1, 2, false)
DEFINE_PANEL(multiply_by_three_halves, 2, 3, false)
DEFINE_PANEL(multiply_by_five_halves, MOST_HALVES < 5 ? MOST_VECTORS + 1 : 3, 5, false)
#endif

TG_INLINE void multiply_directly(const tg_gemm_task *task)
{
#ifdef TG_FOLDED_PANELS
    static void (*const folded[])(const tg_gemm_task *) = {
        [1] = multiply_by_half, multiply_by_two_halves, multiply_by_three_halves, [5] = multiply_by_five_halves};
    if (task->halves || (task->cold && task->vectors == PANEL_VECTORS)) {
        (task->halves ? folded[task->halves] : multiply_by_cold)(task);
        return;
    }
#endif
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
