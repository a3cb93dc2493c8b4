"""Single operators on arrays. Each operator of the C library is a function here, under its name.

    >>> x = ops.Tensor(np.zeros((1, 4, 4, 3), np.uint8), Quantization(0.5, 9))
    >>> ops.space_to_depth(x, block=2).shape
    (1, 2, 2, 12)

Inputs are positional: an array, a `Tensor`, or None for an optional input that is absent. Parameters are keywords.
One number stands for all of a parameter's values, so `stride=2` is `stride=(2, 2)` on an image.
"""

from __future__ import annotations

import struct
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from . import _native
from ._error import Error
from ._model import Model, shared_context
from ._tensors import MAX_RANK, Array, Layout, NativeInfo, Quantization, TensorInfo, as_array, from_native, to_native

_PARAMETER_TYPES = ("bool", "int", "float", "enum", "ints")  # tg_param_type
_FORMATS = {"bool": "?", "int": "i", "float": "f", "enum": "i"}
_MAX_SPATIAL_AXES = 3
_INTS_FORMAT = f"i{MAX_RANK}q"  # tg_ints


@dataclass(frozen=True, eq=False)
class Tensor:
    """An array with its quantization and layout. A `constant` is packed when the operator is configured."""

    array: Any
    quantization: Quantization | None = None
    layout: Layout = "NHWC"
    constant: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "array", as_array(self.array))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        return np.array(self.array, dtype, copy=copy)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self.array.shape)

    @property
    def dtype(self) -> np.dtype[Any]:
        return np.asarray(self.array).dtype

    @property
    def info(self) -> TensorInfo:
        """The description, without the data."""
        return TensorInfo(self.dtype, self.shape, self.quantization, self.layout)

    def real(self) -> Array:
        """The values that the array stands for."""
        return self.quantization.dequantize(self.array) if self.quantization else np.asarray(self.array)


def constant(array: ArrayLike, quantization: Quantization | None = None, layout: Layout = "NHWC") -> Tensor:
    """A tensor that is known when the operator is configured, such as weights."""
    return Tensor(array, quantization, layout, constant=True)


@dataclass(frozen=True)
class Parameter:
    """One field of an operator's parameter struct."""

    name: str
    type: str
    offset: int
    count: int
    choices: tuple[str, ...]

    def _pack(self, parameters: bytearray, value: Any, spatial_axes: int) -> None:
        values = np.ravel(value).tolist()
        if self.type == "ints":
            if len(values) > MAX_RANK:
                raise Error(f"{self.name} has {len(values)} values; the limit is {MAX_RANK}")
            layout, values = _INTS_FORMAT, [len(values), *values, *[0] * (MAX_RANK - len(values))]
        else:
            per_axis = self.type == "int" and self.count % _MAX_SPATIAL_AXES == 0
            if np.ndim(value) == 0:
                values *= self.count // _MAX_SPATIAL_AXES * spatial_axes if per_axis else self.count
            if not 0 < len(values) <= self.count:
                raise Error(f"{self.name} takes up to {self.count} values, not {len(values)}")
            layout = f"{len(values)}{_FORMATS[self.type]}"  # the rest keep their defaults
        if self.type == "enum":
            if not set(values) <= set(self.choices):
                raise Error(f"{self.name} is {value!r}; expected one of {', '.join(self.choices)}")
            values = [self.choices.index(choice) for choice in values]
        try:
            struct.pack_into(layout, parameters, self.offset, *values)
        except (struct.error, OverflowError) as cause:
            raise Error(f"{self.name} cannot be {value!r}: {cause}") from None

    def _unpack(self, parameters: bytes) -> Any:
        if self.type == "ints":
            count, *values = struct.unpack_from(_INTS_FORMAT, parameters, self.offset)
            return tuple(values[:count])
        values = list(struct.unpack_from(f"{self.count}{_FORMATS[self.type]}", parameters, self.offset))
        if self.type == "enum":
            values = [self.choices[value] for value in values]
        return values[0] if self.count == 1 else tuple(values)


Outputs = int | TensorInfo | Sequence[TensorInfo | None] | None


