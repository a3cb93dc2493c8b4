#include "cpu/staging.h"

#include <string.h>

#include "cpu/unit.h"

static int64_t run_length(const tg_window_axis *window, int64_t outputs)
{
    return (outputs - 1) * window->stride + (int64_t)(window->size - 1) * window->dilation + 1;
}

/* Copying cell by cell is worth it only if it saves more than a factor of `cost`. */
static tg_staged_axis axis_of(const tg_view *input, int32_t axis, const tg_window_axis *window, int64_t outputs,
                              int cost)
{
    const bool by_taps = run_length(window, outputs) > outputs * window->size * (window->size > 1 ? cost : 1);
    return (tg_staged_axis){.window = *window,
                            .size = input->info.shape[axis],
                            .stride = (ptrdiff_t)tg_byte_stride(input, axis),
                            .by_taps = by_taps,
                            .outputs = outputs,
                            .cells = by_taps ? window->size * outputs : run_length(window, outputs),
                            .output_step = by_taps ? 1 : window->stride,
                            .tap_step = by_taps ? outputs : window->dilation};
}

static uint8_t flip_of(const tg_gemm_engine *engine, const tg_view *input)
{
    return engine->convert && input->info.type == TG_S8 ? 0x80 : 0;
}

int32_t tg_staged_zero_point(const tg_gemm_engine *engine, const tg_view *input)
{
    return engine->float_sums ? 0 : input->info.quant.zero_point + flip_of(engine, input);
}

tg_staging tg_staging_of(const tg_gemm_engine *engine, const tg_view *input, const tg_window *window, int64_t rows,
                         int64_t columns)
{
    const int64_t channels = input->info.shape[3];
    const uint32_t zero_point = (uint8_t)tg_staged_zero_point(engine, input);
    tg_staging staging = {.y = axis_of(input, 1, &window->y, rows, 1),
                          .x = axis_of(input, 2, &window->x, columns, 4),
                          .channels = channels,
                          .input_pixel_size = (ptrdiff_t)(channels * (int64_t)tg_type_size(input->info.type)),
                          .pixel_size = (ptrdiff_t)(channels * TG_WORD_SIZE / engine->depth),
                          .padding = zero_point * (engine->depth == 2 ? 0x10001 : 0x1010101),
                          .flip = flip_of(engine, input),
                          .convert = engine->convert};
    if (tg_needs_gaps(engine, channels)) {
        staging.gap =
            (ptrdiff_t)tg_round_up(staging.pixel_size, engine->word_grain * TG_WORD_SIZE) - staging.pixel_size;
        staging.pixel_size += staging.gap;
    }
    const int64_t row_size = tg_saturating_multiply(staging.x.cells, staging.pixel_size);
    staging.row_size = (ptrdiff_t)row_size;
    staging.size = tg_saturating_add(tg_saturating_multiply(staging.y.cells, row_size), TG_WIDEST_VECTOR);
    return staging;
}

static void pad(const tg_staging *staging, char *to, int64_t pixels)
{
    const uint32_t word = staging->padding;
    const int64_t size = pixels * staging->pixel_size;
    if (word == (word & 0xff) * 0x1010101) {
        memset(to, (int)(word & 0xff), (size_t)size);
        return;
    }
    const uint32_t words[4] = {word, word, word, word};
    int64_t at = 0;
    for (; at + (int64_t)sizeof words <= size; at += sizeof words)
        memcpy(to + at, words, sizeof words);
    for (; at < size; at += 2)
        memcpy(to + at, words, 2);
}

/* Copies `count` cells, which are `step` apart in a row of the input and begin at `x`. */
static void stage_run(const tg_staging *staging, const char *row, int64_t x, int64_t step, int64_t count, char *to)
{
    const int64_t begin = x < 0 ? tg_min(step == 1 ? -x : tg_divide_up(-x, step), count) : 0;
    const int64_t room = tg_max(staging->x.size - x, 0);
    const int64_t end = tg_clamp(step == 1 ? room : tg_divide_up(room, step), begin, count);
    if (begin)
        pad(staging, to, begin);
    const int64_t together = step * staging->x.stride == staging->input_pixel_size && !staging->gap ? end - begin : 1;
    if (staging->gap)
        memset(to + begin * staging->pixel_size, 0, (size_t)((end - begin) * staging->pixel_size));
    for (int64_t i = begin; i < end; i += together) {
        const char *from = row + (x + i * step) * staging->x.stride;
        if (staging->convert)
            staging->convert(to + i * staging->pixel_size, from, together * staging->channels, staging->flip);
        else
            memcpy(to + i * staging->pixel_size, from, (size_t)(together * staging->pixel_size));
    }
    if (end < count)
        pad(staging, to + end * staging->pixel_size, count - end);
}

static void stage_row(const tg_staging *staging, const char *image, int64_t y, tg_span columns, char *to)
{
    const tg_window_axis *window = &staging->x.window;
    const int64_t x = columns.begin * window->stride - window->before, count = columns.end - columns.begin;
    if (y < 0 || y >= staging->y.size) {
        pad(staging, to, staging->x.cells);
        return;
    }
    const char *row = image + y * staging->y.stride;
    if (!staging->x.by_taps)
        stage_run(staging, row, x, 1, run_length(window, count), to);
    for (int64_t tap = 0; tap < window->size && staging->x.by_taps; tap++)
        stage_run(staging, row, x + tap * window->dilation, window->stride, count,
                  to + tap * staging->x.outputs * staging->pixel_size);
}

void tg_stage_block(const tg_staging *staging, const char *image, tg_span rows, tg_span columns, char *block)
{
    const tg_staged_axis *axis = &staging->y;
    const tg_window_axis *window = &axis->window;
    const int64_t y = rows.begin * window->stride - window->before, outputs = rows.end - rows.begin;
    const int64_t count = axis->by_taps ? outputs : run_length(window, outputs),
                  step = axis->by_taps ? window->stride : 1;
    for (int64_t tap = 0; tap < (axis->by_taps ? window->size : 1); tap++)
        for (int64_t i = 0; i < count; i++)
            stage_row(staging, image, y + tap * window->dilation + i * step, columns,
                      block + (tap * axis->outputs + i) * staging->row_size);
}
