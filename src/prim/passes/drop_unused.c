/* Drops the steps whose results nobody reads. */
#include "prim/passes/passes.h"

static bool is_needed(const tg_program *program, const tg_step *step, const bool *read_later)
{
    for (int32_t i = 0; i < step->output_count; i++) {
        const tg_view *output = &tg_step_output(step)[i];
        if (tg_view_is_present(output) &&
            (read_later[output->buffer] || program->buffers[output->buffer].kind != TG_BUFFER_ARENA))
            return true;
    }
    return false;
}

tg_status tg_drop_unused_steps(tg_program *program, tg_region *scratch, tg_error *error)
{
    bool *read_later = TG_NEW(scratch, bool, program->buffer_count);
    TG_ALLOCATED(read_later);
    size_t first_kept = program->step_count;
    for (size_t index = program->step_count; index-- > 0;) {
        const tg_step *step = &program->steps[index];
        if (!is_needed(program, step, read_later))
            continue;
        for (int32_t i = 0; i < step->input_count; i++)
            if (tg_view_is_present(&step->operands[i]))
                read_later[step->operands[i].buffer] = true;
        program->steps[--first_kept] = *step;
    }
    if (first_kept > 0) {
        program->steps += first_kept;
        program->step_count -= first_kept;
        program->step_capacity -= first_kept;
    }
    return TG_OK;
}
