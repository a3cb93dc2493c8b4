/* Operators that give all of a tensor another shape or order. Few of them ever make a step. */
#include "ops/movement.h"

/* The input under another shape. Scales stay with an axis that has the same size and the same elements before it. */
static tg_status describe_as(const tg_tensor_info *input, const tg_ints *shape, tg_tensor_info *output, tg_error *error)
{
    const tg_layout layout = tg_chosen_layout(output, input);
    *output = tg_shaped(*input, shape->count, shape->values);
    output->layout = layout;
    if (!input->quant.scales)
        return TG_OK;
    const int32_t old = input->quant.axis;
    for (int32_t axis = 0; axis < output->rank; axis++) {
        output->quant.axis = axis;
        if (output->shape[axis] == input->shape[old] &&
            tg_size_of_axes(output, 0, axis) == tg_size_of_axes(input, 0, old))
            return TG_OK;
    }
    return tg_check_movable(input, old, error);
}

static void lower_reshape(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    const tg_view stored = tg_view_stored(inputs);
    tg_set_output(outputs, tg_build_reshape(builder, &stored, outputs->info.rank, outputs->info.shape));
}

static tg_status describe_reshape(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_reshape_params *p = call->params;
    const tg_tensor_info *input = call->inputs;
    tg_ints shape = p->shape;
    TG_TRY(tg_input_ints(call, 1, "the shape", &shape, error));
    const tg_tensor_info asked = tg_shaped(*input, shape.count, shape.values);

    int64_t known = 1, *open = NULL;
    for (int32_t axis = 0; axis < shape.count; axis++) {
        int64_t *size = &shape.values[axis];
        TG_REQUIRE(*size >= -1, "size %" PRId64 " of the new shape is negative", *size);
        TG_REQUIRE(*size != -1 || !open, "shape %s leaves more than one size open", tg_shape_text(&asked).text);
        if (*size == 0 && p->zero_keeps) {
            TG_REQUIRE(axis < input->rank, "shape %s has no axis %" PRId32 " to keep", tg_shape_text(input).text, axis);
            *size = input->shape[axis];
        }
        if (*size == -1)
            open = size;
        else
            known = tg_saturating_multiply(known, *size);
    }
    const int64_t elements = tg_tensor_elements(input);
    if (open)
        *open = known ? elements / known : 0;
    TG_REQUIRE(elements == known * (open ? *open : 1), "the %" PRId64 " elements of shape %s do not fit shape %s",
               elements, tg_shape_text(input).text, tg_shape_text(&asked).text);
    return describe_as(input, &shape, outputs, error);
}

static tg_status describe_copy(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    (void)error;
    *outputs = *call->inputs;
    return TG_OK;
}

static tg_status describe_flatten(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_flatten_params *p = call->params;
    const tg_tensor_info *input = call->inputs;
    int32_t axis = input->rank;
    if (p->axis != input->rank)
        TG_TRY(tg_check_axis(p->axis, input->rank, &axis, error));
    const tg_ints shape = {2, {tg_size_of_axes(input, 0, axis), tg_size_of_axes(input, axis, input->rank)}};
    return describe_as(input, &shape, outputs, error);
}

static tg_status describe_squeeze(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    tg_ints axes = ((const tg_squeeze_params *)call->params)->axes, shape = {0};
    uint32_t listed = 0;
    TG_TRY(tg_input_ints(call, 1, "the axes", &axes, error));
    TG_TRY(tg_check_axes(&axes, input->rank, &listed, error));
    for (int32_t axis = 0; axis < input->rank; axis++) {
        const int64_t size = input->shape[axis];
        const bool dropped = axes.count ? listed >> axis & 1 : size == 1;
        TG_REQUIRE(!dropped || size == 1, "axis %" PRId32 " has size %" PRId64 ", not 1", axis, size);
        if (!dropped)
            shape.values[shape.count++] = size;
    }
    return describe_as(input, &shape, outputs, error);
}

