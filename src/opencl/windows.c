/* The geometry of a window, and pooling. */
#include "opencl/windows.h"

#include <stdlib.h>

static const tg_window *window_of(const tg_step *step)
{
    static const tg_window single = {{.size = 1, .stride = 1, .dilation = 1}, {.size = 1, .stride = 1, .dilation = 1}};
    if (step->primitive == TG_PRIM_MATMUL)
        return &single;
    return step->primitive == TG_PRIM_POOL ? &step->pool.window : &step->conv.window;
}

/* One past the last input cell that `positions` windows read, counted from the start of the padding. */
static int64_t span_of(tg_window_axis axis, int64_t positions)
{
    return tg_saturating_add(tg_saturating_multiply(positions - 1, axis.stride),
                             (int64_t)(axis.size - 1) * axis.dilation + 1);
}

static bool is_padded(const tg_step *step)
{
    const tg_window *window = window_of(step);
    const int64_t *from = step->operands->info.shape, *to = tg_step_output(step)->info.shape;
    return window->y.before || window->x.before || span_of(window->y, to[1]) > from[1] ||
           span_of(window->x, to[2]) > from[2];
}

bool tg_cl_is_pointwise(const tg_step *step)
{
    const tg_window *window = window_of(step);
    const int64_t *from = step->operands->info.shape, *to = tg_step_output(step)->info.shape;
    return window->y.size == 1 && window->x.size == 1 && window->y.stride == 1 && window->x.stride == 1 &&
           !is_padded(step) && from[1] == to[1] && from[2] == to[2];
}

void tg_cl_write_window(tg_cl_compiler *compiler, const tg_step *step, const tg_cl_patch *patch)
{
    const tg_window_axis y = window_of(step)->y, x = window_of(step)->x;
    const tg_view *memory = patch && patch->input ? patch->input : step->operands;
    const int64_t *from = step->operands->info.shape, *to = tg_step_output(step)->info.shape;

    /* Where pixels are evenly spaced and stay in place, one long row saves the divisions. */
    tg_view row;
    const int64_t row_shape[] = {1, 1, from[0] * from[1] * from[2], from[3]};
    if (!patch && step->primitive != TG_PRIM_DEPTHWISE && tg_cl_is_pointwise(step) &&
        tg_view_reshape(memory, 4, row_shape, &row)) {
        memory = &row;
        from = to = row_shape;
    }
    const tg_cl_patch whole = {.size = {to[1], to[2]}};
    const tg_cl_patch *part = patch ? patch : &whole;
    const int64_t row_stride = tg_cl_byte_stride(memory, 1), pixel_stride = tg_cl_byte_stride(memory, 2);
    TG_CL_DEFINE(compiler, {"TAPS_Y", y.size}, {"STRIDE_Y", y.stride}, {"DILATION_Y", y.dilation},
                 {"BEFORE_Y", y.before}, {"TAPS_X", x.size}, {"STRIDE_X", x.stride}, {"DILATION_X", x.dilation},
                 {"BEFORE_X", x.before}, {"INPUT_HEIGHT", from[1]}, {"INPUT_WIDTH", from[2]}, {"OUTPUT_HEIGHT", to[1]},
                 {"OUTPUT_WIDTH", to[2]}, {"INPUT_IMAGE", tg_cl_byte_stride(memory, 0)}, {"INPUT_ROW", row_stride},
                 {"INPUT_PIXEL", pixel_stride}, {"PADDED", is_padded(step)}, {"CHAINED", patch != NULL},
                 {"PATCH_HEIGHT", part->size[0]}, {"PATCH_WIDTH", part->size[1]});
    if (patch)
        TG_CL_DEFINE(compiler, {"PATCHES_Y", patch->count[0]}, {"PATCHES_X", patch->count[1]},
                     {"PATCH_STEP_Y", patch->step[0]}, {"PATCH_STEP_X", patch->step[1]},
                     {"PATCH_BEFORE_Y", patch->before[0]}, {"PATCH_BEFORE_X", patch->before[1]});
    tg_cl_reach(compiler,
                tg_saturating_multiply(span_of(y, to[1]) + y.before + y.after + y.dilation, llabs(row_stride) + 1));
    tg_cl_reach(compiler,
                tg_saturating_multiply(span_of(x, to[2]) + x.before + x.after + x.dilation, llabs(pixel_stride) + 1));
    tg_cl_reach(compiler, tg_tensor_elements(&tg_step_output(step)->info));
    tg_cl_add(&compiler->kernel.body, tg_cl_window_source);
}

