/* The depthwise loop for any window, written once for floats and bytes. The file that includes this has defined:
 *
 *   DEPTH, WIDTH                          the taps in a term, and the vectors of sums in a strip
 *   STARTS, TERMS                         where those are among a strip's packed vectors
 *   word_of(taps, n)                      the n-th of the WIDTH vectors that interleave DEPTH taps
 *   accumulate(sums, word, weights)
 *   layers_of(weights)
 *   store_any(output, to, sums, weights)
 */
#ifndef TG_CPU_KERNELS_DEPTHWISE_H
#define TG_CPU_KERNELS_DEPTHWISE_H

/* Where there is room for so little, loops for larger windows would not repay their size. */
#define FOR_LARGER_WINDOWS(loop) (TG_REGISTERS * TG_VECTOR_BYTES > 256 ? (loop) : NULL)

enum { ANY_TILE = WIDTH == 1 ? 8 : TG_REGISTERS / 16 };

TG_INLINE vb packed_vector(const char *weights, int64_t index)
{
    return vb_load(weights + index * TG_VECTOR_BYTES);
}

/* Goes through the strips of a run, group by group. Their output must be as wide as their input. */
typedef struct strip_cursor {
    const char *weights;
    char *to;
    int64_t offset; /* in the columns */
    int64_t start;  /* in the group */
    int64_t index, group;
} strip_cursor;

TG_INLINE strip_cursor first_strip(const tg_strip_run *run, int64_t group)
{
    const tg_depthwise *plan = run->plan;
    const int64_t index = run->strips.begin, start = tg_min(index * TG_VECTOR_BYTES, plan->last_offset);
    return (strip_cursor){run->weights + index * plan->strip_size,
                          run->to + group * plan->to_group + start,
                          group * plan->from_group + start,
                          start,
                          index,
                          group};
}

/* Leaves the cursor as it is after the last. */
TG_INLINE bool next_strip(const tg_strip_run *run, strip_cursor *strip)
{
    if (strip->index + 1 == run->strips.end) {
        if (strip->group + 1 == run->groups)
            return false;
        *strip = first_strip(run, strip->group + 1);
        return true;
    }
    const int64_t step = tg_min(TG_VECTOR_BYTES, run->plan->last_offset - strip->start);
    strip->weights += run->plan->strip_size;
    strip->to += step;
    strip->offset += step;
    strip->start += step;
    strip->index++;
    return true;
}

/* Any window: `count` groups at a time share each load of the weights. */
TG_INLINE void any_tile(const tg_strip_run *run, const char *weights, int64_t offset, char *to, int count)
{
    const tg_depthwise *plan = run->plan;
    vi sums[ANY_TILE][WIDTH];
    TG_UNROLL
    for (int i = 0; i < count * WIDTH; i++)
        sums[i / WIDTH][i % WIDTH] = (vi)packed_vector(weights, STARTS + i % WIDTH);

    const char *term = weights + TERMS * TG_VECTOR_BYTES;
    const tg_strip_column *end = run->taps + plan->terms * DEPTH;
    for (int32_t layer = layers_of(weights); layer > 0; layer--) {
        for (const tg_strip_column *tap = run->taps; tap < end; tap += DEPTH, term += WIDTH * TG_VECTOR_BYTES) {
            const char *from[DEPTH];
            TG_UNROLL
            for (int k = 0; k < DEPTH; k++)
                from[k] = tap[k].first + (offset & tap[k].mask);
            TG_UNROLL
            for (int i = 0; i < count; i++) {
                vb taps[DEPTH];
                TG_UNROLL
                for (int k = 0; k < DEPTH; k++)
                    taps[k] = vb_load(from[k] + i * tap[k].stride);
                TG_UNROLL
                for (int n = 0; n < WIDTH; n++)
                    sums[i][n] = accumulate(sums[i][n], word_of(taps, n), packed_vector(term, n));
            }
        }
    }
    TG_UNROLL
    for (int i = 0; i < count; i++)
        store_any(&plan->output, to + i * plan->to_group, sums[i], weights);
}

/* Lists what each tap reads for the window that starts at a row of the columns. A tap's stride leads to the next group.
 */
static void list_taps(const tg_strip_run *run, int64_t top)
{
    const tg_depthwise *plan = run->plan;
    const tg_strip_column padding = {.first = (const char *)plan->padding};
    tg_strip_column *tap = run->taps;
    for (int64_t i = 0, y = top; i < plan->window_height; i++, y += plan->dilation)
        for (const tg_strip_column *column = run->columns; column < run->columns + plan->window_width; column++)
            *tap++ = y >= 0 && y < run->height ? (tg_strip_column){column->first + y * column->stride,
                                                                   plan->from_group & column->mask, column->mask}
                                               : padding;
    while (tap < run->taps + plan->terms * DEPTH)
        *tap++ = padding;
}

static void any_window(const tg_strip_run *run)
{
    const tg_depthwise *plan = run->plan;
    const int64_t widening = plan->to_stride[3] / plan->from_stride[3];
    for (int64_t y = 0; y < run->rows; y++) {
        list_taps(run, run->top + y * plan->stride);
        for (int64_t group = 0, count; group < run->groups; group += count) {
            count = run->groups - group >= ANY_TILE ? ANY_TILE : 1;
            for (int64_t strip = run->strips.begin; strip < run->strips.end; strip++) {
                const int64_t offset = tg_min(strip * TG_VECTOR_BYTES, plan->last_offset);
                const char *weights = run->weights + strip * plan->strip_size;
                char *to = run->to + y * run->to_stride + group * plan->to_group + offset * widening;
                if (ANY_TILE > 1 && count > 1)
                    any_tile(run, weights, group * plan->from_group + offset, to, ANY_TILE);
                else
                    any_tile(run, weights, group * plan->from_group + offset, to, 1);
            }
        }
    }
}

#endif
