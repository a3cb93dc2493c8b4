/* Depthwise convolution of bytes. Zips bring several taps of a channel into one 32-bit lane, so that a dot product
 * covers them all, and the packs that narrow the results undo the order that the zips have left. */
#include "cpu/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/output.h"

enum {
    DEPTH = TG_DOT_DEPTH,
    WIDTH = 4,
    STARTS = TG_STRIP_STARTS,
    FACTORS = TG_STRIP_MULTIPLIERS,
    TERMS = TG_STRIP_TERMS
};

#if TG_DOT_DEPTH == 2 && defined(TG_LANE_PRODUCTS)
/* These products do not add pairs, so a word has four lanes of one tap and then four of the other. */
TG_INLINE vb word_of(const vb *taps, int n)
{
    return vb_zip((vb)vi_zip((vi)taps[0], (vi)taps[1], n / 2), (vb){0}, n % 2);
}

TG_INLINE vi accumulate(vi sums, vb word, vb weights)
{
    return vmlal_high_s16(vmlal_s16(sums, vget_low_s16((vh)word), vget_low_s16((vh)weights)), (vh)word, (vh)weights);
}
#else
TG_INLINE vb word_of(const vb *taps, int n)
{
    const vb pairs = vb_zip(taps[0], taps[1], n / 2);
#if TG_DOT_DEPTH == 2
    return vb_zip(pairs, (vb){0}, n % 2);
#else
    return (vb)vh_zip((vh)pairs, (vh)vb_zip(taps[2], taps[3], n / 2), n % 2);
#endif
}

TG_INLINE vi accumulate(vi sums, vb word, vb weights)
{
    return vi_dot(sums, word, weights);
}
#endif

TG_INLINE int32_t layers_of(const char *weights)
{
    return DEPTH == 2 ? 1 : *(const int32_t *)(weights + TG_STRIP_LAYERS * TG_VECTOR_BYTES);
}

TG_INLINE void store_any(const tg_cpu_output *output, char *to, const vi *sums, const char *weights)
{
    vi finished[WIDTH];
    TG_UNROLL
    for (int n = 0; n < WIDTH; n++) {
        const vf multipliers = vf_load(weights + (FACTORS + n) * TG_VECTOR_BYTES);
        if (output->type == TG_S32)
            vb_store_sixteens(to + 16 * n, 64, (vb)sums[n]);
        else if (output->type == TG_F32)
            vb_store_sixteens(to + 16 * n, 64, (vb)finish_floats(output, vf_from_vi(sums[n]) * multipliers));
        finished[n] = requantize(sums[n], multipliers);
    }
    if (tg_type_is_byte(output->type))
        vb_store(to, finish_bytes(output, vb_pack(finished, vh_splat(output->zero_point))));
}

#include "cpu/kernels/depthwise.h"

/* Weights are packed by the same zips that the inputs go through. */

/* The unsigned weights of the tap at one place of a term; the zero points if there is none. */
static vb load_place(const tg_depthwise *plan, const tg_strip_source *source, int64_t term, int place)
{
    const int32_t width = plan->window_width, across = tg_terms_across(width, DEPTH);
    int64_t y = (term * DEPTH + place) / width, x = (term * DEPTH + place) % width;
    if (plan->square) {
        const bool vertical = term >= width * across;
        y = vertical ? (term - width * across) * DEPTH + place - (DEPTH - 1) : term / across;
        x = vertical ? width - 1 : term % across * DEPTH + place;
    }
    if (y < 0 || y >= plan->window_height || x >= width)
        return vb_load(source->zero_points);

    const tg_view *view = &plan->step->operands[TG_CONV_WEIGHTS];
    const uint8_t *from = source->weights + y * view->stride[1] + x * view->stride[2];
    if (source->adjacent)
        return vb_load(from + source->offsets[0]) ^ source->flip;
    uint8_t bytes[TG_VECTOR_BYTES];
    for (int lane = 0; lane < TG_VECTOR_BYTES; lane++)
        bytes[lane] = from[source->offsets[lane]];
    return vb_load(bytes) ^ source->flip;
}

/* As much of the centred weights as signed bytes can hold. It is taken off them. */
TG_INLINE vb take_layer(vb *weights, vb zero_points)
{
    const vb low = vb_max(zero_points, vb_splat(128)) - 128, high = vb_min(zero_points, vb_splat(128)) + 127;
    const vb layer = vb_min(vb_max(*weights, low), high) - zero_points;
    *weights -= layer;
    return layer;
}

/* The n-th vector of a value for each lane, in the order of the sums. */
TG_INLINE vb load_zipped(const void *values, int n)
{
    const char *from = (const char *)values + 16 * n;
    return vb_load_sixteens((const char *[]){from, from + 64, from + 128, from + 192});
}

