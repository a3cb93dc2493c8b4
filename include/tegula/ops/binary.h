/* Elementwise operators of two tensors, which broadcast by NumPy's rule. Float and quantized tensors count by their
 * real values, and may be mixed. Plain integers share one type, and wrap; dividing one by zero gives 0. An output that
 * is left empty takes the first input's type and quantization. */
#ifndef TEGULA_OPS_BINARY_H
#define TEGULA_OPS_BINARY_H

#include <tegula/ops/common.h>

/* All zeros gives the defaults. */
typedef struct tg_binary_params {
    tg_activation activation;
    bool saturate; /* plain integers of up to 32 bits stop at their limits, rather than wrap */
} tg_binary_params;

/* a + b. */
static inline tg_op tg_add(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_ADD, params, sizeof *params);
}

/* a - b. */
static inline tg_op tg_subtract(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_SUBTRACT, params, sizeof *params);
}

/* a * b. */
static inline tg_op tg_multiply(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_MULTIPLY, params, sizeof *params);
}

/* a / b. Plain integers truncate. */
static inline tg_op tg_divide(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_DIVIDE, params, sizeof *params);
}

/* floor(a / b). */
static inline tg_op tg_floor_divide(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_FLOOR_DIVIDE, params, sizeof *params);
}

/* What a truncating division leaves: it has the sign of a. */
static inline tg_op tg_remainder(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_REMAINDER, params, sizeof *params);
}

/* What a flooring division leaves: it has the sign of b. */
static inline tg_op tg_modulo(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_MODULO, params, sizeof *params);
}

/* a to the power b. The two may have any types. */
static inline tg_op tg_power(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_POWER, params, sizeof *params);
}

/* The smaller of a and b. */
static inline tg_op tg_minimum(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_MINIMUM, params, sizeof *params);
}

/* The larger of a and b. */
static inline tg_op tg_maximum(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_MAXIMUM, params, sizeof *params);
}

/* (a - b) squared. */
static inline tg_op tg_squared_difference(const tg_binary_params *params)
{
    return tg_op_of(TG_OP_SQUARED_DIFFERENCE, params, sizeof *params);
}

/* a == b, as booleans. Also of booleans. */
static inline tg_op tg_equal(void)
{
    return tg_op_of(TG_OP_EQUAL, NULL, 0);
}

/* a != b, as booleans. Also of booleans. */
static inline tg_op tg_not_equal(void)
{
    return tg_op_of(TG_OP_NOT_EQUAL, NULL, 0);
}

/* a < b, as booleans. */
static inline tg_op tg_less(void)
{
    return tg_op_of(TG_OP_LESS, NULL, 0);
}

/* a <= b, as booleans. */
static inline tg_op tg_less_equal(void)
{
    return tg_op_of(TG_OP_LESS_EQUAL, NULL, 0);
}

/* a > b, as booleans. */
static inline tg_op tg_greater(void)
{
    return tg_op_of(TG_OP_GREATER, NULL, 0);
}

/* a >= b, as booleans. */
static inline tg_op tg_greater_equal(void)
{
    return tg_op_of(TG_OP_GREATER_EQUAL, NULL, 0);
}

/* Whether both booleans are true. */
static inline tg_op tg_logical_and(void)
{
    return tg_op_of(TG_OP_LOGICAL_AND, NULL, 0);
}

/* Whether either boolean is true. */
static inline tg_op tg_logical_or(void)
{
    return tg_op_of(TG_OP_LOGICAL_OR, NULL, 0);
}

/* Whether exactly one boolean is true. */
static inline tg_op tg_logical_xor(void)
{
    return tg_op_of(TG_OP_LOGICAL_XOR, NULL, 0);
}

/* a & b, of plain integers. */
static inline tg_op tg_bitwise_and(void)
{
    return tg_op_of(TG_OP_BITWISE_AND, NULL, 0);
}

/* a | b, of plain integers. */
static inline tg_op tg_bitwise_or(void)
{
    return tg_op_of(TG_OP_BITWISE_OR, NULL, 0);
}

/* a ^ b, of plain integers. */
static inline tg_op tg_bitwise_xor(void)
{
    return tg_op_of(TG_OP_BITWISE_XOR, NULL, 0);
}

/* a << b, of plain integers. A count past the width shifts everything out. */
static inline tg_op tg_shift_left(void)
{
    return tg_op_of(TG_OP_SHIFT_LEFT, NULL, 0);
}

/* a >> b, of plain integers; a signed one keeps its sign. */
static inline tg_op tg_shift_right(void)
{
    return tg_op_of(TG_OP_SHIFT_RIGHT, NULL, 0);
}

/* condition ? a : b. Inputs: a boolean condition, a and b; all three broadcast. The output follows a. */
static inline tg_op tg_select(void)
{
    return tg_op_of(TG_OP_SELECT, NULL, 0);
}

#endif
