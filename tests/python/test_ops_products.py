"""Convolutions and matrix products, against loops in int64 and float64. Integer results must be exact."""

import numpy as np
import pytest

from support.operands import (
    FLOATS,
    LAYOUTS,
    assert_near,
    assert_same,
    centred,
    channels_last,
    is_float,
    output_for,
    random_integers,
    random_tensor,
    real,
    to_layout,
)
from support.windows import at, count_positions, inside, random_window, same_padding, taps
from tegula import Quantization, TensorInfo, ops

# The types of the input and of the weights.
TYPES = [
    *((dtype, dtype) for dtype in FLOATS),
    (np.float32, np.int8),
    (np.float32, np.float16),
    (np.uint8, np.uint8),
    (np.uint8, np.int8),
    (np.int8, np.int8),
    (np.int16, np.int8),
    (np.uint16, np.uint8),
]
each_type = pytest.mark.parametrize(("dtype", "weight_type"), TYPES)


def random_weights(rng, shape, dtype, axis):
    """Int8 weights are quantized per channel. Some weights are constant, and some arrive with the run."""
    constant = bool(rng.integers(3))
    if dtype != np.int8:
        return random_tensor(rng, shape, dtype, -1, 1, constant=constant)
    quantization = Quantization(rng.uniform(0.004, 0.01, shape[axis]), axis=axis % len(shape))
    return ops.Tensor(random_integers(rng, shape, dtype), quantization, constant=constant)


def random_bias(rng, count, dtype):
    if not rng.integers(4):
        return None
    if is_float(dtype):
        return random_tensor(rng, count, dtype, constant=True)
    bias_type = np.int32 if np.dtype(dtype).itemsize == 1 else np.int64
    return ops.Tensor(rng.integers(-9000, 9000, count).astype(bias_type), constant=bool(rng.integers(3)))


def values_of(tensor, x):
    """What is multiplied: real values beside a float input, and otherwise centred ones."""
    return 0 if tensor is None else real(tensor) if is_float(x.dtype) else centred(tensor)


def check(run, sums, x, weights, bias, activation=(-np.inf, np.inf)):
    """Runs with a suitable output, and holds the result to the formula for these sums."""
    sums = sums + values_of(bias, x)
    if is_float(x.dtype):
        assert_near(run(None), np.clip(sums, *activation))
        return
    scales = np.float32(x.quantization.scale) * np.array(weights.quantization.scale, np.float32)
    output = output_for(sums * scales, x.dtype)
    scale, zero_point = np.float32(output.quantization.scale), output.quantization.zero_point
    steps = np.clip(np.rint(sums.astype(np.float32) * (scales / scale)), *np.rint(np.float32(activation) / scale))
    limits = np.iinfo(x.dtype)
    assert_same(run(output), np.clip(steps + zero_point, limits.min, limits.max).astype(x.dtype))


