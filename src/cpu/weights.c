#include "cpu/weights.h"

#include <string.h>

void tg_read_centred_weights(const tg_weight_run *run, int16_t *to)
{
    const uint8_t *from = (const uint8_t *)run->data + run->offset, flip = run->info->type == TG_S8 ? 0x80 : 0;
    const int32_t zero_point = tg_zero_point_at(run->info, run->channel) + flip;
    for (int64_t i = 0; i < run->count; i++)
        to[i] = (int16_t)((from[i * run->stride] ^ flip) - zero_point);
}

void tg_read_real_weights(const tg_weight_run *run, float *to)
{
    const tg_type type = run->info->type;
    if (type == TG_F32) {
        const float *from = (const float *)run->data + run->offset;
        if (run->stride == 1)
            memcpy(to, from, (size_t)run->count * sizeof *to);
        for (int64_t i = 0; i < run->count && run->stride != 1; i++)
            to[i] = from[i * run->stride];
        return;
    }
    const bool is_float = tg_type_is_float(type);
    const float scale = is_float ? 1 : tg_scale_at(run->info, run->channel);
    const float zero_point = is_float ? 0 : (float)tg_zero_point_at(run->info, run->channel);
    for (int64_t i = 0; i < run->count; i++)
        to[i] = ((float)tg_read_real(type, run->data, run->offset + i * run->stride) - zero_point) * scale;
}

void *tg_more_packed_weights(const tg_cpu_request *request, uint64_t format, size_t size, bool *fresh)
{
    const tg_view *view = &request->step->operands[TG_CONV_WEIGHTS];
    const tg_quantization *quant = &view->info.quant;
    const size_t channels = quant->scales ? (size_t)view->info.shape[quant->axis] : 0;

    /* Arrays count by their contents, since they may belong to a plan. */
    uint64_t key[] = {[8] = format,
                      size,
                      request->step->primitive,
                      (uintptr_t)tg_program_constant(request->program, view),
                      view->info.type,
                      channels ? tg_hash(quant->scales, channels * sizeof *quant->scales)
                               : tg_hash(&quant->scale, sizeof quant->scale),
                      quant->zero_points ? tg_hash(quant->zero_points, channels * sizeof *quant->zero_points)
                                         : (uint64_t)quant->zero_point};
    memcpy(key, view->info.shape, 4 * sizeof *key);
    memcpy(key + 4, view->stride, 4 * sizeof *key);

    tg_cache *cache = request->options->weights;
    if (!cache || !request->program->buffers[view->buffer].lasting ||
        (cache->room < (int64_t)size && !tg_cache_find(cache, key, sizeof key)))
        cache = request->weights;
    void **slot = tg_cache_slot(cache, key, sizeof key);
    *fresh = slot && !*slot;
    if (*fresh) {
        *slot = tg_region_data(cache->region, size);
        cache->room -= (int64_t)size;
    }
    return slot ? *slot : NULL;
}

void *tg_packed_weights(const tg_cpu_request *request, uint64_t format, size_t size, bool *fresh)
{
    request->program->buffers[request->step->operands[TG_CONV_WEIGHTS].buffer].packed_reads++;
    return tg_more_packed_weights(request, format, size, fresh);
}
