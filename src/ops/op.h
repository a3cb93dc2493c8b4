/* How an operator is defined: one function checks its arguments and describes its outputs, and one lowers it to
 * primitives. Validation, graphs and every back end all go through these two. */
#ifndef TG_OPS_OP_H
#define TG_OPS_OP_H

#include <tegula/tegula.h>

#include "base/error.h"
#include "prim/builder.h"

/* One use of an operator, on inputs whose shapes are known and whose descriptions have passed tg_info_check. */
typedef struct tg_op_call {
    tg_op_kind kind;
    const void *params; /* the whole struct, with defaults filled in */
    const tg_tensor_info *inputs;
    const void *const *values; /* each input's dense data where it is known, and else NULL; may itself be NULL */
    int32_t input_count, output_count;
} tg_op_call;

typedef struct tg_op_def {
    tg_op_info info;

    /* A bit for each input whose values, and not only its shape, decide the plan: a new shape, paddings, axes. A graph
     * calls `describe` only once it knows them, and is cut in two where they depend on data. */
    uint64_t value_inputs;

    /* Whether the outputs follow from the inputs' descriptions alone, so that they are constants of every plan. */
    bool shape_only;

    /* Checks the call and fills in each output. They arrive as declared, so that it can take a chosen type and
     * quantization from them; tg_op_describe then holds the result to the declaration. */
    tg_status (*describe)(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error);

    /* Writes the steps. Inputs have any strides and may be empty, but not all outputs are. Each output arrives with
     * its `info` alone, and leaves as a view: of a new tensor, or of an input when nothing needs to move. */
    void (*lower)(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs);
} tg_op_def;

/* The operators of one file. */
typedef struct tg_op_family {
    const tg_op_def *ops;
    size_t count;
} tg_op_family;

/* NULL for a kind that is no operator. */
const tg_op_def *tg_op_find(tg_op_kind kind);

/* Room for any operator's parameters. */
typedef union tg_op_params {
    max_align_t alignment;
    char bytes[512];
} tg_op_params;

/* Finds an operator, and checks its parameters' size, booleans, enums and lists and completes them with defaults. */
tg_status tg_op_resolve(tg_op op, const tg_op_def **def, tg_op_params *params, tg_error *error);

/* Checks the numbers of inputs and outputs, calls `describe`, and holds its result to what `outputs` declared. */
tg_status tg_op_describe(const tg_op_def *def, const tg_op_call *call, tg_tensor_info *outputs, tg_error *error);

static inline bool tg_has_input(const tg_op_call *call, int32_t index)
{
    return index < call->input_count && call->inputs[index].type != TG_NO_TYPE;
}

#endif
