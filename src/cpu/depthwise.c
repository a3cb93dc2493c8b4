/* Planning the depthwise primitive: which loop runs it, and how its rows are cut into strips. */
#include "cpu/depthwise.h"

#include <string.h>

enum {
    MOST_GROUP_STRIPS = 24, /* of a group of several pixels, whose weights should stay in the first cache */
    MOST_IDLE_PIXELS = 4,   /* gathering is slower than leaving lanes idle, unless a vector holds more pixels */
    PART_CHANNELS = 64,
    CONFLICTING_STRIDE = 1024, /* rows that are a multiple of this apart compete for a few sets of the first cache */
    SHORT_ROW = 16,            /* in pixels; too few to repay turning */
    LONG_ROW = 16 << 10,       /* the scheduler hands these out only a few at a time */
};

/* How many signed bytes it can take to add up to a centred weight. */
static int32_t layers_of(const tg_tensor_info *weights)
{
    int32_t layers = 1;
    for (int64_t channel = 0; channel < (weights->quant.zero_points ? weights->shape[0] : 1); channel++) {
        const int64_t highest = tg_type_max(weights->type) - tg_zero_point_at(weights, channel);
        layers = (int32_t)tg_max(layers, highest == INT8_MAX ? 1 : highest > 2 * INT8_MAX ? 3 : 2);
    }
    return layers;
}

/* Whether no window reaches into the padding of an axis by more than half. */
static bool is_half_padded(const tg_step *step, int32_t axis)
{
    const tg_window_axis *window = axis == 1 ? &step->conv.window.y : &step->conv.window.x;
    const int64_t half = (int64_t)window->size / 2 * window->dilation;
    const int64_t last_middle = (tg_step_output(step)->info.shape[axis] - 1) * window->stride + half - window->before;
    return window->before <= half && last_middle < step->operands[TG_CONV_INPUT].info.shape[axis];
}

/* The loop for a step's square window, with strips along an axis; or NULL. */
static tg_strip_loop *square_loop(const tg_depthwise_loops *loops, const tg_step *step, int32_t axis)
{
    const tg_window *window = &step->conv.window;
    const tg_window_axis *along = axis == 1 ? &window->y : &window->x;
    const int32_t size = along->size;
    if (window->y.size != window->x.size || (size != 3 && size != 5 && size != 7) || !is_half_padded(step, axis))
        return NULL;
    return along->stride == 1 || (along->stride == 2 && along->dilation == 1)
               ? loops->square[size / 2 - 1][along->stride - 1]
               : NULL;
}

static void choose_loop(tg_depthwise *plan)
{
    const tg_depthwise_loops *loops = plan->loops;
    const tg_window_axis *y = &plan->step->conv.window.y;
    plan->window_height = y->size;
    plan->window_width = plan->step->conv.window.x.size;
    plan->phases = y->stride == 1 ? y->dilation : 1;
    plan->stride = y->stride;
    plan->dilation = y->stride == 1 ? 1 : y->dilation;
    plan->layers = loops->depth == 4 ? layers_of(&plan->step->operands[TG_CONV_WEIGHTS].info) : 1;

    if (plan->layers <= 2 && plan->from_stride[3] == plan->to_stride[3])
        plan->loop = square_loop(loops, plan->step, 1);
    plan->square = plan->loop != NULL;
    if (!plan->square)
        plan->loop = loops->any;
    plan->longest_strip = plan->square ? loops->longest_strip : TG_LONGEST_STRIP;
    plan->terms = plan->square ? tg_square_terms(y->size, loops->depth)
                               : tg_divide_up((int64_t)y->size * plan->window_width, loops->depth);
    const int64_t vectors = loops->depth == 1 ? 1 + plan->terms : TG_STRIP_TERMS + 4 * plan->terms * plan->layers;
    plan->strip_size = vectors * loops->vector_bytes;
}

/* Roughly what a row costs in groups of so many pixels, counted in strips. */
static double row_cost(const tg_depthwise *plan, int64_t pixels)
{
    const int64_t *shape = tg_step_output(plan->step)->info.shape;
    const int64_t strips = tg_divide_up(pixels * shape[3], plan->lanes);
    const int64_t count = shape[2] / pixels * strips + tg_divide_up(shape[2] % pixels * shape[3], plan->lanes);
    const double misaligned = pixels * shape[3] % plan->lanes ? 1.08 : 1;
    const double gathers = pixels > 1 ? plan->window_width - 1 : 0;
    return (double)count * misaligned + gathers + 0.3 * (double)strips;
}

