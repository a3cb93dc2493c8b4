/* The table of functions that a back end fills in. */
#ifndef TG_PRIM_BACKEND_H
#define TG_PRIM_BACKEND_H

#include <tegula/runtime.h>

#include "base/stop.h"
#include "base/workers.h"
#include "prim/cache.h"
#include "prim/program.h"

typedef struct tg_backend tg_backend;

typedef struct tg_compile_options {
    bool optimize, fast_math;
    int32_t threads;
    bool always_split; /* for tests: shares every step among the threads, however small it is */
    tg_cache *weights; /* the model's, for what derives from lasting constants; the caller holds its lock */
} tg_compile_options;

/* A compiled program. It never changes, so any number of sessions may run it at once. A back end puts this at the
 * start of a struct of its own, in the program's region. */
typedef struct tg_executable {
    size_t arena_size; /* host memory for each run */
    const tg_step_info *steps;
    size_t step_count;
} tg_executable;

/* When one step began, by tg_now, and how long it took. */
typedef struct tg_step_time {
    double start, seconds;
} tg_step_time;

/* One run of an executable. Any allocation happens on a session's first run. */
typedef struct tg_run {
    void *const *slots;        /* the start of each input and output buffer */
    void *const *device_slots; /* where set, the device's own buffer in place of a slot; may be NULL */
    void *arena;               /* on a cache line; its contents do not last between runs */
    void **device_state;       /* the session's, for the back end to fill in; starts as NULL */
    tg_workers *workers;       /* may be NULL */
    tg_step_time *times;       /* one for each step, or NULL when there is no profile */
    const tg_stop *stop;       /* to check between steps; may be NULL */
} tg_run;

struct tg_backend {
    const char *name;
    /* May rewrite the program. */
    tg_status (*compile)(const tg_backend *backend, tg_program *program, const tg_compile_options *options,
                         tg_executable **executable, tg_error *error);
    tg_status (*run)(const tg_backend *backend, const tg_executable *executable, const tg_run *run, tg_error *error);

    /* These release what lives outside a region. Each may be NULL. */
    void (*release_executable)(const tg_backend *backend, tg_executable *executable);
    void (*release_device_state)(const tg_backend *backend, void *device_state);
    void (*release_weights)(const tg_backend *backend, tg_cache *weights);
    void (*destroy)(tg_backend *backend);
};

#endif
