/* What the host program does around the library changes nothing, and the library changes nothing of the host's. */
#include <fenv.h>
#include <locale.h>
#include <stdalign.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/float_mode.h"
#include "support/samples.h"

static void load(rig *self, const char *path, int32_t threads)
{
    tg_error error;
    rig_begin(self, threads);
    assert_ok(tg_model_load(self->context, path, NULL, &self->model, &error));
    assert_ok(tg_session_create(self->model, &self->session, &error));
}

/* A digest of the answer of an 8-bit model to a fixed input. `spread` takes every other byte, so needs another plan. */
static uint64_t answer(rig *self, bool spread)
{
    static alignas(float) uint8_t bytes[2 * 224 * 224 * 3];
    const tg_port *port = tg_model_inputs(self->model, NULL);
    const tg_tensor_info shaped = tg_shaped(port->info, port->info.rank, port->default_shape), *info = &shaped;
    for (size_t i = 0; i < tg_tensor_bytes(info); i++)
        bytes[i << spread] = (uint8_t)(i * i / 7);
    int64_t strides[TG_MAX_RANK], stride = 1 + spread;
    for (int32_t axis = info->rank; axis-- > 0; stride *= info->shape[axis])
        strides[axis] = stride;
    rig_run(self, &(tg_tensor){bytes, NULL, strides});
    const tg_tensor output = tg_session_output(self->session, 0);
    return tg_hash(output.data, tg_tensor_bytes(output.info));
}

static uint64_t load_and_answer(const char *path)
{
    rig self;
    load(&self, path, 2);
    const uint64_t digest = answer(&self, false);
    rig_close(&self);
    return digest;
}

static void the_callers_rounding_mode_is_ignored_and_restored(void **state)
{
    (void)state;
    const shared_path path = shared_file("models/mobilenet_v1_0.25_128_quant.tflite");
    const uint64_t expected = load_and_answer(path.text);
    const int modes[] = {FE_UPWARD, FE_DOWNWARD, FE_TOWARDZERO, FE_TONEAREST};
    for (size_t i = 0; i < TG_COUNT(modes); i++) {
        assert_int_equal(fesetround(modes[i]), 0);
        const tg_float_mode before = tg_float_mode_get();
        const uint64_t digest = load_and_answer(path.text);
        assert_int_equal(tg_float_mode_get(), before);
        assert_int_equal(digest, expected);
    }
}

static void a_decimal_comma_changes_no_answer_and_no_message(void **state)
{
    (void)state;
    tg_error error;
    const shared_path path = shared_file("converter/mlp_int8.tflite");
    const uint64_t expected = load_and_answer(path.text);
    if (!getenv("LOCPATH")) /* CTest builds the locale and sets this */
        skip();
    assert_non_null(setlocale(LC_NUMERIC, "de_DE"));
    assert_int_equal(load_and_answer(path.text), expected);

    const tg_tensor_info input = tg_shaped(tg_qasymm8(0.5f, 9), 4, (int64_t[]){1, 2, 2, 1});
    const tg_op op = tg_space_to_depth(&(tg_space_to_depth_params){.block = 2});
    tg_tensor_info output = tg_qasymm8(0.25f, 9);
    assert_refused(tg_op_validate(op, &input, 1, &output, 1, &error), TG_INVALID, "scale 0.25,");
    output = tg_qasymm8(-1.5f, 9);
    assert_refused(tg_op_validate(op, &input, 1, &output, 1, &error), TG_INVALID, "scale -1.5");
    assert_string_equal(localeconv()->decimal_point, ",");
    assert_non_null(setlocale(LC_NUMERIC, "C"));
}

static void save_as(const char *source, const char *path)
{
    tg_error error;
    tg_region region = {0};
    const void *bytes;
    size_t size;
    assert_ok(tg_read_file(&region, source, &bytes, &size, &error));
    FILE *file = fopen(path, "wb");
    assert_true(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0);
    tg_region_clear(&region);
}

static void saving_over_the_file_leaves_a_loaded_model_alone(void **state)
{
    (void)state;
    const shared_path old = shared_file("models/mlperf_ad01_int8.tflite"),
                      new = shared_file("converter/mlp_int8.tflite");
    const uint64_t expected = load_and_answer(old.text);
    char path[] = "/tmp/tegula-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    save_as(old.text, path);
    rig self;
    load(&self, path, 1);
    save_as(new.text, path);
    assert_int_equal(answer(&self, false), expected);
    assert_int_equal(answer(&self, true), expected);
    assert_int_equal(self.plans, 2);
    assert_int_equal(load_and_answer(path), load_and_answer(new.text));
    rig_close(&self);
    assert_int_equal(remove(path), 0);
}

/* Makes a small model pass for a large one. */
static void a_large_model_answers_alike_without_its_raw_weights(void **state)
{
    (void)state;
    tg_error error;
    const shared_path source = shared_file("models/mobilenet_v1_0.25_128_quant.tflite");
    const uint64_t expected = load_and_answer(source.text);
    char path[] = "/tmp/tegula-XXXXXX";
    assert_int_equal(close(mkstemp(path)), 0);
    save_as(source.text, path);
    assert_int_equal(truncate(path, 8 << 20), 0);
    rig self = {0};
    assert_ok(tg_context_create(NULL, &self.context, &error));
    assert_ok(tg_model_load(self.context, path, NULL, &self.model, &error));
    assert_ok(tg_session_create(self.model, &self.session, &error));
    assert_null(tg_model_file(self.model, NULL));
    assert_refused(tg_session_list(self.session, NULL, TG_STAGE_OPTIMIZED, &(tg_listing){0}, &error), TG_UNSUPPORTED,
                   "keep_weights");
    assert_int_equal(answer(&self, false), expected);
    assert_int_equal(answer(&self, true), expected);

    static uint8_t input[128 * 128 * 3], spread[1001][2];
    uint8_t dense[1001];
    const tg_tensor outputs[] = {{.data = dense}, {spread, NULL, (int64_t[]){0, 2}}};
    for (size_t i = 0; i < TG_COUNT(outputs); i++)
        assert_ok(tg_session_run(self.session, &(tg_tensor){.data = input}, &outputs[i], &error));
    for (size_t i = 0; i < TG_COUNT(dense); i++)
        assert_true(spread[i][0] == dense[i] && spread[i][1] == 0);
    rig_close(&self);
    assert_int_equal(remove(path), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_callers_rounding_mode_is_ignored_and_restored),
        cmocka_unit_test(a_decimal_comma_changes_no_answer_and_no_message),
        cmocka_unit_test(saving_over_the_file_leaves_a_loaded_model_alone),
        cmocka_unit_test(a_large_model_answers_alike_without_its_raw_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
