/* ONNX has no atan2, so PyTorch writes, with a = atan(y / x):
 *
 *     x < 0 ? (y > 0 ? a + pi : a - pi) : a
 *
 * That becomes one operator, which also gives the origin the angle that PyTorch does, in place of NaN. The phase of a
 * spectrum meets the origin wherever a transform is exact. */
#include "graph/passes/patterns.h"

/* The first operand of `value`, if that is made by this operator with this number; else TG_NO_VALUE. */
static tg_value beside_number(const tg_graph *graph, tg_value value, tg_op_kind kind, double number)
{
    const tg_node *node = tg_producer(graph, value, kind);
    double real;
    const bool matches = node && !tg_has_activation(node) && tg_is_scalar(graph, node->inputs[1], &real) &&
                         fabs(real - number) <= 1e-6 * number;
    return matches ? node->inputs[0] : TG_NO_VALUE;
}

tg_status tg_fuse_atan2(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    enum { CONDITION, IF_TRUE, IF_FALSE };
    if (tg_kind_of(node) != TG_OP_SELECT)
        return TG_OK;
    const tg_value angle = node->inputs[IF_FALSE];
    const tg_node *left = tg_producer(graph, node->inputs[IF_TRUE], TG_OP_SELECT);
    const tg_node *inverse = tg_producer(graph, angle, TG_OP_ATAN);
    const tg_node *slope = inverse ? tg_producer(graph, inverse->inputs[0], TG_OP_DIVIDE) : NULL;
    if (!left || !tg_is_plain_float(graph, slope, TG_OP_DIVIDE))
        return TG_OK;
    const tg_value y = slope->inputs[0], x = slope->inputs[1], above = left->inputs[CONDITION];
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    if (beside_number(graph, node->inputs[CONDITION], TG_OP_LESS, 0) != x ||
        beside_number(graph, above, TG_OP_GREATER, 0) != y ||
        beside_number(graph, left->inputs[IF_TRUE], TG_OP_ADD, M_PI) != angle ||
        beside_number(graph, left->inputs[IF_FALSE], TG_OP_SUBTRACT, M_PI) != angle ||
        !tg_same_elements(&graph->values[y].info, &output) || !tg_same_shape(&graph->values[angle].info, &output))
        return TG_OK;

    /* The spelling counts either zero as below the axis. */
    tg_composer to = {.graph = graph, .error = error};
    const tg_value below = tg_compose(&to, tg_negate(), TG_VALUES(tg_compose(&to, tg_abs(), &y, 1, NULL)), NULL);
    const tg_value height = tg_compose(&to, tg_select(), TG_VALUES(above, y, below), NULL);
    replacements[0] = tg_reshaped_like(&to, tg_compose(&to, tg_atan2(), TG_VALUES(height, x), NULL), &output);
    return to.status;
}
