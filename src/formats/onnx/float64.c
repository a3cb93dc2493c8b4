/* Elementwise arithmetic in float64, which exporters leave in preprocessing and in the computing of shapes. Float32
 * cannot stand in for it, since a floor or a comparison turns the last bit into a whole cell. No primitive has the
 * type, so this is plain C behind a custom operator. */
#include <string.h>

#include "formats/onnx/operator.h"

enum { MOST_OPERANDS = 3 };

typedef enum opcode {
    ADD,
    SUBTRACT,
    MULTIPLY,
    DIVIDE,
    POWER,
    MINIMUM,
    MAXIMUM,
    SELECT,
    ABS,
    NEGATE,
    FLOOR,
    CEIL,
    ROUND,
    RECIPROCAL,
    SQRT,
    EXP,
    LOG,
    SIN,
    COS,
    EQUAL,
    LESS,
    LESS_EQUAL,
    GREATER,
    GREATER_EQUAL,
    IS_NAN, /* the tests, which give 1 or 0 */
    CLIP,
    RANGE, /* made of the others */
    OPCODES,
} opcode;

static const char *const names[OPCODES] = {[ADD] = "Add",         [SUBTRACT] = "Sub",
                                           [MULTIPLY] = "Mul",    [DIVIDE] = "Div",
                                           [POWER] = "Pow",       [MINIMUM] = "Min",
                                           [MAXIMUM] = "Max",     [SELECT] = "Where",
                                           [ABS] = "Abs",         [NEGATE] = "Neg",
                                           [FLOOR] = "Floor",     [CEIL] = "Ceil",
                                           [ROUND] = "Round",     [RECIPROCAL] = "Reciprocal",
                                           [SQRT] = "Sqrt",       [EXP] = "Exp",
                                           [LOG] = "Log",         [SIN] = "Sin",
                                           [COS] = "Cos",         [EQUAL] = "Equal",
                                           [LESS] = "Less",       [LESS_EQUAL] = "LessOrEqual",
                                           [GREATER] = "Greater", [GREATER_EQUAL] = "GreaterOrEqual",
                                           [IS_NAN] = "IsNaN",    [CLIP] = "Clip",
                                           [RANGE] = "Range"};

static double apply(opcode code, double a, double b, double c)
{
    switch (code) {
    case ADD: return a + b;
    case SUBTRACT: return a - b;
    case MULTIPLY: return a * b;
    case DIVIDE: return a / b;
    case POWER: return pow(a, b);
    case MINIMUM: return a < b || isnan(a) ? a : b;
    case MAXIMUM: return a > b || isnan(a) ? a : b;
    case SELECT: return a != 0 ? b : c;
    case ABS: return fabs(a);
    case NEGATE: return -a;
    case FLOOR: return floor(a);
    case CEIL: return ceil(a);
    case ROUND: return rint(a);
    case RECIPROCAL: return 1 / a;
    case SQRT: return sqrt(a);
    case EXP: return exp(a);
    case LOG: return log(a);
    case SIN: return sin(a);
    case COS: return cos(a);
    case EQUAL: return a == b;
    case LESS: return a < b;
    case LESS_EQUAL: return a <= b;
    case GREATER: return a > b;
    case GREATER_EQUAL: return a >= b;
    default: return isnan(a) ? 1 : 0;
    }
}

static tg_status describe(const tg_custom_call *call, tg_tensor_info *outputs, tg_error *error)
{
    *outputs = call->inputs[0];
    for (size_t i = 1; i < call->input_count; i++)
        TG_TRY(tg_broadcast_shape(outputs, &call->inputs[i], error));
    return TG_OK;
}

/* The options are an opcode. An operand that it lacks repeats the first. */
static tg_status run(const tg_custom_call *call, const void *const *inputs, const tg_tensor_info *infos,
                     void *const *outputs, tg_error *error)
{
    (void)error;
    const opcode code = *(const opcode *)call->options;
    const int64_t count = tg_tensor_elements(infos);
    if (count == 0)
        return TG_OK;
    tg_view views[1 + MOST_OPERANDS] = {tg_view_dense(infos, 0)}, *operands = views + 1;
    for (size_t i = 0; i < MOST_OPERANDS; i++) {
        operands[i] = tg_view_dense(&call->inputs[i < call->input_count ? i : 0], 0);
        operands[i] = tg_view_broadcast(&operands[i], infos->rank, infos->shape);
    }
    tg_views_simplify(views, TG_COUNT(views), 0);

    const int32_t last = views->info.rank - 1;
    const int64_t *shape = views->info.shape;
    double *result = outputs[0];
    for (int64_t row = 0; row < count / shape[last]; row++) {
        const double *x[MOST_OPERANDS];
        for (size_t i = 0; i < MOST_OPERANDS; i++) {
            x[i] = inputs[i < call->input_count ? i : 0];
            for (int64_t axis = last - 1, rest = row; axis >= 0; rest /= shape[axis--])
                x[i] += rest % shape[axis] * operands[i].stride[axis];
        }
        const int64_t a = operands[0].stride[last], b = operands[1].stride[last], c = operands[2].stride[last];
        for (int64_t i = 0; i < shape[last]; i++)
            *result++ = apply(code, x[0][i * a], x[1][i * b], x[2][i * c]);
    }
    return TG_OK;
}

