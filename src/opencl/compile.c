/* From a program to launches, and from those to one OpenCL program. */
#include <string.h>

#include "opencl/build.h"
#include "opencl/compiler.h"

void *tg_cl_scratch(tg_cl_compiler *compiler, size_t count, size_t size)
{
    void *memory = tg_region_array(compiler->scratch, count, size);
    if (!memory)
        TG_BUILD_FAIL(&compiler->builder, TG_OUT_OF_MEMORY, "out of memory");
    return memory;
}

/* Such as "conv_q8+map". */
static void add_kernel_name(tg_cl_text *name, const tg_cl_stage *stage)
{
    static const char *const names[] = {"conv",   "depthwise", "matmul", "pool",   "map",
                                        "reduce", "normalize", "copy",   "gather", "resize"};
    const tg_step *step = stage->step;
    tg_cl_print(name, "%s%s", name->size ? "+" : "",
                step->primitive == TG_PRIM_HOST ? step->host.name : names[step->primitive]);
    if (step->primitive <= TG_PRIM_MATMUL) {
        const tg_type type = step->operands->info.type;
        tg_cl_add(name, type == TG_F32 ? "_f32" : type == TG_F16 ? "_f16" : type == TG_BF16 ? "_bf16" : "_q8");
    }
    tg_cl_add(name, stage->map ? "+map" : "");
}

static int64_t bytes_of(const tg_view *view)
{
    return tg_view_distinct_elements(view) * tg_cl_element_size(view);
}

static tg_step_info describe(tg_cl_compiler *compiler, const tg_cl_stage *stages, int32_t count)
{
    const bool on_host = stages->step->primitive == TG_PRIM_HOST;
    tg_step_info info = {.name = stages->step->name,
                         .device = on_host ? "cpu" : "opencl",
                         .isa = on_host ? "portable" : compiler->device->facts.form};
    tg_cl_text name = {.region = compiler->scratch};
    for (const tg_cl_stage *stage = stages; stage < stages + count; stage++) {
        add_kernel_name(&name, stage);
        info.multiply_adds += tg_step_multiply_adds(stage->step);
        const bool is_chained = stage > stages && stage->step->primitive != TG_PRIM_COPY;
        info.bytes += tg_step_bytes(stage->step) - (is_chained ? 2 * bytes_of(stage->step->operands) : 0);
        if (stage->map)
            info.bytes += tg_step_bytes(stage->map) - 2 * bytes_of(tg_step_output(stage->step));
    }
    info.kernel = name.failed ? NULL : tg_region_text(compiler->builder.program->region, name.bytes, name.size);
    return info;
}

tg_cl_launch *tg_cl_add_launch(tg_cl_compiler *compiler, const tg_cl_stage *stages, int32_t count)
{
    tg_cl_executable *executable = compiler->executable;
    tg_region *region = compiler->builder.program->region;
    const size_t index = executable->base.step_count;
    if (tg_cl_failed(compiler))
        return NULL;
    const tg_step_info info = describe(compiler, stages, count);
    tg_cl_launch *launches =
        tg_region_grow(region, executable->launches, index, &compiler->launch_capacity, sizeof *launches);
    tg_step_info *steps = tg_region_grow(region, compiler->steps, index, &compiler->step_capacity, sizeof *steps);
    if (!info.kernel || !launches || !steps) {
        TG_BUILD_FAIL(&compiler->builder, TG_OUT_OF_MEMORY, "out of memory");
        return NULL;
    }
    steps[index] = info;
    executable->base.steps = compiler->steps = steps;
    executable->launches = launches;
    return &launches[executable->base.step_count++];
}

static void plan_host(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    tg_cl_launch *launch = tg_cl_add_launch(compiler, stage, 1);
    if (launch)
        launch->host = stage->step;
}

