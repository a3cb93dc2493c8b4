#include "support/trial.h"

static const tg_type types[] = {TG_F32, TG_U8, TG_S8, TG_F32, TG_S16, TG_U16, TG_S32, TG_S64, TG_BOOL};

/* The elements that one result comes from. */
typedef struct column {
    const trial *t;
    const tg_view *input;
    int64_t first, stride, count;
} column;

static bool locates(tg_reduce_function function)
{
    return function == TG_REDUCE_ARG_MIN || function == TG_REDUCE_ARG_MAX;
}

/* Whether element `i` beats element `best`. */
static bool beats(column c, int64_t i, int64_t best, bool smallest)
{
    const int64_t at = c.first + i * c.stride, best_at = c.first + best * c.stride;
    if (!is_float(c.input->info.type)) {
        const int64_t a = trial_get_integer(c.t, c.input, at), b = trial_get_integer(c.t, c.input, best_at);
        return smallest ? a < b : a > b;
    }
    const double a = trial_get(c.t, c.input, at), b = trial_get(c.t, c.input, best_at);
    return !isnan(b) && (isnan(a) || (smallest ? a < b : a > b));
}

static int64_t extreme_of(column c, tg_reduce_function function)
{
    int64_t best = 0;
    for (int64_t i = 1; i < c.count; i++)
        best = beats(c, i, best, function == TG_REDUCE_MIN || function == TG_REDUCE_ARG_MIN) ? i : best;
    return best;
}

static int64_t reduce_integers(column c, tg_reduce_function function)
{
    if (function >= TG_REDUCE_MIN)
        return trial_get_integer(c.t, c.input, c.first + extreme_of(c, function) * c.stride);
    uint64_t result = function == TG_REDUCE_PRODUCT;
    for (int64_t i = 0; i < c.count; i++) {
        const uint64_t x = (uint64_t)trial_get_integer(c.t, c.input, c.first + i * c.stride);
        result = function == TG_REDUCE_PRODUCT ? result * x : result + (function == TG_REDUCE_SUM ? x : x * x);
    }
    return (int64_t)result;
}

static double reduce_floats(column c, tg_reduce_function function, double *tolerance)
{
    if (function >= TG_REDUCE_MIN)
        return trial_get(c.t, c.input, c.first + extreme_of(c, function) * c.stride);
    double sum = 0;
    float product = 1;
    for (int64_t i = 0; i < c.count; i++) {
        const double x = trial_get(c.t, c.input, c.first + i * c.stride), term = function == TG_REDUCE_SUM ? x : x * x;
        product *= (float)x;
        sum += term;
        *tolerance += function == TG_REDUCE_PRODUCT ? 0 : fabs(term) * 2e-6;
    }
    return function == TG_REDUCE_PRODUCT ? product : sum;
}

static void finish_reduce(trial *t, tg_reduce_step reduce, tg_view input, tg_view output)
{
    TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_REDUCE, .reduce = reduce}), input, output);
    const int64_t length = input.info.shape[1], width = input.info.shape[2];
    for (int64_t i = tg_tensor_elements(&output.info) - 1; i >= 0; i--) {
        const column c = {t, &input, i / width * length * width + i % width, width, length};
        double tolerance = 0;
        if (locates(reduce.function)) {
            trial_expect_integer(t, &output, i, extreme_of(c, reduce.function));
        } else if (is_float(input.info.type)) {
            const float result = (float)reduce_floats(c, reduce.function, &tolerance);
            trial_expect(t, &output, i, result * reduce.factor, tolerance);
        } else if (reduce.factor == 1 && !is_float(output.info.type)) {
            trial_expect_integer(t, &output, i, reduce_integers(c, reduce.function));
        } else {
            trial_expect(t, &output, i, (float)reduce_integers(c, reduce.function) * reduce.factor, 0);
        }
    }
    trial_finish(t);
}

