/* Joins each map to the step before it, where it alone reads that step's result. */
#include "opencl/compiler.h"
#include "prim/passes/pairing.h"

static bool reads_buffer(const tg_step *step, int32_t buffer)
{
    for (int32_t i = 0; step && i < step->input_count; i++)
        if (tg_view_is_present(&step->operands[i]) && step->operands[i].buffer == buffer)
            return true;
    return false;
}

static bool same_coding(const tg_view *a, const tg_view *b)
{
    return a->info.type == b->info.type && a->info.quant.zero_point == b->info.quant.zero_point;
}

/* Whether one write fills a buffer of the arena, and `reads` are all that read it. */
static bool is_private(const tg_program *program, const tg_buffer_use *uses, const tg_view *written, int32_t reads)
{
    const tg_buffer *buffer = &program->buffers[written->buffer];
    return buffer->kind == TG_BUFFER_ARENA && (int64_t)tg_tensor_bytes(&written->info) == buffer->size &&
           uses[written->buffer].writes == 1 && uses[written->buffer].reads == reads;
}

bool tg_cl_can_follow(const tg_program *program, const tg_buffer_use *uses, const tg_cl_stage *stages, int32_t last)
{
    const tg_view *written = tg_cl_stage_output(&stages[last - 1]), *read = stages[last].step->operands;
    const int32_t output = tg_cl_stage_output(&stages[last])->buffer;
    for (int32_t i = 0; i < last; i++)
        if (reads_buffer(stages[i].step, output) || reads_buffer(stages[i].map, output))
            return false;
    return is_private(program, uses, written, 1) && tg_same_shape(&written->info, &read->info) &&
           same_coding(written, read) && tg_view_same_place(written, read);
}

static bool takes_a_map(const tg_step *step)
{
    const bool is_product = step->primitive <= TG_PRIM_MATMUL;
    if (!is_product && step->primitive != TG_PRIM_POOL && step->primitive != TG_PRIM_NORMALIZE)
        return false;
    const tg_tensor_info *output = &tg_step_output(step)->info;
    return tg_type_is_float(output->type) || tg_type_size(output->type) <= 2 ||
           (is_product && output->type == TG_S32 && output->quant.zero_point == 0);
}

/* The map's operand `partner`, in the shape and order of `result`, which the map reads as `read`. */
static bool align(const tg_program *program, const tg_view *result, const tg_view *read, tg_view *partner)
{
    tg_pairing pairing;
    tg_view moved = *result;
    if (!tg_pair(program, read, partner, &pairing) || !tg_pairing_move(&pairing, &moved))
        return false;
    moved.info.type = partner->info.type;
    moved.info.quant = (tg_quantization){.zero_point = partner->info.quant.zero_point};
    *partner = moved;
    return true;
}

static const tg_step *join_map(tg_cl_compiler *compiler, const tg_buffer_use *uses, const tg_step *step,
                               const tg_step *map)
{
    const tg_program *program = compiler->builder.program;
    if (map->primitive != TG_PRIM_MAP || !takes_a_map(step) || reads_buffer(step, tg_step_output(map)->buffer))
        return NULL;
    const tg_view *result = tg_step_output(step), *read = NULL;
    int32_t reads = 0;
    for (const tg_view *input = map->operands; input < tg_step_output(map); input++) {
        if (input->buffer != result->buffer)
            continue;
        read = read ? read : input;
        reads += same_coding(input, result) && tg_view_same_place(input, read);
    }
    if (!read || !is_private(program, uses, result, reads))
        return NULL;

    tg_step *joined = tg_cl_scratch(compiler, 1, sizeof *joined);
    tg_view *operands = tg_cl_scratch(compiler, (size_t)map->input_count + 1, sizeof *operands);
    if (!joined || !operands)
        return NULL;
    *joined = *map;
    joined->operands = operands;
    for (int32_t i = 0; i <= map->input_count; i++) {
        operands[i] = map->operands[i];
        if (!align(program, result, read, &operands[i]))
            return NULL;
    }
    return joined;
}

tg_cl_stage *tg_cl_make_stages(tg_cl_compiler *compiler, const tg_buffer_use *uses, size_t *count)
{
    const tg_program *program = compiler->builder.program;
    tg_cl_stage *stages = tg_cl_scratch(compiler, program->step_count, sizeof *stages);
    *count = 0;
    for (size_t i = 0; stages && i < program->step_count; i++) {
        tg_cl_stage *stage = &stages[(*count)++];
        stage->step = &program->steps[i];
        if (compiler->options->optimize && i + 1 < program->step_count)
            stage->map = join_map(compiler, uses, stage->step, stage->step + 1);
        i += stage->map != NULL;
    }
    return stages;
}
