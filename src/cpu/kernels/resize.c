/* The two passes of resize. Each is compiled for two taps, and for any number. */
#include "cpu/resize.h"
#include "cpu/kernels/loops.h"

TG_INLINE vf blend(vf sum, vf value, vf weight, int32_t tap)
{
    return tap ? vf_fma(value, weight, sum) : value * weight;
}

TG_INLINE void across_by_picks(const tg_resize_tile *tile, float *to, const float *from, int32_t taps)
{
    const tg_resize_picks picks = tile->picks;
    const int64_t count = (tile->outputs.end - tile->outputs.begin) * tile->channels;
    for (int64_t i = 0, pick = 0; i < count; i += TG_LANES) {
        vf sum = {0};
        for (int32_t tap = 0; tap < taps; tap++, pick++) {
            const float *pair = from + picks.start[pick];
            const vi value =
                vi_permute2(vi_load(pair), vi_load(pair + TG_LANES), vi_load(picks.index + pick * TG_LANES));
            sum = blend(sum, (vf)value, vf_load(picks.weight + pick * TG_LANES), tap);
        }
        vf_store(to + i, sum);
    }
}

TG_INLINE void across_by_pixels(const tg_resize_tile *tile, float *to, const float *from, int32_t taps)
{
    const int64_t channels = tile->channels, stride = tile->stride, first = tile->inputs.begin;
    const int64_t width = tile->outputs.end - tile->outputs.begin;
    const int32_t *index = tile->x.index;
    const float *weight = tile->x.weight;
    for (int64_t x = 0; x < width; x++, to += channels, index += taps, weight += taps) {
        const float *a = from + (index[0] - first) * stride, *b = from + (index[taps > 1] - first) * stride;
        const vf weight_a = vf_splat(weight[0]), weight_b = vf_splat(weight[taps > 1]);
        TG_FOR_STEPS(i, channels, TG_LANES)
        {
            vf sum = vf_load(a + i) * weight_a;
            if (taps > 1)
                sum = vf_fma(vf_load(b + i), weight_b, sum);
            for (int32_t tap = 2; tap < taps; tap++)
                sum = vf_fma(vf_load(from + (index[tap] - first) * stride + i), vf_splat(weight[tap]), sum);
            vf_store(to + i, sum);
        }
    }
}

TG_INLINE void across(const tg_resize_tile *tile, float *to, const float *from, int32_t taps)
{
    if (tile->picks.start)
        across_by_picks(tile, to, from, taps);
    else
        across_by_pixels(tile, to, from, taps);
}

void TG_PER_UNIT(tg_resize_across)(const tg_resize_tile *tile, float *to, const float *from)
{
    if (tile->x.taps == 2)
        across(tile, to, from, 2);
    else
        across(tile, to, from, tile->x.taps);
}

TG_INLINE void down(float *to, const float *const *rows, const float *weights, int32_t taps, int64_t count)
{
    TG_FOR_STEPS(i, count, TG_LANES)
    {
        vf sum = {0};
        for (int32_t tap = 0; tap < taps; tap++)
            sum = blend(sum, vf_load(rows[tap] + i), vf_splat(weights[tap]), tap);
        vb_store_up_to(to + i, (vb)sum, count * 4);
    }
}

void TG_PER_UNIT(tg_resize_down)(float *to, const float *const *rows, const float *weights, int32_t taps, int64_t count)
{
    /* These copies can stay in registers, since no store can change them. */
    if (taps == 2)
        down(to, (const float *[]){rows[0], rows[1]}, (float[]){weights[0], weights[1]}, 2, count);
    else
        down(to, rows, weights, taps, count);
}
