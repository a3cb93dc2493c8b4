/* The rewrites of programs: each does its job, and none changes a result. */
#include "support/workbench.h"

#define BYTES QUANTIZED(TG_S8, 0.02F, -3, 1, 4, 5, 6)
#define FLOATS TENSOR(TG_F32, 1, 4, 5, 6)

static tg_view apply(workbench *w, tg_map_opcode opcode, const tg_view *a, const tg_view *b, tg_tensor_info info)
{
    tg_map_builder map = {.builder = &w->builder};
    int32_t value = tg_map_load_real(&map, a);
    value = b ? tg_map_binary(&map, opcode, value, tg_map_load_real(&map, b)) : tg_map_unary(&map, opcode, value);
    info = tg_shaped(info, a->info.rank, a->info.shape);
    const tg_view result = tg_map_output(&map, &info);
    tg_map_store_real(&map, value, &result);
    return result;
}

static tg_view clamp(workbench *w, const tg_view *input, tg_bounds bounds)
{
    tg_map_builder map = {.builder = &w->builder};
    const tg_view result = tg_build_tensor_like(&w->builder, &input->info, input);
    tg_map_store(&map, tg_map_load(&map, input, TG_F32), bounds, &result);
    return result;
}

static tg_view convert(workbench *w, const tg_view *input, tg_tensor_info info)
{
    info = tg_shaped(info, input->info.rank, input->info.shape);
    const tg_view result = tg_build_tensor(&w->builder, &info);
    tg_build_convert(&w->builder, input, &result);
    return result;
}

static tg_view join(workbench *w, const tg_view *a, const tg_view *b, int32_t axis)
{
    tg_tensor_info info = a->info;
    info.shape[axis] += b->info.shape[axis];
    const tg_view result = tg_build_tensor(&w->builder, &info);
    const tg_view head = tg_view_slice(&result, axis, 0, a->info.shape[axis], 1);
    const tg_view tail = tg_view_slice(&result, axis, a->info.shape[axis], b->info.shape[axis], 1);
    tg_build_convert(&w->builder, a, &head);
    tg_build_convert(&w->builder, b, &tail);
    return result;
}

/* Writes a program twice, rewrites one, and compares their results. Returns the rewritten one, which has not run. */
static workbench *rewritten(tg_view (*write)(workbench *w), uint64_t seed, tg_type byte_type)
{
    workbench *w[3];
    tg_error error;
    for (int i = 0; i < 3; i++) {
        w[i] = workbench_begin(seed);
        const tg_view result = write(w[i]);
        workbench_output(w[i], &result);
        if (i > 0)
            assert_ok(tg_program_optimize(&w[i]->program, &error));
        if (i > 0 && byte_type != TG_NO_TYPE) {
            assert_ok(tg_program_store_bytes_as(&w[i]->program, byte_type, &error));
            assert_ok(tg_program_elide_copies(&w[i]->program, &error));
        }
    }
    workbench_run(w[0], NULL, false);
    workbench_run(w[1], NULL, false);
    workbench_compare(w[0], w[1], 0);
    workbench_end(w[0]);
    workbench_end(w[1]);
    return w[2];
}

static void expect(tg_view (*write)(workbench *w), tg_type byte_type, int32_t maps, int32_t copies)
{
    workbench *w = rewritten(write, 1, byte_type);
    assert_int_equal(workbench_count(w, TG_PRIM_MAP), maps);
    assert_int_equal(workbench_count(w, TG_PRIM_COPY), copies);
    for (const tg_step *step = w->program.steps; step < w->program.steps + w->program.step_count; step++)
        if (byte_type != TG_NO_TYPE && step->primitive == TG_PRIM_CONV)
            assert_int_equal(step->operands->info.type, byte_type);
    workbench_end(w);
}

static tg_view with_unused_map(workbench *w)
{
    const tg_view x = workbench_input(w, FLOATS);
    apply(w, TG_MAP_EXP, &x, NULL, FLOATS);
    return x;
}

