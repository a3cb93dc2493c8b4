/* Convolutions over one to three spatial axes, in either layout. The output has the input's layout.
 *
 * A float input takes float or quantized 8-bit weights and a float bias. An 8-bit or 16-bit input takes 8-bit weights
 * and an S32 or S64 bias, whose scale is always the input's times the weights'. Weights may be quantized per output
 * channel, and need not be constant. An output that is left empty takes the input's type and quantization. From an
 * integer input it may also be declared as float, or as S32 for the exact sums; that is the default where the input
 * has no scale. */
#ifndef TEGULA_OPS_CONVOLUTION_H
#define TEGULA_OPS_CONVOLUTION_H

#include <tegula/ops/common.h>

/* All zeros gives the defaults. */
typedef struct tg_conv_params {
    int32_t stride[TG_MAX_SPATIAL_AXES];   /* 0 means 1 */
    int32_t dilation[TG_MAX_SPATIAL_AXES]; /* 0 means 1 */
    int32_t padding[2 * TG_MAX_SPATIAL_AXES];
    tg_padding_rule padding_rule;
    int32_t groups; /* 0 means 1, or for a depthwise convolution the number of input channels */
    tg_activation activation;
} tg_conv_params;

/* Inputs: x, weights and an optional bias [O]. The weights' own layout says whether they are [O, kernel..., C / groups]
 * or [O, C / groups, kernel...]. */
static inline tg_op tg_conv(const tg_conv_params *params)
{
    return tg_op_of(TG_OP_CONV, params, sizeof *params);
}

/* Inputs: x, weights and an optional bias [O]. The weights are [1, kernel..., O] or, in NCHW, [1, O, kernel...]. O is a
 * multiple m of the input's channels, and output channel o reads input channel o / m. */
static inline tg_op tg_depthwise_conv(const tg_conv_params *params)
{
    return tg_op_of(TG_OP_DEPTHWISE_CONV, params, sizeof *params);
}

/* All zeros gives the defaults. */
typedef struct tg_transposed_conv_params {
    int32_t stride[TG_MAX_SPATIAL_AXES];      /* 0 means 1 */
    int32_t dilation[TG_MAX_SPATIAL_AXES];    /* 0 means 1 */
    int32_t padding[2 * TG_MAX_SPATIAL_AXES]; /* cells taken off the full result */
    tg_padding_rule padding_rule;             /* "same" crops to the output's size, by default size * stride */
    int32_t groups;                           /* 0 means 1 */
    tg_activation activation;
    int32_t output_padding[TG_MAX_SPATIAL_AXES]; /* cells added at the end */
    int32_t output_size[TG_MAX_SPATIAL_AXES];    /* unless 0, it decides where the output ends */
    bool inputs_first; /* the weights' channel axes are C and O / groups, as in ONNX, in place of O and C / groups */
} tg_transposed_conv_params;

/* Each input cell adds its products with the kernel to the output. Inputs: x, weights as for tg_conv, an optional bias
 * [O], and an optional integer list in place of `output_size`: the spatial sizes, or the output's whole shape. */
static inline tg_op tg_transposed_conv(const tg_transposed_conv_params *params)
{
    return tg_op_of(TG_OP_TRANSPOSED_CONV, params, sizeof *params);
}

#endif
