"""The models that are timed, and their inputs."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

import tegula

Array = NDArray[Any]
SHARED = Path(__file__).resolve().parents[2] / "shared"


@dataclass(frozen=True)
class Case:
    """A model file, and what its type and shape cannot tell."""

    file: str
    open_size: int | None = None  # for each open axis but the batch
    pixels: tuple[float, float] = (-1, 1)  # the range of a float image
    photo: str = "grace_hopper.bmp"

    @property
    def name(self) -> str:
        return Path(self.file).stem


SUITES = {
    "quantized": [
        Case("tf2_mobilenet_v2_1.0_224_ptq.tflite"),
        Case("mobilenet_v2_qdq.onnx"),
        Case("mobilenet_v2_1.0_224_quant.tflite"),
        Case("mobilenet_v3_small_224_uint8.tflite"),
        Case("ssd_mobilenet_v1_coco_quant.tflite"),
        Case("deeplabv3_mnv2_dm05_pascal_quant.tflite"),
        # Joints that a portrait does not show land anywhere.
        Case("movenet_single_pose_lightning_ptq.tflite", photo="labelled/image-545.jpeg"),
        Case("yamnet_int8.tflite"),
        Case("mlperf_edsr_f32b5_int8.tflite"),
        Case("mlperf_vww_96_int8.tflite"),
        Case("mlperf_resnet8_int8.tflite"),
        Case("mlperf_kws_int8.tflite"),
        Case("shufflenet_v2_int8_qoperator.onnx"),
    ],
    "float": [
        Case("deeplabv3_257_float.tflite"),
        Case("mobilenet_v1_0.25_224_float.tflite"),
        Case("mlperf_resnet8_float.tflite", pixels=(0, 255)),
        Case("mlperf_edsr_f32b5_float.tflite", pixels=(0, 255)),
        Case("mp_face_detection_short_range.tflite"),
        Case("mp_hand_landmark_lite.tflite", pixels=(0, 1)),
        Case("mp_selfie_segmentation.tflite", pixels=(0, 1)),
        Case("yunet_n_320.onnx", pixels=(0, 255)),
        Case("super_resolution.onnx", pixels=(0, 1)),
        Case("ppocrv3_text_detection.onnx", open_size=320),
    ],
    # tools/export_large_models.py makes these.
    "large": [
        Case("resnet50.onnx"),
        Case("resnet50_int8.onnx"),
        Case("vit_base.onnx"),
        Case("minilm.onnx", open_size=128),
        Case("gru100.tflite"),
    ],
}


def shape_for(port: tegula.Port, case: Case, batch: int) -> list[int]:
    if port.shape is None or (case.open_size is None and -1 in port.shape[1:]):
        raise ValueError(f"input {port.name} has an open shape; choose its sizes with --size")
    return [size if size >= 0 else (case.open_size or 0) if axis else batch for axis, size in enumerate(port.shape)]


def photo_for(shape: list[int], file: str) -> Array | None:
    """Pixels in this shape, if it is an image's. A real photo gives answers that are worth comparing."""
    path = SHARED / "photos" / file
    axis = next((axis for axis in (3, 1) if len(shape) == 4 and shape[axis] in (1, 3)), None)
    if axis is None or not path.exists():
        return None
    height, width = shape[1:3] if axis == 3 else shape[2:]
    image = Image.open(path).convert("RGB" if shape[axis] == 3 else "L").resize((width, height))
    return np.broadcast_to(np.moveaxis(np.asarray(image).reshape(1, height, width, -1), 3, axis), shape)


def input_for(port: tegula.Port, case: Case, batch: int) -> Array:
    shape = shape_for(port, case, batch)
    random = np.random.default_rng(0)
    photo = photo_for(shape, case.photo)
    levels = random.uniform(0, 255, shape) if photo is None else photo
    if port.dtype.kind == "f":
        values = case.pixels[0] + levels * ((case.pixels[1] - case.pixels[0]) / 255)
    elif port.dtype.kind in "iu" and port.dtype.itemsize <= 2:
        values = np.iinfo(port.dtype).min + levels * float(257 ** (port.dtype.itemsize - 1))
    else:  # indices and masks
        values = np.ones(shape)
    return np.array(values, port.dtype, order="C")


def inputs_for(model: tegula.Model, case: Case, batch: int) -> list[Array] | None:
    """The same inputs every time; or None if the model does not take this batch."""
    if batch > 1 and not any(port.shape and port.shape[0] == -1 for port in model.inputs):
        return None
    return [input_for(port, case, batch) for port in model.inputs]
