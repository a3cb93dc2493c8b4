/* Pooling. A work-item takes WIDTH channels of one pixel. SUM is float, or long where integers would outgrow that. */

/* How many of `taps` taps from `first` on lie before `limit`. */
INLINE int OWN(taps_before)(INDEX first, INDEX limit, int dilation, int taps)
{
    return clamp((limit - first + dilation - 1) / dilation, (INDEX)0, (INDEX)taps);
}

INLINE void OWN(add_input)(OPERANDS, INDEX offset, int valid, SUM *sums)
{
    uint words[WORDS(WIDTH * SIZE_OF(INPUT_TYPE))] = {0};
    LOAD_INPUT(words, offset, valid);
    UNROLL for (int i = 0; i < WIDTH; i++) {
        const SUM x = CENTRED_AT(words, i, INPUT_TYPE, INPUT_ZERO);
        if (FUNCTION == TG_POOL_LARGEST)
            sums[i] = IS_FLOAT(INPUT_TYPE) ? lane_maximum(x, sums[i]) : fmax((float)x, (float)sums[i]);
        else
            sums[i] += FUNCTION == TG_POOL_MEAN ? x : x * x;
    }
}

INLINE void OWN(run)(OPERANDS)
{
    FOR_ITEMS(item, 1) {
        const UINDEX column = item % RUNS * WIDTH;
        const OWN(place) at = OWN(locate_spot)(item / RUNS, true);
        const int top = PADDED ? OWN(taps_before)(at.top, 0, DILATION_Y, TAPS_Y) : 0;
        const int left = PADDED ? OWN(taps_before)(at.left, 0, DILATION_X, TAPS_X) : 0;
        const int bottom = PADDED ? OWN(taps_before)(at.top, INPUT_HEIGHT, DILATION_Y, TAPS_Y) : TAPS_Y;
        const int right = PADDED ? OWN(taps_before)(at.left, INPUT_WIDTH, DILATION_X, TAPS_X) : TAPS_X;
        SUM sums[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++)
            sums[i] = FUNCTION == TG_POOL_LARGEST ? LOWEST : 0;
        for (int down = top; down < bottom; down++)
            for (int across = left; across < right; across++)
                OWN(add_input)(PASS, TAP_OFFSET(at, down, across) + (INDEX)column * SIZE_OF(INPUT_TYPE), VALID(column),
                               sums);

        const INDEX count = COUNT_PADDING ? (INDEX)OWN(taps_before)(at.top, PADDED_HEIGHT, DILATION_Y, TAPS_Y) *
                                                OWN(taps_before)(at.left, PADDED_WIDTH, DILATION_X, TAPS_X)
                                          : (INDEX)(bottom - top) * (right - left);
        const float cells = max(count, (INDEX)1);
        float values[WIDTH];
        UNROLL for (int i = 0; i < WIDTH; i++) {
            const float sum = FUNCTION == TG_POOL_ROOT_MEAN ? exact_divide((float)sums[i], cells) : (float)sums[i];
            values[i] = FUNCTION == TG_POOL_LARGEST ? sum * RATIO
                        : FUNCTION == TG_POOL_MEAN  ? sum * exact_divide(RATIO, cells)
                                                    : exact_sqrt(sum) * RATIO;
        }
        OWN(finish)(PASS, at.row, 0, column, VALID(column), values);
    }
}
