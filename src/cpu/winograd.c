#include "cpu/winograd.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/conv.h"
#include "cpu/product.h"
#include "cpu/unit.h"
#include "cpu/weights.h"

enum {
    BLOCK_SIZE = 192 << 10, /* the bytes of a block's transformed inputs and sums */
    MOST_BLOCK_TILES = 60,
    MOST_DILATION = 64,
    FEWEST_RAISED_ROWS = 128,         /* that can afford the further row of tiles */
    STRIP_TILES = 8,                  /* transformed back at a time */
    LARGEST_WEIGHT = INT16_MAX / 144, /* that stays within int16 when it is transformed for the larger tile */
};

typedef struct winograd_plan {
    const tg_conv_plan *direct; /* has the panels, the strides and the numbers for each channel */
    int32_t side, positions;
    int64_t dilation, span; /* from one output of a tile to the next, and from one tile to the next */
    int32_t phase;          /* the rows by which the tiles are raised */
    int64_t input_rows;     /* that some output reads; in a band, no others exist */
    int64_t tiles_down, tiles_across, block_tiles;
    int64_t channels;
    ptrdiff_t tile_size; /* of one tile's transformed input, at one position */
    tg_positions weights;
    bool cold;
    const char *padding; /* a pixel of it */
    ptrdiff_t patch_offsets[TG_MOST_POSITIONS], tile_offsets[MOST_BLOCK_TILES];

    /* In the scratch memory, after that of the direct plan. */
    ptrdiff_t inputs_at, inputs_stride, sums_at, sums_stride, rows_at;
} winograd_plan;

/* A place in the order of the tiles. `y` and `x` are those of its first output. Dilated tiles interleave: a row of them
 * is gone through once for each of its first columns. */
typedef struct cursor {
    int64_t image, y, x;
} cursor;

static void advance(const winograd_plan *plan, cursor *at, int64_t tiles)
{
    const int64_t dilation = plan->dilation, width = plan->direct->width;
    if ((at->x += tiles * plan->span) < width)
        return;
    if ((at->x = at->x % dilation + 1) < tg_min(dilation, width))
        return;
    at->x = 0;
    at->y += (at->y + 1) % dilation ? 1 : plan->span - dilation + 1;
    if (at->y >= plan->direct->height)
        *at = (cursor){.image = at->image + 1, .y = -plan->phase};
}

/* The tiles that begin among the first `outputs` of an axis. */
static int64_t count_tiles(int64_t outputs, int64_t side, int64_t dilation)
{
    return outputs / (side * dilation) * dilation + tg_min(outputs % (side * dilation), dilation);
}

static void transform_tile(const winograd_plan *plan, const char *input, cursor at, tg_positions to)
{
    const tg_conv_plan *direct = plan->direct;
    const tg_window *window = &direct->step->conv.window;
    const int64_t *shape = direct->step->operands[TG_CONV_INPUT].info.shape;
    const int64_t top = at.y - window->y.before, left = at.x - window->x.before;
    const int64_t size = plan->span + plan->dilation + 1;
    const ptrdiff_t corner = at.image * direct->input.stack + top * direct->input.row + left * direct->input.pixel;
    const tg_winograd *winograd = direct->panels.engine->winograd;
    if (top >= 0 && left >= 0 && top + size <= plan->input_rows && left + size <= shape[2]) {
        winograd->input(plan->side, input + corner, plan->patch_offsets, plan->channels, to);
        return;
    }
    ptrdiff_t offsets[TG_MOST_POSITIONS];
    const ptrdiff_t from_padding = (ptrdiff_t)((uintptr_t)input - (uintptr_t)plan->padding) + corner;
    for (int64_t y = top, i = 0; y < top + size; y += plan->dilation)
        for (int64_t x = left; x < left + size; x += plan->dilation, i++)
            offsets[i] =
                y >= 0 && y < plan->input_rows && x >= 0 && x < shape[2] ? from_padding + plan->patch_offsets[i] : 0;
    winograd->input(plan->side, plan->padding, offsets, plan->channels, to);
}

