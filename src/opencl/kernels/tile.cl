/* The dot product and the matrix tile, in the Khronos, Arm, PTX and plain forms.
 *
 * A team of 32 work-items multiplies 16 rows by 8 columns. Lane 4g + t holds the sums of rows g and g + 8 with columns
 * 2t and 2t + 1. Terms come in units of 16 bytes, and weights in tiles of 8 columns by 4 units.
 *
 * On tensor cores the lanes work together: lane 4g + t brings unit t of its two rows and of column g, and one call
 * takes in all four units. Otherwise each lane brings its own rows and columns, and a call takes in one unit. */

#if FORM == ARM
#pragma OPENCL EXTENSION cl_arm_integer_dot_product_int8 : enable
#endif

/* Where a unit of a column lies in its tile: so that neighbouring lanes read neighbouring units. */
INLINE uint place_in_tile(uint column, uint unit, bool together)
{
    return together ? column * 4 + unit : unit * 8 + column % 2 * 4 + column / 2;
}

/* Of signed bytes. Sums wrap, since only the whole is known to fit. */
INLINE uint dot_word(uint a, uint b, uint sum)
{
#if FORM >= DP4A
    __asm__("dp4a.s32.s32 %0, %1, %2, %0;" : "+r"(sum) : "r"(a), "r"(b));
    return sum;
#elif FORM == KHRONOS && defined(__opencl_c_integer_dot_product_input_4x8bit_packed)
    return sum + dot_4x8packed_ss_int(a, b);
#elif FORM == ARM
    return sum + arm_dot(as_char4(a), as_char4(b));
#else
    const int4 products = convert_int4(as_char4(a)) * convert_int4(as_char4(b));
    return sum + (products.x + products.y + products.z + products.w);
#endif
}

INLINE uint dot_bytes(uint4 a, uint4 b, uint sum)
{
    return dot_word(a.w, b.w, dot_word(a.z, b.z, dot_word(a.y, b.y, dot_word(a.x, b.x, sum))));
}

INLINE float dot_reals(float4 a, float4 b, float sum)
{
    return fma(a.w, b.w, fma(a.z, b.z, fma(a.y, b.y, fma(a.x, b.x, sum))));
}

INLINE float dot_floats(uint4 a, uint4 b, float sum)
{
    return dot_reals(as_float4(a), as_float4(b), sum);
}

INLINE float dot_halves(uint4 a, uint4 b, float sum)
{
    const float8 x = vload_half8(0, (const half *)&a), y = vload_half8(0, (const half *)&b);
    return dot_reals(x.hi, y.hi, dot_reals(x.lo, y.lo, sum));
}

/* The bits of a float factor. Tensor cores ignore the last 13, which would shrink every sum unless it is rounded. */
INLINE uint as_factor(float value, bool together)
{
    uint bits = as_uint(value);
#if FORM == PTX
    if (together)
        __asm__("cvt.rna.tf32.f32 %0, %1;" : "=r"(bits) : "f"(value));
#endif
    return bits;
}

#define MULTIPLY_ALONE(dot, upper, lower, a, b)                                \
    do {                                                                       \
        (upper)[0] = dot((a)[0], (b)[0], (upper)[0]);                          \
        (upper)[1] = dot((a)[0], (b)[1], (upper)[1]);                          \
        (lower)[0] = dot((a)[1], (b)[0], (lower)[0]);                          \
        (lower)[1] = dot((a)[1], (b)[1], (lower)[1]);                          \
    } while (0)

/* The order of the terms is free as long as both sides agree, so each instruction takes half of every unit. It is
 * volatile so that it stays out of code that only some lanes run. */
#define TENSOR_STEP(instruction, kind, upper, lower, a, b, first, second)                          \
    __asm__ volatile("mma.sync.aligned." instruction " {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, " \
                 "{%0, %1, %2, %3};"                                                               \
                 : kind((upper)[0]), kind((upper)[1]), kind((lower)[0]), kind((lower)[1])          \
                 : "r"((a)[0].first), "r"((a)[1].first), "r"((a)[0].second), "r"((a)[1].second),   \
                   "r"((b)[0].first), "r"((b)[0].second))

#define MULTIPLY_TOGETHER(instruction, kind, upper, lower, a, b)  \
    do {                                                          \
        TENSOR_STEP(instruction, kind, upper, lower, a, b, x, y); \
        TENSOR_STEP(instruction, kind, upper, lower, a, b, z, w); \
    } while (0)

/* `upper` and `lower` are the lane's two sums in each of its rows; `a` holds its two rows, and `b` its columns. */
#define alone_bytes(upper, lower, a, b) MULTIPLY_ALONE(dot_bytes, upper, lower, a, b)
#define alone_halves(upper, lower, a, b) MULTIPLY_ALONE(dot_halves, upper, lower, a, b)
#define alone_floats(upper, lower, a, b) MULTIPLY_ALONE(dot_floats, upper, lower, a, b)
#define together_bytes(upper, lower, a, b) MULTIPLY_TOGETHER("m16n8k32.row.col.s32.s8.s8.s32", "+r", upper, lower, a, b)
#define together_halves(upper, lower, a, b) \
    MULTIPLY_TOGETHER("m16n8k16.row.col.f32.f16.f16.f32", "+f", upper, lower, a, b)
/* Only under fast_math; see as_factor. */
#define together_floats(upper, lower, a, b) \
    MULTIPLY_TOGETHER("m16n8k8.row.col.f32.tf32.tf32.f32", "+f", upper, lower, a, b)