static int64_t cheapest_group(const tg_depthwise *plan)
{
    const int64_t *shape = tg_step_output(plan->step)->info.shape, channels = shape[3];
    const int64_t most = tg_min(shape[2], MOST_GROUP_STRIPS * plan->lanes / channels);
    int64_t best = tg_divide_up(plan->lanes, channels);
    for (int64_t pixels = best + 1; pixels <= most && best * channels % plan->lanes; pixels++)
        if (row_cost(plan, pixels) < row_cost(plan, best))
            best = pixels;
    return best;
}

/* The first output whose tap reads input `position` or a later one. */
static int64_t first_to_reach(const tg_window_axis *axis, int64_t tap, int64_t position)
{
    return tg_divide_up(tg_max(position + axis->before - tap * axis->dilation, 0), axis->stride);
}

/* Whether a tap of `pixels` outputs is every other pixel of two vectors. */
static bool alternates(const tg_depthwise *plan)
{
    const tg_depthwise_loops *loops = plan->loops;
    return loops->alternate && plan->loop == loops->square[0][1] && plan->step->conv.window.x.stride == 2 &&
           plan->from_stride[2] >= loops->narrowest_alternate &&
           plan->pixels * plan->from_stride[2] == loops->vector_bytes;
}

/* A pixel that is narrower than a vector can still be a strip, if the lanes that are over fall on later pixels of the
 * same row: those are written afterwards. This is how many pixels have such room. */
static int64_t pixels_with_room(const tg_depthwise *plan)
{
    const tg_window_axis *x = &plan->step->conv.window.x;
    const int64_t *shape = tg_step_output(plan->step)->info.shape, over = tg_divide_up(plan->lanes, shape[3]) - 1;
    const int64_t width = plan->step->operands[TG_CONV_INPUT].info.shape[2];
    return tg_min(shape[2] - over, first_to_reach(x, x->size - 1, width - over));
}

static void choose_groups(tg_depthwise *plan)
{
    const int64_t *shape = tg_step_output(plan->step)->info.shape, channels = shape[3];
    const int32_t stride = plan->step->conv.window.x.stride;
    const bool dense_input = plan->from_stride[2] == channels * plan->from_stride[3];
    const bool dense_output = plan->to_stride[2] == channels * plan->to_stride[3];

    plan->pixels = tg_clamp(plan->lanes / channels, 1, shape[2]);
    plan->group_loop = plan->loop;
    plan->in_place_end = shape[2];
    if (dense_input && dense_output && stride == 1 && shape[2] * channels >= plan->lanes) {
        plan->pixels = cheapest_group(plan);
    } else if (channels < plan->lanes) {
        plan->in_place_end = 0;
        if (dense_input && dense_output && alternates(plan)) {
            plan->group_loop = plan->loops->alternate;
            plan->in_place_end = shape[2];
        } else if (dense_input && dense_output && stride > 1 && plan->pixels <= MOST_IDLE_PIXELS) {
            plan->pixels = 1;
            plan->in_place_end = pixels_with_room(plan);
        }
    }

    const int64_t elements = plan->pixels * channels;
    plan->strips = tg_divide_up(elements, plan->lanes);
    plan->last_offset = tg_max(elements - plan->lanes, 0) * plan->from_stride[3];
    plan->from_group = plan->pixels * stride * plan->from_stride[2];
    plan->to_group = plan->pixels * plan->to_stride[2];
    plan->flat_input = elements >= plan->lanes && (plan->pixels == 1 || (dense_input && stride == 1));
    plan->flat_output = elements >= plan->lanes && (plan->pixels == 1 || dense_output);

    /* The last part takes what is over, so that strips that overlap stay on one thread. */
    plan->part_strips = PART_CHANNELS / plan->lanes;
    plan->parts = plan->pixels == 1 ? tg_max(channels / PART_CHANNELS, 1) : 1;
}

/* Returns the size of it all. */
static int64_t lay_out_scratch(tg_depthwise *plan)
{
    const int64_t vector = plan->loops->vector_bytes, column = sizeof(tg_strip_column);
    const int64_t reach = (int64_t)(plan->window_height - 1) * plan->dilation + 1;
    const int64_t rows = (TG_LONGEST_STRIP - 1) * (int64_t)plan->stride + reach;
    const bool gathers = plan->pixels > 1 || !plan->flat_input;
    plan->column_size = gathers ? tg_min(rows, plan->step->operands[TG_CONV_INPUT].info.shape[1]) * vector : 0;

    plan->taps_offset = plan->window_width * column;
    plan->results_offset = tg_round_up(plan->taps_offset + plan->terms * plan->loops->depth * column, TG_ALIGNMENT);
    plan->gathered_offset = plan->results_offset + TG_LONGEST_STRIP * plan->lanes * plan->to_stride[3];
    plan->weights_offset =
        tg_saturating_add(plan->gathered_offset, tg_saturating_multiply(plan->window_width, plan->column_size));
    return tg_saturating_add(plan->weights_offset,
                             plan->weights ? 0 : tg_saturating_multiply(plan->strips, plan->strip_size));
}

