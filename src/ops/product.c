#include "ops/product.h"

#include <stdlib.h>

#include "ops/checks.h"
#include "ops/lower.h"

/* This many products of centred bytes always fit in 32 bits. */
enum { SAFE_TERMS = 1 << 15 };

static bool is_sum_type(tg_type type)
{
    return type == TG_S32 || type == TG_S64;
}

static bool has_zero_point(const tg_tensor_info *info)
{
    const int64_t count = info->quant.zero_points ? info->shape[info->quant.axis] : 1;
    for (int64_t i = 0; i < count; i++)
        if (tg_zero_point_at(info, i) != 0)
            return true;
    return false;
}

static tg_status describe_float_product(const tg_tensor_info *input, const tg_tensor_info *weights,
                                        const tg_tensor_info *bias, tg_tensor_info *output, tg_error *error)
{
    TG_TRY(tg_check_class(weights, TG_REALS | TG_PER_CHANNEL, "with a float input, the weights' type", error));
    if (bias->type != TG_NO_TYPE)
        TG_TRY(tg_check_class(bias, TG_ANY_REALS, "with a float input, the bias", error));
    *output = tg_output_like(output, input);
    return tg_check_class(output, TG_FLOATS, "with a float input, the output", error);
}

/* Exact sums may be declared with the scale that they have anyway. */
static tg_status check_sum_scales(const tg_tensor_info *input, const tg_tensor_info *weights,
                                  const tg_tensor_info *output, tg_error *error)
{
    if (!tg_is_quantized(output))
        return TG_OK;
    const int64_t weight_count = weights->quant.scales ? weights->shape[weights->quant.axis] : 1;
    const int64_t count = output->quant.scales ? output->shape[output->quant.axis] : weight_count;
    TG_REQUIRE(!has_zero_point(output), "an output of exact sums cannot have a zero point");
    TG_REQUIRE(weight_count == 1 || count == weight_count,
               "the output has %" PRId64 " scales, but the weights have %" PRId64, count, weight_count);
    for (int64_t i = 0; i < count; i++) {
        const float scale = tg_scale_at(input, 0) * tg_scale_at(weights, weight_count == 1 ? 0 : i);
        TG_REQUIRE(fabsf(tg_scale_at(output, i) - scale) <= scale * 0x1p-20F,
                   "the output's scale is %g, but exact sums have the input's times the weights', %g",
                   tg_scale_at(output, i), scale);
    }
    return TG_OK;
}

static tg_status describe_integer_product(const tg_tensor_info *input, const tg_tensor_info *weights,
                                          const tg_tensor_info *bias, tg_tensor_info *output, tg_error *error)
{
    TG_SUPPORT(tg_type_is_integer(input->type) && tg_type_size(input->type) <= 2 && !input->quant.scales,
               "the input is %s, but must be float or have 8 or 16 bits and one scale", tg_type_text(input).text);
    TG_SUPPORT(tg_type_is_integer(weights->type) && tg_type_size(weights->type) <= tg_type_size(input->type),
               "the weights are %s, but with an input of %s they must be integers that are no wider",
               tg_type_text(weights).text, tg_type_name(input->type));
    TG_SUPPORT(tg_type_is_byte(weights->type) || !weights->quant.zero_points,
               "16-bit weights cannot have a zero point for each channel");
    TG_REQUIRE(bias->type == TG_NO_TYPE || (is_sum_type(bias->type) && !has_zero_point(bias)),
               "the bias is %s, but with an integer input it must be int32 or int64 without a zero point",
               tg_type_text(bias).text);
    if (output->type == TG_NO_TYPE && !tg_is_quantized(input))
        output->type = TG_S32;
    if (is_sum_type(output->type))
        TG_TRY(check_sum_scales(input, weights, output, error));
    *output = tg_output_like(output, input);
    if (is_sum_type(output->type))
        return TG_OK;
    TG_SUPPORT(output->type != TG_U32, "the output is uint32, but exact sums are int32 or int64");
    return tg_check_class(output, TG_REALS | TG_INTEGERS, "the output", error);
}

