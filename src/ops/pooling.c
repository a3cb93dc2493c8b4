/* Pooling, the indices of its maxima, and unpooling. */
#include <float.h>

#include "ops/functions.h"
#include "ops/movement.h"
#include "ops/window.h"

enum { VALUES, INDICES, OUTPUT_SHAPE };

/* Indices come from a table with an entry for each tap of the window. */
enum { MAX_INDEXED_TAPS = 1 << 24 };

static tg_window_params window_params(const tg_pool_params *p)
{
    return (tg_window_params){p->stride, p->dilation, p->padding, p->padding_rule, p->rounding};
}

static tg_status check_window_rank(const tg_pool_params *p, const tg_tensor_info *input, tg_error *error)
{
    TG_TRY(tg_check_rank(input, 3, 2 + TG_MAX_SPATIAL_AXES, "the input", error));
    for (int32_t i = input->rank - 2; i < TG_MAX_SPATIAL_AXES && !p->global; i++)
        TG_REQUIRE((uint32_t)p->window[i] <= 1,
                   "a window of %" PRId32 " is given for spatial axis %" PRId32 ", which an input of shape %s lacks",
                   p->window[i], i, tg_shape_text(input).text);
    return TG_OK;
}

static tg_status place_windows(const tg_pool_params *p, const tg_tensor_info *input, tg_windows *windows,
                               tg_error *error)
{
    static const tg_pool_params plain = {0};
    const tg_window_params params = window_params(p->global ? &plain : p);
    const int64_t sizes[] = {p->window[0], p->window[1], p->window[2]};
    return tg_place_windows(&params, input, p->global ? input->shape + tg_first_spatial_axis(input) : sizes, windows,
                            error);
}

static int64_t count_taps(const tg_windows *windows)
{
    int64_t taps = 1;
    for (int32_t i = 0; i < windows->count; i++)
        taps = tg_saturating_multiply(taps, windows->axes[i].size);
    return taps;
}

/* As bits, for a channels-last view. */
static uint32_t spatial_axes(const tg_windows *windows)
{
    return ((1U << windows->count) - 1) << 1;
}

static tg_status check_indexed_taps(const tg_windows *windows, tg_error *error)
{
    TG_SUPPORT(count_taps(windows) <= MAX_INDEXED_TAPS,
               "indices into a window of %" PRId64 " cells are above the limit of %d", count_taps(windows),
               MAX_INDEXED_TAPS);
    return TG_OK;
}

static tg_status describe_pool(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_pool_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[0];
    const bool is_small_integer = tg_class_of(x) == TG_INTEGERS && tg_type_size(x->type) <= 2;
    if (!is_small_integer)
        TG_TRY(tg_check_class(x, TG_REALS, "the input", error));
    TG_TRY(check_window_rank(p, x, error));
    TG_TRY(tg_check_activation(p->activation, error));
    TG_REQUIRE(p->power >= 0 && p->power < INFINITY, "power %g is negative or not finite", p->power);
    tg_windows windows;
    TG_TRY(place_windows(p, x, &windows, error));
    TG_TRY(tg_describe_like(x, &outputs[VALUES], error));
    tg_set_positions(&windows, &outputs[VALUES]);
    if (call->output_count == 1)
        return TG_OK;

    TG_REQUIRE(p->method == TG_POOL_MAX, "only a max pool has indices as a second output");
    TG_TRY(check_indexed_taps(&windows, error));
    const int64_t counted = p->index == TG_INDEX_IN_WINDOW ? count_taps(&windows)
                            : p->index == TG_INDEX_IN_ITEM ? tg_tensor_elements(x) / tg_max(x->shape[0], 1)
                                                           : tg_tensor_elements(x);
    return tg_describe_indices(&outputs[VALUES], counted - 1, &outputs[INDICES], error);
}

static void build_step(tg_builder *builder, const tg_view *input, tg_pool_step pool, tg_bounds bounds,
                       const tg_view *output)
{
    tg_view operands[] = {tg_build_for_scanning(builder, input), *output};
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_POOL,
                                      .operands = operands,
                                      .input_count = 1,
                                      .output_count = 1,
                                      .bounds = bounds,
                                      .pool = pool});
}

