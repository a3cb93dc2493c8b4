/* Fourier transforms, their windows and mel filters. ONNX gives complex numbers a last axis of 2, and reals one of 1.
 */
#include <math.h>

#include "formats/onnx/operator.h"

/* Windows and filters are computed when a plan is made. */
enum { MOST_COEFFICIENTS = 1 << 24 };

static tg_value from_pairs(tg_onnx_call *call, tg_value pairs)
{
    const tg_tensor_info info = info_of(call, pairs);
    const int64_t parts = info.rank > 1 ? info.shape[info.rank - 1] : 0;
    ONNX_REQUIRE(parts == 1 || parts == 2, "a signal of shape %s does not end in 1 or 2", tg_shape_text(&info).text);
    const tg_value wide = tg_onnx_cast(call, pairs, TG_F32);
    return ONNX_ADD(parts == 2 ? tg_as_complex() : tg_squeeze(&(tg_squeeze_params){ONNX_INTS(-1)}), wide);
}

static tg_value transform(tg_onnx_call *call, tg_value pairs, tg_fft_params params, tg_value length, bool one_sided)
{
    const tg_value x = from_pairs(call, pairs);
    const tg_value result = ONNX_ADD(one_sided ? tg_real_fft(&params) : tg_fft(&params), x, length);
    const bool is_real = one_sided && params.inverse;
    const tg_op to_pairs = is_real ? tg_expand_dims(&(tg_expand_dims_params){ONNX_INTS(-1)}) : tg_as_pairs();
    return tg_onnx_cast(call, ONNX_ADD(to_pairs, result), input_info(call, 0).type);
}

static tg_value dft(tg_onnx_call *call)
{
    const double given = tg_onnx_number(call, 2, tg_onnx_int(call, "axis", call->opset < 20 ? 1 : -2));
    const int32_t axis = tg_onnx_axis(call, (int64_t)fmin(fmax(given, INT32_MIN), INT32_MAX), input_info(call, 0).rank);
    const tg_fft_params params = {.axes = ONNX_INTS(axis), .inverse = tg_onnx_int(call, "inverse", 0) != 0};
    return transform(call, call->inputs[0], params, input_at(call, 1), tg_onnx_int(call, "onesided", 0) != 0);
}

static tg_value stft(tg_onnx_call *call)
{
    enum { SIGNAL, STEP, WINDOW, LENGTH };
    tg_value signal = call->inputs[SIGNAL];
    if (input_info(call, SIGNAL).rank == 2)
        signal = ONNX_ADD(tg_expand_dims(&(tg_expand_dims_params){ONNX_INTS(-1)}), signal);
    const tg_value window = input_at(call, WINDOW);
    const int64_t usual = window == TG_NO_VALUE ? info_of(call, signal).shape[1] : elements_of(call, window);
    const tg_value length =
        has_input(call, LENGTH) ? call->inputs[LENGTH] : tg_onnx_constant(call, TG_S64, (tg_ints){0}, &usual);
    tg_value frames = ONNX_ADD(tg_frame(&(tg_frame_params){.axis = 1}), signal, length, call->inputs[STEP]);
    if (window != TG_NO_VALUE)
        frames = ONNX_ADD(tg_multiply(NULL), frames, tg_onnx_reshape(call, window, ONNX_INTS(usual, 1)));
    return transform(call, frames, (tg_fft_params){.axes = ONNX_INTS(2)}, TG_NO_VALUE,
                     tg_onnx_int(call, "onesided", 1) != 0);
}

static tg_value add_coefficients(tg_onnx_call *call, tg_ints shape, const float *values)
{
    return tg_onnx_cast(call, tg_onnx_constant(call, TG_F32, shape, values),
                        tg_onnx_type_attribute(call, "output_datatype", TG_F32));
}

