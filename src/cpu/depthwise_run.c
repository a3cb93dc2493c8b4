/* Cutting one call of the depthwise primitive into runs of strips.
 *
 * Most strips read and write in place. Where a strip's elements are not adjacent, or are partly padding, it goes
 * through scratch memory. So the loops only ever move whole vectors, and never touch a byte outside their operands. */
#include <string.h>

#include "cpu/depthwise.h"

/* Some rows of one image. */
typedef struct sweep {
    tg_strip_run run;
    char *scratch;
    const char *from; /* the first row that is read */
    char *to;
    int64_t from_stride, to_stride;
    tg_span pixels, strips; /* the first is all of a row, unless the step is turned */
} sweep;

/* Copies `size` bytes from each of several rows. */
typedef struct slab {
    char *to;
    const char *from;
    int64_t to_stride, from_stride, rows, size;
} slab;

/* In two pieces that may overlap, if one is not enough. */
static inline void copy_pieces(const slab *copy, size_t piece)
{
    const int64_t rest = copy->size - (int64_t)piece, to_stride = copy->to_stride, from_stride = copy->from_stride;
    char *to = copy->to;
    const char *from = copy->from;
    for (int64_t y = copy->rows; y > 0; y--, to += to_stride, from += from_stride) {
        memcpy(to, from, piece);
        if (rest)
            memcpy(to + rest, from + rest, piece);
    }
}

static void copy_slab(slab copy)
{
    for (; copy.size > 64; copy.size -= 64, copy.to += 64, copy.from += 64)
        copy_pieces(&(slab){copy.to, copy.from, copy.to_stride, copy.from_stride, copy.rows, 64}, 32);
    if (copy.size >= 32)
        copy_pieces(&copy, 32);
    else if (copy.size >= 16)
        copy_pieces(&copy, 16);
    else if (copy.size >= 8)
        copy_pieces(&copy, 8);
    else if (copy.size >= 4)
        copy_pieces(&copy, 4);
    else if (copy.size >= 2)
        copy_pieces(&copy, 2);
    else
        copy_pieces(&copy, 1);
}

static bool holds(tg_span span, int64_t index)
{
    return index >= span.begin && index < span.end;
}

/* The first output pixel after `x` where some column enters or leaves the padding. */
static int64_t next_change(const tg_depthwise *plan, int64_t x)
{
    int64_t change = tg_step_output(plan->step)->info.shape[2];
    for (const tg_span *inside = plan->inside; inside < plan->inside + plan->window_width; inside++)
        if (x < inside->end)
            change = tg_min(change, x < inside->begin ? inside->begin : inside->end);
    return change;
}

/* What a horizontal tap of output pixel `x` reads, or would read if it were not padding. */
static const char *tap_of(const sweep *state, int64_t tap, int64_t x)
{
    const tg_depthwise *plan = state->run.plan;
    const tg_window_axis *axis = &plan->step->conv.window.x;
    const int64_t offset = (x * axis->stride + tap * axis->dilation - axis->before) * plan->from_stride[2];
    return (const char *)((uintptr_t)state->from + (uintptr_t)offset);
}

/* Aims the run at the group that starts at pixel `group`, with the padding that pixel `x` has. */
static void aim(sweep *state, int64_t group, int64_t x)
{
    const tg_depthwise *plan = state->run.plan;
    for (int32_t tap = 0; tap < plan->window_width; tap++)
        state->run.columns[tap] = holds(plan->inside[tap], x)
                                      ? (tg_strip_column){tap_of(state, tap, group), state->from_stride, -1}
                                      : (tg_strip_column){(const char *)plan->padding, 0, 0};
    state->run.to = state->to + group * plan->to_stride[2];
    state->run.to_stride = state->to_stride;
}

/* The elements of one strip: `count` of them from a channel of output pixel `x` on, up to the pixel `last`. */
typedef struct extent {
    int64_t x, channel, count, last;
} extent;

