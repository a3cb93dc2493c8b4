/* Our graph for a checked model. Translation waits for shapes, so a node becomes an expansion; only control flow is
 * settled now. ONNX's subgraphs read values from outside, which become further inputs of ours. */
#include <string.h>

#include "formats/onnx/operator.h"
#include "formats/onnx/reader.h"

/* Subgraphs are built by recursion, which the parser has bounded. */
/* NOLINTBEGIN(misc-no-recursion) */

typedef struct graph_builder {
    tg_module *module;
    tg_graph *graph, *outermost;
} graph_builder;

static int32_t count_inputs(const tg_onnx_node *node)
{
    if (node->op && node->op->kind == TG_OP_LOOP)
        return (int32_t)tg_max(node->input_count, 2);
    return node->input_count + (node->op && node->op->traits & TG_ONNX_DRAWS);
}

static tg_status expand_node(const void *source, tg_graph *graph, const tg_value *inputs, tg_value *outputs,
                             tg_error *error)
{
    const tg_onnx_node *node = source;
    const int32_t input_count = count_inputs(node);
    tg_onnx_call call = {.to = {.graph = graph, .error = error},
                         .node = node,
                         .op = node->op,
                         .opset = node->opset,
                         .inputs = tg_region_copy(graph->scratch, inputs, (size_t)input_count * sizeof *inputs),
                         .outputs = outputs,
                         .input_count = input_count,
                         .output_count = node->output_count,
                         .target = tg_onnx_target(node)};
    TG_ALLOCATED(call.inputs);
    outputs[0] = tg_onnx_translate(&call);
    TG_TRY(call.to.status);
    for (int32_t i = 0; i < node->output_count; i++)
        TG_SUPPORT(!node->outputs[i] || outputs[i] != TG_NO_VALUE, "output %" PRId32 " cannot be computed", i);
    return TG_OK;
}

/* What a value goes through on its way out of a graph, or into a loop. */
typedef struct passage {
    int64_t from_axis, to_axis; /* an axis to move */
    bool reversed;              /* whether that axis runs backwards */
} passage;

static tg_status expand_passage(const void *source, tg_graph *graph, const tg_value *inputs, tg_value *outputs,
                                tg_error *error)
{
    const passage *way = source;
    tg_onnx_call *call = &(tg_onnx_call){.to = {.graph = graph, .error = error}};
    tg_value value = tg_onnx_dequantized(call, inputs[0]);
    if (way->reversed)
        value = ONNX_ADD(tg_reverse(&(tg_reverse_params){ONNX_INTS(way->from_axis)}), value);
    if (way->from_axis != way->to_axis)
        value = tg_onnx_move_axis(call, value, way->from_axis, way->to_axis);
    outputs[0] = tg_onnx_channels_first(call, value);
    return call->to.status;
}

static tg_status add_passage(const graph_builder *self, passage way, const char *name, const tg_tensor_info *declared,
                             tg_value *value, tg_error *error)
{
    const tg_expansion expansion = {expand_passage, tg_region_copy(self->graph->region, &way, sizeof way),
                                    .operator_name = "output"};
    TG_ALLOCATED(expansion.source);
    const tg_value input = *value;
    const tg_node_info node = {.name = name, .inputs = &input, .input_count = 1, .outputs = declared};
    return tg_graph_add_expansion(self->graph, &expansion, &node, value, error);
}

static void place_value(const graph_builder *self, tg_onnx_value *value, tg_value place)
{
    if (!value)
        return;
    value->graph = self->graph;
    value->place = place;
    if (!self->graph->values[place].name)
        self->graph->values[place].name = value->name;
}

/* A constant joins a graph on its first use there. */
static tg_status find_value(const graph_builder *self, tg_onnx_value *value, tg_value *place, tg_error *error)
{
    if (value && value->graph != self->graph) {
        TG_REQUIRE(value->tensor, "\"%s\" is read, but nothing makes it", value->name);
        TG_TRY(tg_graph_borrow_constant(self->graph, &value->tensor->info, value->tensor->data, place, error));
        place_value(self, value, *place);
    }
    *place = value ? value->place : TG_NO_VALUE;
    return TG_OK;
}

