/* The copy primitive. It gives the innermost axes to a mover, and walks the rest. */
#include <stdlib.h>
#include <string.h>

#include "cpu/mover.h"
#include "cpu/nest.h"

enum { FROM, TO };
enum { PIECE_BYTES = 4096, LONG_LINE = 512, SHORT_AXIS = 16, FEW_STREAMS = 4 };

typedef struct copy_plan {
    const tg_cpu_unit *unit;
    tg_nest nest;
    tg_mover mover;
    tg_span written; /* from the destination's first element to the end of its buffer; empty if its gaps are in use */
} copy_plan;

static tg_status run(const void *state, const tg_cpu_call *call)
{
    const copy_plan *plan = state;
    tg_walk walk;
    tg_walk_begin(&walk, &plan->nest, call);
    do
        plan->unit->move(&plan->mover, walk.data[TO], walk.data[FROM], walk.count);
    while (tg_walk_next(&walk));
    return TG_OK;
}

static tg_move_axis move_axis(tg_nest_axis axis)
{
    return (tg_move_axis){axis.size, axis.stride[TO], axis.stride[FROM]};
}

/* Finds whether the destination's buffer consists of records, no two steps of any line sharing one. Other threads write
 * the other lines, and the other pieces of this one. */
static void find_records(copy_plan *plan, int32_t along, uint32_t across)
{
    const tg_nest *nest = &plan->nest;
    const int64_t record = nest->axes[along].stride[TO];
    bool owns = plan->written.end > 0 && record > 0 && record < LONG_LINE && plan->written.end % record == 0;
    const int64_t lead = owns ? plan->written.begin % record : 0;
    int64_t end = lead + plan->mover.cell;
    for (int32_t axis = 0; owns && axis < nest->rank; axis++) {
        const int64_t size = nest->axes[axis].size, stride = nest->axes[axis].stride[TO];
        if (across >> axis & 1) {
            owns = stride > 0;
            end += (size - 1) * stride;
        } else if (size > 1) {
            owns = stride % record == 0;
        }
    }
    plan->mover.owns_records = owns && end <= record;
    plan->mover.lead = (int32_t)lead;
}

/* Plans a mover that goes along one axis and across those of a set, and leaves the former last in the nest. */
static tg_status plan_mover(copy_plan *plan, int32_t along, uint32_t across, tg_region *region, tg_error *error)
{
    tg_nest *nest = &plan->nest;
    tg_mover *mover = &plan->mover;
    const tg_nest_axis line = nest->axes[along];
    int64_t total = 1;
    find_records(plan, along, across);
    for (int32_t axis = 0; axis < nest->rank; axis++) {
        if (across >> axis & 1)
            mover->across[mover->across_count++] = move_axis(nest->axes[axis]);
        else
            total *= nest->axes[axis].size;
    }
    for (int32_t axis = nest->rank - 1; axis >= 0; axis--)
        if (across >> axis & 1 || axis == along)
            tg_nest_take(nest, axis);
    nest->axes[nest->rank++] = line;
    mover->along = move_axis(line);
    return tg_mover_plan(mover, plan->unit, total, region, error);
}

/* The axis before `end` that is closest packed in the source, if it is closer than axis `end`; or -1. */
static int32_t source_inner_axis(const tg_nest *nest, int32_t end)
{
    int32_t best = end;
    for (int32_t axis = nest->fixed; axis < end; axis++)
        if (llabs(nest->axes[axis].stride[FROM]) < llabs(nest->axes[best].stride[FROM]))
            best = axis;
    return best < end ? best : -1;
}

/* Keeps the choice if it gets a vector method. */
static tg_status try_mover(copy_plan *plan, int32_t along, uint32_t across, tg_region *region, tg_error *error)
{
    if (plan->mover.method != TG_MOVE_CELLS || __builtin_popcount(across) > TG_MOVER_MAX_ACROSS)
        return TG_OK;
    copy_plan trial = *plan;
    TG_TRY(plan_mover(&trial, along, across, region, error));
    if (trial.mover.method != TG_MOVE_CELLS)
        *plan = trial;
    return TG_OK;
}

/* A shuffle goes along the first axis that spans `length` bytes, across all inside it, and across a short one outside
 * it that would otherwise make it read the same bytes again. */
static tg_status try_shuffles(copy_plan *plan, int64_t length, tg_region *region, tg_error *error)
{
    const tg_nest nest = plan->nest;
    uint32_t inside = 0;
    for (int32_t axis = nest.rank - 1; axis >= nest.fixed; inside |= 1U << axis--) {
        if (axis > nest.fixed && nest.axes[axis].size * llabs(nest.axes[axis].stride[TO]) < length)
            continue;
        const int32_t outside = source_inner_axis(&nest, axis);
        if (outside >= 0 && nest.axes[outside].size <= SHORT_AXIS)
            TG_TRY(try_mover(plan, axis, inside | 1U << outside, region, error));
        TG_TRY(try_mover(plan, axis, inside, region, error));
    }
    return TG_OK;
}

