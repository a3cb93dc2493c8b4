/* Operators that rearrange elements. They take any type and keep its quantization, unless they say otherwise.
 *
 * A negative axis counts from the end. An input in parentheses is optional. Where it has a parameter's name it replaces
 * that parameter, and holds integers of any type. If such values depend on data, a run plans again when they change. */
#ifndef TEGULA_OPS_MOVEMENT_H
#define TEGULA_OPS_MOVEMENT_H

#include <tegula/op.h>

/* The parameters of tg_reshape. */
typedef struct tg_reshape_params {
    tg_ints shape;   /* one size may be -1, for all that is left */
    bool zero_keeps; /* whether 0 stands for the input's size on that axis */
} tg_reshape_params;

/* x, (shape) -> the same elements in row-major order. */
static inline tg_op tg_reshape(const tg_reshape_params *params)
{
    return tg_op_of(TG_OP_RESHAPE, params, sizeof *params);
}

/* The parameters of tg_concatenate. */
typedef struct tg_concatenate_params {
    int32_t axis;
} tg_concatenate_params;

/* x0, x1, ... -> the inputs side by side. The output has the first input's type and quantization unless it is given
 * others. An input whose quantization differs from the output's is requantized, each channel by its own scale. */
static inline tg_op tg_concatenate(const tg_concatenate_params *params)
{
    return tg_op_of(TG_OP_CONCATENATE, params, sizeof *params);
}

/* x -> x. */
static inline tg_op tg_copy(void)
{
    return tg_op_of(TG_OP_COPY, NULL, 0);
}

/* The parameters of tg_fill. */
typedef struct tg_fill_params {
    tg_ints shape;
    float value; /* a real value */
} tg_fill_params;

/* (shape), (value) -> one value throughout. The input `value` is one stored element, and gives the output its type;
 * without it the type is the one given for the output, or F32. */
static inline tg_op tg_fill(const tg_fill_params *params)
{
    return tg_op_of(TG_OP_FILL, params, sizeof *params);
}

/* start, limit, step -> start, start + step, ... up to but not including limit. The inputs are scalars of one type. */
static inline tg_op tg_range(void)
{
    return tg_op_of(TG_OP_RANGE, NULL, 0);
}

/* The parameters of tg_flatten. */
typedef struct tg_flatten_params {
    int32_t axis; /* may equal the rank */
} tg_flatten_params;

/* x -> a matrix, whose rows run over the axes before `axis`. */
static inline tg_op tg_flatten(const tg_flatten_params *params)
{
    return tg_op_of(TG_OP_FLATTEN, params, sizeof *params);
}

/* The parameters of tg_squeeze. */
typedef struct tg_squeeze_params {
    tg_ints axes; /* none means every axis of size 1 */
} tg_squeeze_params;

/* x, (axes) -> x without these axes, which have size 1. */
static inline tg_op tg_squeeze(const tg_squeeze_params *params)
{
    return tg_op_of(TG_OP_SQUEEZE, params, sizeof *params);
}

/* The parameters of tg_expand_dims. */
typedef struct tg_expand_dims_params {
    tg_ints axes; /* their places in the output */
} tg_expand_dims_params;

/* x, (axes) -> x with new axes of size 1. */
static inline tg_op tg_expand_dims(const tg_expand_dims_params *params)
{
    return tg_op_of(TG_OP_EXPAND_DIMS, params, sizeof *params);
}

/* The parameters of tg_broadcast. */
typedef struct tg_broadcast_params {
    tg_ints shape;
} tg_broadcast_params;

/* x, (shape) -> x stretched by NumPy's rule. Where the shape has 1 or no axis, x keeps its size. */
static inline tg_op tg_broadcast(const tg_broadcast_params *params)
{
    return tg_op_of(TG_OP_BROADCAST, params, sizeof *params);
}

/* a, b -> the shape to which the shapes listed in a and b broadcast. */
static inline tg_op tg_broadcast_shapes(void)
{
    return tg_op_of(TG_OP_BROADCAST_SHAPES, NULL, 0);
}

/* The parameters of tg_transpose. */
typedef struct tg_transpose_params {
    tg_ints order; /* none reverses the axes */
} tg_transpose_params;

/* x, (order) -> a tensor whose axis i is axis order[i] of x. */
static inline tg_op tg_transpose(const tg_transpose_params *params)
{
    return tg_op_of(TG_OP_TRANSPOSE, params, sizeof *params);
}

/* What padding holds, shown for two cells before 1 2 3. */
typedef enum tg_pad_mode {
    TG_PAD_CONSTANT = 0, /* v v 1 2 3 */
    TG_PAD_REFLECT,      /* 3 2 1 2 3 */
    TG_PAD_SYMMETRIC,    /* 2 1 1 2 3 */
    TG_PAD_EDGE,         /* 1 1 1 2 3 */
    TG_PAD_WRAP,         /* 2 3 1 2 3 */
} tg_pad_mode;

