#include "support/products.h"

static const tg_type byte_types[] = {TG_U8, TG_S8}, integer_outputs[] = {TG_U8, TG_S8, TG_U8, TG_S8, TG_S32, TG_F32};

typedef struct product {
    tg_step step;
    bool constant; /* whether the weights and the bias must be */
    tg_view input, weights, bias, output;
} product;

static void finish_conv(trial *t, const product *p)
{
    TRIAL_STEP(t, p->step, p->input, p->weights, p->bias, p->output);
    expect_convolution(t, t->steps);
    trial_finish(t);
}

/* Gives a product operands of these shapes, in any types and layouts. */
static void choose_operands(trial *t, product *p, bool floats, const int64_t *from, const int64_t *kernel,
                            const int64_t *to)
{
    random_state *random = &t->random;
    const bool conv = p->step.primitive == TG_PRIM_CONV;
    const tg_type float_weights[] = {TG_F32, TG_F32, TG_F32, TG_F16, TG_BF16, TG_S8, TG_U8};
    const tg_tensor_info input = trial_info(t, floats ? TG_F32 : RANDOM_ITEM(random, byte_types), 4, from);
    /* The CPU may round a float input to 16 bits for many 8-bit weights, which has its own tests. */
    const int64_t choices = (int64_t)TG_COUNT(float_weights) -
                            (t->fast_math || kernel[0] * kernel[1] * kernel[2] * kernel[3] > 2000 ? 2 : 0);
    const tg_type type =
        floats ? float_weights[random_between(random, 0, choices - 1)] : RANDOM_ITEM(random, byte_types);
    const tg_tensor_info weights = (conv ? product_weights_info : trial_info)(t, type, 4, kernel);
    tg_tensor_info output = trial_info(t, floats ? TG_F32 : RANDOM_ITEM(random, integer_outputs), 4, to);

    if (tg_type_size(output.type) == 1) /* so that few results saturate */
        output.quant.scale =
            input.quant.scale * weights.quant.scale * 120 * (float)(kernel[3] * (conv ? kernel[1] : 1));

    p->input = trial_tensor(t, TG_BUFFER_INPUT, input, random_one_in(random, 4) ? PADDED : DENSE);
    const int layouts[] = {DENSE, DENSE, PERMUTED, SCATTERED}, layout = RANDOM_ITEM(random, layouts);
    p->weights = trial_tensor(
        t, random_one_in(random, conv ? 6 : 2) && !p->constant ? TG_BUFFER_INPUT : TG_BUFFER_CONSTANT, weights, layout);
    p->output = trial_tensor(t, TG_BUFFER_OUTPUT, output, random_one_in(random, 4) ? PADDED : DENSE);
    if (conv && !random_one_in(random, 5))
        p->bias =
            product_bias(t, floats && random_one_in(random, 4) && !p->constant ? TG_BUFFER_INPUT : TG_BUFFER_CONSTANT,
                         &p->input, to[3], 50000);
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
    return window_outputs(axis, size);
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

/* Weights near their zero point, with a few at the ends of their range and a few pairs at the edge of what 16 bits
 * hold. */
static void test_small_weights(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 30; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int32_t size = seed % 3 ? 1 : 2;
        const tg_window_axis axis = {size, 1, 1, size - 1, 0};
        const int64_t depth = random_between(random, 30, 70), outputs = random_size(random, 70),
                      width = random_between(random, 1, 9);
        product p = {.step = {.primitive = TG_PRIM_CONV, .conv = {{axis, axis}, 1}}};
        tg_tensor_info weights = trial_info(t, byte_types[seed % 2], SHAPE(outputs, size, size, depth));
        weights.quant.zero_point = (int32_t)(lowest_of(weights.type) + random_between(random, 66, 190));
        p.input = trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, TG_U8, SHAPE(1, 2, width, depth)), DENSE);
        p.weights = trial_tensor(t, TG_BUFFER_CONSTANT, weights, DENSE);
        p.output = trial_tensor(t, TG_BUFFER_OUTPUT, trial_info(t, TG_S32, SHAPE(1, 2, width, outputs)), DENSE);
        trial_fill(t, &p.weights, seed % 5 ? -30 : 28, seed % 5 ? 30 : 34); /* four of 32 are at the edge too */
        const int32_t pairs[][2] = {{255, -9},  {-255, 9},  {64, 64},  {64, 65},
                                    {-64, -64}, {-64, -65}, {128, -1}, {-129, 1}};
        for (int i = 0; i < 3; i++) {
            const int64_t at = random_between(random, 0, tg_tensor_elements(&weights) - 2);
            const int32_t *pair = RANDOM_ITEM(random, pairs);
            trial_set(t, &p.weights, at, pair[0]);
            trial_set(t, &p.weights, at + 1, pair[1]);
        }
        if (seed % 4 < 2)
            trial_fill(t, &p.input, 255 - p.input.info.quant.zero_point, 255);
        finish_conv(t, &p);
    }
}

