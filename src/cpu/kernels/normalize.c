/* The inner loop of normalize. Each pass goes over all the rows of a call, so that short rows overlap in time. */
#include "cpu/normalize.h"
#include "cpu/kernels/formulas.h"
#include "cpu/kernels/loops.h"

/* Integer lanes are emptied into 64 bits before they can overflow, also when added to one another. */
enum { STRETCH = 1024 };

/* What becomes of each x of a row: (x - first - second) * factor + addend. */
typedef struct row_terms {
    float first, second, factor, addend;
} row_terms;

/* Runs `body` on each vector of a row. In it, `i` is the position and `n` the number of elements, which is a constant
 * for all but the last vector. `way` is a constant below `ways`, for the body to keep that many sums going. */
#define FOR_VECTORS(ways, begin, end, ...)                                               \
    do {                                                                                 \
        int64_t next = (begin);                                                          \
        for (; (ways) > 1 && next + (ways)*TG_LANES <= (end); next += (ways)*TG_LANES) { \
            TG_UNROLL                                                                    \
            for (int way = 0; way < (ways); way++)                                       \
                ON_VECTOR(next + way * TG_LANES, TG_LANES, __VA_ARGS__);                 \
        }                                                                                \
        __attribute__((unused)) const int way = 0;                                       \
        for (; next + TG_LANES <= (end); next += TG_LANES)                               \
            ON_VECTOR(next, TG_LANES, __VA_ARGS__);                                      \
        if (next < (end))                                                                \
            ON_VECTOR(next, (end)-next, __VA_ARGS__);                                    \
    } while (0)

#define ON_VECTOR(position, count, ...)            \
    do {                                           \
        const int64_t i = (position), n = (count); \
        __VA_ARGS__;                               \
    } while (0)

TG_INLINE vf load(const float *from, int64_t count)
{
    return __builtin_constant_p(count) ? vf_load(from) : (vf)vb_load_rest(from, count * 4);
}

TG_INLINE void store(float *to, vf value, int64_t count)
{
    if (__builtin_constant_p(count))
        vf_store(to, value);
    else
        vb_store_rest(to, (vb)value, count * 4);
}

/* With `fill` in the lanes from `count` on. */
TG_INLINE vf keep(vf value, int64_t count, float fill)
{
    return __builtin_constant_p(count) ? value : vf_select(vi_lane_numbers() < (int32_t)count, value, vf_splat(fill));
}

TG_INLINE float sum_of_lanes(vf value)
{
    TG_UNROLL
    for (int shift = 0; shift < __builtin_ctz(TG_LANES); shift++)
        value += (vf)vi_exchange((vi)value, 1 << shift);
    return value[0];
}

TG_INLINE int64_t sum_of_integer_lanes(vi value)
{
    TG_UNROLL
    for (int shift = 0; shift < __builtin_ctz(TG_LANES); shift++)
        value += vi_exchange(value, 1 << shift);
    return value[0];
}

/* Softmax. */

/* The element that has the largest exponential. It may miss a NaN, which spoils the total anyway. */
static float peak_of(const float *row, int64_t length, float sign)
{
    const vf lowest = vf_splat(-INFINITY);
    vf peaks[4] = {lowest, lowest, lowest, lowest};
    FOR_VECTORS(4, 0, length, peaks[way] = vf_at_least(peaks[way], keep(load(row + i, n) * sign, n, -INFINITY)));
    vf peak = vf_at_least(vf_at_least(peaks[0], peaks[1]), vf_at_least(peaks[2], peaks[3]));
    TG_UNROLL
    for (int shift = 0; shift < __builtin_ctz(TG_LANES); shift++)
        peak = vf_at_least(peak, (vf)vi_exchange((vi)peak, 1 << shift));
    return peak[0] * sign;
}

TG_INLINE vf store_exponentials(float *to, const float *from, int64_t count, float peak, float slope)
{
    const vf exponentials = lane_exp_of_negative((load(from, count) - peak) * slope);
    store(to, exponentials, count);
    return keep(exponentials, count, 0);
}

/* Stores the exponentials, and returns their total. */
static float exponentiate(float *to, const float *from, int64_t length, float peak, float slope)
{
    vf total = {0};
    for (int64_t first = 0; first < length; first += STRETCH) {
        vf sum = {0};
        FOR_VECTORS(2, first, tg_min(first + STRETCH, length),
                    sum += store_exponentials(to + i, from + i, n, peak, slope));
        total += sum;
    }
    return sum_of_lanes(total);
}

