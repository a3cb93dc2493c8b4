/* Convolution, depthwise convolution and transposed convolution. The primitives are 2-D, so one axis gains a height
 * of 1, a third is gathered onto the channels, and a transposed convolution is an ordinary one for each phase. */
#include <string.h>

#include "ops/movement.h"
#include "ops/product.h"
#include "ops/window.h"

enum { INPUT, WEIGHTS, BIAS, OUTPUT_SIZE };

/* Each phase of a transposed convolution is a step of its own. */
enum { MAX_PHASES = 1 << 14 };

/* With channels last: input [N, sizes..., C] and weights [O, kernel..., C / groups]. */
typedef struct convolution {
    tg_view input, weights, bias;
    tg_windows windows;
    int64_t groups;
    tg_bounds bounds;
} convolution;

/* Reshapes weights. Constant ones that have to move do so now, so that they are still constant to the back end. */
static tg_view reshape_weights(tg_builder *builder, const tg_view *weights, int32_t rank, const int64_t *shape)
{
    tg_view result = tg_stored_view(weights);
    const char *from = tg_program_constant(builder->program, weights);
    if (!from || tg_view_reshape(&result, rank, shape, &result))
        return tg_build_reshape(builder, weights, rank, shape);

    const int64_t count = tg_tensor_elements(&weights->info), size = (int64_t)tg_type_size(weights->info.type);
    char *to = tg_build_memory(builder, (size_t)count, (size_t)size);
    for (int64_t i = 0; to && i < count; i++) {
        int64_t place = 0, rest = i;
        for (int32_t axis = weights->info.rank - 1; axis >= 0; rest /= weights->info.shape[axis--])
            place += rest % weights->info.shape[axis] * weights->stride[axis];
        memcpy(to + i * size, from + place * size, (size_t)size);
    }
    result = tg_build_constant(builder, &weights->info, to);
    return tg_build_reshape(builder, &result, rank, shape);
}

static void build_planar(tg_builder *builder, const convolution *conv, const tg_view *output)
{
    tg_product_step product = {.primitive = TG_PRIM_CONV,
                               .conv = {.window = tg_plane_window(&conv->windows), .groups = (int32_t)conv->groups},
                               .input = conv->input,
                               .weights = conv->weights,
                               .bias = conv->bias,
                               .bounds = conv->bounds};
    if (conv->groups > 1 && conv->weights.info.shape[3] == 1) {
        /* Each input channel is repeated for the output channels that read it. */
        const int64_t *shape = conv->input.info.shape, channels = output->info.shape[3];
        const tg_view repeated = tg_view_insert_axis(&conv->input, 4, channels / conv->groups);
        product.primitive = TG_PRIM_DEPTHWISE;
        product.conv.groups = 1;
        product.input = tg_build_reshape(builder, &repeated, 4, (int64_t[]){shape[0], shape[1], shape[2], channels});
    }
    tg_build_product(builder, &product, output);
}

/* [N, D, H, W, C] as [N * D', H, W, groups * KD * C / groups]. */
static tg_view gather_depth(tg_builder *builder, const convolution *conv, int64_t positions)
{
    tg_window_axis depth = conv->windows.axes[0];
    const int64_t *shape = conv->input.info.shape, skipped = tg_clamp(-(int64_t)depth.before, 0, shape[1]);
    const int64_t planes = shape[0] * positions;
    tg_view view = tg_view_slice(&conv->input, 1, skipped, shape[1] - skipped, 1);
    depth.before = (int32_t)tg_max(depth.before, 0);
    view = tg_build_taps(builder, &view, 1, &depth, positions, 0);
    view = tg_build_reshape(
        builder, &view, 7,
        (int64_t[]){shape[0], positions, depth.size, shape[2], shape[3], conv->groups, shape[4] / conv->groups});
    view = tg_view_move_axis(&view, 2, 5);
    return tg_build_reshape(builder, &view, 4,
                            (int64_t[]){planes, shape[2], shape[3], tg_saturating_multiply(shape[4], depth.size)});
}

