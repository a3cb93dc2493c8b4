/* The operations of a map, each a loop over a block. */
#include "cpu/map.h"
#include "cpu/kernels/formulas.h"
#include "cpu/kernels/loops.h"

#define MAYBE_UNUSED __attribute__((unused))

#define FUNCTION(name)                                                                        \
    static void name(const tg_map_operation *operation, char *to, MAYBE_UNUSED const char *a, \
                     MAYBE_UNUSED const char *b, MAYBE_UNUSED const char *c, int64_t count)

/* Defines a loop that stores an expression, `ways` vectors at a time. The expression may use the operation's k0 and k1,
 * and the macros below. */
#define LOOP_BY(ways, name, expression)                                                                      \
    FUNCTION(name)                                                                                           \
    {                                                                                                        \
        MAYBE_UNUSED const float k0 = operation->k[0], k1 = operation->k[1];                                 \
        MAYBE_UNUSED const vf low = vf_splat(operation->bounds.min), high = vf_splat(operation->bounds.max); \
        TG_FOR_STEPS(first, count, (ways)*TG_LANES)                                                          \
        {                                                                                                    \
            TG_UNROLL                                                                                        \
            for (int way = 0; way < (ways); way++) {                                                         \
                const int64_t i = first + way * TG_LANES;                                                    \
                vi_store(to + i * 4, (vi)(expression));                                                      \
            }                                                                                                \
        }                                                                                                    \
    }

/* Only the loops that networks spend their time in are worth unrolling. */
#define LOOP(name, expression) LOOP_BY(1, name, expression)
#define FAST(name, expression) LOOP_BY(2, name, expression)

/* An argument as floats, as signed integers, and as integers that wrap. */
#define F(argument) vf_load((argument) + i * 4)
#define S(argument) vi_load((argument) + i * 4)
#define U(argument) ((vu)S(argument))
#define BOUNDED(value) vf_clamp(value, low, high)

TG_INLINE vi shift_right(vi value, vu count)
{
    return value >> vi_select(count > 31, vi_splat(31), (vi)count);
}

/* clang-format off */
LOOP(truncate_floats,  vi_truncate(F(a)))
LOOP(negate_floats,    -F(a))
LOOP(abs_floats,       lane_magnitude(F(a)))
LOOP(sign_floats,      vf_select(lane_magnitude(F(a)) > 0.0F, lane_with_sign_of(vf_splat(1), F(a)), F(a)))
FAST(scale_floats,     F(a) * k0)
FAST(clamp_floats,     BOUNDED(F(a)))
LOOP(floor_floats,     vf_floor(F(a)))
LOOP(ceil_floats,      -vf_floor(-F(a)))
LOOP(round_floats,     vf_round(F(a)))
LOOP(sqrt_floats,      vf_sqrt(F(a)))
FAST(exp_floats,       lane_exp(F(a)))
LOOP(log_floats,       lane_log(F(a)))
LOOP(sin_floats,       lane_sin(F(a)))
LOOP(cos_floats,       lane_cos(F(a)))
FAST(tanh_floats,      lane_tanh(F(a)))
LOOP(erf_floats,       lane_erf(F(a)))
FAST(logistic,         lane_logistic(F(a)))
FAST(elu,              lane_elu(F(a), k0))
FAST(gelu_by_tanh,     lane_gelu_by_tanh(F(a)))
FAST(gelu,             lane_gelu(F(a)))
FAST(hard_sigmoid,     lane_hard_sigmoid(F(a), k0, k1))
FAST(hard_swish,       lane_hard_swish(F(a)))
FAST(add_floats,       BOUNDED(F(a) + F(b)))
FAST(subtract_floats,  BOUNDED(F(a) - F(b)))
FAST(multiply_floats,  BOUNDED(F(a) * F(b)))
LOOP(divide_floats,    BOUNDED(F(a) / F(b)))
LOOP(floor_divide,     vf_floor(F(a) / F(b)))
LOOP(power,            lane_power(F(a), F(b)))
LOOP(min_floats,       lane_minimum(F(a), F(b)))
LOOP(max_floats,       lane_maximum(F(a), F(b)))
FAST(weighted_sum,     vf_fma(F(a), vf_splat(k0), F(b) * k1))
FAST(prelu,            vf_select(F(a) < 0.0F, F(a) * F(b), F(a)))
LOOP(atan2_floats,     lane_atan2(F(a), F(b)))
LOOP(hypot_floats,     lane_hypot(F(a), F(b)))
LOOP(equal_floats,     (F(a) == F(b)) & 1)
LOOP(unequal_floats,   (F(a) != F(b)) & 1)
LOOP(less_floats,      (F(a) < F(b)) & 1)
LOOP(at_most_floats,   (F(a) <= F(b)) & 1)
FAST(fma_floats,       BOUNDED(vf_fma(F(a), F(b), F(c))))
FAST(add_product,      BOUNDED(F(a) + F(b) * F(c)))
FAST(gate,             BOUNDED(F(a) * lane_logistic(F(b))))

