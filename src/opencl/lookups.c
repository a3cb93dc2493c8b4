/* Gather, scatter and resize: the steps that read through indices. */
#include "opencl/weights.h"
#include "opencl/writer.h"

/* The same memory with a last axis of plain bytes. */
static tg_view as_bytes(const tg_view *view)
{
    tg_view bytes = *view;
    const int32_t last = view->info.rank - 1;
    for (int32_t axis = 0; axis < last; axis++)
        bytes.stride[axis] = tg_cl_byte_stride(view, axis);
    bytes.stride[last] = 1;
    bytes.info.shape[last] *= tg_cl_element_size(view);
    bytes.info.type = TG_U8;
    bytes.info.quant = (tg_quantization){0};
    return bytes;
}

/* A new record in the buffer of faults. */
static tg_cl_operand add_fault(tg_cl_compiler *compiler, const char *name)
{
    tg_cl_executable *executable = compiler->executable;
    tg_program *program = compiler->builder.program;
    if (executable->faults == TG_CL_NO_BUFFER)
        executable->faults = tg_build_tensor(&compiler->builder, &(tg_tensor_info){.type = TG_U8, .rank = 1}).buffer;
    if (tg_cl_failed(compiler))
        return (tg_cl_operand){0};
    int64_t *size = &program->buffers[executable->faults].size;
    const size_t count = (size_t)*size / sizeof(tg_cl_fault);
    const char **names =
        tg_region_grow(program->region, executable->gather_names, count, &compiler->gather_capacity, sizeof *names);
    if (!names) {
        TG_BUILD_FAIL(&compiler->builder, TG_OUT_OF_MEMORY, "out of memory");
        return (tg_cl_operand){0};
    }
    names[count] = name;
    executable->gather_names = names;
    *size += (int64_t)sizeof(tg_cl_fault);
    return (tg_cl_operand){
        .buffer = executable->faults, .offset = *size - (int64_t)sizeof(tg_cl_fault), .written = true};
}

static void define_indexed_axes(tg_cl_compiler *compiler, const tg_view *table)
{
    tg_cl_text sizes = {.region = compiler->scratch}, strides = sizes;
    for (int32_t axis = 2; axis + 1 < table->info.rank; axis++) {
        tg_cl_print(&sizes, "%" PRId64 ", ", table->info.shape[axis]);
        tg_cl_print(&strides, "%" PRId64 ", ", tg_cl_byte_stride(table, axis));
    }
    tg_cl_define_text(compiler, "SIZES", &sizes, "0");
    tg_cl_define_text(compiler, "STRIDES", &strides, "0");
}

void tg_cl_plan_gather(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    const tg_step *step = stage->step;
    const tg_gather_function function = step->gather.function;
    const bool reads = function == TG_GATHER_READ;
    const tg_view table = as_bytes(&step->operands[reads ? 0 : 2]), list = as_bytes(&step->operands[reads ? 2 : 0]);
    const int64_t *shape = list.info.shape;
    const int64_t width = function >= TG_GATHER_ADD
                              ? tg_cl_element_size(step->operands)
                              : tg_min(tg_cl_piece(&table, shape[3], 0), tg_cl_piece(&list, shape[3], 0));
    tg_cl_launch *launch = tg_cl_add_launch(compiler, stage, 1);
    tg_cl_define(compiler, "INPUT", "p%d", (int)tg_cl_add_view(compiler, &step->operands[0], false));
    tg_cl_define(compiler, "INDICES", "p%d", (int)tg_cl_add_view(compiler, &step->operands[1], false));
    tg_cl_define(compiler, "OUTPUT", "p%d", (int)tg_cl_add_view(compiler, &step->operands[2], true));
    tg_cl_define(compiler, "FAULT", "p%d", (int)tg_cl_add_operand(compiler, add_fault(compiler, step->name)));
    tg_cl_define_offset(compiler, "TABLE_AT(i)", &table, 2);
    tg_cl_define_offset(compiler, "LIST_AT(i)", &list, 2);
    define_indexed_axes(compiler, &table);
    TG_CL_DEFINE(compiler, {"FUNCTION", function}, {"FROM_END", step->gather.from_end},
                 {"TYPE", step->operands[0].info.type}, {"INDEX_TYPE", step->operands[1].info.type},
                 {"DEPTH", table.info.rank - 3}, {"OUTER", shape[1]}, {"LENGTH", shape[2]},
                 {"LIST_STEP", tg_cl_byte_stride(&list, 2)}, {"COLUMNS", shape[3]}, {"WIDTH", width});
    tg_cl_end_simple_kernel(compiler, tg_cl_gather_source,
                            shape[0] * shape[1] * (reads ? shape[2] : 1) * (shape[3] / width));
    if (!tg_cl_failed(compiler))
        launch->variant_count = 1; /* the tuner has no valid indices to time it with */
}

