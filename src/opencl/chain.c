/* Chains: a depthwise in one kernel with the conv before it, the pointwise conv after it, or both. Each work-group
 * takes a patch of the result, and keeps what lies between the stages in local memory. That saves launches and
 * traffic, but the first stage repeats the rim of each patch, and every group reads all the weights. */
#include "opencl/windows.h"

enum { MOST_STAGES = 3 };

/* Rough costs for one compute unit, in its cycles. They were fitted on an H100. */
enum {
    LAUNCH_CYCLES = 9000,
    GAP_CYCLES = 3500,
    ITEM_LATENCY = 700,
    STEP_LATENCY = 120,
    CACHE_RATE = 40,
    MEMORY_RATE = 12
};
static const double INSTRUCTION_CYCLES = 0.4;

/* Where the estimates are close, separate kernels are the safer choice. */
static const double CAUTION = 1.15;

typedef struct chain {
    tg_cl_compiler *compiler;
    tg_cl_stage *stages;
    int32_t count;
    tg_cl_packing packings[MOST_STAGES];
} chain;

/* A chain with one size of patch. */
typedef struct cut {
    tg_cl_patch patches[MOST_STAGES];
    tg_view between[MOST_STAGES - 1];
    int64_t local_bytes, groups;
    int32_t group_size;
    double cycles;
} cut;

static int64_t steps_of(const tg_cl_packing *packing)
{
    return packing->together ? packing->panel_units / 4 : packing->panel_units;
}

/* The items of a stage, in teams. */
static double teams_of(const tg_cl_packing *packing, int64_t pixels)
{
    if (packing->is_depthwise)
        return (double)pixels * packing->channels / (4 * TG_CL_TEAM);
    return (double)tg_divide_up(pixels, 16) * packing->panels;
}

static double instruction_cycles(const tg_cl_packing *packing, int64_t pixels)
{
    const double each = packing->is_depthwise ? 8.0 * packing->terms[0] * packing->terms[1] + 50
                                              : (double)steps_of(packing) * (packing->together ? 30 : 90) + 200;
    return teams_of(packing, pixels) * each * INSTRUCTION_CYCLES;
}

/* The host needs LAUNCH_CYCLES to queue a kernel, while the device works on those before it. */
static double with_launch(double cycles)
{
    return fmax(LAUNCH_CYCLES, GAP_CYCLES + cycles);
}

static double cycles_apart(const chain *c)
{
    double cycles = 0;
    for (int32_t i = 0; i < c->count; i++) {
        const tg_step *step = c->stages[i].step;
        const int64_t *shape = tg_step_output(step)->info.shape;
        cycles += with_launch(fmax(instruction_cycles(&c->packings[i], shape[0] * shape[1] * shape[2]),
                                   (double)tg_step_bytes(step) / MEMORY_RATE) /
                              (double)c->compiler->device->facts.compute_units);
    }
    return cycles;
}

/* Two groups on a compute unit hide each other's latency. */
static double cycles_together(const chain *c, const cut *k)
{
    const tg_cl_device *device = c->compiler->device;
    double busy = 0, alone = 0;
    for (int32_t i = 0; i < c->count; i++) {
        const tg_cl_packing *packing = &c->packings[i];
        const int64_t pixels = k->patches[i].size[0] * k->patches[i].size[1];
        const double work = fmax(instruction_cycles(packing, pixels), (double)tg_cl_packed_size(packing) / CACHE_RATE);
        const double turns = ceil(teams_of(packing, pixels) * TG_CL_TEAM / k->group_size);
        busy += work;
        alone +=
            fmax(work, turns * (ITEM_LATENCY + (packing->is_depthwise ? 0 : STEP_LATENCY * (double)steps_of(packing))));
    }
    const int64_t share = tg_divide_up(k->groups, device->facts.compute_units);
    return fmax((double)share * busy, (double)tg_divide_up(share, 2) * alone);
}

/* A patch of `tensor` in local memory. Its pixels start in different banks. */
static tg_view place_patch(cut *k, const tg_view *tensor, const int64_t size[2])
{
    const int64_t element = tg_cl_element_size(tensor), channels = tensor->info.shape[3];
    const int64_t bytes = tg_round_up(channels * element, TG_CL_WIDEST_PIECE), pitch = bytes + (bytes % 128 ? 0 : 32);
    const tg_view view = {.info = tg_shaped(tensor->info, 4, (int64_t[]){1, size[0], size[1], channels}),
                          .buffer = TG_CL_NO_BUFFER,
                          .offset = k->local_bytes,
                          .stride = {0, size[1] * pitch / element, pitch / element, 1}};
    k->local_bytes += size[0] * size[1] * pitch;
    return view;
}

