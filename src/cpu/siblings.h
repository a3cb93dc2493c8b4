/* The steps of a concatenation, a split or a padding each touch only part of every cache line of one tensor. Run one
 * after another, each would fetch all of it again; so they take turns, a stretch at a time. */
#ifndef TG_CPU_SIBLINGS_H
#define TG_CPU_SIBLINGS_H

#include "cpu/schedule.h"

/* Joins such stages, where they have one step and one lane, and sets the `turns` of the result. */
tg_status tg_cpu_join_siblings(const tg_program *program, tg_cpu_executable *executable, tg_region *scratch,
                               tg_error *error);

tg_status tg_cpu_run_siblings(const tg_cpu_task *task, const tg_cpu_stage *stage);

#endif
