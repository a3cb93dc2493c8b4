/* Branches, loops and state. */
#include <pthread.h>

#include "support/samples.h"

static void a_branch_follows_its_condition(void **state)
{
    (void)state;
    rig self;
    rig_open(&self, branching_graph(), NULL);
    for (int i = 0; i < 4; i++) {
        rig_run(&self, (tg_tensor[]){{.data = &(bool){i % 2}}, {.data = (float[]){1, 2}}});
        if (i % 2)
            assert_output(&self, 0, SHAPED(TG_F32, 2), 2, 3);
        else
            assert_output(&self, 0, SHAPED(TG_F32, 4), 1, 2, 1, 2);
    }
    assert_int_equal(self.plans, 3);
    rig_close(&self);
}

static void a_loop_of_known_turns_is_unrolled_if_it_is_short(void **state)
{
    (void)state;
    const int32_t turns[] = {0, 1, 100, 5000};
    for (size_t i = 0; i < TG_COUNT(turns); i++) {
        rig self;
        rig_open(&self, counting_graph(turns[i]), NULL);
        rig_run(&self, &(tg_tensor){.data = (float[]){1, 2}});
        assert_output(&self, 0, SHAPED(TG_F32, 2), 1 + 3 * turns[i], 2 + 3 * turns[i]);
        assert_int_equal(self.plans, turns[i] <= 100 ? 1 : 3);
        rig_close(&self);
    }
}

static void a_warm_loop_neither_plans_nor_allocates(void **state)
{
    (void)state;
    rig self;
    rig_open(&self, counting_graph(-1), NULL);
    int32_t turns = 5;
    const tg_tensor inputs[] = {{.data = (float[]){1, 2}}, {.data = &turns}};
    rig_run(&self, inputs);
    const long calls = self.memory.calls;
    for (turns = 0; turns < 40; turns += 13) {
        rig_run(&self, inputs);
        assert_output(&self, 0, SHAPED(TG_F32, 2), 1 + 3 * turns, 2 + 3 * turns);
    }
    assert_int_equal(self.plans, 3);
    assert_int_equal(self.memory.calls, calls);
    rig_close(&self);
}

static void a_scan_stacks_its_results_unrolled_or_not(void **state)
{
    (void)state;
    enum { MOST = 1500 };
    static float x[MOST][2];
    static double sums[MOST][2];
    for (int i = 0; i < MOST; i++) {
        x[i][0] = 1, x[i][1] = (float)i;
        sums[i][0] = i + 1, sums[i][1] = i * (i + 1.0) / 2;
    }
    rig self;
    rig_open(&self, scanning_graph(), NULL);
    const int64_t rows[] = {0, 3, MOST};
    for (size_t i = 0; i < TG_COUNT(rows); i++) {
        rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, rows[i], 2), NULL});
        assert_output(&self, 0, SHAPED(TG_F32, 2), (double)rows[i], (double)rows[i] * ((double)rows[i] - 1) / 2);
        check_output(self.session, 1, SHAPED(TG_F32, rows[i], 2), (const double *)sums, __FILE__, __LINE__);
    }
    rig_close(&self);
}

/* Doubles a list for as long as it is shorter than a limit. Its results are the turn or, wrongly, the list. */
static tg_graph *growing_graph(bool stack_the_list)
{
    tg_graph *body = new_graph(), *graph = new_graph();
    const tg_value turn = add_input(body, SCALAR(TG_S64));
    add_input(body, UNDESCRIBED);
    const tg_value list = add_input(body, UNDESCRIBED), limit = add_input(body, UNDESCRIBED);
    const tg_value longer = APPLY(body, tg_concatenate(NULL), list, list);
    OUTPUTS(body, APPLY(body, tg_less(), APPLY(body, tg_size(), longer), limit), longer, stack_the_list ? list : turn);

    const tg_value most = add_input(graph, SCALAR(TG_S64)), length = add_input(graph, SCALAR(TG_S32));
    const tg_value first = add_constant(graph, SHAPED(TG_U8, 1), "\7");
    const tg_value last = add_node(graph, tg_loop(&(tg_loop_params){body, .carried = 1}), 2,
                                   TG_VALUES(most, add_scalar(graph, TG_BOOL, 1), first, length));
    OUTPUTS(graph, APPLY(graph, tg_add(NULL), last, first), last + 1);
    tg_graph_destroy(body);
    return graph;
}

