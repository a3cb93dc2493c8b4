/* What conv, depthwise and matmul do with a finished sum. kernels/output.h has the vector code. */
#ifndef TG_CPU_OUTPUT_H
#define TG_CPU_OUTPUT_H

#include "prim/step.h"

typedef struct tg_cpu_output {
    tg_type type;

    /* Of F32. */
    tg_bounds bounds;
    bool has_min, has_max, hard_swish;

    /* Of 8 bits. Bytes are made unsigned, and then `flip` turns them into signed ones. */
    int16_t zero_point;
    uint8_t low, high, flip;
    bool saturation_suffices; /* whether `low`, `high` and `flip` change nothing */
} tg_cpu_output;

static inline tg_cpu_output tg_cpu_output_of(const tg_step *step)
{
    const tg_tensor_info *info = &tg_step_output(step)->info;
    tg_cpu_output output = {.type = info->type,
                            .bounds = step->bounds,
                            .has_min = step->bounds.min != -INFINITY,
                            .has_max = step->bounds.max != INFINITY,
                            .hard_swish = step->conv.hard_swish};
    if (tg_type_is_byte(info->type)) {
        const tg_bounds bounds = tg_bounds_then(step->bounds, tg_centred_range(info));
        output.flip = info->type == TG_S8 ? 0x80 : 0;
        output.zero_point = (int16_t)(info->quant.zero_point + output.flip);
        output.low = (uint8_t)((int32_t)bounds.min + output.zero_point);
        output.high = (uint8_t)((int32_t)bounds.max + output.zero_point);
        output.saturation_suffices = output.low == 0 && output.high == UINT8_MAX && !output.flip;
    }
    return output;
}

#endif
