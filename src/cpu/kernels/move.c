/* The inner loops of a mover. */
#include "cpu/kernels/loops.h"
#include "cpu/mover.h"

enum { SIXTEENS = TG_VECTOR_BYTES / 16, MEMCPY_BYTES = 4096, BLOCK_BYTES = 8192, LONG_LINE = 16 };

/* Cells. */

/* Where the cells of a line are: by `offsets` in the source if that is set. */
typedef struct line {
    tg_move_axis axis;
    const int64_t *offsets;
} line;

/* Copies a cell as one piece, or as two that may overlap; for a `piece` of 0, as any number of vectors. */
TG_INLINE void copy_cell(char *to, const char *from, int64_t cell, int piece, bool twice)
{
    if (piece == 0) {
        TG_FOR_STEPS(i, cell, TG_VECTOR_BYTES)
        vb_store(to + i, vb_load(from + i));
        return;
    }
    memcpy(to, from, (size_t)piece);
    if (twice)
        memcpy(to + cell - piece, from + cell - piece, (size_t)piece);
}

TG_INLINE void copy_cells(char *to, const char *from, line l, int64_t cell, int piece, bool twice)
{
    for (int64_t i = 0; i < l.axis.size; i++)
        copy_cell(to + i * l.axis.to, from + (l.offsets ? l.offsets[i] : i * l.axis.from), cell, piece, twice);
}

TG_INLINE void copy_line(char *to, const char *from, line l, int64_t cell)
{
    if (cell >= MEMCPY_BYTES) {
        for (int64_t i = 0; i < l.axis.size; i++)
            memcpy(to + i * l.axis.to, from + (l.offsets ? l.offsets[i] : i * l.axis.from), (size_t)cell);
        return;
    }
    TG_UNROLL
    for (int shift = 0; shift <= __builtin_ctz(TG_VECTOR_BYTES); shift++) {
        if (cell == 1 << shift) {
            copy_cells(to, from, l, cell, 1 << shift, false);
            return;
        }
        if (cell < 2 << shift) {
            copy_cells(to, from, l, cell, 1 << shift, true);
            return;
        }
    }
    copy_cells(to, from, l, cell, 0, false);
}

__attribute__((nonnull)) void TG_PER_UNIT(tg_pick)(char *to, int64_t stride, const char *from, const int64_t *offsets,
                                                   int64_t count, int64_t cell)
{
    copy_line(to, from, (line){{count, stride, 0}, offsets}, cell);
}

/* For a cell of 1, 2, 4 or 8 bytes. */
static void fill(char *to, const char *from, int64_t cell, int64_t bytes)
{
    typedef uint64_t pairs __attribute__((vector_size(TG_VECTOR_BYTES)));
    uint64_t pattern = 0;
    TG_UNROLL
    for (int shift = 0; shift < 4; shift++) {
        if (cell == 1 << shift)
            memcpy(&pattern, from, 1U << shift);
        else if (cell < 1 << shift)
            pattern |= pattern << (4 << shift);
    }
    TG_FOR_STEPS(i, bytes, TG_VECTOR_BYTES)
    vb_store_up_to(to + i, (vb)((pairs){0} + pattern), bytes);
}

static void move_line(char *to, const char *from, tg_move_axis axis, int64_t cell)
{
    if (axis.to == cell && axis.from == 0 && cell <= 8 && (cell & (cell - 1)) == 0)
        fill(to, from, cell, axis.size * cell);
    else if (axis.to == cell && axis.from == cell)
        memcpy(to, from, (size_t)(axis.size * cell));
    else
        copy_line(to, from, (line){axis, NULL}, cell);
}

