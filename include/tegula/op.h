/* Operators as values, their validation, and the library's own description of them. */
#ifndef TEGULA_OP_H
#define TEGULA_OP_H

#include <tegula/ops/kinds.h>
#include <tegula/tensor.h>

/* An operator: its kind and its borrowed parameters. Make one with the constructors in tegula/ops/. Fields past
 * `params_size` take their defaults, so a program keeps working when a struct grows; NULL means all defaults. */
typedef struct tg_op {
    tg_op_kind kind;
    const void *params;
    size_t params_size;
} tg_op;

/* What the constructors call. */
static inline tg_op tg_op_of(tg_op_kind kind, const void *params, size_t params_size)
{
    tg_op op = {kind, params, params_size};
    return op;
}

/* A height and a width. */
typedef struct tg_size2 {
    int32_t height, width;
} tg_size2;

/* Cells on the four sides of an image. */
typedef struct tg_sides {
    int32_t top, bottom, left, right;
} tg_sides;

/* Up to one integer for each axis. */
typedef struct tg_ints {
    int32_t count;
    int64_t values[TG_MAX_RANK];
} tg_ints;

/* Checks an operator against descriptions of its inputs, and allocates nothing. An absent optional input is an
 * empty description. Each output is filled in where it is empty or open, and checked exactly where it is given. */
TG_API tg_status tg_op_validate(tg_op op, const tg_tensor_info *inputs, size_t input_count, tg_tensor_info *outputs,
                                size_t output_count, tg_error *error);

/* The C type of a parameter. */
typedef enum tg_param_type {
    TG_PARAM_BOOL,  /* bool */
    TG_PARAM_INT,   /* int32_t; a struct of them, such as tg_size2, has a `count` above 1 */
    TG_PARAM_FLOAT, /* float; likewise */
    TG_PARAM_ENUM,  /* an enum whose values count from 0 through `choices` */
    TG_PARAM_INTS,  /* tg_ints */
} tg_param_type;

/* One field of a parameter struct. */
typedef struct tg_param_info {
    const char *name;
    tg_param_type type;
    size_t offset;
    size_t count;
    const char *const *choices; /* an enum's names, ended by NULL */
} tg_param_info;

/* What a binding needs to call an operator without knowing it. */
typedef struct tg_op_info {
    tg_op_kind kind;
    const char *name;
    const char *types; /* the types it takes, in words */
    int32_t min_inputs, max_inputs;
    int32_t min_outputs, max_outputs;
    size_t params_size;
    const void *defaults;        /* a parameter struct; NULL means all zeros */
    const tg_param_info *params; /* ended by a NULL name; NULL if there are none */
} tg_op_info;

/* The library's operators in turn; NULL past the last. */
TG_API const tg_op_info *tg_op_info_at(size_t index);

#endif
