/* The rewrites of a program, and what they share. Each takes time that is linear in the program's size. */
#ifndef TG_PRIM_PASSES_PASSES_H
#define TG_PRIM_PASSES_PASSES_H

#include "prim/builder.h"

/* `scratch` is cleared once the pass returns. */
typedef tg_status tg_program_pass(tg_program *program, tg_region *scratch, tg_error *error);

tg_program_pass tg_drop_unused_steps;

/* Empties the program's list of steps and returns a program that holds the old one, to be written out again. */
tg_program tg_take_steps(tg_program *program);

/* The centred values of `view` in a new tensor of another type and zero point. Repeats are converted once. */
tg_view tg_build_recast(tg_builder *builder, const tg_view *view, tg_type type, int32_t zero_point);

#endif
