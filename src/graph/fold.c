/* Constant folding. It has no interpreter: the node is lowered as ever, and its steps run on the CPU back end. */
#include <string.h>

#include "graph/specialize.h"
#include "prim/copy.h"

enum {
    SMALL_SIZE = 256,        /* shape arithmetic, which always folds */
    MODEST_SIZE = 1 << 20,   /* a larger result is worth storing only if its inputs are about as large */
    MOST_GROWTH = 8,         /* as from bytes to 64-bit integers */
    SMALL_WORK = 4096,       /* in multiply-adds and bytes; likewise always done */
    MOST_WORK = 1 << 29,     /* for one plan, beyond what it takes to fill the memo */
    FOLDED_SLACK = 64 << 20, /* what one plan may fold beyond the capacity of the memo */
};

static void *allocate_data(tg_region *region, size_t size)
{
    return size <= SMALL_SIZE ? tg_region_array(region, 1, size) : tg_region_data(region, size);
}

static bool has_room(const tg_memo *memo, int64_t size)
{
    return memo->size + size <= memo->capacity;
}

static tg_status remember(tg_memo *memo, const void *key, size_t key_size, void *value, int64_t size, tg_error *error)
{
    enum { ENTRY_SIZE = 128 };
    void **slot = tg_cache_slot(&memo->cache, key, key_size);
    TG_ALLOCATED(slot);
    *slot = value;
    memo->size += size + (int64_t)key_size + ENTRY_SIZE;
    return TG_OK;
}

/* Samples are enough, since a match is compared in full. */
static uint64_t digest_of(const char *data, size_t size)
{
    enum { SAMPLES = 16, SAMPLE_SIZE = 256 };
    if (size / SAMPLES <= SAMPLE_SIZE)
        return tg_hash(data, size);
    uint64_t digests[SAMPLES];
    for (size_t i = 0; i < SAMPLES; i++)
        digests[i] = tg_hash(data + size / SAMPLES * i, SAMPLE_SIZE);
    return tg_hash(digests, sizeof digests);
}

tg_status tg_keep_literal(tg_graph *graph, tg_graph_value *constant, tg_error *error)
{
    tg_memo *memo = graph->specializer->memo;
    const size_t size = tg_tensor_bytes(&constant->info);
    const uint64_t key[] = {size, digest_of(constant->data, size)};
    const void *known = tg_cache_find(&memo->cache, key, sizeof key);
    if (known && (size == 0 || memcmp(known, constant->data, size) == 0)) {
        constant->data = known;
        return TG_OK;
    }
    constant->lasting = !known && has_room(memo, (int64_t)size);
    void *copy = allocate_data(constant->lasting ? memo->cache.region : graph->region, size);
    TG_ALLOCATED(copy);
    constant->data = size ? memcpy(copy, constant->data, size) : copy;
    return constant->lasting ? remember(memo, key, sizeof key, copy, (int64_t)size, error) : TG_OK;
}

/* Lasting inputs are known by their addresses. Stray padding in the parameters can only cause a miss. */
static void write_recipe(tg_key *key, const tg_graph *graph, const tg_node *node, const tg_op_call *call)
{
    const int32_t head[] = {call->kind, call->input_count, call->output_count};
    tg_key_restart(key);
    TG_KEY_ADD(key, head);
    tg_key_add(key, node->params, node->def->info.params_size);
    for (int32_t i = 0; i < call->input_count; i++) {
        tg_key_add_info(key, &call->inputs[i]);
        TG_KEY_ADD(key, call->values[i]);
    }
    for (int32_t i = 0; i < call->output_count; i++)
        tg_key_add_info(key, &graph->values[node->outputs[i]].info);
}

/* One node's program. */
typedef struct folder {
    tg_graph *graph;
    const tg_node *node;
    const tg_op_call *call;
    bool lasting;   /* whether the results go to the memo */
    int64_t stored; /* the bytes that they took */
    tg_region region;
    tg_program program;
} folder;

/* The input that a result merely renames, as after a reshape; or NULL. */
static const tg_graph_value *renamed_input(const folder *self, const tg_view *result)
{
    const tg_buffer *buffer = &self->program.buffers[result->buffer];
    for (int32_t i = 0; i < self->node->input_count && buffer->data && tg_view_is_dense(result); i++)
        if (self->call->values[i] == buffer->data)
            return &self->graph->values[self->node->inputs[i]];
    return NULL;
}

static bool only_moves_a_little(const tg_program *program)
{
    for (size_t i = 0; i < program->step_count; i++)
        if (program->steps[i].primitive != TG_PRIM_COPY || tg_step_bytes(&program->steps[i]) > 2 * SMALL_SIZE)
            return false;
    return true;
}

