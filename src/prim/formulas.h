/* The functions that IEEE 754 does not pin down, as fixed sequences of operations that it does. So they give the same
 * bits everywhere. Each is within 4 units in the last place unless it says otherwise, and has C's special values.
 *
 * The text compiles both as vector code for the CPU and as scalar OpenCL C. It includes nothing, and needs contraction
 * to be off and these names to be defined:
 *
 *   TG_FORMULA                        how to declare a function
 *   lane_float, lane_int, lane_uint   32-bit lanes, with C's operators; a comparison gives a lane_int
 *   lane_long                         one 64-bit integer
 *   lane_splat(f)                     a float in every lane
 *   lane_select(condition, a, b)      of floats; a condition is comparisons joined by & and |
 *   lane_any(condition)               whether it holds in some lane
 *   lane_fma, lane_divide, lane_sqrt  correctly rounded
 *   lane_at_least(x, f)               x < f ? f : x, which keeps a NaN; lane_at_most likewise
 *   lane_bits(x), lane_from_bits(u)   between a float and its representation
 *   lane_convert(i)                   a lane_int as the nearest float
 *
 * The polynomials are minimax fits, with the highest power first. */
#ifndef TG_PRIM_FORMULAS_H
#define TG_PRIM_FORMULAS_H

/* Adding this rounds a float below 2^22 to a whole number, which then stands in the sum's low bits. */
#define TG_ROUNDER 0x1.8p23F
#define TG_ROUNDER_BITS 0x4b400000U
#define TG_SIGN_BIT 0x80000000U

/* Constants as the nearest float, and what that leaves over. */
#define TG_LN2 0x1.62e43p-1F
#define TG_LN2_REST (-0x1.05c61p-29F)
#define TG_HALF_PI 0x1.921fb6p0F
#define TG_HALF_PI_REST (-0x1.777a5cp-25F)
#define TG_LOG2_E 0x1.715476p0F

TG_FORMULA lane_float lane_horner(lane_float sum, lane_float x, float coefficient)
{
    return lane_fma(sum, x, lane_splat(coefficient));
}

TG_FORMULA lane_float lane_magnitude(lane_float x)
{
    return lane_from_bits(lane_bits(x) & ~TG_SIGN_BIT);
}

TG_FORMULA lane_float lane_with_sign_of(lane_float x, lane_float sign)
{
    return lane_from_bits((lane_bits(x) & ~TG_SIGN_BIT) | (lane_bits(sign) & TG_SIGN_BIT));
}

TG_FORMULA lane_int lane_is_nan(lane_float x)
{
    return x != x; /* NOLINT(misc-redundant-expression) */
}

TG_FORMULA lane_float lane_minimum(lane_float a, lane_float b)
{
    return lane_select((a < b) | lane_is_nan(a), a, b);
}

TG_FORMULA lane_float lane_maximum(lane_float a, lane_float b)
{
    return lane_select((a > b) | lane_is_nan(a), a, b);
}

/* Half to even. */
TG_FORMULA lane_float lane_round(lane_float x)
{
    const lane_float a = lane_magnitude(x);
    return lane_select(a < 0x1p23F, lane_with_sign_of(a + 0x1p23F - 0x1p23F, x), x);
}

TG_FORMULA lane_float lane_floor(lane_float x)
{
    const lane_float nearest = lane_round(x);
    return lane_select(nearest > x, nearest - 1.0F, nearest);
}

TG_FORMULA lane_float lane_hard_sigmoid(lane_float x, float slope, float offset)
{
    return lane_at_most(lane_at_least(lane_horner(x, lane_splat(slope), offset), 0.0F), 1.0F);
}

TG_FORMULA lane_float lane_hard_swish(lane_float x)
{
    return x * lane_hard_sigmoid(x, 0x1.555556p-3F, 0.5F);
}

/* Exponentials. They split x into n ln 2 + r. `rounded` is n + TG_ROUNDER. */

TG_FORMULA lane_float lane_exp_rounded(lane_float x)
{
    return lane_horner(x, lane_splat(TG_LOG2_E), TG_ROUNDER);
}

TG_FORMULA lane_float lane_exp_remainder(lane_float x, lane_float rounded)
{
    const lane_float n = rounded - TG_ROUNDER;
    return lane_fma(n, lane_splat(-TG_LN2_REST), lane_fma(n, lane_splat(-TG_LN2), x));
}