static tg_status add_nodes(const graph_builder *self, const tg_onnx_graph *source, tg_error *error);

static tg_status add_outputs(const graph_builder *self, const tg_onnx_graph *source, tg_error *error)
{
    for (size_t i = 0; i < source->output_count; i++) {
        const tg_onnx_port *port = &source->outputs[i];
        tg_value value;
        TG_TRY(find_value(self, port->value, &value, error));
        TG_TRY(add_passage(self, (passage){0}, port->value->name, &port->info, &value, error));
        TG_TRY(tg_graph_output(self->graph, port->value->name, value, error));
        self->graph->outputs[i].size_names = port->size_names;
    }
    return TG_OK;
}

static tg_status add_input(const graph_builder *self, tg_onnx_value *value, const tg_tensor_info *info, tg_error *error)
{
    tg_value place;
    TG_TRY(tg_graph_input(self->graph, value->name, info, &place, error));
    place_value(self, value, place);
    return TG_OK;
}

/* The shapes that a subgraph declares for its inputs are no more than hints. */
static tg_status build_subgraph(const graph_builder *outer, const tg_onnx_node *node, const char *name,
                                const tg_graph **graph, tg_error *error)
{
    const tg_onnx_graph *source = tg_onnx_find_attribute(node, name)->graph;
    graph_builder self = *outer;
    TG_TRY(tg_graph_create_in(self.module->region, &self.graph, error));
    *graph = self.graph;
    for (size_t i = 0; i < source->input_count; i++)
        TG_TRY(add_input(&self, source->inputs[i].value, &(tg_tensor_info){0}, error));
    for (int32_t i = 0; i < node->capture_count; i++)
        TG_TRY(add_input(&self, node->captures[i], &(tg_tensor_info){0}, error));
    TG_TRY(add_nodes(&self, source, error));
    return add_outputs(&self, source, error);
}

/* One node on its way into a graph. Its captures follow its inputs. */
typedef struct node_site {
    const tg_onnx_node *node;
    tg_value *inputs, *outputs;
    int32_t input_count, output_count;
} node_site;

static tg_status add_operator(const graph_builder *self, const node_site *site, tg_op op, tg_error *error)
{
    const tg_onnx_node *node = site->node;
    for (int32_t i = 0; i < node->capture_count; i++)
        place_value(self, node->captures[i], site->inputs[site->input_count + i]);
    const tg_node_info info = {op, node->name, site->inputs, (size_t)site->input_count + (size_t)node->capture_count,
                               .output_count = (size_t)site->output_count};
    return tg_graph_add(self->graph, &info, site->outputs, error);
}

static tg_status add_if(const graph_builder *self, const node_site *site, tg_error *error)
{
    tg_if_params params;
    TG_TRY(build_subgraph(self, site->node, "then_branch", &params.then_branch, error));
    TG_TRY(build_subgraph(self, site->node, "else_branch", &params.else_branch, error));
    return add_operator(self, site, tg_if(&params), error);
}

static tg_status pass_inputs(const graph_builder *self, const node_site *site, int32_t end, tg_error *error)
{
    for (int32_t i = 0; i < end; i++)
        if (site->inputs[i] != TG_NO_VALUE)
            TG_TRY(add_passage(self, (passage){0}, site->node->name, NULL, &site->inputs[i], error));
    return TG_OK;
}

static tg_status add_loop(const graph_builder *self, const node_site *site, tg_error *error)
{
    tg_loop_params params = {.carried = site->input_count - 2};
    TG_TRY(pass_inputs(self, site, site->input_count, error));
    TG_TRY(build_subgraph(self, site->node, "body", &params.body, error));
    return add_operator(self, site, tg_loop(&params), error);
}

static tg_status read_entry(const tg_onnx_node *node, const char *name, int32_t index, int32_t count, int64_t *entry,
                            tg_error *error)
{
    const tg_onnx_attribute *list = tg_onnx_find_attribute(node, name);
    TG_REQUIRE(!list || list->count == (size_t)count, "%s has %zu values, not %" PRId32, name, list->count, count);
    *entry = list ? list->ints[index] : 0;
    return TG_OK;
}

