/* Operators that choose elements by index. */
#include "formats/onnx/operator.h"

static tg_value gather(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_gather(&(tg_gather_params){.axis = tg_onnx_int(call, "axis", 0), .from_end = true}));
}

static tg_value gather_elements(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_gather_elements(&(tg_gather_elements_params){tg_onnx_int(call, "axis", 0), true}));
}

static tg_value gather_nd(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_gather_nd(&(tg_gather_nd_params){tg_onnx_int(call, "batch_dims", 0), true}));
}

static tg_value scatter_elements(tg_onnx_call *call)
{
    const tg_scatter_elements_params params = {tg_onnx_int(call, "axis", 0),
                                               (tg_scatter_mode)tg_onnx_choice(call, "reduction"), true};
    return tg_onnx_apply(call, tg_scatter_elements(&params));
}

static tg_value scatter_nd(tg_onnx_call *call)
{
    const tg_scatter_nd_params params = {(tg_scatter_mode)tg_onnx_choice(call, "reduction"), true};
    return tg_onnx_apply(call, tg_scatter_nd(&params));
}

/* Writes each batch item's update into a cache, from its own position on. */
static tg_value tensor_scatter(tg_onnx_call *call)
{
    const tg_tensor_info cache = input_info(call, 0), update = input_info(call, 1);
    const int32_t axis = tg_onnx_axis(call, tg_onnx_int(call, "axis", -2), cache.rank);
    ONNX_REQUIRE(axis > 0 && update.rank == cache.rank,
                 "an update of shape %s does not go along axis %" PRId32 " of %s", tg_shape_text(&update).text, axis,
                 tg_shape_text(&cache).text);
    tg_ints along = {cache.rank, {1, 1, 1, 1, 1, 1, 1, 1}}, across = along;
    along.values[axis] = update.shape[axis];
    across.values[0] = -1;
    tg_value indices = tg_onnx_reshape(call, tg_onnx_iota(call, update.shape[axis]), along);
    if (has_input(call, 2))
        indices = ONNX_ADD(tg_add(NULL), indices, tg_onnx_reshape(call, call->inputs[2], across));
    if (tg_onnx_choice(call, "mode"))
        indices = ONNX_ADD(tg_modulo(NULL), indices, tg_onnx_scalar_like(call, indices, (double)cache.shape[axis]));
    indices = ONNX_ADD(tg_broadcast(&(tg_broadcast_params){tg_onnx_shape(call, call->inputs[1])}), indices);
    return ONNX_ADD(tg_scatter_elements(&(tg_scatter_elements_params){.axis = axis}), call->inputs[0], indices,
                    call->inputs[1]);
}

static tg_value one_hot(tg_onnx_call *call)
{
    ONNX_REQUIRE(elements_of(call, call->inputs[2]) == 2, "the values must be two: off and on");
    const tg_one_hot_params params = {.axis = tg_onnx_int(call, "axis", -1), .from_end = call->opset >= 11};
    const tg_value off = tg_onnx_slice(call, call->inputs[2], 0, 0, 1),
                   on = tg_onnx_slice(call, call->inputs[2], 0, 1, 1);
    return ONNX_ADD(tg_one_hot(&params), call->inputs[0], call->inputs[1], on, off);
}

static tg_value reverse_sequence(tg_onnx_call *call)
{
    const tg_reverse_sequence_params params = {tg_onnx_int(call, "batch_axis", 1), tg_onnx_int(call, "time_axis", 0)};
    return tg_onnx_apply(call, tg_reverse_sequence(&params));
}

static tg_value triangle(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_triangle(&(tg_triangle_params){.upper = tg_onnx_int(call, "upper", 1) != 0}));
}

/* The first `count` indices of an axis. Its shape waits for data. */
static tg_value trimmed(tg_onnx_call *call, tg_value padded, tg_value count, int32_t axis)
{
    return ONNX_ADD(tg_slice(&(tg_slice_params){.axes = ONNX_INTS(axis)}), padded, TG_NO_VALUE, count);
}

