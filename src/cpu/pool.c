/* The pool primitive. It cuts each output row into runs of pixels whose windows meet the padding alike. */
#include "cpu/fold.h"
#include "cpu/mover.h"
#include "cpu/scalars.h"

enum { PART_CHANNELS = 256, SCRATCH_FLOATS = 2048, SCRATCH_BYTES = (SCRATCH_FLOATS + TG_WIDEST_VECTOR) * 4 };

typedef struct pool_plan {
    const tg_cpu_unit *unit;
    const tg_step *step;
    tg_fold fold; /* all that does not depend on the position */
    tg_coding coding;
    bool exact;  /* whether sums need 64 bits */
    bool direct; /* whether the fold stores to the output itself */
    int64_t from_stride[4], to_stride[4];
    tg_span interior; /* the outputs whose windows lie inside the input's width */
    int64_t longest_run;
    bool flat;     /* whether the channels are so few that the interior is best folded at every position, as one row */
    tg_mover keep; /* then takes the results that the stride calls for */
    tg_max_row small; /* has a side if this is a max pool that needs no fold */
} pool_plan;

/* The taps of one output along one axis. */
typedef struct taps {
    int64_t first; /* the input that the first one inside reads */
    int64_t count; /* those inside the input */
    int64_t cells;
} taps;

/* How many taps, from one at `start` on, come before `end`. */
static int64_t taps_before(const tg_window_axis *axis, int64_t start, int64_t end)
{
    const int64_t distance = tg_max(end - start, 0);
    return tg_min(axis->dilation == 1 ? distance : tg_divide_up(distance, axis->dilation), axis->size);
}

static taps taps_of(const tg_pool_step *pool, const tg_window_axis *axis, int64_t output, int64_t size)
{
    const int64_t start = output * axis->stride - axis->before, skipped = taps_before(axis, start, 0);
    const int64_t count = taps_before(axis, start, size) - skipped;
    return (taps){count ? start + skipped * axis->dilation : 0, count,
                  pool->count_padding ? taps_before(axis, start, size + axis->after) : count};
}

static void pool_exactly(const pool_plan *plan, const tg_fold *fold, char *to, const char *from)
{
    for (int64_t x = 0; x < fold->count; x++) {
        for (int64_t first = 0; first < fold->width; first += TG_EXACT_WIDTH) {
            int64_t sums[TG_EXACT_WIDTH];
            tg_fold part = *fold;
            part.width = tg_min(TG_EXACT_WIDTH, fold->width - first);
            tg_fold_exactly(&part, sums, from + x * fold->from_stride + first * plan->from_stride[3]);
            for (int64_t i = 0; i < part.width; i++) {
                const float value =
                    fold->output == TG_FOLD_TO_ROOT ? sqrtf((float)sums[i] / fold->divisor) : (float)sums[i];
                tg_store_float(&plan->coding, to + x * plan->to_stride[2], first + i, value * fold->factor);
            }
        }
    }
}

static void pool_flat(const pool_plan *plan, const tg_fold *run, char *to, const char *from, char *scratch)
{
    const int64_t step = plan->step->pool.window.x.stride, batch = plan->keep.along.size;
    char *kept = scratch + SCRATCH_BYTES;
    tg_fold fold = *run;
    fold.count = 1;
    for (int64_t x = 0; x < run->count; x += batch) {
        const int64_t count = tg_min(batch, run->count - x);
        char *own = to + x * plan->to_stride[2], *results = plan->direct ? own : kept;
        fold.width = ((count - 1) * step + 1) * run->width;
        plan->unit->fold_columns(&fold, step == 1 ? results : scratch, from + x * run->from_stride);
        if (step > 1)
            plan->unit->move(&plan->keep, results, scratch, count);
        if (!plan->direct)
            plan->unit->write_floats(&plan->coding, own, kept, count * run->width);
    }
}

static void pool_run(const pool_plan *plan, tg_fold *fold, char *to, const char *from, char *scratch)
{
    const int64_t stride = plan->to_stride[2], count = fold->count;
    if (plan->exact) {
        pool_exactly(plan, fold, to, from);
    } else if (plan->flat && count > 1) {
        pool_flat(plan, fold, to, from, scratch);
    } else if (plan->direct) {
        fold->to_stride = stride;
        plan->unit->fold_columns(fold, to, from);
    } else {
        const int64_t batch = tg_max(SCRATCH_FLOATS / fold->width, 1);
        fold->to_stride = fold->width * (int64_t)sizeof(float);
        for (int64_t x = 0; x < count; x += batch) {
            fold->count = tg_min(batch, count - x);
            plan->unit->fold_columns(fold, scratch, from + x * fold->from_stride);
            tg_convert_runs(plan->unit->write_floats, &plan->coding, to + x * stride, stride, scratch, fold->to_stride,
                            fold->count, fold->width, stride == fold->width * plan->to_stride[3]);
        }
    }
}

