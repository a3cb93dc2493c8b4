/* Depthwise convolution. A work-item takes four channels of a strip of STRIP_Y by STRIP_X pixels, and unpacks each
 * input that they share once. Only windows without dilation have strips of more than one pixel.
 *
 * SUM is float for integers too wherever their sums stay below 2^24, since GPUs multiply floats twice as fast. */

INLINE void OWN(add_input)(OPERANDS, OWN(place) at, UINDEX column, int down, int across, SUM (*sums)[4])
{
    uint words[4] = {ZERO_WORD, ZERO_WORD, ZERO_WORD, ZERO_WORD};
    if (IS_IN_INPUT(at, down, across))
        LOAD_INPUT(words, TAP_OFFSET(at, down, across) + (INDEX)column * SIZE_OF(INPUT_TYPE), VALID(column));
    UNROLL for (int pixel = 0; pixel < STRIP_Y * STRIP_X; pixel++) {
        const int tap_y = down - pixel / STRIP_X * STRIDE_Y, tap_x = across - pixel % STRIP_X * STRIDE_X;
        if (tap_y < 0 || tap_y >= TAPS_Y || tap_x < 0 || tap_x >= TAPS_X)
            continue;
        uint weights[4];
        load_global(weights, 0, WEIGHTS + TILES_AT + ((UINDEX)(tap_y * TAPS_X + tap_x) * PANELS * 32 + column) * 4, 16);
        UNROLL for (int i = 0; i < 4; i++) {
#if SUMS_ARE_FLOATS
            sums[pixel][i] = fma(real_at(words, i, INPUT_TYPE, INPUT_ZERO), as_float(weights[i]), sums[pixel][i]);
#else
            sums[pixel][i] += (uint)whole_at(words, i, INPUT_TYPE, INPUT_ZERO) * weights[i];
#endif
        }
    }
}

INLINE void OWN(run)(OPERANDS)
{
    FOR_ITEMS(item, 1) {
        const UINDEX strips_x = (PATCH_WIDTH + STRIP_X - 1) / STRIP_X;
        const UINDEX strips_y = (PATCH_HEIGHT + STRIP_Y - 1) / STRIP_Y;
        const UINDEX column = item % RUNS * 4, strip = item / RUNS;
        const OWN(place) at = OWN(locate)(strip / strips_x / strips_y, strip / strips_x % strips_y * STRIP_Y,
                                          strip % strips_x * STRIP_X, true);
        if (!at.inside)
            continue;
        uint starts[4], multipliers[4];
        load_global(starts, 0, WEIGHTS + column * 4, 16);
        load_global(multipliers, 0, WEIGHTS + MULTIPLIERS_AT + column * 4, 16);
        SUM sums[STRIP_Y * STRIP_X][4];
        UNROLL for (int i = 0; i < STRIP_Y * STRIP_X * 4; i++)
            sums[i / 4][i % 4] = AS_SUM(starts[i % 4]);

        UNROLL_TAPS for (int down = 0; down < (STRIP_Y - 1) * STRIDE_Y + TAPS_Y; down++)
            UNROLL_TAPS for (int across = 0; across < (STRIP_X - 1) * STRIDE_X + TAPS_X; across++)
                OWN(add_input)(PASS, at, column, down, across, sums);

        UNROLL for (int pixel = 0; pixel < STRIP_Y * STRIP_X; pixel++) {
            const int down = pixel / STRIP_X, across = pixel % STRIP_X;
            VALUE values[4];
            UNROLL for (int i = 0; i < 4; i++)
                values[i] = RESULT(sums[pixel][i], as_float(multipliers[i]));
            if ((OUTPUT_HEIGHT % STRIP_Y == 0 || at.y + down < OUTPUT_HEIGHT) &
                (OUTPUT_WIDTH % STRIP_X == 0 || at.x + across < OUTPUT_WIDTH))
                OWN(finish)(PASS, at.row + down * OUTPUT_WIDTH + across, at.spot + down * PATCH_WIDTH + across, column,
                            VALID(column), values);
        }
    }
}