/* The sums at one position are in the order of the panels, and then of the tiles. */
static ptrdiff_t sums_offset(const winograd_plan *plan, const tg_panel *panel)
{
    return (ptrdiff_t)(panel->lane * plan->block_tiles * TG_WORD_SIZE);
}

static void multiply_positions(const winograd_plan *plan, const tg_cpu_call *call, int64_t tiles)
{
    static const int32_t zeros[TG_WIDEST_PANEL];
    static const ptrdiff_t start = 0;
    const tg_cpu_output plain = {.type = TG_S32, .bounds = TG_UNBOUNDED};
    const tg_panels *panels = &plan->direct->panels;
    tg_gemm_task task = {.pixel_offsets = plan->tile_offsets,
                         .segment_offsets = &start,
                         .pixels = tiles,
                         .segments = 1,
                         .segment_size = plan->tile_size,
                         .cold = plan->cold,
                         .starts = zeros,
                         .format = &plain};
    for (int32_t position = 0; position < plan->positions; position++) {
        task.input = (char *)call->scratch + plan->inputs_at + position * plan->inputs_stride;
        for (int64_t part = call->parts.begin; part < call->parts.end; part++) {
            const tg_panel panel = tg_panel_at(panels, 0, part);
            task.panel = plan->weights.data + position * plan->weights.stride + panel.lane * plan->tile_size;
            task.vectors = panel.vectors;
            task.halves = panel.halves;
            task.channels = panel.vectors * panels->engine->lanes;
            task.output =
                (char *)call->scratch + plan->sums_at + position * plan->sums_stride + sums_offset(plan, &panel);
            task.output_stride = task.channels * TG_WORD_SIZE;
            panels->engine->multiply(&task);
        }
    }
}

static int64_t pixel_offset(const tg_image_strides *strides, cursor at, int64_t y)
{
    return at.image * strides->stack + y * strides->row + at.x * strides->pixel;
}

/* Writes one panel of `count` tiles side by side, of which the first is number `index` in its block. */
static void finish_strip(const winograd_plan *plan, const tg_cpu_call *call, int64_t part, cursor at, int64_t index,
                         int64_t count)
{
    const tg_conv_plan *direct = plan->direct;
    const tg_gemm_engine *engine = direct->panels.engine;
    const tg_panel panel = tg_panel_at(&direct->panels, 0, part);
    const int64_t pixel_size = panel.vectors * engine->lanes * TG_WORD_SIZE, first_row = at.image * direct->height;
    char *scratch = call->scratch, *sums = scratch + plan->rows_at;
    const tg_positions from = {scratch + plan->sums_at + sums_offset(plan, &panel) + index * pixel_size,
                               plan->sums_stride};
    const uint64_t suspects = engine->winograd->output(plan->side, from, count, panel.vectors,
                                                       (const int32_t *)direct->starts + panel.lane, sums);

    const int32_t inputs = direct->step->input_count;
    const int64_t offset = panel.channel * (tg_type_is_byte(direct->format.type) ? 1 : 4), dilation = plan->dilation;
    const int64_t columns = tg_min(count * plan->side, tg_divide_up(direct->width - at.x, dilation));
    const tg_cpu_call again = {.data = call->data, .parts = {part, part + 1}, .scratch = scratch};
    tg_gemm_task task = {.vectors = panel.vectors,
                         .channels = panel.channels,
                         .multipliers = direct->multipliers ? direct->multipliers + panel.lane : NULL,
                         .addend_stride = (ptrdiff_t)dilation * direct->addend.pixel,
                         .format = &direct->format,
                         .output_stride = (ptrdiff_t)dilation * direct->output.pixel};
    const int64_t end = tg_min(tg_min(at.y + plan->span, direct->height), call->rows.end - first_row);
    for (int64_t y = at.y; y < end; y += dilation, sums += count * plan->side * pixel_size) {
        if (y < 0 || y < call->rows.begin - first_row)
            continue;
        if (inputs > TG_CONV_ADDEND)
            task.addend = call->data[TG_CONV_ADDEND] + (pixel_offset(&direct->addend, at, y) + offset);
        task.output = call->data[inputs] + (pixel_offset(&direct->output, at, y) + offset);
        engine->finish(&task, sums, 0, columns);
        for (int64_t i = 0, x = at.x; suspects && i < columns; i++, x += dilation)
            if (suspects >> i / plan->side & 1)
                tg_run_conv_on(direct, &again, at.image, (tg_span){y, y + 1}, (tg_span){x, x + 1});
    }
}

