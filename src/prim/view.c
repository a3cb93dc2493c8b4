#include "prim/view.h"

#include <stdlib.h>

static const int32_t row_major[TG_MAX_RANK] = {0, 1, 2, 3, 4, 5, 6, 7};

static bool is_channel_axis(const tg_view *view, int32_t axis)
{
    return view->info.quant.scales && view->info.quant.axis == axis;
}

/* Gives the whole view the quantization of its first channel. */
static void keep_first_channel(tg_view *view)
{
    view->info.quant =
        (tg_quantization){.scale = tg_scale_at(&view->info, 0), .zero_point = tg_zero_point_at(&view->info, 0)};
}

static bool is_empty(const tg_view *view)
{
    for (int32_t axis = 0; axis < view->info.rank; axis++)
        if (view->info.shape[axis] == 0)
            return true;
    return false;
}

tg_view tg_view_ordered(const tg_tensor_info *info, int32_t buffer, const int32_t *order)
{
    tg_view view = {.info = *info, .buffer = buffer};
    int64_t stride = 1;
    for (int32_t i = info->rank - 1; i >= 0; i--) {
        view.stride[order[i]] = stride;
        stride = tg_saturating_multiply(stride, tg_max(info->shape[order[i]], 1));
    }
    return view;
}

tg_view tg_view_dense(const tg_tensor_info *info, int32_t buffer)
{
    return tg_view_ordered(info, buffer, row_major);
}

bool tg_view_is_dense(const tg_view *view)
{
    int64_t stride = 1;
    for (int32_t axis = view->info.rank - 1; axis >= 0; axis--) {
        if (view->info.shape[axis] != 1 && view->stride[axis] != stride)
            return is_empty(view);
        stride = tg_saturating_multiply(stride, view->info.shape[axis]);
    }
    return true;
}

bool tg_view_same_place(const tg_view *a, const tg_view *b)
{
    if (a->buffer != b->buffer || a->offset != b->offset || a->info.type != b->info.type ||
        !tg_same_shape(&a->info, &b->info))
        return false;
    for (int32_t axis = 0; axis < a->info.rank; axis++)
        if (a->info.shape[axis] != 1 && a->stride[axis] != b->stride[axis])
            return false;
    return true;
}

bool tg_view_has_unit_stride(const tg_view *view)
{
    const int32_t last = view->info.rank - 1;
    return last < 0 || view->info.shape[last] <= 1 || view->stride[last] == 1;
}

int64_t tg_view_distinct_elements(const tg_view *view)
{
    int64_t count = tg_view_is_present(view) && !is_empty(view);
    for (int32_t axis = 0; axis < view->info.rank; axis++)
        if (view->stride[axis] != 0)
            count = tg_saturating_multiply(count, view->info.shape[axis]);
    return count;
}

int64_t tg_view_repeats(const tg_view *view)
{
    return tg_tensor_elements(&view->info) - tg_view_distinct_elements(view);
}

bool tg_view_can_be_scanned(const tg_view *view)
{
    enum { MOST_REPEATS = 1 << 26 };
    return tg_view_repeats(view) <= MOST_REPEATS;
}

tg_span tg_view_extent(const tg_view *view)
{
    const int64_t size = (int64_t)tg_type_size(view->info.type);
    if (is_empty(view))
        return (tg_span){view->offset, view->offset};
    tg_span extent = {view->offset, view->offset + size};
    for (int32_t axis = 0; axis < view->info.rank; axis++) {
        const int64_t reach = (view->info.shape[axis] - 1) * view->stride[axis] * size;
        *(reach < 0 ? &extent.begin : &extent.end) += reach;
    }
    return extent;
}

tg_view tg_view_permute(const tg_view *view, const int32_t *order)
{
    tg_view result = *view;
    for (int32_t axis = 0; axis < view->info.rank; axis++) {
        result.info.shape[axis] = view->info.shape[order[axis]];
        result.stride[axis] = view->stride[order[axis]];
        if (is_channel_axis(view, order[axis]))
            result.info.quant.axis = axis;
    }
    return result;
}

tg_view tg_view_move_axis(const tg_view *view, int32_t from, int32_t to)
{
    int32_t order[TG_MAX_RANK];
    for (int32_t axis = 0, next = 0; axis < view->info.rank; axis++) {
        next += next == from;
        order[axis] = axis == to ? from : next++;
    }
    return tg_view_permute(view, order);
}

tg_view tg_view_slice(const tg_view *view, int32_t axis, int64_t begin, int64_t count, int64_t step)
{
    tg_view result = *view;
    result.info.shape[axis] = count;
    if (count == 0)
        return result;
    result.offset += begin * view->stride[axis] * (int64_t)tg_type_size(view->info.type);
    if (count > 1)
        result.stride[axis] *= step;
    if (is_channel_axis(view, axis)) {
        result.info.quant.scales += begin;
        if (result.info.quant.zero_points)
            result.info.quant.zero_points += begin;
    }
    return result;
}

tg_view tg_view_select(const tg_view *view, int32_t axis, int64_t index)
{
    const int32_t last = view->info.rank - 1;
    tg_view result = tg_view_slice(view, axis, index, 1, 1);
    if (is_channel_axis(view, axis))
        keep_first_channel(&result);
    result = tg_view_move_axis(&result, axis, last);
    result.info.rank = last;
    result.info.shape[last] = result.stride[last] = 0;
    return result;
}

tg_view tg_view_insert_axis(const tg_view *view, int32_t axis, int64_t size)
{
    tg_view result = *view;
    const int32_t last = result.info.rank++;
    result.info.shape[last] = size;
    result.stride[last] = 0;
    return tg_view_move_axis(&result, last, axis);
}

