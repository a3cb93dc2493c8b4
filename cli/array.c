#include "array.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

bool create_array(const tg_tensor_info *info, array *result, tg_error *error)
{
    bool empty = false;
    for (int32_t axis = 0; axis < info->rank; axis++)
        empty |= info->shape[axis] == 0;
    const size_t size = tg_tensor_bytes(info);
    *result = (array){*info, size || empty ? calloc(size ? size : 1, 1) : NULL};
    return result->data || FAIL(error, "there is no room for %s", describe_info(info).text);
}

void free_array(array *a)
{
    free(a->data);
    a->data = NULL;
}

bool is_float(tg_type type)
{
    return type == TG_F32 || type == TG_F16 || type == TG_BF16 || type == TG_F64 || type == TG_COMPLEX64;
}

bool is_quantized(const tg_tensor_info *info)
{
    return info->quant.scale != 0 || info->quant.scales;
}

/* The two 16-bit floats differ only in how they share out their bits. */
static int fraction_bits(tg_type type)
{
    return type == TG_F16 ? 10 : 7;
}

static double from_half(tg_type type, uint16_t half)
{
    const int bits = fraction_bits(type), top = 0x7fff >> bits, bias = top / 2;
    const int exponent = (half & 0x7fff) >> bits, fraction = half & ((1 << bits) - 1);
    double magnitude = ldexp(exponent ? fraction + (1 << bits) : fraction, (exponent ? exponent : 1) - bias - bits);
    if (exponent == top)
        magnitude = fraction ? NAN : INFINITY;
    return half & 0x8000 ? -magnitude : magnitude;
}

static uint16_t to_half(tg_type type, double value)
{
    const int bits = fraction_bits(type), top = 0x7fff >> bits, bias = top / 2;
    const int exponent = (int)fmin(fmax(logb(value), 1 - bias), bias + 1);
    const double steps = rint(ldexp(fabs(value), bits - exponent));
    const double magnitude = fmin(steps + ((exponent + bias - 1) << bits), top << bits);
    return (uint16_t)((int)magnitude | (value < 0 ? 0x8000 : 0));
}

double stored_at(const array *a, int64_t index)
{
    switch (a->info.type) {
    case TG_F32: return ((const float *)a->data)[index];
    case TG_F16:
    case TG_BF16: return from_half(a->info.type, ((const uint16_t *)a->data)[index]);
    case TG_F64: return ((const double *)a->data)[index];
    case TG_BOOL:
    case TG_U8: return ((const uint8_t *)a->data)[index];
    case TG_S8: return ((const int8_t *)a->data)[index];
    case TG_U16: return ((const uint16_t *)a->data)[index];
    case TG_S16: return ((const int16_t *)a->data)[index];
    case TG_U32: return ((const uint32_t *)a->data)[index];
    case TG_S32: return ((const int32_t *)a->data)[index];
    case TG_U64: return (double)((const uint64_t *)a->data)[index];
    case TG_S64: return (double)((const int64_t *)a->data)[index];
    case TG_COMPLEX64: return hypotf(((const float *)a->data)[2 * index], ((const float *)a->data)[2 * index + 1]);
    case TG_NO_TYPE: break;
    }
    return NAN;
}

static double nearest(double value, double lowest, double highest)
{
    return fmin(fmax(rint(value), lowest), highest);
}

void set_stored(array *a, int64_t index, double value)
{
    switch (a->info.type) {
    case TG_F32: ((float *)a->data)[index] = (float)value; break;
    case TG_F16:
    case TG_BF16: ((uint16_t *)a->data)[index] = to_half(a->info.type, value); break;
    case TG_F64: ((double *)a->data)[index] = value; break;
    case TG_BOOL: ((uint8_t *)a->data)[index] = value != 0; break;
    case TG_U8: ((uint8_t *)a->data)[index] = (uint8_t)nearest(value, 0, UINT8_MAX); break;
    case TG_S8: ((int8_t *)a->data)[index] = (int8_t)nearest(value, INT8_MIN, INT8_MAX); break;
    case TG_U16: ((uint16_t *)a->data)[index] = (uint16_t)nearest(value, 0, UINT16_MAX); break;
    case TG_S16: ((int16_t *)a->data)[index] = (int16_t)nearest(value, INT16_MIN, INT16_MAX); break;
    case TG_U32: ((uint32_t *)a->data)[index] = (uint32_t)nearest(value, 0, UINT32_MAX); break;
    case TG_S32: ((int32_t *)a->data)[index] = (int32_t)nearest(value, INT32_MIN, INT32_MAX); break;
    case TG_U64: ((uint64_t *)a->data)[index] = (uint64_t)nearest(value, 0, 0x1p62); break;
    case TG_S64: ((int64_t *)a->data)[index] = (int64_t)nearest(value, -0x1p62, 0x1p62); break;
    case TG_COMPLEX64: ((float *)a->data)[2 * index] = (float)value; break;
    case TG_NO_TYPE: break;
    }
}

