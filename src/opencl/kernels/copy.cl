/* Copying. A work-item takes a small block that is made of wide, aligned pieces in the input and of others in the
 * output, and rearranges it in registers, CELL bytes at a time.
 *
 * It holds the block twice, densely in each side's order. INPUT_WITHIN and OUTPUT_WITHIN say where a byte of those lies
 * in memory, and SOURCE_OF which byte of the first becomes a byte of the second. */

INLINE void OWN(run)(OPERANDS)
{
    const UINDEX item = min((UINDEX)get_global_id(0), (UINDEX)ITEMS - 1);
    global const char *from = INPUT + INPUT_AT(item);
    uint read[WORDS(BLOCK_BYTES)] = {0}, written[WORDS(BLOCK_BYTES)] = {0};
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += INPUT_PIECE)
        load_global(read, at, from + INPUT_WITHIN(at), INPUT_PIECE);
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += CELL)
        move_field(written, at, read, SOURCE_OF(at), CELL);
    OWN(store_block)(PASS, written);
}
