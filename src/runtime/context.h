#ifndef TG_RUNTIME_CONTEXT_H
#define TG_RUNTIME_CONTEXT_H

#include "prim/backend.h"

struct tg_context {
    atomic_size_t references; /* the caller's, and one for each model */
    tg_allocator allocator;
    tg_logger logger;
    int32_t threads;
    const tg_backend *cpu;
    const tg_backend *backend; /* the device's, which may be the CPU's */
    tg_workers *workers;
};

#endif
