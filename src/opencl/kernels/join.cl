/* Joins the short rows of several dense inputs side by side. One copy for each would write every part of a memory line
 * on its own. A work-item takes BLOCK_ROWS rows, which are whole pieces in each input and in the output.
 *
 * STARTS lists the byte of a joined row at which each of the INPUTS begins, and then ROW_BYTES. */

INLINE int OWN(start)(int input)
{
    const int starts[] = {STARTS};
    return starts[input];
}

INLINE int OWN(input_at)(int column)
{
    int input = 0;
    UNROLL for (int i = 1; i < INPUT_COUNT; i++)
        input += column >= OWN(start)(i);
    return input;
}

INLINE void OWN(run)(OPERANDS)
{
    const UINDEX item = min((UINDEX)get_global_id(0), (UINDEX)ITEMS - 1);
    global const char *inputs[] = {INPUTS};
    uint read[WORDS(BLOCK_BYTES)] = {0}, written[WORDS(BLOCK_BYTES)] = {0};
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += INPUT_PIECE) {
        const int input = OWN(input_at)(at / BLOCK_ROWS), start = OWN(start)(input);
        const int width = OWN(start)(input + 1) - start;
        load_global(read, at, inputs[input] + (item * (BLOCK_ROWS * width) + (at - BLOCK_ROWS * start)), INPUT_PIECE);
    }
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += CELL) {
        const int input = OWN(input_at)(at % ROW_BYTES), start = OWN(start)(input);
        const int width = OWN(start)(input + 1) - start;
        move_field(written, at, read, BLOCK_ROWS * start + at / ROW_BYTES * width + at % ROW_BYTES - start, CELL);
    }
    OWN(store_block)(PASS, written);
}
