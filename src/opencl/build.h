/* From source to kernels, by way of the cache. */
#ifndef TG_OPENCL_BUILD_H
#define TG_OPENCL_BUILD_H

#include "opencl/plan.h"
#include "opencl/text.h"

/* Writes what every program starts with. */
void tg_cl_begin_source(const tg_cl_device *device, tg_cl_text *source);

/* Gives an executable its kernels, and each of its launches a variant. `source` is used up. */
tg_status tg_cl_build(tg_cl_device *device, tg_cl_text *source, tg_cl_executable *executable, tg_error *error);

/* Gives the device its kernel for packing weights, unless it has that already. */
tg_status tg_cl_build_pack(tg_cl_device *device, tg_region *scratch, tg_error *error);

#endif
