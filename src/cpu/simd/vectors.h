/* The vector types, once a unit's header has set TG_VECTOR_BYTES. C's operators work on them lane by lane, and a
 * comparison gives a `vi` of 0 and -1. */
#ifndef TG_CPU_SIMD_VECTORS_H
#define TG_CPU_SIMD_VECTORS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

/* TG_COMPACT_KERNELS is for the sanitizers, which take minutes to instrument kernels that are inlined and unrolled. */
#ifdef TG_COMPACT_KERNELS
#define TG_INLINE static inline
#else
#define TG_INLINE static inline __attribute__((always_inline))
#endif

/* Unrolls the next loop, whose count must be known, so that the arrays it indexes can live in registers. */
#ifdef TG_COMPACT_KERNELS
#define TG_UNROLL
#elif defined(__clang__)
#define TG_UNROLL _Pragma("clang loop unroll(full)")
#else
#define TG_UNROLL _Pragma("GCC unroll 32")
#endif

/* TG_IN_ORDER has a vector computed, in a register, at this point among its like. Otherwise compilers regroup a long
 * run of sums until they no longer fit in the registers. TG_FORGET keeps what is loaded through a pointer from being
 * remembered, which would only move it to the stack. Neither makes an instruction. */
#if defined(__x86_64__)
#define TG_IN_ORDER(vector) __asm__ volatile("" : "+v"(vector))
#elif defined(__aarch64__)
#define TG_IN_ORDER(vector) __asm__ volatile("" : "+w"(vector))
#else
#define TG_IN_ORDER(vector) (void)(vector)
#endif
#define TG_FORGET(pointer) __asm__ volatile("" : "+r"(pointer))

/* The 32-bit lanes in a vector. */
#define TG_LANES (TG_VECTOR_BYTES / 4)

typedef float vf __attribute__((vector_size(TG_VECTOR_BYTES)));
typedef int32_t vi __attribute__((vector_size(TG_VECTOR_BYTES)));
typedef uint32_t vu __attribute__((vector_size(TG_VECTOR_BYTES)));
typedef int16_t vh __attribute__((vector_size(TG_VECTOR_BYTES)));
typedef uint8_t vb __attribute__((vector_size(TG_VECTOR_BYTES)));

/* Loads and stores need no alignment. */

TG_INLINE vb vb_load(const void *from)
{
    vb value;
    memcpy(&value, from, sizeof value);
    return value;
}

TG_INLINE void vb_store(void *to, vb value)
{
    memcpy(to, &value, sizeof value);
}

TG_INLINE vf vf_load(const void *from)
{
    vf value;
    memcpy(&value, from, sizeof value);
    return value;
}

TG_INLINE void vf_store(void *to, vf value)
{
    memcpy(to, &value, sizeof value);
}

TG_INLINE vi vi_load(const void *from)
{
    vi value;
    memcpy(&value, from, sizeof value);
    return value;
}

TG_INLINE void vi_store(void *to, vi value)
{
    memcpy(to, &value, sizeof value);
}

TG_INLINE vf vf_splat(float value)
{
    return value - (vf){0}; /* unlike a sum, this keeps the sign of zero */
}

TG_INLINE vi vi_splat(int32_t value)
{
    return (vi){0} + value;
}

TG_INLINE vh vh_splat(int16_t value)
{
    return (vh){0} + value;
}

TG_INLINE vb vb_splat(uint8_t value)
{
    return (vb){0} + value;
}

TG_INLINE vf vf_from_vi(vi value)
{
    return __builtin_convertvector(value, vf);
}

TG_INLINE vi vi_select(vi mask, vi yes, vi no)
{
    return (mask & yes) | (~mask & no);
}

TG_INLINE vf vf_select(vi mask, vf yes, vf no)
{
    return (vf)vi_select(mask, (vi)yes, (vi)no);
}

#endif
