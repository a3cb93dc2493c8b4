#include "ops/boxes.h"

#include "prim/scalar.h"

static float area(const tg_box *box)
{
    return (box->high[0] - box->low[0]) * (box->high[1] - box->low[1]);
}

float tg_box_overlap(const tg_box *a, const tg_box *b)
{
    float shared = 1;
    for (int i = 0; i < 2; i++) {
        const float side =
            (a->high[i] < b->high[i] ? a->high[i] : b->high[i]) - (a->low[i] > b->low[i] ? a->low[i] : b->low[i]);
        shared *= side > 0 ? side : 0;
    }
    return shared > 0 ? shared / (area(a) + area(b) - shared) : 0;
}

static void sink(tg_queue *queue, int64_t place, tg_candidate candidate)
{
    tg_candidate *items = queue->items;
    for (int64_t child = 2 * place + 1; child < queue->count; place = child, child = 2 * child + 1) {
        child += child + 1 < queue->count && items[child + 1] > items[child];
        if (items[child] <= candidate)
            break;
        items[place] = items[child];
    }
    items[place] = candidate;
}

void tg_queue_order(tg_queue *queue)
{
    for (int64_t place = queue->count / 2 - 1; place >= 0; place--)
        sink(queue, place, queue->items[place]);
}

tg_candidate tg_queue_pop(tg_queue *queue)
{
    const tg_candidate best = queue->items[0];
    sink(queue, 0, queue->items[--queue->count]);
    return best;
}

void tg_queue_replace(tg_queue *queue, tg_candidate candidate)
{
    sink(queue, 0, candidate);
}

enum { LANES = 4 };
typedef float lanes __attribute__((vector_size(LANES * sizeof(float))));
typedef int32_t lane_mask __attribute__((vector_size(sizeof(lanes))));

static lanes choose(lane_mask mask, lanes a, lanes b)
{
    return (lanes)((mask & (lane_mask)a) | (~mask & (lane_mask)b));
}

/* Whether tg_box_overlap of a box with any of LANES others reaches `least`, which is positive. */
static bool overlaps_any(const tg_box *boxes, const tg_box *box, const tg_candidate *others, float least)
{
    const tg_box *a = &boxes[tg_candidate_index(others[0])], *b = &boxes[tg_candidate_index(others[1])];
    const tg_box *c = &boxes[tg_candidate_index(others[2])], *d = &boxes[tg_candidate_index(others[3])];
    const lanes zero = {0};
    lanes shared = zero + 1, areas = zero + 1;
#pragma GCC unroll 2
    for (int i = 0; i < 2; i++) {
        const lanes low = {a->low[i], b->low[i], c->low[i], d->low[i]}, own_low = box->low[i] - zero;
        const lanes high = {a->high[i], b->high[i], c->high[i], d->high[i]}, own_high = box->high[i] - zero;
        const lanes side = choose(own_high < high, own_high, high) - choose(own_low > low, own_low, low);
        shared *= choose(side > 0, side, zero);
        areas *= high - low;
    }
    const lane_mask hits = shared / (area(box) + areas - shared) >= least;
    uint64_t halves[2];
    memcpy(halves, &hits, sizeof halves);
    return halves[0] | halves[1];
}

/* A candidate's score after the boxes chosen since it was last looked at; NaN if they drop it. */
static float rescore(const tg_suppressor *s, tg_candidate candidate, const tg_candidate *chosen, int64_t count)
{
    const int32_t index = tg_candidate_index(candidate);
    float score = tg_candidate_score(candidate);
    int64_t left = count;
    if (s->gaussian == 0 && s->linear_overlap == INFINITY && s->fatal_overlap > 0 && score >= s->least_score)
        for (; left - LANES >= s->compared[index]; left -= LANES)
            if (overlaps_any(s->boxes, &s->boxes[index], chosen + left - LANES, s->fatal_overlap))
                return NAN;
    for (int64_t i = left - 1; i >= s->compared[index]; i--) {
        const float overlap = tg_box_overlap(&s->boxes[index], &s->boxes[tg_candidate_index(chosen[i])]);
        if (overlap >= s->linear_overlap)
            score *= 1 - overlap;
        if (s->gaussian != 0 && overlap > 0)
            score *= tg_scalar_exp(s->gaussian * overlap * overlap);
        if (overlap >= s->fatal_overlap || score < s->least_score)
            return NAN;
    }
    s->compared[index] = (int32_t)count;
    return score;
}

