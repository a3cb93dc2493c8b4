"""Random operands for single operators, and comparisons of their results with float64."""

import numpy as np
from ml_dtypes import bfloat16

from tegula import Quantization, TensorInfo, ops

FLOATS = [np.float32, np.float16, bfloat16]
QUANTIZED = [np.uint8, np.int8, np.int16, np.uint16]
INTEGERS = [np.uint8, np.int8, np.uint16, np.int16, np.uint32, np.int32, np.int64]
LAYOUTS = ["NHWC", "NCHW"]

_PRECISION = {np.dtype(np.float32): 2e-5, np.dtype(np.float16): 2**-10, np.dtype(bfloat16): 2**-7}


def is_float(dtype):
    return np.dtype(dtype) in _PRECISION


def spanning(low, high, dtype):
    """A quantization whose range covers two real values and zero; None for a float type."""
    if is_float(dtype):
        return None
    limits, low, high = np.iinfo(dtype), min(low, 0), max(high, 1e-3)
    scale = (high - low) / (limits.max - limits.min - 1)
    return Quantization(scale, limits.min + int(np.ceil(-low / scale)))


def tensor_of(values, dtype, layout="NHWC", constant=False):
    """Real values as a float or quantized tensor."""
    values = np.asarray(values, np.float64)
    quantization = spanning(values.min(initial=0), values.max(initial=0), dtype)
    array = quantization.quantize(values, dtype) if quantization else values.astype(dtype)
    return ops.Tensor(array, quantization, layout, constant)


def random_tensor(rng, shape, dtype, low=-3, high=4, **keywords):
    return tensor_of(rng.uniform(low, high, shape), dtype, **keywords)


def random_integers(rng, shape, dtype):
    """Values from the whole range of a type."""
    limits = np.iinfo(dtype)
    return rng.integers(limits.min, limits.max, shape, dtype, endpoint=True)


def along(values, axis, rank):
    """One value, or a list along an axis, shaped to broadcast."""
    return np.reshape(values, [-1 if i == axis else 1 for i in range(rank)])


def centred(tensor):
    """The stored values less their zero points, in int64."""
    array, quantization = tensor.array.astype(np.int64), tensor.quantization
    return array - along(quantization.zero_point, quantization.axis, array.ndim) if quantization else array


def real(tensor):
    """The real values, in float64."""
    if not tensor.quantization:
        return tensor.array.astype(np.float64)
    return centred(tensor) * along(tensor.quantization.scale, tensor.quantization.axis, tensor.array.ndim)


def to_layout(tensor, layout):
    """A channels-last tensor, in `layout`."""
    quantization = tensor.quantization
    if layout == "NHWC":
        return tensor
    if quantization and quantization.axis == tensor.array.ndim - 1:
        quantization = Quantization(*quantization, axis=1)
    return ops.Tensor(np.moveaxis(tensor.array, -1, 1).copy(), quantization, layout, tensor.constant)


def channels_last(tensor):
    array = np.moveaxis(tensor.array, 1, -1) if tensor.layout == "NCHW" else tensor.array
    return ops.Tensor(array, tensor.quantization)


def output_for(expected, dtype):
    """An output of a float type, or one that is quantized to hold these real values."""
    finite = expected[np.isfinite(expected)]
    return TensorInfo(dtype, quantization=spanning(finite.min(initial=0), finite.max(initial=0), dtype))


def assert_same(actual, expected):
    np.testing.assert_array_equal(np.asarray(actual), expected, strict=True)


def assert_near(actual, expected):
    """Within one step if quantized, and otherwise within the type's precision of the largest magnitude."""
    assert actual.shape == np.shape(expected)
    if actual.quantization:
        limits, (scale, zero_point) = np.iinfo(actual.dtype), actual.quantization
        exact = np.clip(np.where(np.isnan(expected), 0, expected) / scale + zero_point, limits.min, limits.max)
        np.testing.assert_allclose(actual.array, exact, rtol=0, atol=0.51 if limits.bits == 8 else 1)
    else:
        peak = np.abs(expected[np.isfinite(expected)]).max(initial=0)
        np.testing.assert_allclose(real(actual), expected, rtol=0, atol=_PRECISION[actual.dtype] * peak + 1e-7)


# One of each kind and size, for the operators that take any type.
KINDS = ["float32", "float16", "bool", "int64", "complex64", "qasymm8", "qasymm8_signed", "qsymm16"]
_QUANTIZED_KINDS = {"qasymm8": (np.uint8, 9), "qasymm8_signed": (np.int8, -7), "qsymm16": (np.int16, 0)}


def random_of_kind(rng, shape, kind):
    if kind in _QUANTIZED_KINDS:
        dtype, zero_point = _QUANTIZED_KINDS[kind]
        return ops.Tensor(random_integers(rng, shape, dtype), Quantization(0.5, zero_point))
    values = rng.integers(0, 2, shape) if kind == "bool" else rng.integers(-1000, 1000, shape)
    return ops.Tensor(np.asarray(values * (1 + 2j) if kind == "complex64" else values).astype(kind))


def stored_zero(tensor):
    return tensor.dtype.type(tensor.quantization.zero_point if tensor.quantization else 0)


def assert_moved(actual, expected, source):
    """These very elements, with the quantization of the tensor that they come from."""
    assert_same(actual, expected)
    assert actual.quantization == source.quantization
