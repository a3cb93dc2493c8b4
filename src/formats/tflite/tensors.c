#include "formats/tflite/tensors.h"

#include <stdalign.h>
#include <string.h>

#include "base/error.h"
#include "base/sizes.h"
#include "formats/formats.h"

enum { QUANT_SCALE = 2, QUANT_ZERO_POINT, QUANT_DETAILS_KIND, QUANT_DETAILS, QUANT_AXIS };
enum { DETAILS_NONE, DETAILS_CUSTOM, DETAILS_BLOCKWISE };
enum { BLOCKWISE_SCALES, BLOCKWISE_ZERO_POINTS, BLOCKWISE_SIZE };
enum { BUFFER_DATA, BUFFER_OFFSET, BUFFER_SIZE };
enum { TYPE_RESOURCE = 13 };

typedef struct stored_type {
    tg_type type;
    int32_t packed_bits; /* where elements share a byte, from its low end up */
    const char *refused; /* the name of a type that we do not have */
} stored_type;

/* In the order of the schema's TensorType. */
static const stored_type stored_types[] = {
    {.type = TG_F32},
    {.type = TG_F16},
    {.type = TG_S32},
    {.type = TG_U8},
    {.type = TG_S64},
    {.refused = "STRING"},
    {.type = TG_BOOL},
    {.type = TG_S16},
    {.type = TG_COMPLEX64},
    {.type = TG_S8},
    {.type = TG_F64},
    {.refused = "COMPLEX128"},
    {.type = TG_U64},
    {.refused = "RESOURCE"},
    {.refused = "VARIANT"},
    {.type = TG_U32},
    {.type = TG_U16},
    {.type = TG_S8, .packed_bits = 4},
    {.type = TG_BF16},
    {.type = TG_S8, .packed_bits = 2},
    {.type = TG_U8, .packed_bits = 4},
    {.refused = "FLOAT8_E4M3FN"},
    {.refused = "FLOAT8_E5M2"},
};

bool tg_tflite_is_resource(tg_flat_table tensor)
{
    return tg_flat_byte(tensor, TG_TENSOR_TYPE, 0) == TYPE_RESOURCE;
}

static tg_status read_type(tg_flat_table tensor, stored_type *type, tg_error *error)
{
    const int32_t code = tg_flat_byte(tensor, TG_TENSOR_TYPE, 0);
    TG_SUPPORT(code < (int32_t)TG_COUNT(stored_types), "tensor type %" PRId32, code);
    *type = stored_types[code];
    TG_SUPPORT(!type->refused, "tensor type %s", type->refused);
    return TG_OK;
}

static tg_status read_shape(tg_flat_table tensor, tg_tensor_info *info, tg_error *error)
{
    const tg_flat_vector sizes = tg_flat_list(tensor, TG_TENSOR_SHAPE, sizeof(int32_t));
    TG_SUPPORT(sizes.count <= TG_MAX_RANK, "rank %zu, which is above %d", sizes.count, TG_MAX_RANK);
    info->rank = (int32_t)sizes.count;
    for (size_t axis = 0; axis < sizes.count; axis++)
        info->shape[axis] = tg_flat_int_at(sizes, axis);
    return TG_OK;
}

static tg_status read_zero_points(tg_region *region, tg_flat_table table, size_t count, tg_quantization *quant,
                                  tg_error *error)
{
    const tg_flat_vector points = tg_flat_list(table, QUANT_ZERO_POINT, sizeof(int64_t));
    if (!points.count)
        return TG_OK;
    TG_REQUIRE(points.count == 1 || points.count == count, "%zu scales have %zu zero points", count, points.count);
    /* A list equals itself shifted by one only if all its items are the same, as they nearly always are. */
    const bool uniform = !memcmp(points.items, points.items + sizeof(int64_t), (points.count - 1) * sizeof(int64_t));
    int32_t *narrowed = uniform ? &quant->zero_point : TG_NEW(region, int32_t, count);
    TG_ALLOCATED(narrowed);
    for (size_t i = 0; i < (uniform ? 1 : count); i++) {
        const int64_t point = tg_read_integer(TG_S64, points.items, (int64_t)i);
        TG_REQUIRE(point >= INT32_MIN && point <= INT32_MAX, "zero point %" PRId64 " is out of range", point);
        narrowed[i] = (int32_t)point;
    }
    quant->zero_points = uniform ? NULL : narrowed;
    return TG_OK;
}

