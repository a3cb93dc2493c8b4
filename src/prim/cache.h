/* What has been derived from constants, such as packed weights, by keys that are plain bytes. It has no lock. */
#ifndef TG_PRIM_CACHE_H
#define TG_PRIM_CACHE_H

#include "base/memory.h"

/* To make one, set `region` alone. Keys are copied there, and values should live there. */
typedef struct tg_cache {
    tg_region *region;
    struct tg_cache_entry **buckets;
    size_t bucket_count, entry_count;
    int64_t room; /* for its users to count down: the bytes of values that it should still take */
} tg_cache;

/* The place of a key's value, which is NULL until the caller sets it. Returns NULL when memory runs out. */
void **tg_cache_slot(tg_cache *cache, const void *key, size_t key_size);
/* A key's value, or NULL. It adds nothing. */
void *tg_cache_find(const tg_cache *cache, const void *key, size_t key_size);

/* Calls `visit` on each value that is set. */
void tg_cache_visit(const tg_cache *cache, void (*visit)(void *value, const void *argument), const void *argument);

/* Spreads keys evenly. It is no defence against chosen collisions. */
uint64_t tg_hash(const void *bytes, size_t size);

#endif
