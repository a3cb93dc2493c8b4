/* Running a list of launches. The host waits only where it must see data. */
#include "opencl/plan.h"
#include "opencl/weights.h"
#include "prim/copy.h"

/* Under a deadline, the host stays at most this many launches ahead of the device. */
enum { MOST_AHEAD = 8 };

static cl_mem callers_buffer(const tg_cl_pass *pass, const tg_buffer *buffer)
{
    const bool is_slot = buffer->kind == TG_BUFFER_INPUT || buffer->kind == TG_BUFFER_OUTPUT;
    return is_slot && pass->device_slots ? pass->device_slots[buffer->slot] : NULL;
}

static tg_cl_operand locate(const tg_cl_pass *pass, int32_t index, int64_t offset)
{
    const tg_buffer *buffer = &pass->executable->program->buffers[index];
    cl_mem callers = callers_buffer(pass, buffer);
    if (callers)
        return (tg_cl_operand){.memory = callers, .offset = offset};
    return (tg_cl_operand){.memory = buffer->kind == TG_BUFFER_ARENA ? pass->state->arena : pass->state->dock,
                           .offset = pass->executable->offsets[index] + offset};
}

static cl_int set_arguments(const tg_cl_pass *pass, const tg_cl_launch *launch, cl_kernel kernel)
{
    const tg_cl_driver *cl = &pass->device->cl;
    cl_int code = CL_SUCCESS;
    cl_uint argument = 0;
    for (int32_t i = 0; i < launch->operand_count && code == CL_SUCCESS; i++, argument += 2) {
        const tg_cl_operand *given = &launch->operands[i];
        const tg_cl_operand at = given->buffer == TG_CL_NO_BUFFER ? *given : locate(pass, given->buffer, given->offset);
        code = cl->clSetKernelArg(kernel, argument, sizeof at.memory, &at.memory);
        code = code ? code : cl->clSetKernelArg(kernel, argument + 1, sizeof at.offset, &at.offset);
    }
    return code || !launch->packing ? code
                                    : cl->clSetKernelArg(kernel, argument, sizeof *launch->packing, launch->packing);
}

static cl_int time_event(const tg_cl_driver *cl, cl_event event, double *seconds)
{
    cl_ulong start = 0, end = 0;
    const cl_int code = cl->clWaitForEvents(1, &event);
    cl->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    cl->clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    cl->clReleaseEvent(event);
    *seconds = (double)(end - start) * 1e-9;
    return code;
}

tg_status tg_cl_enqueue(const tg_cl_pass *pass, const tg_cl_launch *launch, double *seconds, tg_error *error)
{
    tg_cl_device *device = pass->device;
    const tg_cl_variant *variant = &launch->variants[launch->chosen];
    const size_t group = (size_t)variant->group_size, items = (size_t)tg_round_up(variant->items, variant->group_size);
    cl_event event;
    pthread_mutex_lock(&device->lock);
    cl_kernel kernel = launch->packing ? device->pack : pass->executable->kernels[variant->kernel];
    cl_int code = set_arguments(pass, launch, kernel);
    if (code == CL_SUCCESS)
        code = device->cl.clEnqueueNDRangeKernel(pass->queue, kernel, 1, NULL, &items, &group, 0, NULL,
                                                 seconds ? &event : NULL);
    pthread_mutex_unlock(&device->lock);
    if (code == CL_SUCCESS && seconds)
        code = time_event(&device->cl, event, seconds);
    return tg_cl_status(code, "run a kernel", error);
}

static tg_status download(const tg_cl_pass *pass, int32_t buffer, int64_t offset, int64_t size, void *to,
                          tg_error *error)
{
    const tg_cl_operand at = locate(pass, buffer, offset);
    return tg_cl_status(pass->device->cl.clEnqueueReadBuffer(pass->queue, at.memory, CL_TRUE, (size_t)at.offset,
                                                             (size_t)size, to, 0, NULL, NULL),
                        "read a result", error);
}

/* `from` must last until the queue has been waited for. */
static tg_status upload(const tg_cl_pass *pass, int32_t buffer, int64_t offset, int64_t size, const void *from,
                        tg_error *error)
{
    const tg_cl_operand at = locate(pass, buffer, offset);
    return tg_cl_status(pass->device->cl.clEnqueueWriteBuffer(pass->queue, at.memory, CL_FALSE, (size_t)at.offset,
                                                              (size_t)size, from, 0, NULL, NULL),
                        "send a tensor", error);
}

