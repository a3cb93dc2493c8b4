#include "opencl/writer.h"

#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "base/format.h"
#include "opencl/weights.h"

static void begin_macro(tg_cl_kernel *kernel, const char *name)
{
    tg_cl_print(&kernel->body, "#define %s ", name);
    tg_cl_print(&kernel->undo, "#undef %.*s\n", (int)strcspn(name, "("), name);
}

void tg_cl_define(tg_cl_compiler *compiler, const char *name, const char *format, ...)
{
    char value[256];
    va_list arguments;
    va_start(arguments, format);
    tg_format_list(value, sizeof value, format, arguments);
    va_end(arguments);
    begin_macro(&compiler->kernel, name);
    tg_cl_print(&compiler->kernel.body, "%s\n", value);
}

void tg_cl_define_text(tg_cl_compiler *compiler, const char *name, const tg_cl_text *text, const char *ending)
{
    tg_cl_text *body = &compiler->kernel.body;
    begin_macro(&compiler->kernel, name);
    tg_cl_append(body, text->bytes, text->size);
    tg_cl_print(body, "%s\n", ending);
    body->failed |= text->failed;
}

void tg_cl_define_numbers(tg_cl_compiler *compiler, const tg_cl_number *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        tg_cl_define(compiler, numbers[i].name, "(%" PRId64 ")", numbers[i].value);
}

void tg_cl_write_offset(tg_cl_compiler *compiler, const tg_view *view, int32_t axes, const char *index)
{
    tg_cl_text *body = &compiler->kernel.body;
    int64_t total = 1, inner = 1;
    for (int32_t axis = 0; axis < axes; axis++)
        total *= view->info.shape[axis];
    tg_cl_add(body, "(0");
    for (int32_t axis = axes - 1; inner < total;) {
        /* Takes in each further axis that carries on where this one ends. */
        int64_t size = 1, stride = 0;
        for (; axis >= 0; size *= view->info.shape[axis--]) {
            if (size == 1)
                stride = tg_cl_byte_stride(view, axis);
            else if (view->info.shape[axis] > 1 && tg_cl_byte_stride(view, axis) != stride * size)
                break;
        }
        tg_cl_print(body, " + (INDEX)((UINDEX)(%s) / %" PRId64, index, inner);
        inner *= size;
        if (inner < total)
            tg_cl_print(body, " %% %" PRId64, size);
        tg_cl_print(body, ") * %" PRId64, stride);
    }
    tg_cl_add(body, ")");
}

void tg_cl_define_offset(tg_cl_compiler *compiler, const char *name, const tg_view *view, int32_t axes)
{
    begin_macro(&compiler->kernel, name);
    tg_cl_write_offset(compiler, view, axes, "i");
    tg_cl_add(&compiler->kernel.body, "\n");
}

void tg_cl_reach(tg_cl_compiler *compiler, int64_t value)
{
    compiler->kernel.reach = tg_max(compiler->kernel.reach, value);
}

int32_t tg_cl_add_operand(tg_cl_compiler *compiler, tg_cl_operand operand)
{
    compiler->kernel.operands[compiler->kernel.operand_count] = operand;
    return compiler->kernel.operand_count++;
}

int32_t tg_cl_add_view(tg_cl_compiler *compiler, const tg_view *view, bool written)
{
    const tg_span extent = tg_view_extent(view);
    tg_cl_reach(compiler, tg_max(extent.end - extent.begin, tg_tensor_elements(&view->info)));
    tg_cl_operand operand = tg_cl_operand_of(compiler, view);
    operand.written = written;
    return tg_cl_add_operand(compiler, operand);
}

int64_t tg_cl_common_piece(int64_t a, int64_t b)
{
    return INT64_C(1) << __builtin_ctzll((uint64_t)(a | b | TG_CL_WIDEST_PIECE));
}

int64_t tg_cl_piece(const tg_view *view, int64_t length, int64_t width)
{
    const int64_t size = tg_cl_element_size(view);
    if (!tg_view_has_unit_stride(view))
        return size;
    int64_t piece = tg_cl_common_piece(view->offset, tg_cl_common_piece(length * size, width * size));
    for (int32_t axis = 0; axis + 1 < view->info.rank; axis++)
        piece = tg_cl_common_piece(piece, tg_cl_byte_stride(view, axis));
    return piece;
}

