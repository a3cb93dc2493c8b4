#include "cpu/conv.h"

#include "cpu/unit.h"
#include "cpu/weights.h"

enum {
    BLOCK_GRAIN = 24,         /* pixels that make whole tiles of most shapes */
    FEWEST_BLOCK_PIXELS = 96, /* that repay fetching the weights from memory */
};

/* In bytes. A block reads and writes a small amount where the weights fit beside it in the first cache. */
enum { SMALL_BLOCK = 16 << 10, LARGE_BLOCK = 128 << 10, MOST_WARM_WEIGHTS = 64 << 10, FRESH_PANELS_SIZE = 128 << 10 };

static tg_image_strides strides_of(const tg_view *view, bool matrices)
{
    const int64_t first = tg_byte_stride(view, 0), second = tg_byte_stride(view, 1);
    return (tg_image_strides){.stack = (ptrdiff_t)first,
                              .image = matrices ? (ptrdiff_t)second : 0,
                              .row = matrices ? 0 : (ptrdiff_t)second,
                              .pixel = (ptrdiff_t)tg_byte_stride(view, 2)};
}

/* The same pixels as one row, if they are evenly spaced. */
static bool join_pixels(const tg_view *view, tg_view *row)
{
    const int64_t *shape = view->info.shape;
    return tg_view_reshape(view, 4, (int64_t[]){1, 1, shape[0] * shape[1] * shape[2], shape[3]}, row);
}

static bool rows_are_joined(const tg_view *view)
{
    return view->info.shape[1] == 1 || view->stride[1] == view->info.shape[2] * view->stride[2];
}

/* A step as a conv over a stack of images. */
typedef struct problem {
    tg_view input, weights, addend, output;
    tg_window window;
    int64_t groups, images;
} problem;

static bool is_pointwise(const tg_window_axis *axis, int64_t inputs, int64_t outputs)
{
    return axis->size == 1 && axis->before == 0 && inputs == outputs && (axis->stride == 1 || outputs == 1);
}

static problem lay_out_conv(const tg_cpu_request *request, tg_conv_plan *plan)
{
    const tg_step *step = request->step;
    const tg_view *output = tg_step_output(step);
    problem conv = {.input = step->operands[TG_CONV_INPUT],
                    .weights = step->operands[TG_CONV_WEIGHTS],
                    .addend = step->input_count > TG_CONV_ADDEND ? step->operands[TG_CONV_ADDEND] : *output,
                    .output = *output,
                    .window = step->conv.window,
                    .groups = step->conv.groups};
    const int64_t *from = conv.input.info.shape, *to = output->info.shape;
    problem joined = conv;
    if (is_pointwise(&conv.window.y, from[1], to[1]) && is_pointwise(&conv.window.x, from[2], to[2]) &&
        join_pixels(&conv.input, &joined.input) && join_pixels(&conv.addend, &joined.addend) &&
        join_pixels(output, &joined.output)) {
        plan->row_pixels = request->image_rows ? to[2] : 1;
        conv = joined;
        conv.window = (tg_window){TG_ONE_TAP, TG_ONE_TAP};
    } else if (to[2] == 1 && from[2] == 1 && is_pointwise(&conv.window.x, 1, 1)) {
        /* A column of pixels is better walked as a row. */
        static const int32_t turned[] = {0, 2, 1, 3};
        tg_view *views[] = {&conv.input, &conv.weights, &conv.addend, &conv.output};
        for (size_t i = 0; i < TG_COUNT(views); i++)
            *views[i] = tg_view_permute(views[i], turned);
        conv.window = (tg_window){TG_ONE_TAP, conv.window.y};
        plan->row_pixels = 1;
    } else if (to[1] == 1 && !request->image_rows) {
        plan->row_pixels = 1;
    }
    conv.images = conv.output.info.shape[0];
    plan->stack_size = 1;
    plan->height = conv.output.info.shape[1];
    plan->input = strides_of(&conv.input, false);
    plan->addend = strides_of(&conv.addend, false);
    plan->output = strides_of(&conv.output, false);
    plan->joined_rows = rows_are_joined(&conv.output) && rows_are_joined(&conv.addend);
    return conv;
}