static tg_status wait_for_queue(const tg_cl_pass *pass, tg_error *error)
{
    return tg_cl_status(pass->device->cl.clFinish(pass->queue), "finish a run", error);
}

static tg_status clear_faults(const tg_cl_pass *pass, tg_error *error)
{
    const int32_t buffer = pass->executable->faults;
    if (buffer == TG_CL_NO_BUFFER)
        return TG_OK;
    const tg_cl_operand at = locate(pass, buffer, 0);
    const size_t size = (size_t)pass->executable->program->buffers[buffer].size;
    return tg_cl_status(pass->device->cl.clEnqueueFillBuffer(pass->queue, at.memory, &(cl_int){0}, sizeof(cl_int),
                                                             (size_t)at.offset, size, 0, NULL, NULL),
                        "clear a buffer", error);
}

static tg_status check_faults(const tg_cl_pass *pass, tg_cl_fault *faults, tg_error *error)
{
    const tg_cl_executable *executable = pass->executable;
    if (executable->faults == TG_CL_NO_BUFFER)
        return TG_OK;
    const int64_t size = executable->program->buffers[executable->faults].size;
    TG_TRY(download(pass, executable->faults, 0, size, faults, error));
    for (size_t i = 0; i < (size_t)size / sizeof *faults; i++)
        TG_REQUIRE(!faults[i].happened, "step \"%s\": index %" PRId64 " is out of range for an axis of size %" PRId64,
                   executable->gather_names[i], faults[i].index, faults[i].size);
    return TG_OK;
}

static tg_status run_on_host(const tg_cl_pass *pass, const tg_step *step, const tg_run *run, tg_error *error)
{
    TG_TRY(wait_for_queue(pass, error));
    TG_TRY(check_faults(pass, run->arena, error));
    const int32_t count = step->input_count + step->output_count;
    void **data = run->arena;
    char *room = (char *)run->arena + tg_cl_pointer_room(step);
    for (int32_t i = 0; i < count; room += tg_cl_host_room(&step->operands[i++])) {
        const tg_view *view = &step->operands[i];
        data[i] = tg_view_is_present(view) ? room : NULL;
        if (i >= step->input_count || tg_cl_host_room(view) == 0)
            continue;
        const tg_buffer *buffer = &pass->executable->program->buffers[view->buffer];
        if (buffer->kind == TG_BUFFER_CONSTANT)
            data[i] = (char *)buffer->data + view->offset;
        else if (buffer->kind == TG_BUFFER_INPUT && !callers_buffer(pass, buffer))
            data[i] = (char *)run->slots[buffer->slot] + view->offset;
        else
            TG_TRY(download(pass, view->buffer, view->offset, (int64_t)tg_tensor_bytes(&view->info), room, error));
    }
    const tg_host_call call = {step->host.params,  step->operands, data,     step->input_count,
                               step->output_count, room,           run->stop};
    TG_TRY(step->host.run(&call, error));
    TG_TRY(tg_stop_check(run->stop, error));
    for (int32_t i = step->input_count; i < count; i++) {
        const tg_view *view = &step->operands[i];
        if (tg_cl_host_room(view) > 0)
            TG_TRY(upload(pass, view->buffer, view->offset, (int64_t)tg_tensor_bytes(&view->info), data[i], error));
    }
    return TG_OK;
}

/* Only the elements go to the caller's memory, since what lies between them may be in use. */
static tg_status deliver_with_gaps(const tg_cl_pass *pass, int32_t index, const tg_run *run, tg_error *error)
{
    const tg_program *program = pass->executable->program;
    const tg_buffer *buffer = &program->buffers[index];
    TG_TRY(download(pass, index, 0, buffer->size, run->arena, error));
    for (const tg_step *step = program->steps; step < program->steps + program->step_count; step++)
        for (const tg_view *view = tg_step_output(step); view < tg_step_output(step) + step->output_count; view++)
            if (tg_view_is_present(view) && view->buffer == index)
                tg_copy_on_host(view, run->arena, view, run->slots[buffer->slot]);
    return TG_OK;
}

static tg_status move_slots(const tg_cl_pass *pass, const tg_run *run, tg_buffer_kind kind, tg_error *error)
{
    const tg_cl_executable *executable = pass->executable;
    for (const tg_cl_slot *slot = executable->slots; slot < executable->slots + executable->slot_count; slot++) {
        const tg_buffer *buffer = &executable->program->buffers[slot->buffer];
        if (buffer->kind != kind || callers_buffer(pass, buffer))
            continue;
        if (kind == TG_BUFFER_INPUT)
            TG_TRY(upload(pass, slot->buffer, 0, buffer->size, run->slots[buffer->slot], error));
        else if (slot->has_gaps)
            TG_TRY(deliver_with_gaps(pass, slot->buffer, run, error));
        else
            TG_TRY(download(pass, slot->buffer, 0, buffer->size, run->slots[buffer->slot], error));
    }
    return TG_OK;
}

