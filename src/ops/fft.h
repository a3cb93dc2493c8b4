/* Fourier transforms along the last axis, as a host step. */
#ifndef TG_OPS_FFT_H
#define TG_OPS_FFT_H

#include "prim/builder.h"

/* Longer transforms are refused. */
enum { TG_MAX_FFT_LENGTH = 1 << 22 };

/* Transforms rows of F32 or COMPLEX64, cut or padded to `length`, into a new tensor. With `real`, the spectrum has only
 * its first length / 2 + 1 values, and an inverse gives F32. */
tg_view tg_build_fft(tg_builder *builder, const tg_view *rows, int64_t length, bool inverse, bool real);

#endif
