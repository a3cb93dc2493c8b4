#include "graph/passes/patterns.h"

#include "ops/checks.h"

#include <string.h>

#include "ops/window.h"

enum { INPUT, WEIGHTS, BIAS, MOST_INPUTS = 4 };

/* Longer chains are left alone, so that looking back from every node stays linear. */
enum { MOST_RESHAPES = 8 };

bool tg_only_reshapes(tg_op_kind kind)
{
    return kind == TG_OP_RESHAPE || kind == TG_OP_FLATTEN || kind == TG_OP_SQUEEZE || kind == TG_OP_EXPAND_DIMS ||
           kind == TG_OP_COPY;
}

tg_value tg_skip_reshapes(const tg_graph *graph, tg_value value, bool sole)
{
    for (int skipped = 0; skipped < MOST_RESHAPES; skipped++) {
        const tg_node *node = sole ? tg_sole_producer(graph, value, TG_NO_OP) : tg_producer(graph, value, TG_NO_OP);
        if (!node || !tg_only_reshapes(tg_kind_of(node)))
            break;
        value = node->inputs[0];
    }
    return value;
}

tg_value tg_reshaped_like(tg_composer *to, tg_value value, const tg_tensor_info *like)
{
    const tg_tensor_info info = tg_info_of(to->graph, value);
    if (tg_same_shape(&info, like) && info.layout == like->layout)
        return value;
    tg_reshape_params params = {.shape.count = like->rank};
    memcpy(params.shape.values, like->shape, sizeof like->shape);
    return tg_compose(to, tg_reshape(&params), &value, 1, like);
}

bool tg_is_scalar(const tg_graph *graph, tg_value value, double *real)
{
    const void *data = tg_constant_data(graph, value);
    const tg_tensor_info *info = data ? &graph->values[value].info : NULL;
    if (!info || tg_tensor_elements(info) != 1 || info->type == TG_COMPLEX64)
        return false;
    *real = (tg_read_real(info->type, data, 0) - tg_zero_point_at(info, 0)) * tg_scale_at(info, 0);
    return true;
}

int32_t tg_constant_operand(const tg_graph *graph, const tg_node *node)
{
    if (tg_constant_data(graph, node->inputs[1]))
        return 1;
    return tg_constant_data(graph, node->inputs[0]) ? 0 : -1;
}

bool tg_same_elements(const tg_tensor_info *a, const tg_tensor_info *b)
{
    return a->type == b->type && tg_same_quantization(a, b);
}

tg_activation *tg_activation_of(const tg_node *node)
{
    for (const tg_param_info *field = node->def->info.params; field && field->name; field++)
        if (field->type == TG_PARAM_FLOAT && field->count == 2 && strcmp(field->name, "activation") == 0)
            return (void *)((char *)node->params + field->offset);
    return NULL;
}

bool tg_has_activation(const tg_node *node)
{
    const tg_activation *activation = tg_activation_of(node);
    return activation && (activation->min != 0 || activation->max != 0);
}

/* The spatial axis of size 1 that makes an image of a sequence; or -1. */
static int32_t added_axis(const tg_tensor_info *sequence, const tg_tensor_info *image)
{
    const int32_t first = tg_first_spatial_axis(image);
    for (int32_t added = first; added < first + 2 && sequence->rank == 3 && image->rank == 4; added++) {
        bool fits = image->shape[added] == 1;
        for (int32_t axis = 0; axis < sequence->rank; axis++)
            fits &= sequence->shape[axis] == image->shape[axis + (axis >= added)];
        if (fits)
            return added;
    }
    return -1;
}

static bool spell_out_padding(const tg_graph *graph, const tg_node *conv, tg_conv_params *params)
{
    *params = *(const tg_conv_params *)conv->params;
    const tg_tensor_info *weights = &graph->values[conv->inputs[WEIGHTS]].info;
    const tg_window_params rule = {params->stride, params->dilation, params->padding, params->padding_rule,
                                   TG_POOL_FLOOR};
    tg_windows windows;
    if (tg_place_windows(&rule, &graph->values[conv->inputs[INPUT]].info,
                         weights->shape + tg_first_spatial_axis(weights), &windows, NULL) != TG_OK)
        return false;
    for (size_t axis = 0; axis < (size_t)windows.count && rule.padding_rule != TG_PADDING_GIVEN; axis++) {
        params->padding[2 * axis] = windows.axes[axis].before;
        params->padding[2 * axis + 1] = windows.axes[axis].after;
    }
    params->padding_rule = TG_PADDING_GIVEN;
    return true;
}