static void build_volumetric(tg_builder *builder, const convolution *conv, const tg_view *output)
{
    const int64_t *kernel = conv->weights.info.shape, *shape = output->info.shape;
    const int64_t planes[] = {shape[0] * shape[1], shape[2], shape[3], shape[4]};
    const tg_view weights = tg_view_move_axis(&conv->weights, 1, 3);
    convolution planar = *conv;
    planar.input = gather_depth(builder, conv, shape[1]);
    planar.weights =
        reshape_weights(builder, &weights, 4, (int64_t[]){kernel[0], kernel[2], kernel[3], kernel[1] * kernel[4]});
    tg_view target;
    if (tg_view_reshape(output, 4, planes, &target)) {
        build_planar(builder, &planar, &target);
        return;
    }
    const tg_view whole = tg_build_tensor(builder, &output->info);
    target = tg_build_reshape(builder, &whole, 4, planes);
    build_planar(builder, &planar, &target);
    tg_build_copy(builder, &whole, output);
}

static void build_convolution(tg_builder *builder, convolution conv, const tg_view *output)
{
    if (conv.windows.count == 3) {
        build_volumetric(builder, &conv, output);
        return;
    }
    tg_view target = *output;
    if (conv.windows.count == 1) {
        conv.input = tg_view_insert_axis(&conv.input, 1, 1);
        conv.weights = tg_view_insert_axis(&conv.weights, 1, 1);
        target = tg_view_insert_axis(output, 1, 1);
    }
    build_planar(builder, &conv, &target);
}

static tg_status check_ranks(const tg_op_call *call, int32_t groups, tg_error *error)
{
    const int32_t rank = call->inputs[INPUT].rank;
    TG_TRY(tg_check_rank(&call->inputs[INPUT], 3, 2 + TG_MAX_SPATIAL_AXES, "the input", error));
    TG_TRY(tg_check_rank(&call->inputs[WEIGHTS], rank, rank, "the weights' tensor", error));
    TG_REQUIRE(groups >= 0, "the number of groups %" PRId32 " is negative", groups);
    return TG_OK;
}

static int64_t channels_of(const tg_tensor_info *info)
{
    return info->shape[tg_channel_axis(info)];
}

static tg_status check_groups(int64_t inputs, int64_t outputs, int64_t groups, int64_t inputs_per_group,
                              tg_error *error)
{
    TG_REQUIRE(inputs % groups == 0 && outputs % groups == 0,
               "%" PRId64 " input and %" PRId64 " output channels do not divide into %" PRId64 " groups", inputs,
               outputs, groups);
    TG_REQUIRE(inputs_per_group == inputs / groups,
               "the weights read %" PRId64 " channels, but the input has %" PRId64 " in each of %" PRId64 " groups",
               inputs_per_group, inputs / groups, groups);
    return TG_OK;
}

static tg_status place_windows(const tg_op_call *call, tg_windows *windows, tg_error *error)
{
    const tg_conv_params *p = call->params;
    const tg_tensor_info *weights = &call->inputs[WEIGHTS];
    const tg_window_params params = {p->stride, p->dilation, p->padding, p->padding_rule, TG_POOL_FLOOR};
    return tg_place_windows(&params, &call->inputs[INPUT], weights->shape + tg_first_spatial_axis(weights), windows,
                            error);
}

static tg_status check_depthwise(const tg_op_call *call, tg_error *error)
{
    const tg_conv_params *p = call->params;
    const tg_tensor_info *weights = &call->inputs[WEIGHTS];
    const int64_t inputs = channels_of(&call->inputs[INPUT]), outputs = channels_of(weights);
    TG_REQUIRE(weights->shape[0] == 1, "the weights have shape %s, but their first axis must have size 1",
               tg_shape_text(weights).text);
    TG_REQUIRE(p->groups == 0 || p->groups == inputs, "there are %" PRId32 " groups, but %" PRId64 " input channels",
               p->groups, inputs);
    TG_REQUIRE(inputs ? outputs % inputs == 0 : outputs == 0,
               "the weights' %" PRId64 " channels are not a multiple of the input's %" PRId64, outputs, inputs);
    return TG_OK;
}

static tg_status describe_conv(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_conv_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT], *weights = &call->inputs[WEIGHTS];
    TG_TRY(check_ranks(call, p->groups, error));
    const bool depthwise = call->kind == TG_OP_DEPTHWISE_CONV;
    const int32_t channel_axis = depthwise ? tg_channel_axis(weights) : 0;
    const int64_t channels = weights->shape[channel_axis];
    if (depthwise)
        TG_TRY(check_depthwise(call, error));
    else
        TG_TRY(check_groups(channels_of(x), channels, tg_max(p->groups, 1), channels_of(weights), error));

    tg_windows windows;
    TG_TRY(place_windows(call, &windows, error));
    TG_TRY(tg_check_product(call, channel_axis, channels, p->activation, outputs, error));
    tg_set_positions(&windows, outputs);
    outputs->shape[tg_channel_axis(outputs)] = channels;
    return TG_OK;
}

