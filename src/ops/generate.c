/* Operators whose results follow from shapes and a few numbers. They are constants of the plan. */
#include <math.h>

#include "ops/movement.h"

static tg_status describe_fill(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    tg_ints shape = ((const tg_fill_params *)call->params)->shape;
    TG_TRY(tg_input_ints(call, 0, "the shape", &shape, error));
    tg_tensor_info result = outputs->type ? *outputs : (tg_tensor_info){.type = TG_F32};
    if (tg_has_input(call, 1)) {
        const tg_tensor_info *value = &call->inputs[1];
        TG_TRY(tg_check_element(value, outputs->type ? outputs : value, "the value", error));
        TG_TRY(tg_check_movable(value, value->quant.axis, error));
        result.type = value->type;
        if (tg_is_quantized(value))
            result.quant = value->quant;
    }
    *outputs = tg_shaped(result, shape.count, shape.values);
    TG_REQUIRE(tg_shape_is_known(outputs), "shape %s has a negative size", tg_shape_text(outputs).text);
    return TG_OK;
}

static void lower_fill(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const float value = ((const tg_fill_params *)call->params)->value;
    if (tg_has_input(call, 1)) {
        const tg_view scalar = tg_build_reshape(builder, &inputs[1], 0, NULL);
        tg_set_output(outputs, tg_view_broadcast(&scalar, outputs->info.rank, outputs->info.shape));
    } else if (tg_is_quantized(&outputs->info)) {
        *outputs = tg_build_tensor(builder, &outputs->info);
        tg_build_fill(builder, value, outputs);
    } else {
        *outputs = tg_build_filled(builder, &outputs->info, value);
    }
}

enum { START, LIMIT, STEP };

static int64_t integer_range_length(tg_type type, const void *const *values)
{
    const int64_t start = tg_read_integer(type, values[START], 0), limit = tg_read_integer(type, values[LIMIT], 0);
    const int64_t step = tg_read_integer(type, values[STEP], 0);
    if (step > 0 ? limit <= start : limit >= start)
        return 0;
    const uint64_t distance = step > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
    const uint64_t length = (distance - 1) / (step > 0 ? (uint64_t)step : -(uint64_t)step) + 1;
    return length > INT64_MAX ? INT64_MAX : (int64_t)length;
}

static tg_status describe_range(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    static const char *const names[] = {"the start", "the limit", "the step"};
    const tg_type type = call->inputs->type;
    const void *values[3];
    double reals[3];
    for (int32_t i = 0; i < 3; i++) {
        TG_TRY(tg_check_class(&call->inputs[i], TG_FLOATS | TG_INTEGERS, names[i], error));
        TG_TRY(tg_check_element(&call->inputs[i], call->inputs, names[i], error));
        TG_TRY(tg_input_data(call, i, names[i], &values[i], error));
        reals[i] = tg_read_real(type, values[i], 0);
        TG_REQUIRE(isfinite(reals[i]), "%s is %g", names[i], reals[i]);
    }
    TG_REQUIRE(reals[STEP] != 0, "the step is 0");
    /* In F32, so that 0 to 1 by 0.1 has ten values however 0.1 was rounded. */
    const float length = ceilf((float)(reals[LIMIT] - reals[START]) / (float)reals[STEP]);
    *outputs = (tg_tensor_info){.type = type, .rank = 1};
    outputs->shape[0] =
        tg_type_is_float(type) ? (int64_t)fminf(fmaxf(length, 0), 0x1p62F) : integer_range_length(type, values);
    return TG_OK;
}

/* Makes the output a constant, and returns its data for the caller to write; NULL when memory has run out. */
static void *constant_output(tg_builder *builder, tg_view *output)
{
    void *data = tg_build_memory(builder, 1, tg_tensor_bytes(&output->info));
    *output = tg_build_constant(builder, &output->info, data);
    return data;
}

static void lower_range(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)inputs;
    const tg_type type = outputs->info.type;
    const void *start = call->values[START], *step = call->values[STEP];
    void *data = constant_output(builder, outputs);
    for (int64_t i = 0; data && i < outputs->info.shape[0]; i++) {
        if (tg_type_is_float(type))
            tg_write_real(type, data, i, tg_read_real(type, start, 0) + (double)i * tg_read_real(type, step, 0));
        else
            tg_write_integer(type, data, i,
                             (int64_t)((uint64_t)tg_read_integer(type, start, 0) +
                                       (uint64_t)i * (uint64_t)tg_read_integer(type, step, 0)));
    }
}

