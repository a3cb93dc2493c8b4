/* Running a planned map. */
#include <string.h>

#include "cpu/map.h"

/* A block too short for whole vectors works on copies of its operands, which lead the scratch memory. */
enum { COPY_BYTES = TG_WIDEST_VECTOR * sizeof(int64_t) };

size_t tg_map_plan_scratch(const tg_map_plan *plan)
{
    return (size_t)(plan->nest.operand_count * COPY_BYTES + plan->register_count * plan->register_bytes);
}

static void run_level(const tg_map_plan *plan, tg_map_level level, char *const *slots, int64_t steps)
{
    const tg_map_operation *operation = plan->operations + (level ? plan->level_end[level - 1] : 0);
    for (; operation < plan->operations + plan->level_end[level]; operation++) {
        char *to = slots[operation->to];
        const char *a = slots[operation->a];
        if (operation->mover)
            plan->unit->move(operation->mover, to, a, steps);
        else
            operation->function(operation, to, a, slots[operation->b], slots[operation->c], steps * plan->width);
    }
}

static void run_short_block(const tg_map_plan *plan, char **slots, int64_t steps, char *copies)
{
    const int32_t output = plan->nest.operand_count - 1;
    const size_t count = (size_t)(steps * plan->width);
    char *to = slots[output];
    for (int32_t i = 0; i <= output; i++)
        if (plan->direct_size[i])
            slots[i] =
                memcpy(copies + (ptrdiff_t)i * COPY_BYTES, slots[i], i < output ? count * plan->direct_size[i] : 0);
    run_level(plan, TG_EACH_BLOCK, slots, steps);
    if (plan->direct_size[output])
        memcpy(to, slots[output], count * plan->direct_size[output]);
}

static void run_line(const tg_map_plan *plan, const tg_walk *walk, char **slots, char *copies)
{
    const tg_nest *nest = &plan->nest;
    for (int64_t first = 0; first < walk->count; first += plan->block) {
        const int64_t steps = tg_min(plan->block, walk->count - first);
        for (int32_t i = 0; i < nest->operand_count; i++)
            slots[i] = walk->data[i] + first * nest->axes[nest->rank - 1].stride[i];
        if (first == 0)
            run_level(plan, TG_EACH_LINE, slots, steps);
        if (steps * plan->width < TG_WIDEST_VECTOR)
            run_short_block(plan, slots, steps, copies);
        else
            run_level(plan, TG_EACH_BLOCK, slots, steps);
    }
}

tg_status tg_map_plan_run(const void *state, const tg_cpu_call *call)
{
    const tg_map_plan *plan = state;
    const int32_t operands = plan->nest.operand_count;
    tg_walk walk;
    tg_walk_begin(&walk, &plan->nest, call);

    char *slots[TG_MAP_MAX_SLOTS], *registers = (char *)call->scratch + (ptrdiff_t)operands * COPY_BYTES;
    for (int32_t i = 0; i < operands + plan->register_count; i++)
        slots[i] = i < operands ? walk.data[i] : registers + (i - operands) * plan->register_bytes;
    run_level(plan, TG_EACH_CALL, slots, plan->block);
    do
        run_line(plan, &walk, slots, call->scratch);
    while (tg_walk_next(&walk));
    return TG_OK;
}
