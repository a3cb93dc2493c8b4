/* Graphs at and past the limits in docs/limits.md, and indices that come from data. */
#include "support/samples.h"

/* A graph that calls `inner` some times in a row. It lives in `inner`'s region, as the graphs of a file do. */
static tg_status wrap(tg_graph **inner, int calls, tg_error *error)
{
    tg_graph *outer;
    TG_TRY(tg_graph_create_in((*inner)->region, &outer, error));
    tg_value x = add_input(outer, SHAPED(TG_F32, 2));
    for (int i = 0; i < calls; i++)
        TG_TRY(tg_graph_add(outer, &(tg_node_info){tg_call(&(tg_call_params){*inner}), NULL, TG_VALUES(x), NULL, 0}, &x,
                            error));
    OUTPUTS(outer, x);
    *inner = outer;
    return TG_OK;
}

static void nesting_stops_at_its_limit(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = affine_graph(2);
    for (int depth = 0; depth < TG_MAX_NESTING; depth++)
        assert_ok(wrap(&graph, 1, &error));
    assert_refused(wrap(&graph, 1, &error), TG_UNSUPPORTED, "nest deeper than the limit of 32");
    rig self;
    rig_open(&self, graph, NULL);
    rig_run(&self, &(tg_tensor){.data = (float[]){1, 2}});
    assert_output(&self, 0, SHAPED(TG_F32, 2), 3, 5);
    rig_close(&self);
}

static void calls_that_multiply_are_refused_before_they_are_inlined(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = affine_graph(2);
    for (int depth = 0; depth < 5; depth++)
        assert_ok(wrap(&graph, 10, &error));
    assert_refused(wrap(&graph, 10, &error), TG_UNSUPPORTED, "more than the limit of");
    assert_in_range(graph->region->size, 0, 1 << 20);
    tg_graph_destroy(graph);
}

static void a_graph_that_calls_itself_calls_what_it_was(void **state)
{
    (void)state;
    tg_graph *graph = affine_graph(2);
    OUTPUTS(graph, APPLY(graph, tg_call(&(tg_call_params){graph}), graph->outputs[0].value));
    rig self;
    rig_open(&self, graph, NULL);
    rig_run(&self, &(tg_tensor){.data = (float[]){1, 2}});
    assert_output(&self, 1, SHAPED(TG_F32, 2), 7, 11);
    rig_close(&self);
}

static void a_long_line_of_shapes_from_data_stops_at_its_limit(void **state)
{
    (void)state;
    tg_error error;
    const int lengths[] = {20, TG_MAX_SEGMENTS + 1};
    for (size_t i = 0; i < TG_COUNT(lengths); i++) {
        tg_graph *graph = new_graph();
        const tg_value one = add_input(graph, SHAPED(TG_S32, 1));
        tg_value x = APPLY(graph, tg_abs(), one);
        for (int k = 0; k < lengths[i]; k++)
            x = APPLY(graph, tg_reshape(NULL), one, x);
        OUTPUTS(graph, x);
        rig self;
        rig_open(&self, graph, NULL);
        assert_refused(tg_session_run(self.session, &(tg_tensor){.data = &(int32_t){1}}, NULL, &error),
                       i ? TG_UNSUPPORTED : TG_OK, "past the limit");
        assert_int_equal(self.plans, tg_min(lengths[i], TG_MAX_SEGMENTS) + 1);
        rig_close(&self);
    }
}