static tg_status run(const void *state, const tg_cpu_call *call)
{
    const winograd_plan *plan = state;
    const int64_t height = plan->direct->height, first = call->rows.begin, last = call->rows.end - 1;
    const int64_t grain = plan->direct->panels.engine->tile_pixels;
    const int64_t top = (first % height + plan->phase) / plan->span * plan->span;
    const int64_t bottom = tg_min(tg_round_up(last % height + 1 + plan->phase, plan->span), height + plan->phase);
    cursor at = {first / height, top - plan->phase, 0};
    int64_t left = ((last / height - at.image) * plan->tiles_down + count_tiles(bottom, plan->side, plan->dilation) -
                    count_tiles(top, plan->side, plan->dilation)) *
                   plan->tiles_across;
    for (int64_t blocks = tg_divide_up(left, plan->block_tiles), tiles; left > 0 && !tg_cpu_is_stopped(call);
         blocks--, left -= tiles) {
        tiles = tg_min(tg_round_up(tg_divide_up(left, blocks), grain), left);
        cursor next = at;
        for (int64_t i = 0; i < tiles; i++, advance(plan, &next, 1))
            transform_tile(
                plan, call->data[TG_CONV_INPUT], next,
                (tg_positions){(char *)call->scratch + plan->inputs_at + i * plan->tile_size, plan->inputs_stride});
        multiply_positions(plan, call, tiles);
        for (int64_t i = 0, count; i < tiles; i += count, advance(plan, &at, count)) {
            count = tg_min(tg_min(tiles - i, STRIP_TILES), tg_divide_up(plan->direct->width - at.x, plan->span));
            for (int64_t part = call->parts.begin; part < call->parts.end; part++)
                finish_strip(plan, call, part, at, i, count);
        }
    }
    return TG_OK;
}

/* Whether the transformed weights fit in int16, and every sum of products with unsigned bytes in the bits that are
 * left. */
static bool is_exact(const tg_view *weights, const void *data, int32_t side)
{
    enum { RUN = 256 };
    const int64_t *shape = weights->info.shape, *stride = weights->stride;
    const int64_t limit = (side == 2 ? INT32_MAX >> 2 : INT32_MAX >> 6) / UINT8_MAX;
    for (int64_t channel = 0; channel < shape[0]; channel++) {
        const int32_t zero_point = tg_zero_point_at(&weights->info, channel);
        const int64_t largest =
            tg_max(tg_type_max(weights->info.type) - zero_point, zero_point - tg_type_min(weights->info.type));
        if (side > 2 && largest > LARGEST_WEIGHT)
            return false;
        int64_t sum = 0, magnitude = 0;
        for (int64_t tap = 0; tap < 9 && 9 * shape[3] * largest > limit; tap++) {
            for (int64_t first = 0; first < shape[3]; first += RUN) {
                const int64_t offset =
                    channel * stride[0] + tap / 3 * stride[1] + tap % 3 * stride[2] + first * stride[3];
                const tg_weight_run part = {&weights->info, data,      channel,
                                            offset,         stride[3], tg_min(RUN, shape[3] - first)};
                int16_t values[RUN];
                tg_read_centred_weights(&part, values);
                for (int64_t i = 0; i < part.count; i++) {
                    sum += values[i];
                    magnitude += abs(values[i]);
                }
            }
        }
        if ((magnitude + llabs(sum)) / 2 > limit)
            return false;
    }
    return true;
}

