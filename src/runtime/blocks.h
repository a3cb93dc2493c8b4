/* A session's memory for the tensors that outlive a program: outputs, variables, and what one segment hands the next.
 * Blocks go back to the pool rather than to the allocator, so a run that repeats an earlier one allocates nothing. */
#ifndef TG_RUNTIME_BLOCKS_H
#define TG_RUNTIME_BLOCKS_H

#include "base/error.h"
#include "tensor/info.h"

typedef struct tg_block {
    tg_tensor_info info; /* its per-channel arrays are in the block too */
    void *data;          /* dense, on a cache line */
    size_t references;
    int32_t size_class;
    struct tg_block *next; /* while it is free */
} tg_block;

/* To make one, set `allocator` alone. */
typedef struct tg_block_pool {
    const tg_allocator *allocator;
    tg_block *free[2 * 64]; /* by size: two classes for each power of two */
} tg_block_pool;

/* Each gives a block with one reference. */

/* Uninitialised. */
tg_status tg_block_new(tg_block_pool *pool, const tg_tensor_info *info, tg_block **block, tg_error *error);
/* With a copy of the dense `data`. */
tg_status tg_block_copy(tg_block_pool *pool, const tg_tensor_info *info, const void *data, tg_block **block,
                        tg_error *error);
/* Holds `count` pointers to other blocks, all NULL. */
tg_status tg_block_list(tg_block_pool *pool, size_t count, tg_block **block, tg_error *error);

/* Lets go of a list and of the blocks in it. */
void tg_block_release_list(tg_block_pool *pool, tg_block *list);
/* Returns the free blocks to the allocator. */
void tg_block_pool_clear(tg_block_pool *pool);

/* Points `place` at `block`, and lets go of what was there. Either may be NULL. */
static inline void tg_block_assign(tg_block_pool *pool, tg_block **place, tg_block *block)
{
    tg_block *old = *place;
    if (block)
        block->references++;
    *place = block;
    if (old && --old->references == 0) {
        old->next = pool->free[old->size_class];
        pool->free[old->size_class] = old;
    }
}

#endif
