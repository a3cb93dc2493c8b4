/* Allocation. All memory comes from a tg_allocator, most of it by way of a region. */
#ifndef TG_BASE_MEMORY_H
#define TG_BASE_MEMORY_H

#include <tegula/base.h>

/* Checks that a caller's allocator, which may be NULL, has both functions or neither. */
tg_status tg_allocator_check(const tg_allocator *allocator, tg_error *error);

/* Uninitialised memory on a cache line, or NULL. `allocator` may be NULL or all zeros. */
void *tg_allocate(const tg_allocator *allocator, size_t size);
void tg_release(const tg_allocator *allocator, void *memory);

/* Hands the whole pages within some bytes of the C library's back to the system. They read as zeros from then on. */
void tg_drop_pages(const void *memory, size_t size);

/* Objects that die together, so that an error path is a plain `return`. To make one, set `allocator` alone. */
typedef struct tg_region {
    tg_allocator allocator;
    struct tg_region_block *blocks;
    char *next;
    size_t left;
    size_t size;   /* all that it has taken from the allocator */
    size_t limit;  /* on that size; 0 means none */
    bool exceeded; /* whether the limit has refused an object */
    bool eager;    /* whether it may leave part of a huge page unused, to be filled sooner */
} tg_region;

/* Each of these returns NULL only when memory runs out, also for a size of 0. */

/* Zeroed objects. */
void *tg_region_array(tg_region *region, size_t count, size_t size);
/* Uninitialised bytes on a cache line, for tensor data. */
void *tg_region_data(tg_region *region, size_t size);
void *tg_region_copy(tg_region *region, const void *bytes, size_t size);
/* A terminated copy of `length` characters. */
char *tg_region_text(tg_region *region, const char *text, size_t length);

#define TG_NEW(region, type, count) ((type *)tg_region_array(region, count, sizeof(type)))

/* Makes room for one more zeroed item in an array that holds `count`. Returns the array, which may have moved; or
 * NULL, and then the array is as it was. */
void *tg_region_grow(tg_region *region, void *items, size_t count, size_t *capacity, size_t size);

/* Releases everything. The region can be used again. */
void tg_region_clear(tg_region *region);

#endif
