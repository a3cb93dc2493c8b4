/* The largest of windows of 2 x 2 or 3 x 3, which are too small to repay the loops of a fold. A tap that is missing
 * repeats its neighbour, so the edges and smaller windows need no code of their own. */
#include "cpu/fold.h"
#include "cpu/kernels/loops.h"

typedef struct variant {
    int side;
    bool bytes;
} variant;

typedef struct constants {
    vb flip_in, flip_out, low, high;
} constants;

TG_INLINE vb larger(variant v, vb a, vb b)
{
    return v.bytes ? vb_max(a, b) : (vb)vf_max((vf)a, (vf)b);
}

/* It reads `partial` bytes of each tap, or for 0 a whole vector. */
TG_INLINE vb largest(variant v, const constants *k, const char *const rows[3], const int64_t columns[3], int64_t at,
                     int64_t partial)
{
    vb result = {0};
    TG_UNROLL
    for (int tap = 0; tap < v.side * v.side; tap++) {
        const char *from = rows[tap / v.side] + columns[tap % v.side] + at;
        vb value = partial ? vb_load_rest(from, partial) : vb_load(from);
        value = v.bytes ? value ^ k->flip_in : value;
        result = tap ? larger(v, result, value) : value;
    }
    if (v.bytes)
        return vb_min(vb_max(result, k->low), k->high) ^ k->flip_out;
    return (vb)vf_clamp((vf)result, (vf)k->low, (vf)k->high);
}

TG_INLINE void pool_row(tg_max_row row, variant v, char *to)
{
    const constants k = {vb_splat(row.bytes.flip[0]), vb_splat(row.bytes.flip[2]),
                         v.bytes ? vb_splat(row.bytes.low) : (vb)vf_splat(row.bounds.min),
                         v.bytes ? vb_splat(row.bytes.high) : (vb)vf_splat(row.bounds.max)};
    const int64_t last_at = row.pixel_bytes - TG_VECTOR_BYTES;
    /* A narrow pixel is read, and stored, along with its neighbours where there are enough of those. */
    const int64_t last_whole = row.last_column + last_at;
    const int64_t whole_stores = row.to_stride == row.pixel_bytes ? row.count + (last_at + 1) / row.to_stride - 1 : 0;
    for (int64_t x = 0, first = row.first_column; x < row.count; x++, first += row.step, to += row.to_stride) {
        const int64_t columns[3] = {tg_max(first, 0), tg_min(tg_max(first + row.taps[0], 0), row.last_column),
                                    tg_min(first + row.taps[1], row.last_column)};
        if (last_at >= 0) {
            for (int64_t at = 0; at < last_at; at += TG_VECTOR_BYTES)
                vb_store(to + at, largest(v, &k, row.rows, columns, at, 0));
            vb_store(to + last_at, largest(v, &k, row.rows, columns, last_at, 0));
        } else if (columns[v.side - 1] > last_whole) {
            vb_store_rest(to, largest(v, &k, row.rows, columns, 0, row.pixel_bytes), row.pixel_bytes);
        } else if (x < whole_stores) {
            vb_store(to, largest(v, &k, row.rows, columns, 0, 0));
        } else {
            vb_store_rest(to, largest(v, &k, row.rows, columns, 0, 0), row.pixel_bytes);
        }
    }
}

void TG_PER_UNIT(tg_max_of_small_windows)(const tg_max_row *row, char *to)
{
    if (row->of_bytes && row->side == 2)
        pool_row(*row, (variant){2, true}, to);
    else if (row->of_bytes)
        pool_row(*row, (variant){3, true}, to);
    else if (row->side == 2)
        pool_row(*row, (variant){2, false}, to);
    else
        pool_row(*row, (variant){3, false}, to);
}
