#include "graph/specialize.h"

#include "graph/control.h"

/* Subgraphs are inlined by recursion, which TG_MAX_NESTING bounds. */
/* NOLINTBEGIN(misc-no-recursion) */

/* The data of every empty tensor. */
static const max_align_t nothing;

tg_status tg_node_call_init(tg_node_call *call, const tg_graph *graph, const tg_node *node, tg_error *error)
{
    const size_t count = (size_t)node->input_count;
    const bool fits = count <= TG_COUNT(call->inputs);
    tg_tensor_info *inputs = fits ? call->inputs : TG_NEW(graph->scratch, tg_tensor_info, count);
    const void **values = fits ? call->values : TG_NEW(graph->scratch, const void *, count);
    TG_ALLOCATED(inputs && values);
    for (size_t i = 0; i < count; i++) {
        const tg_graph_value *input = node->inputs[i] == TG_NO_VALUE ? NULL : &graph->values[node->inputs[i]];
        inputs[i] = input ? input->info : (tg_tensor_info){0};
        values[i] = input ? input->data : NULL;
    }
    call->call = (tg_op_call){tg_kind_of(node), node->params, inputs, values, node->input_count, node->output_count};
    return TG_OK;
}

/* An empty tensor is a constant, wherever it comes from. */
static tg_status add_described(tg_graph *graph, const tg_tensor_info *info, tg_value *value, tg_error *error)
{
    const bool empty = tg_tensor_elements(info) == 0;
    const tg_graph_value added = {.info = *info, .data = empty ? &nothing : NULL, .lasting = empty, .producer = -1};
    return tg_graph_append_value(graph, &added, value, error);
}

static tg_status add_operator(tg_graph *graph, const tg_node *source, tg_tensor_info *declared, tg_value *outputs,
                              tg_error *error)
{
    tg_node_call call;
    TG_TRY(tg_node_call_init(&call, graph, source, error));
    TG_TRY(tg_op_describe(source->def, &call.call, declared, error));

    tg_node node = *source;
    node.outputs = NULL;
    TG_TRY(tg_node_detach(&node, graph->scratch, graph->scratch, error));
    bool known = true;
    for (int32_t i = 0; i < node.output_count; i++) {
        if (tg_kind_of(&node) == TG_OP_CUSTOM)
            TG_TRY(tg_info_keep(graph->region, &declared[i], error));
        TG_TRY(add_described(graph, &declared[i], &node.outputs[i], error));
        outputs[i] = node.outputs[i];
        known &= graph->values[outputs[i]].data != NULL;
    }
    if (!known)
        TG_TRY(tg_fold(graph, &node, &call.call, &known, error));
    return known ? TG_OK : tg_graph_append_node(graph, &node, error);
}

static tg_status set_aside(tg_graph *graph, const tg_node *source, bool runnable, const tg_tensor_info *declared,
                           tg_value *outputs, tg_error *error)
{
    tg_specializer *self = graph->specializer;
    tg_node node = *source;
    node.outputs = NULL;
    TG_TRY(tg_node_detach(&node, graph->region, graph->region, error));
    for (int32_t i = 0; i < node.output_count; i++) {
        const tg_graph_value output = {.info = declared[i], .pending = true, .producer = -1};
        TG_TRY(tg_graph_append_value(graph, &output, &node.outputs[i], error));
        outputs[i] = node.outputs[i];
    }
    tg_waiting_node *waiting =
        tg_region_grow(graph->scratch, self->waiting, self->waiting_count, &self->waiting_capacity, sizeof *waiting);
    TG_ALLOCATED(waiting);
    self->waiting = waiting;
    waiting[self->waiting_count++] = (tg_waiting_node){node, runnable};
    self->state_waits |= tg_node_reach_of(&node).stateful;
    return TG_OK;
}

static bool must_wait(const tg_graph *graph, const tg_node *node)
{
    /* Of a branch or a call, only the nodes inside that need to will wait. */
    const tg_op_kind kind = tg_kind_of(node);
    if (kind == TG_OP_CALL || kind == TG_OP_IF)
        return kind == TG_OP_IF && !graph->values[node->inputs[0]].data;
    for (int32_t i = 0; i < node->input_count; i++) {
        const tg_graph_value *input = node->inputs[i] == TG_NO_VALUE ? NULL : &graph->values[node->inputs[i]];
        if (input && (input->pending || (!input->data && tg_node_needs_value(node, i))))
            return true;
    }
    return graph->specializer->state_waits && tg_node_reach_of(node).stateful;
}

