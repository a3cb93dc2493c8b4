#include "support/workbench.h"

#include <stdlib.h>
#include <string.h>

#include "cpu/cpu.h"

workbench *workbench_begin(uint64_t seed)
{
    workbench *w = calloc(1, sizeof *w);
    assert_non_null(w);
    w->random = seed;
    w->program.region = &w->region;
    w->builder = (tg_builder){.program = &w->program, .name = "test", .error = &w->error};
    return w;
}

void workbench_end(workbench *w)
{
    tg_region_clear(&w->region);
    free(w);
}

static void *random_data(workbench *w, const tg_tensor_info *info, float float_limit)
{
    void *data = tg_region_data(&w->region, tg_tensor_bytes(info));
    const int64_t count = tg_tensor_elements(info);
    for (int64_t i = 0; i < count; i++) {
        if (tg_type_is_float(info->type))
            tg_write_real(info->type, data, i, random_real(&w->random, -float_limit, float_limit));
        else
            tg_write_integer(info->type, data, i,
                             random_between(&w->random, tg_max(tg_type_min(info->type), -3000),
                                            tg_min(tg_type_max(info->type), 3000)));
    }
    return data;
}

static tg_view add_port(workbench *w, const tg_tensor_info *info, tg_buffer_kind kind)
{
    assert_true(w->slot_count < WORKBENCH_SLOTS);
    w->slots[w->slot_count] = random_data(w, info, 2);
    w->ports[w->slot_count] = *info;
    return tg_build_buffer(&w->builder, info, (tg_buffer){.kind = kind, .slot = w->slot_count++});
}

tg_view workbench_input(workbench *w, tg_tensor_info info)
{
    return add_port(w, &info, TG_BUFFER_INPUT);
}

tg_view workbench_constant(workbench *w, tg_tensor_info info)
{
    return tg_build_constant(&w->builder, &info, random_data(w, &info, 2));
}

const void *workbench_output(workbench *w, const tg_view *view)
{
    const tg_view output = add_port(w, &view->info, TG_BUFFER_OUTPUT);
    tg_build_copy(&w->builder, view, &output);
    return w->slots[w->slot_count - 1];
}

tg_view workbench_conv(workbench *w, const tg_view *input, int64_t channels, int32_t size, int32_t stride,
                       tg_tensor_info result)
{
    const int64_t *shape = input->info.shape, depth = channels ? shape[3] : 1, outputs = channels ? channels : shape[3];
    const bool bytes = tg_type_is_byte(input->info.type);
    const float spread = 1 / sqrtf((float)(size * size * depth)); /* keeps results near the size of the inputs */
    tg_tensor_info weights = TENSOR(input->info.type, outputs, size, size, depth);
    if (bytes) {
        float *scales = TG_NEW(&w->region, float, (size_t)outputs);
        for (int64_t i = 0; i < outputs; i++)
            scales[i] = spread * random_real(&w->random, 0.005F, 0.02F);
        weights = tg_shaped(tg_qsymm8_per_channel(scales, 0), 4, weights.shape);
    }
    result =
        tg_shaped(result, 4, (int64_t[]){shape[0], (shape[1] - 1) / stride + 1, (shape[2] - 1) / stride + 1, outputs});
    tg_view operands[4] = {*input, tg_build_constant(&w->builder, &weights, random_data(w, &weights, 2 * spread))};
    operands[2] = workbench_constant(w, TENSOR(bytes ? TG_S32 : TG_F32, outputs));
    operands[3] = tg_build_tensor(&w->builder, &result);
    const tg_window_axis axis = {.size = size, .stride = stride, .dilation = 1, .before = size / 2, .after = size / 2};
    tg_build_step(&w->builder, &(tg_step){.primitive = channels ? TG_PRIM_CONV : TG_PRIM_DEPTHWISE,
                                          .operands = operands,
                                          .input_count = TG_CONV_INPUTS,
                                          .output_count = 1,
                                          .bounds = TG_UNBOUNDED,
                                          .conv = {.window = {axis, axis}, .groups = 1}});
    return operands[3];
}

int32_t workbench_count(const workbench *w, tg_primitive primitive)
{
    int32_t count = 0;
    for (size_t i = 0; i < w->program.step_count; i++)
        count += w->program.steps[i].primitive == primitive;
    return count;
}

void workbench_run(workbench *w, const tg_backend *backend, bool optimize)
{
    tg_error error = w->error;
    assert_ok(w->builder.status);
    if (!backend)
        assert_ok(tg_cpu_backend("portable", &backend, &error));
    tg_cache weights = {.region = &w->region, .room = INT64_MAX};
    const tg_compile_options options = {.optimize = optimize, .threads = 1, .weights = &weights};
    tg_executable *executable;
    assert_ok(backend->compile(backend, &w->program, &options, &executable, &error));

    void *state = NULL;
    const tg_run run = {
        .slots = w->slots, .arena = tg_region_data(&w->region, executable->arena_size), .device_state = &state};
    assert_ok(backend->run(backend, executable, &run, &error));
    w->steps = executable->steps;
    w->step_count = executable->step_count;
    if (state)
        backend->release_device_state(backend, state);
    if (backend->release_executable)
        backend->release_executable(backend, executable);
    if (backend->release_weights)
        backend->release_weights(backend, &weights);
}

static void compare_floats(const tg_tensor_info *info, const void *a, const void *b, double tolerance)
{
    const int64_t count = tg_tensor_elements(info);
    double largest = 0;
    for (int64_t i = 0; i < count; i++)
        largest = fmax(largest, fabs(tg_read_real(info->type, a, i)));
    for (int64_t i = 0; i < count; i++) {
        const double x = tg_read_real(info->type, a, i), y = tg_read_real(info->type, b, i);
        if (x != y && !(isnan(x) && isnan(y)) && !(fabs(x - y) <= tolerance * largest))
            fail_msg("element %" PRId64 " is %.9g in one run and %.9g in the other", i, x, y);
    }
}

void workbench_compare(const workbench *a, const workbench *b, double tolerance)
{
    assert_int_equal(a->slot_count, b->slot_count);
    for (int32_t slot = 0; slot < a->slot_count; slot++) {
        const tg_tensor_info *info = &a->ports[slot];
        if (tg_type_is_float(info->type))
            compare_floats(info, a->slots[slot], b->slots[slot], tolerance);
        else if (memcmp(a->slots[slot], b->slots[slot], tg_tensor_bytes(info)) != 0)
            fail_msg("slot %d, %s %s, differs", (int)slot, tg_type_text(info).text, tg_shape_text(info).text);
    }
}
