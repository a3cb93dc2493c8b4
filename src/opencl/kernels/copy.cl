/* Copying. A work-item takes a small block that is made of wide, aligned pieces in the input and of others in the
 * output, and rearranges it in registers, CELL bytes at a time.
 *
 * It holds the block twice, densely in each side's order. INPUT_WITHIN and OUTPUT_WITHIN say where a byte of those lies
 * in memory, and SOURCE_OF which byte of the first becomes a byte of the second. */

INLINE void OWN(run)(OPERANDS)
{
    const UINDEX item = get_global_id(0);
    if (item >= ITEMS)
        return;
    global const char *from = INPUT + INPUT_AT(item);
    global char *to = OUTPUT + OUTPUT_AT(item);
    uint read[WORDS(BLOCK_BYTES)] = {0}, written[WORDS(BLOCK_BYTES)] = {0};
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += INPUT_PIECE)
        load_global(read, at, from + INPUT_WITHIN(at), INPUT_PIECE);
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += CELL)
        move_field(written, at, read, SOURCE_OF(at), CELL);
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += OUTPUT_PIECE)
        store_global(written, at, to + OUTPUT_WITHIN(at), OUTPUT_PIECE);
}
