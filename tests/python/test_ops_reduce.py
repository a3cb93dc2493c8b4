"""Reductions, rankings, running sums and normalizations, against NumPy in float64 and int64."""

import numpy as np
import pytest

from support.operands import (
    FLOATS,
    INTEGERS,
    LAYOUTS,
    QUANTIZED,
    assert_near,
    assert_same,
    channels_last,
    output_for,
    random_integers,
    random_tensor,
    real,
    to_layout,
)
from tegula import Quantization, TensorInfo, ops

AXES = [(0,), (-1,), (1, 2), (0, 2), (3, 1, 1), (0, 1, 2, 3)]
SHAPE = (2, 3, 5, 18)
REDUCTIONS = {
    "sum": np.sum,
    "sum_of_squares": lambda x, **how: np.sum(x * x, **how),
    "mean": np.mean,
    "product": np.prod,
    "reduce_min": np.min,
    "reduce_max": np.max,
    "reduce_l1": lambda x, **how: np.sum(np.abs(x), **how),
    "reduce_l2": lambda x, **how: np.sqrt(np.sum(x * x, **how)),
}
each_real_type = pytest.mark.parametrize("dtype", FLOATS + QUANTIZED)


@each_real_type
@pytest.mark.parametrize("name", REDUCTIONS)
def test_reductions(dtype, name):
    rng = np.random.default_rng(1)
    x = random_tensor(rng, SHAPE, dtype, *((0.9, 1.1) if name == "product" else (-3, 4)))
    for axes in AXES:
        keep = bool(rng.integers(2))
        expected = np.asarray(REDUCTIONS[name](real(x), axis=tuple(set(axes)), keepdims=keep))
        assert_near(ops.OPERATORS[name](x, axes=axes, keep_dims=keep, outputs=output_for(expected, dtype)), expected)


@pytest.mark.parametrize("dtype", INTEGERS)
@pytest.mark.parametrize("name", ["sum", "sum_of_squares", "product", "reduce_min", "reduce_max", "reduce_l1"])
def test_reductions_of_integers_wrap(dtype, name):
    x = random_integers(np.random.default_rng(2), SHAPE, dtype) | 1
    for axes in AXES[:4]:
        assert_same(
            ops.OPERATORS[name](x, ops.constant(axes)), REDUCTIONS[name](x.astype(np.int64), axis=axes).astype(dtype)
        )


@pytest.mark.parametrize("name", ["sum", "mean", "reduce_l2"])
@pytest.mark.parametrize("columns", [1, 3, 20])
@pytest.mark.parametrize("length", [1031, 160_000, 200_003, 8 * 20_011])
def test_a_long_sum_does_not_drift_whatever_divides_its_length(name, columns, length):
    x = np.full((2, length, columns), 0.7, np.float32) * np.arange(1, 1 + 2 * columns, dtype="f").reshape(2, 1, -1)
    x[:, -1] *= 1000
    assert_near(ops.OPERATORS[name](x, axes=1), REDUCTIONS[name](x.astype(float), axis=1))


def test_the_mean_of_integers_truncates():
    assert_same(ops.mean(np.int32([[-7, 0], [2**31 - 1, 2**31 - 2]]), axes=1), np.int32([-3, 2**31 - 2]))


def test_any_and_all():
    x = np.random.default_rng(3).random(SHAPE) < 0.5
    for axes in AXES[:4]:
        assert_same(ops.any(x, axes=axes), x.any(axes))
        assert_same(ops.all(x, axes=axes), x.all(axes))


def test_log_sum_exp_does_not_overflow():
    x = np.float32([[1000, 1000], [-1000, -1001], [-np.inf, -np.inf], [np.inf, 0]])
    assert_near(ops.log_sum_exp(x, axes=1), np.logaddexp.reduce(x.astype(float), 1))


def test_no_axes():
    x = np.float32([[1, -2], [3, 4]])
    assert_same(ops.sum(x), np.float32(6))
    assert_same(ops.sum_of_squares(x, empty_means_none=True), x * x)
    assert_same(ops.sum(np.float32(5)), np.float32(5))


@pytest.mark.parametrize(
    ("name", "identity"),
    [
        ("sum", np.float32(0)),
        ("mean", np.float32("nan")),
        ("product", np.int32(1)),
        ("reduce_max", np.float16("-inf")),
        ("reduce_min", np.int64(2**63 - 1)),
        ("reduce_max", np.False_),
        ("all", np.True_),
        ("any", np.False_),
    ],
)
def test_reducing_nothing(name, identity):
    assert_same(ops.OPERATORS[name](np.zeros((2, 0), identity.dtype), axes=1), np.full(2, identity))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.bool_, *INTEGERS])
