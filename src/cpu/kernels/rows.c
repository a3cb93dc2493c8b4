/* Rows of an operand to and from 32-bit values, and through a table. */
#include "cpu/kernels/formulas.h"
#include "cpu/kernels/loops.h"

typedef uint16_t halves __attribute__((vector_size(TG_VECTOR_BYTES / 2)));

/* Signed integers are handled as unsigned ones with this bit flipped, and so this much larger. */
static int32_t sign_bit(tg_type type)
{
    return type == TG_S8 ? 0x80 : type == TG_S16 ? 0x8000 : 0;
}

TG_INLINE void read_integers(const tg_coding *coding, char *to, const char *from, int64_t count, int size,
                             bool as_floats)
{
    const vi flip = vi_splat(sign_bit(coding->type));
    const vu zero = (vu)flip + (uint32_t)coding->zero_point;
    const float factor = coding->factor;
    TG_FOR_STEPS(i, count, TG_LANES)
    {
        const vi centred = (vi)((vu)(vi_load_sized(from + i * size, size, count < TG_LANES, count) ^ flip) - zero);
        vi_store(to + i * 4, as_floats ? (vi)(vf_from_vi(centred) * factor) : centred);
    }
}

TG_INLINE void read_any_integers(const tg_coding *coding, char *to, const char *from, int64_t count, bool as_floats)
{
    switch (coding->type) {
    case TG_S32: read_integers(coding, to, from, count, 4, as_floats); break;
    case TG_U16:
    case TG_S16: read_integers(coding, to, from, count, 2, as_floats); break;
    default: read_integers(coding, to, from, count, 1, as_floats);
    }
}

void TG_PER_UNIT(tg_read_integers)(const tg_coding *coding, void *to, const void *from, int64_t count)
{
    read_any_integers(coding, to, from, count, false);
}

TG_INLINE vf load_floats(const char *from, tg_type type, int64_t count)
{
    if (type == TG_F32)
        return (vf)vb_load_up_to(from, count * 4);
    char bytes[TG_VECTOR_BYTES];
    if (count < TG_LANES) {
        vb_store(bytes, vb_load_part(from, count * 2));
        from = bytes;
    }
    return type == TG_F16 ? vf_load_f16(from) : (vf)((vu)vi_load_u16(from) << 16);
}

TG_INLINE void read_floats(float *to, const char *from, int64_t count, tg_type type, float factor)
{
    TG_FOR_STEPS(i, count, TG_LANES)
    vf_store(to + i, load_floats(from + i * (type == TG_F32 ? 4 : 2), type, count) * factor);
}

void TG_PER_UNIT(tg_read_floats)(const tg_coding *coding, void *to, const void *from, int64_t count)
{
    switch (coding->type) {
    case TG_F32: read_floats(to, from, count, TG_F32, coding->factor); break;
    case TG_F16: read_floats(to, from, count, TG_F16, coding->factor); break;
    case TG_BF16: read_floats(to, from, count, TG_BF16, coding->factor); break;
    default: read_any_integers(coding, to, from, count, true);
    }
}

/* What is done to values on their way out. */
typedef struct outlet {
    vf factor, reciprocal, low, high;
    vi lowest, highest; /* of centred integers */
} outlet;

TG_INLINE outlet outlet_for(const tg_coding *coding, int32_t range)
{
    const int32_t lowest = -sign_bit(coding->type) - coding->zero_point, highest = lowest + range;
    outlet out = {vf_splat(coding->factor),
                  vf_splat(1 / coding->factor),
                  vf_splat(coding->bounds.min),
                  vf_splat(coding->bounds.max),
                  vi_splat(lowest),
                  vi_splat(highest)};
    if (range) {
        out.low = vf_clamp(out.low, vf_from_vi(out.lowest), vf_from_vi(out.highest));
        out.high = vf_clamp(out.high, vf_from_vi(out.lowest), vf_from_vi(out.highest));
    }
    return out;
}

TG_INLINE vf bounded(const outlet *out, const char *from)
{
    return vf_clamp(vf_load(from) * out->factor, out->low, out->high);
}

/* Rounds to the same whole number as the bounded quotient. One correction of the product with the reciprocal gives the
 * correctly rounded quotient (Brisebarre, Muller and Raina), at a fraction of a division's cost. Bounding comes first,
 * to keep infinity out of it. */
TG_INLINE vf bounded_quotient(const outlet *out, const char *from)
{
    const vf x = vf_clamp(vf_load(from), out->low * out->factor, out->high * out->factor);
#ifdef TG_SLOW_FMA
    return x / out->factor;
#else
    const vf estimate = x * out->reciprocal;
    return vf_fma(vf_fma(-estimate, out->factor, x), out->reciprocal, estimate);
#endif
}

TG_INLINE vi rounded(const outlet *out, const char *from, bool divides)
{
    const vf value = divides ? bounded_quotient(out, from) : bounded(out, from);
    return vi_round((vf)((vi)value & (value == value))); /* NOLINT(misc-redundant-expression): NaN becomes 0 */
}

TG_INLINE void write_bytes(const tg_coding *coding, char *to, const char *from, int64_t count, tg_type source,
                           bool divides)
{
    const outlet out = outlet_for(coding, UINT8_MAX);
    const uint8_t flip = (uint8_t)sign_bit(coding->type);
    const vh zero_point = vh_splat((int16_t)(coding->zero_point + flip));
    TG_FOR_STEPS(i, count, TG_VECTOR_BYTES)
    {
        vi four[4];
        TG_UNROLL
        for (int j = 0; j < 4; j++) {
            const char *values = from + (i + j * TG_LANES) * 4;
            four[j] = source == TG_F32 ? rounded(&out, values, divides) : vi_load(values);
            if (source == TG_BOOL)
                four[j] = (four[j] != 0) & 1;
        }
        vb_store_up_to(to + i, vb_narrow(four, zero_point) ^ flip, count);
    }
}

