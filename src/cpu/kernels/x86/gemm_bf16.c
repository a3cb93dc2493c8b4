/* The engine whose words are two bfloat16, for `fast_math` on the CPUs with AVX-512 BF16. */
#include "cpu/kernels/float_tiles.h"

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
    (void)lane;
    return _mm512_dpbf16_ps(sums, (__m512bh)words, (__m512bh)weights);
}

/* In the low half of each lane. */
TG_INLINE vu narrow(vf values)
{
    return (vu)_mm512_cvtepu16_epi32((__m256i)_mm512_cvtneps_pbh(values));
}

static void pack(const tg_gemm_packing *packing)
{
    vf values[TG_PACKING_VALUES + 1];
    values[packing->values] = (vf){0};
    TG_PER_UNIT(tg_interleave)(packing, sizeof(float), (char *)values, TG_VECTOR_BYTES);
    for (int64_t i = 0; i < packing->values; i += 2)
        vb_store(packing->to + i / 2 * packing->to_stride, (vb)(narrow(values[i]) | narrow(values[i + 1]) << 16));
}

static void convert(char *to, const char *from, int64_t count, uint8_t flip)
{
    (void)flip;
    int64_t i = 0;
    for (; i + 2 * TG_LANES <= count; i += 2 * TG_LANES)
        vb_store(to + 2 * i, (vb)_mm512_cvtne2ps_pbh(vf_load(from + 4 * (i + TG_LANES)), vf_load(from + 4 * i)));
    for (; i < count; i += TG_LANES) {
        const int64_t lanes = tg_min(count - i, TG_LANES);
        const vf values = vf_load_part(from + 4 * i, lanes);
        vb_store_part(to + 2 * i, (vb)_mm512_cvtne2ps_pbh(values, values), 2 * lanes);
    }
}

const tg_gemm_engine TG_PER_UNIT(tg_gemm_halves) = {
    .name = "gemm_bf16", .float_sums = true, .depth = 2, TILES, .cycles = 0.55, .pack = pack, .convert = convert};
