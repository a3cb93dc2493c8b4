/* A program: steps in the order they run, and the buffers that they use. */
#ifndef TG_PRIM_PROGRAM_H
#define TG_PRIM_PROGRAM_H

#include "prim/step.h"

/* No two buffers overlap. Steps that write any byte of a buffer twice must between them write all of it. */
typedef enum tg_buffer_kind {
    TG_BUFFER_ARENA,    /* lives from its first step to its last; several steps may each write a part */
    TG_BUFFER_CONSTANT, /* aligned to its elements */
    TG_BUFFER_INPUT,    /* given by each run, and only read */
    TG_BUFFER_OUTPUT,   /* given by each run; later steps may read it */
} tg_buffer_kind;

typedef struct tg_buffer {
    tg_buffer_kind kind;
    int64_t size;         /* in bytes */
    const void *data;     /* of a constant; it outlives the compiled program */
    bool lasting;         /* whether `data` lives as long as the model, so that its address can key a cache */
    bool has_gaps;        /* of an output: whether some bytes between its elements are not the program's to touch */
    int32_t packed_reads; /* of a constant: the steps that a back end has given their own copy of it */
    int32_t slot;         /* of an input or output: its place among the run's pointers */
} tg_buffer;

typedef struct tg_program {
    tg_region *region; /* holds all of this, and outlives the compiled program */
    tg_step *steps;
    size_t step_count, step_capacity;
    tg_buffer *buffers;
    size_t buffer_count, buffer_capacity;
} tg_program;

/* Element 0 of a constant view; NULL if it is absent or not constant. */
const void *tg_program_constant(const tg_program *program, const tg_view *view);

/* Who uses a buffer, by the indices of steps. A step counts once for each of its operands in the buffer. */
typedef struct tg_buffer_use {
    int32_t reads, writes;
    int32_t first, last; /* -1 if it is unused */
} tg_buffer_use;

/* One for each buffer, in `region`; NULL when memory runs out. */
tg_buffer_use *tg_program_uses(const tg_program *program, tg_region *region);

/* The rewrites that suit every back end: drop unused steps, fuse maps into one another and clamps into their
 * producers, let producers write where a copy would have put their results, and make large tensors late. Integer bytes
 * stay the same. */
tg_status tg_program_optimize(tg_program *program, tg_error *error);

/* The last of those rewrites alone. It is worth running again after tg_program_store_bytes_as, which can leave a map
 * with nothing to convert. */
tg_status tg_program_elide_copies(tg_program *program, tg_error *error);

/* Stores the 8-bit inputs of conv, depthwise and matmul as `type`, U8 or S8. Arena buffers change type in place, with
 * their zero points moved by 128; other inputs get a map step that converts them. */
tg_status tg_program_store_bytes_as(tg_program *program, tg_type type, tg_error *error);

/* Gives an S16 input without a scale, and no bias, to each large conv of F32 with 8-bit weights that has at most this
 * many output pixels, for a back end that multiplies those faster. Its sums are exact, as with an 8-bit input. */
tg_status tg_program_quantize_inputs(tg_program *program, int64_t most_pixels, tg_error *error);

/* Surrounds with converting maps each step that computes on F16 or BF16 activations, other than a map or one that only
 * moves data, for a back end whose kernels take only F32 and integers there. Weights and biases stay. */
tg_status tg_program_widen(tg_program *program, tg_error *error);

#endif
