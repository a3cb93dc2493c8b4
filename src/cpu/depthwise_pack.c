/* Packing depthwise weights, biases and multipliers strip by strip; cpu/depthwise.h has the layout. */
#include <string.h>

#include "cpu/depthwise.h"
#include "cpu/weights.h"

/* The next channels of a strip that are adjacent. */
static int64_t run_length(const tg_depthwise *plan, int64_t lane, int64_t channel)
{
    return tg_min(plan->lanes - lane, tg_step_output(plan->step)->info.shape[3] - channel);
}

/* Reads one value for each lane of a strip, from a tensor whose first axis is the channels. */
static void read_floats(const tg_depthwise *plan, const tg_view *view, const void *data, int64_t offset,
                        int64_t channel, float *to)
{
    for (int64_t lane = 0, count; lane < plan->lanes; lane += count) {
        count = view->info.quant.scales ? 1 : run_length(plan, lane, channel);
        const tg_weight_run run = {&view->info,     data, channel, offset + channel * view->stride[0],
                                   view->stride[0], count};
        tg_read_real_weights(&run, to + lane);
        channel = channel + count < view->info.shape[0] ? channel + count : 0;
    }
}

static void pack_floats(const tg_depthwise *plan, const void *weights, const void *bias, int64_t channel, float *to)
{
    const tg_view *view = &plan->step->operands[TG_CONV_WEIGHTS];
    if (bias)
        read_floats(plan, &plan->step->operands[TG_CONV_BIAS], bias, 0, channel, to);
    else
        memset(to, 0, (size_t)plan->lanes * sizeof *to);
    for (int64_t y = 0; y < plan->window_height; y++)
        for (int64_t x = 0; x < plan->window_width; x++)
            read_floats(plan, view, weights, y * view->stride[1] + x * view->stride[2], channel, to += plan->lanes);
}

static void pack_bytes(const tg_depthwise *plan, const void *weights, const void *bias, int64_t channel, char *to)
{
    const tg_step *step = plan->step;
    const tg_view *view = &step->operands[TG_CONV_WEIGHTS];
    const int64_t lanes = plan->lanes, channels = view->info.shape[0];
    tg_strip_source source;
    source.weights = weights;
    source.flip = view->info.type == TG_S8 ? 0x80 : 0;
    source.adjacent = view->stride[0] == 1 && run_length(plan, 0, channel) == lanes;
    for (int64_t lane = 0; lane < lanes; lane++, channel = channel + 1 < channels ? channel + 1 : 0) {
        source.offsets[lane] = channel * view->stride[0];
        source.biases[lane] = tg_integer_bias(&step->operands[TG_CONV_BIAS], bias, channel);
        source.multipliers[lane] = tg_conv_multiplier(step, channel);
        source.zero_points[lane] = (uint8_t)(tg_zero_point_at(&view->info, channel) + source.flip);
    }
    plan->loops->pack(plan, &source, to);
}

void tg_pack_depthwise(const tg_depthwise *plan, const void *weights, const void *bias, tg_span strips, char *to)
{
    for (int64_t strip = strips.begin; strip < strips.end; strip++) {
        const int64_t channel = tg_strip_start(plan, strip) % tg_step_output(plan->step)->info.shape[3];
        char *place = to + strip * plan->strip_size;
        if (plan->loops->pack)
            pack_bytes(plan, weights, bias, channel, place);
        else
            pack_floats(plan, weights, bias, channel, (float *)place);
    }
}

/* All that the packed strips depend on, beside the weights. */
static uint64_t format_of(const tg_depthwise *plan, const void *bias)
{
    const tg_step *step = plan->step;
    const tg_tensor_info *input = &step->operands[TG_CONV_INPUT].info;
    const float scales[] = {tg_scale_at(input, 0), tg_scale_at(&tg_step_output(step)->info, 0)};
    uint64_t facts[] = {0,
                        tg_hash(scales, sizeof scales),
                        (uint64_t)input->quant.zero_point,
                        input->type,
                        plan->output.type,
                        (uint64_t)plan->lanes,
                        (uint64_t)plan->loops->depth,
                        (uint64_t)plan->pixels,
                        plan->square,
                        plan->turned};
    const tg_view *view = &step->operands[TG_CONV_BIAS];
    if (bias) {
        const tg_span extent = tg_view_extent(view);
        const uint64_t layout[] = {
            tg_hash((const char *)bias + (extent.begin - view->offset), (size_t)(extent.end - extent.begin)),
            (uint64_t)view->stride[0], view->info.type};
        facts[0] = tg_hash(layout, sizeof layout);
    }
    return tg_hash(facts, sizeof facts);
}

tg_status tg_share_depthwise_weights(tg_depthwise *plan, const tg_cpu_request *request, tg_error *error)
{
    const tg_view *operands = plan->step->operands;
    const bool biased = plan->step->input_count > TG_CONV_BIAS && tg_view_is_present(&operands[TG_CONV_BIAS]);
    const void *weights = tg_program_constant(request->program, &operands[TG_CONV_WEIGHTS]);
    const void *bias = biased ? tg_program_constant(request->program, &operands[TG_CONV_BIAS]) : NULL;
    if (!weights || (biased && !bias))
        return TG_OK;

    const int64_t size = tg_saturating_multiply(plan->strips, plan->strip_size);
    TG_ALLOCATED(size < PTRDIFF_MAX);
    bool fresh;
    char *packed = tg_packed_weights(request, format_of(plan, bias), (size_t)size, &fresh);
    TG_ALLOCATED(packed);
    if (fresh)
        tg_pack_depthwise(plan, weights, bias, (tg_span){0, plan->strips}, packed);
    plan->weights = packed;
    return TG_OK;
}