int64_t tg_cl_width(int64_t size, int64_t length)
{
    int64_t width = tg_min(TG_CL_WIDEST_PIECE / size, length);
    /* A run that is a little narrower beats one that hangs over the end of a short row. */
    while (width > 4 && width < length && length < 8 * width && length % width != 0)
        width /= 2;
    return width;
}

void tg_cl_define_input(tg_cl_compiler *compiler, const tg_view *input, int64_t length, int64_t width)
{
    const bool is_patch = input->buffer == TG_CL_NO_BUFFER;
    const uint32_t zero = (uint32_t)input->info.quant.zero_point;
    if (is_patch)
        tg_cl_define(compiler, "INPUT", "(shared + %" PRId64 ")", input->offset);
    else
        tg_cl_define(compiler, "INPUT", "p%d", (int)tg_cl_add_view(compiler, input, false));
    tg_cl_define(compiler, "INPUT_ACCESS", is_patch ? "load_local" : "load_global");
    tg_cl_define(compiler, "ZERO_WORD", "0x%xU", tg_type_is_byte(input->info.type) ? zero % 256 * 0x01010101U : 0);
    TG_CL_DEFINE(compiler, {"INPUT_IS_PATCH", is_patch}, {"INPUT_TYPE", input->info.type},
                 {"INPUT_ZERO", input->info.quant.zero_point}, {"INPUT_PIECE", tg_cl_piece(input, length, width)});
}

void tg_cl_end_stage(tg_cl_compiler *compiler, const char *source)
{
    tg_cl_kernel *kernel = &compiler->kernel;
    tg_cl_add(&kernel->body, source);
    tg_cl_append(&kernel->body, kernel->undo.bytes, kernel->undo.size);
    tg_cl_print(&kernel->body, "#undef STAGE\n#define STAGE %d\n", (int)++kernel->stage_count);
    kernel->undo.size = 0;
}

/* The function that the host launches. It runs the stages in turn. */
static void write_entry(tg_cl_kernel *kernel)
{
    tg_cl_text *body = &kernel->body;
    tg_cl_add(body, "kernel ");
    if (kernel->group_size)
        tg_cl_add(body, "__attribute__((reqd_work_group_size(GROUP_SIZE, 1, 1))) ");
    tg_cl_add(body, "void ENTRY(");
    for (int i = 0; i < kernel->operand_count; i++)
        tg_cl_print(body, "%sglobal %schar *restrict memory%d, long offset%d", i ? ", " : "",
                    kernel->operands[i].written ? "" : "const ", i, i);
    tg_cl_add(body, ")\n{\n");
    if (kernel->local_bytes)
        tg_cl_print(body, "    local uint4 units[%" PRId64 "];\n", tg_divide_up(kernel->local_bytes, 16));
    tg_cl_print(body, "    local char *shared = %s;\n", kernel->local_bytes ? "(local char *)units" : "0");
    for (int i = 0; i < kernel->operand_count; i++)
        tg_cl_print(body, "    global %schar *p%d = memory%d + offset%d;\n",
                    kernel->operands[i].written ? "" : "const ", i, i, i);
    for (int i = 0; i < kernel->stage_count; i++)
        tg_cl_print(body, "%s    NUMBERED(run, KERNEL, %d)(PASS);\n", i ? "    barrier(CLK_LOCAL_MEM_FENCE);\n" : "",
                    i);
    tg_cl_add(body, "}\n");
}

/* Appends the kernel to the program's source, between the macros that hold for all its stages. */
static void write_out(tg_cl_text *source, const tg_cl_kernel *kernel, int number, bool wide)
{
    static const char *const macros[] = {"KERNEL", "ENTRY",      "STAGE",    "INDEX",
                                         "UINDEX", "GROUP_SIZE", "OPERANDS", "PASS"};
    tg_cl_print(source, "#define KERNEL %d\n#define ENTRY kernel_%d\n#define STAGE 0\n#define GROUP_SIZE %d\n", number,
                number, (int)kernel->group_size);
    tg_cl_add(source, wide ? "#define INDEX long\n#define UINDEX ulong\n" : "#define INDEX int\n#define UINDEX uint\n");
    tg_cl_add(source, "#define OPERANDS local char *shared");
    for (int i = 0; i < kernel->operand_count; i++)
        tg_cl_print(source, ", global %schar *p%d", kernel->operands[i].written ? "" : "const ", i);
    tg_cl_add(source, "\n#define PASS shared");
    for (int i = 0; i < kernel->operand_count; i++)
        tg_cl_print(source, ", p%d", i);
    tg_cl_add(source, "\n");
    tg_cl_append(source, kernel->body.bytes, kernel->body.size);
    for (size_t i = 0; i < TG_COUNT(macros); i++)
        tg_cl_print(source, "#undef %s\n", macros[i]);
}

