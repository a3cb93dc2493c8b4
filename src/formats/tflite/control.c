/* Branches, loops and variables. */
#include <stdio.h>
#include <string.h>

#include "formats/tflite/reader.h"
#include "graph/passes/patterns.h"

/* Variables are found by comparing names. */
enum { MOST_VARIABLES = 4096 };

/* The variable whose handle a subgraph's port carries, or TG_NO_VARIABLE. */
static int32_t variable_at(const tg_tflite_subgraph *subgraph, const tg_graph_port *port)
{
    const bool handle = tg_tflite_is_resource(tg_flat_table_at(subgraph->tensors, (size_t)port->index));
    return handle ? subgraph->slots[port->index].variable : TG_NO_VARIABLE;
}

static tg_status require_same_variable(const tg_tflite_node *node, int32_t a, int32_t b, tg_error *error)
{
    TG_SUPPORT(a == b || node->reader->module->refusal_count, "%s with a variable that is chosen at run time",
               node->row->name);
    return TG_OK;
}

/* Finds the subgraph that a field of the options names, and checks that it takes the inputs from `first` on. */
static tg_status find_callee(tg_tflite_node *node, int32_t field, size_t first, tg_tflite_subgraph **callee,
                             tg_error *error)
{
    const int32_t index = tg_flat_int(node->options, field, 0);
    TG_TRY(tg_tflite_subgraph_at(node->reader, index, node, first, callee, error));
    const tg_graph *graph = (*callee)->graph;
    TG_REQUIRE(graph->input_count == node->input_count - first,
               "subgraph %" PRId32 " takes %zu inputs but is given %zu", index, graph->input_count,
               node->input_count - first);
    for (size_t i = 0; i < graph->input_count; i++)
        TG_TRY(require_same_variable(node, variable_at(*callee, &graph->inputs[i]),
                                     tg_tflite_variable_of(node, first + i), error));
    return TG_OK;
}

/* Finds a subgraph that makes the node's outputs, and follows the handles among them. */
static tg_status find_maker(tg_tflite_node *node, int32_t field, size_t first, const tg_graph **graph, tg_error *error)
{
    tg_tflite_subgraph *callee;
    TG_TRY(find_callee(node, field, first, &callee, error));
    *graph = callee->graph;
    TG_REQUIRE((*graph)->output_count == node->output_count, "it has %zu outputs, but its subgraph has %zu",
               node->output_count, (*graph)->output_count);
    for (size_t i = 0; i < node->output_count; i++) {
        const int32_t variable = variable_at(callee, &(*graph)->outputs[i]);
        tg_tflite_slot *slot = &node->subgraph->slots[tg_flat_int_at(node->output_tensors, i)];
        if (variable == TG_NO_VARIABLE)
            continue;
        if (slot->variable == TG_NO_VARIABLE)
            slot->variable = variable;
        TG_TRY(require_same_variable(node, slot->variable, variable, error));
    }
    return TG_OK;
}

tg_status tg_tflite_if(tg_tflite_node *node, tg_error *error)
{
    tg_if_params params;
    TG_TRY(find_maker(node, 0, 1, &params.then_branch, error));
    TG_TRY(find_maker(node, 1, 1, &params.else_branch, error));
    return tg_tflite_finish(node, tg_if(&params));
}

tg_status tg_tflite_while(tg_tflite_node *node, tg_error *error)
{
    tg_tflite_subgraph *condition;
    TG_TRY(find_callee(node, 0, 0, &condition, error));
    tg_while_params params = {.condition = condition->graph};
    TG_TRY(find_maker(node, 1, 0, &params.body, error));
    for (size_t i = 0; i < node->output_count; i++) {
        const int32_t variable = tg_tflite_variable_of(node, i);
        const tg_tflite_slot *slot = &node->subgraph->slots[tg_flat_int_at(node->output_tensors, i)];
        if (variable != TG_NO_VARIABLE)
            TG_TRY(require_same_variable(node, slot->variable, variable, error));
    }
    return tg_tflite_finish(node, tg_while(&params));
}

/* A composite names an operator that a runtime may know, and spells it out for those that do not. */
tg_status tg_tflite_composite(tg_tflite_node *node, tg_error *error)
{
    tg_call_params params;
    TG_TRY(find_maker(node, 1, 0, &params.body, error));
    return tg_tflite_finish(node, tg_call(&params));
}

static bool is_join(const tg_graph *body)
{
    static const tg_op_kind joins[] = {TG_OP_ADD,     TG_OP_MULTIPLY,    TG_OP_MINIMUM,
                                       TG_OP_MAXIMUM, TG_OP_LOGICAL_AND, TG_OP_LOGICAL_OR};
    const tg_node *node = body->nodes;
    const tg_value a = body->inputs[0].value, b = body->inputs[1].value;
    if (body->node_count != 1 || node->input_count != 2 || node->outputs[0] != body->outputs->value ||
        !((node->inputs[0] == a && node->inputs[1] == b) || (node->inputs[0] == b && node->inputs[1] == a)) ||
        tg_has_activation(node))
        return false;
    for (size_t i = 0; i < TG_COUNT(joins); i++)
        if (tg_kind_of(node) == joins[i])
            return true;
    return false;
}

