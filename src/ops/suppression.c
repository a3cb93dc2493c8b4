/* Non-max suppression of boxes that are given. */
#include "ops/boxes.h"

/* The inputs of non_max_suppression, and then its outputs. */
enum { BOXES, SCORES, MAX_BOXES, IOU_THRESHOLD, SCORE_THRESHOLD, SIGMA, INDICES, CHOSEN_SCORES, COUNT };

static tg_status read_max_boxes(const tg_op_call *call, int64_t *max_boxes, tg_error *error)
{
    *max_boxes = ((const tg_non_max_suppression_params *)call->params)->max_boxes;
    TG_TRY(tg_input_int(call, MAX_BOXES, "max_boxes", max_boxes, error));
    TG_REQUIRE(*max_boxes >= 0, "max_boxes %" PRId64 " is negative", *max_boxes);
    return TG_OK;
}

static tg_status describe_nms(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *boxes = &call->inputs[BOXES], *scores = &call->inputs[SCORES];
    const bool batched = boxes->rank == 3;
    const int64_t count = boxes->shape[batched], box_shape[] = {boxes->shape[0], TG_ANY_SIZE, 4},
                  score_shape[] = {boxes->shape[0], TG_ANY_SIZE, count};
    TG_TRY(tg_check_reals(boxes, batched ? 3 : 2, box_shape + !batched, "the boxes", error));
    TG_TRY(tg_check_reals(scores, batched ? 3 : 1, score_shape + (batched ? 0 : 2), "the scores", error));
    for (int32_t i = IOU_THRESHOLD; i <= SIGMA; i++)
        if (tg_has_input(call, i))
            TG_REQUIRE(tg_class_of(&call->inputs[i]) == TG_FLOATS && tg_tensor_elements(&call->inputs[i]) == 1,
                       "input %" PRId32 " must be one float, not %s of shape %s", i,
                       tg_type_text(&call->inputs[i]).text, tg_shape_text(&call->inputs[i]).text);
    int64_t rows = 0;
    TG_TRY(read_max_boxes(call, &rows, error));
    TG_TRY(tg_check_candidates(tg_max(count, tg_tensor_elements(scores)), error));
    if (batched)
        rows = scores->shape[0] * scores->shape[1] * tg_min(rows, count);
    outputs[2] = TG_COUNT_INFO;
    TG_TRY(tg_describe_box_indices(batched ? 2 : 1, (const int64_t[]){rows, 3}, &outputs[0], error));
    return tg_describe_reals(scores, 1, &rows, &outputs[1], error);
}

static float threshold(const tg_host_call *call, int32_t index, float parameter)
{
    return call->data[index] ? *(const float *)call->data[index] : parameter;
}

static void read_boxes(const float *values, int64_t count, bool centred, tg_box *boxes)
{
    for (int64_t i = 0; i < count; i++, values += 4) {
        for (int axis = 0; axis < 2; axis++) {
            const float a = values[axis], b = values[2 + axis];
            boxes[i].low[axis] = centred ? a - b / 2 : a < b ? a : b;
            boxes[i].high[axis] = centred ? a + b / 2 : a < b ? b : a;
        }
    }
}

static tg_status run_nms(const tg_host_call *call, tg_error *error)
{
    const tg_non_max_suppression_params *p = call->params;
    const tg_tensor_info *info = &call->operands[SCORES].info;
    const int64_t count = info->shape[info->rank - 1], classes = info->rank == 3 ? info->shape[1] : 1;
    const float iou = threshold(call, IOU_THRESHOLD, p->iou_threshold), sigma = threshold(call, SIGMA, p->sigma);
    TG_REQUIRE(iou >= 0, "iou_threshold %g is negative", iou);
    TG_REQUIRE(sigma >= 0, "sigma %g is negative", sigma);

    tg_candidate *items = call->scratch, *chosen = items + count;
    tg_box *boxes = (tg_box *)(chosen + count);
    const tg_suppressor suppressor = {.boxes = boxes,
                                      .limit = p->max_boxes,
                                      .fatal_overlap = p->suppress_at_threshold ? iou : tg_just_above(iou),
                                      .linear_overlap = INFINITY,
                                      .gaussian = sigma > 0 ? -0.5F / sigma : 0,
                                      .least_score =
                                          tg_just_above(threshold(call, SCORE_THRESHOLD, p->score_threshold)),
                                      .compared = (int32_t *)(boxes + count),
                                      .stop = call->stop};
    int32_t *indices = call->data[INDICES], *total = call->data[COUNT];
    tg_clear_outputs(call);
    for (int64_t row = 0; row * count < tg_tensor_elements(info); row++) {
        const float *scores = (const float *)call->data[SCORES] + row * count;
        if (row % classes == 0)
            read_boxes((const float *)call->data[BOXES] + row / classes * count * 4, count, p->centred, boxes);
        tg_queue queue = {.items = items};
        for (int64_t i = 0; i < count; i++)
            if (scores[i] >= suppressor.least_score)
                items[queue.count++] = tg_candidate_of(scores[i], i);
        const int64_t kept = tg_suppress(&suppressor, queue, chosen);
        for (int64_t i = 0; i < kept; i++) {
            if (info->rank == 3) {
                *indices++ = (int32_t)(row / classes);
                *indices++ = (int32_t)(row % classes);
            }
            *indices++ = tg_candidate_index(chosen[i]);
            ((float *)call->data[CHOSEN_SCORES])[(*total)++] = tg_candidate_score(chosen[i]);
        }
    }
    return TG_OK;
}

