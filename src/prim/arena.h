/* Arena planning: blocks of memory that are never alive together share addresses. */
#ifndef TG_PRIM_ARENA_H
#define TG_PRIM_ARENA_H

#include "base/memory.h"

typedef struct tg_arena_block {
    int64_t size;        /* 0 needs no place */
    int32_t first, last; /* the times at which it is alive, both included */
    int64_t offset;      /* the result: a multiple of the alignment */
} tg_arena_block;

/* Places the blocks, in time that is close to linear in their number, and stores the arena's size in `size`. */
tg_status tg_arena_plan(tg_arena_block *blocks, size_t count, int64_t alignment, const tg_allocator *allocator,
                        int64_t *size, tg_error *error);

#endif
