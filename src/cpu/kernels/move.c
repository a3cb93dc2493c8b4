/* A mover's choice of inner loop, and the loops that move one cell at a time. */
#include <stdlib.h>

#include "cpu/kernels/loops.h"
#include "cpu/mover.h"

/* Below this size, the C library copies with an instruction that some CPUs run 20 times slower at some alignments. */
enum { MEMCPY_BYTES = 4 << 20 };
enum { LONG_RUN = 1024, BLOCK_BYTES = 8192, LONG_LINE = 16 };

/* Cells. */

/* Where the cells of a line are: by `offsets` in the source if that is set. */
typedef struct line {
    tg_move_axis axis;
    const int64_t *offsets;
} line;

TG_INLINE const char *source_of(const char *from, line l, int64_t i)
{
    return from + (l.offsets ? l.offsets[i] : i * l.axis.from);
}

/* For a cell of one to two pieces. Those overlap, unless `piece` is all that it needs. */
TG_INLINE void copy_pieces(char *to, const char *from, line l, int64_t cell, size_t piece)
{
    if (cell == (int64_t)piece) {
        _Pragma("GCC unroll 2") for (int64_t i = 0; i < l.axis.size; i++)
            memcpy(to + i * l.axis.to, source_of(from, l, i), piece);
        return;
    }
    for (int64_t i = 0; i < l.axis.size; i++, to += l.axis.to) {
        const char *source = source_of(from, l, i);
        memcpy(to, source, piece);
        memcpy(to + cell - piece, source + cell - piece, piece);
    }
}

/* For at least a vector's bytes. */
TG_INLINE void copy_vectors(char *to, const char *from, int64_t bytes)
{
    const int64_t last = bytes - TG_VECTOR_BYTES;
    for (int64_t at = 0; at < last; at += TG_VECTOR_BYTES)
        vb_store(to + at, vb_load(from + at));
    vb_store(to + last, vb_load(from + last));
}

void TG_PER_UNIT(tg_copy_run)(char *to, const char *from, int64_t bytes)
{
    if (bytes < LONG_RUN || bytes >= MEMCPY_BYTES) {
        memcpy(to, from, (size_t)bytes);
        return;
    }
    vb_store(to, vb_load(from));
    int64_t at = (int64_t)(-(uintptr_t)to % TG_VECTOR_BYTES);
    for (; at + 5 * TG_VECTOR_BYTES <= bytes; at += 4 * TG_VECTOR_BYTES) {
        vb four[4];
        TG_UNROLL
        for (int i = 0; i < 4; i++)
            four[i] = vb_load(from + at + i * TG_VECTOR_BYTES);
        TG_UNROLL
        for (int i = 0; i < 4; i++)
            vb_store(to + at + i * TG_VECTOR_BYTES, four[i]);
    }
    copy_vectors(to + at, from + at, bytes - at);
}

TG_INLINE void copy_long_cells(char *to, const char *from, line l, int64_t cell)
{
    for (int64_t i = 0; i < l.axis.size; i++, to += l.axis.to) {
        if (cell >= LONG_RUN)
            TG_PER_UNIT(tg_copy_run)(to, source_of(from, l, i), cell);
        else
            copy_vectors(to, source_of(from, l, i), cell);
    }
}

TG_INLINE void copy_line(char *to, const char *from, line l, int64_t cell)
{
    if (cell > 2 * TG_VECTOR_BYTES)
        copy_long_cells(to, from, l, cell);
    else if (cell >= TG_VECTOR_BYTES)
        copy_pieces(to, from, l, cell, TG_VECTOR_BYTES);
    else if (TG_VECTOR_BYTES > 32 && cell >= 32)
        copy_pieces(to, from, l, cell, 32);
    else if (TG_VECTOR_BYTES > 16 && cell >= 16)
        copy_pieces(to, from, l, cell, 16);
    else if (cell >= 8)
        copy_pieces(to, from, l, cell, 8);
    else if (cell >= 4)
        copy_pieces(to, from, l, cell, 4);
    else if (cell >= 2)
        copy_pieces(to, from, l, cell, 2);
    else
        copy_pieces(to, from, l, 1, 1);
}

__attribute__((nonnull)) void TG_PER_UNIT(tg_pick)(char *to, int64_t stride, const char *from, const int64_t *offsets,
                                                   int64_t count, int64_t cell)
{
    copy_line(to, from, (line){{count, stride, 0}, offsets}, cell);
}

