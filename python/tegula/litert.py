"""LiteRT's Python interface, on Tegula: `from tegula.litert import Interpreter`."""

from __future__ import annotations

import enum
import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, NoReturn

import numpy as np

from ._error import Error
from ._model import Model
from ._tensors import Array, Port, as_array
from ._tflite_tables import Tables

__all__ = ["Interpreter", "OpResolverType", "SignatureRunner", "load_delegate"]

Details = dict[str, Any]


class OpResolverType(enum.Enum):
    """Accepted and without effect: there is one set of operators."""

    AUTO = 0
    BUILTIN = 1
    BUILTIN_REF = 2
    BUILTIN_WITHOUT_DEFAULT_DELEGATES = 3


def load_delegate(library: str, options: dict[str, Any] | None = None) -> NoReturn:
    """Raises the ValueError on which scripts fall back to the CPU."""
    raise Error(
        f'Tegula cannot load the delegate {library}; for a GPU, use Interpreter(device="opencl")', "unsupported"
    )


class Interpreter:
    """Runs a .tflite model as LiteRT's Interpreter does. `device` is as for `tegula.Model`.

    LiteRT's other `experimental_` options tune its delegates, and have no effect here.
    """

    def __init__(
        self,
        model_path: str | os.PathLike[str] | None = None,
        model_content: bytes | None = None,
        experimental_delegates: Sequence[Any] | None = None,
        num_threads: int | None = None,
        experimental_op_resolver_type: OpResolverType = OpResolverType.AUTO,
        experimental_preserve_all_tensors: bool = False,
        *,
        device: str = "cpu",
        **experimental: Any,
    ) -> None:
        for name in experimental:
            if not name.startswith("experimental_"):
                raise TypeError(f"Interpreter got an unexpected keyword argument {name!r}")
        if experimental_delegates or experimental_preserve_all_tensors:
            raise Error("Tegula takes no delegates, and keeps no tensors but inputs and outputs", "unsupported")
        content = _read(model_path, model_content)
        # LiteRT too runs on one thread unless it is told otherwise.
        self._model = Model(content, 1 if num_threads is None else max(num_threads, 0), device, resizable=True)
        self._tables = Tables(content)
        self._inputs = [port.index for port in self._model.inputs]
        self._outputs = [port.index for port in self._model.outputs]
        self._shapes = {port.index: port.default_shape or () for port in self._model.inputs}
        self._arrays: dict[int, Array] = {}
        self._feed: list[Array] = []  # the inputs' arrays, in order
        self._allocated = False

    def allocate_tensors(self) -> None:
        """Plans for the inputs' present shapes."""
        if self._allocated:
            return
        for port in self._model.inputs:
            if port.index not in self._arrays:
                self._arrays[port.index] = np.zeros(self._shapes[port.index], port.dtype)
        self._feed = [self._arrays[index] for index in self._inputs]
        planned = self._model.prepare(*self._feed)
        for port, info in zip(self._model.outputs, planned, strict=True):
            known = info.shape is not None and -1 not in info.shape
            shape = info.shape if known else self._tables.details(0, port.index)["shape"]
            if port.index not in self._inputs:
                self._arrays[port.index] = np.zeros(shape, info.dtype or port.dtype)
        self._allocated = True

    def invoke(self) -> None:
        """Runs the model on the input tensors."""
        if not self._allocated:
            raise Error("Invoke called on model that is not ready. Call allocate_tensors() first")
        for position, result in enumerate(self._model.run(*self._feed)):
            if (index := self._outputs[position]) not in self._inputs:
                self._arrays[index] = result

    def set_tensor(self, tensor_index: int, value: Any) -> None:
        """Copies a value into an input. It must have the input's type and shape."""
        if tensor_index not in self._inputs:
            raise Error(f"Cannot set tensor: tensor {tensor_index} is not among the inputs, {self._inputs}")
        target, array = self._array(tensor_index), as_array(value)
        if array.dtype != target.dtype or array.shape != target.shape:
            raise Error(
                f"Cannot set tensor: got {array.dtype} {array.shape} but expected {target.dtype} {target.shape} "
                f"for input {tensor_index}, name: {self._details(tensor_index)['name']}"
            )
        target[...] = array

    def get_tensor(self, tensor_index: int, subgraph_index: int = 0) -> Any:
        """A copy of an input, an output or a constant."""
        return _as_litert_gives(self._array(tensor_index, subgraph_index).copy())

    def tensor(self, tensor_index: int) -> Callable[[], Array]:
        """A function that returns a view of the tensor. As with LiteRT, keep no view across `invoke`."""
        return lambda: self._array(tensor_index).view()

    def resize_tensor_input(self, input_index: int, tensor_size: Sequence[int] | Array, strict: bool = False) -> None:
        """Gives an input another shape; with `strict`, only where its shape signature has -1."""
        if input_index not in self._inputs:
            raise Error(f"Cannot resize tensor: tensor {input_index} is not among the inputs, {self._inputs}")
        shape = tuple(int(size) for size in tensor_size)
        signature = self._details(input_index)["shape_signature"].tolist()
        fits = len(shape) == len(signature) and all(a in (-1, b) for a, b in zip(signature, shape, strict=True))
        if min(shape, default=0) < 0 or (strict and not fits):
            raise Error(f"Cannot resize tensor {input_index}, of shape signature {signature}, to {list(shape)}")
        if shape != self._shapes[input_index]:
            self._shapes[input_index] = shape
            self._arrays.pop(input_index, None)
            self._allocated = False

    def reset_all_variables(self) -> None:
        """Gives all state its initial value, resource variables included."""
        self._model.reset_state()

    def get_input_details(self) -> list[Details]:
        """The name, index, shape, type and quantization of each input."""
        return [self._details(index) for index in self._inputs]

    def get_output_details(self) -> list[Details]:
        """The name, index, shape, type and quantization of each output."""
        return [self._details(index) for index in self._outputs]

    def get_tensor_details(self, subgraph_index: int = 0) -> list[Details]:
        """The details of every tensor. Those between operators have the shapes that the file gives them."""
        return [self._details(index, subgraph_index) for index in range(self._tables.tensor_count(subgraph_index))]

    def num_subgraphs(self) -> int:
        """How many subgraphs the file has."""
        return self._tables.subgraph_count()

    def get_signature_list(self) -> dict[str, dict[str, list[str]]]:
        """The names of each signature's inputs and outputs."""
        signatures = {key: self._model.signature(key) for key in self._model.signatures}
        return {
            key: {side: sorted(port.name for port in getattr(signature, side)) for side in ("inputs", "outputs")}
            for key, signature in signatures.items()
        }

    def get_signature_runner(self, signature_key: str | None = None) -> SignatureRunner:
        """A function that runs one signature. A model that has only one needs no key."""
        keys = self._model.signatures
        if signature_key is None and len(keys) != 1:
            raise Error(f"signature_key is None, which needs exactly one signature; the model has {keys}")
        return SignatureRunner(self, keys[0] if signature_key is None else signature_key)

    def _details(self, index: int, subgraph: int = 0) -> Details:
        shape = self._arrays[index].shape if index in self._arrays else self._shapes.get(index)
        return self._tables.details(subgraph, index, None if subgraph else shape)

    def _array(self, index: int, subgraph: int = 0) -> Array:
        if not subgraph and (index in self._inputs or index in self._outputs):
            if not self._allocated:
                raise Error(f"Tensor {index} is unallocated. Call allocate_tensors() first")
            return self._arrays[index]
        constant = self._tables.constant(subgraph, index)
        if constant is None:
            raise Error(f"Tensor {index} is not an input, an output or a plain constant, so it has no data to show")
        return constant


