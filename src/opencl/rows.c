/* Maps, reductions and normalizations. */
#include "opencl/writer.h"

/* Formulas are long, and a kernel holds one copy for each element of a run. */
static bool is_long(const tg_map *map)
{
    for (int32_t i = 0; i < map->count; i++) {
        const tg_map_opcode opcode = map->instructions[i].opcode;
        if ((opcode >= TG_MAP_SQRT && opcode <= TG_MAP_GELU) || (opcode >= TG_MAP_DIVIDE && opcode <= TG_MAP_POWER) ||
            opcode == TG_MAP_ATAN2 || opcode == TG_MAP_HYPOT)
            return true;
    }
    return map->count > 8;
}

void tg_cl_plan_map(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    /* The output comes first, so that its order in memory is the order of the work-items. */
    tg_step step = *stage->step;
    tg_view views[TG_MAP_MAX_INPUTS + 2] = {*tg_step_output(&step)};
    int64_t size = is_long(&step.map) ? 4 : 1;
    for (int32_t i = 0; i <= step.input_count; i++) {
        views[i + 1] = step.operands[i];
        size = tg_max(size, tg_cl_element_size(&step.operands[i]));
    }
    tg_views_simplify(views, step.input_count + 2, 0);
    step.operands = views + 1;

    const int64_t length = views->info.shape[views->info.rank - 1], width = tg_cl_width(size, length);
    tg_cl_add_launch(compiler, stage, 1);
    tg_cl_write_finish(compiler, &(tg_cl_stage){.step = &step},
                       (tg_cl_results){.type = TG_F32, .length = length, .width = width});
    tg_cl_end_simple_kernel(compiler, tg_cl_map_source,
                            tg_tensor_elements(&views->info) / length * tg_divide_up(length, width));
}

static int32_t usual_group_size(const tg_cl_device *device)
{
    return (int32_t)tg_min(device->group_limit, 256);
}

/* How many work-items, up to `most`, share each of `count` lines. Each gets two elements or more. Past `few`, they
 * are added only to fill the device. */
static int32_t lanes_for(const tg_cl_compiler *compiler, int64_t count, int64_t length, int32_t few, int32_t most)
{
    const int64_t enough = compiler->options->always_split ? INT64_MAX : compiler->device->facts.compute_units * 1024;
    int32_t lanes = 1;
    while (lanes < most && lanes * 4 <= length && (lanes < few || count * lanes < enough))
        lanes *= 2;
    return lanes;
}

/* Ends a kernel in which `lanes` work-items share each of the ITEMS, and combine partial results of 16 bytes. */
static void end_shared_kernel(tg_cl_compiler *compiler, const char *source, int64_t items, int32_t lanes)
{
    const int32_t group_size = usual_group_size(compiler->device);
    TG_CL_DEFINE(compiler, {"LANES", lanes}, {"ITEMS", items});
    tg_cl_end_stage(compiler, source);
    compiler->kernel.group_size = group_size;
    compiler->kernel.local_bytes = lanes > 1 ? group_size * 16 : 0;
    tg_cl_end_kernel(compiler, items * lanes);
}

void tg_cl_write_reduction(tg_cl_compiler *compiler, const tg_cl_stage *stage, tg_reduce_step reduce)
{
    enum { FEWEST_NEIGHBOURS = 8 };
    const tg_view *input = stage->step->operands;
    const int64_t *shape = input->info.shape, items = shape[0] * shape[2];
    const bool of_floats = tg_type_is_float(input->info.type), locates = reduce.function >= TG_REDUCE_ARG_MIN;
    const bool gives_floats = !locates && (of_floats || reduce.factor != 1 || stage->step->primitive == TG_PRIM_POOL ||
                                           tg_type_is_float(tg_step_output(stage->step)->info.type));
    /* Neighbouring work-items read neighbouring elements: along the line if that is dense, and otherwise across. */
    const int32_t group_size = usual_group_size(compiler->device);
    const int32_t lanes = reduce.function == TG_REDUCE_PRODUCT ? 1
                          : shape[2] == 1 ? lanes_for(compiler, items, shape[1], FEWEST_NEIGHBOURS, group_size)
                                          : lanes_for(compiler, items, shape[1], 1,
                                                      group_size / (int32_t)tg_min(shape[2], FEWEST_NEIGHBOURS));
    tg_cl_define_input(compiler, input, 1, 1);
    tg_cl_define(compiler, "SUM", of_floats ? "float" : "long");
    tg_cl_define(compiler, "WRAPPING", of_floats ? "float" : "ulong");
    tg_cl_define(compiler, "CENTRED_IN", of_floats ? "real_in" : "whole_in");
    tg_cl_define(compiler, "FACTOR", "%s", gives_floats ? tg_cl_float(reduce.factor).text : "1");
    TG_CL_DEFINE(compiler, {"FUNCTION", reduce.function}, {"LENGTH", shape[1]},
                 {"INPUT_ROW", tg_cl_byte_stride(input, 0)}, {"INPUT_STEP", tg_cl_byte_stride(input, 1)},
                 {"APART", shape[2] == 1 ? 1 : group_size / lanes});
    tg_cl_write_finish(compiler, stage,
                       (tg_cl_results){.type = gives_floats ? TG_F32 : TG_S64, .length = shape[2], .width = 1});
    end_shared_kernel(compiler, tg_cl_reduce_source, items, lanes);
}

void tg_cl_plan_reduce(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    tg_cl_add_launch(compiler, stage, 1);
    tg_cl_write_reduction(compiler, stage, stage->step->reduce);
}

void tg_cl_plan_normalize(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    const tg_step *step = stage->step;
    const tg_view *input = step->operands;
    const int64_t rows = input->info.shape[0], length = input->info.shape[1];
    const float scale = tg_scale_at(&input->info, 0);
    tg_cl_add_launch(compiler, stage, 1);
    tg_cl_define_input(compiler, input, 1, 1);
    for (int32_t i = 1; i < step->input_count; i++)
        if (tg_view_is_present(&step->operands[i]))
            tg_cl_define(compiler, i == 1 ? "SCALES" : "SHIFTS", "p%d",
                         (int)tg_cl_add_view(compiler, &step->operands[i], false));
    tg_cl_define(compiler, "INPUT_SCALE", "%s", tg_cl_float(scale).text);
    tg_cl_define(compiler, "SLOPE", "%s", tg_cl_float(step->normalize.beta * scale).text);
    tg_cl_define(compiler, "EPSILON", "%s", tg_cl_float(step->normalize.epsilon).text);
    tg_cl_define(compiler, "OUTPUT_FACTOR", "%s", tg_cl_float(1 / tg_scale_at(&tg_step_output(step)->info, 0)).text);
    TG_CL_DEFINE(compiler, {"FUNCTION", step->normalize.function}, {"INPUT_ROW", tg_cl_byte_stride(input, 0)});
    tg_cl_write_finish(compiler, stage, (tg_cl_results){.type = TG_F32, .length = length, .width = 1});
    end_shared_kernel(compiler, tg_cl_normalize_source, rows,
                      lanes_for(compiler, rows, length, TG_CL_TEAM, usual_group_size(compiler->device)));
}
