/* NEON with the dot product of Armv8.2. */
#ifndef TG_CPU_SIMD_DOTPROD_H
#define TG_CPU_SIMD_DOTPROD_H

#include "cpu/simd/neon.h"

#endif
