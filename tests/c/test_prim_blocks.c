/* The blocks of mobile networks, which back ends fuse: conv, depthwise, conv, and a sum with another tensor. */
#include "support/map_reference.h"
#include "support/products.h"

static const tg_type types[] = {TG_U8, TG_S8, TG_F16, TG_S8, TG_F32};

/* Small whole floats add up exactly, so errors cannot grow from layer to layer. */
static void make_whole(trial *t, const tg_view *view, int64_t reach)
{
    for (int64_t i = 0; is_float(view->info.type) && i < tg_tensor_elements(&view->info); i++)
        trial_set(t, view, i, (double)random_between(&t->random, -reach, reach));
}

/* A depthwise where `channels` is 0. */
static tg_view add_layer(trial *t, tg_view input, int64_t channels, tg_window_axis axis, tg_buffer_kind kind)
{
    const int64_t *shape = input.info.shape, depth = channels ? shape[3] : 1, outputs = channels ? channels : shape[3];
    const tg_type type = input.info.type;
    const tg_tensor_info weight_info = product_weights_info(t, type, SHAPE(outputs, axis.size, axis.size, depth));
    const tg_view weights = trial_tensor(t, TG_BUFFER_CONSTANT, weight_info, DENSE);
    const tg_view bias = product_bias(t, TG_BUFFER_CONSTANT, &input, outputs, 3000);
    make_whole(t, &weights, 2);
    make_whole(t, &bias, 5);

    tg_tensor_info info =
        trial_info(t, type, SHAPE(shape[0], window_outputs(&axis, shape[1]), window_outputs(&axis, shape[2]), outputs));
    if (!is_float(type)) /* so that few results saturate */
        info.quant = (tg_quantization){.scale = input.info.quant.scale * weight_info.quant.scale * 80 *
                                                (float)(axis.size * depth),
                                       .zero_point = (int32_t)(lowest_of(type) + random_between(&t->random, 100, 150))};
    const tg_view output = trial_tensor(t, kind, info, DENSE);
    const tg_step step = {.primitive = channels ? TG_PRIM_CONV : TG_PRIM_DEPTHWISE,
                          .conv = {.window = {axis, axis}, .groups = 1},
                          .bounds = random_one_in(&t->random, 2) ? (tg_bounds){-20, 90} : TG_UNBOUNDED};
    TRIAL_STEP(t, step, input, weights, bias, output);
    expect_convolution(t, &t->steps[t->step_count - 1]);
    return output;
}

static void add_sum(trial *t, tg_view input)
{
    static const tg_map_instruction sum[] = {
        {.opcode = TG_MAP_LOAD, .type = TG_F32},
        {.opcode = TG_MAP_LOAD, .type = TG_F32, .a = 1},
        {.opcode = TG_MAP_WEIGHTED_SUM, .type = TG_F32, .b = 1, .k = {0.75F, -0.5F}},
    };
    const tg_view other = trial_tensor(t, TG_BUFFER_INPUT, input.info, t->seed % 3 ? DENSE : SCATTERED);
    const tg_view output = trial_tensor(t, TG_BUFFER_OUTPUT, input.info, t->seed % 7 ? DENSE : PERMUTED);
    TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_MAP, .map = {sum, TG_COUNT(sum)}}), input, other, output);
    expect_map(t, &t->steps[t->step_count - 1]);
}

static tg_window_axis any_axis(random_state *random, int32_t size)
{
    const int32_t stride = random_one_in(random, 3) ? 2 : 1, dilation = random_one_in(random, 6) ? 2 : 1;
    const int32_t padding = size / 2 * dilation;
    return (tg_window_axis){size, stride, dilation, padding - (padding && random_one_in(random, 3)), padding};
}

static void test_blocks(void **state)
{
    (void)state;
    static const tg_window_axis single = {.size = 1, .stride = 1, .dilation = 1};
    static const int64_t widths[] = {3, 8, 16, 21, 24, 40, 64};
    for (uint64_t seed = 0; seed < 60; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        t->optimize = true;
        const bool expands = seed % 6 != 5, projects = seed % 6 != 4, adds = seed % 4 < 2;
        const tg_buffer_kind last = adds ? TG_BUFFER_ARENA : TG_BUFFER_OUTPUT;
        const int64_t shape[] = {1 + (seed % 7 == 0), random_between(random, 1, 9), random_between(random, 2, 15),
                                 RANDOM_ITEM(random, widths)};
        tg_view x = trial_tensor(t, TG_BUFFER_INPUT, trial_info(t, types[seed % TG_COUNT(types)], 4, shape), DENSE);
        make_whole(t, &x, 3);
        if (expands)
            x = add_layer(t, x, RANDOM_ITEM(random, widths), shape[3] == 3 ? any_axis(random, 3) : single,
                          TG_BUFFER_ARENA);
        x = add_layer(t, x, 0, any_axis(random, seed % 11 ? 3 : 5), projects ? TG_BUFFER_ARENA : last);
        if (projects)
            x = add_layer(t, x, RANDOM_ITEM(random, widths), single, last);
        if (adds)
            add_sum(t, x);
        trial_finish(t);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
