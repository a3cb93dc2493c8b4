/* Softmax and the normalizations, as prim/formulas.h defines them. LANES neighbouring work-items share each row. */

#define FOR_ROW(i) _Pragma("unroll 4") for (INDEX i = lane; i < COLUMNS; i += LANES)
#define ELEMENT(i) real_in(line + (i)*SIZE_OF(INPUT_TYPE), INPUT_TYPE, INPUT_ZERO)

/* The total of a row's exponentials, and its peak. */
INLINE float OWN(exponentiate)(OPERANDS, global const char *line, uint lane, float *peak)
{
    const float sign = SLOPE < 0 ? -1.0F : 1.0F;
    float largest = -INFINITY, total = 0;
    FOR_ROW(i)
        largest = fmax(largest, ELEMENT(i) * sign);
    COMBINE(float, largest, lane, LANES, 1, fmax)
    *peak = largest * sign;

    long2 units = 0;
    FOR_ROW(i) {
        const float exponential = lane_exp_of_negative((ELEMENT(i) - *peak) * SLOPE);
        int fine;
        total += exponential;
        units.x += lane_softmax_units(exponential, &fine);
        units.y += fine;
    }
#if IS_FLOAT(INPUT_TYPE)
    COMBINE(float, total, lane, LANES, 1, PLUS)
    return total;
#else
    COMBINE(long2, units, lane, LANES, 1, PLUS)
    return lane_softmax_total(units.x, units.y);
#endif
}

/* The factor of a row that is not a softmax, and its mean if that counts. */
INLINE float OWN(spread)(OPERANDS, global const char *line, uint lane, float *whole, float *fraction)
{
#if IS_FLOAT(INPUT_TYPE)
    float sum = 0, squares = 0;
    if (FUNCTION == TG_NORMALIZE_LAYER) {
        FOR_ROW(i)
            sum += ELEMENT(i);
        COMBINE(float, sum, lane, LANES, 1, PLUS)
        *whole = exact_divide(sum, (float)COLUMNS);
    }
    FOR_ROW(i)
        squares = fma(ELEMENT(i) - *whole, ELEMENT(i) - *whole, squares);
    COMBINE(float, squares, lane, LANES, 1, PLUS)
    const float mean_square = exact_divide(squares, (float)COLUMNS);
#else
    long2 sums = 0;
    FOR_ROW(i) {
        const long x = whole_in(line + i * SIZE_OF(INPUT_TYPE), INPUT_TYPE, INPUT_ZERO);
        sums += (long2)(x, x * x);
    }
    COMBINE(long2, sums, lane, LANES, 1, PLUS)
    const float squares = sums.y;
    const float mean_square = FUNCTION == TG_NORMALIZE_LAYER
                                  ? lane_integer_variance(sums.x, sums.y, COLUMNS, whole, fraction)
                                  : lane_integer_mean(sums.y, COLUMNS);
#endif
    return FUNCTION == TG_NORMALIZE_L2 ? lane_l2_factor(squares, INPUT_SCALE, EPSILON)
                                       : lane_rms_factor(mean_square, INPUT_SCALE, EPSILON);
}

INLINE void OWN(run)(OPERANDS)
{
    const uint lane = (uint)get_local_id(0) % LANES;
    const UINDEX row = (UINDEX)get_global_id(0) / LANES;
    global const char *line = INPUT + (INDEX)min(row, (UINDEX)ITEMS - 1) * INPUT_ROW;
    float centre = 0, fraction = 0, term;
    if (FUNCTION == TG_NORMALIZE_SOFTMAX)
        term = exact_divide(1.0F, OWN(exponentiate)(PASS, line, lane, &centre));
    else if (FUNCTION == TG_NORMALIZE_LOG_SOFTMAX)
        term = lane_log(OWN(exponentiate)(PASS, line, lane, &centre));
    else
        term = OWN(spread)(PASS, line, lane, &centre, &fraction);

    if (row >= ITEMS)
        return;
    FOR_ROW(i) {
        const float x = ELEMENT(i) - centre;
        float y = FUNCTION == TG_NORMALIZE_SOFTMAX       ? lane_exp_of_negative(x * SLOPE) * term
                  : FUNCTION == TG_NORMALIZE_LOG_SOFTMAX ? x * SLOPE - term
                                                         : (x - fraction) * term;
#ifdef SCALES
        y *= ((global const float *)SCALES)[i];
#endif
#ifdef SHIFTS
        y += ((global const float *)SHIFTS)[i];
#endif
        y *= OUTPUT_FACTOR;
        OWN(finish)(PASS, row, 0, i, 1, &y);
    }
}