static bool applies(const tg_gemm_engine *engine, const tg_cpu_request *request)
{
    const tg_step *step = request->step;
    const tg_window_axis *y = &step->conv.window.y, *x = &step->conv.window.x;
    const tg_view *input = &step->operands[TG_CONV_INPUT], *bias = &step->operands[TG_CONV_BIAS];
    return engine->winograd && step->primitive == TG_PRIM_CONV && step->conv.groups == 1 && y->size == 3 &&
           x->size == 3 && y->stride == 1 && x->stride == 1 && y->dilation == x->dilation &&
           y->dilation <= MOST_DILATION && input->info.type != TG_S8 &&
           input->info.shape[3] >= (int64_t)engine->lanes * engine->depth &&
           input->info.shape[3] % engine->depth == 0 &&
           tg_program_constant(request->program, &step->operands[TG_CONV_WEIGHTS]) &&
           (!tg_view_is_present(bias) || tg_program_constant(request->program, bias));
}

static double cycles_of(const tg_gemm_engine *engine, const tg_step *step, int32_t side)
{
    const int64_t *shape = tg_step_output(step)->info.shape;
    const int64_t words = step->operands[TG_CONV_INPUT].info.shape[3] / engine->depth;
    const int32_t dilation = step->conv.window.y.dilation;
    const double tiles =
        (double)(shape[0] * count_tiles(shape[1], side, dilation) * count_tiles(shape[2], side, dilation));
    const double vectors = (double)tg_divide_up(shape[3], engine->lanes), positions = (side + 2) * (side + 2);
    const double weights = positions * (double)words * vectors * engine->lanes * TG_WORD_SIZE;
    const double transforms = (engine->float_sums ? 3.2 : 4) * ((double)tg_divide_up(words, engine->lanes) + vectors);
    const double products = tiles * positions * vectors * ((double)words * engine->cycles + 1);
    return tg_cycles_with_weights(products, weights) + tiles * positions * transforms + 60 * positions;
}

int32_t tg_winograd_side(const tg_gemm_engine *engine, const tg_cpu_request *request, double rival)
{
    if (!applies(engine, request))
        return 0;
    const tg_step *step = request->step;
    const tg_view *weights = &step->operands[TG_CONV_WEIGHTS];
    for (int32_t side = cycles_of(engine, step, 2) < cycles_of(engine, step, 4) ? 2 : 4; side > 0; side -= 2)
        if (cycles_of(engine, step, side) < rival &&
            (engine->float_sums || is_exact(weights, tg_program_constant(request->program, weights), side)))
            return side;
    return 0;
}

/* An odd number of cache lines, so that the positions do not all fall in the same set. */
static ptrdiff_t spread(int64_t size)
{
    return (ptrdiff_t)((tg_divide_up(size, TG_ALIGNMENT) | 1) * TG_ALIGNMENT);
}

static tg_status transform_weights(const tg_cpu_request *request, winograd_plan *plan, tg_error *error)
{
    const tg_panels *panels = &plan->direct->panels;
    const int64_t format[] = {(intptr_t)panels->engine->winograd, plan->side, panels->halves};
    bool fresh;
    plan->weights.stride = spread(tg_panels_lanes(panels) * plan->tile_size);
    TG_ALLOCATED(plan->weights.stride <= TG_MAX_TENSOR_BYTES / plan->positions);
    plan->weights.data = tg_more_packed_weights(request, tg_hash(format, sizeof format),
                                                (size_t)(plan->positions * plan->weights.stride), &fresh);
    TG_ALLOCATED(plan->weights.data);
    for (int64_t part = 0; fresh && part < panels->count; part++) {
        const tg_panel panel = tg_panel_at(panels, 0, part);
        panels->engine->winograd->weights(
            plan->side, plan->direct->packed + tg_panels_size(panels, panel.lane), panels->words / 9 * panel.vectors,
            (tg_positions){plan->weights.data + panel.lane * plan->tile_size, plan->weights.stride});
    }
    return TG_OK;
}

