/* Depthwise convolution of floats. */
#include "cpu/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/output.h"

enum { DEPTH = 1, WIDTH = 1, STARTS = 0, FACTORS = 0, TERMS = 1 };

TG_INLINE vb word_of(const vb *taps, int n)
{
    return taps[n];
}

TG_INLINE vi accumulate(vi sums, vb word, vb weights)
{
    return (vi)vf_muladd((vf)word, (vf)weights, (vf)sums);
}

TG_INLINE int32_t layers_of(const char *weights)
{
    (void)weights;
    return 1;
}

typedef tg_cpu_output finisher;

TG_INLINE finisher finisher_of(const tg_cpu_output *output)
{
    return *output;
}

TG_INLINE vi finish(vi sums, vb factors)
{
    (void)factors;
    return sums;
}

TG_INLINE void store_strip(const finisher *output, char *to, const vi *sums)
{
    vf_store(to, finish_floats(output, (vf)*sums));
}

TG_INLINE void store_any(const finisher *output, char *to, const vi *sums, const char *weights)
{
    (void)weights;
    store_strip(output, to, sums);
}

#include "cpu/kernels/depthwise.h"

DEFINE_SQUARE_WINDOW(window_3x3, 3, 1)
DEFINE_SQUARE_WINDOW(window_3x3_stride_2, 3, 2)
DEFINE_SQUARE_WINDOW(window_5x5, 5, 1)
DEFINE_SQUARE_WINDOW(window_5x5_stride_2, 5, 2)
DEFINE_SQUARE_WINDOW(window_7x7, 7, 1)

tg_status TG_PER_UNIT(tg_prepare_depthwise_f32)(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    static const tg_depthwise_loops loops = {
        .vector_bytes = TG_VECTOR_BYTES,
        .depth = DEPTH,
        .any = any_window,
        .sliding = {{window_3x3, window_3x3_stride_2}, {window_5x5, window_5x5_stride_2}, {window_7x7}},
    };
    return tg_plan_depthwise(&loops, request, kernel, error);
}
