/* Integer arithmetic on sizes. */
#ifndef TG_BASE_SIZES_H
#define TG_BASE_SIZES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define TG_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Buffers start on a cache line. */
enum { TG_ALIGNMENT = 64 };

/* The indices from `begin` up to but not including `end`. */
typedef struct tg_span {
    int64_t begin, end;
} tg_span;

static inline int64_t tg_min(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t tg_max(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

static inline int64_t tg_clamp(int64_t value, int64_t low, int64_t high)
{
    return tg_min(tg_max(value, low), high);
}

/* For a positive `divisor`, and a `value` that is not negative. */
static inline int64_t tg_divide_up(int64_t value, int64_t divisor)
{
    return (value + divisor - 1) / divisor;
}

static inline int64_t tg_round_up(int64_t value, int64_t multiple)
{
    return tg_divide_up(value, multiple) * multiple;
}

/* Sums and products of sizes from a file stick at the limit instead of wrapping, so that one check of the result
 * covers a whole formula. */
static inline int64_t tg_saturating_add(int64_t a, int64_t b)
{
    int64_t sum;
    if (__builtin_add_overflow(a, b, &sum))
        return a < 0 ? INT64_MIN : INT64_MAX;
    return sum;
}

static inline int64_t tg_saturating_multiply(int64_t a, int64_t b)
{
    int64_t product;
    if (__builtin_mul_overflow(a, b, &product))
        return (a < 0) != (b < 0) ? INT64_MIN : INT64_MAX;
    return product;
}

#endif