static void pack(const tg_depthwise *plan, const tg_strip_source *source, char *to)
{
    const vb zero_points = vb_load(source->zero_points), padding = vb_load(plan->padding);
    const vb zero_taps[] = {zero_points, zero_points, zero_points, zero_points};
    const vb padding_taps[] = {padding, padding, padding, padding};
    const int last_place =
        plan->square && plan->window_width == 3 && DEPTH == 4 ? 1 : DEPTH - 1; /* or the middle again */
    vi excess[WIDTH] = {{0}}; /* what the loops would sum for an input of real zeros */
    int32_t layers = 1;
    for (int64_t term = 0; term < plan->terms; term++) {
        vb left[DEPTH], taps[DEPTH];
        for (int place = 0; place < DEPTH; place++)
            left[place] = load_place(plan, source, term, place);
        for (int32_t layer = 0; layer < plan->layers; layer++) {
            TG_UNROLL
            for (int place = 0; place < DEPTH; place++) {
                vb *weights = &left[place < DEPTH - 1 ? place : last_place];
                taps[place] = DEPTH == 2 ? *weights : take_layer(weights, zero_points);
                if (layer >= layers && vi_any((vi)taps[place] != 0))
                    layers = layer + 1;
            }
            TG_UNROLL
            for (int n = 0; n < WIDTH; n++) {
                const vb word = DEPTH == 2 ? (vb)((vh)word_of(taps, n) - (vh)word_of(zero_taps, n)) : word_of(taps, n);
                vb_store(to + (TERMS + (layer * plan->terms + term) * WIDTH + n) * TG_VECTOR_BYTES, word);
                excess[n] = accumulate(excess[n], word_of(padding_taps, n), word);
            }
        }
    }
    vi_store(to + TG_STRIP_LAYERS * TG_VECTOR_BYTES, vi_splat(layers));
    TG_UNROLL
    for (int n = 0; n < WIDTH; n++) {
        vb_store(to + (STARTS + n) * TG_VECTOR_BYTES, (vb)((vu)load_zipped(source->biases, n) - (vu)excess[n]));
        vb_store(to + (FACTORS + n) * TG_VECTOR_BYTES, load_zipped(source->multipliers, n));
    }
}

/* A square window slides down a strip. Each input row is interleaved once, and added to all the outputs that read it.
 */
enum { LARGEST_WINDOW = 5, USUAL_FLIP = TG_DOT_BYTES == TG_S8 ? 0x80 : 0 };

/* Constants. Of the outputs under way, counted from the top, only those from `begin` to `end` are wanted. */
typedef struct window {
    int size, stride, layers;
    bool alternate; /* whether a strip takes every other pixel of two vectors */
    int begin, end;
} window;

typedef struct finisher {
    vh zero_point;
    vb low, high, flip;
} finisher;

typedef struct slider {
    const char *weights;
    const char *from[LARGEST_WINDOW];
    int64_t from_stride[LARGEST_WINDOW];
    char *to;
    bool usual; /* whether saturating to the target's own bytes finishes a result, as after most ReLUs */
    int64_t pixel_size;
    vi picks;                       /* these two for alternate pixels */
    vb last_column[DEPTH];          /* its latest rows */
    vi held[3 * WIDTH];             /* the first terms, where they fit in registers */
    vi sums[LARGEST_WINDOW][WIDTH]; /* of the outputs under way */
} slider;

TG_INLINE int outputs_under_way(window shape)
{
    return (shape.size + shape.stride - 1) / shape.stride;
}

TG_INLINE int held_count(window shape)
{
    return shape.size == 3 && TG_VECTOR_BYTES == 64 ? 3 * WIDTH : 0;
}

/* Some Arm cores run in order, so there the compiler is free to schedule as long as the registers allow. */
TG_INLINE vi in_order(window shape, vi value)
{
    if (TG_VECTOR_BYTES > 16 || TG_REGISTERS == 16 || shape.size > 3)
        TG_IN_ORDER(value);
    return value;
}

TG_INLINE vb weights_at(window shape, const slider *state, int index)
{
    return index < held_count(shape) ? (vb)state->held[index] : packed_vector(state->weights, TERMS + index);
}

/* Every other pixel, from two vectors that end with the last of them. */
TG_INLINE vb load_alternate(const slider *state, const char *from)
{
    if (TG_VECTOR_BYTES == 32)
        return vb_load_sixteens((const char *[4]){from, from + 32});
    return (vb)vi_permute2(vi_load(from), vi_load(from + TG_VECTOR_BYTES - state->pixel_size), state->picks);
}

