/* StableHLO's gather and scatter, which move boxes whose corners are data. The tensor becomes a table: its rows run
 * over the axes along which a box can lie, and each row holds the others whole. The boxes become lists of those rows.
 */
#include "formats/tflite/reader.h"

typedef struct boxes {
    tg_ints box_axes;    /* the axes of the list of boxes that run inside one; the others count the boxes */
    tg_ints dropped;     /* the tensor's axes along which a box has size 1 and no axis */
    tg_ints corner_axes; /* the tensor's axis for each coordinate of a corner */
    int64_t coordinates; /* the axis of the corners that holds those */
    tg_ints size;        /* of a box, along each of the tensor's axes */
    tg_op_kind join;
} boxes;

/* The boxes of one tensor. */
typedef struct layout {
    tg_tensor_info tensor, batch; /* the second has the shape of the corners without their coordinates */
    tg_value corners;             /* S64 [boxes, coordinates] */
    tg_ints order;                /* of the tensor's axes in the table */
    int32_t row_axes;             /* how many of those its rows run over */
    int64_t rows, row_size;
} layout;

static int32_t place_in(const tg_ints *list, int64_t value)
{
    for (int32_t i = 0; i < list->count; i++)
        if (list->values[i] == value)
            return i;
    return -1;
}

static tg_status check_axes(const tg_ints *axes, int32_t rank, bool ascending, tg_error *error)
{
    for (int32_t i = 0; i < axes->count; i++)
        TG_REQUIRE(axes->values[i] >= (ascending && i ? axes->values[i - 1] : 0) && axes->values[i] < rank &&
                       place_in(axes, axes->values[i]) == i,
                   "axis %" PRId64 " is out of order, comes twice or is outside rank %" PRId32, axes->values[i], rank);
    return TG_OK;
}

static tg_value reshaped(tg_composer *to, tg_value x, tg_ints shape)
{
    return tg_compose(to, tg_reshape(&(tg_reshape_params){.shape = shape}), &x, 1, NULL);
}

static tg_value transposed(tg_composer *to, tg_value x, tg_ints order, bool back)
{
    tg_transpose_params params = {order};
    for (int32_t i = 0; i < order.count && back; i++)
        params.order.values[order.values[i]] = i;
    return tg_compose(to, tg_transpose(&params), &x, 1, NULL);
}

static tg_value with(tg_composer *to, tg_op op, tg_value x, int64_t constant)
{
    const tg_value scalar = tg_compose_scalar(to, TG_S64, (double)constant);
    return tg_compose(to, op, TG_VALUES(x, scalar), NULL);
}

static tg_status read_corners(tg_composer *to, const boxes *b, tg_value corners, layout *l, tg_error *error)
{
    const tg_tensor_info given = tg_info_of(to->graph, corners);
    TG_REQUIRE(tg_type_is_integer(given.type) && b->coordinates >= 0 && b->coordinates <= given.rank &&
                   b->corner_axes.count == (b->coordinates < given.rank ? given.shape[b->coordinates] : 1),
               "indices of %s %s do not have %" PRId32 " coordinates along axis %" PRId64, tg_type_name(given.type),
               tg_shape_text(&given).text, b->corner_axes.count, b->coordinates);
    tg_ints order = {.count = given.rank};
    l->batch = (tg_tensor_info){.type = TG_S64};
    for (int32_t axis = 0; axis < given.rank; axis++) {
        order.values[axis == b->coordinates ? given.rank - 1 : l->batch.rank] = axis;
        if (axis != b->coordinates)
            l->batch.shape[l->batch.rank++] = given.shape[axis];
    }
    const tg_tensor_info wide = tg_any_shape(l->batch);
    corners = tg_compose(to, tg_cast(NULL), &corners, 1, &wide);
    l->corners = reshaped(to, transposed(to, corners, order, false),
                          (tg_ints){2, {tg_tensor_elements(&l->batch), b->corner_axes.count}});
    return to->status;
}

