/* Fusing what follows a float convolution into its last stage. */
#ifndef TG_CPU_EPILOGUE_H
#define TG_CPU_EPILOGUE_H

#include "base/error.h"
#include "prim/program.h"

/* Where a map only adds another tensor to a conv's result, or only applies hard-swish to a conv's or a depthwise
 * one's, that step does it and takes the map's place. Temporary memory comes from `region`. */
tg_status tg_cpu_fuse_epilogues(tg_program *program, tg_region *region, tg_error *error);

#endif
