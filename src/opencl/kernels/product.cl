/* Conv and matmul, as PROBLEMS matrix products: one for each group of channels, or for each pair of matrices.
 *
 * A row is a pixel's window, read in place. A team computes DOWN times 16 rows by ACROSS panels of 32 columns; see
 * tile.cl. Both operands go straight to registers, so teams share them through the cache and never wait for one
 * another. pack.cl orders a panel's columns so that each lane ends with 8 neighbouring channels. */

/* The first of the lane's packed channels in its panel j. */
#define SLOT(j) ((panel + (j)) * 32 + lane % 4 * 8)

#define TERM_AT(words, i) as_factor(real_at(words, i, INPUT_TYPE, 0), TOGETHER)

/* One unit of the terms of each row. Padding, and what lies past the last term, is the zero point. */
INLINE void OWN(gather)(OPERANDS, const OWN(place) * rows, INDEX start, UINDEX unit, uint4 *terms)
{
    UNROLL for (int r = 0; r < 2 * DOWN; r++) {
        uint words[4] = {ZERO_WORD, ZERO_WORD, ZERO_WORD, ZERO_WORD};
        UNROLL for (int at = 0; at < UNIT_BYTES; at += INPUT_PIECE) {
            const UINDEX byte = unit * UNIT_BYTES + at, tap = TAPS_Y * TAPS_X == 1 ? 0 : byte / TAP_BYTES;
            const INDEX down = tap / TAPS_X, across = tap % TAPS_X, within = byte - tap * TAP_BYTES;
            const bool is_term = ROW_BYTES % (UNIT_BYTES * UNITS_PER_STEP) == 0 || byte < ROW_BYTES;
            if (is_term & (!PADDED || IS_IN_INPUT(rows[r], down, across)))
                INPUT_ACCESS(words, at, INPUT + (TAP_OFFSET(rows[r], down, across) + start + within), INPUT_PIECE);
        }
        if (PACKED_TYPE == F32)
            terms[r] = (uint4)(TERM_AT(words, 0), TERM_AT(words, 1), TERM_AT(words, 2), TERM_AT(words, 3));
        else
            terms[r] = (uint4)(words[0], words[1], words[2], words[3]) ^ (INPUT_TYPE == U8 ? 0x80808080U : 0);
    }
}

/* Adds one of the SPLIT parts of the terms. */
INLINE void OWN(accumulate)(OPERANDS, const OWN(place) * rows, INDEX start, UINDEX panel, uint part,
                            SUM (*sums)[ACROSS * 8])
{
    const uint lane = (uint)get_local_id(0) % 32;
    global const uint4 *tiles = (global const uint4 *)(WEIGHTS + TILES_AT) + panel * (PANEL_UNITS * 32);
    SUM totals[2 * DOWN][2] = {{0}};
    UNROLL_STEPS for (UINDEX turn = 0; turn < (STEPS + SPLIT - 1) / SPLIT; turn++) {
        const UINDEX step = turn * SPLIT + part, unit = TOGETHER ? step * 4 + lane % 4 : step;
        if (STEPS % SPLIT != 0 && step >= STEPS)
            break;
        uint4 a[2 * DOWN], b[2];
        OWN(gather)(PASS, rows, start, unit, a);
        UNROLL for (int j = 0; j < ACROSS * 4; j++) {
            global const uint4 *tile = tiles + (j / 4 * PANEL_UNITS + (TOGETHER ? step : step / 4) * 4 + j % 4) * 32;
            UNROLL for (int i = 0; i < (TOGETHER ? 1 : 2); i++)
                b[i] = tile[TOGETHER ? lane : place_in_tile(lane % 4 * 2 + i, unit % 4, false)];
            UNROLL for (int r = 0; r < 2 * DOWN; r += 2)
                MULTIPLY(sums[r] + 2 * j, sums[r + 1] + 2 * j, a + r, b);
        }
#if WEIGHTS_HAVE_ZERO
        b[0] = b[1] = 0x01010101U;
        UNROLL for (int r = 0; r < 2 * DOWN; r += 2)
            MULTIPLY(totals[r], totals[r + 1], a + r, b);
#endif
    }
#if WEIGHTS_HAVE_ZERO
    UNROLL for (int j = 0; j < ACROSS; j++) {
        uint zeros[8];
        TRANSFER(load_global, zeros, WEIGHTS + ZEROS_AT + SLOT(j) * 4, 32, 32, 16, 16);
        UNROLL for (int i = 0; i < 2 * DOWN * 8; i++)
            sums[i / 8][j * 8 + i % 8] -= zeros[i % 8] * totals[i / 8][0];
    }
#endif
}