static tg_status lay_out(tg_composer *to, const boxes *b, const tg_value *in, layout *l, tg_error *error)
{
    *l = (layout){.tensor = tg_info_of(to->graph, in[0]), .rows = 1, .row_size = 1};
    const int32_t rank = l->tensor.rank;
    TG_TRY(read_corners(to, b, in[1], l, error));
    TG_REQUIRE(b->size.count == rank && b->box_axes.count + b->dropped.count == rank,
               "its options do not cover the axes of shape %s", tg_shape_text(&l->tensor).text);
    TG_SUPPORT(l->batch.rank + b->box_axes.count <= TG_MAX_RANK, "the boxes have a rank above %d", TG_MAX_RANK);
    TG_TRY(check_axes(&b->box_axes, l->batch.rank + b->box_axes.count, true, error));
    TG_TRY(check_axes(&b->dropped, rank, true, error));
    TG_TRY(check_axes(&b->corner_axes, rank, false, error));
    for (int whole = 0; whole < 2; whole++) {
        l->row_axes = l->order.count;
        for (int32_t axis = 0; axis < rank; axis++) {
            const int64_t size = b->size.values[axis], room = l->tensor.shape[axis];
            TG_REQUIRE(size > 0 && size <= (place_in(&b->dropped, axis) < 0 ? room : tg_min(room, 1)),
                       "a box of size %" PRId64 " does not suit axis %" PRId32 " of shape %s", size, axis,
                       tg_shape_text(&l->tensor).text);
            if (whole == (size == room && place_in(&b->corner_axes, axis) < 0)) {
                l->order.values[l->order.count++] = axis;
                *(whole ? &l->row_size : &l->rows) *= room;
            }
        }
    }
    return TG_OK;
}

/* Where each box's cells lie along one axis, as [boxes, 1, size]. A gather moves a box inside; to a scatter, a cell
 * that lies outside is so far before the table that its row stays negative. */
static tg_value positions(tg_composer *to, const boxes *b, const layout *l, int32_t axis, bool gathers)
{
    const int64_t size = b->size.values[axis], room = l->tensor.shape[axis];
    const int32_t coordinate = place_in(&b->corner_axes, axis);
    const tg_value zero = tg_compose_scalar(to, TG_S64, 0), one = tg_compose_scalar(to, TG_S64, 1);
    const tg_value end = tg_compose_scalar(to, TG_S64, (double)size);
    const tg_value offsets = tg_compose(to, tg_range(), TG_VALUES(zero, end, one), NULL);
    if (coordinate < 0)
        return offsets;
    const tg_slice_params column = {{1, {coordinate}}, {1, {1}}, {1, {1}}};
    tg_value start = tg_compose(to, tg_slice(&column), &l->corners, 1, NULL);
    start = reshaped(to, start, (tg_ints){3, {tg_tensor_elements(&l->batch), 1, 1}});
    if (gathers)
        start = with(to, tg_minimum(NULL), with(to, tg_maximum(NULL), start, 0), room - size);
    const tg_value cells = tg_compose(to, tg_add(NULL), TG_VALUES(start, offsets), NULL);
    if (gathers)
        return cells;
    const tg_value early = with(to, tg_less(), cells, 0), late = with(to, tg_greater_equal(), cells, room);
    const tg_value outside = tg_compose(to, tg_logical_or(), TG_VALUES(early, late), NULL);
    const tg_value nowhere = tg_compose_scalar(to, TG_S64, (double)-l->rows);
    return tg_compose(to, tg_select(), TG_VALUES(outside, nowhere, cells), NULL);
}

/* [boxes, the rows of one, 1] */
static tg_value rows_of_boxes(tg_composer *to, const boxes *b, const layout *l, bool gathers)
{
    tg_ints shape = {3, {tg_tensor_elements(&l->batch), 1, 1}};
    const tg_value zero = tg_compose_scalar(to, TG_S64, 0);
    tg_value rows = tg_compose(to, tg_broadcast(&(tg_broadcast_params){shape}), &zero, 1, NULL);
    for (int32_t i = 0; i < l->row_axes; i++) {
        const int32_t axis = (int32_t)l->order.values[i];
        const tg_value cells = positions(to, b, l, axis, gathers);
        rows = with(to, tg_multiply(NULL), rows, l->tensor.shape[axis]);
        shape.values[1] *= b->size.values[axis];
        rows = reshaped(to, tg_compose(to, tg_add(NULL), TG_VALUES(rows, cells), NULL), shape);
    }
    return rows;
}

static tg_value as_table(tg_composer *to, const layout *l, tg_value tensor)
{
    return reshaped(to, transposed(to, tensor, l->order, false), (tg_ints){2, {l->rows, l->row_size}});
}

/* The axes of the list of boxes in the order that their rows have, and their sizes. */
static tg_ints order_of_rows(const boxes *b, const layout *l, tg_ints *sizes)
{
    tg_ints order = {0};
    for (int32_t axis = 0; order.count < l->batch.rank; axis++) {
        sizes->values[order.count] = l->batch.shape[order.count];
        if (place_in(&b->box_axes, axis) < 0)
            order.values[order.count++] = axis;
    }
    for (int32_t i = 0; i < l->order.count; i++) {
        const int64_t axis = l->order.values[i];
        int64_t kept = axis;
        for (int32_t k = 0; k < b->dropped.count; k++)
            kept -= b->dropped.values[k] < axis;
        if (place_in(&b->dropped, axis) < 0) {
            sizes->values[order.count] = b->size.values[axis];
            order.values[order.count++] = b->box_axes.values[kept];
        }
    }
    sizes->count = order.count;
    return order;
}

