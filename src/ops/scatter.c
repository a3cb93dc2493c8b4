/* Writing slices by index. Each operator starts from a copy of its table, which a gather step then changes. */
#include <float.h>

#include "ops/indexing.h"

static const tg_gather_function functions[] = {[TG_SCATTER_REPLACE] = TG_GATHER_WRITE,
                                               [TG_SCATTER_ADD] = TG_GATHER_ADD,
                                               [TG_SCATTER_MULTIPLY] = TG_GATHER_MULTIPLY,
                                               [TG_SCATTER_MIN] = TG_GATHER_MIN,
                                               [TG_SCATTER_MAX] = TG_GATHER_MAX};

static tg_status check_mode(const tg_tensor_info *table, tg_scatter_mode mode, tg_error *error)
{
    if (mode == TG_SCATTER_REPLACE)
        return TG_OK;
    return tg_check_class(table,
                          TG_FLOATS | TG_INTEGERS | TG_BOOLEANS | (mode == TG_SCATTER_MULTIPLY ? 0 : TG_QUANTIZED),
                          "the data", error);
}

static tg_status check_updates(const tg_tensor_info *updates, const tg_tensor_info *expected, tg_error *error)
{
    TG_REQUIRE(tg_same_shape(updates, expected), "the updates have shape %s, not %s", tg_shape_text(updates).text,
               tg_shape_text(expected).text);
    TG_REQUIRE(updates->type == expected->type && tg_same_quantization(updates, expected), "the updates are %s, not %s",
               tg_type_text(updates).text, tg_type_text(expected).text);
    return TG_OK;
}

/* The type that a gather step computes in. */
static tg_type working_type(tg_type type, tg_scatter_mode mode)
{
    if (mode == TG_SCATTER_REPLACE || type == TG_S32)
        return type;
    return tg_type_is_float(type) ? TG_F32 : TG_S64;
}

/* A dense copy of the centred values, in the type and quantization of `like`. */
static tg_view centred_copy(tg_builder *builder, const tg_view *view, const tg_tensor_info *like)
{
    const tg_view copy = tg_build_shaped(builder, like, view->info.rank, view->info.shape);
    if (like->type == view->info.type) {
        tg_build_copy(builder, view, &copy);
        return copy;
    }
    tg_map_builder map = {.builder = builder};
    tg_map_store(&map, tg_map_load(&map, view, tg_type_is_float(like->type) ? TG_F32 : TG_S64), TG_UNBOUNDED, &copy);
    return copy;
}

/* `operands` are the table, the indices and the updates. */
static tg_view scatter(tg_builder *builder, tg_scatter_mode mode, bool from_end, tg_indexing indexing,
                       const tg_view *operands)
{
    const tg_view table = tg_view_stored(&operands[0]);
    tg_view updates = tg_view_stored(&operands[2]);
    const tg_type type = working_type(table.info.type, mode);
    const bool widened = type != table.info.type;
    const tg_tensor_info working = widened ? tg_retyped(&table.info, type) : table.info;
    const tg_view result = centred_copy(builder, &table, &working);
    if (widened)
        updates = centred_copy(builder, &updates, &working);
    tg_build_indexed(builder, (tg_gather_step){functions[mode], from_end}, indexing, &result, &operands[1], &updates);
    return widened ? centred_copy(builder, &result, &table.info) : result;
}

static tg_status describe_scatter_nd(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_scatter_nd_params *p = call->params;
    tg_indexing indexing;
    tg_tensor_info slices;
    TG_TRY(check_mode(call->inputs, p->mode, error));
    TG_TRY(tg_indexing_by_rows(&call->inputs[0], &call->inputs[1], 0, &indexing, error));
    TG_TRY(tg_describe_slices(&call->inputs[0], &call->inputs[1], indexing, &slices, error));
    *outputs = *call->inputs;
    return check_updates(&call->inputs[2], &slices, error);
}