/* A scale of 0 is what converters leave on plain integers. */
static tg_status read_lone_scale(tg_flat_table table, tg_quantization *quant, tg_error *error)
{
    const tg_flat_vector scales = tg_flat_list(table, QUANT_SCALE, sizeof(float));
    *quant = (tg_quantization){.scale = scales.count ? (float)tg_read_real(TG_F32, scales.items, 0) : 0};
    return quant->scale == 0 ? TG_OK : read_zero_points(NULL, table, 1, quant, error);
}

tg_status tg_tflite_lone_scale(tg_flat_table tensor, tg_quantization *quant, tg_error *error)
{
    return read_lone_scale(tg_flat_child(tensor, TG_TENSOR_QUANTIZATION), quant, error);
}

static tg_status read_quantization(tg_region *region, tg_flat_table table, tg_tensor_info *info, tg_error *error)
{
    const tg_flat_vector scales = tg_flat_list(table, QUANT_SCALE, sizeof(float));
    tg_quantization *quant = &info->quant;
    /* Converters leave calibration figures on float tensors. */
    if (!scales.count || !tg_type_is_integer(info->type))
        return TG_OK;
    if (scales.count == 1)
        return read_lone_scale(table, quant, error);

    /* Some published models give a bias the axis of its weights, which it does not have. */
    quant->axis = info->rank == 1 ? 0 : tg_flat_int(table, QUANT_AXIS, 0);
    TG_REQUIRE(quant->axis >= 0 && quant->axis < info->rank && info->shape[quant->axis] == (int64_t)scales.count,
               "%zu scales do not fit axis %" PRId32 " of shape %s", scales.count, quant->axis,
               tg_shape_text(info).text);
    const bool aligned = (uintptr_t)scales.items % alignof(float) == 0;
    quant->scales =
        aligned ? (const void *)scales.items : tg_region_copy(region, scales.items, scales.count * sizeof(float));
    TG_ALLOCATED(quant->scales);
    return read_zero_points(region, table, scales.count, quant, error);
}

tg_status tg_tflite_describe(tg_tflite_storage *storage, tg_flat_table tensor, tg_tensor_info *info, tg_error *error)
{
    stored_type stored;
    TG_TRY(read_type(tensor, &stored, error));
    *info = (tg_tensor_info){.type = stored.type};
    TG_TRY(read_shape(tensor, info, error));

    const tg_flat_table quantization = tg_flat_child(tensor, TG_TENSOR_QUANTIZATION);
    const int32_t details = tg_flat_byte(quantization, QUANT_DETAILS_KIND, DETAILS_NONE);
    TG_SUPPORT(details == DETAILS_NONE || details == DETAILS_BLOCKWISE, "%s quantization",
               details == DETAILS_CUSTOM ? "custom" : "multi-axis");
    return details == DETAILS_NONE ? read_quantization(storage->region, quantization, info, error) : TG_OK;
}

void tg_tflite_open_sizes(tg_flat_table tensor, tg_tensor_info *info)
{
    const tg_flat_vector sizes = tg_flat_list(tensor, TG_TENSOR_SHAPE_SIGNATURE, sizeof(int32_t));
    if (sizes.count != (size_t)info->rank)
        return;
    for (size_t axis = 0; axis < sizes.count; axis++)
        if (tg_flat_int_at(sizes, axis) < 0)
            info->shape[axis] = TG_ANY_SIZE;
}

