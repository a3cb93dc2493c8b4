#include "cpu/scalars.h"

#include <string.h>

#define WIDEN(type)                                                     \
    for (int64_t i = 0; i < count; i++) {                               \
        type value;                                                     \
        memcpy(&value, from + i * (int64_t)sizeof value, sizeof value); \
        to[i] = (int64_t)value;                                         \
    }                                                                   \
    break

void tg_widen_integers(tg_type type, int64_t *to, const char *from, int64_t count)
{
    switch (type) {
    case TG_S8: WIDEN(int8_t);
    case TG_U16: WIDEN(uint16_t);
    case TG_S16: WIDEN(int16_t);
    case TG_U32: WIDEN(uint32_t);
    case TG_S32: WIDEN(int32_t);
    case TG_S64: WIDEN(int64_t);
    default: WIDEN(uint8_t);
    }
}

void tg_store_integer(const tg_coding *coding, char *to, int64_t index, int64_t value)
{
    tg_write_integer(coding->type, to, index,
                     coding->type == TG_BOOL ? value != 0 : tg_saturating_add(value, coding->zero_point));
}

void tg_store_float(const tg_coding *coding, char *to, int64_t index, float value)
{
    value *= coding->factor;
    value = value < coding->bounds.min ? coding->bounds.min : value > coding->bounds.max ? coding->bounds.max : value;
    if (tg_type_is_float(coding->type))
        tg_write_real(coding->type, to, index, value);
    else
        tg_store_integer(coding, to, index, tg_read_integer(TG_F32, &(float){rintf(value)}, 0));
}

tg_byte_codings tg_byte_codings_of(const tg_view *a, const tg_view *b, const tg_view *result, tg_bounds bounds)
{
    const tg_view *views[] = {a, b ? b : a, result};
    tg_byte_codings bytes;
    for (int32_t i = 0; i < 3; i++) {
        bytes.flip[i] = views[i]->info.type == TG_S8 ? 0x80 : 0;
        bytes.zero_point[i] = (uint8_t)(views[i]->info.quant.zero_point + bytes.flip[i]);
    }
    bytes.low = (uint8_t)fminf(fmaxf(bounds.min + (float)bytes.zero_point[2], 0), UINT8_MAX);
    bytes.high = (uint8_t)fminf(fmaxf(bounds.max + (float)bytes.zero_point[2], 0), UINT8_MAX);
    return bytes;
}
