#include "cpu/product.h"

#include "cpu/conv.h"
#include "cpu/winograd.h"

static bool has_one_zero_point(const tg_tensor_info *info)
{
    for (int64_t i = 1; info->quant.zero_points && i < info->shape[0]; i++)
        if (info->quant.zero_points[i] != info->quant.zero_points[0])
            return false;
    return true;
}

static double direct_cycles(const tg_gemm_engine *engine, const tg_step *step)
{
    const tg_tensor_info *output = &tg_step_output(step)->info;
    const int64_t *kernel = step->operands[TG_CONV_WEIGHTS].info.shape;
    const bool conv = step->primitive == TG_PRIM_CONV;
    const int64_t groups = conv ? step->conv.groups : 1, taps = conv && groups == 1 ? kernel[2] : 1;
    const int64_t segments = conv ? kernel[1] * kernel[2] / taps : 1;
    const double words =
        (double)(segments * tg_round_up(tg_divide_up(taps * kernel[3], engine->depth), engine->word_grain));
    const double vectors = (double)(groups * tg_divide_up(output->shape[3] / groups, engine->lanes));
    const double pixels = (double)output->shape[0] * (double)output->shape[1] * (double)output->shape[2];
    return tg_cycles_with_weights(pixels * vectors * (words * engine->cycles + 2),
                                  words * vectors * engine->lanes * TG_WORD_SIZE);
}

tg_status tg_plan_product(const tg_gemm_engines *engines, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                          tg_error *error)
{
    const tg_step *step = request->step;
    const tg_type type = step->operands[TG_CONV_INPUT].info.type;
    const tg_gemm_engine *general = type == TG_F32   ? engines->floats
                                    : type == TG_S16 ? engines->shorts
                                                     : engines->pairs;
    const tg_gemm_engine *engine = general;
    if (tg_type_is_byte(type) && engines->bytes && has_one_zero_point(&step->operands[TG_CONV_WEIGHTS].info))
        engine = engines->bytes;

    const int32_t side =
        request->options->optimize ? tg_winograd_side(general, request, direct_cycles(engine, step)) : 0;
    return side ? tg_plan_winograd(general, request, side, kernel, error)
                : tg_plan_conv(engine, request, 0, kernel, error);
}
