/* What the engines of one vector unit share. */
#ifndef TG_CPU_KERNELS_GEMM_H
#define TG_CPU_KERNELS_GEMM_H

#include "cpu/gemm.h"
#include "cpu/kernels/loops.h"
#include "cpu/kernels/output.h"

/* Hides from the compiler how an integer or a pointer came about. */
#define TG_OPAQUE(variable) __asm__("" : "+r"(variable))

/* Steps a pointer. Left to itself, GCC works out every multiple of the stride beforehand and keeps them on the stack.
 */
#define TG_ADVANCE(pointer, stride) __asm__("" : "=r"(pointer) : "0"((pointer) + (stride)))

/* Makes a vector of each 32 bits of a packing's values, which have `size` bytes, with one channel in each lane. What is
 * missing from the last is zero. The vectors go `stride` bytes apart. */
void TG_PER_UNIT(tg_interleave)(const tg_gemm_packing *packing, int size, char *to, ptrdiff_t stride);

tg_gemm_finish TG_PER_UNIT(tg_finish_float_sums), TG_PER_UNIT(tg_finish_integer_sums);

extern const struct tg_winograd TG_PER_UNIT(tg_winograd_floats), TG_PER_UNIT(tg_winograd_pairs);

/* The bits of a word that are taken by the first `count` of its values, or by all of them. */
TG_INLINE int32_t first_values(int64_t count, int depth)
{
    return count >= depth ? -1 : (1 << count * (32 / depth)) - 1;
}

/* Which of a task's pixels are in registers. All but the first are constants. */
typedef struct tile {
    int64_t first;
    int pixels, vectors, halves;
} tile;

/* Whether a tile can store all of a task's channels and no more. */
TG_INLINE bool fills_vectors(const tg_gemm_task *task)
{
    return task->vectors * TG_LANES - task->channels < (TG_MASKED_LOADS ? TG_LANES : 1);
}

/* As after a ReLU: narrowing is all that is left to do. */
TG_INLINE bool is_plain(const tg_cpu_output *format)
{
    return format->saturation_suffices && !format->zero_point;
}

/* Requantizes a tile. Four vectors narrow to one, so a narrow tile shares that among several pixels. */
TG_INLINE void store_bytes(const tg_gemm_task *task, tile shape, const vi *sums, bool plain)
{
    const int share = shape.vectors < 3 ? 4 / shape.vectors : 1;
    const vh zero_point = plain ? (vh){0} : vh_splat(task->format->zero_point);
    const tg_cpu_output format = {.low = task->format->low, .high = task->format->high, .flip = task->format->flip};
    char *to = task->output + shape.first * task->output_stride;
    vf multipliers[4];
    TG_UNROLL
    for (int i = 0; i < shape.vectors; i++)
        multipliers[i] = vf_load(task->multipliers + i * TG_LANES);
    TG_UNROLL
    for (int first = 0; first < shape.pixels; first += share) {
        const int pixels = (int)tg_min(share, shape.pixels - first);
        vi four[4];
        TG_UNROLL
        for (int i = 0; i < 4; i++)
            four[i] = i < pixels * shape.vectors
                          ? requantize(sums[first * shape.vectors + i], multipliers[i % shape.vectors])
                          : four[0];
        const vb bytes = plain ? vb_narrow(four, zero_point) : finish_bytes(&format, vb_narrow(four, zero_point));
        TG_UNROLL
        for (int i = 0; i < pixels; i++) {
            vb_store_piece(to, bytes, i, shape.vectors * TG_LANES, task->channels);
            TG_ADVANCE(to, task->output_stride);
        }
    }
}

#endif
