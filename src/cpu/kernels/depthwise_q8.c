/* Depthwise convolution of bytes. Zips bring several taps of a channel into one 32-bit lane, so that a dot product
 * covers them all, and the packs that narrow the results undo the order that the zips have left. */
#include "cpu/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/output.h"

enum {
    DEPTH = TG_DOT_DEPTH,
    WIDTH = 4,
    STARTS = TG_STRIP_STARTS,
    FACTORS = TG_STRIP_MULTIPLIERS,
    TERMS = TG_STRIP_TERMS
};

TG_INLINE vb word_of(const vb *taps, int n)
{
    const vb pairs = vb_zip(taps[0], taps[1], n / 2);
#if TG_DOT_DEPTH == 2
    return vb_zip(pairs, (vb){0}, n % 2);
#else
    return (vb)vh_zip((vh)pairs, (vh)vb_zip(taps[2], taps[3], n / 2), n % 2);
#endif
}

TG_INLINE vi accumulate(vi sums, vb word, vb weights)
{
    return vi_dot(sums, word, weights);
}

TG_INLINE int32_t layers_of(const char *weights)
{
    return DEPTH == 2 ? 1 : *(const int32_t *)(weights + TG_STRIP_LAYERS * TG_VECTOR_BYTES);
}

typedef tg_cpu_output finisher;

TG_INLINE finisher finisher_of(const tg_cpu_output *output)
{
    return *output;
}

TG_INLINE vi finish(vi sums, vb multipliers)
{
    return requantize(sums, (vf)multipliers);
}

TG_INLINE void store_strip(const finisher *output, char *to, const vi *finished)
{
    if (output->saturation_suffices && !output->zero_point)
        vb_store(to, vb_pack(finished, (vh){0}));
    else
        vb_store(to, finish_bytes(output, vb_pack(finished, vh_splat(output->zero_point))));
}

TG_INLINE void store_any(const finisher *output, char *to, const vi *sums, const char *weights)
{
    vi finished[WIDTH];
    TG_UNROLL
    for (int n = 0; n < WIDTH; n++) {
        const vf multipliers = vf_load(weights + (FACTORS + n) * TG_VECTOR_BYTES);
        if (output->type == TG_S32)
            vb_store_sixteens(to + 16 * n, 64, (vb)sums[n]);
        else if (output->type == TG_F32)
            vb_store_sixteens(to + 16 * n, 64, (vb)finish_floats(output, vf_from_vi(sums[n]) * multipliers));
        finished[n] = requantize(sums[n], multipliers);
    }
    if (tg_type_is_byte(output->type))
        store_strip(output, to, finished);
}

#include "cpu/kernels/depthwise.h"

DEFINE_SQUARE_WINDOW(window_3x3, 3, 1)
DEFINE_SQUARE_WINDOW(window_3x3_stride_2, 3, 2)
DEFINE_SQUARE_WINDOW(window_5x5, 5, 1)
DEFINE_SQUARE_WINDOW(window_5x5_stride_2, 5, 2)

tg_status TG_PER_TARGET(tg_prepare_depthwise)(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    static const tg_depthwise_loops loops = {
        .vector_bytes = TG_VECTOR_BYTES,
        .depth = DEPTH,
        .any = any_window,
        .sliding = {{window_3x3, window_3x3_stride_2}, {window_5x5, window_5x5_stride_2}},
    };
    if (request->step->operands[TG_CONV_INPUT].info.type == TG_F32)
        return TG_PER_UNIT(tg_prepare_depthwise_f32)(request, kernel, error);
    return tg_plan_depthwise(&loops, request, kernel, error);
}
