"""Models: loading, running, and what runs."""

from __future__ import annotations

import os
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from . import _native
from ._error import Error
from ._tensors import MAX_RANK, Array, Port, TensorInfo, as_array, from_native, port_from_native

# What a context reads when it is made.
_VARIABLES = ("TEGULA_ISA", "TEGULA_OPENCL_FORM", "TEGULA_CACHE", "XDG_CACHE_HOME", "HOME")


@lru_cache(maxsize=8)
def _cached_context(device: str, threads: int, isa: str | None, _variables: tuple[str | None, ...]) -> object:
    return _native.context(device, threads, isa)


def shared_context(device: str, threads: int, isa: str | None) -> object:
    """For single operators and for OpenCL models, since opening a device costs far more than they do."""
    return _cached_context(device, threads, isa, tuple(map(os.environ.get, _VARIABLES)))


@dataclass(frozen=True)
class Step:
    """One step of a plan. The times, in seconds from the start of the run, come from `Model.profile`."""

    name: str
    kernel: str
    device: str
    isa: str
    multiply_adds: int
    bytes: int
    start: float
    seconds: float


@dataclass(frozen=True)
class _Loaded:
    """What all the signatures and streams of one model share."""

    context: object
    native: object
    options: dict[str, Any]  # as `Model` was given them
    path: str | None = None
    version: tuple[int, ...] = ()  # of the file at that path

    def content(self) -> bytes:
        """The whole file. A large model drops its raw weights, and has to read them again."""
        content = _native.file(self.native)
        if content is not None:
            return content
        if self.path is None:
            raise Error("the model has no file")
        if _version(self.path) == self.version:
            content = Path(self.path).read_bytes()
        if content is None or _version(self.path) != self.version:
            raise Error(f'"{self.path}" has changed since it was loaded; load the model from bytes to keep them')
        return content


def _version(path: str) -> tuple[int, ...]:
    try:
        facts = os.stat(path)  # noqa: PTH116
    except (OSError, ValueError):
        return ()
    return facts.st_ino, facts.st_size, facts.st_mtime_ns


