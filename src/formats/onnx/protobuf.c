#include "formats/onnx/protobuf.h"

#include <string.h>

static bool take(tg_pb_bytes *rest, uint64_t size, tg_pb_bytes *taken)
{
    if (size > rest->size)
        return false;
    *taken = (tg_pb_bytes){rest->data, (size_t)size};
    rest->data += size;
    rest->size -= (size_t)size;
    return true;
}

static bool read_varint(tg_pb_bytes *rest, uint64_t *value)
{
    *value = 0;
    for (int shift = 0; shift < 64 && rest->size > 0; shift += 7) {
        const uint8_t byte = *rest->data++;
        rest->size--;
        *value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool read_number(tg_pb_bytes *rest, tg_pb_wire wire, uint64_t *value)
{
    if (wire == TG_PB_VARINT)
        return read_varint(rest, value);
    tg_pb_bytes bytes;
    if ((wire != TG_PB_FIXED32 && wire != TG_PB_FIXED64) || !take(rest, wire == TG_PB_FIXED32 ? 4 : 8, &bytes))
        return false;
    *value = 0;
    for (size_t i = 0; i < bytes.size; i++)
        *value |= (uint64_t)bytes.data[i] << (8 * i);
    return true;
}

static bool read_field(tg_pb_cursor *cursor)
{
    uint64_t key;
    if (!read_varint(&cursor->rest, &key) || key < 8 || key > UINT32_MAX)
        return false;
    cursor->number = (uint32_t)(key >> 3);
    cursor->wire = (tg_pb_wire)(key & 7);
    cursor->integer = 0;
    cursor->bytes = (tg_pb_bytes){0};
    if (cursor->wire != TG_PB_BYTES)
        return read_number(&cursor->rest, cursor->wire, &cursor->integer);
    uint64_t size;
    return read_varint(&cursor->rest, &size) && take(&cursor->rest, size, &cursor->bytes);
}

static bool give_up(tg_pb_cursor *cursor)
{
    *cursor->damaged = true;
    cursor->rest.size = 0;
    return false;
}

tg_pb_cursor tg_pb_open(tg_pb_bytes message, bool *damaged)
{
    return (tg_pb_cursor){.rest = message, .damaged = damaged};
}

bool tg_pb_next(tg_pb_cursor *cursor)
{
    return cursor->rest.size > 0 && (read_field(cursor) || give_up(cursor));
}

bool tg_pb_seek(tg_pb_cursor *cursor, uint32_t number)
{
    while (tg_pb_next(cursor))
        if (cursor->number == number)
            return true;
    return false;
}

bool tg_pb_find(tg_pb_cursor *cursor, uint32_t number)
{
    return tg_pb_seek(cursor, number) && (cursor->wire == TG_PB_BYTES || give_up(cursor));
}

size_t tg_pb_count(tg_pb_cursor cursor, uint32_t number)
{
    size_t count = 0;
    while (tg_pb_seek(&cursor, number))
        count++;
    return count;
}

uint64_t tg_pb_number(tg_pb_cursor cursor, uint32_t number, tg_pb_wire wire)
{
    uint64_t last = 0;
    while (tg_pb_seek(&cursor, number) && (cursor.wire == wire || give_up(&cursor)))
        last = cursor.integer;
    return last;
}

tg_pb_bytes tg_pb_string(tg_pb_cursor cursor, uint32_t number)
{
    tg_pb_bytes last = {0};
    while (tg_pb_find(&cursor, number))
        last = cursor.bytes;
    return last;
}

tg_pb_bytes tg_pb_message(tg_pb_cursor cursor, uint32_t number)
{
    const tg_pb_bytes first = tg_pb_find(&cursor, number) ? cursor.bytes : (tg_pb_bytes){0};
    if (tg_pb_seek(&cursor, number))
        give_up(&cursor);
    return first;
}

tg_pb_numbers tg_pb_open_numbers(tg_pb_cursor message, uint32_t number, tg_pb_wire wire)
{
    return (tg_pb_numbers){.message = message, .number = number, .wire = wire};
}

bool tg_pb_next_number(tg_pb_numbers *numbers, uint64_t *value)
{
    tg_pb_cursor *message = &numbers->message;
    while (numbers->packed.size == 0) {
        if (!tg_pb_seek(message, numbers->number))
            return false;
        if (message->wire != TG_PB_BYTES) {
            *value = message->integer;
            return message->wire == numbers->wire || give_up(message);
        }
        numbers->packed = message->bytes;
    }
    return read_number(&numbers->packed, numbers->wire, value) || give_up(message);
}

size_t tg_pb_count_numbers(tg_pb_numbers numbers)
{
    size_t count = 0;
    for (uint64_t value; tg_pb_next_number(&numbers, &value);)
        count++;
    return count;
}

float tg_pb_float(uint64_t bits)
{
    const uint32_t low = (uint32_t)bits;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

bool tg_pb_is(tg_pb_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && (bytes.size == 0 || memcmp(bytes.data, text, bytes.size) == 0);
}
