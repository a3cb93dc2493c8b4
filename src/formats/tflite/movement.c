/* Operators that rearrange elements. */
#include <string.h>

#include "formats/tflite/reader.h"

static tg_status finish_move(tg_tflite_node *node, tg_op op)
{
    tg_tflite_relabel(node, 0);
    return tg_tflite_finish(node, op);
}

/* Like tg_tflite_plain, for an operator that moves the bytes of its first input. */
tg_status tg_tflite_move(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return finish_move(node, tg_op_of(node->row->kind, NULL, 0));
}

/* The new shape is the second input if that is a list, and else in the options. */
tg_status tg_tflite_reshape(tg_tflite_node *node, tg_error *error)
{
    const tg_tensor_info shape = tg_info_of(node->to.graph, node->in[1]);
    if (tg_type_is_integer(shape.type) && (shape.rank == 1 || shape.rank == TG_ANY_RANK))
        return finish_move(node, tg_reshape(NULL));

    tg_reshape_params params = {0};
    TG_TRY(tg_tflite_ints(node, 0, &params.shape, error));
    if (params.shape.count == 1 && params.shape.values[0] == 0) /* how early converters spelt a scalar */
        params.shape.count = 0;
    node->input_count = 1;
    return finish_move(node, tg_reshape(&params));
}

tg_status tg_tflite_squeeze(tg_tflite_node *node, tg_error *error)
{
    tg_squeeze_params params = {0};
    TG_TRY(tg_tflite_ints(node, 0, &params.axes, error));
    return finish_move(node, tg_squeeze(&params));
}

tg_status tg_tflite_concatenate(tg_tflite_node *node, tg_error *error)
{
    const tg_concatenate_params params = {tg_flat_int(node->options, 0, 0)};
    tg_activation bounds;
    TG_TRY(tg_tflite_activation(node, 1, &bounds, error));
    if (bounds.min == bounds.max)
        return tg_tflite_finish(node, tg_concatenate(&params));
    const tg_value joined = tg_compose(&node->to, tg_concatenate(&params), node->in, node->input_count, node->declared);
    return tg_tflite_finish_with(node, tg_clip(&(tg_clip_params){bounds.min, bounds.max}), &joined, 1);
}

/* These operators say in their options how many tensors they join or make. */
static tg_status check_count(const tg_tflite_node *node, size_t count, tg_error *error)
{
    const int32_t stated = tg_flat_int(node->options, 0, 0);
    TG_REQUIRE((size_t)stated == count, "its options count %" PRId32 " tensors, but it has %zu", stated, count);
    return TG_OK;
}

tg_status tg_tflite_pack(tg_tflite_node *node, tg_error *error)
{
    TG_TRY(check_count(node, node->input_count, error));
    return tg_tflite_finish(node, tg_stack(&(tg_stack_params){tg_flat_int(node->options, 1, 0)}));
}

tg_status tg_tflite_unpack(tg_tflite_node *node, tg_error *error)
{
    TG_TRY(check_count(node, node->output_count, error));
    return finish_move(node, tg_unstack(&(tg_unstack_params){tg_flat_int(node->options, 1, 0)}));
}

tg_status tg_tflite_split(tg_tflite_node *node, tg_error *error)
{
    TG_TRY(check_count(node, node->output_count, error));
    tg_tflite_relabel(node, 1);
    return tg_tflite_finish_with(node, tg_split(NULL), TG_VALUES(node->in[1], TG_NO_VALUE, node->in[0]));
}

tg_status tg_tflite_split_v(tg_tflite_node *node, tg_error *error)
{
    TG_TRY(check_count(node, node->output_count, error));
    return finish_move(node, tg_split(NULL));
}

tg_status tg_tflite_strided_slice(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    enum { BEGIN, END, ELLIPSIS, NEW_AXIS, SHRINK, OFFSET };
    const tg_strided_slice_params params = {.begin_mask = tg_flat_int(node->options, BEGIN, 0),
                                            .end_mask = tg_flat_int(node->options, END, 0),
                                            .ellipsis_mask = tg_flat_int(node->options, ELLIPSIS, 0),
                                            .new_axis_mask = tg_flat_int(node->options, NEW_AXIS, 0),
                                            .shrink_mask = tg_flat_int(node->options, SHRINK, 0),
                                            .end_is_offset = tg_flat_byte(node->options, OFFSET, 0)};
    return finish_move(node, tg_strided_slice(&params));
}

tg_status tg_tflite_mirror_pad(tg_tflite_node *node, tg_error *error)
{
    enum { REFLECT, SYMMETRIC };
    const int32_t mode = tg_flat_byte(node->options, 0, REFLECT);
    TG_REQUIRE(mode == REFLECT || mode == SYMMETRIC, "%" PRId32 " is no kind of mirroring", mode);
    return finish_move(node, tg_pad(&(tg_pad_params){.mode = mode == REFLECT ? TG_PAD_REFLECT : TG_PAD_SYMMETRIC}));
}

tg_status tg_tflite_space_to_depth(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return finish_move(node, tg_space_to_depth(&(tg_space_to_depth_params){.block = tg_flat_int(node->options, 0, 0)}));
}

tg_status tg_tflite_depth_to_space(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return finish_move(node, tg_depth_to_space(&(tg_depth_to_space_params){.block = tg_flat_int(node->options, 0, 0)}));
}

tg_status tg_tflite_zeros_like(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_value shape = tg_compose(&node->to, tg_shape(NULL), node->in, 1, NULL);
    return tg_tflite_finish_with(node, tg_fill(NULL), &shape, 1);
}

/* Its input was made dense when it was read. */
tg_status tg_tflite_densify(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    node->out[0] = node->in[0];
    return TG_OK;
}

/* An element that is wider than its new type becomes a last axis, and the other way round. */
static tg_status describe_bitcast(const tg_custom_call *call, tg_tensor_info *output, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    const int64_t from = (int64_t)tg_type_size(input->type), to = (int64_t)tg_type_size(output->type);
    *output = tg_shaped(*output, input->rank, input->shape);
    if (from > to) {
        TG_SUPPORT(input->rank < TG_MAX_RANK, "the result would have a rank above %d", TG_MAX_RANK);
        output->shape[output->rank++] = from / to;
    } else if (from < to) {
        TG_REQUIRE(input->rank > 0 && input->shape[input->rank - 1] == to / from,
                   "the last axis of shape %s does not fill one %s", tg_shape_text(input).text,
                   tg_type_name(output->type));
        output->shape[--output->rank] = 0;
    }
    return TG_OK;
}

static tg_status run_bitcast(const tg_custom_call *call, const void *const *inputs, const tg_tensor_info *infos,
                             void *const *outputs, tg_error *error)
{
    (void)call, (void)error;
    if (tg_tensor_bytes(infos))
        memcpy(outputs[0], inputs[0], tg_tensor_bytes(infos));
    return TG_OK;
}

tg_status tg_tflite_bitcast(tg_tflite_node *node, tg_error *error)
{
    TG_REQUIRE(node->output_count == 1, "it has %zu outputs in place of one", node->output_count);
    TG_SUPPORT(node->declared->type != TG_BOOL, "%s to bool", node->row->name);
    const tg_custom_params params = {.op = {.name = "bitcast", .describe = describe_bitcast, .run = run_bitcast}};
    return tg_tflite_finish_with(node, tg_custom(&params), node->in, 1);
}
