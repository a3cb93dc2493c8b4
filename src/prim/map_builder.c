#include "prim/builder.h"

#include <string.h>

static tg_type type_of(const tg_map_builder *map, int32_t value)
{
    return map->instructions[value].type;
}

int32_t tg_map_add(tg_map_builder *map, tg_map_instruction instruction)
{
    if (map->instruction_count == TG_MAP_MAX_INSTRUCTIONS) {
        TG_BUILD_FAIL(map->builder, TG_UNSUPPORTED, "an elementwise step needs more than %d instructions",
                      TG_MAP_MAX_INSTRUCTIONS);
        return 0;
    }
    map->instructions[map->instruction_count] = instruction;
    return map->instruction_count++;
}

int32_t tg_map_unary(tg_map_builder *map, tg_map_opcode opcode, int32_t a)
{
    return tg_map_add(map, (tg_map_instruction){.opcode = opcode, .type = type_of(map, a), .a = a});
}

int32_t tg_map_binary(tg_map_builder *map, tg_map_opcode opcode, int32_t a, int32_t b)
{
    const tg_type type = opcode >= TG_MAP_EQUAL ? TG_S32 : type_of(map, a);
    return tg_map_add(map, (tg_map_instruction){.opcode = opcode, .type = type, .a = a, .b = b});
}

int32_t tg_map_ternary(tg_map_builder *map, tg_map_opcode opcode, int32_t a, int32_t b, int32_t c)
{
    return tg_map_add(map, (tg_map_instruction){.opcode = opcode, .type = type_of(map, b), .a = a, .b = b, .c = c});
}

int32_t tg_map_float(tg_map_builder *map, float value)
{
    return tg_map_add(map, (tg_map_instruction){.opcode = TG_MAP_CONSTANT, .type = TG_F32, .k = {value}});
}

int32_t tg_map_integer(tg_map_builder *map, tg_type type, int64_t value)
{
    if (type == TG_F32)
        return tg_map_float(map, (float)value);
    return tg_map_add(map, (tg_map_instruction){.opcode = TG_MAP_CONSTANT, .type = type, .integer = value});
}

int32_t tg_map_convert(tg_map_builder *map, int32_t a, tg_type type)
{
    if (type_of(map, a) == type)
        return a;
    return tg_map_add(map, (tg_map_instruction){.opcode = TG_MAP_CONVERT, .type = type, .a = a});
}

int32_t tg_map_scale(tg_map_builder *map, int32_t a, float factor)
{
    if (factor == 1)
        return a;
    return tg_map_add(map, (tg_map_instruction){.opcode = TG_MAP_SCALE, .type = TG_F32, .a = a, .k = {factor}});
}

/* The larger or the smaller of an integer and a bound, unless the bound is beyond the integer's type. */
static int32_t limit_integer(tg_map_builder *map, tg_map_opcode opcode, int32_t a, float bound)
{
    const tg_type type = type_of(map, a);
    const int64_t limit = tg_clamp(tg_read_integer(TG_F32, &bound, 0), tg_type_min(type), tg_type_max(type));
    if (limit == (opcode == TG_MAP_MAX ? tg_type_min(type) : tg_type_max(type)))
        return a;
    return tg_map_binary(map, opcode, a, tg_map_integer(map, type, limit));
}

int32_t tg_map_clamp(tg_map_builder *map, int32_t a, tg_bounds bounds)
{
    if (bounds.min == -INFINITY && bounds.max == INFINITY)
        return a;
    if (type_of(map, a) != TG_F32)
        return limit_integer(map, TG_MAP_MIN, limit_integer(map, TG_MAP_MAX, a, bounds.min), bounds.max);
    return tg_map_add(
        map, (tg_map_instruction){.opcode = TG_MAP_CLAMP, .type = TG_F32, .a = a, .k = {bounds.min, bounds.max}});
}

/* A constant that holds an array of `info`'s quantization, shaped to broadcast along its axis. */
static tg_view channel_values(tg_builder *builder, const tg_tensor_info *info, tg_type type, const void *values)
{
    tg_tensor_info vector = {.type = type, .rank = info->rank};
    for (int32_t axis = 0; axis < info->rank; axis++)
        vector.shape[axis] = axis == info->quant.axis ? info->shape[axis] : 1;
    return tg_build_constant(builder, &vector, values);
}

static int32_t load_scales(tg_map_builder *map, const tg_tensor_info *info)
{
    const tg_view scales = channel_values(map->builder, info, TG_F32, info->quant.scales);
    return tg_map_load(map, &scales, TG_F32);
}

static int32_t load_zero_points(tg_map_builder *map, const tg_tensor_info *info, tg_type type)
{
    const tg_view zero_points = channel_values(map->builder, info, TG_S32, info->quant.zero_points);
    return tg_map_load(map, &zero_points, type);
}

