/* Operators that choose each element by its position: one-hot, triangles and diagonals. */
#include "ops/movement.h"

/* A map has no loads for some of the 8-byte types, and choosing among elements needs only their bits. */
static tg_view loadable(const tg_view *view)
{
    tg_view result = *view;
    if (tg_type_size(view->info.type) == sizeof(int64_t))
        result.info.type = TG_S64;
    return result;
}

/* The narrowest type of a map's values that holds every centred value of a tensor. */
static tg_type lane_type(const tg_view *view)
{
    if (tg_type_is_float(view->info.type))
        return TG_F32;
    return tg_type_size(view->info.type) < sizeof(int32_t) ||
                   (view->info.type == TG_S32 && !tg_is_quantized(&view->info))
               ? TG_S32
               : TG_S64;
}

enum { INDICES, DEPTH, ON, OFF };

static tg_status read_depth(const tg_op_call *call, int64_t *depth, tg_error *error)
{
    *depth = ((const tg_one_hot_params *)call->params)->depth;
    if (tg_has_input(call, DEPTH)) {
        const tg_tensor_info *info = &call->inputs[DEPTH];
        const void *data = NULL;
        TG_TRY(tg_check_class(info, TG_FLOATS | TG_INTEGERS, "the depth", error));
        TG_TRY(tg_check_element(info, info, "the depth", error));
        TG_TRY(tg_input_data(call, DEPTH, "the depth", &data, error));
        *depth = tg_read_integer(info->type, data, 0);
    }
    TG_REQUIRE(*depth >= 0, "depth %" PRId64 " is negative", *depth);
    return TG_OK;
}

static tg_status describe_one_hot(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_view indices = tg_view_dense(&call->inputs[INDICES], 0);
    int64_t depth = 0;
    int32_t axis = 0;
    TG_TRY(read_depth(call, &depth, error));
    TG_TRY(tg_check_class(&indices.info, TG_FLOATS | TG_INTEGERS, "the tensor of indices", error));
    TG_TRY(tg_check_rank(&indices.info, 0, TG_MAX_RANK - 1, "the tensor of indices", error));
    TG_TRY(tg_check_axis(((const tg_one_hot_params *)call->params)->axis, indices.info.rank + 1, &axis, error));

    tg_tensor_info like = outputs->type ? *outputs : (tg_tensor_info){.type = TG_F32};
    if (tg_has_input(call, ON) || tg_has_input(call, OFF)) {
        TG_REQUIRE(tg_has_input(call, ON) && tg_has_input(call, OFF), "the on and off values must be given together");
        like = call->inputs[ON];
        TG_TRY(tg_check_element(&like, &like, "the on value", error));
        TG_TRY(tg_check_element(&call->inputs[OFF], &like, "the off value", error));
        TG_REQUIRE(tg_same_quantization(&like, &call->inputs[OFF]), "the on and off values differ in quantization");
    }
    TG_TRY(tg_check_movable(&like, like.quant.axis, error));
    const tg_view spread = tg_view_insert_axis(&indices, axis, depth);
    *outputs = tg_retyped(&spread.info, like.type);
    outputs->quant = like.quant;
    return TG_OK;
}

static int32_t load_choice(tg_map_builder *map, const tg_op_call *call, const tg_view *inputs, int32_t which,
                           const tg_tensor_info *output)
{
    const tg_tensor_info scalar = tg_shaped(*output, 0, NULL);
    const double stored = output->quant.zero_point + (which == ON ? 1.0 / tg_scale_at(output, 0) : 0);
    tg_view value = tg_has_input(call, which) ? tg_build_reshape(map->builder, &inputs[which], 0, NULL)
                                              : tg_build_filled(map->builder, &scalar, stored);
    value = loadable(&value);
    return tg_map_load(map, &value, lane_type(&value));
}

static void lower_one_hot(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_one_hot_params *p = call->params;
    const int32_t rank = outputs->info.rank, axis = tg_axis_from_start(p->axis, rank);
    const int64_t depth = outputs->info.shape[axis];
    const tg_type type = lane_type(inputs) == TG_S32 && depth <= INT32_MAX ? TG_S32 : TG_S64;
    const tg_view indices = tg_view_insert_axis(&inputs[INDICES], axis, 1),
                  places = tg_build_iota(builder, type, rank, axis, depth);

    tg_map_builder map = {.builder = builder};
    const int32_t index = tg_map_convert(&map, tg_map_load(&map, &indices, lane_type(&indices)), type);
    const int32_t place = tg_map_load(&map, &places, type);
    int32_t hit = tg_map_binary(&map, TG_MAP_EQUAL, index, place);
    if (p->from_end) {
        const int32_t from_end = tg_map_binary(&map, TG_MAP_SUBTRACT, place, tg_map_integer(&map, type, depth));
        hit = tg_map_binary(&map, TG_MAP_OR, hit, tg_map_binary(&map, TG_MAP_EQUAL, index, from_end));
    }
    const int32_t on = load_choice(&map, call, inputs, ON, &outputs->info),
                  off = load_choice(&map, call, inputs, OFF, &outputs->info);
    *outputs = tg_build_tensor(builder, &outputs->info);
    const tg_view target = loadable(outputs);
    tg_map_store(&map, tg_map_ternary(&map, TG_MAP_SELECT, hit, on, off), TG_UNBOUNDED, &target);
}

static tg_status describe_triangle(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    int64_t diagonal = 0;
    TG_TRY(tg_check_rank(call->inputs, 2, TG_MAX_RANK, "the input", error));
    TG_TRY(tg_input_int(call, 1, "the diagonal", &diagonal, error));
    const int64_t span = call->inputs->shape[call->inputs->rank - 2] + call->inputs->shape[call->inputs->rank - 1];
    TG_SUPPORT(span <= INT32_MAX, "%" PRId64 " diagonals are above the limit of %d", span, INT32_MAX);
    *outputs = *call->inputs;
    return TG_OK;
}

