#include "support/elements.h"

#include <math.h>
#include <string.h>

bool is_float(tg_type type)
{
    return type == TG_F32 || type == TG_F16 || type == TG_BF16;
}

static bool is_unsigned(tg_type type)
{
    return type == TG_BOOL || type == TG_U8 || type == TG_U16 || type == TG_U32;
}

int64_t highest_of(tg_type type)
{
    return type == TG_BOOL ? 1 : (int64_t)(UINT64_MAX >> (64 - 8 * tg_type_size(type) + !is_unsigned(type)));
}

int64_t lowest_of(tg_type type)
{
    return is_unsigned(type) ? 0 : -highest_of(type) - 1;
}

int64_t element_integer(tg_type type, const void *element)
{
    uint64_t bits = 0;
    memcpy(&bits, element, tg_type_size(type));
    const uint64_t sign = (uint64_t)0 - (uint64_t)lowest_of(type);
    return (int64_t)((bits ^ sign) - sign);
}

/* A 16-bit float has this many bits of fraction, and the rest but one of exponent. */
static int fraction_bits(tg_type type)
{
    return type == TG_F16 ? 10 : 7;
}

static double decode_half(int fraction, int bits)
{
    const int top = 0x7fff >> fraction, exponent = (bits >> fraction) & top, digits = bits & ((1 << fraction) - 1);
    double magnitude = ldexp(exponent ? digits + (1 << fraction) : digits, exponent + !exponent - top / 2 - fraction);
    if (exponent == top)
        magnitude = digits ? NAN : INFINITY;
    return bits & 0x8000 ? -magnitude : magnitude;
}

static int encode_half(int fraction, double value)
{
    const int top = 0x7fff >> fraction, sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value))
        return sign | top << fraction | (isnan(value) ? 1 << (fraction - 1) : 0);
    const int exponent = (int)fmax(logb(value), 1 - (top >> 1));
    const double bits = ldexp(exponent + (top >> 1) - 1, fraction) + rint(ldexp(fabs(value), fraction - exponent));
    return sign | (int)fmin(bits, top << fraction);
}

double element_value(tg_type type, const void *element)
{
    if (type == TG_F32) {
        float value;
        memcpy(&value, element, sizeof value);
        return value;
    }
    if (is_float(type))
        return decode_half(fraction_bits(type), (int)element_integer(TG_U16, element));
    return (double)element_integer(type, element);
}

void set_element_integer(tg_type type, void *element, int64_t centred, int32_t zero_point)
{
    int64_t stored;
    if (__builtin_add_overflow(centred, zero_point, &stored))
        stored = centred < 0 ? INT64_MIN : INT64_MAX;
    stored = stored < lowest_of(type) ? lowest_of(type) : stored;
    stored = stored > highest_of(type) ? highest_of(type) : stored;
    memcpy(element, &stored, tg_type_size(type));
}

void set_element_value(tg_type type, void *element, double centred, int32_t zero_point)
{
    if (type == TG_F32)
        memcpy(element, &(float){(float)centred}, sizeof(float));
    else if (is_float(type))
        set_element_integer(TG_U16, element, encode_half(fraction_bits(type), centred), 0);
    else if (fabs(centred) >= 0x1p63)
        set_element_integer(type, element, centred < 0 ? INT64_MIN : INT64_MAX, zero_point);
    else
        set_element_integer(type, element, isnan(centred) ? 0 : llrint(centred), zero_point);
}
