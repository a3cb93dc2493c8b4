/* A graph at some stage, for people to look at. */
#include "base/float_mode.h"
#include "graph/passes/passes.h"
#include "runtime/session.h"

static tg_listed_node listed(const tg_node *node)
{
    return (tg_listed_node){node->name ? node->name : "", tg_node_operator_name(node), node->inputs, node->outputs,
                            (size_t)node->input_count,    (size_t)node->output_count};
}

static tg_status list_graph(const tg_graph *graph, size_t input_count, size_t output_count, tg_region *region,
                            tg_listing *listing, tg_error *error)
{
    const size_t waiting_count = graph->specializer ? graph->specializer->waiting_count : 0;
    tg_listed_value *values = TG_NEW(region, tg_listed_value, graph->value_count);
    tg_listed_node *nodes = TG_NEW(region, tg_listed_node, graph->node_count + waiting_count);
    tg_value *ports = TG_NEW(region, tg_value, input_count + output_count);
    TG_ALLOCATED(values && nodes && ports);
    for (size_t i = 0; i < graph->value_count; i++) {
        const tg_graph_value *value = &graph->values[i];
        values[i] = (tg_listed_value){value->name ? value->name : "", value->info, value->data != NULL};
    }
    for (size_t i = 0; i < graph->node_count; i++)
        nodes[i] = listed(&graph->nodes[i]);
    for (size_t i = 0; i < waiting_count; i++)
        nodes[graph->node_count + i] = listed(&graph->specializer->waiting[i].node);
    for (size_t i = 0; i < input_count + output_count; i++)
        ports[i] = i < input_count ? graph->inputs[i].value : graph->outputs[i - input_count].value;
    *listing = (tg_listing){
        values,      nodes,       ports, ports + input_count, graph->value_count, graph->node_count + waiting_count,
        input_count, output_count};
    return TG_OK;
}

/* What waiting nodes read and what variables become are outputs too, as far as the passes can tell. */
static tg_status rewrite(tg_graph *graph, bool optimize, tg_error *error)
{
    const tg_specializer *specializer = graph->specializer;
    size_t next = graph->output_count;
    for (size_t i = 0; i < specializer->waiting_count; i++)
        for (int32_t k = 0; k < specializer->waiting[i].node.input_count; k++) {
            const tg_value input = specializer->waiting[i].node.inputs[k];
            if (input != TG_NO_VALUE)
                TG_TRY(tg_graph_append_port(graph, true, (tg_graph_port){.value = input}, error));
        }
    for (size_t i = 0; i < specializer->variable_count; i++)
        if (specializer->state[i].now != TG_NO_VALUE)
            TG_TRY(tg_graph_append_port(graph, true, (tg_graph_port){.value = specializer->state[i].now}, error));
    tg_remove_dead_nodes(graph);
    if (optimize)
        TG_TRY(tg_run_passes(graph, error));
    for (size_t i = 0; i < specializer->waiting_count; i++)
        for (int32_t k = 0; k < specializer->waiting[i].node.input_count; k++)
            if (specializer->waiting[i].node.inputs[k] != TG_NO_VALUE)
                specializer->waiting[i].node.inputs[k] = graph->outputs[next++].value;
    return TG_OK;
}

tg_status tg_session_list(tg_session *session, const tg_tensor *inputs, tg_stage stage, tg_listing *listing,
                          tg_error *error)
{
    TG_REQUIRE(session && listing, "the session or the place for the listing is NULL");
    TG_REQUIRE((unsigned)stage <= TG_STAGE_OPTIMIZED, "%d is not a stage", (int)stage);
    tg_model *model = session->model;
    tg_region *region = &session->report;
    const tg_graph *source = model->module.entries[session->signature].graph;
    tg_region_clear(region);
    if (stage == TG_STAGE_LOADED)
        return list_graph(source, source->input_count, source->output_count, region, listing, error);

    TG_SUPPORT(!model->sealed, "the model has dropped its raw weights; load it with keep_weights to list this stage");
    tg_plan_request request;
    TG_TRY(tg_outermost_request(session, inputs, NULL, &request, error));
    request.stop = NULL;
    tg_graph *graph;
    const tg_float_mode before = tg_float_mode_enter(TG_PLANNING_MODE);
    tg_begin_planning(model);
    tg_status status = tg_plan_specialize(model, &request, region, region, &graph, error);
    if (status == TG_OK)
        status = rewrite(graph, stage == TG_STAGE_OPTIMIZED && !model->options.unoptimized, error);
    tg_lock_give(&model->planning);
    tg_float_mode_set(before);
    TG_TRY(status);
    return list_graph(graph, source->input_count, source->output_count, region, listing, error);
}
