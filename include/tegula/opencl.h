/* OpenCL devices, and runs on the caller's own queue and buffers. This header needs none of OpenCL's. */
#ifndef TEGULA_OPENCL_H
#define TEGULA_OPENCL_H

#include <tegula/runtime.h>

/* The same types as OpenCL's cl_command_queue and cl_mem. */
typedef struct _cl_command_queue *tg_opencl_queue;
typedef struct _cl_mem *tg_opencl_buffer;

/* One device. Its place in the list is the N of "opencl:N". */
typedef struct tg_opencl_device {
    char name[128], platform[128], driver[128];
    const char *kind; /* "gpu", "accelerator" or "cpu" */
    const char *form; /* of its dot product: "ptx", "dp4a", "khronos", "arm" or "plain" */
    int64_t compute_units, memory_bytes;
    bool is_default; /* whether "opencl" picks it: the first GPU, or failing that the first device */
} tg_opencl_device;

/* Describes up to `capacity` devices, and returns the number that there are, which is 0 without OpenCL. */
TG_API size_t tg_opencl_devices(tg_opencl_device *devices, size_t capacity);

/* All zeros gives the defaults. */
typedef struct tg_opencl_options {
    /* An in-order queue of the caller's, which brings its OpenCL context and device. The context retains it. */
    tg_opencl_queue queue;
    /* For compiled programs. NULL means $TEGULA_CACHE, $XDG_CACHE_HOME/tegula or ~/.cache/tegula; "" means none. */
    const char *cache_folder;
    /* A form below the device's own; "plain" uses only what OpenCL C 1.2 promises. NULL means $TEGULA_OPENCL_FORM. */
    const char *form;
} tg_opencl_options;

/* Like tg_context_create, with "opencl" as the default device. Either set of options may be NULL. */
TG_API tg_status tg_opencl_context_create(const tg_context_options *options, const tg_opencl_options *opencl,
                                          tg_context **context, tg_error *error);
/* The queue that a context's work goes to; NULL for a context on the CPU. */
TG_API tg_opencl_queue tg_opencl_queue_of(const tg_context *context);

/* A tensor whose lowest byte is the first of a buffer. For one that starts further in, make a sub-buffer. */
typedef struct tg_opencl_tensor {
    tg_opencl_buffer buffer;
    const tg_tensor_info *info; /* as in tg_tensor */
    const int64_t *strides;
} tg_opencl_tensor;

/* Puts a run on the context's queue, with one tensor for each input and output, and returns without waiting for it. It
 * does wait where the host must see data: to plan a new shape, for a step on the CPU, to check gathered indices, for
 * variables, and under a profile or a timeout. A model whose shapes or branches depend on data is refused. */
TG_API tg_status tg_opencl_enqueue(tg_session *session, const tg_opencl_tensor *inputs, const tg_opencl_tensor *outputs,
                                   tg_error *error);

#endif
