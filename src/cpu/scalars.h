/* Loads and stores for the types and sums that are too wide for vector loops. */
#ifndef TG_CPU_SCALARS_H
#define TG_CPU_SCALARS_H

#include "cpu/unit.h"

/* The stored values of a row of integers or BOOL. */
void tg_widen_integers(tg_type type, int64_t *to, const char *from, int64_t count);

/* Store a centred value as element `index` of any type that a step may write it to. */
void tg_store_integer(const tg_coding *coding, char *to, int64_t index, int64_t value);
void tg_store_float(const tg_coding *coding, char *to, int64_t index, float value);

/* Whether a unit's row functions can write a value of one type, F32, S32 or S64, to an operand. */
static inline bool tg_rows_can_write(tg_type value, const tg_coding *coding)
{
    if (value == TG_F32)
        return tg_type_size(coding->type) <= 2 || coding->type == TG_F32 ||
               (coding->type == TG_S32 && !coding->zero_point);
    return value == TG_S32 && (tg_type_size(coding->type) <= 2 || (coding->type != TG_U32 && !coding->zero_point));
}

#endif