/* Exchanges the first axis and the last. */
static tg_view swap_channels(const tg_view *weights)
{
    const int32_t last = weights->info.rank - 1;
    const tg_view moved = tg_view_move_axis(weights, last, 0);
    return tg_view_move_axis(&moved, 1, last);
}

static void lower_conv(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_conv_params *p = call->params;
    convolution conv = {.input = tg_channels_last(&inputs[INPUT]),
                        .weights = tg_channels_last(&inputs[WEIGHTS]),
                        .bias = tg_optional_view(call, inputs, BIAS),
                        .groups = tg_max(p->groups, 1),
                        .bounds = tg_activation_bounds(p->activation, &outputs->info)};
    if (call->kind == TG_OP_DEPTHWISE_CONV) {
        conv.weights = swap_channels(&conv.weights);
        conv.groups = channels_of(&call->inputs[INPUT]);
    }
    place_windows(call, &conv.windows, NULL);
    const tg_view output = tg_build_channels_last(builder, &outputs->info);
    build_convolution(builder, conv, &output);
    *outputs = tg_in_layout(&output, outputs->info.layout);
}

/* The output's spatial sizes as they are asked for; 0 where they are not. */
static tg_status requested_sizes(const tg_op_call *call, int64_t channels, int64_t *sizes, tg_error *error)
{
    const tg_transposed_conv_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    tg_ints given = {x->rank - 2, {p->output_size[0], p->output_size[1], p->output_size[2]}};
    TG_TRY(tg_input_ints(call, OUTPUT_SIZE, "the output size", &given, error));
    const bool whole = given.count == x->rank;
    TG_REQUIRE(whole || given.count == x->rank - 2,
               "the output size has %" PRId32 " values, but must have %" PRId32 " or %" PRId32, given.count,
               x->rank - 2, x->rank);
    TG_REQUIRE(!whole || (given.values[0] == x->shape[0] && given.values[tg_channel_axis(x)] == channels),
               "the output size asks for batch %" PRId64 " and %" PRId64 " channels, but there are %" PRId64
               " and %" PRId64,
               given.values[0], given.values[tg_channel_axis(x)], x->shape[0], channels);
    for (int32_t i = 0; i < x->rank - 2; i++) {
        sizes[i] = given.values[whole ? tg_first_spatial_axis(x) + i : i];
        TG_REQUIRE(sizes[i] >= 0, "output size %" PRId64 " is negative", sizes[i]);
    }
    return TG_OK;
}

/* In these windows input i and tap t add to output i * stride + t * dilation - before. */
static tg_status place_transposed(const tg_op_call *call, int64_t channels, tg_windows *windows, tg_error *error)
{
    const tg_transposed_conv_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT], *weights = &call->inputs[WEIGHTS];
    const tg_window_params params = {p->stride, p->dilation, p->padding, p->padding_rule, TG_POOL_FLOOR};
    TG_TRY(tg_read_windows(&params, x, weights->shape + tg_first_spatial_axis(weights), windows, error));
    TG_TRY(requested_sizes(call, channels, windows->positions, error));
    int64_t phases = 1;
    for (int32_t i = 0; i < windows->count; i++) {
        tg_window_axis *axis = &windows->axes[i];
        const char *name = tg_spatial_axis_name(i, windows->count);
        const int64_t size = x->shape[tg_first_spatial_axis(x) + i],
                      spread = tg_saturating_multiply(size, axis->stride);
        TG_REQUIRE(p->output_padding[i] >= 0, "output padding %" PRId32 " along the %s is negative",
                   p->output_padding[i], name);
        TG_SUPPORT(spread <= TG_MAX_WINDOW_EXTENT, "an output %s of %" PRId64 " is above the limit of %d", name, spread,
                   TG_MAX_WINDOW_EXTENT);
        const int64_t full = spread - axis->stride + tg_window_extent(axis) + p->output_padding[i];
        int64_t *positions = &windows->positions[i];
        if (*positions == 0 && size > 0)
            *positions = p->padding_rule == TG_PADDING_GIVEN ? full - axis->before - axis->after : spread;
        TG_REQUIRE(*positions > 0 || size == 0, "padding of %" PRId32 " and %" PRId32 " leaves nothing of %s %" PRId64,
                   axis->before, axis->after, name, full);
        if (p->padding_rule != TG_PADDING_GIVEN)
            tg_split_padding(p->padding_rule, tg_min(full - *positions, INT32_MAX), axis);
        phases = tg_saturating_multiply(phases, tg_min(axis->stride, *positions));
    }
    TG_SUPPORT(phases <= MAX_PHASES, "the product of the strides, %" PRId64 ", is above the limit of %d", phases,
               MAX_PHASES);
    return TG_OK;
}

