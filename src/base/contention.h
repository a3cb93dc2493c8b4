/* Noticing that other programs want the cores. A thread that loses its core in the middle of a job holds all the others
 * up for a whole time slice, which is longer than many a run. So after that has happened, fewer threads run for a
 * while.
 */
#ifndef TG_BASE_CONTENTION_H
#define TG_BASE_CONTENTION_H

#include <stdint.h>

/* When a thread took up a job, by tg_now and by its own CPU time. */
typedef struct tg_shift {
    double start, cpu_start;
} tg_shift;

tg_shift tg_shift_begin(void);
/* The seconds since then for which the thread was without a core; 0 if they were few. */
double tg_shift_lost(tg_shift shift, double now);

/* All zeros to start with. */
typedef struct tg_contention {
    double shared;   /* the seconds of shared jobs since a thread last lost time */
    double caution;  /* how many times that loss the pause lasts */
    double resume;   /* when it ends */
    int32_t helpers; /* the most until then */
} tg_contention;

/* The account of one shared job. */
typedef struct tg_job_report {
    double start, end;
    double lost;     /* the most that any thread lost */
    int32_t delayed; /* the threads that lost any */
    int32_t helpers;
} tg_job_report;

void tg_contention_note(tg_contention *contention, const tg_job_report *report);
/* How many of `wanted` helpers are worth having. */
int32_t tg_contention_helpers(const tg_contention *contention, int32_t wanted, double now);

#endif
