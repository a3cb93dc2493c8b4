/* Reading slices by index. */
#include "ops/indexing.h"

static tg_status check_batch_axes(const tg_tensor_info *table, const tg_tensor_info *indices, tg_indexing indexing,
                                  tg_error *error)
{
    const int64_t most = tg_min(indexing.first, indexing.index_rank);
    TG_REQUIRE(indexing.batch_axes >= 0 && indexing.batch_axes <= most, "%" PRId32 " batch axes are not 0 to %" PRId64,
               indexing.batch_axes, most);
    for (int32_t axis = 0; axis < indexing.batch_axes; axis++)
        TG_REQUIRE(table->shape[axis] == indices->shape[axis], "shapes %s and %s differ on batch axis %" PRId32,
                   tg_shape_text(table).text, tg_shape_text(indices).text, axis);
    return TG_OK;
}

tg_status tg_indexing_by_rows(const tg_tensor_info *table, const tg_tensor_info *indices, int32_t batch_axes,
                              tg_indexing *indexing, tg_error *error)
{
    TG_TRY(tg_check_rank(indices, 1, TG_MAX_RANK, "the tensor of indices", error));
    const int64_t count = indices->shape[indices->rank - 1];
    TG_REQUIRE(count + batch_axes <= table->rank,
               "indices of %" PRId64 " coordinates after %" PRId32 " batch axes do not suit shape %s", count,
               batch_axes, tg_shape_text(table).text);
    TG_SUPPORT(count <= TG_MAX_INDEXED_AXES, "indices have %" PRId64 " coordinates, above the limit of %d", count,
               TG_MAX_INDEXED_AXES);
    TG_REQUIRE(count >= 1, "indices of shape %s have no coordinates", tg_shape_text(indices).text);
    *indexing = (tg_indexing){batch_axes, batch_axes, (int32_t)count, indices->rank - 1};
    return TG_OK;
}

tg_status tg_describe_slices(const tg_tensor_info *table, const tg_tensor_info *indices, tg_indexing indexing,
                             tg_tensor_info *slices, tg_error *error)
{
    TG_TRY(tg_check_indices(indices, "the indices", error));
    TG_TRY(check_batch_axes(table, indices, indexing, error));
    const int32_t end = indexing.first + indexing.count,
                  growth = indexing.index_rank - indexing.batch_axes - indexing.count;
    TG_SUPPORT(table->rank + growth <= TG_MAX_RANK, "rank %" PRId32 " is above the limit of %d", table->rank + growth,
               TG_MAX_RANK);

    tg_tensor_info result = tg_shaped(*table, indexing.first, table->shape);
    for (int32_t axis = indexing.batch_axes; axis < indexing.index_rank; axis++)
        result.shape[result.rank++] = indices->shape[axis];
    for (int32_t axis = end; axis < table->rank; axis++)
        result.shape[result.rank++] = table->shape[axis];
    if (table->quant.scales && table->quant.axis >= end)
        result.quant.axis += growth;
    for (int32_t axis = indexing.first; axis < end; axis++) {
        TG_TRY(tg_check_movable(table, axis, error));
        TG_REQUIRE(table->shape[axis] > 0 || tg_tensor_elements(&result) == 0,
                   "axis %" PRId32 " is empty, so no index is in range", axis);
    }
    *slices = result;
    return TG_OK;
}

tg_status tg_check_element_indices(const tg_tensor_info *table, const tg_tensor_info *indices, int32_t axis,
                                   tg_error *error)
{
    TG_TRY(tg_check_indices(indices, "the indices", error));
    TG_TRY(tg_check_axis(axis, table->rank, &axis, error));
    TG_TRY(tg_check_rank(indices, table->rank, table->rank, "the tensor of indices", error));
    for (int32_t i = 0; i < table->rank; i++)
        TG_REQUIRE(
            i == axis ? table->shape[i] > 0 || tg_tensor_elements(indices) == 0 : indices->shape[i] <= table->shape[i],
            "indices of shape %s reach outside shape %s", tg_shape_text(indices).text, tg_shape_text(table).text);
    return tg_check_movable(table, axis, error);
}

