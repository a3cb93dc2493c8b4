#include "cpu/epilogue.h"

#include "cpu/conv.h"
#include "cpu/unit.h"
#include "prim/passes/pairing.h"
#include "prim/passes/passes.h"

/* Whether a map loads each of its F32 inputs and then applies one operation to them all. */
static bool is_one_operation(const tg_step *step, tg_map_opcode opcode)
{
    const int32_t inputs = tg_map_arity(opcode);
    if (step->primitive != TG_PRIM_MAP || step->input_count != inputs || step->map.count != inputs + 1)
        return false;
    const tg_map_instruction *code = step->map.instructions;
    for (int32_t i = 0; i <= inputs; i++)
        if (step->operands[i].info.type != TG_F32 || code[i].type != TG_F32 ||
            code[i].opcode != (i < inputs ? TG_MAP_LOAD : opcode))
            return false;
    return inputs == 1 || (code[0].a != code[1].a && code[2].a != code[2].b);
}

/* The float convolution that is all there is behind one of a map's inputs, if it can wait until the map's turn. */
static tg_step *producer_of(const tg_buffer_index *indices, const tg_view *input)
{
    const tg_buffer_index *index = &indices[input->buffer];
    tg_step *step = index->mentions->step;
    if (index->reads != 1 || index->writes != 1 || index->last_writer != step || step->primitive > TG_PRIM_DEPTHWISE ||
        step->operands[TG_CONV_INPUT].info.type != TG_F32 || step->conv.hard_swish ||
        tg_tensor_elements(&tg_step_output(step)->info) != tg_tensor_elements(&input->info))
        return NULL;
    for (int32_t i = 0; i < step->input_count; i++)
        if (tg_view_is_present(&step->operands[i]) && tg_is_written_after(&indices[step->operands[i].buffer], step))
            return NULL;
    return step;
}

/* One of a map's operands, arranged as the producer of input `which` sees its output. */
static bool arrange(const tg_program *program, const tg_step *map, int32_t which, int32_t operand,
                    const tg_step *producer, tg_view *view)
{
    tg_pairing pairing;
    *view = *tg_step_output(producer);
    return tg_pair(program, &map->operands[which], &map->operands[operand], &pairing) &&
           tg_pairing_move(&pairing, view) && tg_view_has_unit_stride(view);
}

/* Turns a map into the producer of one of its inputs, and leaves that without operands. */
static tg_status fuse(tg_program *program, const tg_buffer_index *indices, tg_step *map, int32_t which, tg_error *error)
{
    tg_step *producer = producer_of(indices, &map->operands[which]);
    tg_view output, addend;
    if (!producer || !arrange(program, map, which, map->input_count, producer, &output))
        return TG_OK;
    const bool adds = map->input_count == 2;
    if (adds ? producer->primitive != TG_PRIM_CONV || producer->input_count > TG_CONV_ADDEND ||
                   tg_is_bounded(producer->bounds) || !arrange(program, map, which, 1 - which, producer, &addend)
             : tg_is_bounded(map->bounds))
        return TG_OK;

    tg_step fused = *producer;
    fused.operands = TG_NEW(program->region, tg_view, TG_CONV_ADDEND + 2);
    TG_ALLOCATED(fused.operands);
    for (int32_t i = 0; i < producer->input_count; i++)
        fused.operands[i] = producer->operands[i];
    if (adds) {
        fused.operands[fused.input_count++] = addend;
        fused.bounds = map->bounds;
    }
    fused.conv.hard_swish = !adds;
    *tg_step_output(&fused) = output;
    *map = fused;
    producer->operands = NULL;
    return TG_OK;
}

tg_status tg_cpu_fuse_epilogues(tg_program *program, tg_region *region, tg_error *error)
{
    const tg_buffer_index *indices = NULL;
    tg_step *steps = program->steps, *end = steps + program->step_count;
    for (tg_step *step = steps; step < end; step++) {
        if (!is_one_operation(step, TG_MAP_ADD) && !is_one_operation(step, TG_MAP_HARD_SWISH))
            continue;
        if (!indices)
            indices = tg_index_buffers(program, region);
        TG_ALLOCATED(indices);
        /* The later producer first, so that the order of the steps changes least. */
        const int32_t last = step->input_count - 1;
        const tg_step *writer = indices[step->operands[last].buffer].last_writer;
        const int32_t first = writer && !tg_is_written_after(&indices[step->operands[0].buffer], writer) ? last : 0;
        TG_TRY(fuse(program, indices, step, first, error));
        if (last && step->primitive == TG_PRIM_MAP)
            TG_TRY(fuse(program, indices, step, last - first, error));
    }
    program->step_count = 0;
    for (const tg_step *step = steps; step < end; step++)
        if (step->operands)
            steps[program->step_count++] = *step;
    return TG_OK;
}
