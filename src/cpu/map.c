/* Planning a map: how its operands are reached, which loops run, and how often. */
#include "cpu/map.h"

#include <string.h>

#include "cpu/scalars.h"

enum {
    BLOCK_ELEMENTS = 1024,
    LONG_AXIS = 128, /* an inner axis of this size is worth a line of its own */
};

/* An operation while it is planned. Its arguments are *values*: first the operands, then the results of nodes. */
typedef struct node {
    tg_map_operation operation;
    int32_t arguments[3];
    tg_map_level level;
} node;

typedef struct planner {
    tg_map_plan *plan;
    const tg_step *step;
    tg_region *region;
    tg_error *error;
    tg_nest_axis inner; /* the axis that `width` spans */

    int32_t operand_count, node_count;
    node nodes[TG_MAP_MAX_OPERATIONS];
    int32_t blocks[TG_NEST_MAX_OPERANDS]; /* the value that holds each input's stored elements, without gaps */
} planner;

static void run_conversion(const tg_map_operation *operation, char *to, const char *a, const char *b, const char *c,
                           int64_t count)
{
    (void)b, (void)c;
    operation->convert(&operation->coding, to, a, count);
}

static void run_look_up(const tg_map_operation *operation, char *to, const char *a, const char *b, const char *c,
                        int64_t count)
{
    (void)b, (void)c;
    operation->unit->look_up(operation->table, to, a, count);
}

/* Operands. */

static int64_t element_size(const planner *p, int32_t operand)
{
    return (int64_t)tg_type_size(p->step->operands[operand].info.type);
}

static const tg_nest_axis *along(const planner *p)
{
    return &p->plan->nest.axes[p->plan->nest.rank - 1];
}

/* Whether blocks should span the last axis. They do if it is short, or if nothing has to be moved for that. */
static bool should_span(const planner *p)
{
    const tg_nest *nest = &p->plan->nest;
    const tg_nest_axis *inner = along(p);
    if (nest->rank < nest->fixed + 2 || inner->size > BLOCK_ELEMENTS / 2)
        return false;
    for (int32_t i = 0; i < p->operand_count && inner->size >= LONG_AXIS; i++) {
        const int64_t size = element_size(p, i), stride = inner[-1].stride[i];
        const bool dense = inner->stride[i] == size && stride == inner->size * size;
        if (stride != 0 && !dense && (inner->stride[i] == size || inner->stride[i] == 0))
            return false;
    }
    return true;
}

static void shape_blocks(planner *p)
{
    tg_map_plan *plan = p->plan;
    p->inner = should_span(p) ? tg_nest_take(&plan->nest, plan->nest.rank - 1) : (tg_nest_axis){.size = 1};
    plan->width = p->inner.size;

    /* Blocks of whole vectors stay aligned. */
    const int64_t grain = tg_max(TG_WIDEST_VECTOR / (plan->width & -plan->width), 1);
    plan->block = BLOCK_ELEMENTS / plan->width;
    plan->block = tg_min(plan->block < grain ? plan->block : plan->block / grain * grain, along(p)->size);

    for (int32_t i = 0; i < p->operand_count; i++) {
        const int64_t size = element_size(p, i);
        if ((plan->width == 1 || p->inner.stride[i] == size) &&
            (along(p)->size == 1 || along(p)->stride[i] == plan->width * size))
            plan->direct_size[i] = (uint8_t)size;
    }
}

static tg_map_level level_of(const planner *p, int32_t value)
{
    if (value >= p->operand_count)
        return p->nodes[value - p->operand_count].level;
    if (p->plan->direct_size[value] || along(p)->stride[value] != 0)
        return TG_EACH_BLOCK;
    for (const tg_nest_axis *axis = p->plan->nest.axes; axis < along(p); axis++)
        if (axis->size > 1 && axis->stride[value] != 0)
            return TG_EACH_LINE;
    return TG_EACH_CALL;
}

