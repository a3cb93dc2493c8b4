/* StableHLO's padding and sliding windows, which models from JAX and PyTorch keep where no builtin matches. */
#include "formats/tflite/reader.h"

/* A window is one slice for each of its taps along each axis. */
enum { MOST_TAPS = 1024 };

typedef struct padding {
    tg_ints before, after, between;
} padding;

/* Puts `count` cells after each index of an axis, the last included. */
static tg_value spread(tg_composer *to, tg_value x, tg_value value, int32_t axis, int64_t count)
{
    const tg_tensor_info info = tg_info_of(to->graph, x);
    const tg_pad_params cells = {.after = {1, {count}}, .axes = {1, {axis + 1}}};
    tg_reshape_params merged = {.shape.count = info.rank};
    for (int32_t i = 0; i < info.rank; i++)
        merged.shape.values[i] = tg_saturating_multiply(info.shape[i], i == axis ? count + 1 : 1);
    x = tg_compose(to, tg_expand_dims(&(tg_expand_dims_params){{1, {axis + 1}}}), &x, 1, NULL);
    x = tg_compose(to, tg_pad(&cells), TG_VALUES(x, TG_NO_VALUE, value), NULL);
    return tg_compose(to, tg_reshape(&merged), &x, 1, NULL);
}

static tg_status add_padding(tg_graph *graph, const tg_value *in, padding cells, tg_value *out, tg_error *error)
{
    tg_composer to = {.graph = graph, .error = error};
    const tg_tensor_info info = tg_info_of(graph, in[0]);
    TG_REQUIRE(cells.before.count == info.rank && cells.after.count == info.rank && cells.between.count == info.rank,
               "its options do not have one entry for each axis of shape %s", tg_shape_text(&info).text);
    tg_value x = in[0];
    for (int32_t axis = 0; axis < info.rank; axis++) {
        const int64_t between = cells.between.values[axis];
        TG_REQUIRE(between >= 0, "%" PRId64 " cells between those of axis %" PRId32 " are too few", between, axis);
        if (between == 0 || info.shape[axis] < 2)
            continue;
        x = spread(&to, x, in[1], axis, between);
        cells.after.values[axis] -= between;
    }
    const tg_pad_params edges = {.before = cells.before, .after = cells.after};
    *out = tg_compose(&to, tg_pad(&edges), TG_VALUES(x, TG_NO_VALUE, in[1]), NULL);
    return to.status;
}

static tg_status expand_pad(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    return add_padding(graph, in, *(const padding *)source, out, error);
}

tg_status tg_tflite_stablehlo_pad(tg_tflite_node *node, tg_error *error)
{
    padding cells;
    TG_TRY(tg_tflite_longs(node, 0, &cells.before, 1, error));
    TG_TRY(tg_tflite_longs(node, 1, &cells.after, 1, error));
    TG_TRY(tg_tflite_longs(node, 2, &cells.between, 1, error));
    tg_tflite_relabel(node, 0);
    tg_tflite_relabel(node, 1);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_pad, .source = &cells}, sizeof cells, error);
}

/* The inputs are x, a factor for each axis, and the value of the new cells. */
static tg_status expand_dilate(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    (void)source;
    const tg_graph_value *factors = &graph->values[in[1]];
    const int32_t rank = graph->values[in[0]].info.rank;
    TG_REQUIRE(factors->info.type == TG_S32 && tg_tensor_elements(&factors->info) == rank,
               "the dilations are not one int32 for each of %" PRId32 " axes", rank);
    padding cells = {.before.count = rank, .after.count = rank, .between.count = rank};
    for (int32_t axis = 0; axis < rank; axis++)
        cells.between.values[axis] = tg_read_integer(TG_S32, factors->data, axis) - 1;
    return add_padding(graph, (const tg_value[]){in[0], in[2]}, cells, out, error);
}

tg_status tg_tflite_dilate(tg_tflite_node *node, tg_error *error)
{
    tg_tflite_relabel(node, 0);
    tg_tflite_relabel(node, 2);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_dilate, .value_inputs = 1 << 1}, 0, error);
}

