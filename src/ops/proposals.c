/* The box arithmetic of two-stage detectors: proposals, their refinement, and keypoints. */
#include "ops/boxes.h"
#include "prim/scalar.h"

/* Moves a box by (dx, dy, dw, dh), and clips it to an image of (height, width). */
static tg_box move_box(const tg_box *box, const float deltas[4], const float image_size[2])
{
    tg_box result;
    for (int i = 0; i < 2; i++) {
        const float size = box->high[i] - box->low[i], centre = (box->low[i] + box->high[i]) / 2 + deltas[i] * size;
        const float half = tg_scalar_exp(deltas[2 + i]) * size / 2;
        result.low[i] = fminf(fmaxf(centre - half, 0), image_size[1 - i]);
        result.high[i] = fminf(fmaxf(centre + half, 0), image_size[1 - i]);
    }
    return result;
}

/* The inputs of box_transform, and then its output. */
enum { BOXES, BOX_DELTAS, IMAGES, BOX_IMAGE_SIZES, MOVED };

static tg_status describe_transform(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *in = call->inputs;
    TG_TRY(tg_check_reals(&in[BOXES], 2, (const int64_t[]){TG_ANY_SIZE, 4}, "the boxes", error));
    TG_TRY(tg_check_reals(&in[BOX_DELTAS], 2, (const int64_t[]){in[BOXES].shape[0], TG_ANY_SIZE}, "the deltas", error));
    TG_REQUIRE(in[BOX_DELTAS].shape[1] % 4 == 0, "%" PRId64 " deltas are not four for each class",
               in[BOX_DELTAS].shape[1]);
    TG_TRY(tg_check_images(&in[IMAGES], in[BOXES].shape[0], error));
    TG_TRY(tg_check_reals(&in[BOX_IMAGE_SIZES], 2, (const int64_t[]){TG_ANY_SIZE, 2}, "the image sizes", error));
    return tg_describe_reals(&in[BOXES], 2, in[BOX_DELTAS].shape, outputs, error);
}

static tg_status run_transform(const tg_host_call *call, tg_error *error)
{
    const tg_box_transform_params *p = call->params;
    const int64_t *shape = call->operands[BOX_DELTAS].info.shape;
    const float *deltas = call->data[BOX_DELTAS], *sizes = call->data[BOX_IMAGE_SIZES];
    tg_box *moved = call->data[MOVED];
    for (int64_t region = 0; region < shape[0]; region++) {
        const int64_t image = ((const int32_t *)call->data[IMAGES])[region];
        TG_TRY(tg_check_image(image, call->operands[BOX_IMAGE_SIZES].info.shape[0], error));
        for (int64_t c = 0; c < shape[1] / 4; c++) {
            float scaled[4];
            for (int i = 0; i < 4; i++) {
                scaled[i] = *deltas++ / (p->weights[i] != 0 ? p->weights[i] : 1);
                if (i >= 2 && p->max_log_scale != 0)
                    scaled[i] = fminf(scaled[i], p->max_log_scale);
            }
            *moved++ = move_box((const tg_box *)call->data[BOXES] + region, scaled, sizes + 2 * image);
        }
    }
    return TG_OK;
}

static void lower_transform(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_host_step host = {.name = "box_transform", .run = run_transform, .params = call->params};
    tg_build_box_step(builder, host, sizeof(tg_box_transform_params), inputs, MOVED, outputs, 1);
}

/* The inputs of generate_proposals, and then its outputs. */
enum { SCORES, DELTAS, ANCHORS, IMAGE_SIZES, KEPT_SCORES, KEPT_BOXES, KEPT_IMAGES, KEPT_COUNT };

static int64_t limited(int64_t count, int32_t limit)
{
    return limit > 0 ? tg_min(count, limit) : count;
}

static tg_status describe_proposals(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_generate_proposals_params *p = call->params;
    const tg_tensor_info *in = call->inputs;
    TG_TRY(tg_check_reals(&in[SCORES], 4, (const int64_t[]){TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE},
                          "the scores", error));
    const tg_image_shape map = tg_image_shape_of(&in[SCORES]);
    tg_tensor_info deltas = {.layout = in[DELTAS].layout, .rank = 4};
    tg_set_image_shape(&deltas, (tg_image_shape){map.batch, map.height, map.width, 4 * map.channels});
    TG_TRY(tg_check_reals(&in[DELTAS], 4, deltas.shape, "the deltas", error));
    TG_TRY(tg_check_reals(&in[ANCHORS], 2, (const int64_t[]){map.channels, 4}, "the anchors", error));
    TG_TRY(tg_check_reals(&in[IMAGE_SIZES], 2, (const int64_t[]){map.batch, 2}, "the image sizes", error));
    TG_REQUIRE(p->stride_y > 0 && p->stride_x > 0, "strides %g and %g are not both positive", p->stride_y, p->stride_x);
    const int64_t candidates = map.height * map.width * map.channels;
    TG_TRY(tg_check_candidates(tg_max(map.batch, 1) * candidates, error));

    const int64_t shape[] = {map.batch * limited(limited(candidates, p->pre_nms_limit), p->post_nms_limit), 4};
    outputs[3] = TG_COUNT_INFO;
    TG_TRY(tg_describe_reals(&in[SCORES], 1, shape, &outputs[0], error));
    TG_TRY(tg_describe_reals(&in[IMAGE_SIZES], 2, shape, &outputs[1], error));
    return tg_describe_box_indices(1, shape, &outputs[2], error);
}

