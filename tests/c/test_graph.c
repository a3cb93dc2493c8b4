/* Building graphs, and what specialization makes of them. */
#include <string.h>

#include "support/samples.h"

static tg_listing list(rig *self, const tg_tensor *inputs, tg_stage stage)
{
    tg_error error;
    tg_listing listing;
    assert_ok(tg_session_list(self->session, inputs, stage, &listing, &error));
    return listing;
}

static void building_checks_its_arguments(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = new_graph();
    tg_value value = add_input(graph, SHAPED(TG_F32, 2)), stranger = 7;
    assert_refused(tg_graph_add(graph, &(tg_node_info){tg_abs(), "a", &stranger, 1, NULL, 0}, &value, &error),
                   TG_INVALID, "node 0 \"a\" (abs): value 7 is not in the graph");
    assert_refused(
        tg_graph_add(graph, &(tg_node_info){tg_abs(), NULL, &value, 1, &SHAPED(TG_F32, -5), 1}, &stranger, &error),
        TG_INVALID, "size -5 of axis 0");
    assert_refused(tg_graph_output(graph, "y", 1, &error), TG_INVALID, "value 1 is not in the graph");
    assert_refused(tg_graph_constant(graph, &SHAPED(TG_F32, ANY), "", &value, &error), TG_INVALID, "open shape [?]");
    assert_refused(tg_graph_constant(graph, &SHAPED(TG_F32, 1), NULL, &value, &error), TG_INVALID, "has no data");
    assert_refused(tg_graph_variable(graph, "v", &SHAPED(TG_U8, ANY), "", &value, &error), TG_INVALID,
                   "open description");
    assert_refused(
        tg_graph_create(&(tg_allocator){.allocate = ledger_allocator(NULL).allocate}, &(tg_graph *){0}, &error),
        TG_INVALID, "both of its functions");
    tg_graph_destroy(graph);
}

static void a_failure_names_its_node(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = new_graph();
    const tg_value x = APPLY(graph, tg_abs(), add_input(graph, SHAPED(TG_F32, 1, 35, 4, 1)));
    const tg_space_to_batch_params params = {.block = {2, 2}};
    tg_value y;
    assert_ok(
        tg_graph_add(graph, &(tg_node_info){tg_space_to_batch(&params), "atrous/s2b", &x, 1, NULL, 0}, &y, &error));
    OUTPUTS(graph, y);
    rig self;
    rig_begin(&self, 1);
    assert_refused(tg_model_create(self.context, graph, NULL, &self.model, &error), TG_INVALID,
                   "node 1 \"atrous/s2b\" (space_to_batch): padded height 35");
    assert_null(self.model);
    tg_graph_destroy(graph);
    rig_close(&self);
}

static void shape_arithmetic_and_dead_nodes_leave_nothing(void **state)
{
    (void)state;
    tg_graph *graph = new_graph();
    const tg_value x = add_input(graph, SHAPED(TG_F32, ANY, ANY));
    APPLY(graph, tg_exp(), x);
    const tg_value backwards =
        APPLY(graph, tg_reverse(&(tg_reverse_params){{1, {0}}}), APPLY(graph, tg_shape(NULL), x));
    const tg_value shape = APPLY(graph, tg_multiply(NULL), backwards, add_scalar(graph, TG_S32, 1));
    OUTPUTS(graph, APPLY(graph, tg_reshape(NULL), APPLY(graph, tg_negate(), x), shape));
    rig self;
    rig_open(&self, graph, NULL);
    const tg_tensor input = {(float[]){1, 2, 3, 4, 5, 6}, &SHAPED(TG_F32, 2, 3), NULL};
    rig_run(&self, &input);
    assert_output(&self, 0, SHAPED(TG_F32, 3, 2), -1, -2, -3, -4, -5, -6);
    assert_int_equal(rig_step_count(&self), 1);
    assert_int_equal(self.plans, 1);

    assert_int_equal(list(&self, NULL, TG_STAGE_LOADED).node_count, 6);
    const tg_listing listing = list(&self, &input, TG_STAGE_OPTIMIZED);
    assert_int_equal(listing.node_count, 2);
    assert_string_equal(listing.nodes[1].operator_name, "reshape");
    assert_int_equal(listing.values[listing.outputs[0]].info.shape[0], 3);
    rig_close(&self);
}

static void a_listing_keeps_the_nodes_that_wait(void **state)
{
    (void)state;
    rig self;
    rig_open(&self, finding_graph(), NULL);
    const tg_listing listing = list(&self, &(tg_tensor){.info = &SHAPED(TG_S32, 5)}, TG_STAGE_OPTIMIZED);
    assert_int_equal(listing.node_count, 2);
    assert_string_equal(listing.nodes[1].operator_name, "slice");
    assert_int_equal(listing.nodes[1].inputs[0], listing.nodes[0].outputs[0]);
    assert_int_equal(listing.nodes[1].outputs[0], listing.outputs[0]);
    rig_close(&self);
}

static void outputs_may_be_inputs_constants_and_repeats(void **state)
{
    (void)state;
    for (int unoptimized = 0; unoptimized < 2; unoptimized++) {
        tg_graph *graph = new_graph();
        const tg_value x = add_input(graph, SHAPED(TG_S32, 2)), y = APPLY(graph, tg_negate(), x);
        const tg_value folded = APPLY(graph, tg_negate(), add_scalar(graph, TG_S32, 9));
        OUTPUTS(graph, x, y, y, folded, APPLY(graph, tg_add(NULL), y, y));
        rig self;
        rig_open(&self, graph, &(tg_model_options){.unoptimized = unoptimized});
        rig_run(&self, &(tg_tensor){.data = (int32_t[]){1, 2}});
        assert_output(&self, 0, SHAPED(TG_S32, 2), 1, 2);
        assert_output(&self, 1, SHAPED(TG_S32, 2), -1, -2);
        assert_output(&self, 2, SHAPED(TG_S32, 2), -1, -2);
        assert_output(&self, 3, SCALAR(TG_S32), -9);
        assert_output(&self, 4, SHAPED(TG_S32, 2), -2, -4);
        rig_close(&self);
    }
}

