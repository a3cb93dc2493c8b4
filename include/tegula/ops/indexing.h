/* Operators that choose elements by index. Indices are S32 or S64, and one that is out of range fails the run. Data
 * has any type and keeps its quantization. A negative axis counts from the end, and an input in parentheses is
 * optional. A `count` output is one S32 of shape [1]: see tg_slice. */
#ifndef TEGULA_OPS_INDEXING_H
#define TEGULA_OPS_INDEXING_H

#include <tegula/op.h>

/* The parameters of tg_gather. */
typedef struct tg_gather_params {
    int32_t axis;
    int32_t batch_axes; /* leading axes that x and the indices share */
    bool from_end;      /* whether a negative index counts from the end */
} tg_gather_params;

/* x, indices -> x with the axis replaced by the indices' axes. */
static inline tg_op tg_gather(const tg_gather_params *params)
{
    return tg_op_of(TG_OP_GATHER, params, sizeof *params);
}

/* The parameters of tg_gather_nd. */
typedef struct tg_gather_nd_params {
    int32_t batch_axes; /* leading axes that x and the indices share */
    bool from_end;      /* whether a negative index counts from the end */
} tg_gather_nd_params;

/* x, indices [..., k] -> for each row of indices, the slice of x that it addresses. */
static inline tg_op tg_gather_nd(const tg_gather_nd_params *params)
{
    return tg_op_of(TG_OP_GATHER_ND, params, sizeof *params);
}

/* The parameters of tg_gather_elements. */
typedef struct tg_gather_elements_params {
    int32_t axis;
    bool from_end; /* whether a negative index counts from the end */
} tg_gather_elements_params;

/* x, indices -> for axis 1, out[i, j, k] = x[i, indices[i, j, k], k]. */
static inline tg_op tg_gather_elements(const tg_gather_elements_params *params)
{
    return tg_op_of(TG_OP_GATHER_ELEMENTS, params, sizeof *params);
}

/* How an update joins what is already there. Quantized values cannot be multiplied. */
typedef enum tg_scatter_mode {
    TG_SCATTER_REPLACE = 0, /* the last one wins */
    TG_SCATTER_ADD,
    TG_SCATTER_MULTIPLY,
    TG_SCATTER_MIN,
    TG_SCATTER_MAX,
} tg_scatter_mode;

/* The parameters of tg_scatter_nd. */
typedef struct tg_scatter_nd_params {
    tg_scatter_mode mode;
    bool from_end; /* whether a negative index counts from the end */
} tg_scatter_nd_params;

/* x, indices [..., k], updates -> x with the slices that tg_gather_nd would read updated. */
static inline tg_op tg_scatter_nd(const tg_scatter_nd_params *params)
{
    return tg_op_of(TG_OP_SCATTER_ND, params, sizeof *params);
}

/* The parameters of tg_scatter_elements. */
typedef struct tg_scatter_elements_params {
    int32_t axis;
    tg_scatter_mode mode;
    bool from_end; /* whether a negative index counts from the end */
} tg_scatter_elements_params;

/* x, indices, updates -> x with the elements that tg_gather_elements would read updated. */
static inline tg_op tg_scatter_elements(const tg_scatter_elements_params *params)
{
    return tg_op_of(TG_OP_SCATTER_ELEMENTS, params, sizeof *params);
}

/* The parameters of tg_segment_reduce. */
typedef struct tg_segment_reduce_params {
    tg_scatter_mode mode; /* not TG_SCATTER_REPLACE */
    int32_t count;        /* of segments */
} tg_segment_reduce_params;

/* x, ids, (count) -> [count, ...]: the slices of x joined by their ids, whose shape is the start of x's. A negative id
 * drops its slice. An empty segment holds 0, 1, or the type's highest or lowest finite value, by the mode. */
static inline tg_op tg_segment_reduce(const tg_segment_reduce_params *params)
{
    return tg_op_of(TG_OP_SEGMENT_REDUCE, params, sizeof *params);
}

