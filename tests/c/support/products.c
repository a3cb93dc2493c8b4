#include "support/products.h"

tg_tensor_info product_weights_info(trial *t, tg_type type, int32_t rank, const int64_t *shape)
{
    tg_tensor_info info = trial_info(t, type, rank, shape);
    if (is_float(type))
        return info;
    const bool symmetric = random_one_in(&t->random, 2);
    if (symmetric)
        info.quant.zero_point = type == TG_U8 ? 128 : 0;
    if (random_one_in(&t->random, 3))
        return info;

    float *scales = TG_NEW(&t->region, float, (size_t)shape[0]);
    int32_t *zero_points = TG_NEW(&t->region, int32_t, (size_t)shape[0]);
    assert_true(scales && zero_points);
    for (int64_t i = 0; i < shape[0]; i++) {
        scales[i] = info.quant.scale * random_real(&t->random, 0.25F, 1);
        zero_points[i] = (int32_t)random_between(&t->random, lowest_of(type), highest_of(type));
    }
    info.quant.scales = scales;
    if (!symmetric && random_one_in(&t->random, 2))
        info.quant.zero_points = zero_points;
    return info;
}

tg_view product_bias(trial *t, tg_buffer_kind kind, const tg_view *input, int64_t channels, int64_t reach)
{
    static const tg_type floats[] = {TG_F32, TG_F32, TG_F16, TG_BF16};
    const tg_type type = is_float(input->info.type) ? RANDOM_ITEM(&t->random, floats) : TG_S32;
    const tg_view bias = trial_tensor(t, kind, trial_info(t, type, SHAPE(channels)), SCATTERED);
    if (type == TG_S32)
        trial_fill(t, &bias, (double)-reach, (double)reach);
    return bias;
}

int64_t window_outputs(const tg_window_axis *axis, int64_t input_size)
{
    const int64_t room = input_size + axis->before + axis->after - (int64_t)(axis->size - 1) * axis->dilation - 1;
    return tg_max(room, 0) / axis->stride + 1;
}

static float scale_of(const tg_view *view, int64_t channel)
{
    const tg_quantization *quant = &view->info.quant;
    return is_float(view->info.type) ? 1 : quant->scales ? quant->scales[channel] : quant->scale;
}

/* A tensor's centred values in row-major order. */
static const double *values_of(trial *t, const tg_view *view)
{
    const int64_t count = tg_tensor_elements(&view->info);
    double *values = TG_NEW(&t->region, double, (size_t)count);
    assert_non_null(values);
    for (int64_t i = 0; i < count; i++)
        values[i] = trial_get(t, view, i);
    return values;
}

/* Sums of integers are exact in a double. */
typedef struct products {
    double sum, magnitude;
} products;

static products sum_window(const tg_step *step, const double *input, const double *weights, const int64_t at[4])
{
    const int64_t *shape = step->operands[TG_CONV_INPUT].info.shape,
                  *kernel = step->operands[TG_CONV_WEIGHTS].info.shape;
    const tg_window *window = &step->conv.window;
    const int64_t first_channel = at[3] / (kernel[0] / (shape[3] / kernel[3])) * kernel[3];
    products found = {0};
    weights += at[3] * kernel[1] * kernel[2] * kernel[3];
    for (int64_t row = 0; row < kernel[1]; row++) {
        for (int64_t column = 0; column < kernel[2]; column++, weights += kernel[3]) {
            const int64_t y = at[1] * window->y.stride + row * window->y.dilation - window->y.before;
            const int64_t x = at[2] * window->x.stride + column * window->x.dilation - window->x.before;
            for (int64_t i = 0; i < kernel[3] && y >= 0 && x >= 0 && y < shape[1] && x < shape[2]; i++) {
                const double product =
                    input[((at[0] * shape[1] + y) * shape[2] + x) * shape[3] + first_channel + i] * weights[i];
                found.sum += product;
                found.magnitude += fabs(product);
            }
        }
    }
    return found;
}

static double bounded(const tg_step *step, double value)
{
    value = value < step->bounds.min ? step->bounds.min : value > step->bounds.max ? step->bounds.max : value;
    return step->conv.hard_swish ? value * fmin(fmax(value + 3, 0), 6) / 6 : value;
}

void expect_convolution(trial *t, const tg_step *step)
{
    const tg_view *input = &step->operands[TG_CONV_INPUT], *weights = &step->operands[TG_CONV_WEIGHTS];
    const tg_view *bias = &step->operands[TG_CONV_BIAS], *output = tg_step_output(step);
    const double *inputs = values_of(t, input), *kernels = values_of(t, weights);
    const int64_t *shape = output->info.shape;
    t->float_sums |= is_float(input->info.type);
    for (int64_t i = tg_tensor_elements(&output->info) - 1; i >= 0; i--) {
        const int64_t pixel = i / shape[3], row = pixel / shape[2];
        const int64_t at[4] = {row / shape[1], row % shape[1], pixel % shape[2], i % shape[3]};
        const products found = sum_window(step, inputs, kernels, at);
        const double start = tg_view_is_present(bias) ? trial_get(t, bias, at[3]) : 0;
        const float weight_scale = scale_of(weights, at[3]);
        double value = found.sum + start, tolerance = 0;
        if (is_float(input->info.type)) {
            value = bounded(step, found.sum * weight_scale + start);
            tolerance = 2e-6 * (found.magnitude * weight_scale + fabs(start));
        } else if (output->info.type != TG_S32) {
            value = bounded(step, (float)value * (scale_of(input, 0) * weight_scale / scale_of(output, 0)));
        }
        if (t->buffers[output->buffer].kind == TG_BUFFER_OUTPUT)
            trial_expect(t, output, i, value,
                         step->conv.hard_swish ? 2 * tolerance + 1e-6 * (1 + fabs(value)) : tolerance);
        else
            trial_set(t, output, i, value);
    }
}
