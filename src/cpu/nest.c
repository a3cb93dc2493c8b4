#include "cpu/nest.h"

#include <string.h>

void tg_nest_of(const tg_cpu_request *request, tg_nest *nest)
{
    const tg_step *step = request->step;
    const int32_t count = step->input_count + 1;
    tg_view views[TG_NEST_MAX_OPERANDS];
    views[0] = *tg_step_output(step);
    memcpy(views + 1, step->operands, (size_t)step->input_count * sizeof(tg_view));
    *nest = (tg_nest){.operand_count = count, .fixed = request->image_rows ? 2 : 0};
    tg_views_simplify(views, count, nest->fixed);

    nest->rank = views->info.rank;
    for (int32_t axis = 0; axis < nest->rank; axis++) {
        nest->axes[axis].size = views->info.shape[axis];
        for (int32_t i = 0; i < count; i++)
            nest->axes[axis].stride[i] = tg_byte_stride(&views[(i + 1) % count], axis);
    }
}

tg_nest_axis tg_nest_take(tg_nest *nest, int32_t axis)
{
    const tg_nest_axis taken = nest->axes[axis];
    nest->rank--;
    memmove(&nest->axes[axis], &nest->axes[axis + 1], (size_t)(nest->rank - axis) * sizeof taken);
    return taken;
}

/* Whether each of an image's rows is one line, which runs on into the next. */
static bool rows_run_on(const tg_nest *nest)
{
    bool run_on = nest->fixed == 2 && nest->rank == 3;
    for (int32_t i = 0; run_on && i < nest->operand_count; i++)
        run_on = nest->axes[1].stride[i] == nest->axes[2].size * nest->axes[2].stride[i];
    return run_on;
}

int64_t tg_nest_cut(tg_nest *nest, int64_t piece_size)
{
    if (rows_run_on(nest)) {
        piece_size = nest->axes[2].size;
        nest->axes[2].size *= nest->axes[1].size;
        tg_nest_take(nest, 1);
        nest->fixed = 0;
    }
    nest->piece_size = piece_size;
    nest->pieces = tg_max(nest->axes[nest->rank - 1].size / piece_size, 1);
    int64_t rows = 1, rest = nest->pieces;
    for (int32_t axis = 0; axis < nest->rank - 1; axis++)
        *(axis < nest->fixed ? &rows : &rest) *= nest->axes[axis].size;
    nest->pieces_per_row = nest->fixed ? rest : 1;
    return nest->fixed ? rows : rest;
}

static void move_to(tg_walk *walk, int32_t axis, int64_t index)
{
    for (int32_t i = 0; i < walk->nest->operand_count; i++)
        walk->data[i] += (index - walk->index[axis]) * walk->nest->axes[axis].stride[i];
    walk->index[axis] = index;
}

static void take_line(tg_walk *walk, int64_t first_piece)
{
    const tg_nest *nest = walk->nest;
    const int32_t last = nest->rank - 1;
    const int64_t pieces = tg_min(nest->pieces - first_piece, walk->pieces_left);
    if (first_piece || walk->index[last])
        move_to(walk, last, first_piece * nest->piece_size);
    walk->count =
        first_piece + pieces < nest->pieces ? pieces * nest->piece_size : nest->axes[last].size - walk->index[last];
    walk->pieces_left -= pieces;
}

void tg_walk_begin(tg_walk *walk, const tg_nest *nest, const tg_cpu_call *call)
{
    walk->nest = nest;
    walk->pieces_left = (call->rows.end - call->rows.begin) * nest->pieces_per_row;
    memset(walk->index, 0, sizeof walk->index);
    for (int32_t i = 0; i < nest->operand_count; i++)
        walk->data[i] = call->data[i];
    const int64_t piece = call->rows.begin * nest->pieces_per_row;
    if (piece < nest->pieces) {
        take_line(walk, piece);
        return;
    }
    int64_t rest = piece / nest->pieces;
    for (int32_t axis = nest->rank - 2; rest > 0; axis--) {
        move_to(walk, axis, rest % nest->axes[axis].size);
        rest /= nest->axes[axis].size;
    }
    take_line(walk, piece % nest->pieces);
}

bool tg_walk_next(tg_walk *walk)
{
    if (walk->pieces_left == 0)
        return false;
    int32_t axis = walk->nest->rank - 2;
    for (; walk->index[axis] + 1 == walk->nest->axes[axis].size; axis--)
        move_to(walk, axis, 0);
    move_to(walk, axis, walk->index[axis] + 1);
    take_line(walk, 0);
    return true;
}
