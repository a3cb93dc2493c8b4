"""Activations, unary and binary operators and conversions, against NumPy in float64 and in the integer types."""

import math

import numpy as np
import pytest

from support.operands import (
    FLOATS,
    INTEGERS,
    QUANTIZED,
    assert_near,
    assert_same,
    output_for,
    random_integers,
    random_tensor,
    real,
)
from tegula import Quantization, TensorInfo, ops

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

erf = np.vectorize(math.erf)
UNARY = {
    "abs": np.abs,
    "negate": np.negative,
    "sign": np.sign,
    "square": np.square,
    "floor": np.floor,
    "ceil": np.ceil,
    "round": np.rint,
    "reciprocal": np.reciprocal,
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "erf": erf,
    "softplus": lambda x: np.logaddexp(x, 0),
    "softsign": lambda x: x / (1 + abs(x)),
    **{name: getattr(np, name) for name in ("sqrt", "exp", "log", "sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{f"a{name}": getattr(np, f"arc{name}") for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
}
ACTIVATIONS = [
    ("relu", {}, lambda x: np.maximum(x, 0)),
    ("clip", {"min": -1, "max": 2.5}, lambda x: np.clip(x, -1, 2.5)),
    ("clip", {"min": 2, "max": 1}, np.ones_like),
    ("leaky_relu", {}, lambda x: np.where(x < 0, 0.01 * x, x)),
    ("thresholded_relu", {"alpha": 0.5}, lambda x: x * (x > 0.5)),
    ("elu", {"alpha": 1.5, "gamma": 2}, lambda x: 2 * np.where(x < 0, 1.5 * np.expm1(x), x)),
    ("celu", {"alpha": 2}, lambda x: np.where(x < 0, 2 * np.expm1(x / 2), x)),
    ("gelu", {}, lambda x: x * (1 + erf(x / 2**0.5)) / 2),
    ("gelu", {"approximate": True}, lambda x: x * (1 + np.tanh((2 / np.pi) ** 0.5 * (x + 0.044715 * x**3))) / 2),
    ("logistic", {}, lambda x: 1 / (1 + np.exp(-x))),
    ("swish", {"alpha": 2}, lambda x: x / (1 + np.exp(-2 * x))),
    ("hard_swish", {}, lambda x: x * np.clip(x / 6 + 0.5, 0, 1)),
    ("mish", {}, lambda x: x * np.tanh(np.logaddexp(x, 0))),
    ("linear", {"alpha": -2, "beta": 1}, lambda x: 1 - 2 * x),
    ("hard_sigmoid", {}, lambda x: np.clip(0.2 * x + 0.5, 0, 1)),
    ("shrink", {"threshold": 1.5, "bias": 1}, lambda x: (x - np.sign(x)) * (abs(x) > 1.5)),
    *((name, {}, UNARY[name]) for name in ("abs", "square", "exp", "tanh", "sqrt", "asinh", "softplus")),
]
ARITHMETIC = {
    "add": np.add,
    "subtract": np.subtract,
    "multiply": np.multiply,
    "minimum": np.minimum,
    "maximum": np.maximum,
    "squared_difference": lambda a, b: (a - b) * (a - b),
}
COMPARISONS = ["equal", "not_equal", "less", "less_equal", "greater", "greater_equal"]


@pytest.mark.parametrize("name", UNARY)
def test_unary_functions_are_accurate_at_every_magnitude(name):
    magnitudes = [*np.geomspace(1e-18, 1e18, 700), *np.linspace(0, 4, 257), 1 - 2**-24, 1 + 2**-23, 89, 3e38, np.inf]
    x = np.float32([*magnitudes, *np.negative(magnitudes), np.nan])
    expected = UNARY[name](x.astype(np.float64)).astype(np.float32)
    np.testing.assert_allclose(ops.OPERATORS[name](x).array, expected, rtol=1e-6, atol=2e-38)


@pytest.mark.parametrize("dtype", FLOATS + QUANTIZED)
@pytest.mark.parametrize(("name", "parameters", "function"), ACTIVATIONS)
def test_activations(dtype, name, parameters, function):
    x = random_tensor(np.random.default_rng(1), (3, 101), dtype)
    expected = function(real(x))
    assert_near(ops.OPERATORS[name](x, outputs=output_for(expected, dtype), **parameters), expected)


@pytest.mark.parametrize(("name", "parameters", "_"), ACTIVATIONS)
def test_nan_passes_through(name, parameters, _):
    assert np.isnan(ops.OPERATORS[name](np.float32([np.nan]), **parameters).array)


def test_nan_and_infinity_are_recognised():
    x = np.float16([np.nan, np.inf, -np.inf, 1])
    assert_same(ops.is_nan(x), np.isnan(x))
    assert_same(ops.is_inf(x), np.isinf(x))
    assert_same(ops.is_inf(x, ignore_negative=True), np.isposinf(x))
    assert_same(ops.is_inf(x, ignore_positive=True), np.isneginf(x))


@pytest.mark.parametrize("dtype", [np.float32, np.int8, np.int64])
@pytest.mark.parametrize("wrap", [np.asarray, ops.constant])
def test_clip_takes_bounds_as_inputs(dtype, wrap):
    x = np.arange(-5, 6).astype(dtype)
    assert_same(ops.clip(x, wrap(dtype(-2)), wrap(dtype(3))), np.clip(x, -2, 3))
    assert_same(ops.clip(x, None, wrap(dtype(3)), min=-1), np.clip(x, -1, 3))
    assert_same(ops.relu(x), np.maximum(x, 0))


@pytest.mark.parametrize("dtype", FLOATS + QUANTIZED)
@pytest.mark.parametrize("name", [*ARITHMETIC, "divide", "power", "prelu"])
def test_arithmetic_on_real_values(dtype, name):
    functions = ARITHMETIC | {"divide": np.divide, "power": np.power, "prelu": lambda a, b: np.where(a < 0, a * b, a)}
    rng, parameters = np.random.default_rng(2), {} if name == "prelu" else {"activation": (-2, 5)}
    for left, right in [((3, 1, 37), (4, 1)), ((), (2, 5)), ((2, 0), (1,))]:
        a, b = random_tensor(rng, left, dtype, 0.5 if name == "power" else -3), random_tensor(rng, right, dtype, 0.5, 2)
        expected = np.clip(functions[name](real(a), real(b)), *parameters.get("activation", (-np.inf, np.inf)))
        assert_near(ops.OPERATORS[name](a, b, outputs=output_for(expected * 1.2, dtype), **parameters), expected)


@pytest.mark.parametrize("exponent", [-1, 1, 2, 3, 0.5, 4])
def test_constant_powers(exponent):
    x = random_tensor(np.random.default_rng(3), 50, np.float32, 0.1)
    assert_near(ops.power(x, ops.constant(np.float32(exponent))), real(x) ** exponent)


def test_powers_of_mixed_types():
    assert_same(ops.power(np.int64([3, -2]), np.int32([39, 3])), np.int64([3**39, -8]))
    assert_same(ops.power(np.int32([2, 9]), np.float32([5, 0.5])), np.int32([32, 3]))
    assert_same(ops.power(np.float32([2, 3]), np.int64([-1, 4])), np.float32([0.5, 81]))


@pytest.mark.parametrize("dtype", INTEGERS)
def test_plain_integers_wrap(dtype):
    rng = np.random.default_rng(4)
    a, b = random_integers(rng, (3, 70), dtype), random_integers(rng, 70, dtype)
    a[0, 0], counts = np.iinfo(dtype).min, rng.integers(0, 70, 70).astype(dtype)
    others = {
        name: getattr(np, name) for name in ("bitwise_and", "bitwise_or", "bitwise_xor", "floor_divide", *COMPARISONS)
    }
    for name, function in (ARITHMETIC | others | {"modulo": np.mod, "remainder": np.fmod}).items():
        assert_same(ops.OPERATORS[name](a, b), function(a, b))
    assert_same(ops.divide(a, counts), (a - np.fmod(a, counts)) // counts)
    assert_same(ops.shift_left(a, counts), a << counts)
    assert_same(ops.shift_right(a, counts), a >> counts)
    assert_same(ops.bitwise_not(a), ~a)
    for name in ("abs", "negate", "sign", "square"):
        assert_same(ops.OPERATORS[name](a), UNARY[name](a))


@pytest.mark.parametrize("dtype", [np.uint8, np.int8, np.uint16, np.int16, np.int32])
@pytest.mark.parametrize("name", ["add", "subtract", "multiply"])
def test_plain_integers_saturate_on_request(dtype, name):
    a, b = random_integers(np.random.default_rng(5), (2, 99), dtype)
    expected = np.clip(ARITHMETIC[name](a.astype(np.int64), b), np.iinfo(dtype).min, np.iinfo(dtype).max)
    assert_same(ops.OPERATORS[name](a, b, saturate=True), expected.astype(dtype))


def test_float_division_rules():
    a, b = np.float32([7, -7, 7, -7.5]), np.float32([2, 2, -2, -2])
    assert_same(ops.floor_divide(a, b), a // b)
    assert_same(ops.modulo(a, b), a % b)
    assert_same(ops.remainder(a, b), np.fmod(a, b))


@pytest.mark.parametrize("name", COMPARISONS)
def test_comparisons(name):
    a = ops.Tensor(np.arange(20, dtype=np.uint8), Quantization(0.5, 9))
    b = ops.Tensor(np.int8([[-4], [2]]), Quantization(0.25, -2))
    assert_same(ops.OPERATORS[name](a, b), getattr(np, name)(real(a), real(b)))
    for x in (np.float32([np.nan, 0, 1]), np.array([False, True])):
        assert_same(ops.OPERATORS[name](x, x[:, None]), getattr(np, name)(x, x[:, None]))


def test_logic():
    a, b = np.array([False, True]), np.array([[False], [True]])
    for name in ("logical_and", "logical_or", "logical_xor"):
        assert_same(ops.OPERATORS[name](a, b), getattr(np, name)(a, b))
    assert_same(ops.logical_not(a), ~a)


ALL_TYPES = [*FLOATS, np.float64, *INTEGERS, np.uint64, np.bool_, np.complex64]


@pytest.mark.parametrize("dtype", ALL_TYPES)
def test_select(dtype):
    rng = np.random.default_rng(6)
    condition, a, b = (
        rng.random((3, 1, 1)) < 0.5,
        rng.integers(-99, 99, (4, 1)).astype(dtype),
        np.arange(5).astype(dtype),
    )
    assert_same(ops.select(condition, a, b), np.where(condition, a, b))


def test_select_requantizes():
    rng = np.random.default_rng(7)
    condition, a, b = rng.random(40) < 0.5, random_tensor(rng, 40, np.uint8), random_tensor(rng, 40, np.uint8, -1, 1)
    assert_near(ops.select(condition, a, b), np.where(condition, real(a), real(b)))


@pytest.mark.parametrize("source", ALL_TYPES)
def test_cast(source):
    x = np.array([0, 1, 2.75, 100]).astype(source)
    for target in ALL_TYPES:
        assert_same(ops.cast(x, outputs=TensorInfo(target)), x.astype(target))


@pytest.mark.parametrize("source", [*INTEGERS, np.uint64])
def test_casts_between_integers_wrap_or_saturate(source):
    x = random_integers(np.random.default_rng(8), 50, source)
    for target in [*INTEGERS, np.uint64]:
        limits, output = np.iinfo(target), TensorInfo(target)
        assert_same(ops.cast(x, outputs=output), x.astype(target))
        saturated = [min(max(value, limits.min), limits.max) for value in x.tolist()]
        assert_same(ops.cast(x, saturate=True, outputs=output), np.array(saturated, target))


@pytest.mark.parametrize("source", [np.float32, np.float64])
@pytest.mark.parametrize("target", [*INTEGERS, np.uint64])
def test_casts_from_floats_truncate_and_saturate(source, target):
    limits = np.iinfo(target)
    expected = np.array([0, limits.max, limits.min, 1, max(-1, limits.min)], target)
    assert_same(ops.cast(source([np.nan, 1e30, -np.inf, 1.9, -1.9]), outputs=TensorInfo(target)), expected)


@pytest.mark.parametrize("dtype", QUANTIZED)
@pytest.mark.parametrize("quantization", [Quantization(0.25, 3), Quantization([0.25, 0.1, 2], [3, 0, 7], axis=0)])
def test_quantize_dequantize_and_requantize(dtype, quantization):
    x = np.float32([np.r_[np.arange(-40, 40) / 8, 1e9, -1e9]] * 3)
    stored = ops.quantize(x, outputs=TensorInfo(dtype, x.shape, quantization))
    assert_same(stored, quantization.quantize(x, dtype))
    assert_same(ops.dequantize(stored), stored.real())
    for target in QUANTIZED:
        assert_near(
            ops.requantize(stored, outputs=TensorInfo(target, quantization=Quantization(0.3, 11))), real(stored)
        )


@pytest.mark.parametrize(("shape", "block"), [((), 0), ((7,), 0), ((2, 3, 4), 3)])
def test_scales_and_zero_points_as_inputs(shape, block):
    rng = np.random.default_rng(9)
    x = rng.uniform(-20, 20, (2, 7, 4)).astype(np.float32)
    factors = rng.uniform(0.1, 0.5, shape).astype(np.float32), rng.integers(-9, 9, shape, np.int8)
    scale, zero_point = (f.repeat(block, 1)[:, :7] if block else f.reshape(-1, 1) for f in factors)
    stored = ops.quantize(x, *factors, axis=1, block=block)
    assert_same(stored, np.clip(np.rint(x / scale) + zero_point, -128, 127).astype(np.int8))
    assert_same(
        ops.dequantize(stored, *factors, axis=1, block=block), (stored.array.astype(np.float32) - zero_point) * scale
    )
