#include "cpu/conv.h"

/* One image, and a run of the panels of one group. */
typedef struct pass {
    const tg_conv_plan *plan;
    const tg_cpu_call *call;
    const char *input, *addend;
    char *output;
    int64_t group;
    tg_span panels;
    const char *packed, *starts; /* of the first of those panels */
} pass;

static void multiply_block(const pass *job, tg_span rows, tg_span columns)
{
    const tg_conv_plan *plan = job->plan;
    const tg_panels *panels = &plan->panels;
    const tg_gemm_engine *engine = panels->engine;
    char *scratch = job->call->scratch;
    const int64_t width = columns.end - columns.begin, height = rows.end - rows.begin;
    tg_gemm_task task = {.pixel_offsets = plan->pixel_offsets,
                         .segment_offsets = plan->segment_offsets,
                         .pixels = width * height,
                         .row_pixels = width,
                         .cold = plan->cold,
                         .weight_zero_point = plan->weight_zero_point,
                         .segments = panels->segments,
                         .segment_size = panels->segment_words * TG_WORD_SIZE,
                         .addend_stride = plan->addend.pixel,
                         .format = &plan->format,
                         .output_stride = plan->output.pixel};
    if (plan->staged) {
        tg_stage_block(&plan->staging, job->input, rows, columns, scratch);
        task.input = scratch;
    } else {
        task.input = job->input + rows.begin * plan->input_row_step + columns.begin * plan->input_column_step;
    }
    int32_t *terms = plan->term_factor ? (int32_t *)(scratch + plan->terms_at) : NULL;
    const int64_t element_size = tg_type_is_byte(plan->format.type) ? 1 : 4, runs = plan->joined_rows ? 1 : height;
    const char *input = task.input;

    const char *packed = job->packed, *starts = job->starts;
    for (int64_t part = job->panels.begin, group = job->group, index = part - group * panels->count;
         part < job->panels.end && !tg_cpu_is_stopped(job->call); part++) {
        const tg_panel panel = tg_panel_at(panels, group, index);
        task.input = input + group * plan->group_step;
        if (terms && (index == 0 || part == job->panels.begin)) {
            task.pixel_offsets = plan->pixel_offsets;
            task.pixels = width * height;
            engine->sum_pixels(&task, panels->values, plan->term_factor, terms);
        }
        task.pixels = plan->joined_rows ? width * height : width;
        task.panel = packed;
        task.marks = (const uint8_t *)packed + tg_marks_offset(panels, &panel);
        task.vectors = panel.vectors;
        task.channels = panel.channels;
        task.halves = panel.halves;
        task.starts = starts;
        task.multipliers = plan->multipliers ? plan->multipliers + panel.lane : NULL;
        for (int64_t run = 0; run < runs; run++) {
            const int64_t row = rows.begin + run, offset = panel.channel * element_size;
            task.pixel_offsets = plan->pixel_offsets + run * width;
            task.terms = terms ? terms + run * width : NULL;
            if (job->addend)
                task.addend = job->addend + row * plan->addend.row + columns.begin * plan->addend.pixel + offset;
            task.output = job->output + row * plan->output.row + columns.begin * plan->output.pixel + offset;
            engine->multiply(&task);
        }
        packed += tg_panels_size(panels, (int64_t)panel.vectors * engine->lanes);
        starts += panel.vectors * engine->lanes * TG_WORD_SIZE;
        if (++index == panels->count) {
            index = 0;
            group++;
        }
    }
}

/* The end of the next piece of at most `most` things. The last two pieces share what is left, so neither is tiny. */
static int64_t piece_end(int64_t begin, int64_t end, int64_t most)
{
    const int64_t left = end - begin;
    return left <= most ? end : left < most + most / 4 ? begin + (left + 1) / 2 : begin + most;
}

static void multiply_blocks(const pass *job, tg_span rows, tg_span columns)
{
    const tg_conv_plan *plan = job->plan;
    for (tg_span y = {rows.begin, 0}; y.begin < rows.end; y.begin = y.end) {
        y.end = piece_end(y.begin, rows.end, plan->block_rows);
        for (tg_span x = {columns.begin, 0}; x.begin < columns.end && !tg_cpu_is_stopped(job->call); x.begin = x.end) {
            x.end = piece_end(x.begin, columns.end, plan->block_columns);
            multiply_block(job, y, x);
        }
    }
}

