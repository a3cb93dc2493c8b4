#include "prim/scalar.h"

#include <math.h>
#include <stdint.h>

typedef float lane_float;
typedef int32_t lane_int;
typedef uint32_t lane_uint;
typedef int64_t lane_long;

typedef union number {
    float real;
    uint32_t bits;
} number;

#define TG_FORMULA static inline
#define lane_splat(f) ((float)(f))
#define lane_select(condition, a, b) ((condition) ? (a) : (b))
#define lane_any(condition) (condition)
#define lane_fma fmaf
#define lane_divide(a, b) ((a) / (b))
#define lane_sqrt sqrtf
#define lane_bits(x) ((number){.real = (x)}.bits)
#define lane_from_bits(u) ((number){.bits = (u)}.real)
#define lane_convert(i) ((float)(i))

static inline float lane_at_least(float x, float bound)
{
    return x < bound ? bound : x;
}

static inline float lane_at_most(float x, float bound)
{
    return x > bound ? bound : x;
}

#include "prim/formulas.h"

float tg_scalar_exp(float x)
{
    return lane_exp(x);
}
