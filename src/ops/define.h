/* What a file of operators needs to list them. With `params` a struct of type tg_x_params:
 *
 *     static const tg_param_info x_fields[] = {TG_INT_FIELD(tg_x_params, axis), {0}};
 *     static const tg_op_def ops[] = {
 *         {.info = {TG_OP_X, "x", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1), TG_PARAMS(tg_x_params, x_fields)},
 *          .value_inputs = TG_INPUT_BIT(1), .describe = describe_x, .lower = lower_x},
 *     };
 *     const tg_op_family tg_x_ops = {ops, TG_COUNT(ops)};
 */
#ifndef TG_OPS_DEFINE_H
#define TG_OPS_DEFINE_H

#include "ops/checks.h"
#include "ops/lower.h"

/* clang-format off */
#define TG_FIELD(params, field, kind, unit, names) \
    {#field, kind, offsetof(params, field), sizeof(((params *)0)->field) / (unit), names}
/* clang-format on */

#define TG_BOOL_FIELD(params, field) TG_FIELD(params, field, TG_PARAM_BOOL, sizeof(bool), NULL)
/* These two also take an array or a struct of their type. */
#define TG_INT_FIELD(params, field) TG_FIELD(params, field, TG_PARAM_INT, sizeof(int32_t), NULL)
#define TG_FLOAT_FIELD(params, field) TG_FIELD(params, field, TG_PARAM_FLOAT, sizeof(float), NULL)
#define TG_INTS_FIELD(params, field) TG_FIELD(params, field, TG_PARAM_INTS, sizeof(tg_ints), NULL)
#define TG_ENUM_FIELD(params, field, names) TG_FIELD(params, field, TG_PARAM_ENUM, sizeof(int32_t), names)

/* The commonest sets of types, in words. */
#define TG_REAL_WORDS "float, quantized"
#define TG_NUMBER_WORDS "float, quantized, integer"

#define TG_INPUTS(least, most) .min_inputs = (least), .max_inputs = (most)
#define TG_OUTPUTS(least, most) .min_outputs = (least), .max_outputs = (most)
#define TG_PARAMS(type, fields) .params_size = sizeof(type), .params = (fields)
#define TG_INPUT_BIT(index) (UINT64_C(1) << (index))

#endif
