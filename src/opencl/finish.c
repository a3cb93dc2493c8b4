/* Writes OWN(finish): the bounds of a stage, its map, and the store. A fused map sees the very value that it would
 * have loaded. */
#include <string.h>

#include "opencl/writer.h"

/* Each instruction in OpenCL C, on floats and on integers. $a, $b and $c are its arguments; $0 and $1 are k. */
static const char *const expressions[TG_MAP_SELECT + 1][2] = {
    [TG_MAP_NEGATE] = {"-$a", "0 - (ulong)$a"},
    [TG_MAP_ABS] = {"fabs($a)", "abs($a)"},
    [TG_MAP_SIGN] = {"real_sign($a)", "($a > 0) - ($a < 0)"},
    [TG_MAP_SCALE] = {"$a * $0"},
    [TG_MAP_CLAMP] = {"bounded($a, $0, $1)"},
    [TG_MAP_FLOOR] = {"floor($a)"},
    [TG_MAP_CEIL] = {"ceil($a)"},
    [TG_MAP_ROUND] = {"rint($a)"},
    [TG_MAP_SQRT] = {"exact_sqrt($a)"},
    [TG_MAP_EXP] = {"lane_exp($a)"},
    [TG_MAP_LOG] = {"lane_log($a)"},
    [TG_MAP_SIN] = {"lane_sin($a)"},
    [TG_MAP_COS] = {"lane_cos($a)"},
    [TG_MAP_TANH] = {"lane_tanh($a)"},
    [TG_MAP_ERF] = {"lane_erf($a)"},
    [TG_MAP_LOGISTIC] = {"lane_logistic($a)"},
    [TG_MAP_ELU] = {"lane_elu($a, $0)"},
    [TG_MAP_GELU_BY_TANH] = {"lane_gelu_by_tanh($a)"},
    [TG_MAP_GELU] = {"lane_gelu($a)"},
    [TG_MAP_HARD_SIGMOID] = {"lane_hard_sigmoid($a, $0, $1)"},
    [TG_MAP_HARD_SWISH] = {"lane_hard_swish($a)"},
    [TG_MAP_ADD] = {"$a + $b", "(ulong)$a + $b"},
    [TG_MAP_SUBTRACT] = {"$a - $b", "(ulong)$a - $b"},
    [TG_MAP_MULTIPLY] = {"$a * $b", "(ulong)$a * $b"},
    [TG_MAP_DIVIDE] = {"exact_divide($a, $b)", "whole_quotient($a, $b)"},
    [TG_MAP_FLOOR_DIVIDE] = {"floor(exact_divide($a, $b))", "whole_floored_quotient($a, $b)"},
    [TG_MAP_REMAINDER] = {"real_remainder($a, $b)", "whole_remainder($a, $b)"},
    [TG_MAP_MODULO] = {"real_modulo($a, $b)", "whole_modulo($a, $b)"},
    [TG_MAP_POWER] = {"lane_power($a, $b)", "whole_power($a, $b)"},
    [TG_MAP_MIN] = {"lane_minimum($a, $b)", "min($a, $b)"},
    [TG_MAP_MAX] = {"lane_maximum($a, $b)", "max($a, $b)"},
    [TG_MAP_WEIGHTED_SUM] = {"fma($a, $0, $b * $1)"},
    [TG_MAP_PRELU] = {"$a < 0 ? $a * $b : $a"},
    [TG_MAP_ATAN2] = {"lane_atan2($a, $b)"},
    [TG_MAP_HYPOT] = {"lane_hypot($a, $b)"},
    [TG_MAP_AND] = {NULL, "$a & $b"},
    [TG_MAP_OR] = {NULL, "$a | $b"},
    [TG_MAP_XOR] = {NULL, "$a ^ $b"},
    [TG_MAP_SHIFT_LEFT] = {NULL, "(ulong)$b > 63 ? 0 : (ulong)$a << $b"},
    [TG_MAP_SHIFT_RIGHT] = {NULL, "(long)$a >> ((ulong)$b > 63 ? 63 : $b)"},
    [TG_MAP_EQUAL] = {"$a == $b", "$a == $b"},
    [TG_MAP_NOT_EQUAL] = {"$a != $b", "$a != $b"},
    [TG_MAP_LESS] = {"$a < $b", "$a < $b"},
    [TG_MAP_LESS_EQUAL] = {"$a <= $b", "$a <= $b"},
    [TG_MAP_FMA] = {"fma($a, $b, $c)"},
    [TG_MAP_SELECT] = {NULL, "$a ? $b : $c"},
};

/* A value on its way into a tensor. */
typedef struct outcome {
    const char *name;
    tg_type type;
    tg_bounds bounds;
    bool may_be_nan;
} outcome;

static const char *type_name(tg_type type)
{
    return type == TG_F32 ? "float" : type == TG_S32 ? "int" : "long";
}

