/* Facts about element types, and single elements of any type. */
#ifndef TG_TENSOR_TYPES_H
#define TG_TENSOR_TYPES_H

#include <tegula/tensor.h>

static inline bool tg_type_is_float(tg_type type)
{
    return type >= TG_F32 && type <= TG_F64;
}

static inline bool tg_type_is_integer(tg_type type)
{
    return type >= TG_U8 && type <= TG_S64;
}

static inline bool tg_type_is_byte(tg_type type)
{
    return type == TG_U8 || type == TG_S8;
}

/* The limits of an integer type or bool. U64 stops at INT64_MAX. */
int64_t tg_type_min(tg_type type);
int64_t tg_type_max(tg_type type);

float tg_f16_to_float(uint16_t half);
float tg_bf16_to_float(uint16_t half);
/* Both round half to even. */
uint16_t tg_float_to_f16(float value);
uint16_t tg_float_to_bf16(float value);

/* The stored value of element `index`, for code outside the kernels. `data` need not be aligned. A float read as an
 * integer is truncated and saturated. */
double tg_read_real(tg_type type, const void *data, int64_t index);
int64_t tg_read_integer(tg_type type, const void *data, int64_t index);

/* Stores element `index`. For an integer type the value is rounded half to even and saturated, and NaN is 0. */
void tg_write_real(tg_type type, void *data, int64_t index, double value);
void tg_write_integer(tg_type type, void *data, int64_t index, int64_t value);

#endif