TG_INLINE vi alternate_picks(int32_t pixel_size)
{
    const vi lane = vi_load((const int32_t[]){0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15}),
             width = vi_splat(pixel_size / 4);
    return lane + (lane & -width) + ((lane >= TG_LANES / 2) & width);
}

TG_INLINE void load_row(window shape, slider *state, vb *taps, const uint8_t *padding)
{
    if (padding) {
        TG_UNROLL
        for (int x = 0; x < shape.size; x++)
            taps[x] = vb_load(padding);
    } else {
        TG_UNROLL
        for (int x = 0; x < shape.size; x++) {
            taps[x] = shape.alternate ? load_alternate(state, state->from[x]) : vb_load(state->from[x]);
            if (TG_VECTOR_BYTES == 64)
                TG_IN_ORDER(taps[x]); /* or it may be loaded twice */
            state->from[x] += state->from_stride[x];
        }
    }
    taps[shape.size] = taps[shape.size / 2];
    TG_UNROLL
    for (int k = 0; k < DEPTH; k++)
        state->last_column[k] = k + 1 < DEPTH ? state->last_column[k + 1] : taps[shape.size - 1];
}

/* Adds the n-th word of a term of an input row, which is row `y` of the top output's window. */
TG_INLINE void add_word(window shape, slider *state, vb word, int y, int term, int n)
{
    const int across = tg_terms_across(shape.size, DEPTH);
    TG_UNROLL
    for (int output = 0; output < outputs_under_way(shape); output++) {
        const int row = y - output * shape.stride;
        if (output < shape.begin || output >= shape.end || row < 0 || (term == across && row % DEPTH))
            continue;
        const int index = term < across ? row * across + term : shape.size * across + row / DEPTH;
        vi sums = row || term ? state->sums[output][n] : (vi)packed_vector(state->weights, STARTS + n);
        TG_UNROLL
        for (int layer = 0; layer < shape.layers; layer++)
            sums = accumulate(
                sums, word, weights_at(shape, state, (layer * tg_square_terms(shape.size, DEPTH) + index) * WIDTH + n));
        state->sums[output][n] = in_order(shape, sums);
    }
}

TG_INLINE void add_row(window shape, slider *state, int y, const uint8_t *padding)
{
    const int across = tg_terms_across(shape.size, DEPTH);
    vb taps[LARGEST_WINDOW + 1];
    load_row(shape, state, taps, padding);
    TG_FORGET(state->weights);
    TG_UNROLL
    for (int n = 0; n < WIDTH; n++) {
        TG_UNROLL
        for (int term = 0; term * DEPTH < shape.size; term++)
            add_word(shape, state, word_of(term < across ? taps + term * DEPTH : state->last_column, n), y, term, n);
        if (shape.begin == 0 && y == shape.size - 1)
            state->sums[0][n] =
                in_order(shape, requantize(state->sums[0][n], (vf)packed_vector(state->weights, FACTORS + n)));
    }
}

TG_INLINE vb narrow(const finisher *finishing, bool usual, const vi *finished)
{
    if (__builtin_expect(usual, 1))
        return vb_pack(finished, (vh){0}) ^ USUAL_FLIP;
    TG_FORGET(finishing);
    return vb_min(vb_max(vb_pack(finished, finishing->zero_point), finishing->low), finishing->high) ^ finishing->flip;
}

/* Adds row `y` of the top output's window, if a wanted output reads it. Only half a window at either end of a strip
 * can be padding, so most rows need no check. */
TG_INLINE void take_row(window shape, slider *state, const tg_strip_run *run, int y)
{
    const int half = shape.size / 2, from_top = y - shape.begin * shape.stride;
    const int from_bottom = shape.size - 1 - y + (shape.end - 1) * shape.stride;
    bool padding = false;
    if (shape.begin > 0 && from_top != half)
        padding = from_top < half ? run->top + from_top < 0 : run->top + from_top >= run->height;
    else if (from_bottom < half)
        padding = run->top + (run->rows - shape.end) * shape.stride + y >= run->height;
    if (from_top >= 0)
        add_row(shape, state, y, padding ? run->plan->padding : NULL);
}

/* Moves down by one output. */
TG_INLINE void slide(window shape, slider *state, const tg_strip_run *run, const finisher *finishing)
{
    const int outputs = outputs_under_way(shape);
    if (shape.stride == 2)
        take_row(shape, state, run, shape.size - 2);
    take_row(shape, state, run, shape.size - 1);
    if (shape.begin == 0) {
        vb_store(state->to, narrow(finishing, state->usual, state->sums[0]));
        state->to += run->to_stride;
    }
    TG_UNROLL
    for (int i = WIDTH; i < outputs * WIDTH; i++)
        state->sums[i / WIDTH - 1][i % WIDTH] = state->sums[i / WIDTH][i % WIDTH];
}

