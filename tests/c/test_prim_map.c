/* Maps whose results are exact. test_prim_formulas.c has the rest. */
#include "support/map_reference.h"

static const tg_type stored_types[] = {TG_F32, TG_F16, TG_BF16, TG_U8,  TG_S8,  TG_U16,
                                       TG_S16, TG_U32, TG_S32,  TG_S64, TG_BOOL};
static const tg_type value_types[] = {TG_F32, TG_S32, TG_S64};

/* A map under construction. */
typedef struct draft {
    trial *t;
    int32_t rank;
    int64_t shape[4];
    tg_map_instruction instructions[TG_MAP_MAX_INSTRUCTIONS];
    tg_view operands[TG_MAP_MAX_INPUTS + 1];
    int32_t count, input_count;
} draft;

static draft begin_row(uint64_t seed, int64_t length)
{
    return (draft){.t = trial_begin(seed), .rank = 1, .shape = {length}};
}

static draft begin_any_shape(uint64_t seed)
{
    draft d = {.t = trial_begin(seed), .rank = (int32_t)(seed % 5)};
    int64_t room = 3000;
    for (int32_t axis = d.rank - 1; axis >= 0; axis--) {
        d.shape[axis] = axis == 0 && seed % 2 ? room : random_size(&d.t->random, room);
        room /= d.shape[axis];
    }
    return d;
}

static int32_t add(draft *d, tg_map_instruction instruction)
{
    d->instructions[d->count] = instruction;
    return d->count++;
}

/* Loads a new input, which is broadcast along the axes of a set. */
static int32_t load(draft *d, tg_type stored, tg_type type, int layout, uint64_t broadcast)
{
    tg_tensor_info info = trial_info(d->t, stored, d->rank, d->shape);
    for (int32_t axis = 0; axis < d->rank; axis++)
        info.shape[axis] = broadcast >> axis & 1 ? 1 : info.shape[axis];
    const tg_view input =
        trial_tensor(d->t, d->input_count % 3 == 2 ? TG_BUFFER_CONSTANT : TG_BUFFER_INPUT, info, layout);
    trial_sprinkle(d->t, &input, 6);
    d->operands[d->input_count] = tg_view_broadcast(&input, d->rank, d->shape);
    return add(d, (tg_map_instruction){.opcode = TG_MAP_LOAD, .type = type, .a = d->input_count++});
}

static int32_t load_anyhow(draft *d, tg_type stored, tg_type type)
{
    const int layout = random_one_in(&d->t->random, 3) ? (int)random_between(&d->t->random, 0, SCATTERED) : DENSE;
    return load(d, stored, type, layout, random_one_in(&d->t->random, 2) ? random_bits(&d->t->random) : 0);
}

static void finish_as(draft *d, tg_tensor_info info, int layout, tg_bounds bounds)
{
    d->operands[d->input_count] = trial_tensor(d->t, TG_BUFFER_OUTPUT, info, layout);
    const tg_step step = {.primitive = TG_PRIM_MAP, .bounds = bounds, .map = {d->instructions, d->count}};
    trial_step(d->t, step, d->operands, d->input_count + 1);
    expect_map(d->t, d->t->steps);
    trial_finish(d->t);
}

static void finish(draft *d, tg_type stored, int layout)
{
    const tg_tensor_info info = trial_info(d->t, stored, d->rank, d->shape);
    const bool bounded = d->instructions[d->count - 1].type == TG_F32 && random_one_in(&d->t->random, 2);
    finish_as(d, info, layout, bounded ? (tg_bounds){-3, 90} : TG_UNBOUNDED);
}

static bool is_comparison(tg_map_opcode opcode)
{
    return opcode >= TG_MAP_EQUAL && opcode <= TG_MAP_LESS_EQUAL;
}

