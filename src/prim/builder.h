/* Writing programs. The builder remembers its first failure and makes later calls harmless, so lowering reads as
 * straight-line code and is checked once. After a failure it still returns views of the right shape. */
#ifndef TG_PRIM_BUILDER_H
#define TG_PRIM_BUILDER_H

#include "base/error.h"
#include "prim/program.h"

typedef struct tg_builder {
    tg_program *program;
    const char *name; /* given to the steps that follow */
    tg_status status;
    tg_error *error;
} tg_builder;

/* Records a failure, unless there is one already. */
#define TG_BUILD_FAIL(builder, failure, ...)                      \
    do {                                                          \
        if ((builder)->status == TG_OK) {                         \
            (builder)->status = failure;                          \
            tg_error_set((builder)->error, failure, __VA_ARGS__); \
        }                                                         \
    } while (0)

/* Zeroed memory that lasts as long as the program; NULL, and a failure, when there is none. */
void *tg_build_memory(tg_builder *builder, size_t count, size_t size);

/* Adds a buffer, and returns its dense view. */
tg_view tg_build_buffer(tg_builder *builder, const tg_tensor_info *info, tg_buffer buffer);
/* A dense constant that borrows `data`. */
tg_view tg_build_constant(tg_builder *builder, const tg_tensor_info *info, const void *data);
/* A constant of `info`'s type, shape and quantization with one stored value throughout. */
tg_view tg_build_filled(tg_builder *builder, const tg_tensor_info *info, double stored);
/* A new dense tensor in the arena. */
tg_view tg_build_tensor(tg_builder *builder, const tg_tensor_info *info);
/* A new tensor whose axes lie in memory in the order of `like`'s, which has the same rank. This is how an NCHW graph
 * stays channels-last from one convolution to the next. */
tg_view tg_build_tensor_like(tg_builder *builder, const tg_tensor_info *info, const tg_view *like);

/* Appends a step, with its own copy of the operands. A step whose outputs are all empty is left out. */
void tg_build_step(tg_builder *builder, const tg_step *step);

/* Copies between views of one shape, type and zero point. */
void tg_build_copy(tg_builder *builder, const tg_view *from, const tg_view *to);
/* On operands that have the primitive's form. */
void tg_build_reduce_step(tg_builder *builder, tg_view rows, tg_view result, tg_reduce_step reduce);

/* Each of these returns a view of the same elements, and copies them only if it must. */

/* Row-major without gaps. */
tg_view tg_build_dense(tg_builder *builder, const tg_view *view);
/* With stride 1 on the last axis. */
tg_view tg_build_unit_stride(tg_builder *builder, const tg_view *view);
/* Likewise, for a step in which one result may read all of it: see tg_view_can_be_scanned. */
tg_view tg_build_for_scanning(tg_builder *builder, const tg_view *view);
/* Under another shape. A copy keeps the innermost data innermost where it can. */
tg_view tg_build_reshape(tg_builder *builder, const tg_view *view, int32_t rank, const int64_t *shape);

/* A map under construction; start with `builder` alone. Its functions return the index of the new instruction. */
typedef struct tg_map_builder {
    tg_builder *builder;
    tg_map_instruction instructions[TG_MAP_MAX_INSTRUCTIONS];
    tg_view inputs[TG_MAP_MAX_INPUTS];
    int32_t instruction_count, input_count;
} tg_map_builder;

int32_t tg_map_add(tg_map_builder *map, tg_map_instruction instruction);
/* An instruction without immediates; its type follows from its arguments. */
int32_t tg_map_unary(tg_map_builder *map, tg_map_opcode opcode, int32_t a);
int32_t tg_map_binary(tg_map_builder *map, tg_map_opcode opcode, int32_t a, int32_t b);
int32_t tg_map_ternary(tg_map_builder *map, tg_map_opcode opcode, int32_t a, int32_t b, int32_t c);
int32_t tg_map_float(tg_map_builder *map, float value);
int32_t tg_map_integer(tg_map_builder *map, tg_type type, int64_t value);
/* These three add nothing where they would change nothing. */
int32_t tg_map_convert(tg_map_builder *map, int32_t a, tg_type type);
int32_t tg_map_scale(tg_map_builder *map, int32_t a, float factor);
int32_t tg_map_clamp(tg_map_builder *map, int32_t a, tg_bounds bounds);
/* An input's centred values as F32, S32 or S64. It is broadcast to the output's shape at the end. */
int32_t tg_map_load(tg_map_builder *map, const tg_view *input, tg_type type);
/* An input's real values as F32, under any quantization. */
int32_t tg_map_load_real(tg_map_builder *map, const tg_view *input);

/* A new tensor for the map's result, in the memory order of its largest input. */
tg_view tg_map_output(tg_map_builder *map, const tg_tensor_info *info);
/* Ends the map by storing `value` as the centred value of `output`. */
void tg_map_store(tg_map_builder *map, int32_t value, tg_bounds bounds, const tg_view *output);
/* Ends the map by storing an F32 real value, divided by the output's scales if it has any. */
void tg_map_store_real(tg_map_builder *map, int32_t value, const tg_view *output);

/* Moves real values between views of one shape: by a copy if type and quantization agree, and otherwise by a map. */
void tg_build_convert(tg_builder *builder, const tg_view *from, const tg_view *to);

#endif
