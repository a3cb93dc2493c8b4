/* Constants on the device, and packed weights. Those that last as long as the model serve all its plans. */
#ifndef TG_OPENCL_WEIGHTS_H
#define TG_OPENCL_WEIGHTS_H

#include "opencl/compiler.h"

/* kernels/pack.cl has the same struct, and describes the result. It has no padding, and so can be part of a key. */
typedef struct tg_cl_packing {
    int64_t problem_stride[2], channel_stride, term_stride[3], bias_stride;
    int32_t problems[2], channels, terms[3];
    int32_t panels, panel_units;
    int32_t type, bias_type, packed_type;
    int32_t input_zero, is_depthwise, is_quantized, together, per_channel;
} tg_cl_packing;

/* Where a view is. A constant is sent to the device on first use. */
tg_cl_operand tg_cl_operand_of(tg_cl_compiler *compiler, const tg_view *view);

/* A table that is worked out while planning. */
tg_cl_operand tg_cl_table(tg_cl_compiler *compiler, const void *data, int64_t size);

/* How the weights of a conv, matmul or depthwise are packed. */
tg_cl_packing tg_cl_packing_of(const tg_cl_compiler *compiler, const tg_step *step);

/* The channels with their padding, over all problems. */
static inline int64_t tg_cl_packed_channels(const tg_cl_packing *packing)
{
    return (int64_t)packing->problems[0] * packing->problems[1] * packing->panels * TG_CL_TEAM;
}

int64_t tg_cl_packed_size(const tg_cl_packing *packing);

/* Sets the stage's weights: by packing them now, or by adding a launch that does. */
void tg_cl_pack(tg_cl_compiler *compiler, tg_cl_stage *stage, const tg_cl_packing *packing);

#endif