static void lower_nms(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    tg_non_max_suppression_params p = *(const tg_non_max_suppression_params *)call->params;
    const int64_t count = inputs[SCORES].info.shape[inputs[SCORES].info.rank - 1];
    int64_t max_boxes = 0;
    read_max_boxes(call, &max_boxes, NULL);
    p.max_boxes = (int32_t)tg_min(max_boxes, count);
    tg_view operands[INDICES] = {0};
    for (int32_t i = 0; i < INDICES; i++)
        if (i != MAX_BOXES)
            operands[i] = tg_optional_view(call, inputs, i);
    const size_t scratch = (size_t)count * (2 * sizeof(tg_candidate) + sizeof(tg_box) + sizeof(int32_t));
    tg_build_box_step(builder, (tg_host_step){"non_max_suppression", run_nms, &p, scratch, .lengthy = true}, sizeof p,
                      operands, INDICES, outputs, 3);
}

/* The inputs of box_nms_limit, and then its outputs. */
enum { CLASS_SCORES, CLASS_BOXES, IMAGES, KEPT_SCORES, KEPT_BOXES, KEPT_CLASSES, KEPT_IMAGES, KEPT_COUNT };

static tg_status describe_limit(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_box_nms_limit_params *p = call->params;
    const tg_tensor_info *in = call->inputs;
    TG_TRY(tg_check_reals(&in[CLASS_SCORES], 2, (const int64_t[]){TG_ANY_SIZE, TG_ANY_SIZE}, "the scores", error));
    const int64_t regions = in[CLASS_SCORES].shape[0], classes = in[CLASS_SCORES].shape[1],
                  shape[] = {regions * (classes - 1), 4};
    TG_REQUIRE(classes >= 2, "%" PRId64 " classes leave none besides the background", classes);
    TG_TRY(tg_check_reals(&in[CLASS_BOXES], 2, (const int64_t[]){regions, 4 * classes}, "the boxes", error));
    TG_TRY(tg_check_images(&in[IMAGES], regions, error));
    TG_REQUIRE(p->suppression != TG_SUPPRESS_GAUSSIAN || p->sigma > 0, "sigma %g is not positive", p->sigma);
    TG_TRY(tg_check_candidates(regions * classes, error));

    outputs[4] = TG_COUNT_INFO;
    TG_TRY(tg_describe_reals(&in[CLASS_SCORES], 1, shape, &outputs[0], error));
    TG_TRY(tg_describe_reals(&in[CLASS_BOXES], 2, shape, &outputs[1], error));
    TG_TRY(tg_describe_box_indices(1, shape, &outputs[2], error));
    return tg_describe_box_indices(1, shape, &outputs[3], error);
}

/* What is left of each class in one image's regions, with the index region * classes + class. */
static tg_queue suppress_classes(const tg_host_call *call, tg_span regions)
{
    const tg_box_nms_limit_params *p = call->params;
    const int64_t *shape = call->operands[CLASS_SCORES].info.shape, classes = shape[1];
    const float *scores = call->data[CLASS_SCORES];
    tg_queue kept = {.items = call->scratch};
    tg_candidate *items = kept.items + shape[0] * classes;
    const tg_suppressor suppressor = {.boxes = call->data[CLASS_BOXES],
                                      .limit = p->max_detections > 0 ? p->max_detections : INT64_MAX,
                                      .fatal_overlap = p->suppression == TG_SUPPRESS_HARD ? p->iou_threshold : INFINITY,
                                      .linear_overlap =
                                          p->suppression == TG_SUPPRESS_LINEAR ? p->iou_threshold : INFINITY,
                                      .gaussian = p->suppression == TG_SUPPRESS_GAUSSIAN ? -1 / p->sigma : 0,
                                      .least_score = p->suppressed_score_threshold,
                                      .compared = (int32_t *)(items + shape[0]),
                                      .stop = call->stop};
    for (int64_t c = 1; c < classes; c++) {
        tg_queue queue = {.items = items};
        for (int64_t i = regions.begin * classes + c; i < regions.end * classes; i += classes)
            if (scores[i] > p->score_threshold)
                items[queue.count++] = tg_candidate_of(scores[i], i);
        kept.count += tg_suppress(&suppressor, queue, kept.items + kept.count);
    }
    tg_queue_order(&kept);
    return kept;
}

