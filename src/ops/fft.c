/* Stockham's self-sorting FFT, on four rows at a time with one in each lane, so that every length vectorizes alike and
 * no pass shuffles. A length with a large prime factor becomes a convolution, after Bluestein. A real row of even
 * length is transformed as a complex one of half that. */
#include "ops/fft.h"

#include <string.h>

#include "ops/movement.h"

enum { LANES = 4, MAX_RADIX = 31 };

typedef float lanes __attribute__((vector_size(LANES * sizeof(float)), aligned(sizeof(float))));

typedef struct points {
    lanes re, im;
} points;

typedef struct factor {
    float re, im;
} factor;

typedef struct plan {
    int64_t length; /* of a row */
    int64_t size;   /* of the complex transform: the length, or half of it */
    int64_t padded; /* what the passes work on: the size, or the length of Bluestein's convolution */
    bool inverse;
    const factor *roots;      /* exp(-2 pi i k / padded) */
    const factor *half_roots; /* exp(-2 pi i k / length), if the size is half the length */
    const factor *chirp;      /* exp(-pi i k k / size), for a convolution */
    const factor *filter;     /* the spectrum of the chirp's conjugate, over `padded` */
} plan;

static inline points plus(points a, points b)
{
    return (points){a.re + b.re, a.im + b.im};
}

static inline points minus(points a, points b)
{
    return (points){a.re - b.re, a.im - b.im};
}

static inline points times(points a, factor w)
{
    return (points){a.re * w.re - a.im * w.im, a.re * w.im + a.im * w.re};
}

static inline points conjugate(points a)
{
    return (points){a.re, -a.im};
}

static inline points times_minus_i(points a)
{
    return (points){a.im, -a.re};
}

/* A pass makes `radix` times as many interleaved transforms out of `stride`, each of `count` points. */
typedef struct pass {
    int64_t radix, count, stride;
    const factor *roots;
} pass;

static void pass_of_four(pass p, const points *restrict from, points *restrict to)
{
    const int64_t gap = p.count * p.stride;
    for (int64_t k = 0; k < p.count; k++, to += 3 * p.stride) {
        const factor w1 = p.roots[k * p.stride], w2 = p.roots[2 * k * p.stride], w3 = p.roots[3 * k * p.stride];
        for (int64_t i = 0; i < p.stride; i++, from++, to++) {
            const points even_sum = plus(from[0], from[2 * gap]), even_difference = minus(from[0], from[2 * gap]);
            const points odd_sum = plus(from[gap], from[3 * gap]),
                         odd_difference = times_minus_i(minus(from[gap], from[3 * gap]));
            const points y1 = plus(even_difference, odd_difference), y2 = minus(even_sum, odd_sum),
                         y3 = minus(even_difference, odd_difference);
            to[0] = plus(even_sum, odd_sum);
            to[p.stride] = k ? times(y1, w1) : y1;
            to[2 * p.stride] = k ? times(y2, w2) : y2;
            to[3 * p.stride] = k ? times(y3, w3) : y3;
        }
    }
}

static void pass_of_two(pass p, const points *restrict from, points *restrict to)
{
    const int64_t gap = p.count * p.stride;
    for (int64_t k = 0; k < p.count; k++, to += p.stride) {
        for (int64_t i = 0; i < p.stride; i++, from++, to++) {
            to[0] = plus(from[0], from[gap]);
            to[p.stride] = times(minus(from[0], from[gap]), p.roots[k * p.stride]);
        }
    }
}

/* Points j and radix - j meet conjugate roots, so their sum and difference need only real factors. */
static void pass_of_odd(pass p, const points *restrict from, points *restrict to)
{
    const int64_t gap = p.count * p.stride, half = p.radix / 2;
    points sums[MAX_RADIX / 2], differences[MAX_RADIX / 2];
    for (int64_t k = 0; k < p.count; k++, to += (p.radix - 1) * p.stride) {
        for (int64_t i = 0; i < p.stride; i++, from++, to++) {
            to[0] = from[0];
            for (int64_t j = 0; j < half; j++) {
                sums[j] = plus(from[(j + 1) * gap], from[(p.radix - 1 - j) * gap]);
                differences[j] = times_minus_i(minus(from[(j + 1) * gap], from[(p.radix - 1 - j) * gap]));
                to[0] = plus(to[0], sums[j]);
            }
            for (int64_t m = 1; m <= half; m++) {
                points even = from[0], odd = {{0}, {0}};
                for (int64_t j = 0, turn = m; j < half; j++, turn += turn + m < p.radix ? m : m - p.radix) {
                    const factor w = p.roots[turn * gap];
                    even = plus(even, (points){sums[j].re * w.re, sums[j].im * w.re});
                    odd = minus(odd, (points){differences[j].re * w.im, differences[j].im * w.im});
                }
                to[m * p.stride] = times(plus(even, odd), p.roots[m * k * p.stride]);
                to[(p.radix - m) * p.stride] = times(minus(even, odd), p.roots[(p.radix - m) * k * p.stride]);
            }
        }
    }
}

