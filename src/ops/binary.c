/* Elementwise operators of two tensors, and select. */
#include "ops/define.h"
#include "ops/functions.h"

static bool is_comparison(tg_op_kind kind)
{
    return kind >= TG_OP_EQUAL && kind <= TG_OP_GREATER_EQUAL;
}

static bool is_arithmetic(tg_op_kind kind)
{
    return kind <= TG_OP_SQUARED_DIFFERENCE;
}

static unsigned classes_of(tg_op_kind kind)
{
    if (is_arithmetic(kind))
        return TG_ANY_REALS | TG_INTEGERS;
    if (is_comparison(kind))
        return TG_ANY_REALS | TG_INTEGERS | TG_BOOLEANS;
    return kind <= TG_OP_LOGICAL_XOR ? TG_BOOLEANS : TG_INTEGERS;
}

static bool is_real(const tg_tensor_info *info)
{
    return tg_class_of(info) & TG_ANY_REALS;
}

static tg_status check_pair(const tg_tensor_info *a, const tg_tensor_info *b, tg_error *error)
{
    TG_REQUIRE(is_real(a) ? is_real(b) : a->type == b->type && !is_real(b), "the inputs' types %s and %s do not match",
               tg_type_text(a).text, tg_type_text(b).text);
    return TG_OK;
}

/* Stretches a result over another operand. Channels first is never the default, so an operand that says so is right. */
static tg_status cover(tg_tensor_info *result, const tg_tensor_info *operand, tg_error *error)
{
    if (operand->layout == TG_NCHW)
        result->layout = TG_NCHW;
    return tg_broadcast_shape(result, operand, error);
}

static tg_status check_arithmetic(const tg_op_call *call, tg_error *error)
{
    const tg_binary_params *p = call->params;
    const tg_tensor_info *a = &call->inputs[0];
    TG_SUPPORT(!p->saturate || is_real(a) || (call->kind <= TG_OP_MULTIPLY && tg_working_type(a) == TG_S32),
               "saturation takes sums, differences and products of up to int32, not this operator on %s",
               tg_type_name(a->type));
    return tg_check_activation(p->activation, error);
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *a = &call->inputs[0], *b = &call->inputs[1];
    TG_TRY(tg_check_class(a, classes_of(call->kind), "the first input", error));
    TG_TRY(tg_check_class(b, classes_of(call->kind), "the second input", error));
    if (call->kind != TG_OP_POWER)
        TG_TRY(check_pair(a, b, error));
    if (is_arithmetic(call->kind))
        TG_TRY(check_arithmetic(call, error));

    tg_tensor_info result = is_comparison(call->kind) ? tg_retyped(a, TG_BOOL) : *a;
    TG_TRY(cover(&result, b, error));
    TG_REQUIRE(!result.quant.scales || outputs->type != TG_NO_TYPE,
               "the first input is quantized per channel, so the output's type must be given");
    if (tg_class_of(outputs) != TG_SCALED_SUMS || !is_real(&result))
        return tg_describe_like(&result, outputs, error);
    *outputs = tg_output_like(outputs, &result);
    return TG_OK;
}

static tg_map_opcode opcode_of(tg_op_kind kind)
{
    switch (kind) {
    case TG_OP_ADD: return TG_MAP_ADD;
    case TG_OP_SUBTRACT:
    case TG_OP_SQUARED_DIFFERENCE: return TG_MAP_SUBTRACT;
    case TG_OP_MULTIPLY: return TG_MAP_MULTIPLY;
    case TG_OP_DIVIDE: return TG_MAP_DIVIDE;
    case TG_OP_FLOOR_DIVIDE: return TG_MAP_FLOOR_DIVIDE;
    case TG_OP_REMAINDER: return TG_MAP_REMAINDER;
    case TG_OP_MODULO: return TG_MAP_MODULO;
    case TG_OP_POWER: return TG_MAP_POWER;
    case TG_OP_MINIMUM: return TG_MAP_MIN;
    case TG_OP_MAXIMUM: return TG_MAP_MAX;
    case TG_OP_EQUAL: return TG_MAP_EQUAL;
    case TG_OP_NOT_EQUAL: return TG_MAP_NOT_EQUAL;
    case TG_OP_LESS:
    case TG_OP_GREATER: return TG_MAP_LESS;
    case TG_OP_LESS_EQUAL:
    case TG_OP_GREATER_EQUAL: return TG_MAP_LESS_EQUAL;
    case TG_OP_LOGICAL_AND:
    case TG_OP_BITWISE_AND: return TG_MAP_AND;
    case TG_OP_LOGICAL_OR:
    case TG_OP_BITWISE_OR: return TG_MAP_OR;
    case TG_OP_LOGICAL_XOR:
    case TG_OP_BITWISE_XOR: return TG_MAP_XOR;
    case TG_OP_SHIFT_LEFT: return TG_MAP_SHIFT_LEFT;
    default: return TG_MAP_SHIFT_RIGHT;
    }
}

