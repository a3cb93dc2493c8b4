/* The depthwise loops, written once for floats and bytes. The file that includes this has defined:
 *
 *   DEPTH, WIDTH                          the taps in a term, and the vectors of sums in a strip
 *   STARTS, TERMS                         where those are among a strip's packed vectors
 *   word_of(taps, n)                      the n-th of the WIDTH vectors that interleave DEPTH taps
 *   accumulate(sums, word, weights)
 *   layers_of(weights)
 *   finisher, finisher_of(output)         what stores need, as vectors
 *   finish(sums, factors)                 the part of a store that works on one vector; FACTORS says where those are
 *   store_strip(finisher, to, finished)   to the input's own width
 *   store_any(finisher, to, sums, weights)
 */
#ifndef TG_CPU_KERNELS_DEPTHWISE_H
#define TG_CPU_KERNELS_DEPTHWISE_H

enum { LARGEST_WINDOW = 7, ANY_TILE = WIDTH == 1 ? 6 : TG_REGISTERS / 16 };

TG_INLINE vb packed_vector(const char *weights, int64_t index)
{
    return vb_load(weights + index * TG_VECTOR_BYTES);
}

/* Any window: `count` groups at a time share each load of the weights. */
TG_INLINE void any_tile(const tg_strip_run *run, const finisher *finishing, const char *weights, int64_t offset,
                        char *to, int count)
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
            TG_UNROLL
            for (int i = 0; i < count; i++) {
                vb taps[DEPTH];
                TG_UNROLL
                for (int k = 0; k < DEPTH; k++)
                    taps[k] = vb_load(tap[k].first + ((offset + i * plan->from_group) & tap[k].mask));
                TG_UNROLL
                for (int n = 0; n < WIDTH; n++)
                    sums[i][n] = accumulate(sums[i][n], word_of(taps, n), packed_vector(term, n));
            }
        }
    }
    TG_UNROLL
    for (int i = 0; i < count; i++)
        store_any(finishing, to + i * plan->to_group, sums[i], weights);
}

/* Lists what each tap reads for the window that starts at a row of the columns. */
static void list_taps(const tg_strip_run *run, int64_t top)
{
    const tg_depthwise *plan = run->plan;
    const tg_strip_column padding = {.first = (const char *)plan->padding};
    tg_strip_column *tap = run->taps;
    for (int64_t i = 0, y = top; i < plan->window_height; i++, y += plan->dilation)
        for (const tg_strip_column *column = run->columns; column < run->columns + plan->window_width; column++)
            *tap++ = y >= 0 && y < run->height ? (tg_strip_column){column->first + y * column->stride, 0, column->mask}
                                               : padding;
    while (tap < run->taps + plan->terms * DEPTH)
        *tap++ = padding;
}

static void any_window(const tg_strip_run *run)
{
    const tg_depthwise *plan = run->plan;
    const finisher finishing = finisher_of(&plan->output);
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
                    any_tile(run, &finishing, weights, group * plan->from_group + offset, to, ANY_TILE);
                else
                    any_tile(run, &finishing, weights, group * plan->from_group + offset, to, 1);
            }
        }
    }
}

/* A square window on its way down a strip. Each input row is added at once to all the outputs that read it. */
typedef struct slider {
    int size, stride, layers; /* constants */
    const char *weights;
    const char *from[LARGEST_WINDOW];
    int64_t from_stride[LARGEST_WINDOW];
    int64_t y, height;
    char *to;
    int64_t to_stride;
    vb padding;
    vb last_column[DEPTH];          /* its latest rows */
    vb held[3 * 3 * WIDTH];         /* the first terms' weights */
    vi sums[LARGEST_WINDOW][WIDTH]; /* of the outputs under way, from the top down */
} slider;

TG_INLINE int outputs_under_way(const slider *state)
{
    return (state->size + state->stride - 1) / state->stride;
}

/* How many vectors of weights stay in registers. */
TG_INLINE int held_count(const slider *state)
{
    const int all = tg_sliding_terms(state->size, DEPTH) * WIDTH;
    return state->size == 3 && (TG_REGISTERS == 32 || WIDTH == 1) && DEPTH != 2 ? all : 0;
}

TG_INLINE void add_term(slider *state, int output, int n, int term, vb word)
{
    TG_UNROLL
    for (int layer = 0; layer < state->layers; layer++) {
        const int index = (layer * tg_sliding_terms(state->size, DEPTH) + term) * WIDTH + n;
        const vb weights =
            index < held_count(state) ? state->held[index] : packed_vector(state->weights, TERMS + index);
        state->sums[output][n] = accumulate(state->sums[output][n], word, weights);
    }
}