static bool is_small_integer(tg_type type)
{
    return tg_type_is_integer(type) && tg_type_size(type) <= 2;
}

static void expand(tg_cl_text *text, const char *pattern, const tg_map_instruction *instruction)
{
    const int32_t arguments[] = {instruction->a, instruction->b, instruction->c};
    for (const char *mark; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        tg_cl_append(text, pattern, (size_t)(mark - pattern));
        if (mark[1] >= 'a')
            tg_cl_print(text, "v%d", (int)arguments[mark[1] - 'a']);
        else
            tg_cl_add(text, tg_cl_float(instruction->k[mark[1] - '0']).text);
    }
    tg_cl_add(text, pattern);
}

/* `result` is the buffer that the stage's own value stands in for. */
static void write_instruction(tg_cl_text *text, const tg_step *map, int32_t result, const tg_map_instruction *in)
{
    const bool of_floats = in->opcode >= TG_MAP_CONVERT && map->map.instructions[in->a].type == TG_F32;
    tg_cl_print(text, "        const %s v%d = ", type_name(in->type), (int)(in - map->map.instructions));
    if (in->opcode == TG_MAP_LOAD && map->operands[in->a].buffer == result)
        tg_cl_add(text, "own");
    else if (in->opcode == TG_MAP_LOAD)
        tg_cl_print(text, "%s(input%d, i, %d, %d)", in->type == TG_F32 ? "real_at" : "whole_at", (int)in->a,
                    (int)map->operands[in->a].info.type, (int)map->operands[in->a].info.quant.zero_point);
    else if (in->opcode == TG_MAP_CONSTANT && in->type == TG_F32)
        expand(text, "$0", in);
    else if (in->opcode == TG_MAP_CONSTANT)
        tg_cl_print(text, "0x%" PRIx64 "UL", (uint64_t)in->integer);
    else if (in->opcode == TG_MAP_CONVERT && of_floats && in->type != TG_F32)
        tg_cl_print(text, "truncated(v%d, %d)", (int)in->a, (int)in->type);
    else if (in->opcode == TG_MAP_CONVERT)
        expand(text, "$a", in);
    else if (in->opcode == TG_MAP_NARROW)
        tg_cl_print(text, "narrowed(%d, v%d)", (int)in->integer, (int)in->a);
    else
        expand(text, expressions[in->opcode][!of_floats], in);
    tg_cl_add(text, ";\n");
}

/* Bounds the magnitudes in a map, which is enough to clear the sums and products of quantized tensors. */
static bool may_give_nan(const tg_step *map)
{
    float sizes[TG_MAP_MAX_INSTRUCTIONS], size = INFINITY;
    for (int32_t i = 0; i < map->map.count; i++) {
        const tg_map_instruction *in = &map->map.instructions[i];
        switch (in->opcode) {
        case TG_MAP_LOAD: size = is_small_integer(map->operands[in->a].info.type) ? 0x1p16F : INFINITY; break;
        case TG_MAP_SCALE: size = sizes[in->a] * fabsf(in->k[0]); break;
        case TG_MAP_MULTIPLY: size = sizes[in->a] * sizes[in->b]; break;
        case TG_MAP_WEIGHTED_SUM: size = sizes[in->a] * fabsf(in->k[0]) + sizes[in->b] * fabsf(in->k[1]); break;
        default: size = INFINITY;
        }
        sizes[i] = size;
    }
    return !isfinite(size);
}

/* A float within its bounds; for a small integer type, rounded and with TG_ROUNDER added. */
static void write_bounded(tg_cl_text *text, outcome value, const tg_tensor_info *stored)
{
    const bool rounds = is_small_integer(stored->type);
    const tg_bounds bounds = rounds ? tg_bounds_then(value.bounds, tg_centred_range(stored)) : value.bounds;
    tg_cl_print(text, "%s(%s, %s, %s%s)", rounds ? "rounded_within" : "bounded", value.name,
                tg_cl_float(bounds.min).text, tg_cl_float(bounds.max).text,
                !rounds            ? ""
                : value.may_be_nan ? ", true"
                                   : ", false");
}

/* Names, as `own`, the centred value that a store and a load would leave. */
static void write_round_trip(tg_cl_text *text, outcome value, const tg_tensor_info *stored)
{
    tg_cl_print(text, "        const %s own = ", type_name(value.type));
    if (value.type != TG_F32) {
        tg_cl_print(text, "%s;\n", value.name);
        return;
    }
    const bool is_float = tg_type_is_float(stored->type);
    if (is_float)
        tg_cl_print(text, "narrowed(%d, ", (int)stored->type);
    write_bounded(text, value, stored);
    tg_cl_add(text, is_float ? ");\n" : " - TG_ROUNDER;\n");
}

