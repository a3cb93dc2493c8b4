/* A plan is one segment of a graph, compiled for one set of inputs. It never changes, and sessions share it. */
#ifndef TG_RUNTIME_PLAN_H
#define TG_RUNTIME_PLAN_H

#include <string.h>

#include "base/lock.h"
#include "graph/segment.h"
#include "graph/specialize.h"

typedef struct tg_plan {
    tg_region region; /* holds the plan itself */
    const void *key;
    size_t key_size;
    struct tg_plan *owner; /* holds the graph that this is a plan of, and is pinned by it; NULL if the model does */
    int32_t depth;         /* the number of owners above it */
    int64_t line_weight;   /* the nodes of its graph and of theirs */

    tg_segment segment;
    const tg_program *program;
    tg_executable *executable; /* NULL if there are no steps */
    tg_span *extents;          /* the bytes of each slot, counted from its element 0 */

    /* These belong to the cache, and are under its lock. */
    size_t pins;
    int32_t era;
    struct tg_plan *next_in_bucket, *older, *newer;
} tg_plan;

static inline bool tg_plan_has_key(const tg_plan *plan, const tg_key *key)
{
    return plan->key_size == key->size && !key->failed && memcmp(plan->key, key->bytes, key->size) == 0;
}

typedef struct tg_plan_request {
    const tg_graph *graph;
    tg_plan *owner;
    const tg_tensor *inputs;  /* as for tg_specialize */
    const tg_tensor *outputs; /* the caller's, of which only the strides count; may be NULL */
    bool outermost;
    const tg_key *key; /* differs whenever any of the above would make another plan */
    const tg_stop *stop;
} tg_plan_request;

/* Finds a plan or makes it, and pins it. */
tg_status tg_plan_acquire(tg_model *model, const tg_plan_request *request, tg_plan **plan, tg_error *error);

/* Takes the model's planning lock. */
void tg_begin_planning(tg_model *model);

/* The first stage of planning, for a caller that holds the model's planning lock. */
tg_status tg_plan_specialize(tg_model *model, const tg_plan_request *request, tg_region *region, tg_region *scratch,
                             tg_graph **graph, tg_error *error);

/* Checks a caller's strides. Those of an output must also keep its elements apart. */
tg_status tg_check_strides(const tg_tensor_info *info, const int64_t *strides, bool output, tg_error *error);

/* A model's plans. When they grow too large, it drops those that have been without a pin for longest. */
typedef struct tg_plan_cache {
    tg_lock lock; /* never held for long */
    int32_t era;  /* how often it has been abandoned */
    const tg_backend *backend;
    size_t count, size, capacity;
    tg_plan *oldest, *newest; /* of those without a pin */
    tg_plan *buckets[251];
} tg_plan_cache;

/* Returns the plan with a pin, or NULL. */
tg_plan *tg_plan_cache_find(tg_plan_cache *cache, const tg_key *key);
/* Takes over a new plan, and pins it. */
void tg_plan_cache_add(tg_plan_cache *cache, tg_plan *plan);
/* Accepts NULL. */
void tg_plan_cache_unpin(tg_plan_cache *cache, tg_plan *plan);
/* Drops every plan. No session may be left. */
void tg_plan_cache_clear(tg_plan_cache *cache);

#endif
