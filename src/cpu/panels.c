#include "cpu/panels.h"

#include <string.h>

#include "cpu/weights.h"

tg_panels tg_panels_of(const tg_gemm_engine *engine, const tg_view *weights, int64_t groups, int32_t segment_taps,
                       bool thin)
{
    const int64_t *shape = weights->info.shape;
    tg_panels panels = {.engine = engine,
                        .weights = *weights,
                        .groups = groups,
                        .channels = shape[0] / groups,
                        .vectors = tg_divide_up(shape[0] / groups, engine->lanes),
                        .width = engine->panel_vectors,
                        .segment_taps = segment_taps,
                        .segments = shape[1] * shape[2] / segment_taps,
                        .values = segment_taps * shape[3]};
    panels.segment_words = tg_round_up(tg_divide_up(panels.values, engine->depth), engine->word_grain);
    panels.words = panels.segments * panels.segment_words;
    panels.rows =
        panels.words + (engine->marked_cycles > 0 ? tg_divide_up(panels.words, engine->lanes * TG_WORD_SIZE) : 0);
    panels.count = 1 + tg_divide_up(tg_max(panels.vectors - engine->most_vectors, 0), panels.width);
    if (thin && panels.vectors >= TG_THIN_PANEL) {
        panels.width = TG_THIN_PANEL;
        panels.count = tg_divide_up(panels.vectors, TG_THIN_PANEL);
        if (panels.vectors % TG_THIN_PANEL > engine->most_vectors)
            panels.vectors = panels.count * TG_THIN_PANEL;
    }
    return panels;
}

tg_view tg_product_weights(const tg_step *step)
{
    if (step->primitive != TG_PRIM_MATMUL)
        return step->operands[TG_CONV_WEIGHTS];
    tg_view weights = tg_view_permute(&step->operands[TG_CONV_WEIGHTS], (int32_t[]){2, 0, 1, 3});
    weights.info.shape[1] = weights.info.shape[2] = 1;
    return weights;
}

double tg_panels_cycles(const tg_panels *panels, double marked_share)
{
    const tg_gemm_engine *engine = panels->engine;
    const double word = engine->cycles + (engine->marked_cycles - engine->cycles) * marked_share;
    const double ends = tg_has_matrices(engine) ? 6 : 2;
    return (double)(panels->groups * panels->vectors) * ((double)panels->words * word + ends);
}

void tg_consider_folding(tg_panels *panels, int64_t segments, int64_t words)
{
    const tg_gemm_engine *engine = panels->engine;
    const tg_panel last = tg_panel_at(panels, 0, panels->count - 1);
    const int64_t halves = tg_divide_up(last.channels, engine->lanes / 2);
    if (halves > engine->most_halves || halves == 4 || last.vectors != tg_divide_up(halves, 2) || words < 2)
        return;
    /* In vector operations for each pixel. A tile that is one vector wide waits for its loads, and unfolding takes
     * four. */
    const double narrow = engine->lanes > 8 ? 1.15 : 1.35;
    const double plain = (double)(segments * words) * (last.vectors > 1 ? last.vectors : narrow);
    const int64_t pairs = segments * (words / 2);
    const double folded =
        (double)pairs * (halves > 1 ? (double)halves : narrow) + (double)(last.vectors * (segments * (words % 2) + 4));
    panels->halves = folded < plain ? (int32_t)halves : 0;
}

static void fold(const tg_panels *panels, const tg_panel *panel, uint32_t *rows)
{
    const int64_t width = (int64_t)panel->vectors * panels->engine->lanes;
    for (int64_t segment = 0; segment < panels->segments; segment++) {
        for (int64_t word = 0; word + 1 < panels->segment_words; word += 2) {
            uint32_t two[2 * TG_WIDEST_PANEL], *row = rows + (segment * panels->segment_words + word) * width;
            memcpy(two, row, 2 * (size_t)width * sizeof *row);
            for (int64_t i = 0; i < width; i++) {
                row[2 * i] = two[i];
                row[2 * i + 1] = two[width + i];
            }
        }
    }
}

static bool is_integer(const tg_panels *panels)
{
    return !panels->engine->float_sums;
}

static uint8_t flip_of(const tg_panels *panels)
{
    return panels->weights.info.type == TG_S8 ? 0x80 : 0;
}

int32_t tg_panels_zero_point(const tg_panels *panels)
{
    return tg_zero_point_at(&panels->weights.info, 0) + flip_of(panels);
}

int32_t tg_panels_zero_point_left(const tg_panels *panels)
{
    return panels->engine->sum_pixels ? tg_panels_zero_point(panels) - 128 : 0;
}

