/* Building graphs. */
#include "graph/graph.h"

#include <string.h>

#include "graph/control.h"
#include "graph/specialize.h"

const tg_op_def tg_expansion_def = {.info = {.name = "expansion", .params_size = sizeof(tg_expansion)}};

/* A graph of the caller's, which lives in its own region. */
typedef struct owned_graph {
    tg_graph graph;
    tg_region region;
} owned_graph;

static tg_graph empty_graph(tg_region *region)
{
    return (tg_graph){.region = region, .scratch = region, .origin = -1};
}

tg_status tg_graph_create(const tg_allocator *allocator, tg_graph **graph, tg_error *error)
{
    TG_REQUIRE(graph, "the place for the graph is NULL");
    *graph = NULL;
    TG_TRY(tg_allocator_check(allocator, error));
    tg_region region = {.allocator = allocator ? *allocator : (tg_allocator){0}};
    owned_graph *owned = TG_NEW(&region, owned_graph, 1);
    TG_ALLOCATED(owned);
    *owned = (owned_graph){empty_graph(&owned->region), region};
    *graph = &owned->graph;
    return TG_OK;
}

tg_status tg_graph_create_in(tg_region *region, tg_graph **graph, tg_error *error)
{
    *graph = TG_NEW(region, tg_graph, 1);
    TG_ALLOCATED(*graph);
    **graph = empty_graph(region);
    return TG_OK;
}

void tg_graph_destroy(tg_graph *graph)
{
    if (graph)
        tg_region_clear(graph->region);
}

tg_status tg_graph_append_value(tg_graph *graph, const tg_graph_value *value, tg_value *index, tg_error *error)
{
    TG_SUPPORT(graph->value_count < TG_MAX_VALUES, "the graph has more than the limit of %d tensors", TG_MAX_VALUES);
    tg_graph_value *values =
        tg_region_grow(graph->scratch, graph->values, graph->value_count, &graph->value_capacity, sizeof *values);
    TG_ALLOCATED(values);
    graph->values = values;
    values[graph->value_count] = *value;
    *index = (tg_value)graph->value_count++;
    return TG_OK;
}

tg_status tg_graph_append_node(tg_graph *graph, const tg_node *node, tg_error *error)
{
    const tg_node_reach reach = tg_node_reach_of(node);
    TG_SUPPORT(reach.nesting <= TG_MAX_NESTING, "subgraphs nest deeper than the limit of %d", TG_MAX_NESTING);
    TG_SUPPORT(graph->specializer || graph->weight + reach.weight <= TG_MAX_NODES,
               "with its subgraphs, the graph has more than the limit of %d nodes", TG_MAX_NODES);
    tg_node *nodes =
        tg_region_grow(graph->scratch, graph->nodes, graph->node_count, &graph->node_capacity, sizeof *nodes);
    TG_ALLOCATED(nodes);
    graph->nodes = nodes;
    graph->weight += reach.weight;
    graph->nesting = (int32_t)tg_max(graph->nesting, reach.nesting);
    graph->stateful |= reach.stateful;
    for (int32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != TG_NO_VALUE)
            graph->values[node->inputs[i]].uses++;
    for (int32_t i = 0; i < node->output_count; i++)
        graph->values[node->outputs[i]].producer = (int32_t)graph->node_count;
    nodes[graph->node_count++] = *node;
    return TG_OK;
}

tg_status tg_graph_append_port(tg_graph *graph, bool output, tg_graph_port port, tg_error *error)
{
    tg_graph_port **list = output ? &graph->outputs : &graph->inputs;
    size_t *count = output ? &graph->output_count : &graph->input_count;
    size_t *capacity = output ? &graph->output_capacity : &graph->input_capacity;
    tg_graph_port *ports = tg_region_grow(graph->scratch, *list, *count, capacity, sizeof port);
    TG_ALLOCATED(ports);
    *list = ports;
    ports[(*count)++] = port;
    return TG_OK;
}

