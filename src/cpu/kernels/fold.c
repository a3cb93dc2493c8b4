/* The inner loops of pool and reduce. */
#include "cpu/fold.h"
#include "cpu/kernels/formulas.h"
#include "cpu/kernels/loops.h"

/* How elements fill the lanes. Narrow integers are made unsigned by flipping their sign bit, and widened; the largest
 * of some bytes, and the sum of a row of them, can also be found where they lie, four in a lane. */
typedef enum source { FLOATS, BYTES, HALVES, WORDS, PACKED } source;

/* What a loop is compiled for. */
typedef struct variant {
    source source;
    tg_fold_function function;
    bool partial; /* whether it must not read beyond a width that is less than a vector's */
} variant;

/* What it needs of the fold, in registers. The smallest element is the largest once `reverse` is flipped. */
typedef struct operands {
    vi flip, reverse, zero;
    int64_t width;
} operands;

TG_INLINE int size_of(variant v)
{
    return v.source == BYTES || v.source == PACKED ? 1 : v.source == HALVES ? 2 : 4;
}

TG_INLINE int lanes_of(variant v)
{
    return v.source == PACKED ? TG_VECTOR_BYTES : TG_LANES;
}

TG_INLINE operands operands_of(const tg_fold *fold, variant v)
{
    const int32_t sign = fold->type == TG_S8 ? 0x80 : fold->type == TG_S16 ? 0x8000 : 0;
    const vi reverse = vi_splat(!fold->smallest ? 0 : v.source == FLOATS ? INT32_MIN : -1);
    const vi flip = v.source == PACKED ? (vi)vb_splat((uint8_t)sign) : vi_splat(sign);
    return (operands){flip ^ reverse, reverse, vi_splat(sign + fold->zero_point), fold->width};
}

TG_INLINE vi load(variant v, const operands *o, const char *from)
{
    if (v.source == PACKED)
        return (vi)(v.partial ? vb_load_rest(from, o->width) : vb_load(from)) ^ o->flip;
    const vi value = vi_load_sized(from, size_of(v), v.partial, o->width);
    return v.source == FLOATS && v.function < TG_FOLD_MAX ? value : value ^ o->flip;
}

TG_INLINE vi identity(variant v, const operands *o)
{
    if (v.function < TG_FOLD_MAX)
        return v.function == TG_FOLD_PRODUCT ? (vi)vf_splat(1) : (vi){0};
    if (v.source == FLOATS)
        return (vi)vf_splat(-INFINITY);
    return v.source == PACKED ? (vi){0} : v.source == WORDS ? vi_splat(INT32_MIN) : o->reverse & INT32_MIN;
}

/* How many vectors of results are made at a time. */
TG_INLINE int ways_of(variant v)
{
    return v.partial ? 1 : 4;
}

/* Joins two results. */
TG_INLINE vi join(variant v, vi a, vi b)
{
    if (v.function >= TG_FOLD_MAX)
        return v.source == FLOATS   ? (vi)vf_max((vf)a, (vf)b)
               : v.source == PACKED ? (vi)vb_max((vb)a, (vb)b)
                                    : vi_max(a, b);
    if (v.function == TG_FOLD_PRODUCT)
        return (vi)((vf)a * (vf)b);
    return v.source == FLOATS ? (vi)((vf)a + (vf)b) : a + b;
}

/* Takes elements into a result. */
TG_INLINE vi take(variant v, const operands *o, vi result, vi value)
{
    if (v.function == TG_FOLD_SUM && v.source == PACKED)
        return vi_add_bytes(result, (vb)value);
    if (v.function != TG_FOLD_SQUARES)
        return join(v, result, value);
    if (v.source == FLOATS)
        return (vi)vf_muladd((vf)value, (vf)value, (vf)result);
    return result + (value - o->zero) * (value - o->zero);
}

/* The plain form of the result of `count` elements. */
TG_INLINE vi plain(variant v, const operands *o, vi result, int64_t count)
{
    if (v.function >= TG_FOLD_MAX)
        return v.source == FLOATS || v.source == PACKED ? result ^ o->reverse : (result ^ o->reverse) - o->zero;
    return v.source == FLOATS || v.function == TG_FOLD_SQUARES ? result : result - o->zero * (int32_t)count;
}

TG_INLINE vb byte_bound(float bound, vi zero)
{
    return vb_splat((uint8_t)vi_round(vf_clamp(vf_from_vi(zero) + bound, vf_splat(0), vf_splat(UINT8_MAX)))[0]);
}

