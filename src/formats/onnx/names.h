/* A hash table from names in a file to objects. Each name belongs to a space, such as one graph. */
#ifndef TG_FORMATS_ONNX_NAMES_H
#define TG_FORMATS_ONNX_NAMES_H

#include "base/memory.h"
#include "formats/onnx/protobuf.h"

/* To make one, set `region` alone. */
typedef struct tg_onnx_names {
    tg_region *region;
    struct tg_onnx_name *slots;
    size_t count, capacity;
} tg_onnx_names;

/* Where a name's object is kept, or NULL if the name is not in the table. */
void **tg_onnx_names_find(const tg_onnx_names *names, size_t space, tg_pb_bytes name);

/* Likewise, but a new name is added with a NULL object; NULL means out of memory. Earlier results become invalid. */
void **tg_onnx_names_add(tg_onnx_names *names, size_t space, tg_pb_bytes name);

#endif
