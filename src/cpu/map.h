/* A map on the CPU is a list of operations, each a loop over a block of elements that stays in the L1 cache. */
#ifndef TG_CPU_MAP_H
#define TG_CPU_MAP_H

#include "cpu/mover.h"
#include "cpu/nest.h"

/* Beyond tg_map_opcode. */
enum {
    TG_MAP_GATE = TG_MAP_SELECT + 1, /* a * logistic(b) */
    TG_MAP_ADD_PRODUCT,              /* a + b * c, rounded twice */

    /* Whole programs from bytes to bytes. Their arguments are stored bytes. */
    TG_MAP_BYTE_CLAMP, /* these three change nothing but the sign bit and the bounds */
    TG_MAP_BYTE_MIN,
    TG_MAP_BYTE_MAX,
    TG_MAP_BYTE_SUM,     /* TG_MAP_WEIGHTED_SUM */
    TG_MAP_BYTE_PRODUCT, /* a * b * k[0] */
    TG_MAP_FUNCTION_COUNT,
};

/* An operation's arguments and result are *slots*: first the operands' current blocks, then registers in scratch. */
typedef struct tg_map_operation {
    tg_map_function *function;
    const tg_mover *mover; /* in place of `function`, to or from an operand that is not contiguous */
    uint8_t to, a, b, c;

    int32_t opcode;
    tg_type type;     /* of the arguments */
    tg_bounds bounds; /* on the result of a float sum, difference, product, quotient, FMA or clamp */
    float k[2];
    union {
        int64_t integer;
        tg_byte_codings bytes;
        struct {
            const tg_cpu_unit *unit;
            const uint8_t *table;
        };
        struct {
            tg_row_function *convert;
            tg_coding coding;
        };
    };
} tg_map_operation;

/* How often an operation has to run. */
typedef enum tg_map_level { TG_EACH_CALL, TG_EACH_LINE, TG_EACH_BLOCK, TG_MAP_LEVELS } tg_map_level;

enum {
    TG_MAP_MAX_OPERATIONS = TG_MAP_MAX_INSTRUCTIONS + TG_NEST_MAX_OPERANDS + 1,
    TG_MAP_MAX_SLOTS = TG_NEST_MAX_OPERANDS + TG_MAP_MAX_OPERATIONS,
};

/* One step along the nest's last axis covers `width` elements, so that a block can span a short inner axis. */
typedef struct tg_map_plan {
    const tg_cpu_unit *unit;
    tg_nest nest;
    int64_t width, block; /* the latter in steps */
    /* For an operand that operations use where it lies, the size of its elements; 0 for one that is moved. */
    uint8_t direct_size[TG_NEST_MAX_OPERANDS];

    const tg_map_operation *operations;
    int32_t level_end[TG_MAP_LEVELS];
    int32_t register_count;
    int64_t register_bytes;
} tg_map_plan;

tg_status tg_map_plan_run(const void *plan, const tg_cpu_call *call);
size_t tg_map_plan_scratch(const tg_map_plan *plan);

/* If a map's output is 8-bit and depends on one 8-bit input alone, sets `table` to one in the program's region, in
 * which vb_look_up finds the stored output for each stored input byte. Otherwise sets it to NULL. */
tg_status tg_map_table(const tg_cpu_unit *unit, const tg_program *program, const tg_step *step, const uint8_t **table,
                       tg_error *error);

/* Whatever has no vector loop: S64, integer division and the like. TG_MAP_LOAD reads the operation's `coding` as its
 * `type`, and TG_MAP_CONVERT goes to the type in `integer`. */
tg_map_function tg_map_scalar, tg_map_scalar_store;

#endif
