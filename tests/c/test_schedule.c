/* Programs of several steps: fused, run band by band, and shared among threads. */
#include "support/products.h"

static tg_view add_conv(trial *t, const tg_view *input, tg_primitive primitive, int64_t outputs, tg_window_axis axis,
                        tg_buffer_kind kind)
{
    const int64_t *shape = input->info.shape, depth = primitive == TG_PRIM_CONV ? shape[3] : 1;
    const bool floats = is_float(input->info.type);
    const tg_tensor_info kernel =
        product_weights_info(t, floats ? TG_F32 : TG_S8, SHAPE(outputs, axis.size, axis.size, depth));
    const tg_view weights = trial_tensor(t, TG_BUFFER_CONSTANT, kernel, DENSE);
    tg_tensor_info info =
        trial_info(t, input->info.type,
                   SHAPE(shape[0], window_outputs(&axis, shape[1]), window_outputs(&axis, shape[2]), outputs));
    if (floats) {
        /* Small whole numbers keep every sum exact, however many steps there are. */
        for (int64_t i = 0; i < tg_tensor_elements(&kernel); i++)
            trial_set(t, &weights, i, (double)random_between(&t->random, -1, 1));
    } else {
        info.quant.scale =
            input->info.quant.scale * kernel.quant.scale * 80 * sqrtf((float)(depth * axis.size * axis.size));
    }
    const tg_view output = trial_tensor(t, kind, info, DENSE), no_bias = {0};
    TRIAL_STEP(t, ((tg_step){.primitive = primitive, .conv = {{axis, axis}, 1}}), *input, weights, no_bias, output);
    expect_convolution(t, &t->steps[t->step_count - 1]);
    return output;
}

static tg_view add_sum(trial *t, const tg_view *a, const tg_view *b, tg_buffer_kind kind)
{
    static const tg_map_instruction code[] = {
        {TG_MAP_LOAD, TG_F32, .a = 0}, {TG_MAP_LOAD, TG_F32, .a = 1}, {TG_MAP_ADD, TG_F32, .a = 0, .b = 1}};
    const tg_view output = trial_tensor(t, kind, a->info, DENSE);
    TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_MAP, .map = {code, 3}, .bounds = {-40, 40}}), *a, *b, output);
    for (int64_t i = 0; i < tg_tensor_elements(&output.info); i++) {
        const double sum = fmin(fmax(trial_get(t, a, i) + trial_get(t, b, i), -40), 40);
        if (kind == TG_BUFFER_OUTPUT)
            trial_expect(t, &output, i, sum, 0);
        else
            trial_set(t, &output, i, sum);
    }
    return output;
}

static tg_view add_input(trial *t, tg_type type, const int64_t *shape)
{
    const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, type, 4, shape), DENSE);
    for (int64_t i = 0; i < tg_tensor_elements(&input.info) && is_float(type); i++)
        trial_set(t, &input, i, (double)random_between(&t->random, -3, 3));
    return input;
}

static tg_window_axis any_axis(random_state *random, int32_t stride)
{
    const int32_t size = random_one_in(random, 4) ? 5 : 3, dilation = random_one_in(random, 5) ? 2 : 1,
                  reach = (size - 1) * dilation;
    const int32_t before = (int32_t)random_between(random, 0, reach);
    return (tg_window_axis){size, stride, dilation, before, reach - before};
}

/* Inverted residual blocks, some of them on images too large for the cache. */
static void test_chains(void **state)
{
    (void)state;
    const tg_window_axis single = {1, 1, 1, 0, 0};
    for (uint64_t seed = 0; seed < 16; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        const int64_t narrow = random_between(random, 2, 5), wide = seed < 2 ? 64 : random_between(random, 6, 20);
        const int64_t shape[] = {1 + (seed % 3 == 2), random_between(random, 61, 90),
                                 seed == 0   ? 24
                                 : seed == 1 ? 80
                                             : random_between(random, 3, 9),
                                 narrow};
        tg_view x = add_input(t, seed % 2 ? TG_U8 : TG_F32, shape);
        /* Winograd's method is exact only in integers. */
        const tg_window_axis last = seed % 2 ? (tg_window_axis){3, 1, 1, 1, 1} : (tg_window_axis){2, 1, 2, 1, 1};
        for (int block = 0; block < 3; block++) {
            const int32_t stride = block == 1 - (seed < 2) && seed % 4 < 2 ? 2 : 1;
            tg_view y = add_conv(t, &x, TG_PRIM_CONV, wide, single, TG_BUFFER_ARENA);
            y = add_conv(t, &y, TG_PRIM_DEPTHWISE, wide, any_axis(random, stride), TG_BUFFER_ARENA);
            y = add_conv(t, &y, TG_PRIM_CONV, narrow, block == 2 ? last : single, TG_BUFFER_ARENA);
            x = add_sum(t, &y, stride == 1 ? &x : &y, block == 2 ? TG_BUFFER_OUTPUT : TG_BUFFER_ARENA);
        }
        t->optimize = t->cpu_only = true;
        trial_finish(t);
    }
}

/* Tall images make raised tiles of Winograd's method, and the sum at the end holds many rows back. */
static void test_chain_of_tiles(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        trial *t = trial_begin(seed);
        const tg_view input =
            add_input(t, TG_U8, (int64_t[]){1 + (seed == 1), 128 + (int64_t)seed, seed < 3 ? 4 : 8, 2});
        const tg_window_axis axis =
            seed < 3 ? (tg_window_axis){3, 1, 1, (int32_t)seed, 2 - (int32_t)seed} : (tg_window_axis){3, 1, 2, 2, 2};
        const tg_view first = add_conv(t, &input, TG_PRIM_CONV, 16, axis, TG_BUFFER_ARENA);
        tg_view x = first;
        for (int layer = 0; layer < 5; layer++)
            x = add_conv(t, &x, TG_PRIM_CONV, 16, axis, TG_BUFFER_ARENA);
        add_sum(t, &first, &x, TG_BUFFER_OUTPUT);
        t->optimize = t->cpu_only = true;
        trial_finish(t);
    }
}

static void test_hard_swish(void **state)
{
    (void)state;
    static const tg_map_instruction code[] = {{TG_MAP_LOAD, TG_F32, .a = 0}, {TG_MAP_HARD_SWISH, TG_F32, .a = 0}};
    for (uint64_t seed = 0; seed < 12; seed++) {
        trial *t = trial_begin(seed);
        const int64_t channels = random_size(&t->random, 40);
        const tg_view input = add_input(t, TG_F32, (int64_t[]){1, 5, 6, channels});
        tg_view x = add_conv(t, &input, seed % 3 ? TG_PRIM_CONV : TG_PRIM_DEPTHWISE, channels,
                             (tg_window_axis){1, 1, 1, 0, 0}, TG_BUFFER_ARENA);
        if (seed % 2)
            x = add_sum(t, &input, &x, TG_BUFFER_ARENA);
        const tg_view output = trial_tensor(t, TG_BUFFER_OUTPUT, x.info, seed % 4 ? DENSE : PADDED);
        TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_MAP, .map = {code, 2}}), x, output);
        for (int64_t i = 0; i < tg_tensor_elements(&output.info); i++) {
            const double value = trial_get(t, &x, i);
            trial_expect(t, &output, i, value * fmin(fmax(value + 3, 0), 6) / 6, 1e-6);
        }
        t->optimize = t->cpu_only = true;
        trial_finish(t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_chains), cmocka_unit_test(test_chain_of_tiles),
                                       cmocka_unit_test(test_hard_swish)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
