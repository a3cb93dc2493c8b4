/* A cache entry's key is the source, followed by the options, the device, the driver and the launches. Its value is
 * one byte for each launch, the tuner's choice, and then the driver's binary. */
#include "opencl/build.h"

#include <stdio.h>
#include <string.h>

#include "base/log.h"
#include "opencl/disk_cache.h"

/* One program on its way. */
typedef struct build {
    tg_cl_device *device;
    tg_cl_executable *executable;
    tg_cl_text *key;
    size_t source_size;
    char options[96];
    cl_program program;
} build;

void tg_cl_begin_source(const tg_cl_device *device, tg_cl_text *source)
{
    /* clang-format off */
#define TYPE(name) {#name, TG_##name}
#define FORM(name) {#name, TG_CL_##name}
#define SAME(name) {#name, name}
    const struct { const char *name; int value; } constants[] = {
        {"FORM", (int)device->form}, {"EXACT_DIVISION", device->exact_division}, FORM(ARM), FORM(KHRONOS), FORM(DP4A), FORM(PTX),
        TYPE(F32), TYPE(F16), TYPE(BF16), TYPE(BOOL), TYPE(U8), TYPE(S8), TYPE(U16), TYPE(S16), TYPE(U32), TYPE(S32),
        TYPE(S64),
        SAME(TG_POOL_LARGEST), SAME(TG_POOL_MEAN), SAME(TG_POOL_ROOT_MEAN),
        SAME(TG_REDUCE_SUM), SAME(TG_REDUCE_SUM_OF_SQUARES), SAME(TG_REDUCE_PRODUCT), SAME(TG_REDUCE_MIN),
        SAME(TG_REDUCE_ARG_MIN),
        SAME(TG_NORMALIZE_SOFTMAX), SAME(TG_NORMALIZE_LOG_SOFTMAX), SAME(TG_NORMALIZE_LAYER), SAME(TG_NORMALIZE_L2),
        SAME(TG_GATHER_READ), SAME(TG_GATHER_ADD), SAME(TG_GATHER_MULTIPLY), SAME(TG_GATHER_MIN),
    };
    /* clang-format on */
    for (size_t i = 0; i < TG_COUNT(constants); i++)
        tg_cl_print(source, "#define %s %d\n", constants[i].name, constants[i].value);
    const char *const headers[] = {tg_cl_common_source, tg_cl_formulas_source,   tg_cl_integers_source,
                                   tg_cl_words_source,  tg_cl_operations_source, tg_cl_tile_source};
    for (size_t i = 0; i < TG_COUNT(headers); i++)
        tg_cl_add(source, headers[i]);
}

static tg_status build_failure(const build *b, tg_error *error)
{
    const tg_cl_driver *cl = &b->device->cl;
    size_t size = 0;
    cl->clGetProgramBuildInfo(b->program, b->device->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &size);
    char *log = TG_NEW(b->key->region, char, size + 1);
    TG_ALLOCATED(log);
    cl->clGetProgramBuildInfo(b->program, b->device->id, CL_PROGRAM_BUILD_LOG, size, log, NULL);
    return TG_FAIL(TG_DEVICE_ERROR, "the OpenCL compiler of \"%s\" failed: %s", b->device->facts.name, log);
}

static tg_status link_program(const build *b, tg_error *error)
{
    const cl_int code = b->device->cl.clBuildProgram(b->program, 1, &b->device->id, b->options, NULL, NULL);
    return code == CL_BUILD_PROGRAM_FAILURE ? build_failure(b, error) : tg_cl_status(code, "build a program", error);
}

static tg_status make_kernels(const build *b, bool all_variants, tg_error *error)
{
    const tg_cl_executable *executable = b->executable;
    for (size_t i = 0; i < executable->base.step_count; i++) {
        const tg_cl_launch *launch = &executable->launches[i];
        for (int32_t k = 0; !launch->packing && k < launch->variant_count; k++) {
            cl_kernel *kernel = &executable->kernels[launch->variants[k].kernel];
            if (*kernel || !(all_variants || k == launch->chosen))
                continue;
            char name[32];
            cl_int code;
            (void)snprintf(name, sizeof name, "kernel_%d", (int)launch->variants[k].kernel);
            *kernel = b->device->cl.clCreateKernel(b->program, name, &code);
            TG_CL_TRY(code, "make a kernel");
        }
    }
    return TG_OK;
}

/* Kernels keep their program alive. */
static void release_program(build *b)
{
    if (b->program)
        b->device->cl.clReleaseProgram(b->program);
    b->program = NULL;
}

