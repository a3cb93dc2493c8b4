#include "support/trial.h"

static const tg_type types[] = {TG_U8, TG_S8, TG_F16, TG_F32, TG_S64, TG_COMPLEX64};
static const tg_type sizes[] = {TG_U8, TG_S16, TG_F32, TG_S64};

static void finish_copy(trial *t, tg_view from, tg_view to)
{
    TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_COPY}), from, to);
    for (int64_t i = tg_tensor_elements(&to.info) - 1; i >= 0; i--)
        trial_expect_bytes(t, &to, i, trial_element(t, &from, i));
    trial_finish(t);
}

static void test_any_strides(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 400; seed++) {
        trial *t = trial_begin(seed);
        int64_t shape[6], room = 6000;
        const int32_t rank = (int32_t)random_between(&t->random, 0, 6);
        for (int32_t i = 0; i < rank; i++) {
            const int32_t axis = seed % 2 ? i : rank - 1 - i;
            shape[axis] = random_size(&t->random, rank < 3 ? room : tg_min(room, 140));
            room /= shape[axis];
        }
        const tg_tensor_info info = trial_info(t, RANDOM_ITEM(&t->random, types), rank, shape);
        tg_view from = trial_tensor(t, TG_BUFFER_INPUT, info, (int)random_between(&t->random, 0, SCATTERED));
        if (rank > 0 && seed % 5 == 0)
            from.stride[random_between(&t->random, 0, rank - 1)] = 0;
        finish_copy(t, from, trial_tensor(t, TG_BUFFER_OUTPUT, info, seed % 3 ? DENSE : (int)(seed / 3 % 16)));
    }
}

/* Copies a dense tensor with its axes in a new order, and the inverse. */
static void check_permutation(tg_type type, const char *kernel, int32_t rank, const int64_t *shape,
                              const int32_t *order)
{
    for (int inverse = 0; inverse < 2; inverse++) {
        trial *t = trial_begin((uint64_t)shape[0]);
        t->kernel = kernel;
        const tg_view whole =
            trial_tensor(t, inverse ? TG_BUFFER_OUTPUT : TG_BUFFER_INPUT, trial_info(t, type, rank, shape), DENSE);
        const tg_view permuted = tg_view_permute(&whole, order);
        const tg_view dense = trial_tensor(t, inverse ? TG_BUFFER_INPUT : TG_BUFFER_OUTPUT, permuted.info, DENSE);
        finish_copy(t, inverse ? dense : permuted, inverse ? permuted : dense);
    }
}

static void test_transposes(void **state)
{
    (void)state;
    static const int64_t shapes[][2] = {{16, 64}, {17, 65}, {64, 64}, {21, 333}, {130, 67}, {31, 270}};
    for (size_t i = 0; i < TG_COUNT(sizes); i++)
        for (size_t j = 0; j < TG_COUNT(shapes); j++)
            check_permutation(sizes[i], "copy_transpose", 2, shapes[j], (int32_t[]){1, 0});
}

static void test_transposes_with_crowded_rows(void **state)
{
    (void)state;
    check_permutation(TG_U8, "copy_transpose", SHAPE(70, 1024), (int32_t[]){1, 0});
    check_permutation(TG_U8, "copy_transpose", SHAPE(1024, 130), (int32_t[]){1, 0});
}

static void test_turning_images(void **state)
{
    (void)state;
    static const int64_t sides[][2] = {{6, 18}, {18, 23}, {19, 131}, {41, 135}};
    for (size_t i = 0; i < 3; i++)
        for (size_t j = 0; j < TG_COUNT(sides); j++)
            check_permutation(sizes[i], NULL, SHAPE(sides[j][0], sides[j][1], 3), (int32_t[]){1, 0, 2});
}

static void test_interleaving_few_channels(void **state)
{
    (void)state;
    for (size_t i = 0; i < TG_COUNT(sizes); i++)
        for (int64_t channels = 2; channels < 16; channels += channels < 5 ? 1 : 5)
            check_permutation(sizes[i], NULL, SHAPE(2, 301 + channels, channels), (int32_t[]){0, 2, 1});
}