/* Packs and starts, in the scratch memory, whatever is not constant. */
static void prepare_panels(pass *job, const char *weights, const void *bias)
{
    const tg_conv_plan *plan = job->plan;
    const tg_panels *panels = &plan->panels;
    char *scratch = job->call->scratch;
    char *packed = scratch + plan->packed_at, *starts = scratch + plan->starts_at;
    job->starts = starts;
    if (!plan->packed)
        job->packed = packed;
    for (int64_t part = job->panels.begin; part < job->panels.end; part++) {
        const tg_panel panel = tg_panel_at(panels, part / panels->count, part % panels->count);
        const int64_t lanes = (int64_t)panel.vectors * panels->engine->lanes;
        int32_t sums[TG_WIDEST_PANEL];
        if (!plan->packed)
            tg_pack_panel(panels, &panel, weights, packed, sums);
        tg_start_panel(panels, &panel, &plan->step->operands[TG_CONV_BIAS], bias, plan->input_zero_point,
                       plan->packed ? plan->sums + panel.lane : sums, starts);
        packed += plan->packed ? 0 : tg_panels_size(panels, lanes);
        starts += lanes * TG_WORD_SIZE;
    }
}

static ptrdiff_t image_offset(const tg_conv_plan *plan, const tg_image_strides *strides, int64_t image)
{
    if (plan->stack_size == 1)
        return (ptrdiff_t)image * strides->stack;
    return (ptrdiff_t)(image / plan->stack_size * strides->stack + image % plan->stack_size * strides->image);
}

void tg_run_conv_on(const tg_conv_plan *plan, const tg_cpu_call *call, int64_t image, tg_span rows, tg_span columns)
{
    const int32_t inputs = plan->step->input_count;
    const tg_panels *panels = &plan->panels;
    pass job = {.plan = plan,
                .call = call,
                .input = call->data[TG_CONV_INPUT] + image_offset(plan, &plan->input, image),
                .output = call->data[inputs] + image_offset(plan, &plan->output, image)};
    if (inputs > TG_CONV_ADDEND)
        job.addend = call->data[TG_CONV_ADDEND] + image_offset(plan, &plan->addend, image);

    for (int64_t part = call->parts.begin; part < call->parts.end; part = job.panels.end) {
        job.panels =
            (tg_span){part, plan->starts ? call->parts.end : tg_min(part + plan->fresh_panels, call->parts.end)};
        job.group = panels->groups > 1 ? part / panels->count : 0;
        const int64_t lane = tg_panel_at(panels, job.group, part - job.group * panels->count).lane;
        if (plan->packed)
            job.packed = plan->packed + tg_panels_size(panels, lane);
        if (plan->starts)
            job.starts = (const char *)plan->starts + lane * TG_WORD_SIZE;
        else
            prepare_panels(&job, call->data[TG_CONV_WEIGHTS] + image_offset(plan, &plan->weights, image),
                           call->data[TG_CONV_BIAS]);
        multiply_blocks(&job, rows, columns);
    }
}

tg_status tg_run_conv(const void *state, const tg_cpu_call *call)
{
    const tg_conv_plan *plan = state;
    const int64_t scale = tg_max(plan->row_pixels, 1), length = plan->row_pixels ? plan->width : plan->height;
    const tg_span range = {call->rows.begin * scale, call->rows.end * scale};
    const tg_gemm_engine *engine = plan->panels.engine;
    if (engine->begin)
        engine->begin();
    for (int64_t image = range.begin < length ? 0 : range.begin / length; image * length < range.end; image++) {
        const tg_span own = {tg_max(range.begin - image * length, 0), tg_min(range.end - image * length, length)};
        if (plan->row_pixels)
            tg_run_conv_on(plan, call, image, (tg_span){0, 1}, own);
        else
            tg_run_conv_on(plan, call, image, own, (tg_span){0, plan->width});
    }
    if (engine->end)
        engine->end();
    return TG_OK;
}