static bool covers_input(const tg_windows *windows, const tg_view *input)
{
    for (int32_t i = 0; i < windows->count; i++) {
        const tg_window_axis *axis = &windows->axes[i];
        if (windows->positions[i] != 1 || axis->size != input->info.shape[1 + i] || axis->before || axis->dilation > 1)
            return false;
    }
    return true;
}

/* Whether one running sum of a window would lose digits that matter. */
static bool would_drift(const tg_view *input, tg_pool_function function, int64_t taps)
{
    return tg_type_is_float(input->info.type) && function != TG_POOL_LARGEST && taps > 1024;
}

/* Pools all of each channel of floats by a reduction, which sums in blocks. */
static void build_whole(tg_builder *builder, const tg_view *input, const tg_windows *windows, tg_pool_function function,
                        tg_bounds bounds, const tg_view *output)
{
    const bool roots = function != TG_POOL_MEAN;
    const float factor = function == TG_POOL_ROOT_OF_SUM ? 1 : 1 / (float)count_taps(windows);
    const tg_view sums =
        tg_build_reduce(builder, input, spatial_axes(windows), roots ? TG_REDUCE_SUM_OF_SQUARES : TG_REDUCE_SUM, factor,
                        &(tg_tensor_info){.type = TG_F32});
    tg_map_builder map = {.builder = builder};
    const int32_t sum = tg_map_load(&map, &sums, TG_F32);
    tg_map_store(&map, roots ? tg_map_unary(&map, TG_MAP_SQRT, sum) : sum, bounds, output);
}

/* A large window of floats is taken along its rows, and then down. */
static void build_plane(tg_builder *builder, tg_view input, tg_pool_step pool, tg_bounds bounds, const tg_view *output)
{
    const tg_window window = pool.window;
    if (window.y.size > 1 && window.x.size > 1 &&
        would_drift(&input, pool.function, (int64_t)window.y.size * window.x.size)) {
        tg_tensor_info info = tg_retyped(&input.info, TG_F32);
        info.shape[2] = output->info.shape[2];
        const tg_view across = tg_build_tensor(builder, &info);
        pool.window.y = TG_ONE_TAP;
        build_step(builder, &input, pool, TG_UNBOUNDED, &across);
        input = across;
        pool.window = (tg_window){.y = window.y, .x = TG_ONE_TAP};
    }
    build_step(builder, &input, pool, bounds, output);
}

/* Every function is separable, and so is the number of cells: the planes are pooled first, and then the depth. */
static void build_volumetric(tg_builder *builder, const tg_view *input, const tg_windows *windows, tg_pool_step pool,
                             tg_bounds bounds, const tg_view *output)
{
    const int64_t *in = input->info.shape, *out = output->info.shape;
    const tg_view planes = tg_build_reshape(builder, input, 4, (int64_t[]){in[0] * in[1], in[2], in[3], in[4]});
    tg_tensor_info info = pool.function == TG_POOL_LARGEST ? input->info : tg_retyped(&input->info, TG_F32);
    info = tg_shaped(info, 4, (int64_t[]){in[0] * in[1], out[2], out[3], out[4]});
    const tg_view pooled = tg_build_tensor(builder, &info);
    build_plane(builder, planes, pool, TG_UNBOUNDED, &pooled);

    const tg_view stack = tg_build_reshape(builder, &pooled, 4, (int64_t[]){in[0], in[1], out[2], out[3] * out[4]});
    const tg_view target = tg_build_reshape(builder, output, 4, (int64_t[]){out[0], out[1], out[2], out[3] * out[4]});
    pool.window = (tg_window){.y = windows->axes[0], .x = TG_ONE_TAP};
    build_step(builder, &stack, pool, bounds, &target);
}