/* The scale and zero point of one element; 1 and 0 without quantization. */
static tg_quantization quantization_at(const tg_tensor_info *info, int64_t index)
{
    const tg_quantization *quant = &info->quant;
    if (!quant->scales)
        return is_quantized(info) ? *quant : (tg_quantization){.scale = 1};
    for (int32_t axis = info->rank - 1; axis > quant->axis; axis--)
        index /= info->shape[axis];
    index %= info->shape[quant->axis];
    return (tg_quantization){.scale = quant->scales[index],
                             .zero_point = quant->zero_points ? quant->zero_points[index] : quant->zero_point};
}

double real_at(const array *a, int64_t index)
{
    const tg_quantization quant = quantization_at(&a->info, index);
    return quant.scale * (stored_at(a, index) - quant.zero_point);
}

void set_real(array *a, int64_t index, double value)
{
    const tg_quantization quant = quantization_at(&a->info, index);
    set_stored(a, index, value / quant.scale + quant.zero_point);
}

void fill_random(array *a)
{
    const tg_type type = a->info.type;
    const size_t size = tg_type_size(type);
    const int64_t count = tg_tensor_elements(&a->info);
    unsigned short seed[3] = {1, 2, 3};
    for (int64_t i = 0; i < count; i++) {
        const long noise = nrand48(seed);
        if (is_float(type))
            set_stored(a, i, (double)noise * 0x1p-30 - 1);
        else if (size > 2 || type == TG_BOOL)
            set_stored(a, i, 1);
        else
            memcpy((uint8_t *)a->data + (size_t)i * size, &noise, size);
    }
}

info_text describe_info(const tg_tensor_info *info)
{
    info_text result;
    char *end = result.text + sprintf(result.text, "%s [", info->type ? tg_type_name(info->type) : "?");
    for (int32_t axis = 0; axis < info->rank; axis++) {
        end += sprintf(end, "%s", axis ? ", " : "");
        end += info->shape[axis] == TG_ANY_SIZE ? sprintf(end, "?") : sprintf(end, "%" PRId64, info->shape[axis]);
    }
    sprintf(end, "%s]", info->rank == TG_ANY_RANK ? "..." : "");
    return result;
}

static json_t *quantization_to_json(const tg_tensor_info *info)
{
    const tg_quantization *quant = &info->quant;
    if (!quant->scales)
        return json_pack("{so si}", "scale", json_number(quant->scale), "zero_point", quant->zero_point);
    json_t *scales = json_array(), *zero_points = json_array();
    for (int64_t i = 0; i < info->shape[quant->axis]; i++) {
        json_array_append_new(scales, json_number(quant->scales[i]));
        json_array_append_new(zero_points,
                              json_integer(quant->zero_points ? quant->zero_points[i] : quant->zero_point));
    }
    return json_pack("{so so si}", "scale", scales, "zero_point", zero_points, "axis", quant->axis);
}

json_t *info_to_json(const char *name, const tg_tensor_info *info)
{
    json_t *shape = info->rank == TG_ANY_RANK ? json_null() : json_array();
    for (int32_t axis = 0; axis < info->rank; axis++)
        json_array_append_new(shape, json_integer(info->shape[axis]));
    return json_pack("{so ss so so*}", "name", json_text(name), "dtype", tg_type_name(info->type), "shape", shape,
                     "quantization", is_quantized(info) ? quantization_to_json(info) : NULL);
}