static problem lay_out_matmul(const tg_step *step, tg_conv_plan *plan)
{
    const tg_view *input = &step->operands[TG_CONV_INPUT], *weights = &step->operands[TG_CONV_WEIGHTS];
    const int64_t *shape = input->info.shape;
    problem conv = {.input = tg_view_slice(input, 1, 0, 1, 1),
                    .weights = tg_product_weights(step),
                    .output = *tg_step_output(step),
                    .window = {TG_ONE_TAP, TG_ONE_TAP},
                    .groups = 1,
                    .images = shape[0] * shape[1]};
    plan->stack_size = shape[1];
    plan->height = plan->row_pixels = 1;
    plan->input = strides_of(input, true);
    plan->weights = strides_of(weights, true);
    plan->output = strides_of(&conv.output, true);
    plan->joined_rows = true;
    return conv;
}

static bool reads_padding(const tg_window_axis *axis, int64_t inputs, int64_t outputs)
{
    return axis->before > 0 || (outputs - 1) * axis->stride + (int64_t)(axis->size - 1) * axis->dilation >= inputs;
}

static void choose_blocks(tg_conv_plan *plan, const problem *conv, const tg_gemm_engine *engine)
{
    const int64_t *kernel = conv->weights.info.shape;
    const int64_t value_size = TG_WORD_SIZE / engine->depth;
    const int64_t weights = tg_tensor_elements(&conv->weights.info) * value_size;
    const int64_t read = conv->input.info.shape[3] * value_size * tg_min(conv->window.y.stride, kernel[1]) *
                         tg_min(conv->window.x.stride, kernel[2]);
    const int64_t written = kernel[0] * (int64_t)tg_type_size(plan->format.type);
    int64_t pixels = SMALL_BLOCK / (read + written);
    if (tg_has_matrices(engine))
        pixels = tg_max(2 * LARGE_BLOCK / (read + written), 2 * FEWEST_BLOCK_PIXELS);
    else if (weights > SMALL_BLOCK)
        pixels = tg_max(LARGE_BLOCK / (read + written), FEWEST_BLOCK_PIXELS);
    const int64_t grain = tg_has_matrices(engine) ? 2 * engine->tile_pixels : BLOCK_GRAIN;
    pixels = tg_clamp(pixels / grain, 2, 20) * grain;

    /* A row that is a little too long stays whole, and a tall window shares what it stages among several rows. */
    plan->block_columns = plan->width <= 2 * pixels ? plan->width : pixels;
    plan->block_rows = 1;
    if (plan->block_columns == plan->width)
        plan->block_rows = tg_min(tg_max(pixels / plan->width, tg_min(kernel[1], 4)), plan->height);
}

