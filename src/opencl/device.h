/* An open device. */
#ifndef TG_OPENCL_DEVICE_H
#define TG_OPENCL_DEVICE_H

#include <limits.h>
#include <pthread.h>

#include "opencl/driver.h"
#include "opencl/opencl.h"

/* How kernels/tile.cl multiplies. The last two use inline PTX: its dot product, and its tensor cores as well. */
typedef enum tg_cl_form { TG_CL_PLAIN, TG_CL_ARM, TG_CL_KHRONOS, TG_CL_DP4A, TG_CL_PTX } tg_cl_form;

typedef struct tg_cl_device {
    tg_backend backend;
    tg_allocator allocator;
    tg_logger logger;
    tg_cl_driver cl;
    cl_device_id id;
    cl_context context;
    cl_command_queue queue;
    cl_command_queue timed_queue; /* for profiles and tuning, since timing slows every launch */

    tg_opencl_device facts;
    tg_cl_form form;
    bool exact_division;
    bool tunes;          /* only a GPU repays the time */
    bool is_cpu;         /* such a driver is slow to compile, and gains little from large tiles */
    int32_t group_limit; /* the work-items that a group can have, whatever its kernel */
    int32_t largest_group;
    int64_t local_bytes, largest_buffer;
    char cache_folder[PATH_MAX];

    pthread_mutex_t lock; /* a kernel's arguments are shared until it has been queued */
    cl_kernel pack;       /* built on first use */
} tg_cl_device;

static inline tg_cl_device *tg_cl_device_of(const tg_backend *backend)
{
    return (tg_cl_device *)backend;
}

/* A new buffer. It is read-only if there is `data` to copy into it. */
tg_status tg_cl_buffer(const tg_cl_device *device, int64_t size, const void *data, cl_mem *buffer, tg_error *error);

#endif
