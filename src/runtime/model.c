#include "runtime/model.h"

#include <string.h>

#include "base/file.h"
#include "base/float_mode.h"
#include "runtime/session.h"

enum {
    DEFAULT_PLAN_CACHE_SIZE = 32 << 20,
    MEMO_GROWTH = 8, /* room for weights to be widened and then rearranged */
    MEMO_SLACK = 4 << 20,
    PACKING_SLACK = 32 << 20,
    PLAN_GROWTH = 16,
    INITIALIZER_WORK = 1 << 28,
};

/* What planning may take beyond that: while loading, which cannot be cancelled; and for a run. */
static const int64_t LOADING_SLACK = 128 << 20, RUNNING_SLACK = INT64_C(4) << 30;

/* Puts graphs into a new model's module. */
typedef tg_status filler(tg_model *model, const void *argument, tg_error *error);

void tg_model_destroy(tg_model *model)
{
    if (!model || atomic_fetch_sub(&model->references, 1) > 1)
        return;
    tg_context *context = model->context;
    for (size_t i = 0; model->only_plans && i < model->module.entry_count; i++)
        tg_plan_cache_unpin(&model->plans, model->only_plans[i]);
    tg_plan_cache_clear(&model->plans);
    tg_begin_planning(model); /* for a child of fork to let go of what is half changed */
    if (context->backend->release_weights)
        context->backend->release_weights(context->backend, &model->weights);
    tg_key_release(&model->recipe);
    tg_region_clear(&model->region);
    tg_release(&context->allocator, model);
    tg_context_destroy(context);
}

static tg_status keep_custom_ops(tg_model *model, tg_error *error)
{
    tg_model_options *options = &model->options;
    TG_REQUIRE(options->custom_ops || !options->custom_op_count, "the list of custom operators is NULL");
    tg_custom_op *ops = TG_NEW(&model->region, tg_custom_op, options->custom_op_count);
    TG_ALLOCATED(ops);
    for (size_t i = 0; i < options->custom_op_count; i++) {
        ops[i] = options->custom_ops[i];
        TG_REQUIRE(ops[i].name, "custom operator %zu has no name", i);
        ops[i].name = tg_region_text(&model->region, ops[i].name, strlen(ops[i].name));
        TG_ALLOCATED(ops[i].name);
    }
    options->custom_ops = ops;
    return TG_OK;
}

static tg_status list_ports(tg_model *model, const tg_graph *graph, const tg_graph_port *ports, size_t count,
                            const tg_port **result, tg_error *error)
{
    tg_port *list = TG_NEW(&model->region, tg_port, count);
    TG_ALLOCATED(list);
    for (size_t i = 0; i < count; i++) {
        const tg_graph_port *port = &ports[i];
        const tg_tensor_info *info = port->saved ? port->saved : &graph->values[port->value].info;
        list[i] = (tg_port){port->name, *info, port->default_shape, port->size_names, port->index};
        if (list[i].info.type == TG_NO_TYPE && list[i].info.rank == 0)
            list[i].info.rank = TG_ANY_RANK;
    }
    *result = list;
    return TG_OK;
}

static tg_status list_signatures(tg_model *model, tg_error *error)
{
    const tg_module *module = &model->module;
    TG_REQUIRE(module->entry_count > 0, "the model has no graph");
    model->signatures = TG_NEW(&model->region, tg_signature, module->entry_count);
    TG_ALLOCATED(model->signatures);
    for (size_t i = 0; i < module->entry_count; i++) {
        const tg_graph *graph = module->entries[i].graph;
        tg_signature *signature = &model->signatures[i];
        *signature = (tg_signature){module->entries[i].name, .input_count = graph->input_count,
                                    .output_count = graph->output_count};
        TG_TRY(list_ports(model, graph, graph->inputs, graph->input_count, &signature->inputs, error));
        TG_TRY(list_ports(model, graph, graph->outputs, graph->output_count, &signature->outputs, error));
        for (size_t k = 0; k < graph->input_count; k++)
            TG_REQUIRE(signature->inputs[k].info.type != TG_NO_TYPE, "input %zu \"%s\" has no type", k,
                       signature->inputs[k].name);
    }
    const tg_graph *main = module->entries[0].graph;
    model->variable_count = main->variable_count;
    model->variables = tg_region_copy(&model->region, main->variables, main->variable_count * sizeof(tg_variable));
    TG_ALLOCATED(model->variables);
    return TG_OK;
}