static void a_loop_ends_by_turns_or_condition_and_changes_shapes(void **state)
{
    (void)state;
    tg_error error;
    int64_t most = 9;
    const tg_tensor inputs[] = {{.data = &most}, {.data = &(int32_t){5}}};
    rig self;
    rig_open(&self, growing_graph(false), NULL);
    rig_run(&self, inputs);
    assert_output(&self, 0, SHAPED(TG_U8, 8), 14, 14, 14, 14, 14, 14, 14, 14);
    assert_output(&self, 1, SHAPED(TG_S64, 3), 0, 1, 2);
    for (most = 0; most < 2; most++) {
        rig_run(&self, inputs);
        assert_output(&self, 0, SHAPED(TG_U8, most + 1), 14, 14);
        assert_output(&self, 1, SHAPED(TG_S64, most), 0);
    }
    rig_close(&self);

    rig_open(&self, growing_graph(true), NULL);
    assert_refused(tg_session_run(self.session, inputs, NULL, &error), TG_INVALID,
                   "(loop): turn 1 has a result of uint8 [2]");
    rig_close(&self);
}

static void *cancel(void *session)
{
    tg_session_cancel(session);
    return NULL;
}

static void an_endless_loop_is_cancelled_or_times_out(void **state)
{
    (void)state;
    tg_error error;
    int32_t turns = INT32_MAX;
    const tg_tensor inputs[] = {{.data = (float[]){1, 2}}, {.data = &turns}};
    rig self;
    rig_open(&self, counting_graph(-1), NULL);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, cancel, self.session), 0);
    assert_refused(tg_session_run(self.session, inputs, NULL, &error), TG_CANCELLED, "cancelled");
    pthread_join(thread, NULL);
    assert_null(tg_session_output(self.session, 0).data);

    tg_session_set_timeout(self.session, 0.01);
    assert_refused(tg_session_run(self.session, inputs, NULL, &error), TG_CANCELLED, "deadline");
    tg_session_set_timeout(self.session, 0);
    turns = 1;
    tg_session_cancel(self.session);
    tg_session_withdraw_cancel(self.session);
    rig_run(&self, inputs);
    assert_output(&self, 0, SHAPED(TG_F32, 2), 4, 5);
    rig_close(&self);
}

static void state_is_kept_saved_restored_and_reset(void **state)
{
    (void)state;
    tg_error error;
    const tg_tensor input = {.data = (float[]){1, 2}};
    rig self;
    rig_open(&self, summing_graph(), NULL);
    rig_run(&self, &input);
    char saved[256];
    const size_t size = tg_session_state_size(self.session);
    assert_refused(tg_session_save_state(self.session, saved, size - 1, &error), TG_INVALID, "room for");
    assert_ok(tg_session_save_state(self.session, saved, sizeof saved, &error));
    rig_run(&self, &input);
    assert_output(&self, 0, SHAPED(TG_F32, 2), 12, 24);
    assert_output(&self, 1, SHAPED(TG_F32, 2), 11, 22);

    for (size_t cut = 0; cut < size; cut++)
        assert_refused(tg_session_restore_state(self.session, saved, cut, &error), TG_INVALID, "saved state");
    rig_run(&self, &input);
    assert_output(&self, 1, SHAPED(TG_F32, 2), 12, 24);
    assert_ok(tg_session_reset(self.session, &error));
    rig_run(&self, &input);
    assert_output(&self, 1, SHAPED(TG_F32, 2), 10, 20);

    tg_session_destroy(self.session);
    assert_ok(tg_session_create(self.model, &self.session, &error));
    assert_ok(tg_session_restore_state(self.session, saved, size, &error));
    rig_run(&self, &input);
    assert_output(&self, 1, SHAPED(TG_F32, 2), 11, 22);
    rig_close(&self);
}

