/* The CPU back end. */
#ifndef TG_CPU_CPU_H
#define TG_CPU_CPU_H

#include "prim/backend.h"

/* The back end for the best instruction set that this CPU has, up to `cap` if that is not NULL. It is a constant and
 * needs no destruction. A cap that names no instruction set of this architecture is an error. */
tg_status tg_cpu_backend(const char *cap, const tg_backend **backend, tg_error *error);

/* The instruction set of a CPU back end. */
const char *tg_cpu_isa(const tg_backend *backend);

#endif
