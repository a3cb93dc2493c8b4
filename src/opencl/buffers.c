/* Device memory: our own, and checks on the caller's. */
#include "opencl/device.h"

enum { WIDEST_PIECE = 16 };

tg_status tg_cl_buffer(const tg_cl_device *device, int64_t size, const void *data, cl_mem *buffer, tg_error *error)
{
    TG_CHECK(size <= device->largest_buffer, TG_OUT_OF_MEMORY,
             "out of device memory: a buffer of %" PRId64 " bytes is past the limit of %" PRId64 " on \"%s\"", size,
             device->largest_buffer, device->facts.name);
    cl_int code;
    const cl_mem_flags flags = data ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    *buffer = device->cl.clCreateBuffer(device->context, flags, (size_t)size, (void *)data, &code);
    return tg_cl_status(code, "make a buffer", error);
}

tg_status tg_opencl_check_buffer(const tg_backend *backend, tg_opencl_buffer buffer, int64_t size, tg_error *error)
{
    const tg_cl_device *device = tg_cl_device_of(backend);
    const tg_cl_driver *cl = &device->cl;
    cl_context context;
    cl_mem_object_type type;
    size_t held;
    void *on_host;
    TG_REQUIRE(buffer, "the buffer is NULL");
    TG_CL_TRY(cl->clGetMemObjectInfo(buffer, CL_MEM_CONTEXT, sizeof context, &context, NULL) |
                  cl->clGetMemObjectInfo(buffer, CL_MEM_TYPE, sizeof type, &type, NULL) |
                  cl->clGetMemObjectInfo(buffer, CL_MEM_SIZE, sizeof held, &held, NULL) |
                  cl->clGetMemObjectInfo(buffer, CL_MEM_HOST_PTR, sizeof on_host, &on_host, NULL),
              "use the buffer");
    TG_REQUIRE(context == device->context, "the buffer belongs to another OpenCL context");
    TG_REQUIRE(type == CL_MEM_OBJECT_BUFFER, "the memory is an image, not a buffer");
    TG_REQUIRE((uint64_t)size <= held, "the buffer holds %zu bytes, but the tensor takes %" PRId64, held, size);
    TG_REQUIRE((uintptr_t)on_host % WIDEST_PIECE == 0, "the buffer's host memory is not at a multiple of %d bytes",
               WIDEST_PIECE);
    return TG_OK;
}

/* The buffer that a sub-buffer is part of, and where it starts there. */
static cl_mem whole_of(const tg_cl_driver *cl, cl_mem buffer, int64_t *start)
{
    cl_mem whole = NULL;
    size_t offset = 0;
    cl->clGetMemObjectInfo(buffer, CL_MEM_ASSOCIATED_MEMOBJECT, sizeof whole, &whole, NULL);
    cl->clGetMemObjectInfo(buffer, CL_MEM_OFFSET, sizeof offset, &offset, NULL);
    *start = (int64_t)offset;
    return whole ? whole : buffer;
}

bool tg_opencl_buffers_overlap(const tg_backend *backend, tg_opencl_buffer a, int64_t a_size, tg_opencl_buffer b,
                               int64_t b_size)
{
    const tg_cl_driver *cl = &tg_cl_device_of(backend)->cl;
    int64_t a_start, b_start;
    return whole_of(cl, a, &a_start) == whole_of(cl, b, &b_start) && a_start < b_start + b_size &&
           b_start < a_start + a_size;
}
