/* Folding many elements into one: the inner loops of pool and reduce. */
#ifndef TG_CPU_FOLD_H
#define TG_CPU_FOLD_H

#include "cpu/unit.h"

typedef enum tg_fold_function {
    TG_FOLD_SUM,
    TG_FOLD_SQUARES, /* their sum */
    TG_FOLD_PRODUCT, /* in order */
    TG_FOLD_MAX,
    TG_FOLD_ARG_MAX, /* the index along the second axis */
} tg_fold_function;

/* What is stored for each result. */
typedef enum tg_fold_output {
    TG_FOLD_TO_PLAIN,  /* a centred S32 for integers and indices, and otherwise an F32 */
    TG_FOLD_TO_SCALED, /* an F32: the result times `factor`, within `bounds` */
    TG_FOLD_TO_ROOT,   /* likewise, from the root of the result over `divisor` */
    TG_FOLD_TO_BYTES,  /* the largest of 8-bit elements as a byte of the type `byte_type`, within `bounds`; or
                        * its index, among at most 256, as an unsigned byte */
} tg_fold_output;

/* Strides are in bytes. */
typedef struct tg_fold_axis {
    int64_t size, stride;
} tg_fold_axis;

/* fold_columns folds the two `axes`, for each of `width` adjacent elements, and does that `count` times.
 * fold_rows folds the second axis, which is contiguous and has at least TG_WIDEST_VECTOR elements, `count` times, to
 * plain results. It takes no products. */
typedef struct tg_fold {
    tg_fold_function function;
    bool smallest; /* turns the largest into the smallest */
    tg_type type;  /* F32, BOOL, S32, or an 8-bit or 16-bit integer */
    int32_t zero_point;
    tg_fold_axis axes[2];

    int64_t width, count;
    int64_t from_stride, to_stride; /* from one time to the next */

    tg_fold_output output;
    float factor, divisor;
    tg_bounds bounds;
    tg_type byte_type;
} tg_fold;

/* One row of a max pool whose windows are at most 3 x 3 and never empty. Columns are offsets in bytes. */
typedef struct tg_max_row {
    int32_t side;               /* 2 or 3 */
    const char *rows[3];        /* of the taps, with the last repeated if there are fewer */
    int64_t taps[2];            /* likewise: the columns of the second and the third, from that of the first */
    int64_t first_column, step; /* of the windows; the first may be negative */
    int64_t last_column;        /* of the input */
    int64_t count, pixel_bytes, to_stride;

    bool of_bytes;
    tg_byte_codings bytes;
    tg_bounds bounds; /* for floats */
} tg_max_row;

/* Whether the vector loops can fold this many elements of a type without overflow. */
bool tg_fold_fits(tg_fold_function function, const tg_tensor_info *info, int64_t count);

/* Whether the largest element of `from` keeps its stored value in `to`, but for the sign bit. */
bool tg_fold_keeps_bytes(const tg_tensor_info *from, const tg_tensor_info *to);

/* Folds `width` columns of any integer type once, in 64 bits, to centred results. `width` is at most TG_EXACT_WIDTH. */
enum { TG_EXACT_WIDTH = 64 };
void tg_fold_exactly(const tg_fold *fold, int64_t *to, const char *from);

#endif