static const char *name_of(const tg_depthwise *plan)
{
    static const char *const names[2][4] = {
        {"depthwise_f32", "depthwise_f32_3x3", "depthwise_f32_5x5", "depthwise_f32_7x7"},
        {"depthwise_q8", "depthwise_q8_3x3", "depthwise_q8_5x5", "depthwise_q8_7x7"},
    };
    return names[plan->loops->depth > 1][plan->square ? plan->window_width / 2 : 0];
}

/* Floats have too little arithmetic to hide short strips or misses in the first cache. Strips along the rows have
 * neither. */
static bool is_better_turned(const tg_depthwise_loops *loops, const tg_step *step)
{
    const tg_view *input = &step->operands[TG_CONV_INPUT];
    const int64_t row_size = tg_byte_stride(input, 1);
    return input->info.type == TG_F32 && input->info.shape[3] * (int64_t)sizeof(float) % loops->vector_bytes == 0 &&
           (row_size % CONFLICTING_STRIDE == 0 || row_size >= LONG_ROW) && input->info.shape[2] >= SHORT_ROW &&
           step->conv.window.x.dilation == 1 && square_loop(loops, step, 2);
}

/* A copy of a step with its rows and columns swapped, or NULL. */
static const tg_step *turn(const tg_step *step, tg_region *region)
{
    tg_step *turned = tg_region_copy(region, step, sizeof *step);
    tg_view *operands = tg_region_copy(region, step->operands, (size_t)(step->input_count + 1) * sizeof *operands);
    if (!turned || !operands)
        return NULL;
    for (int32_t i = 0; i <= step->input_count; i++)
        if (operands[i].info.rank == 4)
            operands[i] = tg_view_permute(&operands[i], (int32_t[]){0, 2, 1, 3});
    turned->operands = operands;
    turned->conv.window = (tg_window){step->conv.window.x, step->conv.window.y};
    return turned;
}

tg_status tg_plan_depthwise(const tg_depthwise_loops *loops, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                            tg_error *error)
{
    const bool turned = is_better_turned(loops, request->step);
    const tg_step *step = turned ? turn(request->step, request->program->region) : request->step;
    TG_ALLOCATED(step);
    const tg_view *input = &step->operands[TG_CONV_INPUT], *output = tg_step_output(step);
    const tg_window_axis *x = &step->conv.window.x;
    const int64_t *shape = output->info.shape;
    tg_depthwise *plan = TG_NEW(request->program->region, tg_depthwise, 1);
    tg_span *inside = TG_NEW(request->program->region, tg_span, (size_t)x->size);
    TG_ALLOCATED(plan && inside);

    *plan = (tg_depthwise){
        .output = tg_cpu_output_of(step), .step = step, .turned = turned, .loops = loops, .inside = inside};
    if (loops->depth > 1)
        memset(plan->padding, input->info.quant.zero_point, sizeof plan->padding);
    for (int32_t axis = 0; axis < 4; axis++) {
        plan->from_stride[axis] = axis < 3 ? tg_byte_stride(input, axis) : (int64_t)tg_type_size(input->info.type);
        plan->to_stride[axis] = axis < 3 ? tg_byte_stride(output, axis) : (int64_t)tg_type_size(output->info.type);
    }
    for (int32_t tap = 0; tap < x->size; tap++)
        inside[tap] = (tg_span){first_to_reach(x, tap, 0), first_to_reach(x, tap, input->info.shape[2])};
    plan->lanes = loops->vector_bytes / plan->from_stride[3];
    choose_loop(plan);
    choose_groups(plan);
    plan->most_groups = tg_cpu_windows_at_once(plan->terms * plan->strips);
    TG_TRY(tg_share_depthwise_weights(plan, request, error));

    const int64_t scratch_size = lay_out_scratch(plan);
    TG_ALLOCATED(scratch_size < PTRDIFF_MAX);
    const double vectors = (double)tg_tensor_elements(&output->info) / (double)plan->lanes;
    *kernel = (tg_cpu_kernel){
        .name = name_of(plan),
        .run = tg_run_depthwise,
        .state = plan,
        .rows = shape[0] * shape[turned ? 2 : 1],
        .parts = plan->parts,
        .scratch_size = (size_t)scratch_size,
        .cycles = vectors * (loops->depth == 1 ? 2 + 0.6 * (double)plan->terms : 5 + 3.0 * (double)plan->terms),
    };
    return TG_OK;
}
