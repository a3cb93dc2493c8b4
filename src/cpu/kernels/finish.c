/* From stored sums to a task's output, for whatever does not come straight out of a tile's registers. */
#include "cpu/kernels/gemm.h"

/* One vector of each pixel, of which `size` bytes count. */
TG_INLINE void finish_float_column(const tg_gemm_task *task, const tg_cpu_output *format, const vf *sums,
                                   tg_span pixels, int64_t at, int64_t size, bool added)
{
    const char *addend = added ? task->addend + pixels.begin * task->addend_stride + at : NULL;
    char *to = task->output + pixels.begin * task->output_stride + at;
    for (int64_t i = 0; i < pixels.end - pixels.begin; i++, sums += task->vectors) {
        const vf sum = added ? *sums + (vf)vb_load_up_to(addend + i * task->addend_stride, size) : *sums;
        vb_store_up_to(to + i * task->output_stride, (vb)finish_floats(format, sum), size);
    }
}

void TG_PER_UNIT(tg_finish_float_sums)(const tg_gemm_task *task, const void *sums, int64_t first, int64_t count)
{
    const tg_gemm_task own = *task;
    const tg_cpu_output format = *task->format, bounded = {.bounds = format.bounds};
    const tg_span pixels = {first, first + count};
    const vf *column = sums;
    for (int64_t at = 0; at < own.channels * 4; at += TG_VECTOR_BYTES, column++) {
        const int64_t left = own.channels * 4 - at;
        if (left < TG_VECTOR_BYTES || (own.addend && format.hard_swish))
            finish_float_column(&own, &format, column, pixels, at, left, own.addend);
        else if (own.addend)
            finish_float_column(&own, &bounded, column, pixels, at, TG_VECTOR_BYTES, true);
        else if (format.hard_swish)
            finish_float_column(&own, &format, column, pixels, at, TG_VECTOR_BYTES, false);
        else
            finish_float_column(&own, &bounded, column, pixels, at, TG_VECTOR_BYTES, false);
    }
}

static void finish_wide(const tg_gemm_task *task, const vi *sums, int64_t first, int64_t count)
{
    const tg_gemm_task own = *task;
    const tg_cpu_output format = *task->format;
    for (int64_t channel = 0; channel < own.channels; channel += TG_LANES, sums++) {
        for (int64_t pixel = 0; pixel < count; pixel++) {
            vi value = sums[pixel * own.vectors];
            if (format.type == TG_F32)
                value = (vi)finish_floats(&format, vf_from_vi(value) * vf_load(own.multipliers + channel));
            vb_store_up_to(own.output + (first + pixel) * own.output_stride + 4 * channel, (vb)value,
                           4 * (own.channels - channel));
        }
    }
}

static void finish_any_bytes(const tg_gemm_task *task, const vi *sums, int64_t first, int64_t count)
{
    const tg_gemm_task own = *task;
    const tg_cpu_output format = *task->format;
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
            vb_store_up_to(own.output + (first + pixel) * own.output_stride + channel,
                           finish_bytes(&format, vb_narrow(four, vh_splat(format.zero_point))), own.channels - channel);
        }
    }
}

/* Four vectors at a time. The last step moves back over the one before it. */
TG_INLINE void finish_tiles(const tg_gemm_task *task, const vi *sums, int64_t first, int64_t count, int vectors)
{
    const tg_cpu_output format = *task->format;
    vf multipliers[4]; /* no store can change these copies */
    TG_UNROLL
    for (int i = 0; i < vectors; i++)
        multipliers[i] = vf_load(task->multipliers + i * TG_LANES);
    const tg_gemm_task own = {.channels = task->channels,
                              .multipliers = (const float *)multipliers,
                              .format = &format,
                              .output = task->output + first * task->output_stride,
                              .output_stride = task->output_stride};
    const int pixels = 4 / vectors;
    if (is_plain(&format)) {
        TG_FOR_STEPS(i, count, pixels)
        store_bytes(&own, (tile){i, pixels, vectors, 0}, sums + i * vectors, true);
    } else {
        TG_FOR_STEPS(i, count, pixels)
        store_bytes(&own, (tile){i, pixels, vectors, 0}, sums + i * vectors, false);
    }
}

void TG_PER_UNIT(tg_finish_integer_sums)(const tg_gemm_task *task, const void *sums, int64_t first, int64_t count)
{
    const int32_t vectors = fills_vectors(task) && count * task->vectors >= 4 ? task->vectors : 0;
    if (!tg_type_is_byte(task->format->type))
        finish_wide(task, sums, first, count);
    else if (vectors == 1)
        finish_tiles(task, sums, first, count, 1);
    else if (vectors == 2)
        finish_tiles(task, sums, first, count, 2);
    else if (vectors == 4)
        finish_tiles(task, sums, first, count, 4);
    else
        finish_any_bytes(task, sums, first, count);
}
