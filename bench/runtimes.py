"""Each runtime, opened with its default optimisations, as the one call that its users make."""

from __future__ import annotations

import os
import sys
from collections.abc import Callable
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import tegula
from suite import Array

Call = Callable[[], list[Array]]

# Two of the peers report their use unless told not to. OpenVINO does without when this import fails.
sys.modules["openvino_telemetry"] = None  # type: ignore[assignment]
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

PACKAGES = {"LiteRT": "ai-edge-litert", "ONNX Runtime": "onnxruntime", "OpenVINO": "openvino"}
OPENVINO_CAPS = {"avx2": "AVX2", "avxvnni": "AVX2_VNNI", "avx512": "AVX512_CORE_BF16", "amx": "ALL"}


@dataclass(frozen=True)
class Job:
    """What every runtime is given alike."""

    path: Path
    inputs: list[Array]
    threads: int
    isa: str | None = None
    fast_math: bool = False


def open_tegula(job: Job) -> Call:
    model = tegula.Model(job.path, job.threads, fast_math=job.fast_math, isa=job.isa)
    return lambda: model.run(*job.inputs)


def open_litert(job: Job) -> Call:
    from ai_edge_litert.interpreter import Interpreter

    return litert_call(Interpreter(str(job.path), num_threads=job.threads), job.inputs)


def litert_call(interpreter: Any, inputs: list[Array]) -> Call:
    feeds = []
    for details, array in zip(interpreter.get_input_details(), inputs, strict=True):
        feeds.append((details["index"], array))
        if tuple(details["shape"]) != array.shape:
            interpreter.resize_tensor_input(details["index"], array.shape)
    interpreter.allocate_tensors()
    outputs = [details["index"] for details in interpreter.get_output_details()]

    def call() -> list[Array]:
        for index, array in feeds:
            interpreter.set_tensor(index, array)
        interpreter.invoke()
        return [interpreter.get_tensor(index) for index in outputs]

    return call


def open_onnxruntime(job: Job) -> Call:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = job.threads
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(str(job.path), options, providers=["CPUExecutionProvider"])
    feeds = {port.name: array for port, array in zip(session.get_inputs(), job.inputs, strict=True)}
    return lambda: session.run(None, feeds)


def open_openvino(job: Job) -> Call:
    if job.isa:
        os.environ["ONEDNN_MAX_CPU_ISA"] = OPENVINO_CAPS[job.isa]
    import openvino

    core = openvino.Core()
    model = core.read_model(job.path)
    if model.is_dynamic():
        model.reshape({index: list(array.shape) for index, array in enumerate(job.inputs)})
    settings: dict[str, Any] = {
        "PERFORMANCE_HINT": "LATENCY",
        "INFERENCE_NUM_THREADS": job.threads,
        "ENABLE_HYPER_THREADING": True,  # or it may take fewer threads than the others
    }
    if not job.fast_math:  # left alone, it picks bfloat16 where it can
        settings["INFERENCE_PRECISION_HINT"] = "f32"
    request = core.compile_model(model, "CPU", settings).create_infer_request()
    return lambda: list(request.infer(job.inputs, share_inputs=True).values())


OPENERS = {"Tegula": open_tegula, "LiteRT": open_litert, "ONNX Runtime": open_onnxruntime, "OpenVINO": open_openvino}


def own_runtime(path: Path) -> str:
    """The peer whose answer for this file is taken to be right."""
    return "ONNX Runtime" if path.suffix == ".onnx" else "LiteRT"


def versions() -> dict[str, str]:
    """Of Tegula, and of each peer that is installed."""
    installed = {package.name.replace("_", "-") for package in metadata.distributions()}
    return {"Tegula": tegula.__version__} | {n: metadata.version(p) for n, p in PACKAGES.items() if p in installed}