/* A mean over whole images is a reduction, which shares each window among many work-items. */
static bool plan_as_reduction(tg_cl_compiler *compiler, const tg_cl_stage *stage)
{
    enum { FEWEST_CELLS = 32 };
    const tg_step *pool = stage->step;
    const tg_window *window = &pool->pool.window;
    const int64_t *shape = pool->operands->info.shape, cells = shape[1] * shape[2];
    tg_view operands[] = {pool->operands[0], pool->operands[1]};
    if (pool->pool.function != TG_POOL_MEAN || cells < FEWEST_CELLS || is_padded(pool) || window->y.size != shape[1] ||
        window->x.size != shape[2] ||
        !tg_view_reshape(pool->operands, 3, (int64_t[]){shape[0], cells, shape[3]}, operands))
        return false;
    tg_step step = *pool;
    step.operands = operands;
    tg_cl_write_reduction(compiler, &(tg_cl_stage){.step = &step, .map = stage->map},
                          (tg_reduce_step){TG_REDUCE_SUM, tg_scale_ratio(pool) / (float)cells});
    return true;
}

void tg_cl_plan_pool(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    const tg_step *step = stage->step;
    const tg_pool_step *pool = &step->pool;
    const tg_view *input = step->operands;
    const int64_t *shape = input->info.shape;
    tg_cl_add_launch(compiler, stage, 1);
    if (plan_as_reduction(compiler, stage))
        return;

    const bool is_float = tg_type_is_float(input->info.type);
    const int64_t cells = tg_min(pool->window.y.size, shape[1]) * tg_min(pool->window.x.size, shape[2]);
    const bool in_floats = is_float || pool->function == TG_POOL_LARGEST ||
                           (pool->function == TG_POOL_MEAN && cells <= 1 << (24 - 8 * tg_cl_element_size(input)));
    const int64_t width = tg_cl_width(tg_cl_element_size(input), shape[3]);
    const int64_t items = tg_tensor_elements(&tg_step_output(step)->info) / shape[3] * tg_divide_up(shape[3], width);
    tg_cl_define_input(compiler, input, shape[3], width);
    tg_cl_define(compiler, "SUM", in_floats ? "float" : "long");
    tg_cl_define(compiler, "CENTRED_AT", in_floats ? "real_at" : "whole_at");
    tg_cl_define(compiler, "RATIO", "%s", tg_cl_float(tg_scale_ratio(step)).text);
    tg_cl_define(compiler, "LOWEST", "%s", tg_cl_float(is_float ? -INFINITY : tg_centred_range(&input->info).min).text);
    TG_CL_DEFINE(compiler, {"FUNCTION", pool->function}, {"COUNT_PADDING", pool->count_padding && is_padded(step)},
                 {"PADDED_HEIGHT", shape[1] + pool->window.y.after}, {"PADDED_WIDTH", shape[2] + pool->window.x.after});
    tg_cl_reach(compiler, (int64_t)pool->window.y.size * pool->window.x.size);
    tg_cl_write_window(compiler, step, NULL);
    tg_cl_write_finish(compiler, stage, (tg_cl_results){.type = TG_F32, .length = shape[3], .width = width});
    tg_cl_end_simple_kernel(compiler, tg_cl_pool_source, items);
}