def mix(pixel, kernel, groups):
    """[N, C] by [O, C / groups]."""
    pixel = pixel.reshape(len(pixel), groups, kernel.shape[1])
    return np.einsum("ngc,goc->ngo", pixel, kernel.reshape(groups, len(kernel) // groups, -1)).reshape(len(pixel), -1)


def convolve(x, weights, groups, **window):
    sizes, kernel = x.shape[1:-1], weights.shape[1:-1]
    positions = count_positions(sizes, kernel, **window)
    sums = np.zeros((len(x), *positions, len(weights)), x.dtype)
    for position, tap, cell in taps(positions, kernel, **window):
        if inside(cell, sizes):
            sums[at(position)] += mix(x[at(cell)], weights[at(tap)], groups)
    return sums


def scatter(x, weights, groups, sizes, **window):
    sums = np.zeros((len(x), *sizes, len(weights)), x.dtype)
    for position, tap, cell in taps(x.shape[1:-1], weights.shape[1:-1], **window):
        if inside(cell, sizes):
            sums[at(cell)] += mix(x[at(position)], weights[at(tap)], groups)
    return sums


def runner(op, x, weights, bias, layout, *more, **parameters):
    def run(output):
        result = op(to_layout(x, layout), to_layout(weights, layout), bias, *more, outputs=output, **parameters)
        assert result.layout == layout
        return channels_last(result)

    return run


def cases(seed, repeats=2):
    """A generator, a number of spatial axes and a layout, for each combination of the last two."""
    rng = np.random.default_rng(seed)
    return [(rng, count, layout) for count in (1, 2, 3) for layout in LAYOUTS] * repeats


@each_type
def test_conv(dtype, weight_type):
    for rng, count, layout in cases(1):
        sizes, kernel, window = random_window(rng, count)
        groups, depth, channels = rng.integers(1, 4, 3)
        x = random_tensor(rng, (2, *sizes, groups * depth), dtype)
        weights = random_weights(rng, (groups * channels, *kernel, depth), weight_type, 0)
        bias, activation = random_bias(rng, groups * channels, dtype), (-1, 6)
        run = runner(ops.conv, x, weights, bias, layout, groups=groups, activation=activation, **window)
        check(run, convolve(values_of(x, x), values_of(weights, x), groups, **window), x, weights, bias, activation)


@each_type
def test_depthwise_conv_with_same_padding(dtype, weight_type):
    for rng, count, layout in cases(2, 1):
        sizes, kernel, window = random_window(rng, count)
        channels, multiplier, rule = rng.integers(1, 20), rng.integers(1, 3), rng.choice(["same_upper", "same_lower"])
        x = random_tensor(rng, (1, *sizes, channels), dtype)
        weights = random_weights(rng, (1, *kernel, channels * multiplier), weight_type, -1)
        bias = random_bias(rng, channels * multiplier, dtype)
        run = runner(ops.depthwise_conv, x, weights, bias, layout, **window | {"padding": 0}, padding_rule=rule)
        reach = (-(-sizes // window["stride"]) - 1) * window["stride"] + (kernel - 1) * window["dilation"] + 1
        window["padding"] = same_padding(reach - sizes, rule)
        sums = convolve(values_of(x, x), values_of(weights, x).swapaxes(0, -1), channels, **window)
        check(run, sums, x, weights, bias)


@each_type
def test_transposed_conv(dtype, weight_type):
    for rng, count, layout in cases(3):
        _, kernel, window = random_window(rng, count)
        sizes, extra = rng.integers(2, 5, count) + window["padding"].reshape(-1, 2).sum(1), rng.integers(0, 3, count)
        groups, depth, channels = rng.integers(1, 4, 3)
        x = random_tensor(rng, (2, *sizes, groups * depth), dtype)
        weights = random_weights(rng, (groups * channels, *kernel, depth), weight_type, 0)
        bias = random_bias(rng, groups * channels, dtype)
        full = (sizes - 1) * window["stride"] + (kernel - 1) * window["dilation"] + 1 + extra
        run = runner(ops.transposed_conv, x, weights, bias, layout, groups=groups, output_padding=extra, **window)
        cropped = full - window["padding"].reshape(-1, 2).sum(1)
        check(run, scatter(values_of(x, x), values_of(weights, x), groups, cropped, **window), x, weights, bias)


@each_type
def test_transposed_conv_to_few_channels(dtype, weight_type):
    """Its phases become the channels of one convolution."""
    for rng, count, layout in cases(13):
        kernel, stride, channels = rng.integers(1, 6, count), rng.integers(2, 4, count), rng.choice([1, 3, 24])
        window = {"stride": stride, "dilation": np.ones(count, int), "padding": rng.integers(0, 3, 2 * count)}
        x = random_tensor(rng, (2, *rng.integers(3, 5, count), 3), dtype)
        weights = random_weights(rng, (channels, *kernel, 3), weight_type, 0)
        bias = random_bias(rng, channels, dtype)
        sizes = (np.array(values_of(x, x).shape[1:-1]) - 1) * stride + kernel - window["padding"].reshape(-1, 2).sum(1)
        run = runner(ops.transposed_conv, x, weights, bias, layout, **window)
        check(run, scatter(values_of(x, x), values_of(weights, x), 1, sizes, **window), x, weights, bias)


def test_an_infinity_stays_within_the_window_of_a_transposed_conv():
    x = np.ones((1, 1, 4, 1), np.float32)
    x[0, 0, 1] = np.inf
    y = ops.transposed_conv(x, ops.constant(np.ones((1, 1, 3, 1), np.float32)), stride=(1, 2))
    assert values_of(y, x).ravel().tolist() == [1, 1, np.inf, np.inf, np.inf, 1, 2, 1, 1]


@pytest.mark.parametrize(("dtype", "weight_type"), [(np.float32, np.float32), (np.int8, np.int8)])
@pytest.mark.parametrize("rule", ["same_upper", "same_lower"])
def test_transposed_conv_with_inputs_first_and_a_given_size(dtype, weight_type, rule):
    for rng, count, layout in cases(4):
        sizes, kernel, window = random_window(rng, count)
        groups, depth, channels = rng.integers(1, 4, 3)
        x = random_tensor(rng, (1, *sizes, groups * depth), dtype)
        weights = random_weights(rng, (groups * depth, *kernel, channels), weight_type, -1)
        wanted = sizes * window["stride"] + rng.integers(0, 2, count)
        window["padding"] = 0
        run = runner(
            ops.transposed_conv,
            x,
            weights,
            None,
            layout,
            ops.constant(wanted),
            groups=groups,
            inputs_first=True,
            padding_rule=rule,
            **window,
        )

        window["padding"] = same_padding(
            (sizes - 1) * window["stride"] + (kernel - 1) * window["dilation"] + 1 - wanted, rule
        )
        kernels = np.concatenate([part.swapaxes(0, -1) for part in np.split(values_of(weights, x), groups)])
        if weights.quantization:
            weights = ops.Tensor(kernels, Quantization(np.tile(weights.quantization.scale, groups), axis=0))
        check(run, scatter(values_of(x, x), kernels, groups, wanted, **window), x, weights, None)


@pytest.mark.parametrize("kernel", [(1, 1, 70000), (3, 2, 20000), (1, 300, 150), (300, 150, 1)])
@pytest.mark.parametrize("groups", [1, 2])
def test_sums_beyond_32_bits_are_exact(kernel, groups):
    rng = np.random.default_rng(5)
    x = rng.integers(250, 256, (1, kernel[0], kernel[1], kernel[2] * groups), np.uint8)
    weights = rng.integers(250, 256, (2, *kernel), np.uint8)
    sums = ops.conv(x, ops.constant(weights), groups=groups, padding=(1, 0, 0, 1), outputs=TensorInfo(np.int64))
    padded = np.pad(x[0].astype(np.int64), ((1, 0), (0, 1), (0, 0)))
    parts = np.split(padded, groups, -1) * (2 // groups)
    expected = [
        [
            [
                np.sum(part[y : y + kernel[0], column : column + kernel[1]] * kernel_values)
                for part, kernel_values in zip(parts, weights, strict=True)
            ]
            for column in range(2)
        ]
        for y in range(2)
    ]
    assert np.max(expected) > 2**31
    assert_same(sums, np.array([expected]))


@pytest.mark.parametrize("bias", [2**31 - 1, -(2**31)])
def test_a_bias_at_the_limit_does_not_wrap(bias):
    x = ops.Tensor(np.full((1, 8), 127, np.int8), Quantization(1))
    weights = ops.constant(np.full((1, 8), 127 * np.sign(bias), np.int8), Quantization(1))
    output = TensorInfo(np.int8, quantization=Quantization(2**25))
    assert ops.fully_connected(x, weights, ops.constant(np.int32([bias])), outputs=output).array == 64 * np.sign(bias)


@pytest.mark.parametrize("scale", [2**25, 2**31 / 63.5, 2**31 / 63.501, 3, 0.25])
def test_biases_at_the_limit_keep_the_formula(scale):
    """The second and third scales put a rounding step within the sums' reach."""
    x = np.int8([[127] * 8, [-128] * 8, [0] * 8])
    weights, biases = np.full((4, 8), 127, np.int8), np.int32([2**31 - 1, -(2**31), 2**31 - 9999, 5])
    sums = x.astype(np.int64) @ weights.T.astype(np.int64) + biases
    expected = np.clip(np.rint(sums.astype(np.float32) * (1 / np.float32(scale)).astype(np.float32)), -128, 127)
    operands = ops.Tensor(x, Quantization(1)), ops.constant(weights, Quantization(1)), ops.constant(biases)
    output = TensorInfo(np.int8, quantization=Quantization(scale))
    assert_same(ops.fully_connected(*operands, outputs=output), expected.astype(np.int8))


def test_a_weight_scale_of_negative_zero_is_zero():
    x = ops.Tensor(np.int8([[127] * 64, [-128] * 64]), Quantization(1))
    weights = ops.constant(np.full((2, 64), 127, np.int8), Quantization([1, -0.0], axis=0))
    output = TensorInfo(np.int8, quantization=Quantization(1e-6, 3))
    assert_same(
        ops.fully_connected(x, weights, ops.constant(np.int32([1, 1])), outputs=output), np.int8([[127, 3], [-128, 3]])
    )


def test_a_large_multiplier_saturates():
    x = ops.Tensor(np.int8([[127] * 64, [-128] * 64, [0] * 64]), Quantization(1))
    weights = ops.constant(np.full((1, 64), 127, np.int8), Quantization(1))
    output = TensorInfo(np.int8, quantization=Quantization(1e-6, 3))
    assert_same(ops.fully_connected(x, weights, outputs=output), np.int8([[127], [-128], [3]]))


@each_type
@pytest.mark.parametrize("shape", [(7,), (3, 33), (2, 3, 5), (0, 4), (3, 0)])
def test_fully_connected(dtype, weight_type, shape):
    rng = np.random.default_rng(6)
    x, weights = random_tensor(rng, shape, dtype), random_weights(rng, (19, shape[-1]), weight_type, 0)
    bias = random_bias(rng, 19, dtype)
    sums = values_of(x, x) @ values_of(weights, x).T
    check(lambda output: ops.fully_connected(x, weights, bias, outputs=output), sums, x, weights, bias)


def test_fully_connected_flattens():
    x, weights = np.arange(24, dtype=np.float32).reshape(2, 3, 4), np.eye(6, dtype=np.float32)[:5]
    assert_same(ops.fully_connected(x, weights, flatten=True), x.reshape(4, 6)[:, :5])


MATMUL_SHAPES = [
    ((5,), (5,)),
    ((5,), (2, 5, 3)),
    ((2, 3, 5), (5,)),
    ((2, 4, 17), (17, 19)),
    ((4, 6), (1, 1, 6, 3)),
    ((2, 1, 3, 4, 9), (5, 1, 9, 18)),
    ((2, 3, 0), (2, 0, 4)),
    ((0, 3, 2), (1, 2, 4)),
]


def transposed(tensor, flag):
    if not flag or tensor.array.ndim < 2:
        return tensor
    quantization = tensor.quantization
    if quantization and quantization.axis is not None:
        quantization = Quantization(*quantization, axis=quantization.axis - 1)
    return ops.Tensor(tensor.array.swapaxes(-1, -2).copy(), quantization, constant=tensor.constant)


@pytest.mark.parametrize(("dtype", "weight_type"), [*TYPES, (np.int16, np.int16)])
@pytest.mark.parametrize(("left", "right"), MATMUL_SHAPES)
def test_matmul(dtype, weight_type, left, right):
    rng = np.random.default_rng([7, *left, np.dtype(dtype).num])
    a = random_tensor(rng, left, dtype)
    b = random_weights(rng, right, weight_type, -1) if len(right) > 1 else random_tensor(rng, right, weight_type)
    bias, flags = random_bias(rng, right[-1], dtype) if len(right) > 1 else None, rng.integers(0, 2, 2) == 1
    factors = transposed(a, flags[0]), transposed(b, flags[1])

    def run(output):
        return ops.matmul(*factors, bias, transpose_a=flags[0], transpose_b=flags[1], outputs=output)

    check(run, np.asarray(values_of(a, a) @ values_of(b, a)), a, b, bias)


@pytest.mark.parametrize(("left", "right"), MATMUL_SHAPES)
@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.int32, np.int64])
def test_matmul_of_plain_integers(left, right, dtype):
    rng = np.random.default_rng(8)
    a, b = random_integers(rng, left, dtype), random_integers(rng, right, dtype)
    sum_type = np.promote_types(dtype, np.int32)
    assert_same(ops.matmul(a, b), a.astype(sum_type) @ b.astype(sum_type))


def test_integer_gemm_and_its_output_stage_equal_one_product():
    rng = np.random.default_rng(9)
    a, b = random_tensor(rng, (5, 40), np.uint8), random_tensor(rng, (40, 7), np.int8)
    scale = np.float32(a.quantization.scale) * np.float32(b.quantization.scale)
    sums = ops.gemm(a, b, outputs=TensorInfo(np.int32, quantization=Quantization(scale)))
    assert_same(sums, (centred(a) @ centred(b)).astype(np.int32))
    output = output_for(real(sums), np.uint8)
    assert_same(ops.requantize(sums, outputs=output), ops.gemm(a, b, outputs=output).array)


@pytest.mark.parametrize("shape", [None, (), (4,), (3, 1), (1, 4), (3, 4)])
@pytest.mark.parametrize(("alpha", "beta"), [(1, 1), (0.5, -2)])
def test_gemm(shape, alpha, beta):
    rng = np.random.default_rng(10)
    a, b = random_tensor(rng, (6, 3), np.float32), random_tensor(rng, (6, 4), np.float32, constant=True)
    c = None if shape is None else random_tensor(rng, shape, np.float32)
    expected = np.maximum(alpha * real(a).T @ real(b) + beta * values_of(c, a), 0)
    assert_near(ops.gemm(a, b, c, alpha=alpha, beta=beta, transpose_a=True, activation=(0, np.inf)), expected)


@pytest.mark.parametrize("shape", [(0, 4, 4, 2), (1, 0, 4, 2), (1, 4, 4, 0)])
def test_conv_of_an_empty_input_is_its_bias(shape):
    bias = np.float32([1, 2, 3])
    result = ops.conv(np.zeros(shape, np.float32), np.ones((3, 2, 2, shape[3]), np.float32), bias, padding=1)
    assert_same(result, np.broadcast_to(bias, (shape[0], shape[1] + 1, 5, 3)))
