/* The engines of bytes and of bfloat16, on AMX's tile registers. A panel suits these as it is, given whole groups of 16
 * words. But a register's 16 pixels must be evenly spaced, so in a block of several rows it also takes in the cells
 * between one row and the next, whose sums are dropped. */
#include "cpu/kernels/gemm.h"

enum { STRIP_PIXELS = 16, TILE_WORDS = 16, PANEL_VECTORS = 4, LINE = 64 };

/* The registers. They must be literals. */
#define SUMS_00 0
#define SUMS_01 1
#define SUMS_10 2
#define SUMS_11 3
#define WORDS_0 4
#define WORDS_1 5
#define WEIGHTS_0 6
#define WEIGHTS_1 7

/* The program around us may use the registers in other shapes, and an idle thread should not hold them. */
static void begin(void)
{
    static const struct {
        uint8_t palette, reserved[15];
        uint16_t row_sizes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1, .row_sizes = {64, 64, 64, 64, 64, 64, 64, 64}, .rows = {16, 16, 16, 16, 16, 16, 16, 16}};
    __asm__ volatile("ldtilecfg %0" : : "m"(shapes) : "memory");
}

static void end(void)
{
    _tile_release();
}

/* A task's pixels as rows of `width`, on a grid of cells that are `step` bytes apart. */
typedef struct grid {
    ptrdiff_t step, last;
    int64_t width, gap; /* the cells between two rows */
    int64_t next, column;
} grid;

/* The pixels in one register. The first of them is in its row number `slot`. */
typedef struct strip {
    const char *from;
    int64_t first, count, column, slot;
} strip;

static strip take_strip(const tg_gemm_task *task, grid *cells)
{
    const ptrdiff_t offset = task->pixel_offsets[cells->next], room = cells->last - offset;
    const int64_t slot = room >= (STRIP_PIXELS - 1) * cells->step ? 0 : STRIP_PIXELS - 1 - room / cells->step;
    strip taken = {task->input + offset - slot * cells->step, cells->next, 0, cells->column, slot};
    for (int64_t left = STRIP_PIXELS - slot; left > 0 && cells->next < task->pixels; left -= cells->gap) {
        const int64_t run = tg_min(left, cells->width - cells->column);
        left -= run;
        cells->next += run;
        cells->column = cells->column + run == cells->width ? 0 : cells->column + run;
    }
    taken.count = cells->next - taken.first;
    return taken;
}

TG_INLINE void finish_strip(const tg_gemm_task *task, const grid *cells, strip taken, vu *sums, bool halves)
{
    sums += taken.slot * task->vectors;
    for (int64_t run; taken.count > 0; taken.first += run, taken.count -= run, taken.column = 0) {
        run = tg_min(taken.count, cells->width - taken.column);
        for (int32_t vector = 0; vector < task->vectors && task->terms; vector++)
            for (int64_t i = 0; i < run; i++)
                sums[i * task->vectors + vector] += (uint32_t)task->terms[taken.first + i];
        (halves ? TG_PER_UNIT(tg_finish_float_sums) : TG_PER_UNIT(tg_finish_integer_sums))(task, sums, taken.first,
                                                                                           run);
        sums += (run + cells->gap) * task->vectors;
    }
}

#define MULTIPLY(sums, words, weights)            \
    do {                                          \
        if (halves)                               \
            _tile_dpbf16ps(sums, words, weights); \
        else                                      \
            _tile_dpbusd(sums, words, weights);   \
    } while (0)

/* Leaves in the registers the sums of one or two strips, for up to two vectors from `vector` on. Meanwhile it fetches
 * some lines of the next panel. */
TG_INLINE void multiply_strips(const tg_gemm_task *task, ptrdiff_t step, const strip strips[2], int32_t vector,
                               const char **ahead, int64_t lines, bool halves)
{
    const bool tall = strips[1].count > 0, wide = task->vectors > vector + 1;
    const ptrdiff_t row_size = task->vectors * TG_VECTOR_BYTES;
    const char *panel = task->panel + vector * TG_VECTOR_BYTES,
               *starts = (const char *)task->starts + vector * TG_VECTOR_BYTES;
    _tile_loadd(SUMS_00, starts, 0);
    _tile_loadd(SUMS_10, starts, 0);
    if (wide) {
        _tile_loadd(SUMS_01, starts + TG_VECTOR_BYTES, 0);
        _tile_loadd(SUMS_11, starts + TG_VECTOR_BYTES, 0);
    }
    for (int64_t segment = 0; segment < task->segments; segment++) {
        const ptrdiff_t first = task->segment_offsets[segment];
        for (ptrdiff_t at = first; at < first + task->segment_size; at += TILE_WORDS * TG_WORD_SIZE) {
            _tile_loadd(WEIGHTS_0, panel, row_size);
            _tile_loadd(WORDS_0, strips[0].from + at, step);
            MULTIPLY(SUMS_00, WORDS_0, WEIGHTS_0);
            if (wide) {
                _tile_loadd(WEIGHTS_1, panel + TG_VECTOR_BYTES, row_size);
                MULTIPLY(SUMS_01, WORDS_0, WEIGHTS_1);
            }
            if (tall) {
                _tile_loadd(WORDS_1, strips[1].from + at, step);
                MULTIPLY(SUMS_10, WORDS_1, WEIGHTS_0);
            }
            if (tall && wide)
                MULTIPLY(SUMS_11, WORDS_1, WEIGHTS_1);
            panel += TILE_WORDS * row_size;
            for (int64_t i = 0; i < lines; i++, *ahead += LINE)
                __builtin_prefetch(*ahead, 0, 2);
        }
    }
}