/* Columns. */

/* What happens to results, in registers. */
typedef struct outlet {
    tg_fold_output output;
    int64_t count;
    vf factor, low, high;
    vb flip;
} outlet;

TG_INLINE outlet outlet_of(const tg_fold *fold, variant v, const operands *o)
{
    outlet out = {fold->output,
                  fold->axes[0].size * fold->axes[1].size,
                  vf_splat(fold->factor),
                  vf_splat(fold->bounds.min),
                  vf_splat(fold->bounds.max),
                  vb_splat(fold->byte_type == TG_S8 ? 0x80 : 0)};
    if (v.source == PACKED) {
        out.low = (vf)byte_bound(fold->bounds.min, o->zero);
        out.high = (vf)byte_bound(fold->bounds.max, o->zero);
    }
    return out;
}

TG_INLINE vb finish(const tg_fold *fold, variant v, const operands *o, const outlet *out, vi result)
{
    result = plain(v, o, result, out->count);
    if (v.source == PACKED)
        return vb_min(vb_max((vb)result, (vb)out->low), (vb)out->high) ^ out->flip;
    if (out->output == TG_FOLD_TO_PLAIN)
        return (vb)result;
    vf value = v.source == FLOATS ? (vf)result : vf_from_vi(result);
    if (v.function == TG_FOLD_SQUARES && out->output == TG_FOLD_TO_ROOT)
        value = vf_sqrt(value / fold->divisor);
    return (vb)vf_clamp(value * out->factor, out->low, out->high);
}

TG_INLINE void fold_vectors(const tg_fold_axis axes[2], variant v, const operands *o, const char *from,
                            const int64_t offsets[4], vi results[4])
{
    TG_UNROLL
    for (int i = 0; i < ways_of(v); i++)
        results[i] = identity(v, o);
    for (int64_t y = 0; y < axes[0].size; y++) {
        const char *tap = from + y * axes[0].stride;
        for (int64_t x = 0; x < axes[1].size; x++, tap += axes[1].stride) {
            TG_UNROLL
            for (int i = 0; i < ways_of(v); i++)
                results[i] = take(v, o, results[i], load(v, o, tap + offsets[i]));
        }
    }
}

/* Takes elements into the best so far, and returns where they are better. */
TG_INLINE vi challenge(variant v, vi *best, vi value)
{
    const vi before = *best;
    if (v.source != FLOATS) {
        *best = join(v, before, value);
        return v.source == PACKED ? (vi)((vb)*best != (vb)before) : value > before;
    }
    const vi better = ~((vf)value <= (vf)before) & ~lane_is_nan((vf)before);
    *best = vi_select(better, value, before);
    return better;
}

TG_INLINE void locate_vectors(tg_fold_axis axis, variant v, const operands *o, const char *from,
                              const int64_t offsets[4], vi indices[4])
{
    vi best[4], index = {0};
    TG_UNROLL
    for (int i = 0; i < ways_of(v); i++) {
        best[i] = load(v, o, from + offsets[i]);
        indices[i] = index;
    }
    for (int64_t x = 1; x < axis.size; x++) {
        index = v.source == PACKED ? (vi)((vb)index + 1) : index + 1;
        TG_UNROLL
        for (int i = 0; i < ways_of(v); i++) {
            const vi found = index & challenge(v, &best[i], load(v, o, from + x * axis.stride + offsets[i]));
            indices[i] = v.source == PACKED ? (vi)vb_max((vb)indices[i], (vb)found) : vi_max(indices[i], found);
        }
    }
}

/* Positions `step` apart from 0 to `last`, where the final one may come early. */
typedef struct sweep {
    int64_t step, last;
    int64_t from, to; /* bytes for each unit of position */
} sweep;

/* Folds four vectors at a time: neighbours in width if there are enough, and otherwise from successive times. Results
 * narrower than a vector are stored whole where the next ones will overwrite the excess. */