@pytest.mark.parametrize("axis", [0, 2, -1])
def test_arg_min_and_arg_max(dtype, axis):
    x = np.random.default_rng(4).integers(0, 4, SHAPE).astype(dtype)
    assert_same(ops.arg_min(x, ops.constant(axis)), x.argmin(axis))
    last = x.shape[axis] - 1 - np.flip(x, axis).argmax(axis, keepdims=True)
    assert_same(
        ops.arg_max(x, axis=axis, last=True, keep_dims=True, outputs=TensorInfo(np.int32)), last.astype(np.int32)
    )


@pytest.mark.parametrize("dtype", [np.float32, np.float16, *INTEGERS])
@pytest.mark.parametrize(("axis", "k"), [(-1, 5), (-1, 18), (1, 1), (2, 0)])
@pytest.mark.parametrize("smallest", [False, True])
def test_top_k(dtype, axis, k, smallest):
    x = np.random.default_rng(5).integers(-4, 5, SHAPE).astype(dtype)
    order = np.argsort(x.astype(float) * (1 if smallest else -1), axis, kind="stable").take(np.arange(k), axis)
    values, indices = ops.top_k(x, k=k, axis=axis, smallest=smallest, outputs=2)
    assert_same(indices, order)
    assert_same(values, np.take_along_axis(x, order, axis))


@pytest.mark.parametrize("dtype", [np.float32, np.int32, np.int64])
@pytest.mark.parametrize("smallest", [False, True])
def test_top_k_of_a_long_row(dtype, smallest):
    x = np.random.default_rng(7).integers(-300, 300, 1001).astype(dtype)
    order = np.argsort(x if smallest else -x, kind="stable")[:5]
    assert_same(ops.top_k(x, k=5, smallest=smallest, outputs=2)[1], order)


def test_top_k_puts_nan_first_and_keeps_quantization():
    assert_same(ops.top_k(np.float32([-0.0, np.inf, np.nan, 0]), k=4, outputs=2)[1], np.int64([2, 1, 0, 3]))
    assert ops.top_k(ops.Tensor(np.uint8([1, 9]), Quantization(0.5, 3))).real() == 3


def test_in_top_k():
    scores = np.float32([[1, 3, 2, 2]] * 6 + [[np.nan, 0, 0, 0]])
    assert_same(ops.in_top_k(scores, np.int32([0, 1, 2, 3, 4, -1, 0]), k=2), np.array([0, 1, 1, 1, 0, 0, 0], bool))


@pytest.mark.parametrize("axis", [0, 2, -1])
@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("reverse", [False, True])
def test_cumulative_sum(axis, exclusive, reverse):
    def expected(x):
        flip = axis if reverse else ()
        return np.flip(np.flip(x, flip).cumsum(axis), flip) - x * exclusive

    rng, how = np.random.default_rng(6), {"axis": axis, "exclusive": exclusive, "reverse": reverse}
    for dtype in [np.float32, np.float16, np.uint8]:
        x = random_tensor(rng, SHAPE, dtype)
        assert_near(ops.cumulative_sum(x, outputs=output_for(expected(real(x)), dtype), **how), expected(real(x)))
    for dtype in INTEGERS:
        x = random_integers(rng, SHAPE, dtype)
        assert_same(ops.cumulative_sum(x, **how), expected(x.astype(np.int64)).astype(dtype))


def standardized(x, axes, epsilon):
    return (x - x.mean(axes, keepdims=True)) / np.sqrt(x.var(axes, keepdims=True) + epsilon)


def check(op, expected, x, *more, layout="NHWC", **parameters):
    result = op(to_layout(x, layout), *more, outputs=output_for(expected, x.dtype), **parameters)
    assert_near(channels_last(result), expected)


@each_real_type
@pytest.mark.parametrize(("axis", "flatten"), [(-1, False), (0, False), (2, False), (1, True)])
def test_softmax(dtype, axis, flatten):
    x = random_tensor(np.random.default_rng(7), SHAPE, dtype)
    exponentials = np.exp(0.7 * real(x))
    expected = exponentials / exponentials.sum((1, 2, 3) if flatten else axis, keepdims=True)
    check(ops.softmax, expected, x, axis=axis, flatten=flatten, beta=0.7)
    check(ops.log_softmax, np.log(expected), x, axis=axis, flatten=flatten, beta=0.7)