/* [count, rank]. */
static tg_value find_nonzero(tg_onnx_call *call, tg_value x)
{
    tg_value found[2];
    tg_compose_many(&call->to, tg_nonzero(), &x, 1, NULL, found, TG_COUNT(found));
    return trimmed(call, found[0], found[1], 0);
}

static tg_value nonzero(tg_onnx_call *call)
{
    return tg_onnx_transpose(call, find_nonzero(call, call->inputs[0]), ONNX_INTS(1, 0));
}

/* Without an axis, these two work on all the elements. */
static tg_value flat_unless_axis(tg_onnx_call *call)
{
    const bool has_axis = tg_onnx_find_attribute(call->node, "axis") != NULL;
    return has_axis ? call->inputs[0]
                    : tg_onnx_reshape(call, call->inputs[0], ONNX_INTS(elements_of(call, call->inputs[0])));
}

static tg_value compress(tg_onnx_call *call)
{
    const tg_value x = flat_unless_axis(call), kept = find_nonzero(call, call->inputs[1]);
    const tg_value indices = ONNX_ADD(tg_squeeze(&(tg_squeeze_params){ONNX_INTS(1)}), kept);
    return ONNX_ADD(tg_gather(&(tg_gather_params){.axis = tg_onnx_int(call, "axis", 0)}), x, indices);
}

static tg_value unique(tg_onnx_call *call)
{
    enum { VALUES, COUNT, INVERSE, FIRST, OCCURRENCES, RESULTS };
    const tg_unique_params params = {tg_onnx_int(call, "axis", 0), tg_onnx_int(call, "sorted", 1) != 0};
    const tg_tensor_info wide = *ONNX_TYPE(TG_S64), declared[RESULTS] = {[INVERSE] = wide, wide, wide};
    const tg_value x = flat_unless_axis(call);
    tg_value results[RESULTS];
    tg_compose_many(&call->to, tg_unique(&params), &x, 1, declared, results, RESULTS);
    set_output(call, 1, trimmed(call, results[FIRST], results[COUNT], 0));
    set_output(call, 2, results[INVERSE]);
    set_output(call, 3, trimmed(call, results[OCCURRENCES], results[COUNT], 0));
    return trimmed(call, results[VALUES], results[COUNT], params.axis);
}

#define REDUCTION "reduction:<none|add|mul|min|max>"

static const tg_onnx_op ops[] = {
    {"Gather", gather, .inputs = "xx", .attributes = "axis:i", .traits = TG_ONNX_MOVES},
    {"GatherElements", gather_elements, .inputs = "xx", .attributes = "axis:i", .traits = TG_ONNX_MOVES},
    {"GatherND", gather_nd, .inputs = "xx", .attributes = "batch_dims:i", .traits = TG_ONNX_MOVES},
    {"Scatter", scatter_elements, .inputs = "xxx", .attributes = "axis:i", .traits = TG_ONNX_INERT},
    {"ScatterElements", scatter_elements, .inputs = "xxx", .attributes = "axis:i " REDUCTION},
    {"ScatterND", scatter_nd, .inputs = "xxx", .attributes = REDUCTION},
    {"TensorScatter", tensor_scatter, .inputs = "xxo", .attributes = "axis:i mode:<linear|circular>",
     .traits = TG_ONNX_INERT},
    {"OneHot", one_hot, .inputs = "xxx", .attributes = "axis:i"},
    {"ReverseSequence", reverse_sequence, .inputs = "xx", .attributes = "batch_axis:i time_axis:i",
     .traits = TG_ONNX_MOVES},
    {"Trilu", triangle, .inputs = "xo", .attributes = "upper:b"},
    {"NonZero", nonzero, .inputs = "x"},
    {"Compress", compress, .inputs = "xx", .attributes = "axis:i", .traits = TG_ONNX_INERT},
    {"Unique", unique, .inputs = "x", .attributes = "axis:i sorted:b", .more_outputs = 3},
};

const tg_onnx_family tg_onnx_indexing_ops = {ops, TG_COUNT(ops)};
