/* The graph's insides, for readers, passes and the runtime. */
#ifndef TG_GRAPH_GRAPH_H
#define TG_GRAPH_GRAPH_H

#include "ops/op.h"

typedef struct tg_graph_value {
    const char *name;    /* may be NULL */
    tg_tensor_info info; /* as declared, and complete once the graph is specialized */
    const void *data;    /* of a constant: dense and aligned to its elements */
    bool lasting;        /* whether `data` lives as long as the model */
    int32_t producer;    /* a node, or -1 */
} tg_graph_value;

typedef struct tg_node {
    const tg_op_def *def; /* NULL once a pass has removed it */
    void *params;         /* complete */
    const char *name;
    int32_t origin; /* its number in the file or among the calls, for messages */
    tg_value *inputs, *outputs;
    int32_t input_count, output_count;
} tg_node;

typedef struct tg_graph_port {
    const char *name;
    tg_value value;
} tg_graph_port;

/* Each node comes after the nodes that it reads from. */
struct tg_graph {
    tg_region *region;
    tg_graph_value *values;
    tg_node *nodes;
    tg_graph_port *inputs, *outputs;
    size_t value_count, node_count, input_count, output_count;
    size_t value_capacity, node_capacity, input_capacity, output_capacity;
};

/* An empty graph in another's region, such as the body of a loop. */
tg_status tg_graph_create_in(tg_region *region, tg_graph **graph, tg_error *error);

/* Adds a constant whose data and per-channel arrays stay where they are. Misaligned data is copied. */
tg_status tg_graph_borrow_constant(tg_graph *graph, const tg_tensor_info *info, const void *data, tg_value *value,
                                   tg_error *error);

/* A node that turns into ordinary nodes when the graph is specialized, for an operator of a file format whose
 * translation needs shapes or values. `expand` is handed the specialized graph, in which every value that it is given
 * or adds is described at once and constants fold at once, and returns the values that stand for its outputs. */
typedef struct tg_expansion {
    tg_status (*expand)(const void *source, tg_graph *graph, const tg_value *inputs, tg_value *outputs,
                        tg_error *error);
    const void *source;        /* lives as long as the graph */
    const char *operator_name; /* for messages */
    uint64_t value_inputs;     /* as in tg_op_def */
} tg_expansion;

/* Like tg_graph_add, with `expansion` in place of `node->op`. */
tg_status tg_graph_add_expansion(tg_graph *graph, const tg_expansion *expansion, const tg_node_info *node,
                                 tg_value *outputs, tg_error *error);

#endif
