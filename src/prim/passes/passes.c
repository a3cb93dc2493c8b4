#include "prim/passes/passes.h"

static tg_status run_passes(tg_program *program, tg_program_pass *const *passes, size_t count, tg_error *error)
{
    tg_region scratch = {.allocator = program->region->allocator};
    tg_status status = TG_OK;
    for (size_t i = 0; i < count && status == TG_OK; i++) {
        status = passes[i](program, &scratch, error);
        tg_region_clear(&scratch);
    }
    return status;
}

tg_status tg_program_optimize(tg_program *program, tg_error *error)
{
    static tg_program_pass *const passes[] = {tg_drop_unused_steps};
    return run_passes(program, passes, TG_COUNT(passes), error);
}

tg_program tg_take_steps(tg_program *program)
{
    const tg_program old = *program;
    program->steps = NULL;
    program->step_count = program->step_capacity = 0;
    return old;
}

tg_view tg_build_recast(tg_builder *builder, const tg_view *view, tg_type type, int32_t zero_point)
{
    tg_view distinct = *view;
    for (int32_t axis = 0; axis < view->info.rank; axis++)
        if (view->stride[axis] == 0 && axis + 1 < view->info.rank)
            distinct.info.shape[axis] = 1;
    tg_tensor_info info = distinct.info;
    info.type = type;
    info.quant.zero_point = zero_point;
    const tg_view result = tg_build_tensor(builder, &info);
    tg_map_builder map = {.builder = builder};
    tg_map_store(&map, tg_map_load(&map, &distinct, TG_F32), TG_UNBOUNDED, &result);
    return tg_view_broadcast(&result, view->info.rank, view->info.shape);
}
