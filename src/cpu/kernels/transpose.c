/* The inner loops that move cells by square tiles. Of the two axes, `written` is contiguous in the destination and
 * `read` in the source. */
#include "cpu/kernels/loops.h"
#include "cpu/mover.h"

enum { SIXTEENS = TG_VECTOR_BYTES / 16 };

/* Rows that are a multiple of this apart crowd into a few sets of the cache. */
enum { CROWDED_STRIDE = 1024, CACHE_WAYS = 8, STAGE_BYTES = 12288 };

typedef struct region {
    char *to;
    const char *from;
    tg_move_axis written, read;
} region;

TG_INLINE vb zip(vb a, vb b, int cell, bool high)
{
    switch (cell) {
    case 1: return vb_zip(a, b, high);
    case 2: return (vb)vh_zip((vh)a, (vh)b, high);
    case 8: return (vb)vi_zip_pairs((vi)a, (vi)b, high);
    default: return (vb)vi_zip((vi)a, (vi)b, high);
    }
}

/* Spreads four cells of three bytes over each 16, or draws them together again. */
TG_INLINE vb respace_triples(vb cells, bool spread)
{
#ifdef TG_NO_PICK
    (void)spread;
    return cells;
#else
    static const char orders[2][16] = {{0, 1, 2, 4, 5, 6, 8, 9, 10, 12, 13, 14},
                                       {0, 1, 2, 0, 3, 4, 5, 0, 6, 7, 8, 0, 9, 10, 11}};
    const char *order = orders[spread];
    return vb_pick(cells, vb_load_sixteens((const char *[]){order, order, order, order}));
#endif
}

/* The cells along each side of a square. */
TG_INLINE int side_of(int cell)
{
    return cell == 3 ? 4 : 16 / cell;
}

/* Transposes a square in each 16 bytes of the vectors. The squares lie side by side in the destination if
 * `wide_stores`, and otherwise in the source. With cells of three bytes it touches four bytes more in each row. */
TG_INLINE void transpose_tile(char *to, int64_t to_stride, const char *from, int64_t from_stride, int cell,
                              bool wide_stores)
{
    const int side = side_of(cell);
    vb rows[16], zipped[16];
    TG_UNROLL
    for (int i = 0; i < side; i++) {
        const char *places[SIXTEENS];
        TG_UNROLL
        for (int j = 0; j < SIXTEENS; j++)
            places[j] = from + j * side * from_stride;
        rows[i] = wide_stores ? vb_load_sixteens(places) : vb_load(from);
        rows[i] = cell == 3 ? respace_triples(rows[i], true) : rows[i];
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
        if (cell == 3)
            vb_store_sixteens(to, 12, respace_triples(rows[i], false));
        else if (wide_stores)
            vb_store(to, rows[i]);
        else
            vb_store_sixteens(to, side * to_stride, rows[i]);
    }
}

/* Each row of the destination is written from left to right. */
TG_INLINE void transpose_tiles(region r, int cell, bool wide_stores)
{
    const int64_t width = side_of(cell) * (wide_stores ? SIXTEENS : 1);
    const int64_t height = side_of(cell) * (wide_stores ? 1 : SIXTEENS);
    const int64_t block = cell == 3 ? 128 : tg_max(64, 256 / cell);
    for (int64_t next = 0; next < r.written.size; next += block) {
        const int64_t first = tg_min(next, r.written.size - width), count = tg_min(block, r.written.size - first);
        TG_FOR_STEPS(y, r.read.size, height)
        for (int64_t across = 0; across < count; across += width) {
            const int64_t x = first + tg_min(across, count - width);
            transpose_tile(r.to + y * r.read.to + x * cell, r.read.to, r.from + x * r.written.from + y * cell,
                           r.written.from, cell, wide_stores);
        }
    }
}

TG_INLINE void transpose_cells(const region *r, int cell)
{
    if (SIXTEENS == 1 || r->written.size * cell >= TG_VECTOR_BYTES)
        transpose_tiles(*r, cell, true);
    else
        transpose_tiles(*r, cell, false);
}

