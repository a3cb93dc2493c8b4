#include "opencl/weights.h"

#include <stdlib.h>

#include "opencl/build.h"

enum { UNIT_BYTES = 16, UNITS_IN_TILE = 4, WORDS_PER_CHANNEL = 3 };

/* As in kernels/pack.cl. */
typedef struct channel_facts {
    float scale;
    int32_t zero_point;
} channel_facts;

static void record(tg_cl_compiler *compiler, tg_status status)
{
    if (!tg_cl_failed(compiler))
        compiler->builder.status = status;
}

/* The place for the memory that a key stands for; NULL after a failure. */
static cl_mem *find(tg_cl_compiler *compiler, const tg_cl_text *key, bool lasting)
{
    tg_cl_executable *executable = compiler->executable;
    if (tg_cl_failed(compiler))
        return NULL;
    cl_mem *owned = tg_region_grow(compiler->builder.program->region, executable->owned, executable->owned_count,
                                   &compiler->owned_capacity, sizeof *owned);
    executable->owned = owned ? owned : executable->owned;
    tg_cache *cache = lasting ? compiler->options->weights : &compiler->constants;
    void **place = owned && !key->failed ? tg_cache_slot(cache, key->bytes, key->size) : NULL;
    if (!place)
        TG_BUILD_FAIL(&compiler->builder, TG_OUT_OF_MEMORY, "out of memory");
    return (cl_mem *)place;
}

/* Follows `find`, which has made room. */
static void keep(tg_cl_compiler *compiler, cl_mem *place, cl_mem memory, bool lasting)
{
    *place = memory;
    if (memory && !lasting)
        compiler->executable->owned[compiler->executable->owned_count++] = memory;
}

static cl_mem make_buffer(tg_cl_compiler *compiler, int64_t size, const void *data)
{
    cl_mem memory = NULL;
    if (!tg_cl_failed(compiler))
        record(compiler, tg_cl_buffer(compiler->device, size, data, &memory, compiler->builder.error));
    return memory;
}

static tg_cl_operand send(tg_cl_compiler *compiler, const void *data, int64_t size, bool lasting)
{
    const int64_t identity[] = {(int64_t)(intptr_t)data, size};
    cl_mem *place = find(compiler, &(tg_cl_text){.bytes = (char *)identity, .size = sizeof identity}, lasting);
    if (place && !*place)
        keep(compiler, place, make_buffer(compiler, size, data), lasting);
    return (tg_cl_operand){.buffer = TG_CL_NO_BUFFER, .memory = place ? *place : NULL};
}

tg_cl_operand tg_cl_table(tg_cl_compiler *compiler, const void *data, int64_t size)
{
    return send(compiler, data, size, false);
}

tg_cl_operand tg_cl_operand_of(tg_cl_compiler *compiler, const tg_view *view)
{
    const tg_buffer *buffer = &compiler->builder.program->buffers[view->buffer];
    tg_cl_operand operand = {.buffer = view->buffer};
    if (buffer->kind == TG_BUFFER_CONSTANT)
        operand = send(compiler, buffer->data, buffer->size, buffer->lasting);
    operand.offset = view->offset;
    return operand;
}

static void release(void *memory, const void *device)
{
    ((const tg_cl_device *)device)->cl.clReleaseMemObject(memory);
}

void tg_cl_release_weights(const tg_backend *backend, tg_cache *weights)
{
    tg_cache_visit(weights, release, tg_cl_device_of(backend));
}

static const tg_view *bias_of(const tg_step *step)
{
    const tg_view *bias = &step->operands[TG_CONV_BIAS];
    return step->input_count > TG_CONV_BIAS && tg_view_is_present(bias) ? bias : NULL;
}

/* Whether floats hold every partial sum of a quantized depthwise. */
static bool sums_fit_floats(const tg_program *program, const tg_step *step)
{
    const tg_view *bias = bias_of(step);
    const int64_t *shape = step->operands[TG_CONV_WEIGHTS].info.shape;
    const int32_t *starts = bias ? tg_program_constant(program, bias) : NULL;
    int64_t largest = 0;
    for (int64_t i = 0; starts && i < shape[0]; i++)
        largest = tg_max(largest, llabs(starts[i * bias->stride[0]]));
    return (starts || !bias) && largest + shape[1] * shape[2] * UINT8_MAX * UINT8_MAX <= 1 << 24;
}

static tg_type packed_type_of(const tg_program *program, const tg_step *step)
{
    const tg_type input = step->operands[TG_CONV_INPUT].info.type;
    if (step->primitive == TG_PRIM_DEPTHWISE)
        return tg_type_is_float(input) || sums_fit_floats(program, step) ? TG_F32 : TG_S32;
    if (!tg_type_is_float(input))
        return TG_S8;
    return input == TG_F16 && step->operands[TG_CONV_WEIGHTS].info.type == TG_F16 ? TG_F16 : TG_F32;
}

