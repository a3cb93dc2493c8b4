/* The instructions of a map that take more than an operator or a formula, and the rounding of results. */

INLINE float bounded(float x, float low, float high)
{
    x = low == -INFINITY ? x : lane_at_least(x, low);
    return high == INFINITY ? x : lane_at_most(x, high);
}

/* TG_ROUNDER plus the whole number that a store to 8 or 16 bits makes of `x`. */
INLINE float rounded_within(float x, float low, float high, bool may_be_nan)
{
    return (may_be_nan && isnan(x) ? 0.0F : fmin(fmax(x, low), high)) + TG_ROUNDER;
}

INLINE long truncated(float x, int type)
{
    const float limit = type == S32 ? 0x1p31F : 0x1p63F;
    const long highest = type == S32 ? INT_MAX : LONG_MAX;
    return isnan(x) ? 0 : x >= limit ? highest : x <= -limit ? -highest - 1 : type == S32 ? (long)(int)x : (long)x;
}

INLINE long saturated(long centred, int zero_point, long low, long high)
{
    return clamp(zero_point ? add_sat(centred, (long)zero_point) : centred, low, high);
}

INLINE float real_sign(float x)
{
    return x > 0 ? 1.0F : x < 0 ? -1.0F : x;
}

/* By long division, since the fmod of some drivers is inexact. */
static float real_remainder(float a, float b)
{
    if (!isfinite(a) || isnan(b) || b == 0)
        return NAN;
    if (fabs(a) < fabs(b))
        return a;
    int above, below;
    uint rest = (uint)(frexp(fabs(a), &above) * 0x1p24F);
    const uint divisor = (uint)(frexp(fabs(b), &below) * 0x1p24F);
    for (rest %= divisor; above > below; above -= min(above - below, 8))
        rest = (rest << min(above - below, 8)) % divisor;
    return copysign(ldexp((float)rest, below - 24), a);
}

INLINE float real_modulo(float a, float b)
{
    const float rest = real_remainder(a, b);
    return rest != 0 && (rest < 0) != (b < 0) ? rest + b : rest;
}