/* The radix of the next pass; 0 if only large primes are left. */
static int64_t next_radix(int64_t size)
{
    if (size % 4 == 0)
        return 4;
    for (int64_t radix = 2; radix <= MAX_RADIX; radix++)
        if (size % radix == 0)
            return radix;
    return 0;
}

/* Transforms `buffers[0]`, and swaps the two buffers until that holds the result. */
static void run_passes(const plan *p, points *buffers[2])
{
    for (int64_t count = p->padded, stride = 1; count > 1;) {
        const int64_t radix = next_radix(count);
        count /= radix;
        points *from = buffers[0], *to = buffers[1];
        (radix == 4   ? pass_of_four
         : radix == 2 ? pass_of_two
                      : pass_of_odd)((pass){radix, count, stride, p->roots}, from, to);
        buffers[0] = to;
        buffers[1] = from;
        stride *= radix;
    }
}

static void transform(const plan *p, points *buffers[2])
{
    if (!p->chirp) {
        run_passes(p, buffers);
        return;
    }
    for (int64_t k = 0; k < p->padded; k++)
        buffers[0][k] = k < p->size ? times(buffers[0][k], p->chirp[k]) : (points){{0}, {0}};
    run_passes(p, buffers);
    for (int64_t k = 0; k < p->padded; k++)
        buffers[0][k] = conjugate(times(buffers[0][k], p->filter[k]));
    run_passes(p, buffers);
    for (int64_t k = 0; k < p->size; k++)
        buffers[0][k] = times(conjugate(buffers[0][k]), p->chirp[k]);
}

/* From the spectrum of even + i * odd to the size + 1 values of the row's own. The first and the last are real. Their
 * imaginary zeros are negative, as LiteRT's are, since that sign decides between a phase of pi and one of -pi. */
static void untangle(const plan *p, points *z)
{
    const lanes zero = {0};
    z[p->size] = (points){z[0].re - z[0].im, -zero};
    z[0] = (points){z[0].re + z[0].im, -zero};
    for (int64_t k = 1; 2 * k <= p->size; k++) {
        const points a = {z[k].re * 0.5F, z[k].im * 0.5F}, b = {z[p->size - k].re * 0.5F, z[p->size - k].im * -0.5F};
        const points even = plus(a, b), odd = times(times_minus_i(minus(a, b)), p->half_roots[k]);
        z[k] = plus(even, odd);
        z[p->size - k] = conjugate(minus(even, odd));
    }
}

static inline void transpose(const lanes in[LANES], lanes out[LANES])
{
    const lanes a = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5),
                b = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
    const lanes c = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5),
                d = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
    out[0] = __builtin_shufflevector(a, c, 0, 1, 4, 5);
    out[1] = __builtin_shufflevector(a, c, 2, 3, 6, 7);
    out[2] = __builtin_shufflevector(b, d, 0, 1, 4, 5);
    out[3] = __builtin_shufflevector(b, d, 2, 3, 6, 7);
}

/* These two move `count` floats between each of four rows and its lane. */
static void read_rows(float *const rows[LANES], int64_t count, lanes *values)
{
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        transpose((const lanes[]){*(lanes *)(rows[0] + i), *(lanes *)(rows[1] + i), *(lanes *)(rows[2] + i),
                                  *(lanes *)(rows[3] + i)},
                  values + i);
    for (; i < count; i++)
        values[i] = (lanes){rows[0][i], rows[1][i], rows[2][i], rows[3][i]};
}

static void write_rows(const lanes *values, int64_t count, float *const rows[LANES])
{
    int64_t i = 0;
    for (lanes block[LANES]; i + LANES <= count; i += LANES) {
        transpose(values + i, block);
#pragma GCC unroll 4
        for (int lane = 0; lane < LANES; lane++)
            *(lanes *)(rows[lane] + i) = block[lane];
    }
    for (; i < count; i++)
        for (int lane = 0; lane < LANES; lane++)
            rows[lane][i] = values[i][lane];
}

static int64_t floats_in_row(const tg_tensor_info *info)
{
    return info->shape[info->rank - 1] * (info->type == TG_COMPLEX64 ? 2 : 1);
}

/* Past the last row, the lanes repeat it. */
static void find_rows(const tg_host_call *call, int32_t operand, int64_t first, int64_t count, float *rows[LANES])
{
    for (int64_t lane = 0; lane < LANES; lane++)
        rows[lane] = (float *)call->data[operand] +
                     tg_min(first + lane, count - 1) * floats_in_row(&call->operands[operand].info);
}

