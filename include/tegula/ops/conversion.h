/* Conversions between types. The output's description chooses the new type and quantization. */
#ifndef TEGULA_OPS_CONVERSION_H
#define TEGULA_OPS_CONVERSION_H

#include <tegula/op.h>

/* All zeros gives the defaults. These operators may take their scale and zero point as two optional inputs, in place
 * of a quantization in the integer tensor's description. Each of the two is one value, a list along `axis` or, with a
 * `block`, a tensor of x's shape whose `axis` is that many times shorter, rounded up. */
typedef struct tg_quantize_params {
    int32_t axis;
    int32_t block;
} tg_quantize_params;

/* round(x / scale) + zero point, saturated. Of a quantized x without a scale input, it is tg_requantize. Given a scale
 * input, an output that is left empty takes the zero point's type, or else U8. */
static inline tg_op tg_quantize(const tg_quantize_params *params)
{
    return tg_op_of(TG_OP_QUANTIZE, params, sizeof *params);
}

/* (x - zero point) * scale. An output that is left empty takes the scale input's type, or else F32. A float x is
 * widened. */
static inline tg_op tg_dequantize(const tg_quantize_params *params)
{
    return tg_op_of(TG_OP_DEQUANTIZE, params, sizeof *params);
}

/* The same real values under the output's quantization. Either side may be per channel, and x may be S32 sums. */
static inline tg_op tg_requantize(void)
{
    return tg_op_of(TG_OP_REQUANTIZE, NULL, 0);
}

/* All zeros gives the defaults. */
typedef struct tg_cast_params {
    bool saturate; /* an integer stops at the limits of a narrower type, rather than wraps */
} tg_cast_params;

/* Converts stored values, whatever the quantization on either side. A float is truncated and saturated to an integer,
 * with NaN as 0. Anything but zero is true. */
static inline tg_op tg_cast(const tg_cast_params *params)
{
    return tg_op_of(TG_OP_CAST, params, sizeof *params);
}

#endif
