/* Fuses a map into the map that alone reads it. The store between them becomes instructions that round and saturate
 * in the same way, so the result keeps its bytes. The first map is left for tg_drop_unused_steps. */
#include <string.h>

#include "prim/passes/pairing.h"
#include "prim/passes/passes.h"

/* The most instructions that stand in for a store. */
enum { STORE_INSTRUCTIONS = 4 };

static tg_type result_type(const tg_step *step)
{
    return step->map.instructions[step->map.count - 1].type;
}

/* Back ends run a map from one 8-bit tensor to another as a table, and have fast forms for two such inputs. */
static bool is_on_bytes(const tg_step *step, int32_t most_inputs)
{
    for (int32_t i = 0; i <= step->input_count; i++)
        if (!tg_type_is_byte(step->operands[i].info.type))
            return false;
    return step->input_count <= most_inputs;
}

static bool can_imitate_store(const tg_step *producer, const tg_view *read)
{
    const tg_tensor_info *stored = &tg_step_output(producer)->info;
    if (stored->type != read->info.type || stored->quant.zero_point != read->info.quant.zero_point)
        return false;
    if (tg_type_is_float(stored->type) || tg_type_size(stored->type) <= 2)
        return true;
    return stored->quant.zero_point == 0 &&
           (stored->type == TG_S64 || (stored->type == TG_S32 && result_type(producer) != TG_S64));
}

/* What a load would find after `producer` had stored `value`. */
static int32_t imitate_store(tg_map_builder *map, const tg_step *producer, int32_t value)
{
    const tg_tensor_info *stored = &tg_step_output(producer)->info;
    const tg_type type = result_type(producer);
    if (stored->type == TG_BOOL)
        return tg_map_binary(map, TG_MAP_NOT_EQUAL, value, tg_map_integer(map, type, 0));

    tg_bounds bounds = type == TG_F32 ? producer->bounds : TG_UNBOUNDED;
    if (tg_type_is_integer(stored->type) && tg_type_size(stored->type) <= 2)
        bounds = tg_bounds_then(bounds, tg_centred_range(stored));
    value = tg_map_clamp(map, value, bounds);
    if (type != TG_F32 || stored->type == TG_F32)
        return value;
    if (tg_type_is_float(stored->type))
        return tg_map_add(
            map, (tg_map_instruction){.opcode = TG_MAP_NARROW, .type = TG_F32, .a = value, .integer = stored->type});
    /* The conversion turns NaN into 0. */
    return tg_map_convert(map, tg_map_unary(map, TG_MAP_ROUND, value), stored->type == TG_S64 ? TG_S64 : TG_S32);
}

/* Appends a map's instructions and returns its result. Input `replaced`, unless that is -1, is `replacement`. */
static int32_t replay(tg_map_builder *map, const tg_map *source, const tg_view *inputs, int32_t replaced,
                      int32_t replacement)
{
    int32_t values[TG_MAP_MAX_INSTRUCTIONS] = {0};
    for (int32_t i = 0; i < source->count; i++) {
        tg_map_instruction instruction = source->instructions[i];
        if (instruction.opcode == TG_MAP_LOAD) {
            values[i] = instruction.a == replaced ? tg_map_convert(map, replacement, instruction.type)
                                                  : tg_map_load(map, &inputs[instruction.a], instruction.type);
            continue;
        }
        tg_map_renumber(&instruction, values);
        values[i] = tg_map_add(map, instruction);
    }
    return values[source->count - 1];
}

/* Puts the consumer's operands, followed by the producer's inputs, into one shape. */
static bool align_operands(const tg_program *program, const tg_step *producer, const tg_step *consumer, int32_t which,
                           tg_view *views)
{
    const int32_t count = consumer->input_count + 1;
    tg_pairing pairings[TG_MAP_MAX_INPUTS];
    memcpy(views, consumer->operands, (size_t)count * sizeof *views);
    for (int32_t i = 0; i < producer->input_count; i++) {
        if (!tg_pair(program, tg_step_output(producer), &producer->operands[i], &pairings[i]))
            return false;
        tg_pairing_split(&pairings[i], views, count, which);
    }
    for (int32_t i = 0; i < producer->input_count; i++) {
        tg_view *input = &views[count + i];
        *input = views[which];
        if (!tg_pairing_move(&pairings[i], input))
            return false;
        input->info.type = producer->operands[i].info.type;
        input->info.quant = producer->operands[i].info.quant;
    }
    return true;
}

