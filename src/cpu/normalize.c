/* The normalize primitive. Rows that are not F32 pass through scratch memory, a batch at a time. So do short rows,
 * which are transposed to fill the vectors. */
#include "cpu/normalize.h"

#include "cpu/mover.h"

enum { INPUT, SCALE, SHIFT };
enum { BATCH_FLOATS = 2048 };

typedef struct normalize_plan {
    const tg_cpu_unit *unit;
    const tg_step *step;
    tg_normalizer normalizer;
    tg_coding from, to;
    int64_t batch, stage_floats;
    tg_mover inward, outward; /* for short rows */
} normalize_plan;

static bool has_operand(const tg_step *step, int32_t index)
{
    return index < step->input_count && tg_view_is_present(&step->operands[index]);
}

static tg_normalizer normalizer_for(const normalize_plan *plan, const tg_cpu_call *call)
{
    tg_normalizer normalizer = plan->normalizer;
    normalizer.scale = has_operand(plan->step, SCALE) ? (const float *)call->data[SCALE] : NULL;
    normalizer.shift = has_operand(plan->step, SHIFT) ? (const float *)call->data[SHIFT] : NULL;
    return normalizer;
}

static tg_status run(const void *state, const tg_cpu_call *call)
{
    const normalize_plan *plan = state;
    const tg_cpu_unit *unit = plan->unit;
    const tg_view *input = &plan->step->operands[INPUT], *output = tg_step_output(plan->step);
    const int64_t length = plan->normalizer.length, from_stride = tg_byte_stride(input, 0);
    const int64_t to_stride = tg_byte_stride(output, 0), stage_stride = length * (int64_t)sizeof(float);
    const bool reads = plan->from.type != TG_F32, writes = plan->to.type != TG_F32;
    float *read = call->scratch, *written = read + (reads ? plan->stage_floats : 0);
    const tg_normalizer normalizer = normalizer_for(plan, call);

    for (int64_t row = call->rows.begin; row < call->rows.end; row += plan->batch) {
        const int64_t rows = tg_min(plan->batch, call->rows.end - row);
        const char *from = call->data[INPUT] + row * from_stride;
        char *to = call->data[plan->step->input_count] + row * to_stride;
        if (reads)
            tg_convert_runs(unit->read_floats, &plan->from, read, stage_stride, from, from_stride, rows, length,
                            input->stride[0] == length);
        unit->normalize(&normalizer, writes ? written : (float *)to, writes ? length : output->stride[0],
                        reads ? read : (const float *)from, reads ? length : input->stride[0], rows);
        if (writes)
            tg_convert_runs(unit->write_floats, &plan->to, to, to_stride, written, stage_stride, rows, length,
                            output->stride[0] == length);
    }
    return TG_OK;
}

static tg_status run_columns(const void *state, const tg_cpu_call *call)
{
    const normalize_plan *plan = state;
    const tg_cpu_unit *unit = plan->unit;
    const int64_t floats = plan->batch * plan->normalizer.length;
    const bool reads = plan->from.type != TG_F32, writes = plan->to.type != TG_F32;
    const tg_normalizer normalizer = normalizer_for(plan, call);
    float *values = call->scratch;
    char *stored = (char *)(values + plan->stage_floats);
    for (int64_t row = call->rows.begin; row < call->rows.end; row += plan->batch) {
        const int64_t rows = tg_min(plan->batch, call->rows.end - row);
        unit->move(&plan->inward, reads ? stored : (char *)values, call->data[INPUT] + row * plan->inward.along.from,
                   rows);
        if (reads)
            unit->read_floats(&plan->from, values, stored, floats);
        unit->normalize_columns(&normalizer, values, plan->batch, rows);
        if (writes)
            unit->write_floats(&plan->to, stored, values, floats);
        unit->move(&plan->outward, call->data[plan->step->input_count] + row * plan->outward.along.to,
                   writes ? stored : (char *)values, rows);
    }
    return TG_OK;
}

