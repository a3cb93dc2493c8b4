#include "support/trial.h"

static const tg_type types[] = {TG_F32, TG_U8, TG_S8, TG_S16, TG_U16};

/* What a window holds. Sums of integers are exact in a double. */
typedef struct contents {
    double largest, sum, squares, cells;
} contents;

static contents look_through(const trial *t, const tg_step *step, const int64_t at[4])
{
    const tg_view *input = &step->operands[0];
    const tg_window *window = &step->pool.window;
    const int64_t *shape = input->info.shape;
    const tg_type type = input->info.type;
    contents found = {.largest = is_float(type) ? -INFINITY : (double)(lowest_of(type) - input->info.quant.zero_point)};
    for (int64_t tap = 0; tap < (int64_t)window->y.size * window->x.size; tap++) {
        const int64_t y = at[1] * window->y.stride + tap / window->x.size * window->y.dilation - window->y.before;
        const int64_t x = at[2] * window->x.stride + tap % window->x.size * window->x.dilation - window->x.before;
        if (y < 0 || x < 0 || y >= shape[1] || x >= shape[2]) {
            found.cells += step->pool.count_padding && y < shape[1] + window->y.after && x < shape[2] + window->x.after;
            continue;
        }
        const double value = trial_get(t, input, ((at[0] * shape[1] + y) * shape[2] + x) * shape[3] + at[3]);
        found.largest = value > found.largest || isnan(value) ? value : found.largest;
        found.sum += value;
        found.squares += value * value;
        found.cells++;
    }
    return found;
}

static float result_of(tg_pool_function function, contents found, float ratio)
{
    switch (function) {
    case TG_POOL_LARGEST: return (float)found.largest * ratio;
    case TG_POOL_MEAN: return (float)found.sum * (ratio / fmaxf((float)found.cells, 1));
    case TG_POOL_ROOT_MEAN: return sqrtf((float)found.squares / fmaxf((float)found.cells, 1)) * ratio;
    default: return sqrtf((float)found.squares) * ratio;
    }
}

static float scale_of(const tg_view *view)
{
    return is_float(view->info.type) ? 1 : view->info.quant.scale;
}

static void finish_pool(trial *t, tg_pool_step pool, tg_bounds bounds, tg_view input, tg_view output)
{
    TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_POOL, .pool = pool, .bounds = bounds}), input, output);
    const int64_t *shape = output.info.shape;
    t->float_sums = is_float(input.info.type) && pool.function != TG_POOL_LARGEST;
    for (int64_t i = tg_tensor_elements(&output.info) - 1; i >= 0; i--) {
        const int64_t pixel = i / shape[3], row = pixel / shape[2];
        const int64_t at[4] = {row / shape[1], row % shape[1], pixel % shape[2], i % shape[3]};
        const float y = result_of(pool.function, look_through(t, t->steps, at), scale_of(&input) / scale_of(&output));
        const double tolerance = output.info.type == TG_F32   ? 4e-6
                                 : is_float(output.info.type) ? 2e-3 * fabsf(y) + 4e-6
                                                              : 1;
        trial_expect(t, &output, i,
                     y < bounds.min   ? bounds.min
                     : y > bounds.max ? bounds.max
                                      : y,
                     t->float_sums ? tolerance : 0);
    }
    trial_finish(t);
}

/* Returns the size of the output, which may overhang. */
static int64_t any_axis(random_state *random, int64_t size, tg_window_axis *axis)
{
    axis->size = (int32_t)random_between(random, 1, 4);
    axis->stride = (int32_t)random_between(random, 1, 3);
    axis->dilation = random_one_in(random, 4) ? (int32_t)random_between(random, 2, 3) : 1;
    axis->before = (int32_t)random_between(random, 0, axis->size - !random_one_in(random, 8));
    axis->after = (int32_t)random_between(random, 0, axis->size - 1);
    const int64_t room = tg_max(size + axis->before + axis->after - (int64_t)(axis->size - 1) * axis->dilation - 1, 0);
    return (room + (random_one_in(random, 3) ? axis->stride - 1 : 0)) / axis->stride + 1;
}

static void test_any_window(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 420; seed++) {
        trial *t = trial_begin(seed);
        random_state *random = &t->random;
        tg_pool_step pool = {.function = seed % 7 < 4 ? (tg_pool_function)(seed % 7) : (tg_pool_function)(seed % 7 / 6),
                             .count_padding = random_one_in(random, 2)};
        int64_t shape[4] = {1 + (seed % 11 == 0), random_between(random, 1, 6)};
        shape[3] = random_size(random, seed % 13 ? 140 : 600);
        shape[2] = random_size(random, tg_min(2 + 900 / shape[3], 70));
        tg_tensor_info info = trial_info(t, seed % 31 ? types[seed % 5] : TG_F16, 4, shape);
        const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, info, seed % 3 ? DENSE : PADDED);
        if (pool.function == TG_POOL_LARGEST)
            trial_sprinkle(t, &input, 20);

        info.shape[1] = any_axis(random, shape[1], &pool.window.y);
        info.shape[2] = any_axis(random, shape[2], &pool.window.x);
        if (random_one_in(random, 3)) {
            info = trial_info(t, RANDOM_ITEM(random, types), 4, info.shape);
        } else if (info.type == TG_U8 && random_one_in(random, 2)) {
            info.type = TG_S8;
            info.quant.zero_point -= 128;
        }
        const tg_bounds bounds = seed % 4 ? TG_UNBOUNDED : (tg_bounds){0, is_float(info.type) ? 2 : 60};
        finish_pool(t, pool, bounds, input, trial_tensor(t, TG_BUFFER_OUTPUT, info, seed / 3 % 3 ? DENSE : PADDED));
    }
}

static void test_sums_beyond_32_bits(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 4; seed++) {
        trial *t = trial_begin(seed);
        tg_tensor_info info = trial_info(t, seed & 1 ? TG_U16 : TG_U8, SHAPE(1, 190, 181, 2));
        info.quant.zero_point = 0;
        const tg_view input = trial_tensor(t, TG_BUFFER_INPUT, info, DENSE);
        trial_fill(t, &input, (double)highest_of(info.type) - 3, (double)highest_of(info.type));
        info.shape[1] = info.shape[2] = 1;
        const tg_pool_step pool = {
            seed & 2 ? TG_POOL_MEAN : TG_POOL_ROOT_MEAN, {{190, 1, 1, 0, 0}, {181, 1, 1, 0, 0}}, false};
        finish_pool(t, pool, TG_UNBOUNDED, input, trial_tensor(t, TG_BUFFER_OUTPUT, info, DENSE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(test_any_window), cmocka_unit_test(test_sums_beyond_32_bits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
