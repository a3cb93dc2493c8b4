/* The transforms of cpu/winograd.h, at the points 0, 1, -1, 2, -2 and infinity. The file that includes this defines:
 *
 *   vvalue, vsum                    vectors of transformed inputs and weights, and of sums
 *   INPUT_SIZE, load_input(from)    the bytes in one activation, and a vvalue of them
 *   add_values, add_sums (a, k, b)  a + k * b, for a constant k
 *   scale_weights(value, side)      \ all constant factors are gathered into the weights, which makes sums too large.
 *   scale_sums(sum, side, start)    / One of these two divides that out.
 *   is_suspect(a, b)                whether either has a lane that is not finite
 */
#ifndef TG_CPU_KERNELS_WINOGRAD_H
#define TG_CPU_KERNELS_WINOGRAD_H

#include "cpu/winograd.h"

/* Each of these three transforms one line in place. Its values are `step` apart. */

TG_INLINE void transform_weight_line(int side, vvalue *line, int step)
{
    const vvalue a = line[0], b = line[step], c = line[2 * step], zero = {0};
    if (side == 2) {
        line[0] = a + a;
        line[step] = a + c + b;
        line[2 * step] = a + c - b;
        line[3 * step] = c + c;
        return;
    }
    line[0] = add_values(zero, 6, a);
    line[step] = add_values(zero, -4, a + c + b);
    line[2 * step] = add_values(zero, -4, a + c - b);
    line[3 * step] = add_values(add_values(a, 4, c), 2, b);
    line[4 * step] = add_values(add_values(a, 4, c), -2, b);
    line[5 * step] = add_values(zero, 6, c);
}

TG_INLINE void transform_input_line(int side, vvalue *line, int step)
{
    const vvalue d0 = line[0], d1 = line[step], d2 = line[2 * step], d3 = line[3 * step];
    if (side == 2) {
        line[0] = d0 - d2;
        line[step] = d1 + d2;
        line[2 * step] = d2 - d1;
        line[3 * step] = d1 - d3;
        return;
    }
    const vvalue d4 = line[4 * step], d5 = line[5 * step];
    const vvalue even = add_values(d4, -4, d2), odd = add_values(d3, -4, d1), near_even = d4 - d2, near_odd = d3 - d1;
    line[0] = add_values(near_even, 4, d0 - d2);
    line[step] = even + odd;
    line[2 * step] = even - odd;
    line[3 * step] = add_values(near_even, 2, near_odd);
    line[4 * step] = add_values(near_even, -2, near_odd);
    line[5 * step] = add_values(d5 - d3, -4, near_odd);
}

TG_INLINE void transform_output_line(int side, vsum *line, int step)
{
    const vsum sum = line[step] + line[2 * step], difference = line[step] - line[2 * step];
    if (side == 2) {
        line[0] += sum;
        line[step] = difference - line[3 * step];
        return;
    }
    const vsum far_sum = line[3 * step] + line[4 * step], far_difference = line[3 * step] - line[4 * step];
    line[0] += sum + far_sum;
    line[step] = add_sums(difference, 2, far_difference);
    line[2 * step] = add_sums(sum, 4, far_sum);
    line[3 * step] = add_sums(difference, 4, add_sums(line[5 * step], 2, far_difference));
}

static void transform_weights(int32_t side, const char *taps, int64_t count, tg_positions to)
{
    const int size = side + 2;
    for (int64_t i = 0; i < count; i++) {
        vvalue square[TG_MOST_POSITIONS];
        for (int x = 0; x < 3; x++) {
            for (int y = 0; y < 3; y++)
                square[y * size + x] = (vvalue)vb_load(taps + ((y * 3 + x) * count + i) * TG_VECTOR_BYTES);
            transform_weight_line(side, square + x, size);
        }
        for (int y = 0; y < size; y++) {
            transform_weight_line(side, square + y * size, 1);
            for (int at = y * size; at < (y + 1) * size; at++)
                vb_store(to.data + at * to.stride + i * TG_VECTOR_BYTES, (vb)scale_weights(square[at], side));
        }
    }
}

TG_INLINE void transform_patch(int side, const char *patch, const ptrdiff_t *offsets, int64_t channels, tg_positions to)
{
    enum { VALUE_SIZE = sizeof((vvalue){0}[0]) };
    const int size = side + 2;
    TG_FOR_STEPS(channel, channels, TG_VECTOR_BYTES / VALUE_SIZE)
    {
        const char *from = patch + channel * INPUT_SIZE;
        vvalue square[TG_MOST_POSITIONS];
        TG_UNROLL
        for (int x = 0; x < size; x++) {
            TG_UNROLL
            for (int y = 0; y < size; y++)
                square[y * size + x] = load_input(from + offsets[y * size + x]);
            transform_input_line(side, square + x, size);
        }
        char *place = to.data + channel * VALUE_SIZE;
        TG_UNROLL
        for (int y = 0; y < size; y++) {
            transform_input_line(side, square + y * size, 1);
            TG_UNROLL
            for (int x = 0; x < size; x++, place += to.stride) {
                TG_OPAQUE(place); /* or each position gets a pointer of its own, on the stack */
                vb_store(place, (vb)square[y * size + x]);
            }
        }
    }
}

static void transform_input(int32_t side, const char *patch, const ptrdiff_t *offsets, int64_t channels,
                            tg_positions to)
{
    if (side == 2)
        transform_patch(2, patch, offsets, channels, to);
    else
        transform_patch(TG_LARGEST_TILE, patch, offsets, channels, to);
}

/* One vector of one tile. Whatever can spread within a tile reaches its first or its last output. */
TG_INLINE bool transform_sums(int side, tg_positions from, vsum start, vsum *to, int64_t vectors, int64_t row_vectors)
{
    const int size = side + 2;
    vsum square[TG_MOST_POSITIONS];
    TG_UNROLL
    for (int y = 0; y < size; y++) {
        TG_UNROLL
        for (int x = 0; x < size; x++, from.data += from.stride) {
            TG_OPAQUE(from.data);
            square[y * size + x] = (vsum)vb_load(from.data);
        }
        transform_output_line(side, square + y * size, 1);
    }
    TG_UNROLL
    for (int x = 0; x < side; x++, to += vectors) {
        transform_output_line(side, square + x, size);
        TG_OPAQUE(to);
        TG_UNROLL
        for (int y = 0; y < side; y++)
            to[y * row_vectors] = scale_sums(square[y * size + x], side, start);
    }
    return is_suspect(square[0], square[(side - 1) * (size + 1)]);
}

static uint64_t transform_output(int32_t side, tg_positions from, int64_t count, int32_t vectors, const void *starts,
                                 char *rows)
{
    const int64_t row_vectors = count * side * vectors;
    uint64_t suspects = 0;
    for (int64_t index = 0; index < count; index++) {
        for (int32_t vector = 0; vector < vectors; vector++, from.data += TG_VECTOR_BYTES) {
            const vsum start = (vsum)vb_load((const char *)starts + vector * TG_VECTOR_BYTES);
            vsum *to = (vsum *)rows + index * side * vectors + vector;
            const bool suspect = side == 2 ? transform_sums(2, from, start, to, vectors, row_vectors)
                                           : transform_sums(TG_LARGEST_TILE, from, start, to, vectors, row_vectors);
            suspects |= (uint64_t)suspect << index;
        }
    }
    return suspects;
}

#endif