static void copy_cells(char *to, const char *from, const tg_move_axis *axis, int64_t cell)
{
    copy_line(to, from, (line){*axis, NULL}, cell);
}

/* Where cells are stored side by side, each can move as one wider piece, whose excess the next one overwrites. The
 * two at the ends cannot, since nothing may be touched beyond them. */
static void copy_adjacent_cells(char *to, const char *from, const tg_move_axis *axis, int64_t cell)
{
    const tg_move_axis inner = {axis->size - 2, cell, axis->from};
    memcpy(to, from, (size_t)cell);
    copy_cells(to + cell, from + axis->from, &inner, INT64_C(1) << (64 - __builtin_clzll((uint64_t)cell)));
    memcpy(to + (axis->size - 1) * cell, from + (axis->size - 1) * axis->from, (size_t)cell);
}

static bool is_fill(const tg_move_axis *axis, int64_t cell)
{
    return axis->to == cell && axis->from == 0 && cell <= 8 && (cell & (cell - 1)) == 0;
}

/* For a cell of 1, 2, 4 or 8 bytes. */
static void fill(char *to, const char *from, int64_t cell, int64_t bytes)
{
    typedef uint64_t pairs __attribute__((vector_size(TG_VECTOR_BYTES)));
    const uint64_t ones = cell == 1 ? 0x0101010101010101 : cell == 2 ? 0x0001000100010001 : cell == 4 ? 0x100000001 : 1;
    const vb pattern = (vb)((pairs){0} + ((pairs)vb_load_part(from, cell))[0] * ones);
    if (bytes < TG_VECTOR_BYTES) {
        vb_store_part(to, pattern, bytes);
        return;
    }
    TG_FOR_STEPS(i, bytes, TG_VECTOR_BYTES)
    vb_store(to + i, pattern);
}

static void move_line(char *to, const char *from, const tg_move_axis *axis, int64_t cell)
{
    const bool adjacent = axis->to == cell, whole = (cell & (cell - 1)) == 0;
    if (is_fill(axis, cell))
        fill(to, from, cell, axis->size * cell);
    else if (adjacent && axis->from == cell)
        TG_PER_UNIT(tg_copy_run)(to, from, axis->size * cell);
    else if (adjacent && !whole && cell < TG_VECTOR_BYTES && llabs(axis->from) >= cell && axis->size >= LONG_LINE)
        copy_adjacent_cells(to, from, axis, cell);
    else
        copy_cells(to, from, axis, cell);
}

static void move_nest(char *to, const char *from, const tg_move_axis *axes, int32_t rank, int64_t cell)
{
    if (rank == 1) {
        move_line(to, from, axes, cell);
        return;
    }
    for (int64_t i = 0; i < axes->size; i++)
        move_nest(to + i * axes->to, from + i * axes->from, axes + 1, rank - 1, cell);
}

static void move_cells(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    const int32_t rank = mover->across_count;
    tg_move_axis axes[TG_MOVER_MAX_ACROSS + 2] = {{count, mover->along.to, mover->along.from}};
    memcpy(axes + 1, mover->across, sizeof mover->across);
    if (rank == 1 && is_fill(&axes[1], mover->cell) && axes->from == 0 && axes[1].size * mover->cell < LONG_RUN) {
        char run[LONG_RUN];
        fill(run, from, mover->cell, axes[1].size * mover->cell);
        copy_cells(to, run, axes, axes[1].size * mover->cell);
        return;
    }
    if (rank == 0 || axes[rank].size >= tg_min(count, LONG_LINE)) {
        move_nest(to, from, axes, rank + 1, mover->cell);
        return;
    }
    /* Lines go along instead, in blocks that stay in the cache while they are crossed. */
    const int64_t block = tg_divide_up(BLOCK_BYTES, tg_mover_step_bytes(mover));
    for (int64_t i = 0; i < count; i += block) {
        axes[rank + 1] = (tg_move_axis){tg_min(block, count - i), axes->to, axes->from};
        move_nest(to + i * axes->to, from + i * axes->from, axes + 1, rank + 1, mover->cell);
    }
}

void TG_PER_UNIT(tg_move)(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    if (mover->method == TG_MOVE_TRANSPOSE && TG_PER_UNIT(tg_transpose)(mover, to, from, count))
        return;
    if (mover->method == TG_MOVE_SHUFFLE && TG_PER_UNIT(tg_shuffle_tiles)(mover, to, from, count))
        return;
    move_cells(mover, to, from, count);
}
