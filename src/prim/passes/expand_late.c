/* Holds back each step that makes a large tensor out of small ones until its result is first read. The small ones wait
 * in its place, and a back end that runs neighbours band by band need never store the large one. */
#include "prim/passes/passes.h"

enum { LARGE_BYTES = 256 << 10, LONGEST_RUN = 8 };

/* For a buffer whose writer is held back. */
typedef struct held {
    const tg_step *step;  /* NULL if none is, or no longer */
    int64_t source_bytes; /* of what has to be kept meanwhile */
    int32_t depth;        /* the longest run of held steps that ends here */
} held;

static held consider(const tg_program *program, const tg_buffer_index *indices, const held *waiting,
                     const tg_step *step)
{
    const held none = {0};
    if (step->primitive == TG_PRIM_HOST)
        return none;
    const int32_t output = tg_step_output(step)->buffer;
    const tg_buffer *buffer = &program->buffers[output];
    if (buffer->kind != TG_BUFFER_ARENA || buffer->size < LARGE_BYTES || indices[output].writes != 1)
        return none;
    held result = {.step = step, .depth = 1};
    for (const tg_view *input = step->operands; input < tg_step_output(step); input++) {
        if (!tg_view_is_present(input) || program->buffers[input->buffer].kind == TG_BUFFER_CONSTANT)
            continue;
        const held *source = &waiting[input->buffer];
        if (tg_is_written_after(&indices[input->buffer], step))
            return none;
        result.source_bytes += source->step ? source->source_bytes : program->buffers[input->buffer].size;
        result.depth = (int32_t)tg_max(result.depth, source->step ? source->depth + 1 : 1);
    }
    return 2 * result.source_bytes <= buffer->size && result.depth <= LONGEST_RUN ? result : none;
}

/* Appends a step after those that it has been waiting for, which recurses no deeper than LONGEST_RUN. */
static void release(tg_program *program, held *waiting, const tg_step *step) /* NOLINT(misc-no-recursion) */
{
    for (const tg_view *input = step->operands; input < tg_step_output(step); input++) {
        const tg_step *writer = tg_view_is_present(input) ? waiting[input->buffer].step : NULL;
        if (writer) {
            waiting[input->buffer].step = NULL;
            release(program, waiting, writer);
        }
    }
    program->steps[program->step_count++] = *step;
}

/* Every result must have a reader. */
tg_status tg_expand_late(tg_program *program, tg_region *scratch, tg_error *error)
{
    const size_t count = program->step_count;
    const tg_buffer_index *indices = tg_index_buffers(program, scratch);
    held *waiting = TG_NEW(scratch, held, program->buffer_count);
    tg_step *steps = program->steps;
    tg_program sorted = {.steps = TG_NEW(scratch, tg_step, count)};
    TG_ALLOCATED(indices && waiting && sorted.steps);
    for (const tg_step *step = steps; step < steps + count; step++) {
        const held late = consider(program, indices, waiting, step);
        if (late.step)
            waiting[tg_step_output(step)->buffer] = late;
        else
            release(&sorted, waiting, step);
    }
    for (program->step_count = 0; program->step_count < sorted.step_count; program->step_count++)
        steps[program->step_count] = sorted.steps[program->step_count];
    return TG_OK;
}
