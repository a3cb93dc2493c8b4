/* The tensors of a .tflite file: their descriptions and their constant data. */
#ifndef TG_FORMATS_TFLITE_TENSORS_H
#define TG_FORMATS_TFLITE_TENSORS_H

#include "formats/tflite/flatbuffers.h"
#include "tensor/info.h"

/* The fields of the schema's Tensor. */
enum {
    TG_TENSOR_SHAPE,
    TG_TENSOR_TYPE,
    TG_TENSOR_BUFFER,
    TG_TENSOR_NAME,
    TG_TENSOR_QUANTIZATION,
    TG_TENSOR_IS_VARIABLE,
    TG_TENSOR_SPARSITY,
    TG_TENSOR_SHAPE_SIGNATURE,
    TG_TENSOR_EXTERNAL_BUFFER = 10,
};

/* Where the data of constants comes from. */
typedef struct tg_tflite_storage {
    tg_flat_vector buffers;
    tg_region *region; /* takes what cannot be used in place */
    int64_t expanded;  /* bytes so far */
} tg_tflite_storage;

/* Whether a tensor is the handle of a variable, which holds no numbers. */
bool tg_tflite_is_resource(tg_flat_table tensor);

/* Describes a tensor, with the shape that it was saved with. Types narrower than a byte widen to one. */
tg_status tg_tflite_describe(tg_tflite_storage *storage, tg_flat_table tensor, tg_tensor_info *info, tg_error *error);

/* A tensor's first scale and zero point, whatever its type. */
tg_status tg_tflite_lone_scale(tg_flat_table tensor, tg_quantization *quant, tg_error *error);

/* Opens the sizes that the tensor's shape signature leaves to each run. */
void tg_tflite_open_sizes(tg_flat_table tensor, tg_tensor_info *info);

/* The bytes of one of the file's buffers; they are absent for a tensor that is computed. */
tg_status tg_tflite_buffer(const tg_tflite_storage *storage, int32_t index, tg_flat_vector *bytes, tg_error *error);

/* Describes one of `tensors` and finds its dense data, or NULL if it has none. Plain data is used in place. Packed and
 * sparse data is expanded, and data that is quantized block by block becomes F32. */
tg_status tg_tflite_constant(tg_tflite_storage *storage, tg_flat_vector tensors, int32_t index, tg_tensor_info *info,
                             const void **data, tg_error *error);

/* Scatters the `count` stored `values` of a sparse tensor over `dense`, which is zeroed. */
tg_status tg_tflite_expand_sparse(tg_flat_table sparsity, const tg_tensor_info *info, const void *values, size_t count,
                                  void *dense, tg_error *error);

#endif
