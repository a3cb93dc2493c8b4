/* What every program starts with. The host has defined FORM, EXACT_DIVISION and the names of the types.
 *
 * The other files here are templates. A program holds one copy for each stage of each kernel, after macros that give
 * its shapes and types, so the conditions on those below cost nothing. OWN(name) keeps the copies' functions apart.
 * Each template defines OWN(run), whose OPERANDS are the kernel's pointers and its local memory, `shared`. Offsets and
 * strides count bytes. INDEX and UINDEX have 32 bits unless a tensor needs more. */
#pragma OPENCL FP_CONTRACT OFF

#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("unroll")
#define PASTE(name, kernel_number, stage) name##_##kernel_number##_##stage
#define NUMBERED(name, kernel_number, stage) PASTE(name, kernel_number, stage)
#define OWN(name) NUMBERED(name, KERNEL, STAGE)

#define IS_FLOAT(type) ((type) <= BF16)
#define IS_SIGNED(type) ((type) == S8 || (type) == S16 || (type) == S32)
#define SIZE_OF(type) ((type) == S64 ? 8 : (type) == F32 || (type) >= U32 ? 4 : (type) >= BOOL && (type) <= S8 ? 1 : 2)

/* Division and square roots that round correctly. OpenCL allows them errors of 3 units in the last place. */

#if EXACT_DIVISION
#define exact_divide(a, b) ((a) / (b))
#define exact_sqrt sqrt
#else
INLINE float neighbour(float x, int step)
{
    return as_float(as_int(x) + step);
}

/* One correction comes within a unit. Residues are then exact, and the smallest picks the quotient. */
static float exact_divide(float a, float b)
{
    if (!isfinite(a) || !isfinite(b) || a == 0 || b == 0)
        return a * (b == 0 ? copysign(INFINITY, b) : isinf(b) ? copysign(0.0F, b) : b * 0 + copysign(1.0F, b));
    int above, below;
    const float x = frexp(a, &above), y = frexp(b, &below), rough = x / y, near = rough + fma(-rough, y, x) / y;
    float best = near;
    for (int step = -1; step <= 1; step += 2)
        best = fabs(fma(-neighbour(near, step), y, x)) < fabs(fma(-best, y, x)) ? neighbour(near, step) : best;
    return ldexp(best, above - below);
}

static float exact_sqrt(float a)
{
    if (!(a > 0 && isfinite(a)))
        return sqrt(a);
    int exponent;
    const float fraction = frexp(a, &exponent), x = exponent & 1 ? fraction * 2 : fraction, rough = sqrt(x);
    const float near = rough + fma(-rough, rough, x) / (rough * 2), down = neighbour(near, -1), up = neighbour(near, 1);
    return ldexp(fma(-up, near, x) > 0 ? up : fma(-down, near, x) <= 0 ? down : near, exponent >> 1);
}
#endif

/* What prim/integers.h and prim/formulas.h ask for. Some drivers have typedefs of the first two. */

#define int64_t long
#define uint64_t ulong

typedef float lane_float;
typedef int lane_int;
typedef uint lane_uint;
typedef long lane_long;

#define TG_FORMULA static inline
#define lane_splat(f) ((float)(f))
#define lane_select(condition, a, b) ((condition) ? (a) : (b))
#define lane_any(condition) (condition)
#define lane_fma fma
#define lane_divide exact_divide
#define lane_sqrt exact_sqrt
#define lane_bits(x) as_uint(x)
#define lane_from_bits(u) as_float(u)
#define lane_convert(i) ((float)(i))

INLINE float lane_at_least(float x, float bound)
{
    return x < bound ? bound : x;
}

INLINE float lane_at_most(float x, float bound)
{
    return x > bound ? bound : x;
}
