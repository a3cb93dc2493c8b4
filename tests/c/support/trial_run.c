/* Running a trial on every back end, and judging its outputs. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/float_mode.h"
#include "support/guarded.h"
#include "support/subjects.h"
#include "support/trial.h"

static const int32_t thread_counts[] = {1, 2, 5};

/* One run of a trial. */
typedef struct attempt {
    trial *trial;
    const subject *subject;
    int32_t threads;
    guarded memory[TRIAL_MAX_BUFFERS];
    void *slots[TRIAL_MAX_BUFFERS];
    tg_type types[TRIAL_MAX_BUFFERS]; /* of the outputs */
    char *earlier[TRIAL_MAX_BUFFERS]; /* the outputs of the run before */
} attempt;

#define FAIL(a, format, ...)                                                                               \
    fail_msg("seed %" PRIu64 " on %s %s with %d threads: " format, (a)->trial->seed, (a)->subject->device, \
             (a)->subject->isa ? (a)->subject->isa : "", (int)(a)->threads, __VA_ARGS__)

/* All trials share one set of threads. */
static tg_workers *shared_workers(void)
{
    static tg_workers *workers;
    tg_error error;
    if (!workers)
        assert_ok(tg_workers_create(NULL, 5, &(tg_scheduler){0}, &workers, &error));
    return workers;
}

/* Most runs put a buffer's end against a no-access page, and one puts its start there. */
static void place_buffers(attempt *a)
{
    const trial *t = a->trial;
    for (size_t i = 0; i < t->buffer_count; i++) {
        const size_t size = (size_t)t->buffers[i].size;
        a->slots[i] = a->threads == 2 ? a->memory[i].begin : a->memory[i].end - size;
        if (t->buffers[i].kind == TG_BUFFER_OUTPUT)
            memset(a->slots[i], TRIAL_MARKER, size);
        else
            memcpy(a->slots[i], t->data[i], size);
    }
}

/* Back ends may rewrite what they are given. */
static tg_program copy_program(const attempt *a, tg_region *region)
{
    const trial *t = a->trial;
    const tg_program program = {
        .region = region,
        .steps = tg_region_copy(region, t->steps, t->step_count * sizeof(tg_step)),
        .step_count = t->step_count,
        .step_capacity = t->step_count,
        .buffers = tg_region_copy(region, t->buffers, t->buffer_count * sizeof(tg_buffer)),
        .buffer_count = t->buffer_count,
        .buffer_capacity = t->buffer_count,
    };
    for (tg_step *step = program.steps; step < program.steps + program.step_count; step++)
        step->operands = tg_region_copy(region, step->operands, (size_t)(step->input_count + 1) * sizeof(tg_view));
    for (size_t i = 0; i < t->buffer_count; i++)
        if (program.buffers[i].kind == TG_BUFFER_CONSTANT)
            program.buffers[i].data = a->slots[i];
    return program;
}

static void check_steps(const attempt *a, const tg_executable *executable)
{
    const subject *asked = a->subject;
    bool found = !a->trial->kernel || strcmp(asked->device, "cpu") != 0;
    assert_true(executable->step_count > 0);
    for (const tg_step_info *step = executable->steps; step < executable->steps + executable->step_count; step++) {
        if (strcmp(step->device, asked->device) != 0 || (asked->isa && strcmp(step->isa, asked->isa) != 0))
            FAIL(a, "%s ran on %s %s", step->kernel, step->device, step->isa);
        found = found || strcmp(step->kernel, a->trial->kernel) == 0;
    }
    if (!found)
        FAIL(a, "expected the kernel %s, got %s", a->trial->kernel, executable->steps[0].kernel);
}

static tg_status execute(const attempt *a, const tg_executable *executable, tg_error *error)
{
    const tg_backend *backend = a->subject->backend;
    const size_t arena_size = (size_t)tg_round_up((int64_t)executable->arena_size, TG_ALIGNMENT);
    const guarded arena = guarded_create(arena_size);
    void *device_state = NULL;
    const tg_run run = {
        .slots = a->slots,
        .arena = memset(arena.end - arena_size, TRIAL_MARKER, arena_size),
        .device_state = &device_state,
        .workers = a->threads > 1 ? shared_workers() : NULL,
    };
    const tg_float_mode mode = tg_float_mode_enter(TG_RUNNING_MODE);
    const tg_status status = backend->run(backend, executable, &run, error);
    tg_float_mode_set(mode);
    if (device_state && backend->release_device_state)
        backend->release_device_state(backend, device_state);
    guarded_destroy(arena);
    return status;
}