bool tg_find_conv_site(const tg_graph *graph, const tg_node *node, tg_conv_site *site)
{
    if (tg_kind_of(node) != TG_OP_CONV && tg_kind_of(node) != TG_OP_DEPTHWISE_CONV)
        return false;
    const tg_value input = node->inputs[INPUT], before = tg_skip_reshapes(graph, input, false);
    const tg_tensor_info *info = &graph->values[input].info;
    const int32_t added = added_axis(&graph->values[before].info, info), first = tg_first_spatial_axis(info);
    const bool reshaped = added >= 0 || tg_same_shape(&graph->values[before].info, info);
    *site = (tg_conv_site){.source = reshaped ? before : input, .axis_count = info->rank - 2};
    for (int32_t axis = first; axis < first + site->axis_count; axis++)
        site->axis_of[axis - first] = axis == added ? -1 : axis - (added >= 0 && axis > added);
    return spell_out_padding(graph, node, &site->params);
}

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

bool tg_read_clamp(const tg_graph *graph, const tg_node *node, tg_value *input, tg_activation *bounds)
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

bool tg_is_plain_float(const tg_graph *graph, const tg_node *node, tg_op_kind kind)
{
    if (!node || tg_kind_of(node) != kind || tg_has_activation(node))
        return false;
    const tg_value second = tg_input_of(node, 1);
    return tg_class_of(&graph->values[node->inputs[0]].info) == TG_FLOATS &&
           tg_class_of(&graph->values[node->outputs[0]].info) == TG_FLOATS &&
           (second == TG_NO_VALUE || !tg_is_quantized(&graph->values[second].info));
}

tg_value tg_scaled_operand(const tg_graph *graph, const tg_node *node, double *factor)
{
    const tg_op_kind kind = node ? tg_kind_of(node) : TG_NO_OP;
    const int32_t place = kind == TG_OP_MULTIPLY || kind == TG_OP_DIVIDE ? tg_constant_operand(graph, node) : -1;
    double real;
    if (place < 0 || (place == 0 && kind == TG_OP_DIVIDE) || !tg_is_plain_float(graph, node, kind) ||
        !tg_is_scalar(graph, node->inputs[place], &real) || !isnormal((float)real) ||
        !tg_same_shape(&graph->values[node->inputs[1 - place]].info, &graph->values[node->outputs[0]].info))
        return TG_NO_VALUE;
    *factor *= kind == TG_OP_DIVIDE ? 1 / real : real;
    return node->inputs[1 - place];
}

tg_value tg_repeat_node(tg_composer *to, const tg_node *node, const void *params, const tg_value *inputs, size_t count)
{
    tg_composer named = *to;
    named.name = node->name;
    const tg_tensor_info declared = tg_any_shape(tg_info_of(to->graph, node->outputs[0]));
    const tg_op op = tg_op_of(tg_kind_of(node), params, node->def->info.params_size);
    const tg_value result = tg_compose(&named, op, inputs, count, &declared);
    to->status = named.status;
    return result;
}

bool tg_is_pointwise(const tg_graph *graph, const tg_node *node)
{
    if (!node || tg_kind_of(node) != TG_OP_CONV)
        return false;
    const tg_conv_params *params = node->params;
    const tg_tensor_info *weights = &graph->values[node->inputs[1]].info;
    bool plain = weights->rank == 4 && params->groups <= 1 && !graph->values[node->outputs[0]].info.quant.scales &&
                 !tg_constant_data(graph, node->inputs[0]);
    for (size_t i = 0; i < 2 && plain; i++)
        plain = weights->shape[tg_first_spatial_axis(weights) + (int32_t)i] == 1 && params->stride[i] <= 1 &&
                params->padding[2 * i] == 0 && params->padding[2 * i + 1] == 0;
    return plain;
}

tg_value tg_rebuild_conv(tg_composer *to, const tg_node *conv, const tg_conv_site *site, const tg_conv_params *params,
                         tg_value source)
{
    const tg_tensor_info given = tg_info_of(to->graph, source);
    tg_tensor_info image = tg_info_of(to->graph, conv->inputs[INPUT]);
    image.shape[0] = given.shape[0];
    for (int32_t i = 0; i < site->axis_count; i++)
        if (site->axis_of[i] >= 0)
            image.shape[tg_first_spatial_axis(&image) + i] = given.shape[site->axis_of[i]];
    const tg_value input = tg_reshaped_like(to, source, &image);
    return tg_repeat_node(to, conv, params, TG_VALUES(input, conv->inputs[WEIGHTS], tg_input_of(conv, BIAS)));
}