/* Pools a channels-last view into a dense one. */
static void build_pool(tg_builder *builder, const tg_view *input, const tg_windows *windows, tg_pool_step pool,
                       tg_bounds bounds, const tg_view *output)
{
    pool.window = tg_plane_window(windows);
    if (covers_input(windows, input) && would_drift(input, pool.function, count_taps(windows))) {
        build_whole(builder, input, windows, pool.function, bounds, output);
    } else if (windows->count == 3) {
        build_volumetric(builder, input, windows, pool, bounds, output);
    } else if (windows->count == 2) {
        build_plane(builder, *input, pool, bounds, output);
    } else {
        const tg_view row = tg_view_insert_axis(input, 1, 1), target = tg_view_insert_axis(output, 1, 1);
        build_step(builder, &row, pool, bounds, &target);
    }
}

/* The sum of the powers is their mean, with all that lies outside the input counted, times the window's cells. */
static void build_norm(tg_builder *builder, const tg_view *input, tg_windows windows, float power, tg_bounds bounds,
                       const tg_view *output)
{
    tg_map_builder map = {.builder = builder};
    tg_view powers = {.info = tg_retyped(&input->info, TG_F32)};
    tg_map_finish(&map, tg_map_raise(&map, tg_map_unary(&map, TG_MAP_ABS, tg_map_load_real(&map, input)), power),
                  &powers);
    for (int32_t i = 0; i < windows.count; i++)
        windows.axes[i].after = (int32_t)tg_min((int64_t)windows.axes[i].after + windows.axes[i].stride, INT32_MAX);
    const tg_tensor_info info = tg_retyped(&output->info, TG_F32);
    const tg_view means = tg_build_tensor(builder, &info);
    build_pool(builder, &powers, &windows, (tg_pool_step){.function = TG_POOL_MEAN, .count_padding = true},
               TG_UNBOUNDED, &means);

    map = (tg_map_builder){.builder = builder};
    const int32_t sum = tg_map_scale(&map, tg_map_load(&map, &means, TG_F32), (float)count_taps(&windows));
    tg_map_store(&map, tg_map_scale(&map, tg_map_raise(&map, sum, 1 / power), 1 / tg_scale_at(&output->info, 0)),
                 bounds, output);
}

static tg_view build_values(tg_builder *builder, const tg_view *input, const tg_windows *windows,
                            const tg_pool_params *p, const tg_tensor_info *info)
{
    static const tg_pool_function functions[] = {TG_POOL_LARGEST, TG_POOL_MEAN, TG_POOL_ROOT_MEAN, TG_POOL_ROOT_OF_SUM};
    const tg_bounds bounds = tg_activation_bounds(p->activation, info);
    const bool is_max = p->method == TG_POOL_MAX;
    if (p->method <= TG_POOL_AVERAGE && covers_input(windows, input) && isinf(bounds.min) && isinf(bounds.max)) {
        const float ratio = tg_scale_at(&input->info, 0) / tg_scale_at(info, 0);
        return tg_build_reduce(builder, input, spatial_axes(windows), is_max ? TG_REDUCE_MAX : TG_REDUCE_SUM,
                               is_max ? ratio : ratio / (float)count_taps(windows), info);
    }
    const tg_view output = tg_build_channels_last(builder, info);
    if (tg_tensor_elements(&input->info) == 0)
        tg_build_fill(builder, is_max ? -INFINITY : 0, &output);
    else if (p->method == TG_POOL_NORM && p->power != 0 && p->power != 2)
        build_norm(builder, input, *windows, p->power, bounds, &output);
    else
        build_pool(builder, input, windows,
                   (tg_pool_step){.function = functions[p->method], .count_padding = p->count_padding}, bounds,
                   &output);
    return output;
}

/* A channels-last view of a dense tensor whose elements lie in the order that `index` counts them in. */
static tg_view counted_view(const tg_tensor_info *info, int32_t buffer, tg_pool_index index)
{
    const int32_t first = tg_first_spatial_axis(info), count = info->rank - 2;
    int32_t order[TG_MAX_RANK];
    for (int32_t axis = 0; axis < info->rank; axis++) {
        const bool reversed = index == TG_INDEX_IN_TENSOR_BY_COLUMNS && axis >= first && axis < first + count;
        order[axis] = reversed ? 2 * first + count - 1 - axis : axis;
    }
    const tg_view view = tg_view_ordered(info, buffer, order);
    return tg_channels_last(&view);
}