static void lower_scatter_nd(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_scatter_nd_params *p = call->params;
    tg_indexing indexing;
    if (tg_indexing_by_rows(&call->inputs[0], &call->inputs[1], 0, &indexing, NULL) == TG_OK)
        tg_set_output(outputs, scatter(builder, p->mode, p->from_end, indexing, inputs));
}

static tg_status describe_scatter_elements(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_scatter_elements_params *p = call->params;
    TG_TRY(check_mode(call->inputs, p->mode, error));
    TG_TRY(tg_check_element_indices(&call->inputs[0], &call->inputs[1], p->axis, error));
    const tg_tensor_info elements = tg_shaped(call->inputs[0], call->inputs[1].rank, call->inputs[1].shape);
    *outputs = *call->inputs;
    return check_updates(&call->inputs[2], &elements, error);
}

/* A copy of `whole` with `part` in place of the box that begins at `start`. */
static tg_view replace_box(tg_builder *builder, const tg_view *whole, const tg_view *part, const int64_t *start)
{
    if (tg_same_shape(&whole->info, &part->info))
        return *part;
    const tg_view result = tg_build_tensor_like(builder, &whole->info, whole);
    tg_view box = result;
    for (int32_t axis = 0; axis < box.info.rank; axis++)
        box = tg_view_slice(&box, axis, start[axis], part->info.shape[axis], 1);
    tg_build_copy(builder, whole, &result);
    tg_build_copy(builder, part, &box);
    return result;
}

static void lower_scatter_elements(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_scatter_elements_params *p = call->params;
    const int32_t last = inputs->info.rank - 1, axis = tg_axis_from_start(p->axis, last + 1);
    const tg_view table = tg_view_stored(inputs);
    tg_view operands[] = {tg_reachable_elements(&table, &inputs[1].info, axis), inputs[1], inputs[2]};
    for (size_t i = 0; i < TG_COUNT(operands); i++)
        operands[i] = tg_view_move_axis(&operands[i], axis, last);
    tg_view part = scatter(builder, p->mode, p->from_end, (tg_indexing){last, last, 1, last + 1}, operands);
    part = tg_view_move_axis(&part, last, axis);
    tg_set_output(outputs, replace_box(builder, &table, &part, (const int64_t[TG_MAX_RANK]){0}));
}

static tg_status describe_segment_reduce(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_segment_reduce_params *p = call->params;
    const tg_tensor_info *input = &call->inputs[0], *ids = &call->inputs[1];
    int64_t count = p->count;
    TG_TRY(tg_input_int(call, 2, "the count", &count, error));
    TG_REQUIRE(count >= 0, "count %" PRId64 " is negative", count);
    TG_REQUIRE(p->mode != TG_SCATTER_REPLACE, "the mode must be add, multiply, min or max");
    TG_TRY(check_mode(input, p->mode, error));
    TG_TRY(tg_check_indices(ids, "the ids", error));
    const tg_tensor_info start = tg_shaped(*input, (int32_t)tg_min(ids->rank, input->rank), input->shape);
    TG_REQUIRE(tg_same_shape(ids, &start), "the ids' shape %s is not the start of shape %s", tg_shape_text(ids).text,
               tg_shape_text(input).text);
    TG_SUPPORT(input->rank - ids->rank < TG_MAX_RANK, "the result's rank is above the limit of %d", TG_MAX_RANK);
    *outputs = tg_shaped(*input, 1, &count);
    for (int32_t axis = ids->rank; axis < input->rank; axis++)
        outputs->shape[outputs->rank++] = input->shape[axis];
    return TG_OK;
}

/* The stored value of an empty segment. */
static double identity_of(const tg_tensor_info *info, tg_scatter_mode mode)
{
    if (mode == TG_SCATTER_ADD || mode == TG_SCATTER_MULTIPLY)
        return mode == TG_SCATTER_ADD ? info->quant.zero_point : 1;
    if (!tg_type_is_float(info->type))
        return (double)(mode == TG_SCATTER_MIN ? tg_type_max(info->type) : tg_type_min(info->type));
    const double highest = info->type == TG_F16 ? 0x1.ffcp15 : info->type == TG_BF16 ? 0x1.fep127 : FLT_MAX;
    return mode == TG_SCATTER_MIN ? highest : -highest;
}