static void gather(sweep *state, int32_t tap, extent strip)
{
    const tg_depthwise *plan = state->run.plan;
    const int64_t channels = tg_step_output(plan->step)->info.shape[3], element = plan->from_stride[3];
    const tg_span inside = plan->inside[tap];
    slab copy = {.to = state->scratch + plan->gathered_offset + tap * plan->column_size,
                 .to_stride = plan->loops->vector_bytes,
                 .from_stride = state->from_stride,
                 .rows = state->run.height};
    state->run.columns[tap] = (tg_strip_column){copy.to, copy.to_stride, 0};
    if (strip.x < inside.begin || strip.last >= inside.end || strip.count < plan->lanes)
        memset(copy.to, plan->padding[0], (size_t)(copy.rows * copy.to_stride));

    for (int64_t pixels; strip.count > 0; strip.x += pixels, strip.channel = 0) {
        const bool real = holds(inside, strip.x);
        pixels = real && plan->flat_input ? inside.end - strip.x : 1;
        const int64_t count = tg_min(pixels * channels - strip.channel, strip.count);
        copy.size = count * element;
        if (real) {
            copy.from = tap_of(state, tap, strip.x) + strip.channel * element;
            copy_slab(copy);
        }
        copy.to += copy.size;
        strip.count -= count;
    }
}

static void scatter(const sweep *state, extent strip)
{
    const tg_depthwise *plan = state->run.plan;
    const int64_t channels = tg_step_output(plan->step)->info.shape[3], element = plan->to_stride[3];
    slab copy = {.from = state->scratch + plan->results_offset,
                 .to_stride = state->to_stride,
                 .from_stride = plan->lanes * element,
                 .rows = state->run.rows,
                 .size = channels * element};
    for (int64_t x = strip.x; x <= strip.last; x++, copy.from += copy.size) {
        copy.to = state->to + x * plan->to_stride[2];
        copy_slab(copy);
    }
}

/* Runs a strip that cannot be done wholly in place. If its output is not flat, it is the only one of its group. */
static void run_apart(sweep *state, int64_t group, int64_t index)
{
    const tg_depthwise *plan = state->run.plan;
    const int64_t channels = tg_step_output(plan->step)->info.shape[3], start = tg_strip_start(plan, index);
    const int64_t count = tg_min(plan->lanes, plan->pixels * channels);
    const extent strip = {group + start / channels, start % channels, count, group + (start + count - 1) / channels};

    aim(state, group, strip.x);
    for (int32_t tap = 0; tap < plan->window_width; tap++) {
        const tg_span inside = plan->inside[tap];
        const bool in_place = plan->flat_input && strip.x >= inside.begin && strip.last < inside.end;
        if (!in_place && strip.x < inside.end && strip.last >= inside.begin)
            gather(state, tap, strip);
    }
    if (!plan->flat_output) {
        state->run.to = state->scratch + plan->results_offset;
        state->run.to_stride = plan->lanes * plan->to_stride[3];
    }
    state->run.groups = 1;
    state->run.strips = (tg_span){index, index + 1};
    plan->loop(&state->run);
    if (!plan->flat_output)
        scatter(state, strip);
}

/* Runs a group that meets the padding in more than one way, or is not flat, from one of its strips on. */
static void run_mixed_group(sweep *state, int64_t group, int64_t strip)
{
    const tg_depthwise *plan = state->run.plan;
    const int64_t channels = tg_step_output(plan->step)->info.shape[3];
    while (strip < plan->strips) {
        int64_t end = strip;
        if (plan->flat_input && plan->flat_output) {
            const int64_t x = group + tg_strip_start(plan, strip) / channels, alike = next_change(plan, x) - group;
            end = alike >= plan->pixels ? plan->strips : alike * channels / plan->lanes;
            if (end > strip)
                aim(state, group, x);
        }
        if (end > strip) {
            state->run.groups = 1;
            state->run.strips = (tg_span){strip, end};
            plan->loop(&state->run);
            strip = end;
        } else {
            run_apart(state, group, strip++);
        }
    }
}