typedef vu strip_sums[STRIP_PIXELS * PANEL_VECTORS];

TG_INLINE void store_strips(const tg_gemm_task *task, int32_t vector, strip_sums sums[2])
{
    const ptrdiff_t row_size = task->vectors * TG_VECTOR_BYTES;
    _tile_stored(SUMS_00, sums[0] + vector, row_size);
    if (task->vectors > vector + 1)
        _tile_stored(SUMS_01, sums[0] + vector + 1, row_size);
    _tile_stored(SUMS_10, sums[1] + vector, row_size);
    if (task->vectors > vector + 1)
        _tile_stored(SUMS_11, sums[1] + vector + 1, row_size);
}

/* False, with nothing done, if the pixels do not span one register. */
TG_INLINE bool multiply_grid(const tg_gemm_task *task, bool halves)
{
    const ptrdiff_t *offsets = task->pixel_offsets;
    const int64_t width = task->row_pixels > 1 ? task->row_pixels : task->pixels;
    grid cells = {
        .step = task->pixels > 1 ? offsets[1] - offsets[0] : 0, .last = offsets[task->pixels - 1], .width = width};
    const ptrdiff_t pitch = width < task->pixels ? offsets[width] - offsets[0] : width * cells.step;
    if (cells.step <= 0 || pitch % cells.step || pitch < width * cells.step ||
        cells.last - offsets[0] < (STRIP_PIXELS - 1) * cells.step)
        return false;
    cells.gap = pitch / cells.step - width;

    const int64_t step_lines = TILE_WORDS * tg_min(task->vectors, 2);
    const int64_t lines =
        task->cold ? tg_divide_up(step_lines * 2 * STRIP_PIXELS, tg_round_up(task->pixels, 2 * STRIP_PIXELS)) : 0;
    const char *ahead =
        task->panel + task->segments * task->segment_size / TG_WORD_SIZE * task->vectors * TG_VECTOR_BYTES;

    /* The vector units finish one pair of strips while the tile unit multiplies the next. */
    strip_sums sums[2][2];
    strip stored[2] = {{0}};
    int turn = 0;
    for (; cells.next < task->pixels; turn ^= 1) {
        strip strips[2] = {{0}};
        for (int i = 0; i < 2 && cells.next < task->pixels; i++)
            strips[i] = take_strip(task, &cells);
        for (int i = 0; i < 2; i++) {
            if (2 * i < task->vectors)
                multiply_strips(task, cells.step, strips, 2 * i, &ahead, lines, halves);
            finish_strip(task, &cells, stored[i], sums[turn ^ 1][i], halves);
            stored[i] = strips[i];
            if (2 * i < task->vectors)
                store_strips(task, 2 * i, sums[turn]);
        }
    }
    for (int i = 0; i < 2; i++)
        finish_strip(task, &cells, stored[i], sums[turn ^ 1][i], halves);
    return true;
}

static void multiply_bytes(const tg_gemm_task *task)
{
    if (!multiply_grid(task, false))
        TG_PER_TARGET(tg_gemm_bytes).multiply(task);
}

static void pack_bytes(const tg_gemm_packing *packing)
{
    TG_PER_TARGET(tg_gemm_bytes).pack(packing);
}

static void sum_pixels(const tg_gemm_task *task, int64_t count, int32_t factor, int32_t *terms)
{
    TG_PER_TARGET(tg_gemm_bytes).sum_pixels(task, count, factor, terms);
}

/* The vector instruction rounds in another order, and results must not depend on how a step is cut. So a few pixels go
 * through the registers one by one, each as all 16 rows. */
static void multiply_halves(const tg_gemm_task *task)
{
    if (multiply_grid(task, true))
        return;
    strip_sums sums[2];
    for (int64_t pixel = 0; pixel < task->pixels; pixel++) {
        const strip strips[2] = {{.from = task->input + task->pixel_offsets[pixel], .count = 1}};
        const char *ahead = NULL;
        for (int32_t vector = 0; vector < task->vectors; vector += 2) {
            multiply_strips(task, 0, strips, vector, &ahead, 0, true);
            store_strips(task, vector, sums);
        }
        TG_PER_UNIT(tg_finish_float_sums)(task, sums[0], pixel, 1);
    }
}

static void pack_halves(const tg_gemm_packing *packing)
{
    TG_PER_UNIT(tg_gemm_halves).pack(packing);
}

static void convert_halves(char *to, const char *from, int64_t count, uint8_t flip)
{
    TG_PER_UNIT(tg_gemm_halves).convert(to, from, count, flip);
}

#define MATRIX_TILES                                                                                               \
    .lanes = TG_LANES, .panel_vectors = PANEL_VECTORS, .most_vectors = PANEL_VECTORS, .tile_pixels = STRIP_PIXELS, \
    .word_grain = TILE_WORDS, .cycles = 0.1, .begin = begin, .end = end

const tg_gemm_engine tg_gemm_amx_bytes = {.name = "gemm_q8_amx",
                                          .depth = 4,
                                          MATRIX_TILES,
                                          .multiply = multiply_bytes,
                                          .pack = pack_bytes,
                                          .sum_pixels = sum_pixels};

const tg_gemm_engine tg_gemm_amx_halves = {.name = "gemm_bf16_amx",
                                           .float_sums = true,
                                           .depth = 2,
                                           MATRIX_TILES,
                                           .multiply = multiply_halves,
                                           .pack = pack_halves,
                                           .convert = convert_halves};
