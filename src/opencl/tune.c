/* The tuner. Variants run on whatever the arena holds, so no launch that reads indices has more than one. */
#include "base/log.h"
#include "opencl/plan.h"

enum { ROUNDS = 4 };

/* The first variant is the planner's choice, and another must beat it by more than the noise. */
static const double MARGIN = 0.98;

/* Infinite for a variant that the device refuses, as it may a large work-group. */
static double time_variant(const tg_cl_pass *pass, const tg_cl_launch *launch)
{
    double best = INFINITY, seconds;
    for (int round = 0; round < ROUNDS && tg_cl_enqueue(pass, launch, &seconds, NULL) == TG_OK; round++)
        best = fmin(best, seconds);
    return best;
}

static void tune_launch(const tg_cl_pass *pass, tg_cl_launch *launch, const tg_step_info *step)
{
    double best = INFINITY;
    int32_t winner = 0;
    for (launch->chosen = 0; launch->chosen < launch->variant_count; launch->chosen++) {
        const double seconds = time_variant(pass, launch);
        const tg_cl_variant *variant = &launch->variants[launch->chosen];
        tg_log_line(&pass->device->logger, "%s \"%s\" takes %.1f microseconds as kernel %d in groups of %d",
                    step->kernel, step->name, seconds * 1e6, (int)variant->kernel, (int)variant->group_size);
        if (seconds < best * MARGIN) {
            best = seconds;
            winner = launch->chosen;
        }
    }
    launch->chosen = winner;
}

tg_status tg_cl_tune(tg_cl_device *device, tg_cl_executable *executable, tg_error *error)
{
    tg_cl_state state = {0};
    const tg_cl_pass pass = {.device = device, .executable = executable, .state = &state, .queue = device->timed_queue};
    tg_status status = TG_OK;
    for (size_t i = 0; i < executable->base.step_count && status == TG_OK; i++) {
        if (executable->launches[i].variant_count < 2)
            continue;
        status = tg_cl_reserve(device, executable, true, &state, error);
        if (status == TG_OK)
            tune_launch(&pass, &executable->launches[i], &executable->base.steps[i]);
    }
    tg_cl_clear_state(device, &state);
    return status;
}
