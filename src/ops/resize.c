/* Resizing. Each rule about coordinates and filters ends up in a table of taps for each axis. The tables come from
 * IEEE arithmetic alone, so they are the same everywhere. */
#include "ops/define.h"

enum { INPUT, SIZES, SCALES, REGION };

/* The most entries in the table of one axis. */
enum { MAX_TABLE = 1 << 25 };

typedef struct axis_plan {
    int64_t from, to;      /* the sizes of the input and of the output */
    double source, target; /* the step is their ratio; they are kept apart so that one division gives exact ties */
    double start, end;     /* of the region */
} axis_plan;

static bool is_given(const tg_op_call *call, int32_t index)
{
    return tg_has_input(call, index) && tg_tensor_elements(&call->inputs[index]) > 0;
}

/* Reads a list of floats that is an input. */
static tg_status read_floats(const tg_op_call *call, int32_t index, const char *what, int32_t most, float *values,
                             int32_t *count, tg_error *error)
{
    const tg_tensor_info *info = &call->inputs[index];
    const void *data;
    TG_REQUIRE(tg_type_is_float(info->type) && tg_tensor_elements(info) <= most,
               "%s must be up to %" PRId32 " floats, not %s of shape %s", what, most, tg_type_name(info->type),
               tg_shape_text(info).text);
    TG_TRY(tg_input_data(call, index, what, &data, error));
    *count = (int32_t)tg_tensor_elements(info);
    for (int32_t i = 0; i < *count; i++)
        values[i] = (float)tg_read_real(info->type, data, i);
    return TG_OK;
}

/* The axis that each of `count` sizes or scales is for. */
static tg_status read_axes(const tg_op_call *call, int32_t count, int32_t *axes, tg_error *error)
{
    const tg_resize_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_REQUIRE(p->axes.count ? count == p->axes.count : count == x->rank || count == x->rank - 2,
               "%" PRId32 " sizes or scales do not suit the axes of shape %s", count, tg_shape_text(x).text);
    uint32_t seen = 0;
    for (int32_t i = 0; i < count; i++) {
        const int32_t usual = count == x->rank ? i : tg_first_spatial_axis(x) + i;
        TG_TRY(tg_check_axis(p->axes.count ? p->axes.values[i] : usual, x->rank, &axes[i], error));
        TG_REQUIRE(!(seen >> axes[i] & 1), "axis %" PRId32 " is named twice", axes[i]);
        seen |= 1U << axes[i];
    }
    return TG_OK;
}

static tg_status set_size(axis_plan *axis, double size, tg_error *error)
{
    TG_REQUIRE(size >= 0, "size %.0f is negative", size);
    TG_SUPPORT(size <= MAX_TABLE || size == (double)axis->from, "size %.0f is above the limit of %d", size, MAX_TABLE);
    axis->to = (int64_t)size;
    return TG_OK;
}

static tg_status apply_sizes(const tg_resize_params *p, const tg_ints *sizes, const int32_t *axes, axis_plan *plan,
                             tg_error *error)
{
    axis_plan chosen = {0};
    for (int32_t i = 0; i < sizes->count; i++) {
        axis_plan *axis = &plan[axes[i]];
        TG_TRY(set_size(axis, (double)sizes->values[i], error));
        axis->source = (double)axis->from;
        axis->target = (double)axis->to;
        const double mine = axis->target * chosen.source, theirs = chosen.target * axis->source;
        if (chosen.source == 0 || (p->aspect == TG_ASPECT_NOT_LARGER ? mine < theirs : mine > theirs))
            chosen = *axis;
    }
    for (int32_t i = 0; i < sizes->count && p->aspect != TG_ASPECT_STRETCH && chosen.source != 0; i++) {
        axis_plan *axis = &plan[axes[i]];
        axis->source = chosen.source;
        axis->target = chosen.target;
        TG_TRY(set_size(axis, floor((double)axis->from * chosen.target / chosen.source + 0.5), error));
    }
    return TG_OK;
}

static tg_status apply_scale(const tg_resize_params *p, float scale, axis_plan *axis, tg_error *error)
{
    TG_REQUIRE(scale > 0 && scale < INFINITY, "scale %g is not positive and finite", scale);
    if (scale == 1)
        return TG_OK;
    /* The product is rounded to F32, so that 10 cells times 0.7 make 7. */
    TG_TRY(set_size(axis, floorf((float)axis->from * scale), error));
    axis->source = p->step_from_sizes ? (double)axis->from : 1;
    axis->target = p->step_from_sizes ? (double)axis->to : scale;
    return TG_OK;
}

