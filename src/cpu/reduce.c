/* The reduce primitive. It brings each shape into a form that fills the vectors. */
#include "cpu/fold.h"
#include "cpu/mover.h"
#include "cpu/scalars.h"

enum {
    BATCH = 256,         /* results at a time, and columns in a part */
    STAGE_BYTES = 16384, /* for short rows, transposed */
    SHORT_ROW = TG_WIDEST_VECTOR,
    BATCH_BYTES = (BATCH + TG_WIDEST_VECTOR) * 4,
};

typedef enum method {
    COLUMNS,
    NARROW_COLUMNS, /* several rows of them count as one wide row, whose results are folded again */
    SHORT_ROWS,     /* transposed into columns */
    LONG_ROWS,
    EXACT, /* in 64 bits */
} method;

typedef struct reduce_plan {
    const tg_cpu_unit *unit;
    method method;
    tg_fold fold;
    tg_coding coding;
    bool integer;    /* whether plain results are */
    int64_t per_row; /* how many of A make up one of the kernel's rows */
    int64_t columns, from_size, to_size;
    tg_mover transpose;
} reduce_plan;

/* Where a batch of results goes: `count` runs of `width`. */
typedef struct destination {
    char *to;
    int64_t count, width;
} destination;

/* Stores plain results, which are followed by room for as many more. */
static void store_results(const reduce_plan *plan, destination d, char *results)
{
    const tg_cpu_unit *unit = plan->unit;
    const int64_t stride = plan->fold.to_stride;
    const bool as_integers = plan->integer && plan->coding.factor == 1 && !tg_type_is_float(plan->coding.type);
    if (plan->integer && !as_integers) {
        unit->read_floats(&(tg_coding){.type = TG_S32, .factor = 1}, results + BATCH_BYTES, results, d.count * d.width);
        results += BATCH_BYTES;
    }
    if (tg_rows_can_write(as_integers ? TG_S32 : TG_F32, &plan->coding)) {
        tg_convert_runs(as_integers ? unit->write_integers : unit->write_floats, &plan->coding, d.to, stride, results,
                        d.width * 4, d.count, d.width, stride == d.width * plan->to_size);
        return;
    }
    for (int64_t i = 0; i < d.count * d.width; i++) {
        char *row = d.to + i / d.width * stride;
        if (as_integers)
            tg_store_integer(&plan->coding, row, i % d.width, tg_read_integer(TG_S32, results, i));
        else
            tg_store_float(&plan->coding, row, i % d.width, (float)tg_read_real(TG_F32, results, i));
    }
}

static void reduce_exactly(const reduce_plan *plan, destination d, const char *from)
{
    tg_fold fold = plan->fold;
    for (int64_t row = 0; row < d.count; row++, from += fold.from_stride, d.to += fold.to_stride) {
        for (int64_t first = 0; first < d.width; first += TG_EXACT_WIDTH) {
            int64_t results[TG_EXACT_WIDTH];
            fold.width = tg_min(TG_EXACT_WIDTH, d.width - first);
            tg_fold_exactly(&fold, results, from + first * plan->from_size);
            for (int64_t i = 0; i < fold.width; i++) {
                if (plan->coding.factor == 1)
                    tg_store_integer(&plan->coding, d.to, first + i, results[i]);
                else
                    tg_store_float(&plan->coding, d.to, first + i, (float)results[i]);
            }
        }
    }
}

/* Rows that together fill four vectors, or as bytes one. */
static int64_t rows_per_group(const reduce_plan *plan)
{
    const int64_t wanted = plan->unit->vector_bytes;
    return plan->from_size == 1 ? tg_divide_up(wanted, plan->columns) : tg_max(wanted / plan->columns, 1);
}

static void fold_narrow_columns(const reduce_plan *plan, char *to, const char *from, char *stage)
{
    const int64_t group = rows_per_group(plan), length = plan->fold.axes[1].size, stride = plan->fold.axes[1].stride;
    const int64_t rest = length % group;
    tg_fold fold = plan->fold;
    fold.count = 1;
    fold.axes[1] = (tg_fold_axis){length / group, stride * group};
    fold.width = group * plan->columns;
    plan->unit->fold_columns(&fold, stage, from);
    if (rest) {
        fold.axes[1].size = 1;
        fold.width = rest * plan->columns;
        plan->unit->fold_columns(&fold, stage + group * plan->columns * 4, from + (length - rest) * stride);
    }
    fold.function = fold.function == TG_FOLD_MAX ? TG_FOLD_MAX : TG_FOLD_SUM;
    fold.type = plan->integer ? TG_S32 : TG_F32;
    fold.zero_point = 0;
    fold.axes[1] = (tg_fold_axis){group + rest, plan->columns * 4};
    fold.width = plan->columns;
    plan->unit->fold_columns(&fold, to, stage);
}