tg_status tg_tflite_buffer(const tg_tflite_storage *storage, int32_t index, tg_flat_vector *bytes, tg_error *error)
{
    tg_flat_file *file = storage->buffers.file;
    *bytes = (tg_flat_vector){.file = file};
    if (index == 0)
        return TG_OK;
    TG_REQUIRE((uint32_t)index < storage->buffers.count, "buffer %" PRIu32 " is not among the file's %zu",
               (uint32_t)index, storage->buffers.count);
    const tg_flat_table buffer = tg_flat_table_at(storage->buffers, (size_t)index);
    const uint64_t offset = tg_flat_long(buffer, BUFFER_OFFSET), size = tg_flat_long(buffer, BUFFER_SIZE);
    /* Large models keep their data after the tables. An offset of 1 is the converter's placeholder. */
    *bytes = offset > 1 ? tg_flat_range(file, offset, size) : tg_flat_blob(buffer, BUFFER_DATA);
    return tg_flat_check(file, error);
}

static tg_status make_room(tg_tflite_storage *storage, size_t size, void **memory, tg_error *error)
{
    TG_TRY(tg_check_expansion(&storage->expanded, size, storage->buffers.file->size, error));
    *memory = tg_region_data(storage->region, size);
    TG_ALLOCATED(*memory);
    return TG_OK;
}

static tg_status unpack(tg_tflite_storage *storage, stored_type stored, tg_flat_vector *bytes, tg_error *error)
{
    const int32_t bits = stored.packed_bits, mask = (1 << bits) - 1, sign = stored.type == TG_S8 ? 1 << (bits - 1) : 0;
    const uint64_t count = (uint64_t)bytes->count * (uint64_t)(8 / bits);
    TG_SUPPORT(count <= TG_MAX_TENSOR_BYTES, "a constant of %" PRIu64 " elements", count);
    void *memory;
    TG_TRY(make_room(storage, (size_t)count, &memory, error));
    uint8_t *next = memory;
    for (size_t i = 0; i < bytes->count; i++)
        for (int32_t shift = 0; shift < 8; shift += bits)
            *next++ = (uint8_t)((((bytes->items[i] >> shift) & mask) ^ sign) - sign);
    *bytes = (tg_flat_vector){bytes->file, memory, (size_t)count};
    return TG_OK;
}

/* The graph goes through the scales later, so once is enough. */
static tg_status check_size(const tg_tensor_info *info, tg_error *error)
{
    const tg_tensor_info plain = tg_shaped((tg_tensor_info){.type = info->type}, info->rank, info->shape);
    return tg_info_check(&plain, error);
}

static tg_status read_elements(tg_tflite_storage *storage, tg_flat_table tensor, tg_tensor_info *info,
                               const void **data, tg_error *error)
{
    *data = NULL;
    TG_TRY(tg_tflite_describe(storage, tensor, info, error));
    TG_SUPPORT(!tg_flat_int(tensor, TG_TENSOR_EXTERNAL_BUFFER, 0), "constants in another file");
    tg_flat_vector bytes;
    TG_TRY(tg_tflite_buffer(storage, tg_flat_int(tensor, TG_TENSOR_BUFFER, 0), &bytes, error));
    const tg_flat_table sparsity = tg_flat_child(tensor, TG_TENSOR_SPARSITY);
    if (!bytes.count && !sparsity.position)
        return TG_OK;

    TG_REQUIRE(tg_shape_is_known(info), "a constant has the open shape %s", tg_shape_text(info).text);
    TG_TRY(check_size(info, error));
    stored_type stored;
    TG_TRY(read_type(tensor, &stored, error));
    if (stored.packed_bits)
        TG_TRY(unpack(storage, stored, &bytes, error));

    const size_t size = tg_tensor_bytes(info);
    if (sparsity.position) {
        void *dense;
        TG_TRY(make_room(storage, size, &dense, error));
        *data = memset(dense, 0, size);
        return tg_tflite_expand_sparse(sparsity, info, bytes.items, bytes.count / tg_type_size(info->type), dense,
                                       error);
    }
    TG_REQUIRE(bytes.count >= size, "%s of shape %s needs %zu bytes but has %zu", tg_type_name(info->type),
               tg_shape_text(info).text, size, bytes.count);
    *data = bytes.items;
    return TG_OK;
}

