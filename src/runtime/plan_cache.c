#include "runtime/plan.h"

/* However large they are, a model may go back and forth among this many plans. */
enum { ALWAYS_KEPT = 4 };

static tg_plan **bucket_of(tg_plan_cache *cache, const void *key, size_t size)
{
    return &cache->buckets[tg_hash(key, size) % TG_COUNT(cache->buckets)];
}

/* After a fork in the middle of a change, the lists cannot be trusted. Their plans are left where they are for good. */
static void lock(tg_plan_cache *cache)
{
    if (tg_lock_take(&cache->lock))
        return;
    cache->era++;
    cache->count = cache->size = 0;
    cache->oldest = cache->newest = NULL;
    memset(cache->buckets, 0, sizeof cache->buckets);
}

static void unlist(tg_plan_cache *cache, const tg_plan *plan)
{
    *(plan->older ? &plan->older->newer : &cache->oldest) = plan->newer;
    *(plan->newer ? &plan->newer->older : &cache->newest) = plan->older;
}

static void unpin(tg_plan_cache *cache, tg_plan *plan)
{
    if (--plan->pins > 0 || plan->era != cache->era)
        return;
    plan->older = cache->newest;
    plan->newer = NULL;
    *(plan->older ? &plan->older->newer : &cache->oldest) = plan;
    cache->newest = plan;
}

static void drop_oldest(tg_plan_cache *cache)
{
    tg_plan *plan = cache->oldest, **link = bucket_of(cache, plan->key, plan->key_size);
    unlist(cache, plan);
    while (*link != plan)
        link = &(*link)->next_in_bucket;
    *link = plan->next_in_bucket;
    cache->count--;
    cache->size -= plan->region.size;
    if (plan->owner)
        unpin(cache, plan->owner);
    if (plan->executable && cache->backend->release_executable)
        cache->backend->release_executable(cache->backend, plan->executable);
    tg_region_clear(&plan->region);
}

tg_plan *tg_plan_cache_find(tg_plan_cache *cache, const tg_key *key)
{
    tg_plan **bucket = bucket_of(cache, key->bytes, key->size);
    lock(cache);
    tg_plan *plan = *bucket;
    while (plan && !tg_plan_has_key(plan, key))
        plan = plan->next_in_bucket;
    if (plan && plan->pins++ == 0)
        unlist(cache, plan);
    tg_lock_give(&cache->lock);
    return plan;
}

void tg_plan_cache_add(tg_plan_cache *cache, tg_plan *plan)
{
    tg_plan **bucket = bucket_of(cache, plan->key, plan->key_size);
    lock(cache);
    plan->pins = 1;
    plan->era = cache->era;
    if (plan->owner)
        plan->owner->pins++; /* it is running, so it has one already */
    plan->next_in_bucket = *bucket;
    *bucket = plan;
    cache->count++;
    cache->size += plan->region.size;
    while (cache->size > cache->capacity && cache->count > ALWAYS_KEPT && cache->oldest)
        drop_oldest(cache);
    tg_lock_give(&cache->lock);
}

void tg_plan_cache_unpin(tg_plan_cache *cache, tg_plan *plan)
{
    if (!plan)
        return;
    lock(cache);
    unpin(cache, plan);
    tg_lock_give(&cache->lock);
}

void tg_plan_cache_clear(tg_plan_cache *cache)
{
    lock(cache);
    while (cache->oldest)
        drop_oldest(cache);
    tg_lock_give(&cache->lock);
}
