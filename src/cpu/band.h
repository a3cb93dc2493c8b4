/* Running a chain of image steps band by band, so that the tensors between them stay in cache. */
#ifndef TG_CPU_BAND_H
#define TG_CPU_BAND_H

#include "cpu/schedule.h"

/* The rows of a step's inputs, within one image, that some rows of its output read. */
tg_span tg_cpu_rows_read(const tg_step *step, tg_span rows);

/* Computes some rows of a chain's last node, and whatever they need of the others. */
tg_status tg_cpu_run_bands(const tg_cpu_task *task, const tg_cpu_stage *stage, tg_span rows);

/* Goes through the same motions without computing, and raises each window's capacity to what they take. */
void tg_cpu_measure_bands(const tg_cpu_stage *stage, tg_span rows);

#endif
