/* The graph's insides, for readers, passes and the runtime. */
#ifndef TG_GRAPH_GRAPH_H
#define TG_GRAPH_GRAPH_H

#include "ops/op.h"

/* The limits that docs/limits.md states. */
enum {
    TG_MAX_NODES = 1 << 20,  /* in one graph, also once its calls are inlined */
    TG_MAX_VALUES = 1 << 22, /* likewise */
    TG_MAX_NESTING = 32,     /* of subgraphs */
};

typedef struct tg_graph_value {
    const char *name;    /* may be NULL */
    tg_tensor_info info; /* as declared, and complete once the graph is specialized */
    const void *data;    /* of a constant: dense and aligned to its elements */
    bool lasting;        /* whether `data` lives as long as the model */
    bool pending;        /* in a specialized graph: it waits for data, and `info` is only as declared */
    int32_t producer;    /* a node, or -1 */
    int32_t uses;        /* while passes run: by inputs of nodes and by outputs of the graph */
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
    const int64_t *default_shape; /* these three are for a reader to set: see tg_port */
    const char *const *size_names;
    int32_t index;
} tg_graph_port;

/* State that a session keeps. */
typedef struct tg_variable {
    const char *name;
    tg_tensor_info info; /* of its initial value; it has none if this is empty or open */
    const void *initial; /* NULL means real zeros */
} tg_variable;

/* Each node comes after the nodes that it reads from. */
struct tg_graph {
    tg_region *region;  /* lasts as long as anything that is made of the graph */
    tg_region *scratch; /* lasts as long as the graph itself, which for a specialized one is until it is lowered */
    tg_graph_value *values;
    tg_node *nodes;
    tg_graph_port *inputs, *outputs;
    tg_variable *variables; /* only those of a model's main graph count */
    size_t value_count, node_count, input_count, output_count, variable_count;
    size_t value_capacity, node_capacity, input_capacity, output_capacity, variable_capacity;
    int32_t origin;  /* for a reader to set: the number that later nodes get; -1 numbers them in turn */
    int32_t nesting; /* the depth of its subgraphs */
    struct tg_specializer *specializer; /* set if it is specialized */
};

/* An empty graph in another's region, such as the body of a loop. Nodes share the subgraphs of their own region
 * instead of copying them. */
tg_status tg_graph_create_in(tg_region *region, tg_graph **graph, tg_error *error);

/* Adds a constant whose data and per-channel arrays stay where they are. Misaligned data is copied. */
tg_status tg_graph_borrow_constant(tg_graph *graph, const tg_tensor_info *info, const void *data, tg_value *value,
                                   tg_error *error);

/* A node that turns into ordinary nodes when the graph is specialized, for an operator of a file format whose
 * translation needs shapes or values. `expand` is handed the specialized graph, in which every value that it is given
 * or adds is described at once and constants fold at once, and returns the values that stand for its outputs.
 * The exception: a node whose value input is not constant has pending outputs, and so has all that reads them; they
 * may be passed on but not looked at. An expansion does not read or write state. */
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
