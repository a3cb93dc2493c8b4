#include "support/trial.h"

static const tg_type types[] = {TG_F32, TG_U8, TG_S8, TG_F32, TG_S16, TG_F16};

/* Taps next to one another around the scaled position, or now and then anywhere. */
static tg_resize_axis any_axis(trial *t, int64_t from, int64_t to, bool nearest)
{
    const int32_t taps = nearest ? 1 : random_one_in(&t->random, 3) ? (int32_t)random_between(&t->random, 1, 5) : 2;
    const bool anywhere = random_one_in(&t->random, 8);
    int32_t *index = TG_NEW(&t->region, int32_t, (size_t)(to * taps));
    float *weight = TG_NEW(&t->region, float, (size_t)(to * taps));
    for (int64_t i = 0, centre = 0; i < to * taps; i++) {
        if (i % taps == 0)
            centre = anywhere ? random_between(&t->random, 0, from - 1) : i / taps * from / to;
        index[i] = (int32_t)tg_clamp(centre + i % taps - (taps - 1) / 2, 0, from - 1);
        weight[i] = nearest ? 1 : random_real(&t->random, -0.2F, 1.8F) / (float)taps;
    }
    return (tg_resize_axis){taps, index, weight};
}

static float accumulate(float sum, float value, float weight, int32_t tap)
{
    return tap ? fmaf(value, weight, sum) : value * weight;
}

static void expect_element(trial *t, const tg_step *step, int64_t element)
{
    const tg_view *input = &step->operands[0], *output = &step->operands[1];
    const tg_resize_axis down = step->resize.y, across = step->resize.x;
    const int64_t *from = input->info.shape, *to = output->info.shape;
    const int64_t x = element / to[3] % to[2], y = element / to[3] / to[2] % to[1],
                  image = element / to[3] / to[2] / to[1];
    float sum = 0;
    int64_t source = 0;
    for (int32_t i = 0; i < down.taps; i++) {
        const int64_t row = image * from[1] + down.index[y * down.taps + i];
        float row_sum = 0;
        for (int32_t j = 0; j < across.taps; j++) {
            source = (row * from[2] + across.index[x * across.taps + j]) * from[3] + element % to[3];
            row_sum = accumulate(row_sum, (float)trial_get(t, input, source), across.weight[x * across.taps + j], j);
        }
        sum = accumulate(sum, row_sum, down.weight[y * down.taps + i], i);
    }
    if (step->resize.nearest)
        trial_expect_bytes(t, output, element, trial_element(t, input, source));
    else
        trial_expect(t, output, element, sum, 0);
}

static void check_resize(uint64_t seed, tg_type type, bool nearest)
{
    trial *t = trial_begin(seed);
    random_state *random = &t->random;
    const int64_t channels = random_size(random, seed % 2 ? 8 : 100), room = (seed % 7 ? 500 : 5000) / channels;
    int64_t from[4] = {1 + (seed % 5 == 0), 0, 0, channels}, to[4] = {from[0], 0, 0, channels};
    for (int32_t axis = 1; axis <= 2; axis++) {
        to[axis] = random_between(random, 1, axis == 1 ? 7 : room);
        from[axis] = random_between(random, 1, to[axis] * (random_one_in(random, 3) ? 3 : 1));
    }
    tg_tensor_info info = trial_info(t, type, 4, from);
    const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, info, seed % 3 ? DENSE : PADDED);
    info = nearest || seed % 4 ? tg_shaped(info, 4, to) : trial_info(t, RANDOM_ITEM(random, types), 4, to);
    const tg_view output = trial_tensor(t, TG_BUFFER_OUTPUT, info, seed / 3 % 3 ? DENSE : PADDED);

    tg_step step = {.primitive = TG_PRIM_RESIZE, .resize.nearest = nearest};
    step.resize.y = any_axis(t, from[1], to[1], nearest);
    step.resize.x = any_axis(t, from[2], to[2], nearest);
    TRIAL_STEP(t, step, input, output);
    for (int64_t i = tg_tensor_elements(&info) - 1; i >= 0; i--)
        expect_element(t, t->steps, i);
    trial_finish(t);
}

static void test_blending(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 240; seed++)
        check_resize(seed, types[seed / 2 % TG_COUNT(types)], false);
}

static void test_nearest(void **state)
{
    (void)state;
    static const tg_type moved[] = {TG_U8, TG_F16, TG_F32, TG_S64};
    for (uint64_t seed = 0; seed < 64; seed++)
        check_resize(seed, moved[seed / 2 % TG_COUNT(moved)], true);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_blending), cmocka_unit_test(test_nearest)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
