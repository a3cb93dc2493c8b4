/* Checks that many operators share. `what` names an argument in the message. */
#ifndef TG_OPS_CHECKS_H
#define TG_OPS_CHECKS_H

#include "ops/op.h"

/* Classes of tensor, by what can be computed on them. They combine with |. */
enum {
    TG_FLOATS = 1,      /* F32, F16 and BF16 */
    TG_QUANTIZED = 2,   /* 8 or 16 bits, with one scale */
    TG_PER_CHANNEL = 4, /* integers with several scales */
    TG_INTEGERS = 8,    /* without a scale, but not U64 */
    TG_BOOLEANS = 16,
    TG_SCALED_SUMS = 32, /* 32 or 64 bits, with one scale */
    TG_REALS = TG_FLOATS | TG_QUANTIZED,
    TG_ANY_REALS = TG_REALS | TG_PER_CHANNEL | TG_SCALED_SUMS,
};

/* One of those, or 0 for a tensor that can only be moved. */
unsigned tg_class_of(const tg_tensor_info *info);
tg_status tg_check_class(const tg_tensor_info *info, unsigned classes, const char *what, tg_error *error);
tg_status tg_check_rank(const tg_tensor_info *info, int32_t least, int32_t most, const char *what, tg_error *error);
tg_status tg_check_activation(tg_activation activation, tg_error *error);

/* An axis that has been checked, counted from the start. */
static inline int32_t tg_axis_from_start(int64_t axis, int32_t rank)
{
    return (int32_t)(axis < 0 ? axis + rank : axis);
}

/* Checks an axis, which may count from the end, and gives it from the start. */
tg_status tg_check_axis(int64_t axis, int32_t rank, int32_t *result, tg_error *error);
/* Likewise for several, as a bit for each. They may repeat. */
tg_status tg_check_axes(const tg_ints *axes, int32_t rank, uint32_t *mask, tg_error *error);

/* Stretches the shape of `result` to cover that of `other`, by NumPy's rule. */
tg_status tg_broadcast_shape(tg_tensor_info *result, const tg_tensor_info *other, tg_error *error);
/* Checks that `info` stretches to the shape of `target`. */
tg_status tg_check_broadcasts_to(const tg_tensor_info *info, const tg_tensor_info *target, const char *what,
                                 tg_error *error);

/* The dense data of a value input. It is an error if that is not known, as in tg_op_validate. */
tg_status tg_input_data(const tg_op_call *call, int32_t index, const char *what, const void **data, tg_error *error);
/* These two replace a parameter with the elements of an optional value input, and leave it if that is absent. Once
 * `describe` has passed they cannot fail, so `lower` calls them with no `error`. */
tg_status tg_input_ints(const tg_op_call *call, int32_t index, const char *what, tg_ints *values, tg_error *error);
tg_status tg_input_int(const tg_op_call *call, int32_t index, const char *what, int64_t *value, tg_error *error);

/* An axis of the first input: `usual`, unless the optional value input `index` gives it. */
tg_status tg_input_axis(const tg_op_call *call, int32_t index, int64_t usual, int32_t *axis, tg_error *error);

/* An output with the layout and shape of `like`. It has the type and quantization of `declared` if that has a type,
 * and else those of `like`, whose quantization it also takes if only the same type is declared. */
tg_tensor_info tg_output_like(const tg_tensor_info *declared, const tg_tensor_info *like);

/* Completes `*output` by tg_output_like and checks it. Plain integers and booleans keep their type; float and
 * quantized values may change to any of TG_REALS. */
tg_status tg_describe_like(const tg_tensor_info *like, tg_tensor_info *output, tg_error *error);
/* Gives an output that is still open the customary quantization for real values from `low` to `low + width`, where
 * the input is quantized. */
void tg_suggest_range(const tg_tensor_info *input, float low, float width, tg_tensor_info *output);

/* An output of indices with the layout and shape of `like`: S64, or the plain integer type that `*output` declares,
 * which must hold `highest`. */
tg_status tg_describe_indices(const tg_tensor_info *like, int64_t highest, tg_tensor_info *output, tg_error *error);

/* The layout and shape of `like` in another type, without quantization. */
static inline tg_tensor_info tg_retyped(const tg_tensor_info *like, tg_type type)
{
    tg_tensor_info info = *like;
    info.type = type;
    info.quant = (tg_quantization){0};
    return info;
}

#endif
