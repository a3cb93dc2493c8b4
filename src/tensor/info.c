#include "tensor/info.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/error.h"
#include "base/format.h"
#include "base/sizes.h"

static tg_tensor_info quantized(tg_type type, tg_quantization quant)
{
    return (tg_tensor_info){.type = type, .rank = TG_ANY_RANK, .quant = quant};
}

tg_tensor_info tg_qasymm8(float scale, int32_t zero_point)
{
    return quantized(TG_U8, (tg_quantization){.scale = scale, .zero_point = zero_point});
}

tg_tensor_info tg_qasymm8_signed(float scale, int32_t zero_point)
{
    return quantized(TG_S8, (tg_quantization){.scale = scale, .zero_point = zero_point});
}

tg_tensor_info tg_qsymm8(float scale)
{
    return quantized(TG_S8, (tg_quantization){.scale = scale});
}

tg_tensor_info tg_qsymm8_per_channel(const float *scales, int32_t axis)
{
    return quantized(TG_S8, (tg_quantization){.scales = scales, .axis = axis});
}

tg_tensor_info tg_qsymm16(float scale)
{
    return quantized(TG_S16, (tg_quantization){.scale = scale});
}

tg_tensor_info tg_qasymm16(float scale, int32_t zero_point)
{
    return quantized(TG_U16, (tg_quantization){.scale = scale, .zero_point = zero_point});
}

tg_tensor_info tg_shaped(tg_tensor_info info, int32_t rank, const int64_t *shape)
{
    info.rank = rank;
    for (int32_t axis = 0; axis < TG_MAX_RANK; axis++)
        info.shape[axis] = axis < rank ? shape[axis] : 0;
    return info;
}

bool tg_shape_is_known(const tg_tensor_info *info)
{
    if (info->rank < 0 || info->rank > TG_MAX_RANK)
        return false;
    for (int32_t axis = 0; axis < info->rank; axis++)
        if (info->shape[axis] < 0)
            return false;
    return true;
}

int64_t tg_tensor_elements(const tg_tensor_info *info)
{
    if (!tg_shape_is_known(info))
        return 0;
    int64_t count = 1;
    for (int32_t axis = 0; axis < info->rank; axis++)
        count = tg_saturating_multiply(count, info->shape[axis]);
    return count <= TG_MAX_TENSOR_BYTES ? count : 0;
}

size_t tg_tensor_bytes(const tg_tensor_info *info)
{
    const int64_t bytes = tg_tensor_elements(info) * (int64_t)tg_type_size(info->type);
    return bytes <= TG_MAX_TENSOR_BYTES ? (size_t)bytes : 0;
}

static int64_t scale_count(const tg_tensor_info *info)
{
    return info->quant.scales ? info->shape[info->quant.axis] : 1;
}

static tg_status check_quantization(const tg_tensor_info *info, tg_error *error)
{
    const tg_quantization *quant = &info->quant;
    TG_REQUIRE(quant->scales || !quant->zero_points, "per-channel zero points need per-channel scales");
    if (!tg_is_quantized(info)) {
        TG_REQUIRE(quant->zero_point == 0, "zero point %" PRId32 " has no scale", quant->zero_point);
        return TG_OK;
    }
    TG_REQUIRE(tg_type_is_integer(info->type), "a %s tensor cannot be quantized", tg_type_name(info->type));
    TG_REQUIRE(!quant->scales || (quant->axis >= 0 && quant->axis < info->rank && info->shape[quant->axis] >= 0),
               "per-channel quantization needs a known size on axis %" PRId32 " of shape %s", quant->axis,
               tg_shape_text(info).text);
    const int64_t count = scale_count(info), min = tg_type_min(info->type), max = tg_type_max(info->type);
    for (int64_t i = 0; i < count; i++) {
        const float scale = tg_scale_at(info, i);
        const int32_t zero_point = tg_zero_point_at(info, i);
        TG_REQUIRE(isfinite(scale) && scale >= 0, "scale %g is negative or not finite", scale);
        TG_REQUIRE(zero_point >= min && zero_point <= max, "zero point %" PRId32 " is outside the range of %s",
                   zero_point, tg_type_name(info->type));
    }
    return TG_OK;
}

