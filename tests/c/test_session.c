/* The caller's tensors and memory, and the cache of plans. */
#include <stdalign.h>
#include <string.h>

#include "support/samples.h"

static void one_operator_is_configured_and_run(void **state)
{
    (void)state;
    tg_error error;
    rig self;
    rig_begin(&self, 1);
    const tg_tensor_info inputs[] = {SHAPED(TG_S32, 2, 2), SHAPED(TG_S32, 2)};
    tg_tensor_info output = {0};
    assert_ok(tg_op_configure(self.context, tg_add(NULL), inputs, (const void *[]){NULL, (int32_t[]){10, 20}}, 2,
                              &output, 1, &self.model, &error));
    assert_true(tg_same_shape(&output, &inputs[0]));
    size_t count;
    tg_model_inputs(self.model, &count);
    assert_int_equal(count, 1);
    assert_ok(tg_session_create(self.model, &self.session, &error));
    int32_t sums[4];
    assert_ok(tg_session_run(self.session, &(tg_tensor){.data = (int32_t[]){1, 2, 3, 4}}, &(tg_tensor){.data = sums},
                             &error));
    assert_memory_equal(sums, ((int32_t[]){11, 22, 13, 24}), sizeof sums);
    assert_ptr_equal(tg_session_output(self.session, 0).data, sums);
    assert_null(tg_session_output(self.session, 1).info);
    rig_close(&self);
}

static void wrong_tensors_are_refused(void **state)
{
    (void)state;
    tg_error error;
    float x[4] = {0}, y[4];
    rig self;
    rig_open(&self, affine_graph(2), NULL);
    const struct {
        tg_tensor input, output;
        const char *words;
    } cases[] = {
        {{x, &SHAPED(TG_F32, 3), NULL}, {0}, "input 0 \"in\": expected shape [2], but got [3]"},
        {{x, &SHAPED(TG_U8, 2), NULL}, {0}, "expected type float32, but got uint8"},
        {{x, &SHAPED(TG_F32, ANY), NULL}, {0}, "shape [?]"},
        {{NULL, NULL, NULL}, {0}, "the data is NULL"},
        {{(char *)x + 1, NULL, NULL}, {0}, "not aligned"},
        {{x, NULL, NULL}, {y, &SHAPED(TG_F32, 4), NULL}, "output 0 \"out\": expected shape [2], but got [4]"},
        {{x, NULL, NULL}, {y, NULL, (int64_t[]){0}}, "overlap"},
    };
    for (size_t i = 0; i < TG_COUNT(cases); i++)
        assert_refused(tg_session_run(self.session, &cases[i].input, &cases[i].output, &error), TG_INVALID,
                       cases[i].words);
    assert_refused(tg_session_run(self.session, &(tg_tensor){x, NULL, (int64_t[]){INT64_MIN}}, NULL, &error),
                   TG_UNSUPPORTED, "spans more");
    assert_refused(tg_session_run(self.session, NULL, NULL, &error), TG_INVALID, "the inputs are NULL");
    assert_refused(tg_session_select(self.session, 1, &error), TG_INVALID, "no signature 1");
    rig_run(&self, &(tg_tensor){.data = x});
    assert_output(&self, 0, SHAPED(TG_F32, 2), 1, 1);
    rig_close(&self);
}

static void tensors_may_be_strided_or_in_place(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = new_graph();
    OUTPUTS(graph, APPLY(graph, tg_transpose(NULL), add_input(graph, SHAPED(TG_S32, 2, 2))));
    rig self;
    rig_open(&self, graph, NULL);
    int32_t x[] = {1, 2, -1, 3, 4, -1}, y[] = {9, 9, 9, 9, 9, 9, 9, 9};
    const tg_tensor upside_down = {x + 3, NULL, (int64_t[]){-3, 1}}, spread = {y + 2, NULL, (int64_t[]){4, -2}};
    assert_ok(tg_session_run(self.session, &upside_down, &spread, &error));
    assert_memory_equal(y, ((int32_t[]){1, 9, 3, 9, 2, 9, 4, 9}), sizeof y);

    rig_run(&self, &(tg_tensor){x, NULL, (int64_t[]){0, 1}});
    assert_output(&self, 0, SHAPED(TG_S32, 2, 2), 1, 1, 2, 2);
    const tg_tensor held = tg_session_output(self.session, 0);
    rig_run(&self, &held);
    assert_output(&self, 0, SHAPED(TG_S32, 2, 2), 1, 2, 1, 2);

    const tg_tensor both = {.data = x};
    assert_ok(tg_session_run(self.session, &both, &both, &error));
    assert_memory_equal(x, ((int32_t[]){1, -1, 2, 3, 4, -1}), sizeof x);
    rig_close(&self);
}

