/* Reading the weights and biases of conv, depthwise and matmul, and keeping what is packed from them. */
#ifndef TG_CPU_WEIGHTS_H
#define TG_CPU_WEIGHTS_H

#include "cpu/kernel.h"

/* A run of one output channel's weights. Offset and stride count elements. */
typedef struct tg_weight_run {
    const tg_tensor_info *info;
    const void *data;
    int64_t channel, offset, stride, count;
} tg_weight_run;

/* The real values of float or 8-bit weights. */
void tg_read_real_weights(const tg_weight_run *run, float *to);
/* The centred values of 8-bit weights. */
void tg_read_centred_weights(const tg_weight_run *run, int16_t *to);

/* One channel's bias, or 0 where `data` is NULL. */
static inline float tg_real_bias(const tg_view *bias, const void *data, int64_t channel)
{
    return data ? (float)tg_read_real(bias->info.type, data, channel * bias->stride[0]) : 0;
}

static inline int32_t tg_integer_bias(const tg_view *bias, const void *data, int64_t channel)
{
    return data ? ((const int32_t *)data)[channel * bias->stride[0]] : 0;
}

/* `size` bytes, on a cache line, for something that derives from a step's constant weights and `format` alone. Plans of
 * one model share it, so the caller fills it only if it is `fresh`. NULL when memory runs out. A kernel asks at
 * most once, and its runs then never read the weights themselves, which may be gone. */
void *tg_packed_weights(const tg_cpu_request *request, uint64_t format, size_t size, bool *fresh);

/* The same, for a kernel that has already asked once. */
void *tg_more_packed_weights(const tg_cpu_request *request, uint64_t format, size_t size, bool *fresh);

#endif