tg_status tg_node_detach(tg_node *node, tg_region *for_params, tg_region *for_values, tg_error *error)
{
    const size_t inputs = (size_t)node->input_count, outputs = (size_t)node->output_count;
    tg_value *values = TG_NEW(for_values, tg_value, inputs + outputs);
    node->params = tg_region_copy(for_params, node->params, node->def->info.params_size);
    TG_ALLOCATED(values && node->params);
    if (inputs)
        memcpy(values, node->inputs, inputs * sizeof *values);
    if (node->outputs)
        memcpy(values + inputs, node->outputs, outputs * sizeof *values);
    node->inputs = values;
    node->outputs = values + inputs;
    return TG_OK;
}

const char *tg_node_operator_name(const tg_node *node)
{
    if (node->def == &tg_expansion_def)
        return ((const tg_expansion *)node->params)->operator_name;
    if (tg_kind_of(node) == TG_OP_CUSTOM)
        return ((const tg_custom_params *)node->params)->op.name;
    return node->def->info.name;
}

bool tg_node_needs_value(const tg_node *node, int32_t input)
{
    const uint64_t bits =
        node->def == &tg_expansion_def ? ((const tg_expansion *)node->params)->value_inputs : node->def->value_inputs;
    return input < 64 && bits >> input & 1;
}

tg_status tg_node_blame(const tg_node *node, tg_status status, tg_error *error)
{
    if (status == TG_OK)
        return status;
    if (node->name && *node->name)
        tg_error_prefix(error, "node %" PRId32 " \"%.160s\" (%s)", node->origin, node->name,
                        tg_node_operator_name(node));
    else
        tg_error_prefix(error, "node %" PRId32 " (%s)", node->origin, tg_node_operator_name(node));
    return status;
}

static tg_status keep_name(tg_graph *graph, const char **name, tg_error *error)
{
    *name = *name ? tg_region_text(graph->region, *name, strlen(*name)) : "";
    TG_ALLOCATED(*name);
    return TG_OK;
}

/* Checks and copies a description that may be empty. */
static tg_status keep_declared(tg_graph *graph, tg_tensor_info *info, tg_error *error)
{
    if (info->type == TG_NO_TYPE) {
        info->quant = (tg_quantization){0};
        return TG_OK;
    }
    TG_TRY(tg_info_check(info, error));
    return tg_info_keep(graph->region, info, error);
}

static tg_status check_value(const tg_graph *graph, tg_value value, tg_error *error)
{
    TG_REQUIRE(value >= 0 && (size_t)value < graph->value_count, "value %" PRId32 " is not in the graph", value);
    return TG_OK;
}

tg_status tg_graph_input(tg_graph *graph, const char *name, const tg_tensor_info *info, tg_value *value,
                         tg_error *error)
{
    TG_REQUIRE(graph && info && value, "an input needs a graph, a description and a place for its value");
    tg_graph_value input = {.name = name, .info = *info, .producer = -1};
    TG_TRY(keep_declared(graph, &input.info, error));
    TG_TRY(keep_name(graph, &input.name, error));
    TG_TRY(tg_graph_append_value(graph, &input, value, error));
    return tg_graph_append_port(graph, false, (tg_graph_port){.name = input.name, .value = *value, .index = *value},
                                error);
}

tg_status tg_graph_output(tg_graph *graph, const char *name, tg_value value, tg_error *error)
{
    TG_REQUIRE(graph, "the graph is NULL");
    TG_TRY(check_value(graph, value, error));
    TG_TRY(keep_name(graph, &name, error));
    return tg_graph_append_port(graph, true, (tg_graph_port){.name = name, .value = value, .index = value}, error);
}

static tg_status keep_data(tg_graph *graph, const tg_tensor_info *info, const void **data, tg_error *error)
{
    const size_t size = tg_tensor_bytes(info);
    void *copy = tg_region_data(graph->region, size);
    TG_ALLOCATED(copy);
    *data = size ? memcpy(copy, *data, size) : copy;
    return TG_OK;
}

