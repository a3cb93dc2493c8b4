#include "ops/checks.h"

#include <stdio.h>

unsigned tg_class_of(const tg_tensor_info *info)
{
    switch (info->type) {
    case TG_F32:
    case TG_F16:
    case TG_BF16: return TG_FLOATS;
    case TG_BOOL: return TG_BOOLEANS;
    case TG_NO_TYPE:
    case TG_F64:
    case TG_U64:
    case TG_COMPLEX64: return 0;
    default: break;
    }
    if (info->quant.scales)
        return TG_PER_CHANNEL;
    if (!tg_is_quantized(info))
        return TG_INTEGERS;
    return tg_type_size(info->type) <= 2 ? TG_QUANTIZED : TG_SCALED_SUMS;
}

static tg_text classes_text(unsigned classes)
{
    static const char *const names[] = {"float32, float16 or bfloat16",
                                        "quantized in 8 or 16 bits",
                                        "quantized per channel",
                                        "a plain integer other than uint64",
                                        "bool",
                                        "quantized in 32 or 64 bits"};
    tg_text result = {""};
    int length = 0;
    for (size_t i = 0; i < TG_COUNT(names); i++)
        if (classes >> i & 1)
            length += snprintf(result.text + length, sizeof result.text - (size_t)length, "%s%s", length ? ", or " : "",
                               names[i]);
    return result;
}

tg_status tg_check_class(const tg_tensor_info *info, unsigned classes, const char *what, tg_error *error)
{
    TG_SUPPORT(tg_class_of(info) & classes, "%s is %s, but must be %s", what, tg_type_text(info).text,
               classes_text(classes).text);
    return TG_OK;
}

tg_status tg_check_rank(const tg_tensor_info *info, int32_t least, int32_t most, const char *what, tg_error *error)
{
    if (info->rank >= least && info->rank <= most)
        return TG_OK;
    if (least == most)
        return TG_FAIL(TG_INVALID, "%s has shape %s, but must have rank %" PRId32, what, tg_shape_text(info).text,
                       least);
    return TG_FAIL(TG_INVALID, "%s has shape %s, but must have rank %" PRId32 " to %" PRId32, what,
                   tg_shape_text(info).text, least, most);
}

tg_status tg_check_activation(tg_activation activation, tg_error *error)
{
    TG_REQUIRE(activation.min <= activation.max, "the activation's minimum %g is not at or below its maximum %g",
               activation.min, activation.max);
    return TG_OK;
}

tg_status tg_check_axis(int64_t axis, int32_t rank, int32_t *result, tg_error *error)
{
    TG_REQUIRE(axis >= -rank && axis < rank, "axis %" PRId64 " is out of range for rank %" PRId32, axis, rank);
    *result = tg_axis_from_start(axis, rank);
    return TG_OK;
}

tg_status tg_check_axes(const tg_ints *axes, int32_t rank, uint32_t *mask, tg_error *error)
{
    *mask = 0;
    for (int32_t i = 0; i < axes->count; i++) {
        int32_t axis;
        TG_TRY(tg_check_axis(axes->values[i], rank, &axis, error));
        *mask |= 1U << axis;
    }
    return TG_OK;
}

/* The size of the axis that lies `distance` from the end; 1 where there is none. */
static int64_t size_from_end(const tg_tensor_info *info, int32_t distance)
{
    return distance <= info->rank ? info->shape[info->rank - distance] : 1;
}

tg_status tg_broadcast_shape(tg_tensor_info *result, const tg_tensor_info *other, tg_error *error)
{
    const int32_t rank = (int32_t)tg_max(result->rank, other->rank);
    int64_t shape[TG_MAX_RANK];
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t a = size_from_end(result, rank - axis), b = size_from_end(other, rank - axis);
        TG_REQUIRE(a == b || a == 1 || b == 1, "shapes %s and %s do not broadcast", tg_shape_text(result).text,
                   tg_shape_text(other).text);
        shape[axis] = a == 1 ? b : a;
    }
    *result = tg_shaped(*result, rank, shape);
    return TG_OK;
}