tg_status tg_describe_product(const tg_tensor_info *input, const tg_tensor_info *weights, int32_t channel_axis,
                              const tg_tensor_info *bias, tg_tensor_info *output, tg_error *error)
{
    const tg_tensor_info none = {0};
    const tg_quantization *quant = &weights->quant;
    TG_SUPPORT(!quant->scales || quant->axis == channel_axis || weights->shape[quant->axis] == 1,
               "the weights are quantized along axis %" PRId32 ", which is not that of their output channels",
               quant->axis);
    if (tg_class_of(input) == TG_FLOATS)
        return describe_float_product(input, weights, bias ? bias : &none, output, error);
    return describe_integer_product(input, weights, bias ? bias : &none, output, error);
}

tg_status tg_check_product(const tg_op_call *call, int32_t channel_axis, int64_t channels, tg_activation activation,
                           tg_tensor_info *output, tg_error *error)
{
    const tg_tensor_info *bias = tg_has_input(call, TG_CONV_BIAS) ? &call->inputs[TG_CONV_BIAS] : NULL;
    TG_TRY(tg_describe_product(&call->inputs[TG_CONV_INPUT], &call->inputs[TG_CONV_WEIGHTS], channel_axis, bias, output,
                               error));
    TG_REQUIRE(!bias || tg_tensor_elements(bias) == channels,
               "the bias has shape %s, but there are %" PRId64 " output channels", tg_shape_text(bias).text, channels);
    TG_SUPPORT(!is_sum_type(output->type) || (activation.min == 0 && activation.max == 0),
               "an output of exact sums takes no activation");
    return tg_check_activation(activation, error);
}

static bool is_empty(const tg_view *view)
{
    return tg_view_distinct_elements(view) == 0;
}

/* Moves a window's first tap `cells` further on, and cuts off the input that no tap can then reach. */
static void advance_window(tg_window_axis *window, int64_t cells, tg_view *input, int32_t axis)
{
    const int64_t before = window->before - cells, size = input->info.shape[axis];
    const int64_t skipped = tg_clamp(-before, 0, size);
    *input = tg_view_slice(input, axis, skipped, size - skipped, 1);
    window->before = (int32_t)tg_max(before, 0);
}

static void set_padding_after(tg_window_axis *window, int64_t size, int64_t positions)
{
    const int64_t end = (positions - 1) * window->stride + (int64_t)(window->size - 1) * window->dilation + 1;
    window->after = (int32_t)tg_clamp(end - window->before - size, 0, INT32_MAX);
}

/* Writes a product that keeps the primitive's rules on types. */
static void build_step(tg_builder *builder, const tg_product_step *product, const tg_view *output)
{
    const bool direct = tg_view_has_unit_stride(output);
    tg_view operands[] = {tg_build_unit_stride(builder, &product->input), product->weights, product->bias,
                          direct ? *output : tg_build_tensor(builder, &output->info)};
    tg_step step = {.primitive = product->primitive,
                    .operands = operands,
                    .input_count = TG_CONV_INPUTS,
                    .output_count = 1,
                    .bounds = product->bounds,
                    .conv = product->conv};
    if (step.primitive != TG_PRIM_MATMUL) {
        set_padding_after(&step.conv.window.y, product->input.info.shape[1], output->info.shape[1]);
        set_padding_after(&step.conv.window.x, product->input.info.shape[2], output->info.shape[2]);
    }
    tg_build_step(builder, &step);
    if (!direct)
        tg_build_copy(builder, tg_step_output(&step), output);
}