static void reduce_batch(const reduce_plan *plan, destination d, const char *from, char *scratch)
{
    char *stage = scratch + (ptrdiff_t)2 * BATCH_BYTES;
    tg_fold fold = plan->fold;
    const bool byte_indices = fold.function == TG_FOLD_ARG_MAX && fold.output == TG_FOLD_TO_BYTES;
    const bool direct = fold.output != TG_FOLD_TO_PLAIN && !byte_indices;
    fold.count = d.count;
    fold.width = d.width;
    fold.to_stride = direct ? fold.to_stride : d.width * (byte_indices ? 1 : 4);
    switch (plan->method) {
    case EXACT: reduce_exactly(plan, d, from); return;
    case LONG_ROWS: plan->unit->fold_rows(&fold, scratch, from); break;
    case NARROW_COLUMNS:
        for (int64_t i = 0; i < d.count; i++)
            fold_narrow_columns(plan, scratch + i * fold.to_stride, from + i * fold.from_stride, stage);
        break;
    case SHORT_ROWS:
        plan->unit->move(&plan->transpose, stage, from, d.count);
        from = stage;
        fold.axes[1].stride = plan->transpose.across[0].to;
        fold.width = d.count;
        fold.count = 1;
        /* fall through */
    case COLUMNS: plan->unit->fold_columns(&fold, direct ? d.to : scratch + byte_indices * BATCH_BYTES, from);
    }
    if (byte_indices)
        plan->unit->read_integers(&(tg_coding){.type = TG_U8}, scratch, scratch + BATCH_BYTES, d.count * d.width);
    if (!direct)
        store_results(plan, d, scratch);
}

static tg_status run(const void *state, const tg_cpu_call *call)
{
    const reduce_plan *plan = state;
    const int64_t batch = plan->method == SHORT_ROWS ? plan->transpose.along.size : tg_max(BATCH / plan->columns, 1);
    const int64_t end = call->rows.end * plan->per_row;
    for (int64_t row = call->rows.begin * plan->per_row; row < end; row += batch) {
        for (int64_t column = call->parts.begin * BATCH; column < call->parts.end * BATCH; column += BATCH) {
            const destination d = {call->data[1] + row * plan->fold.to_stride + column * plan->to_size,
                                   tg_min(batch, end - row), tg_min(BATCH, plan->columns - column)};
            reduce_batch(plan, d, call->data[0] + row * plan->fold.from_stride + column * plan->from_size,
                         call->scratch);
        }
    }
    return TG_OK;
}

static method choose_method(const reduce_plan *plan, const tg_tensor_info *input)
{
    const tg_fold *fold = &plan->fold;
    const int64_t length = fold->axes[1].size;
    const bool dense = fold->axes[1].stride == plan->columns * plan->from_size;
    if (!tg_fold_fits(fold->function, input, length))
        return EXACT;
    if (plan->columns == 1 && length < SHORT_ROW)
        return SHORT_ROWS;
    if (!dense || fold->function == TG_FOLD_PRODUCT)
        return COLUMNS;
    if (plan->columns == 1)
        return LONG_ROWS;
    const int64_t group = rows_per_group(plan);
    return group > 1 && length >= 4 * group && fold->function != TG_FOLD_ARG_MAX ? NARROW_COLUMNS : COLUMNS;
}

/* Lets the fold store to the output itself, where it can. */
static tg_fold_output choose_output(const reduce_plan *plan, const tg_step *step)
{
    if (plan->fold.function == TG_FOLD_ARG_MAX && plan->from_size == 1 && plan->fold.axes[1].size <= UINT8_MAX + 1 &&
        (plan->method == COLUMNS || plan->method == SHORT_ROWS))
        return TG_FOLD_TO_BYTES;
    if (plan->method != COLUMNS && (plan->method != SHORT_ROWS || plan->fold.to_stride != plan->to_size))
        return TG_FOLD_TO_PLAIN;
    if (plan->fold.function == TG_FOLD_MAX && plan->coding.factor == 1 &&
        tg_fold_keeps_bytes(&step->operands[0].info, &step->operands[1].info))
        return TG_FOLD_TO_BYTES;
    return plan->coding.type == TG_F32 ? TG_FOLD_TO_SCALED : TG_FOLD_TO_PLAIN;
}

