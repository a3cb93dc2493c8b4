/* Arena planning, and the cache of derived constants. */
#include <stdlib.h>

#include "base/sizes.h"
#include "prim/arena.h"
#include "prim/cache.h"
#include "support/check.h"
#include "support/random.h"

static void assert_apart(const tg_arena_block *blocks, size_t count, int64_t size)
{
    for (const tg_arena_block *a = blocks; a < blocks + count; a++) {
        assert_true(a->offset % 64 == 0 && a->offset + a->size <= size);
        for (const tg_arena_block *b = blocks; b < a; b++)
            if (a->size && b->size && a->first <= b->last && b->first <= a->last)
                assert_true(a->offset + a->size <= b->offset || b->offset + b->size <= a->offset);
    }
}

static void live_blocks_never_overlap(void **state)
{
    (void)state;
    tg_error error;
    random_state random = 1;
    for (int32_t longest = 1; longest < 600; longest *= 2) {
        tg_arena_block blocks[700];
        for (size_t i = 0; i < TG_COUNT(blocks); i++) {
            blocks[i].size = random_one_in(&random, 20) ? 0 : random_between(&random, 1, 5000);
            blocks[i].first = (int32_t)random_between(&random, 0, 300);
            blocks[i].last = blocks[i].first + (int32_t)random_between(&random, 0, longest);
        }
        int64_t size;
        assert_ok(tg_arena_plan(blocks, TG_COUNT(blocks), 64, NULL, &size, &error));
        assert_apart(blocks, TG_COUNT(blocks), size);
    }
}

static void a_long_chain_reuses_two_places_beside_a_crowd(void **state)
{
    (void)state;
    enum { STEPS = 50000, COUNT = 2 * STEPS };
    tg_error error;
    tg_arena_block *blocks = calloc(COUNT, sizeof *blocks);
    for (int32_t i = 0; i < STEPS; i++) {
        blocks[i] = (tg_arena_block){.size = 4096, .first = i, .last = i + 1};
        blocks[STEPS + i] = (tg_arena_block){.size = 64, .first = i, .last = INT32_MAX};
    }
    int64_t size;
    assert_ok(tg_arena_plan(blocks, COUNT, 64, NULL, &size, &error));
    assert_int_equal(size, 2 * 4096 + STEPS * 64);
    free(blocks);
}

static void count_value(void *value, const void *argument)
{
    (void)argument;
    ++*(int *)value;
}

static void a_cache_keeps_each_key_apart(void **state)
{
    (void)state;
    tg_region region = {0};
    tg_cache cache = {.region = &region};
    int visits[1000] = {0};
    for (int i = 0; i < 1000; i++) {
        void **slot = tg_cache_slot(&cache, (int[]){i / 2, 0}, (size_t)(i % 2 + 1) * sizeof(int));
        assert_null(*slot);
        *slot = &visits[i];
    }
    tg_cache_visit(&cache, count_value, NULL);
    for (int i = 0; i < 1000; i++) {
        assert_ptr_equal(*tg_cache_slot(&cache, (int[]){i / 2, 0}, (size_t)(i % 2 + 1) * sizeof(int)), &visits[i]);
        assert_int_equal(visits[i], 1);
    }
    tg_region_clear(&region);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(live_blocks_never_overlap),
        cmocka_unit_test(a_long_chain_reuses_two_places_beside_a_crowd),
        cmocka_unit_test(a_cache_keeps_each_key_apart),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