static void unused_steps_go(void **state)
{
    (void)state;
    expect(with_unused_map, TG_NO_TYPE, 0, 1);
}

static tg_view roots_through_bytes_and_halves(workbench *w)
{
    tg_view x = workbench_input(w, FLOATS);
    x = apply(w, TG_MAP_SQRT, &x, NULL, BYTES); /* half of these are NaN */
    x = apply(w, TG_MAP_EXP, &x, NULL, TENSOR(TG_F16, 1));
    return apply(w, TG_MAP_LOG, &x, NULL, FLOATS);
}

static tg_view bias_then_flat_map(workbench *w)
{
    const tg_view bias = workbench_constant(w, TENSOR(TG_F32, 6));
    tg_view x = workbench_input(w, FLOATS);
    x = apply(w, TG_MAP_ADD, &x, &bias, FLOATS);
    x = tg_build_reshape(&w->builder, &x, 1, (int64_t[]){120});
    return apply(w, TG_MAP_TANH, &x, NULL, FLOATS);
}

static tg_view byte_swish(workbench *w)
{
    const tg_view x = workbench_input(w, BYTES), gate = apply(w, TG_MAP_LOGISTIC, &x, NULL, BYTES);
    return apply(w, TG_MAP_MULTIPLY, &x, &gate, BYTES);
}

static void maps_fuse(void **state)
{
    (void)state;
    expect(roots_through_bytes_and_halves, TG_NO_TYPE, 1, 0);
    expect(bias_then_flat_map, TG_NO_TYPE, 1, 0);
    expect(byte_swish, TG_NO_TYPE, 1, 0);
}

static tg_view broadcast_gate(workbench *w)
{
    const tg_view x = workbench_input(w, FLOATS), few = workbench_input(w, TENSOR(TG_F32, 6));
    const tg_view gate = apply(w, TG_MAP_LOGISTIC, &few, NULL, FLOATS);
    return apply(w, TG_MAP_MULTIPLY, &x, &gate, FLOATS);
}

static tg_view byte_sum_then_table(workbench *w)
{
    const tg_view a = workbench_input(w, BYTES), b = workbench_input(w, BYTES),
                  sum = apply(w, TG_MAP_ADD, &a, &b, BYTES);
    return apply(w, TG_MAP_TANH, &sum, NULL, BYTES);
}

static void maps_stay_apart_where_fusion_costs(void **state)
{
    (void)state;
    expect(broadcast_gate, TG_NO_TYPE, 2, 0);
    expect(byte_sum_then_table, TG_NO_TYPE, 2, 0);
}

static tg_view clamped_convs_joined(workbench *w)
{
    const tg_view x = workbench_input(w, BYTES), pointwise = workbench_conv(w, &x, 7, 1, 1, BYTES);
    const tg_view a = clamp(w, &pointwise, (tg_bounds){0, 40}), b = workbench_conv(w, &a, 3, 3, 1, BYTES);
    return join(w, &a, &b, 3);
}

static void clamps_and_joins_cost_no_step(void **state)
{
    (void)state;
    expect(clamped_convs_joined, TG_NO_TYPE, 0, 0);
}

static tg_view overwritten_after_copy(workbench *w)
{
    const tg_view x = workbench_input(w, FLOATS), kept = apply(w, TG_MAP_ABS, &x, NULL, FLOATS);
    const tg_view changed = convert(w, &kept, FLOATS), row = tg_view_select(&changed, 1, 2);
    const tg_view fill = tg_build_filled(&w->builder, &row.info, 7);
    tg_build_copy(&w->builder, &fill, &row);
    return apply(w, TG_MAP_SUBTRACT, &changed, &kept, FLOATS);
}

static tg_view transposed_output(workbench *w)
{
    const tg_view x = workbench_input(w, FLOATS), y = workbench_conv(w, &x, 3, 1, 1, FLOATS);
    return tg_view_move_axis(&y, 3, 1);
}

