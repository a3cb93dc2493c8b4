#include "support/map_reference.h"

/* One of the two counts, by the instruction's type. */
typedef struct value {
    float real;
    int64_t whole;
} value;

static float clamp(float x, float low, float high)
{
    return x < low ? low : x > high ? high : x;
}

static float narrow(tg_type type, float x)
{
    uint16_t half;
    set_element_value(type, &half, x, 0);
    return (float)element_value(type, &half);
}

static float real_result(const tg_map_instruction *in, float a, float b, float c)
{
    switch (in->opcode) {
    case TG_MAP_NARROW: return narrow((tg_type)in->integer, a);
    case TG_MAP_NEGATE: return -a;
    case TG_MAP_ABS: return fabsf(a);
    case TG_MAP_SIGN: return a > 0 ? 1 : a < 0 ? -1 : a;
    case TG_MAP_SCALE: return a * in->k[0];
    case TG_MAP_CLAMP: return clamp(a, in->k[0], in->k[1]);
    case TG_MAP_FLOOR: return floorf(a);
    case TG_MAP_CEIL: return ceilf(a);
    case TG_MAP_ROUND: return rintf(a);
    case TG_MAP_SQRT: return sqrtf(a);
    case TG_MAP_HARD_SIGMOID: return clamp(fmaf(a, in->k[0], in->k[1]), 0, 1);
    case TG_MAP_HARD_SWISH: return a * clamp(fmaf(a, 1.0F / 6, 0.5F), 0, 1);
    case TG_MAP_ADD: return a + b;
    case TG_MAP_SUBTRACT: return a - b;
    case TG_MAP_MULTIPLY: return a * b;
    case TG_MAP_DIVIDE: return a / b;
    case TG_MAP_FLOOR_DIVIDE: return floorf(a / b);
    case TG_MAP_REMAINDER: return fmodf(a, b);
    case TG_MAP_MODULO: return fmodf(a, b) != 0 && (a < 0) != (b < 0) ? fmodf(a, b) + b : fmodf(a, b);
    case TG_MAP_MIN: return isnan(a) || a < b ? a : b;
    case TG_MAP_MAX: return isnan(a) || a > b ? a : b;
    case TG_MAP_WEIGHTED_SUM: return fmaf(a, in->k[0], b * in->k[1]);
    case TG_MAP_PRELU: return a < 0 ? a * b : a;
    case TG_MAP_FMA: return fmaf(a, b, c);
    default: fail_msg("opcode %d has no exact reference", (int)in->opcode); return 0;
    }
}

static uint64_t whole_power(int64_t base, int64_t exponent)
{
    if (exponent < 0)
        return base == 1 || base == -1 ? whole_power(base, exponent & 1) : 0;
    const uint64_t root = exponent ? whole_power(base, exponent / 2) : 1;
    return root * root * (exponent % 2 ? (uint64_t)base : 1);
}

static uint64_t whole_division(tg_map_opcode opcode, int64_t a, int64_t b)
{
    if (b == 0)
        return 0;
    uint64_t quotient = b == -1 ? 0 - (uint64_t)a : (uint64_t)(a / b);
    if ((opcode == TG_MAP_FLOOR_DIVIDE || opcode == TG_MAP_MODULO) && quotient * (uint64_t)b != (uint64_t)a)
        quotient -= (a < 0) != (b < 0);
    return opcode <= TG_MAP_FLOOR_DIVIDE ? quotient : (uint64_t)a - quotient * (uint64_t)b;
}

static uint64_t whole_result(const tg_map_instruction *in, int64_t a, int64_t b)
{
    const uint64_t x = (uint64_t)a, y = (uint64_t)b, width = in->type == TG_S32 ? 32 : 64;
    switch (in->opcode) {
    case TG_MAP_NEGATE: return 0 - x;
    case TG_MAP_ABS: return a < 0 ? 0 - x : x;
    case TG_MAP_SIGN: return a < 0 ? UINT64_MAX : a > 0;
    case TG_MAP_ADD: return x + y;
    case TG_MAP_SUBTRACT: return x - y;
    case TG_MAP_MULTIPLY: return x * y;
    case TG_MAP_POWER: return whole_power(a, b);
    case TG_MAP_MIN: return a < b ? x : y;
    case TG_MAP_MAX: return a > b ? x : y;
    case TG_MAP_AND: return x & y;
    case TG_MAP_OR: return x | y;
    case TG_MAP_XOR: return x ^ y;
    case TG_MAP_SHIFT_LEFT: return y < width ? x << y : 0;
    case TG_MAP_SHIFT_RIGHT: return (uint64_t)(y < width ? a >> y : -(a < 0));
    default: return whole_division(in->opcode, a, b);
    }
}

