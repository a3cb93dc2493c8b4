/* Seeded random numbers that are the same on every platform. C leaves open the order in which arguments and
 * initialisers are evaluated, so a test whose results are recorded draws one number in each statement. */
#ifndef TESTS_SUPPORT_RANDOM_H
#define TESTS_SUPPORT_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

/* Any value is a seed. */
typedef uint64_t random_state;

/* SplitMix64. */
static inline uint64_t random_bits(random_state *state)
{
    uint64_t bits = *state += 0x9e3779b97f4a7c15U;
    bits = (bits ^ bits >> 30) * 0xbf58476d1ce4e5b9U;
    bits = (bits ^ bits >> 27) * 0x94d049bb133111ebU;
    return bits ^ bits >> 31;
}

/* Both ends are included. */
static inline int64_t random_between(random_state *state, int64_t low, int64_t high)
{
    const uint64_t count = (uint64_t)high - (uint64_t)low + 1, bits = random_bits(state);
    return (int64_t)((uint64_t)low + (count ? bits % count : bits));
}

static inline bool random_one_in(random_state *state, int64_t count)
{
    return random_between(state, 1, count) == 1;
}

static inline float random_real(random_state *state, float low, float high)
{
    return low + (high - low) * ((float)(random_bits(state) >> 40) * 0x1p-24F);
}

/* From 1 to `limit`, and most often tiny or next to a multiple of a vector's width. */
static inline int64_t random_size(random_state *state, int64_t limit)
{
    int64_t size = random_between(state, 1, 4);
    if (!random_one_in(state, 4)) {
        size = INT64_C(4) << random_between(state, 0, 4);
        size *= random_between(state, 1, 3);
        size += random_between(state, -1, 1);
    }
    return size > limit || random_one_in(state, 4) ? random_between(state, 1, limit) : size;
}

#define RANDOM_ITEM(state, array) (array)[random_between(state, 0, (int64_t)(sizeof(array) / sizeof((array)[0])) - 1)]

#endif
