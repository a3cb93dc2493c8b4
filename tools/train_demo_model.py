"""Trains the int8 classifier that `tegula demo` runs, and writes it and its ten test images to cli/demo/.

    apt-get install dataset-fashion-mnist
    pip install numpy pillow ai-edge-litert
    python tools/train_demo_model.py

The data is Fashion-MNIST, by Han Xiao, Kashif Rasul and Roland Vollgraf: (c) 2017 Zalando SE, under the MIT licence.
LiteRT supplies the classes of the TFLite schema, and scores the finished file.
"""

import argparse
import gzip
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flatbuffers
import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter
from numpy.typing import NDArray
from PIL import Image

Array = NDArray[Any]
Grid = tuple[float, int]  # a scale and a zero point

INPUT_GRID = (1 / 255, -128)
SOFTMAX_GRID = (1 / 256, -128)
BATCH = 128


def read_set(folder: Path, name: str) -> tuple[Array, Array]:
    """Images [N, 28, 28, 1] and their labels."""
    images = np.frombuffer(gzip.decompress((folder / f"{name}-images-idx3-ubyte.gz").read_bytes()), np.uint8, offset=16)
    labels = np.frombuffer(gzip.decompress((folder / f"{name}-labels-idx1-ubyte.gz").read_bytes()), np.uint8, offset=8)
    return images.reshape(-1, 28, 28, 1), labels


@dataclass
class Layer:
    """A convolution without padding. One whose kernel covers its input is a fully connected layer."""

    weights: Array  # [outputs, height, width, inputs]
    bias: Array
    stride: int
    relu: bool

    def forward(self, x: Array) -> Array:
        size = self.weights.shape[1]
        windows = np.lib.stride_tricks.sliding_window_view(x, (size, size), (1, 2))[:, :: self.stride, :: self.stride]
        self.input_shape = x.shape
        self.patches = windows.transpose(0, 1, 2, 4, 5, 3).reshape(-1, self.weights[0].size)
        y = (self.patches @ self.weights.reshape(len(self.bias), -1).T + self.bias).reshape(*windows.shape[:3], -1)
        output: Array = np.maximum(y, 0) if self.relu else y
        self.output = output
        return output

    def backward(self, dy: Array, needs_input: bool) -> tuple[Array, list[Array]]:
        """The gradients of the input, and of the weights and bias."""
        rows = (dy * (self.output > 0) if self.relu else dy).reshape(-1, len(self.bias))
        dx = np.zeros(self.input_shape, np.float32)
        size, step, (_, height, width, _) = self.weights.shape[1], self.stride, dy.shape
        for i, j in np.ndindex(size, size) if needs_input else ():
            part = (rows @ self.weights[:, i, j]).reshape(len(dy), height, width, -1)
            dx[:, i : i + step * height : step, j : j + step * width : step] += part
        return dx, [(rows.T @ self.patches).reshape(self.weights.shape), rows.sum(0)]


def make_network(random: np.random.Generator) -> list[Layer]:
    def layer(inputs: int, outputs: int, size: int, stride: int, relu: bool = True) -> Layer:
        weights = random.normal(0, (2 / (inputs * size * size)) ** 0.5, (outputs, size, size, inputs))
        return Layer(weights.astype(np.float32), np.zeros(outputs, np.float32), stride, relu)

    return [layer(1, 16, 4, 2), layer(16, 32, 3, 2), layer(32, 32, 3, 1), layer(32, 10, 4, 1, relu=False)]


def logits_of(network: list[Layer], images: Array) -> Array:
    x = images.astype(np.float32) / np.float32(255)
    for layer in network:
        x = layer.forward(x)
    return x.reshape(len(images), -1)


def gradients_of(network: list[Layer], images: Array, labels: Array) -> list[Array]:
    """Of the mean cross-entropy, for each layer's weights and bias in turn."""
    logits = logits_of(network, images)
    odds = np.exp(logits - logits.max(1, keepdims=True))
    dy = (odds / odds.sum(1, keepdims=True) - np.eye(10, dtype=np.float32)[labels])[:, None, None] / len(images)
    gradients: list[Array] = []
    for layer in reversed(network):
        dy, own = layer.backward(dy, needs_input=layer is not network[0])
        gradients[:0] = own
    return gradients


