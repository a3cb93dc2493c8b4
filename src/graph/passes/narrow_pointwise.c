/* A 1 by 1 convolution treats all pixels alike, so it can run where there are the fewest of them: before an upsampling,
 * after a gather of a few pixels, and once for the channels that a whole image has in common. */
#include "graph/passes/ranges.h"
#include "ops/checks.h"

enum { INPUT, WEIGHTS, BIAS, IMAGE_RANK = 4 };

static tg_value convolve(tg_composer *to, const tg_node *conv, tg_value input)
{
    return tg_repeat_node(to, conv, conv->params, TG_VALUES(input, conv->inputs[WEIGHTS], tg_input_of(conv, BIAS)));
}

static int64_t channels_of(const tg_tensor_info *image)
{
    return image->shape[tg_channel_axis(image)];
}

/* Whether a resize only enlarges an image, with each new pixel made of weights that sum to 1. */
static bool upsamples(const tg_graph *graph, const tg_node *resize)
{
    const tg_resize_params *params = resize->params;
    const tg_tensor_info *from = &graph->values[resize->inputs[0]].info, *to = &graph->values[resize->outputs[0]].info;
    return params->coordinates != TG_COORDINATES_REGION && params->method != TG_RESIZE_CUBIC &&
           params->aspect == TG_ASPECT_STRETCH && tg_same_elements(from, to) && from->shape[0] == to->shape[0] &&
           channels_of(from) == channels_of(to) && tg_tensor_elements(from) < tg_tensor_elements(to);
}

/* Sizes may count the old channels, but scales still hold. */
static tg_value resize_again(tg_composer *to, const tg_node *resize, tg_value input)
{
    enum { SCALES = 2 };
    tg_resize_params params = *(const tg_resize_params *)resize->params;
    const tg_tensor_info output = tg_info_of(to->graph, resize->outputs[0]);
    const tg_tensor_info scales = tg_info_of(to->graph, tg_input_of(resize, SCALES));
    const int32_t first = tg_first_spatial_axis(&output);
    if (params.scale[0] != 0 || (scales.type != TG_NO_TYPE && tg_tensor_elements(&scales) > 0))
        return tg_compose(to, tg_resize(&params), TG_VALUES(input, TG_NO_VALUE, tg_input_of(resize, SCALES)), NULL);
    params.axes = (tg_ints){2, {first, first + 1}};
    params.size = (tg_ints){2, {output.shape[first], output.shape[first + 1]}};
    return tg_compose(to, tg_resize(&params), &input, 1, NULL);
}

/* Blending pixels commutes only with a convolution that neither rounds nor clamps. */
static tg_value convolve_then_upsample(tg_composer *to, const tg_node *conv)
{
    const tg_graph *graph = to->graph;
    const tg_node *found = tg_sole_producer(graph, conv->inputs[INPUT], TG_OP_RESIZE);
    const tg_tensor_info *input = &graph->values[conv->inputs[INPUT]].info;
    const tg_tensor_info *output = &graph->values[conv->outputs[0]].info;
    if (!found || !upsamples(graph, found) || channels_of(output) > channels_of(input))
        return TG_NO_VALUE;
    const bool linear = input->type == TG_F32 && output->type == TG_F32 && !tg_has_activation(conv);
    if (!linear && ((const tg_resize_params *)found->params)->method != TG_RESIZE_NEAREST)
        return TG_NO_VALUE;
    const tg_node resize = *found;
    return resize_again(to, &resize, convolve(to, conv, resize.inputs[0]));
}

/* The one pixel that a value repeats over a whole image; or TG_NO_VALUE. */
static tg_value repeated_pixel(const tg_graph *graph, tg_value value)
{
    const tg_node *node = tg_producer(graph, value, TG_NO_OP);
    const tg_op_kind kind = node ? tg_kind_of(node) : TG_NO_OP;
    if (kind != TG_OP_BROADCAST && kind != TG_OP_TILE && (kind != TG_OP_RESIZE || !upsamples(graph, node)))
        return TG_NO_VALUE;
    const tg_tensor_info *pixel = &graph->values[node->inputs[0]].info, *image = &graph->values[value].info;
    const bool alone = pixel->rank == IMAGE_RANK && pixel->layout == image->layout &&
                       channels_of(pixel) == channels_of(image) && tg_tensor_elements(pixel) == channels_of(image);
    return alone ? node->inputs[0] : TG_NO_VALUE;
}

static tg_value weights_for(tg_composer *to, const tg_node *conv, int64_t begin, int64_t end)
{
    const tg_tensor_info weights = tg_info_of(to->graph, conv->inputs[WEIGHTS]);
    return tg_compose_range(to, (tg_axis_range){conv->inputs[WEIGHTS], tg_channel_axis(&weights), {begin, end}});
}