TG_INLINE void load_row(slider *state, vb *taps)
{
    if (__builtin_expect((uint64_t)state->y++ < (uint64_t)state->height, 1)) {
        TG_UNROLL
        for (int x = 0; x < state->size; x++) {
            taps[x] = vb_load(state->from[x]);
            state->from[x] += state->from_stride[x];
        }
    } else {
        TG_UNROLL
        for (int x = 0; x < state->size; x++)
            taps[x] = state->padding;
    }
    taps[state->size] = taps[state->size - 1]; /* fills the last term */
    TG_UNROLL
    for (int k = 0; k < DEPTH; k++)
        state->last_column[k] = k + 1 < DEPTH ? state->last_column[k + 1] : taps[state->size - 1];
}

/* Adds the next input row, which is row `y` of the top output's window, to the outputs from `begin` to `end`. */
TG_INLINE void add_row(slider *state, int y, int begin, int end)
{
    const int size = state->size, across = tg_terms_across(size, DEPTH);
    vb taps[LARGEST_WINDOW + 1];
    load_row(state, taps);
    TG_UNROLL
    for (int n = 0; n < WIDTH; n++) {
        TG_UNROLL
        for (int term = 0; term < across + (size % DEPTH == 1); term++) {
            const vb word = word_of(term < across ? taps + term * DEPTH : state->last_column, n);
            TG_UNROLL
            for (int output = begin; output < end; output++) {
                const int row = y - output * state->stride;
                if (row == 0 && term == 0)
                    state->sums[output][n] = (vi)packed_vector(state->weights, STARTS + n);
                if (row >= 0 && term < across)
                    add_term(state, output, n, row * across + term, word);
                else if (row >= 0 && row % DEPTH == 0)
                    add_term(state, output, n, size * across + row / DEPTH, word);
            }
        }
        if (begin == 0 && y == size - 1)
            state->sums[0][n] = finish(state->sums[0][n], packed_vector(state->weights, FACTORS + n));
    }
}

/* Moves down by one output. Of those under way, only the ones from `begin` to `end` are wanted. */
TG_INLINE void slide(slider *state, const finisher *finishing, int begin, int end)
{
    TG_UNROLL
    for (int y = state->size - state->stride; y < state->size; y++)
        if (y >= begin * state->stride)
            add_row(state, y, begin, end);
    if (begin == 0) {
        store_strip(finishing, state->to, state->sums[0]);
        state->to += state->to_stride;
    }
    TG_UNROLL
    for (int i = WIDTH; i < end * WIDTH; i++)
        state->sums[i / WIDTH - 1][i % WIDTH] = state->sums[i / WIDTH][i % WIDTH];
}

TG_INLINE void slide_down(slider *state, const finisher *finishing, int64_t rows)
{
    const int outputs = outputs_under_way(state);
    TG_UNROLL
    for (int i = 0; i < held_count(state); i++)
        state->held[i] = packed_vector(state->weights, TERMS + i);
    TG_UNROLL
    for (int begin = outputs - 1; begin > 0; begin--)
        slide(state, finishing, begin, outputs);
    for (; rows >= outputs; rows--)
        slide(state, finishing, 0, outputs);
    TG_UNROLL
    for (int end = outputs - 1; end > 0; end--)
        if (rows >= end)
            slide(state, finishing, 0, end);
}

TG_INLINE void slide_strip(const tg_strip_run *run, const finisher *finishing, slider *state, int64_t offset)
{
    TG_UNROLL
    for (int x = 0; x < state->size; x++) {
        state->from[x] = run->columns[x].first + (offset & run->columns[x].mask);
        state->from_stride[x] = run->columns[x].stride;
    }
    state->y = run->top;
    state->height = run->height;
    state->to_stride = run->to_stride;
    state->padding = vb_load(run->plan->padding);
    slide_down(state, finishing, run->rows);
}

TG_INLINE void square_window(const tg_strip_run *run, int size, int stride)
{
    const tg_depthwise *plan = run->plan;
    const finisher finishing = finisher_of(&plan->output);
    for (int64_t group = 0; group < run->groups; group++) {
        for (int64_t strip = run->strips.begin; strip < run->strips.end; strip++) {
            const int64_t offset = tg_min(strip * TG_VECTOR_BYTES, plan->last_offset);
            const char *weights = run->weights + strip * plan->strip_size;
            char *to = run->to + group * plan->to_group + offset;
            if (layers_of(weights) == 1)
                slide_strip(run, &finishing, &(slider){size, stride, 1, weights, .to = to},
                            group * plan->from_group + offset);
            else
                slide_strip(run, &finishing, &(slider){size, stride, 2, weights, .to = to},
                            group * plan->from_group + offset);
        }
    }
}

#define DEFINE_SQUARE_WINDOW(name, size, stride) \
    static void name(const tg_strip_run *run)    \
    {                                            \
        square_window(run, size, stride);        \
    }

#endif
