/* Resizing. A work-item takes WIDTH channels of one pixel. TAPS holds the taps of each row, then those of each column,
 * as an index and the bits of a weight. */

INLINE void OWN(run)(OPERANDS)
{
    const UINDEX item = get_global_id(0), row = item / RUNS, column = item % RUNS * WIDTH;
    if (item >= ITEMS)
        return;
    global const int2 *down = (global const int2 *)TAPS + row / OUTPUT_WIDTH % OUTPUT_HEIGHT * TAPS_Y;
    global const int2 *across = (global const int2 *)TAPS + OUTPUT_HEIGHT * TAPS_Y + row % OUTPUT_WIDTH * TAPS_X;
    const INDEX start = (INDEX)(row / OUTPUT_WIDTH / OUTPUT_HEIGHT) * INPUT_IMAGE + (INDEX)column * SIZE_OF(INPUT_TYPE);
    uint words[WORDS(WIDTH * SIZE_OF(INPUT_TYPE))] = {0};
#if NEAREST
    /* The channels are plain bytes here. */
    LOAD_INPUT(words, start + (INDEX)down->x * INPUT_ROW + (INDEX)across->x * INPUT_PIXEL, VALID(column));
    TRANSFER(store_global, words, OUTPUT + (OUTPUT_AT(row) + column), WIDTH, VALID(column), OUTPUT_PIECE, OUTPUT_PIECE);
#else
    /* Adding to -0 changes nothing, so the first tap is a plain product. */
    float values[WIDTH], line[WIDTH];
    UNROLL for (int i = 0; i < WIDTH; i++)
        values[i] = -0.0F;
    for (int y = 0; y < TAPS_Y; y++) {
        UNROLL for (int i = 0; i < WIDTH; i++)
            line[i] = -0.0F;
        for (int x = 0; x < TAPS_X; x++) {
            LOAD_INPUT(words, start + (INDEX)down[y].x * INPUT_ROW + (INDEX)across[x].x * INPUT_PIXEL, VALID(column));
            UNROLL for (int i = 0; i < WIDTH; i++)
                line[i] = fma(real_at(words, i, INPUT_TYPE, INPUT_ZERO), as_float(across[x].y), line[i]);
        }
        UNROLL for (int i = 0; i < WIDTH; i++)
            values[i] = fma(line[i], as_float(down[y].y), values[i]);
    }
    OWN(finish)(PASS, row, 0, column, VALID(column), values);
#endif
}