tg_status tg_tflite_find_join(tg_tflite_node *node, int32_t field, tg_op_kind *kind, tg_error *error)
{
    const int32_t index = tg_flat_int(node->options, field, 0);
    tg_tflite_subgraph *callee;
    TG_TRY(tg_tflite_subgraph_at(node->reader, index, node, node->input_count, &callee, error));
    const tg_graph *body = callee->graph;
    TG_REQUIRE(body->input_count == 2 && body->output_count == 1, "subgraph %" PRId32 " does not make one value of two",
               index);
    const bool replaces = body->outputs->value == body->inputs[1].value;
    TG_SUPPORT(replaces || is_join(body), "%s with a body that is no sum, product, minimum or maximum",
               node->row->name);
    *kind = replaces ? TG_NO_OP : tg_kind_of(body->nodes);
    return TG_OK;
}

/* Every signature of a model starts by calling the same subgraph, which becomes part of the module's initializer. */
tg_status tg_tflite_call_once(tg_tflite_node *node, tg_error *error)
{
    tg_tflite_reader *reader = node->reader;
    TG_REQUIRE(!node->input_count && !node->output_count, "it has inputs or outputs");
    tg_tflite_subgraph *callee;
    TG_TRY(find_callee(node, 0, 0, &callee, error));
    TG_REQUIRE(!callee->graph->output_count, "its subgraph has outputs");
    if (callee->initializes)
        return TG_OK;
    callee->initializes = true;
    if (!reader->initializer)
        TG_TRY(tg_graph_create_in(reader->module->region, &reader->initializer, error));
    const tg_node_info call = {.op = tg_call(&(tg_call_params){callee->graph})};
    return tg_graph_add(reader->initializer, &call, NULL, error);
}

/* A variable's name is its container's and its own. Tensors that are variables have a shape, and these have none. */
static tg_status find_variable(tg_tflite_node *node, int32_t *variable, tg_error *error)
{
    tg_graph *main = node->reader->main;
    const char *container = tg_flat_string(node->options, 0), *own = tg_flat_string(node->options, 1);
    container = container ? container : "";
    own = own ? own : "";
    const size_t size = strlen(container) + strlen(own) + 2;
    char *name = TG_NEW(node->reader->scratch, char, size);
    TG_ALLOCATED(name);
    (void)snprintf(name, size, "%s%s%s", container, *container ? ":" : "", own);

    for (*variable = 0; (size_t)*variable < main->variable_count; ++*variable)
        if (main->variables[*variable].info.type == TG_NO_TYPE && !strcmp(main->variables[*variable].name, name))
            return TG_OK;
    TG_SUPPORT(main->variable_count < MOST_VARIABLES, "more than %d variables", MOST_VARIABLES);
    return tg_graph_variable(main, name, &(tg_tensor_info){0}, NULL, variable, error);
}

tg_status tg_tflite_var_handle(tg_tflite_node *node, tg_error *error)
{
    int32_t variable;
    TG_TRY(find_variable(node, &variable, error));
    node->subgraph->slots[tg_flat_int_at(node->output_tensors, 0)].variable = variable;
    node->out[0] = tg_compose_scalar(&node->to, TG_S32, variable);
    return TG_OK;
}

static tg_status read_handle(const tg_tflite_node *node, tg_state_params *params, tg_error *error)
{
    params->variable = tg_tflite_variable_of(node, 0);
    TG_SUPPORT(params->variable != TG_NO_VARIABLE, "%s of a handle that no VAR_HANDLE made", node->row->name);
    return TG_OK;
}

tg_status tg_tflite_read_variable(tg_tflite_node *node, tg_error *error)
{
    tg_state_params params;
    TG_TRY(read_handle(node, &params, error));
    if (!tg_is_quantized(node->declared))
        return tg_tflite_finish_with(node, tg_read_state(&params), NULL, 0);
    /* Each reader and writer has a quantization of its own, and the bytes pass unchanged. */
    const tg_value stored = tg_compose(&node->to, tg_read_state(&params), NULL, 0, NULL);
    return tg_tflite_finish_with(node, tg_cast(NULL), &stored, 1);
}

tg_status tg_tflite_assign_variable(tg_tflite_node *node, tg_error *error)
{
    tg_state_params params;
    TG_TRY(read_handle(node, &params, error));
    return tg_tflite_finish_with(node, tg_write_state(&params), &node->in[1], 1);
}
