/* What each node depends on, and an order of nodes that respects it. ONNX asks for sorted graphs, but tools that edit
 * them often append nodes out of order, and other runtimes accept that. */
#include "formats/onnx/model.h"

static tg_status capture(tg_region *region, tg_onnx_node *node, size_t *capacity, const tg_onnx_graph *body,
                         tg_onnx_value *value, tg_error *error)
{
    if (!value || value->depth >= body->depth || value->tensor || value->last_capture == node)
        return TG_OK;
    value->last_capture = node;
    node->captures =
        tg_region_grow(region, node->captures, (size_t)node->capture_count, capacity, sizeof(tg_onnx_value *));
    TG_ALLOCATED(node->captures);
    node->captures[node->capture_count++] = value;
    return TG_OK;
}

/* A node depends on its inputs and then on its captures. */
static tg_onnx_value *dependency(const tg_onnx_node *node, int32_t index)
{
    return index < node->input_count ? node->inputs[index] : node->captures[index - node->input_count];
}

tg_status tg_onnx_list_captures(tg_region *region, tg_onnx_node *node, tg_error *error)
{
    size_t capacity = 0;
    for (int32_t a = 0; a < node->attribute_count; a++) {
        if (node->attributes[a].type != TG_ONNX_GRAPH)
            continue;
        const tg_onnx_graph *body = node->attributes[a].graph;
        for (size_t n = 0; n < body->node_count; n++) {
            const tg_onnx_node *inner = body->nodes[n];
            for (int32_t i = 0; i < inner->input_count + inner->capture_count; i++)
                TG_TRY(capture(region, node, &capacity, body, dependency(inner, i), error));
        }
        for (size_t i = 0; i < body->output_count; i++)
            TG_TRY(capture(region, node, &capacity, body, body->outputs[i].value, error));
    }
    return TG_OK;
}

/* A node's `order` is one of these or, while it is on the stack, one more than the dependencies already seen. */
enum { UNSEEN = 0, PLACED = -1 };

/* Places `stack[0]` after all that it depends on, by a depth-first search. */
static tg_status place(tg_onnx_graph *graph, tg_onnx_node **stack, size_t *placed, tg_error *error)
{
    stack[0]->order = 1;
    for (size_t height = 1; height > 0;) {
        tg_onnx_node *node = stack[height - 1];
        if (node->order > node->input_count + node->capture_count) {
            node->order = PLACED;
            graph->nodes[(*placed)++] = node;
            height--;
            continue;
        }
        const tg_onnx_value *value = dependency(node, node->order++ - 1);
        if (!value || value->depth != graph->depth || !value->producer || value->producer->order == PLACED)
            continue;
        TG_REQUIRE(value->producer->order == UNSEEN, "the graph has a cycle through \"%s\"", value->name);
        value->producer->order = 1;
        stack[height++] = value->producer;
    }
    return TG_OK;
}

tg_status tg_onnx_sort(tg_region *scratch, tg_onnx_graph *graph, tg_error *error)
{
    const size_t count = graph->node_count;
    if (count == 0)
        return TG_OK;
    tg_onnx_node **given = tg_region_copy(scratch, graph->nodes, count * sizeof(tg_onnx_node *));
    tg_onnx_node **stack = TG_NEW(scratch, tg_onnx_node *, count);
    TG_ALLOCATED(given && stack);
    for (size_t i = 0, placed = 0; i < count; i++) {
        stack[0] = given[i];
        if (given[i]->order == UNSEEN)
            TG_TRY(place(graph, stack, &placed, error));
    }
    return TG_OK;
}