static tg_status describe_expand_dims(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    tg_ints axes = ((const tg_expand_dims_params *)call->params)->axes;
    TG_TRY(tg_input_ints(call, 1, "the axes", &axes, error));
    tg_ints shape = {.count = input->rank + axes.count};
    TG_SUPPORT(shape.count <= TG_MAX_RANK, "rank %" PRId32 " is above the limit of %d", shape.count, TG_MAX_RANK);
    int32_t places[TG_MAX_RANK];
    TG_TRY(tg_resolve_axes(&axes, axes.count, shape.count, places, error));
    for (int32_t i = 0; i < axes.count; i++)
        shape.values[places[i]] = 1;
    for (int32_t axis = 0, old = 0; axis < shape.count; axis++)
        if (shape.values[axis] == 0)
            shape.values[axis] = input->shape[old++];
    return describe_as(input, &shape, outputs, error);
}

static tg_status describe_broadcast(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    tg_ints shape = ((const tg_broadcast_params *)call->params)->shape;
    TG_TRY(tg_input_ints(call, 1, "the shape", &shape, error));
    const tg_tensor_info asked = tg_shaped(*input, shape.count, shape.values);
    TG_REQUIRE(tg_shape_is_known(&asked), "shape %s has a negative size", tg_shape_text(&asked).text);
    *outputs = *input;
    TG_TRY(tg_broadcast_shape(outputs, &asked, error));
    if (!input->quant.scales)
        return TG_OK;
    outputs->quant.axis = input->quant.axis + outputs->rank - input->rank;
    const bool stretched = outputs->shape[outputs->quant.axis] != input->shape[input->quant.axis];
    return stretched ? tg_check_movable(input, input->quant.axis, error) : TG_OK;
}

static void lower_broadcast(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder, (void)call;
    tg_set_output(outputs, tg_view_broadcast(inputs, outputs->info.rank, outputs->info.shape));
}

static tg_status transposed(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error)
{
    const int32_t rank = input->info.rank;
    tg_ints given = ((const tg_transpose_params *)call->params)->order;
    TG_TRY(tg_input_ints(call, 1, "the order", &given, error));
    TG_REQUIRE(given.count == 0 || given.count == rank, "an order of %" PRId32 " axes does not suit rank %" PRId32,
               given.count, rank);
    int32_t order[TG_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++)
        order[axis] = rank - 1 - axis;
    TG_TRY(tg_resolve_axes(&given, given.count, rank, order, error));
    *output = tg_view_permute(input, order);
    return TG_OK;
}

static tg_status reversed(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error)
{
    tg_ints given = ((const tg_reverse_params *)call->params)->axes;
    int32_t axes[TG_MAX_RANK];
    TG_TRY(tg_input_ints(call, 1, "the axes", &given, error));
    TG_TRY(tg_resolve_axes(&given, given.count, input->info.rank, axes, error));
    *output = *input;
    for (int32_t i = 0; i < given.count; i++) {
        const int64_t size = input->info.shape[axes[i]];
        if (size < 2)
            continue;
        TG_TRY(tg_check_movable(&input->info, axes[i], error));
        *output = tg_view_slice(output, axes[i], size - 1, size, -1);
    }
    return TG_OK;
}

static tg_status describe_transpose(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return tg_describe_view(transposed, call, outputs, error);
}

static void lower_transpose(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    tg_lower_view(transposed, call, inputs, outputs);
}

static tg_status describe_reverse(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return tg_describe_view(reversed, call, outputs, error);
}

static void lower_reverse(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)builder;
    tg_lower_view(reversed, call, inputs, outputs);
}

static tg_status describe_tile(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *input = call->inputs;
    tg_ints multiples = ((const tg_tile_params *)call->params)->multiples;
    TG_TRY(tg_input_ints(call, 1, "the multiples", &multiples, error));
    TG_REQUIRE(multiples.count == input->rank, "%" PRId32 " multiples do not suit rank %" PRId32, multiples.count,
               input->rank);
    *outputs = *input;
    for (int32_t axis = 0; axis < input->rank; axis++) {
        TG_REQUIRE(multiples.values[axis] >= 0, "multiple %" PRId64 " is negative", multiples.values[axis]);
        if (multiples.values[axis] != 1)
            TG_TRY(tg_check_movable(input, axis, error));
        outputs->shape[axis] = tg_saturating_multiply(input->shape[axis], multiples.values[axis]);
    }
    return TG_OK;
}

