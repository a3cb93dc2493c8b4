/* Stages with a window: products, depthwise and pools. kernels/window.cl explains patches. */
#ifndef TG_OPENCL_WINDOWS_H
#define TG_OPENCL_WINDOWS_H

#include "opencl/weights.h"
#include "opencl/writer.h"

/* The part of a stage's output that one work-group of a chain computes. Sizes are given for y and then x. */
typedef struct tg_cl_patch {
    int64_t size[2];
    int64_t count[2];           /* of patches in an image */
    int64_t step[2], before[2]; /* patch i starts at i * step - before */
    const tg_view *input;       /* in local memory, or NULL for the stage's own */
    const tg_view *output;      /* likewise */
} tg_cl_patch;

/* The shape of a team's work in a product; see kernels/product.cl. */
typedef struct tg_cl_tile {
    int32_t down, across, split;
} tg_cl_tile;

/* The pixels that a work-item of a depthwise takes. */
typedef struct tg_cl_strip {
    int32_t height, width;
} tg_cl_strip;

/* Whether each pixel reads just the input pixel at its own place. */
bool tg_cl_is_pointwise(const tg_step *step);

/* Writes kernels/window.cl and its macros. `patch` is NULL outside a chain. */
void tg_cl_write_window(tg_cl_compiler *compiler, const tg_step *step, const tg_cl_patch *patch);

/* Each writes a whole stage, and returns the work-items that it can use. */
int64_t tg_cl_write_product(tg_cl_compiler *compiler, const tg_cl_stage *stage, const tg_cl_patch *patch,
                            tg_cl_tile tile);
int64_t tg_cl_write_depthwise(tg_cl_compiler *compiler, const tg_cl_stage *stage, const tg_cl_patch *patch,
                              tg_cl_strip strip);

/* The largest strip that divides an area and leaves `wanted` items or more in `images` of them. */
tg_cl_strip tg_cl_choose_strip(const tg_cl_compiler *compiler, const tg_step *step, const int64_t area[2],
                               int64_t images, int64_t wanted);

#endif
