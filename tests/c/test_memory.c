/* Memory: every allocation may fail, a warm run makes none, and nothing leaks. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/samples.h"

/* A model, and inputs for it. */
typedef struct subject {
    tg_graph *graph;
    const char *path;
    const tg_tensor *inputs;
} subject;

/* A call that fails for want of memory must say so, and then work when it is made again. */
#define SURVIVE(call)                                                 \
    do {                                                              \
        const tg_status first = (call);                               \
        if (first != TG_OK) {                                         \
            assert_refused(first, TG_OUT_OF_MEMORY, "out of memory"); \
            assert_in_range(book.fail_at, 1, book.calls);             \
            assert_ok(call);                                          \
        }                                                             \
    } while (0)

/* Goes through a model's whole life with one allocation failing. Returns the number of allocations. */
static long live(const subject *self, long fail_at, uint64_t *digest)
{
    tg_error error;
    ledger book = {.fail_at = fail_at};
    tg_context *context;
    tg_model *model;
    tg_session *session;
    SURVIVE(
        tg_context_create(&(tg_context_options){.threads = 1, .allocator = ledger_allocator(&book)}, &context, &error));
    SURVIVE(self->graph ? tg_model_create(context, self->graph, NULL, &model, &error)
                        : tg_model_load(context, self->path, NULL, &model, &error));
    SURVIVE(tg_session_create(model, &session, &error));
    tg_session_profile(session, true);
    SURVIVE(tg_session_run(session, self->inputs, NULL, &error));
    const tg_tensor output = tg_session_output(session, 0);
    *digest = tg_hash(output.data, tg_tensor_bytes(output.info));
    SURVIVE(tg_session_steps(session, &(const tg_step_info *){0}, &(size_t){0}, &error));
    SURVIVE(tg_session_list(session, self->inputs, TG_STAGE_LOADED, &(tg_listing){0}, &error));
    SURVIVE(tg_session_reset(session, &error));
    tg_session_destroy(session);
    tg_model_destroy(model);
    tg_context_destroy(context);
    assert_int_equal(book.live, 0);
    return book.calls;
}

static void fail_each_allocation(subject self)
{
    uint64_t expected, digest;
    const long count = live(&self, 0, &expected);
    for (long i = 1; i <= count; i++) {
        live(&self, i, &digest);
        assert_int_equal(digest, expected);
    }
    tg_graph_destroy(self.graph);
}

static void each_allocation_of_a_graph_may_fail(void **state)
{
    (void)state;
    static float x[1100 * 2] = {1, 2, 3, 4, 5, 6};
    fail_each_allocation((subject){convolving_graph(), .inputs = &(tg_tensor){x, &SHAPED(TG_F32, 1, 3, 3, 8), NULL}});
    fail_each_allocation((subject){branching_graph(), .inputs = (tg_tensor[]){{.data = &(bool){0}}, {.data = x}}});
    fail_each_allocation((subject){counting_graph(2), .inputs = &(tg_tensor){.data = x}});
    fail_each_allocation((subject){counting_graph(-1), .inputs = (tg_tensor[]){{.data = x}, {.data = &(int32_t){2}}}});
    fail_each_allocation((subject){scanning_graph(), .inputs = &(tg_tensor){x, &SHAPED(TG_F32, 2, 2), NULL}});
    fail_each_allocation((subject){scanning_graph(), .inputs = &(tg_tensor){x, &SHAPED(TG_F32, 1100, 2), NULL}});
    fail_each_allocation(
        (subject){finding_graph(), .inputs = &(tg_tensor){(int32_t[]){0, 1}, &SHAPED(TG_S32, 2), NULL}});
    fail_each_allocation((subject){summing_graph(), .inputs = &(tg_tensor){.data = x}});
}

static void each_allocation_of_a_file_may_fail(void **state)
{
    (void)state;
    static const char *const names[] = {"converter/mlp_int8.tflite",  "converter/mlp_sparse.tflite",
                                        "converter/stream.tflite",    "converter/dilated2d_float.tflite",
                                        "faults/03-own-pad-qdq.onnx", "models/mnist.onnx"};
    static float x[1 << 14] = {1, 2, 3};
    const tg_tensor inputs[] = {{.data = x}, {.data = x}};
    for (size_t i = 0; i < TG_COUNT(names); i++)
        fail_each_allocation((subject){.path = shared_file(names[i]).text, .inputs = inputs});
}

static void each_allocation_of_building_may_fail(void **state)
{
    (void)state;
    tg_error error;
    tg_graph *body = affine_graph(2);
    ledger book = {0};
    for (long fail_at = 1; book.calls >= book.fail_at; fail_at++) {
        book = (ledger){.fail_at = fail_at};
        const tg_allocator allocator = ledger_allocator(&book);
        tg_graph *graph;
        tg_value x, y;
        SURVIVE(tg_graph_create(&allocator, &graph, &error));
        SURVIVE(tg_graph_input(graph, "x", &SHAPED(TG_F32, 2), &x, &error));
        SURVIVE(tg_graph_constant(graph, &SHAPED(TG_F32, 2), (float[]){1, 2}, &y, &error));
        SURVIVE(tg_graph_variable(graph, "v", &SHAPED(TG_F32, 2), (float[]){1, 2}, &(int32_t){0}, &error));
        SURVIVE(tg_graph_add(graph, &(tg_node_info){tg_add(NULL), "sum", TG_VALUES(x, y), NULL, 0}, &x, &error));
        SURVIVE(
            tg_graph_add(graph, &(tg_node_info){tg_call(&(tg_call_params){body}), "call", &x, 1, NULL, 0}, &y, &error));
        SURVIVE(tg_graph_output(graph, "y", y, &error));
        rig self;
        rig_open(&self, graph, NULL);
        rig_run(&self, &(tg_tensor){.data = (float[]){1, 1}});
        assert_output(&self, 0, SHAPED(TG_F32, 2), 5, 7);
        rig_close(&self);
        assert_int_equal(book.live, 0);
    }
    tg_graph_destroy(body);
}

static long resident_pages(void)
{
    char text[128] = "", *rest;
    FILE *file = fopen("/proc/self/statm", "r");
    assert_true(file && fgets(text, sizeof text, file) && fclose(file) == 0);
    assert_true(strtol(text, &rest, 10) > 0);
    return strtol(rest, NULL, 10);
}

static void a_million_warm_runs_allocate_nothing(void **state)
{
    (void)state;
    const tg_tensor input = {.data = (float[]){1, 2}};
    rig self;
    rig_open(&self, summing_graph(), NULL);
    rig_run(&self, &input);
    const long calls = self.memory.calls;
    long pages = 0;
    for (int i = 1; i < 1000000; i++) {
        rig_run(&self, &input);
        if (i % 100000 == 0 && i < 300000) /* by then a sanitizer has touched all its own pages */
            pages = resident_pages();
    }
    assert_in_range(resident_pages(), 0, pages + 64);
    assert_int_equal(self.memory.calls, calls);
    assert_output(&self, 0, SHAPED(TG_F32, 2), 1000010, 2000020);
    rig_close(&self);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_allocation_of_a_graph_may_fail),
        cmocka_unit_test(each_allocation_of_a_file_may_fail),
        cmocka_unit_test(each_allocation_of_building_may_fail),
        cmocka_unit_test(a_million_warm_runs_allocate_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
