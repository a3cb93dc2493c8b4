/* What the depthwise planner and its inner loops share.
 *
 * The unit of work is a *strip*: one vector of a row's elements, followed down several rows with the same weights.
 * Strips need not stop at the end of a pixel. A row is cut into *groups* of one or more pixels, and each group into the
 * same strips, so that 24 or 144 channels fill every lane. The last strip of a group overlaps the one before it.
 *
 * The loops see the input as one *column* of vectors for each horizontal tap. Horizontal stride, dilation and padding
 * are all in where the columns point. */
#ifndef TG_CPU_DEPTHWISE_H
#define TG_CPU_DEPTHWISE_H

#include "cpu/output.h"
#include "cpu/unit.h"

/* A strip's packed weights are whole vectors. Floats have one for the biases and then one for each tap. Bytes have
 * these, and then four for each term of each layer.
 *
 * A *term* is the taps that one dot product covers. The four vectors of 32-bit lanes are in the order that two zips
 * leave: the n-th holds elements 4n to 4n + 3 of every 16. Where the dot product takes bytes, a weight that needs nine
 * bits is the sum of its *layers*. */
enum {
    TG_STRIP_LAYERS = 0, /* starts with an int32: how many layers this strip needs */
    TG_STRIP_STARTS = 1, /* the biases, less what the input's zero point adds to the sums */
    TG_STRIP_MULTIPLIERS = 5,
    TG_STRIP_TERMS = 9,
};

/* The terms in each row of a square window. If those leave one tap over, the last column is interleaved vertically
 * instead: its terms follow the rest, and end at rows 0, `depth`, 2 * `depth` and so on. If they leave one place over,
 * the middle tap fills it again. That is where a ninth bit is most often needed, and so it needs no second layer. */
static inline int32_t tg_terms_across(int32_t size, int32_t depth)
{
    return size % depth == 1 ? size / depth : (size + depth - 1) / depth;
}

static inline int32_t tg_square_terms(int32_t size, int32_t depth)
{
    return size * tg_terms_across(size, depth) + (size % depth == 1 ? size / depth + 1 : 0);
}

/* Row y of the strip at an offset is at `first + y * stride + (offset & mask)`. Padding has neither. */
typedef struct tg_strip_column {
    const char *first;
    int64_t stride, mask;
} tg_strip_column;

/* Strips that lie side by side and have the same columns. */
typedef struct tg_strip_run {
    const struct tg_depthwise *plan;
    const char *weights; /* of strip 0 */
    tg_strip_column *columns;
    tg_strip_column *taps; /* room for one for each place in each term */
    int64_t top;           /* the row of the columns where the first window starts; not positive */
    int64_t height;        /* the rows of the columns that are not padding */
    char *to;
    int64_t to_stride, rows;
    int64_t groups;
    tg_span strips; /* of each group */
} tg_strip_run;

typedef void tg_strip_loop(const tg_strip_run *run);

/* The channels of a strip of bytes, lane by lane. */
typedef struct tg_strip_source {
    const uint8_t *weights;
    uint8_t flip;  /* makes them unsigned */
    bool adjacent; /* whether the offsets count up by one */
    int64_t offsets[TG_WIDEST_VECTOR];
    uint8_t zero_points[TG_WIDEST_VECTOR]; /* of the unsigned weights */
    int32_t biases[TG_WIDEST_VECTOR];
    float multipliers[TG_WIDEST_VECTOR];
} tg_strip_source;

/* One target's loops for floats or for bytes. */
typedef struct tg_depthwise_loops {
    int32_t vector_bytes;
    int32_t depth;      /* the taps in a term */
    tg_strip_loop *any; /* any window and output type; its terms take the taps in row-major order */

    /* For 3x3, 5x5 and 7x7 windows with vertical strides 1 and 2, or NULL. They need an output as wide as the input,
     * at most two layers, and at most half a window of padding above and below. */
    tg_strip_loop *square[3][2];
    int32_t longest_strip; /* in output rows */

    /* Like square[0][1], but its columns take every other pixel, of a size that is a power of two. May be NULL. */
    tg_strip_loop *alternate;
    int32_t narrowest_alternate;

    /* Packs one strip of bytes; NULL for floats. */
    void (*pack)(const struct tg_depthwise *plan, const tg_strip_source *source, char *to);
} tg_depthwise_loops;

typedef struct tg_depthwise {
    const tg_step *step;
    bool turned; /* whether that has its rows and columns swapped, so that strips run along the real rows */
    const tg_depthwise_loops *loops;
    const char *weights; /* NULL if they are packed on each call */
    tg_cpu_output output;
    uint8_t padding[2 * TG_WIDEST_VECTOR];
    int64_t from_stride[4], to_stride[4]; /* in bytes */

    /* The window. A strip's outputs are `phases` rows apart, and so are the rows of its columns. That cancels a
     * vertical dilation. */
    int32_t window_height, window_width, stride, dilation;
    int64_t phases;
    tg_span *inside; /* for each column, the output pixels where it is not padding */

    /* The loop and its weights. */
    tg_strip_loop *loop;
    bool square;
    int32_t layers; /* the most that the weights' type and zero points allow for */
    int64_t terms, strip_size, longest_strip;
    int64_t most_groups; /* in one run of strips */

    /* The groups. */
    int64_t lanes;                /* the elements in a strip */
    int64_t pixels, strips;       /* of a group */
    int64_t last_offset;          /* of its last strip, in bytes of input */
    int64_t from_group, to_group; /* the bytes from one group to the next */
    bool flat_input, flat_output; /* whether a strip's elements are adjacent there, and fill a vector */
    tg_strip_loop *group_loop;    /* for whole groups in place... */
    int64_t in_place_end;         /* ...that end by this pixel */
    int64_t parts, part_strips;

    /* The scratch memory, which starts with the columns. */
    int64_t taps_offset, results_offset, gathered_offset, weights_offset;
    int64_t column_size; /* of one that is gathered */
} tg_depthwise;

/* The element of its group that a strip starts at. */
static inline int64_t tg_strip_start(const tg_depthwise *plan, int64_t strip)
{
    return tg_min(strip * plan->lanes, plan->last_offset / plan->from_stride[3]);
}

tg_status tg_plan_depthwise(const tg_depthwise_loops *loops, const tg_cpu_request *request, tg_cpu_kernel *kernel,
                            tg_error *error);

/* depthwise_run.c */

/* The most output rows in a strip. More would be more streams than a prefetcher follows. */
enum { TG_LONGEST_STRIP = 16 };

tg_status tg_run_depthwise(const void *state, const tg_cpu_call *call);

/* depthwise_pack.c */

/* Packs some strips of a group to their places after `to`. `bias` may be NULL. */
void tg_pack_depthwise(const tg_depthwise *plan, const void *weights, const void *bias, tg_span strips, char *to);

/* Sets the plan's weights from the cache, if they and the bias are constant. */
tg_status tg_share_depthwise_weights(tg_depthwise *plan, const tg_cpu_request *request, tg_error *error);

#endif