static void derived_weights_are_made_and_packed_once(void **state)
{
    (void)state;
    enum { SIZE = 256, WEIGHT_BYTES = SIZE * SIZE * sizeof(float) };
    static float weights[SIZE * SIZE], x[3 * SIZE];
    weights[1] = x[0] = 2;
    tg_graph *graph = new_graph();
    const tg_value turned = APPLY(graph, tg_transpose(NULL), add_constant(graph, SHAPED(TG_F32, SIZE, SIZE), weights));
    OUTPUTS(graph, APPLY(graph, tg_fully_connected(NULL), add_input(graph, SHAPED(TG_F32, ANY, SIZE)),
                         APPLY(graph, tg_negate(), turned)));
    rig self;
    rig_open(&self, graph, NULL);
    rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, 2, SIZE), NULL});
    const long before = self.memory.live_bytes;
    rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, 3, SIZE), NULL});
    assert_int_equal(self.plans, 2);
    assert_in_range(self.memory.live_bytes - before, 0, WEIGHT_BYTES / 2);
    assert_true(((const float *)tg_session_output(self.session, 0).data)[1] == -4);
    rig_close(&self);
}

typedef struct sightings {
    int count;
    char names[2][16];
    float last[2];
} sightings;

static void see(void *user, const tg_observation *observation)
{
    sightings *seen = user;
    assert_int_equal(observation->node, seen->count);
    strncpy(seen->names[seen->count], observation->operator_name, sizeof *seen->names - 1);
    seen->last[seen->count++] = ((const float *)observation->data)[observation->info->shape[0] - 1];
}

static void an_observer_sees_every_result(void **state)
{
    (void)state;
    sightings seen = {0};
    rig self;
    rig_open(&self, affine_graph(2), &(tg_model_options){.observer = {see, &seen}});
    rig_run(&self, &(tg_tensor){.data = (float[]){1, 5}});
    assert_int_equal(seen.count, 2);
    assert_string_equal(seen.names[0], "multiply");
    assert_true(seen.last[0] == 10 && seen.last[1] == 11);
    assert_output(&self, 0, SHAPED(TG_F32, 2), 3, 11);
    rig_close(&self);
}

/* Repeats its input as often as its option says, and refuses a negative element. */
static tg_status describe_repeat(const tg_custom_call *call, tg_tensor_info *outputs, tg_error *error)
{
    TG_REQUIRE(call->inputs[0].rank == 1, "it takes a list");
    outputs[0] = call->inputs[0];
    outputs[0].shape[0] *= *(const uint8_t *)call->options;
    return TG_OK;
}

static tg_status run_repeat(const tg_custom_call *call, const void *const *inputs, const tg_tensor_info *infos,
                            void *const *outputs, tg_error *error)
{
    ++*(int *)call->user;
    const float *x = inputs[0];
    TG_REQUIRE(x[0] >= 0, "the first element is negative");
    for (int64_t i = 0; i < infos[0].shape[0]; i++)
        ((float *)outputs[0])[i] = x[i % call->inputs[0].shape[0]];
    return TG_OK;
}

static void a_custom_operator_runs_and_reports(void **state)
{
    (void)state;
    tg_error error;
    int calls = 0;
    uint8_t times = 2;
    tg_graph *graph = new_graph();
    const tg_custom_params params = {{"repeat", describe_repeat, run_repeat, &calls}, &times, 1};
    const tg_value x = add_input(graph, (tg_tensor_info){.type = TG_F32, .rank = TG_ANY_RANK});
    OUTPUTS(graph, APPLY(graph, tg_negate(), APPLY(graph, tg_custom(&params), x)));
    times = 0; /* the graph has its own copy */
    rig self;
    rig_open(&self, graph, NULL);
    rig_run(&self, &(tg_tensor){(float[]){1, 2}, &SHAPED(TG_F32, 2), NULL});
    assert_output(&self, 0, SHAPED(TG_F32, 4), -1, -2, -1, -2);
    assert_int_equal(calls, 1);
    assert_refused(tg_session_run(self.session, &(tg_tensor){(float[]){-1}, &SHAPED(TG_F32, 1), NULL}, NULL, &error),
                   TG_INVALID, "the first element is negative");
    assert_refused(tg_session_run(self.session, &(tg_tensor){(float[]){1}, &SCALAR(TG_F32), NULL}, NULL, &error),
                   TG_INVALID, "node 0 (repeat): it takes a list");
    rig_close(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(building_checks_its_arguments),
        cmocka_unit_test(a_failure_names_its_node),
        cmocka_unit_test(shape_arithmetic_and_dead_nodes_leave_nothing),
        cmocka_unit_test(a_listing_keeps_the_nodes_that_wait),
        cmocka_unit_test(outputs_may_be_inputs_constants_and_repeats),
        cmocka_unit_test(derived_weights_are_made_and_packed_once),
        cmocka_unit_test(an_observer_sees_every_result),
        cmocka_unit_test(a_custom_operator_runs_and_reports),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
