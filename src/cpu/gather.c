/* The gather primitive. Indices become checked offsets into the table, a batch at a time. */
#include <string.h>

#include "cpu/map.h"
#include "cpu/scalars.h"

enum { BATCH = 256 };

typedef struct gather_plan {
    const tg_cpu_unit *unit;
    const tg_step *step;
    const tg_view *table, *list;
    int64_t depth, length, slice; /* k, L and S */
    tg_map_function *combine;     /* for slices that fill vectors, or NULL */
} gather_plan;

/* Finds `count` slices in the table, from the entry `first` of all B * L on. */
static tg_status locate(const gather_plan *plan, const char *indices, int64_t first, int64_t count, int64_t *offsets,
                        tg_error *error)
{
    const tg_type type = plan->step->operands[1].info.type;
    const int64_t depth = plan->depth;
    const bool from_end = plan->step->gather.from_end;
    if (depth == 0)
        memset(offsets, 0, (size_t)count * sizeof *offsets);
    for (int32_t axis = 0; axis < depth; axis++) {
        const int64_t size = plan->table->info.shape[2 + axis], stride = tg_byte_stride(plan->table, 2 + axis);
        for (int64_t i = 0; i < count; i++) {
            const int64_t at = (first + i) * depth + axis;
            const int64_t given = type == TG_S32 ? ((const int32_t *)indices)[at] : ((const int64_t *)indices)[at];
            const int64_t index = given < 0 && from_end ? given + size : given;
            TG_REQUIRE((uint64_t)index < (uint64_t)size,
                       "index %" PRId64 " is out of range for an axis of size %" PRId64, given, size);
            offsets[i] = (axis ? offsets[i] : 0) + index * stride;
        }
    }
    return TG_OK;
}

static float combine_floats(tg_gather_function function, float a, float b)
{
    switch (function) {
    case TG_GATHER_ADD: return a + b;
    case TG_GATHER_MULTIPLY: return a * b;
    case TG_GATHER_MIN: return a < b || isnan(a) ? a : b;
    default: return a > b || isnan(a) ? a : b;
    }
}

static int64_t combine_integers(tg_gather_function function, int64_t a, int64_t b)
{
    switch (function) {
    case TG_GATHER_ADD: return (int64_t)((uint64_t)a + (uint64_t)b);
    case TG_GATHER_MULTIPLY: return (int64_t)((uint64_t)a * (uint64_t)b);
    case TG_GATHER_MIN: return tg_min(a, b);
    default: return tg_max(a, b);
    }
}

static void scatter_slice(const gather_plan *plan, char *to, const char *from)
{
    const tg_gather_function function = plan->step->gather.function;
    const tg_type type = plan->list->info.type;
    if (function == TG_GATHER_WRITE) {
        plan->unit->copy_run(to, from, plan->slice * (int64_t)tg_type_size(type));
        return;
    }
    if (plan->combine) {
        char results[BATCH * 4];
        for (int64_t next = 0; next < plan->slice; next += BATCH) {
            const int64_t count = tg_min(plan->slice - next, BATCH);
            plan->combine(&(tg_map_operation){.bounds = TG_UNBOUNDED}, results, to + next * 4, from + next * 4, NULL,
                          count);
            memcpy(to + next * 4, results, (size_t)count * 4);
        }
        return;
    }
    for (int64_t i = 0; i < plan->slice; i++) {
        if (type == TG_F32)
            ((float *)to)[i] = combine_floats(function, ((float *)to)[i], ((const float *)from)[i]);
        else if (type == TG_S32)
            ((int32_t *)to)[i] = (int32_t)combine_integers(function, ((int32_t *)to)[i], ((const int32_t *)from)[i]);
        else
            ((int64_t *)to)[i] = combine_integers(function, ((int64_t *)to)[i], ((const int64_t *)from)[i]);
    }
}

/* Serves some entries of the list, for some of A, in one batch item. */
static tg_status move_slices(const gather_plan *plan, const tg_cpu_call *call, int64_t item, tg_span outer,
                             tg_span entries)
{
    const bool reads = plan->step->gather.function == TG_GATHER_READ;
    const int64_t stride = tg_byte_stride(plan->list, 2), count = entries.end - entries.begin;
    const int64_t cell = plan->slice * (int64_t)tg_type_size(plan->list->info.type);
    const int64_t table_stride = tg_byte_stride(plan->table, 1), list_stride = tg_byte_stride(plan->list, 1);
    char *tables = call->data[reads ? 0 : 2] + item * tg_byte_stride(plan->table, 0);
    char *lists = call->data[reads ? 2 : 0] + item * tg_byte_stride(plan->list, 0) + entries.begin * stride;
    int64_t offsets[BATCH];
    TG_TRY(locate(plan, call->data[1], item * plan->length + entries.begin, count, offsets, call->error));
    for (int64_t a = outer.begin; a < outer.end; a++) {
        char *table = tables + a * table_stride, *list = lists + a * list_stride;
        if (reads)
            plan->unit->pick(list, stride, table, offsets, count, cell);
        for (int64_t i = 0; !reads && i < count; i++)
            scatter_slice(plan, table + offsets[i], list + i * stride);
    }
    return TG_OK;
}

/* Rows count B * A. Reading is also cut into parts along L, but writing keeps its order. */
static tg_status run(const void *state, const tg_cpu_call *call)
{
    const gather_plan *plan = state;
    const int64_t outer = plan->list->info.shape[1];
    const tg_span entries = plan->step->gather.function == TG_GATHER_READ ? call->parts : (tg_span){0, plan->length};
    for (int64_t item = call->rows.begin / outer; item * outer < call->rows.end; item++) {
        const tg_span rows = {tg_max(call->rows.begin - item * outer, 0), tg_min(call->rows.end - item * outer, outer)};
        for (int64_t first = entries.begin; first < entries.end && !tg_cpu_is_stopped(call); first += BATCH)
            TG_TRY(move_slices(plan, call, item, rows, (tg_span){first, tg_min(first + BATCH, entries.end)}));
    }
    return TG_OK;
}

tg_status tg_plan_gather(const tg_cpu_unit *unit, const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_step *step = request->step;
    const bool reads = step->gather.function == TG_GATHER_READ;
    const tg_view *table = &step->operands[reads ? 0 : 2], *list = &step->operands[reads ? 2 : 0];
    const int64_t *shape = list->info.shape;
    gather_plan *plan = TG_NEW(request->program->region, gather_plan, 1);
    TG_ALLOCATED(plan);
    *plan = (gather_plan){unit, step, table, list, table->info.rank - 3, shape[2], shape[3], NULL};
    static const tg_map_opcode opcodes[] = {TG_MAP_ADD, TG_MAP_MULTIPLY, TG_MAP_MIN, TG_MAP_MAX};
    const int64_t last_batch = (plan->slice - 1) % BATCH + 1;
    if (step->gather.function >= TG_GATHER_ADD && last_batch >= TG_WIDEST_VECTOR)
        plan->combine = unit->map_function((int32_t)opcodes[step->gather.function - TG_GATHER_ADD], list->info.type);
    *kernel = (tg_cpu_kernel){
        .name = reads ? "gather" : "scatter",
        .run = run,
        .state = plan,
        .rows = shape[0] * shape[1],
        .parts = reads ? shape[2] : 1,
        .cycles = (double)(shape[0] * shape[1] * shape[2]) * 2 + (double)tg_tensor_bytes(&list->info) / 16,
    };
    return TG_OK;
}