static tg_status run_initializer(tg_model *model, tg_session *session, tg_error *error)
{
    const tg_graph *initializer = model->module.initializer;
    TG_REQUIRE(initializer->input_count == 0, "the graph that initializes variables has inputs");
    tg_graph *alone = tg_region_copy(&model->region, initializer, sizeof *alone);
    TG_ALLOCATED(alone);
    alone->output_count = 0;
    session->allowance = INITIALIZER_WORK + model->memo.capacity;
    TG_TRY(tg_run_graph(session, alone, NULL, NULL, NULL, error));
    for (size_t i = 0; i < model->variable_count; i++) {
        const tg_block *value = session->state[i];
        if (!value)
            continue;
        tg_variable *variable = &model->variables[i];
        variable->info = value->info;
        variable->initial = tg_region_copy(&model->region, value->data, tg_tensor_bytes(&value->info));
        TG_ALLOCATED(variable->initial);
        TG_TRY(tg_info_keep(&model->region, &variable->info, error));
    }
    return TG_OK;
}

bool tg_model_is_static(const tg_model *model, size_t signature)
{
    for (size_t i = 0; i < model->signatures[signature].input_count; i++)
        if (!tg_shape_is_known(&model->signatures[signature].inputs[i].info))
            return false;
    for (size_t i = 0; i < model->variable_count; i++)
        if (!tg_info_is_complete(&model->variables[i].info))
            return false;
    return true;
}

/* Plans a static model, so that its faults show at once and its outputs are described. A very large plan is left to
 * the first run. */
static tg_status warm_up(tg_model *model, tg_session *session, tg_error *error)
{
    if (model->module.initializer)
        TG_TRY(run_initializer(model, session, error));
    if (!tg_model_is_static(model, 0))
        return TG_OK;
    const tg_status status = tg_session_prepare(session, NULL, error);
    if (status != TG_OK)
        return model->plan_was_too_large ? TG_OK : status;
    tg_port *outputs = (tg_port *)model->signatures->outputs;
    for (size_t i = 0; i < model->signatures->output_count; i++) {
        outputs[i].info = *tg_session_output(session, i).info;
        TG_TRY(tg_info_keep(&model->region, &outputs[i].info, error));
    }
    return tg_model_seal(session, error);
}

static void limit_planning(tg_model *model, int64_t slack)
{
    model->plan_limit = (size_t)tg_min(PLAN_GROWTH * model->loaded_size + slack, PTRDIFF_MAX / 2);
    model->region.limit = model->region.size + model->plan_limit;
}

static tg_status fill_and_plan(tg_model *model, filler *fill, const void *argument, tg_error *error)
{
    TG_TRY(keep_custom_ops(model, error));
    TG_TRY(fill(model, argument, error));
    TG_TRY(list_signatures(model, error));
    model->loaded_size = tg_max((int64_t)(model->region.size - model->region.left), (int64_t)model->module.size);
    model->memo.capacity = MEMO_GROWTH * model->loaded_size + MEMO_SLACK;
    model->weights.room = MEMO_GROWTH * model->loaded_size + PACKING_SLACK;
    limit_planning(model, LOADING_SLACK);

    tg_session *session;
    TG_TRY(tg_session_create(model, &session, error));
    const tg_status status = warm_up(model, session, error);
    tg_session_destroy(session);
    limit_planning(model, RUNNING_SLACK);
    return status;
}

static tg_status make_model(tg_context *context, const tg_model_options *options, filler *fill, const void *argument,
                            tg_model **result, tg_error *error)
{
    TG_REQUIRE(result, "the place for the model is NULL");
    *result = NULL;
    TG_REQUIRE(context, "the context is NULL");
    tg_model *model = tg_allocate(&context->allocator, sizeof *model);
    TG_ALLOCATED(model);
    atomic_fetch_add(&context->references, 1);
    *model = (tg_model){.references = 1,
                        .context = context,
                        .region = {.allocator = context->allocator, .eager = true},
                        .options = options ? *options : (tg_model_options){0},
                        .module = {.region = &model->region, .options = &model->options},
                        .memo = {.cache = {.region = &model->region}},
                        .weights = {.region = &model->region},
                        .recipe = {.allocator = &context->allocator},
                        .plans = {.backend = context->backend}};
    model->plans.capacity = model->options.plan_cache_size ? model->options.plan_cache_size : DEFAULT_PLAN_CACHE_SIZE;

    const tg_float_mode before = tg_float_mode_enter(TG_PLANNING_MODE);
    const tg_status status = fill_and_plan(model, fill, argument, error);
    tg_float_mode_set(before);
    if (status == TG_OK)
        *result = model;
    else
        tg_model_destroy(model);
    return status;
}

static tg_status fill_from_file(tg_model *model, const void *argument, tg_error *error)
{
    const char *path = argument;
    TG_REQUIRE(path, "the path is NULL");
    tg_module *module = &model->module;
    module->path = path;
    const void *bytes;
    TG_TRY(tg_read_file(&model->region, path, &bytes, &module->size, error));
    module->bytes = bytes;
    module->disposable = module->size >= TG_LARGE_MODEL && !model->options.keep_weights;
    const tg_status status = tg_module_read(module, error);
    if (status != TG_OK)
        tg_error_prefix(error, "%s", basename(path));
    return status;
}

