/* Sessions on many threads, the context's workers, and how many of them there are. */
#include <ftw.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/contention.h"
#include "base/workers.h"
#include "runtime/model.h"
#include "support/samples.h"

#ifdef __has_feature
#if __has_feature(thread_sanitizer)
#define UNDER_THREAD_SANITIZER
#endif
#endif

enum { THREADS = 8, SHAPES = 6, SIDE = 128 /* work enough to share, also on the widest vectors */ };

static float image[SIDE * SIDE * 8];

/* A digest of the convolving graph's answer on the top rows of the image; 0 if the run fails. */
static uint64_t convolve(tg_session *session, int64_t rows)
{
    if (tg_session_run(session, &(tg_tensor){image, &SHAPED(TG_F32, 1, rows, SIDE, 8), NULL}, NULL, NULL) != TG_OK)
        return 0;
    const tg_tensor output = tg_session_output(session, 0);
    return tg_hash(output.data, tg_tensor_bytes(output.info));
}

static uint64_t convolve_alone(int64_t rows)
{
    rig self;
    rig_open(&self, convolving_graph(), NULL);
    const uint64_t digest = convolve(self.session, rows);
    assert_int_not_equal(digest, 0);
    rig_close(&self);
    return digest;
}

/* Likewise for an 8-bit keyword spotter, on a batch of sounds. */
static uint64_t spot(tg_session *session, int64_t batch)
{
    if (tg_session_run(session, &(tg_tensor){image, &SHAPED(TG_S8, batch, 49, 10, 1), NULL}, NULL, NULL) != TG_OK)
        return 0;
    const tg_tensor output = tg_session_output(session, 0);
    return tg_hash(output.data, tg_tensor_bytes(output.info));
}

static tg_model *model_of(tg_context *context, tg_graph *graph, const tg_model_options *options)
{
    tg_error error;
    tg_model *model;
    assert_ok(tg_model_create(context, graph, options, &model, &error));
    tg_graph_destroy(graph);
    return model;
}

typedef struct crowd {
    tg_model *convolving, *finding, *spotting;
    uint64_t expected[SHAPES], spotted[2];
    atomic_int arrived, right;
} crowd;

static int64_t rows_of(int shape)
{
    return 1 + shape * shape * (SIDE - 1) / ((SHAPES - 1) * (SHAPES - 1));
}

static void *run_every_shape(void *argument)
{
    crowd *shared = argument;
    const int first = shared->arrived++;
    tg_session *convolving, *finding, *spotting;
    tg_session_create(shared->spotting, &spotting, NULL);
    tg_session_create(shared->convolving, &convolving, NULL);
    tg_session_create(shared->finding, &finding, NULL);
    for (int i = 0; i < SHAPES; i++) {
        const int shape = (first + i) % SHAPES;
        const tg_tensor ones = {(int32_t[SHAPES]){1, 1, 1, 1, 1, 1}, &SHAPED(TG_S32, shape), NULL};
        shared->right += convolve(convolving, rows_of(shape)) == shared->expected[shape] &&
                         spot(spotting, 1 + shape % 2) == shared->spotted[shape % 2] &&
                         tg_session_run(finding, &ones, NULL, NULL) == TG_OK &&
                         tg_session_output(finding, 0).info->shape[0] == shape;
    }
    tg_session_destroy(convolving);
    tg_session_destroy(finding);
    tg_session_destroy(spotting);
    return NULL;
}

static void eight_threads_share_a_model_while_its_plans_come_and_go(void **state)
{
    (void)state;
    tg_error error;
    const shared_path path = shared_file("models/mlperf_kws_int8.tflite");
    rig self;
    rig_begin(&self, 3);
    const tg_model_options forgetful = {.plan_cache_size = 1};
    crowd shared = {.convolving = model_of(self.context, convolving_graph(), &forgetful),
                    .finding = model_of(self.context, finding_graph(), &forgetful)};
    for (int shape = 0; shape < SHAPES; shape++)
        shared.expected[shape] = convolve_alone(rows_of(shape));
    assert_ok(tg_model_load(self.context, path.text, NULL, &shared.spotting, &error));
    assert_ok(tg_model_load(self.context, path.text, NULL, &self.model, &error));
    assert_ok(tg_session_create(self.model, &self.session, &error));
    for (int i = 0; i < 2; i++)
        assert_int_not_equal(shared.spotted[i] = spot(self.session, 1 + i), 0);
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, run_every_shape, &shared), 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    assert_int_equal(shared.right, THREADS * SHAPES);
    tg_model_destroy(shared.convolving);
    tg_model_destroy(shared.finding);
    tg_model_destroy(shared.spotting);
    rig_close(&self);
}

