/* cpu/output.h on vectors. */
#ifndef TG_CPU_KERNELS_OUTPUT_H
#define TG_CPU_KERNELS_OUTPUT_H

#include "cpu/kernels/formulas.h"
#include "cpu/output.h"

TG_INLINE vf finish_floats(const tg_cpu_output *output, vf sums)
{
    const vf bounded = vf_clamp(sums, vf_splat(output->bounds.min), vf_splat(output->bounds.max));
    return output->hard_swish ? lane_hard_swish(bounded) : bounded;
}

/* Lowering has proved that the product fits. */
TG_INLINE vi requantize(vi sums, vf multipliers)
{
    return vi_round(vf_from_vi(sums) * multipliers);
}

/* Completes what vb_pack or vb_narrow has made with the output's zero point. */
TG_INLINE vb finish_bytes(const tg_cpu_output *output, vb saturated)
{
    if (output->saturation_suffices)
        return saturated;
    return vb_min(vb_max(saturated, vb_splat(output->low)), vb_splat(output->high)) ^ output->flip;
}

#endif
