#include "base/workers.h"

#include <math.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contention.h"
#include "base/error.h"
#include "base/float_mode.h"
#include "base/memory.h"
#include "base/sizes.h"

/* Long enough to bridge the gap between two runs in a loop, since waking a thread takes tens of microseconds. */
static const double SPIN_SECONDS = 200e-6;

enum { PAUSES_BEFORE_YIELDING = 256, STACK_SIZE = 1 << 20 };

/* The caller moves a worker from IDLE or ASLEEP to OFFERED, and back to IDLE if it has not taken the job by the time
 * that the caller is done. The worker makes the other moves. */
enum { IDLE, ASLEEP, OFFERED, WORKING, DISMISSED };

typedef struct worker {
    alignas(TG_ALIGNMENT) atomic_int state;
    double lost; /* in its latest job */
    tg_workers *team;
    sem_t alarm;
    pthread_t thread;
} worker;

typedef struct task {
    void (*job)(void *argument, int32_t thread);
    void *argument;
} task;

struct tg_workers {
    tg_allocator allocator;
    tg_scheduler scheduler;
    int32_t capacity, started;
    pid_t process;        /* in which the threads were started; a child of `fork` has none of them */
    _Atomic(pid_t) taken; /* 0, or the process in which a run is using them */
    tg_contention contention;
    task task;
    worker workers[];
};

void tg_relax(int32_t *turns)
{
    if (*turns >= PAUSES_BEFORE_YIELDING) {
        sched_yield();
        return;
    }
    ++*turns;
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__) || defined(__arm__)
    __asm__ volatile("yield");
#endif
}

static bool move(worker *self, int from, int to)
{
    return atomic_compare_exchange_strong(&self->state, &from, to);
}

/* Returns false once the worker is dismissed. */
static bool take_job(worker *self)
{
    double bedtime = tg_now() + SPIN_SECONDS;
    for (int32_t turns = 0;; tg_relax(&turns)) {
        const int state = atomic_load_explicit(&self->state, memory_order_acquire);
        if (state == DISMISSED)
            return false;
        if (state == OFFERED && move(self, OFFERED, WORKING))
            return true;
        if (turns == PAUSES_BEFORE_YIELDING && tg_now() > bedtime && move(self, IDLE, ASLEEP)) {
            while (sem_wait(&self->alarm) != 0)
                continue;
            bedtime = tg_now() + SPIN_SECONDS;
            turns = 0;
        }
    }
}

static void *work(void *argument)
{
    worker *self = argument;
    const tg_workers *team = self->team;
    tg_float_mode_set(TG_RUNNING_MODE);
    while (take_job(self)) {
        const tg_shift shift = tg_shift_begin();
        team->task.job(team->task.argument, (int32_t)(self - team->workers) + 1);
        self->lost = tg_shift_lost(shift, tg_now());
        atomic_store_explicit(&self->state, IDLE, memory_order_release);
    }
    return NULL;
}

static void tell(worker *self, int state)
{
    if (atomic_exchange(&self->state, state) == ASLEEP)
        sem_post(&self->alarm);
}

/* Starts as many as the system allows: a job needs none of them. They leave signals to the program's own threads. */
static void start_workers(tg_workers *team, int32_t count)
{
    pthread_attr_t attributes;
    if (pthread_attr_init(&attributes) != 0)
        return;
    pthread_attr_setstacksize(&attributes, STACK_SIZE);
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    for (; team->started < count; team->started++) {
        worker *self = &team->workers[team->started];
        self->team = team;
        atomic_init(&self->state, IDLE);
        sem_init(&self->alarm, 0, 0);
        if (pthread_create(&self->thread, &attributes, work, self) != 0)
            break;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
}

tg_status tg_workers_create(const tg_allocator *allocator, int32_t count, const tg_scheduler *scheduler,
                            tg_workers **workers, tg_error *error)
{
    const bool scheduled = scheduler && scheduler->run;
    const int32_t capacity = scheduled || count < 1 ? 0 : count - 1;
    tg_workers *team = tg_allocate(allocator, sizeof *team + (size_t)capacity * sizeof(worker));
    TG_ALLOCATED(team);
    *team = (tg_workers){.capacity = capacity};
    if (allocator)
        team->allocator = *allocator;
    if (scheduled)
        team->scheduler = *scheduler;
    *workers = team;
    return TG_OK;
}

void tg_workers_destroy(tg_workers *team)
{
    if (!team)
        return;
    const int32_t count = team->started && team->process == getpid() ? team->started : 0;
    for (int32_t i = 0; i < count; i++)
        tell(&team->workers[i], DISMISSED);
    for (int32_t i = 0; i < count; i++) {
        pthread_join(team->workers[i].thread, NULL);
        sem_destroy(&team->workers[i].alarm);
    }
    const tg_allocator allocator = team->allocator;
    tg_release(&allocator, team);
}

static void run_on_borrowed_thread(void *argument, int32_t thread)
{
    const task *self = argument;
    const tg_float_mode before = tg_float_mode_enter(TG_RUNNING_MODE);
    self->job(self->argument, thread);
    tg_float_mode_set(before);
}

/* Fails if another run in this process has the workers. */
static bool take_team(tg_workers *team)
{
    const pid_t process = getpid();
    if (atomic_exchange(&team->taken, process) == process)
        return false;
    if (team->process != process) {
        team->process = process;
        team->started = 0;
    }
    return true;
}

static void add_loss(tg_job_report *report, double lost)
{
    report->lost = fmax(report->lost, lost);
    report->delayed += lost > 0;
}

static void share_task(tg_workers *team, int32_t helpers)
{
    for (int32_t i = 0; i < helpers; i++)
        tell(&team->workers[i], OFFERED);
    const tg_shift shift = tg_shift_begin();
    team->task.job(team->task.argument, 0);

    tg_job_report report = {.start = shift.start, .helpers = helpers};
    for (int32_t i = 0; i < helpers; i++) {
        worker *self = &team->workers[i];
        if (move(self, OFFERED, IDLE))
            continue;
        for (int32_t turns = 0; atomic_load_explicit(&self->state, memory_order_acquire) == WORKING;)
            tg_relax(&turns);
        add_loss(&report, self->lost);
    }
    report.end = tg_now();
    add_loss(&report, tg_shift_lost(shift, report.end));
    tg_contention_note(&team->contention, &report);
}

void tg_workers_run(tg_workers *team, int32_t count, void (*job)(void *argument, int32_t thread), void *argument)
{
    if (team && count > 1 && team->scheduler.run) {
        team->scheduler.run(team->scheduler.user, run_on_borrowed_thread, &(task){job, argument}, count);
        return;
    }
    int32_t helpers = team ? (int32_t)tg_min(count - 1, team->capacity) : 0;
    if (helpers < 1 || !take_team(team)) {
        job(argument, 0);
        return;
    }
    if (team->started < helpers)
        start_workers(team, helpers);
    helpers = tg_contention_helpers(&team->contention, (int32_t)tg_min(helpers, team->started), tg_now());
    team->task = (task){job, argument};
    if (helpers > 0)
        share_task(team, helpers);
    else
        job(argument, 0);
    atomic_store_explicit(&team->taken, 0, memory_order_release);
}
