/* Hands the bounds of a map that only clamps to the steps that wrote its input. What is left is a copy. */
#include "prim/passes/passes.h"

/* Turns a last CLAMP of floats into the step's bounds. */
static void absorb_clamp(tg_step *step)
{
    if (step->primitive != TG_PRIM_MAP || step->map.count != 2 || !tg_type_is_float(tg_step_output(step)->info.type))
        return;
    const tg_map_instruction *last = &step->map.instructions[1];
    if (last->opcode == TG_MAP_CLAMP && last->k[0] <= last->k[1]) {
        step->bounds = tg_bounds_then((tg_bounds){last->k[0], last->k[1]}, step->bounds);
        step->map.count = 1;
    }
}

static bool has_bounds(const tg_step *step)
{
    if (step->primitive == TG_PRIM_MAP)
        return step->map.instructions[step->map.count - 1].type == TG_F32;
    return step->primitive <= TG_PRIM_POOL;
}

static bool can_fold(const tg_program *program, const tg_buffer_index *index, const tg_step *clamp)
{
    const tg_view *input = clamp->operands;
    if (program->buffers[input->buffer].kind != TG_BUFFER_ARENA || index->reads != 1)
        return false;
    /* An integer store turns NaN into 0, which the clamp must then leave alone. */
    if (!tg_type_is_float(input->info.type) &&
        (tg_type_size(input->info.type) > 2 || clamp->bounds.min > 0 || clamp->bounds.max < 0))
        return false;
    for (const tg_mention *mention = index->mentions; mention; mention = mention->next)
        if (mention->view != input && (!has_bounds(mention->step) || mention->view->info.type != input->info.type ||
                                       mention->view->info.quant.zero_point != input->info.quant.zero_point))
            return false;
    return true;
}

tg_status tg_fold_clamps(tg_program *program, tg_region *scratch, tg_error *error)
{
    const tg_buffer_index *indices = tg_index_buffers(program, scratch);
    TG_ALLOCATED(indices);
    /* Backwards, so that bounds travel up a chain of clamps. */
    for (size_t i = program->step_count; i-- > 0;) {
        tg_step *step = &program->steps[i];
        absorb_clamp(step);
        if (!tg_map_only_clamps(step) || !can_fold(program, &indices[step->operands->buffer], step))
            continue;
        for (const tg_mention *mention = indices[step->operands->buffer].mentions; mention; mention = mention->next)
            if (mention->step != step)
                mention->step->bounds = tg_bounds_then(mention->step->bounds, step->bounds);
        step->bounds = TG_UNBOUNDED;
    }
    return TG_OK;
}