static tg_status apply_region(const tg_op_call *call, int32_t count, const int32_t *axes, axis_plan *plan,
                              tg_error *error)
{
    float region[2 * TG_MAX_RANK];
    int32_t given;
    TG_TRY(read_floats(call, REGION, "the region", 2 * TG_MAX_RANK, region, &given, error));
    TG_REQUIRE(given == 2 * count, "the region has %" PRId32 " values, but must have %" PRId32, given, 2 * count);
    for (int32_t i = 0; i < count; i++) {
        TG_REQUIRE(isfinite(region[i]) && isfinite(region[count + i]), "the region from %g to %g is not finite",
                   region[i], region[count + i]);
        plan[axes[i]].start = region[i];
        plan[axes[i]].end = region[count + i];
    }
    return TG_OK;
}

static tg_status plan_axes(const tg_op_call *call, axis_plan *plan, tg_error *error)
{
    const tg_resize_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    for (int32_t axis = 0; axis < x->rank; axis++)
        plan[axis] = (axis_plan){.from = x->shape[axis], .to = x->shape[axis], .source = 1, .target = 1, .end = 1};

    tg_ints sizes = p->size;
    float scales[TG_MAX_RANK];
    int32_t scale_count = 0, axes[TG_MAX_RANK];
    for (; scale_count < TG_MAX_RANK && p->scale[scale_count] != 0; scale_count++)
        scales[scale_count] = p->scale[scale_count];
    if (scale_count > tg_max(x->rank, 0) && scales[scale_count - 1] == scales[0])
        scale_count = p->axes.count ? p->axes.count : (int32_t)tg_max(x->rank - 2, 0);
    if (is_given(call, SIZES))
        TG_TRY(tg_input_ints(call, SIZES, "the sizes", &sizes, error));
    if (is_given(call, SCALES))
        TG_TRY(read_floats(call, SCALES, "the scales", TG_MAX_RANK, scales, &scale_count, error));
    TG_REQUIRE(!sizes.count != !scale_count, "needs either sizes or scales, but has %s",
               scale_count ? "both" : "neither");
    const int32_t count = sizes.count + scale_count;
    TG_TRY(read_axes(call, count, axes, error));
    TG_TRY(apply_sizes(p, &sizes, axes, plan, error));
    for (int32_t i = 0; i < scale_count; i++)
        TG_TRY(apply_scale(p, scales[i], &plan[axes[i]], error));
    if (p->coordinates == TG_COORDINATES_REGION && is_given(call, REGION))
        return apply_region(call, count, axes, plan, error);
    return TG_OK;
}

static bool is_unchanged(const tg_resize_params *p, const axis_plan *axis)
{
    const bool shifts =
        p->coordinates == TG_COORDINATES_SHIFTED || p->coordinates == TG_COORDINATES_SHIFTED_ALIGN_CORNERS;
    const bool rounds_back =
        p->method == TG_RESIZE_NEAREST && (p->rounding == TG_NEAREST_FLOOR || p->rounding == TG_NEAREST_HALF_DOWN);
    const bool same = axis->from == axis->to && axis->source == axis->target && axis->start == 0 && axis->end == 1;
    /* The shifted rules move even an axis that keeps its size, but only one that was named. */
    return same && (!shifts || rounds_back || axis->source == 1);
}

/* How much a filter is narrowed, in the units of the input: below 1 only when it has to average. */
static double sharpness_of(const tg_resize_params *p, const axis_plan *axis)
{
    return p->antialias && axis->target < axis->source ? axis->target / axis->source : 1;
}

static int64_t count_taps(const tg_resize_params *p, const axis_plan *axis)
{
    if (p->method == TG_RESIZE_NEAREST)
        return 1;
    if (p->method == TG_RESIZE_AREA)
        return tg_divide_up(axis->from, axis->to) + (axis->from % axis->to != 0 && axis->to % axis->from != 0);
    return 2 * (int64_t)ceil((p->method == TG_RESIZE_CUBIC ? 2 : 1) / sharpness_of(p, axis));
}

