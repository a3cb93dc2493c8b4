#include "prim/builder.h"

#include <stdlib.h>

static void *checked(tg_builder *builder, void *memory)
{
    if (!memory)
        TG_BUILD_FAIL(builder, TG_OUT_OF_MEMORY, "out of memory");
    return memory;
}

void *tg_build_memory(tg_builder *builder, size_t count, size_t size)
{
    return builder->status == TG_OK ? checked(builder, tg_region_array(builder->program->region, count, size)) : NULL;
}

/* Returns the new buffer's index, or -1 after a failure. */
static int32_t add_buffer(tg_builder *builder, tg_buffer buffer)
{
    tg_program *program = builder->program;
    if (builder->status != TG_OK)
        return -1;
    tg_buffer *buffers = checked(builder, tg_region_grow(program->region, program->buffers, program->buffer_count,
                                                         &program->buffer_capacity, sizeof buffer));
    if (!buffers)
        return -1;
    program->buffers = buffers;
    buffers[program->buffer_count] = buffer;
    return (int32_t)program->buffer_count++;
}

/* The size of a tensor that lowering has made up, and that may therefore be larger than any it was given. */
static int64_t checked_bytes(tg_builder *builder, const tg_tensor_info *info)
{
    int64_t bytes = (int64_t)tg_type_size(info->type);
    for (int32_t axis = 0; axis < info->rank; axis++)
        bytes = tg_saturating_multiply(bytes, info->shape[axis]);
    if (bytes > TG_MAX_TENSOR_BYTES)
        TG_BUILD_FAIL(builder, TG_UNSUPPORTED,
                      "a working %s tensor of shape %s is above the limit of %" PRId64 " bytes",
                      tg_type_name(info->type), tg_shape_text(info).text, TG_MAX_TENSOR_BYTES);
    return bytes;
}

tg_view tg_build_buffer(tg_builder *builder, const tg_tensor_info *info, tg_buffer buffer)
{
    if (buffer.size == 0)
        buffer.size = checked_bytes(builder, info);
    return tg_view_dense(info, add_buffer(builder, buffer));
}

tg_view tg_build_constant(tg_builder *builder, const tg_tensor_info *info, const void *data)
{
    return tg_build_buffer(builder, info, (tg_buffer){.kind = TG_BUFFER_CONSTANT, .data = data});
}

tg_view tg_build_filled(tg_builder *builder, const tg_tensor_info *info, double stored)
{
    const size_t size = tg_type_size(info->type);
    void *element = tg_build_memory(builder, 1, size);
    if (element)
        tg_write_real(info->type == TG_COMPLEX64 ? TG_F32 : info->type, element, 0, stored);
    const tg_buffer buffer = {.kind = TG_BUFFER_CONSTANT, .size = (int64_t)size, .data = element};
    return (tg_view){.info = *info, .buffer = add_buffer(builder, buffer)};
}

tg_view tg_build_tensor(tg_builder *builder, const tg_tensor_info *info)
{
    return tg_build_buffer(builder, info, (tg_buffer){.kind = TG_BUFFER_ARENA});
}

tg_view tg_build_tensor_like(tg_builder *builder, const tg_tensor_info *info, const tg_view *like)
{
    int32_t order[TG_MAX_RANK];
    tg_view_memory_order(like, order);
    return tg_view_ordered(info, tg_build_tensor(builder, info).buffer, order);
}

void tg_build_step(tg_builder *builder, const tg_step *step)
{
    tg_program *program = builder->program;
    bool has_results = false;
    for (int32_t i = 0; i < step->output_count; i++)
        has_results |= tg_view_distinct_elements(&tg_step_output(step)[i]) > 0;
    if (builder->status != TG_OK || !has_results)
        return;

    const size_t size = (size_t)(step->input_count + step->output_count) * sizeof(tg_view);
    tg_view *operands = checked(builder, tg_region_copy(program->region, step->operands, size));
    tg_step *steps = operands ? checked(builder, tg_region_grow(program->region, program->steps, program->step_count,
                                                                &program->step_capacity, sizeof *step))
                              : NULL;
    if (!steps)
        return;
    program->steps = steps;
    tg_step *added = &steps[program->step_count++];
    *added = *step;
    added->name = builder->name ? builder->name : "";
    added->operands = operands;
}

void tg_build_copy(tg_builder *builder, const tg_view *from, const tg_view *to)
{
    tg_view operands[] = {*from, *to};
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_COPY,
                                      .operands = operands,
                                      .input_count = 1,
                                      .output_count = 1,
                                      .bounds = TG_UNBOUNDED});
}

static tg_view dense_copy(tg_builder *builder, const tg_view *view)
{
    const tg_view copy = tg_build_tensor(builder, &view->info);
    tg_build_copy(builder, view, &copy);
    return copy;
}

void tg_build_reduce_step(tg_builder *builder, tg_view rows, tg_view result, tg_reduce_step reduce)
{
    tg_view operands[] = {rows, result};
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_REDUCE,
                                      .operands = operands,
                                      .input_count = 1,
                                      .output_count = 1,
                                      .bounds = TG_UNBOUNDED,
                                      .reduce = reduce});
}

