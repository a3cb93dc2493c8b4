#include "prim/passes/pairing.h"

#include <stdlib.h>

bool tg_pair(const tg_program *program, const tg_view *whole, const tg_view *partner, tg_pairing *pairing)
{
    const tg_buffer *buffer = &program->buffers[whole->buffer];
    if (buffer->kind != TG_BUFFER_ARENA || (int64_t)tg_tensor_bytes(&whole->info) != buffer->size)
        return false;
    tg_view views[] = {*whole, *partner};
    tg_views_simplify(views, 2, 0);
    *pairing = (tg_pairing){views[0], views[1]};
    return whole->offset == 0 && tg_view_is_dense(&pairing->whole);
}

/* Writes a distance in elements as a move along each of the pairing's axes, and returns the partners' distance. */
static int64_t decompose(const tg_pairing *pairing, int64_t distance, int64_t *moves)
{
    int64_t result = 0;
    for (int32_t axis = 0; axis < pairing->whole.info.rank; axis++) {
        moves[axis] = distance / pairing->whole.stride[axis];
        distance %= pairing->whole.stride[axis];
        result += moves[axis] * pairing->partner.stride[axis];
    }
    return result;
}

bool tg_pairing_move(const tg_pairing *pairing, tg_view *view)
{
    const tg_tensor_info *whole = &pairing->whole.info;
    const int64_t size = (int64_t)tg_type_size(whole->type);
    if ((int64_t)tg_type_size(view->info.type) != size || view->offset % size != 0)
        return false;

    tg_view moved = *view;
    int64_t start[TG_MAX_RANK], back[TG_MAX_RANK] = {0}, forth[TG_MAX_RANK] = {0};
    moved.buffer = pairing->partner.buffer;
    moved.offset = pairing->partner.offset +
                   decompose(pairing, view->offset / size, start) * (int64_t)tg_type_size(pairing->partner.info.type);
    for (int32_t axis = 0; axis < view->info.rank; axis++) {
        if (view->info.shape[axis] <= 1)
            continue;
        int64_t moves[TG_MAX_RANK];
        moved.stride[axis] = decompose(pairing, view->stride[axis], moves);
        for (int32_t i = 0; i < whole->rank; i++)
            (moves[i] < 0 ? back : forth)[i] += moves[i] * (view->info.shape[axis] - 1);
    }
    /* The partners are evenly spaced only if no index carries into the next axis. */
    for (int32_t i = 0; i < whole->rank; i++)
        if (start[i] + back[i] < 0 || start[i] + forth[i] >= whole->shape[i])
            return false;
    *view = moved;
    return true;
}

static void split_axis(tg_view *view, int32_t axis, int64_t inner)
{
    *view = tg_view_insert_axis(view, axis, view->info.shape[axis] / inner);
    view->info.shape[axis + 1] = inner;
    view->stride[axis] = view->stride[axis + 1] * inner;
}

void tg_pairing_split(const tg_pairing *pairing, tg_view *views, int32_t count, int32_t which)
{
    const tg_view *view = &views[which];
    for (int32_t cut = 0; cut + 1 < pairing->whole.info.rank; cut++) {
        const int64_t boundary = pairing->whole.stride[cut];
        for (int32_t axis = 0; axis < view->info.rank && view->info.rank < TG_MAX_RANK; axis++) {
            const int64_t stride = llabs(view->stride[axis]), size = view->info.shape[axis];
            const int64_t inner = stride != 0 && boundary % stride == 0 ? boundary / stride : 1;
            if (inner > 1 && inner < size && size % inner == 0)
                for (int32_t i = 0; i < count; i++)
                    split_axis(&views[i], axis, inner);
        }
    }
}
