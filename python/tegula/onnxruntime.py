"""ONNX Runtime's Python interface, on Tegula: `import tegula.onnxruntime as ort`."""

from __future__ import annotations

import enum
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from ._error import Error
from ._model import Model
from ._native import VERSION as __version__
from ._tensors import Array, Port

__all__ = [
    "ExecutionMode",
    "ExecutionOrder",
    "GraphOptimizationLevel",
    "InferenceSession",
    "ModelMetadata",
    "NodeArg",
    "RunOptions",
    "SessionOptions",
    "__version__",
    "disable_telemetry_events",
    "get_available_providers",
    "get_device",
    "set_default_logger_severity",
]

Provider = str | tuple[str, Mapping[str, Any]]

_CPU, _OPENCL = "CPUExecutionProvider", "OpenCLExecutionProvider"
_TYPE_NAMES = {"float32": "float", "float64": "double"}
_OWN_METADATA = "onnx."  # starts the names under which the reader puts the file's fixed fields


class GraphOptimizationLevel(enum.IntEnum):
    """The first turns Tegula's passes off; the others turn them all on."""

    ORT_DISABLE_ALL = 0
    ORT_ENABLE_BASIC = 1
    ORT_ENABLE_EXTENDED = 2
    ORT_ENABLE_LAYOUT = 3
    ORT_ENABLE_ALL = 99


class ExecutionMode(enum.IntEnum):
    """Accepted and without effect."""

    ORT_SEQUENTIAL = 0
    ORT_PARALLEL = 1


class ExecutionOrder(enum.IntEnum):
    """Accepted and without effect."""

    DEFAULT = 0
    PRIORITY_BASED = 1
    MEMORY_EFFICIENT = 2


@dataclass(slots=True)
class SessionOptions:
    """The first two take effect. The others steer ONNX Runtime's own insides, and change no result."""

    intra_op_num_threads: int = 0
    graph_optimization_level: GraphOptimizationLevel = GraphOptimizationLevel.ORT_ENABLE_ALL
    inter_op_num_threads: int = 0
    execution_mode: ExecutionMode = ExecutionMode.ORT_SEQUENTIAL
    execution_order: ExecutionOrder = ExecutionOrder.DEFAULT
    enable_cpu_mem_arena: bool = True
    enable_mem_pattern: bool = True
    enable_mem_reuse: bool = True
    use_deterministic_compute: bool = False
    use_per_session_threads: bool = True
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    enable_profiling: bool = False
    profile_file_prefix: str = "onnxruntime_profile_"
    optimized_model_filepath: str = ""
    _entries: dict[str, str] = field(default_factory=dict)
    _sizes: dict[str, int] = field(default_factory=dict)

    def add_session_config_entry(self, key: str, value: str) -> None:
        """Keeps the entry, which has no effect."""
        self._entries[key] = value

    def get_session_config_entry(self, key: str) -> str:
        """What `add_session_config_entry` kept."""
        if key not in self._entries:
            raise Error(f"SessionOptions has no entry {key}")
        return self._entries[key]

    def add_free_dimension_override_by_name(self, name: str, size: int) -> None:
        """Shows this size in place of the name. Every shape gets a plan of its own in any case."""
        self._sizes[name] = size


@dataclass(slots=True)
class RunOptions:
    """With `terminate` set, a run does not start."""

    terminate: bool = False
    log_severity_level: int = -1
    log_verbosity_level: int = 0
    logid: str = ""
    only_execute_path_to_fetches: bool = False

    def add_run_config_entry(self, key: str, value: str) -> None:
        """Accepted and without effect."""


@dataclass(frozen=True)
class NodeArg:
    """An input or output. An open size is its name, or None."""

    name: str
    type: str
    shape: list[int | str | None]


@dataclass(frozen=True)
class ModelMetadata:
    """What the file says of itself."""

    custom_metadata_map: dict[str, str]
    producer_name: str
    graph_name: str
    domain: str
    description: str
    graph_description: str
    version: int


