/* Host steps as kernels: one piece, on one thread. */
#include "cpu/kernel.h"

static tg_status run(const void *state, const tg_cpu_call *call)
{
    const tg_step *step = state;
    const tg_host_call host = {.params = step->host.params,
                               .operands = step->operands,
                               .data = (void *const *)call->data,
                               .input_count = step->input_count,
                               .output_count = step->output_count,
                               .scratch = call->scratch,
                               .stop = call->stop};
    return step->host.run(&host, call->error);
}

tg_status tg_prepare_host(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    (void)error;
    const tg_step *step = request->step;
    *kernel = (tg_cpu_kernel){
        .name = step->host.name, .run = run, .state = step, .rows = 1, .scratch_size = step->host.scratch_size};
    return TG_OK;
}
