/* Types and tensors. Raw data stays where it is in the file. */
#include <string.h>

#include "base/sizes.h"
#include "formats/formats.h"
#include "formats/onnx/model.h"
#include "tensor/info.h"

enum {
    TENSOR_DIMS = 1,
    TENSOR_DATA_TYPE = 2,
    TENSOR_SEGMENT = 3,
    TENSOR_FLOAT_DATA = 4,
    TENSOR_INT32_DATA = 5,
    TENSOR_INT64_DATA = 7,
    TENSOR_NAME = 8,
    TENSOR_RAW_DATA = 9,
    TENSOR_DOUBLE_DATA = 10,
    TENSOR_UINT64_DATA = 11,
    TENSOR_DATA_LOCATION = 14,
};
enum { SPARSE_VALUES = 1, SPARSE_INDICES = 2, SPARSE_DIMS = 3 };
enum { TYPE_TENSOR = 1, TYPE_SEQUENCE = 4, TYPE_MAP = 5, TYPE_OPAQUE = 7, TYPE_SPARSE = 8, TYPE_OPTIONAL = 9 };
enum { TYPE_ELEMENT = 1, TYPE_SHAPE = 2, SHAPE_DIM = 1, DIM_VALUE = 1, DIM_NAME = 2 };
enum { DATA_FLOAT = 1, DATA_INT64 = 7, DATA_STRING = 8 };

typedef struct element_type {
    char name[16];
    tg_type type;
    int bits; /* of an integer that is packed several to a byte */
} element_type;

static const element_type data_types[] = {
    {"undefined", TG_NO_TYPE, 0},
    {"float32", TG_F32, 0},
    {"uint8", TG_U8, 0},
    {"int8", TG_S8, 0},
    {"uint16", TG_U16, 0},
    {"int16", TG_S16, 0},
    {"int32", TG_S32, 0},
    {"int64", TG_S64, 0},
    {"string", TG_NO_TYPE, 0},
    {"bool", TG_BOOL, 0},
    {"float16", TG_F16, 0},
    {"float64", TG_F64, 0},
    {"uint32", TG_U32, 0},
    {"uint64", TG_U64, 0},
    {"complex64", TG_COMPLEX64, 0},
    {"complex128", TG_NO_TYPE, 0},
    {"bfloat16", TG_BF16, 0},
    {"float8e4m3fn", TG_NO_TYPE, 0},
    {"float8e4m3fnuz", TG_NO_TYPE, 0},
    {"float8e5m2", TG_NO_TYPE, 0},
    {"float8e5m2fnuz", TG_NO_TYPE, 0},
    {"uint4", TG_U8, 4},
    {"int4", TG_S8, 4},
    {"float4e2m1", TG_NO_TYPE, 0},
    {"float8e8m0", TG_NO_TYPE, 0},
    {"uint2", TG_U8, 2},
    {"int2", TG_S8, 2},
    {"float6e2m3", TG_NO_TYPE, 0},
    {"float6e3m2", TG_NO_TYPE, 0},
};

static const element_type *data_type_at(int64_t number)
{
    return &data_types[number >= 0 && number < (int64_t)TG_COUNT(data_types) ? number : 0];
}

tg_type tg_onnx_type(int64_t data_type)
{
    return data_type_at(data_type)->bits ? TG_NO_TYPE : data_type_at(data_type)->type;
}

const char *tg_onnx_type_name(int64_t data_type)
{
    return data_type_at(data_type)->name;
}

static tg_status append_size(tg_tensor_info *info, int64_t size, tg_error *error)
{
    TG_SUPPORT(info->rank < TG_MAX_RANK, "its rank is above the limit of %d", TG_MAX_RANK);
    info->shape[info->rank++] = size;
    return TG_OK;
}

static tg_status read_shape(tg_pb_cursor message, uint32_t field, tg_tensor_info *info, tg_error *error)
{
    tg_pb_numbers sizes = tg_pb_open_numbers(message, field, TG_PB_VARINT);
    for (uint64_t size; tg_pb_next_number(&sizes, &size);) {
        TG_REQUIRE((int64_t)size >= 0, "size %" PRId64 " is negative", (int64_t)size);
        TG_TRY(append_size(info, (int64_t)size, error));
    }
    return info->type ? tg_info_check(info, error) : TG_OK;
}

