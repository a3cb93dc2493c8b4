#include "graph/composer.h"

#include "tensor/info.h"

void tg_compose_many(tg_composer *composer, tg_op op, const tg_value *inputs, size_t input_count,
                     const tg_tensor_info *declared, tg_value *outputs, size_t output_count)
{
    while (input_count && inputs[input_count - 1] == TG_NO_VALUE)
        input_count--;
    const tg_node_info node = {op, composer->name, inputs, input_count, declared, output_count};
    if (composer->status == TG_OK)
        composer->status = tg_graph_add(composer->graph, &node, outputs, composer->error);
    for (size_t i = 0; i < output_count && composer->status != TG_OK; i++)
        outputs[i] = TG_NO_VALUE;
}

tg_value tg_compose(tg_composer *composer, tg_op op, const tg_value *inputs, size_t input_count,
                    const tg_tensor_info *declared)
{
    tg_value output = TG_NO_VALUE;
    tg_compose_many(composer, op, inputs, input_count, declared, &output, 1);
    return output;
}

tg_value tg_compose_scalar(tg_composer *composer, tg_type type, double value)
{
    const tg_tensor_info info = {.type = type};
    uint64_t element = 0;
    tg_write_real(type, &element, 0, value);
    tg_value constant = TG_NO_VALUE;
    if (composer->status == TG_OK)
        composer->status = tg_graph_constant(composer->graph, &info, &element, &constant, composer->error);
    return constant;
}

tg_tensor_info tg_info_of(const tg_graph *graph, tg_value value)
{
    return value == TG_NO_VALUE ? (tg_tensor_info){0} : graph->values[value].info;
}

tg_tensor_info tg_any_shape(tg_tensor_info info)
{
    return info.quant.scales ? info : tg_shaped(info, TG_ANY_RANK, NULL);
}
