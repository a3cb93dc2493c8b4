/* From a specialized graph to a program. */
#ifndef TG_GRAPH_LOWER_H
#define TG_GRAPH_LOWER_H

#include "graph/graph.h"

typedef struct tg_lower_options {
    /* For each slot; NULL means dense. The graph's inputs take the first slots and its outputs the next. A last slot
     * is for one byte that nobody reads. */
    const int64_t *const *strides;
    bool materialize; /* store each node's results densely, instead of leaving views */
    tg_observer observer;
} tg_lower_options;

/* Adds the graph's nodes to an empty program, whose region must be the graph's. */
tg_status tg_lower_graph(const tg_graph *graph, const tg_lower_options *options, tg_program *program, tg_error *error);

/* A tensor with the given strides, or dense for NULL, in a buffer that starts at its lowest address. */
tg_view tg_slot_view(const tg_tensor_info *info, const int64_t *strides);

#endif