/* The field that lists a type's elements, where they are not raw. */
static tg_pb_numbers open_elements(tg_pb_cursor message, tg_type type)
{
    switch (type) {
    case TG_F32:
    case TG_COMPLEX64: return tg_pb_open_numbers(message, TENSOR_FLOAT_DATA, TG_PB_FIXED32);
    case TG_F64: return tg_pb_open_numbers(message, TENSOR_DOUBLE_DATA, TG_PB_FIXED64);
    case TG_S64: return tg_pb_open_numbers(message, TENSOR_INT64_DATA, TG_PB_VARINT);
    case TG_U32:
    case TG_U64: return tg_pb_open_numbers(message, TENSOR_UINT64_DATA, TG_PB_VARINT);
    default: return tg_pb_open_numbers(message, TENSOR_INT32_DATA, TG_PB_VARINT);
    }
}

static tg_status read_elements(tg_onnx_file *file, tg_pb_cursor message, tg_type type, size_t size, const void **data,
                               tg_error *error)
{
    tg_pb_numbers elements = open_elements(message, type);
    tg_pb_cursor packed = message;
    if (elements.wire != TG_PB_VARINT && size > 0 && tg_pb_seek(&packed, elements.number) &&
        packed.bytes.size == size && tg_pb_count(packed, elements.number) == 0) {
        *data = packed.bytes.data;
        return TG_OK;
    }
    const size_t width = type == TG_COMPLEX64 ? sizeof(float) : tg_type_size(type);
    const size_t count = tg_pb_count_numbers(elements);
    TG_REQUIRE(count == size / width, "it lists %zu values, but its shape has %zu", count, size / width);
    uint8_t *bytes = tg_region_data(file->region, size);
    TG_ALLOCATED(bytes);
    *data = bytes;
    for (uint64_t element; tg_pb_next_number(&elements, &element); bytes += width)
        memcpy(bytes, &element, width);
    return TG_OK;
}

static tg_status read_data(tg_onnx_file *file, tg_pb_bytes message, tg_type type, size_t size, const void **data,
                           tg_error *error)
{
    const tg_pb_cursor fields = tg_pb_open(message, &file->damaged);
    TG_SUPPORT(!tg_pb_count(fields, TENSOR_SEGMENT), "tensors stored in segments are not supported");
    if (tg_pb_integer(fields, TENSOR_DATA_LOCATION))
        return tg_onnx_read_external(file, message, size, data, error);
    const tg_pb_bytes raw = tg_pb_string(fields, TENSOR_RAW_DATA);
    if (raw.size == 0)
        return read_elements(file, fields, type, size, data, error);
    TG_REQUIRE(raw.size == size, "it holds %zu bytes, but its type and shape need %zu", raw.size, size);
    *data = raw.data;
    return TG_OK;
}

/* Gives each packed integer, or each boolean, a byte with its proper value. */
static tg_status widen(tg_region *region, tg_onnx_tensor *tensor, unsigned bits, tg_error *error)
{
    const size_t count = tg_tensor_bytes(&tensor->info), in_byte = 8 / bits;
    const unsigned sign = tensor->info.type == TG_S8 ? 1U << (bits - 1) : 0;
    const uint8_t *packed = tensor->data;
    uint8_t *bytes = tg_region_data(region, count);
    TG_ALLOCATED(bytes);
    for (size_t i = 0; i < count; i++) {
        const unsigned field = ((unsigned)packed[i / in_byte] >> (i % in_byte * bits)) & ((1U << bits) - 1);
        bytes[i] = (uint8_t)(tensor->info.type == TG_BOOL ? field != 0 : (field ^ sign) - sign);
    }
    tensor->data = bytes;
    return TG_OK;
}

static tg_status read_tensor(tg_onnx_file *file, tg_pb_bytes message, tg_onnx_tensor *tensor, tg_error *error)
{
    const tg_pb_cursor fields = tg_pb_open(message, &file->damaged);
    tensor->data_type = tg_pb_integer(fields, TENSOR_DATA_TYPE);
    const element_type *type = data_type_at(tensor->data_type);
    tensor->info = (tg_tensor_info){.type = type->type, .layout = TG_NCHW};
    TG_TRY(read_shape(fields, TENSOR_DIMS, &tensor->info, error));
    if (!type->type)
        return TG_OK;
    const unsigned bits = type->bits ? (unsigned)type->bits : 8;
    const size_t size = (size_t)tg_divide_up((int64_t)tg_tensor_bytes(&tensor->info), 8 / bits);
    TG_TRY(read_data(file, message, type->type, size, &tensor->data, error));
    return type->bits || type->type == TG_BOOL ? widen(file->region, tensor, bits, error) : TG_OK;
}

