#include "formats/onnx/names.h"

#include <string.h>

typedef struct tg_onnx_name {
    uint64_t hash; /* 0 marks a free slot */
    size_t space;
    tg_pb_bytes text;
    void *object;
} entry;

static uint64_t mix(uint64_t hash, uint64_t word)
{
    hash = (hash ^ word) * UINT64_C(0x9e3779b97f4a7c15);
    return hash ^ (hash >> 32);
}

/* Exporters write long paths as names, so it takes eight bytes at a time. */
static entry key_of(size_t space, tg_pb_bytes text)
{
    uint64_t hash = mix(text.size, (uint64_t)space << 32), word;
    size_t at = 0;
    for (; at + sizeof word <= text.size; at += sizeof word) {
        memcpy(&word, text.data + at, sizeof word);
        hash = mix(hash, word);
    }
    for (word = 0; at < text.size; at++)
        word = word << 8 | text.data[at];
    return (entry){.hash = mix(mix(hash, word), 0) | UINT64_C(1) << 63, .space = space, .text = text};
}

static bool same(const entry *a, const entry *b)
{
    return a->hash == b->hash && a->space == b->space && a->text.size == b->text.size &&
           (a->text.size == 0 || memcmp(a->text.data, b->text.data, a->text.size) == 0);
}

/* The slot that has the key, or the free one that would. */
static entry *slot_for(const tg_onnx_names *names, const entry *key)
{
    for (size_t i = (size_t)key->hash;; i++) {
        entry *slot = &names->slots[i & (names->capacity - 1)];
        if (!slot->hash || same(slot, key))
            return slot;
    }
}

static bool grow(tg_onnx_names *names)
{
    tg_onnx_names grown = *names;
    grown.capacity = names->capacity ? 4 * names->capacity : 128;
    grown.slots = TG_NEW(names->region, entry, grown.capacity);
    if (!grown.slots)
        return false;
    for (size_t i = 0; i < names->capacity; i++)
        if (names->slots[i].hash)
            *slot_for(&grown, &names->slots[i]) = names->slots[i];
    *names = grown;
    return true;
}

void **tg_onnx_names_find(const tg_onnx_names *names, size_t space, tg_pb_bytes name)
{
    if (names->count == 0)
        return NULL;
    const entry key = key_of(space, name);
    entry *slot = slot_for(names, &key);
    return slot->hash ? &slot->object : NULL;
}

void **tg_onnx_names_add(tg_onnx_names *names, size_t space, tg_pb_bytes name)
{
    if (4 * names->count >= 3 * names->capacity && !grow(names))
        return NULL;
    const entry key = key_of(space, name);
    entry *slot = slot_for(names, &key);
    if (!slot->hash) {
        *slot = key;
        names->count++;
    }
    return &slot->object;
}
