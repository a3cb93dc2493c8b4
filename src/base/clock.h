#ifndef TG_BASE_CLOCK_H
#define TG_BASE_CLOCK_H

#include <time.h>

static inline double tg_clock_seconds(clockid_t clock)
{
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/* Seconds on a clock that never goes back. */
static inline double tg_now(void)
{
    return tg_clock_seconds(CLOCK_MONOTONIC);
}

#endif
