/* Quantize, dequantize, requantize and cast. */
#include "ops/movement.h"

enum { INPUT, SCALE, ZERO_POINT };

static const unsigned any_integers = TG_QUANTIZED | TG_PER_CHANNEL | TG_SCALED_SUMS | TG_INTEGERS;

/* A scale or a zero point that arrives as a tensor. */
static tg_status check_factor(const tg_op_call *call, int32_t index, const char *what, tg_error *error)
{
    const tg_quantize_params *p = call->params;
    const tg_tensor_info *factor = &call->inputs[index];
    tg_tensor_info expected = call->inputs[INPUT];
    if (tg_tensor_elements(factor) == 1 && (p->block == 0 || factor->rank <= 1))
        return TG_OK;
    int32_t axis;
    TG_TRY(tg_check_axis(p->axis, expected.rank, &axis, error));
    if (p->block)
        expected.shape[axis] = tg_divide_up(expected.shape[axis], p->block);
    else
        expected = tg_shaped(expected, 1, &call->inputs[INPUT].shape[axis]);
    TG_REQUIRE(tg_same_shape(factor, &expected), "the %s has shape %s, but must be one value or have shape %s", what,
               tg_shape_text(factor).text, tg_shape_text(&expected).text);
    return TG_OK;
}

static tg_status check_factors(const tg_op_call *call, tg_type integer_type, tg_error *error)
{
    const tg_quantize_params *p = call->params;
    TG_REQUIRE(p->block >= 0, "block %" PRId32 " is negative", p->block);
    TG_REQUIRE(tg_has_input(call, SCALE) || !tg_has_input(call, ZERO_POINT), "a zero point input needs a scale input");
    if (tg_has_input(call, SCALE)) {
        TG_TRY(tg_check_class(&call->inputs[SCALE], TG_FLOATS, "the scale", error));
        TG_TRY(check_factor(call, SCALE, "scale", error));
    }
    if (tg_has_input(call, ZERO_POINT)) {
        TG_REQUIRE(call->inputs[ZERO_POINT].type == integer_type, "the zero point is %s, but the integers are %s",
                   tg_type_name(call->inputs[ZERO_POINT].type), tg_type_name(integer_type));
        TG_TRY(check_factor(call, ZERO_POINT, "zero point", error));
    }
    return TG_OK;
}

/* A scale or a zero point, as a view that broadcasts to the input. */
static tg_view spread_factor(tg_builder *builder, const tg_op_call *call, const tg_view *factor)
{
    const tg_quantize_params *p = call->params;
    const tg_tensor_info *x = &call->inputs[INPUT];
    const int32_t axis = tg_axis_from_start(p->axis, x->rank);
    tg_view view = tg_stored_view(factor);
    if (tg_tensor_elements(&view.info) == 1)
        return tg_build_reshape(builder, &view, 0, NULL);
    if (p->block == 0) {
        while (view.info.rank < x->rank - axis)
            view = tg_view_insert_axis(&view, view.info.rank, 1);
        return view;
    }
    const int64_t block = tg_min(p->block, x->shape[axis]);
    tg_tensor_info whole_blocks = view.info;
    whole_blocks.shape[axis] *= block;
    view = tg_view_insert_axis(&view, axis + 1, block);
    view = tg_build_reshape(builder, &view, whole_blocks.rank, whole_blocks.shape);
    return tg_view_slice(&view, axis, 0, x->shape[axis], 1);
}

static int32_t load_factor(tg_map_builder *map, const tg_op_call *call, const tg_view *factor, tg_type type)
{
    const tg_view view = spread_factor(map->builder, call, factor);
    return tg_map_load(map, &view, type);
}

static tg_status check_blocked_rank(const tg_op_call *call, tg_error *error)
{
    const tg_quantize_params *p = call->params;
    TG_SUPPORT(p->block == 0 || call->inputs[INPUT].rank < TG_MAX_RANK, "blocks need a rank below %d", TG_MAX_RANK);
    return TG_OK;
}

static tg_status describe_requantize(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    TG_TRY(tg_check_class(&call->inputs[INPUT], TG_FLOATS | any_integers, "the input", error));
    TG_REQUIRE(tg_is_quantized(outputs), "the output's description must give its type and quantization");
    *outputs = tg_output_like(outputs, &call->inputs[INPUT]);
    return tg_check_class(outputs, any_integers, "the output", error);
}

/* F32 tells neighbouring integers apart only up to 2^24, which a 16-bit value that is scaled up to S32 can pass. The
 * ratio then becomes a fraction with a power of two below, whose products fit 64 bits. */
static bool needs_fixed_point(const tg_tensor_info *from, const tg_tensor_info *to, double ratio)
{
    return tg_type_size(from->type) <= 2 && tg_type_size(to->type) > 2 && ratio > 64 && ratio < 0x1p40;
}