typedef struct window {
    tg_ints size, stride, dilation;
    padding cells;
    tg_op_kind join;
} window;

static tg_value reduce_axis(tg_composer *to, const window *w, tg_value x, int32_t axis)
{
    const int64_t taps = w->size.values[axis], gap = w->dilation.values[axis];
    const int64_t starts = tg_max(tg_info_of(to->graph, x).shape[axis] - (taps - 1) * gap, 0);
    tg_value result = TG_NO_VALUE;
    for (int64_t tap = 0; tap < taps; tap++) {
        const tg_strided_slice_params cells = {.begin = {1, {tap * gap}},
                                               .end = {1, {tap * gap + starts}},
                                               .stride = {1, {w->stride.values[axis]}},
                                               .axes = {1, {axis}}};
        const tg_value part = tg_compose(to, tg_strided_slice(&cells), &x, 1, NULL);
        result = tap ? tg_compose(to, tg_op_of(w->join, NULL, 0), TG_VALUES(result, part), NULL) : part;
    }
    return result;
}

/* The second input is both the padding and what each window starts from. */
static tg_status expand_window(const void *source, tg_graph *graph, const tg_value *in, tg_value *out, tg_error *error)
{
    const window *w = source;
    tg_composer to = {.graph = graph, .error = error};
    tg_value x;
    TG_TRY(add_padding(graph, in, w->cells, &x, error));
    for (int32_t axis = 0; axis < w->size.count; axis++)
        x = reduce_axis(&to, w, x, axis);
    *out = tg_compose(&to, tg_op_of(w->join, NULL, 0), TG_VALUES(x, in[1]), NULL);
    return to.status;
}

/* Reads a list of factors, which are all 1 if it is absent. */
static tg_status read_factors(const tg_tflite_node *node, int32_t field, int32_t rank, tg_ints *factors,
                              tg_error *error)
{
    TG_TRY(tg_tflite_longs(node, field, factors, 1, error));
    TG_REQUIRE(factors->count == 0 || factors->count == rank, "its options have %" PRId32 " and %" PRId32 " axes", rank,
               factors->count);
    for (int32_t axis = 0; axis < rank; axis++) {
        factors->values[axis] = factors->count ? factors->values[axis] : 1;
        TG_REQUIRE(factors->values[axis] > 0, "size, stride or dilation %" PRId64 " is not positive",
                   factors->values[axis]);
    }
    factors->count = rank;
    return TG_OK;
}

tg_status tg_tflite_reduce_window(tg_tflite_node *node, tg_error *error)
{
    enum { SIZE, STRIDE, INPUT_DILATION, DILATION, PADDING, BODY };
    window w;
    tg_ints edges[2];
    TG_SUPPORT(node->input_count == 2, "%s of several tensors", node->row->name);
    TG_TRY(tg_tflite_longs(node, SIZE, &w.size, 1, error));
    const int32_t rank = w.size.count;
    TG_TRY(read_factors(node, SIZE, rank, &w.size, error));
    TG_TRY(read_factors(node, STRIDE, rank, &w.stride, error));
    TG_TRY(read_factors(node, DILATION, rank, &w.dilation, error));
    TG_TRY(read_factors(node, INPUT_DILATION, rank, &w.cells.between, error));
    TG_TRY(tg_tflite_longs(node, PADDING, edges, 2, error));
    w.cells.before = edges->count ? edges[0] : (tg_ints){.count = rank};
    w.cells.after = edges->count ? edges[1] : (tg_ints){.count = rank};
    for (int32_t axis = 0; axis < rank; axis++) {
        TG_SUPPORT(w.size.values[axis] <= MOST_TAPS, "%s with more than %d taps along an axis", node->row->name,
                   MOST_TAPS);
        w.cells.between.values[axis]--;
    }
    TG_TRY(tg_tflite_find_join(node, BODY, &w.join, error));
    TG_SUPPORT(w.join != TG_NO_OP, "%s with an empty body", node->row->name);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_window, .source = &w}, sizeof w, error);
}
