/* A session's life, its settings, and its account of the latest run. */
#include "runtime/session.h"

tg_status tg_room_reserve(tg_session *session, tg_room *room, size_t size, tg_error *error)
{
    if (size <= room->size && room->memory)
        return TG_OK;
    tg_release(&session->region.allocator, room->memory);
    room->memory = tg_allocate(&session->region.allocator, size);
    room->size = room->memory ? size : 0;
    TG_CHECK(room->memory, TG_OUT_OF_MEMORY, "out of memory for %zu bytes of working memory", size);
    return TG_OK;
}

void tg_forget_outputs(tg_session *session)
{
    const tg_signature *signature = &session->model->signatures[session->signature];
    for (size_t i = 0; i < signature->output_count; i++) {
        tg_block_assign(&session->pool, &session->held[i], NULL);
        session->outputs[i] = (tg_tensor){.info = &signature->outputs[i].info};
    }
}

static tg_status add_arrays(tg_session *session, tg_error *error)
{
    const tg_model *model = session->model;
    int64_t inputs = 0, outputs = 0;
    for (size_t i = 0; i < model->module.entry_count; i++) {
        inputs = tg_max(inputs, (int64_t)model->signatures[i].input_count);
        outputs = tg_max(outputs, (int64_t)model->signatures[i].output_count);
    }
    session->given = TG_NEW(&session->region, tg_tensor_info, (size_t)inputs);
    session->outputs = TG_NEW(&session->region, tg_tensor, (size_t)outputs);
    session->held = TG_NEW(&session->region, tg_block *, (size_t)outputs);
    session->state = TG_NEW(&session->region, tg_block *, model->variable_count);
    TG_ALLOCATED(session->given && session->outputs && session->held && session->state);
    return TG_OK;
}

tg_status tg_session_create(tg_model *model, tg_session **result, tg_error *error)
{
    TG_REQUIRE(result, "the place for the session is NULL");
    *result = NULL;
    TG_REQUIRE(model, "the model is NULL");
    const tg_allocator *allocator = &model->context->allocator;
    tg_region region = {.allocator = *allocator};
    tg_session *session = TG_NEW(&region, tg_session, 1);
    TG_ALLOCATED(session);
    session->model = model;
    session->region = region;
    session->report.allocator = *allocator;
    session->pool.allocator = session->key.allocator = allocator;
    tg_status status = add_arrays(session, error);
    if (status != TG_OK) {
        tg_region_clear(&session->region);
        return status;
    }
    atomic_fetch_add(&model->references, 1);
    tg_forget_outputs(session);
    status = tg_session_reset(session, error);
    if (status == TG_OK)
        *result = session;
    else
        tg_session_destroy(session);
    return status;
}

void tg_session_destroy(tg_session *session)
{
    if (!session)
        return;
    tg_model *model = session->model;
    const tg_context *context = model->context;
    if (session->device_state && context->backend->release_device_state)
        context->backend->release_device_state(context->backend, session->device_state);
    tg_clear_visits(session);
    tg_plan_cache_unpin(&model->plans, session->plan);
    tg_forget_outputs(session);
    for (size_t i = 0; i < model->variable_count; i++)
        tg_block_assign(&session->pool, &session->state[i], NULL);
    tg_block_pool_clear(&session->pool);

    tg_session_set_arena(session, NULL, 0, NULL);
    tg_release(&context->allocator, session->slots.memory);
    tg_release(&context->allocator, session->tensors.memory);
    tg_release(&context->allocator, session->times.memory);
    tg_release(&context->allocator, session->handles.memory);
    tg_release(&context->allocator, session->buffers.memory);
    for (size_t i = 0; i < TG_MOST_VISITS; i++)
        tg_release(&context->allocator, session->visits[i].times.memory);
    tg_key_release(&session->key);
    tg_region_clear(&session->report);
    tg_region_clear(&session->region);
    tg_model_destroy(model);
}