tg_status tg_info_check(const tg_tensor_info *info, tg_error *error)
{
    TG_REQUIRE(tg_type_size(info->type), "%d is not a tensor type", (int)info->type);
    TG_REQUIRE(info->layout == TG_NHWC || info->layout == TG_NCHW, "%d is not a layout", (int)info->layout);
    TG_REQUIRE(info->rank >= TG_ANY_RANK, "rank %" PRId32 " is negative", info->rank);
    TG_SUPPORT(info->rank <= TG_MAX_RANK, "rank %" PRId32 " is above the limit of %d", info->rank, TG_MAX_RANK);
    int64_t bytes = (int64_t)tg_type_size(info->type);
    for (int32_t axis = 0; axis < info->rank; axis++) {
        TG_REQUIRE(info->shape[axis] >= TG_ANY_SIZE, "size %" PRId64 " of axis %" PRId32 " is negative",
                   info->shape[axis], axis);
        bytes = tg_saturating_multiply(bytes, tg_max(info->shape[axis], 1));
    }
    TG_SUPPORT(bytes <= TG_MAX_TENSOR_BYTES, "a %s tensor of shape %s is above the limit of %" PRId64 " bytes",
               tg_type_name(info->type), tg_shape_text(info).text, TG_MAX_TENSOR_BYTES);
    return check_quantization(info, error);
}

bool tg_same_shape(const tg_tensor_info *a, const tg_tensor_info *b)
{
    return a->rank == b->rank && memcmp(a->shape, b->shape, (size_t)tg_max(a->rank, 0) * sizeof *a->shape) == 0;
}

bool tg_same_quantization(const tg_tensor_info *a, const tg_tensor_info *b)
{
    if (tg_is_quantized(a) != tg_is_quantized(b) || !a->quant.scales != !b->quant.scales)
        return false;
    if (a->quant.scales && (a->quant.axis != b->quant.axis || scale_count(a) != scale_count(b)))
        return false;
    for (int64_t i = 0; i < scale_count(a); i++)
        if (tg_scale_at(a, i) != tg_scale_at(b, i) || tg_zero_point_at(a, i) != tg_zero_point_at(b, i))
            return false;
    return true;
}

tg_image_shape tg_image_shape_of(const tg_tensor_info *info)
{
    const int64_t *spatial = info->shape + tg_first_spatial_axis(info);
    return (tg_image_shape){.batch = info->shape[0],
                            .height = spatial[0],
                            .width = info->rank > 3 ? spatial[1] : 1,
                            .channels = info->shape[tg_channel_axis(info)]};
}

void tg_set_image_shape(tg_tensor_info *info, tg_image_shape image)
{
    int64_t *spatial = info->shape + tg_first_spatial_axis(info);
    info->shape[0] = image.batch;
    spatial[0] = image.height;
    if (info->rank > 3)
        spatial[1] = image.width;
    info->shape[tg_channel_axis(info)] = image.channels;
}

tg_status tg_info_keep(tg_region *region, tg_tensor_info *info, tg_error *error)
{
    tg_quantization *quant = &info->quant;
    const size_t count = (size_t)scale_count(info);
    if (quant->scales) {
        quant->scales = tg_region_copy(region, quant->scales, count * sizeof *quant->scales);
        TG_ALLOCATED(quant->scales);
    }
    if (quant->zero_points) {
        quant->zero_points = tg_region_copy(region, quant->zero_points, count * sizeof *quant->zero_points);
        TG_ALLOCATED(quant->zero_points);
    }
    return TG_OK;
}

tg_text tg_shape_text(const tg_tensor_info *info)
{
    if (info->rank < 0)
        return (tg_text){"[...]"};
    tg_text result = {"["};
    int length = 1; /* eight sizes of 20 characters always fit */
    for (int32_t axis = 0; axis < info->rank && axis < TG_MAX_RANK; axis++)
        length +=
            snprintf(result.text + length, sizeof result.text - (size_t)length,
                     info->shape[axis] == TG_ANY_SIZE ? "%s?" : "%s%" PRId64, axis ? ", " : "", info->shape[axis]);
    result.text[length] = ']';
    return result;
}

tg_text tg_type_text(const tg_tensor_info *info)
{
    tg_text result;
    const char *name = tg_type_name(info->type);
    if (info->quant.scales)
        snprintf(result.text, sizeof result.text, "%s (scales along axis %" PRId32 ")", name, info->quant.axis);
    else if (tg_is_quantized(info))
        tg_format(result.text, sizeof result.text, "%s (scale %.9g, zero point %" PRId32 ")", name, info->quant.scale,
                  info->quant.zero_point);
    else
        snprintf(result.text, sizeof result.text, "%s", name);
    return result;
}