/* An operand in the primitive's own form, though a chain may have made an image of it. */
static tg_view flattened(const tg_view *view, int32_t rank)
{
    const int64_t *shape = view->info.shape;
    tg_view flat = *view;
    if (view->info.rank == 4)
        tg_view_reshape(view, rank, (int64_t[]){shape[0] * shape[1] * shape[2], shape[3], 1}, &flat);
    return flat;
}

tg_status tg_plan_reduce(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    static const struct {
        const char *name;
        tg_fold_function function;
        bool smallest;
    } functions[] = {
        [TG_REDUCE_SUM] = {"reduce_sum", TG_FOLD_SUM, false},
        [TG_REDUCE_SUM_OF_SQUARES] = {"reduce_squares", TG_FOLD_SQUARES, false},
        [TG_REDUCE_PRODUCT] = {"reduce_product", TG_FOLD_PRODUCT, false},
        [TG_REDUCE_MIN] = {"reduce_min", TG_FOLD_MAX, true},
        [TG_REDUCE_MAX] = {"reduce_max", TG_FOLD_MAX, false},
        [TG_REDUCE_ARG_MIN] = {"reduce_arg_min", TG_FOLD_ARG_MAX, true},
        [TG_REDUCE_ARG_MAX] = {"reduce_arg_max", TG_FOLD_ARG_MAX, false},
    };
    const tg_step *step = request->step;
    const tg_view flat[] = {flattened(&step->operands[0], 3), flattened(&step->operands[1], 2)};
    const tg_view *input = &flat[0], *output = &flat[1];
    const int64_t *shape = input->info.shape;
    reduce_plan *plan = TG_NEW(request->program->region, reduce_plan, 1);
    TG_ALLOCATED(plan);
    *plan = (reduce_plan){
        .unit = unit,
        .fold = {.function = functions[step->reduce.function].function,
                 .smallest = functions[step->reduce.function].smallest,
                 .type = input->info.type,
                 .zero_point = input->info.quant.zero_point,
                 .axes = {{1, 0}, {shape[1], tg_byte_stride(input, 1)}},
                 .from_stride = tg_byte_stride(input, 0),
                 .to_stride = tg_byte_stride(output, 0),
                 .bounds = TG_UNBOUNDED,
                 .byte_type = output->info.type},
        .coding = tg_coding_of(output),
        .per_row = request->image_rows ? step->operands->info.shape[2] : 1,
        .columns = shape[2],
        .from_size = (int64_t)tg_type_size(input->info.type),
        .to_size = (int64_t)tg_type_size(output->info.type),
    };
    const bool locates = plan->fold.function == TG_FOLD_ARG_MAX;
    plan->integer = locates || input->info.type != TG_F32;
    plan->fold.factor = plan->coding.factor = locates ? 1 : step->reduce.factor;
    plan->method = choose_method(plan, &input->info);
    TG_SUPPORT(plan->method != EXACT || input->info.type != TG_F32, "cannot search %" PRId64 " floats", shape[1]);
    plan->fold.output = choose_output(plan, step);
    if (plan->method == SHORT_ROWS) {
        const int64_t size = plan->from_size, fitting = STAGE_BYTES / (shape[1] * size) / SHORT_ROW * SHORT_ROW;
        const int64_t batch = tg_min(tg_min(fitting, BATCH), shape[0]);
        plan->transpose = (tg_mover){.cell = size,
                                     .along = {batch, size, plan->fold.from_stride},
                                     .across_count = 1,
                                     .across = {{shape[1], batch * size, plan->fold.axes[1].stride}}};
        TG_TRY(tg_mover_plan(&plan->transpose, unit, shape[0], request->program->region, error));
    }
    *kernel = (tg_cpu_kernel){
        .name = functions[step->reduce.function].name,
        .run = run,
        .state = plan,
        .rows = shape[0] / plan->per_row,
        .parts = tg_divide_up(shape[2], BATCH),
        .row_grain = plan->method == SHORT_ROWS && !request->image_rows ? SHORT_ROW : 1,
        .scratch_size = 2 * BATCH_BYTES + (plan->method == SHORT_ROWS ? STAGE_BYTES : BATCH_BYTES),
        .cycles = (double)tg_tensor_elements(&input->info) * (plan->method == EXACT ? 2 : 6.0 / unit->vector_bytes),
    };
    return TG_OK;
}