/* Repeats a view up to `shape` in one copy, with a new axis for each that grows. */
static tg_view repeat(tg_builder *builder, const tg_view *input, const int64_t *shape)
{
    const tg_tensor_info info = tg_shaped(input->info, input->info.rank, shape);
    const tg_view result = tg_build_tensor_like(builder, &info, input);
    tg_view from = *input, to = result;
    for (int32_t axis = info.rank - 1; axis >= 0; axis--) {
        const int64_t size = input->info.shape[axis];
        if (shape[axis] != size) {
            from = tg_view_insert_axis(&from, axis, shape[axis] / size);
            to = tg_view_split_axis(&to, axis, size);
        }
    }
    tg_build_copy(builder, &from, &to);
    return result;
}

static void lower_tile(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    const tg_tensor_info *target = &outputs->info;
    tg_view view = tg_view_stored(inputs);
    int32_t rank = target->rank;
    for (int32_t axis = 0; axis < target->rank; axis++)
        rank += target->shape[axis] != view.info.shape[axis];
    if (rank <= TG_MAX_RANK) {
        tg_set_output(outputs, repeat(builder, &view, target->shape));
        return;
    }
    for (int32_t axis = 0; axis < target->rank; axis++) {
        const int64_t outer = tg_size_of_axes(target, 0, axis),
                      inner = tg_size_of_axes(&inputs->info, axis + 1, target->rank);
        view = tg_build_reshape(builder, &view, 3, (const int64_t[]){outer, inputs->info.shape[axis], inner});
        view = repeat(builder, &view, (const int64_t[]){outer, target->shape[axis], inner});
    }
    lower_reshape(builder, call, &view, outputs);
}

static const tg_param_info reshape_fields[] = {
    TG_INTS_FIELD(tg_reshape_params, shape), TG_BOOL_FIELD(tg_reshape_params, zero_keeps), {0}};
static const tg_param_info flatten_fields[] = {TG_INT_FIELD(tg_flatten_params, axis), {0}};
static const tg_param_info squeeze_fields[] = {TG_INTS_FIELD(tg_squeeze_params, axes), {0}};
static const tg_param_info expand_dims_fields[] = {TG_INTS_FIELD(tg_expand_dims_params, axes), {0}};
static const tg_param_info broadcast_fields[] = {TG_INTS_FIELD(tg_broadcast_params, shape), {0}};
static const tg_param_info transpose_fields[] = {TG_INTS_FIELD(tg_transpose_params, order), {0}};
static const tg_param_info reverse_fields[] = {TG_INTS_FIELD(tg_reverse_params, axes), {0}};
static const tg_param_info tile_fields[] = {TG_INTS_FIELD(tg_tile_params, multiples), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_RESHAPE, "reshape", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_reshape_params, reshape_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_reshape,
     .lower = lower_reshape},
    {.info = {TG_OP_COPY, "copy", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_copy,
     .lower = lower_reshape},
    {.info = {TG_OP_FLATTEN, "flatten", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_flatten_params, flatten_fields)},
     .describe = describe_flatten,
     .lower = lower_reshape},
    {.info = {TG_OP_SQUEEZE, "squeeze", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_squeeze_params, squeeze_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_squeeze,
     .lower = lower_reshape},
    {.info = {TG_OP_EXPAND_DIMS, "expand_dims", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_expand_dims_params, expand_dims_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_expand_dims,
     .lower = lower_reshape},
    {.info = {TG_OP_BROADCAST, "broadcast", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_broadcast_params, broadcast_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_broadcast,
     .lower = lower_broadcast},
    {.info = {TG_OP_TRANSPOSE, "transpose", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_transpose_params, transpose_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_transpose,
     .lower = lower_transpose},
    {.info = {TG_OP_REVERSE, "reverse", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_reverse_params, reverse_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_reverse,
     .lower = lower_reverse},
    {.info = {TG_OP_TILE, "tile", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1), TG_PARAMS(tg_tile_params, tile_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_tile,
     .lower = lower_tile},
};

const tg_op_family tg_reshape_ops = {ops, TG_COUNT(ops)};