/* Sizes past the limit that tg_cl_pack checks stay positive. */
static int32_t narrow(int64_t size)
{
    return (int32_t)tg_min(size, INT32_MAX);
}

tg_cl_packing tg_cl_packing_of(const tg_cl_compiler *compiler, const tg_step *step)
{
    const tg_tensor_info *input = &step->operands[TG_CONV_INPUT].info;
    const tg_view *weights = &step->operands[TG_CONV_WEIGHTS], *bias = bias_of(step);
    const int64_t *shape = weights->info.shape;
    const bool is_matmul = step->primitive == TG_PRIM_MATMUL;
    tg_cl_packing p = {.type = weights->info.type,
                       .bias_type = bias ? bias->info.type : TG_NO_TYPE,
                       .bias_stride = bias ? tg_cl_byte_stride(bias, 0) : 0,
                       .packed_type = packed_type_of(compiler->builder.program, step),
                       .input_zero = input->quant.zero_point - (input->type == TG_U8 ? 128 : 0),
                       .is_depthwise = step->primitive == TG_PRIM_DEPTHWISE,
                       .is_quantized = !tg_type_is_float(input->type),
                       .per_channel = weights->info.quant.scales != NULL};
    p.together = compiler->device->form == TG_CL_PTX && !p.is_depthwise &&
                 (p.packed_type != TG_F32 || compiler->options->fast_math);
    for (int32_t i = 0; i < 3; i++) {
        p.terms[i] = is_matmul && i < 2 ? 1 : narrow(shape[i + 1]);
        p.term_stride[i] = tg_cl_byte_stride(weights, i + 1);
    }
    p.channel_stride = tg_cl_byte_stride(weights, is_matmul ? 2 : 0);
    if (is_matmul) {
        /* One matrix that serves the whole batch makes one problem. */
        const bool shared = tg_cl_byte_stride(weights, 0) == 0 && tg_cl_byte_stride(weights, 1) == 0;
        for (int32_t i = 0; i < 2; i++) {
            p.problems[i] = shared ? 1 : narrow(shape[i]);
            p.problem_stride[i] = tg_cl_byte_stride(weights, i);
        }
        p.channels = narrow(shape[2]);
    } else {
        p.problems[0] = 1;
        p.problems[1] = p.is_depthwise ? 1 : step->conv.groups;
        p.channels = narrow(shape[0] / p.problems[1]);
        p.problem_stride[1] = p.channels * p.channel_stride;
    }
    const int64_t row_bytes = (int64_t)p.terms[0] * p.terms[1] * p.terms[2] * (int64_t)tg_type_size(p.packed_type);
    p.panels = narrow(tg_divide_up(p.channels, TG_CL_TEAM));
    p.panel_units = narrow(tg_round_up(tg_divide_up(row_bytes, UNIT_BYTES), UNITS_IN_TILE));
    return p;
}

int64_t tg_cl_packed_size(const tg_cl_packing *p)
{
    const int64_t words = p->is_depthwise ? (int64_t)p->terms[0] * p->terms[1] : p->panel_units * INT64_C(4);
    return tg_saturating_multiply(tg_cl_packed_channels(p), (WORDS_PER_CHANNEL + words) * 4);
}

/* The table of kernels/pack.cl, appended to `text`. */
static void list_channels(const tg_step *step, const tg_cl_packing *packing, tg_cl_text *text)
{
    const tg_tensor_info *weights = &step->operands[TG_CONV_WEIGHTS].info;
    for (int64_t i = 0; i < (packing->per_channel ? weights->shape[0] : 1); i++) {
        const channel_facts facts = {packing->is_quantized ? tg_conv_multiplier(step, i) : tg_scale_at(weights, i),
                                     tg_zero_point_at(weights, i)};
        tg_cl_append(text, &facts, sizeof facts);
    }
}

static tg_cl_variant pack_variant(const tg_cl_packing *packing)
{
    const int64_t words = tg_cl_packed_size(packing) / 4 - (WORDS_PER_CHANNEL - 1) * tg_cl_packed_channels(packing);
    return (tg_cl_variant){.group_size = TG_CL_TEAM, .items = words};
}

/* Sends only the bytes of a constant view, for a caller that releases them. */
static tg_cl_operand send_briefly(tg_cl_compiler *compiler, const tg_view *view)
{
    const tg_span extent = tg_view_extent(view);
    const char *data = compiler->builder.program->buffers[view->buffer].data;
    return (tg_cl_operand){.buffer = TG_CL_NO_BUFFER,
                           .memory = make_buffer(compiler, extent.end - extent.begin, data + extent.begin),
                           .offset = view->offset - extent.begin};
}

