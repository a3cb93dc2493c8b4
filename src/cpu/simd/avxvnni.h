/* AVX2 with the 256-bit VNNI dot product. */
#ifndef TG_CPU_SIMD_AVXVNNI_H
#define TG_CPU_SIMD_AVXVNNI_H

#include "cpu/simd/avx2.h"

#endif