static int32_t scale_in_fixed_point(tg_map_builder *map, const tg_view *input, double ratio)
{
    const int shift = 45 - ilogb(ratio);
    const int32_t product = tg_map_with(map, TG_MAP_MULTIPLY, tg_map_load(map, input, TG_S64), ldexp(ratio, shift));
    return tg_map_with(map, TG_MAP_SHIFT_RIGHT, tg_map_with(map, TG_MAP_ADD, product, ldexp(0.5, shift)), shift);
}

static void lower_requantize(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_tensor_info *from = &call->inputs[INPUT], *to = &outputs->info;
    if (tg_type_is_float(from->type) || from->quant.scales || to->quant.scales ||
        from->quant.scale == to->quant.scale) {
        *outputs = tg_build_as(builder, inputs, to);
        return;
    }
    tg_map_builder map = {.builder = builder};
    const double ratio = (double)tg_scale_at(from, 0) / to->quant.scale;
    const int32_t scaled = needs_fixed_point(from, to, ratio)
                               ? scale_in_fixed_point(&map, inputs, ratio)
                               : tg_map_scale(&map, tg_map_load(&map, inputs, TG_F32), (float)ratio);
    tg_map_finish_centred(&map, scaled, TG_UNBOUNDED, outputs);
}

static tg_status describe_quantize(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    if (!tg_has_input(call, SCALE)) {
        TG_TRY(check_factors(call, outputs->type, error));
        return describe_requantize(call, outputs, error);
    }
    const tg_tensor_info *x = &call->inputs[INPUT];
    TG_TRY(tg_check_class(x, TG_ANY_REALS | TG_INTEGERS, "the input", error));
    TG_REQUIRE(!tg_is_quantized(outputs), "the scale is given both as an input and in the output's description");
    const tg_type usual = tg_has_input(call, ZERO_POINT) ? call->inputs[ZERO_POINT].type : TG_U8;
    *outputs = tg_retyped(x, outputs->type != TG_NO_TYPE ? outputs->type : usual);
    TG_TRY(tg_check_class(outputs, TG_INTEGERS, "the output", error));
    TG_TRY(check_blocked_rank(call, error));
    return check_factors(call, outputs->type, error);
}

static void lower_quantize(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    if (!tg_has_input(call, SCALE)) {
        lower_requantize(builder, call, inputs, outputs);
        return;
    }
    tg_map_builder map = {.builder = builder};
    int32_t value = tg_map_load_real(&map, &inputs[INPUT]);
    value = tg_map_binary(&map, TG_MAP_DIVIDE, value, load_factor(&map, call, &inputs[SCALE], TG_F32));
    if (tg_has_input(call, ZERO_POINT)) {
        value = tg_map_unary(&map, TG_MAP_ROUND, value);
        value = tg_map_binary(&map, TG_MAP_ADD, value, load_factor(&map, call, &inputs[ZERO_POINT], TG_F32));
    }
    tg_map_finish_centred(&map, value, TG_UNBOUNDED, outputs);
}

static tg_status describe_dequantize(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *x = &call->inputs[INPUT];
    const bool has_scale = tg_has_input(call, SCALE);
    TG_TRY(tg_check_class(x, has_scale ? any_integers : any_integers | TG_FLOATS, "the input", error));
    TG_TRY(check_blocked_rank(call, error));
    TG_TRY(check_factors(call, x->type, error));
    const tg_type usual = has_scale ? call->inputs[SCALE].type : TG_F32;
    *outputs = tg_retyped(x, outputs->type != TG_NO_TYPE ? outputs->type : usual);
    return tg_check_class(outputs, TG_FLOATS, "the output", error);
}

static void lower_dequantize(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    if (!tg_has_input(call, SCALE)) {
        *outputs = tg_build_as(builder, inputs, &outputs->info);
        return;
    }
    const tg_view stored = tg_stored_view(&inputs[INPUT]);
    const tg_type exact = tg_type_size(stored.info.type) <= 2 ? TG_F32 : TG_S64;
    tg_map_builder map = {.builder = builder};
    int32_t value = tg_map_load(&map, &stored, tg_has_input(call, ZERO_POINT) ? exact : TG_F32);
    if (tg_has_input(call, ZERO_POINT))
        value = tg_map_binary(&map, TG_MAP_SUBTRACT, value, load_factor(&map, call, &inputs[ZERO_POINT], exact));
    value = tg_map_convert(&map, value, TG_F32);
    tg_map_finish(&map, tg_map_binary(&map, TG_MAP_MULTIPLY, value, load_factor(&map, call, &inputs[SCALE], TG_F32)),
                  outputs);
}

static tg_status describe_cast(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    TG_REQUIRE(outputs->type != TG_NO_TYPE, "the output's description must give its type");
    const tg_quantization quant = outputs->quant;
    *outputs = tg_retyped(&call->inputs[INPUT], outputs->type);
    outputs->quant = quant;
    return TG_OK;
}

/* A complex number counts by its real part. */
static double read_number(tg_type type, const void *data, int64_t index)
{
    if (type == TG_U64)
        return (double)((const uint64_t *)data)[index];
    return type == TG_COMPLEX64 ? tg_read_real(TG_F32, data, 2 * index) : tg_read_real(type, data, index);
}

