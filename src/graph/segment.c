#include "graph/segment.h"

#include "graph/specialize.h"

/* What is known of one value of the specialized graph. */
typedef struct place {
    int32_t home;     /* its register, less the number of results if it is pending */
    tg_value in_rest; /* its value in the rest of the graph */
    int32_t port;     /* its index among the inputs of the rest */
} place;

typedef struct cutter {
    tg_graph *graph;
    tg_segment *segment;
    place *places;
    size_t result_capacity;
    tg_graph *rest;
    tg_value *rest_sources; /* of its inputs */
} cutter;

static tg_status add_result(cutter *self, tg_graph_port port, int32_t output, int32_t variable, int32_t *home,
                            tg_error *error)
{
    tg_segment *segment = self->segment;
    tg_segment_result *results = tg_region_grow(self->graph->scratch, segment->results, segment->result_count,
                                                &self->result_capacity, sizeof *results);
    TG_ALLOCATED(results);
    segment->results = results;
    results[segment->result_count] = (tg_segment_result){self->graph->values[port.value].info, output, variable};
    *home = segment->first_result + (int32_t)segment->result_count++;
    return tg_graph_append_port(self->graph, true, port, error);
}

/* Makes sure that a value will be in a register. */
static tg_status require(cutter *self, tg_value value, tg_error *error)
{
    const tg_graph_value *source = &self->graph->values[value];
    if (source->pending || self->places[value].home != TG_NO_REGISTER)
        return TG_OK;
    const tg_graph_port port = {.name = source->name ? source->name : "", .value = value};
    return add_result(self, port, -1, -1, &self->places[value].home, error);
}

static bool is_bound(const tg_graph *graph, const tg_node *node, const tg_loop_form *form, int32_t input)
{
    return tg_loop_keeps(form, input) && graph->values[node->inputs[input]].data;
}

/* A part of a loop, with its constant inputs made constants of its own, so that they fold and pack as weights. */
static tg_status bind_constants(tg_graph *graph, const tg_node *node, const tg_loop_form *form, const tg_graph **part,
                                tg_error *error)
{
    tg_graph *bound = tg_region_copy(graph->region, *part, sizeof *bound);
    TG_ALLOCATED(bound);
    bound->values = tg_region_copy(graph->region, bound->values, bound->value_count * sizeof *bound->values);
    TG_ALLOCATED(bound->values);
    for (int32_t i = 0; i < node->input_count; i++)
        if (is_bound(graph, node, form, i))
            bound->values[bound->inputs[i].value] = graph->values[node->inputs[i]];
    *part = bound;
    return TG_OK;
}

static tg_status drop_kept_outputs(tg_region *region, tg_segment_loop *loop, tg_error *error)
{
    const tg_loop_form *form = &loop->form;
    tg_graph *body = (tg_graph *)form->body; /* the loop's own copy */
    tg_graph_port *outputs = TG_NEW(region, tg_graph_port, body->output_count);
    TG_ALLOCATED(outputs);
    size_t count = 0;
    for (int32_t i = 0; i < (int32_t)body->output_count; i++) {
        const int32_t carried = i - form->counted;
        if (carried < 0 || carried >= form->carried || !loop->kept[form->first_carried + carried])
            outputs[count++] = body->outputs[i];
    }
    body->outputs = outputs;
    body->output_count = count;
    return TG_OK;
}

static tg_status add_loop(cutter *self, const tg_node *node, tg_error *error)
{
    tg_graph *graph = self->graph;
    int32_t *inputs = TG_NEW(graph->region, int32_t, (size_t)node->input_count);
    const tg_loop_form form = tg_loop_form_of(node);
    tg_tensor_info *rows = TG_NEW(graph->region, tg_tensor_info, (size_t)form.results);
    bool *kept = TG_NEW(graph->region, bool, (size_t)node->input_count);
    TG_ALLOCATED(inputs && rows && kept);
    tg_segment_loop *loop = &self->segment->loops[self->segment->loop_count++];
    *loop = (tg_segment_loop){*node, form, kept, inputs, rows, self->segment->register_count};
    TG_TRY(bind_constants(graph, node, &form, &loop->form.body, error));
    if (form.test)
        TG_TRY(bind_constants(graph, node, &form, &loop->form.test, error));

    for (int32_t i = 0; i < node->input_count; i++) {
        kept[i] = tg_loop_keeps(&form, i);
        inputs[i] = TG_NO_REGISTER;
        if (node->inputs[i] == TG_NO_VALUE || is_bound(graph, node, &form, i))
            continue;
        TG_TRY(require(self, node->inputs[i], error));
        inputs[i] = self->places[node->inputs[i]].home;
    }
    for (int32_t i = 0; i < node->output_count; i++)
        self->places[node->outputs[i]].home = self->segment->register_count++;
    for (int32_t i = 0; i < form.results; i++)
        rows[i] = tg_presumed_row(&form, i, &graph->values[node->outputs[form.carried + i]].info);
    return drop_kept_outputs(graph->region, loop, error);
}

static tg_status copy_to_rest(cutter *self, tg_value value, tg_error *error)
{
    tg_graph_value copy = self->graph->values[value];
    copy.pending = false;
    copy.producer = -1;
    return tg_graph_append_value(self->rest, &copy, &self->places[value].in_rest, error);
}

