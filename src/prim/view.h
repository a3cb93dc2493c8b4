/* Views: a buffer, an offset and strides. Transposing, slicing, reversing and broadcasting a view move no data,
 * so a tensor's order in memory is independent of its logical shape. */
#ifndef TG_PRIM_VIEW_H
#define TG_PRIM_VIEW_H

#include "base/sizes.h"
#include "tensor/info.h"

/* All zeros is an operand that is absent. The functions here keep per-channel quantization on its axis. */
typedef struct tg_view {
    tg_tensor_info info; /* the layout means nothing to a primitive */
    int32_t buffer;
    int64_t offset;              /* of element 0, in bytes */
    int64_t stride[TG_MAX_RANK]; /* in elements; 0 broadcasts and a negative one reverses */
} tg_view;

static inline bool tg_view_is_present(const tg_view *view)
{
    return view->info.type != TG_NO_TYPE;
}

/* The whole of a buffer, in row-major order. */
tg_view tg_view_dense(const tg_tensor_info *info, int32_t buffer);
/* The whole of a buffer, with the axes in `order` from the outermost to the innermost. */
tg_view tg_view_ordered(const tg_tensor_info *info, int32_t buffer, const int32_t *order);
/* Whether it is row-major without gaps. The stride of an axis of size 1 never matters, here or anywhere. */
bool tg_view_is_dense(const tg_view *view);
/* Whether two views of one type name the same bytes in the same order. */
bool tg_view_same_place(const tg_view *a, const tg_view *b);
/* Whether the last axis has stride 1. */
bool tg_view_has_unit_stride(const tg_view *view);
/* How many elements it holds, not counting the repeats of a broadcast. */
int64_t tg_view_distinct_elements(const tg_view *view);
/* And how many those repeats are. */
int64_t tg_view_repeats(const tg_view *view);
/* Whether visiting every element takes little longer than its memory does. A few bytes can be broadcast to a terabyte,
 * and no run could be stopped while one result sums all that. */
bool tg_view_can_be_scanned(const tg_view *view);
/* The bytes of its buffer between the lowest and the highest that it touches. */
tg_span tg_view_extent(const tg_view *view);

/* Axis i of the result is axis order[i] of `view`. */
tg_view tg_view_permute(const tg_view *view, const int32_t *order);
/* Takes one axis out and puts it back at another place. */
tg_view tg_view_move_axis(const tg_view *view, int32_t from, int32_t to);
/* `count` indices along an axis, from `begin` on and `step` apart. With per-channel quantization on that axis,
 * `step` must be 1. */
tg_view tg_view_slice(const tg_view *view, int32_t axis, int64_t begin, int64_t count, int64_t step);
/* One index along an axis, without that axis. */
tg_view tg_view_select(const tg_view *view, int32_t axis, int64_t index);
/* With a new axis that repeats the data `size` times. */
tg_view tg_view_insert_axis(const tg_view *view, int32_t axis, int64_t size);
/* Stretched to a shape by NumPy's rule. */
tg_view tg_view_broadcast(const tg_view *view, int32_t rank, const int64_t *shape);
/* The same elements in row-major order under another shape. False if strides cannot express that, or
 * if the axis of a per-channel quantization would not survive. */
bool tg_view_reshape(const tg_view *view, int32_t rank, const int64_t *shape, tg_view *result);

/* Lists the axes from the largest stride to the smallest. */
void tg_view_memory_order(const tg_view *view, int32_t *order);

/* Rewrites views of one shape as the simplest loop nest that pairs the same elements: sorted into the first view's
 * memory order, without axes of size 1, and with neighbours merged. The first `fixed` axes stay as they are. At
 * least one axis follows them. Per-channel quantization is dropped. */
void tg_views_simplify(tg_view *views, int32_t count, int32_t fixed);

#endif
