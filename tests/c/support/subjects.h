/* The back ends that the tests of primitives run on. */
#ifndef TESTS_SUPPORT_SUBJECTS_H
#define TESTS_SUPPORT_SUBJECTS_H

#include "prim/backend.h"

typedef struct subject {
    const tg_backend *backend;
    const char *device, *isa; /* what its steps must report; a NULL `isa` accepts any */
} subject;

/* Every instruction set that this build and this CPU have, and then the device that the variable
 * TEGULA_TEST_DEVICE names, if any. The first call prints those that it skips. */
const subject *all_subjects(size_t *count);

/* Whether the next case should run on the device, which compiles slowly. TEGULA_TEST_SHARE=K/N picks every Nth case,
 * from the Kth on. */
bool is_in_device_share(void);

#endif
