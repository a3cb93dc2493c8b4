/* Choosing a target. */
#include "cpu/cpu.h"

#include <string.h>
#if defined(__x86_64__)
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#include "cpu/schedule.h"

extern const tg_cpu_target tg_cpu_target_portable, tg_cpu_target_avx2, tg_cpu_target_avxvnni, tg_cpu_target_avx512,
    tg_cpu_target_amx, tg_cpu_target_neon, tg_cpu_target_dotprod, tg_cpu_target_i8mm;

/* In rising order on each architecture. */
typedef enum { PORTABLE, AVX2, AVXVNNI, AVX512, AMX, NEON, DOTPROD, I8MM, ISA_COUNT } isa;

static const char *const isa_names[ISA_COUNT] = {"portable", "avx2", "avxvnni", "avx512",
                                                 "amx",      "neon", "dotprod", "i8mm"};

#define BACKEND(target)                                                          \
    {                                                                            \
        {.name = "cpu", .compile = tg_cpu_compile, .run = tg_cpu_run}, &(target) \
    }

/* A target that is not built has an empty row. */
static const tg_cpu_device devices[ISA_COUNT] = {
    [PORTABLE] = BACKEND(tg_cpu_target_portable),
#ifdef TG_HAVE_AVX2
    [AVX2] = BACKEND(tg_cpu_target_avx2),
#endif
#ifdef TG_HAVE_AVXVNNI
    [AVXVNNI] = BACKEND(tg_cpu_target_avxvnni),
#endif
#ifdef TG_HAVE_AVX512
    [AVX512] = BACKEND(tg_cpu_target_avx512),
#endif
#ifdef TG_HAVE_AMX
    [AMX] = BACKEND(tg_cpu_target_amx),
#endif
#ifdef TG_HAVE_NEON
    [NEON] = BACKEND(tg_cpu_target_neon),
#endif
#ifdef TG_HAVE_DOTPROD
    [DOTPROD] = BACKEND(tg_cpu_target_dotprod),
#endif
#ifdef TG_HAVE_I8MM
    [I8MM] = BACKEND(tg_cpu_target_i8mm),
#endif
};

#if defined(__x86_64__)

static const isa FIRST_NATIVE = AVX2, LAST_NATIVE = AMX;

/* Clang's __builtin_cpu_supports does not know the newer features. */
static bool cpuid_bit(unsigned subleaf, bool in_edx, int bit)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, subleaf, &eax, &ebx, &ecx, &edx) && (in_edx ? edx : eax) >> bit & 1;
}

/* Linux wants to be asked, because the registers make signal frames larger. */
static bool may_use_tiles(void)
{
    enum { REQUEST_PERMISSION = 0x1023, TILE_DATA = 18 };
    return syscall(SYS_arch_prctl, REQUEST_PERMISSION, TILE_DATA) == 0;
}

static bool cpu_has(isa set)
{
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi2");
    const bool avx512 = avx2 && __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                        __builtin_cpu_supports("avx512vl") && __builtin_cpu_supports("avx512vnni");
    switch (set) {
    case AVX2: return avx2;
    case AVXVNNI: return avx2 && cpuid_bit(1, false, 4);
    case AVX512: return avx512;
    case AMX:
        return avx512 && __builtin_cpu_supports("avx512bf16") && cpuid_bit(0, true, 22) && cpuid_bit(0, true, 25) &&
               may_use_tiles();
    default: return false;
    }
}

#elif defined(__aarch64__)

static const isa FIRST_NATIVE = NEON, LAST_NATIVE = I8MM;

static bool cpu_has(isa set)
{
    const bool dotprod = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
    return set == NEON || (set == DOTPROD && dotprod) || (set == I8MM && dotprod && getauxval(AT_HWCAP2) & HWCAP2_I8MM);
}

#else

static const isa FIRST_NATIVE = ISA_COUNT, LAST_NATIVE = PORTABLE;

static bool cpu_has(isa set)
{
    (void)set;
    return false;
}

#endif

tg_status tg_cpu_backend(const char *cap, const tg_backend **backend, tg_error *error)
{
    isa best = LAST_NATIVE;
    if (cap) {
        for (best = PORTABLE; best < ISA_COUNT && strcmp(cap, isa_names[best]) != 0;)
            best++;
        TG_REQUIRE(
            best < ISA_COUNT,
            "\"%s\" is not an instruction set: choose portable, avx2, avxvnni, avx512, amx, neon, dotprod or i8mm",
            cap);
        TG_REQUIRE(best == PORTABLE || (best >= FIRST_NATIVE && best <= LAST_NATIVE),
                   "the instruction set \"%s\" belongs to another architecture", cap);
    }
    while (best != PORTABLE && !(devices[best].target && cpu_has(best)))
        best--;
    *backend = &devices[best].backend;
    return TG_OK;
}

const char *tg_cpu_isa(const tg_backend *backend)
{
    return ((const tg_cpu_device *)backend)->target->name;
}
