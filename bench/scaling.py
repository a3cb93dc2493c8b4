"""Times loading and planning at 1,000, 10,000 and 100,000 nodes. The time for each node should stay level."""

from __future__ import annotations

import functools
import sys
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np
from onnx import TensorProto, helper, numpy_helper

import tegula

sys.path.append(str(Path(__file__).resolve().parents[1] / "tests" / "python"))
from support.tflite_writer import Graph

SHAPE = [1, 4, 4, 4]
WEIGHTS = np.eye(4, dtype=np.float32)


def onnx_chain(count: int) -> bytes:
    """Residual blocks of a convolution, a softmax and a sum."""
    nodes, weights = [], []
    for i in range(count // 3):
        weights.append(numpy_helper.from_array(WEIGHTS.reshape(4, 4, 1, 1) * i, f"w{i}"))
        nodes += [
            helper.make_node("Conv", [f"x{i}", f"w{i}"], [f"a{i}"]),
            helper.make_node("Softmax", [f"a{i}"], [f"b{i}"], axis=1),
            helper.make_node("Add", [f"b{i}", f"x{i}"], [f"x{i + 1}"]),
        ]
    ports = [helper.make_tensor_value_info(name, TensorProto.FLOAT, SHAPE) for name in ("x0", f"x{count // 3}")]
    graph = helper.make_graph(nodes, "chain", ports[:1], ports[1:], weights)
    return bytes(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]).SerializeToString())


def tflite_chain(count: int) -> bytes:
    """The same blocks."""
    graph = Graph()
    x = graph.input(np.float32, SHAPE)
    for i in range(count // 3):
        a = graph.add("CONV_2D", [x, WEIGHTS.reshape(4, 1, 1, 4) * i, None], strideW=1, strideH=1)
        x = graph.add("ADD", [graph.add("SOFTMAX", [a], beta=1.0), x])
    return bytes(graph.finish(x))


def tflite_fan(count: int) -> bytes:
    """Every tensor is alive at once, until one node joins them."""
    graph = Graph()
    x = graph.input(np.float32, SHAPE)
    branches = [graph.add("SOFTMAX", [x], beta=1.0 + i) for i in range(count)]
    return bytes(graph.finish(graph.add("ADD_N", branches)))


def main() -> None:
    makers: list[Callable[[int], bytes]] = [onnx_chain, tflite_chain, tflite_fan]
    print(f"{'graph':14}{'nodes':>8}{'ms':>10}{'us a node':>12}")
    for make in makers:
        for count in (1_000, 10_000, 100_000):
            seconds = min(timeit.repeat(functools.partial(tegula.Model, make(count), threads=1), number=1, repeat=3))
            print(f"{make.__name__:14}{count:8}{seconds * 1e3:10.1f}{seconds / count * 1e6:12.2f}", flush=True)


if __name__ == "__main__":
    main()
