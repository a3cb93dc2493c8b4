/* The map primitive: a short program that runs on each element. Every instruction has one exact result, in IEEE
 * arithmetic or by the formulas in prim/formulas.h, so all back ends agree to the bit. */
#ifndef TG_PRIM_MAP_H
#define TG_PRIM_MAP_H

#include <tegula/tensor.h>

enum { TG_MAP_MAX_INSTRUCTIONS = 32, TG_MAP_MAX_INPUTS = 7 };

/* Values are F32, S32 or S64. Integer arithmetic wraps. Truth is the S32 0 or 1. NaN passes through. */
typedef enum tg_map_opcode {
    /* Input number `a`, less its zero point, converted to the instruction's type. A float input loads as F32. */
    TG_MAP_LOAD,
    /* k[0] or `integer`. */
    TG_MAP_CONSTANT,
    /* To the instruction's type. From F32 it truncates and saturates, and NaN is 0; from S64 to S32 it wraps. */
    TG_MAP_CONVERT,
    /* What a store to the float type `integer`, F16 or BF16, would leave of an F32. */
    TG_MAP_NARROW,

    /* Of a, in any type. */
    TG_MAP_NEGATE,
    TG_MAP_ABS,
    TG_MAP_SIGN,

    /* Of a, in F32. */
    TG_MAP_SCALE, /* a * k[0] */
    TG_MAP_CLAMP, /* to k[0] and k[1] */
    TG_MAP_FLOOR,
    TG_MAP_CEIL,
    TG_MAP_ROUND, /* half to even */
    TG_MAP_SQRT,
    TG_MAP_EXP,
    TG_MAP_LOG,
    TG_MAP_SIN,
    TG_MAP_COS,
    TG_MAP_TANH,
    TG_MAP_ERF,
    TG_MAP_LOGISTIC,
    TG_MAP_ELU, /* a < 0 ? k[0] * (exp(a) - 1) : a */
    TG_MAP_GELU_BY_TANH,
    TG_MAP_GELU,         /* by erf */
    TG_MAP_HARD_SIGMOID, /* fma(a, k[0], k[1]) clamped to 0 and 1 */
    TG_MAP_HARD_SWISH,   /* a * hard_sigmoid(a) with 1/6 and 1/2 */

    /* Of a and b, in any type. An integer divided by zero gives 0, and so does its remainder. */
    TG_MAP_ADD,
    TG_MAP_SUBTRACT,
    TG_MAP_MULTIPLY,
    TG_MAP_DIVIDE, /* integers truncate */
    TG_MAP_FLOOR_DIVIDE,
    TG_MAP_REMAINDER, /* has the sign of a */
    TG_MAP_MODULO,    /* has the sign of b */
    TG_MAP_POWER,
    TG_MAP_MIN,
    TG_MAP_MAX,

    /* Of a and b, in F32. */
    TG_MAP_WEIGHTED_SUM, /* fma(a, k[0], b * k[1]) */
    TG_MAP_PRELU,        /* a < 0 ? a * b : a */
    TG_MAP_ATAN2,
    TG_MAP_HYPOT,

    /* Of a and b, in an integer type. */
    TG_MAP_AND,
    TG_MAP_OR,
    TG_MAP_XOR,
    TG_MAP_SHIFT_LEFT,  /* a count past the width shifts everything out */
    TG_MAP_SHIFT_RIGHT, /* arithmetic; likewise */

    /* Truth about a and b, which share a type. */
    TG_MAP_EQUAL,
    TG_MAP_NOT_EQUAL,
    TG_MAP_LESS,
    TG_MAP_LESS_EQUAL,

    /* Of a, b and c. */
    TG_MAP_FMA,    /* a * b + c in F32, rounded once */
    TG_MAP_SELECT, /* a ? b : c, for an S32 a */
} tg_map_opcode;

typedef struct tg_map_instruction {
    tg_map_opcode opcode;
    tg_type type;    /* of its result */
    int32_t a, b, c; /* earlier instructions */
    float k[2];
    int64_t integer;
} tg_map_instruction;

/* The last instruction's value is stored. An F32 may go to any type but BOOL, and an integer to an integer type or,
 * as whether it is nonzero, to BOOL. */
typedef struct tg_map {
    const tg_map_instruction *instructions;
    int32_t count;
} tg_map;

/* How many of a, b and c name earlier instructions. */
static inline int32_t tg_map_arity(tg_map_opcode opcode)
{
    return (opcode >= TG_MAP_CONVERT) + (opcode >= TG_MAP_ADD) + (opcode >= TG_MAP_FMA);
}

/* Replaces each argument i with new_index[i]. */
static inline void tg_map_renumber(tg_map_instruction *instruction, const int32_t *new_index)
{
    int32_t *arguments[] = {&instruction->a, &instruction->b, &instruction->c};
    for (int32_t i = 0; i < tg_map_arity(instruction->opcode); i++)
        *arguments[i] = new_index[*arguments[i]];
}

#endif
