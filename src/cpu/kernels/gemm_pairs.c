/* The engine whose words are two int16. It takes bytes with any zero point, and needs no dot product of bytes. */
#define TILE_TERMS false
#define TILE_PASSES 2
#include "cpu/kernels/integer_tiles.h"

#ifdef TG_LANE_PRODUCTS
/* These products do not add pairs, so a vector of weights has all the first values and then all the second ones. */
TG_INLINE vh arrange(vh weights)
{
    return __builtin_shufflevector(weights, weights, 0, 2, 4, 6, 1, 3, 5, 7);
}

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
    if (lane % 2) {
        TG_BY_LANE("smlal2 %0.4s, %1.8h, %2.h[2 * %3 + 1]", sums, weights, "x", words, lane / 2)
    } else {
        TG_BY_LANE("smlal %0.4s, %1.4h, %2.h[2 * %3]", sums, weights, "x", words, lane / 2)
    }
    return sums;
}
#else
TG_INLINE vh arrange(vh weights)
{
    return weights;
}

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
    (void)lane;
    return vi_dot_pairs(sums, (vh)words, (vh)weights);
}
#endif

static void pack(const tg_gemm_packing *packing)
{
    vb bytes[TG_PACKING_VALUES / 4];
    TG_PER_UNIT(tg_interleave)(packing, 1, (char *)bytes, TG_VECTOR_BYTES);
    const vh zero_points = (vh)(vi_load(packing->zero_points) * 0x10001);
    vi sums = vi_load(packing->sums);
    char *to = packing->to;
    for (int64_t i = 0; i < packing->values; i += 2, to += packing->to_stride) {
        const vu two = (vu)(bytes[i / 4] ^ packing->flip) >> (int)(i % 4 * 8);
        const vh centred = (vh)((two & 0xff) | (two & 0xff00) << 8) - zero_points;
        const vh weights = (vh)((vi)centred & first_values(packing->values - i, 2));
        sums = vi_dot_pairs(sums, weights, vh_splat(1));
        vb_store(to, (vb)arrange(weights));
    }
    vi_store(packing->sums, sums);
}

/* Signed bytes are made unsigned, which the plan allows for in their zero point. */
TG_INLINE void widen(char *to, const char *from, int64_t count, uint8_t flip)
{
    enum { STEP = TG_VECTOR_BYTES / 2 };
    if (count < STEP) {
        for (int64_t i = 0; i < count; i++)
            ((int16_t *)to)[i] = (int16_t)((uint8_t)from[i] ^ flip);
        return;
    }
    TG_FOR_STEPS(i, count, STEP)
    vb_store(to + 2 * i, (vb)(vh_load_u8(from + i) ^ flip));
}

static void convert(char *to, const char *from, int64_t count, uint8_t flip)
{
    if (flip)
        widen(to, from, count, 0x80);
    else
        widen(to, from, count, 0);
}

#define CYCLES (TG_VECTOR_BYTES == 16 ? 1 : TG_VECTOR_BYTES == 32 ? 0.65 : 0.5)

const tg_gemm_engine TG_PER_UNIT(tg_gemm_pairs) = {.name = "gemm_q8_pairs",
                                                   .depth = 2,
                                                   TILES,
                                                   .cycles = CYCLES,
                                                   .winograd = &TG_PER_UNIT(tg_winograd_pairs),
                                                   .pack = pack,
                                                   .convert = convert};

/* For inputs that are int16 already: see tg_program_quantize_inputs. */
const tg_gemm_engine TG_PER_UNIT(tg_gemm_shorts) = {
    .name = "gemm_q16", .depth = 2, TILES, .cycles = CYCLES, .pack = pack};
