/* Space-to-batch, a convolution and batch-to-space are TensorFlow's spelling of one dilated convolution. A sequence is
 * also reshaped to an image and back around the convolution. */
#include "graph/passes/patterns.h"
#include "graph/specialize.h"
#include "ops/margins.h"

static tg_status read_blocks(const tg_graph *graph, const tg_node *node, tg_block_axis axes[2], tg_error *error)
{
    tg_node_call call;
    TG_TRY(tg_node_call_init(&call, graph, node, error));
    return tg_read_block_axes(&call.call, axes, error);
}

/* Whether batch-to-space reads the convolution's result with the axes that space-to-batch gave its input. */
static bool axes_agree(const tg_conv_site *site, const tg_tensor_info *source, const tg_tensor_info *result,
                       const tg_tensor_info *read)
{
    bool agree = source->layout == result->layout && read->layout == result->layout && read->rank == source->rank &&
                 read->shape[0] == result->shape[0];
    for (int32_t i = 0; i < site->axis_count && agree; i++)
        agree = result->shape[tg_first_spatial_axis(result) + i] ==
                (site->axis_of[i] < 0 ? 1 : read->shape[site->axis_of[i]]);
    return agree;
}

/* One cell of a batch stands for a block of the image. Cells that were computed only to be cropped need no padding. */
static bool dilate_axis(tg_conv_params *params, int32_t axis, tg_block_axis in, tg_block_axis out)
{
    int32_t *padding = &params->padding[2 * (size_t)axis];
    const int64_t dilation = tg_max(params->dilation[axis], 1) * in.block;
    const int64_t before = padding[0] * in.block + in.before - out.before;
    const int64_t after = padding[1] * in.block + in.after - out.after;
    if (in.block != out.block || params->stride[axis] > 1 || tg_min(before, after) < 0 ||
        tg_max(dilation, tg_max(before, after)) > INT32_MAX)
        return false;
    params->dilation[axis] = (int32_t)dilation;
    padding[0] = (int32_t)before;
    padding[1] = (int32_t)after;
    return true;
}

tg_status tg_fuse_dilation(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    if (tg_kind_of(node) != TG_OP_BATCH_TO_SPACE)
        return TG_OK;
    const tg_value result = tg_skip_reshapes(graph, node->inputs[0], true);
    const tg_node *found = tg_sole_producer(graph, result, TG_NO_OP);
    tg_conv_site site;
    if (!found || !tg_find_conv_site(graph, found, &site))
        return TG_OK;
    const tg_node conv = *found, *to_batch = tg_producer(graph, site.source, TG_OP_SPACE_TO_BATCH);
    const tg_tensor_info *source = &graph->values[site.source].info;
    if (!to_batch || tg_constant_data(graph, to_batch->inputs[0]) ||
        !axes_agree(&site, source, &graph->values[result].info, &graph->values[node->inputs[0]].info))
        return TG_OK;

    tg_block_axis in[2], out[2];
    TG_TRY(read_blocks(graph, to_batch, in, error));
    TG_TRY(read_blocks(graph, node, out, error));
    tg_conv_params params = site.params;
    for (int32_t i = 0; i < site.axis_count; i++) {
        const int32_t side = site.axis_of[i] - tg_first_spatial_axis(source);
        if (side >= 0 && !dilate_axis(&params, i, in[side], out[side]))
            return TG_OK;
    }
    const tg_tensor_info output = graph->values[node->outputs[0]].info;
    tg_composer to = {.graph = graph, .error = error};
    const tg_value dilated = tg_rebuild_conv(&to, &conv, &site, &params, to_batch->inputs[0]);
    replacements[0] = tg_reshaped_like(&to, dilated, &output);
    return to.status;
}
