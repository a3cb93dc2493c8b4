/* The mean of an image's pixels commutes with a sum, an even upsampling and a 1 by 1 convolution. Taken before them, it
 * reads less, and a large image need no longer exist all at once before the gate that its mean controls. */
#include "graph/passes/patterns.h"

enum { IMAGE_RANK = 4, LARGE_IMAGE_BYTES = 256 << 10, DEEPEST = 4 };

/* Whether a node averages each channel of a large F32 image, and keeps its rank. */
static bool averages_pixels(const tg_graph *graph, const tg_node *node)
{
    if (!tg_is_plain_float(graph, node, TG_OP_MEAN) && !tg_is_plain_float(graph, node, TG_OP_POOL))
        return false;
    const tg_tensor_info *image = &graph->values[node->inputs[0]].info, *mean = &graph->values[node->outputs[0]].info;
    if (image->type != TG_F32 || mean->type != TG_F32 || image->rank != IMAGE_RANK ||
        tg_tensor_bytes(image) < LARGE_IMAGE_BYTES)
        return false;
    const int32_t first = tg_first_spatial_axis(image);
    tg_tensor_info pixel = *image;
    pixel.shape[first] = pixel.shape[first + 1] = 1;
    if (tg_kind_of(node) == TG_OP_MEAN)
        return tg_same_shape(mean, &pixel);

    const tg_pool_params *pool = node->params;
    bool whole = pool->method == TG_POOL_AVERAGE && tg_same_shape(mean, &pixel);
    for (size_t i = 0; i < 2 && !pool->global; i++)
        whole = whole && pool->window[i] == image->shape[first + (int32_t)i] && pool->dilation[i] <= 1 &&
                pool->padding[2 * i] == 0 && pool->padding[2 * i + 1] == 0;
    return whole;
}

static bool has_whole_scales(const tg_graph *graph, const tg_node *resize)
{
    enum { SCALES = 2 };
    const float *fixed = ((const tg_resize_params *)resize->params)->scale;
    const tg_tensor_info list = tg_info_of(graph, tg_input_of(resize, SCALES));
    const void *given = tg_constant_data(graph, tg_input_of(resize, SCALES));
    bool whole = true;
    for (int32_t i = 0; i < TG_MAX_RANK; i++)
        whole = whole && fixed[i] == floorf(fixed[i]);
    for (int64_t i = 0; list.type != TG_NO_TYPE && i < tg_tensor_elements(&list); i++)
        whole = whole && given && fmod(tg_read_real(list.type, given, i), 1) == 0;
    return whole;
}

/* Whether each pixel has the same share in a resize's result. */
static bool upsamples_evenly(const tg_graph *graph, const tg_node *resize)
{
    const tg_resize_params *p = resize->params;
    const tg_tensor_info *from = &graph->values[resize->inputs[0]].info, *to = &graph->values[resize->outputs[0]].info;
    const bool floors = p->rounding == TG_NEAREST_FLOOR, centred = p->coordinates == TG_COORDINATES_HALF_PIXEL;
    const bool from_corner = p->coordinates == TG_COORDINATES_ASYMMETRIC || p->coordinates == TG_COORDINATES_SHIFTED;
    bool even = p->method == TG_RESIZE_NEAREST ? (floors ? from_corner : centred && p->rounding != TG_NEAREST_CEIL)
                                               : p->method == TG_RESIZE_LINEAR && centred;
    for (int32_t axis = 0, first = tg_first_spatial_axis(to); axis < IMAGE_RANK; axis++)
        even = even && (axis == first || axis == first + 1 ? to->shape[axis] % from->shape[axis] == 0
                                                           : to->shape[axis] == from->shape[axis]);
    return even && p->aspect == TG_ASPECT_STRETCH && has_whole_scales(graph, resize);
}

/* Whether the mean of a value is better made from the means of its producer's inputs. */
static bool commutes(const tg_graph *graph, tg_value value)
{
    const tg_node *node = tg_producer(graph, value, TG_NO_OP);
    const tg_op_kind kind = node ? tg_kind_of(node) : TG_NO_OP;
    const tg_tensor_info *result = &graph->values[value].info;
    if ((kind != TG_OP_ADD && kind != TG_OP_RESIZE && kind != TG_OP_CONV) || !tg_is_plain_float(graph, node, kind))
        return false;
    for (int32_t i = 0; i < (kind == TG_OP_ADD ? 2 : 1); i++) {
        const tg_tensor_info *input = &graph->values[node->inputs[i]].info;
        if (input->type != TG_F32 || input->layout != result->layout || tg_tensor_elements(input) == 0 ||
            (kind == TG_OP_ADD && !tg_same_shape(input, result)))
            return false;
    }
    if (kind == TG_OP_CONV)
        return tg_is_pointwise(graph, node) &&
               2 * tg_tensor_elements(&graph->values[node->inputs[0]].info) <= tg_tensor_elements(result);
    return kind == TG_OP_ADD ? graph->values[value].uses == 1 : upsamples_evenly(graph, node);
}

static tg_value mean_of(tg_composer *to, tg_value value, int32_t depth) /* NOLINT(misc-no-recursion) */
{
    if (depth == DEEPEST || !commutes(to->graph, value))
        return tg_compose(to, tg_pool(&(tg_pool_params){.method = TG_POOL_AVERAGE, .global = true}), &value, 1, NULL);
    const tg_node node = *tg_producer(to->graph, value, TG_NO_OP);
    const tg_value first = mean_of(to, node.inputs[0], depth + 1);
    if (tg_kind_of(&node) == TG_OP_RESIZE)
        return first;
    if (tg_kind_of(&node) == TG_OP_CONV)
        return tg_repeat_node(to, &node, node.params, TG_VALUES(first, node.inputs[1], tg_input_of(&node, 2)));
    const tg_value second = mean_of(to, node.inputs[1], depth + 1);
    return tg_repeat_node(to, &node, node.params, TG_VALUES(first, second));
}

tg_status tg_average_early(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    if (!averages_pixels(graph, node) || !commutes(graph, node->inputs[0]))
        return TG_OK;
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    tg_composer to = {.graph = graph, .name = node->name, .error = error};
    replacements[0] = tg_reshaped_like(&to, mean_of(&to, node->inputs[0], 0), &output);
    return to.status;
}
