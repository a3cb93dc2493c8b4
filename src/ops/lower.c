#include "ops/lower.h"

#include "ops/checks.h"

tg_bounds tg_stored_bounds(tg_bounds real, const tg_tensor_info *output)
{
    if (tg_type_is_float(output->type))
        return real;
    const float scale = tg_scale_at(output, 0);
    const tg_bounds whole = {rintf(real.min / scale), rintf(real.max / scale)};
    if (tg_type_size(output->type) > 2)
        return whole;
    /* A bound that saturation already keeps is left out, so that passes can see that it does nothing. */
    const tg_bounds range = tg_centred_range(output), inside = tg_bounds_then(whole, range);
    return (tg_bounds){inside.min > range.min ? inside.min : -INFINITY, inside.max < range.max ? inside.max : INFINITY};
}

tg_bounds tg_activation_bounds(tg_activation activation, const tg_tensor_info *output)
{
    if (activation.min == 0 && activation.max == 0)
        return TG_UNBOUNDED;
    return tg_stored_bounds((tg_bounds){activation.min, activation.max}, output);
}

tg_view tg_channels_last(const tg_view *view)
{
    tg_view result = view->info.layout == TG_NCHW ? tg_view_move_axis(view, 1, view->info.rank - 1) : *view;
    result.info.layout = TG_NHWC;
    return result;
}

tg_view tg_in_layout(const tg_view *channels_last, tg_layout layout)
{
    const int32_t last = channels_last->info.rank - 1;
    tg_view result = layout == TG_NCHW ? tg_view_move_axis(channels_last, last, 1) : *channels_last;
    result.info.layout = layout;
    return result;
}

tg_view tg_build_channels_last(tg_builder *builder, const tg_tensor_info *info)
{
    const tg_view shape = tg_channels_last(&(tg_view){.info = *info});
    return tg_build_tensor(builder, &shape.info);
}

tg_view tg_build_as(tg_builder *builder, const tg_view *view, const tg_tensor_info *like)
{
    if (view->info.type == like->type && tg_same_quantization(&view->info, like))
        return *view;
    tg_tensor_info info = tg_retyped(&view->info, like->type);
    info.quant = like->quant;
    const tg_view result = tg_build_tensor_like(builder, &info, view);
    tg_build_convert(builder, view, &result);
    return result;
}

tg_view tg_build_f32(tg_builder *builder, const tg_view *view)
{
    return tg_build_as(builder, view, &(tg_tensor_info){.type = TG_F32});
}

void tg_build_fill(tg_builder *builder, double real, const tg_view *output)
{
    const tg_tensor_info *info = &output->info;
    if (info->quant.scales) {
        const tg_view value = tg_build_filled(builder, &(tg_tensor_info){.type = TG_F32}, real);
        tg_build_convert(builder, &value, output);
        return;
    }
    if (!tg_type_is_float(info->type) && info->type != TG_COMPLEX64)
        real = (isnan(real) ? 0 : rint(real / tg_scale_at(info, 0))) + info->quant.zero_point;
    const tg_view value = tg_build_filled(builder, info, real);
    tg_build_copy(builder, &value, output);
}

tg_view tg_stored_view(const tg_view *view)
{
    tg_view result = *view;
    result.info.quant = (tg_quantization){0};
    return result;
}

tg_view tg_reversed_view(const tg_view *view, int32_t axis)
{
    return tg_view_slice(view, axis, view->info.shape[axis] - 1, view->info.shape[axis], -1);
}

tg_view tg_build_padded(tg_builder *builder, const tg_view *view, int32_t axis, int64_t before, int64_t after,
                        double real)
{
    if (before == 0 && after == 0)
        return *view;
    const int64_t size = view->info.shape[axis];
    tg_tensor_info info = view->info;
    info.shape[axis] += before + after;
    tg_view result = tg_build_tensor_like(builder, &info, view);
    if (builder->status != TG_OK)
        return (tg_view){.info = info, .buffer = result.buffer};
    const tg_view head = tg_view_slice(&result, axis, 0, before, 1);
    const tg_view body = tg_view_slice(&result, axis, before, size, 1);
    const tg_view tail = tg_view_slice(&result, axis, before + size, after, 1);
    tg_build_copy(builder, view, &body);
    tg_build_fill(builder, real, &head);
    tg_build_fill(builder, real, &tail);
    return result;
}

tg_type tg_working_type(const tg_tensor_info *info)
{
    if (tg_type_is_float(info->type) || tg_is_quantized(info))
        return TG_F32;
    return info->type == TG_U32 || info->type == TG_S64 ? TG_S64 : TG_S32;
}

int32_t tg_map_load_value(tg_map_builder *map, const tg_view *input)
{
    const tg_type type = tg_working_type(&input->info);
    return type == TG_F32 ? tg_map_load_real(map, input) : tg_map_load(map, input, type);
}

int32_t tg_map_with(tg_map_builder *map, tg_map_opcode opcode, int32_t a, double constant)
{
    const tg_type type = map->instructions[a].type;
    const int32_t b =
        type == TG_F32 ? tg_map_float(map, (float)constant) : tg_map_integer(map, type, (int64_t)constant);
    return tg_map_binary(map, opcode, a, b);
}

/* The low bits of an integer, as a value of `type`. */
static int32_t wrap(tg_map_builder *map, int32_t value, tg_type type)
{
    if (type == TG_BOOL || type == TG_S64)
        return value;
    value = tg_map_convert(map, value, type == TG_U32 ? TG_S64 : TG_S32);
    if (type == TG_S32)
        return value;
    if (tg_type_min(type) == 0)
        return tg_map_with(map, TG_MAP_AND, value, (double)tg_type_max(type));
    const double spare_bits = type == TG_S8 ? 24 : 16;
    return tg_map_with(map, TG_MAP_SHIFT_RIGHT, tg_map_with(map, TG_MAP_SHIFT_LEFT, value, spare_bits), spare_bits);
}

void tg_map_finish(tg_map_builder *map, int32_t value, tg_view *output)
{
    *output = tg_map_output(map, &output->info);
    if (map->instructions[value].type == TG_F32)
        tg_map_store_real(map, value, output);
    else
        tg_map_store(map, wrap(map, value, output->info.type), TG_UNBOUNDED, output);
}

void tg_map_finish_centred(tg_map_builder *map, int32_t value, tg_bounds bounds, tg_view *output)
{
    *output = tg_map_output(map, &output->info);
    tg_map_store(map, value, bounds, output);
}
