#include "prim/passes/passes.h"

static tg_status run_passes(tg_program *program, tg_program_pass *const *passes, size_t count, tg_error *error)
{
    tg_region scratch = {.allocator = program->region->allocator};
    tg_status status = TG_OK;
    for (size_t i = 0; i < count && program->step_count > 0 && status == TG_OK; i++) {
        status = passes[i](program, &scratch, error);
        tg_region_clear(&scratch);
    }
    return status;
}

tg_status tg_program_optimize(tg_program *program, tg_error *error)
{
    static tg_program_pass *const passes[] = {tg_drop_unused_steps, tg_fold_clamps, tg_alias_copies,
                                              tg_write_in_place,    tg_fuse_maps,   tg_drop_unused_steps,
                                              tg_expand_late};
    return run_passes(program, passes, TG_COUNT(passes), error);
}

tg_status tg_program_elide_copies(tg_program *program, tg_error *error)
{
    static tg_program_pass *const passes[] = {tg_alias_copies, tg_write_in_place};
    return run_passes(program, passes, TG_COUNT(passes), error);
}

tg_buffer_index *tg_index_buffers(const tg_program *program, tg_region *scratch)
{
    tg_buffer_index *indices = TG_NEW(scratch, tg_buffer_index, program->buffer_count);
    for (size_t place = program->step_count; indices && place-- > 0;) {
        tg_step *step = &program->steps[place];
        for (int32_t i = step->input_count + step->output_count - 1; i >= 0; i--) {
            tg_view *view = &step->operands[i];
            if (!tg_view_is_present(view))
                continue;
            tg_buffer_index *index = &indices[view->buffer];
            tg_mention *mention = TG_NEW(scratch, tg_mention, 1);
            if (!mention)
                return NULL;
            *mention = (tg_mention){step, view, index->mentions};
            index->mentions = mention;
            if (i < step->input_count) {
                index->reads++;
                continue;
            }
            if (index->writes++ == 0)
                index->last_writer = step;
            index->bytes_written += tg_view_distinct_elements(view) * (int64_t)tg_type_size(view->info.type);
        }
    }
    return indices;
}

bool tg_map_only_clamps(const tg_step *step)
{
    if (step->primitive != TG_PRIM_MAP || step->input_count != 1 || step->map.count != 1 ||
        step->map.instructions->opcode != TG_MAP_LOAD)
        return false;
    const tg_tensor_info *from = &step->operands[0].info, *to = &step->operands[1].info;
    const tg_type loaded = step->map.instructions->type;
    return from->type == to->type && from->quant.zero_point == to->quant.zero_point &&
           (tg_type_size(from->type) <= 2 || (from->quant.zero_point == 0 && loaded == from->type));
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
