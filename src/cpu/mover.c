#include "cpu/mover.h"

#include <stdlib.h>
#include <string.h>

enum {
    MAX_TILE_BYTES = 1024,
    MAX_SOURCES = 16,
    MIN_SHUFFLED_CELLS = 512, /* fewer are moved sooner than a table is made */
    NOWHERE = 128,
};

/* The offsets of each byte of a tile, by rising destination. */
typedef struct tile {
    const tg_cpu_unit *unit;
    tg_span records; /* what the tile may rewrite; empty if that is only its own bytes */
    int32_t count;
    int32_t to[MAX_TILE_BYTES], from[MAX_TILE_BYTES];
    int32_t from_end;
} tile;

int64_t tg_mover_step_bytes(const tg_mover *mover)
{
    int64_t bytes = mover->cell;
    for (int32_t i = 0; i < mover->across_count; i++)
        bytes *= mover->across[i].size;
    return bytes;
}

static int by_destination(const void *a, const void *b)
{
    const int64_t left = ((const tg_move_axis *)a)->to, right = ((const tg_move_axis *)b)->to;
    return (left > right) - (left < right);
}

/* False if the destinations do not rise, the offsets are too large, or the source is narrower than a window. */
static bool list_bytes(const tg_mover *mover, int64_t period, tile *bytes)
{
    tg_move_axis axes[TG_MOVER_MAX_ACROSS + 2] = {{mover->cell, 1, 1}, {period, mover->along.to, mover->along.from}};
    memcpy(axes + 2, mover->across, sizeof mover->across);
    qsort(axes + 1, (size_t)mover->across_count + 1, sizeof *axes, by_destination);

    int64_t from_begin = 0;
    bytes->count = bytes->from_end = 1;
    bytes->to[0] = bytes->from[0] = 0;
    for (const tg_move_axis *axis = axes; axis < axes + mover->across_count + 2; axis++) {
        const int32_t known = bytes->count;
        if (axis->size == 1)
            continue;
        if (axis->to <= bytes->to[known - 1] || tg_max(axis->to, llabs(axis->from)) * axis->size > INT32_MAX / 8)
            return false;
        for (; bytes->count < known * axis->size; bytes->count++) {
            bytes->to[bytes->count] = bytes->to[bytes->count - known] + (int32_t)axis->to;
            bytes->from[bytes->count] = bytes->from[bytes->count - known] + (int32_t)axis->from;
        }
        from_begin += tg_min(axis->from, 0) * (axis->size - 1);
        bytes->from_end += (int32_t)(tg_max(axis->from, 0) * (axis->size - 1));
    }
    return bytes->from_end - from_begin >= bytes->unit->window_bytes;
}

/* The bytes from `first` on that are stored before the offset `end`. */
static tg_span bytes_before(const tile *bytes, int64_t first, int32_t end)
{
    tg_span span = {first, first};
    while (span.end < bytes->count && bytes->to[span.end] < end)
        span.end++;
    return span;
}

/* The bytes of the stored vector that covers byte `first`, and its offset. Vectors tile the records if there are any,
 * which usually aligns them. At the end of those or of a run, a vector overlaps the one before. */
static tg_span next_vector(const tile *bytes, int64_t first, int32_t *to)
{
    const int32_t width = bytes->unit->vector_bytes;
    const tg_span records = bytes->records;
    if (records.end - records.begin >= width) {
        *to = (int32_t)tg_min(records.begin + (bytes->to[first] - records.begin) / width * width, records.end - width);
        return bytes_before(bytes, first, *to + width);
    }
    tg_span span = bytes_before(bytes, first, bytes->to[first] + width);
    if (span.end >= width && bytes->to[span.end - 1] - bytes->to[span.end - width] == width - 1)
        span.begin = span.end - width;
    *to = bytes->to[span.begin];
    return span;
}

/* Covers some bytes of a vector with windows, from the lowest up, and returns how many it takes. If `sources` is set,
 * it fills in that many. */
static int32_t cover(const tile *bytes, tg_span span, int32_t to, tg_shuffle_source *sources, int32_t source_count)
{
    const int32_t width = bytes->unit->window_bytes, window = (bytes->to[span.begin] - to) / width;
    int32_t count = 0, start = 0;
    for (int32_t covered = INT32_MIN; count <= MAX_SOURCES; count++, covered = start + width) {
        int32_t lowest = INT32_MAX;
        for (int64_t i = span.begin; i < span.end; i++)
            lowest = bytes->from[i] >= covered && bytes->from[i] < lowest ? bytes->from[i] : lowest;
        if (lowest == INT32_MAX)
            break;
        start = (int32_t)tg_min(lowest, bytes->from_end - width);
        for (int32_t i = count; i < source_count; i++)
            sources[i].offset[window] = start;
        for (int64_t i = span.begin; sources && i < span.end; i++) {
            if (bytes->from[i] < lowest || bytes->from[i] >= start + width)
                continue;
            sources[count].index[bytes->to[i] - to] = (uint8_t)(bytes->from[i] - start);
            sources[count].mask |= UINT64_C(1) << (bytes->to[i] - to);
            sources->stored |= sources[count].mask;
        }
    }
    return count;
}