/* Ours scans forwards along the first axis, so the others go there and back. */
static tg_status pass_scanned(const graph_builder *self, const tg_onnx_node *node, bool results, tg_value *values,
                              int32_t count, tg_error *error)
{
    for (int32_t i = 0; i < count; i++) {
        int64_t axis = 0, direction = 0;
        tg_status status = read_entry(node, results ? "scan_output_axes" : "scan_input_axes", i, count, &axis, error);
        if (status == TG_OK)
            status = read_entry(node, results ? "scan_output_directions" : "scan_input_directions", i, count,
                                &direction, error);
        TG_TRY(tg_onnx_blame(node, status, error));
        const passage way = {results ? 0 : axis, results ? axis : 0, direction != 0};
        TG_REQUIRE(values[i] != TG_NO_VALUE, "a scanned input of \"%s\" is missing", node->name);
        TG_TRY(add_passage(self, way, node->name, NULL, &values[i], error));
    }
    return TG_OK;
}

static tg_status add_scan(const graph_builder *self, const node_site *site, tg_error *error)
{
    const tg_onnx_node *node = site->node;
    const int64_t scanned = tg_onnx_find_attribute(node, "num_scan_inputs")->ints[0];
    TG_REQUIRE(scanned >= 1 && scanned <= site->input_count, "\"%s\" cannot scan %" PRId64 " of %" PRId32 " inputs",
               node->name, scanned, site->input_count);
    tg_loop_params params = {.carried = site->input_count - (int32_t)scanned, .scanned = (int32_t)scanned};
    TG_TRY(pass_inputs(self, site, params.carried, error));
    TG_TRY(pass_scanned(self, node, false, site->inputs + params.carried, params.scanned, error));
    TG_TRY(build_subgraph(self, node, "body", &params.body, error));
    TG_TRY(add_operator(self, site, tg_scan(&params), error));
    return pass_scanned(self, node, true, site->outputs + params.carried, site->output_count - params.carried, error);
}

static tg_status add_custom(const graph_builder *self, const node_site *site, tg_error *error)
{
    const tg_onnx_node *node = site->node;
    const tg_custom_params params = {*tg_module_custom_op(self->module, node->type), node->bytes.data,
                                     node->bytes.size};
    TG_TRY(pass_inputs(self, site, site->input_count, error));
    return add_operator(self, site, tg_custom(&params), error);
}

/* The model's one variable counts what its random operators have drawn. */
static tg_status count_draw(const graph_builder *self, tg_value *draws, tg_error *error)
{
    tg_state_params state = {0};
    if (self->outermost->variable_count == 0)
        TG_TRY(tg_graph_variable(self->outermost, "draws", &(tg_tensor_info){.type = TG_S32}, NULL, &state.variable,
                                 error));
    tg_composer to = {.graph = self->graph, .error = error};
    *draws = tg_compose(&to, tg_read_state(&state), NULL, 0, NULL);
    const tg_value next = tg_compose(&to, tg_add(NULL), TG_VALUES(*draws, tg_compose_scalar(&to, TG_S32, 1)), NULL);
    tg_compose_many(&to, tg_write_state(&state), &next, 1, NULL, NULL, 0);
    return to.status;
}

static tg_status add_expansion(const graph_builder *self, const node_site *site, tg_error *error)
{
    const tg_onnx_node *node = site->node;
    if (node->op->traits & TG_ONNX_DRAWS)
        TG_TRY(count_draw(self, &site->inputs[node->input_count], error));
    tg_expansion expansion = {expand_node, node, .operator_name = node->type};
    for (int32_t i = 0; node->op->inputs[i]; i++)
        expansion.value_inputs |= (uint64_t)(node->op->inputs[i] == 'X' || node->op->inputs[i] == 'O') << i;
    const tg_node_info info = {.name = node->name,
                               .inputs = site->inputs,
                               .input_count = (size_t)site->input_count,
                               .output_count = (size_t)site->output_count};
    return tg_graph_add_expansion(self->graph, &expansion, &info, site->outputs, error);
}