/* Whether an opcode takes arguments of a type, and has an exact result. */
static bool is_exact_on(tg_map_opcode opcode, tg_type type)
{
    if ((opcode >= TG_MAP_EXP && opcode <= TG_MAP_GELU) || opcode == TG_MAP_ATAN2 || opcode == TG_MAP_HYPOT)
        return false;
    if (opcode == TG_MAP_POWER || (opcode >= TG_MAP_AND && opcode <= TG_MAP_SHIFT_RIGHT))
        return type != TG_F32;
    return type == TG_F32 || is_comparison(opcode) || opcode == TG_MAP_CONVERT || opcode == TG_MAP_SELECT ||
           (opcode >= TG_MAP_NEGATE && opcode <= TG_MAP_SIGN) || (opcode >= TG_MAP_ADD && opcode <= TG_MAP_MAX);
}

/* Some earlier value of a type, and most often a recent one. */
static int32_t any_value(draft *d, tg_type type)
{
    for (int32_t i = d->count - 1; i >= 0; i--)
        if (d->instructions[i].type == type && !random_one_in(&d->t->random, 3))
            return i;
    const int64_t integer = random_between(&d->t->random, -5, 40);
    return add(d, (tg_map_instruction){
                      .opcode = TG_MAP_CONSTANT, .type = type, .k = {(float)integer / 8}, .integer = integer});
}

static tg_type add_operation(draft *d, tg_map_opcode opcode, tg_type type, const int32_t arguments[3])
{
    tg_map_instruction instruction = {
        .opcode = opcode, .type = is_comparison(opcode) ? TG_S32 : type, .a = arguments[0]};
    instruction.b = tg_map_arity(opcode) > 1 ? arguments[1] : 0;
    instruction.c = tg_map_arity(opcode) > 2 ? arguments[2] : 0;
    instruction.k[0] = random_real(&d->t->random, -2, 0.5F);
    instruction.k[1] = random_real(&d->t->random, 0.5F, 3);
    if (opcode == TG_MAP_CONVERT)
        instruction.type = RANDOM_ITEM(&d->t->random, value_types);
    if (opcode == TG_MAP_NARROW)
        instruction.integer = random_one_in(&d->t->random, 2) ? TG_F16 : TG_BF16;
    add(d, instruction);
    return instruction.type;
}

static void test_each_opcode(void **state)
{
    (void)state;
    for (tg_map_opcode opcode = TG_MAP_CONVERT; opcode <= TG_MAP_SELECT; opcode++) {
        for (uint64_t seed = 0; seed < (opcode <= TG_MAP_NARROW ? 24 : 6); seed++) {
            const tg_type type = value_types[seed % 3];
            if (!is_exact_on(opcode, type))
                continue;
            draft d = begin_row(seed * 100 + opcode, 701);
            for (int32_t i = 0; i < tg_map_arity(opcode); i++) {
                const bool is_condition = opcode == TG_MAP_SELECT && i == 0;
                load(&d, is_condition ? TG_BOOL : type, is_condition ? TG_S32 : type, DENSE, 0);
                if (seed & 1 && type != TG_F32 && !is_condition)
                    trial_fill(d.t, &d.operands[i], -3, i && opcode >= TG_MAP_SHIFT_LEFT ? 70 : 9);
            }
            finish(&d, add_operation(&d, opcode, type, (int32_t[]){0, 1, 2}), DENSE);
        }
    }
}

static bool can_store(tg_type value, tg_type stored)
{
    return value == TG_F32 ? stored != TG_BOOL : !is_float(stored);
}

static void test_each_load_and_store(void **state)
{
    (void)state;
    uint64_t seed = 0;
    for (size_t from = 0; from < TG_COUNT(stored_types); from++) {
        for (size_t by = 0; by < (is_float(stored_types[from]) ? 1 : TG_COUNT(value_types)); by++) {
            for (size_t to = 0; to < TG_COUNT(stored_types); to++, seed++) {
                if (!can_store(value_types[by], stored_types[to]))
                    continue;
                draft d = begin_row(seed, seed % 4 ? 300 + (int64_t)seed % 17 : 1 + (int64_t)seed % 63);
                load(&d, stored_types[from], value_types[by], DENSE, 0);
                finish(&d, stored_types[to], DENSE);
            }
        }
    }
}