/* Segmenters join a pooled pixel to every other, before or after the rest. Its share of each sum is a bias. */
static tg_value convolve_common_channels_once(tg_composer *to, const tg_node *conv)
{
    const tg_graph *graph = to->graph;
    const tg_node *found = tg_sole_producer(graph, conv->inputs[INPUT], TG_OP_CONCATENATE);
    tg_tensor_info input = graph->values[conv->inputs[INPUT]].info;
    if (!found || found->input_count < 2 || input.type != TG_F32 ||
        graph->values[conv->outputs[0]].info.type != TG_F32 || !tg_constant_data(graph, conv->inputs[WEIGHTS]))
        return TG_NO_VALUE;
    const tg_node join = *found;
    const bool first = repeated_pixel(graph, join.inputs[0]) != TG_NO_VALUE;
    const tg_value pixel = repeated_pixel(graph, join.inputs[first ? 0 : join.input_count - 1]);
    const tg_concatenate_params along = *(const tg_concatenate_params *)join.params;
    if (pixel == TG_NO_VALUE || tg_axis_from_start(along.axis, IMAGE_RANK) != tg_channel_axis(&input) ||
        graph->values[pixel].info.layout != input.layout)
        return TG_NO_VALUE;

    const int64_t all = channels_of(&input), common = channels_of(&graph->values[pixel].info);
    const int64_t border = first ? common : all - common;
    const tg_value weights[] = {weights_for(to, conv, 0, border), weights_for(to, conv, border, all)};
    const tg_value bias =
        tg_compose(to, tg_conv(NULL), TG_VALUES(pixel, weights[!first], tg_input_of(conv, BIAS)), NULL);
    const tg_value rest =
        tg_compose(to, tg_concatenate(&along), join.inputs + first, (size_t)join.input_count - 1, NULL);
    input.shape[tg_channel_axis(&input)] -= common;
    return tg_repeat_node(to, conv, conv->params, TG_VALUES(tg_reshaped_like(to, rest, &input), weights[first], bias));
}

/* Detectors of key points read their regression heads at a few peaks. */
static tg_value gather_then_convolve(tg_composer *to, const tg_node *gather)
{
    enum { LONGEST_HEAD = 4 };
    const tg_graph *graph = to->graph;
    const tg_tensor_info indices = graph->values[gather->inputs[1]].info;
    const int32_t coordinates = (int32_t)indices.shape[indices.rank - 1];
    const int32_t batch_axes = ((const tg_gather_nd_params *)gather->params)->batch_axes;
    const tg_tensor_info table = graph->values[gather->inputs[0]].info;
    if (table.rank != IMAGE_RANK || table.layout != TG_NHWC || batch_axes + coordinates != IMAGE_RANK - 1 ||
        2 * tg_tensor_elements(&graph->values[gather->outputs[0]].info) > tg_tensor_elements(&table))
        return TG_NO_VALUE;

    tg_node head[LONGEST_HEAD];
    int32_t length = 0;
    tg_value value = gather->inputs[0];
    for (; length < LONGEST_HEAD && tg_is_pointwise(graph, tg_sole_producer(graph, value, TG_OP_CONV)); length++) {
        head[length] = *tg_producer(graph, value, TG_OP_CONV);
        value = head[length].inputs[INPUT];
    }
    if (length == 0)
        return TG_NO_VALUE;
    tg_tensor_info row = graph->values[value].info;
    row = tg_shaped(row, IMAGE_RANK, (int64_t[]){1, 1, tg_tensor_elements(&indices) / coordinates, channels_of(&row)});
    value = tg_compose(to, tg_gather_nd(gather->params), TG_VALUES(value, gather->inputs[1]), NULL);
    value = tg_reshaped_like(to, value, &row);
    while (length-- > 0)
        value = convolve(to, &head[length], value);
    return value;
}

tg_status tg_narrow_pointwise(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    tg_composer to = {.graph = graph, .name = node->name, .error = error};
    tg_value result = TG_NO_VALUE;
    if (tg_kind_of(node) == TG_OP_GATHER_ND)
        result = gather_then_convolve(&to, node);
    else if (tg_is_pointwise(graph, node))
        result = tg_producer(graph, node->inputs[INPUT], TG_OP_RESIZE) ? convolve_then_upsample(&to, node)
                                                                       : convolve_common_channels_once(&to, node);
    if (result != TG_NO_VALUE) {
        const tg_tensor_info output = graph->values[node->outputs[0]].info;
        replacements[0] = tg_reshaped_like(&to, result, &output);
    }
    return to.status;
}
