/* Sharing a stage among threads. */
#ifndef TG_CPU_LANES_H
#define TG_CPU_LANES_H

#include "cpu/schedule.h"

/* The most of `threads` that a program gains from; at least 1. */
int32_t tg_cpu_useful_threads(const tg_program *program, int32_t threads);

/* Gives a stage the grid of lanes that should finish first, or with `always` the largest. `writers` has, for each
 * buffer, the stage that last wrote it, or NULL. */
void tg_cpu_choose_lanes(tg_cpu_stage *stage, const tg_cpu_stage *const *writers, int32_t threads, bool always);

#endif