/* A dot product of bytes overwrites its sums, so they would have to move up a register after each output. Unrolled by
 * as many outputs as are under way, they take turns instead. */
TG_INLINE void slide_through_middle(window shape, slider *state, const tg_strip_run *run, const finisher *finishing)
{
    const int turns =
        DEPTH == 4 && TG_REGISTERS == 32 && shape.size == 3 && shape.layers == 1 ? outputs_under_way(shape) : 1;
    int64_t rows = run->rows - (shape.end - 1);
    for (; turns > 1 && rows >= turns; rows -= turns) {
        TG_UNROLL
        for (int turn = 0; turn < turns; turn++)
            slide(shape, state, run, finishing);
    }
    for (; rows > 0; rows--)
        slide(shape, state, run, finishing);
}

TG_INLINE void square_window(const tg_strip_run *run, int size, int stride, int layers, bool alternate)
{
    const tg_cpu_output *output = &run->plan->output;
    const finisher finishing = {vh_splat(output->zero_point), vb_splat(output->low), vb_splat(output->high),
                                vb_splat(output->flip)};
    const bool usual = !output->zero_point && !output->low && output->high == UINT8_MAX && output->flip == USUAL_FLIP;
    const int outputs = outputs_under_way((window){.size = size, .stride = stride});
    const int32_t pixel_size = (int32_t)run->plan->from_stride[2];
    const vi picks = alternate_picks(pixel_size);
    strip_cursor strip = first_strip(run, 0);
    do {
        if (layers_of(strip.weights) != layers)
            continue;
        slider state = {
            .weights = strip.weights, .to = strip.to, .usual = usual, .pixel_size = pixel_size, .picks = picks};
        TG_UNROLL
        for (int x = 0; x < size; x++) {
            state.from[x] = run->columns[x].first + (strip.offset & run->columns[x].mask);
            state.from_stride[x] = run->columns[x].stride;
        }
        TG_UNROLL
        for (int i = 0; i < held_count((window){.size = size}); i++)
            state.held[i] = vi_load(strip.weights + (TERMS + i) * TG_VECTOR_BYTES);

        TG_UNROLL
        for (int begin = outputs - 1; begin > 0; begin--)
            slide((window){size, stride, layers, alternate, begin, outputs}, &state, run, &finishing);
        slide_through_middle((window){size, stride, layers, alternate, 0, outputs}, &state, run, &finishing);
        TG_UNROLL
        for (int end = outputs - 1; end > 0; end--)
            if (run->rows >= end)
                slide((window){size, stride, layers, alternate, 0, end}, &state, run, &finishing);
    } while (next_strip(run, &strip));
}

#define DEFINE_SQUARE_WINDOW(name, size, stride, alternate)                         \
    static __attribute__((noinline)) void name##_in_layers(const tg_strip_run *run) \
    {                                                                               \
        square_window(run, size, stride, 2, alternate);                             \
    }                                                                               \
    static void name(const tg_strip_run *run)                                       \
    {                                                                               \
        square_window(run, size, stride, 1, alternate);                             \
        if (DEPTH == 4 && run->plan->layers > 1)                                    \
            name##_in_layers(run);                                                  \
    }

DEFINE_SQUARE_WINDOW(window_3x3, 3, 1, false)
DEFINE_SQUARE_WINDOW(window_3x3_stride_2, 3, 2, false)
DEFINE_SQUARE_WINDOW(window_3x3_alternate, 3, 2, true)
DEFINE_SQUARE_WINDOW(window_5x5, 5, 1, false)
DEFINE_SQUARE_WINDOW(window_5x5_stride_2, 5, 2, false)

tg_status TG_PER_TARGET(tg_prepare_depthwise)(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    static const tg_depthwise_loops loops = {
        .vector_bytes = TG_VECTOR_BYTES,
        .depth = DEPTH,
        .longest_strip = TG_LONGEST_STRIP,
        .pack = pack,
        .any = any_window,
        .square = {{window_3x3, window_3x3_stride_2},
                   {FOR_LARGER_WINDOWS(window_5x5), FOR_LARGER_WINDOWS(window_5x5_stride_2)}},
        .alternate = TG_VECTOR_BYTES > 16 ? window_3x3_alternate : NULL,
        .narrowest_alternate = TG_VECTOR_BYTES == 32 ? 16 : 4,
    };
    if (request->step->operands[TG_CONV_INPUT].info.type == TG_F32)
        return TG_PER_UNIT(tg_prepare_depthwise_f32)(request, kernel, error);
    return tg_plan_depthwise(&loops, request, kernel, error);
}
