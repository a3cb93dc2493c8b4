/* Rewrites of a specialized graph. Every value is described, constants have `data`, and no node is dead.
 *
 * A pass is shown each node in turn, and looks backwards from it for the pattern that ends there. It may
 *  - leave the node alone;
 *  - change its parameters or, with tg_set_input, its inputs, in a way that keeps its results; or
 *  - set every one of `replacements`, which arrive as TG_NO_VALUE, to a value with the description of that output.
 *    The node then goes, and so does all that only it used.
 * What a pass adds with tg_graph_add and tg_graph_constant comes before the node, is described at once and folds at
 * once; so new weights are best made by adding the operators that compute them. Adding moves `graph->values`. */
#ifndef TG_GRAPH_PASSES_PASSES_H
#define TG_GRAPH_PASSES_PASSES_H

#include "graph/graph.h"

typedef tg_status tg_pass(tg_graph *graph, tg_node *node, tg_value *replacements, tg_error *error);

/* The passes. passes.c lists the order in which they run. */
tg_pass tg_fuse_layer_norm, tg_fuse_group_norm, tg_fuse_upsampling, tg_fuse_dilation, tg_fuse_padding;
tg_pass tg_fuse_scale_and_shift, tg_fuse_activation;
tg_pass tg_fuse_softmax, tg_fuse_attention, tg_fuse_gates, tg_fuse_atan2;
tg_pass tg_forward_slices, tg_shrink_constants, tg_narrow_pointwise, tg_average_early, tg_count_rows, tg_batch_rows;

/* The one pass that takes the graph as a whole. It comes last. */
tg_status tg_prune_channels(tg_graph *graph, tg_error *error);

/* Runs them all. */
tg_status tg_run_passes(tg_graph *graph, tg_error *error);

/* Drops the nodes that no output depends on, and counts the uses of each value. */
void tg_remove_dead_nodes(tg_graph *graph);
/* Whether any output of a node has a use. */
bool tg_node_is_used(const tg_graph *graph, const tg_node *node);

/* An input of a node; TG_NO_VALUE if it is absent. */
static inline tg_value tg_input_of(const tg_node *node, int32_t index)
{
    return index < node->input_count ? node->inputs[index] : TG_NO_VALUE;
}

/* These three take TG_NO_VALUE, and give NULL for it. */

/* The dense data of a constant; else NULL. */
const void *tg_constant_data(const tg_graph *graph, tg_value value);
/* The node that makes a value, if it is of this kind or `kind` is TG_NO_OP; else NULL. */
const tg_node *tg_producer(const tg_graph *graph, tg_value value, tg_op_kind kind);
/* Likewise, but only if the value has one use, so that merging the node into its reader repeats no work. */
const tg_node *tg_sole_producer(const tg_graph *graph, tg_value value, tg_op_kind kind);

/* Changes an input that the node has. */
void tg_set_input(tg_graph *graph, tg_node *node, int32_t index, tg_value value);

/* Adds an operator with one output. `declared` may be NULL. */
tg_status tg_add_op(tg_graph *graph, tg_op op, const tg_value *inputs, size_t input_count,
                    const tg_tensor_info *declared, tg_value *output, tg_error *error);

#endif