/* Loads start + i * step, where i runs along one axis of `shape`. */
static int32_t load_ramp(tg_map_builder *map, const tg_tensor_info *shape, int32_t axis, int64_t start, int64_t step)
{
    tg_tensor_info info = {.type = TG_S64, .rank = shape->rank - axis, .shape = {shape->shape[axis], 1, 1, 1, 1}};
    int64_t *values = tg_build_memory(map->builder, (size_t)info.shape[0], sizeof *values);
    for (int64_t i = 0; values && i < info.shape[0]; i++)
        values[i] = tg_saturating_add(start, tg_saturating_multiply(i, step));
    const tg_view ramp = tg_build_constant(map->builder, &info, values);
    return tg_map_load(map, &ramp, TG_S64);
}

/* How far each of `taps` lies from the start of its window, in the elements of `counted`. */
static tg_view build_tap_offsets(tg_builder *builder, const tg_view *taps, const tg_windows *windows,
                                 const tg_view *counted)
{
    const int64_t count = count_taps(windows);
    int64_t *offsets = tg_build_memory(builder, (size_t)count, sizeof *offsets);
    for (int64_t tap = 0; offsets && tap < count; tap++) {
        int64_t rest = tap;
        for (int32_t i = windows->count - 1; i >= 0; rest /= windows->axes[i--].size) {
            const int64_t cells = rest % windows->axes[i].size * windows->axes[i].dilation;
            offsets[tap] = tg_saturating_add(offsets[tap], tg_saturating_multiply(cells, counted->stride[1 + i]));
        }
    }
    const tg_view table =
        tg_build_constant(builder, &(tg_tensor_info){.type = TG_S64, .rank = 1, .shape = {count}}, offsets);
    return tg_build_lookup(builder, &table, taps);
}

/* Turns channels-last taps into indices of `counted`, which count from each batch item if `in_item`. */
static void build_tap_indices(tg_builder *builder, const tg_view *taps, const tg_windows *windows,
                              const tg_view *counted, bool in_item, tg_view *indices)
{
    const int32_t last = taps->info.rank - 1;
    const tg_view offsets = build_tap_offsets(builder, taps, windows, counted);
    tg_map_builder map = {.builder = builder};
    int32_t index = tg_map_load(&map, &offsets, TG_S64);
    for (int32_t axis = in_item; axis <= last; axis++) {
        const tg_window_axis window = axis > 0 && axis < last ? windows->axes[axis - 1] : (tg_window_axis){.stride = 1};
        const int64_t start = tg_saturating_multiply(-window.before, counted->stride[axis]);
        const int64_t step = tg_saturating_multiply(window.stride, counted->stride[axis]);
        index = tg_map_binary(&map, TG_MAP_ADD, index, load_ramp(&map, &taps->info, axis, start, step));
    }
    tg_map_finish_centred(&map, index, TG_UNBOUNDED, indices);
}

/* The tap of each window's first maximum. Every value is kept above the padding, so that padding never ties. */
static tg_view build_winning_taps(tg_builder *builder, const tg_view *input, const tg_windows *windows,
                                  const tg_tensor_info *shape)
{
    tg_map_builder map = {.builder = builder};
    tg_view view = {.info = tg_retyped(&input->info, TG_F32)};
    tg_map_finish_centred(&map, tg_map_load(&map, input, TG_F32), (tg_bounds){-FLT_MAX, INFINITY}, &view);
    for (int32_t i = windows->count - 1; i >= 0; i--) {
        view = tg_build_taps(builder, &view, 1 + i, &windows->axes[i], windows->positions[i], -INFINITY);
        view = tg_view_move_axis(&view, 2 + i, 1 + windows->count);
    }
    const int64_t channels = shape->shape[shape->rank - 1];
    view = tg_build_reshape(builder, &view, 3,
                            (int64_t[]){tg_tensor_elements(shape) / channels, count_taps(windows), channels});
    view = tg_build_reduce(builder, &view, 1U << 1, TG_REDUCE_ARG_MAX, 1, &(tg_tensor_info){.type = TG_S32});
    return tg_build_reshape(builder, &view, shape->rank, shape->shape);
}