/* Kernels see one zero point for each operand of a map, so the instructions apply those of channels. */
static tg_view without_channels(const tg_view *view)
{
    tg_view result = *view;
    if (view->info.quant.scales)
        result.info.quant =
            (tg_quantization){.scale = 1, .zero_point = view->info.quant.zero_points ? 0 : view->info.quant.zero_point};
    return result;
}

/* The narrowest type of value that holds every centred integer of a tensor. */
static tg_type integer_type_for(const tg_tensor_info *info)
{
    const bool plain = !info->quant.zero_points && info->quant.zero_point == 0;
    return tg_type_size(info->type) <= 2 || (info->type == TG_S32 && plain) ? TG_S32 : TG_S64;
}

static int32_t add_input(tg_map_builder *map, const tg_view *input)
{
    for (int32_t i = 0; i < map->input_count; i++)
        if (tg_view_same_place(&map->inputs[i], input) &&
            map->inputs[i].info.quant.zero_point == input->info.quant.zero_point)
            return i;
    if (map->input_count == TG_MAP_MAX_INPUTS) {
        TG_BUILD_FAIL(map->builder, TG_UNSUPPORTED, "an elementwise step needs more than %d inputs", TG_MAP_MAX_INPUTS);
        return 0;
    }
    map->inputs[map->input_count] = *input;
    return map->input_count++;
}

int32_t tg_map_load(tg_map_builder *map, const tg_view *input, tg_type type)
{
    const tg_view plain = without_channels(input);
    tg_map_instruction load = {.opcode = TG_MAP_LOAD, .type = type, .a = add_input(map, &plain)};
    if (tg_type_is_float(input->info.type))
        load.type = TG_F32;
    else if (input->info.quant.zero_points)
        load.type = integer_type_for(&input->info);
    int32_t value = tg_map_add(map, load);
    if (input->info.quant.zero_points)
        value = tg_map_binary(map, TG_MAP_SUBTRACT, value, load_zero_points(map, &input->info, load.type));
    return tg_map_convert(map, value, type);
}

int32_t tg_map_load_real(tg_map_builder *map, const tg_view *input)
{
    const int32_t centred = tg_map_load(map, input, TG_F32);
    if (input->info.quant.scales)
        return tg_map_binary(map, TG_MAP_MULTIPLY, centred, load_scales(map, &input->info));
    return tg_map_scale(map, centred, tg_scale_at(&input->info, 0));
}

/* Of two inputs of one size the newer wins, so that a residual sum takes the order that its products work in, and does
 * not hand an awkward one on from block to block. */
static bool decides_order(const tg_program *program, const tg_view *input, const tg_view *other)
{
    const int64_t lead = tg_view_distinct_elements(input) - tg_view_distinct_elements(other);
    return lead > 0 ||
           (lead == 0 && input->buffer > other->buffer && program->buffers[input->buffer].kind == TG_BUFFER_ARENA);
}

tg_view tg_map_output(tg_map_builder *map, const tg_tensor_info *info)
{
    const tg_view *largest = NULL;
    for (const tg_view *input = map->inputs; input < map->inputs + map->input_count; input++)
        if (!largest || decides_order(map->builder->program, input, largest))
            largest = input;
    if (!largest)
        return tg_build_tensor(map->builder, info);
    const tg_view like = tg_view_broadcast(largest, info->rank, info->shape);
    return tg_build_tensor_like(map->builder, info, &like);
}

/* Turns a load of one constant element into an immediate. */
static void inline_constant(const tg_map_builder *map, tg_map_instruction *load)
{
    const tg_view *input = &map->inputs[load->a];
    const void *data = tg_program_constant(map->builder->program, input);
    if (!data || tg_view_distinct_elements(input) != 1)
        return;
    *load = (tg_map_instruction){.opcode = TG_MAP_CONSTANT, .type = load->type};
    if (tg_type_is_float(input->info.type)) {
        load->k[0] = (float)tg_read_real(input->info.type, data, 0);
        return;
    }
    const uint64_t stored = (uint64_t)tg_read_integer(input->info.type, data, 0);
    const int64_t centred = (int64_t)(stored - (uint64_t)input->info.quant.zero_point);
    if (load->type == TG_F32)
        load->k[0] = (float)centred;
    else
        load->integer = load->type == TG_S32 ? (int32_t)centred : centred;
}

/* Marks the instructions that `value` depends on. */
static void mark_needed(tg_map_builder *map, int32_t value, bool *needed)
{
    needed[value] = true;
    for (int32_t i = value; i >= 0; i--) {
        const tg_map_instruction *instruction = &map->instructions[i];
        const int32_t arguments[] = {instruction->a, instruction->b, instruction->c};
        for (int32_t j = 0; needed[i] && j < tg_map_arity(instruction->opcode); j++)
            needed[arguments[j]] = true;
    }
}