/* The scales or zero points of blocks, which are constants themselves. */
typedef struct block_figures {
    tg_tensor_info info;
    const void *data;
} block_figures;

static tg_status read_block_figures(tg_tflite_storage *storage, tg_flat_vector tensors, int32_t index, int64_t blocks,
                                    block_figures *figures, tg_error *error)
{
    TG_REQUIRE((uint32_t)index < tensors.count, "its blocks' figures are in the missing tensor %" PRId32, index);
    TG_TRY(read_elements(storage, tg_flat_table_at(tensors, (size_t)index), &figures->info, &figures->data, error));
    TG_REQUIRE(figures->data && tg_tensor_elements(&figures->info) == blocks,
               "tensor %" PRId32 " does not hold a constant for each of %" PRId64 " blocks", index, blocks);
    return TG_OK;
}

/* Each block is a run of elements along the last axis. */
static tg_status dequantize_blocks(tg_tflite_storage *storage, tg_flat_vector tensors, tg_flat_table blockwise,
                                   tg_tensor_info *info, const void **data, tg_error *error)
{
    const int32_t size = tg_flat_int(blockwise, BLOCKWISE_SIZE, 0);
    TG_SUPPORT(*data && tg_type_is_byte(info->type),
               "blockwise quantization of anything but constants of up to 8 bits");
    TG_REQUIRE(size > 0 && info->rank > 0 && info->shape[info->rank - 1] % size == 0,
               "blocks of %" PRId32 " do not divide the rows of shape %s", size, tg_shape_text(info).text);
    const int64_t blocks = tg_tensor_elements(info) / size;
    const int32_t points_index = tg_flat_int(blockwise, BLOCKWISE_ZERO_POINTS, 0);
    block_figures scales, points = {0};
    TG_TRY(read_block_figures(storage, tensors, tg_flat_int(blockwise, BLOCKWISE_SCALES, 0), blocks, &scales, error));
    if (points_index >= 0)
        TG_TRY(read_block_figures(storage, tensors, points_index, blocks, &points, error));

    const bool is_signed = info->type == TG_S8;
    const uint8_t *stored = *data;
    info->type = TG_F32;
    TG_TRY(check_size(info, error));
    void *memory;
    TG_TRY(make_room(storage, tg_tensor_bytes(info), &memory, error));
    float *real = memory;
    for (int64_t block = 0; block < blocks; block++) {
        const float scale = (float)tg_read_real(scales.info.type, scales.data, block);
        const float point = points.data ? (float)tg_read_real(points.info.type, points.data, block) : 0;
        for (int64_t i = block * size; i < (block + 1) * size; i++)
            real[i] = scale * ((float)(is_signed ? (int8_t)stored[i] : stored[i]) - point);
    }
    *data = real;
    return TG_OK;
}

tg_status tg_tflite_constant(tg_tflite_storage *storage, tg_flat_vector tensors, int32_t index, tg_tensor_info *info,
                             const void **data, tg_error *error)
{
    const tg_flat_table tensor = tg_flat_table_at(tensors, (size_t)index);
    TG_TRY(read_elements(storage, tensor, info, data, error));
    const tg_flat_table quantization = tg_flat_child(tensor, TG_TENSOR_QUANTIZATION);
    if (tg_flat_byte(quantization, QUANT_DETAILS_KIND, DETAILS_NONE) != DETAILS_BLOCKWISE)
        return TG_OK;
    return dequantize_blocks(storage, tensors, tg_flat_child(quantization, QUANT_DETAILS), info, data, error);
}