/* (exp(r) - 1 - r) / r^2 */
TG_FORMULA lane_float lane_exp_curve(lane_float r)
{
    lane_float p = lane_horner(lane_splat(0.00138701324F), r, 0.00836643297F);
    p = lane_horner(p, r, 0.0416674428F);
    p = lane_horner(p, r, 0.16666545F);
    return lane_horner(p, r, 0.49999997F);
}

TG_FORMULA lane_float lane_exp_reduced(lane_float r)
{
    return lane_horner(lane_horner(lane_exp_curve(r), r, 1.0F), r, 1.0F);
}

/* 2^n for n up to 127; 0 for -127. */
TG_FORMULA lane_float lane_power_of_two(lane_float rounded)
{
    return lane_from_bits((lane_bits(rounded) << 23) + 0x3f800000U);
}

/* x 2^n, in two halves so that the result may overflow or be subnormal. */
TG_FORMULA lane_float lane_scale_widely(lane_float x, lane_float rounded)
{
    const lane_float halved = lane_horner(rounded - TG_ROUNDER, lane_splat(0.5F), TG_ROUNDER);
    return x * lane_power_of_two(halved) * lane_power_of_two(rounded - halved + TG_ROUNDER);
}

TG_FORMULA lane_float lane_exp(lane_float x)
{
    x = lane_at_most(lane_at_least(x, -105.0F), 89.0F);
    const lane_float rounded = lane_exp_rounded(x);
    return lane_scale_widely(lane_exp_reduced(lane_exp_remainder(x, rounded)), rounded);
}

/* For an x that is not positive. Subnormal results may become 0. */
TG_FORMULA lane_float lane_exp_of_negative(lane_float x)
{
    x = lane_at_least(x, -88.0F);
    const lane_float rounded = lane_exp_rounded(x);
    return lane_exp_reduced(lane_exp_remainder(x, rounded)) * lane_power_of_two(rounded);
}

/* exp(x) - 1, for x from -88 to 0. */
TG_FORMULA lane_float lane_exp_less_one(lane_float x)
{
    const lane_float rounded = lane_exp_rounded(x), r = lane_exp_remainder(x, rounded),
                     scale = lane_power_of_two(rounded);
    return lane_fma(lane_fma(r * r, lane_exp_curve(r), r), scale, scale - 1.0F);
}

TG_FORMULA lane_float lane_tanh(lane_float x)
{
    const lane_float e = lane_exp_less_one(lane_at_most(lane_magnitude(x), 10.0F) * -2.0F);
    return lane_with_sign_of(lane_divide(e, e + 2.0F), x);
}

/* Subnormal results may become 0. */
TG_FORMULA lane_float lane_logistic(lane_float x)
{
    const lane_float e = lane_exp_of_negative(lane_from_bits(lane_bits(x) | TG_SIGN_BIT));
    return lane_divide(lane_select(x < 0.0F, e, lane_splat(1.0F)), e + 1.0F);
}

TG_FORMULA lane_float lane_elu(lane_float x, float alpha)
{
    return lane_select(x < 0.0F, lane_exp_less_one(lane_at_least(x, -88.0F)) * alpha, x);
}

/* (1 + tanh(u)) / 2 is logistic(2u), and here u = sqrt(2 / pi) * (x + 0.044715 x^3). Errors count as for lane_gelu. */
TG_FORMULA lane_float lane_gelu_by_tanh(lane_float x)
{
    x = lane_at_least(x, -12.0F);
    return x * lane_logistic(x * lane_horner(lane_splat(0.0713548163F), x * x, 1.59576912F));
}

TG_FORMULA lane_float lane_erf(lane_float x)
{
    /* p is 1 + log(erfc(a)) / a. */
    const lane_float a = lane_at_most(lane_magnitude(x), 4.0F);
    lane_float p = lane_horner(lane_splat(-4.06413965e-05F), a, 0.00038049859F);
    p = lane_horner(p, a, -0.00125028053F);
    p = lane_horner(p, a, -0.000207820805F);
    p = lane_horner(p, a, 0.0193232745F);
    p = lane_horner(p, a, -0.10281498F);
    p = lane_horner(p, a, -0.636616409F);
    p = lane_horner(p, a, -0.128379211F);
    return lane_with_sign_of(lane_exp_less_one(lane_fma(p, a, -a)), x);
}

