#include "support/products.h"

/* One depthwise step. What is left at zero is dense, constant and unbounded. */
typedef struct layer {
    tg_window window;
    tg_type weight_type, output_type;
    tg_buffer_kind weight_kind, output_kind;
    int weight_layout, output_layout;
    bool small_weights; /* but for one, as in real models with one scale for all channels */
    bool unbiased, hard_swish;
    tg_bounds bounds;
} layer;

static tg_view add_layer(trial *t, const layer *spec, tg_view input)
{
    const int64_t *shape = input.info.shape, channels = shape[3];
    const tg_window *window = &spec->window;
    const tg_tensor_info weight_info =
        product_weights_info(t, spec->weight_type, SHAPE(channels, window->y.size, window->x.size, 1));
    const tg_view weights = trial_tensor(t, spec->weight_kind, weight_info, spec->weight_layout);
    if (spec->small_weights) {
        trial_fill(t, &weights, -100, 100);
        trial_set(t, &weights, random_between(&t->random, 0, tg_tensor_elements(&weight_info) - 1),
                  t->seed & 1 ? 255 : -255);
    }
    const int64_t reach = random_one_in(&t->random, 8) ? 1 << 27 : 5000;
    const tg_view bias = spec->unbiased ? (tg_view){0} : product_bias(t, spec->weight_kind, &input, channels, reach);

    tg_tensor_info info = trial_info(
        t, spec->output_type,
        SHAPE(shape[0], window_outputs(&window->y, shape[1]), window_outputs(&window->x, shape[2]), channels));
    info.quant.scale *= 16;
    const tg_view output = trial_tensor(t, spec->output_kind, info, spec->output_layout);
    const tg_step step = {.primitive = TG_PRIM_DEPTHWISE,
                          .conv = {.window = *window, .hard_swish = spec->hard_swish},
                          .bounds = spec->bounds};
    TRIAL_STEP(t, step, input, weights, bias, output);
    t->cpu_only |= spec->hard_swish;
    expect_convolution(t, &t->steps[t->step_count - 1]);
    return output;
}

static const tg_type bytes[] = {TG_U8, TG_S8};

/* A layer that keeps its input's width of element. */
static layer any_layer(trial *t, tg_type input_type)
{
    static const tg_type float_weights[] = {TG_F32, TG_F32, TG_F32, TG_F16, TG_BF16, TG_S8, TG_U8};
    random_state *random = &t->random;
    const bool floats = input_type == TG_F32;
    layer spec = {.weight_kind = TG_BUFFER_CONSTANT, .output_kind = TG_BUFFER_OUTPUT};
    spec.weight_type = floats ? RANDOM_ITEM(random, float_weights) : RANDOM_ITEM(random, bytes);
    spec.output_type = floats ? TG_F32 : RANDOM_ITEM(random, bytes);
    spec.weight_layout = random_one_in(random, 2) ? DENSE : SCATTERED;
    spec.small_weights = !floats && random_one_in(random, 2);
    spec.unbiased = random_one_in(random, 6);
    spec.hard_swish = floats && random_one_in(random, 5);
    if (random_one_in(random, 3))
        spec.bounds = (tg_bounds){0, floats ? 6 : 90};
    return spec;
}

static tg_window_axis any_axis(random_state *random, int32_t largest)
{
    tg_window_axis axis = {.size = (int32_t)random_between(random, 1, largest)};
    axis.stride = random_one_in(random, 2) ? 1 : (int32_t)random_between(random, 2, 3);
    axis.dilation = random_one_in(random, 4) ? (int32_t)random_between(random, 2, 4) : 1;
    axis.before = (int32_t)random_between(random, 0, axis.size + 1);
    axis.after = (int32_t)random_between(random, 0, axis.size + 1);
    return axis;
}

static tg_window_axis same_padding(int32_t size, int32_t stride, int32_t dilation)
{
    return (tg_window_axis){size, stride, dilation, size / 2 * dilation, size / 2 * dilation};
}

static void test_any_window(void **state)
{
    (void)state;
    static const tg_type types[] = {TG_F32, TG_U8, TG_S8};
    for (uint64_t seed = 0; seed < 240; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        int64_t shape[4] = {1 + (seed % 11 == 0), random_between(random, 1, 6)};
        shape[3] = random_size(random, seed % 13 ? 140 : 300);
        shape[2] = random_size(random, tg_min(2 + 500 / shape[3], 150));
        const tg_tensor_info info = trial_info(t, types[seed % 3], 4, shape);
        const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, info, random_one_in(random, 3) ? PADDED : DENSE);
        if (seed % 4 == 0)
            trial_set(t, &input, random_between(random, 0, tg_tensor_elements(&info) - 1), NAN);

        layer spec = any_layer(t, info.type);
        spec.window.y = any_axis(random, seed % 17 ? 4 : 9);
        spec.window.x = any_axis(random, seed % 17 ? 4 : 12);
        spec.output_layout = random_one_in(random, 3) ? PADDED : DENSE;
        if (random_one_in(random, 5))
            spec.weight_kind = TG_BUFFER_INPUT;
        if (info.type != TG_F32 && random_one_in(random, 3)) {
            spec.output_type = random_one_in(random, 2) ? TG_S32 : TG_F32;
            spec.bounds = spec.output_type == TG_S32 ? TG_UNBOUNDED : spec.bounds;
        }
        add_layer(t, &spec, input);
        trial_finish(t);
    }
}

