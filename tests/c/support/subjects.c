#include "support/subjects.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"
#include "opencl/opencl.h"
#include "support/check.h"

static const char *const instruction_sets[] = {
    "portable",
#if defined(__x86_64__)
    "avx2",     "avxvnni", "avx512", "amx",
#elif defined(__aarch64__)
    "neon",
    "dotprod",
    "i8mm",
#endif
};

static size_t list_cpu_subjects(subject *subjects)
{
    size_t count = 0;
    for (size_t i = 0; i < TG_COUNT(instruction_sets); i++) {
        const char *isa = instruction_sets[i];
        const tg_backend *backend;
        if (tg_cpu_backend(isa, &backend, NULL) == TG_OK && strcmp(tg_cpu_isa(backend), isa) == 0)
            subjects[count++] = (subject){backend, "cpu", isa};
        else
            print_message("[  SKIPPED ] %s: not in this build, or not on this CPU\n", isa);
    }
    assert_true(count > 0);
    return count;
}

static size_t list_device_subject(subject *place)
{
    const char *device = getenv("TEGULA_TEST_DEVICE");
    if (!device || strcmp(device, "cpu") == 0)
        return 0;
    *place = (subject){.device = "opencl"};
#ifdef TG_NO_OPENCL
    fail_msg("this build leaves out OpenCL");
#else
    tg_error error;
    assert_ok(
        tg_opencl_backend(&(tg_context_options){.device = device}, &(tg_opencl_options){0}, &place->backend, &error));
#endif
    return 1;
}

bool is_in_device_share(void)
{
    static long counted;
    char *rest;
    const char *share = getenv("TEGULA_TEST_SHARE");
    const long first = share ? strtol(share, &rest, 10) : 0, every = share && *rest ? strtol(rest + 1, NULL, 10) : 1;
    return counted++ % every == first;
}

const subject *all_subjects(size_t *count)
{
    static subject subjects[TG_COUNT(instruction_sets) + 1];
    static size_t listed;
    if (!listed) {
        listed = list_cpu_subjects(subjects);
        listed += list_device_subject(subjects + listed);
    }
    *count = listed;
    return subjects;
}
