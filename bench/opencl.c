/* Times work on the default OpenCL device, and prints JSON Lines for bench/gpu.py.
 *
 *     bench_opencl MODEL BATCH [--profile]
 *     bench_opencl operators */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include <tegula/tegula.h>

#include "base/clock.h"
#include "base/memory.h"
#include "base/sizes.h"
#include "opencl/driver.h"

enum { MOST_PORTS = 16, MOST_CALLS = 500, LEAST_CALLS = 10, BURST = 10, PERIOD = 1000008, OPEN_SIZE = 128 };

static const double SECONDS = 0.1;

static tg_error failure;
static tg_cl_driver cl;
static tg_context *context;

/* A model with memory for its inputs and then its outputs, on both sides. */
typedef struct subject {
    tg_session *session;
    tg_region memory;
    size_t input_count, count;
    tg_tensor_info infos[MOST_PORTS];
    tg_tensor on_host[MOST_PORTS];
    tg_opencl_tensor on_device[MOST_PORTS];
} subject;

static void require(bool condition, const char *message)
{
    if (!condition) {
        fprintf(stderr, "bench_opencl: %s\n", message);
        exit(1);
    }
}

static void check(tg_status status)
{
    require(status == TG_OK, failure.message);
}

static void check_driver(cl_int code)
{
    check(tg_cl_status(code, "serve the benchmark", &failure));
}

/* Random bytes that repeat after PERIOD. The top byte of a float keeps it near 1 or -1. */
static void fill(uint8_t *data, const tg_tensor_info *info)
{
    const size_t size = tg_tensor_bytes(info), element = tg_type_size(info->type);
    uint32_t state = 1;
    for (size_t i = 0; i < size && i < PERIOD; i++) {
        state = state * 1664525 + 1013904223;
        const bool is_top = info->type <= TG_BF16 && (i & (element - 1)) == element - 1;
        data[i] = (uint8_t)(is_top ? (state >> 24 & 0x80) | 0x3f : state >> 24);
    }
    if (info->type == TG_S32 || info->type == TG_S64) /* these are likely to be indices */
        memset(data, 0, size);
    for (size_t i = PERIOD; i < size; i += PERIOD)
        memcpy(data + i, data, size - i < PERIOD ? size - i : PERIOD);
}

static void add_tensor(subject *s, tg_tensor_info info)
{
    require(s->count < MOST_PORTS, "the model has too many inputs and outputs");
    const size_t index = s->count++;
    s->infos[index] = info;
    void *data = tg_region_data(&s->memory, tg_tensor_bytes(&info));
    require(data, "out of memory");
    if (index < s->input_count)
        fill(data, &info);
    s->on_host[index] = (tg_tensor){.data = data, .info = &s->infos[index]};
}

/* Takes over the model, and leaves it planned. */
static void open_subject(subject *s, tg_model *model, int64_t batch)
{
    size_t input_count, output_count;
    const tg_port *inputs = tg_model_inputs(model, &input_count);
    tg_model_outputs(model, &output_count);
    *s = (subject){.input_count = input_count};
    for (size_t i = 0; i < input_count; i++) {
        tg_tensor_info info = inputs[i].info;
        if (inputs[i].default_shape)
            info = tg_shaped(info, info.rank, inputs[i].default_shape);
        for (int32_t axis = 1; axis < info.rank; axis++)
            info.shape[axis] = info.shape[axis] == TG_ANY_SIZE ? OPEN_SIZE : info.shape[axis];
        info.shape[0] = batch ? batch : info.shape[0];
        add_tensor(s, info);
    }
    check(tg_session_create(model, &s->session, &failure));
    tg_model_destroy(model);
    check(tg_session_prepare(s->session, s->on_host, &failure));
    for (size_t i = 0; i < output_count; i++)
        add_tensor(s, *tg_session_output(s->session, i).info);
}

static void send_to_device(subject *s)
{
    cl_context device_context;
    check_driver(cl.clGetCommandQueueInfo(tg_opencl_queue_of(context), CL_QUEUE_CONTEXT, sizeof device_context,
                                          &device_context, NULL));
    for (size_t i = 0; i < s->count; i++) {
        cl_int code;
        cl_mem buffer =
            cl.clCreateBuffer(device_context, i < s->input_count ? CL_MEM_COPY_HOST_PTR : 0,
                              tg_tensor_bytes(&s->infos[i]), i < s->input_count ? s->on_host[i].data : NULL, &code);
        check_driver(code);
        s->on_device[i] = (tg_opencl_tensor){.buffer = buffer, .info = &s->infos[i]};
    }
}

static void close_subject(subject *s)
{
    tg_session_destroy(s->session);
    tg_region_clear(&s->memory);
    for (size_t i = 0; i < s->count; i++)
        cl.clReleaseMemObject(s->on_device[i].buffer);
}

static void run_from_host(const subject *s)
{
    check(tg_session_run(s->session, s->on_host, s->on_host + s->input_count, &failure));
}

static void run_on_device(const subject *s)
{
    check(tg_opencl_enqueue(s->session, s->on_device, s->on_device + s->input_count, &failure));
}