/* What the rest reads and does not make itself is a constant or an input of it. */
static tg_status pass_to_rest(cutter *self, tg_value *value, bool by_value, tg_error *error)
{
    tg_graph *rest = self->rest;
    place *at = &self->places[*value];
    if (at->in_rest == TG_NO_VALUE) {
        TG_TRY(copy_to_rest(self, *value, error));
        const tg_graph_value *copy = &rest->values[at->in_rest];
        if (!copy->data) {
            at->port = (int32_t)rest->input_count;
            self->rest_sources[at->port] = *value;
            TG_TRY(require(self, *value, error));
            TG_TRY(tg_graph_append_port(rest, false, (tg_graph_port){.name = copy->name, .value = at->in_rest}, error));
        }
    }
    if (by_value && at->port >= 0)
        rest->inputs[at->port].by_value = true;
    *value = at->in_rest;
    return TG_OK;
}

static tg_status add_to_rest(cutter *self, tg_node *node, tg_error *error)
{
    if (!self->rest)
        TG_TRY(tg_graph_create_in(self->graph->region, &self->rest, error));
    for (int32_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] != TG_NO_VALUE)
            TG_TRY(pass_to_rest(self, &node->inputs[i], tg_node_needs_value(node, i), error));
    for (int32_t i = 0; i < node->output_count; i++) {
        TG_TRY(copy_to_rest(self, node->outputs[i], error));
        node->outputs[i] = self->places[node->outputs[i]].in_rest;
    }
    return tg_graph_append_node(self->rest, node, error);
}

static tg_status add_outputs(cutter *self, const tg_graph_port *ports, size_t count, int32_t *homes, tg_error *error)
{
    for (size_t i = 0; i < count; i++) {
        tg_graph_port port = ports[i];
        place *at = &self->places[port.value];
        homes[i] = at->home;
        if (at->home != TG_NO_REGISTER &&
            (self->graph->values[port.value].pending || at->home < self->segment->first_result))
            continue;
        if (!self->graph->values[port.value].pending) {
            TG_TRY(add_result(self, port, (int32_t)i, -1, &homes[i], error));
            continue;
        }
        port.value = at->in_rest;
        homes[i] = at->home = self->segment->register_count++;
        TG_TRY(tg_graph_append_port(self->rest, true, port, error));
    }
    return TG_OK;
}

static tg_status add_state(cutter *self, tg_error *error)
{
    const tg_specializer *specializer = self->graph->specializer;
    for (size_t i = 0; i < specializer->variable_count; i++) {
        const tg_graph_port port = {.name = specializer->variables[i].name, .value = specializer->state[i].now};
        if (port.value != specializer->state[i].before)
            TG_TRY(add_result(self, port, -1, (int32_t)i, &(int32_t){0}, error));
    }
    return TG_OK;
}

/* Registers of pending values were numbered before the results were all known, and come after them. */
static tg_status number_registers(cutter *self, const tg_graph_port *ports, size_t count, int32_t *outputs,
                                  tg_error *error)
{
    tg_segment *segment = self->segment;
    const tg_graph_value *values = self->graph->values;
    const int32_t shift = segment->first_result + (int32_t)segment->result_count;
    const size_t input_count = self->rest ? self->rest->input_count : 0;
    int32_t *inputs = TG_NEW(self->graph->region, int32_t, input_count);
    segment->results =
        tg_region_copy(self->graph->region, segment->results, segment->result_count * sizeof *segment->results);
    TG_ALLOCATED(inputs && segment->results);
    for (size_t i = 0; i < input_count; i++)
        inputs[i] = self->places[self->rest_sources[i]].home + (values[self->rest_sources[i]].pending ? shift : 0);
    for (size_t i = 0; i < count; i++)
        outputs[i] += values[ports[i].value].pending ? shift : 0;
    for (size_t i = 0; i < segment->loop_count; i++)
        segment->loops[i].first_output += shift;
    segment->first_rest_output += shift;
    segment->register_count += shift;
    segment->rest = self->rest;
    segment->rest_inputs = inputs;
    segment->outputs = outputs;
    return TG_OK;
}

tg_status tg_segment_cut(tg_graph *graph, bool outermost, tg_segment *segment, tg_error *error)
{
    const tg_specializer *specializer = graph->specializer;
    size_t loop_count = 0;
    for (size_t i = 0; i < specializer->waiting_count; i++)
        loop_count += specializer->waiting[i].runnable;
    *segment = (tg_segment){.loops = TG_NEW(graph->region, tg_segment_loop, loop_count),
                            .first_result = (int32_t)graph->input_count};
    cutter self = {graph, segment, TG_NEW(graph->scratch, place, graph->value_count),
                   .rest_sources =
                       TG_NEW(graph->scratch, tg_value, specializer->waiting_count ? graph->value_count : 0)};
    int32_t *outputs = TG_NEW(graph->region, int32_t, graph->output_count);
    TG_ALLOCATED(segment->loops && self.places && self.rest_sources && outputs);
    for (size_t i = 0; i < graph->value_count; i++)
        self.places[i] = (place){TG_NO_REGISTER, TG_NO_VALUE, -1};
    for (size_t i = 0; !outermost && i < graph->input_count - specializer->variable_count; i++)
        if (!graph->values[graph->inputs[i].value].data)
            self.places[graph->inputs[i].value].home = (int32_t)i;

    const tg_graph_port *ports = graph->outputs;
    const size_t count = graph->output_count;
    graph->outputs = NULL;
    graph->output_count = graph->output_capacity = 0;
    for (size_t i = 0; i < specializer->waiting_count; i++) {
        tg_node *node = &specializer->waiting[i].node;
        TG_TRY(specializer->waiting[i].runnable ? add_loop(&self, node, error) : add_to_rest(&self, node, error));
    }
    segment->first_rest_output = segment->register_count;
    TG_TRY(add_outputs(&self, ports, count, outputs, error));
    TG_TRY(add_state(&self, error));
    return number_registers(&self, ports, count, outputs, error);
}