/* Arguments that it does not have are -1. Returns its value. */
static int32_t add_node(planner *p, tg_map_operation operation, int32_t a, int32_t b, int32_t c)
{
    node *added = &p->nodes[p->node_count];
    *added = (node){.operation = operation, .arguments = {a, b, c}};
    for (int32_t i = 0; i < 3 && added->arguments[i] >= 0; i++)
        added->level = (tg_map_level)tg_max(added->level, level_of(p, added->arguments[i]));
    return p->operand_count + p->node_count++;
}

static tg_move_axis move_axis(const tg_nest_axis *axis, int32_t operand, int64_t register_stride, bool outward)
{
    return outward ? (tg_move_axis){axis->size, axis->stride[operand], register_stride}
                   : (tg_move_axis){axis->size, register_stride, axis->stride[operand]};
}

/* Adds the move of an input into a register, or of `*value` to the output. */
static tg_status add_move(planner *p, int32_t operand, int32_t *value)
{
    const tg_map_plan *plan = p->plan;
    const bool outward = operand == p->step->input_count;
    const int64_t size = element_size(p, operand);
    tg_mover *mover = TG_NEW(p->region, tg_mover, 1);
    tg_error *error = p->error;
    TG_ALLOCATED(mover);
    *mover = (tg_mover){.cell = size, .along = move_axis(along(p), operand, plan->width * size, outward)};
    mover->along.size = plan->block;
    if (p->inner.stride[operand] == size)
        mover->cell *= plan->width;
    else if (plan->width > 1)
        mover->across[mover->across_count++] = move_axis(&p->inner, operand, size, outward);

    *value = add_node(p, (tg_map_operation){.mover = mover}, outward ? *value : operand, -1, -1);
    const int64_t total = tg_tensor_elements(&tg_step_output(p->step)->info) / plan->width;
    return tg_mover_plan(mover, plan->unit, level_of(p, operand) == TG_EACH_BLOCK ? total : 0, p->region, error);
}

/* General programs. */

static int32_t add_conversion(planner *p, tg_row_function *convert, tg_coding coding, int32_t value)
{
    return add_node(p, (tg_map_operation){.function = run_conversion, .convert = convert, .coding = coding}, value, -1,
                    -1);
}

static int32_t add_load(planner *p, const tg_map_instruction *load, float factor)
{
    const tg_cpu_unit *unit = p->plan->unit;
    const int32_t block = p->blocks[load->a];
    tg_coding coding = tg_coding_of(&p->step->operands[load->a]);
    coding.factor = factor;
    if (coding.type == load->type && !coding.zero_point && factor == 1)
        return block;
    if (load->type != TG_S64 &&
        (tg_type_size(coding.type) <= 2 || coding.type == TG_F32 || (coding.type == TG_S32 && !coding.zero_point)))
        return add_conversion(p, load->type == TG_F32 ? unit->read_floats : unit->read_integers, coding, block);
    const tg_map_operation scalar = {
        .function = tg_map_scalar, .opcode = TG_MAP_LOAD, .type = load->type, .coding = coding};
    return add_node(p, scalar, block, -1, -1);
}

/* The node that makes a value by an opcode, or NULL. */
static const node *made_by(const planner *p, int32_t value, int32_t opcode)
{
    const node *maker = value >= p->operand_count ? &p->nodes[value - p->operand_count] : NULL;
    return maker && maker->operation.opcode == opcode ? maker : NULL;
}

/* Saves a pass over the block: a product takes in a logistic function, and a sum takes in a product. */
static void absorb_argument(const planner *p, tg_map_operation *operation, int32_t arguments[3])
{
    const bool is_sum = operation->opcode == TG_MAP_ADD;
    for (int32_t i = 0; i < 2; i++) {
        const node *inner = made_by(p, arguments[i], is_sum ? TG_MAP_MULTIPLY : TG_MAP_LOGISTIC);
        if (!inner || inner->level != TG_EACH_BLOCK)
            continue;
        operation->opcode = is_sum ? TG_MAP_ADD_PRODUCT : TG_MAP_GATE;
        arguments[0] = arguments[1 - i];
        arguments[1] = inner->arguments[0];
        arguments[2] = inner->arguments[1];
        return;
    }
}