/* Most shape arithmetic is a few short copies, which take far longer to compile than to make. */
static tg_status make_copies(folder *self, void *const *slots, tg_error *error)
{
    const tg_program *program = &self->program;
    char **starts = TG_NEW(&self->region, char *, program->buffer_count);
    TG_ALLOCATED(starts);
    for (size_t i = 0; i < program->buffer_count; i++) {
        const tg_buffer *buffer = &program->buffers[i];
        starts[i] = buffer->kind == TG_BUFFER_OUTPUT ? slots[buffer->slot] : (void *)buffer->data;
        if (buffer->kind == TG_BUFFER_ARENA)
            TG_ALLOCATED(starts[i] = tg_region_data(&self->region, (size_t)buffer->size));
    }
    for (size_t i = 0; i < program->step_count; i++) {
        const tg_view *from = &program->steps[i].operands[0], *to = tg_step_output(&program->steps[i]);
        tg_copy_on_host(from, starts[from->buffer], to, starts[to->buffer]);
    }
    return TG_OK;
}

static tg_status run_program(folder *self, void *const *slots, tg_error *error)
{
    if (only_moves_a_little(&self->program))
        return make_copies(self, slots, error);
    const tg_specializer *specializer = self->graph->specializer;
    const tg_backend *cpu = specializer->cpu;
    tg_cache weights = {.region = &self->region};
    const tg_compile_options options = {.optimize = self->stored > SMALL_SIZE, .threads = 1, .weights = &weights};
    tg_executable *executable;
    TG_TRY(cpu->compile(cpu, &self->program, &options, &executable, error));
    const tg_run run = {.slots = slots,
                        .arena = tg_region_data(&self->region, executable->arena_size),
                        .device_state = &(void *){NULL},
                        .stop = specializer->stop};
    TG_ALLOCATED(run.arena);
    return cpu->run(cpu, executable, &run, error);
}

static int64_t work_of(const tg_step *step)
{
    if (step->primitive == TG_PRIM_HOST && step->host.lengthy)
        return INT64_MAX;
    int64_t visits = tg_step_multiply_adds(step);
    if (step->primitive == TG_PRIM_POOL)
        visits = tg_saturating_multiply(tg_tensor_elements(&tg_step_output(step)->info),
                                        (int64_t)step->pool.window.y.size * step->pool.window.x.size);
    else if (step->primitive == TG_PRIM_REDUCE)
        visits = tg_tensor_elements(&step->operands->info);
    return tg_saturating_add(visits, tg_step_bytes(step));
}

/* Loading cannot be cancelled, so long work is left to the runs, which can. */
static bool can_afford(tg_specializer *specializer, const tg_program *program)
{
    int64_t work = 0;
    for (size_t i = 0; i < program->step_count; i++)
        work = tg_saturating_add(work, work_of(&program->steps[i]));
    if (work > SMALL_WORK && work > MOST_WORK + 2 * specializer->memo->capacity - specializer->folded_work)
        return false;
    specializer->folded_work += work;
    return true;
}

static tg_status evaluate(folder *self, bool *folded, tg_error *error)
{
    const tg_op_call *call = self->call;
    tg_graph *graph = self->graph;
    tg_view *inputs = TG_NEW(&self->region, tg_view, (size_t)call->input_count + (size_t)call->output_count);
    void **slots = TG_NEW(&self->region, void *, (size_t)call->output_count);
    TG_ALLOCATED(inputs && slots);
    tg_view *outputs = inputs + call->input_count;

    tg_builder builder = {.program = &self->program, .name = self->node->name, .error = error};
    for (int32_t i = 0; i < call->input_count; i++)
        if (tg_has_input(call, i))
            inputs[i] = tg_build_constant(&builder, &call->inputs[i], call->values[i]);
    for (int32_t i = 0; i < call->output_count; i++)
        outputs[i].info = graph->values[self->node->outputs[i]].info;
    TG_TRY(builder.status);
    self->node->def->lower(&builder, call, inputs, outputs);
    *folded = builder.status != TG_OK || can_afford(graph->specializer, &self->program);
    if (!*folded)
        return TG_OK;

    for (int32_t i = 0; i < call->output_count && builder.status == TG_OK; i++) {
        tg_graph_value *result = &graph->values[self->node->outputs[i]];
        if (result->data)
            continue;
        const tg_graph_value *renamed = renamed_input(self, &outputs[i]);
        if (renamed) {
            result->data = (const char *)renamed->data + outputs[i].offset;
            result->lasting = renamed->lasting;
            continue;
        }
        const size_t size = tg_tensor_bytes(&result->info);
        slots[i] = allocate_data(self->lasting ? graph->specializer->memo->cache.region : graph->region, size);
        TG_ALLOCATED(slots[i]);
        result->data = slots[i];
        result->lasting = self->lasting;
        self->stored += (int64_t)size;
        const tg_view to =
            tg_build_buffer(&builder, &outputs[i].info, (tg_buffer){.kind = TG_BUFFER_OUTPUT, .slot = i});
        tg_build_copy(&builder, &outputs[i], &to);
    }
    TG_TRY(builder.status);
    return run_program(self, slots, error);
}

