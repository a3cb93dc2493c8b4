/* Memory for a list of launches. What fused steps keep in registers or local memory gets none. */
#include "opencl/plan.h"
#include "prim/arena.h"

static void note_use(tg_arena_block *blocks, const tg_program *program, int32_t buffer, size_t time)
{
    if (blocks[buffer].size == 0)
        blocks[buffer] = (tg_arena_block){.size = program->buffers[buffer].size, .first = (int32_t)time};
    blocks[buffer].last = (int32_t)time;
}

/* Returns the host memory that the step needs. It reads the caller's inputs where they are. */
static int64_t note_host_step(tg_arena_block *blocks, const tg_program *program, const tg_step *step, size_t time)
{
    int64_t room = tg_cl_pointer_room(step) + (int64_t)step->host.scratch_size;
    for (int32_t i = 0; i < step->input_count + step->output_count; i++) {
        const tg_view *view = &step->operands[i];
        room += tg_cl_host_room(view);
        if (tg_cl_host_room(view) > 0 && program->buffers[view->buffer].kind != TG_BUFFER_INPUT)
            note_use(blocks, program, view->buffer, time);
    }
    return room;
}

/* The bytes of each buffer that steps fill. A scatter only changes bytes that others have written. */
static int64_t *count_filled(const tg_program *program, tg_region *scratch)
{
    int64_t *filled = TG_NEW(scratch, int64_t, program->buffer_count);
    for (const tg_step *step = program->steps; filled && step < program->steps + program->step_count; step++) {
        const bool scatters = step->primitive == TG_PRIM_GATHER && step->gather.function != TG_GATHER_READ;
        for (int32_t i = 0; !scatters && i < step->output_count; i++)
            filled[tg_step_output(step)[i].buffer] += (int64_t)tg_tensor_bytes(&tg_step_output(step)[i].info);
    }
    return filled;
}

tg_status tg_cl_lay_out(tg_cl_executable *executable, tg_region *scratch, tg_error *error)
{
    const tg_program *program = executable->program;
    const size_t count = program->buffer_count, end = executable->base.step_count;
    const int64_t *filled = count_filled(program, scratch);
    tg_arena_block *blocks = TG_NEW(scratch, tg_arena_block, count);
    executable->offsets = TG_NEW(program->region, int64_t, count);
    executable->slots = TG_NEW(program->region, tg_cl_slot, count);
    TG_ALLOCATED(filled && blocks && executable->offsets && executable->slots);

    int64_t host_room = 0;
    for (size_t time = 0; time < end; time++) {
        const tg_cl_launch *launch = &executable->launches[time];
        if (launch->host)
            host_room = tg_max(host_room, note_host_step(blocks, program, launch->host, time));
        for (int32_t i = 0; i < launch->operand_count; i++)
            if (launch->operands[i].buffer != TG_CL_NO_BUFFER)
                note_use(blocks, program, launch->operands[i].buffer, time);
    }
    if (executable->faults != TG_CL_NO_BUFFER) {
        blocks[executable->faults].first = 0;
        blocks[executable->faults].last = (int32_t)end;
        host_room = tg_max(host_room, blocks[executable->faults].size);
    }

    for (size_t i = 0; i < count; i++) {
        const tg_buffer *buffer = &program->buffers[i];
        if (blocks[i].size > 0 && (buffer->kind == TG_BUFFER_INPUT || buffer->kind == TG_BUFFER_OUTPUT)) {
            const bool has_gaps = buffer->kind == TG_BUFFER_OUTPUT && filled[i] < buffer->size;
            executable->slots[executable->slot_count++] = (tg_cl_slot){(int32_t)i, has_gaps};
            executable->offsets[i] = executable->dock_size;
            executable->dock_size += tg_round_up(buffer->size, TG_CL_ALIGNMENT);
            host_room = tg_max(host_room, has_gaps ? buffer->size : 0);
        }
        if (buffer->kind != TG_BUFFER_ARENA)
            blocks[i].size = 0;
    }
    TG_TRY(tg_arena_plan(blocks, count, TG_CL_ALIGNMENT, &scratch->allocator, &executable->arena_size, error));
    for (size_t i = 0; i < count; i++)
        if (blocks[i].size > 0)
            executable->offsets[i] = blocks[i].offset;
    TG_CHECK(host_room <= PTRDIFF_MAX, TG_OUT_OF_MEMORY, "out of memory for %" PRId64 " bytes", host_room);
    executable->base.arena_size = (size_t)host_room;
    return TG_OK;
}
