#include "support/trial.h"

static const tg_type moved_types[] = {TG_U8, TG_F16, TG_F32, TG_S64};
static const tg_type combined_types[] = {TG_F32, TG_S32, TG_S64};

typedef struct lookup {
    tg_gather_step step;
    tg_view table, indices, list;
} lookup;

static lookup any_lookup(trial *t, tg_gather_function function)
{
    random_state *random = &t->random;
    lookup l = {.step = {function, random_one_in(random, 2)}};
    const int32_t depth = (int32_t)random_between(random, 1, 3);
    const int64_t slice = random_size(random, 150), length = random_size(random, 2 + 1200 / (slice + 1));
    int64_t shape[6];
    for (int32_t axis = 0; axis < 2 + depth; axis++)
        shape[axis] = random_between(random, 1, axis < 2 ? 3 : 8 / depth + 1);
    shape[2 + depth] = slice;

    const bool reads = function == TG_GATHER_READ;
    const tg_type type =
        function <= TG_GATHER_WRITE ? RANDOM_ITEM(random, moved_types) : RANDOM_ITEM(random, combined_types);
    const tg_tensor_info info = trial_info(t, type, 3 + depth, shape);
    l.table = trial_tensor(t, reads ? TG_BUFFER_INPUT : TG_BUFFER_OUTPUT, info, t->seed % 2 ? DENSE : PADDED);
    l.list = trial_tensor(t, reads ? TG_BUFFER_OUTPUT : TG_BUFFER_INPUT,
                          tg_shaped(info, SHAPE(shape[0], shape[1], length, slice)), t->seed % 3 ? DENSE : PADDED);
    l.indices = trial_tensor(t, TG_BUFFER_INPUT,
                             trial_info(t, t->seed % 4 < 2 ? TG_S32 : TG_S64, SHAPE(shape[0], length, depth)), DENSE);
    for (int64_t i = 0; i < shape[0] * length * depth; i++) {
        const int64_t size = shape[2 + i % depth];
        trial_set(t, &l.indices, i, (double)random_between(random, l.step.from_end ? -size : 0, size - 1));
    }
    return l;
}

/* The element of the table that belongs to an element of the list. */
static int64_t place_of(const trial *t, const lookup *l, int64_t element)
{
    const int64_t *shape = l->list.info.shape, depth = l->indices.info.shape[2];
    const int64_t entry = element / shape[3] % shape[2], outer = element / shape[3] / shape[2];
    int64_t place = outer;
    for (int64_t axis = 0; axis < depth; axis++) {
        const int64_t size = l->table.info.shape[2 + axis];
        const int64_t index = trial_get_integer(t, &l->indices, (outer / shape[1] * shape[2] + entry) * depth + axis);
        place = place * size + (index + size) % size;
    }
    return place * shape[3] + element % shape[3];
}

static void add_step(trial *t, const lookup *l)
{
    const bool reads = l->step.function == TG_GATHER_READ;
    TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_GATHER, .gather = l->step}), reads ? l->table : l->list, l->indices,
               reads ? l->list : l->table);
}

static void test_reading(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        trial *t = trial_begin(seed);
        const lookup l = any_lookup(t, TG_GATHER_READ);
        add_step(t, &l);
        for (int64_t i = tg_tensor_elements(&l.list.info) - 1; i >= 0; i--)
            trial_expect_bytes(t, &l.list, i, trial_element(t, &l.table, place_of(t, &l, i)));
        trial_finish(t);
    }
}

static void expect_combined(trial *t, const lookup *l, int64_t element)
{
    const int64_t place = place_of(t, l, element), choice = l->step.function - TG_GATHER_ADD;
    if (l->list.info.type == TG_F32) {
        const float a = (float)trial_get(t, &l->table, place), b = (float)trial_get(t, &l->list, element);
        const float results[] = {a + b, a * b, isnan(a) || a < b ? a : b, isnan(a) || a > b ? a : b};
        trial_expect(t, &l->table, place, results[choice], 0);
        return;
    }
    const int64_t a = trial_get_integer(t, &l->table, place), b = trial_get_integer(t, &l->list, element);
    const uint64_t results[] = {(uint64_t)a + (uint64_t)b, (uint64_t)a * (uint64_t)b, (uint64_t)(a < b ? a : b),
                                (uint64_t)(a > b ? a : b)};
    trial_expect_bytes(t, &l->table, place, &results[choice]);
}

static void test_writing_in_order(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 100; seed++) {
        trial *t = trial_begin(seed);
        const lookup l = any_lookup(t, (tg_gather_function)(TG_GATHER_WRITE + seed % 5));
        if (l.step.function >= TG_GATHER_MIN)
            trial_sprinkle(t, &l.list, 50);
        if (l.step.function == TG_GATHER_MULTIPLY && l.list.info.type == TG_F32)
            trial_fill(t, &l.list, 0.9, 1.1);
        const tg_view initial = trial_tensor(t, TG_BUFFER_INPUT, l.table.info, DENSE);
        TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_COPY}), initial, l.table);
        add_step(t, &l);
        for (int64_t i = tg_tensor_elements(&initial.info) - 1; i >= 0; i--)
            trial_expect_bytes(t, &l.table, i, trial_element(t, &initial, i));
        for (int64_t i = 0, count = tg_tensor_elements(&l.list.info); i < count; i++) {
            if (l.step.function == TG_GATHER_WRITE)
                trial_expect_bytes(t, &l.table, place_of(t, &l, i), trial_element(t, &l.list, i));
            else
                expect_combined(t, &l, i);
        }
        trial_finish(t);
    }
}

static void test_an_index_out_of_range_fails_the_run(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 32; seed++) {
        trial *t = trial_begin(seed);
        const lookup l = any_lookup(t, seed & 16 ? TG_GATHER_WRITE : TG_GATHER_READ);
        const int64_t which = random_between(&t->random, 0, tg_tensor_elements(&l.indices.info) - 1);
        const double size = (double)l.table.info.shape[2 + which % l.indices.info.shape[2]];
        const double wrong[] = {size, l.step.from_end ? -size - 1 : -1, 0x1p32, -0x1p63};
        trial_set(t, &l.indices, which, wrong[seed / 4 % 4]);
        add_step(t, &l);
        trial_finish_refused(t, TG_INVALID, "out of range");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_reading),
        cmocka_unit_test(test_writing_in_order),
        cmocka_unit_test(test_an_index_out_of_range_fails_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
