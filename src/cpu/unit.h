/* The inner loops of one vector unit. Copy, map, pool, reduce, normalize, gather and resize are planned and driven by
 * code that is compiled once, and reach vector code only through this table. */
#ifndef TG_CPU_UNIT_H
#define TG_CPU_UNIT_H

#include "cpu/kernel.h"

/* No vector has more bytes. */
enum { TG_WIDEST_VECTOR = 64 };

/* How an operand stores centred values. */
typedef struct tg_coding {
    tg_type type;
    int32_t zero_point;
    float factor;     /* multiplies a float after it is read, or before it is written */
    tg_bounds bounds; /* on a float that is written, after the factor */
    bool divides;     /* by a factor from 2^-60 to 2^60 instead, for a float that is written to 8 bits */
} tg_coding;

static inline tg_coding tg_coding_of(const tg_view *view)
{
    return (tg_coding){view->info.type, view->info.quant.zero_point, 1, TG_UNBOUNDED, false};
}

/* Bytes are worked on as unsigned ones. These are for a, b and the result. */
typedef struct tg_byte_codings {
    uint8_t flip[3], zero_point[3];
    uint8_t low, high;
} tg_byte_codings;

/* Those of one input or two. The bounds are centred. */
tg_byte_codings tg_byte_codings_of(const tg_view *a, const tg_view *b, const tg_view *result, tg_bounds bounds);

static inline bool tg_is_bounded(tg_bounds bounds)
{
    return bounds.min != -INFINITY || bounds.max != INFINITY;
}

/* A stride in bytes. */
static inline int64_t tg_byte_stride(const tg_view *view, int32_t axis)
{
    return view->stride[axis] * (int64_t)tg_type_size(view->info.type);
}

struct tg_mover;
struct tg_map_operation;
struct tg_fold;
struct tg_max_row;
struct tg_normalizer;
struct tg_resize_tile;
struct tg_resize_rows;

/* Converts a row between an operand and 32-bit values. The operand is touched only where the row is, but the values
 * need room for TG_WIDEST_VECTOR of them if there are fewer. */
typedef void tg_row_function(const tg_coding *coding, void *to, const void *from, int64_t count);

/* One operation of a map on a block. If that is shorter than TG_WIDEST_VECTOR, there must be room for as many. */
typedef void tg_map_function(const struct tg_map_operation *operation, char *to, const char *a, const char *b,
                             const char *c, int64_t count);

typedef struct tg_cpu_unit {
    int32_t vector_bytes;
    int32_t window_bytes; /* how far a shuffle of bytes reaches; 0 if there is none */
    bool masked_stores;   /* whether a shuffle can leave gaps */
    bool chained_tables;  /* whether a table's entries must each be XORed with the one 16 before, within each half */

    /* kernels/rows.c. Floats are read from floats, BOOL, S32 and 8-bit and 16-bit integers, and written to all but
     * BOOL. Integers are read from the same integers, and written to them and to S64. */
    tg_row_function *read_floats, *write_floats, *read_integers, *write_integers;
    void (*look_up)(const uint8_t *table, void *to, const void *from, int64_t count);

    /* kernels/move.c */
    void (*move)(const struct tg_mover *mover, char *to, const char *from, int64_t count);
    void (*copy_run)(char *to, const char *from, int64_t bytes);
    /* Copies cells of `cell` bytes from the given offsets, to places that are `stride` apart. */
    void (*pick)(char *to, int64_t stride, const char *from, const int64_t *offsets, int64_t count, int64_t cell);

    /* kernels/map.c: the loop for an opcode on arguments of a type, or NULL if there is none. */
    tg_map_function *(*map_function)(int32_t opcode, tg_type type);

    /* kernels/fold.c; cpu/fold.h describes them. */
    void (*fold_columns)(const struct tg_fold *fold, char *to, const char *from);
    void (*fold_rows)(const struct tg_fold *fold, char *to, const char *from);

    /* kernels/max_pool.c */
    void (*max_of_small_windows)(const struct tg_max_row *row, char *to);

    /* kernels/normalize.c: rows of floats, with strides in floats. */
    void (*normalize)(const struct tg_normalizer *normalizer, float *to, int64_t to_stride, const float *from,
                      int64_t from_stride, int64_t rows);
    /* In place, on `count` short rows that lie as columns, with room for whole vectors. A softmax here takes no scale
     * or shift, and only a softmax may be quantized. */
    void (*normalize_columns)(const struct tg_normalizer *normalizer, float *values, int64_t stride, int64_t count);

    /* kernels/resize.c */
    void (*resize_across)(const struct tg_resize_tile *tile, float *to, const char *from);
    void (*resize_down)(const struct tg_resize_rows *rows, char *to, const tg_coding *coding);
} tg_cpu_unit;

/* Like tg_cpu_prepare, for any unit. */
typedef tg_status tg_unit_prepare(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                                  tg_error *error);

tg_unit_prepare tg_plan_copy, tg_plan_map, tg_plan_pool, tg_plan_reduce, tg_plan_normalize, tg_plan_gather,
    tg_plan_resize;

/* Converts `count` runs of `width` elements, as one row where both sides have no gaps. Strides are in bytes. */
static inline void tg_convert_runs(tg_row_function *convert, const tg_coding *coding, void *to, int64_t to_stride,
                                   const void *from, int64_t from_stride, int64_t count, int64_t width, bool dense)
{
    for (int64_t i = 0; i < (dense ? 1 : count); i++)
        convert(coding, (char *)to + i * to_stride, (const char *)from + i * from_stride,
                dense ? count * width : width);
}

#endif