static void needed_copies_stay(void **state)
{
    (void)state;
    expect(overwritten_after_copy, TG_NO_TYPE, 2, 2);
    expect(transposed_output, TG_NO_TYPE, 0, 1);
}

static tg_view unsigned_head(workbench *w)
{
    tg_view x = workbench_input(w, QUANTIZED(TG_U8, 0.02F, 125, 1, 4, 5, 6));
    x = convert(w, &x, BYTES);
    return workbench_conv(w, &x, 4, 3, 1, BYTES);
}

static tg_view padded_input(workbench *w)
{
    const tg_view x = workbench_input(w, BYTES), border = tg_build_filled(&w->builder, &x.info, -3);
    const tg_view padded = join(w, &x, &border, 1);
    return workbench_conv(w, &padded, 4, 3, 1, BYTES);
}

static void bytes_flip(void **state)
{
    (void)state;
    expect(unsigned_head, TG_U8, 0, 0);
    expect(unsigned_head, TG_S8, 1, 0);
    expect(padded_input, TG_U8, 1, 1);
    expect(clamped_convs_joined, TG_U8, 2, 0);
}

static tg_view random_step(workbench *w, const tg_view *a, const tg_view *b)
{
    const tg_tensor_info kinds[] = {BYTES,
                                    QUANTIZED(TG_U8, 0.02F, 125, 1),
                                    QUANTIZED(TG_S16, 0.01F, 0, 1),
                                    FLOATS,
                                    TENSOR(TG_F16, 1),
                                    a->info,
                                    a->info,
                                    a->info};
    const tg_tensor_info kind = RANDOM_ITEM(&w->random, kinds);
    const int32_t axis = (int32_t)random_between(&w->random, 0, 3);
    const int64_t *shape = a->info.shape;
    if (!tg_same_shape(&a->info, &b->info))
        b = a;
    switch (random_between(&w->random, 0, 9)) {
    case 0: return apply(w, TG_MAP_TANH, a, NULL, kind);
    case 1: return apply(w, TG_MAP_SUBTRACT, a, b, kind);
    case 2: return clamp(w, a, (tg_bounds){(float)(axis - 2), 9});
    case 3: return convert(w, a, kind);
    case 4: return join(w, a, b, axis);
    case 5: return tg_view_move_axis(a, axis, 2);
    case 6: return tg_view_slice(a, axis, shape[axis] - 1, (shape[axis] + 1) / 2, -1);
    case 7: return tg_build_reshape(&w->builder, a, 4, (int64_t[]){shape[0], shape[2], 1, shape[1] * shape[3]});
    default: break;
    }
    const tg_view image = tg_build_unit_stride(&w->builder, a);
    return a->info.type == TG_S16 ? image : workbench_conv(w, &image, 4, 1, 1, a->info);
}

static tg_view random_program(workbench *w)
{
    tg_view values[12] = {workbench_input(w, BYTES)};
    values[1] = workbench_input(w, FLOATS);
    for (int64_t i = 2; i < (int64_t)TG_COUNT(values); i++) {
        const tg_view *a = &values[random_between(&w->random, i - 2, i - 1)];
        values[i] = random_step(w, a, &values[random_between(&w->random, 0, i - 1)]);
        if (random_one_in(&w->random, 6))
            workbench_output(w, &values[i]);
    }
    return values[TG_COUNT(values) - 1];
}

static void random_programs_keep_their_results(void **state)
{
    (void)state;
    for (uint64_t seed = 0; seed < 1500; seed++)
        workbench_end(rewritten(random_program, seed, seed % 2 ? TG_U8 : TG_S8));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(unused_steps_go),
        cmocka_unit_test(maps_fuse),
        cmocka_unit_test(maps_stay_apart_where_fusion_costs),
        cmocka_unit_test(clamps_and_joins_cost_no_step),
        cmocka_unit_test(needed_copies_stay),
        cmocka_unit_test(bytes_flip),
        cmocka_unit_test(random_programs_keep_their_results),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
