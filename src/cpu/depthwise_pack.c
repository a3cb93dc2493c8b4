/* Packing depthwise weights, biases and multipliers strip by strip; cpu/depthwise.h has the layout. */
#include <string.h>

#include "cpu/depthwise.h"
#include "cpu/weights.h"

enum { TAPS_AT_ONCE = 64 };

/* One channel on its way to one lane. */
typedef struct packer {
    const tg_depthwise *plan;
    const void *weights, *bias;
    int64_t channel;
    char *strip, *lane;           /* the strip's weights, and the lane's place in their first vector */
    uint8_t places[TAPS_AT_ONCE]; /* for a square window, each tap's term times the depth plus its place in that term */
} packer;

static void find_places(packer *state)
{
    const int32_t size = state->plan->window_width, depth = state->plan->loops->depth;
    const int32_t across = tg_terms_across(size, depth) * depth;
    for (int32_t y = 0; y < size; y++)
        for (int32_t x = 0; x < size; x++)
            state->places[y * size + x] = (uint8_t)(x < across ? y * across + x : size * across + depth - 1 + y);
}

/* The next taps of the channel that lie evenly in memory. */
static tg_weight_run taps_from(const packer *state, int64_t tap)
{
    const tg_view *view = &state->plan->step->operands[TG_CONV_WEIGHTS];
    const int64_t height = view->info.shape[1], width = view->info.shape[2];
    tg_weight_run run = {&view->info,     state->weights,      state->channel, state->channel * view->stride[0],
                         view->stride[2], height * width - tap};
    if (view->stride[1] == width * view->stride[2]) {
        run.offset += tap * view->stride[2];
    } else {
        run.offset += tap / width * view->stride[1] + tap % width * view->stride[2];
        run.count = width - tap % width;
    }
    run.count = tg_min(run.count, TAPS_AT_ONCE);
    return run;
}

static void pack_floats(const packer *state)
{
    const tg_depthwise *plan = state->plan;
    const int64_t vector = plan->loops->vector_bytes;
    float values[TAPS_AT_ONCE] = {tg_real_bias(&plan->step->operands[TG_CONV_BIAS], state->bias, state->channel)};
    memcpy(state->lane, values, sizeof *values);
    for (int64_t tap = 0; tap < plan->terms;) {
        const tg_weight_run run = taps_from(state, tap);
        tg_read_real_weights(&run, values);
        for (int64_t i = 0; i < run.count; i++)
            memcpy(state->lane + ++tap * vector, &values[i], sizeof *values);
    }
}

/* Spreads a weight over as many layers of bytes as it needs, after the place two further on if that is its own too. */
static void put_layers(const packer *state, char *to, int64_t weight, bool twice)
{
    const tg_depthwise *plan = state->plan;
    int32_t *most = (int32_t *)state->strip;
    if (twice) {
        const int8_t part = (int8_t)tg_clamp(weight, INT8_MIN, INT8_MAX);
        to[2] = (char)part;
        weight -= part;
    }
    for (int32_t layers = 1; weight; layers++, to += 4 * plan->terms * plan->loops->vector_bytes) {
        const int8_t part = (int8_t)tg_clamp(weight, INT8_MIN, INT8_MAX);
        *to = (char)part;
        weight -= part;
        *most = (int32_t)tg_max(*most, layers);
    }
}

static void pack_bytes(const packer *state)
{
    const tg_depthwise *plan = state->plan;
    const tg_step *step = plan->step;
    const int64_t vector = plan->loops->vector_bytes, taps = (int64_t)plan->window_height * plan->window_width;
    const bool pairs = plan->loops->depth == 2;
    char *terms = state->lane + TG_STRIP_TERMS * vector;
    uint32_t sum = 0; /* it wraps, as the sums do on their way to a result that fits */
    for (int64_t tap = 0; tap < taps;) {
        int16_t values[TAPS_AT_ONCE];
        const tg_weight_run run = taps_from(state, tap);
        tg_read_centred_weights(&run, values);
        for (int64_t i = 0; i < run.count; i++, tap++) {
            const int64_t byte = (plan->square ? state->places[tap] : tap) << pairs;
            char *to = terms + (byte & ~3) * vector + (byte & 3);
            sum += (uint32_t)values[i];
            if (plan->loops->split_pairs)
                to += ((byte & 2) * (vector / 2 - 2) - (state->lane - state->strip) % vector) / 2;
            if (pairs)
                memcpy(to, &values[i], sizeof *values);
            else if (values[i] == (int8_t)values[i])
                *to = (char)values[i];
            else
                put_layers(state, to, values[i], plan->square && plan->window_width == 3 && tap % 3 == 1);
        }
    }
    const uint32_t start = (uint32_t)tg_integer_bias(&step->operands[TG_CONV_BIAS], state->bias, state->channel) -
                           sum * (uint32_t)step->operands[TG_CONV_INPUT].info.quant.zero_point;
    const float multiplier = plan->output.type == TG_S32 ? 1 : tg_conv_multiplier(step, state->channel);
    memcpy(state->lane + TG_STRIP_STARTS * vector, &start, sizeof start);
    memcpy(state->lane + TG_STRIP_MULTIPLIERS * vector, &multiplier, sizeof multiplier);
}

void tg_pack_depthwise(const tg_depthwise *plan, const void *weights, const void *bias, tg_span strips, char *to)
{
    const int64_t channels = tg_step_output(plan->step)->info.shape[3];
    packer state = {.plan = plan, .weights = weights, .bias = bias};
    if (plan->square)
        find_places(&state);
    for (int64_t strip = strips.begin; strip < strips.end; strip++) {
        state.strip = memset(to + strip * plan->strip_size, 0, (size_t)plan->strip_size);
        state.channel = tg_strip_start(plan, strip) % channels;
        if (plan->loops->depth > 1)
            *(int32_t *)state.strip = 1;
        for (int64_t i = 0; i < plan->lanes; i++) {
            if (plan->loops->depth == 1) {
                state.lane = state.strip + 4 * i;
                pack_floats(&state);
            } else {
                state.lane = state.strip + i / 4 % 4 * plan->loops->vector_bytes + i / 16 * 16 + i % 4 * 4;
                pack_bytes(&state);
            }
            state.channel = state.channel + 1 < channels ? state.channel + 1 : 0;
        }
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
                        plan->square};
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
