/* Help for the functions that import operators. */
#include "formats/tflite/reader.h"

tg_status tg_tflite_finish_with(tg_tflite_node *node, tg_op op, const tg_value *inputs, size_t input_count)
{
    tg_compose_many(&node->to, op, inputs, input_count, node->declared, node->out, node->output_count);
    return node->to.status;
}

tg_status tg_tflite_finish(tg_tflite_node *node, tg_op op)
{
    return tg_tflite_finish_with(node, op, node->in, node->input_count);
}

tg_status tg_tflite_finish_later(tg_tflite_node *node, tg_expansion expansion, size_t source_size, tg_error *error)
{
    TG_TRY(node->to.status);
    if (source_size) {
        expansion.source = tg_region_copy(node->to.graph->region, expansion.source, source_size);
        TG_ALLOCATED(expansion.source);
    }
    if (!expansion.operator_name)
        expansion.operator_name = node->custom_name ? node->custom_name : node->row->name;
    const tg_node_info info = {.name = node->to.name,
                               .inputs = node->in,
                               .input_count = node->input_count,
                               .outputs = node->declared,
                               .output_count = node->output_count};
    node->to.status = tg_graph_add_expansion(node->to.graph, &expansion, &info, node->out, error);
    return node->to.status;
}

static tg_flat_table input_tensor(const tg_tflite_node *node, size_t input)
{
    if (input >= node->input_count || node->in[input] == TG_NO_VALUE)
        return (tg_flat_table){.file = node->table.file};
    return tg_flat_table_at(node->subgraph->tensors, (size_t)tg_flat_int_at(node->input_tensors, input));
}

int64_t tg_tflite_saved_size(const tg_tflite_node *node, size_t input, int32_t axis)
{
    const tg_flat_vector sizes = tg_flat_list(input_tensor(node, input), TG_TENSOR_SHAPE, sizeof(int32_t));
    return (size_t)axis < sizes.count ? tg_flat_int_at(sizes, (size_t)axis) : 0;
}

int32_t tg_tflite_variable_of(const tg_tflite_node *node, size_t input)
{
    if (!tg_tflite_is_resource(input_tensor(node, input)))
        return TG_NO_VARIABLE;
    return node->subgraph->slots[tg_flat_int_at(node->input_tensors, input)].variable;
}

tg_value tg_tflite_weights(tg_tflite_node *node, size_t input)
{
    tg_tensor_info weights = tg_info_of(node->to.graph, node->in[input]);
    const bool misnamed = weights.type == TG_U8 && weights.quant.scale != 0 && weights.quant.zero_point == 0;
    if (!misnamed || tg_info_of(node->to.graph, node->in[0]).type != TG_F32)
        return node->in[input];
    weights.type = TG_S8;
    return tg_compose(&node->to, tg_cast(NULL), &node->in[input], 1, &weights);
}

void tg_tflite_relabel(tg_tflite_node *node, size_t input)
{
    const tg_tensor_info given = tg_info_of(node->to.graph, node->in[input]), *wanted = node->declared;
    const bool per_tensor = !given.quant.scales && !wanted->quant.scales;
    if (per_tensor && given.type == wanted->type && !tg_same_quantization(&given, wanted))
        node->in[input] = tg_compose(&node->to, tg_cast(NULL), &node->in[input], 1, wanted);
}

tg_status tg_tflite_activation(const tg_tflite_node *node, int32_t field, tg_activation *bounds, tg_error *error)
{
    static const tg_activation activations[] = {{0, 0}, {0, INFINITY}, {-1, 1}, {0, 6}};
    enum { TANH = TG_COUNT(activations) };
    const int32_t code = tg_flat_byte(node->options, field, 0);
    TG_SUPPORT(code != TANH, "%s with a fused TANH", node->row->name);
    TG_SUPPORT(code < TANH, "%s with fused activation %" PRId32, node->row->name, code);
    *bounds = activations[code];
    return TG_OK;
}

tg_status tg_tflite_ints(const tg_tflite_node *node, int32_t field, tg_ints *ints, tg_error *error)
{
    const tg_flat_vector list = tg_flat_list(node->options, field, sizeof(int32_t));
    TG_SUPPORT(list.count <= TG_MAX_RANK, "%s with %zu axes", node->row->name, list.count);
    ints->count = (int32_t)list.count;
    for (size_t i = 0; i < list.count; i++)
        ints->values[i] = tg_flat_int_at(list, i);
    return TG_OK;
}

tg_status tg_tflite_longs(const tg_tflite_node *node, int32_t field, tg_ints *lists, size_t count, tg_error *error)
{
    const tg_flat_vector list = tg_flat_list(node->options, field, sizeof(int64_t));
    TG_SUPPORT(list.count <= TG_MAX_RANK * count, "%s with %zu axes", node->row->name, list.count / count);
    TG_REQUIRE(list.count % count == 0, "its options have %zu numbers, which are not %zu an axis", list.count, count);
    for (size_t i = 0; i < count; i++)
        lists[i] = (tg_ints){.count = (int32_t)(list.count / count)};
    for (size_t i = 0; i < list.count; i++) {
        const int64_t value = tg_read_integer(TG_S64, list.items, (int64_t)i);
        TG_REQUIRE(value >= INT32_MIN && value <= INT32_MAX, "option %" PRId64 " is out of range", value);
        lists[i % count].values[i / count] = value;
    }
    return TG_OK;
}
