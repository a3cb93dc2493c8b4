/* Worker threads. They start on first use, sleep when idle and survive `fork`. */
#ifndef TG_BASE_WORKERS_H
#define TG_BASE_WORKERS_H

#include <tegula/runtime.h>

typedef struct tg_workers tg_workers;

/* The CPUs that this process may use, by its affinity mask and its cgroup quota. */
int32_t tg_usable_cpus(void);
/* The whole CPUs in the cgroup quota, at least 1; INT32_MAX if there is none. /proc and /sys are under `root`. */
int32_t tg_cgroup_cpus(const char *root);

/* `count` includes the calling thread. If `scheduler->run` is set, it stands in for the threads. */
tg_status tg_workers_create(const tg_allocator *allocator, int32_t count, const tg_scheduler *scheduler,
                            tg_workers **workers, tg_error *error);
void tg_workers_destroy(tg_workers *workers);

/* Offers `job` to up to `count` threads, each with its own `thread` below `count`, and returns once every call that
 * began has returned. Only one call is certain: a worker that is busy or late stays away, and calls may follow one
 * another. So the job must be one that any single call can finish, by claiming whatever is left. */
void tg_workers_run(tg_workers *workers, int32_t count, void (*job)(void *argument, int32_t thread), void *argument);

/* One turn of a wait for another thread. It pauses at first and then yields. `turns` starts at 0. */
void tg_relax(int32_t *turns);

#endif
