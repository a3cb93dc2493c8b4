/* The caller's own operator in an ONNX file. */
#include <string.h>

#include "support/check.h"

/* clang-format off */
#define NODE "\x0a\x01x" "\x12\x01y" "\x22\x05Twice" "\x3a\x04mine"
static const char file[] = "\x08\x0a" "\x3a\x2d"
    "\x0a\x13" NODE
    "\x5a\x11" "\x0a\x01x" "\x12\x0c\x0a\x0a\x08\x01\x12\x06\x0a\x04\x08\x03\x1a\x00" /* input: float32 [3] */
    "\x62\x03" "\x0a\x01y";
/* clang-format on */

static tg_status describe(const tg_custom_call *call, tg_tensor_info *outputs, tg_error *error)
{
    (void)error;
    assert_int_equal(call->options_size, strlen(NODE));
    assert_memory_equal(call->options, NODE, strlen(NODE));
    outputs[0] = call->inputs[0];
    return TG_OK;
}

static tg_status run(const tg_custom_call *call, const void *const *inputs, const tg_tensor_info *infos,
                     void *const *outputs, tg_error *error)
{
    (void)call;
    (void)error;
    for (int64_t i = 0; i < tg_tensor_elements(infos); i++)
        ((float *)outputs[0])[i] = 2 * ((const float *)inputs[0])[i];
    return TG_OK;
}

static void an_operator_is_found_by_its_domain_and_name(void **state)
{
    (void)state;
    tg_error error;
    tg_context *context;
    tg_model *model;
    tg_session *session;
    assert_ok(tg_context_create(NULL, &context, &error));
    assert_refused(tg_model_load_bytes(context, file, sizeof file - 1, NULL, &model, &error), TG_UNSUPPORTED,
                   "operator mine.Twice");

    const tg_custom_op twice = {.name = "mine.Twice", .describe = describe, .run = run};
    const tg_model_options options = {.custom_ops = &twice, .custom_op_count = 1};
    assert_ok(tg_model_load_bytes(context, file, sizeof file - 1, &options, &model, &error));
    assert_ok(tg_session_create(model, &session, &error));
    float x[] = {1, -2, 3}, y[3];
    const float expected[] = {2, -4, 6};
    assert_ok(tg_session_run(session, &(tg_tensor){.data = x}, &(tg_tensor){.data = y}, &error));
    assert_memory_equal(y, expected, sizeof y);
    tg_session_destroy(session);
    tg_model_destroy(model);
    tg_context_destroy(context);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(an_operator_is_found_by_its_domain_and_name)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
