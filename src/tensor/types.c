#include "tensor/types.h"

#include <math.h>
#include <string.h>

#include "base/sizes.h"

static const struct {
    const char *name;
    size_t size;
    int64_t min, max;
} types[] = {
    [TG_NO_TYPE] = {"no type", 0, 0, 0},     [TG_F32] = {"float32", 4, 0, 0},
    [TG_F16] = {"float16", 2, 0, 0},         [TG_BF16] = {"bfloat16", 2, 0, 0},
    [TG_F64] = {"float64", 8, 0, 0},         [TG_BOOL] = {"bool", 1, 0, 1},
    [TG_U8] = {"uint8", 1, 0, UINT8_MAX},    [TG_S8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [TG_U16] = {"uint16", 2, 0, UINT16_MAX}, [TG_S16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [TG_U32] = {"uint32", 4, 0, UINT32_MAX}, [TG_S32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [TG_U64] = {"uint64", 8, 0, INT64_MAX},  [TG_S64] = {"int64", 8, INT64_MIN, INT64_MAX},
    [TG_COMPLEX64] = {"complex64", 8, 0, 0},
};

/* One element of any type. */
typedef union {
    float f32;
    double f64;
    uint8_t u8;
    int8_t s8;
    uint16_t u16;
    int16_t s16;
    uint32_t u32;
    int32_t s32;
    int64_t s64;
} element;

size_t tg_type_size(tg_type type)
{
    return (size_t)type < TG_COUNT(types) ? types[type].size : 0;
}

const char *tg_type_name(tg_type type)
{
    return (size_t)type < TG_COUNT(types) ? types[type].name : "unknown type";
}

int64_t tg_type_min(tg_type type)
{
    return types[type].min;
}

int64_t tg_type_max(tg_type type)
{
    return types[type].max;
}

float tg_f16_to_float(uint16_t half)
{
    const uint32_t magnitude = half & 0x7fffU;
    element result;
    if (magnitude < 0x400)
        result.f32 = (float)magnitude * 0x1p-24F;
    else
        result.u32 = (magnitude << 13) + ((magnitude < 0x7c00 ? 127U - 15 : 255U - 31) << 23);
    result.u32 |= (half & 0x8000U) << 16;
    return result.f32;
}

float tg_bf16_to_float(uint16_t half)
{
    return (element){.u32 = (uint32_t)half << 16}.f32;
}

static uint32_t shift_half_to_even(uint32_t bits, int count)
{
    return (bits + (1U << (count - 1)) - 1 + (bits >> count & 1)) >> count;
}

uint16_t tg_float_to_f16(float value)
{
    const uint32_t sign = (element){.f32 = value}.u32 >> 16 & 0x8000;
    const element magnitude = {.f32 = fabsf(value)};
    if (isnan(value))
        return (uint16_t)(sign | 0x7e00);
    if (magnitude.f32 >= 0x1p16F)
        return (uint16_t)(sign | 0x7c00);
    if (magnitude.f32 < 0x1p-14F)
        return (uint16_t)(sign | (uint32_t)rintf(magnitude.f32 * 0x1p24F));
    return (uint16_t)(sign | shift_half_to_even(magnitude.u32 - ((127U - 15) << 23), 13));
}

uint16_t tg_float_to_bf16(float value)
{
    const uint32_t bits = (element){.f32 = value}.u32;
    return (uint16_t)(isnan(value) ? bits >> 16 | 0x40 : shift_half_to_even(bits, 16));
}

/* Each size has a copy of its own, which is one instruction. */
static element load(tg_type type, const void *data, int64_t index)
{
    element value = {.s64 = 0};
    switch (types[type].size) {
    case 1: value.u8 = ((const uint8_t *)data)[index]; break;
    case 2: memcpy(&value.u16, (const char *)data + 2 * index, 2); break;
    case 4: memcpy(&value.u32, (const char *)data + 4 * index, 4); break;
    default: memcpy(&value.s64, (const char *)data + 8 * index, 8); break;
    }
    return value;
}

static void store(tg_type type, void *data, int64_t index, element value)
{
    memcpy((char *)data + index * (int64_t)types[type].size, &value, types[type].size);
}

static int64_t saturate(double value)
{
    if (value >= 0x1p63)
        return INT64_MAX;
    if (value <= -0x1p63)
        return INT64_MIN;
    return isnan(value) ? 0 : (int64_t)value;
}

static double float_value(tg_type type, element value)
{
    switch (type) {
    case TG_F16: return tg_f16_to_float(value.u16);
    case TG_BF16: return tg_bf16_to_float(value.u16);
    case TG_F64: return value.f64;
    default: return value.f32;
    }
}

static element float_element(tg_type type, double value)
{
    switch (type) {
    case TG_F16: return (element){.u16 = tg_float_to_f16((float)value)};
    case TG_BF16: return (element){.u16 = tg_float_to_bf16((float)value)};
    case TG_F64: return (element){.f64 = value};
    default: return (element){.f32 = (float)value};
    }
}

int64_t tg_read_integer(tg_type type, const void *data, int64_t index)
{
    const element value = load(type, data, index);
    switch (type) {
    case TG_BOOL: return value.u8 != 0;
    case TG_U8: return value.u8;
    case TG_S8: return value.s8;
    case TG_U16: return value.u16;
    case TG_S16: return value.s16;
    case TG_U32: return value.u32;
    case TG_S32: return value.s32;
    case TG_U64: return value.s64 < 0 ? INT64_MAX : value.s64;
    case TG_S64: return value.s64;
    default: return saturate(float_value(type, value));
    }
}

double tg_read_real(tg_type type, const void *data, int64_t index)
{
    if (tg_type_is_float(type))
        return float_value(type, load(type, data, index));
    return (double)tg_read_integer(type, data, index);
}

void tg_write_integer(tg_type type, void *data, int64_t index, int64_t value)
{
    /* Every target is little-endian, so the low bytes of a clamped value are the element. */
    store(type, data, index,
          tg_type_is_float(type) ? float_element(type, (double)value)
                                 : (element){.s64 = tg_clamp(value, types[type].min, types[type].max)});
}

void tg_write_real(tg_type type, void *data, int64_t index, double value)
{
    if (tg_type_is_float(type))
        store(type, data, index, float_element(type, value));
    else
        tg_write_integer(type, data, index, saturate(rint(value)));
}
