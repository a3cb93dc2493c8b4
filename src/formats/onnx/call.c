/* What translators share: reading attributes, and the commonest operators in a word. */
#include "formats/onnx/operator.h"

int64_t tg_onnx_node_int(const tg_onnx_node *node, const char *name, int64_t usual)
{
    const tg_onnx_attribute *attribute = tg_onnx_find_attribute(node, name);
    return attribute ? attribute->ints[0] : usual;
}

bool tg_onnx_node_number(const tg_onnx_node *node, int32_t index, double *number)
{
    const tg_onnx_tensor *tensor = tg_onnx_input(node, index) ? node->inputs[index]->tensor : NULL;
    if (!tensor || !tg_class_of(&tensor->info) || tg_tensor_elements(&tensor->info) != 1)
        return false;
    *number = tg_read_real(tensor->info.type, tensor->data, 0);
    return true;
}

int32_t tg_onnx_int(const tg_onnx_call *call, const char *name, int32_t usual)
{
    return (int32_t)tg_clamp(tg_onnx_node_int(call->node, name, usual), -INT32_MAX, INT32_MAX);
}

static int32_t count_ints(tg_onnx_call *call, const tg_onnx_attribute *list)
{
    ONNX_SUPPORT(list->count <= TG_MAX_RANK, "%s has %zu values, above the limit of %d", list->name, list->count,
                 TG_MAX_RANK);
    return (int32_t)list->count;
}

tg_ints tg_onnx_ints(tg_onnx_call *call, const char *name)
{
    const tg_onnx_attribute *list = tg_onnx_find_attribute(call->node, name);
    tg_ints ints = {0};
    for (const int32_t count = list ? count_ints(call, list) : 0; ints.count < count; ints.count++)
        ints.values[ints.count] = list->ints[ints.count];
    return ints;
}

float tg_onnx_float(const tg_onnx_call *call, const char *name, float usual)
{
    const tg_onnx_attribute *attribute = tg_onnx_find_attribute(call->node, name);
    return attribute ? attribute->floats[0] : usual;
}

int32_t tg_onnx_choice(const tg_onnx_call *call, const char *name)
{
    const tg_onnx_attribute *attribute = tg_onnx_find_attribute(call->node, name);
    return attribute ? attribute->choice : 0;
}

tg_type tg_onnx_type_attribute(const tg_onnx_call *call, const char *name, tg_type usual)
{
    const int32_t number = tg_onnx_int(call, name, 0);
    return number ? tg_onnx_type(number) : usual;
}

static tg_value add_constant(tg_onnx_call *call, const tg_tensor_info *info, const void *data)
{
    tg_value value = TG_NO_VALUE;
    if (call->to.status == TG_OK)
        call->to.status = tg_graph_constant(call->to.graph, info, data, &value, call->to.error);
    return value;
}

tg_value tg_onnx_attribute_or_input(tg_onnx_call *call, const char *name, int32_t index)
{
    const tg_onnx_attribute *attribute = tg_onnx_find_attribute(call->node, name);
    if (!attribute)
        return input_at(call, index);
    ONNX_REQUIRE(!has_input(call, index), "%s is given both as an attribute and as an input", name);
    const tg_onnx_tensor *tensor;
    call->to.status = tg_onnx_attribute_tensor(call->to.graph->scratch, attribute, &tensor, call->to.error);
    return call->to.status == TG_OK ? add_constant(call, &tensor->info, tensor->data) : TG_NO_VALUE;
}

static tg_value single_constant(tg_onnx_call *call, int32_t index)
{
    const tg_tensor_info info = input_info(call, index);
    ONNX_REQUIRE(tg_tensor_elements(&info) == 1 && info.type != TG_COMPLEX64,
                 "input %" PRId32 " must be one number, not %s of shape %s", index, tg_type_name(info.type),
                 tg_shape_text(&info).text);
    ONNX_SUPPORT(data_of(call, input_at(call, index)), "input %" PRId32 " must be constant", index);
    return input_at(call, index);
}

double tg_onnx_number(tg_onnx_call *call, int32_t index, double usual)
{
    const tg_value value = has_input(call, index) ? single_constant(call, index) : TG_NO_VALUE;
    return value == TG_NO_VALUE ? usual : tg_read_real(info_of(call, value).type, data_of(call, value), 0);
}

int32_t tg_onnx_axis(tg_onnx_call *call, int64_t axis, int32_t rank)
{
    int32_t result = 0;
    if (call->to.status == TG_OK)
        call->to.status = tg_check_axis(axis, rank, &result, call->to.error);
    return call->to.status == TG_OK ? result : 0;
}

tg_value tg_onnx_apply(tg_onnx_call *call, tg_op op)
{
    tg_compose_many(&call->to, op, call->inputs, (size_t)call->input_count, call->target, call->outputs,
                    (size_t)call->output_count);
    return call->outputs[0];
}

