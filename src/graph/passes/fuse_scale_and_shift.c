/* Multiplying or shifting each channel of a float convolution or matrix product by a constant changes only its weights
 * and bias. This is how TFLite spells a batch norm that the converter could not fold, and a dilated convolution's bias.
 */
#include "graph/passes/patterns.h"

/* Whether a constant that is broadcast to `shaped`, a reshape of `result`, varies only from channel to channel. */
static bool follows_channels(const tg_tensor_info *constant, const tg_tensor_info *shaped, const tg_tensor_info *result,
                             int32_t channel_axis)
{
    const int64_t count = tg_tensor_elements(constant);
    for (int32_t axis = 0; axis < constant->rank && count == result->shape[channel_axis]; axis++)
        if (constant->shape[axis] == count &&
            tg_elements_after(shaped, axis + shaped->rank - constant->rank) == tg_elements_after(result, channel_axis))
            return true;
    return count == 1;
}

/* An infinite factor would turn a sum that has a sign into infinities that cancel. */
static bool is_tame(const tg_graph_value *constant, bool divides)
{
    const float *values = constant->data;
    for (int64_t i = tg_tensor_elements(&constant->info); i-- > 0;)
        if (!isfinite(divides ? 1 / values[i] : values[i]))
            return false;
    return true;
}

static tg_status fuse_batch_norm(tg_graph *graph, const tg_node *node, tg_value *replacements, tg_error *error)
{
    enum { INPUT, MEAN, VARIANCE, SCALE, SHIFT };
    const tg_node *found = tg_sole_producer(graph, node->inputs[INPUT], TG_NO_OP);
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    if (!found || output.type != TG_F32 || output.rank < 2 ||
        tg_foldable_channel_axis(graph, found) != tg_channel_axis(&output) ||
        graph->values[found->inputs[1]].info.type != TG_F32)
        return TG_OK;
    for (int32_t i = MEAN; i <= SHIFT; i++) {
        const tg_value list = tg_input_of(node, i);
        if (!tg_constant_data(graph, list) || graph->values[list].info.type != TG_F32 ||
            graph->values[list].info.rank > 1)
            return TG_OK;
    }
    const tg_node producer = *found;
    const tg_batch_norm_params *params = node->params;
    const tg_value *in = node->inputs;
    tg_composer to = {.graph = graph, .error = error};
    tg_value scale = tg_compose_scalar(&to, TG_F32, params->epsilon);
    scale = tg_compose(&to, tg_add(NULL), TG_VALUES(in[VARIANCE], scale), NULL);
    scale = tg_compose(&to, tg_sqrt(), &scale, 1, NULL);
    scale = tg_compose(&to, tg_divide(NULL), TG_VALUES(in[SCALE], scale), NULL);
    tg_value shift = tg_compose(&to, tg_multiply(NULL), TG_VALUES(in[MEAN], scale), NULL);
    shift = tg_compose(&to, tg_subtract(NULL), TG_VALUES(in[SHIFT], shift), NULL);
    if (tg_constant_data(graph, scale) && is_tame(&graph->values[scale], false))
        replacements[0] = tg_fold_scale_and_shift(&to, &producer, scale, shift, params->activation);
    return to.status;
}

tg_status tg_fuse_scale_and_shift(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    const tg_op_kind kind = tg_kind_of(node);
    if (kind == TG_OP_BATCH_NORM)
        return fuse_batch_norm(graph, node, replacements, error);
    const bool scales = kind == TG_OP_MULTIPLY || kind == TG_OP_DIVIDE;
    const bool inverts = kind == TG_OP_SUBTRACT || kind == TG_OP_DIVIDE;
    const int32_t place = scales || inverts || kind == TG_OP_ADD ? tg_constant_operand(graph, node) : -1;
    if (place < 0 || (inverts && place == 0))
        return TG_OK;
    tg_value constant = node->inputs[place];
    const tg_value input = node->inputs[1 - place], result = tg_skip_reshapes(graph, input, true);
    const tg_node *found = tg_sole_producer(graph, result, TG_NO_OP);
    const int32_t axis = found ? tg_foldable_channel_axis(graph, found) : -1;
    if (axis < 0)
        return TG_OK;
    const tg_graph_value *values = graph->values;
    const tg_tensor_info output = values[node->outputs[0]].info;
    if (values[constant].info.type != TG_F32 || output.type != TG_F32 || !tg_same_shape(&values[input].info, &output) ||
        !follows_channels(&values[constant].info, &output, &values[result].info, axis))
        return TG_OK;
    if (scales && (values[found->inputs[1]].info.type != TG_F32 || !is_tame(&values[constant], inverts)))
        return TG_OK;

    const tg_node producer = *found;
    tg_composer to = {.graph = graph, .error = error};
    if (inverts)
        constant = tg_compose(&to, scales ? tg_reciprocal() : tg_negate(), &constant, 1, NULL);
    const tg_value scale = scales ? constant : TG_NO_VALUE, shift = scales ? TG_NO_VALUE : constant;
    const tg_value folded = tg_fold_scale_and_shift(&to, &producer, scale, shift, *tg_activation_of(node));
    replacements[0] = tg_reshaped_like(&to, folded, &output);
    return to.status;
}