/* For a negative x the error is counted in units of x's last place, as it is for x (1 + erf(x / sqrt 2)) / 2. */
TG_FORMULA lane_float lane_gelu(lane_float x)
{
    /* p is the binary logarithm of the normal distribution's tail beyond a. It passes -127 before a reaches 12. */
    const lane_float a = lane_at_most(lane_magnitude(x), 12.0F);
    lane_float p = lane_horner(lane_splat(-1.75180026e-06F), a, 2.76199462e-05F);
    p = lane_horner(p, a, -0.000136376198F);
    p = lane_horner(p, a, -0.000241978778F);
    p = lane_horner(p, a, 0.00718005933F);
    p = lane_horner(p, a, -0.0525623336F);
    p = lane_horner(p, a, -0.459191263F);
    p = lane_horner(p, a, -1.1511066F);
    p = lane_at_least(lane_horner(p, a, -1.0F), -127.0F);

    const lane_float rounded = p + TG_ROUNDER, r = p - (rounded - TG_ROUNDER);
    lane_float tail = lane_horner(lane_splat(-0.00132708973F), r, -0.00967136119F);
    tail = lane_horner(tail, r, -0.0555070788F);
    tail = lane_horner(tail, r, -0.240222454F);
    tail = lane_horner(tail, r, -0.693147004F);
    tail = lane_horner(tail, r, -1.0F);
    return lane_fma(tail, a * lane_power_of_two(rounded), lane_at_least(x, 0.0F));
}

/* Logarithms. A positive x is m 2^n, with m between the roots of 1/2 and 2. Returns m. */
TG_FORMULA lane_float lane_log_split(lane_float x, lane_float *n)
{
    const lane_int subnormal = x < 0x1p-126F;
    const lane_uint bits = lane_bits(lane_select(subnormal, x * 0x1p23F, x)) - 0x3f3504f3U;
    *n = lane_convert((lane_int)bits >> 23) - lane_select(subnormal, lane_splat(23.0F), lane_splat(0.0F));
    return lane_from_bits((bits & 0x007fffffU) + 0x3f3504f3U);
}

TG_FORMULA lane_float lane_log(lane_float x)
{
    lane_float n;
    const lane_float f = lane_log_split(x, &n) - 1.0F;
    lane_float p = lane_horner(lane_splat(0.0873848572F), f, -0.143091723F);
    p = lane_horner(p, f, 0.149170756F);
    p = lane_horner(p, f, -0.165701255F);
    p = lane_horner(p, f, 0.199621454F);
    p = lane_horner(p, f, -0.250017822F);
    p = lane_horner(p, f, 0.333339483F);
    p = lane_horner(p, f, -0.499999911F);
    const lane_float result = lane_fma(n, lane_splat(TG_LN2), lane_fma(f * f, p, f));
    const lane_float special = lane_select(x == 0.0F, lane_splat(-INFINITY), lane_splat(NAN));
    return lane_select(x > 0.0F, lane_select(x < INFINITY, result, x), special);
}

/* a + b, and in `rest` what its rounding lost, where a is 0 or has no smaller an exponent than b. */
TG_FORMULA lane_float lane_exact_sum(lane_float a, lane_float b, lane_float *rest)
{
    const lane_float sum = a + b;
    *rest = a - sum + b;
    return sum;
}

/* The logarithm of a positive, finite x to about 31 bits: the result plus `rest`. */
TG_FORMULA lane_float lane_wide_log(lane_float x, lane_float *rest)
{
    /* log m = 2 atanh s, where s = (m - 1) / (m + 1) = f / (2 + f). */
    lane_float n, lost;
    const lane_float f = lane_log_split(x, &n) - 1.0F;
    const lane_float inverse = lane_divide(lane_splat(1.0F), f + 2.0F), s = f * inverse, z = s * s;
    const lane_float s_rest = lane_fma(-s, f, f - (s + s)) * inverse;
    lane_float p = lane_horner(lane_splat(0.242800102F), z, 0.284987658F);
    p = lane_horner(p, z, 0.400009722F);
    p = lane_horner(p, z, 0.666666627F);
    const lane_float cubic = lane_fma(z * s, p, lane_fma(z, s_rest, s_rest) * 2.0F);

    const lane_float octaves = n * TG_LN2;
    const lane_float octaves_rest = lane_fma(n, lane_splat(TG_LN2_REST), lane_fma(n, lane_splat(TG_LN2), -octaves));
    const lane_float sum = lane_exact_sum(octaves, s + s, &lost);
    return lane_exact_sum(sum, cubic + (lost + octaves_rest), rest);
}