/* Appends the step, with only the instructions and inputs that `value` needs. */
static void finish(tg_map_builder *map, int32_t value, tg_bounds bounds, const tg_view *output)
{
    tg_map_instruction *kept = tg_build_memory(map->builder, (size_t)value + 1, sizeof *kept);
    if (!kept)
        return;
    bool needed[TG_MAP_MAX_INSTRUCTIONS] = {0}, has_variable = false;
    mark_needed(map, value, needed);
    for (int32_t i = 0; i <= value; i++)
        has_variable |= needed[i] && map->instructions[i].opcode == TG_MAP_LOAD &&
                        !tg_program_constant(map->builder->program, &map->inputs[map->instructions[i].a]);

    tg_view operands[TG_MAP_MAX_INPUTS + 1];
    tg_step step = {.primitive = TG_PRIM_MAP, .operands = operands, .output_count = 1, .bounds = bounds};
    int32_t new_index[TG_MAP_MAX_INSTRUCTIONS] = {0}, new_input[TG_MAP_MAX_INPUTS];
    memset(new_input, -1, sizeof new_input);
    for (int32_t i = 0; i <= value; i++) {
        if (!needed[i])
            continue;
        tg_map_instruction instruction = map->instructions[i];
        if (instruction.opcode == TG_MAP_LOAD && has_variable)
            inline_constant(map, &instruction);
        if (instruction.opcode == TG_MAP_LOAD) {
            if (new_input[instruction.a] < 0) {
                new_input[instruction.a] = step.input_count;
                operands[step.input_count++] =
                    tg_view_broadcast(&map->inputs[instruction.a], output->info.rank, output->info.shape);
            }
            instruction.a = new_input[instruction.a];
        }
        tg_map_renumber(&instruction, new_index);
        new_index[i] = step.map.count;
        kept[step.map.count++] = instruction;
    }
    step.map.instructions = kept;
    operands[step.input_count] = without_channels(output);
    tg_build_step(map->builder, &step);
}

/* A centred value as the integer that is stored, for an output with a zero point in each channel. */
static int32_t add_zero_points(tg_map_builder *map, int32_t value, const tg_tensor_info *info)
{
    const tg_type type = type_of(map, value) == TG_S64 ? TG_S64 : integer_type_for(info);
    const float limit = type == TG_S32 ? 0x1p30F : 0x1p62F; /* so that the sum cannot wrap */
    if (type_of(map, value) == TG_F32)
        value = tg_map_unary(map, TG_MAP_ROUND, value);
    value = tg_map_convert(map, tg_map_clamp(map, value, (tg_bounds){-limit, limit}), type);
    return tg_map_binary(map, TG_MAP_ADD, value, load_zero_points(map, info, type));
}

void tg_map_store(tg_map_builder *map, int32_t value, tg_bounds bounds, const tg_view *output)
{
    if (tg_type_is_float(output->info.type))
        value = tg_map_convert(map, value, TG_F32);
    if (type_of(map, value) != TG_F32 || output->info.type == TG_BOOL || output->info.quant.zero_points) {
        value = tg_map_clamp(map, value, bounds);
        bounds = TG_UNBOUNDED;
    }
    if (output->info.type == TG_BOOL && type_of(map, value) == TG_F32)
        value = tg_map_binary(map, TG_MAP_NOT_EQUAL, value, tg_map_float(map, 0));
    if (output->info.quant.zero_points)
        value = add_zero_points(map, value, &output->info);
    finish(map, value, bounds, output);
}

void tg_map_store_real(tg_map_builder *map, int32_t value, const tg_view *output)
{
    const tg_tensor_info *info = &output->info;
    if (info->quant.scales)
        value = tg_map_binary(map, TG_MAP_DIVIDE, value, load_scales(map, info));
    else if (tg_scale_at(info, 0) != 1)
        value = tg_map_binary(map, TG_MAP_DIVIDE, value, tg_map_float(map, info->quant.scale));
    tg_map_store(map, value, TG_UNBOUNDED, output);
}

void tg_build_convert(tg_builder *builder, const tg_view *from, const tg_view *to)
{
    const tg_tensor_info *a = &from->info, *b = &to->info;
    if (a->type == b->type && tg_same_quantization(a, b)) {
        tg_build_copy(builder, from, to);
        return;
    }
    tg_map_builder map = {.builder = builder};
    if (a->quant.scales || b->quant.scales || tg_scale_at(a, 0) != tg_scale_at(b, 0)) {
        tg_map_store_real(&map, tg_map_load_real(&map, from), to);
        return;
    }
    const bool exact_as_float =
        tg_type_is_float(a->type) ||
        (tg_type_size(a->type) <= 2 && b->type != TG_BOOL && (tg_type_size(b->type) <= 2 || tg_type_is_float(b->type)));
    tg_map_store(&map, tg_map_load(&map, from, exact_as_float ? TG_F32 : integer_type_for(a)), TG_UNBOUNDED, to);
}
