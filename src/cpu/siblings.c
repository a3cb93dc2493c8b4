#include "cpu/siblings.h"

#include "prim/passes/passes.h"

enum { FEWEST_BYTES = 256 << 10, TURN_BYTES = 16 << 10, MOST_SIBLINGS = 8 };

static bool is_simple(const tg_cpu_stage *stage)
{
    const tg_primitive primitive = stage->nodes->step->primitive;
    return stage->node_count == 1 && stage->row_lanes == 1 && (primitive == TG_PRIM_COPY || primitive == TG_PRIM_MAP);
}

/* An operand that is spread over a large stretch of memory and leaves much of it to others; or NULL. */
static const tg_view *sparse_operand(const tg_step *step)
{
    for (const tg_view *view = tg_step_output(step); view >= step->operands; view--) {
        const tg_span extent = tg_view_extent(view);
        const int64_t size = extent.end - extent.begin;
        if (size >= FEWEST_BYTES &&
            tg_view_distinct_elements(view) * (int64_t)tg_type_size(view->info.type) < size - size / 8)
            return view;
    }
    return NULL;
}

static bool touches(const tg_step *step, const tg_view *shared)
{
    const tg_span stretch = tg_view_extent(shared);
    for (const tg_view *view = step->operands; view <= tg_step_output(step); view++)
        if (view->buffer == shared->buffer && tg_view_extent(view).begin < stretch.end &&
            tg_view_extent(view).end > stretch.begin)
            return true;
    return false;
}

static bool reads_result_of(const tg_step *reader, const tg_step *writer)
{
    for (int32_t i = 0; i < reader->input_count; i++)
        if (reader->operands[i].buffer == tg_step_output(writer)->buffer)
            return true;
    return false;
}

/* Whether a step gives the same results in any order with those of a stage. */
static bool is_independent(const tg_program *program, const tg_buffer_index *indices, const tg_step *step,
                           const tg_cpu_stage *stage)
{
    const int32_t output = tg_step_output(step)->buffer;
    const bool written_once = indices[output].bytes_written == program->buffers[output].size;
    for (const tg_cpu_node *node = stage->nodes; node < stage->nodes + stage->node_count; node++)
        if (reads_result_of(step, node->step) || reads_result_of(node->step, step) ||
            (tg_step_output(node->step)->buffer == output && !written_once))
            return false;
    return true;
}

tg_status tg_cpu_join_siblings(const tg_program *program, tg_cpu_executable *executable, tg_region *scratch,
                               tg_error *error)
{
    const tg_buffer_index *indices = NULL;
    const tg_cpu_stage *next = executable->stages, *end = next + executable->stage_count;
    for (executable->stage_count = 0; next < end;) {
        tg_cpu_stage stage = *next++;
        const tg_view *shared = is_simple(&stage) ? sparse_operand(stage.nodes->step) : NULL;
        for (; shared && next < end && stage.node_count < MOST_SIBLINGS; next++) {
            if (!is_simple(next) || !touches(next->nodes->step, shared))
                break;
            indices = indices ? indices : tg_index_buffers(program, scratch);
            TG_ALLOCATED(indices);
            if (!is_independent(program, indices, next->nodes->step, &stage))
                break;
            const tg_span extent = tg_view_extent(shared);
            stage.turns = (int32_t)tg_min((extent.end - extent.begin) / TURN_BYTES, 1 << 20);
            stage.node_count++;
        }
        executable->stages[executable->stage_count++] = stage;
    }
    return TG_OK;
}

tg_status tg_cpu_run_siblings(const tg_cpu_task *task, const tg_cpu_stage *stage)
{
    for (int32_t turn = 0; turn < stage->turns; turn++) {
        for (const tg_cpu_node *node = stage->nodes; node < stage->nodes + stage->node_count; node++) {
            const tg_span rows = tg_cpu_share(node->kernel.rows, 1, stage->turns, turn);
            if (rows.begin < rows.end)
                TG_TRY(tg_cpu_call_node(task, node, rows, (tg_span){0, 1}, NULL));
        }
    }
    return TG_OK;
}