/* a^y for a positive, finite a. It rounds only once, so that small whole powers come out exact. */
TG_FORMULA lane_float lane_positive_power(lane_float a, lane_float y)
{
    lane_float log_rest, r_rest, lost;
    const lane_float logarithm = lane_wide_log(a, &log_rest), product = logarithm * y;
    const lane_float x = lane_at_most(lane_at_least(product, -105.0F), 89.0F);
    const lane_float x_rest =
        lane_select(x == product, lane_fma(log_rest, y, lane_fma(logarithm, y, -product)), lane_splat(0.0F));

    const lane_float rounded = lane_exp_rounded(x), n = rounded - TG_ROUNDER;
    const lane_float r =
        lane_exact_sum(lane_fma(n, lane_splat(-TG_LN2), x), lane_fma(n, lane_splat(-TG_LN2_REST), x_rest), &r_rest);
    const lane_float linear = lane_exact_sum(lane_splat(1.0F), r, &lost);
    return lane_scale_widely(linear + lane_fma(r * r, lane_exp_curve(r), lane_fma(r_rest, linear, lost)), rounded);
}

TG_FORMULA lane_float lane_power(lane_float x, lane_float y)
{
    const lane_float a = lane_magnitude(x), halved = y * 0.5F;
    const lane_float limit =
        lane_select(((a > 1.0F) & (y > 0.0F)) | ((a < 1.0F) & (y < 0.0F)), lane_splat(INFINITY), lane_splat(0.0F));
    lane_float result = lane_select((a == 0.0F) | (a == INFINITY), limit, lane_positive_power(a, y));
    result = lane_select(lane_is_nan(x) | lane_is_nan(y), lane_splat(NAN), result);
    result = lane_select((x == 1.0F) | (y == 0.0F) | ((a == 1.0F) & (lane_is_nan(y) == 0)), lane_splat(1.0F), result);
    const lane_int whole = lane_round(y) == y, odd = whole & (lane_round(halved) != halved);
    result = lane_select(odd, lane_with_sign_of(result, x), result);
    return lane_select((x < 0.0F) & (a < INFINITY) & (lane_round(y) != y), lane_splat(NAN), result);
}

/* Trigonometry. An angle is split into quarter turns and a remainder of at most an eighth. */

TG_FORMULA lane_uint lane_select_bits(lane_int condition, lane_uint a, lane_uint b)
{
    return lane_bits(lane_select(condition, lane_from_bits(a), lane_from_bits(b)));
}

/* The upper half of a product. */
TG_FORMULA lane_uint lane_multiply_high(lane_uint a, lane_uint b)
{
    const lane_uint low = (a >> 16) * (b & 0xffffU) + (((a & 0xffffU) * (b & 0xffffU)) >> 16);
    const lane_uint middle = (a & 0xffffU) * (b >> 16) + (low & 0xffffU);
    return (a >> 16) * (b >> 16) + (low >> 16) + (middle >> 16);
}

/* Payne and Hanek's reduction, for an angle of 1 or more: of 2 / pi, only the 96 bits matter that its exponent brings
 * to the units' place and below. */
