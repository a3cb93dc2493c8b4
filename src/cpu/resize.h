/* What the inner loops of resize are given. */
#ifndef TG_CPU_RESIZE_H
#define TG_CPU_RESIZE_H

#include "cpu/unit.h"

/* With few channels a vector spans several pixels. Each of its taps is then picked from two loaded vectors. */
typedef struct tg_resize_picks {
    const int32_t *start; /* for each vector and tap: where the two begin */
    const int32_t *index; /* likewise, for each lane: its place in them */
    const float *weight;
} tg_resize_picks;

/* Some columns of the output. Their rows are short enough to stay in the cache between the two passes.
 *
 * resize_across reads a row that begins at the pixel `inputs.begin`. Where there are fewer channels than lanes, it
 * needs room for one more vector after both of its rows, or for two with picks. */
typedef struct tg_resize_tile {
    tg_span inputs, outputs;
    tg_resize_axis x; /* from the first output on */
    int64_t channels;
    bool staged;           /* whether the row is first converted to dense floats */
    tg_coding coding;      /* of the row that it reads: F32 or 8-bit */
    int64_t stride;        /* between that row's pixels, in bytes */
    tg_resize_picks picks; /* all NULL if it goes pixel by pixel */
} tg_resize_tile;

/* The rows that resize_down blends into F32, or into 8 bits if the results cannot be NaN or overflow an S32. They have
 * room for TG_WIDEST_VECTOR floats. */
typedef struct tg_resize_rows {
    const float *const *rows;
    const float *weights;
    int32_t taps;
    int64_t length;
} tg_resize_rows;

#endif
