/* The protocol buffers wire format, read in place. Nothing here allocates or recurses: a nested message is a range of
 * bytes that the caller opens in its turn, and so the caller bounds the depth. */
#ifndef TG_FORMATS_ONNX_PROTOBUF_H
#define TG_FORMATS_ONNX_PROTOBUF_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct tg_pb_bytes {
    const uint8_t *data;
    size_t size;
} tg_pb_bytes;

typedef enum tg_pb_wire {
    TG_PB_VARINT = 0,
    TG_PB_FIXED64 = 1,
    TG_PB_BYTES = 2,
    TG_PB_FIXED32 = 5,
} tg_pb_wire;

/* Walks the fields of one message. */
typedef struct tg_pb_cursor {
    tg_pb_bytes rest;
    bool *damaged; /* set when the bytes break the format, which ends the walk */

    /* The current field. It has either an integer or bytes, and the other is empty. */
    uint32_t number;
    tg_pb_wire wire;
    uint64_t integer;
    tg_pb_bytes bytes;
} tg_pb_cursor;

tg_pb_cursor tg_pb_open(tg_pb_bytes message, bool *damaged);

/* Moves to the next field; false at the end. */
bool tg_pb_next(tg_pb_cursor *cursor);

/* Moves to the next field that has this number. */
bool tg_pb_seek(tg_pb_cursor *cursor, uint32_t number);

/* Likewise, where it must hold a string or a message. */
bool tg_pb_find(tg_pb_cursor *cursor, uint32_t number);

/* How many fields of this number lie ahead. */
size_t tg_pb_count(tg_pb_cursor cursor, uint32_t number);

/* Fields that are not repeated; an absent one is 0 or empty. A file must not mean one thing here and another to the
 * tools that vet it. So of several numbers or strings the last counts, as the format says. Several messages, which it
 * would merge, count as damage, and so does a field of the wrong kind. */
uint64_t tg_pb_number(tg_pb_cursor cursor, uint32_t number, tg_pb_wire wire);
tg_pb_bytes tg_pb_string(tg_pb_cursor cursor, uint32_t number);
tg_pb_bytes tg_pb_message(tg_pb_cursor cursor, uint32_t number);

static inline int64_t tg_pb_integer(tg_pb_cursor cursor, uint32_t number)
{
    return (int64_t)tg_pb_number(cursor, number, TG_PB_VARINT);
}

/* Walks the elements of a repeated number field, which may be packed, spelt out or both. */
typedef struct tg_pb_numbers {
    tg_pb_cursor message;
    uint32_t number;
    tg_pb_wire wire; /* of an element */
    tg_pb_bytes packed;
} tg_pb_numbers;

tg_pb_numbers tg_pb_open_numbers(tg_pb_cursor message, uint32_t number, tg_pb_wire wire);
bool tg_pb_next_number(tg_pb_numbers *numbers, uint64_t *value);
size_t tg_pb_count_numbers(tg_pb_numbers numbers);

/* The float whose bits a fixed 32-bit field holds. */
float tg_pb_float(uint64_t bits);

/* Whether the bytes spell `text`. */
bool tg_pb_is(tg_pb_bytes bytes, const char *text);

#endif
