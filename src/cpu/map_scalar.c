/* The operations of a map that have no vector loop. */
#include <string.h>

#include "cpu/map.h"
#include "cpu/scalars.h"
#include "prim/integers.h"

/* Each works on a few elements at a time, widened to 64 bits. */
enum { BATCH = 64 };

/* Converts to F32, or to S32 by wrapping. */
static void narrow(tg_type type, char *to, const int64_t *values, int64_t count)
{
    for (int64_t i = 0; type == TG_F32 && i < count; i++)
        memcpy(to + i * 4, &(float){(float)values[i]}, 4);
    for (int64_t i = 0; type != TG_F32 && i < count; i++)
        memcpy(to + i * 4, &(uint32_t){(uint32_t)values[i]}, 4);
}

/* Elements as 64-bit ones: where they lie, or else in `room`. */
static const int64_t *widened(tg_type type, const char *from, int64_t count, int64_t *room)
{
    if (type == TG_S64)
        return (const int64_t *)from;
    tg_widen_integers(type, room, from, count);
    return room;
}

static float float_at(const char *values, int64_t index)
{
    float value;
    memcpy(&value, values + index * 4, sizeof value);
    return value;
}

static float float_remainder(float a, float b, bool sign_of_b)
{
    const float rest = fmodf(a, b);
    return sign_of_b && rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}

static void run_on_floats(const tg_map_operation *operation, char *to, const char *a, const char *b, int64_t count)
{
    for (int64_t i = 0; i < count; i++) {
        const float x = float_at(a, i);
        if (operation->opcode == TG_MAP_CONVERT)
            ((int64_t *)to)[i] = fabsf(x) < 0x1p62F ? (int64_t)x : tg_read_integer(TG_F32, a, i);
        else
            memcpy(to + i * 4, &(float){float_remainder(x, float_at(b, i), operation->opcode == TG_MAP_MODULO)}, 4);
    }
}

#define EACH(expression)                \
    for (int64_t i = 0; i < count; i++) \
        to[i] = (int64_t)(expression);  \
    break

static void compute(int32_t opcode, int64_t *to, const int64_t *x, const int64_t *y, int64_t count)
{
    switch (opcode) {
    case TG_MAP_NEGATE: EACH(whole_negative(x[i]));
    case TG_MAP_ABS: EACH(x[i] < 0 ? whole_negative(x[i]) : x[i]);
    case TG_MAP_SIGN: EACH((x[i] > 0) - (x[i] < 0));
    case TG_MAP_ADD: EACH((uint64_t)x[i] + (uint64_t)y[i]);
    case TG_MAP_SUBTRACT: EACH((uint64_t)x[i] - (uint64_t)y[i]);
    case TG_MAP_MULTIPLY: EACH((uint64_t)x[i] * (uint64_t)y[i]);
    case TG_MAP_DIVIDE: EACH(whole_quotient(x[i], y[i]));
    case TG_MAP_FLOOR_DIVIDE: EACH(whole_floored_quotient(x[i], y[i]));
    case TG_MAP_REMAINDER: EACH(whole_remainder(x[i], y[i]));
    case TG_MAP_MODULO: EACH(whole_modulo(x[i], y[i]));
    case TG_MAP_POWER: EACH(whole_power(x[i], y[i]));
    case TG_MAP_MIN: EACH(tg_min(x[i], y[i]));
    case TG_MAP_MAX: EACH(tg_max(x[i], y[i]));
    case TG_MAP_AND: EACH(x[i] & y[i]);
    case TG_MAP_OR: EACH(x[i] | y[i]);
    case TG_MAP_XOR: EACH(x[i] ^ y[i]);
    case TG_MAP_SHIFT_LEFT: EACH((uint64_t)y[i] > 63 ? 0 : (uint64_t)x[i] << y[i]);
    case TG_MAP_SHIFT_RIGHT: EACH(x[i] >> ((uint64_t)y[i] > 63 ? 63 : y[i]));
    case TG_MAP_EQUAL: EACH(x[i] == y[i]);
    case TG_MAP_NOT_EQUAL: EACH(x[i] != y[i]);
    case TG_MAP_LESS: EACH(x[i] < y[i]);
    case TG_MAP_LESS_EQUAL: EACH(x[i] <= y[i]);
    default: EACH(x[i]);
    }
}

