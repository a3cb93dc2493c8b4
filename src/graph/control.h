/* The nodes of tegula/ops/control.h. */
#ifndef TG_GRAPH_CONTROL_H
#define TG_GRAPH_CONTROL_H

#include "graph/graph.h"

static inline bool tg_is_control(tg_op_kind kind)
{
    return kind >= TG_OP_IF && kind <= TG_OP_CUSTOM;
}

extern const tg_op_def tg_custom_def;

/* As tg_op_resolve. */
tg_status tg_control_resolve(tg_op op, const tg_op_def **def, tg_op_params *params, tg_error *error);

/* Checks a node against its subgraphs, settles an `output_count` of 0, and moves what its parameters point to into
 * the graph's region. */
tg_status tg_control_adopt(tg_graph *graph, tg_node *node, tg_error *error);

/* What any node brings to its graph, by the names of tg_graph's fields. */
typedef struct tg_node_reach {
    int64_t weight;
    int32_t nesting;
    bool stateful;
} tg_node_reach;

tg_node_reach tg_node_reach_of(const tg_node *node);

/* The three kinds of loop as one. Input i of the node belongs to input i of the body, and of the test. */
typedef struct tg_loop_form {
    const tg_graph *test; /* of a while loop; else NULL */
    const tg_graph *body;
    bool counted; /* whether the turns and the conditions of tg_loop come first */
    int32_t first_carried, first_scanned, first_fixed, input_count; /* among the inputs */
    int32_t carried, results;                                       /* the node's outputs */
} tg_loop_form;

enum { TG_LOOP_TURNS, TG_LOOP_CONDITION };

tg_loop_form tg_loop_form_of(const tg_node *node);

/* Whether an input is the same in every turn: fixed, or carried but handed on untouched, as TFLite does weights. */
bool tg_loop_keeps(const tg_loop_form *form, int32_t input);

/* The rules that a loop keeps whether it is unrolled or run. */

tg_status tg_read_condition(const tg_tensor_info *info, const void *data, bool *holds, tg_error *error);
tg_status tg_read_turns(const tg_tensor_info *info, const void *data, int64_t *turns, tg_error *error);
/* Describes one row of a scanned input, and checks its `rows` against those so far, which start as -1. */
tg_status tg_scanned_row(const tg_tensor_info *info, int64_t *rows, tg_tensor_info *row, tg_error *error);
/* Describes `turns` results like `row`, stacked. */
tg_status tg_stacked_rows(const tg_tensor_info *row, int64_t turns, tg_tensor_info *stacked, tg_error *error);
/* The row to stack for a loop that makes no turn, as far as the body and the node have `declared` it. */
tg_tensor_info tg_presumed_row(const tg_loop_form *form, int32_t result, const tg_tensor_info *declared);

#endif