class Operator:
    """One operator of the library, with its three stages: `validate`, `configure`, and a call that runs it.

    In each, `outputs` declares what the operator cannot infer, such as an output's type and quantization: one
    `TensorInfo`, a list of them in which None leaves an output open, or just their number.
    """

    def __init__(self, native: tuple[Any, ...]) -> None:
        kind, name, types, inputs, outputs, size, defaults, fields = native
        self.name: str = name
        self.types: str = types
        self.input_counts: tuple[int, int] = inputs
        self.output_counts: tuple[int, int] = outputs
        self.parameters: dict[str, Parameter] = {
            field: Parameter(field, _PARAMETER_TYPES[field_type], offset, max(count, 1), tuple(choices))
            for field, field_type, offset, count, choices in fields
        }
        self._kind: int = kind
        self._defaults: bytes = defaults or bytes(size)

    def __repr__(self) -> str:
        keywords = (f"{name}={field._unpack(self._defaults)!r}" for name, field in self.parameters.items())
        return f"{self.name}({', '.join(['*inputs', *keywords])})"

    def validate(self, *inputs: Any, outputs: Outputs = None, **parameters: Any) -> list[TensorInfo]:
        """Checks the arguments and describes the outputs. An input may be a `TensorInfo`."""
        call = self._call([_operand(value) for value in inputs], outputs, parameters)
        return [from_native(info) for info in _native.validate(*call)]

    def configure(
        self,
        *inputs: Any,
        outputs: Outputs = None,
        device: str = "cpu",
        threads: int | None = None,
        isa: str | None = None,
        **parameters: Any,
    ) -> Model:
        """A model whose inputs are those given here that are neither constant nor absent."""
        operands = [_operand(value) for value in inputs]
        constants = [
            np.require(operand.array, operand.dtype.newbyteorder("="), ["C", "A"]) if _is_constant(operand) else None
            for operand in operands
        ]
        context = shared_context(device, threads or 0, isa)
        return Model._of_operator(
            context, _native.configure(context, self._call(operands, outputs, parameters), constants)
        )

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        """Runs the operator, with the keywords of `configure`. Returns a `Tensor`, or a list of several."""
        operands = [_operand(value) for value in inputs]
        model = self.configure(*operands, **keywords)
        # Where an input's values decide an output, only the run can describe it.
        arrays, infos = model._run_and_describe(*(x.array for x in operands if x and not _is_constant(x)))
        described = zip(arrays, map(from_native, infos), strict=True)
        results = [Tensor(array, info.quantization, info.layout) for array, info in described]
        return results[0] if len(results) == 1 else results

    def _call(
        self, operands: Sequence[Any], outputs: Outputs, parameters: dict[str, Any]
    ) -> tuple[int, bytes, list[NativeInfo], list[NativeInfo]]:
        packed = bytearray(self._defaults)
        rank = len(operands[0].shape or ()) if operands and operands[0] else 0
        for keyword, value in parameters.items():
            name = keyword.removesuffix("_")  # for names that Python reserves, such as global
            if name not in self.parameters:
                raise Error(f"{self.name} has no parameter {name!r}; it is {self!r}")
            self.parameters[name]._pack(packed, value, min(max(rank - 2, 1), _MAX_SPATIAL_AXES))
        if outputs is None or isinstance(outputs, int):
            outputs = [None] * (max(self.output_counts[0], 1) if outputs is None else outputs)
        elif isinstance(outputs, TensorInfo):
            outputs = [outputs]
        infos = [operand.info if isinstance(operand, Tensor) else operand for operand in operands]
        return self._kind, bytes(packed), [to_native(info) for info in infos], [to_native(info) for info in outputs]


def _operand(value: Any) -> Any:
    return value if value is None or isinstance(value, Tensor | TensorInfo) else Tensor(value)


def _is_constant(operand: Any) -> bool:
    return isinstance(operand, Tensor) and operand.constant


OPERATORS: dict[str, Operator] = {op.name: op for op in map(Operator, _native.operators())}
"""Every operator, by name."""


def __getattr__(name: str) -> Operator:
    if name not in OPERATORS:
        raise AttributeError(f"Tegula has no operator {name!r}")
    return OPERATORS[name]


def __dir__() -> list[str]:
    return ["OPERATORS", "Operator", "Parameter", "Tensor", "constant", *OPERATORS]
