/* Softmax and the normalizations. */
#include "ops/functions.h"
#include "ops/movement.h"

enum { INPUT, SCALE, SHIFT };
enum { MEAN = 1, VARIANCE, BATCH_SCALE, BATCH_SHIFT };

/* A local response is summed tap by tap. */
enum { MAX_RESPONSE_WINDOW = 1 << 12 };

/* `axis`, and with `onward` all later axes. */
static uint32_t axes_from(int32_t axis, int32_t rank, bool onward)
{
    const uint32_t first = 1U << tg_axis_from_start(axis, rank);
    return onward ? (1U << rank) - first : first;
}

static tg_status describe_along(const tg_op_call *call, int32_t axis, tg_tensor_info *output, tg_error *error)
{
    TG_TRY(tg_check_class(&call->inputs[INPUT], TG_REALS, "the input", error));
    TG_TRY(tg_check_axis(axis, call->inputs[INPUT].rank, &axis, error));
    return tg_describe_like(&call->inputs[INPUT], output, error);
}

static tg_status check_epsilon(float epsilon, tg_error *error)
{
    TG_REQUIRE(epsilon >= 0 && epsilon < INFINITY, "epsilon %g is negative or not finite", epsilon);
    return TG_OK;
}

static tg_status describe_softmax(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_softmax_params *p = call->params;
    const bool logarithm = call->kind == TG_OP_LOG_SOFTMAX;
    TG_REQUIRE(isfinite(p->beta), "beta %g is not finite", p->beta);
    tg_suggest_range(&call->inputs[INPUT], logarithm ? -16 : 0, logarithm ? 16 : 1, outputs);
    return describe_along(call, p->axis, outputs, error);
}

static void lower_softmax(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_softmax_params *p = call->params;
    const tg_normalize_step step = {
        .function = call->kind == TG_OP_SOFTMAX ? TG_NORMALIZE_SOFTMAX : TG_NORMALIZE_LOG_SOFTMAX, .beta = p->beta};
    *outputs = tg_build_normalize(builder, inputs, axes_from(p->axis, inputs->info.rank, p->flatten), step, NULL, NULL,
                                  &outputs->info);
}

/* A vector is all channels, whatever its layout. */
static int32_t channel_axis_of(const tg_tensor_info *info)
{
    return info->rank > 1 ? tg_channel_axis(info) : 0;
}

/* Checks that each further input has one value, or one for each channel or for each of `groups`. */
static tg_status describe_by_channel(const tg_op_call *call, int32_t least_rank, int64_t groups, tg_tensor_info *output,
                                     tg_error *error)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_TRY(tg_check_rank(x, least_rank, TG_MAX_RANK - 1, "the input", error));
    const int64_t channels = x->shape[channel_axis_of(x)];
    for (int32_t i = 1; i < call->input_count; i++) {
        if (!tg_has_input(call, i))
            continue;
        const int64_t count = tg_tensor_elements(&call->inputs[i]);
        TG_TRY(tg_check_class(&call->inputs[i], TG_ANY_REALS, "a scale, shift or statistic", error));
        TG_REQUIRE(count == 1 || count == channels || count == groups,
                   "input %" PRId32 " has shape %s, but there are %" PRId64 " channels", i,
                   tg_shape_text(&call->inputs[i]).text, channels);
    }
    return describe_along(call, 0, output, error);
}

/* Values for each channel, as F32 that broadcasts along `axis` of a tensor of `rank`. Absent ones are `usual`. */
static tg_view along_channels(tg_builder *builder, const tg_view *values, int32_t axis, int32_t rank, float usual)
{
    if (!tg_view_is_present(values))
        return tg_build_filled(builder, &(tg_tensor_info){.type = TG_F32}, usual);
    const tg_view floats = tg_build_f32(builder, values);
    const int64_t shape[TG_MAX_RANK] = {tg_tensor_elements(&values->info), 1, 1, 1, 1, 1, 1, 1};
    return tg_build_reshape(builder, &floats, rank - axis, shape);
}

static int32_t load_channels(tg_map_builder *map, const tg_op_call *call, const tg_view *inputs, int32_t index,
                             float usual)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    const tg_view given = tg_optional_view(call, inputs, index);
    const tg_view values = along_channels(map->builder, &given, channel_axis_of(x), x->rank, usual);
    return tg_map_load(map, &values, TG_F32);
}

static int32_t load_deviations(tg_map_builder *map, const tg_op_call *call, const tg_view *inputs)
{
    const int32_t x = tg_map_load_real(map, &inputs[INPUT]);
    return tg_map_binary(map, TG_MAP_SUBTRACT, x, load_channels(map, call, inputs, MEAN, 0));
}

