/* Runs on the caller's OpenCL buffers. */
#include "opencl/opencl.h"

#include <string.h>

#include "runtime/session.h"

#ifdef TG_NO_OPENCL

size_t tg_opencl_devices(tg_opencl_device *devices, size_t capacity)
{
    (void)devices, (void)capacity;
    return 0;
}

tg_opencl_queue tg_opencl_queue_of(const tg_context *context)
{
    (void)context;
    return NULL;
}

tg_status tg_opencl_enqueue(tg_session *session, const tg_opencl_tensor *inputs, const tg_opencl_tensor *outputs,
                            tg_error *error)
{
    (void)session, (void)inputs, (void)outputs;
    return TG_FAIL(TG_DEVICE_ERROR, "this build of the library leaves out OpenCL");
}

#else

tg_opencl_queue tg_opencl_queue_of(const tg_context *context)
{
    return context && context->backend != context->cpu ? tg_opencl_backend_queue(context->backend) : NULL;
}

static int64_t slot_size(const tg_plan *plan, size_t slot)
{
    return plan->extents[slot].end - plan->extents[slot].begin;
}

static tg_status set_slot(tg_session *session, size_t slot, void *buffer, tg_error *error)
{
    const tg_backend *backend = session->model->context->backend;
    const tg_plan *plan = session->plan;
    if (slot_size(plan, slot) == 0)
        return TG_OK;
    TG_TRY(tg_opencl_check_buffer(backend, buffer, slot_size(plan, slot), error));
    const size_t first_result = (size_t)plan->segment.first_result;
    for (size_t other = 0; slot >= first_result && other < first_result + plan->segment.result_count; other++)
        TG_REQUIRE(!session->device_slots[other] ||
                       !tg_opencl_buffers_overlap(backend, buffer, slot_size(plan, slot), session->device_slots[other],
                                                  slot_size(plan, other)),
                   "its buffer overlaps another tensor's");
    session->device_slots[slot] = buffer;
    return TG_OK;
}

static tg_status set_output(tg_session *session, size_t index, const tg_tensor *output, tg_error *error)
{
    const tg_segment_result *result = tg_result_for(session->plan, index);
    TG_SUPPORT(result && result->output == (int32_t)index, "it repeats another output, so use tg_session_run");
    if (output->info)
        TG_TRY(tg_check_against(&result->info, output->info, false, error));
    session->outputs[index] = (tg_tensor){.info = &result->info};
    return set_slot(session, (size_t)session->plan->segment.outputs[index], output->data, error);
}

static tg_status run_on_buffers(tg_session *session, const tg_tensor *outputs, tg_block **registers, tg_error *error)
{
    const tg_signature *signature = &session->model->signatures[session->signature];
    const tg_segment *segment = &session->plan->segment;
    const tg_tensor *inputs = session->tensors.memory;
    const size_t count = (size_t)segment->first_result + segment->result_count;
    TG_SUPPORT(segment->loop_count == 0 && !segment->rest,
               "the model has shapes, branches or loops that depend on data, so use tg_session_run");
    TG_TRY(tg_room_reserve(session, &session->buffers, count * sizeof(void *), error));
    session->device_slots = memset(session->buffers.memory, 0, count * sizeof(void *));
    for (size_t i = 0; i < signature->input_count; i++)
        TG_TRY(tg_blame_port("input", signature->inputs, i, set_slot(session, i, inputs[i].data, error), error));
    for (size_t i = 0; i < signature->output_count; i++)
        TG_TRY(tg_blame_port("output", signature->outputs, i, set_output(session, i, &outputs[i], error), error));
    return tg_run_segment(session, session->plan, registers, outputs, error);
}

tg_status tg_opencl_enqueue(tg_session *session, const tg_opencl_tensor *inputs, const tg_opencl_tensor *outputs,
                            tg_error *error)
{
    TG_REQUIRE(session, "the session is NULL");
    TG_REQUIRE(tg_opencl_queue_of(session->model->context), "the session's context is on the CPU, not on OpenCL");
    const tg_signature *signature = &session->model->signatures[session->signature];
    const size_t input_count = signature->input_count, count = input_count + signature->output_count;
    TG_REQUIRE((inputs || input_count == 0) && (outputs || count == input_count), "the inputs or outputs are NULL");

    /* Planning never reads the data, so each buffer's handle can stand in for it. */
    TG_TRY(tg_room_reserve(session, &session->handles, count * sizeof(tg_tensor), error));
    tg_tensor *tensors = session->handles.memory;
    for (size_t i = 0; i < count; i++) {
        const tg_opencl_tensor *given = i < input_count ? &inputs[i] : &outputs[i - input_count];
        tensors[i] = (tg_tensor){given->buffer, given->info, given->strides};
    }
    const tg_status status = tg_run_outermost(session, tensors, tensors + input_count, run_on_buffers, error);
    session->device_slots = NULL;
    return status;
}

#endif