LOOP(convert_words,    vf_from_vi(S(a)))
LOOP(negate_words,     -U(a))
LOOP(abs_words,        vi_max(S(a), (vi)-U(a)))
LOOP(sign_words,       (S(a) < 0) - (S(a) > 0))
LOOP(add_words,        U(a) + U(b))
LOOP(subtract_words,   U(a) - U(b))
LOOP(multiply_words,   U(a) * U(b))
LOOP(min_words,        ~vi_max(~S(a), ~S(b)))
LOOP(max_words,        vi_max(S(a), S(b)))
LOOP(and_words,        S(a) & S(b))
LOOP(or_words,         S(a) | S(b))
LOOP(xor_words,        S(a) ^ S(b))
LOOP(shift_words_up,   (vi)(U(a) << (U(b) & 31)) & (U(b) < 32))
LOOP(shift_words_down, shift_right(S(a), U(b)))
LOOP(equal_words,      (S(a) == S(b)) & 1)
LOOP(unequal_words,    (S(a) != S(b)) & 1)
LOOP(less_words,       (S(a) < S(b)) & 1)
LOOP(at_most_words,    (S(a) <= S(b)) & 1)
LOOP(select_words,     vi_select(S(a) != 0, S(b), S(c)))
/* clang-format on */

FUNCTION(fill_constant)
{
    typedef int64_t longs __attribute__((vector_size(TG_VECTOR_BYTES)));
    const vb value = operation->type == TG_F32   ? (vb)vf_splat(operation->k[0])
                     : operation->type == TG_S32 ? (vb)vi_splat((int32_t)operation->integer)
                                                 : (vb)((longs){0} + operation->integer);
    for (int64_t i = 0, bytes = count * (operation->type == TG_S64 ? 8 : 4); i < bytes; i += TG_VECTOR_BYTES)
        vb_store(to + i, value);
}

FUNCTION(narrow_floats)
{
    enum { BATCH = 256 };
    const tg_coding coding = {.type = (tg_type)operation->integer, .factor = 1, .bounds = TG_UNBOUNDED};
    uint16_t halves[BATCH];
    TG_FOR_STEPS(i, count, BATCH)
    {
        TG_PER_UNIT(tg_write_floats)(&coding, halves, a + i * 4, tg_min(count, BATCH));
        TG_PER_UNIT(tg_read_floats)(&coding, to + i * 4, halves, tg_min(count, BATCH));
    }
}

TG_INLINE vb bounded_bytes(vb value, const tg_byte_codings *bytes)
{
    return vb_min(vb_max(value, vb_splat(bytes->low)), vb_splat(bytes->high)) ^ bytes->flip[2];
}

#define BYTE_LOOP(name, expression)                          \
    FUNCTION(name)                                           \
    {                                                        \
        const tg_byte_codings bytes = operation->bytes;      \
        TG_FOR_STEPS(i, count, TG_VECTOR_BYTES)              \
        vb_store(to + i, bounded_bytes(expression, &bytes)); \
    }

BYTE_LOOP(clamp_bytes, vb_load(a + i) ^ bytes.flip[0])
BYTE_LOOP(min_bytes, vb_min(vb_load(a + i) ^ bytes.flip[0], vb_load(b + i) ^ bytes.flip[1]))
BYTE_LOOP(max_bytes, vb_max(vb_load(a + i) ^ bytes.flip[0], vb_load(b + i) ^ bytes.flip[1]))

/* One quarter of some unsigned bytes, in the order of vb_pack, less their zero point. Under the right upper half, a
 * byte reads as the float 2^23 + itself. */
TG_INLINE vf centred_quarter(vb bytes, int quarter, uint8_t zero_point)
{
#if TG_MASKED_LOADS
    const vb index = (vb)((vi_lane_numbers() & 3) + 4 * quarter);
    const vf biased = (vf)vb_pick_where(bytes, index, 0x1111111111111111, (vb)vf_splat(0x1p23F));
#else
    const vf biased = (vf)vh_zip((vh)vb_zip(bytes, (vb){0}, quarter / 2), vh_splat(0x4b00), quarter % 2);
#endif
    return biased - (0x1p23F + (float)zero_point);
}

TG_INLINE void join_bytes(const tg_map_operation *operation, char *to, const char *a, const char *b, int64_t count,
                          bool multiply, bool plain)
{
    const tg_byte_codings bytes = operation->bytes;
    const vf k0 = vf_splat(operation->k[0]), k1 = vf_splat(operation->k[1]);
    TG_FOR_STEPS(i, count, TG_VECTOR_BYTES)
    {
        const vb left = vb_load(a + i) ^ (uint8_t)(plain ? 0 : bytes.flip[0]),
                 right = vb_load(b + i) ^ (uint8_t)(plain ? 0 : bytes.flip[1]);
        vi four[4];
        TG_UNROLL
        for (int j = 0; j < 4; j++) {
            const vf x = centred_quarter(left, j, bytes.zero_point[0]),
                     y = centred_quarter(right, j, bytes.zero_point[1]);
            four[j] = vi_round(multiply ? x * y * k0 : vf_fma(x, k0, y * k1));
        }
        const vb packed = vb_pack(four, vh_splat(bytes.zero_point[2]));
        vb_store(to + i, plain ? packed : bounded_bytes(packed, &bytes));
    }
}

