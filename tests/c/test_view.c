/* Views, and the builder's reshapes. */
#include "prim/passes/pairing.h"
#include "support/workbench.h"

/* The byte at which a view keeps its element number `index`. */
static int64_t address(const tg_view *view, int64_t index)
{
    int64_t elements = 0;
    for (int32_t axis = view->info.rank - 1; axis >= 0; index /= view->info.shape[axis--])
        elements += index % view->info.shape[axis] * view->stride[axis];
    return view->offset + elements * (int64_t)tg_type_size(view->info.type);
}

static tg_tensor_info random_factors(random_state *random, int64_t count)
{
    tg_tensor_info info = {.type = TG_S16, .rank = (int32_t)random_between(random, 1, 5), .shape = {1, 1, 1, 1, 1}};
    for (int64_t factor = 2; count > 1; factor++)
        for (; count % factor == 0; count /= factor)
            info.shape[random_between(random, 0, info.rank - 1)] *= factor;
    return info;
}

static tg_view shuffled(random_state *random, const tg_view *view)
{
    const int32_t from = (int32_t)random_between(random, 0, view->info.rank - 1);
    return tg_view_move_axis(view, from, (int32_t)random_between(random, 0, view->info.rank - 1));
}

/* Some of the 360 elements of buffer 0. */
static tg_view random_view(random_state *random)
{
    const tg_tensor_info info = random_factors(random, 360);
    tg_view view = tg_view_dense(&info, 0);
    view = shuffled(random, &view);
    const int32_t axis = (int32_t)random_between(random, 0, view.info.rank - 1);
    const int64_t size = view.info.shape[axis];
    switch (random_between(random, 0, 4)) {
    case 0: return tg_view_slice(&view, axis, size - 1, size, -1);
    case 1: return tg_view_slice(&view, axis, 0, (size + 1) / 2, 2);
    case 2: return tg_view_slice(&view, axis, size / 2, size - size / 2, 1);
    case 3: return tg_view_insert_axis(&view, axis, 2);
    default: return view;
    }
}

static void a_reshape_is_a_view_whenever_strides_allow(void **state)
{
    (void)state;
    random_state random = 1;
    for (int round = 0; round < 3000; round++) {
        const tg_view view = random_view(&random);
        const int64_t count = tg_tensor_elements(&view.info);
        const tg_tensor_info info = random_factors(&random, count);
        tg_view only = tg_view_dense(&info, 0), result;
        only.offset = view.offset;
        for (int32_t axis = 0; axis < info.rank; axis++)
            only.stride[axis] = (address(&view, only.stride[axis] % count) - view.offset) / 2;
        bool possible = true;
        for (int64_t i = 0; i < count; i++)
            possible = possible && address(&only, i) == address(&view, i);
        assert_int_equal(tg_view_reshape(&view, info.rank, info.shape, &result), possible);
        assert_true(!possible || tg_view_same_place(&result, &only));
    }
}

static void simplifying_keeps_pairs_and_extent(void **state)
{
    (void)state;
    random_state random = 2;
    for (int round = 0; round < 500; round++) {
        const tg_view view = random_view(&random);
        tg_view pair[] = {view, tg_view_dense(&view.info, 1)};
        tg_views_simplify(pair, 2, round % 2);
        tg_span extent = {INT64_MAX, 0};
        assert_int_equal(tg_tensor_elements(&pair[1].info), tg_tensor_elements(&view.info));
        for (int64_t i = 0; i < tg_tensor_elements(&view.info); i++) {
            assert_int_equal(address(&pair[0], i), address(&view, address(&pair[1], i) / 2));
            extent = (tg_span){tg_min(extent.begin, address(&view, i)), tg_max(extent.end, address(&view, i) + 2)};
        }
        assert_int_equal(tg_view_extent(&view).begin, extent.begin);
        assert_int_equal(tg_view_extent(&view).end, extent.end);
    }
}

static void a_moved_view_names_the_partners(void **state)
{
    (void)state;
    random_state random = 3;
    const tg_program program = {.buffers = &(tg_buffer){.size = 720}, .buffer_count = 1};
    int moves = 0;
    for (int round = 0; round < 3000; round++) {
        const tg_tensor_info info = random_factors(&random, 360);
        tg_view whole = tg_view_dense(&info, 0);
        whole = shuffled(&random, &whole);
        const tg_view partner = tg_view_dense(&whole.info, 1), view = random_view(&random);
        int64_t partner_of[360];
        for (int64_t i = 0; i < 360; i++)
            partner_of[address(&whole, i) / 2] = address(&partner, i);

        tg_pairing pairing;
        tg_view moved = view;
        assert_true(tg_pair(&program, &whole, &partner, &pairing));
        tg_pairing_split(&pairing, &moved, 1, 0);
        if (!tg_pairing_move(&pairing, &moved))
            continue;
        moves++;
        for (int64_t i = 0; i < tg_tensor_elements(&view.info); i++)
            assert_int_equal(address(&moved, i), partner_of[address(&view, i) / 2]);
    }
    assert_in_range(moves, 2000, 2999);
}

