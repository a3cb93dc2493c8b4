/* Giving back the memory of weights that have been packed or folded. That is for a large model whose every plan can be
 * made at load, since it can make none afterwards. Addresses stay as they are: the pages are dropped in place. */
#include <stdlib.h>

#include "runtime/session.h"

enum { SMALLEST_RANGE = 16 << 10 };

typedef struct range {
    uintptr_t begin, end;
    bool needed;
} range;

typedef struct survey {
    tg_region region;
    range *ranges;
    size_t count, capacity;
} survey;

static tg_status note(survey *self, const void *data, size_t size, bool needed, tg_error *error)
{
    if (!data || (!needed && size < SMALLEST_RANGE))
        return TG_OK;
    range *ranges = tg_region_grow(&self->region, self->ranges, self->count, &self->capacity, sizeof *ranges);
    TG_ALLOCATED(ranges);
    self->ranges = ranges;
    ranges[self->count++] = (range){(uintptr_t)data, (uintptr_t)data + size, needed};
    return TG_OK;
}

static tg_status note_scales(survey *self, const tg_tensor_info *info, tg_error *error)
{
    const size_t size = info->quant.scales ? (size_t)info->shape[info->quant.axis] * sizeof(float) : 0;
    TG_TRY(note(self, info->quant.scales, size, true, error));
    return note(self, info->quant.zero_points, size, true, error);
}

/* A constant that no step mentions may still be known to a host function. */
static tg_status note_program(survey *self, const tg_program *program, tg_error *error)
{
    const tg_buffer_use *uses = tg_program_uses(program, &self->region);
    TG_ALLOCATED(uses);
    for (size_t i = 0; i < program->buffer_count; i++) {
        const tg_buffer *buffer = &program->buffers[i];
        const bool packed = uses[i].reads > 0 && buffer->packed_reads == uses[i].reads;
        if (buffer->kind == TG_BUFFER_CONSTANT)
            TG_TRY(note(self, buffer->data, (size_t)buffer->size, !packed, error));
    }
    for (const tg_step *step = program->steps; step && step < program->steps + program->step_count; step++)
        for (int32_t i = 0; i < step->input_count + step->output_count; i++)
            TG_TRY(note_scales(self, &step->operands[i].info, error));
    return TG_OK;
}

static tg_status note_model(survey *self, const tg_model *model, tg_error *error)
{
    const tg_module *module = &model->module;
    for (size_t i = 0; i < module->entry_count; i++) {
        const tg_graph *graph = module->entries[i].graph;
        for (size_t k = 0; k < graph->value_count; k++)
            TG_TRY(note(self, graph->values[k].data, tg_tensor_bytes(&graph->values[k].info), false, error));
        TG_TRY(note_program(self, model->only_plans[i]->program, error));
    }
    for (size_t i = 0; i < module->metadata_count; i++)
        TG_TRY(note(self, module->metadata[i].data, module->metadata[i].size, true, error));
    return TG_OK;
}

static int by_address(const void *left, const void *right)
{
    const range *a = left, *b = right;
    return (a->begin > b->begin) - (a->begin < b->begin);
}

/* Ranges that overlap stand or fall together. */
static void drop_unneeded(survey *self)
{
    if (self->count)
        qsort(self->ranges, self->count, sizeof *self->ranges, by_address);
    for (size_t i = 0; i < self->count;) {
        range joined = self->ranges[i++];
        for (; i < self->count && self->ranges[i].begin < joined.end; i++) {
            joined.end = self->ranges[i].end > joined.end ? self->ranges[i].end : joined.end;
            joined.needed |= self->ranges[i].needed;
        }
        if (!joined.needed)
            tg_drop_pages((const void *)joined.begin, joined.end - joined.begin);
    }
}

static bool may_seal(const tg_model *model)
{
    enum { MOST_SIGNATURES = 4 };
    const tg_module *module = &model->module;
    bool suits = model->context->backend == model->context->cpu && module->path &&
                 model->loaded_size >= TG_LARGE_MODEL && !model->context->allocator.allocate &&
                 !model->options.keep_weights && !model->options.resizable && model->variable_count == 0 &&
                 module->entry_count <= MOST_SIGNATURES;
    for (size_t i = 0; suits && i < module->entry_count; i++)
        suits = tg_model_is_static(model, i);
    return suits;
}

/* A signature that cannot be planned fails when it is run, as in any other model. */
static tg_status pin_plans(tg_session *session, tg_plan **plans, bool *complete, tg_error *error)
{
    tg_model *model = session->model;
    *complete = true;
    for (size_t i = 0; *complete && i < model->module.entry_count; i++) {
        TG_TRY(tg_session_select(session, i, error));
        *complete = tg_session_prepare(session, NULL, NULL) == TG_OK && !session->plan->segment.rest &&
                    session->plan->segment.loop_count == 0;
        if (*complete)
            plans[i] = tg_plan_cache_find(&model->plans, &session->key);
    }
    return TG_OK;
}

tg_status tg_model_seal(tg_session *session, tg_error *error)
{
    tg_model *model = session->model;
    if (!may_seal(model))
        return TG_OK;
    model->only_plans = TG_NEW(&model->region, tg_plan *, model->module.entry_count);
    TG_ALLOCATED(model->only_plans);
    bool complete;
    TG_TRY(pin_plans(session, model->only_plans, &complete, error));
    if (!complete)
        return TG_OK;

    survey self = {.region = {.allocator = model->region.allocator}};
    const tg_status status = note_model(&self, model, error);
    model->sealed = status == TG_OK;
    if (model->sealed)
        drop_unneeded(&self);
    tg_region_clear(&self.region);
    return status;
}