static void sweep_across(sweep *state, const tg_cpu_call *call)
{
    const tg_depthwise *plan = state->run.plan;
    const int64_t *shape = tg_step_output(plan->step)->info.shape;
    for (int64_t x = state->pixels.begin; x < state->pixels.end && !tg_cpu_is_stopped(call);) {
        const int64_t alike = tg_min(next_change(plan, x), tg_min(plan->in_place_end, state->pixels.end)) - x;
        if (alike >= plan->pixels) {
            aim(state, x, x);
            state->run.groups = tg_min(alike / plan->pixels, plan->most_groups);
            state->run.strips = state->strips;
            plan->group_loop(&state->run);
            x += state->run.groups * plan->pixels;
        } else {
            /* The last group steps back to end with the row. */
            const int64_t group = tg_min(x, shape[2] - plan->pixels);
            run_mixed_group(state, group, group < x ? (x - group) * shape[3] / plan->lanes : 0);
            x = group + plan->pixels;
        }
    }
}

/* Computes `count` rows of an image from row `y` on, a phase apart. */
static void sweep_rows(sweep *state, const tg_cpu_call *call, int64_t image, int64_t y, int64_t count)
{
    const tg_depthwise *plan = state->run.plan;
    const tg_step *step = plan->step;
    const int64_t top = y * plan->stride - step->conv.window.y.before;
    const int64_t below = step->operands[TG_CONV_INPUT].info.shape[1] - top;
    const int64_t reach = (count - 1) * plan->stride + (int64_t)(plan->window_height - 1) * plan->dilation + 1;
    const int64_t skipped = top < 0 ? tg_divide_up(-top, plan->phases) : 0;
    const int64_t end = tg_min(reach, tg_divide_up(tg_max(below, 0), plan->phases));

    state->run.top = -skipped;
    state->run.height = tg_max(end - skipped, 0);
    state->run.rows = count;
    const int64_t first = state->run.height ? top + skipped * plan->phases : 0;
    state->from = call->data[TG_CONV_INPUT] + image * plan->from_stride[0] + first * plan->from_stride[1];
    state->to = call->data[step->input_count] + image * plan->to_stride[0] + y * plan->to_stride[1];
    sweep_across(state, call);
}

/* Cuts some rows of an image into strips of about equal length. */
static void sweep_down(sweep *state, const tg_cpu_call *call, int64_t image, tg_span rows)
{
    const tg_depthwise *plan = state->run.plan;
    for (int64_t y = rows.begin, count; y < rows.end; y += count) {
        count = tg_divide_up(rows.end - y, tg_divide_up(rows.end - y, plan->longest_strip * plan->phases));
        for (int64_t phase = 0; phase < tg_min(plan->phases, count); phase++)
            sweep_rows(state, call, image, y + phase, tg_divide_up(count - phase, plan->phases));
    }
}

tg_status tg_run_depthwise(const void *state, const tg_cpu_call *call)
{
    const tg_depthwise *plan = state;
    const tg_step *step = plan->step;
    char *scratch = call->scratch;
    sweep rows = {
        .run = {.plan = plan,
                .weights = plan->weights,
                .columns = call->scratch,
                .taps = (tg_strip_column *)(scratch + plan->taps_offset)},
        .scratch = scratch,
        .from_stride = plan->from_stride[1] * plan->phases,
        .to_stride = plan->to_stride[1] * plan->phases,
        .strips = {call->parts.begin * plan->part_strips,
                   call->parts.end == plan->parts ? plan->strips : call->parts.end * plan->part_strips},
    };
    if (!plan->weights) {
        const bool biased = step->input_count > TG_CONV_BIAS && tg_view_is_present(&step->operands[TG_CONV_BIAS]);
        tg_pack_depthwise(plan, call->data[TG_CONV_WEIGHTS], biased ? call->data[TG_CONV_BIAS] : NULL, rows.strips,
                          scratch + plan->weights_offset);
        rows.run.weights = scratch + plan->weights_offset;
    }

    const int64_t *shape = tg_step_output(step)->info.shape, height = shape[plan->turned ? 2 : 1];
    for (int64_t image = call->rows.begin / height; image * height < call->rows.end; image++) {
        const tg_span wanted = {tg_max(call->rows.begin - image * height, 0),
                                tg_min(call->rows.end - image * height, height)};
        rows.pixels = plan->turned ? wanted : (tg_span){0, shape[2]};
        sweep_down(&rows, call, image, plan->turned ? (tg_span){0, shape[1]} : wanted);
    }
    return TG_OK;
}