static tg_status name_failure(tg_status status, tg_pb_bytes name, tg_error *error)
{
    if (status != TG_OK)
        tg_error_prefix(error, "tensor \"%.*s\"", (int)tg_min((int64_t)name.size, 200),
                        name.size ? (const char *)name.data : "");
    return status;
}

tg_status tg_onnx_parse_tensor(tg_onnx_file *file, tg_pb_bytes message, const tg_onnx_tensor **tensor,
                               tg_pb_bytes *name, tg_error *error)
{
    tg_onnx_tensor *parsed = TG_NEW(file->region, tg_onnx_tensor, 1);
    TG_ALLOCATED(parsed);
    *tensor = parsed;
    *name = tg_pb_string(tg_pb_open(message, &file->damaged), TENSOR_NAME);
    return name_failure(read_tensor(file, message, parsed, error), *name, error);
}

void tg_onnx_align_in_place(tg_pb_bytes message, tg_onnx_tensor *tensor)
{
    /* The length in front of this many bytes takes three, which is as far as they have to move. */
    enum { LEAST_SIZE = 1 << 14, LENGTH_SIZE = 3 };
    const size_t size = tg_tensor_bytes(&tensor->info);
    const bool inside = (uintptr_t)tensor->data - (uintptr_t)message.data < message.size;
    const size_t excess = inside && size >= LEAST_SIZE ? (uintptr_t)tensor->data % tg_type_size(tensor->info.type) : 0;
    if (excess > 0 && excess <= LENGTH_SIZE)
        tensor->data = memmove((uint8_t *)tensor->data - excess, tensor->data, size);
}

/* An entry has either one index into the flattened tensor, or one for each axis. */
static tg_status locate_entry(const tg_onnx_tensor *indices, int64_t entry, const tg_tensor_info *dense,
                              int64_t *position, tg_error *error)
{
    const bool flat = indices->info.rank == 1;
    const int32_t rank = flat ? 1 : dense->rank;
    *position = 0;
    for (int32_t axis = 0; axis < rank; axis++) {
        const int64_t index = tg_read_integer(TG_S64, indices->data, entry * rank + axis);
        const int64_t size = flat ? tg_tensor_elements(dense) : dense->shape[axis];
        TG_REQUIRE(index >= 0 && index < size, "sparse index %" PRId64 " is outside size %" PRId64, index, size);
        *position = *position * size + index;
    }
    return TG_OK;
}

static tg_status densify(tg_onnx_file *file, tg_pb_cursor fields, const tg_onnx_tensor *values, tg_onnx_tensor *dense,
                         tg_error *error)
{
    tg_onnx_tensor indices = {0};
    TG_TRY(read_tensor(file, tg_pb_message(fields, SPARSE_INDICES), &indices, error));
    *dense = (tg_onnx_tensor){.data_type = values->data_type, .info = {.type = values->info.type, .layout = TG_NCHW}};
    TG_TRY(read_shape(fields, SPARSE_DIMS, &dense->info, error));
    if (!dense->info.type)
        return TG_OK;

    const int64_t count = tg_tensor_elements(&values->info);
    const int64_t index_count = count * (indices.info.rank == 1 ? 1 : dense->info.rank);
    TG_REQUIRE(count == 0 || (indices.info.type == TG_S64 && tg_tensor_elements(&indices.info) == index_count),
               "its %" PRId64 " sparse values do not go with indices of shape %s", count,
               tg_shape_text(&indices.info).text);
    const size_t width = tg_type_size(dense->info.type), size = tg_tensor_bytes(&dense->info);
    TG_TRY(tg_check_expansion(&file->expanded, size, file->bytes.size, error));
    uint8_t *bytes = tg_region_array(file->region, size, 1);
    TG_ALLOCATED(bytes);
    dense->data = bytes;
    for (int64_t i = 0, position; i < count; i++) {
        TG_TRY(locate_entry(&indices, i, &dense->info, &position, error));
        memcpy(bytes + (size_t)position * width, (const uint8_t *)values->data + (size_t)i * width, width);
    }
    return TG_OK;
}

