/* Reductions over any axes, and the indices of extremes. */
#include "ops/define.h"

enum { INPUT, AXES };

static tg_status read_axes(const tg_op_call *call, uint32_t *mask, tg_error *error)
{
    const tg_reduce_params *p = call->params;
    const int32_t rank = call->inputs[INPUT].rank;
    tg_ints axes = p->axes;
    TG_TRY(tg_input_ints(call, AXES, "the axes", &axes, error));
    TG_TRY(tg_check_axes(&axes, rank, mask, error));
    if (axes.count == 0 && !p->empty_means_none)
        *mask = (1U << rank) - 1;
    return TG_OK;
}

static void reduce_shape(tg_tensor_info *info, uint32_t axes, bool keep_dims)
{
    int64_t shape[TG_MAX_RANK];
    int32_t rank = 0;
    for (int32_t axis = 0; axis < info->rank; axis++)
        if (keep_dims || !(axes >> axis & 1))
            shape[rank++] = axes >> axis & 1 ? 1 : info->shape[axis];
    *info = tg_shaped(*info, rank, shape);
}

static unsigned classes_of(tg_op_kind kind)
{
    switch (kind) {
    case TG_OP_ANY:
    case TG_OP_ALL: return TG_BOOLEANS;
    case TG_OP_REDUCE_MIN:
    case TG_OP_REDUCE_MAX: return TG_REALS | TG_INTEGERS | TG_BOOLEANS;
    case TG_OP_REDUCE_L2: return TG_REALS;
    case TG_OP_LOG_SUM_EXP: return TG_FLOATS;
    default: return TG_REALS | TG_INTEGERS;
    }
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_reduce_params *p = call->params;
    uint32_t axes;
    TG_TRY(tg_check_class(&call->inputs[INPUT], classes_of(call->kind), "the input", error));
    TG_TRY(read_axes(call, &axes, error));
    TG_TRY(tg_describe_like(&call->inputs[INPUT], outputs, error));
    reduce_shape(outputs, axes, p->keep_dims);
    return TG_OK;
}

/* The result of reducing nothing. */
static double identity_of(tg_op_kind kind)
{
    switch (kind) {
    case TG_OP_MEAN: return NAN;
    case TG_OP_PRODUCT:
    case TG_OP_ALL: return 1;
    case TG_OP_REDUCE_MIN: return INFINITY;
    case TG_OP_REDUCE_MAX:
    case TG_OP_LOG_SUM_EXP: return -INFINITY;
    default: return 0;
    }
}

static tg_reduce_function function_of(tg_op_kind kind)
{
    switch (kind) {
    case TG_OP_SUM_OF_SQUARES:
    case TG_OP_REDUCE_L2: return TG_REDUCE_SUM_OF_SQUARES;
    case TG_OP_PRODUCT: return TG_REDUCE_PRODUCT;
    case TG_OP_REDUCE_MIN:
    case TG_OP_ALL: return TG_REDUCE_MIN;
    case TG_OP_REDUCE_MAX:
    case TG_OP_ANY: return TG_REDUCE_MAX;
    default: return TG_REDUCE_SUM;
    }
}

/* The magnitudes of the centred values. */
static tg_view build_magnitudes(tg_builder *builder, const tg_view *input)
{
    const tg_type type = tg_type_is_float(input->info.type)    ? TG_F32
                         : tg_type_size(input->info.type) <= 2 ? TG_S32
                                                               : TG_S64;
    tg_view result = {.info = tg_retyped(&input->info, type)};
    tg_map_builder map = {.builder = builder};
    tg_map_finish(&map, tg_map_unary(&map, TG_MAP_ABS, tg_map_load(&map, input, type)), &result);
    return result;
}

/* Plain integers are reduced in 64 bits, and then wrap as they do in elementwise arithmetic. */
static tg_view reduce_integers(tg_builder *builder, tg_op_kind kind, tg_view input, uint32_t axes, int64_t count)
{
    const tg_tensor_info wide = {.type = TG_S64};
    const tg_type type = input.info.type;
    const tg_reduce_function function = function_of(kind);
    if (kind == TG_OP_REDUCE_L1)
        input = build_magnitudes(builder, &input);
    else if (type == TG_U32 || (kind == TG_OP_PRODUCT && type != TG_S32))
        input = tg_build_as(builder, &input, &wide);
    const bool picks = function == TG_REDUCE_MIN || function == TG_REDUCE_MAX;
    const tg_view reduced = tg_build_reduce(builder, &input, axes, function, 1, picks ? &input.info : &wide);
    if (reduced.info.type == type && kind != TG_OP_MEAN)
        return reduced;

    tg_view result = {.info = tg_retyped(&reduced.info, type)};
    tg_map_builder map = {.builder = builder};
    const int32_t value = tg_map_load(&map, &reduced, TG_S64);
    tg_map_finish(&map, kind == TG_OP_MEAN ? tg_map_with(&map, TG_MAP_DIVIDE, value, (double)count) : value, &result);
    return result;
}