static bool load_from_cache(build *b)
{
    const size_t count = b->executable->base.step_count;
    size_t size;
    const char *value = tg_cl_cache_read(b->device->cache_folder, b->key, b->key->region, &size);
    if (!value || size <= count)
        return false;
    for (size_t i = 0; i < count; i++) {
        tg_cl_launch *launch = &b->executable->launches[i];
        launch->chosen = (uint8_t)value[i] < launch->variant_count ? (uint8_t)value[i] : 0;
    }
    const unsigned char *binary = (const unsigned char *)value + count;
    size -= count;
    b->program =
        b->device->cl.clCreateProgramWithBinary(b->device->context, 1, &b->device->id, &size, &binary, NULL, NULL);
    return b->program && link_program(b, NULL) == TG_OK && make_kernels(b, false, NULL) == TG_OK;
}

/* A caller's context may have several devices, and a program has a binary for each. */
static void save_to_cache(const build *b)
{
    enum { MOST_DEVICES = 64 };
    const tg_cl_driver *cl = &b->device->cl;
    cl_device_id devices[MOST_DEVICES] = {0};
    size_t sizes[MOST_DEVICES] = {0}, listed = 0, own = 0;
    unsigned char *binaries[MOST_DEVICES] = {0};
    if (!*b->device->cache_folder ||
        cl->clGetProgramInfo(b->program, CL_PROGRAM_DEVICES, sizeof devices, devices, &listed) != CL_SUCCESS)
        return;
    listed /= sizeof *devices;
    while (own + 1 < listed && devices[own] != b->device->id)
        own++;
    cl->clGetProgramInfo(b->program, CL_PROGRAM_BINARY_SIZES, listed * sizeof *sizes, sizes, NULL);
    const size_t count = b->executable->base.step_count;
    const tg_cl_text value = {.bytes = tg_region_data(b->key->region, count + sizes[own]), .size = count + sizes[own]};
    if (!value.bytes || sizes[own] == 0)
        return;
    for (size_t i = 0; i < count; i++)
        value.bytes[i] = (char)b->executable->launches[i].chosen;
    binaries[own] = (unsigned char *)value.bytes + count;
    if (cl->clGetProgramInfo(b->program, CL_PROGRAM_BINARIES, listed * sizeof *binaries, binaries, NULL) == CL_SUCCESS)
        tg_cl_cache_write(b->device->cache_folder, b->key, &value);
}

static tg_status compile_source(build *b, tg_error *error)
{
    cl_int code;
    release_program(b);
    b->program = b->device->cl.clCreateProgramWithSource(b->device->context, 1, (const char **)&b->key->bytes,
                                                         &b->source_size, &code);
    TG_CL_TRY(code, "read a program");
    TG_TRY(link_program(b, error));
    TG_TRY(make_kernels(b, true, error));
    TG_TRY(tg_cl_tune(b->device, b->executable, error));
    save_to_cache(b);
    return TG_OK;
}

tg_status tg_cl_build(tg_cl_device *device, tg_cl_text *source, tg_cl_executable *executable, tg_error *error)
{
    const double start = tg_now();
    build b = {.device = device, .executable = executable, .key = source, .source_size = source->size};
    /* The Khronos dot product is a feature of OpenCL C 3.0. */
    (void)snprintf(b.options, sizeof b.options, "-w -cl-std=CL%s%s", device->form == TG_CL_KHRONOS ? "3.0" : "1.2",
                   device->exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    tg_cl_print(source, "\n%s\n%s\n%s\n%s\n", b.options, device->facts.name, device->facts.platform,
                device->facts.driver);
    for (size_t i = 0; i < executable->base.step_count; i++) {
        const tg_cl_launch *launch = &executable->launches[i];
        tg_cl_append(source, launch->variants, (size_t)launch->variant_count * sizeof *launch->variants);
        tg_cl_add(source, "\n");
    }
    TG_ALLOCATED(!source->failed);

    const bool cached = load_from_cache(&b);
    const tg_status status = cached ? TG_OK : compile_source(&b, error);
    release_program(&b);
    if (status == TG_OK)
        tg_log_line(&device->logger, "%s %zu OpenCL kernels in %.0f milliseconds", cached ? "loaded" : "compiled",
                    executable->kernel_count, (tg_now() - start) * 1e3);
    return status;
}

tg_status tg_cl_build_pack(tg_cl_device *device, tg_region *scratch, tg_error *error)
{
    tg_status status = TG_OK;
    pthread_mutex_lock(&device->lock);
    if (!device->pack) {
        tg_cl_text source = {.region = scratch};
        tg_cl_launch launch = {.variants = &(tg_cl_variant){0}, .variant_count = 1};
        tg_cl_executable executable = {
            .base.step_count = 1, .launches = &launch, .kernels = &device->pack, .kernel_count = 1};
        tg_cl_begin_source(device, &source);
        tg_cl_add(&source, "#define pack kernel_0\n");
        tg_cl_add(&source, tg_cl_pack_source);
        status = tg_cl_build(device, &source, &executable, error);
    }
    pthread_mutex_unlock(&device->lock);
    return status;
}