static tg_status describe_transposed(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_transposed_conv_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT], *weights = &call->inputs[WEIGHTS];
    TG_TRY(check_ranks(call, p->groups, error));
    const int64_t groups = tg_max(p->groups, 1);
    const int64_t channels = p->inputs_first ? tg_saturating_multiply(channels_of(weights), groups) : weights->shape[0];
    TG_REQUIRE(!p->inputs_first || weights->shape[0] == channels_of(x),
               "the weights read %" PRId64 " channels, but the input has %" PRId64, weights->shape[0], channels_of(x));
    TG_TRY(check_groups(channels_of(x), channels, groups,
                        p->inputs_first ? weights->shape[0] / groups : channels_of(weights), error));

    tg_windows windows;
    TG_TRY(place_transposed(call, channels, &windows, error));
    TG_TRY(tg_check_product(call, p->inputs_first ? tg_channel_axis(weights) : 0, channels, p->activation, outputs,
                            error));
    tg_set_positions(&windows, outputs);
    outputs->shape[tg_channel_axis(outputs)] = channels;
    return TG_OK;
}

/* [C, kernel..., O / groups] as [O, kernel..., C / groups]. */
static tg_view outputs_first(tg_builder *builder, const tg_view *weights, int64_t groups)
{
    const tg_view swapped = swap_channels(weights);
    if (groups == 1)
        return swapped;
    const int32_t last = weights->info.rank - 1;
    tg_tensor_info split = swapped.info, merged = swapped.info;
    split.shape[last] = groups;
    split.shape[last + 1] = merged.shape[last] /= groups;
    merged.shape[0] *= groups;
    tg_view view = tg_build_reshape(builder, &swapped, last + 2, split.shape);
    view = tg_view_move_axis(&view, last, 0);
    return reshape_weights(builder, &view, merged.rank, merged.shape);
}

static int32_t common_divisor(int32_t a, int32_t b)
{
    while (b) {
        const int32_t rest = a % b;
        a = b;
        b = rest;
    }
    return a;
}

/* Narrows one axis to the outputs `phase`, `phase + stride` and so on. The taps that reach them are evenly spaced, and
 * in reverse they are the kernel of an ordinary convolution with stride 1. False if there are none. */
static bool take_phase(convolution *conv, tg_view *output, int32_t index, int64_t phase)
{
    const tg_window_axis whole = conv->windows.axes[index];
    const int32_t axis = index + 1, divisor = common_divisor(whole.stride, whole.dilation);
    const int64_t spacing = whole.stride / divisor, place = phase + whole.before;
    *output =
        tg_view_slice(output, axis, phase, tg_divide_up(output->info.shape[axis] - phase, whole.stride), whole.stride);
    for (int64_t first = 0; first < tg_min(spacing, whole.size); first++) {
        if ((place - first * whole.dilation) % whole.stride != 0)
            continue;
        const int64_t taps = tg_divide_up(whole.size - first, spacing), last = first + (taps - 1) * spacing;
        conv->weights = tg_view_slice(&conv->weights, axis, last, taps, -spacing);
        conv->windows.axes[index] =
            (tg_window_axis){.size = (int32_t)taps,
                             .stride = 1,
                             .dilation = taps > 1 ? whole.dilation / divisor : 1,
                             .before = (int32_t)((last * whole.dilation - place) / whole.stride)};
        return true;
    }
    return false;
}

/* Outputs that no tap reaches hold the bias alone: a convolution of no channels. */
static void drop_terms(convolution *conv)
{
    const int32_t last = conv->input.info.rank - 1;
    conv->input = tg_view_slice(&conv->input, last, 0, 0, 1);
    conv->weights = tg_view_slice(&conv->weights, last, 0, 0, 1);
}