static void a_run_that_asks_for_too_much_fails_and_the_next_works(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = new_graph();
    OUTPUTS(graph, APPLY(graph, tg_fill(NULL), add_input(graph, SHAPED(TG_S64, 2))));
    rig self;
    rig_open(&self, graph, NULL);
    self.memory.cap = 1 << 24;
    assert_refused(tg_session_run(self.session, &(tg_tensor){.data = (int64_t[]){1 << 30, 1 << 30}}, NULL, &error),
                   TG_UNSUPPORTED, "above the limit");
    assert_refused(tg_session_run(self.session, &(tg_tensor){.data = (int64_t[]){1 << 13, 1 << 14}}, NULL, &error),
                   TG_OUT_OF_MEMORY, "536870912 bytes");
    assert_refused(tg_session_run(self.session, &(tg_tensor){.data = (int64_t[]){2, -7}}, NULL, &error), TG_INVALID,
                   "-7");
    rig_run(&self, &(tg_tensor){.data = (int64_t[]){1, 2}});
    assert_output(&self, 0, SHAPED(TG_F32, 1, 2), 0, 0);
    rig_close(&self);
}

static void the_widest_window_can_be_planned(void **state)
{
    (void)state;
    tg_error error;
    const tg_tensor_info row = SHAPED(TG_F32, 1, 1, 1 << (sizeof(void *) == 8 ? 29 : 20), 1);
    tg_graph *graph = new_graph();
    const tg_conv_params padded = {.padding = {0, 0, 1, 0}, .stride = {2, 2}};
    OUTPUTS(graph, APPLY(graph, tg_conv(&padded), add_input(graph, row), add_input(graph, row)));
    rig self;
    rig_open(&self, graph, NULL);
    assert_ok(tg_session_prepare(self.session, NULL, &error));
    assert_int_equal(tg_tensor_elements(tg_session_output(self.session, 0).info), 1);
    rig_close(&self);
}

static void an_index_from_data_is_checked(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = new_graph();
    const tg_value table = add_constant(graph, SHAPED(TG_F32, 3), (float[]){4, 5, 6});
    const tg_value index = add_input(graph, SHAPED(TG_S64, 1)), begin = add_input(graph, SHAPED(TG_S64, 1));
    OUTPUTS(graph, APPLY(graph, tg_gather(NULL), table, index),
            APPLY(graph, tg_slice(&(tg_slice_params){.size = {1, {1}}}), table, begin));
    rig self;
    rig_open(&self, graph, NULL);
    int64_t good = 2, bad = 99;
    assert_refused(tg_session_run(self.session, (tg_tensor[]){{.data = &bad}, {.data = &good}}, NULL, &error),
                   TG_INVALID, "99");
    assert_refused(tg_session_run(self.session, (tg_tensor[]){{.data = &good}, {.data = &bad}}, NULL, &error),
                   TG_INVALID, "99");
    rig_run(&self, (tg_tensor[]){{.data = &good}, {.data = &good}});
    assert_output(&self, 0, SHAPED(TG_F32, 1), 6);
    assert_output(&self, 1, SHAPED(TG_F32, 1), 6);
    rig_close(&self);
}

static void a_deadline_ends_a_run_without_loops(void **state)
{
    (void)state;
    tg_error error;
    static float x[256 * 256 * 8];
    const tg_tensor input = {x, &SHAPED(TG_F32, 1, 256, 256, 8), NULL};
    rig self;
    rig_open(&self, convolving_graph(), &(tg_model_options){.unoptimized = true});
    assert_ok(tg_session_prepare(self.session, &input, &error));
    tg_session_set_timeout(self.session, 2e-5); /* far less than the first step takes anywhere */
    assert_refused(tg_session_run(self.session, &input, NULL, &error), TG_CANCELLED, "deadline");
    rig_close(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(nesting_stops_at_its_limit),
        cmocka_unit_test(calls_that_multiply_are_refused_before_they_are_inlined),
        cmocka_unit_test(a_graph_that_calls_itself_calls_what_it_was),
        cmocka_unit_test(a_long_line_of_shapes_from_data_stops_at_its_limit),
        cmocka_unit_test(a_run_that_asks_for_too_much_fails_and_the_next_works),
        cmocka_unit_test(the_widest_window_can_be_planned),
        cmocka_unit_test(an_index_from_data_is_checked),
        cmocka_unit_test(a_deadline_ends_a_run_without_loops),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