TG_INLINE void fold_columns(const tg_fold *fold, variant v, char *to, const char *from, int64_t count)
{
    const operands o = operands_of(fold, v);
    const outlet out = outlet_of(fold, v, &o);
    const tg_fold_axis axes[2] = {fold->axes[0], fold->axes[1]};
    const sweep across = {lanes_of(v), tg_max(o.width - lanes_of(v), 0), size_of(v), v.source == PACKED ? 1 : 4};
    const sweep times = {1, count - 1, fold->from_stride, fold->to_stride};
    const int64_t vectors = tg_divide_up(o.width, lanes_of(v)), bytes = o.width * across.to;
    const bool wide = !v.partial && (vectors % 4 == 0 || vectors >= tg_min(count, 12));
    const sweep inner = wide ? across : times, outer = wide ? times : across;
    const int64_t last_whole = bytes >= TG_VECTOR_BYTES ? INT64_MAX
                               : times.to == bytes      ? count * bytes - TG_VECTOR_BYTES
                                                        : INT64_MIN;

    for (int64_t next = 0; next < outer.last + outer.step; next += outer.step) {
        const int64_t at = tg_min(next, outer.last);
        for (int64_t first = 0; first < inner.last + inner.step; first += ways_of(v) * inner.step) {
            int64_t positions[4], offsets[4];
            vi results[4];
            TG_UNROLL
            for (int i = 0; i < ways_of(v); i++) {
                positions[i] = tg_min(first + i * inner.step, inner.last);
                offsets[i] = positions[i] * inner.from;
            }
            if (v.function == TG_FOLD_ARG_MAX)
                locate_vectors(axes[1], v, &o, from + at * outer.from, offsets, results);
            else
                fold_vectors(axes, v, &o, from + at * outer.from, offsets, results);
            TG_UNROLL
            for (int i = 0; i < ways_of(v); i++) {
                const int64_t place = at * outer.to + positions[i] * inner.to;
                const vb value = v.function == TG_FOLD_ARG_MAX ? (vb)results[i] : finish(fold, v, &o, &out, results[i]);
                if (!v.partial && __builtin_expect(place <= last_whole, 1))
                    vb_store(to + place, value);
                else
                    vb_store_rest(to + place, value, bytes);
            }
        }
    }
}

/* A narrow fold reads whole vectors too, except in its last few times, where they would pass all that it is given. */
TG_INLINE void fold_any_columns(const tg_fold *fold, variant v, char *to, const char *from)
{
    const int64_t excess = (lanes_of(v) - fold->width) * size_of(v), stride = fold->from_stride;
    const int64_t whole = excess <= 0  ? fold->count
                          : stride > 0 ? tg_max(fold->count - tg_divide_up(excess, stride), 0)
                                       : 0;
    if (whole > 0)
        fold_columns(fold, v, to, from, whole);
    if (whole < fold->count)
        fold_columns(fold, (variant){v.source, v.function, true}, to + whole * fold->to_stride, from + whole * stride,
                     fold->count - whole);
}

/* Sums of bytes at least a vector wide. Each 16 bits add up their two bytes as one number, and the upper alone too. */

typedef uint16_t pairs __attribute__((vector_size(TG_VECTOR_BYTES)));

/* Adds what a stretch of up to 256 taps gave to sums that are in the order of vb_pack. */
TG_INLINE void widen_sums(pairs both, pairs upper, vi sums[4])
{
    const vh lower = (vh)(both - (upper << 8));
    TG_UNROLL
    for (int i = 0; i < 4; i++)
        sums[i] += (vi)vh_zip(vh_zip(lower, (vh)upper, i / 2), (vh){0}, i % 2);
}

TG_INLINE void sum_taps(const tg_fold_axis axes[2], vb flip, const char *from, vi sums[4])
{
    pairs both = {0}, upper = {0};
    int64_t room = 256;
    for (int64_t y = 0; y < axes[0].size; y++) {
        const char *tap = from + y * axes[0].stride;
        for (int64_t left = axes[1].size, count; left > 0; left -= count, room -= count) {
            if (room == 0) {
                widen_sums(both, upper, sums);
                both = upper = (pairs){0};
                room = 256;
            }
            count = tg_min(left, room);
            for (int64_t x = 0; x < count; x++, tap += axes[1].stride) {
                const pairs value = (pairs)(vb_load(tap) ^ flip);
                both += value;
                upper += value >> 8;
            }
        }
    }
    widen_sums(both, upper, sums);
}

static void sum_wide_bytes(const tg_fold *fold, char *to, const char *from)
{
    const variant v = {BYTES, TG_FOLD_SUM, false};
    const operands o = operands_of(fold, v);
    const outlet out = outlet_of(fold, v, &o);
    const tg_fold_axis axes[2] = {fold->axes[0], fold->axes[1]};
    const vb flip = vb_splat(fold->type == TG_S8 ? 0x80 : 0);
    for (int64_t left = fold->count; left > 0; left--, to += fold->to_stride, from += fold->from_stride) {
        TG_FOR_STEPS(i, o.width, TG_VECTOR_BYTES)
        {
            vi sums[4] = {{0}, {0}, {0}, {0}};
            sum_taps(axes, flip, from + i, sums);
            TG_UNROLL
            for (int j = 0; j < 4; j++)
                vb_store_sixteens(to + i * 4 + j * 16, 64, finish(fold, v, &o, &out, sums[j]));
        }
    }
}