static void move_nest(char *to, const char *from, const tg_move_axis *axes, int32_t rank, int64_t cell)
{
    if (rank == 1) {
        move_line(to, from, *axes, cell);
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

/* Transposes. */

TG_INLINE vb zip(vb a, vb b, int cell, bool high)
{
    switch (cell) {
    case 1: return vb_zip(a, b, high);
    case 2: return (vb)vh_zip((vh)a, (vh)b, high);
    case 4: return (vb)vi_zip((vi)a, (vi)b, high);
    default: return (vb)vi_zip_pairs((vi)a, (vi)b, high);
    }
}

/* Transposes a square of cells in each 16 bytes of the vectors. The squares lie side by side in the destination if
 * `wide_stores`, and otherwise in the source. */
TG_INLINE void transpose_tile(char *to, int64_t to_stride, const char *from, int64_t from_stride, int cell,
                              bool wide_stores)
{
    const int side = 16 / cell;
    vb rows[16], zipped[16];
    TG_UNROLL
    for (int i = 0; i < side; i++) {
        const char *places[SIXTEENS];
        TG_UNROLL
        for (int j = 0; j < SIXTEENS; j++)
            places[j] = from + j * side * from_stride;
        rows[i] = wide_stores ? vb_load_sixteens(places) : vb_load(from);
        from += from_stride;
    }
    TG_UNROLL
    for (int round = 0; round < __builtin_ctz((unsigned)side); round++) {
        TG_UNROLL
        for (int i = 0; i < side; i++)
            zipped[i] = zip(rows[i / 2], rows[i / 2 + side / 2], cell, i % 2);
        TG_UNROLL
        for (int i = 0; i < side; i++)
            rows[i] = zipped[i];
    }
    TG_UNROLL
    for (int i = 0; i < side; i++, to += to_stride) {
        if (wide_stores)
            vb_store(to, rows[i]);
        else
            vb_store_sixteens(to, side * to_stride, rows[i]);
    }
}

/* `written` is contiguous in the destination, and `read` in the source. */
TG_INLINE void transpose_tiles(char *to, const char *from, tg_move_axis written, tg_move_axis read, int cell,
                               bool wide_stores)
{
    const int64_t width = (wide_stores ? TG_VECTOR_BYTES : 16) / cell;
    const int64_t height = (wide_stores ? 16 : TG_VECTOR_BYTES) / cell;
    const int64_t block = tg_min(tg_max(64, 256 / cell), written.size);
    for (int64_t next = 0; next < written.size; next += block) {
        const int64_t first = tg_min(next, written.size - width), count = tg_min(block, written.size - first);
        TG_FOR_STEPS(y, read.size, height)
        for (int64_t across = 0; across < count; across += width) {
            const int64_t x = first + tg_min(across, count - width);
            transpose_tile(to + y * read.to + x * cell, read.to, from + x * written.from + y * cell, written.from, cell,
                           wide_stores);
        }
    }
}

/* False if the region is smaller than a tile. */
static bool transpose(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    const int64_t cell = mover->cell;
    const tg_move_axis along = {count, mover->along.to, mover->along.from}, across = mover->across[0];
    const bool along_written = along.to == cell && across.from == cell;
    const tg_move_axis written = along_written ? along : across, read = along_written ? across : along;
    if (count * cell < 16 || tg_max(count, across.size) * cell < TG_VECTOR_BYTES)
        return false;
    TG_UNROLL
    for (int shift = 0; shift < 4; shift++) {
        if (cell != 1 << shift)
            continue;
        if (SIXTEENS == 1 || written.size * cell >= TG_VECTOR_BYTES)
            transpose_tiles(to, from, written, read, 1 << shift, true);
        else
            transpose_tiles(to, from, written, read, 1 << shift, false);
    }
    return true;
}

/* Shuffles. */

#ifdef TG_BYTE_PERMUTES
TG_BYTE_PERMUTES TG_INLINE void permute_tiles(const tg_mover *mover, char *to, const char *from, int64_t count,
                                              int sources)
{
    const tg_shuffle shuffle = mover->shuffle;
    const tg_move_axis along = mover->along;
    const tg_shuffle_source *end = shuffle.sources + (ptrdiff_t)shuffle.vector_count * sources;
    TG_FOR_STEPS(i, count, shuffle.period)
    for (const tg_shuffle_source *source = shuffle.sources; source < end; source += sources) {
        vb value = {0};
        for (int j = 0; j < sources; j++)
            value = vb_permute_where(vb_load(from + i * along.from + source[j].offset[0]), vb_load(source[j].index),
                                     j ? source[j].mask : UINT64_MAX, value);
        vb_store_where(to + i * along.to + source->to, source->stored, value);
    }
}

TG_BYTE_PERMUTES static void permute(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    switch (mover->shuffle.sources_per_vector) {
    case 1: permute_tiles(mover, to, from, count, 1); break;
    case 2: permute_tiles(mover, to, from, count, 2); break;
    default: permute_tiles(mover, to, from, count, mover->shuffle.sources_per_vector);
    }
}
#endif

#ifndef TG_NO_PICK
static void pick_tiles(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    const tg_shuffle shuffle = mover->shuffle;
    const tg_move_axis along = mover->along;
    const int sources = shuffle.sources_per_vector;
    const tg_shuffle_source *end = shuffle.sources + (ptrdiff_t)shuffle.vector_count * sources;
    TG_FOR_STEPS(i, count, shuffle.period)
    for (const tg_shuffle_source *source = shuffle.sources; source < end; source += sources) {
        vb value = {0};
        for (int j = 0; j < sources; j++) {
            const char *windows[SIXTEENS];
            TG_UNROLL
            for (int k = 0; k < SIXTEENS; k++)
                windows[k] = from + i * along.from + source[j].offset[k];
            value |= vb_pick(vb_load_sixteens(windows), vb_load(source[j].index));
        }
        vb_store(to + i * along.to + source->to, value);
    }
}
#endif

void TG_PER_UNIT(tg_move)(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    if (mover->method == TG_MOVE_TRANSPOSE && transpose(mover, to, from, count))
        return;
#ifndef TG_NO_PICK
    if (mover->method == TG_MOVE_SHUFFLE && count >= mover->shuffle.period) {
#ifdef TG_BYTE_PERMUTES
        if (has_byte_permutes()) {
            permute(mover, to, from, count);
            return;
        }
#endif
        pick_tiles(mover, to, from, count);
        return;
    }
#endif
    move_cells(mover, to, from, count);
}