class InferenceSession:
    """Runs an .onnx model as ONNX Runtime's InferenceSession does.

    The first of `providers` that is "CPUExecutionProvider" or "OpenCLExecutionProvider" chooses the device. Like ONNX
    Runtime, it warns of those that it does not have.
    """

    def __init__(
        self,
        path_or_bytes: str | os.PathLike[str] | bytes,
        sess_options: SessionOptions | None = None,
        providers: Sequence[Provider] | None = None,
        provider_options: Sequence[Mapping[str, Any]] | None = None,
        **tuning: Any,
    ) -> None:
        self._source = path_or_bytes
        self._options = sess_options or SessionOptions()
        if self._options.enable_profiling or self._options.optimized_model_filepath:
            warnings.warn("Tegula writes no profile or optimized model; see `tegula bench --trace`", stacklevel=2)
        self.set_providers(providers, provider_options)

    def set_providers(
        self, providers: Sequence[Provider] | None = None, provider_options: Sequence[Mapping[str, Any]] | None = None
    ) -> None:
        """Loads the model again, for another device."""
        device = _device_for(providers or [], provider_options or [])
        optimize = self._options.graph_optimization_level != GraphOptimizationLevel.ORT_DISABLE_ALL
        self._model = Model(self._source, self._options.intra_op_num_threads, device, optimize)
        self._providers = [_CPU] if device == "cpu" else [_OPENCL, _CPU]
        self._positions = {port.name: position for position, port in enumerate(self._model.outputs)}

    def run(
        self, output_names: Sequence[str] | None, input_feed: Mapping[str, Any], run_options: RunOptions | None = None
    ) -> list[Array]:
        """Returns the named outputs, or all of them."""
        if run_options and run_options.terminate:
            raise Error("Exiting due to terminate flag being set to true.", "cancelled")
        for name in output_names or ():
            if name not in self._positions:
                raise Error(f"the model has no output {name!r}; its outputs are {list(self._positions)}")
        outputs = self._model.run(dict(input_feed))
        return [outputs[self._positions[name]] for name in output_names] if output_names else outputs

    def get_inputs(self) -> list[NodeArg]:
        """The inputs, without those that have initializers."""
        return [self._node_arg(port) for port in self._model.inputs]

    def get_outputs(self) -> list[NodeArg]:
        """The outputs."""
        return [self._node_arg(port) for port in self._model.outputs]

    def get_overridable_initializers(self) -> list[NodeArg]:
        """None: every initializer is a constant."""
        return []

    def get_modelmeta(self) -> ModelMetadata:
        """What the file says of itself."""
        entries = {name: data.decode(errors="replace") for name, data in self._model.metadata.items()}
        names = ("producer_name", "graph_name", "domain", "description", "graph_description")
        fixed = {name: entries.pop(_OWN_METADATA + name, "") for name in names}
        version = int(entries.pop(_OWN_METADATA + "version", 2**63 - 1))
        return ModelMetadata(entries, version=version, **fixed)

    def get_providers(self) -> list[str]:
        """The providers in use, in order of preference."""
        return list(self._providers)

    def get_provider_options(self) -> dict[str, dict[str, str]]:
        """An empty set of options for each provider."""
        return {provider: {} for provider in self._providers}

    def get_session_options(self) -> SessionOptions:
        """The options that the session was made with."""
        return self._options

    def _node_arg(self, port: Port) -> NodeArg:
        sizes = port.shape or ()
        names = port.size_names or (None,) * len(sizes)
        shape = [
            size if size >= 0 else self._options._sizes.get(name or "", name)
            for size, name in zip(sizes, names, strict=True)
        ]
        return NodeArg(port.name, f"tensor({_TYPE_NAMES.get(str(port.dtype), port.dtype)})", shape)


def _device_for(providers: Sequence[Provider], provider_options: Sequence[Mapping[str, Any]]) -> str:
    for position, provider in enumerate(providers):
        separate = provider_options[position] if position < len(provider_options) else {}
        name, options = (provider, separate) if isinstance(provider, str) else provider
        if name == _OPENCL:
            return f"opencl:{options['device_id']}" if "device_id" in options else "opencl"
        if name == _CPU:
            break
        warnings.warn(f"Specified provider '{name}' is not available; Tegula has {_CPU} and {_OPENCL}", stacklevel=4)
    return "cpu"


def get_available_providers() -> list[str]:
    """Only the CPU's, since scripts pass this list on and the OpenCL provider must be asked for by name."""
    return [_CPU]


def get_device() -> str:
    """The default device."""
    return "CPU"


def set_default_logger_severity(severity: int) -> None:
    """Accepted and without effect: Tegula prints nothing."""


def disable_telemetry_events() -> None:
    """Accepted and without effect: Tegula has no telemetry."""