TG_FORMULA lane_float lane_reduce_large_angle(lane_float angle, lane_uint *quarters)
{
    const unsigned two_over_pi[8] = {0,           0xa2f9836eU, 0x4e441529U, 0xfc2757d1U,
                                     0xf534ddc0U, 0xdb629599U, 0x3c439041U, 0xfe5163abU};
    const lane_uint bits = lane_bits(angle), zero = bits & 0U, first = (bits >> 23) - 120U, shift = first & 31U;
    lane_uint window[4] = {zero, zero, zero, zero};
    for (unsigned word = 0; word < 5; word++)
        for (unsigned i = 0; i < 4; i++)
            window[i] = lane_select_bits((first >> 5) == word, zero + two_over_pi[word + i], window[i]);
    for (unsigned i = 0; i < 3; i++)
        window[i] = (window[i] << shift) | ((window[i + 1] >> 1) >> (31U - shift));

    /* The quarter turns modulo 4, with 62 bits after the point. */
    const lane_uint mantissa = (bits & 0x007fffffU) | 0x00800000U, partial = mantissa * window[1];
    const lane_uint low = partial + lane_multiply_high(mantissa, window[2]);
    const lane_uint high = mantissa * window[0] + lane_multiply_high(mantissa, window[1]) +
                           lane_select_bits(low < partial, zero + 1U, zero);
    *quarters = (high + 0x20000000U) >> 30;

    const lane_uint fraction = high - (*quarters << 30);
    const lane_float coarse = lane_convert((lane_int)(fraction & ~0xffU));
    const lane_float fine = lane_convert((lane_int)(((fraction & 0xffU) << 16) | (low >> 16)));
    lane_float rest;
    const lane_float turns = lane_exact_sum(coarse * 0x1p-30F, fine * 0x1p-46F, &rest);
    rest = lane_fma(lane_convert((lane_int)(low & 0xffffU)), lane_splat(0x1p-62F), rest);
    return lane_fma(turns, lane_splat(TG_HALF_PI),
                    lane_fma(rest, lane_splat(TG_HALF_PI), turns * TG_HALF_PI_REST + angle * 0.0F));
}

/* The sine of an angle that is not negative, after `phase` more quarter turns. */
TG_FORMULA lane_float lane_turned_sine(lane_float angle, unsigned phase)
{
    const lane_float rounded = lane_horner(angle, lane_splat(0x1.45f306p-1F), TG_ROUNDER), n = rounded - TG_ROUNDER;
    lane_uint quarters = lane_bits(rounded);
    lane_float r = lane_fma(n, lane_splat(-TG_HALF_PI), angle);
    r = lane_fma(n, lane_splat(-TG_HALF_PI_REST), r);
    r = lane_fma(n, lane_splat(0x1.ee59dap-50F), r);
    const lane_int large = angle > 0x1p16F;
    if (lane_any(large)) {
        lane_uint large_quarters;
        const lane_float large_rest = lane_reduce_large_angle(angle, &large_quarters);
        r = lane_select(large, large_rest, r);
        quarters = lane_select_bits(large, large_quarters, quarters);
    }
    quarters += phase;

    const lane_float z = r * r;
    lane_float sine = lane_horner(lane_splat(-0.000195060231F), z, 0.0083320979F);
    sine = lane_fma(lane_horner(sine, z, -0.166666538F), z * r, r);
    lane_float cosine = lane_horner(lane_splat(2.44286457e-05F), z, -0.00138872908F);
    cosine = lane_horner(cosine, z, 0.0416666456F);
    cosine = lane_horner(lane_horner(cosine, z, -0.5F), z, 1.0F);
    return lane_from_bits(lane_bits(lane_select((quarters & 1U) == 0U, sine, cosine)) ^ ((quarters & 2U) << 30));
}

TG_FORMULA lane_float lane_sin(lane_float x)
{
    return lane_from_bits(lane_bits(lane_turned_sine(lane_magnitude(x), 0)) ^ (lane_bits(x) & TG_SIGN_BIT));
}

TG_FORMULA lane_float lane_cos(lane_float x)
{
    return lane_turned_sine(lane_magnitude(x), 1);
}

TG_FORMULA lane_float lane_atan2(lane_float y, lane_float x)
{
    const lane_float across = lane_magnitude(x), up = lane_magnitude(y);
    const lane_int steep = up > across;
    lane_float t = lane_divide(lane_select(steep, across, up), lane_select(steep, up, across));
    t = lane_select(up == across, lane_select(up == 0.0F, up, lane_splat(1.0F)), t);

    const lane_float z = t * t;
    lane_float p = lane_horner(lane_splat(0.00297553698F), z, -0.0165850837F);
    p = lane_horner(p, z, 0.0435600914F);
    p = lane_horner(p, z, -0.0758115426F);
    p = lane_horner(p, z, 0.106792226F);
    p = lane_horner(p, z, -0.142142847F);
    p = lane_horner(p, z, 0.199941471F);
    p = lane_horner(p, z, -0.333331674F);
    lane_float angle = lane_fma(p, z * t, t);
    angle = lane_select(steep, TG_HALF_PI - angle, angle);
    angle = lane_select((lane_int)lane_bits(x) < 0, 2.0F * TG_HALF_PI - angle, angle);
    return lane_with_sign_of(angle, y);
}