static tg_status run_launch(const tg_cl_pass *pass, size_t index, const tg_run *run, tg_error *error)
{
    const tg_cl_launch *launch = &pass->executable->launches[index];
    tg_step_time *time = run->times ? &run->times[index] : NULL;
    if (time)
        time->start = tg_now();
    const tg_status status = launch->host ? run_on_host(pass, launch->host, run, error)
                                          : tg_cl_enqueue(pass, launch, time ? &time->seconds : NULL, error);
    if (time && launch->host)
        time->seconds = tg_now() - time->start;
    if (status != TG_OK)
        tg_error_prefix(error, "step \"%s\"", pass->executable->base.steps[index].name);
    return status;
}

static bool has_deadline(const tg_run *run)
{
    return run->stop && run->stop->deadline != 0;
}

static tg_status run_all(const tg_cl_pass *pass, const tg_run *run, tg_error *error)
{
    TG_TRY(move_slots(pass, run, TG_BUFFER_INPUT, error));
    TG_TRY(clear_faults(pass, error));
    for (size_t i = 0; i < pass->executable->base.step_count; i++) {
        if (has_deadline(run) && i % MOST_AHEAD == MOST_AHEAD - 1)
            TG_TRY(wait_for_queue(pass, error));
        TG_TRY(tg_stop_check(run->stop, error));
        TG_TRY(run_launch(pass, i, run, error));
    }
    TG_TRY(check_faults(pass, run->arena, error));
    return move_slots(pass, run, TG_BUFFER_OUTPUT, error);
}

static tg_status grow(const tg_cl_device *device, cl_mem *memory, int64_t *size, int64_t needed, tg_error *error)
{
    if (needed <= *size)
        return TG_OK;
    if (*memory)
        device->cl.clReleaseMemObject(*memory);
    *memory = NULL;
    *size = 0;
    TG_TRY(tg_cl_buffer(device, needed, NULL, memory, error));
    *size = needed;
    return TG_OK;
}

tg_status tg_cl_reserve(const tg_cl_device *device, const tg_cl_executable *executable, bool dock, tg_cl_state *state,
                        tg_error *error)
{
    TG_TRY(grow(device, &state->arena, &state->arena_size, executable->arena_size, error));
    return grow(device, &state->dock, &state->dock_size, dock ? executable->dock_size : 0, error);
}

void tg_cl_clear_state(const tg_cl_device *device, tg_cl_state *state)
{
    if (state->arena)
        device->cl.clReleaseMemObject(state->arena);
    if (state->dock)
        device->cl.clReleaseMemObject(state->dock);
}

void tg_cl_release_state(const tg_backend *backend, void *state)
{
    tg_cl_clear_state(tg_cl_device_of(backend), state);
    tg_release(&tg_cl_device_of(backend)->allocator, state);
}

tg_status tg_cl_run(const tg_backend *backend, const tg_executable *base, const tg_run *run, tg_error *error)
{
    tg_cl_device *device = tg_cl_device_of(backend);
    const tg_cl_executable *executable = (const tg_cl_executable *)base;
    tg_cl_state *state = *run->device_state;
    if (!state) {
        *run->device_state = state = tg_allocate(&device->allocator, sizeof *state);
        TG_ALLOCATED(state);
        *state = (tg_cl_state){0};
    }
    tg_cl_pass pass = {device, executable, state, run->device_slots, device->queue};
    bool docks = false;
    for (size_t i = 0; i < executable->slot_count; i++)
        docks |= !callers_buffer(&pass, &executable->program->buffers[executable->slots[i].buffer]);
    TG_TRY(tg_cl_reserve(device, executable, docks, state, error));
    if (run->times) {
        TG_TRY(wait_for_queue(&pass, error));
        pass.queue = device->timed_queue;
    }

    /* The queue must be done with host memory before this returns, also after a failure. */
    const tg_status status = run_all(&pass, run, error);
    if (status != TG_OK) {
        wait_for_queue(&pass, NULL);
        return status;
    }
    if (docks || base->arena_size > 0 || run->times || has_deadline(run))
        return wait_for_queue(&pass, error);
    return tg_cl_status(device->cl.clFlush(pass.queue), "start a run", error);
}