static void build_phases(tg_builder *builder, const convolution *conv, const tg_view *output)
{
    for (int64_t number = 0, rest = 0; builder->status == TG_OK; rest = ++number) {
        convolution part = *conv;
        tg_view cells = *output;
        for (int32_t i = conv->windows.count - 1; i >= 0; i--) {
            const int64_t phases = tg_min(conv->windows.axes[i].stride, conv->windows.positions[i]);
            if (!take_phase(&part, &cells, i, rest % phases))
                drop_terms(&part);
            rest /= phases;
        }
        if (rest > 0)
            break;
        build_convolution(builder, part, &cells);
    }
}

/* Whether the phases along an axis are better off as channels of one convolution, because alone they leave vectors
 * half empty. That costs a copy, except along the last axis if it needs no cropping. */
static bool should_join_phases(const tg_builder *builder, const convolution *conv, int32_t index)
{
    enum { LANES = 16, MOST_CHANNELS = 128 };
    const tg_window_axis *axis = &conv->windows.axes[index];
    const int64_t channels = conv->weights.info.shape[0];
    if (axis->stride == 1 || axis->dilation != 1 || conv->groups != 1 || channels * axis->stride > MOST_CHANNELS ||
        tg_tensor_elements(&conv->weights.info) == 0 || !tg_program_constant(builder->program, &conv->weights) ||
        (tg_view_is_present(&conv->bias) && !tg_program_constant(builder->program, &conv->bias)))
        return false;
    /* Shorter phases are filled up with zeros, which would turn an infinity beside their window into a NaN. */
    if (axis->size % axis->stride && tg_type_is_float(conv->input.info.type))
        return false;
    const int64_t apart = tg_round_up(channels, LANES) * axis->size;
    const int64_t joined = tg_round_up(channels * axis->stride, LANES) * tg_divide_up(axis->size, axis->stride);
    const bool crops = axis->before % axis->stride || conv->windows.positions[index] % axis->stride;
    return index == conv->windows.count - 1 && !crops ? joined <= apart : 4 * joined <= 3 * apart;
}

/* An array of 4-byte values, if there is one, `times` over. */
static const void *repeat_values(tg_builder *builder, const void *values, int64_t count, int64_t times)
{
    char *result = values ? tg_build_memory(builder, (size_t)(count * times), 4) : NULL;
    for (int64_t i = 0; result && i < times; i++)
        memcpy(result + i * count * 4, values, (size_t)count * 4);
    return result;
}

/* A constant [O, ...] as [phases * O, ...]. Index t of `axis` is then its old index t * phases + phase, or zero past
 * its end; with an `axis` of 0, all phases are alike. */
static tg_view stack_phases(tg_builder *builder, const tg_view *constant, int32_t axis, int64_t phases)
{
    const tg_tensor_info *old = &constant->info;
    const int64_t channels = old->shape[0], size = (int64_t)tg_type_size(old->type);
    tg_tensor_info info = *old;
    info.shape[0] *= phases;
    if (axis)
        info.shape[axis] = tg_divide_up(old->shape[axis], phases);
    if (old->quant.scales && old->quant.axis == 0) {
        info.quant.scales = repeat_values(builder, old->quant.scales, channels, phases);
        info.quant.zero_points = repeat_values(builder, old->quant.zero_points, channels, phases);
    }
    const char *from = tg_program_constant(builder->program, constant);
    const int64_t count = tg_tensor_elements(&info);
    char *to = tg_build_memory(builder, (size_t)count, (size_t)size);
    for (int64_t i = 0; builder->status == TG_OK && i < count; i++) {
        int64_t index[TG_MAX_RANK] = {0}, place = 0;
        for (int64_t k = info.rank - 1, rest = i; k >= 0; rest /= info.shape[k--])
            index[k] = rest % info.shape[k];
        if (axis)
            index[axis] = index[axis] * phases + index[0] / channels;
        index[0] %= channels;
        for (int32_t k = 0; k < info.rank; k++)
            place += index[k] * constant->stride[k];
        if (index[axis] < old->shape[axis])
            memcpy(to + i * size, from + place * size, (size_t)size);
        else if (!tg_type_is_float(info.type))
            tg_write_integer(info.type, to, i, tg_zero_point_at(old, old->quant.axis ? 0 : index[0]));
    }
    return tg_build_constant(builder, &info, to);
}

