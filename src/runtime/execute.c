/* Running segments. The recursion into loops and into the rest of a graph is bounded by TG_MAX_SEGMENTS. */
#include "runtime/session.h"

/* NOLINTBEGIN(misc-no-recursion) */

void tg_add_state_to_request(tg_session *session, tg_tensor *tensors)
{
    static const tg_tensor_info none;
    for (size_t i = 0; i < session->model->variable_count; i++) {
        const tg_block *value = session->state[i];
        tg_key_add_info(&session->key, value ? &value->info : &none);
        tensors[i] = (tg_tensor){.info = value ? &value->info : NULL};
    }
}

tg_status tg_reserve_slots(tg_session *session, const tg_plan *plan, void ***slots, tg_error *error)
{
    /* The last slot is for one byte that nobody reads, which follows it. */
    const size_t count = (size_t)plan->segment.first_result + plan->segment.result_count + 1;
    TG_TRY(tg_room_reserve(session, &session->slots, (count + 1) * sizeof(void *), error));
    *slots = session->slots.memory;
    (*slots)[count - 1] = *slots + count;
    return TG_OK;
}

static tg_status add_times(tg_session *session, const tg_plan *plan, tg_error *error)
{
    tg_visit *visit = tg_find_visit(session, plan);
    if (!visit)
        return TG_OK;
    const size_t count = plan->executable->step_count;
    TG_TRY(tg_room_reserve(session, &visit->times, count * sizeof(tg_step_time), error));
    const tg_step_time *times = session->times.memory;
    tg_step_time *sums = visit->times.memory;
    for (size_t i = 0; i < count; i++)
        sums[i] = visit->timed ? (tg_step_time){sums[i].start, sums[i].seconds + times[i].seconds} : times[i];
    visit->timed = true;
    return TG_OK;
}

static tg_status run_program(tg_session *session, const tg_plan *plan, tg_error *error)
{
    const tg_context *context = session->model->context;
    const tg_executable *executable = plan->executable;
    if (session->arena_is_lent)
        TG_CHECK(executable->arena_size <= session->arena.size, TG_OUT_OF_MEMORY,
                 "the run needs an arena of %zu bytes, but was lent %zu", executable->arena_size, session->arena.size);
    else
        TG_TRY(tg_room_reserve(session, &session->arena, executable->arena_size, error));
    if (session->profiling)
        TG_TRY(tg_room_reserve(session, &session->times, executable->step_count * sizeof(tg_step_time), error));
    const tg_run run = {.slots = session->slots.memory,
                        .device_slots = session->device_slots,
                        .arena = session->arena.memory,
                        .device_state = &session->device_state,
                        .workers = context->workers,
                        .times = session->profiling ? session->times.memory : NULL,
                        .stop = &session->stop};
    TG_TRY(context->backend->run(context->backend, executable, &run, error));
    return session->profiling ? add_times(session, plan, error) : TG_OK;
}

static tg_status run_rest(tg_session *session, tg_plan *plan, tg_block **registers, tg_error *error)
{
    const tg_segment *segment = &plan->segment;
    tg_block *list;
    TG_TRY(tg_block_list(&session->pool, segment->rest->input_count, &list, error));
    tg_block **inputs = list->data;
    for (size_t i = 0; i < segment->rest->input_count; i++)
        tg_block_assign(&session->pool, &inputs[i], registers[segment->rest_inputs[i]]);
    const tg_status status =
        tg_run_graph(session, segment->rest, plan, inputs, registers + segment->first_rest_output, error);
    tg_block_release_list(&session->pool, list);
    return status;
}

static tg_status spend_allowance(tg_session *session, const tg_plan *plan, tg_error *error)
{
    enum { SEGMENT_WORK = 1 << 16 }; /* it may have had to be planned */
    int64_t work = tg_saturating_add(SEGMENT_WORK, 16 * (int64_t)plan->region.size);
    for (size_t i = 0; plan->executable && i < plan->executable->step_count; i++) {
        const tg_step_info *step = &plan->executable->steps[i];
        work = tg_saturating_add(work, tg_saturating_add(step->multiply_adds, step->bytes));
    }
    TG_SUPPORT(work < session->allowance, "giving the variables their initial values takes more work than the limit");
    session->allowance -= work;
    return TG_OK;
}