class Model(_native.Runner):
    """A .tflite or .onnx model, from a path or from bytes. Threads may share it.

    `threads` defaults to the CPUs that the process may use, and `device` is "cpu", "opencl" or "opencl:N". `isa` caps
    the instruction set. `resizable` lets runs change even fixed input shapes. A run that takes longer than `timeout`
    seconds raises an error.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes | bytearray | memoryview,
        threads: int | None = None,
        device: str = "cpu",
        optimize: bool = True,
        fast_math: bool = False,
        *,
        isa: str | None = None,
        resizable: bool = False,
        timeout: float | None = None,
    ) -> None:
        context = (_native.context if device == "cpu" else shared_context)(device, threads or 0, isa)
        if isinstance(path_or_bytes, str | os.PathLike):
            # pathlib would take a tenth of a small model's loading.
            source, path = os.fsencode(path_or_bytes), os.path.abspath(os.fsdecode(path_or_bytes))  # noqa: PTH100
        else:
            source, path = path_or_bytes if isinstance(path_or_bytes, bytes) else bytes(memoryview(path_or_bytes)), None
        version = _version(path) if path else ()
        native = _native.load(context, source, path is not None, optimize, fast_math, resizable)
        options: dict[str, Any] = {"threads": threads, "device": device, "optimize": optimize, "fast_math": fast_math}
        options |= {"isa": isa, "resizable": resizable, "timeout": timeout}
        self._start(_Loaded(context, native, options, path, version))

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickle holds the whole file, the options and the state, so it does not need the file where it arrives."""
        loaded = self._loaded
        return _unpickle, (loaded.content(), loaded.path, loaded.options, self._signature, self.save_state())

    @staticmethod
    def _of_operator(context: object, native: object) -> Model:
        return Model.__new__(Model)._start(_Loaded(context, native, {}))

    def _start(self, loaded: _Loaded, pool: object = None, signature: int = 0) -> Model:
        self._loaded, self._pool, self._signature = loaded, pool or _native.pool(loaded.native), signature
        self._attach(self._pool, signature, loaded.options.get("resizable", False), loaded.options.get("timeout") or 0)
        return self

    @cached_property
    def inputs(self) -> list[Port]:
        """Each input's name, shape, dtype and quantization."""
        return [port_from_native(*port) for port in _native.signatures(self._loaded.native)[self._signature][1]]

    @cached_property
    def outputs(self) -> list[Port]:
        """Each output's name, shape, dtype and quantization."""
        return [port_from_native(*port) for port in _native.signatures(self._loaded.native)[self._signature][2]]

    @property
    def threads(self) -> int:
        """The most threads that a run uses."""
        return _native.describe_context(self._loaded.context)[0]

    @property
    def isa(self) -> str:
        """The instruction set of the CPU kernels."""
        return _native.describe_context(self._loaded.context)[1]

    @property
    def metadata(self) -> dict[str, bytes]:
        """The named bytes that the file carries beside its graph."""
        return dict(_native.metadata(self._loaded.native))

    @property
    def signatures(self) -> list[str]:
        """The names that `signature` takes."""
        return [name for name, _, _ in _native.signatures(self._loaded.native)[1:]]

    def signature(self, name: str) -> Model:
        """The model as one of its signatures shows it. All of them share its state."""
        if name not in self.signatures:
            raise Error(f"the model has no signature {name!r}; it has {self.signatures}")
        return Model.__new__(Model)._start(self._loaded, self._pool, 1 + self.signatures.index(name))

    def new_stream(self) -> Model:
        """The same model with a fresh state of its own. It shares the weights and plans, so it costs little."""
        return Model.__new__(Model)._start(self._loaded, None, self._signature)

    @property
    def steps(self) -> list[Step]:
        """What runs, for the shapes of the latest run, or before any for the model's own."""
        return [Step(*step) for step in self._plan()[0]]

    @property
    def arena_size(self) -> int:
        """The bytes of working memory that those steps need, beyond the inputs and outputs."""
        return self._plan()[1]

    def prepare(self, /, *inputs: Any, **named: Any) -> list[TensorInfo]:
        """Plans for inputs of these shapes without running, and describes the outputs as far as shapes decide them."""
        return [from_native(info) for info in self._prepare(*inputs, **named)]

    def profile(self, /, *inputs: Any, **named: Any) -> list[Step]:
        """Runs the model once, as `run` does, and returns its steps with their times."""
        return [Step(*step) for step in self._profile(*inputs, **named)[0]]

    def _dense(self, index: int, value: Any) -> Array:
        """Called by `run` for an input that it cannot use as it stands."""
        port = self.inputs[index]
        try:
            array = as_array(value, port.dtype)
        except (ValueError, RuntimeError, BufferError) as cause:  # ragged lists, and tensors on other devices
            raise Error(f'input {index} "{port.name}" is not an array in this process\'s memory: {cause}') from cause
        if array.dtype.newbyteorder("=") != port.dtype:
            raise Error(f'input {index} "{port.name}" has type {array.dtype}; expected {port.dtype}')
        if array.ndim > MAX_RANK:
            raise Error(f'input {index} "{port.name}" has shape {array.shape}; expected {port.shape}')
        return np.require(array, port.dtype, ["C", "A"])


def _unpickle(content: bytes, path: str | None, options: dict[str, Any], signature: int, state: bytes) -> Model:
    # An ONNX file's external data can be found only from its path.
    in_place = (
        path is not None and os.access(path, os.R_OK) and Path(path).is_file() and Path(path).read_bytes() == content
    )
    model = Model(path if path and in_place else content, **options)
    model.restore_state(state)
    return model.signature(model.signatures[signature - 1]) if signature else model
