/* Single elements of any type, for reference loops. None of this comes from the library. */
#ifndef TESTS_SUPPORT_ELEMENTS_H
#define TESTS_SUPPORT_ELEMENTS_H

#include <tegula/tensor.h>

bool is_float(tg_type type);

/* The limits of an integer type or bool. Other 8-byte types count as S64. */
int64_t lowest_of(tg_type type);
int64_t highest_of(tg_type type);

/* The stored value of an element that is not a float. */
int64_t element_integer(tg_type type, const void *element);
/* The stored value of any element. */
double element_value(tg_type type, const void *element);

/* Stores `centred` plus `zero_point`, saturated, to a type that is not a float. */
void set_element_integer(tg_type type, void *element, int64_t centred, int32_t zero_point);
/* Stores to any type, rounding half to even. For an integer type NaN counts as 0. */
void set_element_value(tg_type type, void *element, double centred, int32_t zero_point);

#endif