/* Works back from the last stage. Returns false if the patches do not fit in local memory. */
static bool make_cut(const chain *c, int64_t height, int64_t width, cut *k)
{
    enum { LARGEST_SIDE = 256, RESERVED = 256, MOST_USEFUL = 48 << 10 };
    const int64_t *shape = tg_step_output(c->stages[c->count - 1].step)->info.shape;
    tg_cl_patch patch = {.size = {height, width},
                         .count = {tg_divide_up(shape[1], height), tg_divide_up(shape[2], width)},
                         .step = {height, width}};
    *k = (cut){.groups = shape[0] * patch.count[0] * patch.count[1]};
    const tg_cl_device *device = c->compiler->device;
    k->group_size = (int32_t)tg_min(device->group_limit, k->groups > 2 * device->facts.compute_units ? 256 : 512);
    for (int32_t i = c->count - 1; i > 0; i--) {
        const tg_step *step = c->stages[i].step;
        const tg_window_axis axes[] = {step->conv.window.y, step->conv.window.x};
        k->patches[i] = patch;
        for (int axis = 0; axis < 2; axis++) {
            const tg_window_axis window = axes[axis];
            patch.size[axis] =
                (patch.size[axis] - 1) * window.stride + (int64_t)(window.size - 1) * window.dilation + 1;
            patch.before[axis] = patch.before[axis] * window.stride + window.before;
            patch.step[axis] *= window.stride;
            if (patch.size[axis] > LARGEST_SIDE)
                return false;
        }
        k->between[i - 1] = place_patch(k, step->operands, patch.size);
    }
    k->patches[0] = patch;
    k->cycles = cycles_together(c, k);
    return k->local_bytes + RESERVED <= tg_min(device->local_bytes, MOST_USEFUL);
}

/* Finds the cheapest cut that costs more than `floor`. Returns false if there is none. */
static bool find_cut(const chain *c, double floor, cut *best)
{
    static const int64_t sides[] = {1, 2, 4, 7, 8, 14, 16};
    const int64_t *shape = tg_step_output(c->stages[c->count - 1].step)->info.shape;
    best->cycles = INFINITY;
    for (size_t i = 0; i < TG_COUNT(sides); i++) {
        for (size_t j = i; j < TG_COUNT(sides); j++) {
            cut k;
            if (make_cut(c, tg_min(sides[i], shape[1]), tg_min(sides[j], shape[2]), &k) && k.cycles < best->cycles &&
                k.cycles > floor)
                *best = k;
        }
    }
    return isfinite(best->cycles);
}

static void write_chain(const chain *c, const cut *k)
{
    tg_cl_compiler *compiler = c->compiler;
    const int32_t group_size = k->group_size;
    for (int32_t i = 0; i < c->count; i++) {
        const tg_cl_stage *stage = &c->stages[i];
        tg_cl_patch patch = k->patches[i];
        patch.input = i > 0 ? &k->between[i - 1] : NULL;
        patch.output = i + 1 < c->count ? &k->between[i] : NULL;
        if (c->packings[i].is_depthwise)
            tg_cl_write_depthwise(compiler, stage, &patch,
                                  tg_cl_choose_strip(compiler, stage->step, patch.size, 1, group_size / 2));
        else
            tg_cl_write_product(compiler, stage, &patch, (tg_cl_tile){1, 1, 1});
    }
    compiler->kernel.group_size = group_size;
    compiler->kernel.local_bytes = k->local_bytes;
    tg_cl_end_kernel(compiler, k->groups * group_size);
}

static bool plan(chain *c)
{
    tg_cl_compiler *compiler = c->compiler;
    for (int32_t i = 0; i < c->count; i++)
        c->packings[i] = tg_cl_packing_of(compiler, c->stages[i].step);
    cut best;
    if (!find_cut(c, 0, &best) ||
        (with_launch(best.cycles * CAUTION) >= cycles_apart(c) && !compiler->options->always_split))
        return false;
    for (int32_t i = 0; i < c->count; i++)
        tg_cl_pack(compiler, &c->stages[i], &c->packings[i]);
    if (!tg_cl_add_launch(compiler, c->stages, c->count))
        return true;
    int variants = compiler->device->tunes && best.cycles > 4 * LAUNCH_CYCLES ? 2 : 1;
    do
        write_chain(c, &best);
    while (--variants > 0 && find_cut(c, best.cycles, &best));
    return true;
}

static bool is_dense_conv(const tg_step *step)
{
    return step->primitive == TG_PRIM_CONV && step->conv.groups == 1;
}

int32_t tg_cl_plan_chain(tg_cl_compiler *compiler, const tg_buffer_use *uses, tg_cl_stage *stages, size_t count)
{
    const tg_program *program = compiler->builder.program;
    const int32_t middle = is_dense_conv(stages->step), after = middle + 1;
    if (count < 2 || stages[middle].step->primitive != TG_PRIM_DEPTHWISE ||
        (middle > 0 && !tg_cl_can_follow(program, uses, stages, middle)))
        return 0;
    const bool projects = (size_t)after < count && is_dense_conv(stages[after].step) &&
                          tg_cl_is_pointwise(stages[after].step) && tg_cl_can_follow(program, uses, stages, after);
    for (chain c = {.compiler = compiler, .stages = stages, .count = after + projects}; c.count >= 2; c.count--)
        if (plan(&c))
            return c.count;
    return 0;
}