/* Scores only fall, so a box need not meet the chosen ones until it comes to the front. */
int64_t tg_suppress(const tg_suppressor *suppressor, tg_queue queue, tg_candidate *chosen)
{
    for (int64_t i = 0; i < queue.count; i++)
        suppressor->compared[tg_candidate_index(queue.items[i])] = 0;
    tg_queue_order(&queue);
    int64_t count = 0;
    for (int64_t turn = 0; queue.count > 0 && count < suppressor->limit && !tg_stops_at(suppressor->stop, turn);
         turn++) {
        const tg_candidate best = queue.items[0];
        const float score = rescore(suppressor, best, chosen, count);
        if (isnan(score))
            tg_queue_pop(&queue);
        else if (score == tg_candidate_score(best))
            chosen[count++] = tg_queue_pop(&queue);
        else
            tg_queue_replace(&queue, tg_candidate_of(score, tg_candidate_index(best)));
    }
    return count;
}

tg_status tg_check_reals(const tg_tensor_info *info, int32_t rank, const int64_t *shape, const char *what,
                         tg_error *error)
{
    const tg_tensor_info expected = tg_shaped(*info, rank, shape);
    bool fits = info->rank == rank;
    for (int32_t axis = 0; fits && axis < rank; axis++)
        fits = shape[axis] == TG_ANY_SIZE || shape[axis] == info->shape[axis];
    TG_REQUIRE(fits, "%s have shape %s, not %s", what, tg_shape_text(info).text, tg_shape_text(&expected).text);
    TG_SUPPORT(tg_class_of(info) & TG_REALS, "%s are %s, but must be float or quantized", what,
               tg_type_text(info).text);
    return TG_OK;
}

tg_status tg_check_images(const tg_tensor_info *info, int64_t count, tg_error *error)
{
    TG_REQUIRE(info->rank == 1 && info->shape[0] == count, "the batch indices have shape %s, not [%" PRId64 "]",
               tg_shape_text(info).text, count);
    return tg_check_indices(info, "the batch indices", error);
}

tg_status tg_check_image(int64_t image, int64_t count, tg_error *error)
{
    TG_REQUIRE(image >= 0 && image < count, "batch index %" PRId64 " is outside a batch of %" PRId64, image, count);
    return TG_OK;
}

tg_status tg_check_candidates(int64_t count, tg_error *error)
{
    enum { LIMIT = 1 << 25 };
    TG_SUPPORT(count <= LIMIT, "%" PRId64 " candidate boxes are above the limit of %d", count, LIMIT);
    return TG_OK;
}

tg_status tg_describe_reals(const tg_tensor_info *like, int32_t rank, const int64_t *shape, tg_tensor_info *output,
                            tg_error *error)
{
    *output = tg_shaped(tg_output_like(output, like), rank, shape);
    output->layout = TG_NHWC;
    return tg_check_class(output, TG_REALS, "an output", error);
}

tg_status tg_describe_box_indices(int32_t rank, const int64_t *shape, tg_tensor_info *output, tg_error *error)
{
    *output = tg_shaped((tg_tensor_info){.type = output->type == TG_S64 ? TG_S64 : TG_S32}, rank, shape);
    return tg_info_check(output, error);
}

static tg_tensor_info working_info(const tg_tensor_info *info)
{
    return tg_retyped(info, tg_class_of(info) == TG_INTEGERS ? TG_S32 : TG_F32);
}

void tg_build_box_step(tg_builder *builder, tg_host_step host, size_t params_size, const tg_view *inputs,
                       int32_t input_count, tg_view *outputs, int32_t output_count)
{
    tg_view operands[TG_MAX_HOST_OPERANDS] = {0}, *results = operands + input_count;
    for (int32_t i = 0; i < input_count; i++) {
        const tg_tensor_info info = working_info(&inputs[i].info);
        if (tg_view_is_present(&inputs[i]))
            operands[i] = tg_build_as(builder, &inputs[i], &info);
    }
    for (int32_t i = 0; i < output_count; i++)
        results[i].info = working_info(&outputs[i].info);
    tg_build_host_step(builder, host, params_size, operands, input_count, results, output_count);
    for (int32_t i = 0; i < output_count; i++)
        outputs[i] = tg_build_as(builder, &results[i], &outputs[i].info);
}

void tg_clear_outputs(const tg_host_call *call)
{
    for (int32_t i = call->input_count; i < call->input_count + call->output_count; i++)
        if (tg_tensor_bytes(&call->operands[i].info))
            memset(call->data[i], 0, tg_tensor_bytes(&call->operands[i].info));
}
