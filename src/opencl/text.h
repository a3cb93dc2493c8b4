/* Text that grows, and the kernel sources that the library carries. */
#ifndef TG_OPENCL_TEXT_H
#define TG_OPENCL_TEXT_H

#include "base/memory.h"

/* To make one, set `region` alone. Once memory has run out it sets `failed` and takes no more. */
typedef struct tg_cl_text {
    tg_region *region;
    char *bytes;
    size_t size, capacity;
    bool failed;
} tg_cl_text;

void tg_cl_append(tg_cl_text *text, const void *bytes, size_t size);
void tg_cl_add(tg_cl_text *text, const char *words);
void tg_cl_print(tg_cl_text *text, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* A float in OpenCL C, by its bits. Like tg_text, it lasts to the end of the expression. */
typedef struct tg_cl_literal {
    char text[24];
} tg_cl_literal;

tg_cl_literal tg_cl_float(float value);

/* kernels/NAME.cl, prim/formulas.h and prim/integers.h. cmake/EmbedSources.cmake defines these. */
extern const char tg_cl_common_source[], tg_cl_formulas_source[], tg_cl_integers_source[], tg_cl_words_source[],
    tg_cl_operations_source[], tg_cl_tile_source[], tg_cl_window_source[], tg_cl_product_source[],
    tg_cl_depthwise_source[], tg_cl_pack_source[], tg_cl_map_source[], tg_cl_pool_source[], tg_cl_reduce_source[],
    tg_cl_normalize_source[], tg_cl_resize_source[], tg_cl_gather_source[], tg_cl_copy_source[], tg_cl_join_source[],
    tg_cl_exchange_source[];

#endif
