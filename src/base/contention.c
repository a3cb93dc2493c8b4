#include "base/contention.h"

#include <math.h>

#include "base/clock.h"
#include "base/sizes.h"

/* Interrupts and the kernel's chores take less than this, and time slices more. */
static const double LEAST_LOSS = 400e-6;
static const double LONGEST_PAUSE = 0.5;

/* A loss counts if it is a quarter of the time. Trying again costs another, which is to be small beside the pause. */
enum { TOLERATED_SHARE = 4, CAUTION_GROWTH = 4, MOST_CAUTION = 64 };

tg_shift tg_shift_begin(void)
{
    return (tg_shift){tg_now(), tg_clock_seconds(CLOCK_THREAD_CPUTIME_ID)};
}

double tg_shift_lost(tg_shift shift, double now)
{
    if (now - shift.start < LEAST_LOSS)
        return 0; /* without the system call */
    const double lost = now - shift.start - (tg_clock_seconds(CLOCK_THREAD_CPUTIME_ID) - shift.cpu_start);
    return lost < LEAST_LOSS ? 0 : lost;
}

void tg_contention_note(tg_contention *contention, const tg_job_report *report)
{
    contention->shared += report->end - report->start;
    if (report->delayed == 0)
        return;
    const bool costly = TOLERATED_SHARE * report->lost > contention->shared;
    contention->shared = 0;
    contention->caution = costly ? fmin(CAUTION_GROWTH * fmax(contention->caution, 1), MOST_CAUTION) : 0;
    if (!costly)
        return;
    contention->resume = report->end + fmin(contention->caution * report->lost, LONGEST_PAUSE);
    contention->helpers = (int32_t)tg_max(report->helpers - report->delayed, 0);
}

int32_t tg_contention_helpers(const tg_contention *contention, int32_t wanted, double now)
{
    return now < contention->resume ? (int32_t)tg_min(wanted, contention->helpers) : wanted;
}
