/* Programs that are written with the builder, for tests that compare one way of running them with another. */
#ifndef TESTS_SUPPORT_WORKBENCH_H
#define TESTS_SUPPORT_WORKBENCH_H

#include "prim/backend.h"
#include "prim/builder.h"
#include "support/check.h"
#include "support/random.h"

enum { WORKBENCH_SLOTS = 32 };

typedef struct workbench {
    random_state random; /* the same seed gives the same data */
    tg_region region;
    tg_program program;
    tg_builder builder;
    tg_error error;
    int32_t slot_count;
    void *slots[WORKBENCH_SLOTS];
    tg_tensor_info ports[WORKBENCH_SLOTS];
    const tg_step_info *steps; /* of the latest run */
    size_t step_count;
} workbench;

workbench *workbench_begin(uint64_t seed);
void workbench_end(workbench *w);

/* Such as TENSOR(TG_F32, 2, 3) or QUANTIZED(TG_U8, 0.5F, 9, 2, 3). */
#define QUANTIZED(element, step, zero, ...)                         \
    ((tg_tensor_info){.type = (element),                            \
                      .rank = TG_COUNT(((int64_t[]){__VA_ARGS__})), \
                      .shape = {__VA_ARGS__},                       \
                      .quant = {.scale = (step), .zero_point = (zero)}})
#define TENSOR(element, ...) QUANTIZED(element, 0, 0, __VA_ARGS__)

/* Both hold random data: floats from -2 to 2, bytes over their whole range, and wider integers up to 3000. */
tg_view workbench_input(workbench *w, tg_tensor_info info);
tg_view workbench_constant(workbench *w, tg_tensor_info info);
/* Copies a view to a new output, and returns where a run leaves it. */
const void *workbench_output(workbench *w, const tg_view *view);

/* A square convolution with random weights and bias, padded to keep the size at stride 1. `result` gives the output's
 * type and quantization. It is depthwise if `channels` is 0. */
tg_view workbench_conv(workbench *w, const tg_view *input, int64_t channels, int32_t size, int32_t stride,
                       tg_tensor_info result);

int32_t workbench_count(const workbench *w, tg_primitive primitive);

/* NULL is the portable CPU back end. */
void workbench_run(workbench *w, const tg_backend *backend, bool optimize);
/* Asserts that two runs left the same integer bytes, and floats within this share of the largest magnitude. */
void workbench_compare(const workbench *a, const workbench *b, double tolerance);

#endif
