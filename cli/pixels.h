/* Images as tensors. */
#ifndef TEGULA_CLI_PIXELS_H
#define TEGULA_CLI_PIXELS_H

#include "array.h"
#include "image.h"

/* A tensor read as one image. */
typedef struct raster {
    int64_t height, width, channels;
    int32_t height_axis; /* the width's is the next */
    bool channels_first;
} raster;

/* Reads [1, H, W, C] or [H, W, C], or with `channels_first` [1, C, H, W] or [C, H, W]. Open sizes stay open. */
bool as_raster(const tg_tensor_info *info, bool channels_first, raster *result);
/* Whichever of the two readings gives one or three channels. */
bool as_picture(const tg_tensor_info *info, raster *result);

static inline int64_t raster_index(const raster *r, int64_t x, int64_t y, int64_t channel)
{
    return r->channels_first ? (channel * r->height + y) * r->width + x : (y * r->width + x) * r->channels + channel;
}

/* Real value = (pixel - mean) / std. */
typedef struct scaling {
    float mean[3], std[3];
    bool known; /* if not, an integer tensor holds the pixels themselves, less 128 in int8 */
} scaling;

/* Makes an array of an image, stretched to fit `info`. Open sizes take the image's own. */
bool image_to_array(const image *picture, tg_tensor_info info, const scaling *scale, array *result, tg_error *error);
/* The reverse, for one or three channels. Floats of unknown scaling are taken to end at 1 or, if they pass 2, at 255.
 */
bool array_to_image(const array *a, const raster *r, const scaling *scale, image *result, tg_error *error);

#endif
