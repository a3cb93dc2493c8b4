#include "support/subjects.h"

#include <string.h>

#include "cpu/cpu.h"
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

const subject *all_subjects(size_t *count)
{
    static subject subjects[TG_COUNT(instruction_sets)];
    static size_t listed;
    if (!listed)
        listed = list_cpu_subjects(subjects);
    *count = listed;
    return subjects;
}
