/* A segment is as much of a graph as can be planned before more data is known, and what follows it. It runs in three
 * parts, any of which may be empty: a program, then loops, and then the rest of the graph, which is planned on first
 * use for the shapes and values that have turned up. A static graph is one program.
 *
 * The parts hand tensors on in numbered registers: first the graph's inputs, then the model's variables, then the
 * program's results, then the outputs of the loops and of the rest. */
#ifndef TG_GRAPH_SEGMENT_H
#define TG_GRAPH_SEGMENT_H

#include "graph/control.h"

enum { TG_NO_REGISTER = -1 };

/* A tensor that the program writes. */
typedef struct tg_segment_result {
    tg_tensor_info info;
    int32_t output;   /* the graph's output that it is, or -1 */
    int32_t variable; /* the variable that it becomes, or -1 */
} tg_segment_result;

typedef struct tg_segment_loop {
    tg_node node;      /* for messages */
    tg_loop_form form; /* its graphs hold the inputs that are constant throughout, which have no register */
    const bool *kept;  /* tg_loop_keeps for each input; the body has no output for these */
    const int32_t *inputs;
    const tg_tensor_info *presumed_rows; /* of each result */
    int32_t first_output;
} tg_segment_loop;

typedef struct tg_segment {
    tg_segment_result *results;
    tg_segment_loop *loops;
    size_t result_count, loop_count;
    const tg_graph *rest; /* or NULL */
    const int32_t *rest_inputs;
    int32_t first_result, first_rest_output, register_count;
    const int32_t *outputs; /* the register of each output of the graph */
} tg_segment;

/* Cuts a freshly specialized graph from its waiting nodes, and leaves it with the program's results as its outputs.
 * The inputs of an outermost graph are the caller's memory, and so are never handed on as they are. */
tg_status tg_segment_cut(tg_graph *graph, bool outermost, tg_segment *segment, tg_error *error);

#endif