static tg_status add_branch(tg_graph *graph, const tg_node *node, tg_value *outputs, tg_error *error)
{
    const tg_if_params *params = node->params;
    const tg_graph_value *condition = &graph->values[node->inputs[0]];
    bool holds;
    TG_TRY(tg_read_condition(&condition->info, condition->data, &holds, error));
    return tg_inline_graph(graph, holds ? params->then_branch : params->else_branch, node->inputs + 1, outputs, error);
}

tg_status tg_specialize_loop(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared, tg_value *outputs,
                             tg_error *error)
{
    bool unrolled;
    TG_TRY(tg_unroll(graph, node, declared, outputs, &unrolled, error));
    if (unrolled)
        return TG_OK;
    TG_TRY(set_aside(graph, node, true, declared, outputs, error));
    const tg_loop_form form = tg_loop_form_of(node);
    for (int32_t i = 0; i < form.carried; i++)
        if (tg_loop_keeps(&form, form.first_carried + i))
            outputs[i] = node->inputs[form.first_carried + i];
    return TG_OK;
}

static tg_status add_loop(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared, tg_value *outputs,
                          tg_error *error)
{
    if (graph->specializer->optimize && tg_kind_of(node) == TG_OP_WHILE && node->input_count == node->output_count)
        return tg_specialize_list_loop(graph, node, declared, outputs, error);
    return tg_specialize_loop(graph, node, declared, outputs, error);
}

static tg_status use_state(tg_graph *graph, const tg_node *node, tg_value *outputs, tg_error *error)
{
    const tg_specializer *self = graph->specializer;
    const int32_t index = ((const tg_state_params *)node->params)->variable;
    TG_REQUIRE(index >= 0 && (size_t)index < self->variable_count, "there is no variable %" PRId32, index);
    const tg_variable *variable = &self->variables[index];
    if (tg_kind_of(node) == TG_OP_READ_STATE) {
        *outputs = self->state[index].now;
        TG_REQUIRE(*outputs != TG_NO_VALUE, "variable \"%s\" is read before it is written", variable->name);
        return TG_OK;
    }
    const tg_type type = graph->values[node->inputs[0]].info.type;
    TG_REQUIRE(variable->info.type == TG_NO_TYPE || variable->info.type == type, "variable \"%s\" is %s, not %s",
               variable->name, tg_type_name(variable->info.type), tg_type_name(type));
    self->state[index].now = node->inputs[0];
    return TG_OK;
}

static tg_status expand(tg_graph *graph, const tg_node *node, tg_value *outputs, tg_error *error)
{
    const tg_expansion *expansion = node->params;
    for (int32_t i = 0; i < node->output_count; i++)
        outputs[i] = TG_NO_VALUE;
    return expansion->expand(expansion->source, graph, node->inputs, outputs, error);
}

/* Holds what has replaced a node to the types that were declared for it. */
static tg_status check_types(const tg_graph *graph, const tg_tensor_info *declared, const tg_value *outputs,
                             int32_t count, tg_error *error)
{
    for (int32_t i = 0; i < count; i++) {
        if (outputs[i] == TG_NO_VALUE || graph->values[outputs[i]].pending || declared[i].type == TG_NO_TYPE)
            continue;
        const tg_type type = graph->values[outputs[i]].info.type;
        TG_REQUIRE(type == declared[i].type, "output %" PRId32 " is %s, but is declared as %s", i, tg_type_name(type),
                   tg_type_name(declared[i].type));
    }
    return TG_OK;
}