class SignatureRunner:
    """Runs one signature, on inputs of any shape that it allows. All signatures share the model's state."""

    def __init__(self, interpreter: Interpreter, signature_key: str) -> None:
        self._model = interpreter._model.signature(signature_key)
        self._tables = interpreter._tables
        self._subgraph = self._tables.subgraph_of(interpreter._model.signatures.index(signature_key))
        self._shapes = {} if self._subgraph else dict(interpreter._shapes)

    def __call__(self, /, **inputs: Any) -> dict[str, Array]:
        """Takes the inputs by name, and returns the outputs by name."""
        outputs = list(zip(self._model.outputs, self._model.run(inputs), strict=True))
        self._shapes = {port.index: np.shape(inputs[port.name]) for port in self._model.inputs}
        self._shapes.update((port.index, array.shape) for port, array in outputs)
        return {port.name: _as_litert_gives(array) for port, array in sorted(outputs, key=lambda pair: pair[0].name)}

    def get_input_details(self) -> dict[str, Details]:
        """The details of each input, by name."""
        return self._details(self._model.inputs)

    def get_output_details(self) -> dict[str, Details]:
        """The details of each output, by name."""
        return self._details(self._model.outputs)

    def _details(self, ports: list[Port]) -> dict[str, Details]:
        return {
            port.name: self._tables.details(self._subgraph, port.index, self._shapes.get(port.index))
            for port in sorted(ports, key=lambda port: port.name)
        }


def _as_litert_gives(array: Array) -> Any:
    """At rank 0, that is a NumPy scalar."""
    return array if array.ndim else array[()]


def _read(path: str | os.PathLike[str] | None, content: bytes | None) -> bytes:
    if (path is None) == (content is None):
        raise Error("exactly one of `model_path` and `model_content` must be given")
    try:
        data = bytes(content or b"") if path is None else Path(path).read_bytes()
    except OSError as cause:
        raise Error(f"Could not open '{path}': {cause.strerror}", "input or output error") from None
    if data[4:8] != b"TFL3":
        raise Error(f"{path or 'model_content'} is not a .tflite model")
    return data