static int32_t add_instruction(planner *p, const tg_map_instruction *instruction, const int32_t *values)
{
    const tg_map_instruction *all = p->step->map.instructions;
    const int32_t arity = tg_map_arity(instruction->opcode);
    if (instruction->opcode == TG_MAP_LOAD)
        return add_load(p, instruction, 1);
    if (instruction->opcode == TG_MAP_CONVERT && all[instruction->a].type == instruction->type)
        return values[instruction->a];
    if (instruction->opcode == TG_MAP_SCALE && all[instruction->a].opcode == TG_MAP_LOAD &&
        element_size(p, all[instruction->a].a) <= 2)
        return add_load(p, &all[instruction->a], instruction->k[0]);

    tg_map_operation operation = {
        .opcode = (int32_t)instruction->opcode,
        .type = arity == 1 || arity == 2 ? all[instruction->a].type : instruction->type,
        .bounds =
            instruction->opcode == TG_MAP_CLAMP ? (tg_bounds){instruction->k[0], instruction->k[1]} : TG_UNBOUNDED,
        .k = {instruction->k[0], instruction->k[1]},
        .integer = instruction->opcode == TG_MAP_CONVERT ? instruction->type : instruction->integer,
    };
    int32_t arguments[] = {arity > 0 ? values[instruction->a] : -1, arity > 1 ? values[instruction->b] : -1,
                           arity > 2 ? values[instruction->c] : -1};
    if (operation.type == TG_F32 && (operation.opcode == TG_MAP_MULTIPLY || operation.opcode == TG_MAP_ADD))
        absorb_argument(p, &operation, arguments);
    if (instruction->opcode != TG_MAP_CONVERT || instruction->type != TG_S64)
        operation.function = p->plan->unit->map_function(operation.opcode, operation.type);
    if (!operation.function)
        operation.function = tg_map_scalar;
    return add_node(p, operation, arguments[0], arguments[1], arguments[2]);
}

static bool applies_bounds(const tg_map_operation *operation)
{
    return (operation->opcode >= TG_MAP_ADD && operation->opcode <= TG_MAP_DIVIDE) || operation->opcode == TG_MAP_FMA ||
           operation->opcode == TG_MAP_GATE || operation->opcode == TG_MAP_ADD_PRODUCT;
}

/* Returns the value that holds the output's stored elements. It comes from a node that runs for each block. */
static int32_t add_store(planner *p, int32_t value, tg_type type)
{
    const tg_cpu_unit *unit = p->plan->unit;
    tg_coding coding = tg_coding_of(tg_step_output(p->step));
    coding.bounds = type == TG_F32 ? p->step->bounds : TG_UNBOUNDED;
    node *last = value >= p->operand_count ? &p->nodes[value - p->operand_count] : NULL;
    if (last && last->level == TG_EACH_BLOCK && coding.type == type && !coding.zero_point &&
        (!tg_is_bounded(coding.bounds) || applies_bounds(&last->operation))) {
        if (tg_is_bounded(coding.bounds))
            last->operation.bounds = coding.bounds;
        return value;
    }
    const node *scale = made_by(p, value, TG_MAP_SCALE), *quotient = made_by(p, value, TG_MAP_DIVIDE);
    const node *divisor = quotient ? made_by(p, quotient->arguments[1], TG_MAP_CONSTANT) : NULL;
    coding.divides = divisor && type == TG_F32 && tg_type_is_byte(coding.type) && divisor->operation.k[0] >= 0x1p-60F &&
                     divisor->operation.k[0] <= 0x1p60F;
    if (scale || coding.divides) {
        coding.factor = (scale ? scale : divisor)->operation.k[0];
        value = (scale ? scale : quotient)->arguments[0];
    }
    if (tg_rows_can_write(type, &coding))
        value = add_conversion(p, type == TG_F32 ? unit->write_floats : unit->write_integers, coding, value);
    else
        value = add_node(p, (tg_map_operation){.function = tg_map_scalar_store, .type = type, .coding = coding}, value,
                         -1, -1);
    p->nodes[p->node_count - 1].level = TG_EACH_BLOCK;
    return value;
}

