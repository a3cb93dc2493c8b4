/* Reductions. LANES work-items, whose local ids lie APART, share each result. SUM is float or long. */

typedef struct {
    SUM value;
    long index; /* of an extreme */
} OWN(partial);

INLINE OWN(partial) OWN(join)(OWN(partial) a, OWN(partial) b)
{
    if (FUNCTION == TG_REDUCE_SUM || FUNCTION == TG_REDUCE_SUM_OF_SQUARES) {
        a.value = (WRAPPING)a.value + (WRAPPING)b.value;
    } else if (FUNCTION == TG_REDUCE_PRODUCT) {
        a.value = (WRAPPING)a.value * (WRAPPING)b.value;
    } else {
        const bool smallest = FUNCTION == TG_REDUCE_MIN || FUNCTION == TG_REDUCE_ARG_MIN;
        const bool a_is_nan = a.value != a.value, b_is_nan = b.value != b.value;
        const bool tie = a.value == b.value || (a_is_nan && b_is_nan);
        const bool better = tie ? b.index < a.index : b_is_nan || (smallest ? b.value < a.value : b.value > a.value);
        a.value = better ? b.value : a.value;
        a.index = better ? b.index : a.index;
    }
    return a;
}

INLINE OWN(partial) OWN(term)(global const char *line, INDEX index)
{
    OWN(partial) term;
    term.value = CENTRED_IN(line + index * INPUT_STEP, INPUT_TYPE, INPUT_ZERO);
    term.index = index;
    if (FUNCTION == TG_REDUCE_SUM_OF_SQUARES)
        term.value = (WRAPPING)term.value * (WRAPPING)term.value;
    return term;
}

INLINE void OWN(run)(OPERANDS)
{
    const uint id = get_local_id(0), lane = id / APART % LANES;
    const UINDEX wanted = (UINDEX)get_group_id(0) * (GROUP_SIZE / LANES) + id / (APART * LANES) * APART + id % APART;
    const UINDEX item = min(wanted, (UINDEX)ITEMS - 1), row = item / COLUMNS, column = item % COLUMNS;
    global const char *line = INPUT + ((INDEX)row * INPUT_ROW + (INDEX)column * SIZE_OF(INPUT_TYPE));
    OWN(partial) result = OWN(term)(line, lane);
    _Pragma("unroll 4") for (INDEX index = lane + LANES; index < LENGTH; index += LANES)
        result = OWN(join)(result, OWN(term)(line, index));
    COMBINE(OWN(partial), result, lane, LANES, APART, OWN(join))

    const VALUE value = FUNCTION >= TG_REDUCE_ARG_MIN ? (VALUE)result.index : (VALUE)result.value * FACTOR;
    if (lane == 0 && wanted < ITEMS)
        OWN(finish)(PASS, row, 0, column, 1, &value);
}