static void test_random_programs_on_any_strides(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 300; seed++) {
        draft d = begin_any_shape(seed);
        random_state *random = &d.t->random;
        tg_type type = TG_F32, stored;
        for (int64_t i = random_between(random, 1, seed % 8 ? 3 : TG_MAP_MAX_INPUTS); i > 0; i--) {
            stored = random_one_in(random, 2) ? TG_F32 : RANDOM_ITEM(random, stored_types);
            type = is_float(stored) || random_one_in(random, 2) ? TG_F32 : RANDOM_ITEM(random, value_types);
            load_anyhow(&d, stored, type);
        }
        for (int64_t length = random_between(random, 2, seed % 4 ? 8 : TG_MAP_MAX_INSTRUCTIONS - 3);
             d.count < length;) {
            const tg_map_opcode opcode = (tg_map_opcode)random_between(random, TG_MAP_CONVERT, TG_MAP_SELECT);
            int32_t arguments[3] = {0};
            if (!is_exact_on(opcode, type))
                continue;
            for (int32_t i = 0; i < tg_map_arity(opcode); i++)
                arguments[i] = any_value(&d, opcode == TG_MAP_SELECT && i == 0 ? TG_S32 : type);
            type = add_operation(&d, opcode, type, arguments);
        }
        do
            stored = random_one_in(random, 2) ? type : RANDOM_ITEM(random, stored_types);
        while (!can_store(type, stored));
        finish(&d, stored, seed % 3 ? DENSE : (int)(seed / 3 % 16));
    }
}

static void test_broadcasts_over_few_and_many_channels(void **state)
{
    (void)state;
    static const int64_t channels[] = {2, 3, 24, 130, 600, 1100};
    for (uint64_t seed = 0; seed < 8 * TG_COUNT(channels); seed++) {
        const int64_t width = channels[seed / 8];
        draft d = {.t = trial_begin(seed), .rank = 3, .shape = {2, 2 + 2400 / width, width}};
        load(&d, TG_F32, TG_F32, seed % 8 ? DENSE : PERMUTED, 0);
        load(&d, seed % 3 ? TG_F32 : TG_S8, TG_F32, DENSE, seed % 8);
        add(&d, (tg_map_instruction){.opcode = TG_MAP_SUBTRACT, .type = TG_F32, .a = 1, .b = 0});
        finish(&d, TG_F32, seed % 5 ? DENSE : PADDED);
    }
}

/* The CPU runs these in one pass, which must still round twice. */
static void test_sums_of_products(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 40; seed++) {
        draft d = begin_any_shape(seed);
        for (int32_t i = 0; i < 3; i++)
            load_anyhow(&d, TG_F32, TG_F32);
        const int32_t product = add(&d, (tg_map_instruction){.opcode = TG_MAP_MULTIPLY, .type = TG_F32, .b = 1});
        const int32_t other = seed % 3 ? 2 : product;
        add(&d, (tg_map_instruction){.opcode = TG_MAP_ADD,
                                     .type = TG_F32,
                                     .a = seed & 1 ? product : other,
                                     .b = seed & 1 ? other : product});
        finish(&d, TG_F32, DENSE);
    }
}

static void test_sums_and_products_of_bytes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 120; seed++) {
        draft d = begin_any_shape(seed);
        load_anyhow(&d, seed & 1 ? TG_S8 : TG_U8, TG_F32);
        load_anyhow(&d, seed & 2 ? TG_S8 : TG_U8, TG_F32);

        /* Halves make ties, and the largest factor would overflow 32 bits. */
        const float factors[] = {0.5F, random_real(&d.t->random, -1.5F, 1.5F), 3000, 1e9F};
        const float k = factors[seed % 7 < 4 ? 1 : (seed % 7 - 2) % 4], other = seed & 16 ? -0.5F : 0.731F;
        if (seed & 8) {
            add(&d, (tg_map_instruction){.opcode = TG_MAP_WEIGHTED_SUM, .type = TG_F32, .b = 1, .k = {k, other}});
        } else {
            add(&d, (tg_map_instruction){.opcode = TG_MAP_MULTIPLY, .type = TG_F32, .b = 1});
            add(&d, (tg_map_instruction){.opcode = TG_MAP_SCALE, .type = TG_F32, .a = 2, .k = {k / 64}});
        }
        d.t->kernel = k > 1e6F ? "map" : seed & 8 ? "map_add_q8" : "map_mul_q8";
        finish(&d, seed & 4 ? TG_S8 : TG_U8, seed % 3 ? DENSE : PADDED);
    }
}

