/* Operators on boxes and regions. Inputs are float or quantized and count by their real values. An output has the type
 * and quantization given for it, or else those of the input that it comes from. Corners are (x1, y1, x2, y2) unless an
 * operator says otherwise. An input in parentheses is optional. A `count` output is one S32 of shape [1], and tells
 * how much of the other outputs is not padding: see tg_slice. */
#ifndef TEGULA_OPS_DETECTION_H
#define TEGULA_OPS_DETECTION_H

#include <math.h>

#include <tegula/op.h>

/* The parameters of tg_detection_postprocess. Start from tg_detection_postprocess_defaults. */
typedef struct tg_detection_postprocess_params {
    float y_scale, x_scale, height_scale, width_scale; /* divide the deltas */
    int32_t max_detections;
    int32_t classes_per_detection; /* without `per_class`: the best classes reported for each box */
    int32_t detections_per_class;  /* with `per_class` */
    float score_threshold;         /* the lowest score that is kept */
    float iou_threshold;           /* the largest overlap that is kept */
    bool per_class;                /* suppress within each class, and not once by each box's best score */
    int32_t background_classes;    /* the leading scores that are skipped */
    int32_t first_label;           /* the number reported for the first class after those */
} tg_detection_postprocess_params;
static const tg_detection_postprocess_params tg_detection_postprocess_defaults = {1,   1, 1, 1,     0, 1,
                                                                                  100, 0, 0, false, 1, 0};

/* The end of an SSD: decodes boxes and suppresses those that overlap.
 * deltas [N, A, 4 or more], scores [N, A, classes], anchors [A, 4]
 * -> boxes [N, M, 4], classes [N, M], scores [N, M], counts [N].
 * Deltas and anchors are (y, x, height, width), and boxes (y1, x1, y2, x2). M is max_detections *
 * classes_per_detection. Outputs are F32 unless given another type, and are padded with zeros. */
static inline tg_op tg_detection_postprocess(const tg_detection_postprocess_params *params)
{
    return tg_op_of(TG_OP_DETECTION_POSTPROCESS, params, sizeof *params);
}

/* The parameters of tg_non_max_suppression. Start from tg_non_max_suppression_defaults. */
typedef struct tg_non_max_suppression_params {
    int32_t max_boxes;          /* for each batch item and class */
    float iou_threshold;        /* the largest overlap that is kept */
    float score_threshold;      /* only higher scores are kept */
    float sigma;                /* if positive, an overlap also multiplies a score by exp(-iou * iou / (2 * sigma)) */
    bool centred;               /* whether boxes are (x, y, width, height) around their centre */
    bool suppress_at_threshold; /* whether an overlap equal to the threshold is too much, as in TFLite */
} tg_non_max_suppression_params;
static const tg_non_max_suppression_params tg_non_max_suppression_defaults = {0, 0, -INFINITY, 0, false, false};

/* boxes, scores, (max_boxes), (iou_threshold), (score_threshold), (sigma) -> indices, scores, count.
 * Boxes are two opposite corners, y first. The optional inputs are single elements that replace the parameters.
 * Boxes [A, 4] and scores [A] give indices [max_boxes], best first. Boxes [N, A, 4] and scores [N, C, A] give a row
 * (batch, class, box) for each choice, [N * C * min(max_boxes, A), 3]. Indices are S32 unless given S64. */
static inline tg_op tg_non_max_suppression(const tg_non_max_suppression_params *params)
{
    return tg_op_of(TG_OP_NON_MAX_SUPPRESSION, params, sizeof *params);
}

/* What an overlap does to the score of the lesser box. */
typedef enum tg_suppression {
    TG_SUPPRESS_HARD = 0, /* drops it at the threshold */
    TG_SUPPRESS_LINEAR,   /* multiplies it by 1 - iou, from the threshold on */
    TG_SUPPRESS_GAUSSIAN, /* multiplies it by exp(-iou * iou / sigma) */
} tg_suppression;

/* The parameters of tg_box_nms_limit. */
typedef struct tg_box_nms_limit_params {
    float score_threshold;  /* only higher scores take part */
    int32_t max_detections; /* for each image; 0 or less means all */
    tg_suppression suppression;
    float iou_threshold;
    float sigma;
    float suppressed_score_threshold; /* a box is dropped once its score falls below this */
} tg_box_nms_limit_params;

/* Suppresses within each image and class, and keeps each image's best. Class 0 is the background.
 * scores [R, C], boxes [R, C * 4], images [R] -> scores [M], boxes [M, 4], classes [M], images [M], count.
 * `images` holds batch indices in ascending order. M is R * (C - 1). */
static inline tg_op tg_box_nms_limit(const tg_box_nms_limit_params *params)
{
    return tg_op_of(TG_OP_BOX_NMS_LIMIT, params, sizeof *params);
}

/* The parameters of tg_box_transform. */
typedef struct tg_box_transform_params {
    float weights[4];    /* divide the deltas; 0 means 1 */
    float max_log_scale; /* the upper bound on dw and dh; 0 is off */
} tg_box_transform_params;

/* Moves boxes by (dx, dy, dw, dh) for each class, and clips them to their image.
 * boxes [R, 4], deltas [R, C * 4], images [R], image sizes [N, 2] as (height, width) -> boxes [R, C * 4]. */
