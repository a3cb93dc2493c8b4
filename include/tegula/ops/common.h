/* Parameters that several families of operators share. */
#ifndef TEGULA_OPS_COMMON_H
#define TEGULA_OPS_COMMON_H

#include <tegula/op.h>

/* Windows have one to three axes. A parameter that is an array of this length has one entry for each spatial axis,
 * outermost first, so {2, 1} is a height and a width. A padding has two for each: {top, bottom, left, right}. Entries
 * for axes that the input lacks must be 0 or, for sizes, strides and dilations, 1. */
enum { TG_MAX_SPATIAL_AXES = 3 };

/* Bounds on an operator's real result: {0, 6} is ReLU6 and {0, INFINITY} is ReLU. All zeros means no bounds. */
typedef struct tg_activation {
    float min, max;
} tg_activation;

/* Where a window's padding comes from. */
typedef enum tg_padding_rule {
    TG_PADDING_GIVEN = 0,  /* from the `padding` parameter; all zeros is "valid" */
    TG_PADDING_SAME_UPPER, /* enough for ceil(size / stride) outputs, with an odd cell at the end */
    TG_PADDING_SAME_LOWER, /* likewise, with an odd cell at the start */
} tg_padding_rule;

#endif
