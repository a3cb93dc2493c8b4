#include "runtime/context.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "opencl/opencl.h"

enum { MOST_THREADS = 1024 };

static bool names_opencl(const char *device)
{
    const size_t length = strlen("opencl:");
    return strcmp(device, "opencl") == 0 || (strncmp(device, "opencl:", length) == 0 && device[length] &&
                                             !device[length + strspn(device + length, "0123456789")]);
}

static tg_status open_device(tg_context *context, const tg_context_options *options, const tg_opencl_options *opencl,
                             tg_error *error)
{
    const char *isa = options->isa ? options->isa : getenv("TEGULA_ISA");
    TG_TRY(tg_cpu_backend(isa && *isa ? isa : NULL, &context->cpu, error));
    if (options->device ? strcmp(options->device, "cpu") == 0 : !opencl) {
        context->backend = context->cpu;
        return TG_OK;
    }
    TG_REQUIRE(!options->device || names_opencl(options->device), "device \"%s\" is none of cpu, opencl and opencl:N",
               options->device);
#ifdef TG_NO_OPENCL
    return TG_FAIL(TG_DEVICE_ERROR, "this build of the library leaves out OpenCL");
#else
    return tg_opencl_backend(options, opencl ? opencl : &(tg_opencl_options){0}, &context->backend, error);
#endif
}

static tg_status create(const tg_context_options *options, const tg_opencl_options *opencl, tg_context **result,
                        tg_error *error)
{
    static const tg_context_options defaults;
    TG_REQUIRE(result, "the place for the context is NULL");
    *result = NULL;
    if (!options)
        options = &defaults;
    TG_REQUIRE(options->threads >= 0 && options->threads <= MOST_THREADS, "%" PRId32 " threads is not 0 to %d",
               options->threads, MOST_THREADS);
    TG_TRY(tg_allocator_check(&options->allocator, error));

    tg_context *context = tg_allocate(&options->allocator, sizeof *context);
    TG_ALLOCATED(context);
    *context = (tg_context){.references = 1,
                            .allocator = options->allocator,
                            .logger = options->logger,
                            .threads = options->threads ? options->threads : tg_usable_cpus()};
    tg_status status =
        tg_workers_create(&context->allocator, context->threads, &options->scheduler, &context->workers, error);
    if (status == TG_OK)
        status = open_device(context, options, opencl, error);
    if (status == TG_OK)
        *result = context;
    else
        tg_context_destroy(context);
    return status;
}

tg_status tg_context_create(const tg_context_options *options, tg_context **context, tg_error *error)
{
    return create(options, NULL, context, error);
}

tg_status tg_opencl_context_create(const tg_context_options *options, const tg_opencl_options *opencl,
                                   tg_context **context, tg_error *error)
{
    return create(options, opencl ? opencl : &(tg_opencl_options){0}, context, error);
}

void tg_context_destroy(tg_context *context)
{
    if (!context || atomic_fetch_sub(&context->references, 1) > 1)
        return;
    if (context->backend && context->backend->destroy)
        context->backend->destroy((tg_backend *)context->backend);
    tg_workers_destroy(context->workers);
    const tg_allocator allocator = context->allocator;
    tg_release(&allocator, context);
}

int32_t tg_context_threads(const tg_context *context)
{
    return context->threads;
}

const char *tg_context_isa(const tg_context *context)
{
    return tg_cpu_isa(context->cpu);
}