tg_status tg_check_broadcasts_to(const tg_tensor_info *info, const tg_tensor_info *target, const char *what,
                                 tg_error *error)
{
    tg_tensor_info both = *target;
    TG_REQUIRE(tg_broadcast_shape(&both, info, NULL) == TG_OK && tg_same_shape(&both, target),
               "%s has shape %s, which does not broadcast to %s", what, tg_shape_text(info).text,
               tg_shape_text(target).text);
    return TG_OK;
}

tg_status tg_input_data(const tg_op_call *call, int32_t index, const char *what, const void **data, tg_error *error)
{
    *data = call->values ? call->values[index] : NULL;
    TG_REQUIRE(*data || tg_tensor_elements(&call->inputs[index]) == 0,
               "the values of input %" PRId32 " (%s) decide the output, and are not known", index, what);
    return TG_OK;
}

tg_status tg_input_ints(const tg_op_call *call, int32_t index, const char *what, tg_ints *values, tg_error *error)
{
    if (!tg_has_input(call, index))
        return TG_OK;
    const tg_tensor_info *info = &call->inputs[index];
    const int64_t count = tg_tensor_elements(info);
    TG_REQUIRE(tg_type_is_integer(info->type), "%s must be integers, not %s", what, tg_type_name(info->type));
    TG_SUPPORT(count <= TG_MAX_RANK, "%s has %" PRId64 " values, above the limit of %d", what, count, TG_MAX_RANK);
    const void *data;
    TG_TRY(tg_input_data(call, index, what, &data, error));
    values->count = (int32_t)count;
    for (int32_t i = 0; i < count; i++)
        values->values[i] = tg_read_integer(info->type, data, i);
    return TG_OK;
}

tg_status tg_input_int(const tg_op_call *call, int32_t index, const char *what, int64_t *value, tg_error *error)
{
    tg_ints values = {1, {*value}};
    TG_TRY(tg_input_ints(call, index, what, &values, error));
    TG_REQUIRE(values.count == 1, "%s must be one integer, not %" PRId32, what, values.count);
    *value = values.values[0];
    return TG_OK;
}

tg_status tg_input_axis(const tg_op_call *call, int32_t index, int64_t usual, int32_t *axis, tg_error *error)
{
    TG_TRY(tg_input_int(call, index, "the axis", &usual, error));
    return tg_check_axis(usual, call->inputs->rank, axis, error);
}

tg_tensor_info tg_output_like(const tg_tensor_info *declared, const tg_tensor_info *like)
{
    tg_tensor_info output = *like;
    if (declared->type != TG_NO_TYPE && (declared->type != like->type || tg_is_quantized(declared))) {
        output.type = declared->type;
        output.quant = declared->quant;
    }
    return output;
}

tg_status tg_describe_like(const tg_tensor_info *like, tg_tensor_info *output, tg_error *error)
{
    if (output->type == TG_NO_TYPE || (tg_class_of(like) & (TG_INTEGERS | TG_BOOLEANS))) {
        *output = *like;
        return TG_OK;
    }
    *output = tg_output_like(output, like);
    return tg_check_class(output, TG_REALS, "the output", error);
}

void tg_suggest_range(const tg_tensor_info *input, float low, float width, tg_tensor_info *output)
{
    if (output->type == TG_NO_TYPE)
        *output = tg_retyped(output, input->type);
    if (!tg_is_quantized(input) || tg_class_of(output) != TG_INTEGERS || tg_type_size(output->type) > 2)
        return;
    if (output->type == TG_S16) {
        output->quant.scale = fmaxf(-low, low + width) / 0x1p15F;
        return;
    }
    const int64_t lowest = tg_type_min(output->type), highest = tg_type_max(output->type);
    output->quant.scale = width / ((float)highest - (float)lowest + 1);
    output->quant.zero_point = (int32_t)tg_min(lowest + (int64_t)(-low / output->quant.scale), highest);
}

tg_status tg_describe_indices(const tg_tensor_info *like, int64_t highest, tg_tensor_info *output, tg_error *error)
{
    if (output->type != TG_NO_TYPE)
        TG_TRY(tg_check_class(output, TG_INTEGERS, "the output of indices", error));
    *output = tg_retyped(like, output->type != TG_NO_TYPE ? output->type : TG_S64);
    TG_REQUIRE(highest <= tg_type_max(output->type), "index %" PRId64 " does not fit in %s", highest,
               tg_type_name(output->type));
    return TG_OK;
}