static void build_float_product(tg_builder *builder, tg_product_step product, const tg_view *output)
{
    const tg_tensor_info *weights = &product.weights.info;
    const bool is_matmul = product.primitive == TG_PRIM_MATMUL, has_bias = tg_view_is_present(&product.bias);
    const bool has_terms = !is_empty(&product.input) && !is_empty(&product.weights);
    if (!tg_type_is_float(weights->type) && (!tg_type_is_byte(weights->type) || (is_matmul && weights->quant.scales)))
        product.weights = tg_build_f32(builder, &product.weights);
    if (has_bias && !tg_type_is_float(product.bias.info.type))
        product.bias = tg_build_f32(builder, &product.bias);
    if (has_terms && !(is_matmul && has_bias)) {
        build_step(builder, &product, output);
        return;
    }

    const tg_tensor_info info = tg_retyped(&output->info, TG_F32);
    const tg_view sums = has_terms ? tg_build_tensor(builder, &info) : tg_build_filled(builder, &info, 0);
    const tg_product_step bare = {product.primitive, product.conv, product.input, product.weights,
                                  .bounds = TG_UNBOUNDED};
    if (has_terms)
        build_step(builder, &bare, &sums);
    tg_map_builder map = {.builder = builder};
    int32_t value = tg_map_load(&map, &sums, TG_F32);
    if (has_bias)
        value = tg_map_binary(&map, TG_MAP_ADD, value, tg_map_load(&map, &product.bias, TG_F32));
    tg_map_store(&map, value, product.bounds, output);
}

static float multiplier_of(const tg_product_step *product, const tg_view *output, int64_t channel)
{
    return tg_scale_at(&product->input.info, 0) * tg_scale_at(&product->weights.info, channel) /
           tg_scale_at(&output->info, 0);
}

static int64_t largest_centred(const tg_tensor_info *info, int64_t channel)
{
    const int32_t zero_point = tg_zero_point_at(info, channel);
    return tg_max(tg_type_max(info->type) - zero_point, zero_point - tg_type_min(info->type));
}

/* The sum of the magnitudes of one output channel's constant weights. */
static int64_t weight_magnitude(const tg_view *weights, const void *data, int64_t channel)
{
    const int64_t *shape = weights->info.shape, *stride = weights->stride;
    const int32_t zero_point = tg_zero_point_at(&weights->info, channel);
    int64_t sum = 0;
    for (int64_t y = 0; y < shape[1]; y++) {
        for (int64_t x = 0; x < shape[2]; x++) {
            const uint8_t *row = (const uint8_t *)data + channel * stride[0] + y * stride[1] + x * stride[2];
            for (int64_t i = 0; i < shape[3]; i++) {
                const uint8_t byte = row[i * stride[3]];
                sum += abs((weights->info.type == TG_S8 ? (int8_t)byte : byte) - zero_point);
            }
        }
    }
    return sum;
}

/* Whether a sum, and for an 8-bit output its product with the multiplier, fit in 32 bits. The margin covers the
 * roundings to F32. */
static bool fits(int64_t sum, float multiplier, const tg_view *output)
{
    return sum <= INT32_MAX && (!tg_type_is_byte(output->info.type) || (double)sum * multiplier < 0x1.fffp30);
}

/* Whether the largest bias and the largest scale would fit together, which spares nearly every step a closer look. */
static bool extremes_fit(const tg_product_step *product, const int32_t *biases, int64_t largest_sum,
                         const tg_view *output)
{
    const tg_tensor_info *weights = &product->weights.info;
    int64_t start = 0, widest = 0;
    for (int64_t i = 0; biases && i < weights->shape[0]; i++)
        start = tg_max(start, llabs(biases[i * product->bias.stride[0]]));
    float scale = 0;
    for (int64_t i = 0; weights->quant.scales && i < weights->shape[0]; i++) {
        if (weights->quant.scales[i] > scale) {
            scale = weights->quant.scales[i];
            widest = i;
        }
    }
    return fits(start + largest_sum, multiplier_of(product, output, widest), output);
}