static tg_status add_constant(tg_graph *graph, const tg_tensor_info *info, const void *data, bool borrow,
                              tg_value *value, tg_error *error)
{
    TG_REQUIRE(graph && info && value, "a constant needs a graph, a description and a place for its value");
    TG_TRY(tg_info_check(info, error));
    TG_REQUIRE(tg_shape_is_known(info), "a constant cannot have the open shape %s", tg_shape_text(info).text);
    TG_REQUIRE(data || tg_tensor_elements(info) == 0, "a constant of shape %s has no data", tg_shape_text(info).text);

    tg_graph_value constant = {.info = *info, .data = data, .lasting = true, .producer = -1};
    if (!borrow || graph->specializer)
        TG_TRY(tg_info_keep(graph->region, &constant.info, error));
    if (graph->specializer)
        TG_TRY(tg_keep_literal(graph, &constant, error));
    else if (!borrow || !data || (uintptr_t)data % tg_type_size(info->type))
        TG_TRY(keep_data(graph, info, &constant.data, error));
    return tg_graph_append_value(graph, &constant, value, error);
}

tg_status tg_graph_constant(tg_graph *graph, const tg_tensor_info *info, const void *data, tg_value *value,
                            tg_error *error)
{
    return add_constant(graph, info, data, false, value, error);
}

tg_status tg_graph_borrow_constant(tg_graph *graph, const tg_tensor_info *info, const void *data, tg_value *value,
                                   tg_error *error)
{
    return add_constant(graph, info, data, true, value, error);
}

tg_status tg_graph_variable(tg_graph *graph, const char *name, const tg_tensor_info *info, const void *initial,
                            int32_t *variable, tg_error *error)
{
    TG_REQUIRE(graph && info && variable, "a variable needs a graph, a description and a place for its number");
    TG_SUPPORT(graph->variable_count < TG_MAX_VARIABLES, "the graph has more than the limit of %d variables",
               TG_MAX_VARIABLES);
    tg_variable added = {name, *info, initial};
    TG_TRY(keep_declared(graph, &added.info, error));
    TG_TRY(keep_name(graph, &added.name, error));
    if (initial) {
        TG_REQUIRE(tg_info_is_complete(info), "variable \"%s\" has an initial value but an open description",
                   added.name);
        TG_TRY(keep_data(graph, info, &added.initial, error));
    }
    tg_variable *variables =
        tg_region_grow(graph->region, graph->variables, graph->variable_count, &graph->variable_capacity, sizeof added);
    TG_ALLOCATED(variables);
    graph->variables = variables;
    variables[graph->variable_count] = added;
    *variable = (int32_t)graph->variable_count++;
    return TG_OK;
}

/* Takes in all of `info` but its operator, which `node` already has. */
static tg_status add_node(tg_graph *graph, tg_node *node, const tg_node_info *info, tg_value *outputs, tg_error *error)
{
    TG_SUPPORT(info->input_count <= TG_MAX_NODES && info->output_count <= TG_MAX_NODES,
               "%zu inputs and %zu outputs are above the limit of %d", info->input_count, info->output_count,
               TG_MAX_NODES);
    TG_REQUIRE(info->inputs || !info->input_count, "the list of inputs is NULL");
    node->inputs = (tg_value *)info->inputs;
    node->input_count = (int32_t)info->input_count;
    node->output_count = (int32_t)info->output_count;
    for (size_t i = 0; i < info->input_count; i++)
        if (info->inputs[i] != TG_NO_VALUE)
            TG_TRY(check_value(graph, info->inputs[i], error));
    if (tg_is_control(tg_kind_of(node)))
        TG_TRY(tg_control_adopt(graph, node, error));
    else if (node->output_count == 0)
        node->output_count = 1;
    TG_REQUIRE(outputs || !node->output_count, "the place for the outputs is NULL");
    if (info->name)
        TG_TRY(keep_name(graph, &node->name, error));

    if (graph->specializer) {
        tg_tensor_info *declared = TG_NEW(graph->scratch, tg_tensor_info, (size_t)node->output_count);
        TG_ALLOCATED(declared);
        for (int32_t i = 0; info->outputs && i < node->output_count; i++) {
            declared[i] = info->outputs[i];
            TG_TRY(keep_declared(graph, &declared[i], error));
        }
        return tg_specialize_node(graph, node, declared, outputs, error);
    }
    TG_TRY(tg_node_detach(node, graph->region, graph->region, error));
    for (int32_t i = 0; i < node->output_count; i++) {
        tg_graph_value output = {.info = info->outputs ? info->outputs[i] : (tg_tensor_info){0}, .producer = -1};
        TG_TRY(keep_declared(graph, &output.info, error));
        TG_TRY(tg_graph_append_value(graph, &output, &node->outputs[i], error));
    }
    TG_TRY(tg_graph_append_node(graph, node, error));
    for (int32_t i = 0; i < node->output_count; i++)
        outputs[i] = node->outputs[i];
    return TG_OK;
}

