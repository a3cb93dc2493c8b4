/* Ending a run early. */
#ifndef TG_BASE_STOP_H
#define TG_BASE_STOP_H

#include <stdatomic.h>

#include "base/clock.h"
#include "base/error.h"

typedef struct tg_stop {
    atomic_bool cancelled;
    double deadline; /* by tg_now; 0 means none */
} tg_stop;

/* Fails with TG_CANCELLED once the run should end. Without a deadline it costs two loads. `stop` may be NULL. */
static inline tg_status tg_stop_check(const tg_stop *stop, tg_error *error)
{
    if (!stop)
        return TG_OK;
    TG_CHECK(!atomic_load_explicit(&stop->cancelled, memory_order_relaxed), TG_CANCELLED, "the run was cancelled");
    TG_CHECK(stop->deadline == 0 || tg_now() < stop->deadline, TG_CANCELLED, "the run passed its deadline");
    return TG_OK;
}

/* For turn `turn` of a loop whose turns are short: whether the run should end, looking only now and then. */
static inline bool tg_stops_at(const tg_stop *stop, int64_t turn)
{
    return turn % 256 == 255 && tg_stop_check(stop, NULL) != TG_OK;
}

#endif