static void each_shape_is_planned_once(void **state)
{
    (void)state;
    tg_error error;
    float x[] = {1, 2, 3};
    rig self;
    rig_open(&self, affine_graph(ANY), NULL);
    assert_refused(tg_session_run(self.session, &(tg_tensor){.data = x}, NULL, &error), TG_INVALID, "must give one");
    assert_ok(tg_session_prepare(self.session, &(tg_tensor){.info = &SHAPED(TG_F32, 3)}, &error));
    assert_int_equal(tg_session_output(self.session, 0).info->shape[0], 3);
    for (int64_t i = 0; i < 12; i++) {
        rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, i % 4), NULL});
        assert_output(&self, 0, SHAPED(TG_F32, i % 4), 3, 5, 7);
    }
    assert_int_equal(self.plans, 4);
    rig_close(&self);
}

static void a_thousand_shapes_take_bounded_memory(void **state)
{
    (void)state;
    enum { CACHE_SIZE = 256 << 10 };
    static float x[1000];
    rig self;
    rig_open(&self, affine_graph(ANY), &(tg_model_options){.plan_cache_size = CACHE_SIZE});
    for (int64_t size = 1; size <= 1000; size++) {
        rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, size), NULL});
        rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, 1), NULL});
        assert_in_range(self.memory.live_bytes, 0, 2 * CACHE_SIZE);
    }
    assert_int_equal(self.plans, 1000);
    rig_close(&self);
}

/* As an encoder takes one row of its table of positions for each token. */
static void constants_that_follow_from_shapes_do_not_pile_up(void **state)
{
    (void)state;
    enum { CACHE_SIZE = 256 << 10, ROWS = 300 };
    static float table[ROWS * 16], x[ROWS * 16];
    tg_graph *graph = new_graph();
    const tg_value input = add_input(graph, SHAPED(TG_F32, ANY, 16));
    const tg_value rows = APPLY(graph, tg_slice(NULL), add_constant(graph, SHAPED(TG_F32, ROWS, 16), table),
                                TG_NO_VALUE, APPLY(graph, tg_shape(NULL), input));
    OUTPUTS(graph, APPLY(graph, tg_add(NULL), input, APPLY(graph, tg_negate(), rows)));
    rig self;
    rig_open(&self, graph, &(tg_model_options){.plan_cache_size = CACHE_SIZE});
    for (int64_t count = 1; count <= ROWS; count++)
        rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, count, 16), NULL});
    assert_in_range(self.memory.live_bytes, 0, 3 * CACHE_SIZE);
    rig_close(&self);
}

static void a_resizable_model_takes_other_shapes(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *graph = new_graph();
    tg_value x = add_input(graph, SHAPED(TG_F32, 2)), y;
    assert_ok(tg_graph_add(graph, &(tg_node_info){tg_negate(), NULL, &x, 1, &SHAPED(TG_F32, 2), 1}, &y, &error));
    OUTPUTS(graph, y);
    rig self;
    rig_open(&self, graph, &(tg_model_options){.resizable = true});
    rig_run(&self, &(tg_tensor){(float[]){1, 2, 3}, &SHAPED(TG_F32, 3), NULL});
    assert_output(&self, 0, SHAPED(TG_F32, 3), -1, -2, -3);
    rig_close(&self);
}

static void an_output_whose_shape_depends_on_data(void **state)
{
    (void)state;
    tg_error error;
    rig self;
    rig_open(&self, finding_graph(), NULL);
    const tg_tensor two = {(int32_t[]){0, 5, 0, 7}, &SHAPED(TG_S32, 4), NULL};
    rig_run(&self, &two);
    const tg_type type = tg_session_output(self.session, 0).info->type;
    assert_output(&self, 0, SHAPED(type, 2, 1), 1, 3);
    assert_output(&self, 1, SHAPED(TG_S32, 1), 2);
    rig_run(&self, &(tg_tensor){(int32_t[]){0, 0, 0, 0}, two.info, NULL});
    assert_output(&self, 0, SHAPED(type, 0, 1), 0);
    const long plans = self.plans;
    rig_run(&self, &(tg_tensor){(int32_t[]){1, 0, 1, 0}, two.info, NULL});
    assert_output(&self, 0, SHAPED(type, 2, 1), 0, 2);
    assert_int_equal(self.plans, plans);

    int64_t found[3] = {0};
    tg_tensor outputs[2] = {{.data = found}};
    assert_refused(tg_session_run(self.session, &two, outputs, &error), TG_INVALID, "needs a description");
    outputs[0] = (tg_tensor){found, &SHAPED(type, 1, 1), NULL};
    assert_refused(tg_session_run(self.session, &two, outputs, &error), TG_INVALID, "expected shape [2, 1]");
    outputs[0] = (tg_tensor){found, &SHAPED(type, 2, 1), (int64_t[]){2, 1}};
    assert_ok(tg_session_run(self.session, &two, outputs, &error));
    assert_true(tg_read_integer(type, found, 0) == 1 && tg_read_integer(type, found, 2) == 3);
    rig_close(&self);
}

