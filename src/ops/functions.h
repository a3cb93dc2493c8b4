/* Functions that are no single instruction of a map, composed of those that are. Each takes an F32 value. */
#ifndef TG_OPS_FUNCTIONS_H
#define TG_OPS_FUNCTIONS_H

#include "prim/builder.h"

/* 1 / x */
int32_t tg_map_reciprocal(tg_map_builder *map, int32_t x);
/* x to a constant power. */
int32_t tg_map_raise(tg_map_builder *map, int32_t x, float exponent);
/* log(1 + x), accurate also for a tiny x that is not negative. */
int32_t tg_map_log1p(tg_map_builder *map, int32_t x);

#endif