static tg_status compile_and_run(const attempt *a, tg_error *error)
{
    const tg_backend *backend = a->subject->backend;
    tg_region region = {0};
    tg_cache weights = {.region = &region, .room = INT64_MAX};
    tg_program program = copy_program(a, &region);
    const tg_compile_options options = {.optimize = a->trial->optimize,
                                        .fast_math = a->trial->fast_math,
                                        .threads = a->threads,
                                        .always_split = true,
                                        .weights = &weights};
    tg_executable *executable;
    tg_status status = backend->compile(backend, &program, &options, &executable, error);
    if (status == TG_OK) {
        check_steps(a, executable);
        status = execute(a, executable, error);
        if (backend->release_executable)
            backend->release_executable(backend, executable);
    }
    if (backend->release_weights)
        backend->release_weights(backend, &weights);
    tg_region_clear(&region);
    return status;
}

static bool is_close(tg_type type, const void *found, const void *expected, float tolerance)
{
    if (tolerance < 0 || (tolerance == 0 && !is_float(type)))
        return memcmp(found, expected, tg_type_size(type)) == 0;
    const double a = element_value(type, found), b = element_value(type, expected);
    return a == b || (isnan(a) && isnan(b)) || (isfinite(b) && fabs(a - b) <= tolerance);
}

/* `tolerances` may be NULL for none. */
static void compare(const attempt *a, size_t buffer, const char *expected, const float *tolerances, const char *source)
{
    const tg_type type = a->types[buffer];
    const size_t size = tg_type_size(type), count = (size_t)a->trial->buffers[buffer].size / size;
    const char *found = a->slots[buffer];
    if (memcmp(found, expected, count * size) == 0)
        return;
    for (size_t i = 0; i < count; i++, found += size, expected += size)
        if (!is_close(type, found, expected, tolerances ? tolerances[i] : 0))
            FAIL(a, "%s element %zu of buffer %zu is %.9g, but %s has %.9g", tg_type_name(type), i, buffer,
                 element_value(type, found), source, element_value(type, expected));
}

static void judge_outputs(attempt *a)
{
    trial *t = a->trial;
    for (size_t i = 0; i < t->buffer_count; i++) {
        if (t->buffers[i].kind != TG_BUFFER_OUTPUT)
            continue;
        compare(a, i, t->data[i], t->tolerances[i], "the reference");
        if (a->earlier[i] && (a->threads > 1 || t->checksum || !(is_float(a->types[i]) || t->float_sums)))
            compare(a, i, a->earlier[i], NULL, "the run before");
        a->earlier[i] = tg_region_copy(&t->region, a->slots[i], (size_t)t->buffers[i].size);
    }
}

/* FNV-1a. All NaNs count as one, and so do both zeros. */
static void fold_output(const attempt *a, size_t buffer)
{
    const tg_type type = a->types[buffer];
    for (int64_t at = 0; at < a->trial->buffers[buffer].size; at += (int64_t)tg_type_size(type)) {
        const double value = element_value(type, a->earlier[buffer] + at);
        for (size_t i = 0; i < tg_type_size(type); i++) {
            const uint8_t byte = isnan(value) || value == 0 ? isnan(value) != 0 : (uint8_t)a->earlier[buffer][at + i];
            *a->trial->checksum = (*a->trial->checksum ^ byte) * 16777619U;
        }
    }
}

static void attempt_all(attempt *a, tg_status expected, const char *words)
{
    size_t count;
    const subject *subjects = all_subjects(&count);
    const bool on_device = !a->trial->cpu_only && is_in_device_share();
    for (a->subject = subjects; a->subject < subjects + count; a->subject++) {
        const bool on_cpu = strcmp(a->subject->device, "cpu") == 0;
        for (size_t i = 0; i < (on_cpu ? TG_COUNT(thread_counts) : on_device); i++) {
            tg_error error = {0};
            a->threads = thread_counts[i];
            place_buffers(a);
            const tg_status status = compile_and_run(a, &error);
            if (status != expected || !strstr(error.message, words))
                FAIL(a, "%s \"%s\"", tg_status_name(status), error.message);
            if (status == TG_OK)
                judge_outputs(a);
        }
    }
}

void trial_finish_refused(trial *t, tg_status status, const char *words)
{
    attempt a = {.trial = t};
    for (const tg_step *step = t->steps; step < t->steps + t->step_count; step++)
        a.types[tg_step_output(step)->buffer] = tg_step_output(step)->info.type;
    for (size_t i = 0; i < t->buffer_count; i++)
        a.memory[i] = guarded_create((size_t)t->buffers[i].size);
    attempt_all(&a, status, words);
    for (size_t i = 0; i < t->buffer_count; i++) {
        if (t->checksum && a.earlier[i])
            fold_output(&a, i);
        guarded_destroy(a.memory[i]);
    }
    tg_region_clear(&t->region);
    free(t);
}

void trial_finish(trial *t)
{
    trial_finish_refused(t, TG_OK, "");
}
