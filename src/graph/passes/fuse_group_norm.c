/* PyTorch spells a group normalization as an instance normalization of [batch, groups, the rest]. Channels-last data
 * can take that shape only by a transpose, and needs another on the way back. */
#include "graph/passes/patterns.h"

enum { INPUT, SCALE, SHIFT };

/* A scale or a shift, unless it is a constant that changes nothing. */
static tg_value unless_neutral(const tg_graph *graph, tg_value value, double neutral)
{
    const tg_tensor_info info = tg_info_of(graph, value);
    const void *data = tg_constant_data(graph, value);
    if (!data || tg_is_quantized(&info))
        return value;
    for (int64_t i = tg_tensor_elements(&info); i-- > 0;)
        if (tg_read_real(info.type, data, i) != neutral)
            return value;
    return TG_NO_VALUE;
}

tg_status tg_fuse_group_norm(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    const tg_node *norm =
        tg_only_reshapes(tg_kind_of(node)) ? tg_sole_producer(graph, node->inputs[0], TG_NO_OP) : NULL;
    if (!tg_is_plain_float(graph, norm, TG_OP_INSTANCE_NORM))
        return TG_OK;
    const tg_instance_norm_params *params = norm->params;
    const tg_value source = tg_skip_reshapes(graph, norm->inputs[INPUT], false);
    const tg_tensor_info grouped = tg_info_of(graph, norm->inputs[INPUT]), output = tg_info_of(graph, node->outputs[0]);
    const int64_t groups = grouped.shape[1];
    if (source == norm->inputs[INPUT] || params->gamma != 1 || params->beta != 0 || grouped.layout != TG_NCHW ||
        output.layout != TG_NCHW || output.rank < 3 || output.rank == TG_MAX_RANK || groups < 1 || groups > INT32_MAX ||
        output.shape[0] != grouped.shape[0] || output.shape[1] % groups != 0)
        return TG_OK;

    const tg_group_norm_params fused = {params->epsilon, (int32_t)groups};
    const tg_value scale = unless_neutral(graph, tg_input_of(norm, SCALE), 1);
    const tg_value shift = unless_neutral(graph, tg_input_of(norm, SHIFT), 0);
    tg_tensor_info shaped = output;
    shaped.type = grouped.type;
    tg_composer to = {.graph = graph, .name = norm->name, .error = error};
    const tg_value x = tg_reshaped_like(&to, source, &shaped);
    replacements[0] = tg_compose(&to, tg_group_norm(&fused), TG_VALUES(x, scale, shift), &output);
    return to.status;
}
