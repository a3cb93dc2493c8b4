/* What the OpenCL back end has beyond its primitives: the caller's queue and buffers, the cache, the tuner, and
 * failures. It runs on the default device. */
#include "support/graphs.h"

#ifdef TG_NO_OPENCL

static void test_asking_for_the_device_is_an_error(void **state)
{
    (void)state;
    tg_error error;
    tg_context *context;
    assert_int_equal(tg_opencl_devices(NULL, 0), 0);
    assert_refused(tg_opencl_context_create(NULL, NULL, &context, &error), TG_DEVICE_ERROR, "leaves out OpenCL");
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_asking_for_the_device_is_an_error)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#else

#include <dlfcn.h>
#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "opencl/build.h"
#include "runtime/context.h"

enum { COUNT = 4096 };

/* A device, and what its log has said. */
typedef struct bench {
    ledger memory;
    int compiled, loaded, timed;
    tg_context *context;
    tg_cl_device *device;
    tg_session *session;
} bench;

static void note(void *user, const char *line)
{
    bench *b = user;
    b->compiled += strstr(line, "compiled") == line;
    b->loaded += strstr(line, "loaded") == line;
    b->timed += strstr(line, "in groups of") != NULL;
}

static void skip_without_a_device(void)
{
    if (tg_opencl_devices(NULL, 0) == 0)
        skip();
}

static void open_bench(bench *b, tg_opencl_options options)
{
    tg_error error;
    skip_without_a_device();
    memset(b, 0, sizeof *b);
    options.cache_folder = options.cache_folder ? options.cache_folder : "";
    const tg_context_options common = {.threads = 1, .allocator = ledger_allocator(&b->memory), .logger = {note, b}};
    assert_ok(tg_opencl_context_create(&common, &options, &b->context, &error));
    b->device = tg_cl_device_of(b->context->backend);
}

static void load(bench *b, tg_graph *graph)
{
    tg_error error;
    tg_model *model;
    assert_ok(tg_model_create(b->context, graph, NULL, &model, &error));
    assert_ok(tg_session_create(model, &b->session, &error));
    tg_model_destroy(model);
    tg_graph_destroy(graph);
}

static void close_bench(bench *b)
{
    tg_session_destroy(b->session);
    tg_context_destroy(b->context);
    assert_int_equal(b->memory.live, 0);
}

static tg_graph *negation(int64_t count)
{
    tg_graph *graph = new_graph();
    OUTPUTS(graph, APPLY(graph, tg_negate(), add_input(graph, SHAPED(TG_S32, count))));
    return graph;
}

static int32_t *counting(int32_t *numbers)
{
    for (int32_t i = 0; i < COUNT; i++)
        numbers[i] = i;
    return numbers;
}

static void assert_negated(const int32_t *numbers)
{
    for (int32_t i = 0; i < COUNT; i++)
        assert_int_equal(numbers[i], -i);
}

static void run_negation(bench *b)
{
    tg_error error;
    assert_ok(tg_session_run(b->session, &(tg_tensor){.data = counting((int32_t[COUNT]){0})}, NULL, &error));
    assert_negated(tg_session_output(b->session, 0).data);
}

static tg_opencl_tensor on_device(const bench *b, size_t size, void *data)
{
    cl_int code;
    cl_mem buffer =
        b->device->cl.clCreateBuffer(b->device->context, data ? CL_MEM_COPY_HOST_PTR : 0, size, data, &code);
    assert_int_equal(code, CL_SUCCESS);
    return (tg_opencl_tensor){.buffer = buffer};
}