static void write_number(tg_type type, void *data, int64_t index, double value)
{
    if (type == TG_COMPLEX64) {
        tg_write_real(TG_F32, data, 2 * index, value);
        tg_write_real(TG_F32, data, 2 * index + 1, 0);
    } else if (type == TG_U64 && value >= 0x1p63) {
        ((uint64_t *)data)[index] = value >= 0x1p64 ? UINT64_MAX : (uint64_t)value;
    } else {
        tg_write_real(type, data, index, type == TG_BOOL ? value != 0 : tg_type_is_float(type) ? value : trunc(value));
    }
}

static tg_status cast_on_host(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_type from = call->operands[0].info.type, to = call->operands[1].info.type;
    const bool integers = tg_type_is_integer(from) && tg_type_is_integer(to);
    const int64_t count = tg_tensor_elements(&call->operands[0].info);
    for (int64_t i = 0; i < count; i++) {
        if (integers)
            tg_write_integer(to, call->data[1], i, tg_read_integer(from, call->data[0], i));
        else
            write_number(to, call->data[1], i, read_number(from, call->data[0], i));
    }
    return TG_OK;
}

/* The commonest two, in loops that the compiler vectorizes. */
static tg_status cast_floats_on_host(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const int64_t count = tg_tensor_elements(&call->operands[0].info);
    if (call->operands[0].info.type == TG_F32)
        for (int64_t i = 0; i < count; i++)
            ((double *)call->data[1])[i] = ((const float *)call->data[0])[i];
    else
        for (int64_t i = 0; i < count; i++)
            ((float *)call->data[1])[i] = (float)((const double *)call->data[0])[i];
    return TG_OK;
}

static tg_view build_cast(tg_builder *builder, tg_view input, tg_type type, bool saturate)
{
    if (!saturate && !tg_type_is_float(input.info.type) && input.info.type != TG_COMPLEX64 &&
        tg_type_is_integer(type)) {
        /* Wrapping keeps the low bits, which are the same with or without a sign. */
        input.info.type = input.info.type == TG_U64 ? TG_S64 : input.info.type;
        type = type == TG_U64 ? TG_S64 : type;
    }
    if (input.info.type == type)
        return input;
    tg_view output = {.info = tg_retyped(&input.info, type)};
    if (!tg_class_of(&input.info) || !tg_class_of(&output.info)) {
        /* Maps have no F64, U64 or complex values. */
        if (type == TG_F64 && tg_type_size(input.info.type) <= 2)
            input = tg_build_f32(builder, &input);
        const tg_type from = input.info.type;
        const bool floats = (from == TG_F32 && type == TG_F64) || (from == TG_F64 && type == TG_F32);
        const tg_host_step host = {.name = "cast", .run = floats ? cast_floats_on_host : cast_on_host};
        tg_build_host_step(builder, host, 0, &input, 1, &output, 1);
        return output;
    }

    tg_map_builder map = {.builder = builder};
    const bool from_float = tg_type_is_float(input.info.type);
    int32_t value = tg_map_load(&map, &input, tg_working_type(tg_type_is_float(type) ? &output.info : &input.info));
    if (from_float && tg_type_is_integer(type))
        value = tg_map_convert(&map, value, tg_working_type(&output.info));
    if (from_float || saturate)
        tg_map_finish_centred(&map, value, TG_UNBOUNDED, &output);
    else
        tg_map_finish(&map, value, &output);
    return output;
}

static void lower_cast(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_cast_params *p = call->params;
    const tg_tensor_info info = outputs->info;
    *outputs = build_cast(builder, tg_stored_view(inputs), info.type, p->saturate);
    outputs->info = info;
}

static const tg_param_info quantize_fields[] = {
    TG_INT_FIELD(tg_quantize_params, axis), TG_INT_FIELD(tg_quantize_params, block), {0}};
static const tg_param_info cast_fields[] = {TG_BOOL_FIELD(tg_cast_params, saturate), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_QUANTIZE, "quantize", "float to quantized", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_quantize_params, quantize_fields)},
     .describe = describe_quantize,
     .lower = lower_quantize},
    {.info = {TG_OP_DEQUANTIZE, "dequantize", "quantized to float", TG_INPUTS(1, 3), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_quantize_params, quantize_fields)},
     .describe = describe_dequantize,
     .lower = lower_dequantize},
    {.info = {TG_OP_REQUANTIZE, "requantize", "quantized", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1)},
     .describe = describe_requantize,
     .lower = lower_requantize},
    {.info = {TG_OP_CAST, "cast", "any", TG_INPUTS(1, 1), TG_OUTPUTS(1, 1), TG_PARAMS(tg_cast_params, cast_fields)},
     .describe = describe_cast,
     .lower = lower_cast},
};

const tg_op_family tg_conversion_ops = {ops, TG_COUNT(ops)};
