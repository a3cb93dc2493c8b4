#include "pixels.h"

#include <math.h>

bool as_raster(const tg_tensor_info *info, bool channels_first, raster *result)
{
    const int32_t first = info->rank - 3;
    if (first != 0 && (first != 1 || (info->shape[0] != 1 && info->shape[0] != TG_ANY_SIZE)))
        return false;
    const int32_t height_axis = first + channels_first;
    *result = (raster){.height = info->shape[height_axis],
                       .width = info->shape[height_axis + 1],
                       .channels = info->shape[channels_first ? first : first + 2],
                       .height_axis = height_axis,
                       .channels_first = channels_first};
    return true;
}

bool as_picture(const tg_tensor_info *info, raster *result)
{
    for (int channels = 3; channels >= 1; channels -= 2)
        for (int channels_first = 0; channels_first <= 1; channels_first++)
            if (as_raster(info, channels_first, result) && result->channels == channels)
                return true;
    return false;
}

static int offset_of(tg_type type)
{
    return type == TG_S8 ? 128 : 0;
}

static bool holds_plain_pixels(const tg_tensor_info *info)
{
    return !is_float(info->type) && (tg_type_size(info->type) == 1 || !is_quantized(info));
}

/* Rec. 601, as JPEG and Pillow have it. */
static double luma(const uint8_t *rgb)
{
    return rint(0.299 * rgb[0] + 0.587 * rgb[1] + 0.114 * rgb[2]);
}

static void store_pixels(const image *picture, const raster *r, const scaling *scale, array *a)
{
    for (int64_t y = 0; y < r->height; y++) {
        for (int64_t x = 0; x < r->width; x++) {
            for (int64_t c = 0; c < r->channels; c++) {
                const double value = r->channels == 1 ? luma(pixel_at(picture, x, y)) : pixel_at(picture, x, y)[c];
                if (scale->known)
                    set_real(a, raster_index(r, x, y, c), (value - scale->mean[c]) / scale->std[c]);
                else
                    set_stored(a, raster_index(r, x, y, c), value - offset_of(a->info.type));
            }
        }
    }
}

bool image_to_array(const image *picture, tg_tensor_info info, const scaling *scale, array *result, tg_error *error)
{
    raster r;
    if (!as_picture(&info, &r))
        return FAIL(error, "the model takes %s, which is not one grey or RGB image; give it a .npy file",
                    describe_info(&info).text);
    if (!scale->known && !holds_plain_pixels(&info))
        return FAIL(error,
                    "the model takes %s and does not say how to scale pixels. Give --mean and --std: 127.5 and 127.5 "
                    "for values from -1 to 1, 0 and 255 for 0 to 1, or 0 and 1 for 0 to 255",
                    tg_type_name(info.type));
    info.shape[0] = info.rank == 4 ? 1 : info.shape[0];
    info.shape[r.height_axis] = r.height = r.height == TG_ANY_SIZE ? picture->height : r.height;
    info.shape[r.height_axis + 1] = r.width = r.width == TG_ANY_SIZE ? picture->width : r.width;

    SCOPED(free_image) image resized = {0};
    const bool fits = r.width == picture->width && r.height == picture->height;
    if (!fits && !(create_image(r.width, r.height, &resized, error) && resize_image(picture, &resized, error)))
        return false;
    if (!create_array(&info, result, error))
        return false;
    store_pixels(fits ? picture : &resized, &r, scale, result);
    return true;
}

static scaling guess_scaling(const array *a)
{
    double largest = 0;
    for (int64_t i = tg_tensor_elements(&a->info); i-- > 0;)
        largest = fmax(largest, real_at(a, i));
    const float std = largest > 2 ? 1 : 255;
    return (scaling){.std = {std, std, std}, .known = true};
}

bool array_to_image(const array *a, const raster *r, const scaling *scale, image *result, tg_error *error)
{
    if (!create_image(r->width, r->height, result, error))
        return false;
    const scaling s = scale->known || holds_plain_pixels(&a->info) ? *scale : guess_scaling(a);
    for (int64_t y = 0; y < r->height; y++) {
        for (int64_t x = 0; x < r->width; x++) {
            for (int64_t c = 0; c < 3; c++) {
                const int64_t channel = c % r->channels, index = raster_index(r, x, y, channel);
                const double value = s.known ? real_at(a, index) * s.std[channel] + s.mean[channel]
                                             : stored_at(a, index) + offset_of(a->info.type);
                pixel_at(result, x, y)[c] = (uint8_t)fmin(fmax(rint(value), 0), 255);
            }
        }
    }
    return true;
}
