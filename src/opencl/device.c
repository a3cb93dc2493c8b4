/* Finding devices, and opening one. */
#include "opencl/device.h"

#include <CL/cl_ext.h>
#include <stdlib.h>
#include <string.h>

#include "base/format.h"
#include "opencl/plan.h"

enum { MOST_PLATFORMS = 16, MOST_DEVICES = 64 };

static const char *const form_names[] = {"plain", "arm", "khronos", "dp4a", "ptx"};

typedef struct device_list {
    cl_device_id ids[MOST_DEVICES];
    size_t count, preferred;
} device_list;

/* A property of up to 64 bits; 0 if the device does not have it. */
static int64_t number_of(const tg_cl_driver *cl, cl_device_id id, cl_device_info property)
{
    union {
        cl_uint narrow;
        cl_ulong wide;
    } value = {.wide = 0};
    size_t size = 0;
    cl->clGetDeviceInfo(id, property, sizeof value, &value, &size);
    return size == sizeof value.narrow ? value.narrow : (int64_t)value.wide;
}

/* Simulators claim every type at once. */
static bool is_gpu(const tg_cl_driver *cl, cl_device_id id)
{
    return (number_of(cl, id, CL_DEVICE_TYPE) & (CL_DEVICE_TYPE_GPU | CL_DEVICE_TYPE_CPU)) == CL_DEVICE_TYPE_GPU;
}

/* A platform that fails has no devices, and must not hide the others. */
static device_list list_devices(const tg_cl_driver *cl)
{
    device_list list = {0};
    cl_platform_id platforms[MOST_PLATFORMS];
    cl_uint platform_count = 0, count;
    cl->clGetPlatformIDs(MOST_PLATFORMS, platforms, &platform_count);
    for (int64_t i = 0; i < tg_min(platform_count, MOST_PLATFORMS); i++)
        if (cl->clGetDeviceIDs(platforms[i], CL_DEVICE_TYPE_ALL, (cl_uint)(MOST_DEVICES - list.count),
                               list.ids + list.count, &count) == CL_SUCCESS)
            list.count = (size_t)tg_min((int64_t)list.count + count, MOST_DEVICES);
    for (size_t i = list.count; i-- > 0;)
        if (is_gpu(cl, list.ids[i]))
            list.preferred = i;
    return list;
}

static tg_cl_form best_form(const tg_cl_driver *cl, cl_device_id id)
{
    enum { FIRST_WITH_DP4A = 61, FIRST_WITH_TILES = 80 }; /* NVIDIA's compute capabilities */
    char extensions[8192] = "", version[256] = "";
    cl->clGetDeviceInfo(id, CL_DEVICE_EXTENSIONS, sizeof extensions - 1, extensions, NULL);
    cl->clGetDeviceInfo(id, CL_DEVICE_VERSION, sizeof version - 1, version, NULL);
    if (strstr(extensions, "cl_nv_device_attribute_query")) {
        const int64_t capability = 10 * number_of(cl, id, CL_DEVICE_COMPUTE_CAPABILITY_MAJOR_NV) +
                                   number_of(cl, id, CL_DEVICE_COMPUTE_CAPABILITY_MINOR_NV);
        return capability >= FIRST_WITH_TILES ? TG_CL_PTX : capability >= FIRST_WITH_DP4A ? TG_CL_DP4A : TG_CL_PLAIN;
    }
    if (strstr(extensions, "cl_arm_integer_dot_product_int8"))
        return TG_CL_ARM;
    return strstr(extensions, "cl_khr_integer_dot_product") && strstr(version, "OpenCL 3.") ? TG_CL_KHRONOS
                                                                                            : TG_CL_PLAIN;
}

