/* Any operator with any parameters and descriptions, through validation and, if it passes, planning and a run. */
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "exercise.h"

enum { MOST_TENSORS = 24, MOST_CHANNELS = 64, MOST_CONSTANT_BYTES = 1 << 16 };

typedef struct source {
    const uint8_t *bytes;
    size_t left;
} source;

static uint8_t take_byte(source *from)
{
    if (from->left == 0)
        return 0;
    from->left--;
    return *from->bytes++;
}

/* Mostly small, and sometimes at an edge. */
static int64_t take_integer(source *from)
{
    static const int64_t edges[] = {-1,
                                    -2,
                                    -3,
                                    -9,
                                    64,
                                    255,
                                    1 << 16,
                                    1 << 20,
                                    1 << 30,
                                    INT32_MAX,
                                    INT32_MIN,
                                    INT64_C(1) << 32,
                                    INT64_C(1) << 39,
                                    INT64_C(1) << 62,
                                    INT64_MAX,
                                    INT64_MIN};
    const uint8_t byte = take_byte(from);
    return byte < 176 ? byte % 5 : byte < 224 ? byte - 171 : edges[byte % TG_COUNT(edges)];
}

static float take_float(source *from)
{
    static const float edges[] = {0, -1, 1e-45f, 1e-20f, 1e20f, 3e38f, INFINITY, NAN};
    const uint8_t byte = take_byte(from);
    return byte < 224 ? (float)byte / 32 : edges[byte % TG_COUNT(edges)];
}

static void take_field(source *from, const tg_param_info *field, char *bytes)
{
    for (size_t i = 0; i < field->count; i++) {
        tg_ints *list = (tg_ints *)bytes + (field->type == TG_PARAM_INTS ? i : 0);
        switch (field->type) {
        case TG_PARAM_BOOL: bytes[i] = (char)(take_byte(from) % 255 ? take_byte(from) % 2 : 2); break;
        case TG_PARAM_FLOAT: ((float *)bytes)[i] = take_float(from); break;
        case TG_PARAM_INTS:
            list->count = (int32_t)take_integer(from);
            for (int32_t k = 0; k < list->count && k < TG_MAX_RANK; k++)
                list->values[k] = take_integer(from);
            break;
        default: ((int32_t *)bytes)[i] = (int32_t)take_integer(from);
        }
    }
}

/* Operators want their tensors alike, so each starts as a copy of the one before and has a few parts changed. */
static void take_info(source *from, tg_tensor_info *info, float *scales, int32_t *zero_points)
{
    const uint8_t changes = take_byte(from);
    info->quant.scales = NULL;
    info->quant.zero_points = NULL;
    if (changes & 1)
        *info = tg_shaped((tg_tensor_info){.type = (tg_type)(take_byte(from) % 16)}, TG_MAX_RANK, info->shape);
    if (changes & 3)
        info->rank = take_byte(from) % 11 - 1;
    for (int32_t axis = 0; changes & 4 && axis < info->rank && axis < TG_MAX_RANK; axis++)
        info->shape[axis] = take_integer(from);
    if (changes & 8)
        info->shape[take_byte(from) % TG_MAX_RANK] = take_integer(from);
    if (changes & 16)
        info->layout = (tg_layout)(take_byte(from) % 255 % 2);
    if (changes & 32)
        info->quant = (tg_quantization){take_float(from), (int32_t)take_integer(from), .axis = take_byte(from) % 5};
    if (changes >> 6 == 3 && info->shape[info->quant.axis] <= MOST_CHANNELS) {
        for (int64_t i = 0; i < info->shape[info->quant.axis]; i++) {
            scales[i] = i < 3 ? take_float(from) : scales[i - 3];
            zero_points[i] = (int32_t)i % 3;
        }
        info->quant.scales = scales;
        info->quant.zero_points = take_byte(from) % 2 ? zero_points : NULL;
    }
}

static void *take_constant(source *from, const tg_tensor_info *info)
{
    const size_t size = tg_tensor_bytes(info);
    void *data = take_byte(from) % 2 && size && size <= MOST_CONSTANT_BYTES ? calloc(size, 1) : NULL;
    for (int64_t i = 0; data && info->type != TG_COMPLEX64 && i < tg_min(tg_tensor_elements(info), 16); i++) {
        if (tg_type_is_float(info->type))
            tg_write_real(info->type, data, i, take_float(from));
        else
            tg_write_integer(info->type, data, i, take_integer(from));
    }
    return data;
}

static size_t take_count(source *from, int32_t least, int32_t most)
{
    const uint8_t byte = take_byte(from);
    return (size_t)(byte >= 250 ? byte - 250 : least + byte % (tg_min(most, MOST_TENSORS) - least + 1));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    source from = {data, size};
    const tg_op_info *op = tg_op_info_at(take_byte(&from));
    if (!op)
        return -1;
    tg_op_params params = {.bytes = {0}};
    if (op->defaults)
        memcpy(params.bytes, op->defaults, op->params_size);
    for (const tg_param_info *field = op->params; field && field->name; field++)
        if (take_byte(&from) % 2)
            take_field(&from, field, params.bytes + field->offset);

    static float scales[2 * MOST_TENSORS][MOST_CHANNELS];
    static int32_t zero_points[2 * MOST_TENSORS][MOST_CHANNELS];
    const size_t inputs = take_count(&from, op->min_inputs, op->max_inputs);
    const size_t outputs = take_count(&from, op->min_outputs, op->max_outputs);
    tg_tensor_info infos[2 * MOST_TENSORS], info = SHAPED(TG_F32, 1, 4, 4, 2);
    void *constants[MOST_TENSORS] = {0};
    for (size_t i = 0; i < inputs + outputs; i++) {
        const uint8_t manner = take_byte(&from) % 4;
        take_info(&from, &info, scales[i], zero_points[i]);
        infos[i] = i < inputs || manner == 1 ? info : manner == 2 ? tg_any_shape(info) : UNDESCRIBED;
        if (i < inputs)
            constants[i] = take_constant(&from, &info);
    }

    tg_error error;
    tg_tensor_info described[MOST_TENSORS];
    memcpy(described, infos + inputs, outputs * sizeof *infos);
    const tg_op call = tg_op_of(op->kind, params.bytes, op->params_size);
    tg_op_validate(call, infos, inputs, described, outputs, &error);

    /* Configuring can pass where validation cannot, since it sees the constants. */
    tg_context *context = open_context(tg_hash(data, size));
    tg_model *model;
    if (tg_op_configure(context, call, infos, (const void *const *)constants, inputs, infos + inputs, outputs, &model,
                        &error) == TG_OK)
        exercise(model, tg_hash(data, size));
    close_context(context);
    for (size_t i = 0; i < inputs; i++)
        free(constants[i]);
    return 0;
}