static tg_status remember_results(const folder *self, tg_error *error)
{
    tg_specializer *specializer = self->graph->specializer;
    const void **results = TG_NEW(specializer->memo->cache.region, const void *, (size_t)self->node->output_count);
    TG_ALLOCATED(results);
    for (int32_t i = 0; i < self->node->output_count; i++)
        results[i] = self->graph->values[self->node->outputs[i]].data;
    return remember(specializer->memo, specializer->key->bytes, specializer->key->size, results, self->stored, error);
}

static bool is_worth_storing(const tg_specializer *specializer, int64_t read, int64_t size)
{
    return size <= SMALL_SIZE || (size <= tg_max(MODEST_SIZE, tg_saturating_multiply(read, MOST_GROWTH)) &&
                                  specializer->folded_size + size <= specializer->memo->capacity + FOLDED_SLACK);
}

/* Whether a new result belongs in the memo. One that an operator makes of the same constant over and over, as when
 * each sequence length takes its own rows of a table, would only fill it. */
static tg_status may_last(tg_memo *memo, const tg_op_call *call, int64_t size, bool *lasts, tg_error *error)
{
    enum { MOST_REPEATS = 4 };
    int64_t largest = 0;
    uint64_t key[] = {call->kind, 0, 0}; /* longer than a literal's, and shorter than a recipe */
    for (int32_t i = 0; i < call->input_count; i++) {
        if ((int64_t)tg_tensor_bytes(&call->inputs[i]) > largest) {
            largest = (int64_t)tg_tensor_bytes(&call->inputs[i]);
            key[1] = (uintptr_t)call->values[i];
        }
    }
    *lasts = has_room(memo, size) && size <= SMALL_SIZE + MOST_GROWTH * largest;
    if (!*lasts || size <= SMALL_SIZE)
        return TG_OK;
    void **slot = tg_cache_slot(&memo->cache, key, sizeof key);
    TG_ALLOCATED(slot);
    const int64_t before = (int64_t)(uintptr_t)*slot;
    *lasts = before < MOST_REPEATS * largest;
    if (*lasts)
        *slot = (void *)(uintptr_t)(before + size);
    return TG_OK;
}

tg_status tg_fold(tg_graph *graph, const tg_node *node, const tg_op_call *call, bool *folded, tg_error *error)
{
    tg_specializer *specializer = graph->specializer;
    /* Leaving shapes out of the memo keeps out all that follows from them, which differs from plan to plan. */
    bool lasting = !node->def->shape_only;
    int64_t read = 0, size = 0;
    *folded = call->kind != TG_OP_CUSTOM;
    for (int32_t i = 0; i < call->input_count && *folded && !node->def->shape_only; i++) {
        if (!tg_has_input(call, i))
            continue;
        *folded = call->values[i] != NULL;
        lasting &= graph->values[node->inputs[i]].lasting;
        read += (int64_t)tg_tensor_bytes(&call->inputs[i]);
    }
    for (int32_t i = 0; i < call->output_count && *folded; i++)
        size += (int64_t)tg_tensor_bytes(&graph->values[node->outputs[i]].info);
    *folded = *folded && is_worth_storing(specializer, read, size);
    if (!*folded)
        return TG_OK;

    if (lasting) {
        write_recipe(specializer->key, graph, node, call);
        TG_ALLOCATED(!specializer->key->failed);
        const void **known = tg_cache_find(&specializer->memo->cache, specializer->key->bytes, specializer->key->size);
        for (int32_t i = 0; known && i < call->output_count; i++) {
            graph->values[node->outputs[i]].data = known[i];
            graph->values[node->outputs[i]].lasting = true;
        }
        if (known)
            return TG_OK;
        TG_TRY(may_last(specializer->memo, call, size, &lasting, error));
    }
    folder self = {graph, node, call, .lasting = lasting,
                   .region = {.allocator = graph->scratch->allocator, .limit = graph->scratch->limit}};
    self.program.region = &self.region;
    const tg_status status = evaluate(&self, folded, error);
    tg_region_clear(&self.region);
    specializer->folded_size += self.stored;
    return status == TG_OK && *folded && self.lasting ? remember_results(&self, error) : status;
}