tg_view tg_reachable_elements(const tg_view *table, const tg_tensor_info *indices, int32_t axis)
{
    tg_view part = *table;
    for (int32_t i = 0; i < indices->rank; i++)
        if (i != axis)
            part = tg_view_slice(&part, i, 0, indices->shape[i], 1);
    return part;
}

void tg_build_indexed(tg_builder *builder, tg_gather_step gather, tg_indexing indexing, const tg_view *table,
                      const tg_view *indices, const tg_view *slices)
{
    const tg_tensor_info *info = &table->info;
    const int64_t batch = tg_size_of_axes(info, 0, indexing.batch_axes);
    const int64_t outer = tg_size_of_axes(info, indexing.batch_axes, indexing.first);
    const int64_t inner = tg_size_of_axes(info, indexing.first + indexing.count, info->rank);
    const int64_t length = tg_size_of_axes(&indices->info, indexing.batch_axes, indexing.index_rank);
    int64_t shape[TG_MAX_RANK] = {batch, outer};
    for (int32_t i = 0; i < indexing.count; i++)
        shape[2 + i] = info->shape[indexing.first + i];
    shape[2 + indexing.count] = inner;

    tg_view entries = tg_view_stored(table), list = tg_view_stored(slices);
    entries = tg_build_reshape(builder, &entries, indexing.count + 3, shape);
    list = tg_build_reshape(builder, &list, 4, (const int64_t[]){batch, outer, length, inner});
    const tg_view rows = tg_build_reshape(builder, indices, 3, (const int64_t[]){batch, length, indexing.count});
    tg_build_gather(builder, gather, &entries, &rows, &list);
}

static tg_view read_slices(tg_builder *builder, bool from_end, tg_indexing indexing, const tg_view *table,
                           const tg_view *indices, const tg_tensor_info *info)
{
    const tg_view slices = tg_build_tensor(builder, info);
    tg_build_indexed(builder, (tg_gather_step){TG_GATHER_READ, from_end}, indexing, table, indices, &slices);
    return slices;
}

static tg_indexing gather_indexing(const tg_op_call *call)
{
    const tg_gather_params *p = call->params;
    const int32_t index_rank = call->inputs[1].rank;
    return (tg_indexing){tg_axis_from_start(p->batch_axes, index_rank), tg_axis_from_start(p->axis, call->inputs->rank),
                         1, index_rank};
}

static tg_status describe_gather(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    int32_t axis = 0;
    TG_TRY(tg_check_axis(((const tg_gather_params *)call->params)->axis, call->inputs->rank, &axis, error));
    return tg_describe_slices(&call->inputs[0], &call->inputs[1], gather_indexing(call), outputs, error);
}

static void lower_gather(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_gather_params *p = call->params;
    const tg_indexing indexing = gather_indexing(call);

    /* Exporters write x[:, 0] as a gather of one constant index, and that is a view. */
    if (call->values && call->values[1] && tg_tensor_elements(&inputs[1].info) == 1) {
        const int64_t size = inputs->info.shape[indexing.first],
                      index = tg_read_integer(inputs[1].info.type, call->values[1], 0);
        if (index < size && index >= (p->from_end ? -size : 0)) {
            tg_view slice = tg_view_stored(inputs);
            slice = tg_view_select(&slice, indexing.first, index < 0 ? index + size : index);
            tg_set_output(outputs, tg_build_reshape(builder, &slice, outputs->info.rank, outputs->info.shape));
            return;
        }
    }
    *outputs = read_slices(builder, p->from_end, indexing, &inputs[0], &inputs[1], &outputs->info);
}

static tg_status describe_gather_nd(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_gather_nd_params *p = call->params;
    tg_indexing indexing;
    TG_TRY(tg_indexing_by_rows(&call->inputs[0], &call->inputs[1], p->batch_axes, &indexing, error));
    return tg_describe_slices(&call->inputs[0], &call->inputs[1], indexing, outputs, error);
}

static void lower_gather_nd(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_gather_nd_params *p = call->params;
    tg_indexing indexing;
    if (tg_indexing_by_rows(&call->inputs[0], &call->inputs[1], p->batch_axes, &indexing, NULL) == TG_OK)
        *outputs = read_slices(builder, p->from_end, indexing, &inputs[0], &inputs[1], &outputs->info);
}

