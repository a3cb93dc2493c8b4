/* A mover copies a small strided region again and again along one axis, by the best inner loop for its shape. It is
 * the heart of the copy primitive, and also lines up awkward operands for other kernels. */
#ifndef TG_CPU_MOVER_H
#define TG_CPU_MOVER_H

#include "cpu/unit.h"

enum { TG_MOVER_MAX_ACROSS = 3 };

typedef struct tg_move_axis {
    int64_t size;
    int64_t to, from; /* strides in bytes */
} tg_move_axis;

typedef enum tg_move_method {
    TG_MOVE_CELLS,     /* one cell at a time, which is best for long cells and for fills */
    TG_MOVE_TRANSPOSE, /* by square tiles: of two axes, each is contiguous on one side */
    TG_MOVE_SHUFFLE,   /* by a table */
} tg_move_method;

/* One of the loads that make up a stored vector. */
typedef struct tg_shuffle_source {
    uint8_t index[TG_WIDEST_VECTOR];       /* where in its window each byte is found, or 128 */
    int32_t offset[TG_WIDEST_VECTOR / 16]; /* of each window */
    uint64_t mask;                         /* the bytes that it supplies */
    uint64_t stored;                       /* in a vector's first source: the bytes to store */
    int32_t to;                            /* likewise: where */
    char padding[28];                      /* keeps `index` on a cache line */
} tg_shuffle_source;

/* Interleaving, de-interleaving, reversing and spreading out short cells all repeat one pattern of bytes. This is the
 * pattern for a *tile* of `period` steps along: each stored vector is picked together from a few loaded ones. */
typedef struct tg_shuffle {
    int64_t period;
    int32_t vector_count, sources_per_vector;
    bool has_gaps; /* in some stored vector */
    const tg_shuffle_source *sources;
} tg_shuffle;

typedef struct tg_mover {
    int64_t cell;       /* bytes that are contiguous on both sides */
    tg_move_axis along; /* each call gives its own count, for which `size` is typical */
    int32_t across_count;
    tg_move_axis across[TG_MOVER_MAX_ACROSS];

    /* Whether each step along lies in a *record* of `along.to` bytes, which begins `lead` before it. A record's other
     * bytes may be read, and stored again as they were. */
    bool owns_records;
    int32_t lead;

    tg_move_method method;
    tg_shuffle shuffle;
} tg_mover;

/* Chooses the method, once the members before it are set. It will be called for about `total` steps along. */
tg_status tg_mover_plan(tg_mover *mover, const tg_cpu_unit *unit, int64_t total, tg_region *region, tg_error *error);

/* The bytes in one step along. */
int64_t tg_mover_step_bytes(const tg_mover *mover);

#endif
