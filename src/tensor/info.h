/* Checking, comparing and printing tensor descriptions. */
#ifndef TG_TENSOR_INFO_H
#define TG_TENSOR_INFO_H

#include "base/memory.h"
#include "tensor/types.h"

/* No tensor has more bytes than this, counting an empty axis as 1, so that products of its sizes cannot overflow. */
#define TG_MAX_TENSOR_BYTES (sizeof(size_t) > 4 ? INT64_C(1) << 40 : INT64_C(1) << 30)

/* The logical sizes of a rank-3 or rank-4 tensor in either layout. At rank 3 the one spatial axis is the height. */
typedef struct tg_image_shape {
    int64_t batch, height, width, channels;
} tg_image_shape;

/* Text for a message, returned by value: tg_shape_text(info).text lasts to the end of the expression. */
typedef struct tg_text {
    char text[256];
} tg_text;

/* Checks the type, layout, shape and quantization. The shape may be open. */
tg_status tg_info_check(const tg_tensor_info *info, tg_error *error);

/* Whether the rank and every size are given. */
bool tg_shape_is_known(const tg_tensor_info *info);
bool tg_same_shape(const tg_tensor_info *a, const tg_tensor_info *b);
bool tg_same_quantization(const tg_tensor_info *a, const tg_tensor_info *b);

/* Whether it has a type and a known shape. */
static inline bool tg_info_is_complete(const tg_tensor_info *info)
{
    return info->type != TG_NO_TYPE && tg_shape_is_known(info);
}

static inline bool tg_is_quantized(const tg_tensor_info *info)
{
    return info->quant.scale != 0 || info->quant.scales;
}

/* The scale at an index along the quantization's axis; 1 for a tensor that is not quantized. */
static inline float tg_scale_at(const tg_tensor_info *info, int64_t index)
{
    if (info->quant.scales)
        return info->quant.scales[index];
    return info->quant.scale != 0 ? info->quant.scale : 1;
}

static inline int32_t tg_zero_point_at(const tg_tensor_info *info, int64_t index)
{
    return info->quant.zero_points ? info->quant.zero_points[index] : info->quant.zero_point;
}

static inline int32_t tg_channel_axis(const tg_tensor_info *info)
{
    return info->layout == TG_NCHW ? 1 : info->rank - 1;
}

static inline int32_t tg_first_spatial_axis(const tg_tensor_info *info)
{
    return info->layout == TG_NCHW ? 2 : 1;
}

tg_image_shape tg_image_shape_of(const tg_tensor_info *info);
/* Sets the sizes of a tensor that already has its rank and layout. */
void tg_set_image_shape(tg_tensor_info *info, tg_image_shape image);

/* Replaces borrowed per-channel arrays with copies in `region`. */
tg_status tg_info_keep(tg_region *region, tg_tensor_info *info, tg_error *error);

/* "[1, ?, 3]" */
tg_text tg_shape_text(const tg_tensor_info *info);
/* "uint8 (scale 0.5, zero point 9)" */
tg_text tg_type_text(const tg_tensor_info *info);

#endif