static void test_extremes_of_bytes(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 48; seed++) {
        draft d = begin_any_shape(seed);
        load_anyhow(&d, seed & 1 ? TG_S8 : TG_U8, TG_F32);
        load_anyhow(&d, seed & 2 ? TG_S8 : TG_U8, TG_F32);
        add(&d, (tg_map_instruction){.opcode = seed & 8 ? TG_MAP_MIN : TG_MAP_MAX, .type = TG_F32, .b = 1});
        tg_tensor_info output = trial_info(d.t, seed & 4 ? TG_S8 : TG_U8, d.rank, d.shape);
        tg_tensor_info *infos[] = {&d.operands[0].info, &d.operands[1].info, &output};
        const bool alike = seed % 3;
        for (int32_t i = 0; i < 3; i++)
            infos[i]->quant.zero_point = (int32_t)lowest_of(infos[i]->type) + (alike || i != 1 ? 100 : 101);
        d.t->kernel = !alike ? "map" : seed & 8 ? "map_min_q8" : "map_max_q8";
        finish_as(&d, output, DENSE, seed & 16 ? (tg_bounds){-3, 90} : TG_UNBOUNDED);
    }
}

/* These quotients are at or next to ties, which a product with the reciprocal would get wrong. */
static void test_quantizing_divides(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 24; seed++) {
        draft d = begin_row(seed, 1600);
        const float divisor = seed ? ldexpf(random_real(&d.t->random, 1, 2), (int)seed * 6 - 72) : 0x1.fffffep0F;
        load(&d, TG_F32, TG_F32, DENSE, 0);
        for (int64_t i = 0; i < 1530; i++) {
            const float tie = divisor * ((float)(i % 510) - 254.5F);
            trial_set(d.t, d.operands, i, i < 510 ? tie : nextafterf(tie, i < 1020 ? 0 : 2 * tie));
        }
        add(&d, (tg_map_instruction){.opcode = TG_MAP_CONSTANT, .type = TG_F32, .k = {divisor}});
        add(&d, (tg_map_instruction){.opcode = TG_MAP_DIVIDE, .type = TG_F32, .b = 1});
        finish(&d, seed & 1 ? TG_S8 : TG_U8, DENSE);
    }
}

static void test_one_byte_to_another(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 60; seed++) {
        draft d = begin_any_shape(seed);
        load_anyhow(&d, seed & 1 ? TG_S8 : TG_U8, TG_F32);
        tg_tensor_info output = trial_info(d.t, seed & 2 ? TG_S8 : TG_U8, d.rank, d.shape);
        if (seed & 4) {
            add(&d, (tg_map_instruction){.opcode = TG_MAP_SCALE, .type = TG_F32, .k = {0.04F}});
            add(&d, (tg_map_instruction){.opcode = TG_MAP_HARD_SWISH, .type = TG_F32, .a = 1});
            add(&d, (tg_map_instruction){.opcode = TG_MAP_SCALE, .type = TG_F32, .a = 2, .k = {-21}});
            output.quant.zero_point = (int32_t)highest_of(output.type) - 50;
        } else {
            output.quant.zero_point = (int32_t)(d.operands->info.quant.zero_point - lowest_of(d.operands->info.type) +
                                                lowest_of(output.type));
        }
        d.t->kernel = seed & 4 ? "map_table" : "map_clamp_q8";
        finish_as(&d, output, seed % 3 ? DENSE : SCATTERED,
                  seed & 8 ? (tg_bounds){seed & 4 ? -40 : 0, 77} : TG_UNBOUNDED);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_each_opcode),
        cmocka_unit_test(test_each_load_and_store),
        cmocka_unit_test(test_random_programs_on_any_strides),
        cmocka_unit_test(test_broadcasts_over_few_and_many_channels),
        cmocka_unit_test(test_sums_of_products),
        cmocka_unit_test(test_sums_and_products_of_bytes),
        cmocka_unit_test(test_extremes_of_bytes),
        cmocka_unit_test(test_quantizing_divides),
        cmocka_unit_test(test_one_byte_to_another),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