/* Returns the output, with channels last. It joins the phases of the axes from `index` down, for as long as that pays:
 * each leaves a transposed convolution with stride 1 on that axis, whose channels are then dealt out along it. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static tg_view build_transposed(tg_builder *builder, convolution conv, tg_tensor_info info, int32_t index)
{
    if (index < 0 || info.quant.scales || tg_tensor_elements(&info) == 0 || builder->status != TG_OK ||
        !should_join_phases(builder, &conv, index)) {
        const tg_view output = tg_build_tensor(builder, &info);
        build_phases(builder, &conv, &output);
        return output;
    }
    tg_window_axis *window = &conv.windows.axes[index];
    const int32_t axis = index + 1, last = info.rank - 1, phases = window->stride;
    const int64_t skipped = (window->before % phases + phases) % phases, wanted = info.shape[axis];
    const int64_t channels = info.shape[last];
    conv.weights = stack_phases(builder, &conv.weights, axis, phases);
    if (tg_view_is_present(&conv.bias)) {
        conv.bias = reshape_weights(builder, &conv.bias, 1, &channels);
        conv.bias = stack_phases(builder, &conv.bias, 0, phases);
    }
    *window = (tg_window_axis){.size = (int32_t)conv.weights.info.shape[axis],
                               .stride = 1,
                               .dilation = 1,
                               .before = (int32_t)((window->before - skipped) / phases)};
    tg_tensor_info joined = info, split = info;
    joined.shape[axis] = split.shape[axis] = conv.windows.positions[index] = tg_divide_up(wanted + skipped, phases);
    joined.shape[last] *= phases;
    split.shape[last] = phases;
    split.shape[last + 1] = channels;
    info.shape[axis] = joined.shape[axis] * phases;

    tg_view view = build_transposed(builder, conv, joined, index - 1);
    view = tg_build_reshape(builder, &view, info.rank + 1, split.shape);
    view = tg_view_move_axis(&view, last, axis + 1);
    view = tg_build_reshape(builder, &view, info.rank, info.shape);
    return tg_view_slice(&view, axis, skipped, wanted, 1);
}

static void lower_transposed(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_transposed_conv_params *p = call->params;
    convolution conv = {.input = tg_channels_last(&inputs[INPUT]),
                        .weights = tg_channels_last(&inputs[WEIGHTS]),
                        .bias = tg_optional_view(call, inputs, BIAS),
                        .groups = tg_max(p->groups, 1),
                        .bounds = tg_activation_bounds(p->activation, &outputs->info)};
    if (p->inputs_first)
        conv.weights = outputs_first(builder, &conv.weights, conv.groups);
    place_transposed(call, channels_of(&outputs->info), &conv.windows, NULL);
    conv.input = tg_build_unit_stride(builder, &conv.input);
    const tg_view described = tg_view_dense(&outputs->info, 0);
    const tg_view output = build_transposed(builder, conv, tg_channels_last(&described).info, conv.windows.count - 1);
    *outputs = tg_in_layout(&output, outputs->info.layout);
}

#define WINDOW_FIELDS(params)                                                                     \
    TG_INT_FIELD(params, stride), TG_INT_FIELD(params, dilation), TG_INT_FIELD(params, padding),  \
        TG_ENUM_FIELD(params, padding_rule, tg_padding_rule_names), TG_INT_FIELD(params, groups), \
        TG_FLOAT_FIELD(params, activation)

static const tg_param_info conv_fields[] = {WINDOW_FIELDS(tg_conv_params), {0}};
static const tg_param_info transposed_fields[] = {WINDOW_FIELDS(tg_transposed_conv_params),
                                                  TG_INT_FIELD(tg_transposed_conv_params, output_padding),
                                                  TG_INT_FIELD(tg_transposed_conv_params, output_size),
                                                  TG_BOOL_FIELD(tg_transposed_conv_params, inputs_first),
                                                  {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_CONV, "conv", TG_REAL_WORDS, TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_conv_params, conv_fields)},
     .describe = describe_conv,
     .lower = lower_conv},
    {.info = {TG_OP_DEPTHWISE_CONV, "depthwise_conv", TG_REAL_WORDS, TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_conv_params, conv_fields)},
     .describe = describe_conv,
     .lower = lower_conv},
    {.info = {TG_OP_TRANSPOSED_CONV, "transposed_conv", TG_REAL_WORDS, TG_INPUTS(2, 4), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_transposed_conv_params, transposed_fields)},
     .value_inputs = TG_INPUT_BIT(OUTPUT_SIZE),
     .describe = describe_transposed,
     .lower = lower_transposed},
};

const tg_op_family tg_convolution_ops = {ops, TG_COUNT(ops)};