static tg_status describe_resize(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_resize_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    const bool is_small_integer = tg_class_of(x) == TG_INTEGERS && tg_type_size(x->type) <= 2;
    TG_SUPPORT(!x->quant.scales, "the input is quantized per channel");
    if (p->method != TG_RESIZE_NEAREST && !is_small_integer)
        TG_TRY(tg_check_class(x, TG_REALS, "the input", error));
    TG_REQUIRE(isfinite(p->cubic_coefficient), "the cubic coefficient %g is not finite", p->cubic_coefficient);
    axis_plan plan[TG_MAX_RANK] = {0};
    TG_TRY(plan_axes(call, plan, error));
    if (tg_class_of(x) & TG_REALS)
        TG_TRY(tg_describe_like(x, outputs, error));
    else
        *outputs = *x;
    for (int32_t i = 0; i < x->rank; i++) {
        const axis_plan *axis = &plan[i];
        outputs->shape[i] = axis->to;
        if (axis->to == 0 || is_unchanged(p, axis))
            continue;
        TG_REQUIRE(axis->from > 0, "axis %" PRId32 " is empty, so it cannot be resized to %" PRId64, i, axis->to);
        TG_SUPPORT(axis->from <= INT32_MAX && count_taps(p, axis) <= MAX_TABLE / axis->to,
                   "resizing %" PRId64 " cells to %" PRId64 " takes more than the limit of %d taps", axis->from,
                   axis->to, MAX_TABLE);
    }
    return TG_OK;
}

/* Where output cell `i` lies in the input. */
static double coordinate_of(tg_resize_coordinates rule, const axis_plan *axis, double i)
{
    const double from = (double)axis->from, length = from * axis->target / axis->source;
    const double half_pixel = ((2 * i + 1) * axis->source - axis->target) / (2 * axis->target);
    const bool single = axis->to == 1;
    switch (rule) {
    case TG_COORDINATES_ASYMMETRIC: return i * axis->source / axis->target;
    case TG_COORDINATES_ALIGN_CORNERS: return single ? 0 : i * (from - 1) / ((double)axis->to - 1);
    case TG_COORDINATES_PYTORCH_HALF_PIXEL: return single ? 0 : half_pixel;
    case TG_COORDINATES_HALF_PIXEL_SYMMETRIC: return half_pixel + from / 2 * (1 - (double)axis->to / length);
    case TG_COORDINATES_SHIFTED: return (i + 0.5) * axis->source / axis->target;
    case TG_COORDINATES_SHIFTED_ALIGN_CORNERS:
        return (i + 0.5) * (single ? from : from - 1) / (single ? 1 : (double)axis->to - 1);
    case TG_COORDINATES_REGION:
        return axis->start * (from - 1) +
               (axis->end - axis->start) * (from - 1) * (single ? 1 : i) / (single ? 2 : (double)axis->to - 1);
    default: return half_pixel;
    }
}

static double nearest_cell(tg_resize_rounding rounding, double x)
{
    switch (rounding) {
    case TG_NEAREST_HALF_UP: return floor(x + 0.5);
    case TG_NEAREST_FLOOR: return floor(x);
    case TG_NEAREST_CEIL: return ceil(x);
    default: return ceil(x - 0.5);
    }
}

static double filter(const tg_resize_params *p, double distance)
{
    const double a = p->cubic_coefficient, x = fabs(distance);
    if (p->method == TG_RESIZE_LINEAR)
        return x < 1 ? 1 - x : 0;
    if (x <= 1)
        return ((a + 2) * x - (a + 3)) * x * x + 1;
    return x < 2 ? ((a * x - 5 * a) * x + 8 * a) * x - 4 * a : 0;
}

/* The cell of the first tap of output `i`. */
static int64_t first_cell(const tg_resize_params *p, const axis_plan *axis, int64_t i, double x, int64_t taps)
{
    if (p->method == TG_RESIZE_AREA)
        return i * axis->from / axis->to;
    return p->method == TG_RESIZE_NEAREST ? (int64_t)nearest_cell(p->rounding, x) : (int64_t)floor(x) + 1 - taps / 2;
}

