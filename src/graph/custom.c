/* The caller's own operators, as host steps. */
#include "graph/control.h"

typedef struct custom_step {
    tg_custom_op op;
    tg_custom_call call;
    const tg_tensor_info *outputs;
} custom_step;

static tg_custom_call custom_call_of(const tg_op_call *call, const tg_tensor_info *inputs)
{
    const tg_custom_params *params = call->params;
    return (tg_custom_call){params->op.user, params->options,           params->options_size,
                            inputs,          (size_t)call->input_count, (size_t)call->output_count};
}

/* The caller's functions always get somewhere to write, and need not do so. */
static tg_status pass_on(tg_status status, const tg_error *own, tg_error *error)
{
    TG_CHECK(status == TG_OK, status, "%.1024s", *own->message ? own->message : "the custom operator failed");
    return TG_OK;
}

static tg_status describe(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_custom_params *params = call->params;
    const tg_custom_call custom = custom_call_of(call, call->inputs);
    tg_error own;
    *own.message = '\0';
    TG_TRY(pass_on(params->op.describe(&custom, outputs, &own), &own, error));
    for (int32_t i = 0; i < call->output_count; i++)
        TG_REQUIRE(tg_info_is_complete(&outputs[i]), "the custom operator left output %" PRId32 " undescribed", i);
    return TG_OK;
}

static tg_status run(const tg_host_call *call, tg_error *error)
{
    const custom_step *step = call->params;
    tg_error own;
    *own.message = '\0';
    const tg_status status =
        step->op.run(&step->call, (const void *const *)call->data, step->outputs, call->data + call->input_count, &own);
    return pass_on(status, &own, error);
}

static void lower(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_custom_params *params = call->params;
    const size_t count = (size_t)call->input_count + (size_t)call->output_count;
    custom_step *step = tg_build_memory(builder, 1, sizeof *step);
    tg_tensor_info *infos = tg_build_memory(builder, count, sizeof *infos);
    tg_view *operands = tg_build_memory(builder, count, sizeof *operands);
    if (!step || !infos || !operands)
        return;
    for (int32_t i = 0; i < call->input_count; i++)
        if (tg_has_input(call, i))
            operands[i] = tg_build_dense(builder, &inputs[i]);
    for (int32_t i = 0; i < call->output_count; i++)
        operands[call->input_count + i] = outputs[i] = tg_build_tensor(builder, &outputs[i].info);
    for (size_t i = 0; i < count; i++)
        infos[i] = operands[i].info;
    *step = (custom_step){params->op, custom_call_of(call, infos), infos + call->input_count};
    tg_build_step(builder, &(tg_step){.primitive = TG_PRIM_HOST,
                                      .operands = operands,
                                      .input_count = call->input_count,
                                      .output_count = call->output_count,
                                      .bounds = TG_UNBOUNDED,
                                      .host = {.name = params->op.name, .run = run, .params = step}});
}

const tg_op_def tg_custom_def = {.info = {.kind = TG_OP_CUSTOM,
                                          .name = "custom",
                                          .max_inputs = TG_MAX_NODES,
                                          .min_outputs = 1,
                                          .max_outputs = TG_MAX_NODES,
                                          .params_size = sizeof(tg_custom_params)},
                                 .describe = describe,
                                 .lower = lower};
