#include "ops/movement.h"

#include <string.h>

tg_status tg_describe_view(tg_view_function *function, const tg_op_call *call, tg_tensor_info *output, tg_error *error)
{
    const tg_view input = tg_view_dense(call->inputs, 0);
    tg_view view;
    TG_TRY(function(call, &input, &view, error));
    view.info.layout = tg_chosen_layout(output, call->inputs);
    *output = view.info;
    return TG_OK;
}

void tg_lower_view(tg_view_function *function, const tg_op_call *call, const tg_view *input, tg_view *output)
{
    tg_view view;
    if (function(call, input, &view, NULL) == TG_OK)
        tg_set_output(output, view);
}

tg_view tg_view_split_axis(const tg_view *view, int32_t axis, int64_t inner)
{
    tg_view result = tg_view_insert_axis(view, axis + 1, inner);
    result.info.shape[axis] /= inner;
    result.stride[axis + 1] = view->stride[axis];
    result.stride[axis] *= inner;
    return result;
}

tg_view tg_build_iota(tg_builder *builder, tg_type type, int32_t rank, int32_t axis, int64_t size)
{
    tg_tensor_info info = {.type = type, .rank = rank};
    for (int32_t i = 0; i < rank; i++)
        info.shape[i] = i == axis ? size : 1;
    void *data = tg_build_memory(builder, (size_t)size, tg_type_size(type));
    for (int64_t i = 0; data && i < size; i++)
        tg_write_integer(type, data, i, i);
    return tg_build_constant(builder, &info, data);
}

tg_status tg_resolve_axes(const tg_ints *given, int64_t count, int32_t rank, int32_t *axes, tg_error *error)
{
    TG_REQUIRE(count <= rank, "%" PRId64 " entries are too many for rank %" PRId32, count, rank);
    TG_REQUIRE(given->count == 0 || given->count == count, "%" PRId32 " axes do not match %" PRId64 " entries",
               given->count, count);
    uint32_t seen = 0;
    for (int32_t i = 0; i < count; i++) {
        TG_TRY(tg_check_axis(given->count ? given->values[i] : i, rank, &axes[i], error));
        TG_REQUIRE(!(seen >> axes[i] & 1), "axis %" PRId32 " is listed twice", axes[i]);
        seen |= 1U << axes[i];
    }
    return TG_OK;
}

tg_status tg_check_element(const tg_tensor_info *info, const tg_tensor_info *like, const char *what, tg_error *error)
{
    TG_REQUIRE(tg_tensor_elements(info) == 1, "%s has shape %s, not one element", what, tg_shape_text(info).text);
    TG_REQUIRE(info->type == like->type, "%s is %s, not %s", what, tg_type_name(info->type), tg_type_name(like->type));
    return TG_OK;
}

tg_status tg_check_indices(const tg_tensor_info *info, const char *what, tg_error *error)
{
    TG_REQUIRE((info->type == TG_S32 || info->type == TG_S64) && !tg_is_quantized(info),
               "%s must be int32 or int64, not %s", what, tg_type_text(info).text);
    return TG_OK;
}

void tg_build_gather(tg_builder *builder, tg_gather_step gather, const tg_view *table, const tg_view *indices,
                     const tg_view *list)
{
    if (tg_tensor_elements(&list->info) == 0)
        return;
    const bool reads = gather.function == TG_GATHER_READ;
    tg_view operands[3] = {tg_build_unit_stride(builder, reads ? table : list)};
    operands[1] = tg_build_dense(builder, indices);
    operands[2] = reads ? *list : *table;
    tg_build_step(
        builder,
        &(tg_step){
            .primitive = TG_PRIM_GATHER, .operands = operands, .input_count = 2, .output_count = 1, .gather = gather});
}

tg_view tg_build_lookup(tg_builder *builder, const tg_view *table, const tg_view *indices)
{
    const int64_t count = tg_tensor_elements(&indices->info);
    const tg_view entries = tg_build_reshape(builder, table, 4, (const int64_t[]){1, 1, table->info.shape[0], 1});
    const tg_view rows = tg_build_reshape(builder, indices, 3, (const int64_t[]){1, count, 1});
    const tg_view list = tg_build_shaped(builder, &table->info, 4, (const int64_t[]){1, 1, count, 1});
    tg_build_gather(builder, (tg_gather_step){TG_GATHER_READ, true}, &entries, &rows, &list);
    return tg_build_reshape(builder, &list, indices->info.rank, indices->info.shape);
}

void tg_build_host_step(tg_builder *builder, tg_host_step host, size_t params_size, const tg_view *inputs,
                        int32_t input_count, tg_view *outputs, int32_t output_count)
{
    tg_view operands[TG_MAX_HOST_OPERANDS] = {0};
    for (int32_t i = 0; i < input_count; i++)
        if (tg_view_is_present(&inputs[i]))
            operands[i] = tg_build_dense(builder, &inputs[i]);
    for (int32_t i = 0; i < output_count; i++)
        operands[input_count + i] = outputs[i] = tg_build_tensor(builder, &outputs[i].info);
    void *params = params_size ? tg_build_memory(builder, 1, params_size) : NULL;
    host.params = params ? memcpy(params, host.params, params_size) : NULL;
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_HOST,
                                      .operands = operands,
                                      .input_count = input_count,
                                      .output_count = output_count,
                                      .host = host});
}