static tg_status describe_gather_elements(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_gather_elements_params *p = call->params;
    TG_TRY(tg_check_element_indices(&call->inputs[0], &call->inputs[1], p->axis, error));
    *outputs = tg_shaped(call->inputs[0], call->inputs[1].rank, call->inputs[1].shape);
    return TG_OK;
}

/* With the axis last, all the others are batch axes. */
static void lower_gather_elements(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_gather_elements_params *p = call->params;
    const int32_t last = inputs->info.rank - 1, axis = tg_axis_from_start(p->axis, last + 1);
    tg_view table = tg_view_stored(inputs);
    table = tg_reachable_elements(&table, &inputs[1].info, axis);
    table = tg_view_move_axis(&table, axis, last);
    const tg_view indices = tg_view_move_axis(&inputs[1], axis, last);
    const tg_tensor_info info = tg_shaped(table.info, last + 1, indices.info.shape);
    const tg_view result =
        read_slices(builder, p->from_end, (tg_indexing){last, last, 1, last + 1}, &table, &indices, &info);
    tg_set_output(outputs, tg_view_move_axis(&result, last, axis));
}

static tg_indexing lookup_indexing(const tg_op_call *call)
{
    return (tg_indexing){.count = 1, .index_rank = call->inputs->rank};
}

static tg_status describe_embedding_lookup(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    tg_tensor_info table = call->inputs[1];
    TG_TRY(tg_check_rank(&table, 1, TG_MAX_RANK, "the table", error));
    if (tg_class_of(outputs) == TG_FLOATS && tg_class_of(&table) & TG_ANY_REALS)
        table = tg_retyped(&table, outputs->type);
    return tg_describe_slices(&table, &call->inputs[0], lookup_indexing(call), outputs, error);
}

/* The entries of a per-row array that belong to the rows that were looked up, broadcast over each row. */
static int32_t load_row_values(tg_map_builder *map, const tg_view *inputs, tg_type type, const void *values)
{
    const tg_tensor_info info = {.type = type, .rank = 1, .shape = {inputs[1].info.shape[0]}};
    const tg_view table = tg_build_constant(map->builder, &info, values);
    tg_view chosen = tg_build_lookup(map->builder, &table, &inputs[0]);
    for (int32_t axis = 1; axis < inputs[1].info.rank; axis++)
        chosen = tg_view_insert_axis(&chosen, chosen.info.rank, 1);
    return tg_map_load(map, &chosen, TG_F32);
}

static void lower_embedding_lookup(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_quantization *quant = &inputs[1].info.quant;
    const bool scale_per_row = tg_has_scales_along(&inputs[1].info, 0);
    const tg_view table = scale_per_row ? tg_view_stored(&inputs[1]) : inputs[1];
    tg_tensor_info stored;
    if (tg_describe_slices(&table.info, &inputs->info, lookup_indexing(call), &stored, NULL) != TG_OK)
        return;
    const tg_view rows = read_slices(builder, false, lookup_indexing(call), &table, inputs, &stored);
    if (!scale_per_row) {
        tg_set_output(outputs, stored.type == outputs->info.type ? rows : tg_build_as(builder, &rows, &outputs->info));
        return;
    }
    tg_map_builder map = {.builder = builder};
    int32_t value = tg_map_load(&map, &rows, TG_F32);
    if (quant->zero_points)
        value = tg_map_binary(&map, TG_MAP_SUBTRACT, value, load_row_values(&map, inputs, TG_S32, quant->zero_points));
    else if (quant->zero_point)
        value = tg_map_binary(&map, TG_MAP_SUBTRACT, value, tg_map_float(&map, (float)quant->zero_point));
    value = tg_map_binary(&map, TG_MAP_MULTIPLY, value, load_row_values(&map, inputs, TG_F32, quant->scales));
    *outputs = tg_build_tensor(builder, &outputs->info);
    tg_map_store_real(&map, value, outputs);
}