/* Whether all sums with 8-bit weights fit: from the types where that settles it, and otherwise from the weights. */
static bool sums_fit(const tg_program *program, const tg_product_step *product, const tg_view *output)
{
    const tg_view *weights = &product->weights, *bias = &product->bias;
    const bool is_matmul = product->primitive == TG_PRIM_MATMUL;
    const void *weight_data = is_matmul ? NULL : tg_program_constant(program, weights);
    const void *bias_data = tg_program_constant(program, bias);
    if (!tg_type_is_byte(weights->info.type) || (is_matmul && weights->info.quant.scales) ||
        (tg_view_is_present(bias) && (is_matmul || !bias_data)))
        return false;

    const int64_t *shape = weights->info.shape;
    const int64_t terms = is_matmul ? shape[3] : shape[1] * shape[2] * shape[3];
    const int64_t channels = bias_data || weight_data || weights->info.quant.scales ? shape[0] : 1;
    const int64_t peak = largest_centred(&product->input.info, 0);
    if ((!bias_data || bias->info.type == TG_S32) && extremes_fit(product, bias_data, terms * peak * UINT8_MAX, output))
        return true;
    for (int64_t channel = 0; channel < channels; channel++) {
        const float multiplier = multiplier_of(product, output, channel);
        const int64_t given = bias_data ? tg_read_integer(bias->info.type, bias_data, channel * bias->stride[0]) : 0;
        const int64_t start = llabs(tg_clamp(given, INT32_MIN, (int64_t)INT32_MAX + 1));
        if (!fits(start + terms * peak * largest_centred(&weights->info, channel), multiplier, output) &&
            !(weight_data && fits(start + peak * weight_magnitude(weights, weight_data, channel), multiplier, output)))
            return false;
    }
    return true;
}

static bool fits_one_step(const tg_program *program, const tg_product_step *product, const tg_view *output)
{
    const tg_type type = output->info.type;
    return tg_type_is_byte(product->input.info.type) && (tg_type_is_byte(type) || type == TG_S32 || type == TG_F32) &&
           product->bias.info.type != TG_S64 && sums_fit(program, product, output);
}

/* A sum of partial sums that each fit in 32 bits. */
typedef struct wide_sum {
    tg_map_builder map;
    tg_tensor_info info; /* of the output */
    tg_type type;        /* S32 where the whole fits too, which is far faster; else S64 */
    int32_t value;       /* -1 before the first part */
} wide_sum;

static void add_part(wide_sum *sum, const tg_view *part, int32_t shift)
{
    enum { PARTS_PER_MAP = 4 };
    tg_map_builder *map = &sum->map;
    if (map->input_count > PARTS_PER_MAP) {
        tg_view so_far = {.info = tg_retyped(&sum->info, sum->type)};
        tg_map_finish(map, sum->value, &so_far);
        *map = (tg_map_builder){.builder = map->builder};
        sum->value = tg_map_load(map, &so_far, sum->type);
    }
    int32_t value = tg_map_load(map, part, sum->type);
    if (shift)
        value = tg_map_with(map, TG_MAP_SHIFT_LEFT, value, shift);
    sum->value = sum->value < 0 ? value : tg_map_binary(map, TG_MAP_ADD, sum->value, value);
}

/* The part of a product that uses `count` indices of one of the weights' axes. */
static tg_product_step slice_terms(tg_builder *builder, const tg_product_step *product, int32_t axis, int64_t begin,
                                   int64_t count)
{
    tg_product_step part = *product;
    part.weights = tg_view_slice(&product->weights, axis, begin, count, 1);
    if (axis < 3) {
        tg_window_axis *window = axis == 1 ? &part.conv.window.y : &part.conv.window.x;
        advance_window(window, begin * window->dilation, &part.input, axis);
        window->size = (int32_t)count;
        return part;
    }
    const int64_t *shape = product->input.info.shape, depth = product->weights.info.shape[3], groups = shape[3] / depth;
    part.input = tg_build_reshape(builder, &part.input, 5, (int64_t[]){shape[0], shape[1], shape[2], groups, depth});
    part.input = tg_view_slice(&part.input, 4, begin, count, 1);
    part.input = tg_build_reshape(builder, &part.input, 4, (int64_t[]){shape[0], shape[1], shape[2], groups * count});
    return part;
}

