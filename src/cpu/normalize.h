/* What the inner loop of normalize is given. */
#ifndef TG_CPU_NORMALIZE_H
#define TG_CPU_NORMALIZE_H

#include "cpu/unit.h"

enum { TG_NORMALIZE_MAX_ROWS = 64 }; /* in one call */

typedef struct tg_normalizer {
    tg_normalize_step step;
    int64_t length;
    bool quantized;    /* whether the floats are centred integers, whose sums must be exact */
    float input_scale; /* of those */
    const float *scale, *shift;
} tg_normalizer;

#endif