static tg_status choose_mover(copy_plan *plan, tg_region *region, tg_error *error)
{
    const tg_nest nest = plan->nest;
    const int32_t last = nest.rank - 1, partner = source_inner_axis(&nest, last);
    const bool crossed = partner >= 0 && nest.axes[partner].stride[FROM] != 0;
    const int32_t other = crossed ? partner : last - 1;
    const bool inner_is_longer = other < nest.fixed || nest.axes[last].size > nest.axes[other].size;
    const int32_t along = inner_is_longer ? last : other;
    const uint32_t across = other < nest.fixed ? 0 : 1U << (inner_is_longer ? other : last);
    if (crossed && tg_min(nest.axes[last].size, nest.axes[other].size) * plan->mover.cell >= 16)
        TG_TRY(try_mover(plan, along, across, region, error));
    TG_TRY(try_shuffles(plan, LONG_LINE, region, error));
    TG_TRY(try_shuffles(plan, 2 * (int64_t)plan->unit->vector_bytes, region, error));
    if (plan->mover.method != TG_MOVE_CELLS)
        return TG_OK;
    if (other >= nest.fixed && !nest.axes[last].stride[FROM] && !nest.axes[other].stride[FROM] &&
        nest.axes[last].size * plan->mover.cell < LONG_LINE)
        return plan_mover(plan, other, 1U << last, region, error); /* a fill of short runs */
    if (other < nest.fixed || (!crossed && nest.axes[last].size > SHORT_AXIS))
        return plan_mover(plan, last, 0, region, error);
    return nest.axes[other].size <= SHORT_AXIS ? plan_mover(plan, along, across, region, error)
                                               : plan_mover(plan, other, 1U << last, region, error);
}

/* Lines go in the destination's order. But a short axis that would make them skip through the source again and again
 * goes innermost, so that both sides are a few steady streams. */
static void follow_source(tg_nest *nest)
{
    const int32_t inner = nest->rank - 2;
    for (int32_t axis = inner - 1; axis >= nest->fixed; axis--) {
        const tg_nest_axis moved = nest->axes[axis];
        if (moved.size > FEW_STREAMS || !moved.stride[FROM] ||
            llabs(moved.stride[FROM]) >= llabs(nest->axes[inner].stride[FROM]))
            continue;
        memmove(&nest->axes[axis], &nest->axes[axis + 1], (size_t)(inner - axis) * sizeof moved);
        nest->axes[inner] = moved;
        return;
    }
}

tg_status tg_plan_copy(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    static const char *const names[] = {"copy", "copy_transpose", "copy_shuffle"};
    tg_region *region = request->program->region;
    copy_plan *plan = TG_NEW(region, copy_plan, 1);
    TG_ALLOCATED(plan);
    plan->unit = unit;
    const tg_view *from = &request->step->operands[FROM], *to = &request->step->operands[TO];
    const tg_buffer *buffer = &request->program->buffers[to->buffer];
    if (from->buffer != to->buffer && !buffer->has_gaps)
        plan->written = (tg_span){to->offset, buffer->size};
    tg_nest *nest = &plan->nest;
    tg_nest_of(request, nest);

    /* A contiguous last axis becomes the cell, unless it is all that there is to walk along. */
    const tg_tensor_info *info = &request->step->operands->info;
    const tg_nest_axis *inner = &nest->axes[nest->rank - 1];
    const int64_t element = plan->mover.cell = (int64_t)tg_type_size(info->type);
    const bool contiguous = inner->stride[TO] == element && inner->stride[FROM] == element;
    if (contiguous && (nest->rank == nest->fixed + 1 || inner->size * element >= PIECE_BYTES)) {
        plan->mover.along = move_axis(*inner);
    } else {
        if (contiguous)
            plan->mover.cell *= tg_nest_take(nest, nest->rank - 1).size;
        TG_TRY(choose_mover(plan, region, error));
    }

    follow_source(nest);

    const int64_t grain = plan->mover.method == TG_MOVE_CELLS ? 1 : TG_WIDEST_VECTOR;
    const double bytes = (double)tg_tensor_bytes(info);
    *kernel = (tg_cpu_kernel){
        .name = names[plan->mover.method],
        .run = run,
        .state = plan,
        .rows = tg_nest_cut(nest, tg_round_up(tg_divide_up(PIECE_BYTES, tg_mover_step_bytes(&plan->mover)), grain)),
        .cycles = bytes / (plan->mover.method == TG_MOVE_CELLS && !contiguous && inner->stride[FROM] ? 2 : 16),
    };
    return TG_OK;
}