static int32_t add_program(planner *p)
{
    const tg_map *map = &p->step->map;
    int32_t values[TG_MAP_MAX_INSTRUCTIONS] = {0};
    for (int32_t i = 0; i < map->count; i++)
        values[i] = add_instruction(p, &map->instructions[i], values);
    return add_store(p, values[map->count - 1], map->instructions[map->count - 1].type);
}

/* Programs from bytes to bytes. */

/* Recognises the sum, product, minimum or maximum of two 8-bit inputs, and gives the instruction that joins them. */
static const tg_map_instruction *match_byte_arithmetic(const tg_step *step, tg_map_operation *operation)
{
    const tg_map_instruction *all = step->map.instructions, *last = &all[step->map.count - 1];
    const tg_map_instruction *join = last->opcode == TG_MAP_SCALE ? &all[last->a] : last;
    if (join->opcode == TG_MAP_MULTIPLY)
        *operation = (tg_map_operation){.opcode = TG_MAP_BYTE_PRODUCT, .k = {join == last ? 1 : last->k[0]}};
    else if (last->opcode == TG_MAP_WEIGHTED_SUM)
        *operation = (tg_map_operation){.opcode = TG_MAP_BYTE_SUM, .k = {last->k[0], last->k[1]}};
    else if (last->opcode == TG_MAP_MIN || last->opcode == TG_MAP_MAX)
        *operation = (tg_map_operation){.opcode = last->opcode == TG_MAP_MIN ? TG_MAP_BYTE_MIN : TG_MAP_BYTE_MAX};
    else
        return NULL;

    /* With these factors the result fits in 32 bits. */
    if (join->type != TG_F32 || !(fabsf(operation->k[0]) + fabsf(operation->k[1]) < 0x1p14F))
        return NULL;
    const tg_map_instruction *loads[] = {&all[join->a], &all[join->b]};
    for (int32_t i = 0; i < 2; i++) {
        if (loads[i]->opcode != TG_MAP_LOAD || !tg_type_is_byte(step->operands[loads[i]->a].info.type))
            return NULL;
    }
    operation->bytes = tg_byte_codings_of(&step->operands[loads[0]->a], &step->operands[loads[1]->a],
                                          tg_step_output(step), step->bounds);
    const uint8_t *zero_points = operation->bytes.zero_point;
    const bool alike = zero_points[0] == zero_points[2] && zero_points[1] == zero_points[2];
    return tg_type_is_byte(tg_step_output(step)->info.type) && (alike || operation->opcode >= TG_MAP_BYTE_SUM) ? join
                                                                                                               : NULL;
}

/* Puts a table into the form that the unit looks up. */
static const uint8_t *arranged(const tg_cpu_unit *unit, uint8_t *table)
{
    for (int32_t i = UINT8_MAX; unit->chained_tables && i >= 0; i--)
        table[i] ^= i % 128 >= 16 ? table[i - 16] : 0;
    return table;
}

/* A table that only flips the sign bit and clamps needs no looking up. */
static tg_map_operation table_operation(const planner *p, uint8_t *table)
{
    tg_byte_codings bytes = tg_byte_codings_of(p->step->operands, NULL, tg_step_output(p->step), TG_UNBOUNDED);
    bytes.low = table[bytes.flip[0]] ^ bytes.flip[2];
    bytes.high = table[UINT8_MAX ^ bytes.flip[0]] ^ bytes.flip[2];
    for (int32_t i = 0; i <= UINT8_MAX; i++)
        if ((table[i ^ bytes.flip[0]] ^ bytes.flip[2]) != tg_clamp(i, bytes.low, bytes.high))
            return (tg_map_operation){
                .function = run_look_up, .unit = p->plan->unit, .table = arranged(p->plan->unit, table)};
    return (tg_map_operation){.function = p->plan->unit->map_function(TG_MAP_BYTE_CLAMP, TG_F32), .bytes = bytes};
}