/* Stores `count` of the 16-bit elements that are in `bytes`, or a lane's worth if there are more. */
TG_INLINE void store_halves(char *to, const void *bytes, int64_t count)
{
    if (count >= TG_LANES)
        memcpy(to, bytes, sizeof(halves));
    else
        memcpy(to, bytes, (size_t)count * 2);
}

TG_INLINE void store_low_halves(char *to, vi value, int64_t count)
{
    const halves low = __builtin_convertvector(value, halves);
    store_halves(to, &low, count);
}

TG_INLINE void write_halves(const tg_coding *coding, char *to, const char *from, int64_t count, tg_type source)
{
    const outlet out = outlet_for(coding, UINT16_MAX);
    const int32_t zero_point = coding->zero_point;
    TG_FOR_STEPS(i, count, TG_LANES)
    {
        const vi value = source == TG_F32 ? rounded(&out, from + i * 4, false)
                                          : ~vi_max(~vi_max(vi_load(from + i * 4), out.lowest), ~out.highest);
        store_low_halves(to + i * 2, value + zero_point, count);
    }
}

TG_INLINE void write_floats(const tg_coding *coding, char *to, const char *from, int64_t count, tg_type type)
{
    const outlet out = outlet_for(coding, 0);
    TG_FOR_STEPS(i, count, TG_LANES)
    {
        const vf value = bounded(&out, from + i * 4);
        if (type == TG_F32 || type == TG_S32) {
            vb_store_up_to(to + i * 4, type == TG_F32 ? (vb)value : (vb)vi_truncate(vf_round(value)), count * 4);
        } else if (type == TG_F16) {
            halves narrow;
            vf_store_f16(&narrow, value);
            store_halves(to + i * 2, &narrow, count);
        } else {
            const vu bits = (vu)value, nearest = (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
            store_low_halves(to + i * 2, vi_select(lane_is_nan(value), (vi)(bits >> 16 | 0x40), (vi)nearest), count);
        }
    }
}

void TG_PER_UNIT(tg_write_floats)(const tg_coding *coding, void *to, const void *from, int64_t count)
{
    switch (coding->type) {
    case TG_F32: write_floats(coding, to, from, count, TG_F32); break;
    case TG_F16: write_floats(coding, to, from, count, TG_F16); break;
    case TG_BF16: write_floats(coding, to, from, count, TG_BF16); break;
    case TG_U16:
    case TG_S16: write_halves(coding, to, from, count, TG_F32); break;
    case TG_S32: write_floats(coding, to, from, count, TG_S32); break;
    default:
        if (coding->divides)
            write_bytes(coding, to, from, count, TG_F32, true);
        else
            write_bytes(coding, to, from, count, TG_F32, false);
    }
}

static void write_longs(char *to, const char *from, int64_t count)
{
    typedef int32_t words __attribute__((vector_size(TG_VECTOR_BYTES / 2)));
    typedef int64_t longs __attribute__((vector_size(TG_VECTOR_BYTES)));
    TG_FOR_STEPS(i, count, TG_LANES / 2)
    {
        words narrow;
        memcpy(&narrow, from + i * 4, sizeof narrow);
        vb_store_up_to(to + i * 8, (vb) __builtin_convertvector(narrow, longs), count * 8);
    }
}

void TG_PER_UNIT(tg_write_integers)(const tg_coding *coding, void *to, const void *from, int64_t count)
{
    switch (coding->type) {
    case TG_S64: write_longs(to, from, count); break;
    case TG_S32: memcpy(to, from, (size_t)count * 4); break;
    case TG_U16:
    case TG_S16: write_halves(coding, to, from, count, TG_S32); break;
    case TG_BOOL: write_bytes(coding, to, from, count, TG_BOOL, false); break;
    default: write_bytes(coding, to, from, count, TG_S32, false);
    }
}

#ifdef TG_BYTE_PERMUTES
TG_BYTE_PERMUTES static void look_up_whole(const uint8_t *table, char *to, const char *from, int64_t count)
{
    const vb quarters[4] = {vb_load(table), vb_load(table + 64), vb_load(table + 128), vb_load(table + 192)};
    TG_FOR_STEPS(i, count, TG_VECTOR_BYTES)
    vb_store_up_to(to + i, vb_look_up_whole(quarters, vb_load_up_to(from + i, count)), count);
}
#endif

void TG_PER_UNIT(tg_look_up)(const uint8_t *table, void *to, const void *from, int64_t count)
{
#ifdef TG_BYTE_PERMUTES
    if (has_byte_permutes()) {
        look_up_whole(table, to, from, count);
        return;
    }
#endif
    if (count < TG_VECTOR_BYTES) {
        vb_store_rest(to, vb_look_up(table, vb_load_rest(from, count)), count);
        return;
    }
#ifdef TG_CHAINED_TABLES
    const int64_t second = tg_min(count - TG_VECTOR_BYTES, TG_VECTOR_BYTES);
    TG_FOR_STEPS(i, count, TG_VECTOR_BYTES + second)
    {
        vb pair[2] = {vb_load((const char *)from + i), vb_load((const char *)from + i + second)};
        vb_look_up_each(table, pair, 2);
        vb_store((char *)to + i, pair[0]);
        vb_store((char *)to + i + second, pair[1]);
    }
#else
    uint8_t own[256]; /* which no store can change, so that it may stay in registers */
    memcpy(own, table, sizeof own);
    TG_FOR_STEPS(i, count, TG_VECTOR_BYTES)
    vb_store((char *)to + i, vb_look_up(own, vb_load((const char *)from + i)));
#endif
}