static tg_opencl_device describe(const tg_cl_driver *cl, cl_device_id id)
{
    const bool is_cpu = number_of(cl, id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
    tg_opencl_device facts = {.kind = is_gpu(cl, id) ? "gpu"
                                      : is_cpu       ? "cpu"
                                                     : "accelerator",
                              .form = form_names[best_form(cl, id)],
                              .compute_units = tg_max(number_of(cl, id, CL_DEVICE_MAX_COMPUTE_UNITS), 1),
                              .memory_bytes = number_of(cl, id, CL_DEVICE_GLOBAL_MEM_SIZE)};
    cl_platform_id platform = NULL;
    char name[1024] = "", platform_name[1024] = "", driver[1024] = "";
    cl->clGetDeviceInfo(id, CL_DEVICE_NAME, sizeof name, name, NULL);
    cl->clGetDeviceInfo(id, CL_DRIVER_VERSION, sizeof driver, driver, NULL);
    cl->clGetDeviceInfo(id, CL_DEVICE_PLATFORM, sizeof platform, &platform, NULL);
    cl->clGetPlatformInfo(platform, CL_PLATFORM_NAME, sizeof platform_name, platform_name, NULL);
    tg_format(facts.name, sizeof facts.name, "%s", name);
    tg_format(facts.platform, sizeof facts.platform, "%s", platform_name);
    tg_format(facts.driver, sizeof facts.driver, "%s", driver);
    return facts;
}

size_t tg_opencl_devices(tg_opencl_device *devices, size_t capacity)
{
    tg_cl_driver cl;
    if (tg_cl_driver_open(&cl, NULL) != TG_OK)
        return 0;
    const device_list list = list_devices(&cl);
    for (size_t i = 0; i < list.count && i < capacity; i++) {
        devices[i] = describe(&cl, list.ids[i]);
        devices[i].is_default = i == list.preferred;
    }
    return list.count;
}

static tg_status open_by_name(tg_cl_device *device, const char *name, tg_error *error)
{
    const tg_cl_driver *cl = &device->cl;
    const device_list list = list_devices(cl);
    const char *number = strchr(name, ':');
    const size_t index = number ? strtoul(number + 1, NULL, 10) : list.preferred;
    TG_CHECK(list.count > 0, TG_DEVICE_ERROR, "OpenCL is installed, but has no device");
    TG_CHECK(index < list.count, TG_DEVICE_ERROR, "there is no device \"%s\": OpenCL has %zu", name, list.count);
    device->id = list.ids[index];
    cl_int code;
    device->context = cl->clCreateContext(NULL, 1, &device->id, NULL, NULL, &code);
    TG_CL_TRY(code, "open the device");
    device->queue = cl->clCreateCommandQueue(device->context, device->id, 0, &code);
    return tg_cl_status(code, "make a queue", error);
}

static tg_status adopt_queue(tg_cl_device *device, cl_command_queue queue, tg_error *error)
{
    const tg_cl_driver *cl = &device->cl;
    cl_command_queue_properties properties;
    cl_context context;
    TG_CL_TRY(cl->clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof properties, &properties, NULL) |
                  cl->clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT, sizeof context, &context, NULL) |
                  cl->clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device->id, &device->id, NULL),
              "use the caller's queue");
    TG_SUPPORT(!(properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE), "the OpenCL queue must run in order");
    cl->clRetainContext(device->context = context);
    cl->clRetainCommandQueue(device->queue = queue);
    return TG_OK;
}