static tg_status describe_batch_norm(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_batch_norm_params *p = call->params;
    TG_TRY(check_epsilon(p->epsilon, error));
    TG_TRY(tg_check_activation(p->activation, error));
    return describe_by_channel(call, 1, 1, outputs, error);
}

static void lower_batch_norm(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_batch_norm_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    const int32_t axis = channel_axis_of(x);
    tg_map_builder map = {.builder = builder};
    const int32_t variance = tg_map_with(&map, TG_MAP_ADD, load_channels(&map, call, inputs, VARIANCE, 1), p->epsilon);
    const int32_t scale = load_channels(&map, call, inputs, BATCH_SCALE, 1);
    tg_view factors = {
        .info = {.type = TG_F32, .rank = x->rank - axis, .shape = {x->shape[axis], 1, 1, 1, 1, 1, 1, 1}}};
    tg_map_finish(&map, tg_map_binary(&map, TG_MAP_DIVIDE, scale, tg_map_unary(&map, TG_MAP_SQRT, variance)), &factors);

    map = (tg_map_builder){.builder = builder};
    const int32_t deviation = load_deviations(&map, call, inputs), factor = tg_map_load(&map, &factors, TG_F32);
    const int32_t real =
        tg_map_ternary(&map, TG_MAP_FMA, deviation, factor, load_channels(&map, call, inputs, BATCH_SHIFT, 0));
    tg_map_finish_centred(&map, tg_map_scale(&map, real, 1 / tg_scale_at(&outputs->info, 0)),
                          tg_activation_bounds(p->activation, &outputs->info), outputs);
}

static tg_status describe_planar_yuv(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    return describe_by_channel(call, 1, 1, outputs, error);
}

static void lower_planar_yuv(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_map_builder map = {.builder = builder};
    const int32_t deviation = load_deviations(&map, call, inputs);
    tg_map_finish(&map, tg_map_binary(&map, TG_MAP_DIVIDE, deviation, load_channels(&map, call, inputs, 2, 1)),
                  outputs);
}

static tg_status describe_instance_norm(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    TG_TRY(check_epsilon(((const tg_instance_norm_params *)call->params)->epsilon, error));
    return describe_by_channel(call, 3, 1, outputs, error);
}

static tg_status describe_group_norm(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_group_norm_params *p = call->params;
    TG_TRY(check_epsilon(p->epsilon, error));
    TG_TRY(describe_by_channel(call, 2, p->groups, outputs, error));
    const int64_t channels = outputs->shape[tg_channel_axis(outputs)];
    TG_REQUIRE(p->groups > 0 && channels % p->groups == 0, "%" PRId64 " channels do not divide into %" PRId32 " groups",
               channels, p->groups);
    return TG_OK;
}

/* Splits the channels into [groups, channels / groups], and normalizes over all but the batch and the groups. */
static void build_groups(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, int64_t groups,
                         const tg_instance_norm_params *p, tg_view *output)
{
    const tg_tensor_info info = output->info;
    const int32_t axis = tg_channel_axis(&info), rank = info.rank + 1;
    const tg_view input = tg_view_split_axis(&inputs[INPUT], axis, info.shape[axis] / groups);

    tg_view affine[2] = {0};
    for (int32_t i = 0; i < 2; i++) {
        const tg_view given = tg_optional_view(call, inputs, SCALE + i);
        const float usual = i == 0 ? p->gamma : p->beta;
        if (!tg_view_is_present(&given) && usual == (i == 0 ? 1.0F : 0.0F))
            continue;
        affine[i] = along_channels(builder, &given, axis, rank, usual);
        if (tg_tensor_elements(&affine[i].info) > groups)
            affine[i] = tg_build_reshape(builder, &affine[i], rank - axis,
                                         (int64_t[]){groups, input.info.shape[axis + 1], 1, 1, 1, 1, 1, 1});
    }
    const tg_normalize_step step = {.function = TG_NORMALIZE_LAYER, .epsilon = p->epsilon};
    const uint32_t axes = axes_from(1, rank, true) & ~(1U << axis);
    const tg_view result = tg_build_normalize(builder, &input, axes, step, &affine[0], &affine[1], &info);
    *output = tg_build_reshape(builder, &result, info.rank, info.shape);
}

static void lower_instance_norm(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    build_groups(builder, call, inputs, inputs->info.shape[tg_channel_axis(&inputs->info)], call->params, outputs);
}

