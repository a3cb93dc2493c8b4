#include "formats/tflite/flatbuffers.h"

#include <string.h>

#include "base/error.h"

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "a file's numbers are used as they lie");

enum { VISITS_PER_BYTE = 16 };

static void mark_damaged(tg_flat_file *file, uint64_t position)
{
    if (!file->damaged)
        file->bad_position = position;
    file->damaged = true;
}

static bool is_overworked(const tg_flat_file *file)
{
    return file->visited > (uint64_t)file->size * VISITS_PER_BYTE;
}

tg_status tg_flat_check(const tg_flat_file *file, tg_error *error)
{
    TG_REQUIRE(!is_overworked(file), "the file is damaged: its tables point at the same lists over and over");
    TG_REQUIRE(!file->damaged, "the file is cut short or damaged: it has %zu bytes but needs byte %" PRIu64, file->size,
               file->bad_position);
    return TG_OK;
}

static inline const uint8_t *bytes_at(tg_flat_file *file, uint64_t position, uint64_t size)
{
    if (position <= file->size && size <= file->size - position)
        return file->bytes + position;
    mark_damaged(file, position >= file->size ? position : position + size - 1);
    return NULL;
}

static inline uint64_t load(tg_flat_file *file, uint64_t position, size_t width)
{
    const uint8_t *bytes = bytes_at(file, position, width);
    uint64_t number = 0;
    if (bytes)
        memcpy(&number, bytes, width);
    return number;
}

tg_flat_vector tg_flat_range(tg_flat_file *file, uint64_t position, uint64_t size)
{
    const uint8_t *bytes = bytes_at(file, position, size);
    return (tg_flat_vector){file, bytes, bytes ? (size_t)size : 0};
}

uint64_t tg_flat_number(tg_flat_file *file, uint64_t position, size_t width)
{
    return load(file, position, width);
}

/* Tables, vectors and strings are reached by an offset forward from where that offset is stored. */
static uint64_t follow(tg_flat_file *file, uint64_t position)
{
    return position + load(file, position, 4);
}

/* A table starts with the distance back to its directory: that directory's size, the table's size, and then each
 * field's place in the table, as 16-bit numbers. */
static tg_flat_table table_at(tg_flat_file *file, uint64_t position)
{
    const uint64_t directory = position - (uint64_t)(int64_t)(int32_t)load(file, position, 4);
    const uint64_t directory_size = load(file, directory, 2);
    if (!bytes_at(file, directory, directory_size) || file->damaged)
        return (tg_flat_table){.file = file};
    return (tg_flat_table){file, (size_t)position, (size_t)directory, (int32_t)(directory_size / 2) - 2};
}

/* 0 for an absent field. */
static uint64_t field_position(tg_flat_table table, int32_t field)
{
    if (field < 0 || field >= table.field_count)
        return 0;
    const uint64_t place = load(table.file, table.directory + 4 + 2 * (uint64_t)field, 2);
    return place ? table.position + place : 0;
}

tg_flat_table tg_flat_root(tg_flat_file *file)
{
    return table_at(file, follow(file, 0));
}

int32_t tg_flat_byte(tg_flat_table table, int32_t field, int32_t absent)
{
    const uint64_t position = field_position(table, field);
    return position ? (int32_t)load(table.file, position, 1) : absent;
}

int32_t tg_flat_int(tg_flat_table table, int32_t field, int32_t absent)
{
    const uint64_t position = field_position(table, field);
    return position ? (int32_t)load(table.file, position, 4) : absent;
}

uint64_t tg_flat_long(tg_flat_table table, int32_t field)
{
    const uint64_t position = field_position(table, field);
    return position ? load(table.file, position, 8) : 0;
}

static float float_of_bits(uint32_t bits)
{
    float number;
    memcpy(&number, &bits, sizeof number);
    return number;
}

float tg_flat_float(tg_flat_table table, int32_t field)
{
    return float_of_bits((uint32_t)tg_flat_int(table, field, 0));
}

tg_flat_table tg_flat_child(tg_flat_table table, int32_t field)
{
    const uint64_t position = field_position(table, field);
    return position ? table_at(table.file, follow(table.file, position)) : (tg_flat_table){.file = table.file};
}