/* Adds a product of bytes. It is cut along the outermost axis of its terms, and each piece likewise, until it is safe.
 */
static void add_bytes(wide_sum *sum, const tg_product_step *product, int32_t shift) /* NOLINT(misc-no-recursion) */
{
    tg_builder *builder = sum->map.builder;
    if (is_empty(&product->input) || is_empty(&product->weights))
        return;
    tg_view part = {.info = tg_retyped(&sum->info, TG_S32)};
    if (fits_one_step(builder->program, product, &part)) {
        part = tg_build_tensor(builder, &part.info);
        build_step(builder, product, &part);
        add_part(sum, &part, shift);
        return;
    }
    const int64_t *shape = product->weights.info.shape;
    int32_t axis = product->primitive == TG_PRIM_MATMUL ? 3 : 1;
    while (axis < 3 && shape[axis] == 1)
        axis++;
    const int64_t inner = (axis < 2 ? shape[2] : 1) * (axis < 3 ? shape[3] : 1), run = tg_max(SAFE_TERMS / inner, 1);
    for (int64_t begin = 0; begin < shape[axis] && builder->status == TG_OK; begin += run) {
        const tg_product_step piece = slice_terms(builder, product, axis, begin, tg_min(run, shape[axis] - begin));
        add_bytes(sum, &piece, shift);
    }
}

/* One byte of each element, with the same byte of the zero point as its own, so that padding stays zero. A view of
 * bytes is its own low byte. */
static tg_view byte_plane(tg_builder *builder, const tg_view *view, bool high)
{
    const tg_quantization *quant = &view->info.quant;
    if (tg_type_is_byte(view->info.type))
        return *view;
    const int32_t low_zero = quant->zero_point & 0xff;
    tg_view whole = tg_stored_view(view), plane = {.info = tg_retyped(&view->info, TG_U8)};
    plane.info.type = high && view->info.type == TG_S16 ? TG_S8 : TG_U8;
    tg_map_builder map = {.builder = builder};
    const int32_t stored = tg_map_load(&map, &whole, TG_S32);
    plane = tg_build_tensor(builder, &plane.info);
    tg_map_store(&map,
                 high ? tg_map_with(&map, TG_MAP_SHIFT_RIGHT, stored, 8) : tg_map_with(&map, TG_MAP_AND, stored, 0xff),
                 TG_UNBOUNDED, &plane);
    plane.info.quant =
        (tg_quantization){.scale = 1, .zero_point = high ? (quant->zero_point - low_zero) / 256 : low_zero};
    return plane;
}

static int32_t scale_by_multipliers(tg_map_builder *map, int32_t value, const tg_product_step *product,
                                    const tg_view *output)
{
    if (!product->weights.info.quant.scales)
        return tg_map_scale(map, value, multiplier_of(product, output, 0));
    const tg_tensor_info info = {.type = TG_F32, .rank = 1, .shape = {output->info.shape[3]}};
    float *multipliers = tg_build_memory(map->builder, (size_t)info.shape[0], sizeof *multipliers);
    for (int64_t channel = 0; multipliers && channel < info.shape[0]; channel++)
        multipliers[channel] = multiplier_of(product, output, channel);
    const tg_view view = tg_build_constant(map->builder, &info, multipliers);
    return tg_map_binary(map, TG_MAP_MULTIPLY, value, tg_map_load(map, &view, TG_F32));
}

