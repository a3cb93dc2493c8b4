#include "prim/program.h"

const void *tg_program_constant(const tg_program *program, const tg_view *view)
{
    if (!tg_view_is_present(view) || view->buffer < 0)
        return NULL;
    const tg_buffer *buffer = &program->buffers[view->buffer];
    return buffer->kind == TG_BUFFER_CONSTANT && buffer->data ? (const char *)buffer->data + view->offset : NULL;
}

tg_buffer_use *tg_program_uses(const tg_program *program, tg_region *region)
{
    tg_buffer_use *uses = TG_NEW(region, tg_buffer_use, program->buffer_count);
    if (!uses)
        return NULL;
    for (size_t i = 0; i < program->buffer_count; i++)
        uses[i].first = uses[i].last = -1;
    for (size_t index = 0; index < program->step_count; index++) {
        const tg_step *step = &program->steps[index];
        for (int32_t i = 0; i < step->input_count + step->output_count; i++) {
            if (!tg_view_is_present(&step->operands[i]))
                continue;
            tg_buffer_use *use = &uses[step->operands[i].buffer];
            *(i < step->input_count ? &use->reads : &use->writes) += 1;
            if (use->first < 0)
                use->first = (int32_t)index;
            use->last = (int32_t)index;
        }
    }
    return uses;
}