/* Rows. */

/* Leaves the result in every lane. */
TG_INLINE vi fold_row(variant v, const operands *o, const char *from, int64_t count)
{
    const int lanes = lanes_of(v), size = size_of(v);
    vi results[4] = {identity(v, o), identity(v, o), identity(v, o), identity(v, o)};
    int64_t done = 0;
    for (; done + 4 * lanes <= count; done += 4 * lanes) {
        TG_UNROLL
        for (int i = 0; i < 4; i++)
            results[i] = take(v, o, results[i], load(v, o, from + (done + i * lanes) * size));
    }
    for (; done + lanes <= count; done += lanes)
        results[0] = take(v, o, results[0], load(v, o, from + done * size));
    if (done < count) {
        const vi value = load(v, o, from + (count - lanes) * size);
        const int seen = (int)(done + lanes - count);
        if (v.function >= TG_FOLD_MAX)
            results[1] = take(v, o, results[1], value);
        else if (v.source == PACKED)
            results[1] = take(v, o, results[1], value & (vi)(vb_byte_numbers() >= (uint8_t)seen));
        else
            results[1] = vi_select(vi_lane_numbers() >= seen, take(v, o, results[1], value), results[1]);
    }
    vi result = join(v, join(v, results[0], results[1]), join(v, results[2], results[3]));
    TG_UNROLL
    for (int shift = 0; shift < __builtin_ctz(TG_LANES); shift++)
        result = join(v, result, vi_exchange(result, 1 << shift));
    if (v.source == PACKED && v.function >= TG_FOLD_MAX) {
        result = join(v, result, (vi)((vu)result << 16 | (vu)result >> 16));
        result = join(v, result, (vi)((vu)result << 8 | (vu)result >> 24));
    }
    return result;
}

TG_INLINE vi matches(variant v, vi value, vi sought)
{
    return v.source == FLOATS   ? ((vf)value == (vf)sought) | lane_is_nan((vf)value)
           : v.source == PACKED ? (vi)((vb)value == (vb)sought)
                                : value == sought;
}

/* In a short row, looking at everything costs less than guessing wrongly where to stop. */
TG_INLINE int32_t find_in_short_row(variant v, const operands *o, const char *from, int64_t count, vi sought)
{
    vi from_end = {0};
    TG_FOR_STEPS(i, count, TG_LANES)
    from_end = vi_max(from_end, matches(v, load(v, o, from + i * size_of(v)), sought) &
                                    ((int32_t)(count - i) - vi_lane_numbers()));
    TG_UNROLL
    for (int shift = 0; shift < __builtin_ctz(TG_LANES); shift++)
        from_end = vi_max(from_end, vi_exchange(from_end, 1 << shift));
    return (int32_t)count - from_end[0];
}

TG_INLINE int32_t find_first(variant v, const operands *o, const char *from, int64_t count, vi sought)
{
    if (v.source != PACKED && count <= 32 * TG_LANES)
        return find_in_short_row(v, o, from, count, sought);
    TG_FOR_STEPS(i, count, lanes_of(v))
    {
        const vi found = matches(v, load(v, o, from + i * size_of(v)), sought);
        if (!vi_any(v.source == PACKED ? found != 0 : found))
            continue;
        int lane = 0;
        while (!found[lane])
            lane++;
        return (int32_t)i + (v.source == PACKED ? lane * 4 + __builtin_ctz((unsigned)found[lane]) / 8 : lane);
    }
    return 0;
}

TG_INLINE void fold_rows(const tg_fold *fold, variant v, char *to, const char *from)
{
    const operands o = operands_of(fold, v);
    const int64_t length = fold->axes[1].size;
    for (int64_t i = 0; i < fold->count; i++) {
        const char *row = from + i * fold->from_stride;
        const vi result = fold_row(v, &o, row, length);
        int32_t word = plain(v, &o, result, length)[0];
        if (v.source == PACKED && v.function >= TG_FOLD_MAX)
            word = (word & 0xff) - o.zero[0];
        if (v.function == TG_FOLD_MAX && fold->function == TG_FOLD_ARG_MAX)
            word = find_first(v, &o, row, length, result);
        memcpy(to + i * fold->to_stride, &word, sizeof word);
    }
}