static inline tg_op tg_box_transform(const tg_box_transform_params *params)
{
    return tg_op_of(TG_OP_BOX_TRANSFORM, params, sizeof *params);
}

/* The parameters of tg_generate_proposals. */
typedef struct tg_generate_proposals_params {
    float stride_y, stride_x;              /* the image's pixels for each cell of the scores */
    int32_t pre_nms_limit, post_nms_limit; /* for each image; 0 or less means all */
    float iou_threshold;                   /* an overlap of this much or more is suppressed */
    float min_size;                        /* of a box's sides */
} tg_generate_proposals_params;

/* The end of a region proposal network.
 * scores [N, H, W, A], deltas [N, H, W, A * 4], anchors [A, 4], image sizes [N, 2]
 * -> scores [M], boxes [M, 4], images [M], count. The first two inputs may be NCHW. Boxes are by default in the image
 * sizes' type. M is N times the most that the limits allow. */
static inline tg_op tg_generate_proposals(const tg_generate_proposals_params *params)
{
    return tg_op_of(TG_OP_GENERATE_PROPOSALS, params, sizeof *params);
}

/* The parameters of tg_prior_box. Start from tg_prior_box_defaults. */
typedef struct tg_prior_box_params {
    float min_sizes[8];
    float max_sizes[8];     /* none, or one for each min size */
    float aspect_ratios[8]; /* besides 1 */
    float variances[4];     /* one or four */
    bool flip;              /* whether each ratio also gives its inverse */
    bool clip;              /* to the image */
    tg_size2 image;         /* 0 takes the size of the second input */
    float step_y, step_x;   /* between centres; 0 spreads them over the image */
    float offset;           /* of a centre in its cell */
} tg_prior_box_params;
static const tg_prior_box_params tg_prior_box_defaults = {{0}, {0}, {0}, {0}, false, false, {0, 0}, 0, 0, 0.5F};

/* SSD's anchors, which depend only on shapes: features, (image) -> F32 [2, H * W * priors * 4], the corners as
 * fractions of the image and then their variances. Each list ends at its first 0. */
static inline tg_op tg_prior_box(const tg_prior_box_params *params)
{
    return tg_op_of(TG_OP_PRIOR_BOX, params, sizeof *params);
}

/* The parameters of tg_roi_align. */
typedef struct tg_roi_align_params {
    tg_size2 size;
    float scale_y, scale_x; /* from the boxes' coordinates to x's; 0 means 1 */
    tg_size2 samples;       /* for each output cell; 0 takes one for each input cell that it covers */
    bool half_pixel;        /* shift boxes by half a cell, and let them be smaller than one */
    bool largest; /* take the largest weighted corner of any sample, as ONNX does, and not the samples' mean */
} tg_roi_align_params;

/* x, boxes [R, 4], (images [R]) -> [R, height, width, C] in x's layout: each box resampled bilinearly. Without
 * `images`, boxes are [R, 5] and start with their batch index. */
static inline tg_op tg_roi_align(const tg_roi_align_params *params)
{
    return tg_op_of(TG_OP_ROI_ALIGN, params, sizeof *params);
}

/* The parameters of tg_roi_pool. */
typedef struct tg_roi_pool_params {
    tg_size2 size;
    float scale_y, scale_x; /* from the boxes' coordinates to x's; 0 means 1 */
} tg_roi_pool_params;

/* x, boxes, (images) -> as tg_roi_align, but the largest value in each cell of a box rounded to whole cells. */
static inline tg_op tg_roi_pool(const tg_roi_pool_params *params)
{
    return tg_op_of(TG_OP_ROI_POOL, params, sizeof *params);
}

/* heatmaps [R, H, W, K] in either layout, boxes [R, 4] -> scores [R, K], points [R, K, 2] as (x, y): each map's peak,
 * refined by a quadratic fit and placed in its box. */
static inline tg_op tg_heatmap_max_keypoint(void)
{
    return tg_op_of(TG_OP_HEATMAP_MAX_KEYPOINT, NULL, 0);
}

/* How tg_grid_sample reads between cells. */
typedef enum tg_grid_filter {
    TG_GRID_LINEAR = 0,
    TG_GRID_NEAREST,
    TG_GRID_CUBIC,
} tg_grid_filter;

/* What tg_grid_sample reads outside the input. */
typedef enum tg_grid_border {
    TG_GRID_ZEROS = 0,
    TG_GRID_EDGE,
    TG_GRID_REFLECT,
} tg_grid_border;

/* The parameters of tg_grid_sample. */
typedef struct tg_grid_sample_params {
    tg_grid_filter filter;
    tg_grid_border border;
    bool align_corners; /* whether -1 and 1 are the centres of the outermost cells, and not their far edges */
} tg_grid_sample_params;

/* x with k spatial axes, grid [N, S1 .. Sk, k] -> x read at the grid's points, in x's layout; k is 1 to 3. A point
 * lists its innermost coordinate first, and -1 to 1 spans the input. */
static inline tg_op tg_grid_sample(const tg_grid_sample_params *params)
{
    return tg_op_of(TG_OP_GRID_SAMPLE, params, sizeof *params);
}

#endif