/* As kernels/resize.cl reads them. */
static tg_cl_operand send_taps(tg_cl_compiler *compiler, const tg_step *step)
{
    const tg_resize_axis axes[] = {step->resize.y, step->resize.x};
    const int64_t *to = tg_step_output(step)->info.shape, count = to[1] * axes[0].taps + to[2] * axes[1].taps;
    struct tap {
        int32_t index;
        float weight;
    } *taps = tg_cl_scratch(compiler, (size_t)count, sizeof *taps), *next = taps;
    for (int axis = 0; taps && axis < 2; axis++)
        for (int64_t i = 0; i < to[axis + 1] * axes[axis].taps; i++)
            *next++ = (struct tap){axes[axis].index[i], step->resize.nearest ? 1 : axes[axis].weight[i]};
    tg_cl_reach(compiler, count);
    return tg_cl_table(compiler, taps, count * (int64_t)sizeof *taps);
}

void tg_cl_plan_resize(tg_cl_compiler *compiler, tg_cl_stage *stage)
{
    const tg_step *step = stage->step;
    const bool nearest = step->resize.nearest;
    const tg_view input = nearest ? as_bytes(&step->operands[0]) : step->operands[0];
    const tg_view output = nearest ? as_bytes(&step->operands[1]) : step->operands[1];
    const int64_t *to = output.info.shape,
                  width = tg_cl_width(nearest ? 1 : tg_max(tg_cl_element_size(&input), 2), to[3]);
    tg_cl_add_launch(compiler, stage, 1);
    tg_cl_define_input(compiler, &input, to[3], width);
    tg_cl_define(compiler, "TAPS", "p%d", (int)tg_cl_add_operand(compiler, send_taps(compiler, step)));
    TG_CL_DEFINE(compiler, {"NEAREST", nearest}, {"TAPS_Y", step->resize.y.taps}, {"TAPS_X", step->resize.x.taps},
                 {"OUTPUT_HEIGHT", to[1]}, {"OUTPUT_WIDTH", to[2]}, {"INPUT_IMAGE", tg_cl_byte_stride(&input, 0)},
                 {"INPUT_ROW", tg_cl_byte_stride(&input, 1)}, {"INPUT_PIXEL", tg_cl_byte_stride(&input, 2)});
    if (nearest) {
        tg_cl_define(compiler, "OUTPUT", "p%d", (int)tg_cl_add_view(compiler, &output, true));
        tg_cl_define_offset(compiler, "OUTPUT_AT(i)", &output, 3);
        TG_CL_DEFINE(compiler, {"COLUMNS", to[3]}, {"WIDTH", width},
                     {"OUTPUT_PIECE", tg_cl_piece(&output, to[3], width)});
    } else {
        tg_cl_write_finish(compiler, stage, (tg_cl_results){.type = TG_F32, .length = to[3], .width = width});
    }
    tg_cl_end_simple_kernel(compiler, tg_cl_resize_source, to[0] * to[1] * to[2] * tg_divide_up(to[3], width));
}
