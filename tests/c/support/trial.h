/* One case in a test of primitives: a small program, its data, and the results that a reference loop expects.
 *
 *     trial *t = trial_begin(seed);
 *     tg_view x = trial_tensor(t, TG_BUFFER_INPUT, info, PADDED), y = trial_tensor(t, TG_BUFFER_OUTPUT, info, DENSE);
 *     TRIAL_STEP(t, ((tg_step){.primitive = TG_PRIM_COPY}), x, y);
 *     for (int64_t i = 0; i < count; i++)
 *         trial_expect(t, &y, i, trial_get(t, &x, i), 0);
 *     trial_finish(t);
 *
 * Elements are named by their row-major index in a view's shape, and values are centred. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "prim/program.h"
#include "support/check.h"
#include "support/elements.h"
#include "support/random.h"

enum { TRIAL_MAX_BUFFERS = 48, TRIAL_MAX_STEPS = 24, TRIAL_MARKER = 0xa5 };

/* How a tensor may lie in its buffer; these combine. Each axis makes its own random choice. */
enum {
    DENSE = 0,
    PADDED = 1,   /* gaps between rows; the last axis keeps stride 1 */
    SPREAD = 2,   /* gaps between the elements of the last axis */
    PERMUTED = 4, /* the axes in any order */
    REVERSED = 8,
    SCATTERED = PADDED | SPREAD | PERMUTED | REVERSED,
};

typedef struct trial {
    random_state random;
    bool optimize, fast_math; /* passed to the back end; both start as false */
    bool cpu_only;            /* leaves other devices out */
    bool float_sums;          /* whether even integer outputs rest on float sums, and so may differ between back ends */
    const char *kernel;       /* if set, some step on the CPU must have this kernel */
    uint32_t *checksum;       /* if set, the outputs are folded into it, and must be the same on all back ends */

    uint64_t seed;
    tg_region region; /* for anything that should last as long as the trial */
    size_t step_count, buffer_count;
    tg_step steps[TRIAL_MAX_STEPS];
    tg_buffer buffers[TRIAL_MAX_BUFFERS];
    char *data[TRIAL_MAX_BUFFERS];        /* what each buffer holds, or for an output should come to hold */
    float *tolerances[TRIAL_MAX_BUFFERS]; /* for each element of an output; negative where the very bytes must match */
} trial;

/* The seed is printed if the trial fails. */
trial *trial_begin(uint64_t seed);

/* Runs the program on every back end of support/subjects.h, with 1, 2 and 5 threads, and frees the trial. It asserts
 * that the back end asked for did the work, that the outputs are as expected and independent of the thread count,
 * that integer outputs are the same on all back ends, and that the marker survives in every gap. Buffers lie against
 * no-access pages. */
void trial_finish(trial *t);

/* Instead asserts that every run fails with these words. */
void trial_finish_refused(trial *t, tg_status status, const char *words);

#define SHAPE(...) (int32_t) TG_COUNT(((int64_t[]){__VA_ARGS__})), ((int64_t[]){__VA_ARGS__})

/* A description, such as trial_info(t, TG_U8, SHAPE(2, 3)). An 8-bit or 16-bit integer type gets a random scale, and a
 * zero point that is often at an end of its range. */
tg_tensor_info trial_info(trial *t, tg_type type, int32_t rank, const int64_t *shape);

/* A tensor in a new buffer. Inputs and constants are filled at random: floats from -4 to 4, and integers over their
 * whole range, with its ends often. A reference may keep the values of an arena tensor in it with trial_set. */
tg_view trial_tensor(trial *t, tg_buffer_kind kind, tg_tensor_info info, int layout);

/* Fills a tensor again, with centred values between two bounds. */
void trial_fill(trial *t, const tg_view *view, double low, double high);
/* Puts NaN, infinities, zeros and other extreme floats into about one element in `count`. */
void trial_sprinkle(trial *t, const tg_view *view, int64_t count);

/* Appends a step whose last operand is its output. Bounds of all zeros become TG_UNBOUNDED. */
void trial_step(trial *t, tg_step step, const tg_view *operands, int32_t count);
#define TRIAL_STEP(t, step, ...) \
    trial_step(t, step, (tg_view[]){__VA_ARGS__}, (int32_t)TG_COUNT(((tg_view[]){__VA_ARGS__})))

void *trial_element(const trial *t, const tg_view *view, int64_t index);
double trial_get(const trial *t, const tg_view *view, int64_t index);
int64_t trial_get_integer(const trial *t, const tg_view *view, int64_t index);
/* Rounds and saturates as a step's store does. */
void trial_set(trial *t, const tg_view *view, int64_t index, double value);

/* Expects what trial_set would store, give or take `tolerance`, which for an integer type counts steps. */
void trial_expect(trial *t, const tg_view *view, int64_t index, double value, double tolerance);
void trial_expect_integer(trial *t, const tg_view *view, int64_t index, int64_t value);
/* Expects the very bytes of `element`. */
void trial_expect_bytes(trial *t, const tg_view *view, int64_t index, const void *element);

#endif