/* Slices with a negative id go to a spare row in front. An id past the count stays out of range. */
static void lower_segment_reduce(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_segment_reduce_params *p = call->params;
    const int64_t count = outputs->info.shape[0];
    tg_tensor_info rows = outputs->info;
    rows.shape[0] = count + 1;

    tg_map_builder map = {.builder = builder};
    const int32_t id = tg_map_load(&map, &inputs[1], TG_S64), spare = tg_map_integer(&map, TG_S64, -1);
    const int32_t inside = tg_map_binary(&map, TG_MAP_LESS, id, tg_map_integer(&map, TG_S64, count));
    const int32_t row = tg_map_binary(&map, TG_MAP_SUBTRACT, tg_map_binary(&map, TG_MAP_MAX, id, spare), spare);
    const int32_t beyond = tg_map_binary(&map, TG_MAP_MAX, id, tg_map_integer(&map, TG_S64, count + 1));
    const tg_tensor_info ids = tg_retyped(&inputs[1].info, TG_S64);
    tg_view operands[] = {tg_build_filled(builder, &rows, identity_of(&rows, p->mode)), {.buffer = 0}, inputs[0]};
    operands[1] = tg_build_tensor(builder, &ids);
    tg_map_store(&map, tg_map_ternary(&map, TG_MAP_SELECT, inside, row, beyond), TG_UNBOUNDED, &operands[1]);

    const tg_view result =
        scatter(builder, p->mode, false, (tg_indexing){.count = 1, .index_rank = ids.rank}, operands);
    tg_set_output(outputs, tg_view_slice(&result, 0, 1, count, 1));
}

/* The axes from the first to the last on which the update is smaller than the whole. */
static tg_indexing movable_axes(const tg_tensor_info *whole, const tg_tensor_info *update)
{
    tg_indexing indexing = {0};
    for (int32_t axis = 0; axis < whole->rank; axis++) {
        if (update->shape[axis] == whole->shape[axis])
            continue;
        if (indexing.count == 0)
            indexing.first = axis;
        indexing.count = axis - indexing.first + 1;
    }
    return indexing;
}

static tg_status describe_update_slice(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *whole = &call->inputs[0], *update = &call->inputs[1], *start = &call->inputs[2];
    TG_TRY(tg_check_rank(update, whole->rank, whole->rank, "the update", error));
    TG_TRY(tg_check_indices(start, "the start", error));
    TG_REQUIRE(start->rank == 1 && start->shape[0] == whole->rank,
               "the start has shape %s, not one index for each of %" PRId32 " axes", tg_shape_text(start).text,
               whole->rank);
    for (int32_t axis = 0; axis < whole->rank; axis++) {
        TG_REQUIRE(update->shape[axis] <= whole->shape[axis], "an update of shape %s does not fit in shape %s",
                   tg_shape_text(update).text, tg_shape_text(whole).text);
        if (update->shape[axis] < whole->shape[axis])
            TG_TRY(tg_check_movable(whole, axis, error));
    }
    const int32_t count = movable_axes(whole, update).count;
    TG_SUPPORT(count <= TG_MAX_INDEXED_AXES, "the update can move along %" PRId32 " axes, above the limit of %d", count,
               TG_MAX_INDEXED_AXES);
    const tg_tensor_info expected = tg_shaped(*whole, update->rank, update->shape);
    *outputs = *whole;
    return check_updates(update, &expected, error);
}