/* The variants that exist. */

typedef void fold_function(const tg_fold *fold, char *to, const char *from);

#define COLUMNS(name, source, function)                                       \
    static void name(const tg_fold *fold, char *to, const char *from)         \
    {                                                                         \
        fold_any_columns(fold, (variant){source, function, false}, to, from); \
    }

#define ROWS(name, source, function)                                   \
    static void name(const tg_fold *fold, char *to, const char *from)  \
    {                                                                  \
        fold_rows(fold, (variant){source, function, false}, to, from); \
    }

COLUMNS(sum_floats, FLOATS, TG_FOLD_SUM)
COLUMNS(sum_bytes, BYTES, TG_FOLD_SUM)
COLUMNS(sum_halves, HALVES, TG_FOLD_SUM)
COLUMNS(sum_words, WORDS, TG_FOLD_SUM)
COLUMNS(square_floats, FLOATS, TG_FOLD_SQUARES)
COLUMNS(square_bytes, BYTES, TG_FOLD_SQUARES)
COLUMNS(multiply_floats, FLOATS, TG_FOLD_PRODUCT)
COLUMNS(max_floats, FLOATS, TG_FOLD_MAX)
COLUMNS(max_bytes, BYTES, TG_FOLD_MAX)
COLUMNS(max_halves, HALVES, TG_FOLD_MAX)
COLUMNS(max_words, WORDS, TG_FOLD_MAX)
COLUMNS(max_packed, PACKED, TG_FOLD_MAX)
COLUMNS(locate_floats, FLOATS, TG_FOLD_ARG_MAX)
COLUMNS(locate_bytes, BYTES, TG_FOLD_ARG_MAX)
COLUMNS(locate_halves, HALVES, TG_FOLD_ARG_MAX)
COLUMNS(locate_words, WORDS, TG_FOLD_ARG_MAX)
COLUMNS(locate_packed, PACKED, TG_FOLD_ARG_MAX)

ROWS(sum_float_rows, FLOATS, TG_FOLD_SUM)
ROWS(sum_byte_rows, PACKED, TG_FOLD_SUM)
ROWS(sum_half_rows, HALVES, TG_FOLD_SUM)
ROWS(square_float_rows, FLOATS, TG_FOLD_SQUARES)
ROWS(square_byte_rows, BYTES, TG_FOLD_SQUARES)
ROWS(max_float_rows, FLOATS, TG_FOLD_MAX)
ROWS(max_byte_rows, PACKED, TG_FOLD_MAX)
ROWS(max_half_rows, HALVES, TG_FOLD_MAX)
ROWS(max_word_rows, WORDS, TG_FOLD_MAX)

static source source_of(tg_type type)
{
    return type == TG_F32 ? FLOATS : type == TG_S32 ? WORDS : type == TG_U16 || type == TG_S16 ? HALVES : BYTES;
}

void TG_PER_UNIT(tg_fold_columns)(const tg_fold *fold, char *to, const char *from)
{
    static fold_function *const functions[][PACKED + 1] = {
        [TG_FOLD_SUM] = {sum_floats, sum_bytes, sum_halves, sum_words},
        [TG_FOLD_SQUARES] = {square_floats, square_bytes},
        [TG_FOLD_PRODUCT] = {multiply_floats},
        [TG_FOLD_MAX] = {max_floats, max_bytes, max_halves, max_words, max_packed},
        [TG_FOLD_ARG_MAX] = {locate_floats, locate_bytes, locate_halves, locate_words, locate_packed},
    };
    if (fold->function == TG_FOLD_SUM && source_of(fold->type) == BYTES && fold->width >= TG_VECTOR_BYTES)
        sum_wide_bytes(fold, to, from);
    else
        functions[fold->function][fold->output == TG_FOLD_TO_BYTES ? PACKED : source_of(fold->type)](fold, to, from);
}

void TG_PER_UNIT(tg_fold_rows)(const tg_fold *fold, char *to, const char *from)
{
    static fold_function *const functions[][PACKED] = {
        [TG_FOLD_SUM] = {sum_float_rows, sum_byte_rows, sum_half_rows},
        [TG_FOLD_SQUARES] = {square_float_rows, square_byte_rows},
        [TG_FOLD_MAX] = {max_float_rows, max_byte_rows, max_half_rows, max_word_rows},
    };
    functions[tg_min(fold->function, TG_FOLD_MAX)][source_of(fold->type)](fold, to, from);
}
