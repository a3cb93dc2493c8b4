/* The engine whose words are floats. */
#include "cpu/kernels/float_tiles.h"

TG_INLINE vsum accumulate(vsum sums, vb words, int lane, vb weights)
{
#ifdef TG_LANE_PRODUCTS
#define PRODUCT(literal) vfmaq_laneq_f32(sums, (vf)weights, (vf)words, literal)
    return TG_WITH_LANE(lane, PRODUCT);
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
