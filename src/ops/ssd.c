/* The two ends of a single-shot detector: its anchors, and the choice among its boxes.
 *
 * A reduce step finds each anchor's best score, and the host then reads only the few anchors that come to the front. */
#include "ops/boxes.h"
#include "prim/scalar.h"

/* The operator's inputs, the best scores, and the outputs. */
enum { DELTAS, SCORES, ANCHORS, BEST, BOXES, CLASSES, CHOSEN_SCORES, COUNTS };

static tg_status describe_postprocess(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_detection_postprocess_params *p = call->params;
    const tg_tensor_info *in = call->inputs, f32 = {.type = TG_F32};
    TG_TRY(
        tg_check_reals(&in[DELTAS], 3, (const int64_t[]){TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE}, "the deltas", error));
    const int64_t batch = in[DELTAS].shape[0], anchors = in[DELTAS].shape[1];
    TG_REQUIRE(in[DELTAS].shape[2] >= 4, "the deltas have %" PRId64 " values for each box, not 4 or more",
               in[DELTAS].shape[2]);
    TG_TRY(tg_check_reals(&in[SCORES], 3, (const int64_t[]){batch, anchors, TG_ANY_SIZE}, "the scores", error));
    TG_TRY(tg_check_reals(&in[ANCHORS], 2, (const int64_t[]){anchors, 4}, "the anchors", error));
    TG_REQUIRE(p->background_classes >= 0 && p->background_classes < in[SCORES].shape[2],
               "%" PRId32 " background classes leave none of %" PRId64, p->background_classes, in[SCORES].shape[2]);
    TG_REQUIRE(p->max_detections >= 0, "max_detections %" PRId32 " is negative", p->max_detections);
    TG_REQUIRE(p->classes_per_detection >= 1, "classes_per_detection %" PRId32 " is less than 1",
               p->classes_per_detection);
    TG_REQUIRE(!p->per_class || p->detections_per_class >= 1, "detections_per_class %" PRId32 " is less than 1",
               p->detections_per_class);
    TG_REQUIRE(p->y_scale > 0 && p->x_scale > 0 && p->height_scale > 0 && p->width_scale > 0,
               "the scales %g, %g, %g and %g are not all positive", p->y_scale, p->x_scale, p->height_scale,
               p->width_scale);
    TG_TRY(tg_check_candidates(tg_max(anchors, 1) * in[SCORES].shape[2], error));

    const int64_t shape[] = {batch, (int64_t)p->max_detections * p->classes_per_detection, 4};
    for (int32_t i = BOXES; i <= COUNTS; i++) {
        tg_tensor_info *output = &outputs[i - BOXES];
        const int32_t rank = i == BOXES ? 3 : i == COUNTS ? 1 : 2;
        const bool whole = (i == CLASSES || i == COUNTS) && tg_class_of(output) == TG_INTEGERS;
        TG_TRY(whole ? tg_describe_box_indices(rank, shape, output, error)
                     : tg_describe_reals(&f32, rank, shape, output, error));
    }
    return TG_OK;
}

/* One image's part of a call. */
typedef struct detector {
    const tg_host_call *call;
    const tg_detection_postprocess_params *params;
    int64_t image, anchors, classes;
    tg_box *boxes;
    float *labels, *scores;
    int64_t rows; /* of those three, written so far */
} detector;

static float real_at(const tg_host_call *call, int32_t operand, int64_t index)
{
    const tg_tensor_info *info = &call->operands[operand].info;
    if (info->type == TG_F32)
        return ((const float *)call->data[operand])[index];
    const float stored = info->type == TG_U8 ? (float)((const uint8_t *)call->data[operand])[index]
                                             : (float)tg_read_real(info->type, call->data[operand], index);
    return (stored - (float)info->quant.zero_point) * tg_scale_at(info, 0);
}

static tg_box decode(const detector *d, int64_t anchor)
{
    const float centre_scales[] = {d->params->y_scale, d->params->x_scale},
                size_scales[] = {d->params->height_scale, d->params->width_scale};
    const int64_t deltas = (d->image * d->anchors + anchor) * d->call->operands[DELTAS].info.shape[2];
    tg_box box;
    for (int i = 0; i < 2; i++) {
        const float size = real_at(d->call, ANCHORS, 4 * anchor + 2 + i);
        const float centre =
            real_at(d->call, DELTAS, deltas + i) / centre_scales[i] * size + real_at(d->call, ANCHORS, 4 * anchor + i);
        const float half = 0.5F * tg_scalar_exp(real_at(d->call, DELTAS, deltas + 2 + i) / size_scales[i]) * size;
        box.low[i] = centre - half;
        box.high[i] = centre + half;
    }
    return box;
}