static void pool_row(const pool_plan *plan, tg_fold *fold, taps rows, char *to, const char *from,
                     const tg_cpu_call *call)
{
    const tg_pool_step *pool = &plan->step->pool;
    const int64_t input_width = plan->step->operands[0].info.shape[2], width = plan->step->operands[1].info.shape[2];
    for (int64_t x = 0, end = 0; x < width && !tg_cpu_is_stopped(call); x = end) {
        const taps columns = taps_of(pool, &pool->window.x, x, input_width);
        const float cells = (float)tg_max(rows.cells * columns.cells, 1);
        end = x >= plan->interior.begin && x < plan->interior.end ? tg_min(plan->interior.end, x + plan->longest_run)
                                                                  : x + 1;
        fold->axes[0].size = rows.count;
        fold->axes[1].size = columns.count;
        fold->count = end - x;
        if (pool->function == TG_POOL_MEAN)
            fold->factor = plan->fold.factor / cells;
        if (pool->function == TG_POOL_ROOT_MEAN)
            fold->divisor = cells;
        pool_run(plan, fold, to + x * plan->to_stride[2], from + columns.first * plan->from_stride[2], call->scratch);
    }
}

static void pool_small_row(const pool_plan *plan, int64_t width, taps rows, char *to, const char *from)
{
    tg_max_row row = plan->small;
    for (int64_t i = 0; i < 3; i++)
        row.rows[i] = from + tg_min(i, rows.count - 1) * plan->from_stride[1];
    row.pixel_bytes = width * plan->from_stride[3];
    plan->unit->max_of_small_windows(&row, to);
}

static tg_status run(const void *state, const tg_cpu_call *call)
{
    const pool_plan *plan = state;
    const tg_pool_step *pool = &plan->step->pool;
    const int64_t *shape = plan->step->operands[1].info.shape, channel = call->parts.begin * PART_CHANNELS;
    tg_fold fold = plan->fold;
    fold.width = tg_min(call->parts.end * PART_CHANNELS, shape[3]) - channel;
    for (int64_t row = call->rows.begin; row < call->rows.end; row++) {
        const int64_t image = row / shape[1], y = row % shape[1];
        const taps rows = taps_of(pool, &pool->window.y, y, plan->step->operands[0].info.shape[1]);
        const int64_t *from = plan->from_stride, *to = plan->to_stride;
        const char *input = call->data[0] + image * from[0] + rows.first * from[1] + channel * from[3];
        char *output = call->data[1] + image * to[0] + y * to[1] + channel * to[3];
        if (plan->small.side)
            pool_small_row(plan, fold.width, rows, output, input);
        else
            pool_row(plan, &fold, rows, output, input, call);
    }
    return TG_OK;
}

static tg_span interior_of(const tg_window_axis *axis, int64_t input_size, int64_t output_size)
{
    const int64_t room = input_size + axis->before - (int64_t)(axis->size - 1) * axis->dilation;
    return (tg_span){tg_divide_up(axis->before, axis->stride),
                     tg_min(tg_divide_up(tg_max(room, 0), axis->stride), output_size)};
}

static bool is_small(const tg_window_axis *axis, int64_t input_size, int64_t output_size)
{
    return axis->size <= 3 && axis->dilation == 1 && axis->before < axis->size &&
           (output_size - 1) * axis->stride - axis->before < input_size;
}

static void plan_small_windows(pool_plan *plan)
{
    const tg_view *input = &plan->step->operands[0], *output = &plan->step->operands[1];
    const tg_window_axis *y = &plan->step->pool.window.y, *x = &plan->step->pool.window.x;
    const int64_t *from = input->info.shape, *to = output->info.shape, stride = plan->from_stride[2];
    const bool of_bytes = plan->fold.output == TG_FOLD_TO_BYTES;
    if ((!of_bytes && (input->info.type != TG_F32 || output->info.type != TG_F32)) || stride <= 0 ||
        plan->fold.factor != 1 || !is_small(y, from[1], to[1]) || !is_small(x, from[2], to[2]))
        return;
    plan->small = (tg_max_row){
        .side = y->size > 2 || x->size > 2 ? 3 : 2,
        .taps = {tg_min(x->size - 1, 1) * stride, (x->size - 1) * stride},
        .first_column = -x->before * stride,
        .step = x->stride * stride,
        .last_column = (from[2] - 1) * stride,
        .count = to[2],
        .to_stride = plan->to_stride[2],
        .of_bytes = of_bytes,
        .bytes = tg_byte_codings_of(input, NULL, output, plan->step->bounds),
        .bounds = plan->step->bounds,
    };
}