/* A start that comes from data, such as the place in a cache, becomes indices, so that the plan serves all starts. */
static tg_view box_indices(tg_builder *builder, const tg_view *inputs, tg_indexing indexing)
{
    tg_tensor_info info =
        tg_shaped((tg_tensor_info){.type = TG_S64}, indexing.count, inputs[1].info.shape + indexing.first);
    info.shape[info.rank++] = indexing.count;
    const tg_view indices = tg_build_tensor(builder, &info);
    for (int32_t i = 0; i < indexing.count; i++) {
        const int32_t axis = indexing.first + i;
        const tg_view start = tg_view_select(&inputs[2], 0, axis),
                      coordinate = tg_view_select(&indices, indexing.count, i);
        const tg_view offsets = tg_build_iota(builder, TG_S64, indexing.count, i, info.shape[i]);
        tg_map_builder map = {.builder = builder};
        int32_t value = tg_map_load(&map, &start, TG_S64);
        value = tg_map_binary(&map, TG_MAP_MAX, value, tg_map_integer(&map, TG_S64, 0));
        value = tg_map_binary(&map, TG_MAP_MIN, value,
                              tg_map_integer(&map, TG_S64, inputs[0].info.shape[axis] - info.shape[i]));
        value = tg_map_binary(&map, TG_MAP_ADD, value, tg_map_load(&map, &offsets, TG_S64));
        tg_map_store(&map, value, TG_UNBOUNDED, &coordinate);
    }
    return indices;
}

static void lower_update_slice(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_view whole = tg_view_stored(&inputs[0]), update = tg_view_stored(&inputs[1]);
    const void *known = call->values ? call->values[2] : NULL;
    tg_indexing indexing = movable_axes(&whole.info, &update.info);
    if (known || indexing.count == 0) {
        int64_t start[TG_MAX_RANK] = {0};
        for (int32_t axis = 0; known && axis < whole.info.rank; axis++)
            start[axis] = tg_clamp(tg_read_integer(inputs[2].info.type, known, axis), 0,
                                   whole.info.shape[axis] - update.info.shape[axis]);
        tg_set_output(outputs, replace_box(builder, &whole, &update, start));
        return;
    }
    indexing.index_rank = indexing.count;
    const tg_view operands[] = {whole, box_indices(builder, inputs, indexing), update};
    tg_set_output(outputs, scatter(builder, TG_SCATTER_REPLACE, false, indexing, operands));
}

static const char *const modes[] = {"replace", "add", "multiply", "min", "max", NULL};

static const tg_param_info scatter_nd_fields[] = {
    TG_ENUM_FIELD(tg_scatter_nd_params, mode, modes), TG_BOOL_FIELD(tg_scatter_nd_params, from_end), {0}};
static const tg_param_info scatter_elements_fields[] = {TG_INT_FIELD(tg_scatter_elements_params, axis),
                                                        TG_ENUM_FIELD(tg_scatter_elements_params, mode, modes),
                                                        TG_BOOL_FIELD(tg_scatter_elements_params, from_end),
                                                        {0}};
static const tg_param_info segment_reduce_fields[] = {
    TG_ENUM_FIELD(tg_segment_reduce_params, mode, modes), TG_INT_FIELD(tg_segment_reduce_params, count), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_SCATTER_ND, "scatter_nd", "any", TG_INPUTS(3, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_scatter_nd_params, scatter_nd_fields)},
     .describe = describe_scatter_nd,
     .lower = lower_scatter_nd},
    {.info = {TG_OP_SCATTER_ELEMENTS, "scatter_elements", "any", TG_INPUTS(3, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_scatter_elements_params, scatter_elements_fields)},
     .describe = describe_scatter_elements,
     .lower = lower_scatter_elements},
    {.info = {TG_OP_SEGMENT_REDUCE, "segment_reduce", "float, quantized, integer", TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_segment_reduce_params, segment_reduce_fields)},
     .value_inputs = TG_INPUT_BIT(2),
     .describe = describe_segment_reduce,
     .lower = lower_segment_reduce},
    {.info = {TG_OP_UPDATE_SLICE, "update_slice", "any", TG_INPUTS(3, 3), TG_OUTPUTS(1, 1)},
     .describe = describe_update_slice,
     .lower = lower_update_slice},
};

const tg_op_family tg_scatter_ops = {ops, TG_COUNT(ops)};