/* The best of an anchor's classes that is not above `bound`, with the index class * anchors + anchor; 0 for none. */
static tg_candidate best_class(const detector *d, int64_t anchor, tg_candidate bound)
{
    const int32_t background = d->params->background_classes;
    const int64_t first = (d->image * d->anchors + anchor) * (background + d->classes) + background;
    tg_candidate best = 0;
    for (int64_t c = 0; c < d->classes; c++) {
        const tg_candidate candidate = tg_candidate_of(real_at(d->call, SCORES, first + c), c * d->anchors + anchor);
        best = candidate <= bound && candidate > best ? candidate : best;
    }
    return best;
}

static float label_of(const detector *d, tg_candidate candidate)
{
    const int64_t class = tg_candidate_index(candidate) / d->anchors;
    return (float)(class + d->params->first_label);
}

static void report(detector *d, const tg_box *box, tg_candidate candidate)
{
    d->boxes[d->rows] = *box;
    d->labels[d->rows] = label_of(d, candidate);
    d->scores[d->rows++] = tg_candidate_score(candidate);
}

/* Suppresses once, by each anchor's best score, and reports the best classes of those that are left. */
static int64_t choose_anchors(detector *d, tg_queue queue)
{
    const tg_detection_postprocess_params *p = d->params;
    int64_t count = 0;
    for (int64_t turn = 0; queue.count > 0 && count < p->max_detections && !tg_stops_at(d->call->stop, turn); turn++) {
        const int32_t anchor = tg_candidate_index(tg_queue_pop(&queue));
        const tg_box box = decode(d, anchor);
        int64_t other = 0;
        while (other < count && !(tg_box_overlap(&box, &d->boxes[other * p->classes_per_detection]) > p->iou_threshold))
            other++;
        if (other < count)
            continue;
        d->rows = count++ * p->classes_per_detection;
        tg_candidate candidate = UINT64_MAX;
        for (int64_t i = 0; i < tg_min(p->classes_per_detection, d->classes) && !tg_stops_at(d->call->stop, i); i++) {
            candidate = best_class(d, anchor, candidate - 1);
            report(d, &box, candidate);
        }
    }
    return count;
}

static bool fits_its_class(const detector *d, const tg_box *box, float label)
{
    int64_t peers = 0;
    for (int64_t i = 0; i < d->rows; i++)
        if (d->labels[i] == label && (++peers == d->params->detections_per_class ||
                                      tg_box_overlap(box, &d->boxes[i]) > d->params->iou_threshold))
            return false;
    return true;
}

/* Suppressing within each class and then keeping the best of all is the same as taking all classes at once, best first,
 * until there are enough. The queue holds a bound on each anchor's best class that is still to come. */
static int64_t choose_within_classes(detector *d, tg_queue queue)
{
    for (int64_t turn = 0; queue.count > 0 && d->rows < d->params->max_detections && !tg_stops_at(d->call->stop, turn);
         turn++) {
        const int64_t anchor = tg_candidate_index(queue.items[0]) % d->anchors;
        tg_candidate next = best_class(d, anchor, queue.items[0]);
        if (next == queue.items[0]) {
            const tg_box box = decode(d, anchor);
            if (fits_its_class(d, &box, label_of(d, next)))
                report(d, &box, next);
            next = best_class(d, anchor, next - 1);
        }
        if (next && tg_candidate_score(next) >= d->params->score_threshold)
            tg_queue_replace(&queue, next);
        else
            tg_queue_pop(&queue);
    }
    return d->rows;
}

static tg_status run_postprocess(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_detection_postprocess_params *p = call->params;
    const int64_t *shape = call->operands[SCORES].info.shape, rows = call->operands[CLASSES].info.shape[1];
    tg_clear_outputs(call);
    for (int64_t image = 0; image < shape[0] && rows > 0; image++) {
        detector d = {call,
                      p,
                      image,
                      shape[1],
                      shape[2] - p->background_classes,
                      (tg_box *)call->data[BOXES] + image * rows,
                      (float *)call->data[CLASSES] + image * rows,
                      (float *)call->data[CHOSEN_SCORES] + image * rows,
                      0};
        const float *best = call->data[BEST];
        tg_queue queue = {.items = call->scratch};
        for (int64_t anchor = 0; anchor < d.anchors; anchor++) {
            const float score = best[image * d.anchors + anchor];
            queue.items[queue.count] = tg_candidate_of(score, anchor);
            queue.count += score >= p->score_threshold;
        }
        tg_queue_order(&queue);
        ((float *)call->data[COUNTS])[image] =
            (float)(p->per_class ? choose_within_classes(&d, queue) : choose_anchors(&d, queue));
    }
    return TG_OK;
}