static void lower_pool(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_pool_params *p = call->params;
    const tg_layout layout = inputs->info.layout;
    const tg_view input = tg_channels_last(inputs);
    tg_windows windows;
    place_windows(p, &inputs->info, &windows, NULL);
    const tg_view values = build_values(builder, &input, &windows, p, &outputs[VALUES].info);
    outputs[VALUES] = tg_in_layout(&values, layout);
    if (call->output_count == 1)
        return;

    const tg_view taps = build_winning_taps(builder, &input, &windows, &values.info);
    const tg_view counted = counted_view(&inputs->info, 0, p->index);
    tg_view indices = {.info = tg_retyped(&values.info, outputs[INDICES].info.type)};
    if (p->index == TG_INDEX_IN_WINDOW)
        indices = tg_build_as(builder, &taps, &indices.info);
    else
        build_tap_indices(builder, &taps, &windows, &counted, p->index == TG_INDEX_IN_ITEM, &indices);
    outputs[INDICES] = tg_in_layout(&indices, layout);
}

static tg_status read_unpool_windows(const tg_op_call *call, tg_windows *windows, tg_error *error)
{
    const tg_pool_params *p = call->params;
    const tg_window_params params = window_params(p);
    const int64_t sizes[] = {p->window[0], p->window[1], p->window[2]};
    TG_REQUIRE(!p->global, "a global pool does not say how large its input was");
    return tg_read_windows(&params, &call->inputs[VALUES], sizes, windows, error);
}

/* The smallest input that the pool could have had, or for a "same" rule the largest. */
static tg_status infer_unpooled_shape(const tg_op_call *call, tg_ints *shape, tg_error *error)
{
    const tg_pool_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[VALUES];
    tg_windows windows;
    TG_TRY(read_unpool_windows(call, &windows, error));
    *shape = (tg_ints){x->rank, {x->shape[0], x->shape[1], x->shape[2], x->shape[3], x->shape[4]}};
    for (int32_t i = 0; i < windows.count; i++) {
        const tg_window_axis *axis = &windows.axes[i];
        int64_t *size = &shape->values[tg_first_spatial_axis(x) + i];
        *size = tg_saturating_multiply(*size, axis->stride);
        if (p->padding_rule == TG_PADDING_GIVEN && *size > 0)
            *size = tg_saturating_add(*size, tg_window_extent(axis) - axis->stride - axis->before - axis->after);
    }
    return TG_OK;
}

static tg_status describe_unpool(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_pool_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[VALUES], *indices = &call->inputs[INDICES];
    TG_TRY(tg_check_class(x, TG_REALS | TG_INTEGERS, "the input", error));
    TG_TRY(tg_check_class(indices, TG_INTEGERS, "the indices' type", error));
    TG_TRY(check_window_rank(p, x, error));
    TG_REQUIRE(tg_same_shape(x, indices), "the values have shape %s, but the indices %s", tg_shape_text(x).text,
               tg_shape_text(indices).text);
    tg_ints shape = {0};
    if (!tg_has_input(call, OUTPUT_SHAPE))
        TG_TRY(infer_unpooled_shape(call, &shape, error));
    TG_TRY(tg_input_ints(call, OUTPUT_SHAPE, "the output shape", &shape, error));
    *outputs = tg_shaped(*x, shape.count, shape.values);
    TG_REQUIRE(shape.count == x->rank && tg_shape_is_known(outputs) && outputs->shape[0] == x->shape[0] &&
                   outputs->shape[tg_channel_axis(x)] == x->shape[tg_channel_axis(x)],
               "values of shape %s cannot be unpooled to shape %s", tg_shape_text(x).text, tg_shape_text(outputs).text);
    TG_REQUIRE(tg_tensor_elements(x) == 0 || tg_info_check(outputs, NULL) != TG_OK || tg_tensor_elements(outputs) > 0,
               "values of shape %s cannot be unpooled to nothing", tg_shape_text(x).text);
    if (p->index != TG_INDEX_IN_WINDOW)
        return TG_OK;
    tg_windows windows;
    TG_TRY(tg_info_check(outputs, error));
    TG_TRY(place_windows(p, outputs, &windows, error));
    return check_indexed_taps(&windows, error);
}