/* The first context only stands for the caller's own OpenCL set-up. */
static void test_the_callers_queue_and_buffers(void **state)
{
    (void)state;
    tg_error error;
    bench callers, b;
    open_bench(&callers, (tg_opencl_options){0});
    const tg_cl_driver cl = callers.device->cl;
    cl_command_queue queue = tg_opencl_queue_of(callers.context);
    open_bench(&b, (tg_opencl_options){.queue = queue});
    close_bench(&callers);
    assert_ptr_equal(tg_opencl_queue_of(b.context), queue);
    load(&b, negation(COUNT));

    int32_t numbers[COUNT];
    const tg_opencl_tensor x = on_device(&b, sizeof numbers, counting(numbers)),
                           y = on_device(&b, sizeof numbers, NULL);
    assert_ok(tg_opencl_enqueue(b.session, &x, &y, &error));

    /* With the queue held up, a call that waited would never return. */
    void *loader = dlopen("libOpenCL.so.1", RTLD_NOW);
    cl_event gate = ((__typeof__(clCreateUserEvent) *)dlsym(loader, "clCreateUserEvent"))(b.device->context, NULL);
    cl.clEnqueueCopyBuffer(queue, y.buffer, x.buffer, 0, 0, sizeof numbers, 1, &gate, NULL);
    const long allocations = b.memory.calls;
    assert_ok(tg_opencl_enqueue(b.session, &x, &y, &error));
    assert_ok(tg_opencl_enqueue(b.session, &y, &x, &error));
    assert_int_equal(b.memory.calls, allocations);
    ((__typeof__(clSetUserEventStatus) *)dlsym(loader, "clSetUserEventStatus"))(gate, CL_COMPLETE);
    assert_int_equal(cl.clEnqueueReadBuffer(queue, x.buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL), 0);
    assert_negated(numbers);

    /* Backwards, and so with its last element at the start of the buffer. */
    assert_ok(tg_opencl_enqueue(b.session, &x, &(tg_opencl_tensor){y.buffer, NULL, (int64_t[]){-1}}, &error));
    assert_int_equal(cl.clEnqueueReadBuffer(queue, y.buffer, CL_TRUE, 0, sizeof numbers, numbers, 0, NULL, NULL), 0);
    for (int32_t i = 0; i < COUNT; i++)
        assert_int_equal(numbers[i], COUNT - 1 - i);

    const tg_opencl_tensor small = on_device(&b, sizeof numbers - 4, NULL);
    assert_refused(tg_opencl_enqueue(b.session, &x, &small, &error), TG_INVALID, "holds 16380 bytes");
    assert_refused(tg_opencl_enqueue(b.session, &x, &x, &error), TG_INVALID, "overlaps");
    assert_refused(tg_opencl_enqueue(b.session, &(tg_opencl_tensor){0}, &y, &error), TG_INVALID, "input 0");
    run_negation(&b);
    cl.clReleaseEvent(gate);
    cl.clReleaseMemObject(x.buffer);
    cl.clReleaseMemObject(y.buffer);
    cl.clReleaseMemObject(small.buffer);
    close_bench(&b);
}

/* Runs with the tuner on, and returns whether the program came from the cache. */
static bool run_with_cache(const char *folder, const char *driver)
{
    bench b;
    open_bench(&b, (tg_opencl_options){.cache_folder = folder});
    b.device->tunes = true;
    b.device->facts.compute_units = 1;
    (void)snprintf(b.device->facts.driver, sizeof b.device->facts.driver, "%s", driver);
    load(&b, negation(COUNT));
    run_negation(&b);
    close_bench(&b);
    assert_int_equal(b.compiled + b.loaded, 1);
    assert_int_equal(b.timed > 1, b.compiled);
    return b.loaded;
}

static void flip_byte(const char *path, long from_end)
{
    FILE *file = fopen(path, "r+b");
    assert_non_null(file);
    assert_int_equal(fseek(file, -from_end, SEEK_END), 0);
    const int byte = fgetc(file);
    assert_int_equal(fseek(file, -from_end, SEEK_END), 0);
    fputc(byte ^ 1, file);
    fclose(file);
}

static void test_a_bad_cache_costs_only_time(void **state)
{
    (void)state;
    skip_without_a_device();
    char top[] = "opencl-cache-XXXXXX", folder[64], pattern[80];
    assert_non_null(mkdtemp(top));
    (void)snprintf(folder, sizeof folder, "%s/new", top);
    (void)snprintf(pattern, sizeof pattern, "%s/*", folder);
    assert_false(run_with_cache(folder, "1"));
    assert_true(run_with_cache(folder, "1"));

    glob_t files;
    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    assert_int_equal(files.gl_pathc, 1);
    const char *entry = files.gl_pathv[0];
    flip_byte(entry, 100);
    assert_false(run_with_cache(folder, "1"));
    assert_int_equal(truncate(entry, 1000), 0);
    assert_false(run_with_cache(folder, "1"));
    assert_true(run_with_cache(folder, "1"));
    assert_false(run_with_cache(folder, "2"));
    /* Nobody can write below a file, not even root. */
    assert_false(run_with_cache(entry, "1"));
    globfree(&files);

    assert_int_equal(glob(pattern, 0, NULL, &files), 0);
    for (size_t i = 0; i < files.gl_pathc; i++)
        unlink(files.gl_pathv[i]);
    globfree(&files);
    assert_int_equal(rmdir(folder) | rmdir(top), 0);
}

