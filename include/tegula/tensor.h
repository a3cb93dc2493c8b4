/* Descriptions of tensors: type, shape, layout and quantization. They hold no memory. */
#ifndef TEGULA_TENSOR_H
#define TEGULA_TENSOR_H

#include <tegula/base.h>

enum {
    TG_MAX_RANK = 8,
    TG_ANY_RANK = -1, /* as a rank: the whole shape is left open */
    TG_ANY_SIZE = -1, /* as a size: this axis is left open */
};

/* How one element is stored. */
typedef enum tg_type {
    TG_NO_TYPE = 0, /* marks an empty description, or an optional input that is absent */
    TG_F32,
    TG_F16,
    TG_BF16,
    TG_F64,  /* can be moved; there is no arithmetic on it */
    TG_BOOL, /* one byte, 0 or 1 */
    TG_U8,
    TG_S8,
    TG_U16,
    TG_S16,
    TG_U32,
    TG_S32,
    TG_U64,
    TG_S64,
    TG_COMPLEX64, /* two F32: real, then imaginary */
} tg_type;

/* Where spatial operators find the channels, at any rank. For weights the two read as OHWI and OIHW. */
typedef enum tg_layout {
    TG_NHWC = 0, /* channels last */
    TG_NCHW,     /* channels straight after the batch */
} tg_layout;

/* Real value = scale * (stored value - zero point). All zeros means that the tensor is not quantized. */
typedef struct tg_quantization {
    float scale;
    int32_t zero_point;
    const float *scales;        /* borrowed; if set, one for each index along `axis`, in place of `scale` */
    const int32_t *zero_points; /* borrowed; if set beside `scales`, likewise in place of `zero_point` */
    int32_t axis;
} tg_quantization;

/* A tensor's description. All zeros is the empty description, which validation fills in. */
typedef struct tg_tensor_info {
    tg_type type;
    tg_layout layout;
    int32_t rank;
    int64_t shape[TG_MAX_RANK]; /* outermost axis first, in the layout's order */
    tg_quantization quant;
} tg_tensor_info;

/* Arm Compute Library's quantized types. Each leaves the shape open: give it one with tg_shaped, or use it as it
 * is to choose an output's quantization and have its shape computed. */

/* QASYMM8: U8 with a zero point. */
TG_API tg_tensor_info tg_qasymm8(float scale, int32_t zero_point);
/* QASYMM8_SIGNED: S8 with a zero point. */
TG_API tg_tensor_info tg_qasymm8_signed(float scale, int32_t zero_point);
/* QSYMM8: S8 with zero point 0. */
TG_API tg_tensor_info tg_qsymm8(float scale);
/* QSYMM8_PER_CHANNEL: S8 with zero point 0 and a borrowed scale for each index along `axis`. */
TG_API tg_tensor_info tg_qsymm8_per_channel(const float *scales, int32_t axis);
/* QSYMM16: S16 with zero point 0. */
TG_API tg_tensor_info tg_qsymm16(float scale);
/* QASYMM16: U16 with a zero point. */
TG_API tg_tensor_info tg_qasymm16(float scale, int32_t zero_point);

/* Returns `info` with the given shape. */
TG_API tg_tensor_info tg_shaped(tg_tensor_info info, int32_t rank, const int64_t *shape);

/* The bytes in one element; 0 for a value that is no type. */
TG_API size_t tg_type_size(tg_type type);
/* A type's name as NumPy spells it, such as "float32" or "uint8". */
TG_API const char *tg_type_name(tg_type type);
/* The number of elements; 0 if the shape is open or invalid. */
TG_API int64_t tg_tensor_elements(const tg_tensor_info *info);
/* The bytes of a dense tensor; 0 if the shape is open or invalid. */
TG_API size_t tg_tensor_bytes(const tg_tensor_info *info);

#endif
