/* Normalize is held to the real result: within a step if quantized. Checksums pin the bytes on every architecture. */
#include "support/trial.h"

enum { INPUT, SCALE, SHIFT, OUTPUT };

static const tg_type quantized_types[] = {TG_U8, TG_S8, TG_S16, TG_U16};

/* Replaces a row of real values with its result. */
static void normalize(tg_normalize_step step, double *row, int64_t length)
{
    double peak = -INFINITY, mean = 0, total = 0, squares = 0;
    for (int64_t i = 0; i < length; i++) {
        peak = fmax(peak, step.beta * row[i]);
        mean += step.function == TG_NORMALIZE_LAYER ? row[i] / (double)length : 0;
    }
    for (int64_t i = 0; i < length; i++) {
        total += exp(step.beta * row[i] - peak);
        squares += (row[i] - mean) * (row[i] - mean);
    }
    for (int64_t i = 0; i < length; i++) {
        switch (step.function) {
        case TG_NORMALIZE_SOFTMAX: row[i] = exp(step.beta * row[i] - peak) / total; break;
        case TG_NORMALIZE_LOG_SOFTMAX: row[i] = step.beta * row[i] - peak - log(total); break;
        case TG_NORMALIZE_L2: row[i] /= sqrt(squares) < step.epsilon ? step.epsilon : sqrt(squares); break;
        default: row[i] = (row[i] - mean) / sqrt(squares / (double)length + step.epsilon);
        }
    }
}

static double scale_of(const tg_view *view)
{
    return is_float(view->info.type) ? 1 : view->info.quant.scale;
}

static void finish_normalize(trial *t, tg_normalize_step step, const tg_view operands[4], double tolerance)
{
    trial_step(t, (tg_step){.primitive = TG_PRIM_NORMALIZE, .normalize = step}, operands, 4);
    const tg_view *output = &operands[OUTPUT];
    const int64_t length = output->info.shape[1];
    double *row = TG_NEW(&t->region, double, (size_t)length);
    for (int64_t first = 0; first < output->info.shape[0] * length; first += length) {
        for (int64_t i = 0; i < length; i++)
            row[i] = trial_get(t, &operands[INPUT], first + i) * scale_of(&operands[INPUT]);
        normalize(step, row, length);
        for (int64_t i = 0; i < length; i++) {
            double y = row[i] * (tg_view_is_present(&operands[SCALE]) ? trial_get(t, &operands[SCALE], i) : 1);
            y += tg_view_is_present(&operands[SHIFT]) ? trial_get(t, &operands[SHIFT], i) : 0;
            trial_expect(t, output, first + i, y / scale_of(output),
                         is_float(output->info.type) ? tolerance * (1 + fabs(y)) : 1);
        }
    }
    trial_finish(t);
}

/* Makes up all the operands, and the step. */
static tg_normalize_step any_case(trial *t, tg_type from, tg_type to, tg_view operands[4])
{
    const tg_normalize_function function = (tg_normalize_function)(t->seed % 5);
    const int64_t length = random_size(&t->random, t->seed % 7 ? 200 : 2500);
    const int64_t rows = random_between(&t->random, 1, 2 + 1500 / (length + 8));
    operands[INPUT] =
        trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, from, SHAPE(rows, length)), t->seed % 3 ? DENSE : PADDED);
    for (int i = SCALE; i <= SHIFT; i++) {
        const bool present = random_one_in(&t->random, function >= TG_NORMALIZE_LAYER ? 2 : 8);
        operands[i] =
            present ? trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, TG_F32, SHAPE(length)), DENSE) : (tg_view){0};
    }
    tg_tensor_info info = trial_info(t, to, SHAPE(rows, length));
    if (!is_float(to) && function == TG_NORMALIZE_SOFTMAX)
        info.quant = (tg_quantization){.scale = tg_type_size(to) == 1 ? 0x1p-8F : 0x1p-16F,
                                       .zero_point = (int32_t)lowest_of(to)};
    operands[OUTPUT] = trial_tensor(t, TG_BUFFER_OUTPUT, info, t->seed % 4 ? DENSE : PADDED);
    static const float betas[] = {1, 1, 1, 0.3F, 4, -1};
    return (tg_normalize_step){function, RANDOM_ITEM(&t->random, betas), t->seed % 11 ? 1e-3F : 30};
}

static void test_floats(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 150; seed++) {
        trial *t = trial_begin(seed);
        tg_view operands[4];
        const tg_type type = seed % 13 ? TG_F32 : TG_F16;
        const tg_normalize_step step = any_case(t, type, seed % 9 ? type : TG_S8, operands);
        t->float_sums = true;
        if (seed % 8 == 0)
            trial_set(t, &operands[INPUT], random_between(&t->random, 0, operands[INPUT].info.shape[1] - 1), NAN);
        finish_normalize(t, step, operands, type == TG_F32 ? 1e-5 : 1e-3);
    }
}

/* Attention masks, and activations far from zero. */
static void test_extreme_floats(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 30; seed++) {
        trial *t = trial_begin(seed);
        tg_view operands[4];
        tg_normalize_step step = any_case(t, TG_F32, TG_F32, operands);
        const int64_t *shape = operands[INPUT].info.shape;
        step.beta = 1;
        trial_fill(t, &operands[INPUT], 900, 1100);
        for (int64_t i = 0; step.function <= TG_NORMALIZE_LOG_SOFTMAX && i < shape[0] * shape[1]; i++)
            if (i % shape[1] % 3 == 1)
                trial_set(t, &operands[INPUT], i, i % 2 ? -INFINITY : -1e30);
        finish_normalize(t, step, operands, step.function == TG_NORMALIZE_LAYER && shape[1] < 4 ? 1e-3 : 1e-4);
    }
}

static void test_quantized(void **state)
{
    (void)state;
    uint32_t checksum = 0;
    for (uint64_t seed = 0; seed < 200; seed++) {
        trial *t = trial_begin(seed);
        t->checksum = &checksum;
        tg_view operands[4];
        const tg_type from = quantized_types[seed / 5 % 4], to = RANDOM_ITEM(&t->random, quantized_types);
        const tg_normalize_step step = any_case(t, from, seed % 3 ? from : to, operands);
        if (seed % 6 == 0) {
            const double top = (double)(highest_of(from) - operands[INPUT].info.quant.zero_point);
            trial_fill(t, &operands[INPUT], top - 2, top);
        }
        finish_normalize(t, step, operands, 0);
    }
    assert_int_equal(checksum, 0xb4e7131f);
}

/* Each of the many small exponentials is below the resolution of a float total, but together they count. */
static void test_softmax_with_a_long_tail(void **state)
{
    (void)state;
    trial *t = trial_begin(0);
    tg_view operands[4] = {0};
    operands[INPUT] = trial_tensor(t, TG_BUFFER_INPUT, tg_shaped(tg_qsymm16(1e-3F), SHAPE(1, 60000)), DENSE);
    operands[OUTPUT] = trial_tensor(t, TG_BUFFER_OUTPUT, tg_shaped(tg_qasymm16(0x1p-16F, 0), SHAPE(1, 60000)), DENSE);
    trial_fill(t, &operands[INPUT], -9000, -9000);
    trial_set(t, &operands[INPUT], 7, 8000);
    finish_normalize(t, (tg_normalize_step){TG_NORMALIZE_SOFTMAX, 1, 0}, operands, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_floats),
        cmocka_unit_test(test_extreme_floats),
        cmocka_unit_test(test_quantized),
        cmocka_unit_test(test_softmax_with_a_long_tail),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
