/* Depthwise convolution of floats. */
#include "cpu/depthwise.h"
#include "cpu/kernels/kernels.h"
#include "cpu/kernels/output.h"

enum { DEPTH = 1, WIDTH = 1, STARTS = 0, TERMS = 1 };

TG_INLINE vb word_of(const vb *taps, int n)
{
    return taps[n];
}

TG_INLINE vi accumulate(vi sums, vb word, vb weights)
{
    return (vi)vf_muladd((vf)word, (vf)weights, (vf)sums);
}

TG_INLINE int32_t layers_of(const char *weights)
{
    (void)weights;
    return 1;
}

TG_INLINE void store_any(const tg_cpu_output *output, char *to, const vi *sums, const char *weights)
{
    (void)weights;
    vf_store(to, finish_floats(output, (vf)*sums));
}

#include "cpu/kernels/depthwise.h"

/* For square windows, the sums of a whole strip stay in registers while it takes one column after another.
 * That gives the multipliers as many independent chains as they need, and padding costs nothing. */
enum { LARGEST_WINDOW = 7, LONGEST_STRIP = 8 };

/* Constants. */
typedef struct tile {
    int size, stride, rows;
} tile;

/* `real` are the input rows of the tile that are not padding. */
TG_INLINE void add_column(tile shape, vf *sums, const tg_strip_run *run, const strip_cursor *strip, int64_t x,
                          tg_span real)
{
    const tg_strip_column column = run->columns[x];
    if (column.first == (const char *)run->plan->padding)
        return;
    vf taps[LARGEST_WINDOW];
    TG_UNROLL
    for (int y = 0; y < shape.size; y++)
        taps[y] = vf_load(strip->weights + (TERMS + y * shape.size + x) * TG_VECTOR_BYTES);

    const int inputs = (shape.rows - 1) * shape.stride + shape.size;
    const char *from = column.first + (strip->offset & column.mask);
    TG_UNROLL
    for (int input = 0; input < inputs; input++) {
        if (input < shape.size / 2 && input < real.begin)
            continue;
        if (input >= inputs - shape.size / 2 && input >= real.end)
            return;
        vf value = vf_load(from);
        if (TG_VECTOR_BYTES > 16)
            TG_IN_ORDER(value); /* or x86 compilers load it again for each product */
        from += column.stride;
        TG_UNROLL
        for (int y = shape.size - 1; y >= 0; y--)
            if (input >= y && (input - y) % shape.stride == 0 && (input - y) / shape.stride < shape.rows)
                sums[(input - y) / shape.stride] = vf_muladd(value, taps[y], sums[(input - y) / shape.stride]);
    }
}

/* Apart from the tiles, which it would make half as large again. */
static __attribute__((noinline)) void apply_hard_swish(char *to, int64_t stride, int rows)
{
    for (; rows > 0; rows--, to += stride)
        vf_store(to, lane_hard_swish(vf_load(to)));
}

TG_INLINE void run_tiles(const tg_strip_run *run, tile shape)
{
    const tg_cpu_output *output = &run->plan->output;
    const tg_span real = {-run->top, run->height - run->top};
    strip_cursor strip = first_strip(run, 0);
    do {
        vf sums[LONGEST_STRIP];
        TG_UNROLL
        for (int y = 0; y < shape.rows; y++)
            sums[y] = vf_load(strip.weights);
        if (shape.size == 3) {
            TG_UNROLL
            for (int x = 0; x < 3; x++)
                add_column(shape, sums, run, &strip, x, real);
        } else {
            for (int64_t x = 0; x < shape.size; x++)
                add_column(shape, sums, run, &strip, x, real);
        }

        const vf low = vf_splat(output->bounds.min), high = vf_splat(output->bounds.max);
        const int64_t stride = run->to_stride;
        char *to = strip.to;
        TG_UNROLL
        for (int y = 0; y < shape.rows; y++, to += stride)
            vf_store(to, vf_clamp(sums[y], low, high));
        if (__builtin_expect(output->hard_swish, 0))
            apply_hard_swish(strip.to, stride, shape.rows);
    } while (next_strip(run, &strip));
}

#define DEFINE_SQUARE_WINDOW(name, size, stride)                 \
    static void name(const tg_strip_run *run)                    \
    {                                                            \
        switch (run->rows) {                                     \
        case 1: run_tiles(run, (tile){size, stride, 1}); break;  \
        case 2: run_tiles(run, (tile){size, stride, 2}); break;  \
        case 3: run_tiles(run, (tile){size, stride, 3}); break;  \
        case 4: run_tiles(run, (tile){size, stride, 4}); break;  \
        case 5: run_tiles(run, (tile){size, stride, 5}); break;  \
        case 6: run_tiles(run, (tile){size, stride, 6}); break;  \
        case 7: run_tiles(run, (tile){size, stride, 7}); break;  \
        default: run_tiles(run, (tile){size, stride, 8}); break; \
        }                                                        \
    }

DEFINE_SQUARE_WINDOW(window_3x3, 3, 1)
DEFINE_SQUARE_WINDOW(window_3x3_stride_2, 3, 2)
DEFINE_SQUARE_WINDOW(window_5x5, 5, 1)
DEFINE_SQUARE_WINDOW(window_5x5_stride_2, 5, 2)
DEFINE_SQUARE_WINDOW(window_7x7, 7, 1)

tg_status TG_PER_UNIT(tg_prepare_depthwise_f32)(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    static const tg_depthwise_loops loops = {
        .vector_bytes = TG_VECTOR_BYTES,
        .depth = DEPTH,
        .longest_strip = LONGEST_STRIP,
        .any = any_window,
        .square = {{window_3x3, window_3x3_stride_2},
                   {FOR_LARGER_WINDOWS(window_5x5), FOR_LARGER_WINDOWS(window_5x5_stride_2)},
                   {FOR_LARGER_WINDOWS(window_7x7)}},
    };
    return tg_plan_depthwise(&loops, request, kernel, error);
}