tg_view tg_build_dense(tg_builder *builder, const tg_view *view)
{
    return tg_view_is_dense(view) ? *view : dense_copy(builder, view);
}

tg_view tg_build_unit_stride(tg_builder *builder, const tg_view *view)
{
    return tg_view_has_unit_stride(view) ? *view : dense_copy(builder, view);
}

tg_view tg_build_for_scanning(tg_builder *builder, const tg_view *view)
{
    return tg_view_can_be_scanned(view) ? tg_build_unit_stride(builder, view) : dense_copy(builder, view);
}

/* The memory order for a reshape that has to copy. The two shapes fall into groups of axes with equal products, and
 * the groups keep the order of their largest strides. So a channel shuffle or a pixel shuffle of channels-last data
 * comes out channels-last. A group that ends in a long run of adjacent elements goes innermost regardless. */
static void reshape_order(const tg_view *view, const tg_tensor_info *info, int32_t *order)
{
    enum { LONG_RUN = 8 };
    tg_view weights = {.info = *info};
    for (int32_t old = 0, axis = 0; axis < info->rank;) {
        const int32_t first = axis;
        int64_t have = 1, want = info->shape[axis++], weight = 0;
        while (have != want) {
            if (have > want) {
                want *= info->shape[axis++];
                continue;
            }
            const int64_t size = view->info.shape[old], stride = llabs(view->stride[old++]);
            have *= size;
            if (size > 1)
                weight = stride == 1 && size >= LONG_RUN && have == want ? 1 : tg_max(weight, stride);
        }
        /* Equal weights keep a group together; a group that only repeats has none to compare. */
        for (int32_t i = first; i < axis; i++)
            weights.stride[i] = weight;
    }
    tg_view_memory_order(&weights, order);
}

/* Spells out the scales of `from` along the axis of `to` that has swallowed their own. */
static tg_quantization merged_channels(tg_builder *builder, const tg_tensor_info *from, const tg_tensor_info *to)
{
    const int64_t channels = from->shape[from->quant.axis];
    int64_t period = 1, inner = 1;
    for (int32_t axis = from->quant.axis + 1; axis < from->rank; axis++)
        period *= from->shape[axis];
    for (int32_t axis = to->rank - 1; axis >= 0; inner *= to->shape[axis--]) {
        const int64_t size = to->shape[axis];
        if (period % inner != 0 || size * inner % (period * channels) != 0)
            continue;
        float *scales = tg_build_memory(builder, (size_t)size, sizeof *scales);
        int32_t *zero_points = tg_build_memory(builder, (size_t)size, sizeof *zero_points);
        if (!scales || !zero_points)
            break;
        for (int64_t i = 0; i < size; i++) {
            scales[i] = tg_scale_at(from, i * inner / period % channels);
            zero_points[i] = tg_zero_point_at(from, i * inner / period % channels);
        }
        return (tg_quantization){.scales = scales,
                                 .zero_point = from->quant.zero_point,
                                 .zero_points = from->quant.zero_points ? zero_points : NULL,
                                 .axis = axis};
    }
    TG_BUILD_FAIL(builder, TG_UNSUPPORTED,
                  "reshaping %s to %s would split axis %" PRId32 ", which has a scale for "
                  "each index",
                  tg_shape_text(from).text, tg_shape_text(to).text, from->quant.axis);
    return (tg_quantization){0};
}

static tg_view reshape_per_channel(tg_builder *builder, const tg_view *view, int32_t rank, const int64_t *shape)
{
    tg_view plain = *view, described = tg_view_dense(&view->info, view->buffer);
    plain.info.quant = (tg_quantization){0};
    tg_view result = tg_build_reshape(builder, &plain, rank, shape);
    if (tg_view_reshape(&described, rank, shape, &described))
        result.info.quant = described.info.quant;
    else if (tg_view_distinct_elements(view) > 0)
        result.info.quant = merged_channels(builder, &view->info, &result.info);
    return result;
}

tg_view tg_build_reshape(tg_builder *builder, const tg_view *view, int32_t rank, const int64_t *shape)
{
    tg_view result, target;
    if (tg_view_reshape(view, rank, shape, &result))
        return result;
    if (view->info.quant.scales)
        return reshape_per_channel(builder, view, rank, shape);

    const tg_tensor_info info = tg_shaped(view->info, rank, shape);
    const int64_t elements = tg_tensor_elements(&info);
    result = tg_build_tensor(builder, &info);
    if (elements == 0 || elements != tg_tensor_elements(&view->info)) {
        TG_BUILD_FAIL(builder, TG_INVALID, "shape %s cannot become %s", tg_shape_text(&view->info).text,
                      tg_shape_text(&info).text);
        return result;
    }
    int32_t order[TG_MAX_RANK];
    reshape_order(view, &info, order);
    const tg_view ordered = tg_view_ordered(&info, result.buffer, order);
    if (tg_view_reshape(&ordered, view->info.rank, view->info.shape, &target))
        result = ordered;
    else
        target = tg_view_dense(&view->info, result.buffer);
    tg_build_copy(builder, view, &target);
    return result;
}