static void lower_postprocess(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_detection_postprocess_params *p = call->params;
    tg_view operands[COUNTS + 1] = {inputs[DELTAS], tg_build_dense(builder, &inputs[SCORES]), inputs[ANCHORS]};
    const int64_t *shape = inputs[SCORES].info.shape;
    const tg_view classes =
        tg_view_slice(&operands[SCORES], 2, p->background_classes, shape[2] - p->background_classes, 1);
    operands[BEST] = tg_tensor_elements(&classes.info)
                         ? tg_build_reduce(builder, &classes, 1U << 2, TG_REDUCE_MAX, 1, &classes.info)
                         : classes;
    operands[BEST] = tg_build_f32(builder, &operands[BEST]);
    for (int32_t i = BOXES; i <= COUNTS; i++)
        operands[i].info = tg_retyped(&outputs[i - BOXES].info, TG_F32);
    const tg_host_step host = {"detection_postprocess", run_postprocess, p, (size_t)shape[1] * sizeof(tg_candidate),
                               .lengthy = true};
    tg_build_host_step(builder, host, sizeof *p, operands, BOXES, &operands[BOXES], COUNTS + 1 - BOXES);
    for (int32_t i = BOXES; i <= COUNTS; i++)
        outputs[i - BOXES] = tg_build_as(builder, &operands[i], &outputs[i - BOXES].info);
}

enum { LIST_LENGTH = 8, MAX_PRIORS = LIST_LENGTH * (2 + 2 * LIST_LENGTH) };

/* The width and the height of each box around one cell. */
typedef struct priors {
    float sizes[MAX_PRIORS][2];
    int64_t count;
} priors;

static int32_t length_of(const float *list, int32_t room)
{
    int32_t length = 0;
    while (length < room && list[length] != 0)
        length++;
    return length;
}

/* The aspect ratios, with 1 first and none twice. */
static int32_t list_ratios(const tg_prior_box_params *p, float *ratios)
{
    int32_t count = 1;
    ratios[0] = 1;
    for (int32_t i = 0; i < length_of(p->aspect_ratios, LIST_LENGTH); i++) {
        bool known = false;
        for (int32_t j = 0; j < count; j++)
            known |= fabsf(p->aspect_ratios[i] - ratios[j]) < 1e-6F;
        if (!known)
            ratios[count++] = p->aspect_ratios[i];
        if (!known && p->flip)
            ratios[count++] = 1 / p->aspect_ratios[i];
    }
    return count;
}

static void add_prior(priors *list, float size, float ratio)
{
    list->sizes[list->count][0] = size * sqrtf(ratio);
    list->sizes[list->count++][1] = size / sqrtf(ratio);
}

static priors list_priors(const tg_prior_box_params *p)
{
    float ratios[1 + 2 * LIST_LENGTH];
    const int32_t ratio_count = list_ratios(p, ratios);
    priors list = {0};
    for (int32_t i = 0; i < length_of(p->min_sizes, LIST_LENGTH); i++) {
        add_prior(&list, p->min_sizes[i], 1);
        if (p->max_sizes[0] != 0)
            add_prior(&list, sqrtf(p->min_sizes[i] * p->max_sizes[i]), 1);
        for (int32_t j = 1; j < ratio_count; j++)
            add_prior(&list, p->min_sizes[i], ratios[j]);
    }
    return list;
}

static tg_image_shape image_of(const tg_op_call *call)
{
    const tg_size2 given = ((const tg_prior_box_params *)call->params)->image;
    const bool measured = (given.height == 0 || given.width == 0) && tg_has_input(call, 1);
    return measured ? tg_image_shape_of(&call->inputs[1])
                    : (tg_image_shape){.height = given.height, .width = given.width};
}

static tg_status describe_prior_box(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_prior_box_params *p = call->params;
    const int32_t sizes = length_of(p->min_sizes, LIST_LENGTH), max_sizes = length_of(p->max_sizes, LIST_LENGTH),
                  variances = length_of(p->variances, 4);
    TG_TRY(tg_check_rank(call->inputs, 4, 4, "the feature map", error));
    if (tg_has_input(call, 1))
        TG_TRY(tg_check_rank(&call->inputs[1], 4, 4, "the image", error));
    TG_REQUIRE(sizes > 0 && (max_sizes == 0 || max_sizes == sizes),
               "%" PRId32 " min sizes and %" PRId32 " max sizes do not describe boxes", sizes, max_sizes);
    TG_REQUIRE(variances == 1 || variances == 4, "there are %" PRId32 " variances, not 1 or 4", variances);
    for (int32_t i = 0; i < LIST_LENGTH; i++) {
        TG_REQUIRE(p->min_sizes[i] >= 0 && p->aspect_ratios[i] >= 0, "size %g or aspect ratio %g is negative",
                   p->min_sizes[i], p->aspect_ratios[i]);
        TG_REQUIRE(i >= max_sizes || p->max_sizes[i] >= p->min_sizes[i], "max size %g is below min size %g",
                   p->max_sizes[i], p->min_sizes[i]);
    }
    const tg_image_shape image = image_of(call), cells = tg_image_shape_of(call->inputs);
    TG_REQUIRE(image.height > 0 && image.width > 0, "the image is %" PRId64 " by %" PRId64, image.height, image.width);
    *outputs = (tg_tensor_info){
        .type = TG_F32, .rank = 2, .shape = {2, cells.height * cells.width * list_priors(p).count * 4}};
    return TG_OK;
}

