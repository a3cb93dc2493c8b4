/* Specialization copies a graph for given inputs. On the way each node is described, expansions and subgraphs are
 * inlined, state becomes plain values, and all that follows from constants and shapes folds away. A node that cannot
 * be described until data has been computed is set aside, with all that depends on it. */
#ifndef TG_GRAPH_SPECIALIZE_H
#define TG_GRAPH_SPECIALIZE_H

#include "graph/graph.h"
#include "graph/key.h"
#include "prim/backend.h"

/* Constants that were derived from a model's own, such as dequantized weights. Every plan finds them at the same
 * address, so they are packed only once. When it is full, further ones belong to their plans. */
typedef struct tg_memo {
    tg_cache cache;
    int64_t size, capacity;
} tg_memo;

/* A variable while a graph is specialized. Both are TG_NO_VALUE while it has no value. */
typedef struct tg_state_slot {
    tg_value before, now;
} tg_state_slot;

typedef struct tg_waiting_node {
    tg_node node;
    bool runnable; /* a loop that needs no more than the graph's own results */
} tg_waiting_node;

typedef struct tg_specializer {
    /* Given. */
    tg_memo *memo;
    tg_key *key;           /* room to look things up in it */
    const tg_backend *cpu; /* folds constants */
    const tg_variable *variables;
    size_t variable_count;
    bool optimize;
    bool resizable;      /* whether declared shapes are ignored */
    const tg_stop *stop; /* may be NULL */

    const tg_node *current; /* being copied or rewritten */
    tg_cache notes;         /* that one pass leaves for the next */
    tg_state_slot *state;
    bool rewritten;   /* whether the pass that is running has replaced a node or changed an input */
    bool state_waits; /* once a node that touches state waits, all later ones do */
    tg_waiting_node *waiting;
    size_t waiting_count, waiting_capacity;
    int64_t folded_size, folded_work, unrolled_weight;
} tg_specializer;

/* `inputs` has a tensor for each input of `source` that is not a constant, and then one for each variable, whose
 * `info` is NULL if it has no value. The new graph has the same inputs, variables included, and the same outputs. */
tg_status tg_specialize(tg_specializer *specializer, const tg_graph *source, const tg_tensor *inputs, tg_region *region,
                        tg_region *scratch, tg_graph **graph, tg_error *error);

/* Each of these adds to a specialized graph, and stores the values that stand for the outputs. */

/* Any node. Its inputs are values of `graph`. `declared` may be overwritten. */
tg_status tg_specialize_node(tg_graph *graph, const tg_node *node, tg_tensor_info *declared, tg_value *outputs,
                             tg_error *error);
/* All of a subgraph. */
tg_status tg_inline_graph(tg_graph *graph, const tg_graph *source, const tg_value *inputs, tg_value *outputs,
                          tg_error *error);
/* A loop: unrolled if it can be, and else set aside. A while loop may have results here, as tg_loop has. */
tg_status tg_specialize_loop(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared, tg_value *outputs,
                             tg_error *error);
/* Likewise for a while loop, with the lists that it fills in taken out of its turns. */
tg_status tg_specialize_list_loop(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared,
                                  tg_value *outputs, tg_error *error);
/* A loop as straight-line code. It adds nothing if the turns depend on data or are too many. */
tg_status tg_unroll(tg_graph *graph, const tg_node *node, const tg_tensor_info *declared, tg_value *outputs,
                    bool *unrolled, tg_error *error);

/* Gives data to the outputs of a described node, if they follow from constants and are worth storing. */
tg_status tg_fold(tg_graph *graph, const tg_node *node, const tg_op_call *call, bool *folded, tg_error *error);

/* Replaces a constant's data by a copy that lasts as long as the model if it can, and else as long as the plan. */
tg_status tg_keep_literal(tg_graph *graph, tg_graph_value *constant, tg_error *error);

/* A node as its operator sees it. */
typedef struct tg_node_call {
    tg_op_call call;
    tg_tensor_info inputs[4]; /* room for most nodes */
    const void *values[4];
} tg_node_call;

tg_status tg_node_call_init(tg_node_call *call, const tg_graph *graph, const tg_node *node, tg_error *error);

#endif