static void write_put(tg_cl_text *text, outcome value, const tg_tensor_info *stored)
{
    const tg_type type = stored->type;
    const int zero = (int)stored->quant.zero_point;
    tg_cl_print(text, "        put_%s(output, i, %d, ", tg_type_is_float(type) ? "real" : "whole", (int)type);
    if (tg_type_is_float(type)) {
        write_bounded(text, value, stored);
    } else if (type == TG_BOOL) {
        tg_cl_print(text, "%s != 0", value.name);
    } else if (value.type == TG_F32 && is_small_integer(type)) {
        tg_cl_add(text, "as_int(");
        write_bounded(text, value, stored);
        tg_cl_print(text, ") + %d", zero);
    } else {
        tg_cl_add(text, value.type == TG_F32 ? "saturated(truncated(rint(" : "saturated(");
        if (value.type == TG_F32)
            write_bounded(text, value, stored);
        tg_cl_print(text, "%s, %d, 0x%" PRIx64 "UL, 0x%" PRIx64 "UL)", value.type == TG_F32 ? "), S64)" : value.name,
                    zero, (uint64_t)tg_type_min(type), (uint64_t)tg_type_max(type));
    }
    tg_cl_add(text, ");\n");
}

static void declare_words(tg_cl_text *text, const char *name, const tg_view *view)
{
    tg_cl_print(text, "    uint %s[WORDS(WIDTH * %d)] = {0};\n", name, (int)tg_cl_element_size(view));
}

static void write_transfer(tg_cl_compiler *compiler, const char *words, const tg_view *view, tg_cl_results results,
                           bool stores)
{
    tg_cl_text *text = &compiler->kernel.body;
    const int32_t last = view->info.rank - 1;
    const int64_t size = tg_cl_element_size(view), stride = tg_cl_byte_stride(view, last);
    const int64_t piece = tg_cl_piece(view, results.length, results.width);
    const bool is_patch = view->buffer == TG_CL_NO_BUFFER;
    if (is_patch)
        tg_cl_print(text, "    TRANSFER(store_local, %s, shared + %" PRId64 " + (", words, view->offset);
    else
        tg_cl_print(text, "    TRANSFER(%s_global, %s, p%d + (", stores ? "store" : "load", words,
                    (int)tg_cl_add_view(compiler, view, stores));
    tg_cl_write_offset(compiler, view, last, is_patch ? "spot" : "row");
    tg_cl_print(text, " + (INDEX)column * %" PRId64 "), WIDTH * %d, valid * %d, %d, %" PRId64 ");\n", stride, (int)size,
                (int)size, (int)piece, stride == size ? piece : stride);
}

void tg_cl_write_finish(tg_cl_compiler *compiler, const tg_cl_stage *stage, tg_cl_results results)
{
    static const char *const inputs[] = {"input0", "input1", "input2", "input3", "input4", "input5", "input6"};
    _Static_assert(TG_COUNT(inputs) == TG_MAP_MAX_INPUTS, "a name for each input");
    tg_cl_text *text = &compiler->kernel.body;
    const tg_step *step = stage->step, *map = step->primitive == TG_PRIM_MAP ? step : stage->map;
    const tg_view *output = results.patch ? results.patch : tg_cl_stage_output(stage);
    const int32_t result = stage->map ? tg_step_output(step)->buffer : TG_CL_NO_BUFFER;
    TG_CL_DEFINE(compiler, {"COLUMNS", results.length}, {"WIDTH", results.width});
    tg_cl_define(compiler, "VALUE", "%s", type_name(results.type));
    tg_cl_add(text, "INLINE void OWN(finish)(OPERANDS, UINDEX row, UINDEX spot, UINDEX column, int valid, "
                    "const VALUE *values)\n{\n");
    for (int32_t i = 0; map && i < map->input_count; i++) {
        if (map->operands[i].buffer == result)
            continue;
        declare_words(text, inputs[i], &map->operands[i]);
        write_transfer(compiler, inputs[i], &map->operands[i], results, false);
    }
    declare_words(text, "output", output);
    tg_cl_add(text, "    UNROLL for (int i = 0; i < WIDTH; i++) {\n");

    outcome value = {.name = "values[i]",
                     .type = results.type,
                     .bounds = step->primitive <= TG_PRIM_POOL ? step->bounds : TG_UNBOUNDED,
                     .may_be_nan = step->primitive > TG_PRIM_MATMUL || tg_type_is_float(step->operands->info.type)};
    if (stage->map)
        write_round_trip(text, value, &tg_step_output(step)->info);
    if (map) {
        const int32_t last = map->map.count - 1;
        for (int32_t i = 0; i <= last; i++)
            write_instruction(text, map, result, &map->map.instructions[i]);
        value = (outcome){"last", map->map.instructions[last].type, map->bounds, may_give_nan(map)};
        tg_cl_print(text, "        const %s last = v%d;\n", type_name(value.type), (int)last);
    }
    write_put(text, value, &output->info);
    tg_cl_add(text, "    }\n");
    write_transfer(compiler, "output", output, results, true);
    tg_cl_add(text, "}\n");
}