static void test_failures_come_back_as_errors(void **state)
{
    (void)state;
    tg_error error;
    tg_context *context;
    bench b;
    open_bench(&b, (tg_opencl_options){0});
    assert_refused(tg_context_create(&(tg_context_options){.device = "opencl:99"}, &context, &error), TG_DEVICE_ERROR,
                   "no device \"opencl:99\"");
    assert_refused(tg_context_create(&(tg_context_options){.device = "opencl:x"}, &context, &error), TG_INVALID,
                   "none of");

    assert_refused(tg_opencl_context_create(NULL, &(tg_opencl_options){.form = "fancy"}, &context, &error), TG_INVALID,
                   "not a form");

    tg_region region = {0};
    tg_cl_text source = {.region = &region};
    tg_cl_add(&source, "kernel void kernel_0() { misspelt_name(); }");
    assert_refused(tg_cl_build(b.device, &source, &(tg_cl_executable){0}, &error), TG_DEVICE_ERROR, "misspelt_name");
    tg_region_clear(&region);

    b.device->largest_buffer = COUNT;
    load(&b, negation(ANY));
    const tg_tensor input = {.info = &SHAPED(TG_S32, COUNT)};
    assert_refused(tg_session_prepare(b.session, &input, &error), TG_OUT_OF_MEMORY, "out of device memory");
    close_bench(&b);
}

/* Fails each allocation in turn, with weights that are constant, weights that are not, and indices. */
static void test_host_memory_may_run_out(void **state)
{
    (void)state;
    bench b;
    open_bench(&b, (tg_opencl_options){0});
    static const float weights[] = {1, 0, 1, 1}, expected[] = {24, 34, 10, 14, 24, 34};
    static const int32_t rows[] = {1, 0, 1};
    tg_graph *graph = new_graph();
    const tg_value x = add_input(graph, SHAPED(TG_F32, ANY, 2));
    const tg_value layer =
        APPLY(graph, tg_fully_connected(NULL), x, add_constant(graph, SHAPED(TG_F32, 2, 2), weights));
    const tg_value product = APPLY(graph, tg_matmul(NULL), layer, x);
    OUTPUTS(graph, APPLY(graph, tg_gather(NULL), product, add_constant(graph, SHAPED(TG_S32, 3), rows)));
    load(&b, graph);
    const tg_tensor input = {.data = (float[]){1, 2, 3, 4}, .info = &SHAPED(TG_F32, 2, 2)};
    tg_status status = TG_OUT_OF_MEMORY;
    for (long failing = 1; status == TG_OUT_OF_MEMORY; failing++) {
        b.memory.fail_at = b.memory.calls + failing;
        status = tg_session_run(b.session, &input, NULL, NULL);
    }
    assert_int_equal(status, TG_OK);
    b.memory.fail_at = 0;
    assert_memory_equal(tg_session_output(b.session, 0).data, expected, sizeof expected);
    close_bench(&b);
}

/* The running sum is a step on the CPU, between two on the device. */
static void test_a_step_on_the_cpu_shows(void **state)
{
    (void)state;
    tg_error error;
    bench b;
    open_bench(&b, (tg_opencl_options){0});
    tg_graph *graph = new_graph();
    const tg_value negated = APPLY(graph, tg_negate(), add_input(graph, SHAPED(TG_S32, COUNT)));
    OUTPUTS(graph, APPLY(graph, tg_negate(), APPLY(graph, tg_cumulative_sum(NULL), negated)));
    load(&b, graph);
    tg_session_profile(b.session, true);
    assert_ok(tg_session_run(b.session, &(tg_tensor){.data = counting((int32_t[COUNT]){0})}, NULL, &error));
    const int32_t *sums = tg_session_output(b.session, 0).data;
    for (int32_t i = 0; i < COUNT; i++)
        assert_int_equal(sums[i], i * (i + 1) / 2);

    const tg_step_info *steps;
    size_t count;
    assert_ok(tg_session_steps(b.session, &steps, &count, &error));
    assert_int_equal(count, 3);
    for (size_t i = 0; i < count; i++)
        assert_string_equal(steps[i].device, i == 1 ? "cpu" : "opencl");
    assert_true(steps[0].start < steps[1].start && steps[1].start < steps[2].start);
    close_bench(&b);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_the_callers_queue_and_buffers), cmocka_unit_test(test_a_bad_cache_costs_only_time),
        cmocka_unit_test(test_failures_come_back_as_errors),  cmocka_unit_test(test_host_memory_may_run_out),
        cmocka_unit_test(test_a_step_on_the_cpu_shows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

#endif
