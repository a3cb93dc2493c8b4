/* Writing a kernel: macros, then a template, for each of its stages. kernels/common.cl describes the result. */
#ifndef TG_OPENCL_WRITER_H
#define TG_OPENCL_WRITER_H

#include "opencl/compiler.h"

enum { TG_CL_WIDEST_PIECE = 16 };

typedef struct tg_cl_number {
    const char *name;
    int64_t value;
} tg_cl_number;

/* Macros that last to the end of the stage. A `name` may have parameters. */
void tg_cl_define(tg_cl_compiler *compiler, const char *name, const char *format, ...)
    __attribute__((format(printf, 3, 4)));
void tg_cl_define_text(tg_cl_compiler *compiler, const char *name, const tg_cl_text *text, const char *ending);
void tg_cl_define_numbers(tg_cl_compiler *compiler, const tg_cl_number *numbers, size_t count);
#define TG_CL_DEFINE(compiler, ...) \
    tg_cl_define_numbers(compiler, (tg_cl_number[]){__VA_ARGS__}, TG_COUNT(((tg_cl_number[]){__VA_ARGS__})))

/* Writes the byte offset of the element that `index` numbers, in row-major order, along the first axes of a view. */
void tg_cl_write_offset(tg_cl_compiler *compiler, const tg_view *view, int32_t axes, const char *index);
/* The same as a macro, NAME(i). */
void tg_cl_define_offset(tg_cl_compiler *compiler, const char *name, const tg_view *view, int32_t axes);

/* Each adds a pointer to the kernel, and returns N for its name, pN. */
int32_t tg_cl_add_operand(tg_cl_compiler *compiler, tg_cl_operand operand);
int32_t tg_cl_add_view(tg_cl_compiler *compiler, const tg_view *view, bool written);

/* Notes an index or offset that the kernel may compute. */
void tg_cl_reach(tg_cl_compiler *compiler, int64_t value);

/* The largest power of two, up to TG_CL_WIDEST_PIECE, that divides both. */
int64_t tg_cl_common_piece(int64_t a, int64_t b);
/* The widest aligned access to a view, where runs of `width` elements are taken from stretches of `length` along its
 * last axis. */
int64_t tg_cl_piece(const tg_view *view, int64_t length, int64_t width);
/* How many elements of `size` bytes a work-item should take from rows of `length`. */
int64_t tg_cl_width(int64_t size, int64_t length);

/* Defines INPUT and the macros that go with it. A view of TG_CL_NO_BUFFER is in local memory. */
void tg_cl_define_input(tg_cl_compiler *compiler, const tg_view *input, int64_t length, int64_t width);

/* How a stage hands its results to OWN(finish), which applies its bounds and its map, and stores them. */
typedef struct tg_cl_results {
    tg_type type;          /* F32, S32 or S64 */
    int64_t length, width; /* as for tg_cl_piece; they become COLUMNS and WIDTH */
    const tg_view *patch;  /* local memory to store to, in place of the output; or NULL */
} tg_cl_results;

void tg_cl_write_finish(tg_cl_compiler *compiler, const tg_cl_stage *stage, tg_cl_results results);

/* Ends a stage with the template that defines its OWN(run). */
void tg_cl_end_stage(tg_cl_compiler *compiler, const char *source);

/* Ends the kernel, and offers it to the latest launch for `items` work-items. Unless it has set its group size, the
 * tuner may try several. */
void tg_cl_end_kernel(tg_cl_compiler *compiler, int64_t items);

/* Ends a kernel of one stage, in which each work-item is one of ITEMS. */
void tg_cl_end_simple_kernel(tg_cl_compiler *compiler, const char *source, int64_t items);

#endif