/* Returns the kernel's number, or -1 when memory runs out. */
static int32_t add_to_source(tg_cl_compiler *compiler)
{
    tg_cl_kernel *kernel = &compiler->kernel;
    /* Half the range is left for strips and tiles that hang over an edge. Tests should meet both widths. */
    const bool wide = kernel->reach > INT32_MAX / 2 || (compiler->options->always_split && kernel->body.size % 4 == 0);
    write_entry(kernel);
    tg_cl_print(&kernel->body, "/* %s indices, groups of %d */\n", wide ? "wide" : "narrow", (int)kernel->group_size);
    if (kernel->body.failed || kernel->undo.failed)
        return -1;
    int32_t **number = (int32_t **)tg_cache_slot(&compiler->kernels, kernel->body.bytes, kernel->body.size);
    if (number && !*number && (*number = TG_NEW(compiler->scratch, int32_t, 1))) {
        **number = (int32_t)compiler->executable->kernel_count++;
        write_out(&compiler->source, kernel, **number, wide);
    }
    return number && *number ? **number : -1;
}

/* The first size is safe on any device, and small enough to give every compute unit some work. */
static int32_t list_group_sizes(const tg_cl_compiler *compiler, int64_t items, int32_t sizes[3])
{
    const tg_cl_device *device = compiler->device;
    const int64_t share = items / device->facts.compute_units;
    int32_t count = 1;
    sizes[0] = compiler->kernel.group_size;
    if (sizes[0])
        return count;
    for (sizes[0] = (int32_t)tg_min(device->group_limit, 128); sizes[0] > TG_CL_TEAM && sizes[0] > share;)
        sizes[0] /= 2;
    if (sizes[0] * 2 > tg_min(device->largest_group, share))
        return count;
    sizes[count++] = sizes[0] * 2;
    sizes[count++] =
        sizes[0] * 4 <= tg_min(device->largest_group, 256) ? sizes[0] * 4 : (int32_t)tg_max(sizes[0] / 2, TG_CL_TEAM);
    return count;
}

static void offer(tg_cl_compiler *compiler, int64_t items)
{
    const tg_cl_kernel *kernel = &compiler->kernel;
    tg_region *region = compiler->builder.program->region;
    tg_cl_launch *launch = &compiler->executable->launches[compiler->executable->base.step_count - 1];
    const int32_t number = add_to_source(compiler);
    if (!launch->variants) {
        launch->operand_count = kernel->operand_count;
        launch->operands =
            tg_region_copy(region, kernel->operands, (size_t)kernel->operand_count * sizeof(tg_cl_operand));
        launch->variants = TG_NEW(region, tg_cl_variant, compiler->device->tunes ? TG_CL_MOST_VARIANTS : 1);
    }
    if (number < 0 || !launch->operands || !launch->variants) {
        TG_BUILD_FAIL(&compiler->builder, TG_OUT_OF_MEMORY, "out of memory");
        return;
    }
    int32_t sizes[3];
    const int32_t count = list_group_sizes(compiler, items, sizes);
    for (int32_t i = 0; i < count && launch->variant_count < (compiler->device->tunes ? TG_CL_MOST_VARIANTS : 1); i++)
        launch->variants[launch->variant_count++] = (tg_cl_variant){number, sizes[i], items};
}

void tg_cl_end_kernel(tg_cl_compiler *compiler, int64_t items)
{
    tg_cl_kernel *kernel = &compiler->kernel;
    tg_cl_reach(compiler, items);
    if (kernel->local_bytes > compiler->device->local_bytes)
        TG_BUILD_FAIL(&compiler->builder, TG_UNSUPPORTED,
                      "a kernel needs %" PRId64 " bytes of local memory, but \"%s\" has %" PRId64, kernel->local_bytes,
                      compiler->device->facts.name, compiler->device->local_bytes);
    if (!tg_cl_failed(compiler))
        offer(compiler, items);
    kernel->body.size = 0;
    *kernel = (tg_cl_kernel){.body = kernel->body, .undo = kernel->undo};
}

void tg_cl_end_simple_kernel(tg_cl_compiler *compiler, const char *source, int64_t items)
{
    TG_CL_DEFINE(compiler, {"ITEMS", items});
    tg_cl_end_stage(compiler, source);
    tg_cl_end_kernel(compiler, items);
}
