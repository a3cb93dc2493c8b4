#include "graph/passes/passes.h"

void tg_remove_dead_nodes(tg_graph *graph)
{
    for (size_t i = 0; i < graph->value_count; i++) {
        graph->values[i].uses = 0;
        graph->values[i].producer = -1;
    }
    for (size_t i = 0; i < graph->output_count; i++)
        graph->values[graph->outputs[i].value].uses++;
    for (size_t i = graph->node_count; i-- > 0;) {
        tg_node *node = &graph->nodes[i];
        if (!tg_node_is_used(graph, node))
            node->def = NULL;
        for (int32_t k = 0; node->def && k < node->input_count; k++)
            if (node->inputs[k] != TG_NO_VALUE)
                graph->values[node->inputs[k]].uses++;
    }

    size_t count = 0;
    for (size_t i = 0; i < graph->node_count; i++) {
        const tg_node node = graph->nodes[i];
        if (!node.def)
            continue;
        for (int32_t k = 0; k < node.output_count; k++)
            graph->values[node.outputs[k]].producer = (int32_t)count;
        graph->nodes[count++] = node;
    }
    graph->node_count = count;
}

bool tg_node_is_used(const tg_graph *graph, const tg_node *node)
{
    for (int32_t i = 0; node->def && i < node->output_count; i++)
        if (graph->values[node->outputs[i]].uses > 0)
            return true;
    return false;
}