/* Values `first` and on of a segment, for the channels from `channel` on, as dense rows of floats or bytes. */
static void gather(const tg_panels *panels, const char *data, int64_t channel, int64_t offset, int64_t first,
                   tg_gemm_packing *packing, float rows[][TG_PACKING_VALUES])
{
    const tg_view *weights = &panels->weights;
    const int64_t depth = weights->info.shape[3];
    for (int64_t done = 0, count; done < packing->values; done += count) {
        const int64_t tap = (first + done) / depth, value = (first + done) % depth;
        count = tg_min(depth - value, packing->values - done);
        for (int64_t i = 0; i < packing->channels; i++) {
            const tg_weight_run run = {.info = &weights->info,
                                       .data = data,
                                       .channel = channel + i,
                                       .offset = offset + i * weights->stride[0] + tap * weights->stride[2] +
                                                 value * weights->stride[3],
                                       .stride = weights->stride[3],
                                       .count = count};
            if (!is_integer(panels))
                tg_read_real_weights(&run, rows[i] + done);
            for (int64_t k = 0; k < count && is_integer(panels); k++)
                ((char *)rows[i])[done + k] = data[run.offset + k * run.stride];
        }
    }
    packing->from = (const char *)rows;
    packing->channel_stride = sizeof *rows;
    packing->value_stride = is_integer(panels) ? 1 : sizeof(float);
}

/* Packs one vector of channels. */
static void pack_vector(const tg_panels *panels, const char *data, int64_t channel, tg_gemm_packing packing)
{
    const tg_view *weights = &panels->weights;
    const int64_t *shape = weights->info.shape, *stride = weights->stride;
    const int64_t size = (int64_t)tg_type_size(weights->info.type), step = shape[3] > 1 ? stride[3] : stride[2];
    const bool even = panels->segment_taps == 1 || stride[2] == shape[3] * step;
    const bool in_place = (is_integer(panels) || weights->info.type == TG_F32) && even && (step == 1 || stride[0] == 1);

    float rows[TG_MOST_LANES][TG_PACKING_VALUES];
    char *to = packing.to;
    uint8_t *marks = packing.marks;
    for (int64_t segment = 0; segment < panels->segments; segment++) {
        const int64_t tap = segment * panels->segment_taps;
        const int64_t offset = channel * stride[0] + tap / shape[2] * stride[1] + tap % shape[2] * stride[2];
        for (int64_t first = 0; first < panels->values; first += TG_PACKING_VALUES) {
            const int64_t word = segment * panels->segment_words + first / panels->engine->depth;
            packing.to = to + word * packing.to_stride;
            packing.marks = marks ? marks + word : NULL;
            packing.values = tg_min(TG_PACKING_VALUES, panels->values - first);
            if (in_place) {
                packing.from = data + (offset + first * step) * size;
                packing.channel_stride = (ptrdiff_t)(stride[0] * size);
                packing.value_stride = (ptrdiff_t)(step * size);
            } else {
                gather(panels, data, channel, offset, first, &packing, rows);
            }
            panels->engine->pack(&packing);
        }
    }
}

void tg_pack_panel(const tg_panels *panels, const tg_panel *panel, const char *data, char *to, int32_t *sums)
{
    const int32_t lanes = panels->engine->lanes;
    if (panel->channels <= (panel->vectors - 1) * lanes ||
        panels->segment_words > tg_divide_up(panels->values, panels->engine->depth))
        memset(to, 0, (size_t)tg_panels_size(panels, (int64_t)panel->vectors * lanes));
    uint8_t *marks = panels->rows > panels->words ? (uint8_t *)to + tg_marks_offset(panels, panel) : NULL;
    if (marks)
        memset(marks, 0, (size_t)panels->words);
    const uint32_t left = (uint32_t)tg_panels_zero_point_left(panels) * (uint32_t)(panels->segments * panels->values);
    for (int32_t lane = 0; lane < panel->vectors * lanes; lane++)
        sums[lane] = (int32_t)-left;

    for (int32_t first = 0; first < panel->channels; first += lanes) {
        int32_t zero_points[TG_MOST_LANES] = {0};
        const int64_t channel = panel->channel + first, count = tg_min(lanes, panel->channels - first);
        for (int64_t i = 0; i < count && is_integer(panels); i++)
            zero_points[i] = tg_zero_point_at(&panels->weights.info, channel + i) + flip_of(panels);
        pack_vector(panels, data, channel,
                    (tg_gemm_packing){.channels = count,
                                      .flip = flip_of(panels),
                                      .zero_points = zero_points,
                                      .sums = sums + first,
                                      .marks = marks,
                                      .to = to + first * TG_WORD_SIZE,
                                      .to_stride = panel->vectors * lanes * TG_WORD_SIZE});
    }
    if (panel->halves)
        fold(panels, panel, (uint32_t *)to);
}

void tg_start_panel(const tg_panels *panels, const tg_panel *panel, const tg_view *bias, const void *bias_data,
                    int32_t input_zero_point, const int32_t *sums, void *starts)
{
    memset(starts, 0, (size_t)panel->vectors * (size_t)panels->engine->lanes * TG_WORD_SIZE);
    for (int32_t i = 0; i < panel->channels; i++) {
        if (is_integer(panels))
            ((uint32_t *)starts)[i] = (uint32_t)tg_integer_bias(bias, bias_data, panel->channel + i) -
                                      (uint32_t)input_zero_point * (uint32_t)sums[i];
        else
            ((float *)starts)[i] = tg_real_bias(bias, bias_data, panel->channel + i);
    }
}
