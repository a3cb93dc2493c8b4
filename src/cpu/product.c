#include "cpu/product.h"

#include <stdlib.h>

#include "cpu/conv.h"
#include "cpu/weights.h"
#include "cpu/winograd.h"

static bool has_one_zero_point(const tg_tensor_info *info)
{
    for (int64_t i = 1; info->quant.zero_points && i < info->shape[0]; i++)
        if (info->quant.zero_points[i] != info->quant.zero_points[0])
            return false;
    return true;
}

/* Roughly the share of a panel's rows that would be marked, from a sample. Weights with a scale for each channel use
 * their whole range, so most are. */
static double marked_share(const tg_cpu_request *request)
{
    enum { SAMPLES = 16, CHANNELS = 16, VALUES = 4 };
    const tg_view *weights = &request->step->operands[TG_CONV_WEIGHTS];
    const int64_t *shape = weights->info.shape, *stride = weights->stride;
    const void *data = tg_program_constant(request->program, weights);
    if (!data || weights->info.quant.scales || request->step->primitive != TG_PRIM_CONV)
        return 1;
    int marked = 0;
    for (int64_t sample = 0; sample < SAMPLES; sample++) {
        const int64_t first = shape[0] * sample / SAMPLES, value = sample * 28 % shape[3];
        const int64_t offset = sample % shape[1] * stride[1] + shape[2] / 2 * stride[2] + value * stride[3];
        bool large = false;
        for (int64_t channel = first; channel < tg_min(first + CHANNELS, shape[0]); channel++) {
            int16_t word[VALUES] = {0};
            const tg_weight_run run = {&weights->info, data,
                                       channel,        offset + channel * stride[0],
                                       stride[3],      tg_min(VALUES, shape[3] - value)};
            tg_read_centred_weights(&run, word);
            large |= abs(word[0] + word[1]) > INT8_MAX || abs(word[2] + word[3]) > INT8_MAX;
        }
        marked += large;
    }
    return (double)marked / SAMPLES;
}

/* Infinite if the engine cannot do the step. */
static double direct_cycles(const tg_gemm_engine *engine, const tg_cpu_request *request)
{
    const tg_step *step = request->step;
    const tg_view weights = tg_product_weights(step);
    const int64_t *shape = tg_step_output(step)->info.shape, *kernel = weights.info.shape;
    const bool conv = step->primitive == TG_PRIM_CONV;
    const int64_t pixels = conv ? shape[0] * shape[1] * shape[2] : shape[2], stack = conv ? 1 : shape[0] * shape[1];

    const int64_t groups = conv ? step->conv.groups : 1;
    const bool gaps = tg_needs_gaps(engine, kernel[3]);
    if ((gaps && groups > 1) || (engine->depth == 4 && !has_one_zero_point(&step->operands[TG_CONV_WEIGHTS].info)) ||
        (tg_has_matrices(engine) && pixels < engine->tile_pixels))
        return INFINITY;

    const int32_t taps = conv && !gaps ? tg_adjacent_taps(&step->conv.window.x, groups) : 1;
    const tg_panels panels = tg_panels_of(engine, &weights, groups, taps, false);
    const double multiplying = tg_panels_cycles(&panels, engine->marked_cycles > 0 ? marked_share(request) : 0);
    const double converting = engine->convert ? (double)kernel[3] / engine->lanes + (gaps ? 12 : 0) : 0;
    return (double)stack *
           tg_cycles_with_weights((double)pixels * (multiplying + converting),
                                  (double)tg_panels_lanes(&panels) * (double)panels.words * TG_WORD_SIZE);
}

tg_status tg_plan_product(const tg_gemm_engines *engines, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                          tg_error *error)
{
    const tg_step *step = request->step;
    const tg_type type = step->operands[TG_CONV_INPUT].info.type;
    const tg_gemm_engine *general = type == TG_F32   ? engines->floats
                                    : type == TG_S16 ? engines->shorts
                                                     : engines->pairs;
    const bool bytes = tg_type_is_byte(type), halves = type == TG_F32 && request->options->fast_math;
    const tg_gemm_engine *faster[] = {bytes ? engines->bytes[0] : NULL, bytes ? engines->bytes[1] : NULL,
                                      halves ? engines->halves : NULL};
    const tg_gemm_engine *best = general;
    double least = direct_cycles(general, request);
    for (size_t i = 0; i < TG_COUNT(faster); i++) {
        const double cycles = faster[i] ? direct_cycles(faster[i], request) : INFINITY;
        if (cycles <= least) {
            best = faster[i];
            least = cycles;
        }
    }

    const int32_t side = request->options->optimize ? tg_winograd_side(general, request, least) : 0;
    return side ? tg_plan_winograd(general, request, side, kernel, error)
                : tg_plan_conv(best, request, false, kernel, error);
}
