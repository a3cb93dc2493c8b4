/* Integer arithmetic where C leaves the result open: division by zero, overflow, and negative exponents.
 *
 * The text compiles both as C and as OpenCL C. It includes nothing, and needs int64_t and uint64_t. */
#ifndef TG_PRIM_INTEGERS_H
#define TG_PRIM_INTEGERS_H

static inline int64_t whole_negative(int64_t a)
{
    return (int64_t)(0 - (uint64_t)a);
}

static inline int64_t whole_quotient(int64_t a, int64_t b)
{
    return b == 0 ? 0 : b == -1 ? whole_negative(a) : a / b;
}

/* It has the sign of a. */
static inline int64_t whole_remainder(int64_t a, int64_t b)
{
    return b == 0 || b == -1 ? 0 : a % b;
}

/* Whether truncating a / b goes up. */
static inline int whole_rounds_up(int64_t a, int64_t b)
{
    return (a < 0) != (b < 0) && whole_remainder(a, b) != 0;
}

static inline int64_t whole_floored_quotient(int64_t a, int64_t b)
{
    return whole_quotient(a, b) - whole_rounds_up(a, b);
}

/* It has the sign of b. */
static inline int64_t whole_modulo(int64_t a, int64_t b)
{
    return whole_remainder(a, b) + (whole_rounds_up(a, b) ? b : 0);
}

/* A negative exponent gives the reciprocal, truncated. */
static inline int64_t whole_power(int64_t base, int64_t exponent)
{
    if (exponent < 0 && base != 1 && base != -1)
        return 0;
    uint64_t result = 1, square = (uint64_t)base;
    for (uint64_t bits = (uint64_t)exponent; bits; bits >>= 1, square *= square)
        result *= bits & 1 ? square : 1;
    return (int64_t)result;
}

#endif