static void transpose_region(const region *r, int64_t cell)
{
    switch (cell) {
    case 1: transpose_cells(r, 1); break;
    case 2: transpose_cells(r, 2); break;
    case 4: transpose_cells(r, 4); break;
    default: transpose_cells(r, 8);
    }
}

static void move_plainly(char *to, const char *from, int64_t cell, tg_move_axis along, tg_move_axis across)
{
    const tg_mover mover = {.cell = cell, .along = along, .across_count = 1, .across = {across}};
    TG_PER_UNIT(tg_move)(&mover, to, from, along.size);
}

/* The tiles stop two cells short on both axes, which leaves room for their excess. */
static bool transpose_triples(region r)
{
    if (r.written.size < 4 * SIXTEENS + 2 || r.read.size < 4 + 2)
        return false;
    region inner = r;
    inner.written.size -= 2;
    inner.read.size -= 2;
    transpose_tiles(inner, 3, true);
    move_plainly(r.to + inner.written.size * 3, r.from + inner.written.size * r.written.from, 3, inner.read,
                 (tg_move_axis){2, 3, r.written.from});
    move_plainly(r.to + inner.read.size * r.read.to, r.from + inner.read.size * 3, 3, (tg_move_axis){2, r.read.to, 3},
                 r.written);
    return true;
}

static void copy_rows(char *to, const char *from, int64_t bytes, tg_move_axis rows)
{
    TG_PER_UNIT(tg_move)(&(tg_mover){.cell = bytes, .along = rows}, to, from, rows.size);
}

/* Tiles touch only part of a line at a time, and crowded lines leave the cache before the rest is wanted. So those go
 * through a stage, whole lines at a time. Both sides are at least a vector long. */
static void transpose_staged(const region *r, int64_t cell, bool stages_source, bool stages_destination)
{
    _Alignas(TG_WIDEST_VECTOR) char source[STAGE_BYTES], destination[STAGE_BYTES];
    const int64_t full_height = !stages_source ? 16 : cell <= 2 ? 64 : 192 / cell;
    const int64_t full_width = tg_min(STAGE_BYTES / (full_height * cell), 256);
    const int64_t width = tg_min(r->written.size, full_width), height = tg_min(r->read.size, full_height);
    for (int64_t next = 0; next < r->written.size; next += width) {
        const int64_t x = tg_min(next, r->written.size - width);
        TG_FOR_STEPS(y, r->read.size, height)
        {
            char *to = r->to + y * r->read.to + x * cell;
            region part = {to, r->from + x * r->written.from + y * cell, r->written, r->read};
            part.written.size = width;
            part.read.size = height;
            if (stages_source) {
                part.written.from = full_height * cell;
                copy_rows(source, part.from, height * cell, (tg_move_axis){width, part.written.from, r->written.from});
                part.from = source;
            }
            if (stages_destination) {
                part.to = destination;
                part.read.to = full_width * cell;
            }
            transpose_region(&part, cell);
            if (stages_destination)
                copy_rows(to, destination, width * cell, (tg_move_axis){height, r->read.to, part.read.to});
        }
    }
}

bool TG_PER_UNIT(tg_transpose)(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    const int64_t cell = mover->cell;
    const tg_move_axis along = {count, mover->along.to, mover->along.from}, across = mover->across[0];
    const bool along_written = along.to == cell && across.from == cell;
    const region r = {to, from, along_written ? along : across, along_written ? across : along};
    if (cell == 3)
        return transpose_triples(r);
    if (count * cell < 16 || tg_max(count, across.size) * cell < TG_VECTOR_BYTES)
        return false;

    const bool crowded_source = r.written.from % CROWDED_STRIDE == 0 && r.written.size > CACHE_WAYS;
    const bool crowded_destination =
        r.read.to % CROWDED_STRIDE == 0 && side_of((int)cell) > CACHE_WAYS && TG_VECTOR_BYTES < TG_WIDEST_VECTOR;
    if ((crowded_source || crowded_destination) && tg_min(count, across.size) * cell >= TG_VECTOR_BYTES)
        transpose_staged(&r, cell, crowded_source, crowded_destination);
    else
        transpose_region(&r, cell);
    return true;
}
