#include "base/memory.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/error.h"
#include "base/sizes.h"

/* Blocks grow with the region, so that small models touch few pages and large ones make few calls. */
enum { SMALLEST_BLOCK = 8 << 10, LARGEST_BLOCK = 512 << 10, OBJECT_ALIGNMENT = 16 };

/* The first touch of a page costs far more than filling it: a huge page takes as long as some thirty small ones. */
enum { HUGE_PAGE = 2 << 20, EAGER_FROM = 256 << 10, MOST_HUGE_GROWTH = 32 << 20 };

/* The first cache line of a block. */
struct tg_region_block {
    struct tg_region_block *next;
};

tg_status tg_allocator_check(const tg_allocator *allocator, tg_error *error)
{
    TG_REQUIRE(!allocator || !allocator->allocate == !allocator->release, "an allocator needs both of its functions");
    return TG_OK;
}

/* Advises the kernel on the whole pages within some bytes. It is free to refuse. */
static void advise(const void *memory, size_t size, int advice)
{
    const uintptr_t page = (uintptr_t)getpagesize();
    const uintptr_t begin = ((uintptr_t)memory + page - 1) & -page, end = ((uintptr_t)memory + size) & -page;
    if (begin < end)
        (void)madvise((void *)begin, end - begin, advice);
}

void tg_drop_pages(const void *memory, size_t size)
{
    advise(memory, size, MADV_NOHUGEPAGE); /* or the kernel would fill the gap again, to make a huge page */
    advise(memory, size, MADV_DONTNEED);
}

static void *allocate_from_system(size_t size)
{
    const bool huge = size >= HUGE_PAGE / 2;
    if (huge && size % HUGE_PAGE >= HUGE_PAGE / 2)
        size += HUGE_PAGE - size % HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, huge ? HUGE_PAGE : TG_ALIGNMENT, size) != 0)
        return NULL;
    if (huge)
        advise(memory, size, MADV_HUGEPAGE);
    return memory;
}

void *tg_allocate(const tg_allocator *allocator, size_t size)
{
    if (size > PTRDIFF_MAX)
        return NULL;
    if (size == 0)
        size = 1;
    if (allocator && allocator->allocate)
        return allocator->allocate(allocator->user, size, TG_ALIGNMENT);
    return allocate_from_system(size);
}

void tg_release(const tg_allocator *allocator, void *memory)
{
    if (!allocator || !allocator->allocate)
        free(memory);
    else if (memory)
        allocator->release(allocator->user, memory);
}

static char *add_block(tg_region *region, size_t size)
{
    if (region->limit && (size > region->limit || region->size > region->limit - size)) {
        region->exceeded = true;
        return NULL;
    }
    struct tg_region_block *block = size > PTRDIFF_MAX ? NULL : tg_allocate(&region->allocator, TG_ALIGNMENT + size);
    if (!block)
        return NULL;
    block->next = region->blocks;
    region->blocks = block;
    region->size += TG_ALIGNMENT + size;
    return (char *)block + TG_ALIGNMENT;
}

#ifdef TG_SEPARATE_OBJECTS

/* A block for each object lets AddressSanitizer see overruns, and tests fail every allocation. */
static void *take(tg_region *region, size_t size, size_t alignment)
{
    (void)alignment;
    return add_block(region, size);
}

#else

/* The room in a new block that starts with an object of `size` bytes; 0 if that is better off alone. */
static size_t next_block_size(const tg_region *region, size_t size)
{
    if (size > MOST_HUGE_GROWTH)
        return 0;
    const size_t total = region->size + size;
    if (region->eager && !region->allocator.allocate && total >= EAGER_FROM) {
        const int64_t growth = tg_min((int64_t)total / 2, MOST_HUGE_GROWTH);
        return (size_t)tg_round_up((int64_t)size + growth, HUGE_PAGE) - TG_ALIGNMENT;
    }
    const size_t block_size = (size_t)tg_clamp((int64_t)region->size / 4, SMALLEST_BLOCK, LARGEST_BLOCK);
    return size > block_size / 2 ? 0 : block_size;
}

static void *take(tg_region *region, size_t size, size_t alignment)
{
    size_t gap = -(uintptr_t)region->next & (alignment - 1);
    if (region->left <= gap || size > region->left - gap) {
        const size_t block_size = next_block_size(region, size);
        if (block_size == 0)
            return add_block(region, size);
        char *block = add_block(region, block_size);
        if (!block)
            return NULL;
        region->next = block;
        region->left = block_size;
        gap = 0;
    }
    char *object = region->next + gap;
    region->next = object + size;
    region->left -= gap + size;
    return object;
}

#endif

void *tg_region_array(tg_region *region, size_t count, size_t size)
{
    size_t bytes;
    void *items = __builtin_mul_overflow(count, size, &bytes) ? NULL : take(region, bytes, OBJECT_ALIGNMENT);
    return items ? memset(items, 0, bytes) : NULL;
}

void *tg_region_data(tg_region *region, size_t size)
{
    return take(region, size, TG_ALIGNMENT);
}

void *tg_region_copy(tg_region *region, const void *bytes, size_t size)
{
    void *copy = take(region, size, OBJECT_ALIGNMENT);
    return copy && size ? memcpy(copy, bytes, size) : copy;
}

char *tg_region_text(tg_region *region, const char *text, size_t length)
{
    char *copy = take(region, length + 1, 1);
    if (!copy)
        return NULL;
    if (length)
        memcpy(copy, text, length);
    copy[length] = '\0';
    return copy;
}

void *tg_region_grow(tg_region *region, void *items, size_t count, size_t *capacity, size_t size)
{
    if (count >= *capacity) {
        const size_t larger = count < 4 ? 8 : 2 * count;
        size_t bytes;
        void *moved = __builtin_mul_overflow(larger, size, &bytes) ? NULL : take(region, bytes, OBJECT_ALIGNMENT);
        if (!moved)
            return NULL;
        items = count ? memcpy(moved, items, count * size) : moved;
        *capacity = larger;
    }
    memset((char *)items + count * size, 0, size);
    return items;
}

void tg_region_clear(tg_region *region)
{
    const tg_region old = *region; /* a region may live in its own memory */
    *region = (tg_region){.allocator = old.allocator, .limit = old.limit, .eager = old.eager};
    for (struct tg_region_block *block = old.blocks, *next; block; block = next) {
        next = block->next;
        tg_release(&old.allocator, block);
    }
}