/* Moves the anchors of an image's best candidates into `boxes`, and appends to `proposed` those that are large enough.
 * `spare` has room for all candidates. */
static void propose(const tg_host_call *call, int64_t image, tg_candidate *spare, tg_box *boxes, tg_queue *proposed)
{
    const tg_generate_proposals_params *p = call->params;
    const int64_t *shape = call->operands[SCORES].info.shape, count = shape[1] * shape[2] * shape[3];
    const float *scores = call->data[SCORES], *deltas = call->data[DELTAS];
    tg_queue all = {.items = spare};
    for (int64_t i = 0; i < count; i++)
        if (!isnan(scores[image * count + i]))
            spare[all.count++] = tg_candidate_of(scores[image * count + i], i);
    tg_queue_order(&all);

    for (int64_t left = limited(all.count, p->pre_nms_limit); left > 0; left--) {
        const tg_candidate best = tg_queue_pop(&all);
        const int64_t i = tg_candidate_index(best), row = i / shape[3] / shape[2], column = i / shape[3] % shape[2];
        const float x = (float)column * p->stride_x, y = (float)row * p->stride_y;
        const tg_box *anchor = (const tg_box *)call->data[ANCHORS] + i % shape[3];
        const tg_box placed = {{anchor->low[0] + x, anchor->low[1] + y}, {anchor->high[0] + x, anchor->high[1] + y}};
        boxes[i] =
            move_box(&placed, deltas + 4 * (image * count + i), (const float *)call->data[IMAGE_SIZES] + 2 * image);
        if (boxes[i].high[0] - boxes[i].low[0] > p->min_size && boxes[i].high[1] - boxes[i].low[1] > p->min_size)
            proposed->items[proposed->count++] = best;
    }
}

static tg_status run_proposals(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const tg_generate_proposals_params *p = call->params;
    const int64_t count = tg_size_of_axes(&call->operands[SCORES].info, 1, 4);
    tg_candidate *items = call->scratch, *chosen = items + count;
    tg_box *boxes = (tg_box *)(chosen + count);
    const tg_suppressor suppressor = {.boxes = boxes,
                                      .limit = limited(count, p->post_nms_limit),
                                      .fatal_overlap = p->iou_threshold,
                                      .linear_overlap = INFINITY,
                                      .least_score = -INFINITY,
                                      .compared = (int32_t *)(boxes + count),
                                      .stop = call->stop};
    int32_t *total = call->data[KEPT_COUNT];
    tg_clear_outputs(call);
    for (int32_t image = 0; count > 0 && image < call->operands[SCORES].info.shape[0]; image++) {
        tg_queue proposed = {.items = items};
        propose(call, image, chosen, boxes, &proposed);
        const int64_t kept = tg_suppress(&suppressor, proposed, chosen);
        for (int64_t i = 0; i < kept; i++, ++*total) {
            ((float *)call->data[KEPT_SCORES])[*total] = tg_candidate_score(chosen[i]);
            ((tg_box *)call->data[KEPT_BOXES])[*total] = boxes[tg_candidate_index(chosen[i])];
            ((int32_t *)call->data[KEPT_IMAGES])[*total] = image;
        }
    }
    return TG_OK;
}

static void lower_proposals(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    const tg_view operands[] = {tg_channels_last(&inputs[SCORES]), tg_channels_last(&inputs[DELTAS]), inputs[ANCHORS],
                                inputs[IMAGE_SIZES]};
    const size_t count = (size_t)tg_size_of_axes(&inputs[SCORES].info, 1, 4);
    const tg_host_step host = {"generate_proposals", run_proposals, call->params,
                               count * (2 * sizeof(tg_candidate) + sizeof(tg_box) + sizeof(int32_t)), .lengthy = true};
    tg_build_box_step(builder, host, sizeof(tg_generate_proposals_params), operands, 4, outputs, 4);
}

static tg_status describe_keypoints(const tg_op_call *call, tg_tensor_info *outputs, tg_error *error)
{
    const tg_tensor_info *heatmaps = &call->inputs[0], *boxes = &call->inputs[1];
    TG_TRY(tg_check_reals(heatmaps, 4, (const int64_t[]){TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE, TG_ANY_SIZE},
                          "the heatmaps", error));
    const tg_image_shape map = tg_image_shape_of(heatmaps);
    TG_REQUIRE(map.height >= 2 && map.width >= 2, "heatmaps of %" PRId64 " by %" PRId64 " are smaller than 2 by 2",
               map.height, map.width);
    TG_TRY(tg_check_reals(boxes, 2, (const int64_t[]){map.batch, 4}, "the boxes", error));
    const int64_t shape[] = {map.batch, map.channels, 2};
    TG_TRY(tg_describe_reals(heatmaps, 2, shape, &outputs[0], error));
    return tg_describe_reals(boxes, 3, shape, &outputs[1], error);
}