tg_status tg_specialize_node(tg_graph *graph, const tg_node *node, tg_tensor_info *declared, tg_value *outputs,
                             tg_error *error)
{
    if (must_wait(graph, node))
        return set_aside(graph, node, false, declared, outputs, error);
    switch (tg_kind_of(node)) {
    case TG_NO_OP: TG_TRY(expand(graph, node, outputs, error)); break;
    case TG_OP_IF: TG_TRY(add_branch(graph, node, outputs, error)); break;
    case TG_OP_CALL:
        TG_TRY(tg_inline_graph(graph, ((const tg_call_params *)node->params)->body, node->inputs, outputs, error));
        break;
    case TG_OP_WHILE:
    case TG_OP_LOOP:
    case TG_OP_SCAN: TG_TRY(add_loop(graph, node, declared, outputs, error)); break;
    case TG_OP_READ_STATE:
    case TG_OP_WRITE_STATE: TG_TRY(use_state(graph, node, outputs, error)); break;
    default: return add_operator(graph, node, declared, outputs, error);
    }
    return check_types(graph, declared, outputs, node->output_count, error);
}

/* One inlining of a source graph. */
typedef struct inliner {
    tg_graph *graph;
    const tg_graph *source;
    tg_value *copies; /* for each source value: its value in `graph`, or one of the marks below */
    tg_value *inputs, *outputs;
    tg_tensor_info *declared; /* these three have room for any one node */
} inliner;

enum { UNUSED = -2, USED = TG_NO_VALUE };

static bool is_live(const inliner *self, const tg_node *node)
{
    for (int32_t i = 0; i < node->output_count; i++)
        if (self->copies[node->outputs[i]] != UNUSED)
            return true;
    return tg_node_reach_of(node).stateful;
}

/* Marks what the outputs depend on, so that dead nodes are not even folded. */
static tg_status begin_inlining(inliner *self, tg_error *error)
{
    const tg_graph *source = self->source;
    tg_region *scratch = self->graph->scratch;
    self->copies = TG_NEW(scratch, tg_value, source->value_count);
    TG_ALLOCATED(self->copies);
    for (size_t i = 0; i < source->value_count; i++)
        self->copies[i] = UNUSED;
    for (size_t i = 0; i < source->output_count; i++)
        self->copies[source->outputs[i].value] = USED;
    int64_t most_inputs = 0, most_outputs = 0;
    for (size_t i = source->node_count; i-- > 0;) {
        const tg_node *node = &source->nodes[i];
        if (!is_live(self, node))
            continue;
        for (int32_t k = 0; k < node->input_count; k++)
            if (node->inputs[k] != TG_NO_VALUE)
                self->copies[node->inputs[k]] = USED;
        most_inputs = tg_max(most_inputs, node->input_count);
        most_outputs = tg_max(most_outputs, node->output_count);
    }
    self->inputs = TG_NEW(scratch, tg_value, (size_t)most_inputs);
    self->outputs = TG_NEW(scratch, tg_value, (size_t)most_outputs);
    self->declared = TG_NEW(scratch, tg_tensor_info, (size_t)most_outputs);
    TG_ALLOCATED(self->inputs && self->outputs && self->declared);
    return TG_OK;
}

/* A constant is copied on its first use. */
static tg_status copy_of(inliner *self, tg_value value, tg_value *copy, tg_error *error)
{
    if (value != TG_NO_VALUE && self->copies[value] < 0) {
        const tg_graph_value *source = &self->source->values[value];
        TG_REQUIRE(source->data, "tensor \"%s\" is read, but nothing makes it", source->name ? source->name : "");
        TG_TRY(tg_graph_append_value(self->graph, source, &self->copies[value], error));
    }
    *copy = value == TG_NO_VALUE ? TG_NO_VALUE : self->copies[value];
    return TG_OK;
}

static tg_status copy_node(inliner *self, const tg_node *source, tg_error *error)
{
    tg_graph *graph = self->graph;
    TG_TRY(tg_stop_check(graph->specializer->stop, error));
    for (int32_t i = 0; i < source->input_count; i++)
        TG_TRY(copy_of(self, source->inputs[i], &self->inputs[i], error));
    for (int32_t i = 0; i < source->output_count; i++) {
        self->declared[i] = self->source->values[source->outputs[i]].info;
        if (graph->specializer->resizable && !self->declared[i].quant.scales && self->declared[i].type != TG_NO_TYPE)
            self->declared[i].rank = TG_ANY_RANK;
    }
    tg_node node = *source;
    node.inputs = self->inputs;
    TG_TRY(tg_specialize_node(graph, &node, self->declared, self->outputs, error));
    for (int32_t i = 0; i < source->output_count; i++) {
        const tg_value output = self->copies[source->outputs[i]] = self->outputs[i];
        if (output != TG_NO_VALUE && !graph->values[output].name)
            graph->values[output].name = self->source->values[source->outputs[i]].name;
    }
    return TG_OK;
}