/* Decides how the input is read, and builds the tables of offsets. */
static tg_status plan_reads(const tg_program *program, tg_conv_plan *plan, const problem *conv,
                            const tg_gemm_engine *engine, tg_error *error)
{
    const tg_window *window = &conv->window;
    const int64_t *shape = conv->input.info.shape, depth = conv->weights.info.shape[3];
    const int64_t value_size = TG_WORD_SIZE / engine->depth;
    const int32_t adjacent = tg_adjacent_taps(&window->x, conv->groups);
    int32_t taps = plan->input.pixel == depth * value_size ? adjacent : 1;
    /* The last word of a segment may reach past it, and the matrix units want evenly spaced pixels. */
    const bool matrices = tg_has_matrices(engine);
    const bool slack = matrices && program->buffers[conv->input.buffer].kind == TG_BUFFER_ARENA;
    plan->staged = engine->convert || (!slack && taps * depth % ((int64_t)engine->depth * engine->word_grain)) ||
                   (matrices && plan->height > 1) || reads_padding(&window->y, shape[1], plan->height) ||
                   reads_padding(&window->x, shape[2], plan->width);

    ptrdiff_t row_step = plan->input.row * window->y.stride, column_step = plan->input.pixel * window->x.stride;
    ptrdiff_t tap_down = plan->input.row * window->y.dilation, tap_across = plan->input.pixel * window->x.dilation;
    plan->input_row_step = row_step;
    plan->input_column_step = column_step;
    if (plan->staged) {
        const tg_staging *staging = &plan->staging;
        plan->staging = tg_staging_of(engine, &conv->input, window, plan->block_rows, plan->block_columns);
        TG_ALLOCATED(staging->size <= TG_MAX_TENSOR_BYTES);
        taps = staging->x.by_taps || staging->gap ? 1 : adjacent;
        row_step = (ptrdiff_t)staging->y.output_step * staging->row_size;
        column_step = (ptrdiff_t)staging->x.output_step * staging->pixel_size;
        tap_down = (ptrdiff_t)staging->y.tap_step * staging->row_size;
        tap_across = (ptrdiff_t)staging->x.tap_step * staging->pixel_size;
    }
    plan->group_step = (ptrdiff_t)(depth * value_size);
    plan->panels = tg_panels_of(engine, &conv->weights, conv->groups, taps,
                                plan->height * plan->width == 1 && !tg_has_matrices(engine));

    ptrdiff_t *pixels = TG_NEW(program->region, ptrdiff_t, (size_t)(plan->block_rows * plan->block_columns));
    ptrdiff_t *segments = TG_NEW(program->region, ptrdiff_t, (size_t)plan->panels.segments);
    TG_ALLOCATED(pixels && segments);
    plan->pixel_offsets = pixels;
    plan->segment_offsets = segments;
    for (ptrdiff_t y = 0; y < plan->block_rows; y++)
        for (ptrdiff_t x = 0; x < plan->block_columns; x++)
            *pixels++ = y * row_step + x * column_step;
    for (ptrdiff_t y = 0; y < window->y.size; y++)
        for (ptrdiff_t x = 0; x < window->x.size; x += taps)
            *segments++ = y * tap_down + x * tap_across;
    return TG_OK;
}

/* Packs constant weights, unless another plan has. Each lane's sum follows them. */
static tg_status pack_constants(const tg_cpu_request *request, tg_conv_plan *plan, const char *weights, tg_error *error)
{
    const tg_panels *panels = &plan->panels;
    const int64_t lanes = tg_panels_lanes(panels), size = tg_panels_size(panels, lanes);
    const int64_t format[] = {(intptr_t)panels->engine, panels->groups, panels->width, panels->segment_taps,
                              panels->halves};
    TG_ALLOCATED(size <= TG_MAX_TENSOR_BYTES);
    bool fresh;
    char *packed =
        tg_packed_weights(request, tg_hash(format, sizeof format), (size_t)(size + lanes * TG_WORD_SIZE), &fresh);
    TG_ALLOCATED(packed);
    int32_t *sums = (int32_t *)(packed + size);
    for (int64_t part = 0; fresh && part < panels->groups * panels->count; part++) {
        const tg_panel panel = tg_panel_at(panels, part / panels->count, part % panels->count);
        tg_pack_panel(panels, &panel, weights, packed + tg_panels_size(panels, panel.lane), sums + panel.lane);
    }
    plan->packed = packed;
    plan->cold = size > MOST_WARM_WEIGHTS;
    plan->sums = sums;
    return TG_OK;
}