static void lower_group_norm(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_group_norm_params *p = call->params;
    build_groups(builder, call, inputs, p->groups, &(tg_instance_norm_params){p->epsilon, 1, 0}, outputs);
}

static tg_status describe_layer_norm(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_layer_norm_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_TRY(check_epsilon(p->epsilon, error));
    TG_TRY(describe_along(call, p->axis, outputs, error));
    for (int32_t i = SCALE; i <= SHIFT; i++) {
        if (!tg_has_input(call, i))
            continue;
        const char *what = i == SCALE ? "the scale" : "the shift";
        TG_TRY(tg_check_class(&call->inputs[i], TG_ANY_REALS, what, error));
        TG_TRY(tg_check_broadcasts_to(&call->inputs[i], x, what, error));
    }
    for (int32_t i = 1; i < call->output_count; i++) {
        outputs[i] = tg_retyped(x, TG_F32);
        for (int32_t axis = tg_axis_from_start(p->axis, x->rank); axis < x->rank; axis++)
            outputs[i].shape[axis] = 1;
        TG_REQUIRE(tg_tensor_elements(x) > 0 || tg_tensor_elements(&outputs[i]) == 0,
                   "the empty rows of shape %s have no mean", tg_shape_text(x).text);
    }
    return TG_OK;
}

/* The mean of each row and, where `count` is 2, the inverse of its standard deviation. */
static void build_statistics(tg_builder *builder, const tg_view *input, uint32_t axes, float epsilon, int32_t count,
                             tg_view *outputs)
{
    const int64_t length = tg_tensor_elements(&input->info) / tg_tensor_elements(&outputs->info);
    const float share = 1 / (float)length;
    outputs[0] =
        tg_build_reduce(builder, input, axes, TG_REDUCE_SUM, tg_scale_at(&input->info, 0) * share, &outputs->info);
    if (count < 2)
        return;
    tg_map_builder map = {.builder = builder};
    tg_view deviations = {.info = tg_retyped(&input->info, TG_F32)};
    const int32_t x = tg_map_load_real(&map, input);
    tg_map_finish(&map, tg_map_binary(&map, TG_MAP_SUBTRACT, x, tg_map_load(&map, outputs, TG_F32)), &deviations);
    const tg_view variance =
        tg_build_reduce(builder, &deviations, axes, TG_REDUCE_SUM_OF_SQUARES, share, &outputs->info);

    map = (tg_map_builder){.builder = builder};
    const int32_t padded = tg_map_with(&map, TG_MAP_ADD, tg_map_load(&map, &variance, TG_F32), epsilon);
    tg_map_finish(&map, tg_map_reciprocal(&map, tg_map_unary(&map, TG_MAP_SQRT, padded)), &outputs[1]);
}

static void lower_layer_norm(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_layer_norm_params *p = call->params;
    const uint32_t axes = axes_from(p->axis, inputs->info.rank, true);
    const tg_view scale = tg_optional_view(call, inputs, SCALE), shift = tg_optional_view(call, inputs, SHIFT);
    const tg_normalize_step step = {.function = call->kind == TG_OP_LAYER_NORM ? TG_NORMALIZE_LAYER : TG_NORMALIZE_RMS,
                                    .epsilon = p->epsilon};
    *outputs = tg_build_normalize(builder, inputs, axes, step, &scale, &shift, &outputs->info);
    if (call->output_count > 1)
        build_statistics(builder, inputs, axes, p->epsilon, call->output_count - 1, outputs + 1);
}

static tg_status read_axes(const tg_op_call *call, uint32_t *mask, tg_error *error)
{
    const tg_mean_stddev_norm_params *p = call->params;
    return tg_check_axes(p->axes.count ? &p->axes : &(tg_ints){1, {-1}}, call->inputs[INPUT].rank, mask, error);
}

static tg_status describe_mean_stddev(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    uint32_t axes;
    TG_TRY(check_epsilon(((const tg_mean_stddev_norm_params *)call->params)->epsilon, error));
    TG_TRY(read_axes(call, &axes, error));
    return describe_along(call, 0, outputs, error);
}

static void lower_mean_stddev(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_mean_stddev_norm_params *p = call->params;
    const tg_normalize_step step = {.function = TG_NORMALIZE_LAYER, .epsilon = p->epsilon};
    uint32_t axes;
    read_axes(call, &axes, NULL);
    *outputs = tg_build_normalize(builder, inputs, axes, step, NULL, NULL, &outputs->info);
}

