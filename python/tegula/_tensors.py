"""Descriptions of tensors, and their form in the extension module."""

from __future__ import annotations

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from . import _native
from ._error import Error

Array = NDArray[Any]
Layout = Literal["NHWC", "NCHW"]
NativeInfo = tuple[int, int, Any, float, int, bytes | None, bytes | None, int]

MAX_RANK = 8
LAYOUTS: tuple[Layout, ...] = ("NHWC", "NCHW")
EMPTY: NativeInfo = (0, 0, (), 0.0, 0, None, None, 0)


@dataclass(frozen=True, init=False)
class Quantization:
    """Real value = scale * (stored value - zero point). With an `axis`, both are tuples along it.

    It unpacks as `scale, zero_point`.
    """

    scale: Any
    zero_point: Any
    axis: int | None

    def __init__(self, scale: ArrayLike, zero_point: ArrayLike = 0, axis: int | None = None) -> None:
        scales, zero_points = np.asarray(scale, np.float32), np.asarray(zero_point)
        if np.any(zero_points != zero_points.astype(np.int32)):
            raise Error(f"zero point {zero_point!r} is not a 32-bit integer")
        if zero_points.size not in (1, scales.size):
            raise Error(f"there are {zero_points.size} zero points for {scales.size} scales")
        if axis is None and scales.size != 1:
            raise Error(f"{scales.size} scales need an axis")
        zero_points = np.broadcast_to(zero_points.astype(np.int32).ravel(), scales.size)
        for name, values in (("scale", scales.ravel()), ("zero_point", zero_points)):
            object.__setattr__(self, name, values.item() if axis is None else tuple(values.tolist()))
        object.__setattr__(self, "axis", axis)

    def __iter__(self) -> Iterator[Any]:
        return iter((self.scale, self.zero_point))

    def quantize(self, real: ArrayLike, dtype: DTypeLike) -> Array:
        """The nearest stored values, saturated to `dtype`."""
        values = np.asarray(real, np.float32)
        scale, zero_point = self._along(values.ndim)
        limits = np.iinfo(np.dtype(dtype).name)
        stored: Array = np.clip(np.rint(values / scale) + zero_point, limits.min, limits.max)
        return stored.astype(dtype)

    def dequantize(self, stored: ArrayLike) -> Array:
        """The real values, in float32."""
        values = np.asarray(stored, np.int64)
        scale, zero_point = self._along(values.ndim)
        real: Array = (values - zero_point).astype(np.float32) * scale
        return real

    def _along(self, rank: int) -> tuple[Array, Array]:
        shape = [-1 if axis == self.axis or axis - rank == self.axis else 1 for axis in range(rank)]
        return np.array(self.scale, np.float32).reshape(shape), np.array(self.zero_point, np.int64).reshape(shape)


@dataclass(frozen=True)
class TensorInfo:
    """A tensor's description. An open size is -1, and an open rank is a shape of None."""

    dtype: Any
    shape: Any = None
    quantization: Quantization | None = None
    layout: Layout = "NHWC"

    def __post_init__(self) -> None:
        if self.dtype is not None:
            object.__setattr__(self, "dtype", np.dtype(self.dtype))
        if self.shape is not None:
            object.__setattr__(self, "shape", tuple(int(size) for size in self.shape))


@dataclass(frozen=True)
class Port(TensorInfo):
    """An input or output of a model."""

    name: str = ""
    default_shape: tuple[int, ...] | None = None  # the sizes that the file suggests, open ones included
    size_names: tuple[str | None, ...] = ()  # the file's name for each axis's size, if it names any
    index: int = 0  # the file's number for the tensor


def dtype_of(native_type: int) -> np.dtype[Any]:
    """The dtype for a tg_type."""
    name = _native.TYPE_NAMES[native_type]
    if name == "bfloat16":  # NumPy knows this name once ml_dtypes has registered it
        importlib.import_module("ml_dtypes")
    return np.dtype(name)


def as_array(value: Any, dtype: np.dtype[Any] | None = None) -> Array:
    """An array of a DLPack tensor or anything array-like. Plain Python numbers take `dtype` if they are of its kind."""
    if isinstance(value, np.ndarray):
        return np.asarray(value)
    if hasattr(value, "__dlpack__"):
        return np.from_dlpack(value)
    array = np.asarray(value)
    if dtype is not None and type(value) in (bool, int, float, list, tuple):
        whole = array.dtype.kind in "iu" and dtype.kind in "iu"
        if np.array_equal(array.astype(dtype), array) if whole else np.can_cast(array.dtype, dtype, "same_kind"):
            return array.astype(dtype)
    return array


def from_native(native: NativeInfo) -> TensorInfo:
    """The description that the extension module gave."""
    native_type, layout, shape, scale, zero_point, scales, zero_points, axis = native
    quantization = None
    if scales is not None:
        offsets = zero_point if zero_points is None else np.frombuffer(zero_points, np.int32)
        quantization = Quantization(np.frombuffer(scales, np.float32), offsets, axis)
    elif scale:
        quantization = Quantization(scale, zero_point)
    return TensorInfo(dtype_of(native_type) if native_type else None, shape, quantization, LAYOUTS[layout])


def port_from_native(
    native: NativeInfo, name: str, default_shape: list[int] | None, size_names: list[str | None], index: int
) -> Port:
    """The input or output that the extension module gave."""
    info = from_native(native)
    suggested = None if default_shape is None else tuple(default_shape)
    return Port(info.dtype, info.shape, info.quantization, info.layout, name, suggested, tuple(size_names), index)


def to_native(info: TensorInfo | None) -> NativeInfo:
    """A description for the extension module. None is the empty one."""
    if info is None:
        return EMPTY
    if info.dtype is None or info.dtype.name not in _native.TYPE_NAMES:
        raise Error(f"Tegula has no type {info.dtype}")
    if info.layout not in LAYOUTS:
        raise Error(f"layout {info.layout!r} is neither 'NHWC' nor 'NCHW'")
    head = (_native.TYPE_NAMES.index(info.dtype.name), LAYOUTS.index(info.layout), info.shape)
    quantization = info.quantization
    if quantization is None:
        return (*head, 0.0, 0, None, None, 0)
    if quantization.scale == 0:  # which C would read as no quantization
        raise Error("scale 0 is not positive")
    if quantization.axis is None:
        return (*head, quantization.scale, quantization.zero_point, None, None, 0)

    # C reads as many scales as the axis is long, so their number is checked here.
    axis, count = quantization.axis, len(quantization.scale)
    if info.shape is None or not -len(info.shape) <= axis < len(info.shape) or info.shape[axis] != count:
        raise Error(f"{count} scales do not fit axis {axis} of shape {info.shape}")
    zero_points = np.array(quantization.zero_point, np.int32).tobytes() if any(quantization.zero_point) else None
    return (*head, 0.0, 0, np.array(quantization.scale, np.float32).tobytes(), zero_points, axis % len(info.shape))
