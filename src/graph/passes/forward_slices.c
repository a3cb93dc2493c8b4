/* A slice of a concatenation reads the parts themselves. A loop collects its results by cutting a list in two and
 * joining it again around the new row, or by updating a slice of it. Once unrolled, each turn would copy the whole
 * list; this leaves one chain of concatenations, into which every row is written in place. */
#include "graph/passes/ranges.h"
#include "ops/checks.h"

/* Wider concatenations are left alone, so that the pass stays linear. */
enum { MOST_PARTS = 16 };

/* The concatenation that a range is taken from, if that runs along the same axis and converts nothing. */
static const tg_node *find_join(const tg_graph *graph, tg_axis_range range)
{
    const tg_node *join = tg_producer(graph, range.source, TG_OP_CONCATENATE);
    const tg_tensor_info *whole = &graph->values[range.source].info;
    if (!join || join->input_count > MOST_PARTS ||
        tg_axis_from_start(((const tg_concatenate_params *)join->params)->axis, whole->rank) != range.axis)
        return NULL;
    for (int32_t i = 0; i < join->input_count; i++)
        if (!tg_same_elements(&graph->values[join->inputs[i]].info, whole))
            return NULL;
    return join;
}

static tg_value join_parts(tg_composer *to, const tg_value *parts, size_t count, int32_t axis)
{
    return count == 1 ? *parts : tg_compose(to, tg_concatenate(&(tg_concatenate_params){axis}), parts, count, NULL);
}

/* A range that lies inside one part, or is made of whole ones; else TG_NO_VALUE. */
static tg_value from_parts(tg_composer *to, tg_axis_range range)
{
    const tg_node *join = find_join(to->graph, range);
    tg_value parts[MOST_PARTS];
    size_t count = 0;
    int64_t begin = 0, end = 0;
    for (int32_t i = 0; join && i < join->input_count; i++, begin = end) {
        const tg_value part = join->inputs[i];
        end = begin + to->graph->values[part].info.shape[range.axis];
        if (end <= range.span.begin || begin >= range.span.end || begin == end)
            continue;
        if (begin <= range.span.begin && end >= range.span.end)
            return tg_compose_range(
                to, (tg_axis_range){part, range.axis, {range.span.begin - begin, range.span.end - begin}});
        if (begin < range.span.begin || end > range.span.end)
            return TG_NO_VALUE;
        parts[count++] = part;
    }
    return count ? join_parts(to, parts, count, range.axis) : TG_NO_VALUE;
}

/* The range that an update at a constant place replaces, if it spans every other axis. */
static bool read_update(const tg_graph *graph, const tg_node *node, tg_axis_range *range)
{
    const tg_tensor_info *whole = &graph->values[node->inputs[0]].info, *update = &graph->values[node->inputs[1]].info;
    const tg_graph_value *start = &graph->values[node->inputs[2]];
    int32_t found = 0;
    for (int32_t axis = 0; axis < whole->rank && start->data; axis++) {
        const int64_t size = update->shape[axis], room = whole->shape[axis] - size;
        const int64_t begin = tg_clamp(tg_read_integer(start->info.type, start->data, axis), 0, room);
        if (room > 0) {
            *range = (tg_axis_range){node->inputs[0], axis, {begin, begin + size}};
            found++;
        }
    }
    return found == 1 && !whole->quant.scales && tg_same_elements(whole, update);
}

static tg_value kept_part(tg_composer *to, tg_axis_range range)
{
    const tg_value parts = from_parts(to, range);
    return parts == TG_NO_VALUE ? tg_compose_range(to, range) : parts;
}

static tg_value join_around(tg_composer *to, tg_axis_range replaced, tg_value update)
{
    const int64_t size = tg_info_of(to->graph, replaced.source).shape[replaced.axis];
    tg_value parts[3];
    size_t count = 0;
    if (replaced.span.begin > 0)
        parts[count++] = kept_part(to, (tg_axis_range){replaced.source, replaced.axis, {0, replaced.span.begin}});
    parts[count++] = update;
    if (replaced.span.end < size)
        parts[count++] = kept_part(to, (tg_axis_range){replaced.source, replaced.axis, {replaced.span.end, size}});
    return join_parts(to, parts, count, replaced.axis);
}

tg_status tg_forward_slices(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    if (node->output_count != 1)
        return TG_OK;
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    tg_composer to = {.graph = graph, .name = node->name, .error = error};
    tg_axis_range range;
    tg_value result = TG_NO_VALUE;
    if (tg_kind_of(node) == TG_OP_UPDATE_SLICE && read_update(graph, node, &range))
        result = join_around(&to, range, node->inputs[1]);
    else if (tg_read_range(graph, node, node->outputs[0], &range))
        result = from_parts(&to, range);
    if (result != TG_NO_VALUE)
        replacements[0] = tg_reshaped_like(&to, result, &output);
    return to.status;
}
