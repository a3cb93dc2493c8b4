#include "cpu/kernels/gemm.h"

/* Transposes 16 bytes of each channel into up to four vectors. */
TG_INLINE void transpose_sixteens(const char *const from[TG_LANES], int64_t at, int64_t count, char *to,
                                  ptrdiff_t stride)
{
    vi rows[4];
    TG_UNROLL
    for (int i = 0; i < 4; i++) {
        const char *pieces[TG_LANES / 4];
        TG_UNROLL
        for (int piece = 0; piece < TG_LANES / 4; piece++)
            pieces[piece] = from[4 * piece + i] + at;
        rows[i] = (vi)vb_load_sixteens(pieces);
    }
    TG_UNROLL
    for (int i = 0; i < 4; i++)
        if (i < count)
            vi_store(to + i * stride,
                     vi_zip_pairs(vi_zip(rows[0], rows[1], i / 2), vi_zip(rows[2], rows[3], i / 2), i % 2));
}

static void interleave_rows(const tg_gemm_packing *packing, int64_t bytes, char *to, ptrdiff_t stride)
{
    const char *from[TG_LANES];
    for (int lane = 0; lane < TG_LANES; lane++)
        from[lane] = packing->from + tg_min(lane, packing->channels - 1) * packing->channel_stride;
    int64_t at = 0;
    for (; at + 16 <= bytes; at += 16, to += 4 * stride)
        transpose_sixteens(from, at, 4, to, stride);
    if (at == bytes)
        return;
    char rest[TG_LANES][TG_VECTOR_BYTES];
    for (int lane = 0; lane < TG_LANES; lane++) {
        vb_store(rest[lane], vb_load_part(from[lane] + at, bytes - at));
        from[lane] = rest[lane];
    }
    transpose_sixteens(from, 0, tg_divide_up(bytes - at, TG_WORD_SIZE), to, stride);
}

void TG_PER_UNIT(tg_interleave)(const tg_gemm_packing *packing, int size, char *to, ptrdiff_t stride)
{
    const char *from = packing->from;
    const int64_t channels = packing->channels, values = packing->values, step = packing->value_stride;
    if (step == size) {
        interleave_rows(packing, values * size, to, stride);
    } else if (size == TG_WORD_SIZE) {
        for (int64_t i = 0; i < values; i++)
            vb_store(to + i * stride, vb_load_up_to(from + i * step, channels * size));
    } else {
        for (int64_t first = 0; first < values; first += 4, to += stride) {
            vu word = {0};
            for (int64_t i = 0; i < tg_min(4, values - first); i++)
                word |= (vu)vi_load_sized(from + (first + i) * step, 1, channels < TG_LANES, channels) << (int)(8 * i);
            vi_store(to, (vi)word);
        }
    }
}

void TG_PER_UNIT(tg_finish_float_sums)(const tg_gemm_task *task, const vf *sums, int64_t first, int64_t count)
{
    const tg_gemm_task own = *task;
    const tg_cpu_output format = *task->format;
    for (int64_t at = 0; at < own.channels * 4; at += TG_VECTOR_BYTES, sums++) {
        const int64_t left = own.channels * 4 - at;
        for (int64_t pixel = first; pixel < first + count; pixel++) {
            vf value = sums[(pixel - first) * own.vectors];
            if (own.addend)
                value += (vf)vb_load_up_to(own.addend + pixel * own.addend_stride + at, left);
            vb_store_up_to(own.output + pixel * own.output_stride + at, (vb)finish_floats(&format, value), left);
        }
    }
}

static void finish_wide_sums(const tg_gemm_task *task, const vi *sums, char *output, int64_t count)
{
    const tg_gemm_task own = *task;
    const tg_cpu_output format = *task->format;
    for (int64_t channel = 0; channel < own.channels; channel += TG_LANES, sums++) {
        for (int64_t pixel = 0; pixel < count; pixel++) {
            vi value = sums[pixel * own.vectors];
            if (format.type == TG_F32)
                value = (vi)finish_floats(&format, vf_from_vi(value) * vf_load(own.multipliers + channel));
            vb_store_up_to(output + pixel * own.output_stride + 4 * channel, (vb)value, 4 * (own.channels - channel));
        }
    }
}

void TG_PER_UNIT(tg_finish_integer_sums)(const tg_gemm_task *task, const vi *sums, int64_t first, int64_t count)
{
    const tg_gemm_task own = *task;
    const tg_cpu_output format = *task->format;
    char *output = own.output + first * own.output_stride;
    if (!tg_type_is_byte(format.type)) {
        finish_wide_sums(task, sums, output, count);
        return;
    }
    for (int32_t channel = 0; channel < own.channels; channel += 4 * TG_LANES) {
        int32_t vectors[4];
        vf multipliers[4];
        TG_UNROLL
        for (int i = 0; i < 4; i++) {
            vectors[i] = (int32_t)tg_min(channel / TG_LANES + i, own.vectors - 1);
            multipliers[i] = vf_load(own.multipliers + vectors[i] * TG_LANES);
        }
        for (int64_t pixel = 0; pixel < count; pixel++) {
            vi four[4];
            TG_UNROLL
            for (int i = 0; i < 4; i++)
                four[i] = requantize(sums[pixel * own.vectors + vectors[i]], multipliers[i]);
            vb_store_up_to(output + pixel * own.output_stride + channel,
                           finish_bytes(&format, vb_narrow(four, vh_splat(format.zero_point))), own.channels - channel);
        }
    }
}
