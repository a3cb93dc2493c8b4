/* The rewrites of a program, and what they share. Each takes time that is linear in the program's size. */
#ifndef TG_PRIM_PASSES_PASSES_H
#define TG_PRIM_PASSES_PASSES_H

#include "prim/builder.h"

/* `scratch` is cleared once the pass returns. */
typedef tg_status tg_program_pass(tg_program *program, tg_region *scratch, tg_error *error);

tg_program_pass tg_drop_unused_steps, tg_fold_clamps, tg_fuse_maps, tg_alias_copies, tg_write_in_place, tg_expand_late;

/* One operand of one step. */
typedef struct tg_mention {
    tg_step *step;
    tg_view *view;
    struct tg_mention *next;
} tg_mention;

/* All that a program does with a buffer. */
typedef struct tg_buffer_index {
    tg_mention *mentions; /* in the order of the steps */
    int32_t reads, writes;
    const tg_step *last_writer;
    int64_t bytes_written;
} tg_buffer_index;

/* One for each buffer; NULL when memory runs out. */
tg_buffer_index *tg_index_buffers(const tg_program *program, tg_region *scratch);

static inline bool tg_is_written_after(const tg_buffer_index *index, const tg_step *step)
{
    return index->last_writer && index->last_writer > step;
}

/* Whether a map loads its one input without losing anything, and stores it in the same type and zero point. */
bool tg_map_only_clamps(const tg_step *step);

/* Empties the program's list of steps and returns a program that holds the old one, to be written out again. */
tg_program tg_take_steps(tg_program *program);

/* The centred values of `view` in a new tensor of another type and zero point. Repeats are converted once. */
tg_view tg_build_recast(tg_builder *builder, const tg_view *view, tg_type type, int32_t zero_point);

#endif
