/* Sums of products in every type: what convolutions and matrix products lower to. */
#ifndef TG_OPS_PRODUCT_H
#define TG_OPS_PRODUCT_H

#include "ops/op.h"

/* A conv, depthwise or matmul step with the shapes of prim/step.h, and without its other rules. Operands may have any
 * strides, the input and the weights may be empty, a window may start inside the input, and a matmul may have a bias
 * and weights that are quantized per column. */
typedef struct tg_product_step {
    tg_primitive primitive;
    tg_conv_step conv;
    tg_view input, weights, bias;
    tg_bounds bounds;
} tg_product_step;

/* Writes a product whose types have passed tg_describe_product. */
void tg_build_product(tg_builder *builder, const tg_product_step *product, const tg_view *output);

/* tg_describe_product for an operator whose inputs are the two factors and an optional bias. */
tg_status tg_check_product(const tg_op_call *call, int32_t channel_axis, int64_t channels, tg_activation activation,
                           tg_tensor_info *output, tg_error *error);

#endif
