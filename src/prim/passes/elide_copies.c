/* Removes a copy by moving one of its two buffers into the other. Either the readers of its result read its source
 * instead, or the writers of its source write straight to its destination. */
#include <stdlib.h>

#include "prim/passes/pairing.h"
#include "prim/passes/passes.h"

static bool covers_range(tg_bounds bounds, const tg_tensor_info *info)
{
    const bool small = !tg_type_is_float(info->type) && tg_type_size(info->type) <= 2;
    const tg_bounds range = small ? tg_centred_range(info) : TG_UNBOUNDED;
    return bounds.min <= range.min && bounds.max >= range.max;
}

static void turn_idle_maps_into_copies(tg_program *program)
{
    for (tg_step *step = program->steps; step < program->steps + program->step_count; step++)
        if (tg_map_only_clamps(step) && covers_range(step->bounds, &step->operands->info))
            step->primitive = TG_PRIM_COPY;
}

/* Whether the axis that was nearest in memory has grown further apart, or has begun to run backwards. */
static bool is_slower(const tg_view *old, const tg_view *moved)
{
    int32_t inner = -1;
    for (int32_t axis = 0; axis < old->info.rank; axis++)
        if (old->info.shape[axis] > 1 && old->stride[axis] != 0 &&
            (inner < 0 || llabs(old->stride[axis]) < llabs(old->stride[inner])))
            inner = axis;
    return inner >= 0 && moved->stride[inner] != old->stride[inner] && moved->stride[inner] != 0;
}

static bool can_move(const tg_pairing *pairing, const tg_mention *mention, bool may_slow)
{
    const tg_view old = *mention->view;
    tg_view moved = old;
    if (!tg_pairing_move(pairing, &moved) || (!may_slow && is_slower(&old, &moved)))
        return false;
    if (mention->step->primitive == TG_PRIM_HOST) /* asked alone, since it may have any number of operands */
        return tg_view_is_dense(&moved);
    *mention->view = moved;
    const bool valid = tg_step_strides_are_valid(mention->step);
    *mention->view = old;
    return valid;
}

/* Moves the buffer of `whole`, one operand of `copy`, to the place of its other operand, if all its users allow. */
static bool move_buffer(const tg_program *program, const tg_buffer_index *index, tg_step *copy, const tg_view *whole)
{
    const tg_view *partner = whole == copy->operands ? whole + 1 : whole - 1;
    tg_pairing pairing;
    if (whole->buffer == partner->buffer || !tg_pair(program, whole, partner, &pairing))
        return false;
    for (const tg_mention *mention = index->mentions; mention; mention = mention->next) {
        /* One copy, however strided, beats two. */
        const bool may_slow = index->reads + index->writes == 2 && mention->step->primitive == TG_PRIM_COPY;
        if (mention->step != copy && !can_move(&pairing, mention, may_slow))
            return false;
    }
    for (const tg_mention *mention = index->mentions; mention; mention = mention->next)
        if (mention->step != copy)
            tg_pairing_move(&pairing, mention->view);
    copy->output_count = 0;
    return true;
}

static void remove_elided(tg_program *program)
{
    size_t kept = 0;
    for (size_t i = 0; i < program->step_count; i++)
        if (program->steps[i].output_count > 0)
            program->steps[kept++] = program->steps[i];
    program->step_count = kept;
}

tg_status tg_alias_copies(tg_program *program, tg_region *scratch, tg_error *error)
{
    const tg_buffer_index *indices = tg_index_buffers(program, scratch);
    TG_ALLOCATED(indices);
    turn_idle_maps_into_copies(program);
    for (tg_step *step = program->steps; step < program->steps + program->step_count; step++) {
        if (step->primitive != TG_PRIM_COPY)
            continue;
        const tg_view *from = step->operands, *to = from + 1;
        if (indices[to->buffer].writes == 1 && !tg_is_written_after(&indices[from->buffer], step))
            move_buffer(program, &indices[to->buffer], step, to);
    }
    remove_elided(program);
    return TG_OK;
}

/* A buffer may move once every step has written it, and only into bytes that nothing else writes. */
static bool may_write_in_place(const tg_program *program, const tg_buffer_index *indices, const tg_step *step)
{
    if (step->primitive != TG_PRIM_COPY)
        return false;
    const int32_t from = step->operands[0].buffer, to = step->operands[1].buffer;
    return !tg_is_written_after(&indices[from], step) &&
           (indices[to].writes == 1 || indices[to].bytes_written == program->buffers[to].size);
}

tg_status tg_write_in_place(tg_program *program, tg_region *scratch, tg_error *error)
{
    enum { MAX_ATTEMPTS = 4 }; /* for one buffer, since each walks all its users */
    const tg_buffer_index *indices = tg_index_buffers(program, scratch);
    int32_t *sources = TG_NEW(scratch, int32_t, program->step_count);
    uint8_t *attempts = TG_NEW(scratch, uint8_t, program->buffer_count);
    TG_ALLOCATED(indices && sources && attempts);
    for (size_t i = 0; i < program->step_count; i++)
        sources[i] = may_write_in_place(program, indices, &program->steps[i]) ? program->steps[i].operands->buffer : -1;

    /* Backwards, so that a destination has found its own last place, and no view moves twice. */
    for (size_t i = program->step_count; i-- > 0;) {
        tg_step *step = &program->steps[i];
        const int32_t source = sources[i];
        if (source < 0 || source != step->operands->buffer || attempts[source] == MAX_ATTEMPTS)
            continue;
        attempts[source]++;
        move_buffer(program, &indices[source], step, step->operands);
    }
    remove_elided(program);
    return TG_OK;
}
