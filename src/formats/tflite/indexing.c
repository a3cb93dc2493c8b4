/* Operators that choose elements by index, and those whose results have a size that depends on data. */
#include "formats/tflite/reader.h"

static const tg_tensor_info any_s32 = {.type = TG_S32, .rank = TG_ANY_RANK};

static tg_status finish_gather(tg_tflite_node *node, tg_op op)
{
    if (tg_info_of(node->to.graph, node->in[1]).type == TG_S16)
        node->in[1] = tg_compose(&node->to, tg_cast(NULL), &node->in[1], 1, &any_s32);
    tg_tflite_relabel(node, 0);
    return tg_tflite_finish(node, op);
}

tg_status tg_tflite_gather(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_gather_params params = {.axis = tg_flat_int(node->options, 0, 0),
                                     .batch_axes = tg_flat_int(node->options, 1, 0)};
    return finish_gather(node, tg_gather(&params));
}

tg_status tg_tflite_gather_nd(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    return finish_gather(node, tg_gather_nd(NULL));
}

/* Updates that meet are summed, which narrow integers do in 32 bits. */
tg_status tg_tflite_scatter_nd(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    tg_composer *to = &node->to;
    const tg_op scatter = tg_scatter_nd(&(tg_scatter_nd_params){.mode = TG_SCATTER_ADD});
    const bool narrow = !tg_type_is_float(node->declared->type) && tg_type_size(node->declared->type) < sizeof(int32_t);
    const tg_value zeros = tg_compose(to, tg_fill(NULL), &node->in[2], 1, narrow ? &any_s32 : node->declared);
    if (!narrow)
        return tg_tflite_finish_with(node, scatter, TG_VALUES(zeros, node->in[0], node->in[1]));
    const tg_value updates = tg_compose(to, tg_cast(NULL), &node->in[1], 1, &any_s32);
    const tg_value sums = tg_compose(to, scatter, TG_VALUES(zeros, node->in[0], updates), NULL);
    return tg_tflite_finish_with(node, tg_cast(NULL), &sums, 1);
}

/* The inputs are indices, the shape, values and the default. Below rank 2 each index is one number, and one value may
 * stand for all. */
static tg_status expand_sparse_to_dense(const void *source, tg_graph *graph, const tg_value *in, tg_value *out,
                                        tg_error *error)
{
    (void)source;
    tg_composer to = {.graph = graph, .error = error};
    const tg_tensor_info given = tg_info_of(graph, in[0]);
    const int64_t count = given.rank > 0 ? given.shape[0] : 1;
    const tg_reshape_params rows = {.shape = {2, {count, given.rank > 1 ? given.shape[1] : 1}}};
    const tg_value indices = tg_compose(&to, tg_reshape(&rows), &in[0], 1, NULL);
    const tg_value values = tg_compose(&to, tg_broadcast(&(tg_broadcast_params){{1, {count}}}), &in[2], 1, NULL);
    const tg_value filled = tg_compose(&to, tg_fill(NULL), TG_VALUES(in[1], in[3]), NULL);
    *out = tg_compose(&to, tg_scatter_nd(NULL), TG_VALUES(filled, indices, values), NULL);
    return to.status;
}

tg_status tg_tflite_sparse_to_dense(tg_tflite_node *node, tg_error *error)
{
    tg_tflite_relabel(node, 2);
    tg_tflite_relabel(node, 3);
    return tg_tflite_finish_later(node, (tg_expansion){.expand = expand_sparse_to_dense, .value_inputs = 1 << 1}, 0,
                                  error);
}

/* The largest id tells the number of segments. */
tg_status tg_tflite_segment_sum(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    tg_composer *to = &node->to;
    const tg_value largest = tg_compose(to, tg_reduce_max(NULL), &node->in[1], 1, NULL);
    const tg_value one = tg_compose_scalar(to, tg_info_of(to->graph, node->in[1]).type, 1);
    const tg_binary_params not_negative = {.activation = {0, INFINITY}};
    const tg_value count = tg_compose(to, tg_add(&not_negative), TG_VALUES(largest, one), NULL);
    const tg_segment_reduce_params params = {.mode = TG_SCATTER_ADD};
    return tg_tflite_finish_with(node, tg_segment_reduce(&params), TG_VALUES(node->in[0], node->in[1], count));
}

tg_scatter_mode tg_tflite_scatter_mode(tg_op_kind join)
{
    switch (join) {
    case TG_OP_ADD: return TG_SCATTER_ADD;
    case TG_OP_MULTIPLY: return TG_SCATTER_MULTIPLY;
    case TG_OP_MINIMUM: return TG_SCATTER_MIN;
    case TG_OP_MAXIMUM: return TG_SCATTER_MAX;
    default: return TG_SCATTER_REPLACE;
    }
}

/* The table names the operator that joins two slices. */
tg_status tg_tflite_unsorted_segments(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_segment_reduce_params params = {.mode = tg_tflite_scatter_mode(node->row->kind)};
    return tg_tflite_finish(node, tg_segment_reduce(&params));
}

tg_status tg_tflite_one_hot(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    tg_tflite_relabel(node, 2);
    tg_tflite_relabel(node, 3);
    return tg_tflite_finish(node, tg_one_hot(&(tg_one_hot_params){.axis = tg_flat_int(node->options, 0, 0)}));
}

static tg_value trim(tg_tflite_node *node, tg_value padded, tg_value count)
{
    return tg_compose(&node->to, tg_slice(NULL), TG_VALUES(padded, TG_NO_VALUE, count), node->declared);
}

tg_status tg_tflite_where(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_tensor_info declared[2] = {node->declared[0]};
    tg_value found[2];
    tg_compose_many(&node->to, tg_nonzero(), node->in, 1, declared, found, 2);
    node->out[0] = trim(node, found[0], found[1]);
    return TG_OK;
}

tg_status tg_tflite_unique(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_tensor_info declared[3] = {[2] = node->declared[1]};
    tg_value found[3];
    tg_tflite_relabel(node, 0);
    tg_compose_many(&node->to, tg_unique(NULL), node->in, 1, declared, found, 3);
    node->out[0] = trim(node, found[0], found[1]);
    node->out[1] = found[2];
    return TG_OK;
}

tg_status tg_tflite_reverse_sequence(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    const tg_reverse_sequence_params params = {.time_axis = tg_flat_int(node->options, 0, 0),
                                               .batch_axis = tg_flat_int(node->options, 1, 0)};
    tg_tflite_relabel(node, 0);
    return tg_tflite_finish(node, tg_reverse_sequence(&params));
}

tg_status tg_tflite_matrix_diag(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    tg_tflite_relabel(node, 0);
    return tg_tflite_finish_with(node, tg_set_diagonal(NULL), TG_VALUES(TG_NO_VALUE, node->in[0]));
}

/* The outputs are the indices, from version 5 on their scores, and the count as a scalar. */
tg_status tg_tflite_non_max_suppression(tg_tflite_node *node, tg_error *error)
{
    (void)error;
    tg_non_max_suppression_params params = tg_non_max_suppression_defaults;
    params.suppress_at_threshold = true;
    tg_value found[3];
    tg_compose_many(&node->to, tg_non_max_suppression(&params), node->in, node->row->inputs, NULL, found, 3);
    node->out[0] = found[0];
    node->out[1] = found[1];
    node->out[node->row->outputs - 1] = tg_compose(&node->to, tg_squeeze(NULL), &found[2], 1, NULL);
    return TG_OK;
}
