/* What the engines of one vector unit share. */
#ifndef TG_CPU_KERNELS_GEMM_H
#define TG_CPU_KERNELS_GEMM_H

#include "cpu/gemm.h"
#include "cpu/kernels/loops.h"
#include "cpu/kernels/output.h"

/* Makes a vector of each 32 bits of a packing's values, which have `size` bytes, with one channel in each lane. What is
 * missing from the last is zero. The vectors go `stride` bytes apart. */
void TG_PER_UNIT(tg_interleave)(const tg_gemm_packing *packing, int size, char *to, ptrdiff_t stride);

/* Write `count` pixels of a task's output, from `first` on, given their sums one after another. */
void TG_PER_UNIT(tg_finish_float_sums)(const tg_gemm_task *task, const vf *sums, int64_t first, int64_t count);
void TG_PER_UNIT(tg_finish_integer_sums)(const tg_gemm_task *task, const vi *sums, int64_t first, int64_t count);

/* The bits of a word that are taken by the first `count` of its values, or by all of them. */
TG_INLINE int32_t first_values(int64_t count, int depth)
{
    return count >= depth ? -1 : (1 << count * (32 / depth)) - 1;
}

#endif