def train(network: list[Layer], images: Array, labels: Array, epochs: int, random: np.random.Generator) -> None:
    """Adam, at a rate that falls to zero."""
    parameters = [array for layer in network for array in (layer.weights, layer.bias)]
    means, squares = ([np.zeros_like(array) for array in parameters] for _ in range(2))
    order = np.concatenate([random.permutation(len(images)) for _ in range(epochs)])
    batches = np.array_split(order, len(order) // BATCH)
    for step, batch in enumerate(batches, 1):
        rate = 0.005 * (1 - step / len(batches)) * (1 - 0.999**step) ** 0.5 / (1 - 0.9**step)
        gradients = gradients_of(network, images[batch], labels[batch])
        for parameter, gradient, mean, square in zip(parameters, gradients, means, squares, strict=True):
            mean += 0.1 * (gradient - mean)
            square += 0.001 * (gradient**2 - square)
            parameter -= rate * mean / (np.sqrt(square) + 1e-8)


def grid_for(values: Array) -> Grid:
    low, high = min(float(values.min()), 0), max(float(values.max()), 0)
    return (high - low) / 255, round(-128 - low * 255 / (high - low))


class Writer:
    """A TFLite model in the making."""

    def __init__(self) -> None:
        self.graph = schema.SubGraphT(tensors=[], operators=[], name="fashion")
        self.model = schema.ModelT(version=3, operatorCodes=[], subgraphs=[self.graph], buffers=[schema.BufferT()])

    def tensor(self, name: str, shape: Any, grid: tuple[Any, int], data: Array | None = None) -> int:
        scales = np.ravel(grid[0]).tolist()
        quantization = schema.QuantizationParametersT(scale=scales, zeroPoint=[grid[1]] * len(scales))
        tensor = schema.TensorT(shape=list(shape), type=schema.TensorType.INT8, name=name, quantization=quantization)
        if data is not None:
            tensor.type, tensor.buffer = getattr(schema.TensorType, data.dtype.name.upper()), len(self.model.buffers)
            self.model.buffers.append(schema.BufferT(data=np.frombuffer(data.tobytes(), np.uint8)))
        self.graph.tensors.append(tensor)
        return len(self.graph.tensors) - 1

    def operator(self, name: str, options: Any, inputs: list[int], output: int) -> int:
        code = getattr(schema.BuiltinOperator, name)
        operator = schema.OperatorT(opcodeIndex=len(self.model.operatorCodes), inputs=inputs, outputs=[output])
        operator.builtinOptionsType = getattr(schema.BuiltinOptions, type(options).__name__.removesuffix("T"))
        operator.builtinOptions = options
        self.model.operatorCodes.append(schema.OperatorCodeT(deprecatedBuiltinCode=code, builtinCode=code))
        self.graph.operators.append(operator)
        return output

    def finish(self, first: int, last: int) -> bytes:
        self.graph.inputs, self.graph.outputs = [first], [last]
        builder = flatbuffers.Builder()
        builder.Finish(self.model.Pack(builder), b"TFL3")
        return bytes(builder.Output())


def add_layer(writer: Writer, name: str, layer: Layer, x: int, input_scale: float) -> int:
    scales = np.abs(layer.weights).max((1, 2, 3)) / 127
    weights = np.rint(layer.weights / scales[:, None, None, None]).astype(np.int8)
    bias = np.rint(layer.bias / (scales * input_scale)).astype(np.int32)
    shape: tuple[int, ...] = (1, *layer.output.shape[1:])
    if layer.relu:
        kind, options = "CONV_2D", schema.Conv2DOptionsT(schema.Padding.VALID, layer.stride, layer.stride)
        options.fusedActivationFunction = schema.ActivationFunctionType.RELU
    else:
        kind, options = "FULLY_CONNECTED", schema.FullyConnectedOptionsT()
        weights, shape = weights.reshape(len(bias), -1), (1, len(bias))
    inputs = [
        x,
        writer.tensor(f"{name}/weights", weights.shape, (scales, 0), weights),
        writer.tensor(f"{name}/bias", bias.shape, (scales * input_scale, 0), bias),
    ]
    return writer.operator(kind, options, inputs, writer.tensor(name, shape, grid_for(layer.output)))


def export(network: list[Layer], calibration: Array) -> bytes:
    """Quantizes each layer over the range that the calibration images reach."""
    logits_of(network, calibration)
    writer = Writer()
    x = first = writer.tensor("image", (1, 28, 28, 1), INPUT_GRID)
    scale = INPUT_GRID[0]
    for number, layer in enumerate(network):
        x, scale = add_layer(writer, f"layer{number}", layer, x, scale), grid_for(layer.output)[0]
    scores = writer.tensor("scores", (1, 10), SOFTMAX_GRID)
    return writer.finish(first, writer.operator("SOFTMAX", schema.SoftmaxOptionsT(beta=1.0), [x], scores))


def accuracy_of(model: bytes, images: Array, labels: Array) -> float:
    interpreter = Interpreter(model_content=model)
    interpreter.allocate_tensors()
    right = 0
    for image, label in zip(images, labels, strict=True):
        interpreter.set_tensor(interpreter.get_input_details()[0]["index"], (image[None] ^ 128).view(np.int8))
        interpreter.invoke()
        right += interpreter.get_tensor(interpreter.get_output_details()[0]["index"]).argmax() == label
    return right / len(images)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--data", type=Path, default=Path("/usr/share/datasets/fashion-mnist"))
    parser.add_argument("--output", type=Path, default=Path(__file__).resolve().parents[1] / "cli/demo")
    parser.add_argument("--epochs", type=int, default=6)
    arguments = parser.parse_args()

    random = np.random.default_rng(0)
    images, labels = read_set(arguments.data, "train")
    test_images, test_labels = read_set(arguments.data, "t10k")
    network = make_network(random)
    train(network, images, labels, arguments.epochs, random)
    model = export(network, images[:1000])

    (arguments.output / "classifier.tflite").write_bytes(model)
    firsts = [test_labels.tolist().index(label) for label in range(10)]
    Image.fromarray(test_images[firsts].reshape(-1, 28)).save(arguments.output / "images.png", optimize=True)
    print(f"{len(model)} bytes; {accuracy_of(model, test_images, test_labels):.1%} right on the test set")


if __name__ == "__main__":
    main()
