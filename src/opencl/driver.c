#include "opencl/driver.h"

#include <dlfcn.h>

#ifdef __ANDROID__
#define LOADER "libOpenCL.so"
#else
#define LOADER "libOpenCL.so.1"
#endif

tg_status tg_cl_driver_open(tg_cl_driver *cl, tg_error *error)
{
    void *loader = dlopen(LOADER, RTLD_NOW | RTLD_LOCAL);
    TG_CHECK(loader, TG_DEVICE_ERROR, "OpenCL is not installed: %s", dlerror());
#define FIND(name)                                       \
    cl->name = (__typeof__(name) *)dlsym(loader, #name); \
    TG_CHECK(cl->name, TG_DEVICE_ERROR, LOADER " is older than OpenCL 1.2: it has no %s", #name);
    TG_CL_FUNCTIONS(FIND)
    return TG_OK;
}

tg_status tg_cl_status(cl_int code, const char *what, tg_error *error)
{
    switch (code) {
    case CL_SUCCESS: return TG_OK;
    case CL_OUT_OF_HOST_MEMORY: return TG_FAIL(TG_OUT_OF_MEMORY, "OpenCL could not %s: out of host memory", what);
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
        return TG_FAIL(TG_OUT_OF_MEMORY, "OpenCL could not %s: out of device memory", what);
    case CL_OUT_OF_RESOURCES: return TG_FAIL(TG_DEVICE_ERROR, "OpenCL could not %s: out of resources", what);
    default: return TG_FAIL(TG_DEVICE_ERROR, "OpenCL could not %s: error %d", what, (int)code);
    }
}
