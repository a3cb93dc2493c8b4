#include "support/trial.h"

static const tg_type byte_types[] = {TG_U8, TG_S8}, integer_outputs[] = {TG_U8, TG_S8, TG_U8, TG_S8, TG_S32, TG_F32};

typedef struct product {
    tg_step step;
    tg_view input, weights, bias, output;
} product;

/* Centred values, read once: the reference loops are the slow part of these tests. */
static double *values_of(trial *t, const tg_view *view)
{
    const int64_t count = tg_tensor_elements(&view->info), per_channel = count / view->info.shape[0];
    tg_view plain = *view;
    plain.info.quant = (tg_quantization){0};
    double *values = TG_NEW(&t->region, double, (size_t)count);
    assert_non_null(values);
    for (int64_t i = 0; i < count; i++) {
        const tg_quantization *quant = &view->info.quant;
        values[i] =
            trial_get(t, &plain, i) - (quant->zero_points ? quant->zero_points[i / per_channel] : quant->zero_point);
    }
    return values;
}

static float scale_of(const tg_view *view, int64_t channel)
{
    const tg_quantization *quant = &view->info.quant;
    return quant->scales ? quant->scales[channel] : quant->scale != 0 ? quant->scale : 1;
}

/* `magnitude` is the sum of the terms' magnitudes, which the error of a float sum is in proportion to. */
static void expect_sum(trial *t, const product *p, int64_t index, double sum, double magnitude)
{
    const int64_t channel = index % p->output.info.shape[3];
    const double bias = p->bias.info.type ? trial_get(t, &p->bias, channel) : 0;
    const tg_bounds bounds = t->steps[t->step_count - 1].bounds;
    const float weight_scale = scale_of(&p->weights, channel);
    double result = sum + bias, tolerance = 0;
    if (is_float(p->input.info.type)) {
        result = sum * weight_scale + bias;
        tolerance = 1e-6 * (magnitude * weight_scale + fabs(bias));
    } else if (p->output.info.type != TG_S32) {
        result = (float)result * (scale_of(&p->input, 0) * weight_scale / scale_of(&p->output, 0));
    }
    trial_expect(t, &p->output, index,
                 result < bounds.min   ? bounds.min
                 : result > bounds.max ? bounds.max
                                       : result,
                 tolerance);
}

static void finish_conv(trial *t, const product *p)
{
    TRIAL_STEP(t, p->step, p->input, p->weights, p->bias, p->output);
    const double *input = values_of(t, &p->input), *weights = values_of(t, &p->weights);
    const int64_t *from = p->input.info.shape, *to = p->output.info.shape, depth = p->weights.info.shape[3];
    const tg_window *window = &p->step.conv.window;
    const int64_t taps = (int64_t)window->y.size * window->x.size, group_outputs = to[3] / p->step.conv.groups;
    for (int64_t i = 0; i < tg_tensor_elements(&p->output.info); i++) {
        const int64_t channel = i % to[3], column = i / to[3] % to[2], row = i / to[3] / to[2];
        double sum = 0, magnitude = 0;
        for (int64_t tap = 0; tap < taps; tap++) {
            const int64_t y =
                row % to[1] * window->y.stride + tap / window->x.size * window->y.dilation - window->y.before;
            const int64_t x = column * window->x.stride + tap % window->x.size * window->x.dilation - window->x.before;
            if (y < 0 || x < 0 || y >= from[1] || x >= from[2])
                continue;
            const double *a =
                input + ((row / to[1] * from[1] + y) * from[2] + x) * from[3] + channel / group_outputs * depth;
            const double *b = weights + (channel * taps + tap) * depth;
            for (int64_t k = 0; k < depth; k++) {
                sum += a[k] * b[k];
                magnitude += fabs(a[k] * b[k]);
            }
        }
        expect_sum(t, p, i, sum, magnitude);
    }
    trial_finish(t);
}

static void give_each_channel_a_scale(trial *t, tg_tensor_info *info, bool zero_points)
{
    const size_t count = (size_t)info->shape[0];
    float *scales = TG_NEW(&t->region, float, count);
    int32_t *zeros = TG_NEW(&t->region, int32_t, count);
    assert_true(scales && zeros);
    for (size_t i = 0; i < count; i++) {
        scales[i] = info->quant.scale * random_real(&t->random, 0.5F, 2);
        zeros[i] = (int32_t)random_between(&t->random, lowest_of(info->type), highest_of(info->type));
    }
    info->quant = (tg_quantization){.scales = scales, .zero_points = zero_points ? zeros : NULL};
}

