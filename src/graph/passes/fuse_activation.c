/* ReLU and its bounded forms become the activation of the operator before them. */
#include "graph/passes/patterns.h"
#include "ops/checks.h"

/* Leaves the bound as it is if the input is absent. */
static bool read_bound(const tg_graph *graph, tg_value value, float *bound)
{
    double real = *bound;
    const bool known = value == TG_NO_VALUE || tg_is_scalar(graph, value, &real);
    *bound = (float)real;
    return known;
}

/* A minimum or maximum rounds as a bound does only if it has nothing to convert. */
static bool read_extreme(const tg_graph *graph, const tg_node *node, tg_value *input, float *bound)
{
    const int32_t place = tg_constant_operand(graph, node);
    if (place < 0 || tg_has_activation(node))
        return false;
    *input = node->inputs[1 - place];
    return tg_same_elements(&graph->values[node->inputs[place]].info, &graph->values[*input].info) &&
           read_bound(graph, node->inputs[place], bound);
}

static bool read_clamp(const tg_graph *graph, const tg_node *node, tg_value *input, tg_activation *bounds)
{
    const tg_clip_params *clip = node->params;
    *input = tg_input_of(node, 0);
    *bounds = (tg_activation){-INFINITY, INFINITY};
    switch (tg_kind_of(node)) {
    case TG_OP_RELU: bounds->min = 0; return true;
    case TG_OP_MAXIMUM: return read_extreme(graph, node, input, &bounds->min);
    case TG_OP_MINIMUM: return read_extreme(graph, node, input, &bounds->max);
    case TG_OP_CLIP:
        *bounds = (tg_activation){clip->min, clip->max};
        return read_bound(graph, tg_input_of(node, 1), &bounds->min) &&
               read_bound(graph, tg_input_of(node, 2), &bounds->max);
    default: return false;
    }
}

tg_status tg_fuse_activation(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    (void)error;
    tg_value input;
    tg_activation bounds;
    if (!read_clamp(graph, node, &input, &bounds) || !(bounds.min < bounds.max))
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
