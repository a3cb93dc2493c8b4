/* The contract between the scheduler and the kernels. A kernel computes any range of rows and channels of its output.
 * The scheduler uses that both to share a step among threads and to run a chain of steps band by band. */
#ifndef TG_CPU_KERNEL_H
#define TG_CPU_KERNEL_H

#include "base/error.h"
#include "prim/backend.h"

/* So many bytes past any tensor in the arena can be read, though they mean nothing. */
enum { TG_ARENA_SLACK = 64 };

/* One piece of a step. Results never depend on how a step is cut. */
typedef struct tg_cpu_call {
    char *const *data; /* element 0 of each operand; in a band, only the rows that it needs are really there */
    tg_span rows;
    tg_span parts;
    void *scratch;       /* this thread's own, on a cache line */
    const tg_stop *stop; /* NULL for a short step */
    tg_error *error;
} tg_cpu_call;

/* A row can take far longer than reading its operands, such as one of a million windows of a million taps each. Such a
 * kernel asks this now and then, and simply returns; the scheduler reports why. */
static inline bool tg_cpu_is_stopped(const tg_cpu_call *call)
{
    return tg_stop_check(call->stop, NULL) != TG_OK;
}

/* How many windows may pass between two such questions. */
static inline int64_t tg_cpu_windows_at_once(int64_t taps)
{
    return (1 << 22) / taps + 1;
}

typedef struct tg_cpu_kernel {
    const char *name;
    tg_status (*run)(const void *state, const tg_cpu_call *call);
    const void *state;
    int64_t rows;        /* the first way to cut the work */
    int64_t parts;       /* the second, usually blocks of channels; 0 means 1 */
    int32_t row_grain;   /* it is fastest on multiples of this many rows; 0 means 1 */
    int32_t row_phase;   /* in each image, those begin this many rows before row 0 */
    size_t scratch_size; /* for each thread */
    double cycles;       /* a rough cost of the whole step, to decide whether threads pay */
} tg_cpu_kernel;

/* What a kernel is prepared from. */
typedef struct tg_cpu_request {
    const tg_program *program; /* the kernel's state goes in its region */
    const tg_step *step;       /* lasts as long as the kernel */
    const tg_compile_options *options;
    tg_cache *weights; /* this program's own, for what derives from constants that are not lasting */

    /* Whether `rows` must count the first two axes of the rank-4 output, N * H, with each row reading only the input
     * rows that its window or its own position calls for. Only conv, depthwise, pool, resize, map and copy are asked,
     * and a reduce whose operands have been reshaped to [N, H, W, R] and [N, H, W, 1].
     */
    bool image_rows;

    /* How far the windows of this step and the steps before it reach down, together. Tiles of rows that are raised by
     * as much end where the next step's tiles need them to, so a chain of them keeps few rows in hand. */
    int32_t row_lag;
} tg_cpu_request;

/* Chooses inner loops, builds tables and packs weights. Activations are F32 or integers: see tg_program_widen. */
typedef tg_status tg_cpu_prepare(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error);

/* Host steps need no vectors, so all targets share this. */
tg_cpu_prepare tg_prepare_host;

/* The kernels as compiled for one instruction set. */
typedef struct tg_cpu_target {
    const char *name;
    tg_type byte_type; /* how its dot product wants 8-bit activations stored */
    bool fast_pairs;   /* whether it multiplies 16-bit integers faster than floats */
    tg_cpu_prepare *prepare[TG_PRIM_COUNT];
} tg_cpu_target;

#endif