static value from_whole(tg_type type, uint64_t bits)
{
    return (value){(float)(int64_t)bits, type == TG_S32 ? (int32_t)(uint32_t)bits : (int64_t)bits};
}

static value from_real(tg_type type, float real)
{
    int64_t element = 0;
    if (type != TG_F32)
        set_element_value(type, &element, truncf(real), 0);
    return (value){real, element_integer(type, &element)};
}

static bool truth(tg_map_opcode opcode, bool less, bool equal)
{
    return opcode == TG_MAP_EQUAL       ? equal
           : opcode == TG_MAP_NOT_EQUAL ? !equal
                                        : less || (opcode != TG_MAP_LESS && equal);
}

static value evaluate(const trial *t, const tg_step *step, const tg_map_instruction *in, const value *values,
                      int64_t index)
{
    if (in->opcode == TG_MAP_CONSTANT)
        return (value){in->k[0], in->integer};
    if (in->opcode == TG_MAP_LOAD) {
        const tg_view *input = &step->operands[in->a];
        return is_float(input->info.type) ? (value){(float)trial_get(t, input, index), 0}
                                          : from_whole(in->type, (uint64_t)trial_get_integer(t, input, index));
    }
    const value a = values[in->a], b = values[in->b], c = values[in->c];
    const bool of_reals = step->map.instructions[in->a].type == TG_F32;
    if (in->opcode == TG_MAP_CONVERT)
        return of_reals ? from_real(in->type, a.real) : from_whole(in->type, (uint64_t)a.whole);
    if (in->opcode == TG_MAP_SELECT)
        return a.whole ? b : c;
    if (in->opcode >= TG_MAP_EQUAL && in->opcode <= TG_MAP_LESS_EQUAL)
        return (value){0, of_reals ? truth(in->opcode, a.real < b.real, a.real == b.real)
                                   : truth(in->opcode, a.whole < b.whole, a.whole == b.whole)};
    return of_reals ? (value){real_result(in, a.real, b.real, c.real), 0}
                    : from_whole(in->type, whole_result(in, a.whole, b.whole));
}

/* False if a subnormal float comes up. */
static bool expect_element(trial *t, const tg_step *step, int64_t index)
{
    const tg_view *output = &step->operands[step->input_count];
    const int32_t last = step->map.count - 1;
    value values[TG_MAP_MAX_INSTRUCTIONS] = {{0}};
    for (int32_t i = 0; i <= last; i++) {
        const tg_map_instruction *in = &step->map.instructions[i];
        values[i] = evaluate(t, step, in, values, index);
        const float hidden = in->opcode == TG_MAP_FLOOR_DIVIDE ? values[in->a].real / values[in->b].real : 0;
        if (fpclassify(values[i].real) == FP_SUBNORMAL || fpclassify(hidden) == FP_SUBNORMAL)
            return false;
    }
    if (step->map.instructions[last].type == TG_F32)
        trial_expect(t, output, index, clamp(values[last].real, step->bounds.min, step->bounds.max), 0);
    else
        trial_expect_integer(t, output, index,
                             output->info.type == TG_BOOL ? values[last].whole != 0 : values[last].whole);
    return true;
}

void expect_map(trial *t, const tg_step *step)
{
    for (bool changed = true; changed;) {
        changed = false;
        for (int64_t index = tg_tensor_elements(&step->operands[step->input_count].info) - 1; index >= 0; index--) {
            if (expect_element(t, step, index))
                continue;
            for (int32_t i = 0; i < step->input_count; i++)
                trial_set(t, &step->operands[i], index, random_real(&t->random, 1, 3));
            changed = true;
        }
    }
}