/* Notes who comes, and waits a moment for the others. */
static void meet(void *argument, int32_t thread)
{
    atomic_int *present = argument;
    *present |= 1 << thread;
    const double end = tg_now() + 0.05;
    for (int32_t turns = 0; *present != 7 && tg_now() < end;)
        tg_relax(&turns);
}

/* Ends only once three threads have been in one job. On a busy machine, workers sit some jobs out. */
static void hold_a_meeting(tg_workers *workers)
{
    for (atomic_int present = 0; atomic_exchange(&present, 0) != 7;)
        tg_workers_run(workers, 3, meet, &present);
}

static double cpu_seconds_while_sleeping(long milliseconds)
{
    const clock_t before = clock();
    nanosleep(&(struct timespec){.tv_nsec = milliseconds * 1000000}, NULL);
    return (double)(clock() - before) / CLOCKS_PER_SEC;
}

static void workers_sleep_when_idle_and_wake_again(void **state)
{
    (void)state;
    tg_error error;
    tg_workers *workers;
    assert_ok(tg_workers_create(NULL, 3, NULL, &workers, &error));
    hold_a_meeting(workers);
    cpu_seconds_while_sleeping(100);
    assert_true(cpu_seconds_while_sleeping(400) < 0.4 * 0.005);
    hold_a_meeting(workers);
    tg_workers_destroy(workers);
}

static void helpers_pause_for_longer_while_cores_keep_being_taken(void **state)
{
    (void)state;
    tg_contention contention = {0};
    tg_contention_note(&contention, &(tg_job_report){.start = 0, .end = 1, .helpers = 3});
    tg_contention_note(&contention, &(tg_job_report){.start = 1, .end = 1.004, .lost = 0.003, 1, .helpers = 3});
    assert_int_equal(tg_contention_helpers(&contention, 3, 1.004), 3); /* one loss in a second is bearable */

    const double pauses[] = {0.012, 0.048, 0.192, 0.192};
    for (size_t i = 0; i < TG_COUNT(pauses); i++) {
        const double end = 2.0 + (double)i;
        tg_contention_note(&contention, &(tg_job_report){end - 0.004, end, .lost = 0.003, 1, .helpers = 3});
        assert_int_equal(tg_contention_helpers(&contention, 3, end + 0.9 * pauses[i]), 2);
        assert_int_equal(tg_contention_helpers(&contention, 3, end + 1.1 * pauses[i]), 3);
    }
}

static void run_backwards(void *user, void (*task)(void *argument, int32_t index), void *argument, int32_t count)
{
    *(int32_t *)user = count;
    while (count-- > 0)
        task(argument, count);
}

static void the_callers_scheduler_stands_in_for_the_workers(void **state)
{
    (void)state;
    tg_error error;
    int32_t count = 0;
    rig self = {0};
    assert_ok(tg_context_create(&(tg_context_options){.threads = 2, .scheduler = {run_backwards, &count}},
                                &self.context, &error));
    self.model = model_of(self.context, convolving_graph(), NULL);
    assert_ok(tg_session_create(self.model, &self.session, &error));
    assert_int_equal(convolve(self.session, SIDE), convolve_alone(SIDE));
    assert_int_equal(count, 2);
    rig_close(&self);
}

