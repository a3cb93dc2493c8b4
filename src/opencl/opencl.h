/* The OpenCL back end. */
#ifndef TG_OPENCL_OPENCL_H
#define TG_OPENCL_OPENCL_H

#include <tegula/opencl.h>

#include "prim/backend.h"

/* Opens the device of the caller's queue, or else the one that `context->device` names. End it with `destroy`. */
tg_status tg_opencl_backend(const tg_context_options *context, const tg_opencl_options *options,
                            const tg_backend **backend, tg_error *error);

tg_opencl_queue tg_opencl_backend_queue(const tg_backend *backend);

/* Checks that kernels can use a caller's buffer for `size` bytes. */
tg_status tg_opencl_check_buffer(const tg_backend *backend, tg_opencl_buffer buffer, int64_t size, tg_error *error);

/* Whether two buffers, of which `a_size` and `b_size` bytes count, share memory. */
bool tg_opencl_buffers_overlap(const tg_backend *backend, tg_opencl_buffer a, int64_t a_size, tg_opencl_buffer b,
                               int64_t b_size);

#endif