/* Graphs never fold a custom operator, but shapes have to be constants. */
static tg_value fold(tg_onnx_call *call, const tg_custom_call *custom, const void *const *data)
{
    tg_tensor_info info;
    call->to.status = describe(custom, &info, call->to.error);
    if (call->to.status == TG_OK)
        call->to.status = tg_info_check(&info, call->to.error);
    if (call->to.status != TG_OK)
        return TG_NO_VALUE;
    void *result = tg_region_data(call->to.graph->scratch, tg_tensor_bytes(&info));
    ONNX_ALLOCATED(result);
    run(custom, data, &info, &result, NULL);
    tg_ints shape = {.count = info.rank};
    memcpy(shape.values, info.shape, sizeof shape.values);
    return tg_onnx_constant(call, TG_F64, shape, result);
}

static tg_value add_opcode(tg_onnx_call *call, opcode code, const tg_value *given, size_t count)
{
    tg_value operands[MOST_OPERANDS];
    tg_tensor_info infos[MOST_OPERANDS];
    const void *data[MOST_OPERANDS];
    bool known = true;
    for (size_t i = 0; i < count; i++) {
        operands[i] = tg_onnx_cast(call, given[i], TG_F64);
        ONNX_REQUIRE(operands[i] != TG_NO_VALUE, "an input is missing");
        infos[i] = info_of(call, operands[i]);
        data[i] = data_of(call, operands[i]);
        known &= data[i] != NULL;
    }
    if (known)
        return fold(call, &(tg_custom_call){.options = &code, .inputs = infos, .input_count = count}, data);
    const tg_custom_params params = {{"float64", describe, run, NULL}, &code, sizeof code};
    return tg_compose(&call->to, tg_custom(&params), operands, count, NULL);
}

static tg_value range(tg_onnx_call *call)
{
    enum { START, LIMIT, STEP };
    const double start = tg_onnx_number(call, START, 0), step = tg_onnx_number(call, STEP, 1);
    const double count = ceil((tg_onnx_number(call, LIMIT, 0) - start) / step);
    ONNX_REQUIRE(step != 0 && count < 0x1p62, "a range cannot have %g steps of %g", count, step);
    const tg_value indices = tg_onnx_iota(call, (int64_t)fmax(count, 0));
    const tg_value offsets = add_opcode(call, MULTIPLY, TG_VALUES(indices, tg_compose_scalar(&call->to, TG_F64, step)));
    return add_opcode(call, ADD, TG_VALUES(offsets, tg_compose_scalar(&call->to, TG_F64, start)));
}

static tg_value clip(tg_onnx_call *call)
{
    const tg_value low = tg_onnx_attribute_or_input(call, "min", 1), high = tg_onnx_attribute_or_input(call, "max", 2);
    const tg_value x =
        low == TG_NO_VALUE ? call->inputs[0] : add_opcode(call, MAXIMUM, TG_VALUES(call->inputs[0], low));
    return high == TG_NO_VALUE ? x : add_opcode(call, MINIMUM, TG_VALUES(x, high));
}

static opcode opcode_of(const tg_onnx_node *node)
{
    opcode code = 0;
    while (code < OPCODES && strcmp(names[code], node->type) != 0)
        code++;
    return code;
}

bool tg_onnx_takes_float64(const tg_onnx_node *node, int32_t *like)
{
    const opcode code = opcode_of(node);
    *like = code >= EQUAL && code <= IS_NAN ? -1 : code == SELECT;
    return code < OPCODES;
}

tg_value tg_onnx_translate_float64(tg_onnx_call *call)
{
    const opcode code = opcode_of(call->node);
    int32_t like;
    ONNX_SUPPORT(tg_onnx_takes_float64(call->node, &like), "it does not take float64");
    for (int32_t i = 0; i < call->input_count; i++)
        call->inputs[i] = tg_onnx_dequantized(call, call->inputs[i]);
    tg_value result = call->inputs[0];
    if (code == MINIMUM || code == MAXIMUM) {
        for (int32_t i = 1; i < call->input_count; i++)
            result = add_opcode(call, code, TG_VALUES(result, call->inputs[i]));
    } else {
        result = code == CLIP    ? clip(call)
                 : code == RANGE ? range(call)
                                 : add_opcode(call, code, call->inputs, (size_t)call->input_count);
    }
    return tg_onnx_cast(call, result, like < 0 ? TG_BOOL : input_info(call, like).type);
}
