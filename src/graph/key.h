/* Keys for caches, written a field at a time so that they hold no padding. */
#ifndef TG_GRAPH_KEY_H
#define TG_GRAPH_KEY_H

#include "tensor/info.h"

/* To make one, set `allocator` alone. */
typedef struct tg_key {
    const tg_allocator *allocator;
    char *bytes;
    size_t size, capacity;
    bool failed; /* whether memory ran out on the way */
} tg_key;

static inline void tg_key_restart(tg_key *key)
{
    key->size = 0;
    key->failed = false;
}

void tg_key_add(tg_key *key, const void *bytes, size_t size);
/* A complete or an empty description. */
void tg_key_add_info(tg_key *key, const tg_tensor_info *info);
void tg_key_release(tg_key *key);

#define TG_KEY_ADD(key, object) tg_key_add(key, &(object), sizeof(object))

#endif
