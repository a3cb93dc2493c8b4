/* Packing a step's weights into panels, and the numbers that go with each channel. */
#ifndef TG_CPU_PANELS_H
#define TG_CPU_PANELS_H

#include "cpu/gemm.h"
#include "cpu/kernel.h"

/* How the weights [O, KH, KW, C] are cut. Each group's channels fill whole vectors, and each segment whole words. */
typedef struct tg_panels {
    const tg_gemm_engine *engine;
    tg_view weights;
    int64_t groups, channels; /* the second counts one group's outputs */
    int64_t vectors, count;   /* in one group, and the panels that they make */
    int32_t width;            /* in vectors, of all panels but a group's last */
    int32_t halves;           /* of a group's last panel, if that is folded */
    int32_t segment_taps;     /* the width of the window, or 1 */
    int64_t segments, values; /* the second in each segment */
    int64_t segment_words, words;
    int64_t rows; /* of a panel: its words, and then room for their marks */
} tg_panels;

/* One of all the groups' panels. */
typedef struct tg_panel {
    int64_t group;
    int64_t channel;                   /* its first, in the output */
    int64_t lane;                      /* its first, in arrays that have every lane of every panel */
    int32_t vectors, channels, halves; /* counts */
} tg_panel;

/* The taps of a window's row that can make one segment, if the pixels lie side by side. */
static inline int32_t tg_adjacent_taps(const tg_window_axis *x, int64_t groups)
{
    return groups == 1 && x->dilation == 1 ? x->size : 1;
}

/* `thin` is for a single pixel. */
tg_panels tg_panels_of(const tg_gemm_engine *engine, const tg_view *weights, int64_t groups, int32_t segment_taps,
                       bool thin);

/* The weights of a conv, or of one matrix of a matmul, as [O, KH, KW, C]. */
tg_view tg_product_weights(const tg_step *step);

/* The cycles for one pixel to pass all the panels, where `marked_share` of their rows are marked. */
double tg_panels_cycles(const tg_panels *panels, double marked_share);

/* Folds each group's last panel if that is faster. Its tiles will multiply `segments` of `words` each. */
void tg_consider_folding(tg_panels *panels, int64_t segments, int64_t words);

static inline tg_panel tg_panel_at(const tg_panels *panels, int64_t group, int64_t index)
{
    const int64_t lanes = panels->engine->lanes, first = index * panels->width;
    const int64_t vectors = index + 1 < panels->count ? panels->width : panels->vectors - first;
    return (tg_panel){.group = group,
                      .channel = group * panels->channels + first * lanes,
                      .lane = (group * panels->vectors + first) * lanes,
                      .vectors = (int32_t)vectors,
                      .halves = index + 1 < panels->count ? 0 : panels->halves,
                      .channels = (int32_t)tg_min(vectors * lanes, panels->channels - first * lanes)};
}

static inline int64_t tg_panels_lanes(const tg_panels *panels)
{
    return panels->groups * panels->vectors * panels->engine->lanes;
}

/* The bytes of the packed weights that have this many lanes. */
static inline int64_t tg_panels_size(const tg_panels *panels, int64_t lanes)
{
    return lanes * panels->rows * TG_WORD_SIZE;
}

static inline int64_t tg_marks_offset(const tg_panels *panels, const tg_panel *panel)
{
    return panels->words * panel->vectors * panels->engine->lanes * TG_WORD_SIZE;
}

/* Packs one panel from the weights at `data`. An integer engine sets each lane's sum of centred weights. */
void tg_pack_panel(const tg_panels *panels, const tg_panel *panel, const char *data, char *to, int32_t *sums);

/* The first channel's zero point, with the weights taken as unsigned bytes. */
int32_t tg_panels_zero_point(const tg_panels *panels);

/* The part of the weights' zero point that the engine leaves to each pixel's term. */
int32_t tg_panels_zero_point_left(const tg_panels *panels);

/* Sets what a panel's sums start from: the bias, less the share of an integer input's zero point. */
void tg_start_panel(const tg_panels *panels, const tg_panel *panel, const tg_view *bias, const void *bias_data,
                    int32_t input_zero_point, const int32_t *sums, void *starts);

#endif