/* Fills `z` with the `size` points to transform. An inverse is the transform of the conjugates, conjugated. */
static void load_points(const plan *p, const tg_host_call *call, float *const rows[LANES], points *z)
{
    const bool complex = call->operands[0].info.type == TG_COMPLEX64, one_sided = call->operands[1].info.type == TG_F32;
    const int64_t wanted = !complex ? p->length : one_sided ? 2 * (p->length / 2 + 1) : 2 * p->length;
    const int64_t count = tg_min(wanted, floats_in_row(&call->operands[0].info));
    lanes *values = (lanes *)z;
    read_rows(rows, count, values);
    memset(values + count, 0, (size_t)(wanted - count) * sizeof *values);
    for (int64_t k = p->size - 1; !complex && !p->half_roots && k >= 0; k--)
        z[k] = (points){values[k], {0}};
    for (int64_t k = p->size / 2 + 1; one_sided && k < p->size; k++)
        z[k] = conjugate(z[p->size - k]);
    for (int64_t k = 0; p->inverse && k < p->size; k++)
        z[k] = conjugate(z[k]);
}

static tg_status run(const tg_host_call *call, tg_error *error)
{
    (void)error;
    const plan *p = call->params;
    const tg_tensor_info *output = &call->operands[1].info;
    const int64_t count = tg_size_of_axes(output, 0, output->rank - 1);
    const float scale = 1 / (float)p->length;
    for (int64_t first = 0; first < count; first += LANES) {
        points *buffers[] = {call->scratch, (points *)call->scratch + p->padded + 1};
        float *rows[LANES];
        find_rows(call, 0, first, count, rows);
        load_points(p, call, rows, buffers[0]);
        transform(p, buffers);

        points *z = buffers[0];
        if (p->half_roots)
            untangle(p, z);
        else if (call->operands[0].info.type == TG_F32 && p->size % 2 == 0)
            z[p->size / 2].im = (lanes){0}; /* a real row has a real middle, but for rounding */
        for (int64_t k = 0; p->inverse && k < p->size; k++)
            z[k] = (points){z[k].re * scale, z[k].im * -scale};
        for (int64_t k = 0; output->type == TG_F32 && k < p->size; k++)
            ((lanes *)z)[k] = z[k].re;
        find_rows(call, 1, first, count, rows);
        write_rows((const lanes *)z, floats_in_row(output), rows);
    }
    return TG_OK;
}

/* exp(-2 pi i k / n) */
static factor root_of_unity(int64_t k, int64_t n)
{
    static const factor quarters[] = {{1, 0}, {0, -1}, {-1, 0}, {0, 1}};
    const double angle = -2 * M_PI * (double)k / (double)n;
    return 4 * k % n == 0 ? quarters[4 * k / n] : (factor){(float)cos(angle), (float)sin(angle)};
}

static const factor *build_roots(tg_builder *builder, int64_t count, int64_t n)
{
    factor *roots = tg_build_memory(builder, (size_t)count, sizeof *roots);
    for (int64_t k = 0; roots && k < count; k++)
        roots[k] = root_of_unity(k, n);
    return roots;
}

static void plan_convolution(tg_builder *builder, plan *p)
{
    factor *chirp = tg_build_memory(builder, (size_t)p->size, sizeof *chirp);
    factor *filter = tg_build_memory(builder, (size_t)p->padded, sizeof *filter);
    points *work = tg_build_memory(builder, 2 * (size_t)p->padded, sizeof *work);
    if (builder->status != TG_OK)
        return;
    for (int64_t k = 0; k < p->size; k++) {
        chirp[k] = root_of_unity(k * k % (2 * p->size), 2 * p->size);
        work[k] = work[(p->padded - k) % p->padded] = (points){{chirp[k].re}, {-chirp[k].im}};
    }
    points *buffers[] = {work, work + p->padded};
    run_passes(p, buffers);
    for (int64_t k = 0; k < p->padded; k++)
        filter[k] = (factor){buffers[0][k].re[0] / (float)p->padded, buffers[0][k].im[0] / (float)p->padded};
    p->chirp = chirp;
    p->filter = filter;
}

static int64_t padded_size(int64_t size)
{
    int64_t rest = size, padded = 1;
    for (int64_t radix = 1; radix != 0; radix = next_radix(rest))
        rest /= radix;
    while (padded < 2 * size - 1)
        padded *= 2;
    return rest == 1 ? size : padded;
}

tg_view tg_build_fft(tg_builder *builder, const tg_view *rows, int64_t length, bool inverse, bool real)
{
    const bool halved = real && !inverse && length % 2 == 0;
    plan p = {.length = length, .size = halved ? length / 2 : length, .inverse = inverse};
    p.padded = padded_size(p.size);
    p.roots = build_roots(builder, p.padded, p.padded);
    if (halved)
        p.half_roots = build_roots(builder, p.size / 2 + 1, length);
    if (p.padded != p.size)
        plan_convolution(builder, &p);

    tg_view result = {.info = tg_retyped(&rows->info, real && inverse ? TG_F32 : TG_COMPLEX64)};
    result.info.shape[result.info.rank - 1] = real && !inverse ? length / 2 + 1 : length;
    const tg_host_step host = {"fft", run, &p, .scratch_size = 2 * (size_t)(p.padded + 1) * sizeof(points)};
    tg_build_host_step(builder, host, sizeof p, rows, 1, &result, 1);
    return result;
}
