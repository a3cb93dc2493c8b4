"""Tegula runs .tflite and .onnx models, and single operators, on CPUs and OpenCL devices."""

from . import ops
from ._error import Error
from ._model import Model, Step
from ._native import VERSION as __version__
from ._tensors import Port, Quantization, TensorInfo

__all__ = ["Error", "Model", "Port", "Quantization", "Step", "TensorInfo", "__version__", "ops"]