static void lower_triangle(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_triangle_params *p = call->params;
    const tg_view input = loadable(inputs);
    const int64_t *size = input.info.shape + input.info.rank - 2;
    int64_t diagonal = p->diagonal;
    tg_input_int(call, 1, "the diagonal", &diagonal, NULL);
    const tg_view rows = tg_build_iota(builder, TG_S32, 2, 0, size[0]),
                  columns = tg_build_iota(builder, TG_S32, 2, 1, size[1]);

    tg_map_builder map = {.builder = builder};
    const int32_t row = tg_map_load(&map, &rows, TG_S32), column = tg_map_load(&map, &columns, TG_S32);
    const int32_t edge =
        tg_map_binary(&map, TG_MAP_ADD, row, tg_map_integer(&map, TG_S32, tg_clamp(diagonal, -size[0], size[1])));
    const int32_t kept = tg_map_binary(&map, TG_MAP_LESS_EQUAL, p->upper ? edge : column, p->upper ? column : edge);
    const int32_t value = tg_map_load(&map, &input, lane_type(&input)),
                  zero = tg_map_integer(&map, lane_type(&input), 0);
    *outputs = tg_build_tensor(builder, &outputs->info);
    const tg_view target = loadable(outputs);
    tg_map_store(&map, tg_map_ternary(&map, TG_MAP_SELECT, kept, value, zero), TG_UNBOUNDED, &target);
}

static tg_view diagonal_of(const tg_view *matrices, int64_t diagonal)
{
    const int32_t rows = matrices->info.rank - 2, columns = rows + 1;
    const int64_t top = tg_max(-diagonal, 0), left = tg_max(diagonal, 0);
    const int64_t length = tg_max(tg_min(matrices->info.shape[rows] - top, matrices->info.shape[columns] - left), 0);
    tg_view view = tg_view_stored(matrices);
    view = tg_view_slice(&view, rows, top, length, 1);
    view = tg_view_select(&view, columns, length ? left : 0);
    view.stride[rows] = matrices->stride[rows] + matrices->stride[columns];
    return view;
}

static tg_status describe_set_diagonal(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const int64_t diagonal = ((const tg_set_diagonal_params *)call->params)->diagonal;
    TG_REQUIRE(tg_has_input(call, 1), "input 1 is absent, but is not optional");
    const tg_tensor_info *values = &call->inputs[1];
    TG_TRY(tg_check_movable(values, values->quant.axis, error));
    if (!tg_has_input(call, 0)) {
        TG_TRY(tg_check_rank(values, 1, TG_MAX_RANK - 1, "the tensor of values", error));
        *outputs = *values;
        outputs->shape[values->rank - 1] += tg_max(diagonal, -diagonal);
        outputs->shape[values->rank] = outputs->shape[values->rank - 1];
        outputs->rank++;
        return TG_OK;
    }
    const tg_view matrices = tg_view_dense(call->inputs, 0);
    TG_TRY(tg_check_rank(&matrices.info, 2, TG_MAX_RANK, "the input", error));
    TG_REQUIRE(values->type == matrices.info.type && tg_same_quantization(values, &matrices.info),
               "the values are %s, not %s", tg_type_text(values).text, tg_type_text(&matrices.info).text);
    const tg_view target = diagonal_of(&matrices, diagonal);
    *outputs = matrices.info;
    return tg_check_broadcasts_to(values, &target.info, "the tensor of values", error);
}

static void lower_set_diagonal(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    *outputs = tg_build_tensor(builder, &outputs->info);
    if (tg_has_input(call, 0))
        tg_build_copy(builder, inputs, outputs);
    else
        tg_build_fill(builder, 0, outputs);
    const tg_view target = diagonal_of(outputs, ((const tg_set_diagonal_params *)call->params)->diagonal);
    const tg_view values = tg_view_broadcast(&inputs[1], target.info.rank, target.info.shape);
    tg_build_copy(builder, &values, &target);
}

static const tg_param_info one_hot_fields[] = {TG_INT_FIELD(tg_one_hot_params, depth),
                                               TG_INT_FIELD(tg_one_hot_params, axis),
                                               TG_BOOL_FIELD(tg_one_hot_params, from_end),
                                               {0}};
static const tg_param_info triangle_fields[] = {
    TG_BOOL_FIELD(tg_triangle_params, upper), TG_INT_FIELD(tg_triangle_params, diagonal), {0}};
static const tg_param_info set_diagonal_fields[] = {TG_INT_FIELD(tg_set_diagonal_params, diagonal), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_ONE_HOT, "one_hot", "any", TG_INPUTS(1, 4), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_one_hot_params, one_hot_fields), .defaults = &tg_one_hot_defaults},
     .value_inputs = TG_INPUT_BIT(DEPTH),
     .describe = describe_one_hot,
     .lower = lower_one_hot},
    {.info = {TG_OP_TRIANGLE, "triangle", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_triangle_params, triangle_fields)},
     .value_inputs = TG_INPUT_BIT(1),
     .describe = describe_triangle,
     .lower = lower_triangle},
    {.info = {TG_OP_SET_DIAGONAL, "set_diagonal", "any", TG_INPUTS(0, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_set_diagonal_params, set_diagonal_fields)},
     .describe = describe_set_diagonal,
     .lower = lower_set_diagonal},
};

const tg_op_family tg_mask_ops = {ops, TG_COUNT(ops)};
