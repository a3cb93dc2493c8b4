#include "prim/step.h"

int64_t tg_step_multiply_adds(const tg_step *step)
{
    if (step->primitive > TG_PRIM_MATMUL)
        return 0;
    const int64_t *weights = step->operands[TG_CONV_WEIGHTS].info.shape;
    const int64_t depth = step->primitive == TG_PRIM_MATMUL ? weights[3] : weights[1] * weights[2] * weights[3];
    return tg_saturating_multiply(tg_tensor_elements(&tg_step_output(step)->info), depth);
}

int64_t tg_step_bytes(const tg_step *step)
{
    int64_t bytes = 0;
    for (int32_t i = 0; i < step->input_count + step->output_count; i++) {
        const tg_view *operand = &step->operands[i];
        bytes += tg_view_distinct_elements(operand) * (int64_t)tg_type_size(operand->info.type);
    }
    return bytes;
}

static bool are_dense(const tg_view *views, int32_t count)
{
    for (int32_t i = 0; i < count; i++)
        if (!tg_view_is_dense(&views[i]))
            return false;
    return true;
}

bool tg_step_strides_are_valid(const tg_step *step)
{
    const tg_view *input = step->operands;
    const bool scans =
        step->primitive == TG_PRIM_POOL || step->primitive == TG_PRIM_REDUCE || step->primitive == TG_PRIM_RESIZE;
    if (scans && !tg_view_can_be_scanned(input))
        return false;
    switch (step->primitive) {
    case TG_PRIM_MAP:
    case TG_PRIM_COPY: return true;
    case TG_PRIM_HOST: return are_dense(step->operands, step->input_count + step->output_count);
    case TG_PRIM_REDUCE:
        if (input->info.shape[2] == 1 && input->info.shape[1] != 1 && input->stride[1] != 1)
            return false;
        break;
    case TG_PRIM_NORMALIZE:
    case TG_PRIM_GATHER:
        if (!are_dense(input + 1, step->input_count - 1))
            return false;
        break;
    default: break;
    }
    return tg_view_has_unit_stride(input) && tg_view_has_unit_stride(tg_step_output(step));
}
