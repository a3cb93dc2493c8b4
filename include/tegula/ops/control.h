/* Branches, loops, state and the caller's own operators. They exist only in graphs, so tg_op_validate does not know
 * them. A subgraph reads nothing but its own inputs, which may be left undescribed; it must be complete when its node
 * is added, and the graph takes a copy. A condition is a BOOL tensor of one element. */
#ifndef TEGULA_OPS_CONTROL_H
#define TEGULA_OPS_CONTROL_H

#include <tegula/graph.h>

/* The parameters of tg_call. */
typedef struct tg_call_params {
    const tg_graph *body;
} tg_call_params;

/* Runs `body` once on the node's inputs. */
static inline tg_op tg_call(const tg_call_params *params)
{
    return tg_op_of(TG_OP_CALL, params, sizeof *params);
}

/* The parameters of tg_if. */
typedef struct tg_if_params {
    const tg_graph *then_branch, *else_branch;
} tg_if_params;

/* Inputs: a condition, then the arguments, which both branches take. Outputs: those of the branch that ran. */
static inline tg_op tg_if(const tg_if_params *params)
{
    return tg_op_of(TG_OP_IF, params, sizeof *params);
}

/* The parameters of tg_while. */
typedef struct tg_while_params {
    const tg_graph *condition, *body;
} tg_while_params;

/* Replaces its inputs by body(inputs) for as long as condition(inputs) holds. Their shapes may change on the way. */
static inline tg_op tg_while(const tg_while_params *params)
{
    return tg_op_of(TG_OP_WHILE, params, sizeof *params);
}

/* The parameters of tg_loop and tg_scan. */
typedef struct tg_loop_params {
    const tg_graph *body;
    int32_t carried; /* how many values each turn hands to the next */
    int32_t scanned; /* how many inputs are taken a row at a time, along their first axis */
} tg_loop_params;

/* Inputs:       most turns (an integer, optional), condition (optional), carried..., scanned..., fixed...
 * Body inputs:  turn (S64, rank 0), condition,                           carried..., rows...,    fixed...
 * Body outputs: condition, carried..., results...
 * Outputs:                 carried..., each result of every turn, stacked along a new first axis
 * The body's condition counts only if the node has one. */
static inline tg_op tg_loop(const tg_loop_params *params)
{
    return tg_op_of(TG_OP_LOOP, params, sizeof *params);
}

/* tg_loop without the turns and the conditions: one turn for each row of the scanned inputs. */
static inline tg_op tg_scan(const tg_loop_params *params)
{
    return tg_op_of(TG_OP_SCAN, params, sizeof *params);
}

/* The parameters of tg_read_state and tg_write_state. */
typedef struct tg_state_params {
    int32_t variable; /* from tg_graph_variable; a subgraph uses the numbers of the outermost graph */
} tg_state_params;

/* No inputs. Gives what was last written to a variable, in the order of the nodes, in this run or an earlier one. */
static inline tg_op tg_read_state(const tg_state_params *params)
{
    return tg_op_of(TG_OP_READ_STATE, params, sizeof *params);
}

/* Stores its one input in a variable, whose shape may change. It has no outputs. */
static inline tg_op tg_write_state(const tg_state_params *params)
{
    return tg_op_of(TG_OP_WRITE_STATE, params, sizeof *params);
}

/* One use of a custom operator. An absent input has an empty description. */
typedef struct tg_custom_call {
    void *user;          /* the operator's own */
    const void *options; /* the node's bytes, as the file has them; in TFLite usually a FlexBuffer */
    size_t options_size;
    const tg_tensor_info *inputs;
    size_t input_count, output_count;
} tg_custom_call;

/* An operator of the caller's. It runs on the CPU, on any of the context's threads, and for several sessions at once.
 * A function that fails returns its status and writes `error->message`. */
typedef struct tg_custom_op {
    const char *name;
    /* Fills in each output's type and whole shape. They arrive as the model declares them. */
    tg_status (*describe)(const tg_custom_call *call, tg_tensor_info *outputs, tg_error *error);
    /* Computes dense outputs, described by `infos`, from dense inputs. */
    tg_status (*run)(const tg_custom_call *call, const void *const *inputs, const tg_tensor_info *infos,
                     void *const *outputs, tg_error *error);
    void *user;
} tg_custom_op;

/* The parameters of tg_custom. */
typedef struct tg_custom_params {
    tg_custom_op op;
    const void *options;
    size_t options_size;
} tg_custom_params;

/* A custom operator as a node. For those in files, see tg_model_options. */
static inline tg_op tg_custom(const tg_custom_params *params)
{
    return tg_op_of(TG_OP_CUSTOM, params, sizeof *params);
}

#endif