static tg_value cosine_window(tg_onnx_call *call, double constant, double first, double second)
{
    const double size = tg_onnx_number(call, 0, 0), period = size - !tg_onnx_int(call, "periodic", 1);
    ONNX_SUPPORT(size >= 0 && size <= MOST_COEFFICIENTS, "a window cannot have %g values", size);
    float *values = TG_NEW(call->to.graph->scratch, float, (size_t)size);
    ONNX_ALLOCATED(values);
    for (int32_t i = 0; i < (int32_t)size; i++) {
        const double angle = 2 * M_PI * i / period;
        values[i] = (float)(constant - first * cos(angle) + second * cos(2 * angle));
    }
    return add_coefficients(call, ONNX_INTS((int64_t)size), values);
}

static tg_value hann_window(tg_onnx_call *call)
{
    return cosine_window(call, 0.5, 0.5, 0);
}

static tg_value hamming_window(tg_onnx_call *call)
{
    if (call->opset < 29)
        return cosine_window(call, 25.0 / 46, 21.0 / 46, 0);
    return cosine_window(call, tg_onnx_float(call, "alpha", 0.54F), tg_onnx_float(call, "beta", 0.46F), 0);
}

static tg_value blackman_window(tg_onnx_call *call)
{
    return cosine_window(call, 0.42, 0.5, 0.08);
}

static double to_mel(double hertz)
{
    return 2595 * log10(1 + hertz / 700);
}

/* Triangles whose corners are whole bins, evenly spaced in mels. */
static tg_value mel_weights(tg_onnx_call *call)
{
    const double filters = tg_onnx_number(call, 0, 0), length = tg_onnx_number(call, 1, 0);
    const double rate = tg_onnx_number(call, 2, 0), lowest = tg_onnx_number(call, 3, 0),
                 highest = tg_onnx_number(call, 4, 0);
    ONNX_SUPPORT(filters >= 0 && length >= 0 && (filters + 1) * (length / 2 + 1) <= MOST_COEFFICIENTS,
                 "%g filters over a transform of length %g are too many", filters, length);
    ONNX_REQUIRE(rate > 0 && isfinite(rate) && lowest >= 0 && lowest <= highest && highest <= rate / 2,
                 "the band from %g to %g Hz does not lie below half the rate of %g", lowest, highest, rate);
    const int64_t columns = (int64_t)filters, rows = (int64_t)length / 2 + 1;
    float *values = TG_NEW(call->to.graph->scratch, float, (size_t)(rows * columns));
    ONNX_ALLOCATED(values);
    const double step = (to_mel(highest) - to_mel(lowest)) / (filters + 2);
    for (int64_t filter = 0; filter < columns; filter++) {
        int64_t corners[3];
        for (int64_t i = 0; i < 3; i++) {
            const double hertz = 700 * (pow(10, (to_mel(lowest) + (double)(filter + i) * step) / 2595) - 1);
            corners[i] = (int64_t)fmin(fmax((length + 1) * hertz / rate, 0), (double)rows - 1);
        }
        for (int64_t bin = corners[0]; bin <= corners[2]; bin++) {
            const int64_t foot = corners[bin < corners[1] ? 0 : 2];
            values[bin * columns + filter] = bin == corners[1] ? 1 : (float)(bin - foot) / (float)(corners[1] - foot);
        }
    }
    return add_coefficients(call, ONNX_INTS(rows, columns), values);
}

#define WINDOW_ATTRIBUTES "output_datatype:T periodic:b"

static const tg_onnx_op ops[] = {
    {"DFT", dft, .inputs = "xOO", .attributes = "axis:i inverse:b onesided:b"},
    {"STFT", stft, .inputs = "xXoO", .attributes = "onesided:b"},
    {"HannWindow", hann_window, .inputs = "X", .attributes = WINDOW_ATTRIBUTES},
    {"HammingWindow", hamming_window, .inputs = "X", .attributes = WINDOW_ATTRIBUTES " alpha:f beta:f"},
    {"BlackmanWindow", blackman_window, .inputs = "X", .attributes = WINDOW_ATTRIBUTES},
    {"MelWeightMatrix", mel_weights, .inputs = "XXXXX", .attributes = "output_datatype:T"},
};

const tg_onnx_family tg_onnx_signal_ops = {ops, TG_COUNT(ops)};