/* Converters give 16-bit products a constant bias of 64 bits, whatever its values. */
static tg_view narrowed_bias(tg_builder *builder, const tg_view *bias)
{
    const void *data = tg_program_constant(builder->program, bias);
    const tg_tensor_info info = tg_retyped(&bias->info, TG_S32);
    int32_t *values = tg_build_memory(builder, (size_t)info.shape[0], sizeof *values);
    for (int64_t i = 0; values && i < info.shape[0]; i++)
        values[i] = (int32_t)tg_read_integer(bias->info.type, data, i * bias->stride[0]);
    return tg_build_constant(builder, &info, values);
}

/* The same formula as one step has, on a sum of several. */
static void build_wide_product(tg_builder *builder, const tg_product_step *product, const tg_view *output)
{
    const bool narrow = sums_fit(builder->program, product, output);
    wide_sum sum = {.map = {.builder = builder}, .info = output->info, .type = narrow ? TG_S32 : TG_S64, .value = -1};
    const int32_t input_bytes = (int32_t)tg_type_size(product->input.info.type);
    const int32_t weight_bytes = (int32_t)tg_type_size(product->weights.info.type);
    tg_view weights[2];
    for (int32_t j = 0; j < weight_bytes; j++) {
        weights[j] = byte_plane(builder, &product->weights, j);
        if (product->primitive == TG_PRIM_MATMUL && weights[j].info.quant.scales)
            weights[j].info.quant = (tg_quantization){.scale = 1, .zero_point = tg_zero_point_at(&weights[j].info, 0)};
    }
    for (int32_t i = 0; i < input_bytes; i++) {
        tg_product_step part = {product->primitive, product->conv, byte_plane(builder, &product->input, i),
                                .bounds = TG_UNBOUNDED};
        for (int32_t j = 0; j < weight_bytes; j++) {
            part.weights = weights[j];
            add_bytes(&sum, &part, 8 * (i + j));
        }
    }
    if (tg_view_is_present(&product->bias) || sum.value < 0) {
        tg_view bias = product->bias;
        if (!tg_view_is_present(&bias))
            bias = tg_build_filled(builder, &(tg_tensor_info){.type = TG_S32}, 0);
        else if (narrow)
            bias = narrowed_bias(builder, &bias);
        add_part(&sum, &bias, 0);
    }
    if (!is_sum_type(output->info.type))
        sum.value = scale_by_multipliers(&sum.map, tg_map_convert(&sum.map, sum.value, TG_F32), product, output);
    tg_map_store(&sum.map, sum.value, product->bounds, output);
}

/* Gives weights with a single scale in an array that scale alone, whatever the array's axis. */
static void simplify_quantization(tg_tensor_info *info)
{
    if (info->quant.scales && info->shape[info->quant.axis] == 1 && info->quant.scales[0] != 0)
        info->quant = (tg_quantization){.scale = info->quant.scales[0], .zero_point = tg_zero_point_at(info, 0)};
}

/* What a sum is stored as, in an 8-bit output. */
static float centred_result(const tg_product_step *product, const tg_view *output, int64_t channel, int64_t sum)
{
    const tg_bounds bounds = tg_bounds_then(product->bounds, tg_centred_range(&output->info));
    return fminf(fmaxf(rintf((float)sum * multiplier_of(product, output, channel)), bounds.min), bounds.max);
}

/* A channel that training has switched off has next to no scale, so quantizers give it a bias at the end of the range,
 * with no room for the sum. Its result is the same for every input, and then also with a bias that leaves room. */
