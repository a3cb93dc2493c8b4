/* Resizing and cropping. */
#ifndef TEGULA_OPS_RESIZE_H
#define TEGULA_OPS_RESIZE_H

#include <tegula/op.h>

/* How an output cell is made of input cells. */
typedef enum tg_resize_method {
    TG_RESIZE_NEAREST = 0,
    TG_RESIZE_LINEAR,
    TG_RESIZE_CUBIC,
    TG_RESIZE_AREA, /* the mean of what the output cell covers, whatever `coordinates` says */
} tg_resize_method;

/* Where output cell i lies in the input. `step` is the input's size over the output's, or 1 over a given scale. */
typedef enum tg_resize_coordinates {
    TG_COORDINATES_HALF_PIXEL = 0,        /* (i + 0.5) * step - 0.5 */
    TG_COORDINATES_ASYMMETRIC,            /* i * step */
    TG_COORDINATES_ALIGN_CORNERS,         /* i * (input size - 1) / (output size - 1) */
    TG_COORDINATES_PYTORCH_HALF_PIXEL,    /* as half pixel, but 0 where the output has one cell */
    TG_COORDINATES_HALF_PIXEL_SYMMETRIC,  /* as half pixel, centred where a scale gives a fractional size */
    TG_COORDINATES_SHIFTED,               /* (i + 0.5) * step: TensorFlow's half pixel for nearest */
    TG_COORDINATES_SHIFTED_ALIGN_CORNERS, /* align corners at i + 0.5: TFLite's nearest with both flags */
    TG_COORDINATES_REGION,                /* align corners to the region; outside the input is `extrapolation` */
} tg_resize_coordinates;

/* Which cell is nearest to a coordinate. */
typedef enum tg_resize_rounding {
    TG_NEAREST_HALF_DOWN = 0,
    TG_NEAREST_HALF_UP,
    TG_NEAREST_FLOOR,
    TG_NEAREST_CEIL,
} tg_resize_rounding;

/* How given sizes are read. */
typedef enum tg_resize_aspect {
    TG_ASPECT_STRETCH = 0, /* as they are */
    TG_ASPECT_NOT_LARGER,  /* one scale for all their axes: the smallest */
    TG_ASPECT_NOT_SMALLER, /* likewise the largest */
} tg_resize_aspect;

/* All zeros gives the defaults, except that a cubic resize starts from tg_resize_defaults. */
typedef struct tg_resize_params {
    float cubic_coefficient;
    tg_resize_method method;
    tg_resize_coordinates coordinates;
    tg_resize_rounding rounding;
    tg_resize_aspect aspect;
    tg_ints size;             /* give this or `scale`, here or as an input */
    float scale[TG_MAX_RANK]; /* ended by 0, or one value throughout; a size is floor(input size * scale) */
    tg_ints axes;             /* of the sizes or scales; by default every axis or, if two fewer, the spatial ones */
    bool step_from_sizes;     /* scales only choose the sizes */
    bool antialias;           /* widen a linear or cubic filter when shrinking */
    bool exclude_outside;     /* drop taps outside the input and rescale the rest, rather than repeat the edge */
    float extrapolation;
} tg_resize_params;
static const tg_resize_params tg_resize_defaults = {-0.75F,
                                                    TG_RESIZE_NEAREST,
                                                    TG_COORDINATES_HALF_PIXEL,
                                                    TG_NEAREST_HALF_DOWN,
                                                    TG_ASPECT_STRETCH,
                                                    {0, {0}},
                                                    {0},
                                                    {0, {0}},
                                                    false,
                                                    false,
                                                    false,
                                                    0};

/* Inputs: x, then three optional lists, which count as absent when empty: integer sizes, float scales, and a float
 * region that has each axis's start and then each axis's end, as fractions. */
static inline tg_op tg_resize(const tg_resize_params *params)
{
    return tg_op_of(TG_OP_RESIZE, params, sizeof *params);
}

/* All zeros gives the defaults. */
typedef struct tg_crop_params {
    tg_size2 first, last; /* both are included; a `last` below `first` flips the axis */
    float extrapolation;  /* the real value outside the input */
} tg_crop_params;

/* Cuts a box out of each image of x, which has rank 4. */
static inline tg_op tg_crop(const tg_crop_params *params)
{
    return tg_op_of(TG_OP_CROP, params, sizeof *params);
}

/* `size` must be given. */
typedef struct tg_crop_and_resize_params {
    tg_size2 size;
    bool nearest;        /* in place of bilinear */
    float extrapolation; /* the real value outside the input */
} tg_crop_and_resize_params;

/* Inputs: x of rank 4; float boxes [B, 4] as top, left, bottom and right, where 0 and 1 are the first and last cell;
 * and each box's integer index into the batch [B]. Gives B images, in F32 unless declared otherwise. */
static inline tg_op tg_crop_and_resize(const tg_crop_and_resize_params *params)
{
    return tg_op_of(TG_OP_CROP_AND_RESIZE, params, sizeof *params);
}

#endif