static tg_status describe_reverse_sequence(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_reverse_sequence_params *p = call->params;
    const tg_tensor_info *input = &call->inputs[0], *lengths = &call->inputs[1];
    int32_t axes[2];
    TG_TRY(tg_resolve_axes(&(tg_ints){2, {p->batch_axis, p->time_axis}}, 2, input->rank, axes, error));
    TG_TRY(tg_check_indices(lengths, "the lengths", error));
    TG_REQUIRE(lengths->rank == 1 && lengths->shape[0] == input->shape[axes[0]],
               "lengths of shape %s do not suit a batch of %" PRId64, tg_shape_text(lengths).text,
               input->shape[axes[0]]);
    *outputs = *input;
    return tg_check_movable(input, axes[1], error);
}

static void lower_reverse_sequence(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_reverse_sequence_params *p = call->params;
    const int32_t rank = inputs->info.rank, batch_axis = tg_axis_from_start(p->batch_axis, rank);
    const int32_t given_time_axis = tg_axis_from_start(p->time_axis, rank),
                  time_axis = given_time_axis + (given_time_axis < batch_axis);
    tg_view table = tg_view_stored(inputs);
    table = tg_view_move_axis(&table, batch_axis, 0);
    const int64_t batch = table.info.shape[0], steps = table.info.shape[time_axis];

    /* A length out of range gives an index that is, and so fails the run. */
    tg_map_builder map = {.builder = builder};
    const tg_view times = tg_build_iota(builder, TG_S64, 1, 0, steps), lengths = tg_view_insert_axis(&inputs[1], 1, 1);
    const int32_t time = tg_map_load(&map, &times, TG_S64), length = tg_map_load(&map, &lengths, TG_S64);
    const int32_t mirrored = tg_map_binary(&map, TG_MAP_ADD, length,
                                           tg_map_binary(&map, TG_MAP_XOR, time, tg_map_integer(&map, TG_S64, -1)));
    const int32_t inside = tg_map_binary(&map, TG_MAP_LESS, time, tg_map_unary(&map, TG_MAP_ABS, length));
    const tg_view indices = tg_build_shaped(builder, &times.info, 2, (const int64_t[]){batch, steps});
    tg_map_store(&map, tg_map_ternary(&map, TG_MAP_SELECT, inside, mirrored, time), TG_UNBOUNDED, &indices);

    const tg_view result =
        read_slices(builder, false, (tg_indexing){1, time_axis, 1, 2}, &table, &indices, &table.info);
    tg_set_output(outputs, tg_view_move_axis(&result, 0, batch_axis));
}

static const tg_param_info gather_fields[] = {TG_INT_FIELD(tg_gather_params, axis),
                                              TG_INT_FIELD(tg_gather_params, batch_axes),
                                              TG_BOOL_FIELD(tg_gather_params, from_end),
                                              {0}};
static const tg_param_info gather_nd_fields[] = {
    TG_INT_FIELD(tg_gather_nd_params, batch_axes), TG_BOOL_FIELD(tg_gather_nd_params, from_end), {0}};
static const tg_param_info gather_elements_fields[] = {
    TG_INT_FIELD(tg_gather_elements_params, axis), TG_BOOL_FIELD(tg_gather_elements_params, from_end), {0}};
static const tg_param_info reverse_sequence_fields[] = {
    TG_INT_FIELD(tg_reverse_sequence_params, batch_axis), TG_INT_FIELD(tg_reverse_sequence_params, time_axis), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_GATHER, "gather", "any", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_gather_params, gather_fields)},
     .describe = describe_gather,
     .lower = lower_gather},
    {.info = {TG_OP_GATHER_ND, "gather_nd", "any", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_gather_nd_params, gather_nd_fields)},
     .describe = describe_gather_nd,
     .lower = lower_gather_nd},
    {.info = {TG_OP_GATHER_ELEMENTS, "gather_elements", "any", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_gather_elements_params, gather_elements_fields)},
     .describe = describe_gather_elements,
     .lower = lower_gather_elements},
    {.info = {TG_OP_EMBEDDING_LOOKUP, "embedding_lookup", "any", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1)},
     .describe = describe_embedding_lookup,
     .lower = lower_embedding_lookup},
    {.info = {TG_OP_REVERSE_SEQUENCE, "reverse_sequence", "any", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_reverse_sequence_params, reverse_sequence_fields)},
     .describe = describe_reverse_sequence,
     .lower = lower_reverse_sequence},
};

const tg_op_family tg_gather_ops = {ops, TG_COUNT(ops)};