static tg_type result_type(const tg_map_operation *operation)
{
    if (operation->opcode == TG_MAP_CONVERT)
        return (tg_type)operation->integer;
    return operation->opcode >= TG_MAP_EQUAL && operation->opcode <= TG_MAP_LESS_EQUAL ? TG_S32 : operation->type;
}

static void select_longs(char *to, const char *a, const char *b, const char *c, int64_t count)
{
    for (int64_t i = 0; i < count; i++)
        memcpy(to + i * 8, (memcmp(a + i * 4, &(int32_t){0}, 4) != 0 ? b : c) + i * 8, 8);
}

void tg_map_scalar(const tg_map_operation *operation, char *to, const char *a, const char *b, const char *c,
                   int64_t count)
{
    const bool is_load = operation->opcode == TG_MAP_LOAD;
    const tg_type source = is_load ? operation->coding.type : operation->type, result = result_type(operation);
    if (source == TG_F32) {
        run_on_floats(operation, to, a, b, count);
        return;
    }
    if (operation->opcode == TG_MAP_SELECT) {
        select_longs(to, a, b, c, count);
        return;
    }
    const int64_t size = (int64_t)tg_type_size(source);
    for (int64_t first = 0; first < count; first += BATCH) {
        const int64_t batch = tg_min(BATCH, count - first);
        int64_t room[3][BATCH], *results = result == TG_S64 ? (int64_t *)to + first : room[2];
        const int64_t *x = widened(source, a + first * size, batch, room[0]);
        const int64_t *y = operation->opcode >= TG_MAP_ADD ? widened(source, b + first * size, batch, room[1]) : x;
        const bool centres = is_load && operation->coding.zero_point;
        const bool computes = operation->opcode > TG_MAP_CONVERT || result == TG_S64;
        for (int64_t i = 0; centres && i < batch; i++)
            results[i] = (int64_t)((uint64_t)x[i] - (uint64_t)operation->coding.zero_point);
        if (computes && !centres)
            compute(operation->opcode, results, x, y, batch);
        if (result != TG_S64)
            narrow(result, to + first * 4, computes || centres ? results : x, batch);
    }
}

/* The usual stores of an S64. */
static void store_longs(tg_type type, char *to, const int64_t *values, int64_t count)
{
    for (int64_t i = 0; type == TG_BOOL && i < count; i++)
        to[i] = (char)(values[i] != 0);
    for (int64_t i = 0; type == TG_U8 && i < count; i++)
        ((uint8_t *)to)[i] = (uint8_t)tg_clamp(values[i], 0, UINT8_MAX);
    for (int64_t i = 0; type == TG_S32 && i < count; i++)
        ((int32_t *)to)[i] = (int32_t)tg_clamp(values[i], INT32_MIN, INT32_MAX);
    if (type == TG_S64)
        memcpy(to, values, (size_t)count * sizeof *values);
}

void tg_map_scalar_store(const tg_map_operation *operation, char *to, const char *a, const char *b, const char *c,
                         int64_t count)
{
    (void)b, (void)c;
    const tg_type type = operation->coding.type;
    if (operation->type == TG_S64 && !operation->coding.zero_point &&
        (type == TG_BOOL || type == TG_U8 || type == TG_S32 || type == TG_S64)) {
        store_longs(type, to, (const int64_t *)a, count);
        return;
    }
    for (int64_t i = 0; i < count; i++) {
        if (operation->type == TG_F32)
            tg_store_float(&operation->coding, to, i, float_at(a, i));
        else
            tg_store_integer(&operation->coding, to, i, tg_read_integer(operation->type, a, i));
    }
}
