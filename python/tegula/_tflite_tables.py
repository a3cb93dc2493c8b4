"""The tables of a .tflite file that LiteRT shows its users and that running a model has no need of."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

import numpy as np
from flatbuffers import number_types
from flatbuffers.table import Table

from ._tensors import Array

# Field numbers and type codes from the TFLite schema.
_MODEL_SUBGRAPHS, _MODEL_BUFFERS, _MODEL_SIGNATURES = 2, 4, 7
_SUBGRAPH_TENSORS = 0
_SIGNATURE_SUBGRAPH = 4
_SHAPE, _TYPE, _BUFFER, _NAME, _QUANTIZATION, _SPARSITY, _SHAPE_SIGNATURE = 0, 1, 2, 3, 4, 6, 7
_SCALES, _ZERO_POINTS, _QUANTIZED_AXIS = 2, 3, 6
_DATA, _DATA_OFFSET, _DATA_SIZE = range(3)
_TYPES = dict(
    enumerate(["f4", "f2", "i4", "u1", "i8", "S", "?", "i2", "c8", "i1", "f8", "c16", "u8", "O", "O", "u4", "u2", "i1"])
)


@dataclass(frozen=True)
class _Record:
    """A FlatBuffers table, read by field number."""

    table: Any

    def _at(self, field: int) -> int:
        return int(self.table.Offset(4 + 2 * field))

    def has(self, field: int) -> bool:
        return self._at(field) != 0

    def number(self, field: int, flags: Any) -> int:
        return int(self.table.GetSlot(4 + 2 * field, 0, flags))

    def array(self, field: int, flags: Any) -> Array:
        if not self.has(field):
            return np.empty(0, number_types.to_numpy_type(flags))
        return np.asarray(self.table.GetVectorAsNumpy(flags, self._at(field)))

    def _follow(self, position: int) -> _Record:
        return _Record(Table(self.table.Bytes, self.table.Indirect(position)))

    def child(self, field: int) -> _Record:
        return self._follow(self.table.Pos + self._at(field))

    def count(self, field: int) -> int:
        return int(self.table.VectorLen(self._at(field))) if self.has(field) else 0

    def item(self, field: int, index: int, what: str) -> _Record:
        if not 0 <= index < self.count(field):
            raise ValueError(f"Invalid {what} index {index}; there are {self.count(field)}")
        return self._follow(self.table.Vector(self._at(field)) + 4 * int(index))


class Tables:
    """A file that the library has already accepted."""

    def __init__(self, content: bytes) -> None:
        self._content = content
        self._model = _Record(Table(content, 0))._follow(0)

    def subgraph_count(self) -> int:
        return self._model.count(_MODEL_SUBGRAPHS)

    def tensor_count(self, subgraph: int) -> int:
        return self._model.item(_MODEL_SUBGRAPHS, subgraph, "subgraph").count(_SUBGRAPH_TENSORS)

    def subgraph_of(self, signature: int) -> int:
        return self._model.item(_MODEL_SIGNATURES, signature, "signature").number(
            _SIGNATURE_SUBGRAPH, number_types.Uint32Flags
        )

    def _tensor(self, subgraph: int, index: int) -> _Record:
        return self._model.item(_MODEL_SUBGRAPHS, subgraph, "subgraph").item(_SUBGRAPH_TENSORS, index, "tensor")

    def details(self, subgraph: int, index: int, shape: tuple[int, ...] | None = None) -> dict[str, Any]:
        """A tensor's details as LiteRT gives them, with `shape` in place of the file's."""
        tensor = self._tensor(subgraph, index)
        sizes = np.array(tensor.array(_SHAPE, number_types.Int32Flags) if shape is None else shape, np.int32)
        signature = tensor.array(_SHAPE_SIGNATURE, number_types.Int32Flags)
        scales, zero_points, axis = np.empty(0, np.float32), np.empty(0, np.int32), 0
        if tensor.has(_QUANTIZATION) and (quantization := tensor.child(_QUANTIZATION)).count(_SCALES):
            scales = quantization.array(_SCALES, number_types.Float32Flags).copy()
            zero_points = np.resize(quantization.array(_ZERO_POINTS, number_types.Int64Flags), len(scales))
            axis = quantization.number(_QUANTIZED_AXIS, number_types.Int32Flags)
        return {
            "name": tensor.array(_NAME, number_types.Uint8Flags).tobytes().decode(errors="backslashreplace"),
            "index": index,
            "shape": sizes,
            "shape_signature": (signature if len(signature) else sizes).copy(),
            "dtype": np.dtype(_TYPES.get(tensor.number(_TYPE, number_types.Uint8Flags), "O")).type,
            "quantization": (float(scales[0]), int(zero_points[0])) if len(scales) == 1 else (0.0, 0),
            "quantization_parameters": {
                "scales": scales,
                "zero_points": zero_points.astype(np.int32),
                "quantized_dimension": axis,
                "block_size": 0,
            },
            "sparsity_parameters": {},
        }

    def constant(self, subgraph: int, index: int) -> Array | None:
        """A read-only view of a tensor that the file stores densely, a whole number of bytes to an element."""
        tensor, details = self._tensor(subgraph, index), self.details(subgraph, index)
        buffer = self._model.item(_MODEL_BUFFERS, tensor.number(_BUFFER, number_types.Uint32Flags), "buffer")
        start, size = (buffer.number(field, number_types.Uint64Flags) for field in (_DATA_OFFSET, _DATA_SIZE))
        data = np.frombuffer(self._content, np.uint8)[start : start + size]
        data = data if start > 1 else buffer.array(_DATA, number_types.Uint8Flags)
        dtype = np.dtype(details["dtype"])
        if tensor.has(_SPARSITY) or dtype.hasobject or not 0 < len(data) == dtype.itemsize * details["shape"].prod():
            return None
        return np.asarray(data.view(dtype).reshape(details["shape"]))