/* The parameters of tg_pad. */
typedef struct tg_pad_params {
    tg_ints before, after; /* for each of the axes; none means zeros, and a negative number crops */
    tg_ints axes;          /* none means all */
    tg_pad_mode mode;
    float value; /* a real value */
} tg_pad_params;

/* x, (paddings), (value), (axes) -> x with cells added around it. The input `paddings` is either [n, 2], with a
 * (before, after) row for each axis, or [2 * n], with all the befores first. The input `value` is one element of x's
 * type, which is requantized if it has a quantization of its own. */
static inline tg_op tg_pad(const tg_pad_params *params)
{
    return tg_op_of(TG_OP_PAD, params, sizeof *params);
}

/* The parameters of tg_slice. */
typedef struct tg_slice_params {
    tg_ints begin; /* for each of the axes; none means zeros */
    tg_ints size;  /* likewise; -1 reaches the end */
    tg_ints axes;  /* none means the first ones; the others stay whole */
} tg_slice_params;

/* x, (begin), (size) -> a box that lies inside x. An operator whose result has a size that depends on data gives
 * a padded result and a count; slice the one with the other as `size` to trim it. */
static inline tg_op tg_slice(const tg_slice_params *params)
{
    return tg_op_of(TG_OP_SLICE, params, sizeof *params);
}

/* The parameters of tg_strided_slice. */
typedef struct tg_strided_slice_params {
    tg_ints begin, end;
    tg_ints stride;               /* none means ones */
    tg_ints axes;                 /* none means the first ones; the others stay whole */
    int32_t begin_mask, end_mask; /* leave that bound out */
    int32_t shrink_mask;          /* take the index `begin`, and drop the axis */
    int32_t new_axis_mask;        /* insert an axis of size 1; not together with `axes` */
    int32_t ellipsis_mask;        /* keep as many axes whole as are left over; likewise */
    bool end_is_offset;           /* whether `end` counts from `begin` */
} tg_strided_slice_params;

/* x, (begin), (end), (stride), (axes) -> x[begin:end:stride, ...] as in NumPy: negative indices count from the end,
 * and are clamped. Bit i of a mask is about entry i of the lists. */
static inline tg_op tg_strided_slice(const tg_strided_slice_params *params)
{
    return tg_op_of(TG_OP_STRIDED_SLICE, params, sizeof *params);
}

/* The parameters of tg_split. */
typedef struct tg_split_params {
    int32_t axis;
    tg_ints sizes; /* one may be -1, for all that is left; none means equal parts */
    bool uneven;   /* whether equal parts may be rounded up, which leaves the last one shorter */
} tg_split_params;

/* x, (sizes), (axis) -> as many parts as there are outputs. */
static inline tg_op tg_split(const tg_split_params *params)
{
    return tg_op_of(TG_OP_SPLIT, params, sizeof *params);
}

/* The parameters of tg_stack. */
typedef struct tg_stack_params {
    int32_t axis; /* in the output */
} tg_stack_params;

/* x0, x1, ... -> inputs of one shape along a new axis, requantized as by tg_concatenate. */
static inline tg_op tg_stack(const tg_stack_params *params)
{
    return tg_op_of(TG_OP_STACK, params, sizeof *params);
}

/* The parameters of tg_unstack. */
typedef struct tg_unstack_params {
    int32_t axis;
} tg_unstack_params;

/* x -> one output for each index along the axis, without that axis. */
static inline tg_op tg_unstack(const tg_unstack_params *params)
{
    return tg_op_of(TG_OP_UNSTACK, params, sizeof *params);
}

/* The parameters of tg_tile. */
typedef struct tg_tile_params {
    tg_ints multiples;
} tg_tile_params;

/* x, (multiples) -> x repeated along each axis. */
static inline tg_op tg_tile(const tg_tile_params *params)
{
    return tg_op_of(TG_OP_TILE, params, sizeof *params);
}

/* The parameters of tg_reverse. */
typedef struct tg_reverse_params {
    tg_ints axes;
} tg_reverse_params;

/* x, (axes) -> x backwards along these axes. */
static inline tg_op tg_reverse(const tg_reverse_params *params)
{
    return tg_op_of(TG_OP_REVERSE, params, sizeof *params);
}

/* The parameters of tg_shape. Start from tg_shape_defaults. */
typedef struct tg_shape_params {
    int32_t begin, end; /* clamped to the rank */
} tg_shape_params;
static const tg_shape_params tg_shape_defaults = {0, TG_MAX_RANK};

/* x -> its sizes from axis `begin` up to axis `end`, in S32 or in the integer type given for the output. */
static inline tg_op tg_shape(const tg_shape_params *params)
{
    return tg_op_of(TG_OP_SHAPE, params, sizeof *params);
}

/* x -> its rank as a scalar, with the types of tg_shape. */
static inline tg_op tg_rank(void)
{
    return tg_op_of(TG_OP_RANK, NULL, 0);
}

/* x -> its number of elements as a scalar, with the types of tg_shape. */
static inline tg_op tg_size(void)
{
    return tg_op_of(TG_OP_SIZE, NULL, 0);
}

#endif