/* A subgraph may have last outputs that its node leaves unnamed. */
static int64_t count_outputs(const tg_onnx_node *node, tg_op_kind kind)
{
    if (kind != TG_OP_IF && kind != TG_OP_LOOP && kind != TG_OP_SCAN)
        return node->output_count;
    const tg_onnx_graph *body = tg_onnx_find_attribute(node, kind == TG_OP_IF ? "then_branch" : "body")->graph;
    return tg_max(node->output_count, (int64_t)body->output_count - (kind == TG_OP_LOOP));
}

static tg_status add_node(const graph_builder *self, const tg_onnx_node *node, tg_error *error)
{
    const tg_op_kind kind = node->op ? node->op->kind : TG_OP_CUSTOM;
    node_site site = {node, .input_count = count_inputs(node), .output_count = (int32_t)count_outputs(node, kind)};
    site.inputs = TG_NEW(self->graph->region, tg_value, (size_t)site.input_count + (size_t)node->capture_count);
    site.outputs = TG_NEW(self->graph->region, tg_value, (size_t)site.output_count);
    TG_ALLOCATED(site.inputs && site.outputs);
    for (int32_t i = 0; i < site.input_count; i++)
        TG_TRY(find_value(self, tg_onnx_input(node, i), &site.inputs[i], error));
    for (int32_t i = 0; i < node->capture_count; i++)
        TG_TRY(find_value(self, node->captures[i], &site.inputs[site.input_count + i], error));

    self->graph->origin = node->number;
    switch (kind) {
    case TG_OP_IF: TG_TRY(add_if(self, &site, error)); break;
    case TG_OP_LOOP: TG_TRY(add_loop(self, &site, error)); break;
    case TG_OP_SCAN: TG_TRY(add_scan(self, &site, error)); break;
    case TG_OP_CUSTOM: TG_TRY(add_custom(self, &site, error)); break;
    default: TG_TRY(add_expansion(self, &site, error)); break;
    }
    for (int32_t i = 0; i < node->output_count; i++)
        place_value(self, node->outputs[i], site.outputs[i]);
    return TG_OK;
}

static tg_status add_nodes(const graph_builder *self, const tg_onnx_graph *source, tg_error *error)
{
    for (size_t i = 0; i < source->node_count; i++)
        TG_TRY(add_node(self, source->nodes[i], error));
    return TG_OK;
}

/* NOLINTEND(misc-no-recursion) */

tg_status tg_onnx_build(tg_module *module, const tg_onnx_graph *source, tg_graph **graph, tg_error *error)
{
    TG_TRY(tg_graph_create_in(module->region, graph, error));
    const graph_builder self = {module, *graph, *graph};
    for (size_t i = 0; i < source->input_count; i++) {
        const tg_onnx_port *port = &source->inputs[i];
        TG_TRY(add_input(&self, port->value, &port->info, error));
        self.graph->inputs[i].size_names = port->size_names;
    }
    TG_TRY(add_nodes(&self, source, error));
    return add_outputs(&self, source, error);
}

static const tg_onnx_op ops[] = {
    {"If", NULL, .inputs = "x", .attributes = "then_branch:g! else_branch:g!", .kind = TG_OP_IF,
     .more_outputs = INT32_MAX},
    {"Loop", NULL, .inputs = "oo*", .attributes = "body:g!", .traits = TG_ONNX_INERT, .kind = TG_OP_LOOP,
     .more_outputs = INT32_MAX},
    {"Scan", NULL, .inputs = "o*",
     .attributes = "body:g! num_scan_inputs:i! scan_input_axes:I scan_input_directions:I scan_output_axes:I "
                   "scan_output_directions:I",
     .traits = TG_ONNX_INERT, .kind = TG_OP_SCAN, .more_outputs = INT32_MAX},
};

const tg_onnx_family tg_onnx_control_ops = {ops, TG_COUNT(ops)};