tg_status tg_model_load(tg_context *context, const char *path, const tg_model_options *options, tg_model **model,
                        tg_error *error)
{
    return make_model(context, options, fill_from_file, path, model, error);
}

typedef struct borrowed_bytes {
    const void *bytes;
    size_t size;
} borrowed_bytes;

static tg_status fill_from_bytes(tg_model *model, const void *argument, tg_error *error)
{
    const borrowed_bytes *file = argument;
    TG_REQUIRE(file->bytes || !file->size, "the bytes are NULL");
    model->module.bytes = file->bytes;
    model->module.size = file->size;
    return tg_module_read(&model->module, error);
}

tg_status tg_model_load_bytes(tg_context *context, const void *bytes, size_t size, const tg_model_options *options,
                              tg_model **model, tg_error *error)
{
    return make_model(context, options, fill_from_bytes, &(borrowed_bytes){bytes, size}, model, error);
}

static tg_status fill_from_graph(tg_model *model, const void *argument, tg_error *error)
{
    TG_REQUIRE(argument, "the graph is NULL");
    tg_graph *graph;
    TG_TRY(tg_graph_clone(argument, &model->region, &graph, error));
    return tg_module_add_entry(&model->module, "", graph, error);
}

tg_status tg_model_create(tg_context *context, tg_graph *graph, const tg_model_options *options, tg_model **model,
                          tg_error *error)
{
    return make_model(context, options, fill_from_graph, graph, model, error);
}

typedef struct single_op {
    tg_node_info node; /* without its values */
    const tg_tensor_info *inputs;
    const void *const *constants;
} single_op;

static tg_status fill_from_op(tg_model *model, const void *argument, tg_error *error)
{
    const single_op *single = argument;
    tg_node_info node = single->node;
    TG_REQUIRE(single->inputs || !node.input_count, "the inputs are NULL");
    TG_REQUIRE(node.outputs && node.output_count, "an operator needs at least one output");
    tg_graph *graph;
    TG_TRY(tg_graph_create_in(&model->region, &graph, error));
    tg_value *inputs = TG_NEW(&model->region, tg_value, node.input_count);
    tg_value *outputs = TG_NEW(&model->region, tg_value, node.output_count);
    TG_ALLOCATED(inputs && outputs);
    for (size_t i = 0; i < node.input_count; i++) {
        if (single->inputs[i].type == TG_NO_TYPE)
            inputs[i] = TG_NO_VALUE;
        else if (single->constants && single->constants[i])
            TG_TRY(tg_graph_constant(graph, &single->inputs[i], single->constants[i], &inputs[i], error));
        else
            TG_TRY(tg_graph_input(graph, NULL, &single->inputs[i], &inputs[i], error));
    }
    node.inputs = inputs;
    TG_TRY(tg_graph_add(graph, &node, outputs, error));
    for (size_t i = 0; i < node.output_count; i++)
        TG_TRY(tg_graph_output(graph, NULL, outputs[i], error));
    return tg_module_add_entry(&model->module, "", graph, error);
}

tg_status tg_op_configure(tg_context *context, tg_op op, const tg_tensor_info *inputs, const void *const *constants,
                          size_t input_count, tg_tensor_info *outputs, size_t output_count, tg_model **model,
                          tg_error *error)
{
    const single_op single = {
        {.op = op, .input_count = input_count, .outputs = outputs, .output_count = output_count}, inputs, constants};
    TG_TRY(make_model(context, NULL, fill_from_op, &single, model, error));
    for (size_t i = 0; i < output_count; i++)
        outputs[i] = (*model)->signatures->outputs[i].info;
    return TG_OK;
}

const tg_port *tg_model_inputs(const tg_model *model, size_t *count)
{
    if (count)
        *count = model->signatures->input_count;
    return model->signatures->inputs;
}

const tg_port *tg_model_outputs(const tg_model *model, size_t *count)
{
    if (count)
        *count = model->signatures->output_count;
    return model->signatures->outputs;
}

bool tg_model_has_state(const tg_model *model)
{
    return model->variable_count > 0;
}

const void *tg_model_file(const tg_model *model, size_t *size)
{
    const bool intact = !model->sealed && !model->module.disposable;
    if (size)
        *size = intact ? model->module.size : 0;
    return intact ? model->module.bytes : NULL;
}

const tg_signature *tg_model_signatures(const tg_model *model, size_t *count)
{
    if (count)
        *count = model->module.entry_count;
    return model->signatures;
}

const tg_metadata *tg_model_metadata(const tg_model *model, size_t *count)
{
    if (count)
        *count = model->module.metadata_count;
    return model->module.metadata;
}