static void a_child_of_fork_runs_and_destroys_what_it_inherits(void **state)
{
    (void)state;
    tg_error error;
    rig self;
    rig_begin(&self, 2);
    self.model = model_of(self.context, convolving_graph(), NULL);
    assert_ok(tg_session_create(self.model, &self.session, &error));
    const uint64_t expected = convolve(self.session, SIDE), fewer = convolve_alone(SIDE - 1);
    for (int runs = 0; runs < 2; runs++) {
#if defined(UNDER_THREAD_SANITIZER) || !defined(__x86_64__)
        if (runs) /* neither that sanitizer nor qemu-user lets such a child start threads */
            break;
#endif
        const pid_t child = fork();
        if (child == 0) {
            const bool right =
                !runs || (convolve(self.session, SIDE) == expected && convolve(self.session, SIDE - 1) == fewer);
            tg_session_destroy(self.session);
            tg_model_destroy(self.model);
            tg_context_destroy(self.context);
            _exit(right && self.memory.live == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
        }
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_int_equal(status, 0);
    }
    assert_true(convolve(self.session, SIDE) == expected && convolve(self.session, SIDE - 1) == fewer);
    rig_close(&self);
}

/* The child finds the locks as if another thread had been planning when it was forked. */
static void a_child_of_fork_gets_past_locks_that_were_held(void **state)
{
    (void)state;
    rig self;
    rig_open(&self, convolving_graph(), NULL);
    const uint64_t expected = convolve(self.session, 3), other = convolve_alone(4);
    assert_true(tg_lock_take(&self.model->planning) && tg_lock_take(&self.model->plans.lock));
    const pid_t child = fork();
    if (child == 0) {
        const bool right = convolve(self.session, 4) == other && convolve(self.session, 3) == expected;
        tg_session_destroy(self.session);
        tg_model_destroy(self.model);
        _exit(right ? EXIT_SUCCESS : EXIT_FAILURE);
    }
    tg_lock_give(&self.model->planning);
    tg_lock_give(&self.model->plans.lock);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    rig_close(&self);
}

static void the_default_count_follows_the_affinity_mask(void **state)
{
    (void)state;
    cpu_set_t all, one;
    assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
    assert_int_equal(tg_usable_cpus(), tg_min(CPU_COUNT(&all), tg_cgroup_cpus("")));
    CPU_ZERO(&one);
    for (size_t cpu = 0; CPU_COUNT(&one) == 0; cpu++)
        if (CPU_ISSET(cpu, &all))
            CPU_SET(cpu, &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    rig self;
    rig_begin(&self, 0);
    assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
    assert_int_equal(tg_context_threads(self.context), 1);
    rig_close(&self);
}

/* Writes a file under `root`, and the folders on its way. */
static void put(const char *root, const char *name, const char *text)
{
    char path[256];
    (void)snprintf(path, sizeof path, "%s/%s", root, name);
    for (char *slash = path + strlen(root); (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        mkdir(path, 0700);
    }
    FILE *file = fopen(path, "w");
    assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
}

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place)
{
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void the_default_count_follows_the_cgroup_quota(void **state)
{
    (void)state;
    char root[] = "/tmp/tegula-XXXXXX";
    assert_non_null(mkdtemp(root));
    assert_int_equal(tg_cgroup_cpus(root), INT32_MAX);

    put(root, "proc/self/cgroup", "0::/pod/box\n");
    put(root, "sys/fs/cgroup/pod/box/cpu.max", "max 100000\n");
    assert_int_equal(tg_cgroup_cpus(root), INT32_MAX);
    put(root, "sys/fs/cgroup/pod/cpu.max", "350000 100000\n");
    assert_int_equal(tg_cgroup_cpus(root), 3);
    put(root, "sys/fs/cgroup/pod/box/cpu.max", "20000 100000\n");
    assert_int_equal(tg_cgroup_cpus(root), 1);

    put(root, "proc/self/cgroup", "5:cpuset:/pod\n4:cpu,cpuacct:/docker/unseen\n");
    put(root, "sys/fs/cgroup/cpu/cpu.cfs_period_us", "50000\n");
    put(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "-1\n");
    assert_int_equal(tg_cgroup_cpus(root), INT32_MAX);
    put(root, "sys/fs/cgroup/cpu/cpu.cfs_quota_us", "200000\n");
    assert_int_equal(tg_cgroup_cpus(root), 4);
    assert_int_equal(nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS), 0);
}

int main(void)
{
    for (size_t i = 0; i < TG_COUNT(image); i++)
        image[i] = (float)(i * 37 % 101) / 50 - 1;
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(eight_threads_share_a_model_while_its_plans_come_and_go),
        cmocka_unit_test(workers_sleep_when_idle_and_wake_again),
        cmocka_unit_test(helpers_pause_for_longer_while_cores_keep_being_taken),
        cmocka_unit_test(the_callers_scheduler_stands_in_for_the_workers),
        cmocka_unit_test(a_child_of_fork_runs_and_destroys_what_it_inherits),
        cmocka_unit_test(a_child_of_fork_gets_past_locks_that_were_held),
        cmocka_unit_test(the_default_count_follows_the_affinity_mask),
        cmocka_unit_test(the_default_count_follows_the_cgroup_quota),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