static void test_square_windows(void **state)
{
    (void)state;
    static const int64_t channels[] = {1, 4, 8, 16, 24, 32, 42, 64, 72, 88, 144};
    for (uint64_t seed = 0; seed < 264; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int32_t size = seed % 8 < 4 ? 3 : seed % 8 < 7 ? 5 : 7, stride = random_one_in(random, 3) ? 2 : 1;
        const int32_t dilation = stride == 1 && random_one_in(random, 4) ? (int32_t)random_between(random, 2, 6) : 1;
        int64_t shape[4] = {1, random_between(random, 1, seed % 5 ? 8 : 36), 0, channels[seed % TG_COUNT(channels)]};
        shape[2] = random_between(random, 1, tg_min(2 + 5000 * stride / (shape[1] * shape[3]), 140));
        const tg_tensor_info info = trial_info(t, seed % 3 ? RANDOM_ITEM(random, bytes) : TG_F32, 4, shape);

        layer spec = any_layer(t, info.type);
        spec.window.y = spec.window.x = same_padding(size, stride, dilation);
        spec.window.y.before -= random_one_in(random, 3);
        spec.window.x.before -= random_one_in(random, 3);
        spec.output_layout = random_one_in(random, 5) ? PADDED : DENSE;
        if (info.type == TG_F32 && size == 3 && shape[1] > dilation)
            t->kernel = "depthwise_f32_3x3";
        add_layer(t, &spec, trial_tensor(t, TG_BUFFER_INPUT, info, random_one_in(random, 5) ? PADDED : DENSE));
        trial_finish(t);
    }
}

/* Strided pixels that are narrower than a vector have loops and limits of their own. */
static void test_narrow_strides(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 96; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int64_t channels = seed % 3 ? 4 << seed % 4 : random_between(random, 2, 63);
        int64_t shape[4] = {1, random_between(random, 1, 9), 0, channels};
        shape[2] = random_between(random, 1, 2 + 600 / channels);
        const tg_tensor_info info = trial_info(t, seed % 5 ? TG_U8 : TG_F32, 4, shape);
        layer spec = any_layer(t, info.type);
        spec.window.y = spec.window.x = same_padding(3, 2, 1);
        spec.window.x.before = (int32_t)random_between(random, 0, 2);
        spec.window.x.after = (int32_t)random_between(random, 0, 2);
        add_layer(t, &spec, trial_tensor(t, TG_BUFFER_INPUT, info, DENSE));
        trial_finish(t);
    }
}

/* Rows of floats that would conflict in the cache are walked the other way. */
static void test_rows_of_a_power_of_two(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int64_t channels = 16 << seed % 3, height = random_between(random, 1, 9);
        const tg_tensor_info info = trial_info(
            t, TG_F32, SHAPE(1 + (seed % 5 == 0), height, (channels < 64 ? 512 : 1024) / channels, channels));
        layer spec = any_layer(t, TG_F32);
        spec.window.x = same_padding(seed % 3 ? 3 : 5, (int32_t)random_between(random, 1, 2), 1);
        spec.window.y = any_axis(random, 1);
        spec.window.y.size = spec.window.x.size;
        spec.window.x.before -= random_one_in(random, 3);
        spec.weight_kind = seed % 7 ? TG_BUFFER_CONSTANT : TG_BUFFER_INPUT;
        spec.output_layout = seed % 2 ? PADDED : DENSE;
        add_layer(t, &spec, trial_tensor(t, TG_BUFFER_INPUT, info, DENSE));
        trial_finish(t);
    }
}

/* With threads, these run band by band, and only the rows that a window covers exist. */
static void test_chains(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 6; seed++) {
        trial *t = trial_begin(seed);
        t->optimize = true;
        tg_view image = trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, TG_U8, SHAPE(1, 130, 9, 8 + 8 * seed)), DENSE);
        for (uint64_t i = 0; i < 3; i++) {
            layer spec = any_layer(t, TG_U8);
            spec.window.y = spec.window.x = same_padding(3, 1 + (i == seed), 1 + (i + 3 == seed));
            spec.output_kind = i < 2 ? TG_BUFFER_ARENA : TG_BUFFER_OUTPUT;
            image = add_layer(t, &spec, image);
        }
        trial_finish(t);
    }
}

/* Packed weights hold the bias, the zero point and the scales too, so steps that differ in those cannot share them. */
static void test_one_tensor_of_weights_in_several_steps(void **state)
{
    (void)state;
    trial *t = trial_begin(0);
    const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, TG_U8, SHAPE(1, 5, 6, 24)), DENSE);
    layer spec = any_layer(t, TG_U8);
    spec.window.y = spec.window.x = same_padding(3, 1, 1);
    spec.unbiased = false;
    add_layer(t, &spec, input);
    for (int change = 0; change < 4; change++) {
        tg_view views[] = {input, t->steps->operands[TG_CONV_WEIGHTS], t->steps->operands[TG_CONV_BIAS],
                           *tg_step_output(t->steps)};
        views[0].info.quant.zero_point ^= change == 1;
        if (change == 2)
            views[2] = product_bias(t, TG_BUFFER_CONSTANT, &input, 24, 50000);
        views[3].info.quant.scale *= change == 3 ? 2 : 1;
        views[3] = trial_tensor(t, TG_BUFFER_OUTPUT, views[3].info, DENSE);
        trial_step(t, t->steps[0], views, 4);
        expect_convolution(t, &t->steps[t->step_count - 1]);
    }
    trial_finish(t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_window),     cmocka_unit_test(test_square_windows),
        cmocka_unit_test(test_narrow_strides), cmocka_unit_test(test_rows_of_a_power_of_two),
        cmocka_unit_test(test_chains),         cmocka_unit_test(test_one_tensor_of_weights_in_several_steps),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