/* The map that may be fused into input `which` of `consumer`, or NULL. */
static const tg_step *find_producer(const tg_program *program, const tg_buffer_index *indices, const tg_step *consumer,
                                    int32_t which)
{
    const tg_view *read = &consumer->operands[which];
    const tg_buffer_index *index = &indices[read->buffer];
    const tg_step *producer = index->last_writer;
    if (program->buffers[read->buffer].kind != TG_BUFFER_ARENA || index->reads != 1 || index->writes != 1 ||
        producer >= consumer || producer->primitive != TG_PRIM_MAP || !can_imitate_store(producer, read))
        return NULL;
    if (producer->map.count + STORE_INSTRUCTIONS + consumer->map.count > TG_MAP_MAX_INSTRUCTIONS ||
        producer->input_count + consumer->input_count - 1 > TG_MAP_MAX_INPUTS)
        return NULL;
    if (tg_tensor_elements(&read->info) > tg_tensor_elements(&tg_step_output(producer)->info))
        return NULL; /* a broadcast would repeat its work */
    for (int32_t i = 0; i < producer->input_count; i++)
        if (tg_is_written_after(&indices[producer->operands[i].buffer], producer))
            return NULL;
    return producer;
}

static void count_reads(tg_buffer_index *indices, const tg_step *step, int32_t change)
{
    for (int32_t i = 0; i < step->input_count; i++)
        indices[step->operands[i].buffer].reads += change;
}

static tg_status try_input(const tg_program *program, tg_buffer_index *indices, tg_step *consumer, int32_t which,
                           bool *changed, tg_error *error)
{
    const tg_step *producer = find_producer(program, indices, consumer, which);
    tg_view views[TG_MAP_MAX_INPUTS + 2];
    if (!producer || !align_operands(program, producer, consumer, which, views))
        return TG_OK;

    /* The new step is written to a program of its own, with room for one. */
    tg_step fused;
    tg_program draft = *program;
    draft.steps = &fused;
    draft.step_count = 0;
    draft.step_capacity = 1;
    tg_builder builder = {.program = &draft, .name = consumer->name, .error = error};
    tg_map_builder map = {.builder = &builder};
    const tg_view *output = &views[consumer->input_count];
    const int32_t between = imitate_store(&map, producer, replay(&map, &producer->map, output + 1, -1, 0));
    const tg_bounds bounds = result_type(consumer) == TG_F32 ? consumer->bounds : TG_UNBOUNDED;
    tg_map_store(&map, replay(&map, &consumer->map, views, which, between), bounds, output);
    TG_TRY(builder.status);
    if (draft.step_count == 0 || (!is_on_bytes(&fused, 1) && (is_on_bytes(producer, 2) || is_on_bytes(consumer, 2))))
        return TG_OK;

    count_reads(indices, producer, -1);
    count_reads(indices, consumer, -1);
    count_reads(indices, &fused, 1);
    *consumer = fused;
    *changed = true;
    return TG_OK;
}

tg_status tg_fuse_maps(tg_program *program, tg_region *scratch, tg_error *error)
{
    tg_buffer_index *indices = tg_index_buffers(program, scratch);
    TG_ALLOCATED(indices);
    for (tg_step *step = program->steps; step < program->steps + program->step_count; step++) {
        for (bool changed = step->primitive == TG_PRIM_MAP; changed;) {
            changed = false;
            for (int32_t i = 0; i < step->input_count && !changed; i++)
                TG_TRY(try_input(program, indices, step, i, &changed, error));
        }
    }
    return TG_OK;
}