/* In a specialized graph a new node is a part of the one that is being rewritten, which gets the blame. */
static tg_status add_named_node(tg_graph *graph, const tg_op_def *def, void *params, const tg_node_info *info,
                                tg_value *outputs, tg_error *error)
{
    tg_node node = {.def = def, .params = params, .name = info->name};
    if (graph->specializer) {
        node.origin = graph->specializer->current->origin;
        node.name = info->name ? info->name : graph->specializer->current->name;
        return add_node(graph, &node, info, outputs, error);
    }
    node.origin = graph->origin < 0 ? (int32_t)graph->node_count : graph->origin;
    const tg_node as_given = node;
    const size_t value_count = graph->value_count;
    const tg_status status = add_node(graph, &node, info, outputs, error);
    if (status != TG_OK)
        graph->value_count = value_count; /* no value may be left without a producer */
    return tg_node_blame(&as_given, status, error);
}

tg_status tg_graph_add(tg_graph *graph, const tg_node_info *node, tg_value *outputs, tg_error *error)
{
    TG_REQUIRE(graph && node, "the graph or the node is NULL");
    const tg_op_def *def;
    tg_op_params params;
    if (tg_is_control(node->op.kind))
        TG_TRY(tg_control_resolve(node->op, &def, &params, error));
    else
        TG_TRY(tg_op_resolve(node->op, &def, &params, error));
    return add_named_node(graph, def, &params, node, outputs, error);
}

tg_status tg_graph_add_expansion(tg_graph *graph, const tg_expansion *expansion, const tg_node_info *node,
                                 tg_value *outputs, tg_error *error)
{
    tg_expansion params = *expansion;
    return add_named_node(graph, &tg_expansion_def, &params, node, outputs, error);
}

static tg_status clone_ports(tg_graph *clone, bool output, const tg_graph_port *ports, size_t count, tg_error *error)
{
    for (size_t i = 0; i < count; i++) {
        tg_graph_port port = {.name = ports[i].name, .value = ports[i].value, .index = ports[i].index};
        TG_TRY(keep_name(clone, &port.name, error));
        TG_TRY(tg_graph_append_port(clone, output, port, error));
    }
    return TG_OK;
}

tg_status tg_graph_clone(const tg_graph *graph, tg_region *region, tg_graph **clone, tg_error *error)
{
    TG_TRY(tg_graph_create_in(region, clone, error));
    tg_graph *copy = *clone;
    for (size_t i = 0; i < graph->value_count; i++) {
        tg_graph_value value = graph->values[i];
        TG_TRY(tg_info_keep(region, &value.info, error));
        if (value.name)
            TG_TRY(keep_name(copy, &value.name, error));
        if (value.data)
            TG_TRY(keep_data(copy, &value.info, &value.data, error));
        TG_TRY(tg_graph_append_value(copy, &value, &(tg_value){0}, error));
    }
    for (size_t i = 0; i < graph->node_count; i++) {
        tg_node node = graph->nodes[i];
        TG_TRY(tg_node_detach(&node, region, region, error));
        if (node.name)
            TG_TRY(keep_name(copy, &node.name, error));
        if (tg_is_control(tg_kind_of(&node)))
            TG_TRY(tg_control_adopt(copy, &node, error));
        TG_TRY(tg_graph_append_node(copy, &node, error));
    }
    for (size_t i = 0; i < graph->variable_count; i++) {
        const tg_variable *variable = &graph->variables[i];
        TG_TRY(tg_graph_variable(copy, variable->name, &variable->info, variable->initial, &(int32_t){0}, error));
    }
    TG_TRY(clone_ports(copy, false, graph->inputs, graph->input_count, error));
    return clone_ports(copy, true, graph->outputs, graph->output_count, error);
}
