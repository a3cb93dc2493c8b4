#include "prim/cache.h"

#include <string.h>

struct tg_cache_entry {
    struct tg_cache_entry *next;
    void *value;
    size_t hash, key_size;
    unsigned char key[];
};

uint64_t tg_hash(const void *bytes, size_t size)
{
    const uint64_t odd = UINT64_C(0x9e3779b97f4a7c15);
    uint64_t hash = size * odd;
    for (size_t done = 0; done < size; done += sizeof hash) {
        uint64_t word = 0;
        if (size - done >= sizeof word)
            memcpy(&word, (const char *)bytes + done, sizeof word);
        else
            memcpy(&word, (const char *)bytes + done, size - done);
        hash = (hash ^ word) * odd;
        hash ^= hash >> 32;
    }
    return hash;
}

static bool grow(tg_cache *cache)
{
    const size_t count = cache->bucket_count ? 4 * cache->bucket_count : 64;
    struct tg_cache_entry **buckets = TG_NEW(cache->region, struct tg_cache_entry *, count);
    if (!buckets)
        return false;
    for (size_t i = 0; i < cache->bucket_count; i++) {
        for (struct tg_cache_entry *entry = cache->buckets[i], *next; entry; entry = next) {
            next = entry->next;
            entry->next = buckets[entry->hash % count];
            buckets[entry->hash % count] = entry;
        }
    }
    cache->buckets = buckets;
    cache->bucket_count = count;
    return true;
}

static struct tg_cache_entry *find_entry(const tg_cache *cache, size_t hash, const void *key, size_t key_size)
{
    struct tg_cache_entry *entry = cache->bucket_count ? cache->buckets[hash % cache->bucket_count] : NULL;
    while (entry && (entry->hash != hash || entry->key_size != key_size || memcmp(entry->key, key, key_size) != 0))
        entry = entry->next;
    return entry;
}

void *tg_cache_find(const tg_cache *cache, const void *key, size_t key_size)
{
    const struct tg_cache_entry *entry = find_entry(cache, (size_t)tg_hash(key, key_size), key, key_size);
    return entry ? entry->value : NULL;
}

void **tg_cache_slot(tg_cache *cache, const void *key, size_t key_size)
{
    const size_t hash = (size_t)tg_hash(key, key_size);
    struct tg_cache_entry *entry = find_entry(cache, hash, key, key_size);
    if (entry)
        return &entry->value;

    if (cache->entry_count == cache->bucket_count && !grow(cache))
        return NULL;
    entry = tg_region_array(cache->region, 1, sizeof *entry + key_size);
    if (!entry)
        return NULL;
    struct tg_cache_entry **bucket = &cache->buckets[hash % cache->bucket_count];
    *entry = (struct tg_cache_entry){.next = *bucket, .hash = hash, .key_size = key_size};
    memcpy(entry->key, key, key_size);
    *bucket = entry;
    cache->entry_count++;
    return &entry->value;
}

void tg_cache_visit(const tg_cache *cache, void (*visit)(void *value, const void *argument), const void *argument)
{
    for (size_t i = 0; i < cache->bucket_count; i++)
        for (const struct tg_cache_entry *entry = cache->buckets[i]; entry; entry = entry->next)
            if (entry->value)
                visit(entry->value, argument);
}