static void test_rearranging_blocks(void **state)
{
    (void)state;
    for (size_t i = 0; i < 3; i++) {
        for (int64_t block = 2; block <= 3; block++) {
            for (int64_t channels = 1; channels <= 27; channels *= 3) {
                const int64_t image[] = {2, block, 150 / channels + 66, block, channels};
                check_permutation(sizes[i], NULL, 5, image, (int32_t[]){0, 2, 1, 3, 4}); /* space to depth */
                check_permutation(sizes[i], NULL, 5, image, (int32_t[]){0, 2, 4, 1, 3}); /* pixel unshuffle */
                check_permutation(sizes[i], NULL, 5, image, (int32_t[]){1, 3, 0, 2, 4}); /* space to batch */
            }
            check_permutation(sizes[i], NULL, SHAPE(37, block, 58), (int32_t[]){0, 2, 1}); /* channel shuffle */
        }
    }
}

/* What concat and split do: the gaps must stay as they are. */
static void test_slices_of_every_length(void **state)
{
    (void)state;
    for (int64_t length = 1; length < 6000; length += length < 70 ? 1 : length) {
        trial *t = trial_begin((uint64_t)length);
        const int64_t rows = 2 + 3000 / (length + 3);
        const tg_tensor_info info = trial_info(t, TG_U8, SHAPE(rows, length + 3));
        const tg_view wide = trial_tensor(t, length % 2 ? TG_BUFFER_OUTPUT : TG_BUFFER_INPUT, info, DENSE);
        const tg_view slice = tg_view_slice(&wide, 1, length % 4, length, 1);
        const tg_view dense = trial_tensor(t, length % 2 ? TG_BUFFER_INPUT : TG_BUFFER_OUTPUT, slice.info, DENSE);
        finish_copy(t, length % 2 ? dense : slice, length % 2 ? slice : dense);
    }
}

static void test_joining_short_rows(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 32; seed++) {
        trial *t = trial_begin(seed);
        t->optimize = true;
        const int64_t rows = random_between(&t->random, 1, 9) << seed % 5, count = 2 + (int64_t)seed % 3;
        int64_t starts[5] = {0};
        for (int64_t i = 0; i < count; i++)
            starts[i + 1] = starts[i] + random_between(&t->random, 1, 4);
        const tg_tensor_info info = trial_info(t, sizes[seed % 4], SHAPE(rows, starts[count]));
        const tg_view joined = trial_tensor(t, TG_BUFFER_OUTPUT, info, DENSE);
        for (int64_t i = 0; i < count; i++) {
            const tg_view to = tg_view_slice(&joined, 1, starts[i], starts[i + 1] - starts[i], 1);
            const tg_view from = trial_tensor(t, TG_BUFFER_INPUT, to.info, DENSE);
            TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_COPY}), from, to);
            for (int64_t k = tg_tensor_elements(&to.info) - 1; k >= 0; k--)
                trial_expect_bytes(t, &to, k, trial_element(t, &from, k));
        }
        trial_finish(t);
    }
}

static void test_fills_and_repeats(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 64; seed++) {
        trial *t = trial_begin(seed);
        const int64_t shape[] = {seed & 16 ? 700 : 5, random_size(&t->random, seed & 16 ? 9 : 1500)};
        const tg_tensor_info info =
            trial_info(t, sizes[seed % 4], SHAPE(seed & 4 ? shape[0] : 1, seed & 8 ? shape[1] : 1));
        const tg_view source = trial_tensor(t, TG_BUFFER_INPUT, info, DENSE),
                      from = tg_view_broadcast(&source, 2, shape);
        finish_copy(t, from, trial_tensor(t, TG_BUFFER_OUTPUT, from.info, seed & 32 ? PADDED : DENSE));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_strides),
        cmocka_unit_test(test_transposes),
        cmocka_unit_test(test_transposes_with_crowded_rows),
        cmocka_unit_test(test_turning_images),
        cmocka_unit_test(test_interleaving_few_channels),
        cmocka_unit_test(test_rearranging_blocks),
        cmocka_unit_test(test_slices_of_every_length),
        cmocka_unit_test(test_joining_short_rows),
        cmocka_unit_test(test_fills_and_repeats),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