static void scales_follow_their_axis(void **state)
{
    (void)state;
    const float scales[] = {1, 2, 3};
    const tg_tensor_info info = tg_shaped(tg_qsymm8_per_channel(scales, 1), 3, (int64_t[]){4, 3, 2});
    const tg_view view = tg_view_dense(&info, 0);
    tg_view result;
    assert_int_equal(tg_view_move_axis(&view, 1, 0).info.quant.axis, 0);
    assert_int_equal(tg_view_insert_axis(&view, 0, 5).info.quant.axis, 2);
    assert_int_equal(tg_view_select(&view, 0, 1).info.quant.axis, 0);
    assert_true(tg_view_select(&view, 1, 2).info.quant.scale == 3);
    assert_ptr_equal(tg_view_slice(&view, 1, 1, 2, 1).info.quant.scales, scales + 1);
    assert_true(tg_view_reshape(&view, 4, (int64_t[]){2, 2, 3, 2}, &result));
    assert_int_equal(result.info.quant.axis, 2);

    workbench *w = workbench_begin(0);
    result = tg_build_reshape(&w->builder, &view, 2, (int64_t[]){4, 6});
    assert_int_equal(result.info.quant.axis, 1);
    assert_memory_equal(result.info.quant.scales, ((float[]){1, 1, 2, 2, 3, 3}), 6 * sizeof(float));
    tg_build_reshape(&w->builder, &view, 2, (int64_t[]){6, 4});
    const tg_error error = w->error;
    assert_refused(w->builder.status, TG_UNSUPPORTED, "would split axis 1");
    workbench_end(w);
}

/* Reshapes, transposes and reshapes an NCHW view of channels-last memory. */
static void assert_stays_channels_last(tg_tensor_info split, const int32_t *order, tg_tensor_info last)
{
    workbench *w = workbench_begin(0);
    tg_view view = workbench_input(w, TENSOR(TG_F32, 1, 5, 7, 36));
    view = tg_view_move_axis(&view, 3, 1);
    view = tg_build_reshape(&w->builder, &view, split.rank, split.shape);
    view = tg_view_permute(&view, order);
    view = tg_build_reshape(&w->builder, &view, last.rank, last.shape);
    view = tg_view_move_axis(&view, 1, 3);
    assert_true(tg_view_is_dense(&view));
    assert_int_equal(w->program.step_count, 1);
    workbench_end(w);
}

static void shuffles_cost_one_copy(void **state)
{
    (void)state;
    assert_stays_channels_last(TENSOR(TG_F32, 1, 2, 18, 5, 7), (int32_t[]){0, 2, 1, 3, 4}, TENSOR(TG_F32, 1, 36, 5, 7));
    assert_stays_channels_last(TENSOR(TG_F32, 1, 4, 3, 3, 5, 7), (int32_t[]){0, 1, 4, 2, 5, 3},
                               TENSOR(TG_F32, 1, 4, 15, 21));
    assert_stays_channels_last(TENSOR(TG_F32, 1, 2, 2, 9, 5, 7), (int32_t[]){0, 3, 4, 1, 5, 2},
                               TENSOR(TG_F32, 1, 9, 10, 14));
}

static void joined_heads_are_row_major(void **state)
{
    (void)state;
    workbench *w = workbench_begin(0);
    tg_view view = workbench_input(w, TENSOR(TG_F32, 2, 3, 5, 16));
    view = tg_view_move_axis(&view, 1, 2);
    view = tg_build_reshape(&w->builder, &view, 3, (int64_t[]){2, 5, 48});
    assert_true(tg_view_is_dense(&view));
    workbench_end(w);
}

static void an_oversized_tensor_is_refused(void **state)
{
    (void)state;
    workbench *w = workbench_begin(0);
    const tg_view view = tg_build_tensor(&w->builder, &TENSOR(TG_F32, INT64_C(1) << 40, INT64_C(1) << 40));
    const tg_error error = w->error;
    assert_refused(w->builder.status, TG_UNSUPPORTED, "above the limit");
    assert_null(tg_program_constant(&w->program, &view));
    workbench_end(w);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_reshape_is_a_view_whenever_strides_allow),
        cmocka_unit_test(simplifying_keeps_pairs_and_extent),
        cmocka_unit_test(a_moved_view_names_the_partners),
        cmocka_unit_test(scales_follow_their_axis),
        cmocka_unit_test(shuffles_cost_one_copy),
        cmocka_unit_test(joined_heads_are_row_major),
        cmocka_unit_test(an_oversized_tensor_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
