#include "graph/lower.h"

#include "graph/specialize.h"

typedef struct lowering {
    const tg_graph *graph;
    const tg_lower_options *options;
    tg_builder builder;
    tg_view **views; /* of each value that has been lowered */
    tg_view *inputs; /* room for any one node's */
    tg_view sink;    /* what observing steps write, so that they are kept */
} lowering;

tg_view tg_slot_view(const tg_tensor_info *info, const int64_t *strides)
{
    tg_view view = tg_view_dense(info, 0);
    if (strides && tg_tensor_elements(info) > 0) {
        for (int32_t axis = 0; axis < info->rank; axis++)
            if (info->shape[axis] > 1)
                view.stride[axis] = strides[axis];
        view.offset = -tg_view_extent(&view).begin;
    }
    return view;
}

static tg_view build_slot(lowering *self, const tg_tensor_info *info, tg_buffer_kind kind, size_t slot)
{
    tg_view view = tg_slot_view(info, self->options->strides[slot]);
    const int64_t size = tg_view_extent(&view).end;
    const tg_buffer buffer = {
        .kind = kind, .size = size, .has_gaps = size != (int64_t)tg_tensor_bytes(info), .slot = (int32_t)slot};
    view.buffer = tg_build_buffer(&self->builder, info, buffer).buffer;
    return view;
}

static tg_status bind(lowering *self, tg_value value, tg_view view, tg_error *error)
{
    self->views[value] = tg_region_copy(self->graph->scratch, &view, sizeof view);
    TG_ALLOCATED(self->views[value]);
    return self->builder.status;
}

/* Constants get their buffers on first use. */
static tg_status view_of(lowering *self, tg_value value, tg_view *view, tg_error *error)
{
    if (value != TG_NO_VALUE && !self->views[value]) {
        const tg_graph_value *constant = &self->graph->values[value];
        const tg_buffer buffer = {.kind = TG_BUFFER_CONSTANT, .data = constant->data, .lasting = constant->lasting};
        TG_REQUIRE(constant->data, "a pass has left a tensor that nothing makes");
        TG_TRY(bind(self, value, tg_build_buffer(&self->builder, &constant->info, buffer), error));
    }
    *view = value == TG_NO_VALUE ? (tg_view){0} : *self->views[value];
    return TG_OK;
}

typedef struct observing_step {
    tg_observer observer;
    tg_observation observation;
} observing_step;

static tg_status show(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const observing_step *step = call->params;
    tg_observation observation = step->observation;
    observation.info = &call->operands[0].info;
    observation.data = call->data[0];
    step->observer.see(step->observer.user, &observation);
    *(uint8_t *)call->data[1] = 0;
    return TG_OK;
}

static void observe(lowering *self, const tg_node *node, int32_t output, const tg_view *view)
{
    observing_step *step = tg_build_memory(&self->builder, 1, sizeof *step);
    if (!step)
        return;
    *step = (observing_step){self->options->observer,
                             {self->builder.name, tg_node_operator_name(node), node->origin, .output = output}};
    tg_view operands[] = {tg_build_dense(&self->builder, view), self->sink};
    tg_build_step(&self->builder, &(tg_step){.primitive = TG_PRIM_HOST,
                                             .operands = operands,
                                             .input_count = 1,
                                             .output_count = 1,
                                             .bounds = TG_UNBOUNDED,
                                             .host = {.name = "observe", .run = show, .params = step}});
}

/* Buffers from `first_own` on were made by the node itself. */
static tg_view materialized(tg_builder *builder, const tg_view *view, size_t first_own)
{
    if ((size_t)view->buffer >= first_own && tg_view_is_dense(view))
        return *view;
    const tg_view copy = tg_build_tensor(builder, &view->info);
    tg_build_copy(builder, view, &copy);
    return copy;
}