static tg_view moderated_bias(tg_builder *builder, const tg_product_step *product, const tg_view *output)
{
    const tg_view *weights = &product->weights, *bias = &product->bias;
    const int32_t *given = tg_program_constant(builder->program, bias);
    const void *weight_data = tg_program_constant(builder->program, weights);
    if (!given || !weight_data || bias->info.type != TG_S32 || product->primitive == TG_PRIM_MATMUL ||
        !tg_type_is_byte(product->input.info.type) || !tg_type_is_byte(output->info.type))
        return *bias;
    const int64_t *shape = weights->info.shape, peak = largest_centred(&product->input.info, 0);
    int32_t *values = tg_build_memory(builder, (size_t)shape[0], sizeof *values);
    for (int64_t channel = 0; values && channel < shape[0]; channel++) {
        const int64_t own = values[channel] = given[channel * bias->stride[0]], sign = own < 0 ? -1 : 1;
        const int64_t reach = peak * weight_magnitude(weights, weight_data, channel);
        const int64_t room = (int64_t)fmin(INT32_MAX, 0x1p30 / fabsf(multiplier_of(product, output, channel))) - reach;
        if (room >= 0 && llabs(own) > room &&
            centred_result(product, output, channel, own + sign * reach) ==
                centred_result(product, output, channel, sign * (room - reach)))
            values[channel] = (int32_t)(sign * room);
    }
    return values ? tg_build_constant(builder, &bias->info, values) : *bias;
}

/* Planning reads all of a constant, so one that a small file has broadcast to a great size is left to the runs. */
static tg_view unless_inflated(tg_builder *builder, const tg_view *view)
{
    enum { MOST_REPEATS = 1 << 22 };
    const bool inflated = tg_program_constant(builder->program, view) && tg_view_repeats(view) > MOST_REPEATS;
    return inflated ? tg_build_dense(builder, view) : *view;
}

void tg_build_product(tg_builder *builder, const tg_product_step *product, const tg_view *output)
{
    if (builder->status != TG_OK || is_empty(output))
        return;
    tg_product_step ready = *product;
    simplify_quantization(&ready.weights.info);
    ready.bias = unless_inflated(builder, &ready.bias);
    if (ready.primitive != TG_PRIM_MATMUL) {
        ready.weights = unless_inflated(builder, &ready.weights);
        advance_window(&ready.conv.window.y, 0, &ready.input, 1);
        advance_window(&ready.conv.window.x, 0, &ready.input, 2);
    }
    if (tg_view_is_present(&ready.bias))
        ready.bias = tg_build_reshape(builder, &ready.bias, 1, &output->info.shape[3]);
    if (tg_type_is_float(ready.input.info.type)) {
        build_float_product(builder, ready, output);
        return;
    }
    const tg_view target = is_sum_type(output->info.type) ? tg_stored_view(output) : *output;
    ready.bias = tg_stored_view(&ready.bias);
    const bool has_terms = !is_empty(&ready.input) && !is_empty(&ready.weights);
    bool one_step = has_terms && fits_one_step(builder->program, &ready, &target);
    if (has_terms && !one_step) {
        ready.bias = moderated_bias(builder, &ready, &target);
        one_step = fits_one_step(builder->program, &ready, &target);
    }
    if (one_step)
        build_step(builder, &ready, &target);
    else
        build_wide_product(builder, &ready, &target);
}

/* [M, K] as the image [1, M, 1, K], or as the weights [M, 1, 1, K]. */
static tg_view as_pixels(const tg_view *matrix, int32_t first_new_axis)
{
    const tg_view column = tg_view_insert_axis(matrix, 1, 1);
    return tg_view_insert_axis(&column, first_new_axis, 1);
}

void tg_build_fully_connected(tg_builder *builder, const tg_view *input, const tg_view *weights, const tg_view *bias,
                              tg_bounds bounds, const tg_view *output)
{
    const tg_view none = {0};
    const tg_product_step product = {.primitive = TG_PRIM_CONV,
                                     .conv = {.window = {TG_ONE_TAP, TG_ONE_TAP}, .groups = 1},
                                     .input = as_pixels(input, 0),
                                     .weights = as_pixels(weights, 1),
                                     .bias = bias ? *bias : none,
                                     .bounds = bounds};
    const tg_view image = as_pixels(output, 0);
    tg_build_product(builder, &product, &image);
}