tg_status tg_session_select(tg_session *session, size_t signature, tg_error *error)
{
    TG_REQUIRE(session, "the session is NULL");
    TG_REQUIRE(signature < session->model->module.entry_count, "there is no signature %zu; the model has %zu",
               signature, session->model->module.entry_count);
    if (signature == session->signature)
        return TG_OK;
    tg_forget_outputs(session);
    tg_clear_visits(session);
    session->signature = signature;
    tg_forget_outputs(session);
    return TG_OK;
}

tg_status tg_session_set_arena(tg_session *session, void *memory, size_t size, tg_error *error)
{
    TG_REQUIRE(session, "the session is NULL");
    TG_REQUIRE((uintptr_t)memory % TG_ALIGNMENT == 0, "the arena at %p is not at a multiple of %d bytes", memory,
               TG_ALIGNMENT);
    if (!session->arena_is_lent)
        tg_release(&session->region.allocator, session->arena.memory);
    session->arena = (tg_room){memory, memory ? size : 0};
    session->arena_is_lent = memory != NULL;
    return TG_OK;
}

void tg_session_cancel(tg_session *session)
{
    atomic_store(&session->stop.cancelled, true);
}

void tg_session_withdraw_cancel(tg_session *session)
{
    atomic_store(&session->stop.cancelled, false);
}

void tg_session_set_timeout(tg_session *session, double seconds)
{
    session->timeout = seconds;
}

void tg_session_profile(tg_session *session, bool enabled)
{
    session->profiling = enabled;
}

size_t tg_session_arena_size(const tg_session *session)
{
    return session->arena_need;
}

tg_tensor tg_session_output(const tg_session *session, size_t index)
{
    return index < session->model->signatures[session->signature].output_count ? session->outputs[index]
                                                                               : (tg_tensor){0};
}

bool tg_note_visit(tg_session *session, tg_plan *plan)
{
    if (plan->executable && plan->executable->arena_size > session->arena_need)
        session->arena_need = plan->executable->arena_size;
    if (session->visit_count == TG_MOST_VISITS || tg_find_visit(session, plan))
        return false;
    tg_visit *visit = &session->visits[session->visit_count++];
    visit->plan = plan;
    visit->timed = false;
    return true;
}

tg_visit *tg_find_visit(tg_session *session, const tg_plan *plan)
{
    for (size_t i = 0; i < session->visit_count; i++)
        if (session->visits[i].plan == plan)
            return &session->visits[i];
    return NULL;
}

void tg_clear_visits(tg_session *session)
{
    for (size_t i = 0; i < session->visit_count; i++)
        if (session->visits[i].plan != session->plan)
            tg_plan_cache_unpin(&session->model->plans, session->visits[i].plan);
    session->visit_count = 0;
    session->arena_need = 0;
}

tg_status tg_session_steps(tg_session *session, const tg_step_info **steps, size_t *count, tg_error *error)
{
    TG_REQUIRE(session && steps && count, "the session or a place for the steps is NULL");
    *count = 0;
    for (size_t i = 0; i < session->visit_count; i++)
        *count += session->visits[i].plan->executable ? session->visits[i].plan->executable->step_count : 0;
    tg_region_clear(&session->report);
    tg_step_info *step = TG_NEW(&session->report, tg_step_info, *count);
    TG_ALLOCATED(step);
    *steps = step;
    for (size_t i = 0; i < session->visit_count; i++) {
        const tg_visit *visit = &session->visits[i];
        const tg_executable *executable = visit->plan->executable;
        const tg_step_time *times = visit->times.memory;
        for (size_t k = 0; executable && k < executable->step_count; k++, step++) {
            *step = executable->steps[k];
            step->start = visit->timed && times[k].start > 0 ? times[k].start - session->start : 0;
            step->seconds = visit->timed ? times[k].seconds : 0;
        }
    }
    return TG_OK;
}
