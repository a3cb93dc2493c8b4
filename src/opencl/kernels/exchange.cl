/* Storing the blocks of copy.cl and join.cl. Where a block has several pieces side by side, a work-group passes them
 * through local memory, so that neighbouring work-items store neighbouring pieces and fill whole lines at once. Blocks
 * lie PITCH apart there. Every work-item must come here, also those past the last block. */

INLINE void OWN(store_block)(OPERANDS, const uint *block)
{
#if PITCH
    const uint id = get_local_id(0), pieces = BLOCK_BYTES / OUTPUT_PIECE;
    TRANSFER(store_local, block, shared + id * PITCH, BLOCK_BYTES, BLOCK_BYTES, OUTPUT_PIECE, OUTPUT_PIECE);
    barrier(CLK_LOCAL_MEM_FENCE);
    for (uint turn = 0; turn < pieces; turn++) {
        const uint owner = (turn * GROUP_SIZE + id) / pieces, at = (turn * GROUP_SIZE + id) % pieces * OUTPUT_PIECE;
        const UINDEX item = (UINDEX)get_group_id(0) * GROUP_SIZE + owner;
        uint words[4] = {0};
        load_local(words, 0, shared + owner * PITCH + at, OUTPUT_PIECE);
        if (item < ITEMS)
            store_global(words, 0, OUTPUT + (OUTPUT_AT(item) + OUTPUT_WITHIN(at)), OUTPUT_PIECE);
    }
#else
    const UINDEX item = get_global_id(0);
    UNROLL for (int at = 0; at < BLOCK_BYTES; at += OUTPUT_PIECE)
        if (item < ITEMS)
            store_global(block, at, OUTPUT + (OUTPUT_AT(item) + OUTPUT_WITHIN(at)), OUTPUT_PIECE);
#endif
}
