/* Zeros that are added around an image become the padding of the convolution that reads it. */
#include "graph/passes/patterns.h"
#include "graph/specialize.h"
#include "ops/margins.h"

enum { PAD_VALUE = 2 };

static bool pads_with_zeros(const tg_graph *graph, const tg_node *pad)
{
    const tg_pad_params *params = pad->params;
    double value = params->value;
    const tg_value given = tg_input_of(pad, PAD_VALUE);
    return params->mode == TG_PAD_CONSTANT && (given == TG_NO_VALUE || tg_is_scalar(graph, given, &value)) &&
           value == 0;
}

/* Fails if there are margins on other axes. */
static bool move_margins(tg_margins margins, const tg_conv_site *site, int32_t *padding)
{
    for (int32_t i = 0; i < site->axis_count; i++) {
        const int32_t axis = site->axis_of[i];
        int64_t *sides[] = {axis < 0 ? NULL : &margins.before[axis], axis < 0 ? NULL : &margins.after[axis]};
        for (int32_t side = 0; side < 2 && sides[side]; side++) {
            if (*sides[side] > INT32_MAX - padding[2 * i + side])
                return false;
            padding[2 * i + side] += (int32_t)*sides[side];
            *sides[side] = 0;
        }
    }
    for (int32_t axis = 0; axis < TG_MAX_RANK; axis++)
        if (margins.before[axis] || margins.after[axis])
            return false;
    return true;
}

tg_status tg_fuse_padding(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error)
{
    tg_conv_site site;
    const tg_node *pad = tg_find_conv_site(graph, node, &site) ? tg_producer(graph, site.source, TG_OP_PAD) : NULL;
    if (!pad || !pads_with_zeros(graph, pad) || tg_constant_data(graph, pad->inputs[0]))
        return TG_OK;
    tg_node_call call;
    tg_margins margins;
    TG_TRY(tg_node_call_init(&call, graph, pad, error));
    tg_view kept = tg_view_dense(call.call.inputs, 0);
    TG_TRY(tg_read_margins(&call.call, &kept, &margins, error));
    tg_conv_params params = site.params;
    if (!tg_same_shape(&kept.info, call.call.inputs) || !move_margins(margins, &site, params.padding))
        return TG_OK;
    tg_composer to = {.graph = graph, .error = error};
    replacements[0] = tg_rebuild_conv(&to, node, &site, &params, pad->inputs[0]);
    return to.status;
}