static tg_status choose_form(tg_cl_device *device, const char *given, tg_error *error)
{
    const tg_cl_form best = best_form(&device->cl, device->id);
    const char *name = given ? given : getenv("TEGULA_OPENCL_FORM");
    const bool plain = name && strcmp(name, form_names[TG_CL_PLAIN]) == 0;
    const bool dp4a = name && strcmp(name, form_names[TG_CL_DP4A]) == 0 && best == TG_CL_PTX;
    TG_REQUIRE(!name || !*name || plain || dp4a || strcmp(name, form_names[best]) == 0,
               "\"%s\" is not a form that \"%s\" has: its own is %s", name, device->facts.name, form_names[best]);
    device->form = plain ? TG_CL_PLAIN : dp4a ? TG_CL_DP4A : best;
    device->facts.form = form_names[device->form];
    device->exact_division =
        !plain && number_of(&device->cl, device->id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT;
    return TG_OK;
}

static void read_limits(tg_cl_device *device)
{
    const tg_cl_driver *cl = &device->cl;
    device->is_cpu = number_of(cl, device->id, CL_DEVICE_TYPE) & CL_DEVICE_TYPE_CPU;
    device->tunes = is_gpu(cl, device->id);
    device->local_bytes = number_of(cl, device->id, CL_DEVICE_LOCAL_MEM_SIZE);
    device->largest_buffer = tg_min(number_of(cl, device->id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), PTRDIFF_MAX);
    device->largest_group = (int32_t)tg_min(number_of(cl, device->id, CL_DEVICE_MAX_WORK_GROUP_SIZE), 512);
    /* Mali and Adreno shrink the limit for a kernel with many registers. NVIDIA fits the registers to the group. */
    device->group_limit = device->form >= TG_CL_DP4A ? device->largest_group : device->largest_group >= 64 ? 64 : 32;
}

static void choose_cache_folder(tg_cl_device *device, const char *given)
{
    const char *own = given ? given : secure_getenv("TEGULA_CACHE");
    const char *caches = secure_getenv("XDG_CACHE_HOME"), *home = secure_getenv("HOME");
    if (own)
        tg_format(device->cache_folder, sizeof device->cache_folder, "%s", own);
    else if (caches && *caches == '/')
        tg_format(device->cache_folder, sizeof device->cache_folder, "%s/tegula", caches);
    else if (home && *home == '/')
        tg_format(device->cache_folder, sizeof device->cache_folder, "%s/.cache/tegula", home);
}

static tg_status open_device(tg_cl_device *device, const char *name, const tg_opencl_options *options, tg_error *error)
{
    TG_TRY(tg_cl_driver_open(&device->cl, error));
    TG_TRY(options->queue ? adopt_queue(device, options->queue, error) : open_by_name(device, name, error));
    device->facts = describe(&device->cl, device->id);
    TG_TRY(choose_form(device, options->form, error));
    read_limits(device);
    TG_SUPPORT(device->largest_group >= TG_CL_TEAM, "the OpenCL device \"%s\" has work-groups of %d, but needs %d",
               device->facts.name, (int)device->largest_group, TG_CL_TEAM);
    choose_cache_folder(device, options->cache_folder);
    cl_int code;
    device->timed_queue =
        device->cl.clCreateCommandQueue(device->context, device->id, CL_QUEUE_PROFILING_ENABLE, &code);
    return tg_cl_status(code, "make a queue", error);
}

static void destroy(tg_backend *backend)
{
    tg_cl_device *device = tg_cl_device_of(backend);
    if (device->pack)
        device->cl.clReleaseKernel(device->pack);
    if (device->timed_queue)
        device->cl.clReleaseCommandQueue(device->timed_queue);
    if (device->queue)
        device->cl.clReleaseCommandQueue(device->queue);
    if (device->context)
        device->cl.clReleaseContext(device->context);
    const tg_allocator allocator = device->allocator;
    tg_release(&allocator, device);
}

tg_status tg_opencl_backend(const tg_context_options *context, const tg_opencl_options *options,
                            const tg_backend **backend, tg_error *error)
{
    tg_cl_device *device = tg_allocate(&context->allocator, sizeof *device);
    TG_ALLOCATED(device);
    *device = (tg_cl_device){.backend = {.name = "opencl",
                                         .compile = tg_cl_compile,
                                         .run = tg_cl_run,
                                         .release_executable = tg_cl_release_executable,
                                         .release_device_state = tg_cl_release_state,
                                         .release_weights = tg_cl_release_weights,
                                         .destroy = destroy},
                             .allocator = context->allocator,
                             .logger = context->logger,
                             .lock = PTHREAD_MUTEX_INITIALIZER};
    const tg_status status = open_device(device, context->device ? context->device : "opencl", options, error);
    if (status == TG_OK)
        *backend = &device->backend;
    else
        destroy(&device->backend);
    return status;
}

tg_opencl_queue tg_opencl_backend_queue(const tg_backend *backend)
{
    return tg_cl_device_of(backend)->queue;
}
