/* The outermost run: from the caller's tensors to a plan, and from its results back to the caller. */
#include "base/float_mode.h"
#include "graph/lower.h"
#include "prim/copy.h"
#include "runtime/session.h"

static const tg_signature *signature_of(const tg_session *session)
{
    return &session->model->signatures[session->signature];
}

tg_status tg_blame_port(const char *side, const tg_port *ports, size_t index, tg_status status, tg_error *error)
{
    if (status != TG_OK)
        tg_error_prefix(error, *ports[index].name ? "%s %zu \"%s\"" : "%s %zu", side, index, ports[index].name);
    return status;
}

static bool shape_suits(const tg_tensor_info *declared, const tg_tensor_info *given)
{
    if (declared->rank != given->rank)
        return declared->rank == TG_ANY_RANK;
    for (int32_t axis = 0; axis < given->rank; axis++)
        if (declared->shape[axis] != TG_ANY_SIZE && declared->shape[axis] != given->shape[axis])
            return false;
    return true;
}

tg_status tg_check_against(const tg_tensor_info *own, const tg_tensor_info *given, bool resizable, tg_error *error)
{
    TG_REQUIRE(given->type == own->type, "expected type %s, but got %s", tg_type_name(own->type),
               tg_type_name(given->type));
    TG_REQUIRE(tg_shape_is_known(given), "shape %s of rank %" PRId32 " is not that of a tensor in memory",
               tg_shape_text(given).text, given->rank);
    TG_REQUIRE((resizable && !own->quant.scales) || shape_suits(own, given), "expected shape %s, but got %s",
               tg_shape_text(own).text, tg_shape_text(given).text);
    if (!tg_is_quantized(given))
        return TG_OK;
    TG_TRY(tg_info_check(given, error));
    TG_REQUIRE(tg_same_quantization(own, given), "expected %s, but got %s", tg_type_text(own).text,
               tg_type_text(given).text);
    return TG_OK;
}

static tg_status describe_input(tg_session *session, size_t index, const tg_tensor *input, tg_tensor *tensor,
                                tg_error *error)
{
    const tg_port *port = &signature_of(session)->inputs[index];
    const tg_tensor_info *info = &port->info;
    if (input->info || !tg_shape_is_known(info)) {
        if (input->info)
            TG_TRY(tg_check_against(info, input->info, session->model->options.resizable, error));
        else
            TG_REQUIRE(port->default_shape, "shape %s is open, so the run must give one", tg_shape_text(info).text);
        if (!input->info || !tg_same_shape(info, input->info)) {
            session->given[index] = input->info ? tg_shaped(*info, input->info->rank, input->info->shape)
                                                : tg_shaped(*info, info->rank, port->default_shape);
            info = &session->given[index];
            TG_TRY(tg_info_check(info, error));
            TG_REQUIRE(tg_shape_is_known(info), "shape %s is open, so the run must give one", tg_shape_text(info).text);
        }
    }
    *tensor = (tg_tensor){input->data, info, NULL};
    tg_view view;
    if (input->strides) {
        TG_TRY(tg_check_strides(info, input->strides, false, error));
        view = tg_slot_view(info, input->strides);
        tensor->strides = tg_view_is_dense(&view) ? NULL : input->strides;
    }
    const bool planned_strides = tensor->strides && !session->model->sealed;
    const int32_t head = info->rank + (planned_strides ? TG_MAX_RANK + 1 : 0);
    TG_KEY_ADD(&session->key, head);
    tg_key_add(&session->key, info->shape, (size_t)info->rank * sizeof *info->shape);
    if (planned_strides)
        tg_key_add(&session->key, view.stride, (size_t)info->rank * sizeof *view.stride);
    return TG_OK;
}

static tg_status add_output_strides(tg_session *session, size_t index, const tg_tensor *output, tg_error *error)
{
    const bool resizable = session->model->options.resizable;
    const int32_t rank = output->info ? output->info->rank
                         : resizable  ? TG_ANY_RANK
                                      : signature_of(session)->outputs[index].info.rank;
    TG_REQUIRE(rank >= 0 && rank <= TG_MAX_RANK, "strides need a description with a rank");
    const int64_t head[] = {(int64_t)index, rank};
    TG_KEY_ADD(&session->key, head);
    tg_key_add(&session->key, output->strides, (size_t)rank * sizeof *output->strides);
    return TG_OK;
}

