#include "graph/passes/ranges.h"

#include "graph/specialize.h"
#include "ops/checks.h"

/* A slice makes no step, so its lowering tells which elements it takes, whatever its masks and axes. */
static bool read_slice(const tg_graph *graph, const tg_node *node, tg_axis_range *range)
{
    const tg_view whole = tg_view_dense(&graph->values[range->source].info, 0);
    tg_view taken = {.info = graph->values[node->outputs[0]].info};
    tg_node_call call;
    if (tg_node_call_init(&call, graph, node, NULL) != TG_OK)
        return false;
    node->def->lower(NULL, &call.call, &whole, &taken);

    const int64_t first = taken.offset / (int64_t)tg_type_size(whole.info.type);
    for (range->axis = 0; range->axis < whole.info.rank; range->axis++) {
        const int64_t size = whole.info.shape[range->axis], per_index = tg_tensor_elements(&whole.info) / size;
        const int64_t begin = first / whole.stride[range->axis], count = tg_tensor_elements(&taken.info) / per_index;
        if (count * per_index != tg_tensor_elements(&taken.info) || count == size || begin + count > size)
            continue;
        tg_view part = tg_view_slice(&whole, range->axis, begin, count, 1);
        range->span = (tg_span){begin, begin + count};
        if (tg_view_reshape(&part, taken.info.rank, taken.info.shape, &part) && tg_view_same_place(&part, &taken))
            return true;
    }
    return false;
}

static bool read_index(const tg_graph *graph, int32_t axis, int64_t index, tg_axis_range *range)
{
    const tg_tensor_info *source = &graph->values[range->source].info;
    range->axis = tg_axis_from_start(axis, source->rank);
    if (index < 0 || index >= source->shape[range->axis])
        return false;
    range->span = (tg_span){index, index + 1};
    return source->shape[range->axis] > 1;
}

static bool read_gather(const tg_graph *graph, const tg_node *node, tg_axis_range *range)
{
    const tg_graph_value *indices = &graph->values[node->inputs[1]];
    return indices->data && tg_tensor_elements(&indices->info) == 1 &&
           read_index(graph, ((const tg_gather_params *)node->params)->axis,
                      tg_read_integer(indices->info.type, indices->data, 0), range);
}

bool tg_read_range(const tg_graph *graph, const tg_node *node, tg_value output, tg_axis_range *range)
{
    range->source = tg_input_of(node, 0);
    if (range->source == TG_NO_VALUE || graph->values[range->source].info.quant.scales || graph->values[output].data)
        return false;
    switch (tg_kind_of(node)) {
    case TG_OP_SLICE:
    case TG_OP_STRIDED_SLICE: return read_slice(graph, node, range);
    case TG_OP_GATHER: return read_gather(graph, node, range);
    case TG_OP_UNSTACK: /* a node's outputs are numbered in turn */
        return read_index(graph, ((const tg_unstack_params *)node->params)->axis, output - node->outputs[0], range);
    default: return false;
    }
}

tg_value tg_compose_range(tg_composer *to, tg_axis_range range)
{
    const int64_t count = range.span.end - range.span.begin;
    if (count == tg_info_of(to->graph, range.source).shape[range.axis])
        return range.source;
    const tg_slice_params params = {{1, {range.span.begin}}, {1, {count}}, {1, {range.axis}}};
    return tg_compose(to, tg_slice(&params), &range.source, 1, NULL);
}
