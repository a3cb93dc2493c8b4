/* Choosing the steps that run band by band together. */
#ifndef TG_CPU_CHAIN_H
#define TG_CPU_CHAIN_H

#include "cpu/schedule.h"

/* What the choice depends on. */
typedef struct tg_cpu_chains {
    tg_program *program;
    const tg_buffer_use *uses;
    const bool *by_rows; /* for each step, whether it can run a few image rows at a time */
    int32_t threads;

} tg_cpu_chains;

/* Finds the steps that can join a chain, and gives the maps and copies among them the shape [N, H, W, C] of the images
 * that they touch. Temporary memory comes from `region`. */
tg_status tg_cpu_chains_find(tg_program *program, int32_t threads, tg_region *region, tg_cpu_chains *chains,
                             tg_error *error);

/* How many steps, from `first` on, make the next stage. In a chain, every tensor but the last is its own affair. */
int32_t tg_cpu_chain_length(const tg_cpu_chains *chains, size_t first);

/* Gives a chain, whose kernels are prepared and whose lanes are set, its windows and its bands. Returns the bytes of
 * the windows in `size`; their offsets count from 0. */
tg_status tg_cpu_chain_lay_out(const tg_cpu_chains *chains, tg_cpu_stage *stage, int64_t *size, tg_error *error);

#endif