static tg_status expand_gather(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    const boxes *b = source;
    tg_composer to = {.graph = graph, .error = error};
    layout l;
    TG_TRY(lay_out(&to, b, in, &l, error));
    tg_ints sizes;
    const tg_ints order = order_of_rows(b, &l, &sizes);
    const tg_value table = as_table(&to, &l, in[0]), rows = rows_of_boxes(&to, b, &l, true);
    const tg_value found = tg_compose(&to, tg_gather_nd(NULL), TG_VALUES(table, rows), NULL);
    *out = transposed(&to, reshaped(&to, found, sizes), order, true);
    return to.status;
}

static tg_status read_boxes(const tg_tflite_node *node, int32_t first_field, boxes *b, tg_error *error)
{
    *b = (boxes){.coordinates = (int64_t)tg_flat_long(node->options, first_field + 3)};
    TG_TRY(tg_tflite_longs(node, first_field, &b->box_axes, 1, error));
    TG_TRY(tg_tflite_longs(node, first_field + 1, &b->dropped, 1, error));
    return tg_tflite_longs(node, first_field + 2, &b->corner_axes, 1, error);
}

tg_status tg_tflite_gather_boxes(tg_tflite_node *node, tg_error *error)
{
    enum { SIZE = 4 };
    boxes b;
    TG_TRY(read_boxes(node, 0, &b, error));
    TG_TRY(tg_tflite_longs(node, SIZE, &b.size, 1, error));
    tg_tflite_relabel(node, 0);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_gather, .source = &b}, sizeof b, error);
}

static tg_status take_size_from_updates(const tg_tensor_info *updates, boxes *b, tg_error *error)
{
    TG_TRY(check_axes(&b->box_axes, updates->rank, true, error));
    for (int32_t kept = 0; b->size.count < TG_MAX_RANK; b->size.count++) {
        const bool dropped = place_in(&b->dropped, b->size.count) >= 0;
        if (!dropped && kept == b->box_axes.count)
            break;
        b->size.values[b->size.count] = dropped ? 1 : updates->shape[b->box_axes.values[kept++]];
    }
    return TG_OK;
}

/* The table gains a first row, which takes the cells that lie outside. */
static tg_status expand_scatter(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    boxes b = *(const boxes *)source;
    tg_composer to = {.graph = graph, .error = error};
    const tg_tensor_info given = tg_info_of(graph, in[2]);
    layout l;
    TG_TRY(take_size_from_updates(&given, &b, error));
    TG_TRY(lay_out(&to, &b, in, &l, error));
    tg_ints sizes;
    const tg_ints order = order_of_rows(&b, &l, &sizes);
    tg_value rows = rows_of_boxes(&to, &b, &l, false), table = as_table(&to, &l, in[0]);
    rows = with(&to, tg_maximum(NULL), with(&to, tg_add(NULL), rows, 1), 0);
    const tg_tensor_info list = tg_info_of(graph, rows);
    const tg_value updates =
        reshaped(&to, transposed(&to, in[2], order, false), (tg_ints){3, {list.shape[0], list.shape[1], l.row_size}});

    const tg_scatter_nd_params params = {.mode = tg_tflite_scatter_mode(b.join)};
    table = tg_compose(&to, tg_pad(&(tg_pad_params){.before = {2, {1, 0}}}), &table, 1, NULL);
    table = tg_compose(&to, tg_scatter_nd(&params), TG_VALUES(table, rows, updates), NULL);
    table = tg_compose(&to, tg_slice(&(tg_slice_params){.begin = {1, {1}}, .size = {1, {-1}}}), &table, 1, NULL);
    sizes.count = l.order.count;
    for (int32_t i = 0; i < l.order.count; i++)
        sizes.values[i] = l.tensor.shape[l.order.values[i]];
    *out = transposed(&to, reshaped(&to, table, sizes), l.order, true);
    return to.status;
}

tg_status tg_tflite_scatter_boxes(tg_tflite_node *node, tg_error *error)
{
    enum { BODY = 6 };
    boxes b;
    TG_SUPPORT(node->input_count == 3, "%s of several tensors", node->row->name);
    TG_TRY(read_boxes(node, 1, &b, error));
    TG_TRY(tg_tflite_find_join(node, BODY, &b.join, error));
    TG_SUPPORT(b.join != TG_OP_LOGICAL_AND && b.join != TG_OP_LOGICAL_OR, "%s of truth values", node->row->name);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_scatter, .source = &b}, sizeof b, error);
}