tg_view tg_view_broadcast(const tg_view *view, int32_t rank, const int64_t *shape)
{
    const int32_t added = rank - view->info.rank;
    tg_view result = {.info = tg_shaped(view->info, rank, shape), .buffer = view->buffer, .offset = view->offset};
    for (int32_t axis = (int32_t)tg_max(added, 0); axis < rank; axis++) {
        const bool stretched = view->info.shape[axis - added] != shape[axis];
        result.stride[axis] = stretched ? 0 : view->stride[axis - added];
        if (is_channel_axis(view, axis - added)) {
            result.info.quant.axis = axis;
            if (stretched)
                keep_first_channel(&result);
        }
    }
    return result;
}

/* Finds the axis of `result` that has the same place in row-major order as the channels of `view`. */
static bool follow_channels(const tg_view *view, tg_view *result)
{
    const int32_t channel_axis = view->info.quant.axis;
    const int64_t channels = view->info.shape[channel_axis];
    if (channels == 1) {
        keep_first_channel(result);
        return true;
    }
    int64_t wanted = 1, outer = 1;
    for (int32_t axis = 0; axis < channel_axis; axis++)
        wanted *= view->info.shape[axis];
    for (int32_t axis = 0; axis < result->info.rank; outer *= result->info.shape[axis++]) {
        if (outer == wanted && result->info.shape[axis] == channels) {
            result->info.quant.axis = axis;
            return true;
        }
    }
    return false;
}

/* Cuts the new axes, innermost first, from runs of old axes that are contiguous with one another. */
static bool restride(const tg_view *view, tg_view *result)
{
    int32_t old = view->info.rank - 1;
    int64_t stride = 1, left = 1;
    for (int32_t axis = result->info.rank - 1; axis >= 0; axis--) {
        const int64_t size = result->info.shape[axis];
        for (; left % size != 0; old--) {
            if (old < 0)
                return false;
            if (left == 1)
                stride = view->stride[old];
            else if (view->info.shape[old] != 1 && view->stride[old] != stride * left)
                return false;
            left *= view->info.shape[old];
        }
        result->stride[axis] = stride;
        stride *= size;
        left /= size;
    }
    return true;
}

bool tg_view_reshape(const tg_view *view, int32_t rank, const int64_t *shape, tg_view *result)
{
    const tg_tensor_info info = tg_shaped(view->info, rank, shape);
    tg_view reshaped = tg_view_dense(&info, view->buffer);
    reshaped.offset = view->offset;
    if (!is_empty(view) && !is_empty(&reshaped) && !restride(view, &reshaped))
        return false;
    if (info.quant.scales && !follow_channels(view, &reshaped))
        return false;
    *result = reshaped;
    return true;
}

void tg_view_memory_order(const tg_view *view, int32_t *order)
{
    /* An axis that takes no steps through memory stays beside its neighbour, or in front if it leads. */
    const int32_t rank = view->info.rank;
    int64_t weight[TG_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        weight[axis] = view->info.shape[axis] == 1 ? 0 : llabs(view->stride[axis]);
    for (int32_t axis = 0; axis < rank && weight[axis] == 0; axis++)
        weight[axis] = INT64_MAX;
    for (int32_t axis = rank - 2; axis >= 0; axis--)
        if (weight[axis] == 0)
            weight[axis] = weight[axis + 1];
    for (int32_t axis = 1; axis < rank; axis++)
        if (weight[axis] == 0)
            weight[axis] = weight[axis - 1];

    for (int32_t axis = 0; axis < rank; axis++) {
        int32_t place = axis;
        for (; place > 0 && weight[order[place - 1]] < weight[axis]; place--)
            order[place] = order[place - 1];
        order[place] = axis;
    }
}

static bool can_merge(const tg_view *views, int32_t count, int32_t outer, int32_t inner)
{
    for (int32_t i = 0; i < count; i++)
        if (views[i].stride[outer] != views[i].stride[inner] * views[i].info.shape[inner])
            return false;
    return true;
}

void tg_views_simplify(tg_view *views, int32_t count, int32_t fixed)
{
    const int32_t old_rank = views->info.rank;
    int32_t sorted[TG_MAX_RANK], order[TG_MAX_RANK];
    tg_view_memory_order(views, sorted);
    for (int32_t axis = 0, next = fixed; axis < old_rank; axis++) {
        if (axis < fixed)
            order[axis] = axis;
        if (sorted[axis] >= fixed)
            order[next++] = sorted[axis];
    }
    for (int32_t i = 0; i < count; i++) {
        if (views[i].info.quant.scales)
            views[i].info.quant = (tg_quantization){0};
        views[i] = tg_view_permute(&views[i], order);
    }

    int32_t rank = fixed;
    for (int32_t axis = fixed; axis < old_rank; axis++) {
        const int64_t size = views->info.shape[axis];
        if (size == 1)
            continue;
        const bool merge = rank > fixed && can_merge(views, count, rank - 1, axis);
        rank += !merge;
        for (int32_t i = 0; i < count; i++) {
            views[i].info.shape[rank - 1] = merge ? views[i].info.shape[rank - 1] * size : size;
            views[i].stride[rank - 1] = views[i].stride[axis];
        }
    }
    for (int32_t i = 0; i < count; i++) {
        views[i].info.rank = (int32_t)tg_max(rank, fixed + 1);
        for (int32_t axis = rank; axis < TG_MAX_RANK; axis++)
            views[i].info.shape[axis] = views[i].stride[axis] = axis < views[i].info.rank;
    }
}
