/* Trials of the conv and depthwise primitives: their operands, and a plain reference loop for both. */
#ifndef TESTS_SUPPORT_PRODUCTS_H
#define TESTS_SUPPORT_PRODUCTS_H

#include "support/trial.h"

/* A description of weights. 8-bit ones have a scale for each index of axis 0 or one for all, and are symmetric about
 * as often as not. */
tg_tensor_info product_weights_info(trial *t, tg_type type, int32_t rank, const int64_t *shape);

/* A bias that suits an input: floats of any width, or S32 within `reach` of 0. */
tg_view product_bias(trial *t, tg_buffer_kind kind, const tg_view *input, int64_t channels, int64_t reach);

/* The size of the output along an axis; at least 1. */
int64_t window_outputs(const tg_window_axis *axis, int64_t input_size);

/* Works out a conv or depthwise step's results: expects them of an output, and keeps them in an arena tensor. */
void expect_convolution(trial *t, const tg_step *step);

#endif