/* Fits a quadratic to the 3 by 3 cells around a peak. Gives the (x, y) of its top, at most 1.5 cells away, and returns
 * its value there. */
static float refine_peak(float g[3][3], float offset[2])
{
    const float gx = (g[1][2] - g[1][0]) / 2, gy = (g[2][1] - g[0][1]) / 2;
    const float xx = g[1][0] - 2 * g[1][1] + g[1][2], yy = g[0][1] - 2 * g[1][1] + g[2][1];
    const float xy = (g[2][2] - g[2][0] - g[0][2] + g[0][0]) / 4, determinant = xx * yy - xy * xy;
    offset[0] = offset[1] = 0;
    if (fabsf(determinant) < 1e-5F * (1 + xx * yy))
        return g[1][1];
    float x = (xy * gy - yy * gx) / determinant, y = (xy * gx - xx * gy) / determinant;
    const float reach = fmaxf(fabsf(x), fabsf(y)), shrink = reach > 1.5F ? 1.5F / reach : 1;
    offset[0] = x *= shrink;
    offset[1] = y *= shrink;
    return g[1][1] + gx * x + gy * y + ((xx * x + xy * y) * x + (xy * x + yy * y) * y) / 2;
}

static int64_t mirrored(int64_t index, int64_t size)
{
    return index < 0 ? 1 : index >= size ? size - 2 : index;
}

/* heatmaps [R, K, H, W], boxes -> scores, points */
static tg_status run_keypoints(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const int64_t *shape = call->operands[0].info.shape, height = shape[2], width = shape[3];
    for (int64_t i = 0; i < shape[0] * shape[1]; i++) {
        const float *map = (const float *)call->data[0] + i * height * width;
        const tg_box *box = (const tg_box *)call->data[1] + i / shape[1];
        int64_t peak = 0;
        for (int64_t cell = 1; cell < height * width; cell++)
            peak = map[cell] > map[peak] ? cell : peak;
        const int64_t place[] = {peak % width, peak / width};
        float around[3][3], offset[2], *point = (float *)call->data[3] + 2 * i;
        for (int y = 0; y < 3; y++)
            for (int x = 0; x < 3; x++)
                around[y][x] = map[mirrored(place[1] + y - 1, height) * width + mirrored(place[0] + x - 1, width)];
        ((float *)call->data[2])[i] = refine_peak(around, offset);
        for (int axis = 0; axis < 2; axis++) {
            const float fraction = ((float)place[axis] + offset[axis] + 0.5F) / (float)(axis ? height : width);
            point[axis] = box->low[axis] + fraction * (box->high[axis] - box->low[axis]);
        }
    }
    return TG_OK;
}

static void lower_keypoints(tg_builder *builder, const tg_op_call *call, const tg_view *inputs, tg_view *outputs)
{
    (void)call;
    const tg_view operands[] = {tg_view_move_axis(inputs, tg_channel_axis(&inputs->info), 1), inputs[1]};
    tg_build_box_step(builder, (tg_host_step){.name = "heatmap_max_keypoint", .run = run_keypoints}, 0, operands, 2,
                      outputs, 2);
}

static const tg_param_info box_transform_fields[] = {
    TG_FLOAT_FIELD(tg_box_transform_params, weights), TG_FLOAT_FIELD(tg_box_transform_params, max_log_scale), {0}};
static const tg_param_info generate_proposals_fields[] = {TG_FLOAT_FIELD(tg_generate_proposals_params, stride_y),
                                                          TG_FLOAT_FIELD(tg_generate_proposals_params, stride_x),
                                                          TG_INT_FIELD(tg_generate_proposals_params, pre_nms_limit),
                                                          TG_INT_FIELD(tg_generate_proposals_params, post_nms_limit),
                                                          TG_FLOAT_FIELD(tg_generate_proposals_params, iou_threshold),
                                                          TG_FLOAT_FIELD(tg_generate_proposals_params, min_size),
                                                          {0}};

static const tg_op_def ops[] = {
    {.info = {TG_OP_BOX_TRANSFORM, "box_transform", "float, quantized", TG_INPUTS(4, 4), TG_OUTPUTS(1, 1),
              TG_PARAMS(tg_box_transform_params, box_transform_fields)},
     .describe = describe_transform,
     .lower = lower_transform},
    {.info = {TG_OP_GENERATE_PROPOSALS, "generate_proposals", "float, quantized", TG_INPUTS(4, 4), TG_OUTPUTS(4, 4),
              TG_PARAMS(tg_generate_proposals_params, generate_proposals_fields)},
     .describe = describe_proposals,
     .lower = lower_proposals},
    {.info = {TG_OP_HEATMAP_MAX_KEYPOINT, "heatmap_max_keypoint", "float, quantized", TG_INPUTS(2, 2),
              TG_OUTPUTS(2, 2)},
     .describe = describe_keypoints,
     .lower = lower_keypoints},
};

const tg_op_family tg_proposals_ops = {ops, TG_COUNT(ops)};