static void lower_unpool(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_pool_params *p = call->params;
    const tg_tensor_info info = outputs->info;
    const tg_view whole = tg_build_tensor(builder, &info), counted = counted_view(&info, whole.buffer, p->index);
    tg_build_fill(builder, 0, &whole);
    *outputs = tg_in_layout(&counted, info.layout);
    const int64_t items = p->index == TG_INDEX_IN_ITEM ? info.shape[0] : 1;
    const int64_t length = tg_tensor_elements(&inputs[VALUES].info) / items;
    if (length == 0)
        return;

    tg_view indices = inputs[INDICES];
    indices.info.layout = info.layout;
    indices = tg_channels_last(&indices);
    if (indices.info.type != TG_S32)
        indices = tg_build_as(builder, &indices, &(tg_tensor_info){.type = TG_S64});
    if (p->index == TG_INDEX_IN_WINDOW) {
        const tg_view taps = indices;
        tg_windows windows;
        place_windows(p, &info, &windows, NULL);
        indices.info.type = TG_S64;
        build_tap_indices(builder, &taps, &windows, &counted, false, &indices);
    }
    const tg_view values = tg_channels_last(&inputs[VALUES]);
    const tg_view list = tg_build_reshape(builder, &values, 4, (int64_t[]){items, 1, length, 1});
    const tg_view table =
        tg_build_reshape(builder, &whole, 4, (int64_t[]){items, 1, tg_tensor_elements(&info) / items, 1});
    indices = tg_build_reshape(builder, &indices, 3, (int64_t[]){items, length, 1});
    tg_build_gather(builder, (tg_gather_step){.function = TG_GATHER_WRITE}, &table, &indices, &list);
}

static const char *const methods[] = {"max", "average", "l2", "norm", NULL};
static const char *const roundings[] = {"floor", "ceil", "ceil_keep", NULL};
static const char *const index_kinds[] = {"in_tensor", "in_item", "in_window", "in_tensor_by_columns", NULL};

static const tg_param_info fields[] = {TG_ENUM_FIELD(tg_pool_params, method, methods),
                                       TG_INT_FIELD(tg_pool_params, window),
                                       TG_INT_FIELD(tg_pool_params, stride),
                                       TG_INT_FIELD(tg_pool_params, dilation),
                                       TG_INT_FIELD(tg_pool_params, padding),
                                       TG_ENUM_FIELD(tg_pool_params, padding_rule, tg_padding_rule_names),
                                       TG_ENUM_FIELD(tg_pool_params, rounding, roundings),
                                       TG_BOOL_FIELD(tg_pool_params, global),
                                       TG_BOOL_FIELD(tg_pool_params, count_padding),
                                       TG_FLOAT_FIELD(tg_pool_params, power),
                                       TG_ENUM_FIELD(tg_pool_params, index, index_kinds),
                                       TG_FLOAT_FIELD(tg_pool_params, activation),
                                       {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_POOL, "pool", TG_REAL_WORDS, TG_INPUTS(1, 1), TG_OUTPUTS(1, 2), TG_PARAMS(tg_pool_params, fields)},
     .describe = describe_pool,
     .lower = lower_pool},
    {.info = {TG_OP_MAX_UNPOOL, "max_unpool", TG_NUMBER_WORDS, TG_INPUTS(2, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_pool_params, fields)},
     .value_inputs = TG_INPUT_BIT(OUTPUT_SHAPE),
     .describe = describe_unpool,
     .lower = lower_unpool},
};

const tg_op_family tg_pooling_ops = {ops, TG_COUNT(ops)};
