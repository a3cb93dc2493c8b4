/* A compiled program on the CPU.
 *
 * It is a list of stages. A stage is one kernel, or a chain of them that runs band by band. Its work is cut into
 * lanes, which threads take up; a stage begins when all lanes of the one before it have ended. */
#ifndef TG_CPU_SCHEDULE_H
#define TG_CPU_SCHEDULE_H

#include <stdatomic.h>

#include "cpu/kernel.h"

typedef struct tg_cpu_device {
    tg_backend backend;
    const tg_cpu_target *target;
} tg_cpu_device;

typedef enum tg_cpu_place {
    TG_CPU_CONSTANT, /* also an absent operand */
    TG_CPU_ARENA,
    TG_CPU_SLOT,
    TG_CPU_WINDOW,
} tg_cpu_place;

/* Where a run finds element 0 of an operand. */
typedef struct tg_cpu_address {
    tg_cpu_place place;
    int32_t index; /* of the slot or the window */
    union {
        int64_t offset;
        const char *constant;
    };
} tg_cpu_address;

/* A step with its kernel. */
typedef struct tg_cpu_node {
    tg_cpu_kernel kernel;
    const tg_step *step;
    tg_cpu_address *operands;
    int64_t band_rows; /* in a chain, the most rows for one call */
} tg_cpu_node;

enum { TG_CPU_LONGEST_CHAIN = 48 };

/* A tensor inside a chain. Only a few rows exist at a time, in a lane's scratch memory. */
typedef struct tg_cpu_window {
    int64_t row_size, height; /* in bytes, and in rows of one image */
    int64_t capacity;         /* in rows */
    int64_t offset;
    uint64_t writers, readers; /* a bit for each node of the chain */
} tg_cpu_window;

typedef struct tg_cpu_stage {
    tg_cpu_node *nodes;
    tg_cpu_window *windows;
    int32_t node_count, window_count;
    int32_t turns;                 /* if not 0, the nodes are no chain but siblings */
    int32_t row_lanes, part_lanes; /* the last node's work is a grid of these */
} tg_cpu_stage;

/* How threads hand out and finish one lane of each stage. Each counter has the stages so far, and a cache line pair
 * of its own: others poll `done` all the time, but look at `claimed` only when a lane is late. */
typedef struct tg_cpu_lane_state {
    atomic_uint claimed;
    char gap[2 * TG_ALIGNMENT - sizeof(atomic_uint)];
    atomic_uint done;
    char end[2 * TG_ALIGNMENT - sizeof(atomic_uint)];
} tg_cpu_lane_state;

/* The arena holds the lanes' states, each lane's own memory, and then the tensors. A lane's memory has the pointers
 * to a call's operands, the kernel's scratch and the windows. */
typedef struct tg_cpu_executable {
    tg_executable executable;
    tg_cpu_node *nodes;
    tg_cpu_stage *stages;
    uint32_t stage_count;
    int32_t lanes;
    int64_t lane_offset, lane_size, scratch_offset;
} tg_cpu_executable;

/* One lane of one stage in one run. */
typedef struct tg_cpu_task {
    const tg_cpu_executable *executable;
    const tg_run *run;
    char *memory;
    bool timed;
    tg_error *error;
} tg_cpu_task;

tg_status tg_cpu_compile(const tg_backend *backend, tg_program *program, const tg_compile_options *options,
                         tg_executable **executable, tg_error *error);
tg_status tg_cpu_run(const tg_backend *backend, const tg_executable *executable, const tg_run *run, tg_error *error);

/* Runs a piece of a node. `windows` has, for each window, where row 0 of its tensor would be. */
tg_status tg_cpu_call_node(const tg_cpu_task *task, const tg_cpu_node *node, tg_span rows, tg_span parts,
                           const uintptr_t *windows);

/* One of `shares` nearly equal shares of `count` things, cut at multiples of `grain`. */
static inline tg_span tg_cpu_share(int64_t count, int64_t grain, int32_t shares, int32_t index)
{
    if (shares == 1)
        return (tg_span){0, count};
    const int64_t grains = tg_divide_up(count, grain);
    return (tg_span){tg_min(grains * index / shares * grain, count),
                     tg_min(grains * (index + 1) / shares * grain, count)};
}

static inline tg_span tg_cpu_lane_rows(const tg_cpu_stage *stage, int32_t row_lane)
{
    const tg_cpu_kernel *last = &stage->nodes[stage->node_count - 1].kernel;
    return tg_cpu_share(last->rows, last->row_grain, stage->row_lanes, row_lane);
}

#endif
