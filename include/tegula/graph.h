/* Graphs of operators, built by calls or loaded from a file. One thread builds a graph at a time. */
#ifndef TEGULA_GRAPH_H
#define TEGULA_GRAPH_H

#include <tegula/op.h>

typedef struct tg_graph tg_graph;

/* A tensor in a graph. */
typedef int32_t tg_value;

/* Stands for an optional input that is absent. */
enum { TG_NO_VALUE = -1 };

/* One operator and the tensors that it reads. The graph copies all that this points to. */
typedef struct tg_node_info {
    tg_op op;
    const char *name; /* for messages and profiles; may be NULL */
    const tg_value *inputs;
    size_t input_count;
    const tg_tensor_info *outputs; /* what is declared of each, as for tg_op_validate; NULL leaves all empty */
    size_t output_count;           /* 0 means 1, unless the operator or its subgraph has none */
} tg_node_info;

/* Makes an empty graph. `allocator` may be NULL. */
TG_API tg_status tg_graph_create(const tg_allocator *allocator, tg_graph **graph, tg_error *error);

/* Lets go of a graph. Models made from it stay valid. Accepts NULL. */
TG_API void tg_graph_destroy(tg_graph *graph);

/* Adds the next input. Sizes of TG_ANY_SIZE are chosen by each run. */
TG_API tg_status tg_graph_input(tg_graph *graph, const char *name, const tg_tensor_info *info, tg_value *value,
                                tg_error *error);

/* Adds a constant, with a copy of the dense `data`. */
TG_API tg_status tg_graph_constant(tg_graph *graph, const tg_tensor_info *info, const void *data, tg_value *value,
                                   tg_error *error);

/* Adds a variable, which each session keeps from run to run: see tg_read_state. It starts as a copy of the dense
 * `initial`, or as real zeros if that is NULL. With an open shape it has no value until it is written. */
TG_API tg_status tg_graph_variable(tg_graph *graph, const char *name, const tg_tensor_info *info, const void *initial,
                                   int32_t *variable, tg_error *error);

/* Adds an operator, and stores the values that it makes in `outputs`. What depends on shapes is checked when a
 * model is made, or for open shapes when a run first gives them. */
TG_API tg_status tg_graph_add(tg_graph *graph, const tg_node_info *node, tg_value *outputs, tg_error *error);

/* Makes a value the next output. */
TG_API tg_status tg_graph_output(tg_graph *graph, const char *name, tg_value value, tg_error *error);

#endif
