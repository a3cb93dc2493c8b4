/* One target's table of kernels. */
#include "cpu/kernels/kernels.h"
#include "cpu/product.h"

#define QUOTE(name) #name
#define NAME_OF(target) QUOTE(target)

static tg_status prepare_product(const tg_cpu_request *request, tg_cpu_kernel *kernel, tg_error *error)
{
    const tg_gemm_engines engines = {
        .floats = &TG_PER_UNIT(tg_gemm_floats),
        .pairs = &TG_PER_UNIT(tg_gemm_pairs),
        .shorts = &TG_PER_UNIT(tg_gemm_shorts),
#if TG_DOT_DEPTH == 4
        .bytes[0] = &TG_PER_TARGET(tg_gemm_bytes),
#elif defined(__AVX2__)
        .bytes[0] = &TG_PER_UNIT(tg_gemm_small_bytes),
#endif
#if defined(__AMX_TILE__) || defined(__AMXTILE__)
        .bytes[1] = &tg_gemm_amx_bytes,
        .halves = &tg_gemm_amx_halves, /* these CPUs' vector units gain nothing from bfloat16 */
#elif TG_VECTOR_BYTES == 64
        .halves = __builtin_cpu_supports("avx512bf16") ? &TG_PER_UNIT(tg_gemm_halves) : NULL,
#endif
    };
    return tg_plan_product(&engines, request, kernel, error);
}

const tg_cpu_target TG_SUFFIXED(tg_cpu_target, TG_ISA) = {
    .name = NAME_OF(TG_ISA),
    .byte_type = TG_DOT_BYTES,
    .fast_pairs = TG_VECTOR_BYTES > 16,
    .prepare =
        {
            [TG_PRIM_DEPTHWISE] = TG_PER_TARGET(tg_prepare_depthwise),
            [TG_PRIM_CONV] = prepare_product,
            [TG_PRIM_MATMUL] = prepare_product,
            [TG_PRIM_POOL] = TG_PER_UNIT(tg_prepare_pool),
            [TG_PRIM_MAP] = TG_PER_UNIT(tg_prepare_map),
            [TG_PRIM_REDUCE] = TG_PER_UNIT(tg_prepare_reduce),
            [TG_PRIM_NORMALIZE] = TG_PER_UNIT(tg_prepare_normalize),
            [TG_PRIM_COPY] = TG_PER_UNIT(tg_prepare_copy),
            [TG_PRIM_GATHER] = TG_PER_UNIT(tg_prepare_gather),
            [TG_PRIM_RESIZE] = TG_PER_UNIT(tg_prepare_resize),
            [TG_PRIM_HOST] = tg_prepare_host,
        },
};
