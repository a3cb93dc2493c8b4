/* The inner loops that move bytes by a table. They take a block of tiles at a time, and store the same vector of each
 * tile before they go on to the next, so that its part of the table stays in registers. */
#include "cpu/kernels/loops.h"
#include "cpu/mover.h"

enum { BLOCK_VECTORS = 96, FEWEST_TILES = 8, HELD_SOURCES = 3 };

/* Some tiles, with the distances between them. Where `last` has a size of 1, one more overlaps them, that far from the
 * first. */
typedef struct block {
    char *to;
    const char *from;
    tg_move_axis tiles, last;
} block;

/* Runs the statement that follows with `to` and `from` at each tile. */
#define FOR_TILES(b, offset)                                                                           \
    for (tg_move_axis run = {(b).tiles.size, 0, 0}; run.size > 0; run = (b).last, (b).last.size = 0)   \
        for (char *to = (b).to + (offset) + run.to, *from = (char *)(b).from + run.from; run.size > 0; \
             run.size--, to += (b).tiles.to, from += (b).tiles.from)

typedef void block_function(const tg_shuffle *shuffle, const block *b);

#ifdef TG_BYTE_PERMUTES
/* The first `held` of a vector's `count` sources are kept in registers. */
TG_BYTE_PERMUTES TG_INLINE void permute_vector(const tg_shuffle_source *sources, int count, int held, block b)
{
    vb index[HELD_SOURCES];
    vmask mask[HELD_SOURCES];
    int64_t offset[HELD_SOURCES];
    TG_UNROLL
    for (int j = 0; j < held; j++) {
        index[j] = vb_load(sources[j].index);
        mask[j] = j ? sources[j].mask : UINT64_MAX;
        offset[j] = sources[j].offset[0];
    }
    const vmask stored = sources->stored;
    FOR_TILES(b, sources->to)
    {
        vb value = {0};
        TG_UNROLL
        for (int j = 0; j < held; j++)
            value = vb_permute_where(vb_load(from + offset[j]), index[j], mask[j], value);
        for (const tg_shuffle_source *more = sources + held; more < sources + count; more++)
            value = vb_permute_where(vb_load(from + more->offset[0]), vb_load(more->index), more->mask, value);
        vb_store_where(to, stored, value);
    }
}

TG_BYTE_PERMUTES static void permute_block(const tg_shuffle *shuffle, const block *b)
{
    const int count = shuffle->sources_per_vector;
    const tg_shuffle_source *sources = shuffle->sources;
    for (int32_t left = shuffle->vector_count; left > 0; left--, sources += count) {
        switch (count) {
        case 1: permute_vector(sources, 1, 1, *b); break;
        case 2: permute_vector(sources, 2, 2, *b); break;
        default: permute_vector(sources, count, HELD_SOURCES, *b);
        }
    }
}
#endif

#ifndef TG_NO_PICK
enum { SIXTEENS = TG_VECTOR_BYTES / 16 };

TG_INLINE vb pick_from(const char *from, const int32_t *offsets, vb index)
{
    const char *windows[SIXTEENS];
    TG_UNROLL
    for (int k = 0; k < SIXTEENS; k++)
        windows[k] = from + offsets[k];
    return vb_pick(vb_load_sixteens(windows), index);
}

/* The bytes of a stored vector that no source supplies. */
TG_INLINE vb gaps_of(const tg_shuffle_source *sources, int count)
{
    vb nowhere = vb_load(sources->index);
    for (int j = 1; j < count; j++)
        nowhere &= vb_load(sources[j].index);
    return (vb)(nowhere >= 128);
}

TG_INLINE void pick_vector(const tg_shuffle_source *sources, int count, int held, bool has_gaps, block b)
{
    vb index[HELD_SOURCES];
    int32_t offsets[HELD_SOURCES][SIXTEENS];
    TG_UNROLL
    for (int j = 0; j < held; j++) {
        index[j] = vb_load(sources[j].index);
        TG_UNROLL
        for (int k = 0; k < SIXTEENS; k++)
            offsets[j][k] = sources[j].offset[k];
    }
    const vb gaps = gaps_of(sources, count);
    FOR_TILES(b, sources->to)
    {
        vb value = has_gaps ? vb_load(to) & gaps : (vb){0};
        TG_UNROLL
        for (int j = 0; j < held; j++)
            value |= pick_from(from, offsets[j], index[j]);
        for (const tg_shuffle_source *more = sources + held; more < sources + count; more++)
            value |= pick_from(from, more->offset, vb_load(more->index));
        vb_store(to, value);
    }
}

TG_INLINE void pick_vectors(const tg_shuffle *shuffle, int count, int held, bool has_gaps, const block *b)
{
    const tg_shuffle_source *sources = shuffle->sources;
    for (int32_t left = shuffle->vector_count; left > 0; left--, sources += count)
        pick_vector(sources, count, held, has_gaps, *b);
}

static void pick_block(const tg_shuffle *shuffle, const block *b)
{
    const int count = shuffle->sources_per_vector;
    switch (shuffle->has_gaps ? -count : count) {
    case 1: pick_vectors(shuffle, 1, 1, false, b); break;
    case 2: pick_vectors(shuffle, 2, 2, false, b); break;
    case 3: pick_vectors(shuffle, 3, 3, false, b); break;
    case -1: pick_vectors(shuffle, 1, 1, true, b); break;
    default: pick_vectors(shuffle, count, 2, shuffle->has_gaps, b);
    }
}
#endif

static block_function *best_function(void)
{
#ifdef TG_BYTE_PERMUTES
    if (has_byte_permutes())
        return permute_block;
#endif
#ifdef TG_NO_PICK
    return NULL;
#else
    return pick_block;
#endif
}

bool TG_PER_UNIT(tg_shuffle_tiles)(const tg_mover *mover, char *to, const char *from, int64_t count)
{
    const tg_shuffle *shuffle = &mover->shuffle;
    const tg_move_axis along = mover->along;
    const int64_t period = shuffle->period, shift = __builtin_ctzll((uint64_t)period), tiles = count >> shift;
    block_function *const run = best_function();
    if (!run || tiles == 0)
        return false;

    const int64_t most = tg_max(BLOCK_VECTORS / shuffle->vector_count, FEWEST_TILES);
    block b = {to, from, {0, along.to * period, along.from * period}, {0}};
    for (int64_t left = tiles; left > 0; left -= b.tiles.size) {
        b.tiles.size = left < 2 * most ? left : most;
        const int64_t last = (b.tiles.size - 1) * period + (count & (period - 1));
        b.last = (tg_move_axis){b.tiles.size == left && count > tiles * period, last * along.to, last * along.from};
        run(shuffle, &b);
        b.to += b.tiles.size * b.tiles.to;
        b.from += b.tiles.size * b.tiles.from;
    }
    return true;
}
