/* What the operators that move elements share. */
#ifndef TG_OPS_MOVEMENT_H
#define TG_OPS_MOVEMENT_H

#include "ops/define.h"

/* The product of the sizes of the axes from `begin` up to `end`. */
static inline int64_t tg_size_of_axes(const tg_tensor_info *info, int32_t begin, int32_t end)
{
    int64_t size = 1;
    for (int32_t axis = begin; axis < end; axis++)
        size = tg_saturating_multiply(size, info->shape[axis]);
    return size;
}

static inline bool tg_has_scales_along(const tg_tensor_info *info, int32_t axis)
{
    return info->quant.scales && info->quant.axis == axis;
}

/* Refuses to disturb an axis that has a scale for each index: validation has no memory for new scales. */
static inline tg_status tg_check_movable(const tg_tensor_info *info, int32_t axis, tg_error *error)
{
    TG_SUPPORT(!tg_has_scales_along(info, axis), "axis %" PRId32 " has per-channel scales, and cannot be rearranged",
               axis);
    return TG_OK;
}

/* A view without per-channel quantization, so that it can take any shape on its way through a copy or a gather. */
static inline tg_view tg_view_stored(const tg_view *view)
{
    tg_view result = *view;
    if (result.info.quant.scales)
        result.info.quant = (tg_quantization){0};
    return result;
}

/* Gives an output, which arrived with its description alone, the elements of a view of the same shape. */
static inline void tg_set_output(tg_view *output, tg_view view)
{
    view.info = output->info;
    *output = view;
}

/* A new shape or order may be read in another layout: the one that comes with a declared shape, or else the input's. */
static inline tg_layout tg_chosen_layout(const tg_tensor_info *declared, const tg_tensor_info *input)
{
    return declared->rank > 0 ? declared->layout : input->layout;
}

/* An operator whose one output is a view of its first input needs only the function that checks the call and makes
 * that view. */
typedef tg_status tg_view_function(const tg_op_call *call, const tg_view *input, tg_view *output, tg_error *error);
tg_status tg_describe_view(tg_view_function *function, const tg_op_call *call, tg_tensor_info *output, tg_error *error);
void tg_lower_view(tg_view_function *function, const tg_op_call *call, const tg_view *input, tg_view *output);

/* An axis as two, the inner one of size `inner`. Strides can always express that. */
tg_view tg_view_split_axis(const tg_view *view, int32_t axis, int64_t inner);

/* The constant 0, 1 .. size - 1 in S32 or S64, along one axis of a tensor whose other sizes are 1. */
tg_view tg_build_iota(tg_builder *builder, tg_type type, int32_t rank, int32_t axis, int64_t size);

/* Reads a list of distinct axes, counted from the start. An empty list stands for the first `count` axes. */
tg_status tg_resolve_axes(const tg_ints *given, int64_t count, int32_t rank, int32_t *axes, tg_error *error);

/* Checks an input that holds one element of `like`'s type. */
tg_status tg_check_element(const tg_tensor_info *info, const tg_tensor_info *like, const char *what, tg_error *error);

/* Checks that an input holds indices. */
tg_status tg_check_indices(const tg_tensor_info *info, const char *what, tg_error *error);

/* A view of a new tensor with this shape, in the type and quantization of `like`. */
static inline tg_view tg_build_shaped(tg_builder *builder, const tg_tensor_info *like, int32_t rank,
                                      const int64_t *shape)
{
    const tg_tensor_info info = tg_shaped(*like, rank, shape);
    return tg_build_tensor(builder, &info);
}

/* Adds a gather step on a table [B, A, D1 .. Dk, S], indices [B, L, k] and a list [B, A, L, S]. The one of the two that
 * is written has stride 1 along S; the others may have any strides. */
void tg_build_gather(tg_builder *builder, tg_gather_step gather, const tg_view *table, const tg_view *indices,
                     const tg_view *list);

/* The elements of a list `table` at these indices, in the indices' shape. Negative ones count from the end. */
tg_view tg_build_lookup(tg_builder *builder, const tg_view *table, const tg_view *indices);

/* The `count` output of an operator whose result is padded. */
#define TG_COUNT_INFO ((tg_tensor_info){.type = TG_S32, .rank = 1, .shape = {1}})

enum { TG_MAX_HOST_OPERANDS = 12 };

/* Adds a host step on dense forms of the inputs. It writes new tensors, for outputs that arrive with their descriptions
 * alone. The program keeps a copy of the `params_size` bytes of parameters. */
void tg_build_host_step(tg_builder *builder, tg_host_step host, size_t params_size, const tg_view *inputs,
                        int32_t input_count, tg_view *outputs, int32_t output_count);

#endif
