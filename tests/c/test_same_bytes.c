/* Whole integer models give the same bytes on every CPU. CTest also runs this under qemu-user as several of them, and
 * names in EXPECTED_ISA the instruction set that the library should then choose. */
#include <stdlib.h>

#include "support/graphs.h"
#include "support/random.h"

/* The digests follow from docs/arithmetic.md, and change only with it. */
static const struct {
    const char *name;
    uint64_t digest;
} models[] = {
    {"models/mlperf_kws_int8.tflite", 0x7b15e64d9b4077ae},
    {"models/mlperf_resnet8_int8.tflite", 0xf80a50758df7b67f},
    {"models/mobilenet_v1_0.25_128_quant.tflite", 0x85017f3c9326d42d},
};

/* Of every node's results, since a classifier's last ones hide most of what came before. */
static void add_to_digest(void *digest, const tg_observation *seen)
{
    *(uint64_t *)digest += tg_hash(seen->data, tg_tensor_bytes(seen->info));
}

static uint64_t run_on_noise(const char *name, const tg_model_options *options)
{
    tg_error error;
    rig self = {0};
    const shared_path path = shared_file(name);
    assert_ok(tg_context_create(&(tg_context_options){.threads = 1}, &self.context, &error));
    assert_ok(tg_model_load(self.context, path.text, options, &self.model, &error));
    assert_ok(tg_session_create(self.model, &self.session, &error));
    static uint8_t noise[128 * 128 * 3];
    random_state random = 1;
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (uint8_t)random_bits(&random);
    rig_run(&self, &(tg_tensor){.data = noise});
    const tg_tensor output = tg_session_output(self.session, 0);
    const uint64_t digest = tg_hash(output.data, tg_tensor_bytes(output.info));
    rig_close(&self);
    return digest;
}

static void the_best_instruction_set_is_chosen(void **state)
{
    (void)state;
    const char *expected = getenv("EXPECTED_ISA");
    if (!expected)
        skip();
    rig self;
    rig_begin(&self, 1);
    assert_string_equal(tg_context_isa(self.context), expected);
    rig_close(&self);
}

static void integer_models_give_the_recorded_bytes(void **state)
{
    (void)state;
    for (size_t i = 0; i < TG_COUNT(models); i++) {
        uint64_t digest = 0;
        const tg_model_options apart = {.unoptimized = true, .observer = {add_to_digest, &digest}};
        assert_int_equal(run_on_noise(models[i].name, &apart), run_on_noise(models[i].name, NULL));
        assert_int_equal(digest, models[i].digest);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_best_instruction_set_is_chosen),
        cmocka_unit_test(integer_models_give_the_recorded_bytes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