static const char *step_name(const tg_graph *graph, const tg_node *node)
{
    const char *name = node->name && *node->name ? node->name : graph->values[node->outputs[0]].name;
    return name && *name ? name : tg_node_operator_name(node);
}

static tg_status lower_node(lowering *self, const tg_node *source, tg_error *error)
{
    const tg_graph *graph = self->graph;
    tg_builder *builder = &self->builder;
    TG_TRY(tg_stop_check(graph->specializer->stop, error));
    tg_node node = *source;
    node.params = tg_region_copy(graph->region, node.params, node.def->info.params_size); /* steps may point to them */
    tg_view *outputs = TG_NEW(graph->scratch, tg_view, (size_t)node.output_count);
    TG_ALLOCATED(node.params && outputs);
    tg_node_call call;
    TG_TRY(tg_node_call_init(&call, graph, &node, error));
    for (int32_t i = 0; i < node.input_count; i++)
        TG_TRY(view_of(self, node.inputs[i], &self->inputs[i], error));
    for (int32_t i = 0; i < node.output_count; i++)
        outputs[i].info = graph->values[node.outputs[i]].info;

    const size_t first_own = builder->program->buffer_count;
    builder->name = step_name(graph, &node);
    node.def->lower(builder, &call.call, self->inputs, outputs);

    for (int32_t i = 0; i < node.output_count && builder->status == TG_OK; i++) {
        const tg_graph_value *value = &graph->values[node.outputs[i]];
        if (value->data)
            continue; /* it is empty */
        outputs[i].info = value->info;
        if (self->options->materialize)
            outputs[i] = materialized(builder, &outputs[i], first_own);
        if (self->options->observer.see)
            observe(self, &node, i, &outputs[i]);
        self->views[node.outputs[i]] = &outputs[i];
    }
    return builder->status;
}

/* Each output is a copy, which the program's passes elide where its producer can write there instead. */
static tg_status lower_output(lowering *self, size_t index, tg_error *error)
{
    const tg_graph *graph = self->graph;
    const tg_graph_port *port = &graph->outputs[index];
    const int32_t producer = graph->values[port->value].producer;
    tg_view from;
    TG_TRY(view_of(self, port->value, &from, error));
    const tg_view to = build_slot(self, &from.info, TG_BUFFER_OUTPUT, graph->input_count + index);
    self->builder.name = producer < 0 ? port->name : step_name(graph, &graph->nodes[producer]);
    tg_build_copy(&self->builder, &from, &to);
    return self->builder.status;
}

tg_status tg_lower_graph(const tg_graph *graph, const tg_lower_options *options, tg_program *program, tg_error *error)
{
    int64_t most_inputs = 0;
    for (size_t i = 0; i < graph->node_count; i++)
        most_inputs = tg_max(most_inputs, graph->nodes[i].input_count);
    lowering self = {graph, options, .builder = {.program = program, .error = error},
                     .views = TG_NEW(graph->scratch, tg_view *, graph->value_count),
                     .inputs = TG_NEW(graph->scratch, tg_view, (size_t)most_inputs)};
    TG_ALLOCATED(self.views && self.inputs);

    for (size_t i = 0; i < graph->input_count; i++) {
        const tg_value input = graph->inputs[i].value;
        if (input != TG_NO_VALUE && graph->values[input].uses > 0 && !graph->values[input].data)
            TG_TRY(bind(&self, input, build_slot(&self, &graph->values[input].info, TG_BUFFER_INPUT, i), error));
    }
    if (options->observer.see)
        self.sink = build_slot(&self, &(tg_tensor_info){.type = TG_U8}, TG_BUFFER_OUTPUT,
                               graph->input_count + graph->output_count);
    for (size_t i = 0; i < graph->node_count; i++)
        TG_TRY(tg_node_blame(&graph->nodes[i], lower_node(&self, &graph->nodes[i], error), error));
    for (size_t i = 0; i < graph->output_count; i++)
        TG_TRY(lower_output(&self, i, error));
    return self.builder.status;
}
