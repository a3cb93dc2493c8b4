/* The matrix product under conv and matmul.
 *
 * It works on *words* of 32 bits: one float, two 16-bit values or four bytes. A tile holds the sums of a few pixels for
 * a few vectors of output channels. At each step it spreads one word of each pixel over a vector, and multiplies it by
 * one row of a *panel*, which has the same word of each channel's weights:
 *
 *     panel[word][vector][lane]
 *
 * A narrow panel would leave lanes or registers idle, so it may be *folded*: each two rows become one that has
 * half a vector's channels in each vector, with both words of a channel side by side. A tile then spreads two words at
 * a time, and adds neighbouring lanes at the end.
 *
 * A pixel's words are one or more *segments*, such as the rows of a window. They are read in place, through tables of
 * offsets. An *engine* is the vector code for one kind of word; everything else is compiled once. */
#ifndef TG_CPU_GEMM_H
#define TG_CPU_GEMM_H

#include "cpu/output.h"

enum {
    TG_WORD_SIZE = 4,
    TG_MOST_LANES = 16,
    TG_THIN_PANEL = 8, /* the vectors in a panel for a single pixel, which needs that many sums to hide their latency */
    TG_WIDEST_PANEL = TG_THIN_PANEL * TG_MOST_LANES, /* in channels */
};

/* Some pixels times one panel. Offsets and strides are in bytes. */
typedef struct tg_gemm_task {
    const char *input;
    const ptrdiff_t *pixel_offsets, *segment_offsets;
    int64_t pixels, segments;
    int64_t row_pixels;   /* the offsets advance evenly within rows of this many, and from row to row */
    int64_t segment_size; /* in bytes, of whole words */

    const char *panel;
    const uint8_t *marks;      /* one for each row, where the engine has them */
    uint8_t weight_zero_point; /* then, that of unsigned weights */
    bool cold;                 /* whether the panel that follows it is worth fetching ahead */
    int32_t vectors, channels; /* the last vector need not be full */
    int32_t halves;            /* the vectors in use in a row of a folded panel; otherwise 0 */
    const void *starts;        /* what each lane's sum starts from, a float or an int32 */
    const float *multipliers;  /* of integer sums, for each lane */
    const int32_t *terms;      /* added to each pixel's integer sums; may be NULL */
    const char *addend;        /* floats to add to the sums; may be NULL */
    ptrdiff_t addend_stride;

    const tg_cpu_output *format;
    char *output;
    ptrdiff_t output_stride;
} tg_gemm_task;

/* A run of the weights of up to one vector of channels, on its way into a panel. */
typedef struct tg_gemm_packing {
    const char *from;                       /* floats or bytes */
    ptrdiff_t channel_stride, value_stride; /* in bytes; one of them is the size of a value */
    int64_t channels, values;

    /* A byte is packed as (byte ^ flip) - zero point, and that is added to its channel's sum. Both have all lanes. */
    uint8_t flip;
    const int32_t *zero_points;
    int32_t *sums;

    char *to;
    ptrdiff_t to_stride; /* from word to word */
    uint8_t *marks;      /* to set, for the same words */
} tg_gemm_packing;

/* The most values in one packing. It is a multiple of what any word holds. */
enum { TG_PACKING_VALUES = 256 };

/* Writes `count` pixels of a task's output, from `first` on. `sums` has all the vectors of one after another's. */
typedef void tg_gemm_finish(const tg_gemm_task *task, const void *sums, int64_t first, int64_t count);

typedef struct tg_gemm_engine {
    const char *name;
    bool float_sums;
    int32_t depth; /* the values in a word */
    int32_t lanes;
    int32_t panel_vectors, most_vectors; /* the width of a panel, and the most for the last one */
    int32_t most_halves;                 /* in a folded panel; 0 if there are none */
    int32_t tile_pixels;                 /* at the usual width */
    int32_t word_grain;                  /* a segment has a multiple of this many words */
    double cycles;                       /* for a word of one pixel and one vector */
    double marked_cycles;                /* the same in a row that has large weights; 0 if the engine marks none */

    void (*multiply)(const tg_gemm_task *task);
    void (*begin)(void), (*end)(void); /* around a run of tasks on one thread; may be NULL */
    void (*pack)(const tg_gemm_packing *packing);
    tg_gemm_finish *finish;
    const struct tg_winograd *winograd; /* may be NULL */

    /* Turns activations into the values of words, after flipping bits in bytes. NULL if they already are. */
    void (*convert)(char *to, const char *from, int64_t count, uint8_t flip);

    /* An engine that has this packs bytes less 128, and leaves the rest of their zero point to a task's terms. It sets
     * these, and up to a vector more, to `factor` times the sum of the first `count` bytes of each segment. */
    void (*sum_pixels)(const tg_gemm_task *task, int64_t count, int32_t factor, int32_t *terms);
} tg_gemm_engine;

/* Whether an engine multiplies whole matrices at once, of `tile_pixels` by `word_grain`. */
static inline bool tg_has_matrices(const tg_gemm_engine *engine)
{
    return engine->word_grain > 1;
}

/* What one target has. Between them the first three do every step; any of the others may be NULL. */
typedef struct tg_gemm_engines {
    const tg_gemm_engine *floats, *pairs, *shorts;
    const tg_gemm_engine *bytes[2];
    const tg_gemm_engine *halves; /* rounds floats to bfloat16 */
} tg_gemm_engines;

#endif
