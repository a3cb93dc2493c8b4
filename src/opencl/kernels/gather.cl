/* Gather and scatter. A slice is COLUMNS bytes, of which a work-item takes WIDTH: in one entry of the list when it
 * reads, and in every entry in turn when it writes. */

/* The offset of the slice that an entry names. An index out of range gives false, and the first is noted in FAULT. */
INLINE bool OWN(look_up)(OPERANDS, UINDEX entry, INDEX *offset)
{
    const long sizes[] = {SIZES}, strides[] = {STRIDES};
    *offset = 0;
    UNROLL for (int axis = 0; axis < DEPTH; axis++) {
        const long given = whole_in(INDICES + (entry * DEPTH + axis) * SIZE_OF(INDEX_TYPE), INDEX_TYPE, 0);
        const long index = FROM_END && given < 0 ? given + sizes[axis] : given;
        if (index < 0 || index >= sizes[axis]) {
            if (atomic_xchg((global int *)FAULT, 1) == 0) {
                ((global long *)FAULT)[1] = given;
                ((global long *)FAULT)[2] = sizes[axis];
            }
            return false;
        }
        *offset += (INDEX)index * (INDEX)strides[axis];
    }
    return true;
}

#if FUNCTION >= TG_GATHER_ADD
INLINE void OWN(combine)(uint *words, global const char *old)
{
#if TYPE == F32
    const float a = real_in(old, F32, 0), b = real_at(words, 0, F32, 0);
    put_real(words, 0, F32,
             FUNCTION == TG_GATHER_ADD        ? a + b
             : FUNCTION == TG_GATHER_MULTIPLY ? a * b
             : FUNCTION == TG_GATHER_MIN      ? lane_minimum(a, b)
                                              : lane_maximum(a, b));
#else
    const long a = whole_in(old, TYPE, 0), b = whole_at(words, 0, TYPE, 0);
    put_whole(words, 0, TYPE,
              FUNCTION == TG_GATHER_ADD        ? (long)((ulong)a + b)
              : FUNCTION == TG_GATHER_MULTIPLY ? (long)((ulong)a * b)
              : FUNCTION == TG_GATHER_MIN      ? min(a, b)
                                               : max(a, b));
#endif
}
#endif

INLINE void OWN(move)(OPERANDS, UINDEX outer, UINDEX entry, UINDEX column)
{
    INDEX slice;
    if (!OWN(look_up)(PASS, outer / OUTER * LENGTH + entry, &slice))
        return;
    const INDEX in_table = TABLE_AT(outer) + slice + column;
    const INDEX in_list = LIST_AT(outer) + (INDEX)entry * LIST_STEP + column;
    global char *to = OUTPUT + (FUNCTION == TG_GATHER_READ ? in_list : in_table);
    uint words[4] = {0};
    load_global(words, 0, INPUT + (FUNCTION == TG_GATHER_READ ? in_table : in_list), WIDTH);
#if FUNCTION >= TG_GATHER_ADD
    OWN(combine)(words, to);
#endif
    store_global(words, 0, to, WIDTH);
}

INLINE void OWN(run)(OPERANDS)
{
    const UINDEX item = get_global_id(0), row = item / RUNS, column = item % RUNS * WIDTH;
    if (item >= ITEMS)
        return;
    if (FUNCTION == TG_GATHER_READ)
        OWN(move)(PASS, row / LENGTH, row % LENGTH, column);
    else
        for (UINDEX entry = 0; entry < LENGTH; entry++)
            OWN(move)(PASS, row, entry, column);
}
