/* Reductions, selections and running sums. */
#include "formats/onnx/operator.h"

static tg_value reduce(tg_onnx_call *call)
{
    const tg_reduce_params params = {.keep_dims = tg_onnx_int(call, "keepdims", 1) != 0,
                                     .empty_means_none = tg_onnx_int(call, "noop_with_empty_axes", 0) != 0};
    tg_op_kind kind = call->op->kind;
    if (input_info(call, 0).type == TG_BOOL && (kind == TG_OP_REDUCE_MIN || kind == TG_OP_REDUCE_MAX))
        kind = kind == TG_OP_REDUCE_MIN ? TG_OP_ALL : TG_OP_ANY;
    return ONNX_ADD_AS(call->target, tg_op_of(kind, &params, sizeof params), call->inputs[0],
                       tg_onnx_attribute_or_input(call, "axes", 1));
}

static tg_value log_sum(tg_onnx_call *call)
{
    return ONNX_ADD(tg_log(), reduce(call));
}

static tg_value arg_extreme(tg_onnx_call *call)
{
    const tg_arg_params params = {tg_onnx_int(call, "axis", 0), tg_onnx_int(call, "keepdims", 1) != 0,
                                  tg_onnx_int(call, "select_last_index", 0) != 0};
    return tg_onnx_apply(call, tg_op_of(call->op->kind, &params, sizeof params));
}

/* Sorted results also serve where any order would. */
static tg_value top_k(tg_onnx_call *call)
{
    const tg_top_k_params params = {.axis = tg_onnx_int(call, "axis", -1),
                                    .smallest = !tg_onnx_int(call, "largest", 1)};
    const tg_value inputs[] = {call->inputs[0], tg_onnx_attribute_or_input(call, "k", 1)};
    ONNX_REQUIRE(inputs[1] != TG_NO_VALUE, "k is missing");
    tg_compose_many(&call->to, tg_top_k(&params), inputs, TG_COUNT(inputs), NULL, call->outputs,
                    (size_t)call->output_count);
    return call->outputs[0];
}

static tg_value cumulative_sum(tg_onnx_call *call)
{
    const tg_cumulative_sum_params params = {.exclusive = tg_onnx_int(call, "exclusive", 0) != 0,
                                             .reverse = tg_onnx_int(call, "reverse", 0) != 0};
    return tg_onnx_apply(call, tg_cumulative_sum(&params));
}

#define AXES "axes:I keepdims:b noop_with_empty_axes:b"
#define ARG_ATTRIBUTES "axis:i keepdims:b select_last_index:b"

static const tg_onnx_op ops[] = {
    {"ReduceMean", reduce, .inputs = "xo", .attributes = AXES, .traits = TG_ONNX_ROUNDS, .kind = TG_OP_MEAN},
    {"ReduceSum", reduce, .inputs = "xo", .attributes = AXES, .traits = TG_ONNX_ROUNDS, .kind = TG_OP_SUM},
    {"ReduceMax", reduce, .inputs = "xo", .attributes = AXES, .traits = TG_ONNX_ROUNDS, .kind = TG_OP_REDUCE_MAX},
    {"ReduceMin", reduce, .inputs = "xo", .attributes = AXES, .traits = TG_ONNX_ROUNDS, .kind = TG_OP_REDUCE_MIN},
    {"ReduceProd", reduce, .inputs = "xo", .attributes = AXES, .kind = TG_OP_PRODUCT},
    {"ReduceSumSquare", reduce, .inputs = "xo", .attributes = AXES, .kind = TG_OP_SUM_OF_SQUARES},
    {"ReduceL1", reduce, .inputs = "xo", .attributes = AXES, .kind = TG_OP_REDUCE_L1},
    {"ReduceL2", reduce, .inputs = "xo", .attributes = AXES, .kind = TG_OP_REDUCE_L2},
    {"ReduceLogSum", log_sum, .inputs = "xo", .attributes = AXES, .kind = TG_OP_SUM},
    {"ReduceLogSumExp", reduce, .inputs = "xo", .attributes = AXES, .kind = TG_OP_LOG_SUM_EXP},
    {"ArgMax", arg_extreme, .inputs = "x", .attributes = ARG_ATTRIBUTES, .traits = TG_ONNX_KEEPS,
     .kind = TG_OP_ARG_MAX},
    {"ArgMin", arg_extreme, .inputs = "x", .attributes = ARG_ATTRIBUTES, .traits = TG_ONNX_KEEPS,
     .kind = TG_OP_ARG_MIN},
    {"TopK", top_k, .inputs = "xo", .attributes = "axis:i k:i largest:b sorted:b", .traits = TG_ONNX_KEEPS,
     .more_outputs = 1},
    {"CumSum", cumulative_sum, .inputs = "xx", .attributes = "exclusive:b reverse:b"},
};

const tg_onnx_family tg_onnx_reduce_ops = {ops, TG_COUNT(ops)};
