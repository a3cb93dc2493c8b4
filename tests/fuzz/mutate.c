#include "mutate.h"

#include <string.h>

#include "base/sizes.h"
#include "formats/onnx/protobuf.h"

enum { MOST_FIELDS = 1 << 14, MOST_DEPTH = 16, LONGEST_FIELD = 1 << 12 };

static int64_t other_number(int64_t number, random_state *random)
{
    static const int64_t edges[] = {-1,       -2,        0,         255,        1 << 10,          1 << 16,
                                    1 << 30,  INT32_MAX, INT32_MIN, UINT32_MAX, INT64_C(1) << 40, INT64_MAX,
                                    INT64_MIN};
    switch (random_between(random, 0, 7)) {
    case 0:
    case 1: return (int64_t)((uint64_t)number + (uint64_t)random_between(random, -2, 2));
    case 2:
    case 3: return RANDOM_ITEM(random, edges);
    case 4: return random_between(random, 0, 210); /* any operator's code */
    default: return random_between(random, 0, 8);
    }
}

void mutate_flatbuffer(uint8_t *data, size_t size, random_state *random)
{
    for (int tries = 0; tries < 64 && size >= 12; tries++) {
        uint8_t *place = data + 4 * random_between(random, 2, (int64_t)size / 4 - 1);
        int32_t word;
        memcpy(&word, place, sizeof word);
        if (word && (word & 0xffffff) == 0) { /* a byte field, after its padding */
            place[3] = (uint8_t)other_number(place[3], random);
            return;
        }
        /* Offsets are multiples of 4, and weights and text are large. */
        if (word >= -8 && word < 256 && (word % 4 || random_one_in(random, 4))) {
            word = (int32_t)other_number(word, random);
            memcpy(place, &word, sizeof word);
            return;
        }
    }
}

typedef struct field {
    size_t begin, content, end; /* the tag comes first, and for bytes the length */
    tg_pb_cursor read;
    const struct field *parent;
} field;

typedef struct outline {
    const uint8_t *file;
    field fields[MOST_FIELDS];
    size_t count;
} outline;

/* Bytes that can be read as a message are taken for one. */
static void list_fields(outline *self, tg_pb_bytes message, const field *parent,
                        int depth) /* NOLINT(misc-no-recursion) */
{
    bool damaged = false;
    tg_pb_cursor cursor = tg_pb_open(message, &damaged);
    for (tg_pb_cursor ahead = cursor; tg_pb_next(&ahead);)
        continue;
    for (size_t begin = (size_t)(message.data - self->file);
         !damaged && depth < MOST_DEPTH && self->count < MOST_FIELDS && tg_pb_next(&cursor);) {
        const size_t end = (size_t)(cursor.rest.data - self->file);
        field *added = &self->fields[self->count++];
        *added = (field){begin, end - cursor.bytes.size, end, cursor, parent};
        if (cursor.bytes.size > 0)
            list_fields(self, cursor.bytes, added, depth + 1);
        begin = end;
    }
}

static size_t put_varint(uint8_t *to, uint64_t number)
{
    size_t size = 0;
    for (; number > 0x7f; number >>= 7)
        to[size++] = (uint8_t)(number | 0x80);
    to[size] = (uint8_t)number;
    return size + 1;
}

/* A tag, and then a number or a length. */
static size_t put_head(uint8_t *to, const tg_pb_cursor *like, uint64_t number)
{
    const size_t size = put_varint(to, (uint64_t)like->number << 3 | like->wire);
    return size + put_varint(to + size, number);
}

static void splice(uint8_t *data, size_t *size, size_t begin, size_t end, const uint8_t *bytes, size_t count)
{
    memmove(data + begin + count, data + end, *size - end);
    memcpy(data + begin, bytes, count);
    *size += begin + count - end;
}

/* Another field that plays the same part, such as an operator's name or a tensor's; at worst the same one. */
static const field *relative(const outline *self, const field *of, random_state *random)
{
    for (int tries = 0; tries < 64; tries++) {
        const field *other = &self->fields[random_between(random, 0, (int64_t)self->count - 1)];
        if (other->read.number == of->read.number && other->read.wire == of->read.wire &&
            other->end - other->begin <= LONGEST_FIELD && other->parent && of->parent &&
            other->parent->read.number == of->parent->read.number)
            return other;
    }
    return of;
}

/* Writes what is to stand in place of a field, and returns its size. */
static size_t rewrite(const outline *self, const field *old, uint8_t *to, random_state *random)
{
    const int64_t manner = random_between(random, 0, 9);
    if (manner == 0)
        return 0;
    if (old->read.wire == TG_PB_VARINT && manner > 2)
        return put_head(to, &old->read, (uint64_t)other_number((int64_t)old->read.integer, random));
    const field *source = manner <= 4 ? relative(self, old, random) : old;
    const size_t size = source->end - source->begin, length = source->read.bytes.size;
    memcpy(to, self->file + source->begin, size);
    if (manner == 1) {
        memcpy(to + size, self->file + old->begin, old->end - old->begin);
        return size + old->end - old->begin;
    }
    if (manner > 4 && length > 0 && length % sizeof(int64_t) == 0) {
        const int64_t number = other_number(0, random);
        memcpy(to + size - 8 * (size_t)random_between(random, 1, (int64_t)length / 8), &number, sizeof number);
    } else if (manner > 4) {
        to[size - 1] = (uint8_t)other_number(to[size - 1], random);
    }
    return size;
}

size_t mutate_protobuf(uint8_t *data, size_t size, size_t capacity, random_state *random)
{
    static outline self;
    self.file = data;
    self.count = 0;
    list_fields(&self, (tg_pb_bytes){data, size}, NULL, 0);
    const field *old = self.count ? &self.fields[random_between(random, 0, (int64_t)self.count - 1)] : NULL;
    if (!old || old->end - old->begin > LONGEST_FIELD || size + LONGEST_FIELD + 256 > capacity)
        return size;

    uint8_t bytes[2 * LONGEST_FIELD];
    const size_t before = size;
    splice(data, &size, old->begin, old->end, bytes, rewrite(&self, old, bytes, random));
    for (const field *outer = old->parent; outer; outer = outer->parent)
        splice(data, &size, outer->begin, outer->content, bytes,
               put_head(bytes, &outer->read, outer->read.bytes.size + size - before));
    return size;
}