static void lower_prior_box(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_prior_box_params *p = call->params;
    const tg_image_shape image = image_of(call), cells = tg_image_shape_of(&inputs->info);
    const priors list = list_priors(p);
    const float extent[] = {(float)image.width, (float)image.height};
    const float step[] = {p->step_x ? p->step_x : extent[0] / (float)cells.width,
                          p->step_y ? p->step_y : extent[1] / (float)cells.height};
    const int64_t length = outputs->info.shape[1], variances = length_of(p->variances, 4);
    float *data = tg_build_memory(builder, 2 * (size_t)length, sizeof *data);
    for (int64_t i = 0; data && i < length; i++) {
        const int64_t axis = i % 2, prior = i / 4 % list.count, cell = i / 4 / list.count;
        const int64_t place = axis ? cell / cells.width : cell % cells.width;
        const float centre = ((float)place + p->offset) * step[axis], half = list.sizes[prior][axis] / 2;
        const float corner = (i % 4 < 2 ? centre - half : centre + half) / extent[axis];
        data[i] = p->clip ? fminf(fmaxf(corner, 0), 1) : corner;
        data[length + i] = p->variances[variances == 4 ? i % 4 : 0];
    }
    *outputs = tg_build_constant(builder, &outputs->info, data);
}

static const tg_param_info detection_postprocess_fields[] = {
    TG_FLOAT_FIELD(tg_detection_postprocess_params, y_scale),
    TG_FLOAT_FIELD(tg_detection_postprocess_params, x_scale),
    TG_FLOAT_FIELD(tg_detection_postprocess_params, height_scale),
    TG_FLOAT_FIELD(tg_detection_postprocess_params, width_scale),
    TG_INT_FIELD(tg_detection_postprocess_params, max_detections),
    TG_INT_FIELD(tg_detection_postprocess_params, classes_per_detection),
    TG_INT_FIELD(tg_detection_postprocess_params, detections_per_class),
    TG_FLOAT_FIELD(tg_detection_postprocess_params, score_threshold),
    TG_FLOAT_FIELD(tg_detection_postprocess_params, iou_threshold),
    TG_BOOL_FIELD(tg_detection_postprocess_params, per_class),
    TG_INT_FIELD(tg_detection_postprocess_params, background_classes),
    TG_INT_FIELD(tg_detection_postprocess_params, first_label),
    {0}};
static const tg_param_info prior_box_fields[] = {TG_FLOAT_FIELD(tg_prior_box_params, min_sizes),
                                                 TG_FLOAT_FIELD(tg_prior_box_params, max_sizes),
                                                 TG_FLOAT_FIELD(tg_prior_box_params, aspect_ratios),
                                                 TG_FLOAT_FIELD(tg_prior_box_params, variances),
                                                 TG_BOOL_FIELD(tg_prior_box_params, flip),
                                                 TG_BOOL_FIELD(tg_prior_box_params, clip),
                                                 TG_INT_FIELD(tg_prior_box_params, image),
                                                 TG_FLOAT_FIELD(tg_prior_box_params, step_y),
                                                 TG_FLOAT_FIELD(tg_prior_box_params, step_x),
                                                 TG_FLOAT_FIELD(tg_prior_box_params, offset),
                                                 {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_DETECTION_POSTPROCESS, "detection_postprocess", "float, quantized", TG_INPUTS(3, 3),
              TG_OUTPUTS(4, 4), TG_PARAMS(tg_detection_postprocess_params, detection_postprocess_fields),
              .defaults = &tg_detection_postprocess_defaults},
     .describe = describe_postprocess,
     .lower = lower_postprocess},
    {.info = {TG_OP_PRIOR_BOX, "prior_box", "any", TG_INPUTS(1, 2), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_prior_box_params, prior_box_fields), .defaults = &tg_prior_box_defaults},
     .describe = describe_prior_box,
     .lower = lower_prior_box},
};

const tg_op_family tg_ssd_ops = {ops, TG_COUNT(ops)};