static tg_flat_vector vector_of(tg_flat_table table, int32_t field, size_t item_size)
{
    const uint64_t position = field_position(table, field);
    if (!position)
        return (tg_flat_vector){.file = table.file};
    const uint64_t start = follow(table.file, position);
    const uint64_t count = load(table.file, start, 4);
    const uint8_t *items = bytes_at(table.file, start + 4, count * item_size);
    return (tg_flat_vector){table.file, items, items ? (size_t)count : 0};
}

tg_flat_vector tg_flat_blob(tg_flat_table table, int32_t field)
{
    return vector_of(table, field, 1);
}

tg_flat_vector tg_flat_list(tg_flat_table table, int32_t field, size_t item_size)
{
    const tg_flat_vector vector = vector_of(table, field, item_size);
    table.file->visited += vector.count;
    return is_overworked(table.file) ? (tg_flat_vector){.file = table.file} : vector;
}

const char *tg_flat_string(tg_flat_table table, int32_t field)
{
    const tg_flat_vector letters = tg_flat_list(table, field, 1);
    if (!letters.items)
        return NULL;
    const uint64_t end = (uint64_t)(letters.items - table.file->bytes) + letters.count;
    if (load(table.file, end, 1) != 0)
        mark_damaged(table.file, end);
    return table.file->damaged ? NULL : (const char *)letters.items;
}

int32_t tg_flat_int_at(tg_flat_vector vector, size_t index)
{
    int32_t number;
    memcpy(&number, vector.items + index * sizeof number, sizeof number);
    return number;
}

tg_flat_table tg_flat_table_at(tg_flat_vector vector, size_t index)
{
    return table_at(vector.file, follow(vector.file, (uint64_t)(vector.items - vector.file->bytes) + index * 4));
}

/* FlexBuffers points backward, in numbers of varying width. A value's type byte holds the kind above two bits that
 * give the width of whatever the value points at. */
enum { FLEX_INT = 1, FLEX_UINT = 2, FLEX_FLOAT = 3, FLEX_MAP = 9, FLEX_BOOL = 26 };

static bool is_width(uint64_t width)
{
    return width == 1 || width == 2 || width == 4 || width == 8;
}

static bool read_flex_number(tg_flat_file *file, uint64_t position, size_t width, uint64_t kind, double *number)
{
    const uint64_t bits = load(file, position, width);
    const uint64_t sign = UINT64_C(1) << (8 * width - 1);
    if (kind == FLEX_INT)
        *number = (double)(int64_t)((bits ^ sign) - sign);
    else if (kind == FLEX_UINT || kind == FLEX_BOOL)
        *number = (double)bits;
    else if (kind == FLEX_FLOAT && width == 4)
        *number = float_of_bits((uint32_t)bits);
    else if (kind == FLEX_FLOAT && width == 8)
        memcpy(number, &bits, sizeof *number);
    else
        return false;
    return !file->damaged;
}

/* The file ends with the root value, its type and its width. Before a map's values lie the way to its keys, their
 * width and the count; after them, a type for each. */
bool tg_flex_number(tg_flat_file *file, const char *key, double *number)
{
    const uint64_t end = file->size;
    const size_t root_width = (size_t)load(file, end - 1, 1);
    const uint64_t root_type = load(file, end - 2, 1);
    if (!is_width(root_width) || root_type >> 2 != FLEX_MAP)
        return false;
    const uint64_t root = end - 2 - root_width;
    const uint64_t values = root - load(file, root, root_width);
    const size_t width = (size_t)1 << (root_type & 3);
    const uint64_t count = load(file, values - width, width);
    const uint64_t key_width = load(file, values - 2 * width, width);
    const uint64_t keys = values - 3 * width - load(file, values - 3 * width, width);
    const size_t key_size = strlen(key) + 1;

    for (uint64_t i = 0; i < count && is_width(key_width) && !file->damaged; i++) {
        const uint64_t slot = keys + i * key_width;
        const uint64_t text = slot - load(file, slot, (size_t)key_width);
        if (text < end && key_size <= end - text && memcmp(file->bytes + text, key, key_size) == 0)
            return read_flex_number(file, values + i * width, width, load(file, values + count * width + i, 1) >> 2,
                                    number);
    }
    return false;
}