/* Long rows, short rows, narrow columns or wide ones. */
static void any_shape(random_state *random, int64_t shape[3])
{
    const int64_t form = random_between(random, 0, 3);
    shape[2] = form < 2 ? 1 : random_size(random, form == 2 ? 20 : 600);
    shape[1] = form == 0 ? random_between(random, 60, 700) : random_size(random, form == 1 ? 40 : 2 + 2400 / shape[2]);
    shape[0] = random_between(random, 1, 1 + 5000 / (shape[1] * shape[2] + 8));
}

static tg_view any_input(trial *t, tg_type type, tg_reduce_function function)
{
    int64_t shape[3];
    any_shape(&t->random, shape);
    const tg_tensor_info info = trial_info(t, type, 3, shape);
    tg_view input =
        trial_tensor(t, TG_BUFFER_INPUT, info, shape[2] > 1 && random_one_in(&t->random, 3) ? PADDED : DENSE);
    if (function == TG_REDUCE_PRODUCT)
        trial_fill(t, &input, type == TG_F32 ? 0.9 : 1, type == TG_F32 ? 1.1 : 3);
    else if (function >= TG_REDUCE_MIN)
        trial_sprinkle(t, &input, shape[1] / 3 + 1);
    else if (tg_type_size(type) >= 4 && type != TG_F32)
        trial_fill(t, &input, -5e7, 5e7);
    if (type == TG_BOOL)
        for (int64_t i = tg_tensor_elements(&info) - 1; i >= 0; i--)
            trial_set(t, &input, i, random_one_in(&t->random, shape[1]) != (function == TG_REDUCE_MIN));
    return input;
}

static void test_each_function_on_each_type(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 7 * TG_COUNT(types) * 12; seed++) {
        const tg_type type = types[seed / 7 % TG_COUNT(types)];
        tg_reduce_step reduce = {(tg_reduce_function)(seed % 7), 1};
        const bool quantized = tg_type_size(type) <= 2 && type != TG_BOOL;
        if ((reduce.function == TG_REDUCE_PRODUCT && quantized) ||
            (type == TG_BOOL && reduce.function != TG_REDUCE_MIN && reduce.function != TG_REDUCE_MAX))
            continue;
        trial *t = trial_begin(seed);
        const tg_view input = any_input(t, type, reduce.function);
        const int64_t *shape = input.info.shape;
        tg_tensor_info info = tg_shaped(input.info, SHAPE(shape[0], shape[2]));
        if (locates(reduce.function)) {
            info = trial_info(t, random_one_in(&t->random, 2) ? TG_S32 : TG_S64, 2, info.shape);
        } else if (type != TG_BOOL && random_one_in(&t->random, 2)) {
            info = quantized ? trial_info(t, types[random_between(&t->random, 0, 6)], 2, info.shape) : info;
            reduce.factor = info.type == TG_S32 && quantized  ? 1
                            : reduce.function < TG_REDUCE_MIN ? 0.7F / (float)shape[1]
                                                              : 0.7F;
        }
        finish_reduce(t, reduce, input, trial_tensor(t, TG_BUFFER_OUTPUT, info, seed % 5 ? DENSE : PADDED));
    }
}

/* The longest sums that fit in 32 bits, and the next. */
static void test_sums_at_the_edge_of_32_bits(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 16; seed++) {
        trial *t = trial_begin(seed);
        const int64_t length = (seed & 1 ? 33025 : 32767) + (seed & 2 ? 2 : 0), width = seed & 4 ? 2 : 1;
        tg_tensor_info info = trial_info(t, seed & 1 ? TG_S8 : TG_S16, SHAPE(1, length, width));
        info.quant.zero_point = (int32_t)(seed & 8 ? lowest_of(info.type) : highest_of(info.type));
        const double farthest = -2.0 * info.quant.zero_point - 1;
        const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, info, DENSE);
        trial_fill(t, &input, farthest, farthest);
        finish_reduce(t, (tg_reduce_step){seed & 1 ? TG_REDUCE_SUM_OF_SQUARES : TG_REDUCE_SUM, 1}, input,
                      trial_tensor(t, TG_BUFFER_OUTPUT, trial_info(t, TG_S64, SHAPE(1, width)), DENSE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_function_on_each_type),
        cmocka_unit_test(test_sums_at_the_edge_of_32_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
