/* The floating-point mode of this thread. The library sets its own and restores the caller's. <fenv.h> cannot flush
 * denormals, and takes longer than a small model's whole run. */
#ifndef TG_BASE_FLOAT_MODE_H
#define TG_BASE_FLOAT_MODE_H

#include <stdint.h>

typedef uintptr_t tg_float_mode;

/* Both modes round to nearest and trap nothing. Runs also flush denormals, which some CPUs are slow on. */
#if defined(__x86_64__)
enum { TG_PLANNING_MODE = 0x1f80, TG_RUNNING_MODE = 0x9fc0 };

static inline tg_float_mode tg_float_mode_get(void)
{
    uint32_t mode;
    __asm__ volatile("stmxcsr %0" : "=m"(mode) : : "memory");
    return mode;
}

static inline void tg_float_mode_set(tg_float_mode mode)
{
    const uint32_t bits = (uint32_t)mode;
    __asm__ volatile("ldmxcsr %0" : : "m"(bits) : "memory");
}
#elif defined(__aarch64__) || defined(__ARM_FP)
enum { TG_PLANNING_MODE = 0, TG_RUNNING_MODE = 1 << 24 };

static inline tg_float_mode tg_float_mode_get(void)
{
    tg_float_mode mode;
#ifdef __aarch64__
    __asm__ volatile("mrs %0, fpcr" : "=r"(mode) : : "memory");
#else
    __asm__ volatile("vmrs %0, fpscr" : "=r"(mode) : : "memory");
#endif
    return mode;
}

static inline void tg_float_mode_set(tg_float_mode mode)
{
#ifdef __aarch64__
    __asm__ volatile("msr fpcr, %0" : : "r"(mode) : "memory");
#else
    __asm__ volatile("vmsr fpscr, %0" : : "r"(mode) : "memory");
#endif
}
#else
#include <fenv.h>

enum { TG_PLANNING_MODE = FE_TONEAREST, TG_RUNNING_MODE = FE_TONEAREST };

static inline tg_float_mode tg_float_mode_get(void)
{
    return (tg_float_mode)fegetround();
}

static inline void tg_float_mode_set(tg_float_mode mode)
{
    fesetround((int)mode);
}
#endif

/* Sets a mode, and returns the one to restore. */
static inline tg_float_mode tg_float_mode_enter(tg_float_mode mode)
{
    const tg_float_mode before = tg_float_mode_get();
    tg_float_mode_set(mode);
    return before;
}

#endif
