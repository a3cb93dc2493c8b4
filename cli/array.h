/* Dense tensors of any type, read and written as real numbers. */
#ifndef TEGULA_CLI_ARRAY_H
#define TEGULA_CLI_ARRAY_H

#include "support.h"

typedef struct array {
    tg_tensor_info info;
    void *data;
} array;

/* A new array of zero bytes. */
bool create_array(const tg_tensor_info *info, array *result, tg_error *error);
void free_array(array *a);

bool is_float(tg_type type);
bool is_quantized(const tg_tensor_info *info);

/* An element as it is stored; the magnitude of a complex one. */
double stored_at(const array *a, int64_t index);
/* The real value that an element stands for. */
double real_at(const array *a, int64_t index);
/* Store the nearest value that the type has. */
void set_stored(array *a, int64_t index, double value);
void set_real(array *a, int64_t index, double value);

/* Fills an array with the same noise every time. Wide integers, which are usually indices or masks, get ones. */
void fill_random(array *a);

/* A description in words, such as "uint8 [1, 224, 224, 3]". */
typedef struct info_text {
    char text[256];
} info_text;
info_text describe_info(const tg_tensor_info *info);
/* An object with the name, type, shape and any quantization. */
json_t *info_to_json(const char *name, const tg_tensor_info *info);

#endif
