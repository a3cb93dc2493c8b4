/* Joining tensors. Each input is copied into its slice of the output; a program pass later has the producers write
 * there instead. */
#include "ops/movement.h"

static int32_t given_axis(const tg_op_call *call)
{
    const tg_stack_params *stack = call->params;
    const tg_concatenate_params *concatenate = call->params;
    return call->kind == TG_OP_STACK ? stack->axis : concatenate->axis;
}

/* Stacking is concatenation along a new axis. */
static tg_view part_of(const tg_op_call *call, const tg_view *input, int32_t axis)
{
    return call->kind == TG_OP_STACK ? tg_view_insert_axis(input, axis, 1) : *input;
}

static tg_status check_part(const tg_op_call *call, int32_t index, int32_t axis, const tg_tensor_info *output,
                            tg_error *error)
{
    const tg_tensor_info *first = call->inputs, *input = &call->inputs[index];
    TG_REQUIRE(tg_has_input(call, index), "input %" PRId32 " is absent", index);
    TG_REQUIRE(input->rank == first->rank, "input %" PRId32 " has rank %" PRId32 ", but input 0 has rank %" PRId32,
               index, input->rank, first->rank);
    for (int32_t i = 0; i < first->rank; i++)
        TG_REQUIRE(input->shape[i] == first->shape[i] || (i == axis && call->kind != TG_OP_STACK),
                   "input %" PRId32 " has size %" PRId64 " on axis %" PRId32 ", but input 0 has size %" PRId64, index,
                   input->shape[i], i, first->shape[i]);
    const bool requantizes = tg_class_of(input) & TG_ANY_REALS && tg_class_of(output) & TG_ANY_REALS;
    TG_REQUIRE(tg_is_quantized(input) == tg_is_quantized(output) &&
                   (input->type == output->type || (tg_is_quantized(input) && requantizes)),
               "input %" PRId32 " is %s, but the output is %s", index, tg_type_text(input).text,
               tg_type_text(output).text);
    return TG_OK;
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const bool stacks = call->kind == TG_OP_STACK;
    int32_t axis = 0;
    TG_TRY(tg_check_rank(call->inputs, !stacks, TG_MAX_RANK - stacks, "input 0", error));
    TG_TRY(tg_check_axis(given_axis(call), call->inputs->rank + stacks, &axis, error));

    const tg_view input = tg_view_dense(call->inputs, 0), first = part_of(call, &input, axis);
    tg_tensor_info result = tg_output_like(outputs, &first.info);
    TG_SUPPORT(tg_is_quantized(outputs) || !tg_has_scales_along(&result, axis) || call->input_count == 1,
               "input 0 has a scale for each index of axis %" PRId32 ", so the output needs a quantization of its own",
               axis);
    result.shape[axis] = 0;
    for (int32_t i = 0; i < call->input_count; i++) {
        TG_TRY(check_part(call, i, axis, &result, error));
        result.shape[axis] = tg_saturating_add(result.shape[axis], stacks ? 1 : call->inputs[i].shape[axis]);
    }
    *outputs = result;
    return TG_OK;
}

/* Whether each element keeps its stored value, though one side may have per-channel scales that are all the same. */
static bool stores_alike(const tg_tensor_info *a, const tg_tensor_info *b)
{
    if (a->type != b->type || (a->quant.scales && b->quant.scales && a->quant.axis != b->quant.axis))
        return false;
    const tg_tensor_info *wide = a->quant.scales ? a : b;
    const int64_t count = wide->quant.scales ? wide->shape[wide->quant.axis] : 1;
    for (int64_t i = 0; i < count; i++)
        if (tg_scale_at(a, i) != tg_scale_at(b, i) || tg_zero_point_at(a, i) != tg_zero_point_at(b, i))
            return false;
    return true;
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const int32_t axis = tg_axis_from_start(given_axis(call), outputs->info.rank);
    if (call->kind == TG_OP_STACK) {
        *outputs = tg_build_tensor(builder, &outputs->info);
    } else {
        const tg_view *largest = inputs;
        for (int32_t i = 1; i < call->input_count; i++)
            if (inputs[i].info.shape[axis] > largest->info.shape[axis])
                largest = &inputs[i];
        *outputs = tg_build_tensor_like(builder, &outputs->info, largest);
    }
    for (int64_t i = 0, begin = 0; i < call->input_count; i++) {
        tg_view from = part_of(call, &inputs[i], axis);
        tg_view to = tg_view_slice(outputs, axis, begin, from.info.shape[axis], 1);
        begin += from.info.shape[axis];
        if ((from.info.quant.scales || to.info.quant.scales) && stores_alike(&from.info, &to.info))
            from.info.quant = to.info.quant = (tg_quantization){0};
        tg_build_convert(builder, &from, &to);
    }
}

static const tg_param_info concatenate_fields[] = {TG_INT_FIELD(tg_concatenate_params, axis), {0}};
static const tg_param_info stack_fields[] = {TG_INT_FIELD(tg_stack_params, axis), {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_CONCATENATE, "concatenate", "any", TG_INPUTS(1, INT32_MAX), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_concatenate_params, concatenate_fields)},
     .describe = describe,
     .lower = lower},
    {.info = {TG_OP_STACK, "stack", "any", TG_INPUTS(1, INT32_MAX), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_stack_params, stack_fields)},
     .describe = describe,
     .lower = lower},
};

const tg_op_family tg_concatenate_ops = {ops, TG_COUNT(ops)};