tg_status tg_outermost_request(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs,
                               tg_plan_request *request, tg_error *error)
{
    static const tg_tensor own;
    const tg_signature *signature = signature_of(session);
    const tg_graph *graph = session->model->module.entries[session->signature].graph;
    const size_t count = signature->input_count + session->model->variable_count;
    TG_TRY(tg_room_reserve(session, &session->tensors, count * sizeof(tg_tensor), error));
    tg_tensor *tensors = session->tensors.memory;
    tg_key_restart(&session->key);
    TG_KEY_ADD(&session->key, graph);
    for (size_t i = 0; i < signature->input_count; i++)
        TG_TRY(tg_blame_port("input", signature->inputs, i,
                             describe_input(session, i, inputs ? &inputs[i] : &own, &tensors[i], error), error));
    tg_add_state_to_request(session, tensors + signature->input_count);
    for (size_t i = 0; outputs && i < signature->output_count; i++)
        if (tg_is_written_directly(session, &outputs[i]) && outputs[i].strides)
            TG_TRY(tg_blame_port("output", signature->outputs, i, add_output_strides(session, i, &outputs[i], error),
                                 error));
    *request = (tg_plan_request){graph, NULL, tensors, outputs, true, &session->key, &session->stop};
    return TG_OK;
}

/* The plan of the latest run is found without a lock. */
static tg_status choose_plan(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs, tg_error *error)
{
    tg_plan_request request;
    tg_clear_visits(session);
    TG_TRY(tg_outermost_request(session, inputs, outputs, &request, error));
    tg_plan *plan = session->plan;
    if (!plan || !tg_plan_has_key(plan, &session->key)) {
        TG_TRY(tg_plan_acquire(session->model, &request, &plan, error));
        tg_plan_cache_unpin(&session->model->plans, session->plan);
        session->plan = plan;
    }
    tg_note_visit(session, plan);
    return TG_OK;
}

const tg_segment_result *tg_result_for(const tg_plan *plan, size_t output)
{
    const size_t index = (size_t)(plan->segment.outputs[output] - plan->segment.first_result);
    return index < plan->segment.result_count ? &plan->segment.results[index] : NULL;
}

static void start_clock(tg_session *session)
{
    if (session->profiling || session->timeout > 0)
        session->start = tg_now();
    session->stop.deadline = session->timeout > 0 ? session->start + session->timeout : 0;
}

/* A cancellation is used up by the call that it ends. */
static tg_status finish(tg_session *session, tg_status status)
{
    session->stop.deadline = 0;
    if (status == TG_CANCELLED)
        tg_session_withdraw_cancel(session);
    return status;
}

tg_status tg_session_prepare(tg_session *session, const tg_tensor *inputs, tg_error *error)
{
    TG_REQUIRE(session, "the session is NULL");
    const tg_signature *signature = signature_of(session);
    start_clock(session);
    const tg_status status = choose_plan(session, inputs, NULL, error);
    for (size_t i = 0; i < signature->output_count; i++) {
        const tg_segment_result *result = status == TG_OK ? tg_result_for(session->plan, i) : NULL;
        session->outputs[i] = (tg_tensor){.info = result ? &result->info : &signature->outputs[i].info};
    }
    return finish(session, status);
}

static tg_status check_memory(const void *data, const tg_tensor_info *info, tg_error *error)
{
    TG_REQUIRE(data || tg_tensor_elements(info) == 0, "the data is NULL");
    const size_t alignment = tg_type_size(info->type == TG_COMPLEX64 ? TG_F32 : info->type);
    TG_REQUIRE(((uintptr_t)data & (alignment - 1)) == 0, "%s data at %p is not aligned to its elements",
               tg_type_name(info->type), data);
    return TG_OK;
}

static tg_status check_output(const tg_tensor *output, const tg_tensor_info *info, tg_error *error)
{
    if (output->info)
        TG_TRY(tg_check_against(info, output->info, false, error));
    return check_memory(output->data, info, error);
}

static bool overlaps(const void *a, tg_span in_a, const void *b, tg_span in_b)
{
    return (uintptr_t)a + (uintptr_t)in_a.begin < (uintptr_t)b + (uintptr_t)in_b.end &&
           (uintptr_t)b + (uintptr_t)in_b.begin < (uintptr_t)a + (uintptr_t)in_a.end;
}

/* Steps assume that outputs are apart from inputs. To allow a run in place, such an input is copied first. */
static tg_status set_input_slot(tg_session *session, size_t index, const tg_tensor *outputs, tg_block **registers,
                                tg_error *error)
{
    const tg_plan *plan = session->plan;
    const tg_segment *segment = &plan->segment;
    const tg_tensor *input = (const tg_tensor *)session->tensors.memory + index;
    const tg_span extent = plan->extents[index];
    void **slot = (void **)session->slots.memory + index;
    TG_TRY(check_memory(input->data, input->info, error));
    if (input->strides && session->model->sealed) {
        const tg_view from = tg_slot_view(input->info, input->strides), to = tg_view_dense(input->info, 0);
        TG_TRY(tg_block_new(&session->pool, input->info, &registers[index], error));
        *slot = registers[index]->data;
        tg_copy_on_host(&from, (const char *)input->data - from.offset, &to, *slot);
        return TG_OK;
    }
    *slot = input->data ? (char *)input->data + extent.begin : NULL;

    for (size_t i = 0; outputs && *slot && i < segment->result_count; i++) {
        const void *output = segment->results[i].output < 0 ? NULL : outputs[segment->results[i].output].data;
        if (output && overlaps(input->data, extent, output, plan->extents[(size_t)segment->first_result + i])) {
            const tg_tensor_info bytes = {.type = TG_U8, .rank = 1, .shape = {extent.end - extent.begin}};
            TG_TRY(tg_block_copy(&session->pool, &bytes, *slot, &registers[index], error));
            *slot = registers[index]->data;
            break;
        }
    }
    return TG_OK;
}