/* The parameters of tg_one_hot. Start from tg_one_hot_defaults. */
typedef struct tg_one_hot_params {
    int32_t depth;
    int32_t axis;  /* in the output */
    bool from_end; /* whether a negative index counts from the end */
} tg_one_hot_params;
static const tg_one_hot_params tg_one_hot_defaults = {0, -1, false};

/* indices, (depth), (on), (off) -> a new axis that holds `on` at the index and `off` elsewhere; `off` throughout for
 * an index out of range. The two are single elements, and 1 and 0 by default, in F32 or the type given for the output.
 * Indices and depth may be of any real type. */
static inline tg_op tg_one_hot(const tg_one_hot_params *params)
{
    return tg_op_of(TG_OP_ONE_HOT, params, sizeof *params);
}

/* indices, table -> the table's rows. A quantized table, also one with a scale for each row, is dequantized if the
 * output is given a float type. */
static inline tg_op tg_embedding_lookup(void)
{
    return tg_op_of(TG_OP_EMBEDDING_LOOKUP, NULL, 0);
}

/* lookups [n], keys [k], values [k, ...] -> the rows [n, ...] whose keys match, or real zeros; (hits [n]), which are
 * 1 or 0 in U8 or the type given. The keys are in ascending order. */
static inline tg_op tg_hashtable_lookup(void)
{
    return tg_op_of(TG_OP_HASHTABLE_LOOKUP, NULL, 0);
}

/* x, update, start -> x with the update written from `start` on, which is clamped so that it fits. */
static inline tg_op tg_update_slice(void)
{
    return tg_op_of(TG_OP_UPDATE_SLICE, NULL, 0);
}

/* The parameters of tg_reverse_sequence. */
typedef struct tg_reverse_sequence_params {
    int32_t batch_axis, time_axis;
} tg_reverse_sequence_params;

/* x, lengths -> x with the first lengths[b] steps of each batch item b reversed. */
static inline tg_op tg_reverse_sequence(const tg_reverse_sequence_params *params)
{
    return tg_op_of(TG_OP_REVERSE_SEQUENCE, params, sizeof *params);
}

/* The parameters of tg_triangle. */
typedef struct tg_triangle_params {
    bool upper;       /* which side stays */
    int32_t diagonal; /* 0 is the main one, and positive ones lie above it */
} tg_triangle_params;

/* x, (diagonal) -> its matrices with real zeros on one side of a diagonal. */
static inline tg_op tg_triangle(const tg_triangle_params *params)
{
    return tg_op_of(TG_OP_TRIANGLE, params, sizeof *params);
}

/* The parameters of tg_set_diagonal. */
typedef struct tg_set_diagonal_params {
    int32_t diagonal; /* 0 is the main one, and positive ones lie above it */
} tg_set_diagonal_params;

/* (x [..., m, n]), values [..., d] -> x with these values on a diagonal. Without x they go into square matrices of
 * real zeros. With x, the values may be broadcast. */
static inline tg_op tg_set_diagonal(const tg_set_diagonal_params *params)
{
    return tg_op_of(TG_OP_SET_DIAGONAL, params, sizeof *params);
}

/* x -> indices [elements, rank] of the elements that are not real zero, in row-major order and padded with zeros;
 * count. The indices are S64 unless given S32. */
static inline tg_op tg_nonzero(void)
{
    return tg_op_of(TG_OP_NONZERO, NULL, 0);
}

/* The parameters of tg_unique. */
typedef struct tg_unique_params {
    int32_t axis;
    bool sorted; /* ascending, or else in the order of first occurrence */
} tg_unique_params;

/* x -> the distinct slices along the axis, padded with the first; count; (inverse), the place of each slice of x among
 * them; (first), the index at which each first occurs, padded; (occurrences), padded. The last three are S32 unless
 * given S64. */
static inline tg_op tg_unique(const tg_unique_params *params)
{
    return tg_op_of(TG_OP_UNIQUE, params, sizeof *params);
}

#endif
