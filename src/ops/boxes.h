/* What the operators on boxes share: overlaps, best-first order, suppression, and their host steps. */
#ifndef TG_OPS_BOXES_H
#define TG_OPS_BOXES_H

#include <float.h>

#include <string.h>

#include "ops/movement.h"

/* The least float above a threshold. Runs flush denormals, so above 0 that is the least normal one. */
static inline float tg_just_above(float threshold)
{
    return threshold == 0 ? FLT_MIN : nextafterf(threshold, INFINITY);
}

/* Two corners. Overlaps are the same whichever coordinate comes first. */
typedef struct tg_box {
    float low[2], high[2];
} tg_box;

/* The intersection over the union; 0 if either box has no area. */
float tg_box_overlap(const tg_box *a, const tg_box *b);

/* A score and an index in one number, so that a larger one has a higher score, or else a lower index. */
typedef uint64_t tg_candidate;

static inline tg_candidate tg_candidate_of(float score, int64_t index)
{
    uint32_t bits = 0;
    score += 0.0F; /* makes -0 equal to 0 */
    memcpy(&bits, &score, sizeof bits);
    return (uint64_t)(bits >> 31 ? ~bits : bits | 1U << 31) << 32 | (uint32_t)~index;
}

static inline float tg_candidate_score(tg_candidate candidate)
{
    const uint32_t ordered = (uint32_t)(candidate >> 32), bits = ordered >> 31 ? ordered ^ 1U << 31 : ~ordered;
    float score = 0;
    memcpy(&score, &bits, sizeof score);
    return score;
}

static inline int32_t tg_candidate_index(tg_candidate candidate)
{
    return (int32_t) ~(uint32_t)candidate;
}

/* Candidates, best first. Most are never looked at, so they form a heap and are not sorted. Append to `items`, and then
 * call tg_queue_order. */
typedef struct tg_queue {
    tg_candidate *items;
    int64_t count;
} tg_queue;

void tg_queue_order(tg_queue *queue);
tg_candidate tg_queue_pop(tg_queue *queue);
/* Puts a candidate in the place of the best. */
void tg_queue_replace(tg_queue *queue, tg_candidate candidate);

/* Greedy non-max suppression. */
typedef struct tg_suppressor {
    const tg_box *boxes;  /* by a candidate's index */
    int64_t limit;        /* on the number chosen */
    float fatal_overlap;  /* this much or more drops a box */
    float linear_overlap; /* this much or more multiplies its score by 1 - overlap */
    float gaussian;       /* any overlap multiplies it by exp(gaussian * overlap^2) */
    float least_score;    /* a box that falls below this is dropped */
    int32_t *compared;    /* scratch, with an entry for each index */
    const tg_stop *stop;
} tg_suppressor;

/* Chooses from a queue, which need not be in order yet. Returns the number in `chosen`, best first. */
int64_t tg_suppress(const tg_suppressor *suppressor, tg_queue queue, tg_candidate *chosen);

/* Checks that an input holds real values in the given shape. TG_ANY_SIZE leaves an axis free. */
tg_status tg_check_reals(const tg_tensor_info *info, int32_t rank, const int64_t *shape, const char *what,
                         tg_error *error);
/* Checks a list of `count` batch indices. */
tg_status tg_check_images(const tg_tensor_info *info, int64_t count, tg_error *error);
/* Checks one of them when it is read. */
tg_status tg_check_image(int64_t image, int64_t count, tg_error *error);
/* Candidates are numbered in 32 bits. */
tg_status tg_check_candidates(int64_t count, tg_error *error);

/* An output of real values, in the type and quantization declared for it or else in those of `like`. */
tg_status tg_describe_reals(const tg_tensor_info *like, int32_t rank, const int64_t *shape, tg_tensor_info *output,
                            tg_error *error);
/* An output of indices, in S32 unless it is declared as S64. */
tg_status tg_describe_box_indices(int32_t rank, const int64_t *shape, tg_tensor_info *output, tg_error *error);

/* As tg_build_host_step, for a function that sees S32 where a tensor is a plain integer, and F32 elsewhere. */
void tg_build_box_step(tg_builder *builder, tg_host_step host, size_t params_size, const tg_view *inputs,
                       int32_t input_count, tg_view *outputs, int32_t output_count);

/* Zeroes a host step's outputs, whose padding it then need not write. */
void tg_clear_outputs(const tg_host_call *call);

#endif
