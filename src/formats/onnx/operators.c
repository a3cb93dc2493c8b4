/* Finding an operator, and calling its translator. */
#include <string.h>

#include "formats/onnx/operator.h"

extern const tg_onnx_family tg_onnx_attention_ops, tg_onnx_control_ops, tg_onnx_detection_ops, tg_onnx_einsum_ops,
    tg_onnx_elementwise_ops, tg_onnx_indexing_ops, tg_onnx_integer_ops, tg_onnx_movement_ops, tg_onnx_normalization_ops,
    tg_onnx_product_ops, tg_onnx_qlinear_ops, tg_onnx_quantize_ops, tg_onnx_recurrent_ops, tg_onnx_reduce_ops,
    tg_onnx_signal_ops, tg_onnx_spatial_ops, tg_onnx_encoder_ops, tg_onnx_random_ops, tg_onnx_sequence_ops,
    tg_onnx_fused_ops;

static const tg_onnx_family *const families[] = {
    &tg_onnx_quantize_ops,  &tg_onnx_spatial_ops,       &tg_onnx_movement_ops,  &tg_onnx_elementwise_ops,
    &tg_onnx_product_ops,   &tg_onnx_normalization_ops, &tg_onnx_reduce_ops,    &tg_onnx_indexing_ops,
    &tg_onnx_qlinear_ops,   &tg_onnx_integer_ops,       &tg_onnx_control_ops,   &tg_onnx_recurrent_ops,
    &tg_onnx_attention_ops, &tg_onnx_einsum_ops,        &tg_onnx_detection_ops, &tg_onnx_signal_ops,
    &tg_onnx_encoder_ops,   &tg_onnx_random_ops,        &tg_onnx_sequence_ops,  &tg_onnx_fused_ops,
};

const tg_onnx_op *tg_onnx_find_op(const char *name)
{
    for (size_t i = 0; i < TG_COUNT(families); i++)
        for (const tg_onnx_op *op = families[i]->ops; op < families[i]->ops + families[i]->count; op++)
            if (op->name[0] == name[0] && strcmp(op->name, name) == 0)
                return op;
    return NULL;
}

static bool has_one_scale(const tg_onnx_call *call, int32_t index)
{
    const tg_tensor_info info = input_info(call, index);
    return tg_class_of(&info) == TG_QUANTIZED;
}

tg_value tg_onnx_translate(tg_onnx_call *call)
{
    const unsigned traits = call->op->traits;
    for (int32_t i = 0; i < call->input_count && !(traits & TG_ONNX_INERT); i++)
        if (input_info(call, i).type == TG_F64)
            return tg_onnx_translate_float64(call);
    if (!(traits & TG_ONNX_DECIDES)) {
        const int32_t operands = strcmp(call->op->inputs, "xx") == 0 ? 2 : 1;
        const bool rounds =
            traits & TG_ONNX_ROUNDS && call->target && (has_one_scale(call, 0) || has_one_scale(call, operands - 1));
        for (int32_t i = 0; i < call->input_count; i++) {
            const bool stays = (rounds && i < operands) || (traits & TG_ONNX_KEEPS && i == 0);
            if (!stays || !has_one_scale(call, i))
                call->inputs[i] = tg_onnx_dequantized(call, call->inputs[i]);
        }
        call->target = rounds ? call->target : NULL;
    }
    return call->to.status == TG_OK ? call->op->translate(call) : TG_NO_VALUE;
}
