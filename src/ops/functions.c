#include "ops/functions.h"

#include "ops/lower.h"

int32_t tg_map_reciprocal(tg_map_builder *map, int32_t x)
{
    return tg_map_binary(map, TG_MAP_DIVIDE, tg_map_float(map, 1), x);
}

int32_t tg_map_raise(tg_map_builder *map, int32_t x, float exponent)
{
    if (exponent == 1)
        return x;
    if (exponent == -1)
        return tg_map_reciprocal(map, x);
    if (exponent != 2 && exponent != 3)
        return tg_map_with(map, TG_MAP_POWER, x, exponent);
    const int32_t square = tg_map_binary(map, TG_MAP_MULTIPLY, x, x);
    return exponent == 2 ? square : tg_map_binary(map, TG_MAP_MULTIPLY, square, x);
}

/* Adds back, to first order, what rounding 1 + x lost. That is nothing for a large x, and the clamp keeps infinity
 * from turning it into NaN. */
int32_t tg_map_log1p(tg_map_builder *map, int32_t x)
{
    const int32_t one = tg_map_float(map, 1), sum = tg_map_binary(map, TG_MAP_ADD, x, one);
    const int32_t modest = tg_map_clamp(map, x, (tg_bounds){-INFINITY, 0x1p22F});
    const int32_t kept = tg_map_binary(map, TG_MAP_SUBTRACT, tg_map_binary(map, TG_MAP_ADD, modest, one), one);
    const int32_t lost = tg_map_binary(map, TG_MAP_SUBTRACT, modest, kept);
    const int32_t logarithm = tg_map_unary(map, TG_MAP_LOG, sum);
    return tg_map_binary(map, TG_MAP_ADD, logarithm, tg_map_binary(map, TG_MAP_DIVIDE, lost, sum));
}
