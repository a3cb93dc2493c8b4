/* Conv and matmul as matrix products. The output is cut into *blocks* of pixels, whose input stays in the cache while
 * one panel after another passes over it. */
#ifndef TG_CPU_CONV_H
#define TG_CPU_CONV_H

#include "cpu/panels.h"
#include "cpu/staging.h"

/* A further input that fusion may give a float conv. It has the output's shape, and is added before the bounds. */
enum { TG_CONV_ADDEND = TG_CONV_INPUTS };

/* The strides of a stack of images, in bytes. A matmul has one image for each pair of indices on its first two axes. */
typedef struct tg_image_strides {
    ptrdiff_t stack, image, row, pixel;
} tg_image_strides;

typedef struct tg_conv_plan {
    const tg_step *step;
    tg_panels panels;
    tg_cpu_output format;

    /* The output as it is walked. Where a window is one pixel, the images may have been joined into one long row. */
    int64_t stack_size, height, width;
    int64_t row_pixels; /* then, the pixels in one of the kernel's rows; otherwise 0 */
    tg_image_strides input, weights, addend, output;
    bool joined_rows; /* whether the output's pixels keep their stride from one row to the next */

    int64_t block_rows, block_columns; /* either whole rows, or part of one */
    bool staged;
    tg_staging staging;
    ptrdiff_t input_row_step, input_column_step; /* for each output, where there is no staging */
    ptrdiff_t group_step;
    const ptrdiff_t *pixel_offsets, *segment_offsets;
    int32_t input_zero_point, term_factor;
    uint8_t weight_zero_point;

    /* Weights and biases that are not constant are prepared by each call instead, `fresh_panels` at a time. */
    const char *packed;
    const int32_t *sums;
    const void *starts;
    const float *multipliers;
    int64_t fresh_panels;
    bool cold; /* whether there are too many weights to stay in a near cache */

    /* Places in the scratch memory, after the staged block. */
    int64_t terms_at, packed_at, starts_at;
} tg_conv_plan;

/* The kernel's state is a tg_conv_plan. One that is `for_winograd` computes a pixel at a time. */
tg_status tg_plan_conv(const tg_gemm_engine *engine, const tg_cpu_request *request, bool for_winograd,
                       tg_cpu_kernel *kernel, tg_error *error);
tg_status tg_run_conv(const void *state, const tg_cpu_call *call);

/* Computes part of one image, whatever the call's rows. */
void tg_run_conv_on(const tg_conv_plan *plan, const tg_cpu_call *call, int64_t image, tg_span rows, tg_span columns);

#endif