static tg_status describe_l2_norm(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_l2_norm_params *p = call->params;
    TG_TRY(check_epsilon(p->epsilon, error));
    tg_suggest_range(&call->inputs[INPUT], -1, 2, outputs);
    return describe_along(call, p->axis, outputs, error);
}

static void lower_l2_norm(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_l2_norm_params *p = call->params;
    const tg_normalize_step step = {.function = TG_NORMALIZE_L2, .epsilon = p->epsilon};
    *outputs = tg_build_normalize(builder, inputs, axes_from(p->axis, inputs->info.rank, false), step, NULL, NULL,
                                  &outputs->info);
}

static tg_status describe_local_response(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_local_response_norm_params *p = call->params;
    TG_TRY(describe_along(call, p->axis, outputs, error));
    TG_REQUIRE(p->size > 0, "the window's size %" PRId32 " is not positive", p->size);
    TG_SUPPORT(p->size <= MAX_RESPONSE_WINDOW, "a window of %" PRId32 " is above the limit of %d", p->size,
               MAX_RESPONSE_WINDOW);
    TG_REQUIRE(!p->square || tg_axis_from_start(p->axis, outputs->rank) + 1 < outputs->rank,
               "a square window needs an axis after axis %" PRId32, p->axis);
    return TG_OK;
}

/* Sums a window along one axis, by adding shifted views. That is as fast along the innermost axis as along any. */
static tg_view build_window_sums(tg_builder *builder, const tg_view *input, int32_t axis, int32_t size)
{
    const int64_t length = input->info.shape[axis];
    const int64_t before = tg_min((size - 1) / 2, length - 1), after = tg_min(size / 2, length - 1);
    const tg_view padded = tg_build_padded(builder, input, axis, before, after, 0);
    tg_view sums = tg_view_slice(&padded, axis, 0, length, 1);
    for (int64_t tap = 1; tap <= before + after && builder->status == TG_OK;) {
        tg_map_builder map = {.builder = builder};
        int32_t sum = tg_map_load(&map, &sums, TG_F32);
        for (; tap <= before + after && map.input_count < TG_MAP_MAX_INPUTS; tap++) {
            const tg_view shifted = tg_view_slice(&padded, axis, tap, length, 1);
            sum = tg_map_binary(&map, TG_MAP_ADD, sum, tg_map_load(&map, &shifted, TG_F32));
        }
        tg_map_finish(&map, sum, &sums);
    }
    return sums;
}

/* The two usual exponents need only roots. */
static int32_t raise_response(tg_map_builder *map, int32_t base, float beta)
{
    if (beta != 0.5F && beta != 0.75F)
        return tg_map_raise(map, base, beta);
    const int32_t root = tg_map_unary(map, TG_MAP_SQRT, base);
    return beta == 0.5F ? root : tg_map_binary(map, TG_MAP_MULTIPLY, root, tg_map_unary(map, TG_MAP_SQRT, root));
}

static void lower_local_response(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_local_response_norm_params *p = call->params;
    const int32_t axis = tg_axis_from_start(p->axis, inputs->info.rank);
    tg_map_builder map = {.builder = builder};
    tg_view sums = {.info = tg_retyped(&inputs->info, TG_F32)};
    tg_map_finish(&map, tg_map_raise(&map, tg_map_load_real(&map, inputs), 2), &sums);
    for (int32_t i = 0; i <= p->square; i++)
        sums = build_window_sums(builder, &sums, axis + i, p->size);

    map = (tg_map_builder){.builder = builder};
    const int32_t x = tg_map_load_real(&map, inputs);
    const int32_t base =
        tg_map_with(&map, TG_MAP_ADD, tg_map_scale(&map, tg_map_load(&map, &sums, TG_F32), p->alpha), p->bias);
    tg_map_finish(&map, tg_map_binary(&map, TG_MAP_DIVIDE, x, raise_response(&map, base, p->beta)), outputs);
}

static const tg_param_info softmax_fields[] = {TG_INT_FIELD(tg_softmax_params, axis),
                                               TG_FLOAT_FIELD(tg_softmax_params, beta),
                                               TG_BOOL_FIELD(tg_softmax_params, flatten),
                                               {0}};
static const tg_param_info batch_norm_fields[] = {
    TG_FLOAT_FIELD(tg_batch_norm_params, epsilon), TG_FLOAT_FIELD(tg_batch_norm_params, activation), {0}};
static const tg_param_info instance_norm_fields[] = {TG_FLOAT_FIELD(tg_instance_norm_params, epsilon),
                                                     TG_FLOAT_FIELD(tg_instance_norm_params, gamma),
                                                     TG_FLOAT_FIELD(tg_instance_norm_params, beta),
                                                     {0}};