tg_status tg_run_segment(tg_session *session, tg_plan *plan, tg_block **registers, const tg_tensor *outputs,
                         tg_error *error)
{
    const tg_segment *segment = &plan->segment;
    const size_t first = (size_t)segment->first_result, variable_count = session->model->variable_count;
    void **slots = session->slots.memory;
    TG_TRY(tg_stop_check(&session->stop, error));
    if (session->allowance)
        TG_TRY(spend_allowance(session, plan, error));
    for (size_t i = 0; i < variable_count; i++)
        slots[first - variable_count + i] = session->state[i] ? session->state[i]->data : NULL;
    for (size_t i = 0; i < segment->result_count; i++) {
        const tg_segment_result *result = &segment->results[i];
        if (outputs && result->output >= 0 && tg_is_written_directly(session, &outputs[result->output])) {
            slots[first + i] = (char *)outputs[result->output].data + plan->extents[first + i].begin;
        } else {
            TG_TRY(tg_block_new(&session->pool, &result->info, &registers[first + i], error));
            slots[first + i] = registers[first + i]->data;
        }
    }
    if (plan->executable)
        TG_TRY(run_program(session, plan, error));

    for (size_t i = 0; variable_count && i < segment->result_count; i++)
        if (segment->results[i].variable >= 0)
            tg_block_assign(&session->pool, &session->state[segment->results[i].variable], registers[first + i]);
    for (size_t i = 0; i < segment->loop_count; i++) {
        const tg_segment_loop *loop = &segment->loops[i];
        TG_TRY(tg_node_blame(&loop->node, tg_run_loop(session, plan, loop, registers, error), error));
    }
    return segment->rest ? run_rest(session, plan, registers, error) : TG_OK;
}

/* The plans of a loop's last turn are among the latest visits, where they are found without a lock. */
static tg_plan *recent_plan(const tg_session *session)
{
    enum { RECENT = 8 };
    for (size_t i = 1; i <= RECENT && i <= session->visit_count; i++)
        if (tg_plan_has_key(session->visits[session->visit_count - i].plan, &session->key))
            return session->visits[session->visit_count - i].plan;
    return NULL;
}

/* `pinned` tells whether the caller has to unpin the plan. */
static tg_status find_plan(tg_session *session, const tg_graph *graph, tg_plan *owner, tg_block *const *inputs,
                           tg_plan **plan, bool *pinned, tg_error *error)
{
    const size_t count = graph->input_count + session->model->variable_count;
    TG_TRY(tg_room_reserve(session, &session->tensors, count * sizeof(tg_tensor), error));
    tg_tensor *tensors = session->tensors.memory;
    tg_key_restart(&session->key);
    TG_KEY_ADD(&session->key, graph);
    for (size_t i = 0; i < graph->input_count; i++) {
        const tg_block *input = inputs[i];
        tensors[i] = input ? (tg_tensor){.data = input->data, .info = &input->info} : (tg_tensor){0};
        if (input)
            tg_key_add_info(&session->key, &input->info);
        if (input && graph->inputs[i].by_value)
            tg_key_add(&session->key, input->data, tg_tensor_bytes(&input->info));
    }
    tg_add_state_to_request(session, tensors + graph->input_count);
    *plan = recent_plan(session);
    if (*plan)
        return TG_OK;
    const tg_plan_request request = {graph, owner, tensors, .key = &session->key, .stop = &session->stop};
    TG_TRY(tg_plan_acquire(session->model, &request, plan, error));
    *pinned = !tg_note_visit(session, *plan);
    return TG_OK;
}

static tg_status run_plan(tg_session *session, const tg_graph *graph, tg_plan *plan, tg_block *const *inputs,
                          tg_block **outputs, tg_error *error)
{
    void **slots;
    tg_block *list;
    TG_TRY(tg_reserve_slots(session, plan, &slots, error));
    TG_TRY(tg_block_list(&session->pool, (size_t)plan->segment.register_count, &list, error));
    tg_block **registers = list->data;
    for (size_t i = 0; i < graph->input_count; i++) {
        tg_block_assign(&session->pool, &registers[i], inputs[i]);
        slots[i] = inputs[i] ? inputs[i]->data : NULL;
    }
    const tg_status status = tg_run_segment(session, plan, registers, NULL, error);
    for (size_t i = 0; i < graph->output_count && status == TG_OK; i++)
        tg_block_assign(&session->pool, &outputs[i], registers[plan->segment.outputs[i]]);
    tg_block_release_list(&session->pool, list);
    return status;
}

tg_status tg_run_graph(tg_session *session, const tg_graph *graph, tg_plan *owner, tg_block *const *inputs,
                       tg_block **outputs, tg_error *error)
{
    tg_plan *plan;
    bool pinned = false;
    TG_TRY(find_plan(session, graph, owner, inputs, &plan, &pinned, error));
    const tg_status status = run_plan(session, graph, plan, inputs, outputs, error);
    if (pinned)
        tg_plan_cache_unpin(&session->model->plans, plan);
    return status;
}

/* NOLINTEND(misc-no-recursion) */