static int32_t apply(tg_map_builder *map, tg_op_kind kind, int32_t a, int32_t b)
{
    const bool swapped = kind == TG_OP_GREATER || kind == TG_OP_GREATER_EQUAL;
    const int32_t result = tg_map_binary(map, opcode_of(kind), swapped ? b : a, swapped ? a : b);
    return kind == TG_OP_SQUARED_DIFFERENCE ? tg_map_binary(map, TG_MAP_MULTIPLY, result, result) : result;
}

static void lower_logic(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_map_builder map = {.builder = builder};
    const int32_t a = tg_map_load_value(&map, &inputs[0]), b = tg_map_load_value(&map, &inputs[1]);
    tg_map_finish(&map, apply(&map, call->kind, a, b), outputs);
}

/* Whether the operator goes from centred values to a centred value, with the scales folded into its constants. */
static bool works_centred(const tg_op_call *call, const tg_tensor_info *output)
{
    const unsigned classes = tg_class_of(&call->inputs[0]) | tg_class_of(&call->inputs[1]) | tg_class_of(output);
    return !(classes & ~(unsigned)(TG_QUANTIZED | TG_SCALED_SUMS)) &&
           (call->kind <= TG_OP_MULTIPLY || call->kind == TG_OP_MINIMUM || call->kind == TG_OP_MAXIMUM);
}

static int32_t apply_centred(tg_map_builder *map, tg_op_kind kind, const tg_view *inputs, float scale)
{
    const float a_scale = inputs[0].info.quant.scale, b_scale = inputs[1].info.quant.scale;
    const int32_t a = tg_map_load(map, &inputs[0], TG_F32), b = tg_map_load(map, &inputs[1], TG_F32);
    if (kind == TG_OP_MULTIPLY)
        return tg_map_scale(map, apply(map, kind, a, b), a_scale * b_scale / scale);
    if (kind == TG_OP_MINIMUM || kind == TG_OP_MAXIMUM)
        return apply(map, kind, tg_map_scale(map, a, a_scale / scale), tg_map_scale(map, b, b_scale / scale));
    return tg_map_add(map,
                      (tg_map_instruction){.opcode = TG_MAP_WEIGHTED_SUM,
                                           .type = TG_F32,
                                           .a = a,
                                           .b = b,
                                           .k = {a_scale / scale, (kind == TG_OP_ADD ? b_scale : -b_scale) / scale}});
}

static int32_t apply_real(tg_map_builder *map, tg_op_kind kind, const tg_view *inputs)
{
    const int32_t a = tg_map_load_real(map, &inputs[0]);
    const tg_tensor_info *second = &inputs[1].info;
    const void *constant = tg_program_constant(map->builder->program, &inputs[1]);
    if (kind == TG_OP_POWER && constant && tg_tensor_elements(second) == 1 && !tg_is_quantized(second))
        return tg_map_raise(map, a, (float)tg_read_real(second->type, constant, 0));
    return apply(map, kind, a, tg_map_load_real(map, &inputs[1]));
}

static void lower_integers(tg_map_builder *map, const tg_op_call *call, const tg_view *inputs, tg_view *output)
{
    const tg_binary_params *p = call->params;
    const tg_bounds bounds = tg_activation_bounds(p->activation, &(tg_tensor_info){.type = TG_S64});
    if (is_real(&inputs[1].info)) {
        const int32_t real = apply_real(map, call->kind, inputs);
        tg_map_finish_centred(map, tg_map_convert(map, real, tg_working_type(&output->info)), bounds, output);
        return;
    }
    const bool wide = tg_working_type(&inputs[0].info) == TG_S64 || tg_working_type(&inputs[1].info) == TG_S64 ||
                      (p->saturate && output->info.type != TG_S16 && !tg_type_is_byte(output->info.type));
    const tg_type type = wide ? TG_S64 : TG_S32;
    const int32_t a = tg_map_load(map, &inputs[0], type), b = tg_map_load(map, &inputs[1], type);
    const int32_t result = tg_map_clamp(map, apply(map, call->kind, a, b), bounds);
    if (p->saturate)
        tg_map_finish_centred(map, result, TG_UNBOUNDED, output);
    else
        tg_map_finish(map, result, output);
}

static void lower_arithmetic(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_binary_params *p = call->params;
    const tg_tensor_info *info = &outputs->info;
    tg_map_builder map = {.builder = builder};
    if (!is_real(info)) {
        lower_integers(&map, call, inputs, outputs);
        return;
    }
    int32_t result;
    if (works_centred(call, info)) {
        result = apply_centred(&map, call->kind, inputs, info->quant.scale);
    } else {
        result = apply_real(&map, call->kind, inputs);
        if (tg_is_quantized(info))
            result = tg_map_with(&map, TG_MAP_DIVIDE, result, info->quant.scale);
    }
    tg_map_finish_centred(&map, result, tg_activation_bounds(p->activation, info), outputs);
}