INLINE void OWN(tile)(OPERANDS, UINDEX item, uint part)
{
    /* Neighbouring teams form a block STACK tiles high, and so share both rows and columns. */
    const uint lane = (uint)get_local_id(0) % 32;
    const UINDEX problem = PROBLEMS == 1 ? 0 : item / (ITEMS / PROBLEMS), tile = item - problem * (ITEMS / PROBLEMS);
    const UINDEX first_row = (tile / (STACK * PANELS / ACROSS) * STACK + tile % STACK) * (16 * DOWN);
    const UINDEX first_panel = tile / STACK % (PANELS / ACROSS) * ACROSS, panel = problem * PANELS + first_panel;
    if (SPLIT == 1 && first_row >= ROWS)
        return;

    OWN(place) rows[2 * DOWN];
    UNROLL for (int r = 0; r < 2 * DOWN; r++) {
        const UINDEX row = first_row + r * 8 + lane / 4;
        rows[r] = OWN(locate_spot)(problem * PROBLEM_ROWS + row, ROWS % (16 * DOWN) == 0 || row < ROWS);
    }
    SUM sums[2 * DOWN][ACROSS * 8];
    UNROLL for (int j = 0; j < ACROSS; j++) {
        uint starts[8];
        TRANSFER(load_global, starts, WEIGHTS + SLOT(j) * 4, 32, 32, 16, 16);
        UNROLL for (int i = 0; i < 2 * DOWN * 8; i++)
            sums[i / 8][j * 8 + i % 8] = AS_SUM(part == 0 ? starts[i % 8] : 0U);
    }
    OWN(accumulate)(PASS, rows, (INDEX)problem * PROBLEM_INPUT, panel, part, sums);

#if SPLIT > 1
    local SUM *parts = (local SUM *)shared + lane;
    UNROLL for (int i = 0; i < 16; i++)
        parts[(part * 16 + i) * 32] = sums[i / 8][i % 8];
    barrier(CLK_LOCAL_MEM_FENCE);
    if (part > 0)
        return;
    for (int other = 1; other < SPLIT; other++)
        UNROLL for (int i = 0; i < 16; i++)
            sums[i / 8][i % 8] += parts[(other * 16 + i) * 32];
#endif

    UNROLL for (int j = 0; j < ACROSS; j++) {
        const UINDEX column = (first_panel + j) * 32 + lane % 4 * 8;
        uint multipliers[8];
        TRANSFER(load_global, multipliers, WEIGHTS + MULTIPLIERS_AT + SLOT(j) * 4, 32, 32, 16, 16);
        UNROLL for (int r = 0; r < 2 * DOWN; r++) {
            VALUE values[8];
            UNROLL for (int i = 0; i < 8; i++)
                values[i] = RESULT(sums[r][j * 8 + i], as_float(multipliers[i]));
            if (rows[r].inside & (COLUMNS == PANELS * 32 || column < COLUMNS))
                OWN(finish)(PASS, rows[r].row, rows[r].spot, problem * PROBLEM_COLUMNS + column, VALID(column), values);
        }
    }
}

INLINE void OWN(run)(OPERANDS)
{
#if SPLIT > 1
    OWN(tile)(PASS, get_group_id(0), (uint)get_local_id(0) / 32);
#else
    FOR_ITEMS(item, 32)
        OWN(tile)(PASS, item, 0);
#endif
}