tg_status tg_inline_graph(tg_graph *graph, const tg_graph *source, const tg_value *inputs, tg_value *outputs,
                          tg_error *error)
{
    inliner self = {.graph = graph, .source = source};
    TG_TRY(begin_inlining(&self, error));
    for (size_t i = 0; i < source->input_count; i++)
        self.copies[source->inputs[i].value] = inputs[i];

    const tg_node *outer = graph->specializer->current;
    for (size_t i = 0; i < source->node_count; i++) {
        const tg_node *node = &source->nodes[i];
        if (!is_live(&self, node))
            continue;
        graph->specializer->current = node;
        TG_TRY(tg_node_blame(node, copy_node(&self, node, error), error));
    }
    graph->specializer->current = outer;
    for (size_t i = 0; i < source->output_count; i++)
        TG_TRY(copy_of(&self, source->outputs[i].value, &outputs[i], error));
    return TG_OK;
}

/* NOLINTEND(misc-no-recursion) */

static tg_status add_given(tg_graph *graph, const char *name, const tg_tensor *tensor, bool by_value, tg_value *value,
                           tg_error *error)
{
    tg_tensor_info info = *tensor->info;
    TG_TRY(tg_info_keep(graph->region, &info, error));
    TG_TRY(add_described(graph, &info, value, error));
    tg_graph_value *added = &graph->values[*value];
    added->name = name;
    if (by_value && !added->data) {
        added->data = tg_region_copy(graph->region, tensor->data, tg_tensor_bytes(&info));
        TG_ALLOCATED(added->data);
    }
    return TG_OK;
}

static tg_status add_inputs(tg_graph *graph, const tg_graph *source, const tg_tensor *tensors, tg_value *values,
                            tg_error *error)
{
    for (size_t i = 0; i < source->input_count; i++) {
        tg_graph_port port = source->inputs[i];
        if (source->values[port.value].data)
            TG_TRY(tg_graph_append_value(graph, &source->values[port.value], &values[i], error));
        else
            TG_TRY(add_given(graph, port.name, &tensors[i], port.by_value, &values[i], error));
        port.value = values[i];
        TG_TRY(tg_graph_append_port(graph, false, port, error));
    }
    tg_specializer *self = graph->specializer;
    for (size_t i = 0; i < self->variable_count; i++) {
        const tg_tensor *tensor = &tensors[source->input_count + i];
        tg_graph_port port = {.name = self->variables[i].name, .value = TG_NO_VALUE};
        if (tensor->info)
            TG_TRY(add_given(graph, port.name, tensor, false, &port.value, error));
        self->state[i] = (tg_state_slot){port.value, port.value};
        TG_TRY(tg_graph_append_port(graph, false, port, error));
    }
    return TG_OK;
}

tg_status tg_specialize(tg_specializer *specializer, const tg_graph *source, const tg_tensor *inputs, tg_region *region,
                        tg_region *scratch, tg_graph **result, tg_error *error)
{
    TG_TRY(tg_graph_create_in(scratch, result, error));
    tg_graph *graph = *result;
    graph->region = region;
    graph->specializer = specializer;

    /* Most graphs keep about their size, and growing to it would touch twice the memory. */
    graph->value_capacity = source->value_count + source->value_count / 4;
    graph->values = tg_region_data(scratch, graph->value_capacity * sizeof *graph->values);
    specializer->state = TG_NEW(scratch, tg_state_slot, specializer->variable_count);
    tg_value *values = TG_NEW(scratch, tg_value, source->input_count + source->output_count);
    TG_ALLOCATED(graph->values && specializer->state && values);

    tg_value *outputs = values + source->input_count;
    TG_TRY(add_inputs(graph, source, inputs, values, error));
    TG_TRY(tg_inline_graph(graph, source, values, outputs, error));
    for (size_t i = 0; i < source->output_count; i++)
        TG_TRY(tg_graph_append_port(graph, true, (tg_graph_port){.name = source->outputs[i].name, .value = outputs[i]},
                                    error));
    return TG_OK;
}