/* The axis of a node's weights that runs over its output channels; -1 if no one axis does. */
static int32_t weights_axis(const tg_node *node, const tg_tensor_info *weights)
{
    const tg_transposed_conv_params *transposed = node->params;
    const tg_matmul_params *product = node->params;
    switch (tg_kind_of(node)) {
    case TG_OP_CONV:
    case TG_OP_FULLY_CONNECTED: return 0;
    case TG_OP_DEPTHWISE_CONV: return tg_channel_axis(weights);
    case TG_OP_TRANSPOSED_CONV:
        if (!transposed->inputs_first)
            return 0;
        return transposed->groups <= 1 ? tg_channel_axis(weights) : -1;
    case TG_OP_MATMUL: return weights->rank < 2 ? -1 : weights->rank - 1 - product->transpose_b;
    default: return -1;
    }
}

int32_t tg_foldable_channel_axis(const tg_graph *graph, const tg_node *node)
{
    const tg_value weights = tg_input_of(node, WEIGHTS), bias = tg_input_of(node, BIAS);
    if (!tg_constant_data(graph, weights) || weights_axis(node, &graph->values[weights].info) < 0)
        return -1;
    const tg_tensor_info *output = &graph->values[node->outputs[0]].info;
    const bool plain_bias =
        bias == TG_NO_VALUE || (tg_constant_data(graph, bias) && graph->values[bias].info.type == TG_F32);
    if (graph->values[node->inputs[INPUT]].info.type != TG_F32 || output->type != TG_F32 || !plain_bias ||
        tg_has_activation(node))
        return -1;
    const bool matrix = tg_kind_of(node) == TG_OP_FULLY_CONNECTED || tg_kind_of(node) == TG_OP_MATMUL;
    return matrix ? output->rank - 1 : tg_channel_axis(output);
}

/* A value for each channel, along one axis of a tensor whose other sizes are 1. */
static tg_value along(tg_composer *to, tg_value value, int64_t channels, int32_t axis, int32_t rank)
{
    value = tg_compose(to, tg_reshape(&(tg_reshape_params){.shape = {1, {-1}}}), &value, 1, NULL);
    value = tg_compose(to, tg_broadcast(&(tg_broadcast_params){{1, {channels}}}), &value, 1, NULL);
    tg_reshape_params params = {.shape.count = rank};
    for (int32_t i = 0; i < rank; i++)
        params.shape.values[i] = i == axis ? channels : 1;
    return tg_compose(to, tg_reshape(&params), &value, 1, NULL);
}

tg_value tg_fold_scale_and_shift(tg_composer *to, const tg_node *node, tg_value scale, tg_value shift,
                                 tg_activation activation)
{
    tg_op_params params;
    tg_node old = *node;
    old.params = memcpy(&params, node->params, node->def->info.params_size);
    *tg_activation_of(&old) = activation;
    const tg_tensor_info weights = tg_info_of(to->graph, old.inputs[WEIGHTS]);
    const int32_t axis = weights_axis(&old, &weights);
    const int64_t channels = weights.shape[axis];
    tg_value in[MOST_INPUTS];
    for (int32_t i = 0; i < MOST_INPUTS; i++)
        in[i] = tg_input_of(&old, i);
    if (scale != TG_NO_VALUE) {
        const tg_value factors = along(to, scale, channels, axis, weights.rank);
        in[WEIGHTS] = tg_compose(to, tg_multiply(NULL), TG_VALUES(in[WEIGHTS], factors), &weights);
    }
    if (scale != TG_NO_VALUE && in[BIAS] != TG_NO_VALUE) {
        const tg_value factors = along(to, scale, channels, 0, 1);
        in[BIAS] = tg_compose(to, tg_multiply(NULL), TG_VALUES(in[BIAS], factors), NULL);
    }
    if (shift != TG_NO_VALUE) {
        const tg_value terms = along(to, shift, channels, 0, 1);
        in[BIAS] = in[BIAS] == TG_NO_VALUE ? terms : tg_compose(to, tg_add(NULL), TG_VALUES(in[BIAS], terms), NULL);
    }
    return tg_repeat_node(to, &old, old.params, in, MOST_INPUTS);
}