/* Before the weights of an output are made to sum to 1. */
static double weight_of(const tg_resize_params *p, const axis_plan *axis, int64_t i, double x, int64_t cell)
{
    if (p->method == TG_RESIZE_NEAREST)
        return 1;
    if (p->method == TG_RESIZE_AREA)
        return (double)tg_max(
            tg_min((cell + 1) * axis->to, (i + 1) * axis->from) - tg_max(cell * axis->to, i * axis->from), 0);
    if (p->exclude_outside && (cell < 0 || cell >= axis->from))
        return 0;
    return filter(p, ((double)cell - x) * sharpness_of(p, axis));
}

static bool is_extrapolated(const tg_resize_params *p, const axis_plan *axis, int64_t i)
{
    const double x = coordinate_of(p->coordinates, axis, (double)i);
    return p->coordinates == TG_COORDINATES_REGION && p->method != TG_RESIZE_AREA &&
           (x < 0 || x > (double)axis->from - 1);
}

/* The outputs that come from the input. Coordinates are monotonic, so they are adjacent. */
static tg_span inside_span(const tg_resize_params *p, const axis_plan *axis)
{
    tg_span span = {0, axis->to};
    while (span.begin < span.end && is_extrapolated(p, axis, span.begin))
        span.begin++;
    while (span.begin < span.end && is_extrapolated(p, axis, span.end - 1))
        span.end--;
    return span;
}

static tg_resize_axis build_table(tg_builder *builder, const tg_resize_params *p, const axis_plan *axis, float factor)
{
    const tg_span span = inside_span(p, axis);
    const int64_t taps = count_taps(p, axis), entries = (span.end - span.begin) * taps;
    int32_t *index = tg_build_memory(builder, (size_t)entries, sizeof *index);
    float *weight = tg_build_memory(builder, (size_t)entries, sizeof *weight);
    for (int64_t i = span.begin, entry = 0; index && weight && i < span.end; i++) {
        const double x = coordinate_of(p->coordinates, axis, (double)i);
        const int64_t first = first_cell(p, axis, i, x, taps);
        double total = 0;
        for (int64_t cell = first; cell < first + taps; cell++)
            total += weight_of(p, axis, i, x, cell);
        for (int64_t cell = first; cell < first + taps; cell++, entry++) {
            index[entry] = (int32_t)tg_clamp(cell, 0, axis->from - 1);
            weight[entry] = (float)(total != 0 ? weight_of(p, axis, i, x, cell) / total * factor : 0);
        }
    }
    return (tg_resize_axis){(int32_t)taps, index, weight};
}

/* Resizes axis `x` and, unless it is -1, an earlier axis `y`, into the type and quantization of `like`. The channels,
 * unless they are one of the two, go innermost, with any axes that lie between them and a lone `x`. */
static tg_view build_pass(tg_builder *builder, const tg_resize_params *p, const axis_plan *plan, const tg_view *input,
                          int32_t y, int32_t x, const tg_tensor_info *like)
{
    const int32_t rank = input->info.rank, channels = rank > 2 ? tg_channel_axis(&input->info) : -1;
    int32_t order[TG_MAX_RANK], count = 0;
    int64_t shape[] = {1, 1, 1, 1}, resized[4];
    tg_tensor_info info = tg_shaped(*like, rank, input->info.shape);
    for (int32_t part = 0; part < 4; part++) {
        resized[part] = 1;
        for (int32_t axis = 0; axis < rank; axis++) {
            if (part != (axis == y                                                    ? 1
                         : axis == x                                                  ? 2
                         : axis == channels || (y < 0 && x < axis && axis < channels) ? 3
                                                                                      : 0))
                continue;
            if (part == 1 || part == 2) {
                const tg_span span = inside_span(p, &plan[axis]);
                info.shape[axis] = span.end - span.begin;
            }
            order[count++] = axis;
            shape[part] *= input->info.shape[axis];
            resized[part] *= info.shape[axis];
        }
    }
    static const tg_resize_params identity = {0};
    static const axis_plan single = {.from = 1, .to = 1, .source = 1, .target = 1};
    const tg_view ordered = tg_view_permute(input, order), image = tg_build_reshape(builder, &ordered, 4, shape);
    const tg_tensor_info output = tg_shaped(info, 4, resized);
    tg_view operands[] = {tg_build_for_scanning(builder, &image), tg_build_tensor(builder, &output)};
    const float ratio = tg_scale_at(&input->info, 0) / tg_scale_at(like, 0);
    const tg_resize_step step = {.y = y < 0 ? build_table(builder, &identity, &single, ratio)
                                            : build_table(builder, p, &plan[y], ratio),
                                 .x = build_table(builder, p, &plan[x], 1),
                                 .nearest = p->method == TG_RESIZE_NEAREST && like->type == input->info.type &&
                                            tg_same_quantization(like, &input->info)};
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_RESIZE,
                                      .operands = operands,
                                      .input_count = 1,
                                      .output_count = 1,
                                      .bounds = TG_UNBOUNDED,
                                      .resize = step});
    return tg_view_ordered(&info, operands[1].buffer, order);
}