/* Gives a product operands of these shapes, in any types and layouts. */
static void choose_operands(trial *t, product *p, bool floats, const int64_t *from, const int64_t *kernel,
                            const int64_t *to)
{
    random_state *random = &t->random;
    const bool conv = p->step.primitive == TG_PRIM_CONV;
    const tg_type float_weights[] = {TG_F32, TG_F32, TG_F32, TG_F16, TG_BF16, TG_S8, TG_U8};
    const tg_tensor_info input = trial_info(t, floats ? TG_F32 : RANDOM_ITEM(random, byte_types), 4, from);
    tg_tensor_info weights =
        trial_info(t, floats ? RANDOM_ITEM(random, float_weights) : RANDOM_ITEM(random, byte_types), 4, kernel);
    tg_tensor_info output = trial_info(t, floats ? TG_F32 : RANDOM_ITEM(random, integer_outputs), 4, to);
    if (weights.type == TG_S8 && random_one_in(random, 2))
        weights.quant.zero_point = 0;
    if (tg_type_size(output.type) == 1) /* so that few results saturate */
        output.quant.scale =
            input.quant.scale * weights.quant.scale * 120 * (float)(kernel[3] * (conv ? kernel[1] : 1));
    if (conv && !is_float(weights.type) && random_one_in(random, 2))
        give_each_channel_a_scale(t, &weights, random_one_in(random, 3));

    p->input = trial_tensor(t, TG_BUFFER_INPUT, input, random_one_in(random, 4) ? PADDED : DENSE);
    const int layouts[] = {DENSE, DENSE, PERMUTED, SCATTERED}, layout = RANDOM_ITEM(random, layouts);
    p->weights = trial_tensor(
        t, random_one_in(random, conv ? 6 : 1 + layout % 2 + !layout) ? TG_BUFFER_INPUT : TG_BUFFER_CONSTANT, weights,
        layout);
    p->output = trial_tensor(t, TG_BUFFER_OUTPUT, output, random_one_in(random, 4) ? PADDED : DENSE);
    if (conv && !random_one_in(random, 5)) {
        const tg_tensor_info bias = trial_info(t, floats ? TG_F32 : TG_S32, SHAPE(to[3]));
        p->bias =
            trial_tensor(t, floats && random_one_in(random, 4) ? TG_BUFFER_INPUT : TG_BUFFER_CONSTANT, bias, DENSE);
        if (!floats)
            trial_fill(t, &p->bias, -50000, 50000);
    }
    if (output.type != TG_S32 && random_one_in(random, 3))
        p->step.bounds = (tg_bounds){0, floats ? 6 : 60};
    t->optimize = random_one_in(random, 2);
}

/* Returns the size of the output. */
static int64_t any_axis(random_state *random, int64_t size, tg_window_axis *axis)
{
    axis->size = (int32_t)random_between(random, 1, 4);
    axis->stride =
        (int32_t)(random_one_in(random, 2) ? 1 : random_between(random, 2, random_one_in(random, 4) ? 9 : 2));
    axis->dilation = random_one_in(random, 4) ? (int32_t)random_between(random, 2, 30) : 1;
    const int64_t reach = (int64_t)(axis->size - 1) * axis->dilation;
    axis->before = random_one_in(random, 3) ? 0 : (int32_t)random_between(random, 0, reach / 2 + 1);
    axis->after = (int32_t)tg_max(random_one_in(random, 3) ? 0 : axis->before, reach + 1 - size - axis->before);
    return (size + axis->before + axis->after - reach - 1) / axis->stride + 1;
}

static void test_any_window(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 240; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        product p = {.step = {.primitive = TG_PRIM_CONV, .conv.groups = seed % 7 ? 1 : 3}};
        const int64_t depth = random_size(random, 20),
                      outputs = random_size(random, seed % 7 ? 70 : 20) * p.step.conv.groups;
        int64_t from[4] = {1 + (seed % 5 == 0), random_between(random, 1, 7), 1, depth * p.step.conv.groups};
        from[2] = random_size(random, 3 + 300 / outputs);
        int64_t to[4] = {from[0], any_axis(random, from[1], &p.step.conv.window.y), 1, outputs};
        to[2] = any_axis(random, from[2], &p.step.conv.window.x);
        choose_operands(t, &p, seed % 3 == 0, from,
                        (int64_t[]){outputs, p.step.conv.window.y.size, p.step.conv.window.x.size, depth}, to);
        finish_conv(t, &p);
    }
}

