/* ReLU and its bounded forms become the activation of the operator before them. */
#include "graph/passes/patterns.h"
#include "ops/checks.h"

tg_status tg_fuse_activation(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    (void)error;
    tg_value input;
    tg_activation bounds;
    if (!tg_read_clamp(graph, node, &input, &bounds) || !(bounds.min < bounds.max))
        return TG_OK;
    const tg_tensor_info *from = &graph->values[input].info, *to = &graph->values[node->outputs[0]].info;
    if (!(tg_class_of(from) & TG_REALS) || !tg_same_elements(from, to) || !tg_same_shape(from, to) ||
        from->layout != to->layout)
        return TG_OK;

    const tg_node *producer = tg_sole_producer(graph, tg_skip_reshapes(graph, input, true), TG_NO_OP);
    tg_activation *activation = producer && producer->output_count == 1 ? tg_activation_of(producer) : NULL;
    if (!activation)
        return TG_OK;
    if (tg_has_activation(producer))
        bounds = (tg_activation){fmaxf(bounds.min, activation->min), fminf(bounds.max, activation->max)};
    if (bounds.min < bounds.max) {
        *activation = bounds;
        replacements[0] = input;
    }
    return TG_OK;
}
