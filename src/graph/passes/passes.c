/* The driver. A pass rebuilds the list of nodes from the first to the last, so that what it adds lands in order. */
#include "graph/passes/passes.h"

#include "graph/specialize.h"

static tg_pass *const passes[] = {
    tg_forward_slices,  tg_shrink_constants,
    tg_fuse_layer_norm, /* before its last steps can be taken for anything else */
    tg_fuse_group_norm, tg_fuse_gates,
    tg_fuse_atan2,      tg_fuse_softmax,
    tg_fuse_attention,  tg_fuse_upsampling,
    tg_fuse_dilation, /* which brings a convolution next to the pad before it, and the bias and activation after it */
    tg_fuse_padding,    tg_fuse_scale_and_shift,
    tg_fuse_activation, tg_narrow_pointwise, /* these move products, once those have taken in all that they can */
    tg_average_early,   tg_count_rows,
    tg_batch_rows,      NULL,
};

const void *tg_constant_data(const tg_graph *graph, tg_value value)
{
    return value == TG_NO_VALUE ? NULL : graph->values[value].data;
}

const tg_node *tg_producer(const tg_graph *graph, tg_value value, tg_op_kind kind)
{
    if (value == TG_NO_VALUE || graph->values[value].producer < 0)
        return NULL;
    const tg_node *node = &graph->nodes[graph->values[value].producer];
    return node->def && (kind == TG_NO_OP || tg_kind_of(node) == kind) ? node : NULL;
}

const tg_node *tg_sole_producer(const tg_graph *graph, tg_value value, tg_op_kind kind)
{
    return value != TG_NO_VALUE && graph->values[value].uses == 1 ? tg_producer(graph, value, kind) : NULL;
}

/* Takes the uses that a node makes off the counts, and with them those of the nodes that it alone kept alive. It goes
 * no deeper than patterns do: a count that stays too high only hides a chance until the pass is over. */
static void forget_uses(tg_graph *graph, const tg_node *node, int32_t depth) /* NOLINT(misc-no-recursion) */
{
    for (int32_t i = 0; i < node->input_count; i++) {
        if (node->inputs[i] == TG_NO_VALUE)
            continue;
        tg_graph_value *input = &graph->values[node->inputs[i]];
        if (--input->uses > 0 || input->producer < 0 || depth == 0)
            continue;
        tg_node *producer = &graph->nodes[input->producer];
        if (producer->def && !tg_node_is_used(graph, producer)) {
            producer->def = NULL;
            forget_uses(graph, producer, depth - 1);
        }
    }
}

void tg_set_input(tg_graph *graph, tg_node *node, int32_t index, tg_value value)
{
    if (value != TG_NO_VALUE)
        graph->values[value].uses++;
    if (node->inputs[index] != TG_NO_VALUE)
        graph->values[node->inputs[index]].uses--;
    node->inputs[index] = value;
    graph->specializer->rewritten = true;
}

tg_status tg_add_op(tg_graph *graph, tg_op op, const tg_value *inputs, size_t input_count,
                    const tg_tensor_info *declared, tg_value *output, tg_error *error)
{
    const tg_node_info node = {.op = op, .inputs = inputs, .input_count = input_count, .outputs = declared};
    return tg_graph_add(graph, &node, output, error);
}

typedef struct sweep {
    tg_graph *graph;
    tg_pass *pass;
    tg_value *successors; /* what has replaced each value that was there at the start, or TG_NO_VALUE */
    size_t successor_capacity;
    tg_value *replacements;
    tg_node *spare; /* the list before last */
    size_t spare_capacity;
} sweep;

static void follow(const sweep *self, tg_value *value)
{
    if (*value != TG_NO_VALUE && self->successors[*value] != TG_NO_VALUE)
        *value = self->successors[*value];
}

/* Appends a node whose uses have been counted. */
static tg_status keep(tg_graph *graph, const tg_node *node, tg_error *error)
{
    if (graph->node_count == graph->node_capacity) {
        tg_node *nodes =
            tg_region_grow(graph->scratch, graph->nodes, graph->node_count, &graph->node_capacity, sizeof *nodes);
        TG_ALLOCATED(nodes);
        graph->nodes = nodes;
    }
    for (int32_t i = 0; i < node->output_count; i++)
        graph->values[node->outputs[i]].producer = (int32_t)graph->node_count;
    graph->nodes[graph->node_count++] = *node;
    return TG_OK;
}

static tg_status visit(sweep *self, tg_node *node, tg_error *error)
{
    enum { DEEPEST_PATTERN = 32 };
    tg_graph *graph = self->graph;
    for (int32_t i = 0; i < node->input_count; i++)
        follow(self, &node->inputs[i]);
    for (int32_t i = 0; i < node->output_count; i++)
        self->replacements[i] = TG_NO_VALUE;
    graph->specializer->current = node;
    TG_TRY(self->pass(graph, node, self->replacements, error));

    if (self->replacements[0] == TG_NO_VALUE)
        return keep(graph, node, error);
    graph->specializer->rewritten = true;
    for (int32_t i = 0; i < node->output_count; i++) {
        tg_graph_value *old = &graph->values[node->outputs[i]], *replacement = &graph->values[self->replacements[i]];
        self->successors[node->outputs[i]] = self->replacements[i];
        replacement->uses += old->uses;
        if (!replacement->name)
            replacement->name = old->name;
    }
    forget_uses(graph, node, DEEPEST_PATTERN);
    return TG_OK;
}

static tg_status begin_sweep(sweep *self, tg_error *error)
{
    tg_graph *graph = self->graph;
    if (!self->successors || self->successor_capacity < graph->value_count) {
        self->successor_capacity = 2 * graph->value_count;
        self->successors = tg_region_data(graph->scratch, self->successor_capacity * sizeof(tg_value));
        self->replacements = tg_region_data(graph->scratch, self->successor_capacity * sizeof(tg_value));
        TG_ALLOCATED(self->successors && self->replacements);
    }
    for (size_t i = 0; i < graph->value_count; i++)
        self->successors[i] = TG_NO_VALUE;
    return TG_OK;
}

static tg_status run_pass(sweep *self, tg_error *error)
{
    tg_graph *graph = self->graph;
    TG_TRY(begin_sweep(self, error));
    tg_node *nodes = graph->nodes;
    const size_t count = graph->node_count, capacity = graph->node_capacity;
    graph->nodes = self->spare;
    graph->node_capacity = self->spare_capacity;
    graph->node_count = 0;
    graph->specializer->rewritten = false;
    for (size_t i = 0; i < count; i++)
        TG_TRY(tg_node_blame(&nodes[i], visit(self, &nodes[i], error), error));
    for (size_t i = 0; i < graph->output_count; i++)
        follow(self, &graph->outputs[i].value);
    self->spare = nodes;
    self->spare_capacity = capacity;
    if (graph->specializer->rewritten || graph->node_count != count)
        tg_remove_dead_nodes(graph);
    return TG_OK;
}

tg_status tg_run_passes(tg_graph *graph, tg_error *error)
{
    tg_remove_dead_nodes(graph);
    graph->specializer->notes = (tg_cache){.region = graph->scratch};
    sweep self = {.graph = graph};
    for (tg_pass *const *pass = passes; *pass; pass++) {
        self.pass = *pass;
        TG_TRY(run_pass(&self, error));
    }
    return tg_prune_channels(graph, error);
}
