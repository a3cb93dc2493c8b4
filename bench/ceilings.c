/* Measures one core's peak multiply-adds and copied bytes a second, for the floors: bench_ceilings [ISA].
 *
 * The loops are assembly, so that no compiler can change what is counted. Each keeps twelve or more sums in flight. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <tegula/tegula.h>

enum { TURNS = 1 << 20, COPY_BYTES = 4 << 20 };

/* Defines a function that repeats `body` for each register r, and returns the multiply-adds done. */
#define PEAK(name, registers, count, each, body)                                    \
    static double name(void)                                                        \
    {                                                                               \
        long turns = TURNS;                                                         \
        __asm__ volatile(START "1:\n.irp r," registers "\n" body "\n.endr\n" FINISH \
                         : "+r"(turns)                                              \
                         :                                                          \
                         : "cc", CLOBBERED);                                        \
        return (double)TURNS * (count) * (each);                                    \
    }

typedef struct unit {
    const char *isa;
    double (*int8)(void), (*float32)(void);
} unit;

#if defined(__x86_64__)

#define START "vzeroall\n"
#define FINISH "dec %0\njnz 1b\nvzeroupper"
#define CLOBBERED                                                                                              \
    "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7", "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", \
        "xmm13", "xmm14", "xmm15"
#define SUMS "0,1,2,3,4,5,6,7,8,9,10,11"

PEAK(fma256, SUMS, 12, 8, "vfmadd231ps %%ymm14, %%ymm15, %%ymm\\r")
PEAK(fma512, SUMS, 12, 16, "vfmadd231ps %%zmm14, %%zmm15, %%zmm\\r")
PEAK(pairs256, SUMS, 12, 32,
     "vpmaddubsw %%ymm14, %%ymm15, %%ymm13\nvpmaddwd %%ymm13, %%ymm15, %%ymm13\nvpaddd %%ymm13, %%ymm\\r, %%ymm\\r")
PEAK(dot256, SUMS, 12, 32, "%{vex%} vpdpbusd %%ymm14, %%ymm15, %%ymm\\r")
PEAK(dot512, SUMS, 12, 64, "vpdpbusd %%zmm14, %%zmm15, %%zmm\\r")

/* The context has already asked the kernel for the tiles. */
static double tiles(void)
{
    struct {
        uint8_t palette, reserved[15];
        uint16_t row_bytes[16];
        uint8_t rows[16];
    } shapes = {.palette = 1, .row_bytes = {64, 64, 64, 64, 64, 64}, .rows = {16, 16, 16, 16, 16, 16}};
    long turns = TURNS / 8;
    __asm__ volatile("ldtilecfg %1\n1:\n.irp r,0,1,2,3\ntdpbusd %%tmm4, %%tmm5, %%tmm\\r\n.endr\n"
                     "dec %0\njnz 1b\ntilerelease"
                     : "+r"(turns)
                     : "m"(shapes)
                     : "cc");
    return TURNS / 8.0 * 4 * 16 * 16 * 64;
}

static const unit units[] = {
    {"avx2", pairs256, fma256}, {"avxvnni", dot256, fma256}, {"avx512", dot512, fma512}, {"amx", tiles, fma512}, {0}};

#elif defined(__aarch64__)

#define SUMS "16,17,18,19,20,21,22,23,24,25,26,27,28,29,30,31"
#define START ".arch armv8.6-a\n.irp r,0," SUMS "\nmovi v\\r\\().16b, 0\n.endr\n"
#define FINISH "subs %0, %0, 1\nb.ne 1b"
#define CLOBBERED \
    "v0", "v16", "v17", "v18", "v19", "v20", "v21", "v22", "v23", "v24", "v25", "v26", "v27", "v28", "v29", "v30", "v31"

PEAK(fma128, SUMS, 16, 4, "fmla v\\r\\().4s, v0.4s, v0.4s")
PEAK(widening, SUMS, 16, 8, "smlal v\\r\\().8h, v0.8b, v0.8b")
PEAK(dot128, SUMS, 16, 16, "sdot v\\r\\().4s, v0.16b, v0.16b")
PEAK(matrix128, SUMS, 16, 32, "smmla v\\r\\().4s, v0.16b, v0.16b")

static const unit units[] = {{"neon", widening, fma128}, {"dotprod", dot128, fma128}, {"i8mm", matrix128, fma128}, {0}};

#else

static const unit units[] = {{0}};

#endif

/* Bytes read and written, in buffers the size of a small model. */
static double copy(void)
{
    static char buffers[2][COPY_BYTES];
    for (int i = 0; i < 8; i++) {
        memcpy(buffers[i % 2], buffers[1 - i % 2], COPY_BYTES);
        __asm__ volatile("" : : "r"(buffers) : "memory");
    }
    return 8 * 2.0 * COPY_BYTES;
}

static double best_rate(double (*work)(void))
{
    double best = 0;
    for (int i = 0; i < 25; i++) {
        const clock_t start = clock();
        const double rate = work() * CLOCKS_PER_SEC / (double)(clock() - start);
        best = rate > best ? rate : best;
    }
    return best;
}

int main(int argc, char **argv)
{
    tg_error error;
    tg_context *context;
    if (tg_context_create(&(tg_context_options){.isa = argc > 1 ? argv[1] : NULL}, &context, &error) != TG_OK) {
        fprintf(stderr, "%s\n", error.message);
        return EXIT_FAILURE;
    }
    const unit *u = units;
    while (u->isa && strcmp(u->isa, tg_context_isa(context)) != 0)
        u++;
    if (u->isa)
        printf("{\"isa\": \"%s\", \"int8\": %.4g, \"float32\": %.4g, \"copy\": %.4g}\n", u->isa, best_rate(u->int8),
               best_rate(u->float32), best_rate(copy));
    else
        fprintf(stderr, "there is no peak to measure for the %s kernels\n", tg_context_isa(context));
    tg_context_destroy(context);
    return u->isa ? EXIT_SUCCESS : EXIT_FAILURE;
}