tg_value tg_onnx_plain(tg_onnx_call *call)
{
    return tg_onnx_apply(call, tg_op_of(call->op->kind, NULL, 0));
}

tg_value tg_onnx_constant(tg_onnx_call *call, tg_type type, tg_ints shape, const void *data)
{
    const tg_tensor_info info = tg_shaped((tg_tensor_info){.type = type, .layout = TG_NCHW}, shape.count, shape.values);
    return add_constant(call, &info, data);
}

tg_value tg_onnx_scalar_like(tg_onnx_call *call, tg_value like, double value)
{
    const tg_tensor_info info = info_of(call, like);
    const bool real = tg_type_is_float(info.type) || tg_is_quantized(&info) || like == TG_NO_VALUE;
    return tg_compose_scalar(&call->to, real ? TG_F32 : info.type, value);
}

tg_value tg_onnx_times(tg_onnx_call *call, tg_value value, double factor)
{
    return factor == 1 ? value : ONNX_ADD(tg_multiply(NULL), value, tg_onnx_scalar_like(call, value, factor));
}

tg_value tg_onnx_plus(tg_onnx_call *call, tg_value a, tg_value b)
{
    return a == TG_NO_VALUE ? b : b == TG_NO_VALUE ? a : ONNX_ADD(tg_add(NULL), a, b);
}

tg_value tg_onnx_filled(tg_onnx_call *call, tg_type type, tg_ints shape, float value)
{
    return tg_compose(&call->to, tg_fill(&(tg_fill_params){shape, value}), NULL, 0, ONNX_TYPE(type));
}

tg_value tg_onnx_iota(tg_onnx_call *call, int64_t count)
{
    const tg_value first = tg_compose_scalar(&call->to, TG_S64, 0), step = tg_compose_scalar(&call->to, TG_S64, 1);
    return ONNX_ADD(tg_range(), first, tg_onnx_constant(call, TG_S64, (tg_ints){0}, &count), step);
}

tg_ints tg_onnx_shape(const tg_onnx_call *call, tg_value value)
{
    const tg_tensor_info info = info_of(call, value);
    tg_ints shape = {0};
    for (; shape.count < info.rank; shape.count++)
        shape.values[shape.count] = info.shape[shape.count];
    return shape;
}

tg_value tg_onnx_cast(tg_onnx_call *call, tg_value value, tg_type type)
{
    if (value == TG_NO_VALUE || info_of(call, value).type == type)
        return value;
    return ONNX_ADD_AS(ONNX_TYPE(type), tg_cast(NULL), value);
}

tg_value tg_onnx_reshape(tg_onnx_call *call, tg_value value, tg_ints shape)
{
    return value == TG_NO_VALUE ? value : ONNX_ADD(tg_reshape(&(tg_reshape_params){.shape = shape}), value);
}

tg_value tg_onnx_transpose(tg_onnx_call *call, tg_value value, tg_ints order)
{
    return value == TG_NO_VALUE ? value : ONNX_ADD(tg_transpose(&(tg_transpose_params){order}), value);
}

tg_value tg_onnx_move_axis(tg_onnx_call *call, tg_value value, int64_t from, int64_t to)
{
    tg_ints order = {.count = info_of(call, value).rank};
    from = tg_onnx_axis(call, from, order.count);
    to = tg_onnx_axis(call, to, order.count);
    for (int32_t axis = 0, next = 0; axis < order.count; axis++) {
        next += next == from;
        order.values[axis] = axis == to ? from : next++;
    }
    return from == to ? value : tg_onnx_transpose(call, value, order);
}

tg_value tg_onnx_merge_axes(tg_onnx_call *call, tg_value value, int32_t axis)
{
    const tg_ints given = tg_onnx_shape(call, value);
    tg_ints shape = {0};
    for (int32_t i = 0; i < given.count; i++) {
        if (i == axis + 1)
            shape.values[axis] *= given.values[i];
        else
            shape.values[shape.count++] = given.values[i];
    }
    return tg_onnx_reshape(call, value, shape);
}

tg_value tg_onnx_slice(tg_onnx_call *call, tg_value value, int32_t axis, int64_t begin, int64_t size)
{
    return ONNX_ADD(tg_slice(&(tg_slice_params){ONNX_INTS(begin), ONNX_INTS(size), ONNX_INTS(axis)}), value);
}

tg_value tg_onnx_channels_first(tg_onnx_call *call, tg_value value)
{
    tg_tensor_info info = info_of(call, value);
    if (info.layout == TG_NCHW || info.rank < 3)
        return value;
    info.layout = TG_NCHW;
    return ONNX_ADD_AS(&info, tg_reshape(&(tg_reshape_params){.shape = tg_onnx_shape(call, value)}), value);
}
