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

/* How bytes become centred floats: under the right upper half, an unsigned one reads as 2^23 + itself. */
typedef struct centring {
    vi flip;
    vf zero;
} centring;

TG_INLINE vf load(const char *pixel, int64_t channel, const centring *bytes)
{
    return bytes ? (vf)(vi_load_u8(pixel + channel) ^ bytes->flip) - bytes->zero : vf_load(pixel + channel * 4);
}

TG_INLINE void across_by_pixels(const tg_resize_tile *tile, float *to, const char *from, int32_t taps,
                                const centring *bytes, bool narrow)
{
    const int64_t channels = tile->channels, stride = tile->stride, first = tile->inputs.begin;
    const int64_t width = tile->outputs.end - tile->outputs.begin;
    const int32_t *index = tile->x.index;
    const float *weight = tile->x.weight;
    for (int64_t x = 0; x < width; x++, to += channels, index += taps, weight += taps) {
        const char *a = from + (index[0] - first) * stride, *b = from + (index[taps > 1] - first) * stride;
        const vf weight_a = vf_splat(weight[0]), weight_b = vf_splat(weight[taps > 1]);
        TG_FOR_STEPS(i, narrow ? TG_LANES : channels, TG_LANES)
        {
            vf sum = load(a, i, bytes) * weight_a;
            if (taps > 1)
                sum = vf_fma(load(b, i, bytes), weight_b, sum);
            for (int32_t tap = 2; tap < taps; tap++)
                sum = vf_fma(load(from + (index[tap] - first) * stride, i, bytes), vf_splat(weight[tap]), sum);
            vf_store(to + i, sum);
        }
    }
}

TG_INLINE void across(const tg_resize_tile *tile, float *to, const char *from, const centring *bytes)
{
    if (tile->x.taps != 2)
        across_by_pixels(tile, to, from, tile->x.taps, bytes, false);
    else if (tile->channels <= TG_LANES)
        across_by_pixels(tile, to, from, 2, bytes, true);
    else
        across_by_pixels(tile, to, from, 2, bytes, false);
}

void TG_PER_UNIT(tg_resize_across)(const tg_resize_tile *tile, float *to, const char *from)
{
    const int32_t sign = tile->coding.type == TG_S8 ? 0x80 : 0;
    if (tile->picks.start && tile->x.taps == 2)
        across_by_picks(tile, to, (const float *)from, 2);
    else if (tile->picks.start)
        across_by_picks(tile, to, (const float *)from, tile->x.taps);
    else if (tile->coding.type == TG_F32)
        across(tile, to, from, NULL);
    else
        across(tile, to, from,
               &(centring){vi_splat(0x4b000000 | sign), vf_splat(0x1p23F + (float)(sign + tile->coding.zero_point))});
}

TG_INLINE vf blend_down(tg_resize_rows r, int64_t at)
{
    vf sum = {0};
    for (int32_t tap = 0; tap < r.taps; tap++)
        sum = blend(sum, vf_load(r.rows[tap] + at), vf_splat(r.weights[tap]), tap);
    return sum;
}

TG_INLINE void down(tg_resize_rows r, char *to, const tg_coding *coding)
{
    if (coding->type == TG_F32) {
        /* A store that crosses a cache line costs more than two loads that do. */
        vb_store_up_to(to, (vb)blend_down(r, 0), r.length * 4);
        int64_t i = TG_LANES - (int64_t)((uintptr_t)to % TG_VECTOR_BYTES / 4);
        for (; i + TG_LANES < r.length; i += TG_LANES)
            vf_store(to + i * 4, blend_down(r, i));
        if (r.length > TG_LANES)
            vf_store(to + (r.length - TG_LANES) * 4, blend_down(r, r.length - TG_LANES));
        return;
    }
    const uint8_t flip = coding->type == TG_S8 ? 0x80 : 0;
    const vh zero_point = vh_splat((int16_t)(coding->zero_point + flip));
    TG_FOR_STEPS(i, r.length, TG_VECTOR_BYTES)
    {
        vi four[4];
        TG_UNROLL
        for (int j = 0; j < 4; j++)
            four[j] = vi_round(blend_down(r, i + j * TG_LANES));
        vb_store_up_to(to + i, vb_narrow(four, zero_point) ^ flip, r.length);
    }
}

void TG_PER_UNIT(tg_resize_down)(const tg_resize_rows *rows, char *to, const tg_coding *coding)
{
    if (rows->taps != 2) {
        down(*rows, to, coding);
        return;
    }
    /* These copies can stay in registers, since no store can change them. */
    const float *const pair[] = {rows->rows[0], rows->rows[1]};
    const float weights[] = {rows->weights[0], rows->weights[1]};
    down((tg_resize_rows){pair, weights, 2, rows->length}, to, coding);
}