static tg_status plan_flat(pool_plan *plan, tg_region *region, tg_error *error)
{
    const tg_view *input = &plan->step->operands[0], *output = &plan->step->operands[1];
    const int64_t *shape = output->info.shape, channels = shape[3], step = plan->step->pool.window.x.stride;
    const int64_t cell = channels * (plan->fold.output == TG_FOLD_TO_BYTES ? 1 : 4);
    const int64_t length = plan->interior.end - plan->interior.begin;
    plan->flat = 2 * cell * step <= plan->unit->vector_bytes && length * cell >= 2 * plan->unit->vector_bytes &&
                 input->stride[2] == channels && output->stride[2] == channels && !plan->exact;
    if (!plan->flat)
        return TG_OK;
    plan->keep =
        (tg_mover){.cell = cell, .along = {tg_min(SCRATCH_FLOATS / (channels * step), length), cell, cell * step}};
    return tg_mover_plan(&plan->keep, plan->unit, step > 1 ? shape[0] * shape[1] * length : 0, region, error);
}

tg_status tg_plan_pool(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_step *step = request->step;
    const tg_view *input = &step->operands[0], *output = &step->operands[1];
    const tg_window *window = &step->pool.window;
    const int64_t *shape = output->info.shape;
    pool_plan *plan = TG_NEW(request->program->region, pool_plan, 1);
    TG_ALLOCATED(plan);
    *plan = (pool_plan){.unit = unit, .step = step, .coding = tg_coding_of(output)};
    plan->coding.bounds = step->bounds;
    plan->interior = interior_of(&window->x, input->info.shape[2], shape[2]);
    for (int32_t axis = 0; axis < 4; axis++) {
        plan->from_stride[axis] = axis < 3 ? tg_byte_stride(input, axis) : (int64_t)tg_type_size(input->info.type);
        plan->to_stride[axis] = axis < 3 ? tg_byte_stride(output, axis) : (int64_t)tg_type_size(output->info.type);
    }

    const bool largest = step->pool.function == TG_POOL_LARGEST, mean = step->pool.function == TG_POOL_MEAN;
    plan->fold = (tg_fold){
        .function = largest ? TG_FOLD_MAX
                    : mean  ? TG_FOLD_SUM
                            : TG_FOLD_SQUARES,
        .type = input->info.type,
        .zero_point = input->info.quant.zero_point,
        .axes = {{0, plan->from_stride[1] * window->y.dilation}, {0, plan->from_stride[2] * window->x.dilation}},
        .from_stride = plan->from_stride[2] * window->x.stride,
        .output = largest || mean ? TG_FOLD_TO_SCALED : TG_FOLD_TO_ROOT,
        .factor = tg_scale_ratio(step),
        .divisor = 1,
        .bounds = step->bounds,
        .byte_type = output->info.type,
    };
    if (largest && plan->fold.factor == 1 && tg_fold_keeps_bytes(&input->info, &output->info))
        plan->fold.output = TG_FOLD_TO_BYTES;
    const int64_t cells = tg_min(window->y.size, input->info.shape[1]) * tg_min(window->x.size, input->info.shape[2]);
    plan->longest_run = tg_cpu_windows_at_once(cells * shape[3]);
    plan->exact = !tg_fold_fits(plan->fold.function, &input->info, cells);
    plan->direct = output->info.type == TG_F32 || plan->fold.output == TG_FOLD_TO_BYTES;
    TG_TRY(plan_flat(plan, request->program->region, error));
    if (largest && !plan->flat)
        plan_small_windows(plan);

    const double lanes = plan->fold.output == TG_FOLD_TO_BYTES ? unit->vector_bytes : unit->vector_bytes / 4.0;
    *kernel = (tg_cpu_kernel){
        .name = largest ? "pool_max"
                : mean  ? "pool_mean"
                        : "pool_l2",
        .run = run,
        .state = plan,
        .rows = shape[0] * shape[1],
        .parts = tg_divide_up(shape[3], PART_CHANNELS),
        .scratch_size = plan->flat     ? 2 * SCRATCH_BYTES
                        : plan->direct ? 0
                                       : (size_t)(SCRATCH_BYTES + shape[3] * 4),
        .cycles = (double)tg_tensor_elements(&output->info) * (double)(cells + 2) / lanes,
    };
    return TG_OK;
}
