/* Weight decay and structured pruning leave channels that the next convolution multiplies only by zeros. They need not
 * be computed. Dropping a convolution's outputs can in turn leave its inputs unread, so this walks the graph from the
 * end, and narrows tensors and weights in place. */
#include <string.h>

#include "graph/passes/patterns.h"

enum { INPUT, WEIGHTS, BIAS };

/* Kernels take about as long for a part of this many channels as for all. */
enum { GRAIN = 16 };

/* The most operators between two convolutions. */
enum { LONGEST_CHAIN = 6 };

typedef struct channels {
    int64_t *indices;
    int64_t count;
} channels;

static int64_t channel_count(const tg_graph *graph, tg_value value)
{
    const tg_tensor_info *info = &graph->values[value].info;
    return info->shape[tg_channel_axis(info)];
}

static bool has_constant_weights(const tg_graph *graph, const tg_node *node)
{
    const tg_value bias = tg_input_of(node, BIAS);
    return tg_constant_data(graph, node->inputs[WEIGHTS]) &&
           (bias == TG_NO_VALUE || (tg_constant_data(graph, bias) && graph->values[bias].info.rank == 1));
}

static bool is_dense_conv(const tg_graph *graph, const tg_node *node)
{
    return tg_kind_of(node) == TG_OP_CONV && ((const tg_conv_params *)node->params)->groups <= 1 &&
           has_constant_weights(graph, node);
}

/* Whether each channel of the output comes from the same channel of the first input alone. */
static bool keeps_channels_apart(const tg_graph *graph, const tg_node *node)
{
    const tg_op_kind kind = tg_kind_of(node);
    if (kind != TG_OP_CONV && kind != TG_OP_DEPTHWISE_CONV)
        return node->input_count == 1 && (kind == TG_OP_POOL || (kind >= TG_OP_RELU && kind <= TG_OP_SHRINK));
    const int64_t count = channel_count(graph, node->outputs[0]);
    return has_constant_weights(graph, node) && channel_count(graph, node->inputs[INPUT]) == count &&
           (kind == TG_OP_DEPTHWISE_CONV || ((const tg_conv_params *)node->params)->groups == count);
}

/* Lists the nodes from the one that makes a convolution's input back to the convolution before; or returns 0. */
static int32_t find_chain(tg_graph *graph, tg_value value, tg_node **chain)
{
    for (int32_t length = 0; length <= LONGEST_CHAIN && tg_sole_producer(graph, value, TG_NO_OP); length++) {
        tg_node *node = chain[length] = &graph->nodes[graph->values[value].producer];
        if (node->output_count != 1 || graph->values[value].info.quant.scales)
            return 0;
        if (is_dense_conv(graph, node))
            return length + 1;
        if (!keeps_channels_apart(graph, node))
            return 0;
        value = node->inputs[INPUT];
    }
    return 0;
}

static bool are_zero(const tg_graph_value *weights, int64_t first, int64_t count, int32_t zero_point)
{
    const bool bytes = weights->info.type != TG_F32;
    for (int64_t i = first; i < first + count; i++)
        if (bytes ? ((const uint8_t *)weights->data)[i] != (uint8_t)zero_point : ((const float *)weights->data)[i] != 0)
            return false;
    return true;
}

/* Nearly always, the weights of the first few outputs show that too few inputs are unread, and the search ends. */
static void keep_unread(const tg_graph_value *weights, int64_t fewest, channels *unread)
{
    const tg_tensor_info *info = &weights->info;
    const int32_t axis = tg_channel_axis(info);
    const int64_t inner = tg_elements_after(info, axis), row = inner * info->shape[axis];
    const int64_t filter = tg_elements_after(info, 0), end = tg_tensor_elements(info);
    for (int64_t first = 0; first < end && unread->count >= fewest; first += row) {
        const int32_t zero_point = tg_zero_point_at(info, first / filter);
        int64_t left = 0;
        for (int64_t i = 0; i < unread->count; i++)
            if (are_zero(weights, first + unread->indices[i] * inner, inner, zero_point))
                unread->indices[left++] = unread->indices[i];
        unread->count = left;
    }
}

/* The channels that are made, and the columns of the weights that read them. What fills the last grain is a repeat of
 * the first channel, so that it keeps no more inputs alive, and is read by a column of zeros. */
static tg_status choose_channels(tg_graph *graph, const tg_node *conv, channels *made, channels *read, tg_error *error)
{
    const int64_t count = channel_count(graph, conv->inputs[INPUT]);
    int64_t *lists = TG_NEW(graph->scratch, int64_t, 3 * (size_t)count);
    TG_ALLOCATED(lists);
    channels unread = {lists, count};
    for (int64_t i = 0; i < count; i++)
        unread.indices[i] = i;
    keep_unread(&graph->values[conv->inputs[WEIGHTS]], (count - 1) % GRAIN + 1, &unread);

    const int64_t kept = tg_min(tg_round_up(tg_max(count - unread.count, 1), GRAIN), count);
    *made = (channels){lists + count, kept};
    *read = (channels){lists + 2 * count, kept};
    int64_t place = 0;
    for (int64_t i = 0, next = 0; i < count; i++) {
        if (next < unread.count && unread.indices[next] == i) {
            next++;
        } else {
            made->indices[place] = read->indices[place] = i;
            place++;
        }
    }
    for (; place < kept; place++) {
        made->indices[place] = made->indices[0];
        read->indices[place] = unread.indices[0];
    }
    return TG_OK;
}