static void the_caller_lends_the_arena(void **state)
{
    (void)state;
    tg_error error;
    static float x[8 * 8 * 8] = {1, 2, 3}, expected[8 * 8 * 8];
    static alignas(64) char arena[1 << 20];
    const tg_tensor input = {x, &SHAPED(TG_F32, 1, 8, 8, 8), NULL};
    rig self;
    rig_open(&self, convolving_graph(), NULL);
    assert_ok(tg_session_run(self.session, &input, &(tg_tensor){.data = expected}, &error));
    const size_t size = tg_session_arena_size(self.session);
    assert_in_range(size, 1, sizeof arena - 1);

    assert_refused(tg_session_set_arena(self.session, arena + 8, size, &error), TG_INVALID, "multiple of 64");
    assert_ok(tg_session_set_arena(self.session, arena, size - 1, &error));
    assert_refused(tg_session_run(self.session, &input, NULL, &error), TG_OUT_OF_MEMORY, "was lent");
    assert_ok(tg_session_set_arena(self.session, memset(arena, 0x5a, sizeof arena), size, &error));
    rig_run(&self, &input);
    assert_memory_equal(tg_session_output(self.session, 0).data, expected, sizeof expected);
    assert_int_equal(arena[size], 0x5a);
    assert_true(memcmp(arena, arena + 1, size) != 0);
    rig_close(&self);
}

static void a_profile_times_each_step(void **state)
{
    (void)state;
    tg_error error;
    static float x[32 * 32 * 8];
    rig self;
    rig_open(&self, convolving_graph(), NULL);
    for (int profiled = 0; profiled < 2; profiled++) {
        tg_session_profile(self.session, profiled);
        rig_run(&self, &(tg_tensor){x, &SHAPED(TG_F32, 1, 32, 32, 8), NULL});
        const tg_step_info *steps;
        size_t count;
        assert_ok(tg_session_steps(self.session, &steps, &count, &error));
        assert_int_equal(count, 2);
        assert_string_equal(steps[1].name, "conv");
        assert_string_equal(steps[1].isa, tg_context_isa(self.context));
        assert_int_equal(steps[1].seconds > 0 && steps[1].start > steps[0].start, profiled);
    }
    rig_close(&self);
}

static void a_context_checks_its_options(void **state)
{
    (void)state;
    tg_error error;
    tg_context *context;
    assert_refused(tg_context_create(&(tg_context_options){.device = "abacus"}, &context, &error), TG_INVALID,
                   "abacus");
    assert_refused(tg_context_create(&(tg_context_options){.isa = "abacus"}, &context, &error), TG_INVALID, "abacus");
    assert_refused(tg_context_create(&(tg_context_options){.threads = -2}, &context, &error), TG_INVALID, "-2 threads");
    assert_ok(tg_context_create(NULL, &context, &error));
    tg_model *model;
    assert_refused(tg_model_load(context, "/no/such.tflite", NULL, &model, &error), TG_IO_ERROR, "/no/such.tflite");
    assert_refused(tg_model_load(context, "/", NULL, &model, &error), TG_IO_ERROR, "not a regular file");
    assert_refused(tg_model_load_bytes(context, "", 0, NULL, &model, &error), TG_INVALID, "empty");
    assert_refused(tg_model_load_bytes(context, "plain words", 11, NULL, &model, &error), TG_INVALID, "not a model");
    tg_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_operator_is_configured_and_run),
        cmocka_unit_test(wrong_tensors_are_refused),
        cmocka_unit_test(tensors_may_be_strided_or_in_place),
        cmocka_unit_test(each_shape_is_planned_once),
        cmocka_unit_test(a_thousand_shapes_take_bounded_memory),
        cmocka_unit_test(constants_that_follow_from_shapes_do_not_pile_up),
        cmocka_unit_test(a_resizable_model_takes_other_shapes),
        cmocka_unit_test(an_output_whose_shape_depends_on_data),
        cmocka_unit_test(the_caller_lends_the_arena),
        cmocka_unit_test(a_profile_times_each_step),
        cmocka_unit_test(a_context_checks_its_options),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
