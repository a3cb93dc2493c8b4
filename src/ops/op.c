#include "ops/op.h"

#include <string.h>

#include "base/float_mode.h"

/* The declarations of a call's outputs are set aside on the stack, this many to a frame. */
enum { OUTPUTS_PER_FRAME = 8, MAX_OUTPUTS = 1024 };

static tg_status check_param(const tg_param_info *param, const char *field, tg_error *error)
{
    int32_t value = 0, choices = 0;
    switch (param->type) {
    case TG_PARAM_BOOL:
        for (size_t i = 0; i < param->count; i++)
            TG_REQUIRE((unsigned char)field[i] <= 1, "%s is %d, neither true nor false", param->name,
                       (unsigned char)field[i]);
        return TG_OK;
    case TG_PARAM_ENUM:
        memcpy(&value, field, sizeof value);
        while (param->choices[choices])
            choices++;
        TG_REQUIRE(value >= 0 && value < choices, "%s is %" PRId32 ", which is none of its %" PRId32 " choices",
                   param->name, value, choices);
        return TG_OK;
    case TG_PARAM_INTS:
        memcpy(&value, field + offsetof(tg_ints, count), sizeof value);
        TG_REQUIRE(value >= 0 && value <= TG_MAX_RANK, "%s has %" PRId32 " values, not 0 to %d", param->name, value,
                   TG_MAX_RANK);
        return TG_OK;
    default: return TG_OK;
    }
}

tg_status tg_op_resolve(tg_op op, const tg_op_def **def, tg_op_params *params, tg_error *error)
{
    *def = tg_op_find(op.kind);
    TG_SUPPORT(*def, "%#x is not a kind of operator", (unsigned)op.kind);
    const tg_op_info *info = &(*def)->info;
    const size_t given = op.params ? op.params_size : 0;
    TG_SUPPORT(given <= info->params_size, "the parameters of %s have %zu bytes, but this library knows only %zu",
               info->name, given, info->params_size);

    memset(params, 0, sizeof *params);
    if (info->defaults)
        memcpy(params->bytes, info->defaults, info->params_size);
    if (given)
        memcpy(params->bytes, op.params, given);
    for (const tg_param_info *param = info->params; param && param->name; param++)
        TG_TRY(check_param(param, params->bytes + param->offset, error));
    return TG_OK;
}

static tg_status check_count(int32_t count, int32_t least, int32_t most, const char *what, tg_error *error)
{
    TG_REQUIRE(count >= least, "has %" PRId32 " %s, but needs at least %" PRId32, count, what, least);
    TG_REQUIRE(count <= most, "has %" PRId32 " %s, but takes at most %" PRId32, count, what, most);
    return TG_OK;
}

static bool shape_is_declared(const tg_tensor_info *declared)
{
    return declared->type == TG_NO_TYPE ? declared->rank > 0 : declared->rank != TG_ANY_RANK;
}

static bool shape_fits(const tg_tensor_info *declared, const tg_tensor_info *result)
{
    if (declared->rank != result->rank)
        return false;
    for (int32_t axis = 0; axis < result->rank; axis++)
        if (declared->shape[axis] != TG_ANY_SIZE && declared->shape[axis] != result->shape[axis])
            return false;
    return true;
}

static const char *layout_name(tg_layout layout)
{
    return layout == TG_NCHW ? "NCHW" : "NHWC";
}

static tg_status hold_to_declaration(const tg_tensor_info *declared, const tg_tensor_info *result, int32_t index,
                                     tg_error *error)
{
    if (shape_is_declared(declared)) {
        TG_REQUIRE(shape_fits(declared, result), "output %" PRId32 " is declared with shape %s, but has shape %s",
                   index, tg_shape_text(declared).text, tg_shape_text(result).text);
        TG_REQUIRE(result->rank < 3 || declared->layout == result->layout,
                   "output %" PRId32 " is declared with layout %s, but has layout %s", index,
                   layout_name(declared->layout), layout_name(result->layout));
    }
    TG_TRY(tg_info_check(result, error));
    if (declared->type == TG_NO_TYPE)
        return TG_OK;
    const bool quantization_is_open = declared->rank == TG_ANY_RANK && !tg_is_quantized(declared);
    TG_REQUIRE(declared->type == result->type, "output %" PRId32 " is declared with type %s, but has type %s", index,
               tg_type_text(declared).text, tg_type_text(result).text);
    TG_REQUIRE(quantization_is_open || tg_same_quantization(declared, result),
               "output %" PRId32 " is declared with the quantization of %s, but has that of %s", index,
               tg_type_text(declared).text, tg_type_text(result).text);
    return TG_OK;
}