/* Every width of panel and height of tile, single pixels, several blocks, and columns of pixels. */
static void test_rows_and_columns(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 200; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int32_t taps = seed % 4 ? 1 : 3;
        product p = {
            .step = {.primitive = TG_PRIM_CONV, .conv = {{{taps, 1, 1, taps / 2, taps / 2}, {1, 1, 1, 0, 0}}, 1}}};
        const int64_t pixels = seed % 5 == 0 ? 1 : seed % 19 == 0 ? 1100 : random_between(random, 2, 20);
        const int64_t outputs = random_size(random, pixels == 1 ? 300 : pixels > 20 ? 5 : 100);
        const int64_t depth = random_size(random, pixels == 1 ? 300 : pixels > 20 ? 5 : 50);
        const int64_t height = seed % 2 ? 1 : pixels, width = pixels / height;
        choose_operands(t, &p, seed % 3 == 0, (int64_t[]){1, height, width, depth},
                        (int64_t[]){outputs, taps, 1, depth}, (int64_t[]){1, height, width, outputs});
        finish_conv(t, &p);
    }
}

/* Pairs of these products overflow 16 bits. */
static void test_extreme_values(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 16; seed++) {
        trial *t = trial_begin(seed);
        const int32_t taps = seed & 8 ? 3 : 1;
        const tg_window_axis axis = {taps, 1, 1, taps / 2, taps / 2};
        product p = {.step = {.primitive = TG_PRIM_CONV, .conv = {{axis, axis}, 1}}};
        tg_tensor_info input = trial_info(t, TG_U8, SHAPE(1, 4, 4, 64));
        tg_tensor_info weights = trial_info(t, seed & 1 ? TG_U8 : TG_S8, SHAPE(16, taps, taps, 64));
        input.quant.zero_point = seed & 2 ? 255 : 0;
        weights.quant.zero_point = seed & 1 && seed & 4 ? 255 : 0;
        p.input = trial_tensor(t, TG_BUFFER_INPUT, input, DENSE);
        p.weights = trial_tensor(t, TG_BUFFER_CONSTANT, weights, DENSE);
        p.output = trial_tensor(t, TG_BUFFER_OUTPUT, trial_info(t, TG_S32, SHAPE(1, 4, 4, 16)), DENSE);
        trial_fill(t, &p.input, seed & 2 ? -255 : 255, seed & 2 ? -255 : 255);
        trial_fill(t, &p.weights, seed & 4 ? -255 : 255, seed & 4 ? -255 : 255);
        t->optimize = true;
        finish_conv(t, &p);
    }
}

static void test_matmul(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 120; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        product p = {.step.primitive = TG_PRIM_MATMUL};
        const int64_t outer = 1 + (seed % 5 == 0), inner = 1 + seed % 4 / 2, rows = random_size(random, 15);
        const int64_t columns = random_size(random, seed % 17 ? 80 : 300),
                      depth = random_size(random, seed % 17 ? 40 : 300);
        choose_operands(t, &p, seed % 3 == 0, (int64_t[]){outer, inner, rows, depth},
                        (int64_t[]){outer, inner, columns, depth}, (int64_t[]){outer, inner, rows, columns});
        TRIAL_STEP(t, p.step, p.input, p.weights, p.bias, p.output);
        const double *input = values_of(t, &p.input), *weights = values_of(t, &p.weights);
        for (int64_t i = 0; i < tg_tensor_elements(&p.output.info); i++) {
            const double *a = input + i / columns * depth,
                         *b = weights + (i / columns / rows * columns + i % columns) * depth;
            double sum = 0, magnitude = 0;
            for (int64_t k = 0; k < depth; k++) {
                sum += a[k] * b[k];
                magnitude += fabs(a[k] * b[k]);
            }
            expect_sum(t, &p, i, sum, magnitude);
        }
        trial_finish(t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_window), cmocka_unit_test(test_rows_and_columns),
                                       cmocka_unit_test(test_extreme_values), cmocka_unit_test(test_matmul)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
