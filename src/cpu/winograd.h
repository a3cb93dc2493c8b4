/* 3x3 convolutions by Winograd's minimal filtering. A square *tile* of 2 or 4 outputs a side comes from a *patch* of
 * inputs that is two larger. Patch and weights are transformed, multiplied position by position, which over all
 * channels is one matrix product for each position, and transformed back: 2.25 or 4 times fewer products than the
 * direct way.
 *
 * With a dilation, the pixels of a tile and of a patch are that far apart.
 *
 * In integers it is exact. Bytes and weights stay within int16, and the sums come out 4 or 576 times too large, modulo
 * 2^32. That is undone by a shift and by the inverse of 9, which leaves 30 or 26 bits; the weights prove that enough.
 *
 * In floats an infinity or NaN would spread over its tile, so such a tile is done again the direct way. */
#ifndef TG_CPU_WINOGRAD_H
#define TG_CPU_WINOGRAD_H

#include "cpu/gemm.h"
#include "cpu/kernel.h"

enum { TG_LARGEST_TILE = 4, TG_MOST_POSITIONS = 36 };

/* Things that are transformed, one for each position, and are `stride` bytes apart. */
typedef struct tg_positions {
    char *data;
    ptrdiff_t stride;
} tg_positions;

/* The transforms for one engine. `side` is the tile's. */
typedef struct tg_winograd {
    /* Of `count` vectors for each of nine taps, one tap's after another's. */
    void (*weights)(int32_t side, const char *taps, int64_t count, tg_positions to);

    /* Of one patch, whose pixels are at the given offsets and have at least a vector of values. */
    void (*input)(int32_t side, const char *patch, const ptrdiff_t *offsets, int64_t channels, tg_positions to);

    /* Back, of `count` tiles side by side, to `side` rows of sums for tg_gemm_finish. Each tile has `vectors` at each
     * position. Returns a bit for each tile that may have a sum that is not finite. */
    uint64_t (*output)(int32_t side, tg_positions from, int64_t count, int32_t vectors, const void *starts, char *rows);
} tg_winograd;

/* The side of the tile that would be fastest for a step, if it takes fewer cycles than `rival`; otherwise 0. */
int32_t tg_winograd_side(const tg_gemm_engine *engine, const tg_cpu_request *request, double rival);

tg_status tg_plan_winograd(const tg_gemm_engine *engine, const tg_cpu_request *request, int32_t side,
                           tg_cpu_kernel *kernel, tg_error *error);

#endif
