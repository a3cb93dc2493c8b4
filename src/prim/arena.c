/* Blocks are placed from the largest to the smallest, each in the lowest gap among those that it lives beside. */
#include "prim/arena.h"

#include <stdlib.h>

#include "base/error.h"
#include "base/sizes.h"

/* A block with more neighbours than this goes on top of them all, which keeps the time close to linear. */
enum { MAX_NEIGHBOURS = 96 };

typedef struct entry {
    tg_arena_block *block;
    int64_t size;
    int32_t first, last;
    struct entry *next; /* among those placed with the same `first` */
} entry;

/* A node of a binary tree over time. Node 1 is the root, and the children of n are 2n and 2n + 1. */
typedef struct period {
    int64_t floor; /* the top of the blocks that are alive throughout */
    int64_t peak;  /* the top of those that are alive at any time in it */
    int32_t end;   /* one past the last time of any block that starts in it */
    entry *starts; /* of a leaf */
} period;

typedef struct neighbours {
    tg_span places[MAX_NEIGHBOURS]; /* by rising offset */
    int32_t count, visits;
} neighbours;

static int by_falling_size(const void *left, const void *right)
{
    const entry *a = left, *b = right;
    if (a->size != b->size)
        return a->size > b->size ? -1 : 1;
    return a->block < b->block ? -1 : 1;
}

static tg_span half(tg_span times, size_t side)
{
    const int64_t middle = (times.begin + times.end) / 2;
    return side ? (tg_span){middle, times.end} : (tg_span){times.begin, middle};
}

/* Returns false if there are too many. */
static bool find_neighbours(const period *tree, size_t node, tg_span times, const entry *item, neighbours *found)
{
    if (times.begin > item->last || tree[node].end <= item->first)
        return true;
    if (times.end - times.begin > 1)
        return find_neighbours(tree, 2 * node, half(times, 0), item, found) &&
               find_neighbours(tree, 2 * node + 1, half(times, 1), item, found);
    for (const entry *other = tree[node].starts; other; other = other->next) {
        if (found->visits++ == MAX_NEIGHBOURS)
            return false;
        if (other->last < item->first)
            continue;
        int32_t i = found->count++;
        for (; i > 0 && found->places[i - 1].begin > other->block->offset; i--)
            found->places[i] = found->places[i - 1];
        found->places[i] = (tg_span){other->block->offset, tg_saturating_add(other->block->offset, other->size)};
    }
    return true;
}

static bool misses(tg_span times, const entry *item)
{
    return times.begin > item->last || times.end <= item->first;
}

static bool spans(const entry *item, tg_span times)
{
    return item->first <= times.begin && times.end - 1 <= item->last;
}

static int64_t top_during(const period *tree, size_t node, tg_span times, const entry *item)
{
    if (misses(times, item))
        return 0;
    if (spans(item, times))
        return tree[node].peak;
    return tg_max(tree[node].floor, tg_max(top_during(tree, 2 * node, half(times, 0), item),
                                           top_during(tree, 2 * node + 1, half(times, 1), item)));
}

static void raise_top(period *tree, size_t node, tg_span times, const entry *item, int64_t top)
{
    if (misses(times, item))
        return;
    tree[node].peak = tg_max(tree[node].peak, top);
    if (spans(item, times)) {
        tree[node].floor = tg_max(tree[node].floor, top);
        return;
    }
    raise_top(tree, 2 * node, half(times, 0), item, top);
    raise_top(tree, 2 * node + 1, half(times, 1), item, top);
}

static void place(period *tree, size_t leaves, entry *item)
{
    const tg_span always = {0, (int64_t)leaves};
    neighbours found;
    found.count = found.visits = 0;
    int64_t offset = 0;
    if (!find_neighbours(tree, 1, always, item, &found))
        offset = top_during(tree, 1, always, item);
    else
        for (int32_t i = 0; i < found.count && found.places[i].begin - offset < item->size; i++)
            offset = tg_max(offset, found.places[i].end);
    item->block->offset = offset;

    raise_top(tree, 1, always, item, tg_saturating_add(offset, item->size));
    size_t node = leaves + (size_t)item->first;
    item->next = tree[node].starts;
    tree[node].starts = item;
    for (; node > 0; node /= 2)
        tree[node].end = (int32_t)tg_max(tree[node].end, item->last + 1);
}

static tg_status plan(tg_arena_block *blocks, size_t count, int64_t alignment, tg_region *scratch, int64_t *size,
                      tg_error *error)
{
    entry *entries = TG_NEW(scratch, entry, count);
    TG_ALLOCATED(entries);
    size_t used = 0, leaves = 1;
    for (size_t i = 0; i < count; i++) {
        blocks[i].offset = 0;
        if (blocks[i].size == 0)
            continue;
        const int32_t first = (int32_t)tg_max(blocks[i].first, 0);
        entries[used++] = (entry){.block = &blocks[i], .size = tg_round_up(blocks[i].size, alignment), .first = first};
        while (leaves <= (size_t)first)
            leaves *= 2;
    }
    period *tree = TG_NEW(scratch, period, 2 * leaves);
    TG_ALLOCATED(tree);

    qsort(entries, used, sizeof *entries, by_falling_size);
    for (entry *item = entries; item < entries + used; item++) {
        item->last = (int32_t)tg_clamp(item->block->last, item->first, (int64_t)leaves - 1);
        place(tree, leaves, item);
    }
    *size = tree[1].peak;
    TG_CHECK(*size < PTRDIFF_MAX, TG_OUT_OF_MEMORY,
             "the working memory of %" PRId64 " bytes is beyond the address space", *size);
    return TG_OK;
}

tg_status tg_arena_plan(tg_arena_block *blocks, size_t count, int64_t alignment, const tg_allocator *allocator,
                        int64_t *size, tg_error *error)
{
    tg_region scratch = {.allocator = allocator ? *allocator : (tg_allocator){0}};
    const tg_status status = plan(blocks, count, alignment, &scratch, size, error);
    tg_region_clear(&scratch);
    return status;
}