static float exponentiate_exactly(float *to, const float *from, int64_t length, float peak, float slope)
{
    int64_t total_units = 0, total_fine = 0;
    for (int64_t first = 0; first < length; first += STRETCH) {
        vi units = {0}, fine = {0}, more;
        FOR_VECTORS(1, first, tg_min(first + STRETCH, length), {
            units += lane_softmax_units(store_exponentials(to + i, from + i, n, peak, slope), &more);
            fine += more;
        });
        total_units += sum_of_integer_lanes(units);
        total_fine += sum_of_integer_lanes(fine);
    }
    return lane_softmax_total(total_units, total_fine)[0];
}

/* A total near 1 has lost most digits of the `rest`, which is what the exponentials below 1 sum to. A confident class's
 * log-probability is made of those digits. */
TG_INLINE vf log_of_total(vf total, vf rest)
{
    return vf_select(total < 1 + 0x1p-6F, rest * (1 - rest * (0.5F - rest * (1 / 3.0F))), lane_log(total));
}

TG_INLINE vf unless_one(vf exponentials)
{
    return vf_select(exponentials < 1, exponentials, (vf){0});
}

static float sum_below_one(const float *exponentials, int64_t length)
{
    vf sum = {0};
    FOR_VECTORS(1, 0, length, sum += unless_one(keep(load(exponentials + i, n), n, 0)));
    return sum_of_lanes(sum);
}

/* One row in each lane. They are short enough for their exact sums to fit. */
TG_INLINE void softmax_lanes(const tg_normalizer *normalizer, float *first, int64_t stride, bool exact)
{
    const float slope = normalizer->step.beta * normalizer->input_scale, sign = slope < 0 ? -1 : 1;
    const bool logarithm = normalizer->step.function == TG_NORMALIZE_LOG_SOFTMAX;
    const float *end = first + normalizer->length * stride;
    vf peak = vf_splat(-INFINITY), total = {0}, rest = {0};
    vi units = {0}, fine = {0}, more;
    for (const float *at = first; at < end; at += stride)
        peak = vf_at_least(peak, vf_load(at) * sign);
    peak *= sign;
    for (float *at = first; at < end; at += stride) {
        const vf distance = (vf_load(at) - peak) * slope, exponential = lane_exp_of_negative(distance);
        vf_store(at, logarithm ? distance : exponential);
        total += exponential;
        if (logarithm)
            rest += unless_one(exponential);
        units += lane_softmax_units(exponential, &more);
        fine += more;
    }
    if (exact)
        total = lane_softmax_join(vf_from_vi(units), vf_from_vi(fine));
    const vf factor = logarithm ? vf_splat(1) : 1 / total;
    const vf addend = !logarithm ? (vf){0} : exact ? -lane_log(total) : -log_of_total(total, rest);
    for (float *at = first; at < end; at += stride)
        vf_store(at, vf_load(at) * factor + addend);
}

/* Layer, RMS and L2 normalization. */

/* The sum of a row, or of the squares of its distances from `centre`. */
TG_INLINE float sum_about(const float *row, int64_t length, float centre, bool squares)
{
    vf total = {0};
    for (int64_t first = 0; first < length; first += STRETCH) {
        vf sums[4] = {{0}, {0}, {0}, {0}};
        FOR_VECTORS(4, first, tg_min(first + STRETCH, length), {
            const vf x = keep(squares ? load(row + i, n) - centre : load(row + i, n), n, 0);
            sums[way] = squares ? vf_muladd(x, x, sums[way]) : sums[way] + x;
        });
        total += (sums[0] + sums[1]) + (sums[2] + sums[3]);
    }
    return sum_of_lanes(total);
}

static void sum_exactly(const float *row, int64_t length, int64_t *sum, int64_t *squares)
{
    *sum = *squares = 0;
    for (int64_t first = 0; first < length; first += STRETCH) {
        vi sums = {0};
        vu low = {0}, high = {0};
        FOR_VECTORS(1, first, tg_min(first + STRETCH, length), {
            const vi x = vi_round(load(row + i, n));
            sums += x;
            low += (vu)x * (vu)x & 0xffff;
            high += (vu)x * (vu)x >> 16;
        });
        *sum += sum_of_integer_lanes(sums);
        *squares += sum_of_integer_lanes((vi)low) + sum_of_integer_lanes((vi)high) * 0x10000;
    }
}

static row_terms spread_terms(const tg_normalizer *normalizer, const float *row)
{
    const tg_normalize_function function = normalizer->step.function;
    const int64_t length = normalizer->length;
    vf whole = {0}, fraction = {0}, squares, mean_square;
    if (normalizer->quantized) {
        int64_t sum, exact_squares;
        sum_exactly(row, length, &sum, &exact_squares);
        squares = vf_splat((float)exact_squares);
        mean_square = function == TG_NORMALIZE_LAYER
                          ? lane_integer_variance(sum, exact_squares, length, &whole, &fraction)
                          : lane_integer_mean(exact_squares, length);
    } else {
        if (function == TG_NORMALIZE_LAYER)
            whole = vf_splat(sum_about(row, length, 0, false) / (float)length);
        squares = vf_splat(sum_about(row, length, whole[0], true));
        mean_square = vf_splat(squares[0] / (float)length);
    }
    const float scale = normalizer->input_scale, epsilon = normalizer->step.epsilon;
    const vf factor = function == TG_NORMALIZE_L2 ? lane_l2_factor(squares, scale, epsilon)
                                                  : lane_rms_factor(mean_square, scale, epsilon);
    return (row_terms){whole[0], fraction[0], factor[0], 0};
}