static tg_status describe_select(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *condition = &call->inputs[0], *a = &call->inputs[1], *b = &call->inputs[2];
    TG_TRY(tg_check_class(condition, TG_BOOLEANS, "the condition", error));
    TG_TRY(check_pair(a, b, error));
    TG_SUPPORT(!a->quant.scales, "the second input is quantized per channel");
    tg_tensor_info result = *a;
    TG_TRY(cover(&result, b, error));
    TG_TRY(cover(&result, condition, error));
    if (tg_class_of(a) & TG_REALS)
        return tg_describe_like(&result, outputs, error);
    TG_REQUIRE(a->type == b->type && tg_same_quantization(a, b), "the inputs' types %s and %s do not match",
               tg_type_text(a).text, tg_type_text(b).text);
    *outputs = result;
    return TG_OK;
}

/* Elements that are only moved may as well be plain integers of their size. */
static tg_view as_bits(const tg_view *view)
{
    tg_view bits = tg_type_size(view->info.type) > 2 ? tg_stored_view(view) : *view;
    if (tg_type_size(view->info.type) == 8)
        bits.info.type = TG_S64;
    return bits;
}

static void lower_select(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    const tg_tensor_info info = outputs->info;
    tg_view branches[2];
    for (int32_t i = 0; i < 2; i++) {
        branches[i] = tg_build_as(builder, &inputs[1 + i], &info);
        branches[i] = as_bits(&branches[i]);
    }
    *outputs = as_bits(outputs);
    const tg_tensor_info plain = tg_retyped(&info, outputs->info.type);
    const tg_type type = tg_working_type(&plain);

    tg_map_builder map = {.builder = builder};
    const int32_t a = tg_map_load(&map, &branches[0], type), b = tg_map_load(&map, &branches[1], type);
    const int32_t condition = tg_map_load(&map, &inputs[0], TG_S32);
    tg_map_finish_centred(&map, tg_map_ternary(&map, TG_MAP_SELECT, condition, a, b), TG_UNBOUNDED, outputs);
    outputs->info = info;
}

static const tg_param_info fields[] = {
    TG_FLOAT_FIELD(tg_binary_params, activation), TG_BOOL_FIELD(tg_binary_params, saturate), {0}};

#define BINARY(...) .info = {__VA_ARGS__, TG_INPUTS(2, 2), TG_OUTPUTS(1, 1)}, .describe = describe
#define ARITHMETIC(kind, name) \
    BINARY(kind, name, TG_NUMBER_WORDS, TG_PARAMS(tg_binary_params, fields)), .lower = lower_arithmetic
#define LOGIC(kind, name, types) BINARY(kind, name, types), .lower = lower_logic

static const tg_op_def ops[] = {
    {ARITHMETIC(TG_OP_ADD, "add")},
    {ARITHMETIC(TG_OP_SUBTRACT, "subtract")},
    {ARITHMETIC(TG_OP_MULTIPLY, "multiply")},
    {ARITHMETIC(TG_OP_DIVIDE, "divide")},
    {ARITHMETIC(TG_OP_FLOOR_DIVIDE, "floor_divide")},
    {ARITHMETIC(TG_OP_REMAINDER, "remainder")},
    {ARITHMETIC(TG_OP_MODULO, "modulo")},
    {ARITHMETIC(TG_OP_POWER, "power")},
    {ARITHMETIC(TG_OP_MINIMUM, "minimum")},
    {ARITHMETIC(TG_OP_MAXIMUM, "maximum")},
    {ARITHMETIC(TG_OP_SQUARED_DIFFERENCE, "squared_difference")},
    {LOGIC(TG_OP_EQUAL, "equal", TG_NUMBER_WORDS ", bool")},
    {LOGIC(TG_OP_NOT_EQUAL, "not_equal", TG_NUMBER_WORDS ", bool")},
    {LOGIC(TG_OP_LESS, "less", TG_NUMBER_WORDS ", bool")},
    {LOGIC(TG_OP_LESS_EQUAL, "less_equal", TG_NUMBER_WORDS ", bool")},
    {LOGIC(TG_OP_GREATER, "greater", TG_NUMBER_WORDS ", bool")},
    {LOGIC(TG_OP_GREATER_EQUAL, "greater_equal", TG_NUMBER_WORDS ", bool")},
    {LOGIC(TG_OP_LOGICAL_AND, "logical_and", "bool")},
    {LOGIC(TG_OP_LOGICAL_OR, "logical_or", "bool")},
    {LOGIC(TG_OP_LOGICAL_XOR, "logical_xor", "bool")},
    {LOGIC(TG_OP_BITWISE_AND, "bitwise_and", "integer")},
    {LOGIC(TG_OP_BITWISE_OR, "bitwise_or", "integer")},
    {LOGIC(TG_OP_BITWISE_XOR, "bitwise_xor", "integer")},
    {LOGIC(TG_OP_SHIFT_LEFT, "shift_left", "integer")},
    {LOGIC(TG_OP_SHIFT_RIGHT, "shift_right", "integer")},
    {.info = {TG_OP_SELECT, "select", "any", TG_INPUTS(3, 3), TG_OUTPUTS(1, 1)},
     .describe = describe_select,
     .lower = lower_select},
};

const tg_op_family tg_binary_ops = {ops, TG_COUNT(ops)};
