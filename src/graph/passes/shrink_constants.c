/* A constant operand that has one value throughout becomes a scalar. An 8-bit operator with a scalar is a table, which
 * merges with the tables next to it. Converters write such constants for the mean of each of an image's channels. */
#include <string.h>

#include "graph/passes/patterns.h"

tg_status tg_shrink_constants(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    const tg_op_kind kind = tg_kind_of(node);
    const bool arithmetic = (kind >= TG_OP_ADD && kind <= TG_OP_SQUARED_DIFFERENCE) || kind == TG_OP_PRELU;
    const int32_t place = arithmetic ? tg_constant_operand(graph, node) : -1;
    if (place < 0)
        return TG_OK;
    const tg_graph_value constant = graph->values[node->inputs[place]];
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    const size_t size = tg_tensor_bytes(&constant.info), element = tg_type_size(constant.info.type);
    /* A list equals itself shifted by one only if all its items are the same. */
    if (size <= element || constant.info.quant.scales ||
        !tg_same_shape(&graph->values[node->inputs[1 - place]].info, &output) ||
        memcmp(constant.data, (const char *)constant.data + element, size - element) != 0)
        return TG_OK;

    const tg_tensor_info scalar = tg_shaped(constant.info, 0, NULL);
    tg_value inputs[] = {node->inputs[0], node->inputs[1]};
    TG_TRY(tg_graph_constant(graph, &scalar, constant.data, &inputs[place], error));
    tg_composer to = {.graph = graph, .error = error};
    const tg_value result = tg_repeat_node(&to, node, node->params, inputs, TG_COUNT(inputs));
    replacements[0] = tg_reshaped_like(&to, result, &output);
    return to.status;
}