/* Sets aside the declarations from `first` on, so that no number of them needs an allocation. A failure puts them
 * back. */
static tg_status describe_from(const tg_op_def *def, const tg_op_call *call, /* NOLINT(misc-no-recursion) */
                               tg_tensor_info *outputs, int32_t first, tg_error *error)
{
    if (first >= call->output_count)
        return def->describe(call, outputs, error);
    tg_tensor_info declared[OUTPUTS_PER_FRAME];
    const int32_t count = (int32_t)tg_min(call->output_count - first, OUTPUTS_PER_FRAME);
    memcpy(declared, outputs + first, (size_t)count * sizeof *declared);
    tg_status status = describe_from(def, call, outputs, first + count, error);
    for (int32_t i = 0; i < count && status == TG_OK; i++)
        status = hold_to_declaration(&declared[i], &outputs[first + i], first + i, error);
    if (status != TG_OK)
        memcpy(outputs + first, declared, (size_t)count * sizeof *declared);
    return status;
}

tg_status tg_op_describe(const tg_op_def *def, const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_op_info *info = &def->info;
    TG_TRY(check_count(call->input_count, info->min_inputs, info->max_inputs, "inputs", error));
    TG_TRY(check_count(call->output_count, info->min_outputs, info->max_outputs, "outputs", error));
    TG_SUPPORT(call->output_count <= MAX_OUTPUTS, "%" PRId32 " outputs are above the limit of %d", call->output_count,
               MAX_OUTPUTS);
    for (int32_t i = 0; i < info->min_inputs; i++)
        TG_REQUIRE(tg_has_input(call, i), "input %" PRId32 " is absent, but is not optional", i);
    return describe_from(def, call, outputs, 0, error);
}

static tg_status check_input(const tg_tensor_info *info, tg_error *error)
{
    TG_TRY(tg_info_check(info, error));
    TG_REQUIRE(tg_shape_is_known(info), "shape %s is open", tg_shape_text(info).text);
    return TG_OK;
}

static tg_status check_each(tg_status (*check)(const tg_tensor_info *, tg_error *), const tg_tensor_info *infos,
                            size_t count, const char *what, tg_error *error)
{
    TG_REQUIRE(count <= INT32_MAX, "%zu is too many for an %s count", count, what);
    TG_REQUIRE(infos || !count, "the %ss are NULL", what);
    for (size_t i = 0; i < count; i++) {
        const tg_status status = infos[i].type == TG_NO_TYPE ? TG_OK : check(&infos[i], error);
        if (status != TG_OK) {
            tg_error_prefix(error, "%s %zu", what, i);
            return status;
        }
    }
    return TG_OK;
}

static tg_status validate(tg_op op, const tg_tensor_info *inputs, size_t input_count, tg_tensor_info *outputs,
                          size_t output_count, tg_error *error)
{
    const tg_op_def *def;
    tg_op_params params;
    TG_TRY(tg_op_resolve(op, &def, &params, error));
    TG_TRY(check_each(check_input, inputs, input_count, "input", error));
    TG_TRY(check_each(tg_info_check, outputs, output_count, "output", error));
    const tg_op_call call = {.kind = op.kind,
                             .params = params.bytes,
                             .inputs = inputs,
                             .input_count = (int32_t)input_count,
                             .output_count = (int32_t)output_count};
    return tg_op_describe(def, &call, outputs, error);
}

tg_status tg_op_validate(tg_op op, const tg_tensor_info *inputs, size_t input_count, tg_tensor_info *outputs,
                         size_t output_count, tg_error *error)
{
    const tg_float_mode before = tg_float_mode_enter(TG_PLANNING_MODE); /* some shapes follow from real numbers */
    const tg_status status = validate(op, inputs, input_count, outputs, output_count, error);
    tg_float_mode_set(before);
    const tg_op_def *def = tg_op_find(op.kind);
    if (status != TG_OK && def)
        tg_error_prefix(error, "%s", def->info.name);
    return status;
}