static cl_mem pack_now(tg_cl_compiler *compiler, const tg_step *step, const tg_cl_packing *packing,
                       const tg_cl_text *channels)
{
    tg_cl_device *device = compiler->device;
    const tg_view *bias = bias_of(step);
    const tg_cl_operand none = {.buffer = TG_CL_NO_BUFFER};
    tg_cl_operand operands[] = {send_briefly(compiler, &step->operands[TG_CONV_WEIGHTS]),
                                bias ? send_briefly(compiler, bias) : none, none, none};
    operands[2].memory = make_buffer(compiler, (int64_t)channels->size, channels->bytes);
    operands[3].memory = make_buffer(compiler, tg_cl_packed_size(packing), NULL);
    tg_cl_variant variant = pack_variant(packing);
    const tg_cl_launch launch = {.packing = packing, .operands = operands, .variants = &variant, .operand_count = 4};
    const tg_cl_pass pass = {.device = device, .queue = device->queue};
    if (!tg_cl_failed(compiler))
        record(compiler, tg_cl_enqueue(&pass, &launch, NULL, compiler->builder.error));
    for (int i = 0; i < (tg_cl_failed(compiler) ? 4 : 3); i++)
        if (operands[i].memory)
            device->cl.clReleaseMemObject(operands[i].memory);
    return tg_cl_failed(compiler) ? NULL : operands[3].memory;
}

static void pack_constants(tg_cl_compiler *compiler, tg_cl_stage *stage, const tg_cl_packing *packing,
                           const tg_cl_text *channels)
{
    const tg_program *program = compiler->builder.program;
    const tg_view *weights = &stage->step->operands[TG_CONV_WEIGHTS], *bias = bias_of(stage->step);
    const bool lasting = program->buffers[weights->buffer].lasting && (!bias || program->buffers[bias->buffer].lasting);
    const void *data[] = {tg_program_constant(program, weights), bias ? tg_program_constant(program, bias) : NULL};
    tg_cl_text key = {.region = compiler->scratch};
    tg_cl_append(&key, data, sizeof data);
    tg_cl_append(&key, packing, sizeof *packing);
    tg_cl_append(&key, channels->bytes, channels->size);
    cl_mem *place = find(compiler, &key, lasting);
    if (place && !*place)
        keep(compiler, place, pack_now(compiler, stage->step, packing, channels), lasting);
    stage->weights = (tg_cl_operand){.buffer = TG_CL_NO_BUFFER, .memory = place ? *place : NULL};
}

static void pack_in_each_run(tg_cl_compiler *compiler, tg_cl_stage *stage, const tg_cl_packing *packing,
                             const tg_cl_text *channels)
{
    const tg_view *weights = &stage->step->operands[TG_CONV_WEIGHTS], *bias = bias_of(stage->step);
    const tg_tensor_info bytes = {.type = TG_U8, .rank = 1, .shape = {tg_cl_packed_size(packing)}};
    stage->weights = (tg_cl_operand){.buffer = tg_build_tensor(&compiler->builder, &bytes).buffer};
    struct {
        tg_cl_packing packing;
        tg_cl_variant variant;
        tg_cl_operand operands[4];
    } *kept = tg_build_memory(&compiler->builder, 1, sizeof *kept);
    tg_cl_launch *launch = tg_cl_add_launch(compiler, stage, 1);
    if (!launch)
        return;
    *kept = (__typeof__(*kept)){*packing,
                                pack_variant(packing),
                                {tg_cl_operand_of(compiler, weights), tg_cl_operand_of(compiler, bias ? bias : weights),
                                 tg_cl_table(compiler, channels->bytes, (int64_t)channels->size), stage->weights}};
    *launch = (tg_cl_launch){.packing = &kept->packing,
                             .operands = kept->operands,
                             .variants = &kept->variant,
                             .operand_count = 4,
                             .variant_count = 1};
    tg_step_info *info = &compiler->steps[compiler->executable->base.step_count - 1];
    info->kernel = "pack";
    info->multiply_adds = 0;
    info->bytes = tg_view_distinct_elements(weights) * tg_cl_element_size(weights) + bytes.shape[0];
}

void tg_cl_pack(tg_cl_compiler *compiler, tg_cl_stage *stage, const tg_cl_packing *packing)
{
    const tg_program *program = compiler->builder.program;
    const tg_view *bias = bias_of(stage->step);
    if (tg_cl_packed_size(packing) > INT32_MAX)
        TG_BUILD_FAIL(&compiler->builder, TG_UNSUPPORTED,
                      "step \"%s\": its packed weights are past the limit of 2 GiB on an OpenCL device",
                      stage->step->name);
    tg_cl_text channels = {.region = compiler->scratch};
    list_channels(stage->step, packing, &channels);
    if (channels.failed)
        TG_BUILD_FAIL(&compiler->builder, TG_OUT_OF_MEMORY, "out of memory");
    if (!tg_cl_failed(compiler))
        record(compiler, tg_cl_build_pack(compiler->device, compiler->scratch, compiler->builder.error));
    if (tg_cl_failed(compiler))
        return;
    if (tg_program_constant(program, &stage->step->operands[TG_CONV_WEIGHTS]) &&
        (!bias || tg_program_constant(program, bias)))
        pack_constants(compiler, stage, packing, &channels);
    else
        pack_in_each_run(compiler, stage, packing, &channels);
}
