#include "npy.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static const char magic[] = "\x93NUMPY";
enum { MAGIC_SIZE = sizeof magic - 1, HEADER_ALIGNMENT = 64 };

static const char *const type_codes[] = {
    [TG_F32] = "f4", [TG_F16] = "f2", [TG_F64] = "f8",       [TG_BOOL] = "b1", [TG_U8] = "u1",
    [TG_S8] = "i1",  [TG_U16] = "u2", [TG_S16] = "i2",       [TG_U32] = "u4",  [TG_S32] = "i4",
    [TG_U64] = "u8", [TG_S64] = "i8", [TG_COMPLEX64] = "c8",
};

typedef struct header {
    tg_tensor_info info;
    bool big_endian, fortran_order;
} header;

bool is_npy(bytes file)
{
    return file.size >= MAGIC_SIZE && memcmp(file.data, magic, MAGIC_SIZE) == 0;
}

/* The header is a Python dict of three entries. */
static const char *value_of(const char *text, const char *key)
{
    const char *found = strstr(text, key);
    const char *colon = found ? strchr(found, ':') : NULL;
    return colon ? colon + 1 + strspn(colon + 1, " ") : "";
}

static bool parse_type(const char *text, header *h, tg_error *error)
{
    char order, code[8];
    if (sscanf(text, "%*1['\"]%c%7[^'\"]", &order, code) != 2)
        return FAIL(error, "the .npy file holds no plain array of numbers");
    h->big_endian = order == '>';
    for (size_t type = 0; type < COUNT(type_codes); type++)
        if (type_codes[type] && strcmp(code, type_codes[type]) == 0)
            h->info.type = (tg_type)type;
    return h->info.type || FAIL(error, "the .npy type '%c%s' is not supported", order, code);
}

static bool parse_shape(const char *text, tg_tensor_info *info, tg_error *error)
{
    if (*text++ != '(')
        return FAIL(error, "the .npy header has no shape");
    for (text += strspn(text, " "); *text != ')'; text += strspn(text, "L, ")) {
        char *end;
        const long long size = strtoll(text, &end, 10);
        if (end == text || size < 0)
            return FAIL(error, "the .npy header has a malformed shape");
        if (info->rank == TG_MAX_RANK)
            return FAIL(error, "the array's rank is above the limit of %d", TG_MAX_RANK);
        info->shape[info->rank++] = size;
        text = end;
    }
    return true;
}

/* Leaves `file` holding only the elements. */
static bool parse_header(bytes *file, header *h, tg_error *error)
{
    const int version = file->size > MAGIC_SIZE ? file->data[MAGIC_SIZE] : 1;
    if (!is_npy(*file) || version < 1 || version > 3)
        return FAIL(error, "this is not a .npy file of version 1, 2 or 3");
    const size_t length_at = MAGIC_SIZE + 2, start = length_at + (version == 1 ? 2 : 4);
    uint32_t length = 0;
    if (file->size >= start)
        memcpy(&length, file->data + length_at, start - length_at);
    if (file->size < start || file->size - start < length)
        return FAIL(error, "the .npy file is cut short in its header");

    OWNED char *text = memcpy(allocate((size_t)length + 1, 1), file->data + start, length);
    *file = (bytes){file->data + start + length, file->size - start - length};
    const char *order = value_of(text, "fortran_order");
    h->fortran_order = *order == 'T';
    if (!parse_type(value_of(text, "descr"), h, error) || !parse_shape(value_of(text, "shape"), &h->info, error))
        return false;
    return *order == 'T' || *order == 'F' || FAIL(error, "the .npy header has no order");
}

/* Where the element that comes `index`th in Fortran order comes in C order. */
static int64_t c_index(const tg_tensor_info *info, int64_t index)
{
    int64_t result = 0;
    for (int32_t axis = 0; axis < info->rank; axis++) {
        result = result * info->shape[axis] + index % info->shape[axis];
        index /= info->shape[axis];
    }
    return result;
}

static void copy_elements(const header *h, const uint8_t *source, uint8_t *destination)
{
    const size_t size = tg_type_size(h->info.type);
    const size_t flip = h->big_endian ? (h->info.type == TG_COMPLEX64 ? size / 2 : size) - 1 : 0;
    const int64_t count = tg_tensor_elements(&h->info);
    for (int64_t i = 0; i < count; i++, source += size) {
        uint8_t *element = destination + (size_t)(h->fortran_order ? c_index(&h->info, i) : i) * size;
        for (size_t byte = 0; byte < size; byte++)
            element[byte ^ flip] = h->info.type == TG_BOOL ? source[byte] != 0 : source[byte];
    }
}

bool parse_npy(bytes file, array *result, tg_error *error)
{
    header h = {0};
    if (!parse_header(&file, &h, error))
        return false;
    if (tg_tensor_bytes(&h.info) > file.size)
        return FAIL(error, "the .npy file is cut short: %s needs %zu bytes, and there are %zu",
                    describe_info(&h.info).text, tg_tensor_bytes(&h.info), file.size);
    if (!create_array(&h.info, result, error))
        return false;
    copy_elements(&h, file.data, result->data);
    return true;
}

static bool write_as_it_is(const char *path, const array *a, tg_error *error)
{
    enum { TEXT_AT = MAGIC_SIZE + 4 };
    char head[8 * HEADER_ALIGNMENT];
    char *end = head + sprintf(head, "%s\1...{'descr': '%c%s', 'fortran_order': False, 'shape': (", magic,
                               tg_type_size(a->info.type) == 1 ? '|' : '<', type_codes[a->info.type]);
    for (int32_t axis = 0; axis < a->info.rank; axis++)
        end += sprintf(end, "%" PRId64 ", ", a->info.shape[axis]);
    end += sprintf(end, "), }");
    end += sprintf(end, "%*s\n", (int)(HEADER_ALIGNMENT - 1 - (end - head) % HEADER_ALIGNMENT), "");

    const size_t size = (size_t)(end - head), length = size - TEXT_AT;
    memcpy(head + MAGIC_SIZE + 1, (uint8_t[]){0, length & 0xff, length >> 8}, 3);
    return write_file(path, (bytes){(uint8_t *)head, size}, (bytes){a->data, tg_tensor_bytes(&a->info)}, error);
}

bool write_npy(const char *path, const array *a, tg_error *error)
{
    if (a->info.type != TG_BF16)
        return write_as_it_is(path, a, error);
    tg_tensor_info info = a->info;
    info.type = TG_F32;
    SCOPED(free_array) array wide = {0};
    if (!create_array(&info, &wide, error))
        return false;
    for (int64_t i = 0; i < tg_tensor_elements(&info); i++)
        set_stored(&wide, i, stored_at(a, i));
    return write_as_it_is(path, &wide, error);
}