/* Ends a map whose result has the shape of `like`, and the type and quantization of `output`. */
static tg_view finish_as(tg_map_builder *map, int32_t value, const tg_view *like, const tg_tensor_info *output)
{
    tg_view result = {.info = tg_shaped(*output, like->info.rank, like->info.shape)};
    tg_map_finish(map, value, &result);
    return result;
}

/* The largest value is taken out first, unless it is infinite. */
static tg_view build_log_sum_exp(tg_builder *builder, const tg_view *input, uint32_t axes, const tg_tensor_info *output)
{
    const tg_tensor_info floats = {.type = TG_F32};
    const tg_bounds finite = {-0x1.fffffep127F, 0x1.fffffep127F};
    const tg_view peak = tg_build_reduce(builder, input, axes, TG_REDUCE_MAX, 1, &floats);
    tg_map_builder map = {.builder = builder};
    const int32_t x = tg_map_load(&map, input, TG_F32);
    const int32_t below =
        tg_map_binary(&map, TG_MAP_SUBTRACT, x, tg_map_clamp(&map, tg_map_load(&map, &peak, TG_F32), finite));
    const tg_view exponentials = finish_as(&map, tg_map_unary(&map, TG_MAP_EXP, below), input, &floats);
    const tg_view sum = tg_build_reduce(builder, &exponentials, axes, TG_REDUCE_SUM, 1, &floats);

    map = (tg_map_builder){.builder = builder};
    const int32_t logarithm = tg_map_unary(&map, TG_MAP_LOG, tg_map_load(&map, &sum, TG_F32));
    return finish_as(&map, tg_map_binary(&map, TG_MAP_ADD, logarithm, tg_map_load(&map, &peak, TG_F32)), &sum, output);
}

static tg_view build_l2(tg_builder *builder, const tg_view *input, uint32_t axes, const tg_tensor_info *output)
{
    const tg_view squares =
        tg_build_reduce(builder, input, axes, TG_REDUCE_SUM_OF_SQUARES, 1, &(tg_tensor_info){.type = TG_F32});
    tg_map_builder map = {.builder = builder};
    const int32_t root = tg_map_unary(&map, TG_MAP_SQRT, tg_map_load(&map, &squares, TG_F32));
    return finish_as(&map, tg_map_scale(&map, root, tg_scale_at(&input->info, 0)), &squares, output);
}

static tg_view reduce_reals(tg_builder *builder, tg_op_kind kind, tg_view input, uint32_t axes, int64_t count,
                            const tg_tensor_info *output)
{
    const float scale = tg_scale_at(&input.info, 0);
    float factor = scale / tg_scale_at(output, 0);
    switch (kind) {
    case TG_OP_LOG_SUM_EXP: return build_log_sum_exp(builder, &input, axes, output);
    case TG_OP_REDUCE_L2: return build_l2(builder, &input, axes, output);
    case TG_OP_REDUCE_L1: input = build_magnitudes(builder, &input); break;
    case TG_OP_SUM_OF_SQUARES: factor *= scale; break;
    case TG_OP_MEAN: factor /= (float)count; break;
    case TG_OP_PRODUCT:
        input = tg_is_quantized(&input.info) ? tg_build_f32(builder, &input) : input;
        factor = 1 / tg_scale_at(output, 0);
        break;
    default: break;
    }
    return tg_build_reduce(builder, &input, axes, function_of(kind), factor, output);
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_tensor_info info = outputs->info;
    const int64_t count = tg_tensor_elements(&inputs[INPUT].info) / tg_tensor_elements(&info);
    if (count == 0) {
        *outputs = tg_build_tensor(builder, &info);
        tg_build_fill(builder, identity_of(call->kind), outputs);
        return;
    }
    uint32_t axes;
    read_axes(call, &axes, NULL);
    const tg_view reduced = tg_class_of(&info) & TG_REALS
                                ? reduce_reals(builder, call->kind, inputs[INPUT], axes, count, &info)
                                : reduce_integers(builder, call->kind, inputs[INPUT], axes, count);
    *outputs = tg_build_reshape(builder, &reduced, info.rank, info.shape);
    outputs->info = info;
}

