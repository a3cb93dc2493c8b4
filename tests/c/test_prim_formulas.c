/* The elementary functions: close to the C library's in double precision, and the same bits everywhere. */
#include <float.h>

#include "support/trial.h"

enum { COUNT = 12000, ULPS = 4, ELU_ALPHA = 2 };

static const float specials[] = {0,     -0.0F,  1,       -1,       2,     -2,     3,        -3,        0.5F, -0.5F,
                                 1e30F, -1e30F, FLT_MAX, -FLT_MAX, 88.7F, -87.0F, INFINITY, -INFINITY, NAN};

static double logistic(double x)
{
    return 1 / (1 + exp(-x));
}

static double gelu(double x)
{
    return x == -INFINITY ? 0 : x * erfc(-x / sqrt(2)) / 2;
}

static double elu(double x)
{
    return x < 0 ? ELU_ALPHA * expm1(x) : x;
}

static double gelu_by_tanh(double x)
{
    return x == -INFINITY ? 0 : x * logistic(2 * sqrt(2 / M_PI) * (x + 0.044715 * x * x * x));
}

/* Any float that is far from subnormal, a small one, or one next to a multiple of a right angle. */
static float any_argument(random_state *random)
{
    const float x = random_real(random, -2, 2);
    switch (random_between(random, 0, 3)) {
    case 0: return ldexpf(x, (int)random_between(random, -100, 126));
    case 1: return (float)((double)random_between(random, -60000, 60000) * M_PI_2);
    default: return ldexpf(x, (int)random_between(random, -2, 5));
    }
}

/* Results may be flushed where they, or the steps towards them, are subnormal. */
static double tolerance_at(double magnitude)
{
    return fabs(magnitude) < 0x1p-120 ? 0x1p-120 : ldexp(ULPS, ilogb(fmin(fabs(magnitude), FLT_MAX)) - 23);
}

/* Adds a map of one opcode. `views` become its two inputs and its output. */
static void add_function(trial *t, tg_map_opcode opcode, int64_t count, tg_view views[3])
{
    const tg_map_instruction program[] = {{.opcode = TG_MAP_LOAD, .type = TG_F32, .a = 0},
                                          {.opcode = TG_MAP_LOAD, .type = TG_F32, .a = 1},
                                          {.opcode = opcode, .type = TG_F32, .a = 0, .b = 1, .k = {ELU_ALPHA}}};
    for (int i = 0; i < 3; i++)
        views[i] =
            trial_tensor(t, i < 2 ? TG_BUFFER_INPUT : TG_BUFFER_OUTPUT, trial_info(t, TG_F32, SHAPE(count)), DENSE);
    const tg_map map = {tg_region_copy(&t->region, program, sizeof program), 3};
    trial_step(t, (tg_step){.primitive = TG_PRIM_MAP, .map = map}, views, 3);
}

/* Whether devices that flush subnormals and those that keep them could give different bits. */
static bool nears_underflow(double result)
{
    return fabs(result) < 0x1p-100 && fabs(result) > 0x1p-160;
}

static void test_functions_of_one_argument(void **state)
{
    (void)state;
    static const struct {
        double (*exact)(double);
        tg_map_opcode opcode;
        uint32_t checksum;
    } functions[] = {
        {exp, TG_MAP_EXP, 0x2538b741},           {log, TG_MAP_LOG, 0xf11f1c3c},
        {sin, TG_MAP_SIN, 0xb358f431},           {cos, TG_MAP_COS, 0xf30477ca},
        {tanh, TG_MAP_TANH, 0x2fcd7ec9},         {erf, TG_MAP_ERF, 0x4d98f2b},
        {logistic, TG_MAP_LOGISTIC, 0x8563c9a7}, {gelu, TG_MAP_GELU, 0xa4a3700e},
        {elu, TG_MAP_ELU, 0x3e42ba28},           {gelu_by_tanh, TG_MAP_GELU_BY_TANH, 0x71f5e244},
    };
    for (size_t f = 0; f < TG_COUNT(functions); f++) {
        uint32_t checksum = 0;
        trial *t = trial_begin(f);
        t->checksum = &checksum;
        const bool is_gelu = functions[f].opcode == TG_MAP_GELU || functions[f].opcode == TG_MAP_GELU_BY_TANH;
        tg_view views[3];
        add_function(t, functions[f].opcode, COUNT, views);
        for (size_t i = 0; i < COUNT; i++) {
            float x = i < TG_COUNT(specials) ? specials[i] : any_argument(&t->random);
            x = nears_underflow(functions[f].exact(x)) || (is_gelu && x < -10 && x > -12) ? 0 : x;
            const double y = functions[f].exact(x);
            trial_set(t, &views[0], (int64_t)i, x);
            trial_expect(t, &views[2], (int64_t)i, y, tolerance_at(is_gelu && x < 0 && x > -12 ? x : y));
        }
        trial_finish(t);
        assert_int_equal(checksum, functions[f].checksum);
    }
}

static void check_two_arguments(tg_map_opcode opcode, double (*exact)(double, double), uint32_t expected_checksum)
{
    const size_t special_count = TG_COUNT(specials);
    uint32_t checksum = 0;
    trial *t = trial_begin(1);
    t->checksum = &checksum;
    tg_view views[3];
    add_function(t, opcode, COUNT, views);
    for (size_t i = 0; i < COUNT; i++) {
        const bool special = i < special_count * special_count;
        const float a = special ? specials[i / special_count] : any_argument(&t->random);
        float b = special ? specials[i % special_count] : any_argument(&t->random);
        b = !special && i % 4 == 0 ? rintf(b) : b;
        b = nears_underflow(exact(a, b)) ? NAN : b;
        trial_set(t, &views[0], (int64_t)i, a);
        trial_set(t, &views[1], (int64_t)i, b);
        trial_expect(t, &views[2], (int64_t)i, exact(a, b), tolerance_at(exact(a, b)));
    }
    trial_finish(t);
    assert_int_equal(checksum, expected_checksum);
}

static void test_power(void **state)
{
    (void)state;
    check_two_arguments(TG_MAP_POWER, pow, 0x9d672b05);
}

static void test_atan2(void **state)
{
    (void)state;
    check_two_arguments(TG_MAP_ATAN2, atan2, 0x5928afb4);
}

static void test_hypot(void **state)
{
    (void)state;
    check_two_arguments(TG_MAP_HYPOT, hypot, 0xbd3cfb4d);
}

/* A cast to an integer may follow, and would make 8 of 8.999999. */
static void test_whole_powers_are_exact(void **state)
{
    (void)state;
    trial *t = trial_begin(0);
    tg_view views[3];
    add_function(t, TG_MAP_POWER, 4000, views);
    double base = -300, exponent = 0, power = 1;
    for (int64_t i = 0; i < 4000; i++) {
        trial_set(t, &views[0], i, base);
        trial_set(t, &views[1], i, exponent);
        trial_expect(t, &views[2], i, power, 0);
        const bool next_base = fabs(power * base) > 0x1p24 || exponent == 24;
        power = next_base ? 1 : power * base;
        exponent = next_base ? 0 : exponent + 1;
        base += next_base;
    }
    trial_finish(t);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_functions_of_one_argument),
        cmocka_unit_test(test_power),
        cmocka_unit_test(test_atan2),
        cmocka_unit_test(test_hypot),
        cmocka_unit_test(test_whole_powers_are_exact),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
