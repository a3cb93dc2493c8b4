#include "graph/key.h"

#include <string.h>

static __attribute__((noinline)) bool make_room(tg_key *key, size_t size)
{
    const size_t capacity = key->size + size + key->capacity + 512;
    char *bytes = tg_allocate(key->allocator, capacity);
    if (!bytes)
        return false;
    if (key->size)
        memcpy(bytes, key->bytes, key->size);
    tg_release(key->allocator, key->bytes);
    key->bytes = bytes;
    key->capacity = capacity;
    return true;
}

void tg_key_add(tg_key *key, const void *bytes, size_t size)
{
    if (size > key->capacity - key->size && !make_room(key, size)) {
        key->failed = true;
    } else if (size) {
        memcpy(key->bytes + key->size, bytes, size);
        key->size += size;
    }
}

void tg_key_add_info(tg_key *key, const tg_tensor_info *info)
{
    const tg_quantization *quant = &info->quant;
    const struct {
        uint8_t type, layout, rank, arrays;
        float scale;
        int32_t zero_point;
    } head = {(uint8_t)info->type, (uint8_t)info->layout,
              (uint8_t)info->rank, (uint8_t)(!!quant->scales + !!quant->zero_points),
              quant->scale,        quant->zero_point};
    TG_KEY_ADD(key, head);
    tg_key_add(key, info->shape, (size_t)info->rank * sizeof *info->shape);
    if (!quant->scales)
        return;
    const size_t channels = (size_t)info->shape[quant->axis];
    TG_KEY_ADD(key, quant->axis);
    tg_key_add(key, quant->scales, channels * sizeof *quant->scales);
    if (quant->zero_points)
        tg_key_add(key, quant->zero_points, channels * sizeof *quant->zero_points);
}

void tg_key_release(tg_key *key)
{
    tg_release(key->allocator, key->bytes);
    *key = (tg_key){.allocator = key->allocator};
}