/* Adds the nodes from the inputs' blocks to the output's, and names the kernel. */
static int32_t add_arithmetic(planner *p, uint8_t *table, const char **name)
{
    tg_map_operation operation;
    const tg_map_instruction *all = p->step->map.instructions, *join = match_byte_arithmetic(p->step, &operation);
    int32_t value;
    if (table) {
        operation = table_operation(p, table);
        *name = operation.function == run_look_up ? "map_table" : "map_clamp_q8";
        value = add_node(p, operation, p->blocks[0], -1, -1);
    } else if (join) {
        operation.function = p->plan->unit->map_function(operation.opcode, TG_F32);
        static const char *const names[] = {"map_min_q8", "map_max_q8", "map_add_q8", "map_mul_q8"};
        *name = names[operation.opcode - TG_MAP_BYTE_MIN];
        value = add_node(p, operation, p->blocks[all[join->a].a], p->blocks[all[join->b].a], -1);
    } else {
        *name = "map";
        return add_program(p);
    }
    p->nodes[p->node_count - 1].level = TG_EACH_BLOCK;
    return value;
}

/* Registers. */

/* For each value, the last node that the result needs it for; -1 if there is none. */
static void find_last_uses(const planner *p, int32_t result, int32_t *last_use)
{
    memset(last_use, -1, TG_MAP_MAX_SLOTS * sizeof *last_use);
    last_use[result] = p->node_count;
    for (int32_t i = p->node_count - 1; i >= 0; i--)
        for (int32_t j = 0; j < 3 && last_use[p->operand_count + i] >= 0; j++)
            if (p->nodes[i].arguments[j] >= 0 && last_use[p->nodes[i].arguments[j]] < 0)
                last_use[p->nodes[i].arguments[j]] = i;
}

/* Lists the needed nodes by level, and gives each result a slot. What is computed for each block reuses registers,
 * though never one of its own arguments'. */
static void assign_slots(planner *p, int32_t result, tg_map_operation *operations)
{
    tg_map_plan *plan = p->plan;
    int32_t last_use[TG_MAP_MAX_SLOTS], busy_until[TG_MAP_MAX_OPERATIONS], count = 0;
    uint8_t slots[TG_MAP_MAX_SLOTS] = {0, 1, 2, 3, 4, 5, 6, 7};
    find_last_uses(p, result, last_use);
    for (int32_t level = 0; level < TG_MAP_LEVELS; plan->level_end[level++] = count) {
        for (int32_t i = 0; i < p->node_count; i++) {
            const node *n = &p->nodes[i];
            const int32_t value = p->operand_count + i;
            if ((int32_t)n->level != level || last_use[value] < 0)
                continue;
            int32_t chosen = 0;
            while (chosen < plan->register_count && busy_until[chosen] >= i)
                chosen++;
            busy_until[chosen] = level == TG_EACH_BLOCK ? last_use[value] : p->node_count;
            plan->register_count += value != result && chosen == plan->register_count;
            slots[value] = (uint8_t)(value == result ? p->step->input_count : p->operand_count + chosen);

            tg_map_operation *operation = &operations[count++];
            *operation = n->operation;
            operation->to = slots[value];
            operation->a = slots[tg_max(n->arguments[0], 0)];
            operation->b = slots[tg_max(n->arguments[1], 0)];
            operation->c = slots[tg_max(n->arguments[2], 0)];
        }
    }
}

static int64_t widest_element(const planner *p)
{
    int64_t widest = 4;
    for (int32_t i = 0; i < p->operand_count; i++)
        widest = tg_max(widest, element_size(p, i));
    for (int32_t i = 0; i < p->step->map.count; i++)
        widest = tg_max(widest, (int64_t)tg_type_size(p->step->map.instructions[i].type));
    return widest;
}