/* Counts a tile's vectors and sources, or given `sources` fills them in. False if the unit cannot shuffle it. */
static bool tabulate(const tile *bytes, tg_shuffle *shuffle, tg_shuffle_source *sources)
{
    const tg_cpu_unit *unit = bytes->unit;
    const int32_t to_fill = sources ? shuffle->sources_per_vector : 0;
    shuffle->vector_count = 0;
    for (tg_span vector = {0, 0}; vector.end < bytes->count; shuffle->vector_count++) {
        int32_t to;
        vector = next_vector(bytes, vector.end, &to);
        shuffle->has_gaps |= vector.end - vector.begin < unit->vector_bytes;
        if (shuffle->has_gaps && !unit->masked_stores && bytes->records.end - bytes->records.begin < unit->vector_bytes)
            return false;
        tg_shuffle_source *own = sources ? sources + (ptrdiff_t)shuffle->vector_count * to_fill : NULL;
        for (int32_t i = 0; i < to_fill; i++) {
            own[i] = (tg_shuffle_source){.to = to};
            memset(own[i].index, NOWHERE, sizeof own[i].index);
            for (size_t window = 0; window < TG_COUNT(own[i].offset); window++)
                own[i].offset[window] = bytes->from_end - unit->window_bytes; /* for one that lies in a gap */
        }
        for (tg_span window = {0, vector.begin}; window.end < vector.end;) {
            const int64_t reach = tg_round_up(bytes->to[window.end] - to + 1, unit->window_bytes);
            window = bytes_before(bytes, window.end, to + (int32_t)reach);
            const int32_t count = cover(bytes, window, to, own, to_fill);
            if (count > MAX_SOURCES)
                return false;
            shuffle->sources_per_vector = (int32_t)tg_max(shuffle->sources_per_vector, count);
        }
    }
    return true;
}

/* The shortest period whose runs of cells fill vectors with little overlap, or else the longest that fits. */
static int64_t period_of(const tg_mover *mover, const tg_cpu_unit *unit)
{
    const int64_t longest = tg_min(mover->along.size, MAX_TILE_BYTES / tg_mover_step_bytes(mover));
    int64_t period = 1;
    for (; 2 * period <= longest; period *= 2) {
        const int64_t run = period * llabs(mover->along.to);
        if (tg_round_up(run, unit->vector_bytes) * 7 <= run * 8 &&
            period * llabs(mover->along.from) >= unit->window_bytes)
            break;
        if (period == unit->vector_bytes)
            break;
    }
    return tg_min(period, longest);
}

static tg_status plan_shuffle(tg_mover *mover, const tg_cpu_unit *unit, tg_region *region, tg_error *error)
{
    tg_shuffle shuffle = {.period = period_of(mover, unit)};
    tile bytes;
    bytes.unit = unit;
    const bool sparse = mover->owns_records && tg_mover_step_bytes(mover) < mover->along.to;
    bytes.records = sparse ? (tg_span){-mover->lead, shuffle.period * mover->along.to - mover->lead} : (tg_span){0};
    if (!shuffle.period || !list_bytes(mover, shuffle.period, &bytes) || !tabulate(&bytes, &shuffle, NULL))
        return TG_OK;

    /* Three loads cost about as much as two stores of a cell, which takes two unless it is whole or may overrun. */
    const int64_t source_count = (int64_t)shuffle.vector_count * shuffle.sources_per_vector;
    const bool one_piece = (mover->cell & (mover->cell - 1)) == 0 || mover->along.to == mover->cell;
    const int64_t stores = bytes.count / mover->cell * (one_piece ? 1 : 2);
    if (2 * (source_count * (unit->vector_bytes / unit->window_bytes) + shuffle.vector_count) >= 3 * stores)
        return TG_OK;
    tg_shuffle_source *sources = tg_region_data(region, (size_t)source_count * sizeof *sources);
    TG_ALLOCATED(sources);
    tabulate(&bytes, &shuffle, sources);
    shuffle.sources = sources;
    mover->shuffle = shuffle;
    mover->method = TG_MOVE_SHUFFLE;
    return TG_OK;
}

static bool is_transpose(const tg_mover *mover, const tg_cpu_unit *unit)
{
    const int64_t cell = mover->cell;
    const tg_move_axis a = mover->along, b = mover->across[0];
    const bool has_tiles = cell == 3 ? unit->window_bytes > 0 : cell <= 8 && (cell & (cell - 1)) == 0;
    return mover->across_count == 1 && has_tiles &&
           ((a.to == cell && b.from == cell) || (a.from == cell && b.to == cell)) &&
           tg_min(a.size, b.size) * cell >= 16 && tg_max(a.size, b.size) * cell >= unit->vector_bytes;
}

static bool is_long_fill(const tg_move_axis *axis, int64_t cell)
{
    return axis->from == 0 && axis->to == cell && axis->size * cell >= 32 && cell <= 8 && (cell & (cell - 1)) == 0;
}

tg_status tg_mover_plan(tg_mover *mover, const tg_cpu_unit *unit, int64_t total, tg_region *region, tg_error *error)
{
    mover->method = is_transpose(mover, unit) ? TG_MOVE_TRANSPOSE : TG_MOVE_CELLS;
    const tg_move_axis *inner = mover->across_count ? &mover->across[mover->across_count - 1] : &mover->along;
    if (mover->method == TG_MOVE_TRANSPOSE || is_long_fill(inner, mover->cell) || mover->cell >= unit->window_bytes ||
        total * tg_mover_step_bytes(mover) < MIN_SHUFFLED_CELLS * mover->cell)
        return TG_OK;
    return plan_shuffle(mover, unit, region, error);
}