static void lower_resize(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_resize_params *p = call->params;
    const tg_tensor_info info = outputs->info;
    const tg_tensor_info between = p->method == TG_RESIZE_NEAREST ? inputs->info : tg_retyped(&info, TG_F32);
    axis_plan plan[TG_MAX_RANK] = {0};
    int32_t changed[TG_MAX_RANK], count = 0;
    plan_axes(call, plan, NULL);
    for (int32_t axis = 0; axis < info.rank; axis++)
        if (!is_unchanged(p, &plan[axis]))
            changed[count++] = axis;

    /* One cell is only repeated, whatever the filter. */
    bool repeats = p->coordinates != TG_COORDINATES_REGION;
    for (int32_t i = 0; i < count; i++)
        repeats &= plan[changed[i]].from == 1;
    if (repeats) {
        const tg_view cell = tg_build_as(builder, inputs, &info);
        *outputs = tg_view_broadcast(&cell, info.rank, info.shape);
        return;
    }
    tg_view view = inputs[INPUT];
    for (int32_t left = count; left > 0 && builder->status == TG_OK; left -= 2)
        view = build_pass(builder, p, plan, &view, left > 1 ? changed[left - 2] : -1, changed[left - 1],
                          left > 2 ? &between : &info);
    if (builder->status != TG_OK)
        return;
    view = tg_build_as(builder, &view, &info);
    for (int32_t i = 0; i < count; i++) {
        const tg_span span = inside_span(p, &plan[changed[i]]);
        view = tg_build_padded(builder, &view, changed[i], span.begin, info.shape[changed[i]] - span.end,
                               p->extrapolation);
    }
    *outputs = view;
}

static const char *const methods[] = {"nearest", "linear", "cubic", "area", NULL};
static const char *const coordinate_rules[] = {"half_pixel",
                                               "asymmetric",
                                               "align_corners",
                                               "pytorch_half_pixel",
                                               "half_pixel_symmetric",
                                               "shifted",
                                               "shifted_align_corners",
                                               "region",
                                               NULL};
static const char *const roundings[] = {"half_down", "half_up", "floor", "ceil", NULL};
static const char *const aspects[] = {"stretch", "not_larger", "not_smaller", NULL};

static const tg_param_info fields[] = {TG_FLOAT_FIELD(tg_resize_params, cubic_coefficient),
                                       TG_ENUM_FIELD(tg_resize_params, method, methods),
                                       TG_ENUM_FIELD(tg_resize_params, coordinates, coordinate_rules),
                                       TG_ENUM_FIELD(tg_resize_params, rounding, roundings),
                                       TG_ENUM_FIELD(tg_resize_params, aspect, aspects),
                                       TG_INTS_FIELD(tg_resize_params, size),
                                       TG_FLOAT_FIELD(tg_resize_params, scale),
                                       TG_INTS_FIELD(tg_resize_params, axes),
                                       TG_BOOL_FIELD(tg_resize_params, step_from_sizes),
                                       TG_BOOL_FIELD(tg_resize_params, antialias),
                                       TG_BOOL_FIELD(tg_resize_params, exclude_outside),
                                       TG_FLOAT_FIELD(tg_resize_params, extrapolation),
                                       {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_RESIZE, "resize", "float, quantized, 8-bit and 16-bit integer; any for nearest", TG_INPUTS(1, 4),
              TG_OUTPUTS(1, 1), TG_PARAMS(tg_resize_params, fields), .defaults = &tg_resize_defaults},
     .value_inputs = TG_INPUT_BIT(SIZES) | TG_INPUT_BIT(SCALES) | TG_INPUT_BIT(REGION),
     .describe = describe_resize,
     .lower = lower_resize},
};

const tg_op_family tg_resize_ops = {ops, TG_COUNT(ops)};
