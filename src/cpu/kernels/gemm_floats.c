/* The engine whose words are floats. */
#include "cpu/kernels/float_tiles.h"

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
#ifdef TG_LANE_PRODUCTS
    TG_BY_LANE("fmla %0.4s, %1.4s, %2.s[%3]", sums, weights, "w", words, lane)
    return sums;
#else
    (void)lane;
    return vf_muladd((vf)words, (vf)weights, sums);
#endif
}

static void pack(const tg_gemm_packing *packing)
{
    TG_PER_UNIT(tg_interleave)(packing, sizeof(float), packing->to, packing->to_stride);
}

const tg_gemm_engine TG_PER_UNIT(tg_gemm_floats) = {.name = "gemm_f32",
                                                    .float_sums = true,
                                                    .depth = 1,
                                                    TILES,
                                                    .cycles = 0.5,
                                                    .winograd = &TG_PER_UNIT(tg_winograd_floats),
                                                    .pack = pack};