static tg_status plan_map(const tg_cpu_unit *unit, const tg_cpu_request *request, uint8_t *table, tg_cpu_kernel *kernel,
                          tg_error *error)
{
    const tg_step *step = request->step;
    tg_region *region = request->program->region;
    tg_map_plan *plan = TG_NEW(region, tg_map_plan, 1);
    TG_ALLOCATED(plan);
    plan->unit = unit;
    tg_nest_of(request, &plan->nest);
    planner p = {.plan = plan, .step = step, .region = region, .error = error, .operand_count = step->input_count + 1};
    shape_blocks(&p);

    for (int32_t i = 0; i < step->input_count; i++) {
        p.blocks[i] = i;
        if (!plan->direct_size[i])
            TG_TRY(add_move(&p, i, &p.blocks[i]));
    }
    *kernel = (tg_cpu_kernel){.run = tg_map_plan_run, .state = plan};
    int32_t result = add_arithmetic(&p, table, &kernel->name);
    if (!plan->direct_size[step->input_count])
        TG_TRY(add_move(&p, step->input_count, &result));

    tg_map_operation *operations = TG_NEW(region, tg_map_operation, (size_t)p.node_count);
    TG_ALLOCATED(operations);
    assign_slots(&p, result, operations);
    plan->operations = operations;
    plan->register_bytes = tg_round_up(plan->block * plan->width, TG_WIDEST_VECTOR) * widest_element(&p);

    const int32_t passes = plan->level_end[TG_EACH_BLOCK] - plan->level_end[TG_EACH_LINE];
    kernel->rows = tg_nest_cut(&plan->nest, plan->block);
    kernel->scratch_size = tg_map_plan_scratch(plan);
    kernel->cycles = (double)tg_step_bytes(step) / 32 +
                     (double)tg_tensor_elements(&tg_step_output(step)->info) * 8 * passes / unit->vector_bytes;
    if (plan->register_count == 0)
        plan->block = along(&p)->size;
    return TG_OK;
}

/* Runs the step's own program on every byte, in memory that is given back at once. */
static tg_status fill_table(const tg_cpu_unit *unit, const tg_step *step, uint8_t *table, tg_region *region,
                            tg_error *error)
{
    uint8_t bytes[UINT8_MAX + 1];
    for (int32_t i = 0; i <= UINT8_MAX; i++)
        bytes[i] = (uint8_t)(step->operands[0].info.type == TG_BOOL ? i != 0 : i);
    tg_view operands[2];
    for (int32_t i = 0; i < 2; i++)
        operands[i] = (tg_view){.info = tg_shaped(step->operands[i].info, 1, &(int64_t){sizeof bytes}), .stride = {1}};
    tg_step flat = *step;
    flat.operands = operands;

    tg_cpu_kernel kernel;
    const tg_program program = {.region = region};
    TG_TRY(plan_map(unit, &(tg_cpu_request){.program = &program, .step = &flat}, NULL, &kernel, error));
    const tg_cpu_call call = {
        .data = (char *[]){(char *)bytes, (char *)table},
        .rows = {0, kernel.rows},
        .scratch = tg_region_data(region, kernel.scratch_size),
    };
    TG_ALLOCATED(call.scratch);
    return kernel.run(kernel.state, &call);
}

static tg_status make_table(const tg_cpu_unit *unit, const tg_program *program, const tg_step *step, uint8_t **table,
                            tg_error *error)
{
    *table = NULL;
    if (step->input_count != 1 || tg_type_size(step->operands[0].info.type) != 1 ||
        tg_type_size(step->operands[1].info.type) != 1)
        return TG_OK;
    uint8_t *entries = tg_region_data(program->region, UINT8_MAX + 1);
    TG_ALLOCATED(entries);
    tg_region temporary = {.allocator = program->region->allocator};
    const tg_status status = fill_table(unit, step, entries, &temporary, error);
    tg_region_clear(&temporary);
    *table = entries;
    return status;
}

tg_status tg_map_table(const tg_cpu_unit *unit, const tg_program *program, const tg_step *step, const uint8_t **table,
                       tg_error *error)
{
    uint8_t *entries;
    TG_TRY(make_table(unit, program, step, &entries, error));
    *table = entries ? arranged(unit, entries) : NULL;
    return TG_OK;
}

tg_status tg_plan_map(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    uint8_t *table;
    TG_TRY(make_table(unit, request->program, request->step, &table, error));
    return plan_map(unit, request, table, kernel, error);
}