static tg_status plan_channels(const tg_cpu_request *request, tg_conv_plan *plan, const problem *conv, tg_error *error)
{
    const tg_step *step = request->step;
    const tg_panels *panels = &plan->panels;
    const tg_view *bias = &step->operands[TG_CONV_BIAS];
    const char *weights = tg_program_constant(request->program, &step->operands[TG_CONV_WEIGHTS]);
    const void *bias_data = tg_program_constant(request->program, bias);
    plan->input_zero_point = tg_staged_zero_point(panels->engine, &conv->input);
    plan->weight_zero_point = (uint8_t)tg_panels_zero_point(panels);
    plan->term_factor = -tg_panels_zero_point_left(panels);
    if (weights &&
        tg_view_distinct_elements(&step->operands[TG_CONV_WEIGHTS]) == tg_view_distinct_elements(&conv->weights))
        TG_TRY(pack_constants(request, plan, weights, error));

    const size_t lanes = (size_t)tg_panels_lanes(panels);
    const bool has_starts = plan->packed && (bias_data || !tg_view_is_present(bias));
    int32_t *starts = has_starts ? tg_region_data(request->program->region, lanes * TG_WORD_SIZE) : NULL;
    float *multipliers =
        panels->engine->float_sums ? NULL : tg_region_data(request->program->region, lanes * sizeof(float));
    TG_ALLOCATED((starts || !has_starts) && (multipliers || panels->engine->float_sums));
    for (int64_t part = 0; (starts || multipliers) && part < panels->groups * panels->count; part++) {
        const tg_panel panel = tg_panel_at(panels, part / panels->count, part % panels->count);
        if (starts)
            tg_start_panel(panels, &panel, bias, bias_data, plan->input_zero_point, plan->sums + panel.lane,
                           starts + panel.lane);
        for (int32_t i = 0; multipliers && i < panel.vectors * panels->engine->lanes; i++)
            multipliers[panel.lane + i] = i < panel.channels ? tg_conv_multiplier(step, panel.channel + i) : 0;
    }
    plan->starts = starts;
    plan->multipliers = multipliers;
    return TG_OK;
}

static int64_t plan_scratch(tg_conv_plan *plan)
{
    const tg_panels *panels = &plan->panels;
    int64_t size = plan->staged ? tg_round_up(plan->staging.size, TG_ALIGNMENT) : 0;
    plan->terms_at = size;
    if (plan->term_factor)
        size += tg_round_up(plan->block_rows * plan->block_columns + TG_MOST_LANES, TG_MOST_LANES) * TG_WORD_SIZE;
    if (plan->starts)
        return size;

    const int64_t widest = tg_max(panels->width, panels->engine->most_vectors) * panels->engine->lanes;
    plan->fresh_panels =
        tg_clamp(FRESH_PANELS_SIZE / tg_panels_size(panels, widest), 1, panels->groups * panels->count);
    plan->starts_at = size;
    plan->packed_at = size + tg_round_up(plan->fresh_panels * widest * TG_WORD_SIZE, TG_ALIGNMENT);
    return plan->packed_at + (plan->packed ? 0 : tg_panels_size(panels, plan->fresh_panels * widest));
}

tg_status tg_plan_conv(const tg_gemm_engine *engine, const tg_cpu_request *request, bool for_winograd,
                       tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_step *step = request->step;
    tg_conv_plan *plan = TG_NEW(request->program->region, tg_conv_plan, 1);
    TG_ALLOCATED(plan);
    plan->step = step;
    plan->format = tg_cpu_output_of(step);
    const problem conv = step->primitive == TG_PRIM_MATMUL ? lay_out_matmul(step, plan) : lay_out_conv(request, plan);
    plan->width = conv.output.info.shape[2];
    if (for_winograd)
        plan->block_rows = plan->block_columns = 1;
    else
        choose_blocks(plan, &conv, engine);
    TG_TRY(plan_reads(request->program, plan, &conv, engine, error));
    if (!for_winograd && tg_program_constant(request->program, &step->operands[TG_CONV_WEIGHTS]))
        tg_consider_folding(&plan->panels, plan->panels.segments, plan->panels.segment_words);
    else if (for_winograd && plan->panels.words % 18 == 0)
        tg_consider_folding(&plan->panels, 1, plan->panels.words / 9); /* Winograd's method takes one tap at a time */
    TG_TRY(plan_channels(request, plan, &conv, error));

    const tg_panels *panels = &plan->panels;
    const int64_t pixels = conv.images * plan->height * plan->width;
    const bool by_pixels = plan->row_pixels == 1 && !request->image_rows;
    *kernel = (tg_cpu_kernel){.name = engine->name,
                              .run = tg_run_conv,
                              .state = plan,
                              .rows = pixels / (plan->row_pixels ? plan->row_pixels : plan->width),
                              .parts = panels->groups * panels->count,
                              .row_grain = by_pixels && conv.images == 1 ? engine->tile_pixels : 1,
                              .scratch_size = (size_t)plan_scratch(plan),
                              .cycles = (double)pixels * tg_panels_cycles(panels, 0)};
    return TG_OK;
}
