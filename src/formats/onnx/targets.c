/* Finds the ends of dequantize, operator, quantize groups. A value that is only ever quantized in one way may as well
 * be made so, even if it is clamped or moved about first. */
#include "formats/onnx/operator.h"
#include "formats/onnx/reader.h"

static void vote(tg_onnx_value *value, const tg_tensor_info *target)
{
    if (!value || !target)
        return;
    if (!value->target)
        value->target = target;
    value->target_uses += value->target->type == target->type && tg_same_quantization(value->target, target);
}

static tg_status read_target(tg_region *region, const tg_onnx_node *node, const tg_tensor_info **target,
                             tg_error *error)
{
    const tg_onnx_value *scale = node->inputs[1], *zero_point = tg_onnx_input(node, 2);
    if (!scale->tensor || (zero_point && !zero_point->tensor))
        return TG_OK;
    const tg_type type = zero_point ? zero_point->tensor->info.type
                                    : tg_onnx_type_attribute(&(tg_onnx_call){.node = node}, "output_dtype", TG_U8);
    tg_tensor_info info;
    if (!tg_onnx_single_quantization(scale->tensor, zero_point ? zero_point->tensor : NULL, type, &info))
        return TG_OK;
    *target = tg_region_copy(region, &info, sizeof info);
    TG_ALLOCATED(*target);
    return TG_OK;
}

/* NOLINTNEXTLINE(misc-no-recursion): the parser has bounded the depth */
tg_status tg_onnx_find_targets(tg_region *region, const tg_onnx_graph *graph, tg_error *error)
{
    for (size_t n = graph->node_count; n-- > 0;) {
        const tg_onnx_node *node = graph->nodes[n];
        for (int32_t i = 0; i < node->attribute_count; i++)
            if (node->attributes[i].type == TG_ONNX_GRAPH)
                TG_TRY(tg_onnx_find_targets(region, node->attributes[i].graph, error));
        if (!node->op)
            continue;
        const tg_tensor_info *target = NULL;
        if (node->op->kind == TG_OP_QUANTIZE)
            TG_TRY(read_target(region, node, &target, error));
        else if (node->op->traits & TG_ONNX_COMMUTES)
            target = tg_onnx_target(node);
        for (int32_t i = 0; i < (node->op->kind == TG_OP_QUANTIZE ? 1 : node->input_count); i++)
            vote(node->inputs[i], target);
    }
    return TG_OK;
}

const tg_tensor_info *tg_onnx_target(const tg_onnx_node *node)
{
    const tg_onnx_value *result = node->outputs[0];
    return node->output_count == 1 && result->target_uses == result->uses ? result->target : NULL;
}
