/* A compiled program: a list of launches. */
#ifndef TG_OPENCL_PLAN_H
#define TG_OPENCL_PLAN_H

#include "opencl/device.h"

enum {
    TG_CL_TEAM = 32,         /* the work-items that share a matrix tile */
    TG_CL_ALIGNMENT = 256,   /* of every buffer in an arena */
    TG_CL_MOST_VARIANTS = 6, /* of one launch */
    TG_CL_NO_BUFFER = -1,
};

/* One pointer that a kernel takes, as two arguments: memory and an offset. */
typedef struct tg_cl_operand {
    int32_t buffer; /* the program's, or TG_CL_NO_BUFFER for `memory` */
    cl_mem memory;
    int64_t offset;
    bool written;
} tg_cl_operand;

/* One way to do a launch's work. */
typedef struct tg_cl_variant {
    int32_t kernel; /* its number in the source */
    int32_t group_size;
    int64_t items;
} tg_cl_variant;

typedef struct tg_cl_launch {
    const tg_step *host;                 /* if it is a step on the CPU; it then has nothing else */
    const struct tg_cl_packing *packing; /* if it packs weights, with the device's own kernel */
    const tg_cl_operand *operands;
    tg_cl_variant *variants;
    int32_t operand_count, variant_count, chosen;
} tg_cl_launch;

/* Where kernels/gather.cl notes an index that is out of range. */
typedef struct tg_cl_fault {
    int64_t happened, index, size;
} tg_cl_fault;

/* An input or output that launches use. */
typedef struct tg_cl_slot {
    int32_t buffer;
    bool has_gaps; /* whether it is an output with bytes that are not ours to write */
} tg_cl_slot;

typedef struct tg_cl_executable {
    tg_executable base;
    const tg_program *program;
    tg_cl_launch *launches; /* one for each of base.steps */
    cl_kernel *kernels;     /* NULL for those that no launch has chosen */
    cl_mem *owned;          /* the constants that do not last as long as the model */
    tg_cl_slot *slots;
    size_t kernel_count, owned_count, slot_count;

    /* Slots in host memory pass through a second block of device memory, the dock. */
    int64_t *offsets; /* of each buffer in the arena or the dock */
    int64_t arena_size, dock_size;

    int32_t faults; /* the buffer with a tg_cl_fault for each gather, or TG_CL_NO_BUFFER */
    const char **gather_names;
} tg_cl_executable;

/* The device memory of one session, or of the tuner. */
typedef struct tg_cl_state {
    cl_mem arena, dock;
    int64_t arena_size, dock_size;
} tg_cl_state;

/* What launches work on. */
typedef struct tg_cl_pass {
    tg_cl_device *device;
    const tg_cl_executable *executable;
    const tg_cl_state *state;
    void *const *device_slots; /* as in tg_run */
    cl_command_queue queue;
} tg_cl_pass;

/* Queues one launch. With `seconds`, which needs the timed queue, it also waits and stores the device's time. */
tg_status tg_cl_enqueue(const tg_cl_pass *pass, const tg_cl_launch *launch, double *seconds, tg_error *error);

/* Makes room for a run of an executable, with or without its dock. */
tg_status tg_cl_reserve(const tg_cl_device *device, const tg_cl_executable *executable, bool dock, tg_cl_state *state,
                        tg_error *error);
void tg_cl_clear_state(const tg_cl_device *device, tg_cl_state *state);

/* Gives each buffer its place, and lists the slots. */
tg_status tg_cl_lay_out(tg_cl_executable *executable, tg_region *scratch, tg_error *error);

/* Times the variants of each launch, and chooses the fastest. */
tg_status tg_cl_tune(tg_cl_device *device, tg_cl_executable *executable, tg_error *error);

/* The host memory that a step on the CPU needs for an operand. */
static inline int64_t tg_cl_host_room(const tg_view *operand)
{
    return tg_round_up((int64_t)tg_tensor_bytes(&operand->info), TG_ALIGNMENT);
}

static inline int64_t tg_cl_pointer_room(const tg_step *step)
{
    return tg_round_up((step->input_count + step->output_count) * (int64_t)sizeof(void *), TG_ALIGNMENT);
}

/* The back end's table. */
tg_status tg_cl_compile(const tg_backend *backend, tg_program *program, const tg_compile_options *options,
                        tg_executable **result, tg_error *error);
tg_status tg_cl_run(const tg_backend *backend, const tg_executable *base, const tg_run *run, tg_error *error);
void tg_cl_release_executable(const tg_backend *backend, tg_executable *base);
void tg_cl_release_state(const tg_backend *backend, void *state);
void tg_cl_release_weights(const tg_backend *backend, tg_cache *weights);

#endif
