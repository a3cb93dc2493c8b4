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
 * resize_across reads a row of floats that begins at the pixel `inputs.begin`. Where there are fewer channels than
 * lanes, it needs room for two more vectors after both of its rows. resize_down needs room for a whole vector only in
 * the rows that it reads. */
typedef struct tg_resize_tile {
    tg_span inputs, outputs;
    tg_resize_axis x; /* from the first output on */
    int64_t channels;
    int64_t stride;        /* between the pixels that it reads, in floats */
    tg_resize_picks picks; /* all NULL if it goes pixel by pixel */
} tg_resize_tile;

#endif
