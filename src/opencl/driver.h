/* The OpenCL loader. It is opened at run time, so that the library also works where there is none. */
#ifndef TG_OPENCL_DRIVER_H
#define TG_OPENCL_DRIVER_H

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include "base/error.h"

/* clang-format off */
#define TG_CL_FUNCTIONS(X) \
    X(clGetPlatformIDs) X(clGetPlatformInfo) X(clGetDeviceIDs) X(clGetDeviceInfo) \
    X(clCreateContext) X(clRetainContext) X(clReleaseContext) \
    X(clCreateCommandQueue) X(clGetCommandQueueInfo) X(clRetainCommandQueue) X(clReleaseCommandQueue) \
    X(clCreateBuffer) X(clGetMemObjectInfo) X(clReleaseMemObject) \
    X(clCreateProgramWithSource) X(clCreateProgramWithBinary) X(clBuildProgram) X(clGetProgramBuildInfo) \
    X(clGetProgramInfo) X(clReleaseProgram) X(clCreateKernel) X(clSetKernelArg) X(clReleaseKernel) \
    X(clEnqueueNDRangeKernel) X(clEnqueueReadBuffer) X(clEnqueueWriteBuffer) X(clEnqueueFillBuffer) \
    X(clEnqueueCopyBuffer) X(clFlush) X(clFinish) X(clWaitForEvents) X(clGetEventProfilingInfo) X(clReleaseEvent)
/* clang-format on */

typedef struct tg_cl_driver {
#define TG_CL_MEMBER(name) __typeof__(name) *(name);
    TG_CL_FUNCTIONS(TG_CL_MEMBER)
#undef TG_CL_MEMBER
} tg_cl_driver;

/* The loader stays open, since drivers leave threads and exit handlers behind. */
tg_status tg_cl_driver_open(tg_cl_driver *cl, tg_error *error);

/* Turns OpenCL's code for the attempt to do `what` into a status. */
tg_status tg_cl_status(cl_int code, const char *what, tg_error *error);

#define TG_CL_TRY(call, what) TG_TRY(tg_cl_status(call, what, error))

#endif