@pytest.mark.parametrize(
    ("name", "dtype", "quantization"),
    [
        ("softmax", np.uint8, (2**-8, 0)),
        ("softmax", np.int8, (2**-8, -128)),
        ("softmax", np.int16, (2**-15, 0)),
        ("log_softmax", np.int8, (2**-4, 127)),
        ("l2_norm", np.uint8, (2**-7, 128)),
        ("logistic", np.int8, (2**-8, -128)),
        ("tanh", np.int8, (2**-7, 0)),
    ],
)
def test_customary_output_quantization(name, dtype, quantization):
    (output,) = ops.OPERATORS[name].validate(TensorInfo(dtype, (4,), Quantization(0.3, 5)))
    assert output.quantization == Quantization(*quantization)


@each_real_type
@pytest.mark.parametrize("layout", LAYOUTS)
def test_normalizations_by_channel(dtype, layout):
    rng = np.random.default_rng(8)
    x = random_tensor(rng, SHAPE, dtype)
    mean, variance, scale, shift = rng.uniform(0.5, 2, (4, 18)).astype(np.float32)
    normal = (real(x) - mean) / np.sqrt(variance.astype(float) + 0.1)
    check(
        ops.batch_norm,
        np.maximum(normal * scale + shift, 0),
        x,
        mean,
        variance,
        scale,
        shift,
        layout=layout,
        epsilon=0.1,
        activation=(0, np.inf),
    )
    check(ops.batch_norm, normal, x, mean, variance, layout=layout, epsilon=0.1)
    check(ops.planar_yuv_norm, (real(x) - mean) / variance, x, mean, variance, layout=layout)

    normal = standardized(real(x), (1, 2), 1e-5)
    check(ops.instance_norm, normal * scale + shift, x, scale, shift, layout=layout)
    check(ops.instance_norm, normal * 2 - 1, x, layout=layout, gamma=2, beta=-1)
    normal = standardized(real(x).reshape(2, 15, 3, 6), (1, 3), 1e-5).reshape(SHAPE)
    check(ops.group_norm, normal * scale + shift[:3].repeat(6), x, scale, shift[:3], layout=layout, groups=3)


@each_real_type
@pytest.mark.parametrize(("axis", "affine"), [(3, (18,)), (2, (5, 1)), (2, (5, 18)), (3, (3, 1, 18))])
def test_normalizations_by_row(dtype, axis, affine):
    rng = np.random.default_rng(9)
    x, axes = random_tensor(rng, SHAPE, dtype), tuple(range(axis, 4))
    values, (scale, shift) = real(x), rng.uniform(0.5, 2, (2, *affine)).astype(np.float32)
    check(ops.layer_norm, standardized(values, axes, 0.1) * scale + shift, x, scale, shift, axis=axis, epsilon=0.1)
    check(ops.rms_norm, values / np.sqrt((values**2).mean(axes, keepdims=True) + 1e-5) * scale, x, scale, axis=axis)
    check(ops.mean_stddev_norm, standardized(values, (0, axis), 1e-8), x, axes=(0, axis))
    check(ops.l2_norm, values / np.linalg.norm(values, axis=axis, keepdims=True), x, axis=axis)

    _, mean, inverse = ops.layer_norm(x, axis=axis, outputs=3)
    assert_near(mean, values.mean(axes, keepdims=True))
    assert_near(inverse, 1 / np.sqrt(values.var(axes, keepdims=True) + 1e-5))


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8])
@pytest.mark.parametrize(
    ("axis", "size", "square", "beta"), [(3, 5, False, 0.75), (3, 16, False, 0.5), (1, 3, True, 0.3), (0, 9, False, 1)]
)
def test_local_response_norm(dtype, axis, size, square, beta):
    x = random_tensor(np.random.default_rng(10), SHAPE, dtype)
    sums = real(x) ** 2
    for along in range(axis, axis + 1 + square):
        cells = np.arange(SHAPE[along])
        window = (cells >= cells[:, None] - (size - 1) // 2) & (cells <= cells[:, None] + size // 2)
        sums = np.moveaxis(np.tensordot(window, sums, (1, along)), 0, along)
    expected = real(x) / (2 + 0.3 * sums) ** beta
    check(ops.local_response_norm, expected, x, axis=axis, size=size, square=square, bias=2, alpha=0.3, beta=beta)