/* A row costs as much again as a few of its vectors, and more if it ends in part of one. */
static bool suits_columns(const normalize_plan *plan)
{
    const tg_step *step = plan->step;
    const int64_t length = plan->normalizer.length, lanes = plan->unit->vector_bytes / 4;
    const bool ragged = length % lanes && !plan->unit->masked_stores;
    if (step->operands[INPUT].info.shape[0] < lanes || length > (ragged ? 96 : 48))
        return false;
    if (step->normalize.function > TG_NORMALIZE_LOG_SOFTMAX)
        return !plan->normalizer.quantized && length <= 48;
    return !has_operand(step, SCALE) && !has_operand(step, SHIFT);
}

static tg_status plan_columns(normalize_plan *plan, tg_region *region, tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_view *input = &plan->step->operands[INPUT], *output = tg_step_output(plan->step);
    const int64_t length = plan->normalizer.length, rows = kernel->rows;
    const int64_t from = (int64_t)tg_type_size(input->info.type), to = (int64_t)tg_type_size(output->info.type);
    const int64_t batch = plan->batch = tg_min(tg_round_up(BATCH_FLOATS / length, plan->unit->vector_bytes),
                                               tg_round_up(rows, plan->unit->vector_bytes / 4));
    plan->stage_floats = tg_round_up(batch * length, TG_WIDEST_VECTOR);
    plan->inward = (tg_mover){.cell = from,
                              .along = {batch, from, tg_byte_stride(input, 0)},
                              .across_count = 1,
                              .across = {{length, batch * from, from}}};
    plan->outward = (tg_mover){.cell = to,
                               .along = {batch, tg_byte_stride(output, 0), to},
                               .across_count = 1,
                               .across = {{length, to, batch * to}}};
    kernel->run = run_columns;
    kernel->row_grain = (int32_t)batch;
    kernel->scratch_size = (size_t)(2 * plan->stage_floats) * sizeof(float);
    kernel->cycles = (double)(rows * length) * 64 / plan->unit->vector_bytes;
    TG_TRY(tg_mover_plan(&plan->inward, plan->unit, rows, region, error));
    return tg_mover_plan(&plan->outward, plan->unit, rows, region, error);
}

tg_status tg_plan_normalize(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                            tg_error *error)
{
    static const char *const names[] = {"softmax", "log_softmax", "layer_norm", "rms_norm", "l2_norm"};
    const tg_step *step = request->step;
    const tg_view *input = &step->operands[INPUT], *output = tg_step_output(step);
    const int64_t length = input->info.shape[1];
    normalize_plan *plan = TG_NEW(request->program->region, normalize_plan, 1);
    TG_ALLOCATED(plan);
    *plan = (normalize_plan){
        .unit = unit,
        .step = step,
        .normalizer = {.step = step->normalize,
                       .length = length,
                       .quantized = !tg_type_is_float(input->info.type),
                       .input_scale = tg_scale_at(&input->info, 0)},
        .from = tg_coding_of(input),
        .to = tg_coding_of(output),
        .batch = tg_clamp(BATCH_FLOATS / length, 1, TG_NORMALIZE_MAX_ROWS),
    };
    plan->to.factor = 1 / tg_scale_at(&output->info, 0);
    plan->stage_floats = tg_round_up(plan->batch * length, TG_WIDEST_VECTOR) + TG_WIDEST_VECTOR;
    const int64_t stages = (input->info.type != TG_F32) + (output->info.type != TG_F32);
    *kernel = (tg_cpu_kernel){
        .name = names[step->normalize.function],
        .run = run,
        .state = plan,
        .rows = input->info.shape[0],
        .scratch_size = (size_t)(stages * plan->stage_floats) * sizeof(float),
        .cycles = (double)input->info.shape[0] * (30 + (double)length * 32 / unit->vector_bytes),
    };
    return suits_columns(plan) ? plan_columns(plan, request->program->region, kernel, error) : TG_OK;
}
