/* Pieces of lowering that many operators share. */
#ifndef TG_OPS_LOWER_H
#define TG_OPS_LOWER_H

#include "ops/op.h"

/* Real bounds as the bounds of a step that writes `output`. */
tg_bounds tg_stored_bounds(tg_bounds real, const tg_tensor_info *output);
/* Likewise for a fused activation. */
tg_bounds tg_activation_bounds(tg_activation activation, const tg_tensor_info *output);

/* A view with its channels last, whatever its layout; and the way back to `layout`. */
tg_view tg_channels_last(const tg_view *view);
tg_view tg_in_layout(const tg_view *channels_last, tg_layout layout);
/* A new tensor for `info` that lies channels-last in memory, as a channels-last view. */
tg_view tg_build_channels_last(tg_builder *builder, const tg_tensor_info *info);

/* Real values in another type and quantization, those of `like`; the view itself if it has them already. */
tg_view tg_build_as(tg_builder *builder, const tg_view *view, const tg_tensor_info *like);
/* Real values as F32. */
tg_view tg_build_f32(tg_builder *builder, const tg_view *view);
/* Fills a view with one real value. */
void tg_build_fill(tg_builder *builder, double real, const tg_view *output);

/* The stored values of a view, as a view without quantization. */
tg_view tg_stored_view(const tg_view *view);
/* A view that runs backwards along one axis. */
tg_view tg_reversed_view(const tg_view *view, int32_t axis);
/* Adds cells of one real value at both ends of an axis. It is the view itself if there are none. */
tg_view tg_build_padded(tg_builder *builder, const tg_view *view, int32_t axis, int64_t before, int64_t after,
                        double real);

/* The type of value in which a map computes on a tensor: F32 if it is float or has a scale, and else S32 or S64. */
tg_type tg_working_type(const tg_tensor_info *info);
/* Loads real values as F32, or plain integers and booleans in their working type. */
int32_t tg_map_load_value(tg_map_builder *map, const tg_view *input);
/* Ends a map by storing such a value in a new tensor for `output->info`. An integer wraps to the output's width. */
void tg_map_finish(tg_map_builder *map, int32_t value, tg_view *output);
/* Likewise for a centred value, which saturates. */
void tg_map_finish_centred(tg_map_builder *map, int32_t value, tg_bounds bounds, tg_view *output);
/* opcode(a, constant), in the type of a. */
int32_t tg_map_with(tg_map_builder *map, tg_map_opcode opcode, int32_t a, double constant);

/* Checks the types of a sum of products as include/tegula/ops/convolution.h gives them, and chooses the output's type
 * and quantization. `bias` may be NULL or empty; `channel_axis` is the weights' axis of output channels. */
tg_status tg_describe_product(const tg_tensor_info *input, const tg_tensor_info *weights, int32_t channel_axis,
                              const tg_tensor_info *bias, tg_tensor_info *output, tg_error *error);

/* input [M, K] times weights [N, K], plus bias [N], into `output` [M, N], for types that tg_describe_product accepts.
 * All may have any strides, K may be 0, and `bias` may be NULL or absent. */
void tg_build_fully_connected(tg_builder *builder, const tg_view *input, const tg_view *weights, const tg_view *bias,
                              tg_bounds bounds, const tg_view *output);

/* Reduces the axes whose bits are set, none of them empty, into a new tensor of the type and quantization of `like`.
 * They stay in the result with size 1. `function` and `factor` are as in tg_reduce_step. */
tg_view tg_build_reduce(tg_builder *builder, const tg_view *input, uint32_t axes, tg_reduce_function function,
                        float factor, const tg_tensor_info *like);

/* Normalizes over the axes whose bits are set, into a new tensor of the type and quantization of `like`. `scale` and
 * `shift` may be NULL or absent, and else broadcast to the input. */
tg_view tg_build_normalize(tg_builder *builder, const tg_view *input, uint32_t axes, tg_normalize_step normalize,
                           const tg_view *scale, const tg_view *shift, const tg_tensor_info *like);

/* An optional input's view; an absent one if the call lacks it. */
static inline tg_view tg_optional_view(const tg_op_call *call, const tg_view *inputs, int32_t index)
{
    return tg_has_input(call, index) ? inputs[index] : (tg_view){0};
}

#endif
