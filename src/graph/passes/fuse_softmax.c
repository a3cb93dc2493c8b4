/* A softmax or its logarithm that an exporter has spelt out becomes one operator. With d = x - max(x) along one axis:
 *
 *     exp(d) / sum(exp(d))        d - log(sum(exp(d))) */
#include "graph/passes/patterns.h"

/* An operand of the float operator of this kind that makes `value`; or TG_NO_VALUE. */
static tg_value operand(const tg_graph *graph, tg_value value, tg_op_kind kind, int32_t index)
{
    const tg_node *node = tg_producer(graph, value, kind);
    return tg_is_plain_float(graph, node, kind) ? node->inputs[index] : TG_NO_VALUE;
}

/* The one axis that a statistic of `input` has reduced to size 1; or -1. */
static int32_t reduced_axis(const tg_graph *graph, tg_value statistic, tg_op_kind kind, tg_value input)
{
    if (input == TG_NO_VALUE || operand(graph, statistic, kind, 0) != input)
        return -1;
    const tg_tensor_info *whole = &graph->values[input].info, *kept = &graph->values[statistic].info;
    int32_t found = -1, count = 0;
    for (int32_t axis = 0; axis < whole->rank && kept->rank == whole->rank; axis++) {
        if (kept->shape[axis] != whole->shape[axis]) {
            found = axis;
            count++;
        }
    }
    return count == 1 ? found : -1;
}

tg_status tg_fuse_softmax(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    const bool logarithm = tg_is_plain_float(graph, node, TG_OP_SUBTRACT);
    if (!logarithm && !tg_is_plain_float(graph, node, TG_OP_DIVIDE))
        return TG_OK;
    const tg_value total = logarithm ? operand(graph, node->inputs[1], TG_OP_LOG, 0) : node->inputs[1];
    const tg_value powers = operand(graph, total, TG_OP_SUM, 0), distances = operand(graph, powers, TG_OP_EXP, 0);
    const tg_value x = operand(graph, distances, TG_OP_SUBTRACT, 0);
    const int32_t axis = reduced_axis(graph, operand(graph, distances, TG_OP_SUBTRACT, 1), TG_OP_REDUCE_MAX, x);
    if (axis < 0 || reduced_axis(graph, total, TG_OP_SUM, powers) != axis ||
        node->inputs[0] != (logarithm ? distances : powers))
        return TG_OK;
    const tg_softmax_params params = {.axis = axis, .beta = 1};
    const tg_tensor_info declared = tg_any_shape(graph->values[node->outputs[0]].info);
    return tg_add_op(graph, logarithm ? tg_log_softmax(&params) : tg_softmax(&params), &x, 1, &declared, replacements,
                     error);
}