/* Large weights come from memory once for each block, and want it large. */
static int64_t choose_block(const winograd_plan *plan, int64_t tiles)
{
    const tg_panels *panels = &plan->direct->panels;
    const int64_t grain = panels->engine->tile_pixels;
    const int64_t fit = BLOCK_SIZE / (plan->positions * (plan->tile_size + tg_panels_lanes(panels) * TG_WORD_SIZE));
    const int64_t least = plan->cold ? MOST_BLOCK_TILES : 2 * grain;
    return tg_min(tg_clamp(fit, least, MOST_BLOCK_TILES) / grain * grain, tg_round_up(tiles, grain));
}

tg_status tg_plan_winograd(const tg_gemm_engine *engine, const tg_cpu_request *request, int32_t side,
                           tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_tensor_info *input = &request->step->operands[TG_CONV_INPUT].info;
    const size_t pixel_size = (size_t)input->shape[3] * tg_type_size(input->type);
    winograd_plan *plan = TG_NEW(request->program->region, winograd_plan, 1);
    char *padding = tg_region_data(request->program->region, pixel_size);
    TG_ALLOCATED(plan && padding);
    memset(padding, engine->float_sums ? 0 : input->quant.zero_point, pixel_size);
    TG_TRY(tg_plan_conv(engine, request, true, kernel, error));

    const tg_conv_plan *direct = kernel->state;
    const tg_window_axis *window = &request->step->conv.window.y;
    const int64_t dilation = window->dilation;
    const int32_t phase = dilation == 1 && direct->height >= FEWEST_RAISED_ROWS ? request->row_lag % side : 0;
    *plan = (winograd_plan){.direct = direct,
                            .phase = phase,
                            .input_rows = tg_min(input->shape[1], direct->height + 2 * dilation - window->before),
                            .side = side,
                            .dilation = dilation,
                            .span = side * dilation,
                            .positions = (side + 2) * (side + 2),
                            .tiles_down = count_tiles(direct->height + phase, side, dilation),
                            .tiles_across = count_tiles(direct->width, side, dilation),
                            .channels = input->shape[3],
                            .tile_size = (ptrdiff_t)(input->shape[3] / engine->depth * TG_WORD_SIZE),
                            .padding = padding};
    TG_TRY(transform_weights(request, plan, error));
    plan->cold = plan->positions * plan->weights.stride > 2 * BLOCK_SIZE;
    plan->block_tiles = choose_block(plan, input->shape[0] * plan->tiles_down * plan->tiles_across);
    for (int32_t i = 0; i < plan->positions; i++)
        plan->patch_offsets[i] =
            window->dilation * (i / (side + 2) * direct->input.row + i % (side + 2) * direct->input.pixel);
    for (int32_t i = 0; i < MOST_BLOCK_TILES; i++)
        plan->tile_offsets[i] = i * plan->tile_size;

    plan->inputs_at = (ptrdiff_t)tg_round_up((int64_t)kernel->scratch_size, TG_ALIGNMENT);
    plan->inputs_stride = spread(plan->block_tiles * plan->tile_size);
    plan->sums_at = plan->inputs_at + plan->positions * plan->inputs_stride;
    plan->sums_stride = spread(plan->block_tiles * tg_panels_lanes(&direct->panels) * TG_WORD_SIZE);
    plan->rows_at = plan->sums_at + plan->positions * plan->sums_stride;
    const int64_t rows_size = (int64_t)STRIP_TILES * side * side * engine->most_vectors * engine->lanes * TG_WORD_SIZE;
    *kernel = (tg_cpu_kernel){.name = engine->float_sums ? "winograd_f32" : "winograd_q8",
                              .run = run,
                              .state = plan,
                              .rows = input->shape[0] * direct->height,
                              .parts = direct->panels.count,
                              .row_grain = (int32_t)plan->span,
                              .row_phase = phase,
                              .scratch_size = (size_t)(plan->rows_at + rows_size),
                              .cycles = cycles_of(engine, request->step, side)};
    return TG_OK;
}