/* Whether all three operands are unsigned, and the result has no bounds but its type's. */
static bool is_plain(const tg_byte_codings *bytes)
{
    return !(bytes->flip[0] | bytes->flip[1] | bytes->flip[2] | bytes->low) && bytes->high == UINT8_MAX;
}

FUNCTION(add_bytes)
{
    if (is_plain(&operation->bytes))
        join_bytes(operation, to, a, b, count, false, true);
    else
        join_bytes(operation, to, a, b, count, false, false);
}

FUNCTION(multiply_bytes)
{
    if (is_plain(&operation->bytes))
        join_bytes(operation, to, a, b, count, true, true);
    else
        join_bytes(operation, to, a, b, count, true, false);
}

tg_map_function *TG_PER_UNIT(tg_map_function_for)(int32_t opcode, tg_type type)
{
    /* For F32 and for S32. */
    static tg_map_function *const functions[TG_MAP_FUNCTION_COUNT][2] = {
        [TG_MAP_CONVERT] = {truncate_floats, convert_words},
        [TG_MAP_NARROW] = {narrow_floats},
        [TG_MAP_NEGATE] = {negate_floats, negate_words},
        [TG_MAP_ABS] = {abs_floats, abs_words},
        [TG_MAP_SIGN] = {sign_floats, sign_words},
        [TG_MAP_SCALE] = {scale_floats},
        [TG_MAP_CLAMP] = {clamp_floats},
        [TG_MAP_FLOOR] = {floor_floats},
        [TG_MAP_CEIL] = {ceil_floats},
        [TG_MAP_ROUND] = {round_floats},
        [TG_MAP_SQRT] = {sqrt_floats},
        [TG_MAP_EXP] = {exp_floats},
        [TG_MAP_LOG] = {log_floats},
        [TG_MAP_SIN] = {sin_floats},
        [TG_MAP_COS] = {cos_floats},
        [TG_MAP_TANH] = {tanh_floats},
        [TG_MAP_ERF] = {erf_floats},
        [TG_MAP_LOGISTIC] = {logistic},
        [TG_MAP_ELU] = {elu},
        [TG_MAP_GELU_BY_TANH] = {gelu_by_tanh},
        [TG_MAP_GELU] = {gelu},
        [TG_MAP_HARD_SIGMOID] = {hard_sigmoid},
        [TG_MAP_HARD_SWISH] = {hard_swish},
        [TG_MAP_ADD] = {add_floats, add_words},
        [TG_MAP_SUBTRACT] = {subtract_floats, subtract_words},
        [TG_MAP_MULTIPLY] = {multiply_floats, multiply_words},
        [TG_MAP_DIVIDE] = {divide_floats},
        [TG_MAP_FLOOR_DIVIDE] = {floor_divide},
        [TG_MAP_POWER] = {power},
        [TG_MAP_MIN] = {min_floats, min_words},
        [TG_MAP_MAX] = {max_floats, max_words},
        [TG_MAP_WEIGHTED_SUM] = {weighted_sum},
        [TG_MAP_PRELU] = {prelu},
        [TG_MAP_ATAN2] = {atan2_floats},
        [TG_MAP_HYPOT] = {hypot_floats},
        [TG_MAP_AND] = {NULL, and_words},
        [TG_MAP_OR] = {NULL, or_words},
        [TG_MAP_XOR] = {NULL, xor_words},
        [TG_MAP_SHIFT_LEFT] = {NULL, shift_words_up},
        [TG_MAP_SHIFT_RIGHT] = {NULL, shift_words_down},
        [TG_MAP_EQUAL] = {equal_floats, equal_words},
        [TG_MAP_NOT_EQUAL] = {unequal_floats, unequal_words},
        [TG_MAP_LESS] = {less_floats, less_words},
        [TG_MAP_LESS_EQUAL] = {at_most_floats, at_most_words},
        [TG_MAP_FMA] = {fma_floats},
        [TG_MAP_SELECT] = {select_words, select_words},
        [TG_MAP_GATE] = {gate},
        [TG_MAP_ADD_PRODUCT] = {add_product},
        [TG_MAP_BYTE_CLAMP] = {clamp_bytes},
        [TG_MAP_BYTE_MIN] = {min_bytes},
        [TG_MAP_BYTE_MAX] = {max_bytes},
        [TG_MAP_BYTE_SUM] = {add_bytes},
        [TG_MAP_BYTE_PRODUCT] = {multiply_bytes},
    };
    if (opcode == TG_MAP_CONSTANT)
        return fill_constant;
    return type == TG_S64 ? NULL : functions[opcode][type == TG_S32];
}