static void state_keeps_its_order_around_a_loop_that_waits(void **state)
{
    (void)state;
    tg_error error;
    const tg_state_params first = {0};
    tg_graph *body = new_graph(), *graph = new_graph();
    add_input(body, UNDESCRIBED);
    OUTPUTS(body, add_input(body, UNDESCRIBED));
    const tg_value old = add_node(body, tg_read_state(&first), 1, NULL, 0);
    add_node(body, tg_write_state(&first), 0, TG_VALUES(APPLY(body, tg_add(NULL), old, old)));

    assert_ok(tg_graph_variable(graph, "v", &UNDESCRIBED, NULL, &(int32_t){0}, &error));
    const tg_value turns = add_input(graph, SCALAR(TG_S32));
    add_node(graph, tg_write_state(&first), 0, &turns, 1);
    const tg_value before = add_node(graph, tg_read_state(&first), 1, NULL, 0);
    add_node(graph, tg_loop(&(tg_loop_params){.body = body}), 0, TG_VALUES(turns, TG_NO_VALUE));
    OUTPUTS(graph, before, add_node(graph, tg_read_state(&first), 1, NULL, 0));
    tg_graph_destroy(body);
    rig self;
    rig_open(&self, graph, NULL);
    for (int32_t n = 2; n < 4; n++) {
        rig_run(&self, &(tg_tensor){.data = &n});
        assert_output(&self, 0, SCALAR(TG_S32), n);
        assert_output(&self, 1, SCALAR(TG_S32), n << n);
    }
    rig_close(&self);
}

static void a_variable_starts_at_its_zero_point_or_without_a_value(void **state)
{
    (void)state;
    tg_error error;
    for (int open = 0; open < 2; open++) {
        tg_graph *graph = new_graph();
        tg_state_params params;
        const tg_tensor_info info = tg_shaped(tg_qasymm8(0.5f, 9), 1, (int64_t[]){open ? ANY : 2});
        assert_ok(tg_graph_variable(graph, "v", &info, NULL, &params.variable, &error));
        OUTPUTS(graph, add_node(graph, tg_read_state(&params), 1, NULL, 0));
        rig self;
        rig_open(&self, graph, NULL);
        if (open) {
            assert_refused(tg_session_run(self.session, NULL, NULL, &error), TG_INVALID, "read before it is written");
        } else {
            rig_run(&self, NULL);
            assert_output(&self, 0, SHAPED(TG_U8, 2), 9, 9);
        }
        rig_close(&self);
    }
}

static void subgraphs_must_suit_their_nodes(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *body = affine_graph(2), *graph = new_graph();
    const tg_value x = add_input(graph, SHAPED(TG_F32, 2)), twice[] = {x, x};
    const struct {
        tg_op op;
        size_t inputs, outputs;
        const char *words;
    } cases[] = {
        {tg_call(&(tg_call_params){body}), 2, 1, "the body has 1 inputs, but is given 2"},
        {tg_call(&(tg_call_params){NULL}), 1, 1, "a subgraph is NULL"},
        {tg_call(NULL), 1, 1, "bytes of parameters"},
        {tg_if(&(tg_if_params){body, body}), 2, 2, "the first branch has 1 outputs, not 2"},
        {tg_while(&(tg_while_params){body, body}), 1, 2, "as many outputs"},
        {tg_scan(&(tg_loop_params){body, 1, 1}), 1, 1, "do not suit 1 inputs"},
        {tg_read_state(&(tg_state_params){0}), 1, 1, "takes no input"},
    };
    tg_value outputs[2];
    for (size_t i = 0; i < TG_COUNT(cases); i++) {
        const tg_node_info node = {cases[i].op, NULL, twice, cases[i].inputs, NULL, cases[i].outputs};
        assert_refused(tg_graph_add(graph, &node, outputs, &error), TG_INVALID, cases[i].words);
    }
    OUTPUTS(graph, APPLY(graph, tg_if(&(tg_if_params){body, body}), x, x));
    tg_graph_destroy(body);
    rig self;
    rig_open(&self, graph, NULL);
    assert_refused(tg_session_run(self.session, &(tg_tensor){.data = (float[]){1, 2}}, NULL, &error), TG_INVALID,
                   "(if): a condition is one bool, not float32 of shape [2]");
    rig_close(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_branch_follows_its_condition),
        cmocka_unit_test(a_loop_of_known_turns_is_unrolled_if_it_is_short),
        cmocka_unit_test(a_warm_loop_neither_plans_nor_allocates),
        cmocka_unit_test(a_scan_stacks_its_results_unrolled_or_not),
        cmocka_unit_test(a_loop_ends_by_turns_or_condition_and_changes_shapes),
        cmocka_unit_test(an_endless_loop_is_cancelled_or_times_out),
        cmocka_unit_test(state_is_kept_saved_restored_and_reset),
        cmocka_unit_test(state_keeps_its_order_around_a_loop_that_waits),
        cmocka_unit_test(a_variable_starts_at_its_zero_point_or_without_a_value),
        cmocka_unit_test(subgraphs_must_suit_their_nodes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
