/* The graph's insides, for readers, passes and the runtime. */
#ifndef TG_GRAPH_GRAPH_H
#define TG_GRAPH_GRAPH_H

#include "ops/op.h"

/* The limits that docs/limits.md states. */
enum {
    TG_MAX_NODES = 1 << 20,  /* in one graph, also once its calls are inlined */
    TG_MAX_VALUES = 1 << 22, /* likewise */
    TG_MAX_VARIABLES = 1 << 14,
    TG_MAX_SEGMENTS = 512, /* that each wait for data from the one before */
    TG_MAX_NESTING = 32,   /* of subgraphs */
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
    const tg_tensor_info *saved;  /* what the file says of a value that is declared more loosely; or NULL */
    const int64_t *default_shape; /* these three are for a reader to set: see tg_port */
    const char *const *size_names;
    int32_t index;
    bool by_value; /* of an input: whether plans take its values as constants */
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
    int64_t weight;  /* its nodes, with those of its subgraphs */
    bool stateful;   /* whether it or a subgraph reads or writes state */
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

/* Copies a graph, with its constants and subgraphs, into a region. */
tg_status tg_graph_clone(const tg_graph *graph, tg_region *region, tg_graph **clone, tg_error *error);

/* These three append their argument unchecked, and borrow all that it points to. */
tg_status tg_graph_append_value(tg_graph *graph, const tg_graph_value *value, tg_value *index, tg_error *error);
tg_status tg_graph_append_node(tg_graph *graph, const tg_node *node, tg_error *error);
tg_status tg_graph_append_port(tg_graph *graph, bool output, tg_graph_port port, tg_error *error);

/* Gives a node copies of its parameters and of its lists of values. Outputs that are NULL get room. */
tg_status tg_node_detach(tg_node *node, tg_region *for_params, tg_region *for_values, tg_error *error);

/* The definition of every node that holds a tg_expansion, in place of parameters. */
extern const tg_op_def tg_expansion_def;

static inline tg_op_kind tg_kind_of(const tg_node *node)
{
    return node->def->info.kind;
}

const char *tg_node_operator_name(const tg_node *node);
/* Whether a node needs the values of an input before it can be described. */
bool tg_node_needs_value(const tg_node *node, int32_t input);
/* Puts the node in front of the message if `status` is a failure, and returns it. */
tg_status tg_node_blame(const tg_node *node, tg_status status, tg_error *error);

#endif