static tg_status broadcast_shapes(const tg_op_call *call, tg_tensor_info *result, tg_error *error)
{
    *result = (tg_tensor_info){0};
    for (int32_t i = 0; i < 2; i++) {
        tg_ints sizes = {0};
        TG_TRY(tg_input_ints(call, i, "a shape", &sizes, error));
        const tg_tensor_info shape = tg_shaped(*result, sizes.count, sizes.values);
        TG_REQUIRE(tg_shape_is_known(&shape), "shape %s has a negative size", tg_shape_text(&shape).text);
        TG_TRY(tg_broadcast_shape(result, &shape, error));
    }
    return TG_OK;
}

/* The numbers that shape, rank, size or broadcast_shapes gives. */
static tg_status measure(const tg_op_call *call, tg_ints *result, tg_error *error)
{
    tg_tensor_info info = *call->inputs;
    int64_t begin = 0, end = TG_MAX_RANK;
    if (call->kind == TG_OP_RANK || call->kind == TG_OP_SIZE) {
        *result = (tg_ints){1, {call->kind == TG_OP_RANK ? info.rank : tg_tensor_elements(&info)}};
        return TG_OK;
    }
    if (call->kind == TG_OP_SHAPE) {
        const tg_shape_params *p = call->params;
        begin = p->begin < 0 ? p->begin + info.rank : p->begin;
        end = p->end < 0 ? p->end + info.rank : p->end;
    } else {
        TG_TRY(broadcast_shapes(call, &info, error));
    }
    *result = (tg_ints){0};
    for (int64_t axis = tg_max(begin, 0); axis < tg_min(end, info.rank); axis++)
        result->values[result->count++] = info.shape[axis];
    return TG_OK;
}

static tg_status describe_measure(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    tg_ints values;
    TG_TRY(measure(call, &values, error));
    int64_t highest = 0;
    for (int32_t i = 0; i < values.count; i++)
        highest = tg_max(highest, values.values[i]);
    const bool scalar = call->kind == TG_OP_RANK || call->kind == TG_OP_SIZE;
    const tg_tensor_info like = {.rank = !scalar, .shape = {scalar ? 0 : values.count}};
    if (!outputs->type)
        outputs->type = call->kind == TG_OP_BROADCAST_SHAPES ? call->inputs->type : TG_S32;
    return tg_describe_indices(&like, highest, outputs, error);
}

static void lower_measure(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)inputs;
    tg_ints values = {0};
    measure(call, &values, NULL);
    void *data = constant_output(builder, outputs);
    for (int32_t i = 0; data && i < values.count; i++)
        tg_write_integer(outputs->info.type, data, i, values.values[i]);
}

static const tg_param_info fill_fields[] = {
    TG_INTS_FIELD(tg_fill_params, shape), TG_FLOAT_FIELD(tg_fill_params, value), {0}};
static const tg_param_info shape_fields[] = {
    TG_INT_FIELD(tg_shape_params, begin), TG_INT_FIELD(tg_shape_params, end), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_FILL, "fill", "any", TG_INPUTS(0, 2), TG_OUTPUTS(1, 1), TG_PARAMS(tg_fill_params, fill_fields)},
     .value_inputs = TG_INPUT_BIT(0),
     .describe = describe_fill,
     .lower = lower_fill},
    {.info = {TG_OP_RANGE, "range", "float, integer", TG_INPUTS(3, 3), TG_OUTPUTS(1, 1)},
     .value_inputs = TG_INPUT_BIT(START) | TG_INPUT_BIT(LIMIT) | TG_INPUT_BIT(STEP),
     .describe = describe_range,
     .lower = lower_range},
    {.info = {TG_OP_SHAPE, "shape", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1), TG_PARAMS(tg_shape_params, shape_fields),
              .defaults = &tg_shape_defaults},
     .shape_only = true,
     .describe = describe_measure,
     .lower = lower_measure},
    {.info = {TG_OP_RANK, "rank", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .shape_only = true,
     .describe = describe_measure,
     .lower = lower_measure},
    {.info = {TG_OP_SIZE, "size", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .shape_only = true,
     .describe = describe_measure,
     .lower = lower_measure},
    {.info = {TG_OP_BROADCAST_SHAPES, "broadcast_shapes", "integer", TG_INPUTS(2, 2), TG_OUTPUTS(1, 1)},
     .value_inputs = TG_INPUT_BIT(0) | TG_INPUT_BIT(1),
     .describe = describe_measure,
     .lower = lower_measure},
};

const tg_op_family tg_generate_ops = {ops, TG_COUNT(ops)};