static const tg_param_info group_norm_fields[] = {
    TG_FLOAT_FIELD(tg_group_norm_params, epsilon), TG_INT_FIELD(tg_group_norm_params, groups), {0}};
static const tg_param_info layer_norm_fields[] = {
    TG_INT_FIELD(tg_layer_norm_params, axis), TG_FLOAT_FIELD(tg_layer_norm_params, epsilon), {0}};
static const tg_param_info mean_stddev_fields[] = {
    TG_FLOAT_FIELD(tg_mean_stddev_norm_params, epsilon), TG_INTS_FIELD(tg_mean_stddev_norm_params, axes), {0}};
static const tg_param_info l2_norm_fields[] = {
    TG_INT_FIELD(tg_l2_norm_params, axis), TG_FLOAT_FIELD(tg_l2_norm_params, epsilon), {0}};
static const tg_param_info local_response_fields[] = {TG_INT_FIELD(tg_local_response_norm_params, axis),
                                                      TG_INT_FIELD(tg_local_response_norm_params, size),
                                                      TG_FLOAT_FIELD(tg_local_response_norm_params, bias),
                                                      TG_FLOAT_FIELD(tg_local_response_norm_params, alpha),
                                                      TG_FLOAT_FIELD(tg_local_response_norm_params, beta),
                                                      TG_BOOL_FIELD(tg_local_response_norm_params, square),
                                                      {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_SOFTMAX, "softmax", TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_softmax_params, softmax_fields), .defaults = &tg_softmax_defaults},
     .describe = describe_softmax,
     .lower = lower_softmax},
    {.info = {TG_OP_LOG_SOFTMAX, "log_softmax", TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_softmax_params, softmax_fields), .defaults = &tg_softmax_defaults},
     .describe = describe_softmax,
     .lower = lower_softmax},
    {.info = {TG_OP_BATCH_NORM, "batch_norm", TG_REAL_WORDS, TG_INPUTS(3, 5), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_batch_norm_params, batch_norm_fields), .defaults = &tg_batch_norm_defaults},
     .describe = describe_batch_norm,
     .lower = lower_batch_norm},
    {.info = {TG_OP_PLANAR_YUV_NORM, "planar_yuv_norm", TG_REAL_WORDS, TG_INPUTS(3, 3), TG_OUTPUTS(1, 1)},
     .describe = describe_planar_yuv,
     .lower = lower_planar_yuv},
    {.info = {TG_OP_INSTANCE_NORM, "instance_norm", TG_REAL_WORDS, TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_instance_norm_params, instance_norm_fields), .defaults = &tg_instance_norm_defaults},
     .describe = describe_instance_norm,
     .lower = lower_instance_norm},
    {.info = {TG_OP_GROUP_NORM, "group_norm", TG_REAL_WORDS, TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_group_norm_params, group_norm_fields), .defaults = &tg_group_norm_defaults},
     .describe = describe_group_norm,
     .lower = lower_group_norm},
    {.info = {TG_OP_LAYER_NORM, "layer_norm", TG_REAL_WORDS, TG_INPUTS(1, 3), TG_OUTPUTS(1, 3),
              TG_PARAMS(tg_layer_norm_params, layer_norm_fields), .defaults = &tg_layer_norm_defaults},
     .describe = describe_layer_norm,
     .lower = lower_layer_norm},
    {.info = {TG_OP_RMS_NORM, "rms_norm", TG_REAL_WORDS, TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_layer_norm_params, layer_norm_fields), .defaults = &tg_layer_norm_defaults},
     .describe = describe_layer_norm,
     .lower = lower_layer_norm},
    {.info = {TG_OP_MEAN_STDDEV_NORM, "mean_stddev_norm", TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_mean_stddev_norm_params, mean_stddev_fields), .defaults = &tg_mean_stddev_norm_defaults},
     .describe = describe_mean_stddev,
     .lower = lower_mean_stddev},
    {.info = {TG_OP_L2_NORM, "l2_norm", TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_l2_norm_params, l2_norm_fields), .defaults = &tg_l2_norm_defaults},
     .describe = describe_l2_norm,
     .lower = lower_l2_norm},
    {.info = {TG_OP_LOCAL_RESPONSE_NORM, "local_response_norm", TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_local_response_norm_params, local_response_fields),
              .defaults = &tg_local_response_norm_defaults},
     .describe = describe_local_response,
     .lower = lower_local_response},
};

const tg_op_family tg_normalization_ops = {ops, TG_COUNT(ops)};