/* Pairs of these products overflow 16 bits, and the larger sums the bits that Winograd's method leaves. */
static void test_extreme_values(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 32; seed++) {
        trial *t = trial_begin(seed);
        const int32_t taps = seed & 8 ? 3 : 1;
        const tg_window_axis axis = {taps, 1, 1, taps / 2, taps / 2};
        product p = {.step = {.primitive = TG_PRIM_CONV, .conv = {{axis, axis}, 1}}};
        const int64_t depth = seed & 16 ? 128 : 64;
        tg_tensor_info input = trial_info(t, TG_U8, SHAPE(1, 8, 8, depth));
        tg_tensor_info weights = trial_info(t, seed & 1 ? TG_U8 : TG_S8, SHAPE(16, taps, taps, depth));
        input.quant.zero_point = seed & 2 ? 255 : 0;
        weights.quant.zero_point = seed & 1 && seed & 4 ? 255 : 0;
        p.input = trial_tensor(t, TG_BUFFER_INPUT, input, DENSE);
        p.weights = trial_tensor(t, TG_BUFFER_CONSTANT, weights, DENSE);
        p.output = trial_tensor(t, TG_BUFFER_OUTPUT, trial_info(t, TG_S32, SHAPE(1, 8, 8, 16)), DENSE);
        trial_fill(t, &p.input, seed & 2 ? -255 : 255, seed & 2 ? -255 : 255);
        trial_fill(t, &p.weights, seed & 4 ? -255 : 255, seed & 4 ? -255 : 255);
        t->optimize = true;
        finish_conv(t, &p);
    }
}

/* Large enough that Winograd's method is chosen, with tiles of either size, on the targets where it pays. */
static void test_three_by_three(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int32_t above = (int32_t)random_between(random, 0, 2), left = (int32_t)random_between(random, 0, 2);
        const int32_t dilation = seed < 16 ? 1 : 2 + (seed % 3 == 0);
        product p = {
            .step = {.primitive = TG_PRIM_CONV, .conv = {{{3, 1, dilation, above, 1}, {3, 1, dilation, left, 1}}, 1}},
            .constant = true};
        const int64_t batch = 1 + (seed % 5 == 0), depth = 32 + 2 * random_between(random, 0, 4),
                      outputs = random_between(random, 24, 50);
        const int64_t height = seed == 2 || seed == 3 ? 129
                               : seed % 4             ? random_between(random, 6, 9) * dilation - seed % 2
                                                      : 2;
        const int64_t width = seed == 1 ? 70 : height > 100 ? 4 : random_between(random, 7, 14);
        choose_operands(t, &p, seed % 2 == 0,
                        (int64_t[]){batch, height - above + 2 * dilation - 1 + (seed % 3 == 0 ? 3 : 0),
                                    width - left + 2 * dilation - 1, depth},
                        (int64_t[]){outputs, 3, 3, depth}, (int64_t[]){batch, height, width, outputs});
        if (seed % 4 == 2) {
            const float strays[] = {NAN, INFINITY, -INFINITY};
            for (int i = 0; i < 3; i++)
                trial_set(t, &p.input, random_between(random, 0, tg_tensor_elements(&p.input.info) - 1), strays[i]);
        }
        t->optimize = true;
        if (seed == 2)
            t->kernel = "winograd_f32";
        finish_conv(t, &p);
    }
}

/* Deep enough for the matrix units. The floats are whole numbers, which bfloat16 holds exactly. */
static void test_deep_products(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 36; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int32_t size = seed % 3 ? 1 : 3, stride = seed % 4 == 3 ? 2 : 1;
        const tg_window_axis axis = {size, stride, 1, size / 2, size / 2};
        product p = {.step = {.primitive = TG_PRIM_CONV, .conv = {{axis, axis}, 1}}};
        const bool floats = t->fast_math = seed < 16;
        const int64_t depth = seed % 2 ? 64 : random_between(random, 32, 100), outputs = random_between(random, 9, 50);
        const int64_t from[] = {1 + (seed % 5 == 0), random_between(random, 3, 7), random_between(random, 5, 19),
                                depth};
        choose_operands(t, &p, floats, from, (int64_t[]){outputs, size, size, depth},
                        (int64_t[]){from[0], window_outputs(&axis, from[1]), window_outputs(&axis, from[2]), outputs});
        const tg_view *operands[] = {&p.input, &p.weights};
        for (int k = 0; k < 2 && floats; k++)
            for (int64_t i = tg_tensor_elements(&operands[k]->info) - 1; i >= 0; i--)
                trial_set(t, operands[k], i, (double)random_between(random, -9, 9));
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
        for (int64_t i = 0; i < outer * inner; i++) {
            /* Each pair of matrices is a conv with a window of one pixel. */
            tg_view views[] = {p.input, p.weights, p.bias, p.output};
            for (int k = 0; k < 4; k += k == TG_CONV_WEIGHTS ? 2 : 1) {
                views[k] = tg_view_slice(&views[k], 0, i / inner, 1, 1);
                views[k] = tg_view_slice(&views[k], 1, i % inner, 1, 1);
            }
            views[TG_CONV_WEIGHTS] = tg_view_move_axis(&views[TG_CONV_WEIGHTS], 2, 0);
            tg_step conv = t->steps[0];
            conv.operands = views;
            conv.conv.window = (tg_window){{1, 1, 1, 0, 0}, {1, 1, 1, 0, 0}};
            expect_convolution(t, &conv);
        }
        trial_finish(t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_window),     cmocka_unit_test(test_rows_and_columns),
                                       cmocka_unit_test(test_small_weights),  cmocka_unit_test(test_extreme_values),
                                       cmocka_unit_test(test_three_by_three), cmocka_unit_test(test_deep_products),
                                       cmocka_unit_test(test_matmul)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
