"""One-operator models of every family, each at two sizes and in two types."""

from __future__ import annotations

import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from flatbuffers import flexbuffers

from suite import Array

sys.path.append(str(Path(__file__).parents[1] / "tests" / "python"))
from support.tflite_writer import SAME, VALID, Activation, Graph

SCALE, WEIGHT_SCALE = 1 / 32, 1 / 1024


class Draft:
    """A model under construction, with its inputs. Real tensors are float32, or int8 if it is quantized."""

    def __init__(self, quantized: bool, large: bool) -> None:
        self.quantized, self.large = quantized, large
        self.graph: Any = Graph()
        self.inputs: list[Array] = []
        self.random = np.random.default_rng(0)

    def size(self, small: int, large: int) -> int:
        return large if self.large else small

    def given(self, array: Array, quant: tuple[float, int] | None = None) -> int:
        self.inputs.append(array)
        return int(self.graph.input(array.dtype, array.shape, quant))

    def real(self, *shape: int, positive: bool = False, scale: float = SCALE) -> int:
        low = 1 if positive else -128
        if self.quantized:
            return self.given(self.random.integers(low, 128, shape, np.int8), (scale, -3))
        return self.given(self.random.uniform(low * scale, 128 * scale, shape).astype(np.float32))

    def image(self, channels: int = 64, batch: int = 1, **options: Any) -> int:
        """A large one has between 1 and 2 MB."""
        pixels = self.size(8192, (1 << 20) // (1 if self.quantized else 4)) / channels / batch
        side = int(np.ceil(pixels**0.5 / 4)) * 4
        return self.real(batch, side, side, channels, **options)

    def shape(self, tensor: int) -> list[int]:
        return list(self.graph.tensors[tensor].shape)

    def indices(self, limit: int, *shape: int) -> int:
        return self.given(self.random.integers(0, limit, shape, np.int32))

    def weights(self, *shape: int) -> int:
        stored = self.random.integers(-127, 128, shape, np.int8)
        if self.quantized:
            return int(self.graph.constant(stored, (WEIGHT_SCALE, 0)))
        return int(self.graph.constant(stored.astype(np.float32) * np.float32(WEIGHT_SCALE)))

    def bias(self, count: int) -> int:
        stored = self.random.integers(-999, 999, count, np.int32)
        if self.quantized:
            return int(self.graph.constant(stored, (SCALE * WEIGHT_SCALE, 0)))
        return int(self.graph.constant(stored.astype(np.float32) / 1000))

    def result(self, scale: float = 0.06, zero_point: int = 5) -> int:
        return self.plain(np.int8, (scale, zero_point)) if self.quantized else self.plain(np.float32)

    def plain(self, dtype: Any, quant: tuple[float, int] | None = None) -> int:
        return int(self.graph.tensor(dtype, (), quant))

    def add(self, name: str, inputs: Sequence[Any], out: int | list[int] | None = None, **options: Any) -> None:
        """Adds the operator. Its output is by default like its first input."""
        out = self.graph.add(name, inputs, out, **options)
        self.graph.output(*(out if isinstance(out, list) else [out]))


Build = Callable[[Draft], None]


@dataclass(frozen=True)
class Case:
    family: str
    name: str
    build: Build
    types: tuple[str, ...] = ("float32", "int8")
    rearranges: bool = False  # whether it only moves all of its input, and so is held to the rate of memcpy


FLOAT, INT8 = ("float32",), ("int8",)
STEPS = {"strideH": 1, "strideW": 1, "padding": SAME}


def convolution(size: int, channels: int = 64) -> Build:
    return lambda d: d.add(
        "CONV_2D", [d.image(channels), d.weights(64, size, size, channels), d.bias(64)], d.result(), **STEPS
    )


def depthwise(d: Draft) -> None:
    d.add("DEPTHWISE_CONV_2D", [d.image(), d.weights(1, 3, 3, 64), d.bias(64)], d.result(), depthMultiplier=1, **STEPS)


def transposed_convolution(d: Draft) -> None:
    side = d.size(8, 48)
    inputs = [[1, 2 * side, 2 * side, 32], d.weights(32, 4, 4, 64), d.real(1, side, side, 64)]
    d.add("TRANSPOSE_CONV", inputs, d.result(), strideH=2, strideW=2, padding=SAME)


def fully_connected(rows: int) -> Build:
    def build(d: Draft) -> None:
        width = d.size(64, 1024)
        d.add("FULLY_CONNECTED", [d.real(rows, width), d.weights(width, width), d.bias(width)], d.result(0.25))

    return build


def batched_matmul(d: Draft) -> None:
    length = d.size(16, 192)
    d.add("BATCH_MATMUL", [d.real(8, length, 64), d.real(8, 64, length)], d.result(1.5))


def pool(name: str, size: int, stride: int, channels: int = 64) -> Build:
    window = {"filterHeight": size, "filterWidth": size, "strideH": stride, "strideW": stride}
    return lambda d: d.add(name, [d.image(channels)], padding=SAME if size % 2 else VALID, **window)


def resize(name: str, channels: int, factor: float) -> Build:
    def build(d: Draft) -> None:
        x = d.image(channels)
        side = int(d.shape(x)[1] * factor)
        d.add(name, [x, [side, side]], halfPixelCenters=True)

    return build


def reduction(name: str, axes: list[int], channels: int = 64, scale: float | None = None) -> Build:
    return lambda d: d.add(name, [d.image(channels), axes], d.result(scale) if scale else None, keepDims=True)


def arg_max(channels: int) -> Build:
    return lambda d: d.add("ARG_MAX", [d.image(channels), np.int32(3)], d.plain(np.int32), outputType=2)


def top_k(d: Draft) -> None:
    x = d.real(d.size(1, 64), 1000)
    d.add("TOPK_V2", [x, np.int32(5)], [d.graph.like(x), d.plain(np.int32)])


def unary(name: str, out: tuple[float, int] = (0.06, 5), positive: bool = False, **options: Any) -> Build:
    return lambda d: d.add(name, [d.image(positive=positive)], d.result(*out), **options)


def rows(name: str, length: int, out: tuple[float, int], **options: Any) -> Build:
    return lambda d: d.add(name, [d.real(d.size(4096, 1 << 18) // length, length)], d.result(*out), **options)


def binary(name: str, channels: int = 64, other: str = "same", **options: Any) -> Build:
    def build(d: Draft) -> None:
        x = d.image(channels)
        shape = {"same": d.shape(x), "channel": [channels], "pixel": [*d.shape(x)[:3], 1]}[other]
        if name in ("MAXIMUM", "MINIMUM"):
            d.add(name, [x, d.real(*shape)])
        elif name == "LESS":  # LiteRT compares inexactly between two scales
            d.add(name, [x, d.real(*shape)], d.plain(np.bool_))
        else:
            d.add(name, [x, d.real(*shape, positive=name == "DIV", scale=0.02)], d.result(), **options)

    return build


def power(d: Draft) -> None:
    d.add("POW", [d.image(positive=True), d.image()])


def select(d: Draft) -> None:
    x = d.image()
    d.add("SELECT_V2", [d.given(d.random.random(d.shape(x)) < 0.5), x, d.image()], d.graph.like(x))


def space_to_batch(d: Draft, x: int) -> None:
    d.add("SPACE_TO_BATCH_ND", [x, [2, 2], [[0, 2], [2, 0]]])


def split(d: Draft, channels: int) -> None:
    x = d.image(2 * channels)
    d.add("SPLIT", [np.int32(3), x], [d.graph.like(x), d.graph.like(x)], numSplits=2)


def channels_last(d: Draft, channels: int) -> None:
    side = int((d.size(8192, (1 << 20) // (1 if d.quantized else 4)) / channels) ** 0.5) + 1
    d.add("TRANSPOSE", [d.real(1, channels, side, side), [0, 2, 3, 1]])


def crop(d: Draft, channels: int) -> None:
    x = d.image(channels)
    d.add("SLICE", [x, [0, 1, 1, 0], [1, d.shape(x)[1] - 2, d.shape(x)[2] - 2, channels]])


BORDER = [[0, 0], [1, 1], [1, 1], [0, 0]]
REARRANGEMENTS: dict[str, Callable[[Draft, int], None]] = {
    "space_to_batch": lambda d, c: space_to_batch(d, d.image(c)),
    "batch_to_space": lambda d, c: d.add("BATCH_TO_SPACE_ND", [d.image(c, 4), [2, 2], [[0, 1], [1, 0]]]),
    "space_to_depth": lambda d, c: d.add("SPACE_TO_DEPTH", [d.image(c)], blockSize=2),
    "depth_to_space": lambda d, c: d.add("DEPTH_TO_SPACE", [d.image(4 * c)], blockSize=2),
    "concatenate": lambda d, c: d.add("CONCATENATION", [d.image(c), d.image(c)], axis=3),
    "split": split,
    "pad": lambda d, c: d.add("PAD", [d.image(c), BORDER]),
    "mirror_pad": lambda d, c: d.add("MIRROR_PAD", [d.image(c), BORDER], mode=0),
    "slice": crop,
    "channels_first": lambda d, c: d.add("TRANSPOSE", [d.image(c), [0, 3, 1, 2]]),
    "channels_last": channels_last,
    "swap_rows_and_columns": lambda d, c: d.add("TRANSPOSE", [d.image(c), [0, 2, 1, 3]]),
    "reverse_columns": lambda d, c: d.add("REVERSE_V2", [d.image(c), [2]]),
    "reverse_channels": lambda d, c: d.add("REVERSE_V2", [d.image(c), [3]]),
    "tile": lambda d, c: d.add("TILE", [d.image(c), [1, 1, 2, 1]]),
}


def rearrangement(name: str, channels: int) -> Case:
    return Case(
        "movement", f"{name}, {channels} channels", lambda d: REARRANGEMENTS[name](d, channels), rearranges=True
    )


def gather(width: int) -> Build:
    return lambda d: d.add("GATHER", [d.real(1000, width), d.indices(1000, d.size(4096, 1 << 18) // width)])


def gather_nd(d: Draft) -> None:
    d.add("GATHER_ND", [d.real(32, 32, 16), d.indices(32, d.size(256, 16384), 2)])


def scatter(d: Draft) -> None:
    count = d.size(64, 4096)
    places = d.given(d.random.permutation(2 * count)[:count, None].astype(np.int32))
    updates = d.real(count, 64)
    d.add("SCATTER_ND", [places, updates, [2 * count, 64]], d.graph.like(updates))


def one_hot(d: Draft) -> None:
    inputs = [d.indices(100, d.size(32, 2048)), np.int32(100), np.float32(1), np.float32(0)]
    d.add("ONE_HOT", inputs, d.result(), axis=-1)


def lstm(d: Draft) -> None:
    steps, width = d.size(4, 50), d.size(32, 256)
    weights = [d.weights(width, width) for _ in range(8)]
    state = [d.graph.variable(np.float32, (1, width)) for _ in range(2)]
    inputs = [d.real(1, steps, width), *weights, *[None] * 3, *[d.bias(width) for _ in range(4)], None, None, *state]
    d.add("UNIDIRECTIONAL_SEQUENCE_LSTM", inputs, fusedActivationFunction=Activation.TANH)


def rnn(d: Draft) -> None:
    steps, width = d.size(4, 50), d.size(32, 256)
    inputs = [d.real(1, steps, width), d.weights(width, width), d.weights(width, width), d.bias(width)]
    inputs.append(d.graph.variable(np.float32, (1, width)))
    d.add("UNIDIRECTIONAL_SEQUENCE_RNN", inputs, fusedActivationFunction=Activation.TANH)


def any_boxes(d: Draft, count: int) -> Array:
    """Each is a place in the unit square, and then a size."""
    return np.hstack([d.random.random((count, 2)), d.random.uniform(0.05, 0.3, (count, 2))]).astype(np.float32)


def non_max_suppression(d: Draft) -> None:
    boxes = any_boxes(d, d.size(100, 2000))
    boxes[:, 2:] += boxes[:, :2]
    inputs = [d.given(boxes), d.real(len(boxes), positive=True), np.int32(50), np.float32(0.5), np.float32(0.5)]
    d.add("NON_MAX_SUPPRESSION_V4", inputs, [d.plain(np.int32), d.plain(np.int32)])


def detection(d: Draft) -> None:
    count, classes = d.size(100, 1917), d.size(10, 90)
    options = {"max_detections": 10, "max_classes_per_detection": 1, "num_classes": classes}
    scales = {"y_scale": 10.0, "x_scale": 10.0, "h_scale": 5.0, "w_scale": 5.0}
    custom = flexbuffers.Dumps(options | scales | {"nms_score_threshold": 0.3, "nms_iou_threshold": 0.6})
    inputs = [d.real(1, count, 4), d.real(1, count, classes + 1, scale=1 / 128), any_boxes(d, count)]
    d.add("TFLite_Detection_PostProcess", inputs, [d.result() for _ in range(4)], custom=bytes(custom))


def real_fft(d: Draft) -> None:
    d.add("RFFT2D", [d.real(d.size(1, 96), 1, 512), [1, 512]], d.plain(np.complex64))


def magnitude(d: Draft) -> None:
    pairs = d.random.normal(size=(d.size(4, 512), 512)).astype(np.float32)
    d.add("COMPLEX_ABS", [d.given(pairs.view(np.complex64))], d.result())


def local_response(d: Draft) -> None:
    d.add("LOCAL_RESPONSE_NORMALIZATION", [d.image()], radius=2, bias=1.0, alpha=1e-4, beta=0.75)


PROBABILITY = (1 / 256, -128)
CASES = [
    Case("convolution", "conv 1x1", convolution(1)),
    Case("convolution", "conv 3x3", convolution(3)),
    Case("convolution", "depthwise 3x3", depthwise),
    Case("convolution", "transposed 4x4", transposed_convolution),
    Case("matrix", "fully_connected, 1 row", fully_connected(1)),
    Case("matrix", "fully_connected, 64 rows", fully_connected(64)),
    Case("matrix", "batched_matmul", batched_matmul),
    Case("pooling", "max 2x2", pool("MAX_POOL_2D", 2, 2)),
    Case("pooling", "max 3x3", pool("MAX_POOL_2D", 3, 2)),
    Case("pooling", "max 3x3, 24 channels", pool("MAX_POOL_2D", 3, 2, 24)),
    Case("pooling", "max 2x2, 3 channels", pool("MAX_POOL_2D", 2, 2, 3)),
    Case("pooling", "average 3x3", pool("AVERAGE_POOL_2D", 3, 1)),
    Case("pooling", "l2 2x2", pool("L2_POOL_2D", 2, 2), FLOAT),
    Case("resizing", "bilinear up", resize("RESIZE_BILINEAR", 64, 2)),
    Case("resizing", "bilinear up, 21 channels", resize("RESIZE_BILINEAR", 21, 2)),
    Case("resizing", "bilinear up, 3 channels", resize("RESIZE_BILINEAR", 3, 2)),
    Case("resizing", "bilinear down", resize("RESIZE_BILINEAR", 64, 0.4)),
    Case("resizing", "bilinear down, 3 channels", resize("RESIZE_BILINEAR", 3, 0.4)),
    Case("resizing", "nearest", resize("RESIZE_NEAREST_NEIGHBOR", 64, 2)),
    Case("resizing", "nearest, 3 channels", resize("RESIZE_NEAREST_NEIGHBOR", 3, 1.5)),
    Case("reduction", "mean of pixels", reduction("MEAN", [1, 2])),
    Case("reduction", "mean of pixels, 3 channels", reduction("MEAN", [1, 2], 3)),
    Case("reduction", "mean of pixels, 1280 channels", reduction("MEAN", [1, 2], 1280)),
    Case("reduction", "sum of channels", reduction("SUM", [3], 64, 0.5)),
    Case("reduction", "mean of 768 channels", reduction("MEAN", [3], 768)),
    Case("reduction", "max of pixels", reduction("REDUCE_MAX", [1, 2])),
    Case("reduction", "max of channels", reduction("REDUCE_MAX", [3])),
    Case("reduction", "arg_max of 2", arg_max(2)),
    Case("reduction", "arg_max of 21", arg_max(21)),
    Case("reduction", "arg_max of 1000", arg_max(1000)),
    Case("reduction", "top_k", top_k),
    Case("reduction", "cumulative_sum", lambda d: d.add("CUMSUM", [d.image(), np.int32(2)]), FLOAT),
    Case("activation", "relu6", unary("RELU6", (SCALE, -3))),
    Case("activation", "leaky_relu", unary("LEAKY_RELU", alpha=0.1)),
    Case("activation", "prelu", binary("PRELU", other="channel")),
    Case("activation", "elu", unary("ELU")),
    Case("activation", "gelu", unary("GELU")),
    Case("activation", "gelu by tanh", unary("GELU", approximate=True)),
    Case("activation", "logistic", unary("LOGISTIC", PROBABILITY)),
    Case("activation", "tanh", unary("TANH", (1 / 128, 0))),
    Case("activation", "hard_swish", unary("HARD_SWISH")),
    Case("activation", "softmax of 2", rows("SOFTMAX", 2, PROBABILITY, beta=1.0)),
    Case("activation", "softmax of 21", rows("SOFTMAX", 21, PROBABILITY, beta=1.0)),
    Case("activation", "softmax of 1000", rows("SOFTMAX", 1000, PROBABILITY, beta=1.0)),
    Case("activation", "log_softmax", rows("LOG_SOFTMAX", 1000, (1 / 16, 127))),
    Case("normalization", "l2", rows("L2_NORMALIZATION", 128, (1 / 128, 0))),
    Case("normalization", "local_response", local_response, FLOAT),
    Case("binary", "add", binary("ADD", fusedActivationFunction=Activation.RELU)),
    Case("binary", "add to 3 channels", binary("ADD", 3, "channel")),
    Case("binary", "multiply", binary("MUL")),
    Case("binary", "multiply channels", binary("MUL", other="channel")),
    Case("binary", "multiply pixels", binary("MUL", other="pixel")),
    Case("binary", "divide", binary("DIV"), FLOAT),
    Case("binary", "maximum", binary("MAXIMUM")),
    Case("binary", "squared_difference", binary("SQUARED_DIFFERENCE")),
    Case("binary", "power", power, FLOAT),
    Case("binary", "less", binary("LESS")),
    Case("binary", "select", select),
    Case("unary", "abs", unary("ABS")),
    Case("unary", "exp", unary("EXP", (0.25, -128))),
    Case("unary", "log", unary("LOG", positive=True)),
    Case("unary", "sqrt", unary("SQRT", positive=True), FLOAT),
    Case("unary", "rsqrt", unary("RSQRT", positive=True)),
    Case("unary", "sin", unary("SIN"), FLOAT),
    Case("unary", "floor", unary("FLOOR"), FLOAT),
    Case("conversion", "quantize", lambda d: d.add("QUANTIZE", [d.image()], d.plain(np.int8, (0.05, 1)))),
    Case("conversion", "dequantize", lambda d: d.add("DEQUANTIZE", [d.image()], d.plain(np.float32)), INT8),
    Case("conversion", "cast to int32", lambda d: d.add("CAST", [d.image()], d.plain(np.int32)), FLOAT),
    *[rearrangement(name, channels) for name in REARRANGEMENTS for channels in (3, 64)],
    Case("indexing", "gather rows", gather(256)),
    Case("indexing", "gather elements", gather(1)),
    Case("indexing", "gather_nd", gather_nd),
    Case("indexing", "scatter_nd", scatter, FLOAT),
    Case("indexing", "one_hot", one_hot, FLOAT),
    Case("recurrent", "lstm", lstm, FLOAT),
    Case("recurrent", "rnn", rnn, FLOAT),
    Case("detection", "non_max_suppression", non_max_suppression, FLOAT),
    Case("detection", "post_process", detection, FLOAT),
    Case("signal", "real_fft", real_fft, FLOAT),
    Case("signal", "magnitude", magnitude, FLOAT),
    Case("signal", "atan2", lambda d: d.add("ATAN2", [d.image(), d.image()]), FLOAT),
]