static tg_status describe_arg(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_arg_params *p = call->params;
    tg_tensor_info shape = call->inputs[INPUT];
    int32_t axis;
    TG_TRY(tg_check_class(&shape, TG_REALS | TG_SCALED_SUMS | TG_INTEGERS | TG_BOOLEANS, "the input", error));
    TG_TRY(tg_input_axis(call, AXES, p->axis, &axis, error));
    const int64_t size = shape.shape[axis];
    reduce_shape(&shape, 1U << axis, p->keep_dims);
    TG_REQUIRE(size > 0 || tg_tensor_elements(&shape) == 0, "axis %" PRId32 " is empty, so it has no extreme", axis);
    return tg_describe_indices(&shape, size - 1, outputs, error);
}

static void lower_arg(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_arg_params *p = call->params;
    const tg_tensor_info info = outputs->info;
    int32_t axis = 0;
    tg_input_axis(call, AXES, p->axis, &axis, NULL);
    tg_view input = tg_stored_view(&inputs[INPUT]);
    if (input.info.type == TG_BOOL || input.info.type == TG_U32)
        input = tg_build_as(builder, &input, &(tg_tensor_info){.type = input.info.type == TG_BOOL ? TG_U8 : TG_S64});
    if (p->last)
        input = tg_reversed_view(&input, axis);
    tg_view indices = tg_build_reduce(builder, &input, 1U << axis,
                                      call->kind == TG_OP_ARG_MIN ? TG_REDUCE_ARG_MIN : TG_REDUCE_ARG_MAX, 1,
                                      &(tg_tensor_info){.type = tg_working_type(&info)});
    if (p->last) {
        tg_map_builder map = {.builder = builder};
        const int32_t last = tg_map_integer(&map, indices.info.type, input.info.shape[axis] - 1);
        const int32_t from_end = tg_map_load(&map, &indices, indices.info.type);
        tg_map_finish(&map, tg_map_binary(&map, TG_MAP_SUBTRACT, last, from_end), &indices);
    }
    indices = tg_build_as(builder, &indices, &info);
    *outputs = tg_build_reshape(builder, &indices, info.rank, info.shape);
    outputs->info = info;
}

static const tg_param_info reduce_fields[] = {TG_INTS_FIELD(tg_reduce_params, axes),
                                              TG_BOOL_FIELD(tg_reduce_params, keep_dims),
                                              TG_BOOL_FIELD(tg_reduce_params, empty_means_none),
                                              {0}};
static const tg_param_info arg_fields[] = {TG_INT_FIELD(tg_arg_params, axis),
                                           TG_BOOL_FIELD(tg_arg_params, keep_dims),
                                           TG_BOOL_FIELD(tg_arg_params, last),
                                           {0}};

#define ALONG_AXES(...) .info = {__VA_ARGS__, TG_INPUTS(1, 2), TG_OUTPUTS(1, 1)}, .value_inputs = TG_INPUT_BIT(AXES)
#define REDUCE(...) \
    ALONG_AXES(__VA_ARGS__, TG_PARAMS(tg_reduce_params, reduce_fields)), .describe = describe, .lower = lower
#define ARG(...) \
    ALONG_AXES(__VA_ARGS__, TG_PARAMS(tg_arg_params, arg_fields)), .describe = describe_arg, .lower = lower_arg

static const tg_op_def ops[] = {
    {REDUCE(TG_OP_SUM, "sum", TG_NUMBER_WORDS)},
    {REDUCE(TG_OP_SUM_OF_SQUARES, "sum_of_squares", TG_NUMBER_WORDS)},
    {REDUCE(TG_OP_MEAN, "mean", TG_NUMBER_WORDS)},
    {REDUCE(TG_OP_PRODUCT, "product", TG_NUMBER_WORDS)},
    {REDUCE(TG_OP_REDUCE_MIN, "reduce_min", TG_NUMBER_WORDS ", bool")},
    {REDUCE(TG_OP_REDUCE_MAX, "reduce_max", TG_NUMBER_WORDS ", bool")},
    {REDUCE(TG_OP_ANY, "any", "bool")},
    {REDUCE(TG_OP_ALL, "all", "bool")},
    {REDUCE(TG_OP_REDUCE_L1, "reduce_l1", TG_NUMBER_WORDS)},
    {REDUCE(TG_OP_REDUCE_L2, "reduce_l2", TG_REAL_WORDS)},
    {REDUCE(TG_OP_LOG_SUM_EXP, "log_sum_exp", "float")},
    {ARG(TG_OP_ARG_MIN, "arg_min", TG_NUMBER_WORDS ", bool")},
    {ARG(TG_OP_ARG_MAX, "arg_max", TG_NUMBER_WORDS ", bool")},
};

const tg_op_family tg_reduce_ops = {ops, TG_COUNT(ops)};