tg_status tg_onnx_parse_sparse_tensor(tg_onnx_file *file, tg_pb_bytes message, const tg_onnx_tensor **tensor,
                                      tg_pb_bytes *name, tg_error *error)
{
    const tg_pb_cursor fields = tg_pb_open(message, &file->damaged);
    const tg_onnx_tensor *values;
    TG_TRY(tg_onnx_parse_tensor(file, tg_pb_message(fields, SPARSE_VALUES), &values, name, error));
    tg_onnx_tensor *dense = TG_NEW(file->region, tg_onnx_tensor, 1);
    TG_ALLOCATED(dense);
    *tensor = dense;
    return name_failure(densify(file, fields, values, dense, error), *name, error);
}

tg_status tg_onnx_attribute_tensor(tg_region *region, const tg_onnx_attribute *attribute, const tg_onnx_tensor **tensor,
                                   tg_error *error)
{
    const tg_onnx_attribute_type type = attribute->type;
    if (type == TG_ONNX_TENSOR) {
        *tensor = attribute->tensor;
        return TG_OK;
    }
    tg_onnx_tensor *made = TG_NEW(region, tg_onnx_tensor, 1);
    TG_ALLOCATED(made);
    *tensor = made;
    if (type == TG_ONNX_FLOAT || type == TG_ONNX_FLOATS)
        *made = (tg_onnx_tensor){.data_type = DATA_FLOAT, .data = attribute->floats};
    else if (type == TG_ONNX_INT || type == TG_ONNX_INTS)
        *made = (tg_onnx_tensor){.data_type = DATA_INT64, .data = attribute->ints};
    else if (type == TG_ONNX_STRING || type == TG_ONNX_STRINGS)
        made->data_type = DATA_STRING;
    made->info = (tg_tensor_info){.type = tg_onnx_type(made->data_type), .layout = TG_NCHW};
    return type >= TG_ONNX_FLOATS ? append_size(&made->info, (int64_t)attribute->count, error) : TG_OK;
}

static tg_status read_tensor_type(tg_region *region, tg_pb_cursor fields, tg_onnx_port *port, tg_error *error)
{
    const int64_t element = tg_pb_integer(fields, TYPE_ELEMENT);
    port->info.type = tg_onnx_type(element);
    if (element && !port->info.type)
        port->unsupported = tg_onnx_type_name(element);
    const tg_pb_bytes shape = tg_pb_message(fields, TYPE_SHAPE);
    if (!shape.data)
        return TG_OK;
    port->info.rank = 0;
    for (tg_pb_cursor dims = tg_pb_open(shape, fields.damaged); tg_pb_find(&dims, SHAPE_DIM);) {
        /* Some exporters write a negative size in place of a name. */
        const tg_pb_cursor dim = tg_pb_open(dims.bytes, fields.damaged);
        const int64_t size = tg_pb_count(dim, DIM_VALUE) ? tg_pb_integer(dim, DIM_VALUE) : TG_ANY_SIZE;
        TG_TRY(append_size(&port->info, tg_max(size, TG_ANY_SIZE), error));
        const tg_pb_bytes name = tg_pb_string(dim, DIM_NAME);
        if (name.size == 0)
            continue;
        if (!port->size_names)
            port->size_names = TG_NEW(region, const char *, TG_MAX_RANK);
        TG_ALLOCATED(port->size_names);
        port->size_names[port->info.rank - 1] = tg_region_text(region, (const char *)name.data, name.size);
        TG_ALLOCATED(port->size_names[port->info.rank - 1]);
    }
    return TG_OK;
}

tg_status tg_onnx_parse_type(tg_onnx_file *file, tg_pb_bytes message, tg_onnx_port *port, tg_error *error)
{
    port->info = (tg_tensor_info){.layout = TG_NCHW, .rank = TG_ANY_RANK};
    const tg_pb_cursor fields = tg_pb_open(message, &file->damaged);
    for (tg_pb_cursor field = fields; tg_pb_next(&field);) {
        switch (field.number) {
        case TYPE_SEQUENCE: port->unsupported = "sequence"; break;
        case TYPE_MAP: port->unsupported = "map"; break;
        case TYPE_OPAQUE: port->unsupported = "opaque"; break;
        case TYPE_SPARSE: port->unsupported = "sparse tensor"; break;
        case TYPE_OPTIONAL: port->unsupported = "optional"; break;
        default: break;
        }
    }
    return read_tensor_type(file->region, tg_pb_open(tg_pb_message(fields, TYPE_TENSOR), &file->damaged), port, error);
}