/* Scaling by a power of two keeps the squares in range. */
TG_FORMULA lane_float lane_hypot(lane_float x, lane_float y)
{
    const lane_float a = lane_magnitude(x), b = lane_magnitude(y), sum = a + b;
    const lane_float scale = lane_select(sum > 0x1p40F, lane_splat(0x1p-70F),
                                         lane_select(sum < 0x1p-40F, lane_splat(0x1p90F), lane_splat(1.0F)));
    const lane_float root = lane_sqrt(lane_fma(a * scale, a * scale, b * scale * (b * scale)));
    return lane_select((a == INFINITY) | (b == INFINITY), lane_splat(INFINITY),
                       root * lane_from_bits(0x7f000000U - lane_bits(scale)));
}

/* Normalizing a quantized row. Its sums are integers, so a back end may take them in any order. With x the centred
 * values, each function first gives
 *
 *   softmax       lane_exp_of_negative(d) * (1 / total), where d = (x - peak) * (beta * scale), and the peak is the
 *                 largest x, or the smallest if beta is negative
 *   log-softmax   d - lane_log(total)
 *   layer         (x - whole - fraction) * factor, subtracting from the left
 *   RMS, L2       x * factor
 *
 * That is multiplied by the scale operand if there is one, has the shift operand added if there is one, and is
 * multiplied by 1 / the output's scale. Each of these operations rounds; none is fused. */

/* Splits an exponential between 0 and 1 into units of 2^-20, which it returns, and `fine` units of 2^-40. */
TG_FORMULA lane_int lane_softmax_units(lane_float exponential, lane_int *fine)
{
    const lane_float rounded = lane_horner(exponential, lane_splat(0x1p20F), TG_ROUNDER);
    const lane_float rest = lane_fma(exponential, lane_splat(0x1p20F), TG_ROUNDER - rounded);
    *fine = (lane_int)(lane_bits(lane_horner(rest, lane_splat(0x1p20F), TG_ROUNDER)) - TG_ROUNDER_BITS);
    return (lane_int)(lane_bits(rounded) - TG_ROUNDER_BITS);
}

/* From the sums of both kinds of unit over the row. */
TG_FORMULA lane_float lane_softmax_join(lane_float units, lane_float fine)
{
    return lane_fma(fine, lane_splat(0x1p-20F), units) * 0x1p-20F;
}

TG_FORMULA lane_float lane_softmax_total(lane_long units, lane_long fine)
{
    return lane_softmax_join(lane_splat((float)units), lane_splat((float)fine));
}

/* The factor for RMS and layer normalization, from the mean square of the centred values or of their deviations. */
TG_FORMULA lane_float lane_rms_factor(lane_float mean_square, float scale, float epsilon)
{
    return lane_divide(lane_splat(scale), lane_sqrt(mean_square * scale * scale + epsilon));
}

TG_FORMULA lane_float lane_l2_factor(lane_float squares, float scale, float epsilon)
{
    return lane_divide(lane_splat(scale), lane_at_least(lane_sqrt(squares) * scale, epsilon));
}

TG_FORMULA lane_float lane_integer_mean(lane_long sum, lane_long count)
{
    return lane_divide(lane_splat((float)sum), lane_splat((float)count));
}

/* The variance of a row, and its mean as the nearest whole number and a fraction. Taking the whole number out in
 * integers leaves nothing to cancel. */
TG_FORMULA lane_float lane_integer_variance(lane_long sum, lane_long squares, lane_long count, lane_float *whole,
                                            lane_float *fraction)
{
    const lane_long nearest = (sum + (sum < 0 ? -count : count) / 2) / count, rest = sum - nearest * count;
    *whole = lane_splat((float)nearest);
    *fraction = lane_integer_mean(rest, count);
    return lane_fma(-*fraction, *fraction, lane_integer_mean(squares - nearest * (sum + rest), count));
}

#endif