static void copy_on_device(const subject *s)
{
    check_driver(cl.clEnqueueCopyBuffer(tg_opencl_queue_of(context), s->on_device[0].buffer, s->on_device[1].buffer, 0,
                                        0, tg_tensor_bytes(s->infos), 0, NULL, NULL));
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

/* The median time of one call, where the host waits for the device after every `burst` of them. */
static double median_seconds(void (*call)(const subject *), const subject *s, int burst)
{
    double times[MOST_CALLS];
    size_t count = 0;
    for (const double end = tg_now() + SECONDS; count < LEAST_CALLS || (count < MOST_CALLS && tg_now() < end);) {
        const double start = tg_now();
        for (int i = 0; i < burst; i++)
            call(s);
        check_driver(cl.clFinish(tg_opencl_queue_of(context)));
        times[count++] = (tg_now() - start) / burst;
    }
    qsort(times, count, sizeof *times, compare);
    return times[count / 2];
}

static void print_profile(const subject *s)
{
    const tg_step_info *steps;
    size_t count;
    tg_session_profile(s->session, true);
    run_on_device(s);
    run_on_device(s);
    check(tg_session_steps(s->session, &steps, &count, &failure));
    for (const tg_step_info *step = steps; step < steps + count; step++)
        fprintf(stderr, "%8.1f us %7.1f Top/s %7.0f GB/s  %s %s\n", step->seconds * 1e6,
                (double)step->multiply_adds / step->seconds * 2e-12, (double)step->bytes / step->seconds * 1e-9,
                step->kernel, step->name);
}

static void time_model(const char *path, int64_t batch, bool profile)
{
    subject s;
    tg_model *model;
    const double start = tg_now();
    check(tg_model_load(context, path, &(tg_model_options){.resizable = true}, &model, &failure));
    open_subject(&s, model, batch);
    run_from_host(&s);
    const double first_answer = tg_now() - start;

    const tg_step_info *steps;
    size_t count, on_cpu = 0;
    check(tg_session_steps(s.session, &steps, &count, &failure));
    for (size_t i = 0; i < count; i++)
        on_cpu += strcmp(steps[i].device, "cpu") == 0;
    send_to_device(&s);
    printf("{\"launches\": %zu, \"on_cpu\": %zu, \"first_answer\": %g, ", count - on_cpu, on_cpu, first_answer);
    printf("\"on_device\": %g, ", median_seconds(run_on_device, &s, 1));
    printf("\"back_to_back\": %g, ", median_seconds(run_on_device, &s, BURST));
    printf("\"host_to_host\": %g}\n", median_seconds(run_from_host, &s, 1));
    if (profile)
        print_profile(&s);
    close_subject(&s);
}

/* Bytes read and written in a second. */
static double rate_of(tg_op op, const tg_tensor_info *input, size_t input_count, void (*call)(const subject *))
{
    subject s;
    tg_model *model;
    tg_tensor_info inputs[] = {*input, *input}, output = {0};
    check(tg_op_configure(context, op, inputs, NULL, input_count, &output, 1, &model, &failure));
    open_subject(&s, model, 0);
    send_to_device(&s);
    const double seconds = median_seconds(call, &s, BURST);
    close_subject(&s);
    return (double)(input_count * tg_tensor_bytes(input) + tg_tensor_bytes(&output)) / seconds;
}

/* Each input has about 200 MB, which is several times any cache. */
static void time_operators(tg_type type, int64_t channels)
{
    const int64_t height = (200 << 20) / (4 * 512 * channels * (int64_t)tg_type_size(type)) / 8 * 8;
    tg_tensor_info image = {.type = type, .rank = 4, .shape = {4, height, 512, channels}};
    image.quant.scale = type == TG_U8 ? 1 : 0;
    const tg_tensor_info deep = tg_shaped(image, 4, (int64_t[]){4, height / 4, 512, channels * 4});
    const struct {
        const char *name;
        tg_op op;
        const tg_tensor_info *input;
        size_t input_count;
    } cases[] = {
        {"space_to_batch", tg_space_to_batch(&(tg_space_to_batch_params){.block = {2, 2}}), &image, 1},
        {"batch_to_space", tg_batch_to_space(&(tg_batch_to_space_params){.block = {2, 2}}), &image, 1},
        {"space_to_depth", tg_space_to_depth(&(tg_space_to_depth_params){.block = 2}), &image, 1},
        {"depth_to_space", tg_depth_to_space(&(tg_depth_to_space_params){.block = 2}), &deep, 1},
        {"concatenate rows", tg_concatenate(&(tg_concatenate_params){.axis = 1}), &image, 2},
        {"concatenate channels", tg_concatenate(&(tg_concatenate_params){.axis = 3}), &image, 2},
        {"max pool", tg_pool(&(tg_pool_params){.method = TG_POOL_MAX, .window = {2, 2}, .stride = {2, 2}}), &image, 1},
        {"average pool", tg_pool(&(tg_pool_params){.method = TG_POOL_AVERAGE, .window = {2, 2}, .stride = {2, 2}}),
         &image, 1},
    };
    const double copy_rate = rate_of(cases[0].op, &image, 1, copy_on_device);
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        printf("{\"operator\": \"%s\", \"type\": \"%s\", \"channels\": %d, \"rate\": %g, \"copy_rate\": %g}\n",
               cases[i].name, tg_type_name(type), (int)channels,
               rate_of(cases[i].op, cases[i].input, cases[i].input_count, run_on_device), copy_rate);
}

static void print_line(void *user, const char *line)
{
    (void)user;
    fprintf(stderr, "%s\n", line);
}

int main(int count, char **arguments)
{
    const bool operators = count == 2 && strcmp(arguments[1], "operators") == 0;
    const bool profile = count == 4 && strcmp(arguments[3], "--profile") == 0;
    require(operators || profile || count == 3, "give MODEL BATCH [--profile], or the word operators");
    const tg_context_options options = {.logger.write = profile ? print_line : NULL};
    check(tg_opencl_context_create(&options, NULL, &context, &failure));
    check(tg_cl_driver_open(&cl, &failure));
    if (!operators)
        time_model(arguments[1], strtol(arguments[2], NULL, 10), profile);
    for (int i = 0; operators && i < 4; i++)
        time_operators(i / 2 ? TG_F32 : TG_U8, i % 2 ? 64 : 3);
    tg_context_destroy(context);
    return 0;
}