static tg_status plan_launches(tg_cl_compiler *compiler, tg_error *error)
{
    static tg_cl_planner *const planners[TG_PRIM_COUNT] = {
        [TG_PRIM_CONV] = tg_cl_plan_product,
        [TG_PRIM_DEPTHWISE] = tg_cl_plan_depthwise,
        [TG_PRIM_MATMUL] = tg_cl_plan_product,
        [TG_PRIM_POOL] = tg_cl_plan_pool,
        [TG_PRIM_MAP] = tg_cl_plan_map,
        [TG_PRIM_REDUCE] = tg_cl_plan_reduce,
        [TG_PRIM_NORMALIZE] = tg_cl_plan_normalize,
        [TG_PRIM_COPY] = tg_cl_plan_copy,
        [TG_PRIM_GATHER] = tg_cl_plan_gather,
        [TG_PRIM_RESIZE] = tg_cl_plan_resize,
        [TG_PRIM_HOST] = plan_host,
    };
    const tg_buffer_use *uses = tg_program_uses(compiler->builder.program, compiler->scratch);
    TG_ALLOCATED(uses);
    size_t count;
    tg_cl_stage *stages = tg_cl_make_stages(compiler, uses, &count);
    for (size_t i = 0; i < count && !tg_cl_failed(compiler);) {
        int32_t fused = 0;
        if (compiler->options->optimize)
            fused = stages[i].step->primitive == TG_PRIM_COPY ? tg_cl_plan_join(compiler, stages + i, count - i)
                                                              : tg_cl_plan_chain(compiler, uses, stages + i, count - i);
        if (!fused)
            planners[stages[i].step->primitive](compiler, &stages[i]);
        i += fused ? (size_t)fused : 1;
    }
    return compiler->builder.status;
}

static tg_status compile(tg_cl_compiler *compiler, tg_error *error)
{
    tg_cl_device *device = compiler->device;
    tg_cl_executable *executable = compiler->executable;
    tg_cl_begin_source(device, &compiler->source);
    TG_TRY(plan_launches(compiler, error));
    TG_TRY(tg_cl_lay_out(executable, compiler->scratch, error));
    const int64_t needed = tg_max(executable->arena_size, executable->dock_size);
    TG_CHECK(needed <= device->largest_buffer, TG_OUT_OF_MEMORY,
             "out of device memory: the run needs a buffer of %" PRId64 " bytes, but \"%s\" allows %" PRId64, needed,
             device->facts.name, device->largest_buffer);
    TG_CL_TRY(device->cl.clFinish(device->queue), "pack weights");
    executable->kernels = TG_NEW(compiler->builder.program->region, cl_kernel, executable->kernel_count);
    TG_ALLOCATED(executable->kernels);
    return executable->kernel_count ? tg_cl_build(device, &compiler->source, executable, error) : TG_OK;
}

tg_status tg_cl_compile(const tg_backend *backend, tg_program *program, const tg_compile_options *options,
                        tg_executable **result, tg_error *error)
{
    if (options->optimize)
        TG_TRY(tg_program_optimize(program, error));
    tg_cl_executable *executable = TG_NEW(program->region, tg_cl_executable, 1);
    TG_ALLOCATED(executable);
    *executable = (tg_cl_executable){.program = program, .faults = TG_CL_NO_BUFFER};
    tg_region scratch = {.allocator = program->region->allocator};
    tg_cl_compiler compiler = {.builder = {.program = program, .error = error},
                               .device = tg_cl_device_of(backend),
                               .options = options,
                               .scratch = &scratch,
                               .executable = executable,
                               .source.region = &scratch,
                               .kernels.region = &scratch,
                               .constants.region = &scratch,
                               .kernel = {.body.region = &scratch, .undo.region = &scratch}};
    const tg_status status = compile(&compiler, error);
    tg_region_clear(&scratch);
    if (status == TG_OK)
        *result = &executable->base;
    else
        tg_cl_release_executable(backend, &executable->base);
    return status;
}

void tg_cl_release_executable(const tg_backend *backend, tg_executable *base)
{
    const tg_cl_driver *cl = &tg_cl_device_of(backend)->cl;
    const tg_cl_executable *executable = (const tg_cl_executable *)base;
    for (size_t i = 0; executable->kernels && i < executable->kernel_count; i++)
        if (executable->kernels[i])
            cl->clReleaseKernel(executable->kernels[i]);
    for (size_t i = 0; i < executable->owned_count; i++)
        cl->clReleaseMemObject(executable->owned[i]);
}