/* One row of floats in each lane. */
TG_INLINE void spread_lanes(const tg_normalizer *normalizer, float *first, int64_t stride)
{
    const tg_normalize_step step = normalizer->step;
    const int64_t length = normalizer->length;
    vf mean = {0}, squares = {0};
    for (int64_t i = 0; i < length && step.function == TG_NORMALIZE_LAYER; i++)
        mean += vf_load(first + i * stride);
    mean /= (float)length;
    for (int64_t i = 0; i < length; i++) {
        const vf x = vf_load(first + i * stride) - mean;
        squares = vf_muladd(x, x, squares);
    }
    const vf factor = step.function == TG_NORMALIZE_L2 ? lane_l2_factor(squares, 1, step.epsilon)
                                                       : lane_rms_factor(squares / (float)length, 1, step.epsilon);
    for (int64_t i = 0; i < length; i++) {
        const vf y = (vf_load(first + i * stride) - mean) * factor * (normalizer->scale ? normalizer->scale[i] : 1);
        vf_store(first + i * stride, normalizer->shift ? y + normalizer->shift[i] : y);
    }
}

static void apply(const tg_normalizer *normalizer, float *to, const float *from, row_terms terms)
{
    const float *scale = normalizer->scale, *shift = normalizer->shift;
    const int64_t length = normalizer->length;
    const bool plain = terms.second == 0 && terms.addend == 0;
    if (plain && !scale && !shift) {
        FOR_VECTORS(2, 0, length, store(to + i, (load(from + i, n) - terms.first) * terms.factor, n));
        return;
    }
    if (plain && scale && shift) {
        FOR_VECTORS(2, 0, length,
                    store(to + i,
                          (load(from + i, n) - terms.first) * terms.factor * load(scale + i, n) + load(shift + i, n),
                          n));
        return;
    }
    FOR_VECTORS(1, 0, length, {
        vf y = (load(from + i, n) - terms.first - terms.second) * terms.factor + terms.addend;
        if (scale)
            y *= load(scale + i, n);
        if (shift)
            y += load(shift + i, n);
        store(to + i, y, n);
    });
}

void TG_PER_UNIT(tg_normalize_rows)(const tg_normalizer *normalizer, float *to, int64_t to_stride, const float *from,
                                    int64_t from_stride, int64_t rows)
{
    const tg_normalize_function function = normalizer->step.function;
    const int64_t length = normalizer->length;
    const float slope = normalizer->step.beta * normalizer->input_scale;
    const bool exponential = function <= TG_NORMALIZE_LOG_SOFTMAX;
    row_terms terms[TG_NORMALIZE_MAX_ROWS];
    for (int64_t i = 0; i < rows; i++)
        terms[i] = exponential ? (row_terms){peak_of(from + i * from_stride, length, slope < 0 ? -1 : 1), 0, slope, 0}
                               : spread_terms(normalizer, from + i * from_stride);
    for (int64_t i = 0; exponential && i < rows; i++) {
        const float total = (normalizer->quantized ? exponentiate_exactly : exponentiate)(
            to + i * to_stride, from + i * from_stride, length, terms[i].first, slope);
        if (function == TG_NORMALIZE_SOFTMAX)
            terms[i] = (row_terms){.factor = 1 / total};
        else if (normalizer->quantized)
            terms[i].addend = -lane_log(vf_splat(total))[0];
        else
            terms[i].addend = -log_of_total(vf_splat(total), vf_splat(sum_below_one(to + i * to_stride, length)))[0];
    }
    for (int64_t i = 0; i < rows; i++)
        apply(normalizer, to + i * to_stride,
              function == TG_NORMALIZE_SOFTMAX ? to + i * to_stride : from + i * from_stride, terms[i]);
}

void TG_PER_UNIT(tg_normalize_columns)(const tg_normalizer *normalizer, float *values, int64_t stride, int64_t count)
{
    for (int64_t i = 0; i < count; i += TG_LANES) {
        if (normalizer->step.function > TG_NORMALIZE_LOG_SOFTMAX)
            spread_lanes(normalizer, values + i, stride);
        else if (normalizer->quantized)
            softmax_lanes(normalizer, values + i, stride, true);
        else
            softmax_lanes(normalizer, values + i, stride, false);
    }
}