static tg_status run_limit(const tg_host_call *call, tg_error *error)
{
    const tg_box_nms_limit_params *p = call->params;
    const int64_t *shape = call->operands[CLASS_SCORES].info.shape;
    const int32_t *images = call->data[IMAGES];
    int32_t *count = call->data[KEPT_COUNT];
    tg_clear_outputs(call);
    for (tg_span regions = {0, 0}; regions.begin < shape[0]; regions.begin = regions.end) {
        const int32_t image = images[regions.begin];
        TG_REQUIRE(image >= (regions.begin ? images[regions.begin - 1] : 0),
                   "batch index %" PRId32 " is negative or out of order", image);
        while (regions.end < shape[0] && images[regions.end] == image)
            regions.end++;
        tg_queue kept = suppress_classes(call, regions);
        for (int64_t i = 0; kept.count > 0 && (p->max_detections <= 0 || i < p->max_detections); i++, ++*count) {
            const tg_candidate best = tg_queue_pop(&kept);
            ((float *)call->data[KEPT_SCORES])[*count] = tg_candidate_score(best);
            ((tg_box *)call->data[KEPT_BOXES])[*count] =
                ((const tg_box *)call->data[CLASS_BOXES])[tg_candidate_index(best)];
            ((int32_t *)call->data[KEPT_CLASSES])[*count] = (int32_t)(tg_candidate_index(best) % shape[1]);
            ((int32_t *)call->data[KEPT_IMAGES])[*count] = image;
        }
    }
    return TG_OK;
}

static void lower_limit(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const size_t regions = (size_t)inputs->info.shape[0], candidates = (size_t)tg_tensor_elements(&inputs->info);
    const size_t scratch = (candidates + regions) * sizeof(tg_candidate) + candidates * sizeof(int32_t);
    const tg_host_step host = {"box_nms_limit", run_limit, call->params, scratch, .lengthy = true};
    tg_build_box_step(builder, host, sizeof(tg_box_nms_limit_params), inputs, 3, outputs, 5);
}

static const char *const suppressions[] = {"hard", "linear", "gaussian", NULL};

static const tg_param_info non_max_suppression_fields[] = {
    TG_INT_FIELD(tg_non_max_suppression_params, max_boxes),
    TG_FLOAT_FIELD(tg_non_max_suppression_params, iou_threshold),
    TG_FLOAT_FIELD(tg_non_max_suppression_params, score_threshold),
    TG_FLOAT_FIELD(tg_non_max_suppression_params, sigma),
    TG_BOOL_FIELD(tg_non_max_suppression_params, centred),
    TG_BOOL_FIELD(tg_non_max_suppression_params, suppress_at_threshold),
    {0}};
static const tg_param_info box_nms_limit_fields[] = {
    TG_FLOAT_FIELD(tg_box_nms_limit_params, score_threshold),
    TG_INT_FIELD(tg_box_nms_limit_params, max_detections),
    TG_ENUM_FIELD(tg_box_nms_limit_params, suppression, suppressions),
    TG_FLOAT_FIELD(tg_box_nms_limit_params, iou_threshold),
    TG_FLOAT_FIELD(tg_box_nms_limit_params, sigma),
    TG_FLOAT_FIELD(tg_box_nms_limit_params, suppressed_score_threshold),
    {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_NON_MAX_SUPPRESSION, "non_max_suppression", "float, quantized", TG_INPUTS(2, 6), TG_OUTPUTS(3, 3),
              TG_PARAMS(tg_non_max_suppression_params, non_max_suppression_fields),
              .defaults = &tg_non_max_suppression_defaults},
     .value_inputs = TG_INPUT_BIT(MAX_BOXES),
     .describe = describe_nms,
     .lower = lower_nms},
    {.info = {TG_OP_BOX_NMS_LIMIT, "box_nms_limit", "float, quantized", TG_INPUTS(3, 3), TG_OUTPUTS(5, 5),
              TG_PARAMS(tg_box_nms_limit_params, box_nms_limit_fields)},
     .describe = describe_limit,
     .lower = lower_limit},
};

const tg_op_family tg_suppression_ops = {ops, TG_COUNT(ops)};