static inline void pick_row(char *to, const char *from, int64_t size, channels kept)
{
    for (int64_t i = 0; i < kept.count; i++)
        memcpy(to + i * size, from + kept.indices[i] * size, (size_t)size);
}

/* Picks from each of `rows` rows of `count` items of `size` bytes; NULL when memory runs out. */
static void *pick(tg_region *region, const void *data, int64_t rows, int64_t count, int64_t size, channels kept)
{
    char *result = tg_region_data(region, (size_t)(rows * kept.count * size));
    for (int64_t row = 0; result && row < rows; row++) {
        char *to = result + row * kept.count * size;
        const char *from = (const char *)data + row * count * size;
        switch (size) { /* so that single elements move without a call */
        case 1: pick_row(to, from, 1, kept); break;
        case sizeof(float): pick_row(to, from, sizeof(float), kept); break;
        default: pick_row(to, from, size, kept); break;
        }
    }
    return result;
}

static tg_status narrow_constant(tg_graph *graph, tg_node *node, int32_t input, int32_t axis, channels kept,
                                 tg_error *error)
{
    if (tg_input_of(node, input) == TG_NO_VALUE)
        return TG_OK;
    const tg_graph_value old = graph->values[node->inputs[input]];
    tg_tensor_info info = old.info;
    tg_quantization *quant = &info.quant;
    const int64_t count = info.shape[axis], inner = tg_elements_after(&info, axis);
    const void *data = pick(graph->scratch, old.data, tg_tensor_elements(&info) / count / inner, count,
                            inner * (int64_t)tg_type_size(info.type), kept);
    TG_ALLOCATED(data);
    if (quant->scales && quant->axis == axis) {
        TG_ALLOCATED(quant->scales = pick(graph->scratch, quant->scales, 1, count, sizeof(float), kept));
        if (quant->zero_points)
            TG_ALLOCATED(quant->zero_points =
                             pick(graph->scratch, quant->zero_points, 1, count, sizeof(int32_t), kept));
    }
    info.shape[axis] = kept.count;
    tg_value narrowed;
    TG_TRY(tg_graph_constant(graph, &info, data, &narrowed, error));
    tg_set_input(graph, node, input, narrowed);
    return TG_OK;
}

static tg_status narrow_output(tg_graph *graph, tg_node *node, channels kept, tg_error *error)
{
    tg_tensor_info *output = &graph->values[node->outputs[0]].info;
    output->shape[tg_channel_axis(output)] = kept.count;
    const bool depthwise = tg_kind_of(node) == TG_OP_DEPTHWISE_CONV;
    if (!depthwise && tg_kind_of(node) != TG_OP_CONV)
        return TG_OK;
    tg_conv_params *params = node->params;
    if (params->groups > 1)
        params->groups = (int32_t)kept.count;
    const int32_t axis = depthwise ? tg_channel_axis(&graph->values[node->inputs[WEIGHTS]].info) : 0;
    TG_TRY(narrow_constant(graph, node, WEIGHTS, axis, kept, error));
    return narrow_constant(graph, node, BIAS, 0, kept, error);
}

static tg_status prune_input(tg_graph *graph, tg_node *conv, tg_error *error)
{
    tg_node *chain[LONGEST_CHAIN + 1];
    const int64_t count = channel_count(graph, conv->inputs[INPUT]);
    const tg_type type = graph->values[conv->inputs[WEIGHTS]].info.type;
    const bool suits = count > GRAIN && (type == TG_F32 || tg_type_is_byte(type));
    const int32_t length = suits ? find_chain(graph, conv->inputs[INPUT], chain) : 0;
    if (length == 0 || tg_tensor_elements(&graph->values[chain[length - 1]->inputs[WEIGHTS]].info) == 0)
        return TG_OK;
    channels made, read;
    TG_TRY(choose_channels(graph, conv, &made, &read, error));
    if (made.count == count)
        return TG_OK;
    for (int32_t i = 0; i < length; i++)
        TG_TRY(narrow_output(graph, chain[i], made, error));
    const int32_t axis = tg_channel_axis(&graph->values[conv->inputs[WEIGHTS]].info);
    return narrow_constant(graph, conv, WEIGHTS, axis, read, error);
}

tg_status tg_prune_channels(tg_graph *graph, tg_error *error)
{
    for (size_t i = graph->node_count; i-- > 0;)
        if (is_dense_conv(graph, &graph->nodes[i]))
            TG_TRY(tg_node_blame(&graph->nodes[i], prune_input(graph, &graph->nodes[i], error), error));
    return TG_OK;
}
