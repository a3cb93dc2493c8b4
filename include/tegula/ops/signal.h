/* Fourier transforms and complex numbers. An input in parentheses is optional, and replaces the parameter of its name.
 */
#ifndef TEGULA_OPS_SIGNAL_H
#define TEGULA_OPS_SIGNAL_H

#include <tegula/op.h>

/* The parameters of tg_fft. */
typedef struct tg_fft_params {
    tg_ints axes;    /* none means the last ones, as many as there are lengths, or one */
    tg_ints lengths; /* to which x is cut or padded with zeros; none means its own sizes */
    bool inverse;    /* which also divides by the lengths */
} tg_fft_params;

/* x, (lengths), (axes) -> the discrete Fourier transform of F32 or COMPLEX64 x, as COMPLEX64. Any length takes
 * n log n time. */
static inline tg_op tg_fft(const tg_fft_params *params)
{
    return tg_op_of(TG_OP_FFT, params, sizeof *params);
}

/* x, (lengths), (axes) -> as tg_fft of F32 x, with only the first n / 2 + 1 values along the last of the axes. The
 * inverse takes those and gives F32; its length there is by default 2 * (size - 1). */
static inline tg_op tg_real_fft(const tg_fft_params *params)
{
    return tg_op_of(TG_OP_REAL_FFT, params, sizeof *params);
}

/* The parameters of tg_frame. */
typedef struct tg_frame_params {
    int32_t axis;
    int32_t size, step;
} tg_frame_params;

/* x, (size), (step) -> x with the axis replaced by [frames, size]: every whole window, `step` apart. Any type. */
static inline tg_op tg_frame(const tg_frame_params *params)
{
    return tg_op_of(TG_OP_FRAME, params, sizeof *params);
}

/* COMPLEX64 x -> F32 |x|. */
static inline tg_op tg_magnitude(void)
{
    return tg_op_of(TG_OP_MAGNITUDE, NULL, 0);
}

/* COMPLEX64 x -> F32. */
static inline tg_op tg_real_part(void)
{
    return tg_op_of(TG_OP_REAL_PART, NULL, 0);
}

/* COMPLEX64 x -> F32. */
static inline tg_op tg_imaginary_part(void)
{
    return tg_op_of(TG_OP_IMAGINARY_PART, NULL, 0);
}

/* F32 [..., 2] -> COMPLEX64 [...]. */
static inline tg_op tg_as_complex(void)
{
    return tg_op_of(TG_OP_AS_COMPLEX, NULL, 0);
}

/* COMPLEX64 [...] -> F32 [..., 2]. */
static inline tg_op tg_as_pairs(void)
{
    return tg_op_of(TG_OP_AS_PAIRS, NULL, 0);
}

/* y, x -> the angle of each point, for floats, with broadcasting. */
static inline tg_op tg_atan2(void)
{
    return tg_op_of(TG_OP_ATAN2, NULL, 0);
}

#endif