/* The last run's outputs make room for this one's, unless they have come back as its inputs. */
static void release_outputs(tg_session *session, const tg_tensor *inputs)
{
    const tg_signature *signature = signature_of(session);
    for (size_t i = 0; i < signature->output_count; i++) {
        const tg_block *block = session->held[i];
        bool needed = false;
        for (size_t k = 0; block && k < signature->input_count; k++)
            needed |= (uintptr_t)inputs[k].data - (uintptr_t)block->data < tg_tensor_bytes(&block->info);
        if (!needed)
            tg_block_assign(&session->pool, &session->held[i], NULL);
    }
}

static tg_status deliver(tg_session *session, size_t index, const tg_tensor *output, tg_block *block, tg_error *error)
{
    tg_block_assign(&session->pool, &session->held[index], block);
    if (!block) {
        session->outputs[index] =
            (tg_tensor){output->data, &tg_result_for(session->plan, index)->info, output->strides};
        return TG_OK;
    }
    session->outputs[index] = (tg_tensor){block->data, &block->info, NULL};
    if (!output || !output->data)
        return TG_OK;

    const tg_tensor_info *declared = &signature_of(session)->outputs[index].info;
    TG_REQUIRE(output->info || tg_same_shape(declared, &block->info),
               "its shape %s depends on data, so memory for it needs a description", tg_shape_text(&block->info).text);
    TG_TRY(check_output(output, &block->info, error));
    if (output->strides)
        TG_TRY(tg_check_strides(&block->info, output->strides, true, error));
    const tg_view from = tg_view_dense(&block->info, 0), to = tg_slot_view(&block->info, output->strides);
    tg_copy_on_host(&from, block->data, &to, (char *)output->data - to.offset);
    session->outputs[index] = (tg_tensor){output->data, &block->info, output->strides};
    return TG_OK;
}

static tg_status run_with(tg_session *session, const tg_tensor *outputs, tg_block **registers, tg_error *error)
{
    const tg_signature *signature = signature_of(session);
    tg_plan *plan = session->plan;
    for (size_t i = 0; outputs && i < signature->output_count; i++)
        if (outputs[i].data && tg_result_for(plan, i))
            TG_TRY(tg_blame_port("output", signature->outputs, i,
                                 check_output(&outputs[i], &tg_result_for(plan, i)->info, error), error));
    for (size_t i = 0; i < signature->input_count; i++)
        TG_TRY(
            tg_blame_port("input", signature->inputs, i, set_input_slot(session, i, outputs, registers, error), error));
    TG_TRY(tg_run_segment(session, plan, registers, outputs, error));
    for (size_t i = 0; i < signature->output_count; i++)
        TG_TRY(tg_blame_port(
            "output", signature->outputs, i,
            deliver(session, i, outputs ? &outputs[i] : NULL, registers[plan->segment.outputs[i]], error), error));
    return TG_OK;
}

static tg_status run(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs, tg_plan_runner *runner,
                     tg_error *error)
{
    TG_REQUIRE(inputs || signature_of(session)->input_count == 0, "the inputs are NULL");
    TG_TRY(choose_plan(session, inputs, outputs, error));
    release_outputs(session, inputs);
    tg_block *list;
    TG_TRY(tg_reserve_slots(session, session->plan, &(void **){NULL}, error));
    TG_TRY(tg_block_list(&session->pool, (size_t)session->plan->segment.register_count, &list, error));
    const tg_status status = runner(session, outputs, list->data, error);
    tg_block_release_list(&session->pool, list);
    return status;
}

tg_status tg_run_outermost(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs,
                           tg_plan_runner *runner, tg_error *error)
{
    const tg_float_mode before = tg_float_mode_enter(TG_RUNNING_MODE);
    start_clock(session);
    const tg_status status = run(session, inputs, outputs, runner, error);
    tg_float_mode_set(before);
    if (status != TG_OK)
        tg_forget_outputs(session);
    return finish(session, status);
}

tg_status tg_session_run(tg_session *session, const tg_tensor *inputs, const tg_tensor *outputs, tg_error *error)
{
    TG_REQUIRE(session, "the session is NULL");
    return tg_run_outermost(session, inputs, outputs, run_with, error);
}
