"""Small files that ask for too much, and tensors past 2 GiB."""

import pickle
import resource
import subprocess
import sys

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

import tegula
from support.tflite_writer import VALID, Graph

FLOAT = TensorProto.FLOAT


def onnx_file(nodes, constants=(), functions=()):
    graph = helper.make_graph(
        nodes,
        "g",
        [helper.make_tensor_value_info("x", FLOAT, [1])],
        [helper.make_tensor_value_info("y", FLOAT, None)],
        [numpy_helper.from_array(np.array(value), name) for name, value in dict(constants).items()],
    )
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    return helper.make_model(graph, opset_imports=opsets, functions=functions).SerializeToString()


def onnx_expanding(*shape):
    return onnx_file([helper.make_node("Expand", ["x", "shape"], ["y"])], {"shape": shape})


def onnx_cycle():
    return onnx_file([helper.make_node("Add", ["x", "z"], ["y"]), helper.make_node("Neg", ["y"], ["z"])])


def onnx_functions(depth, calls, last="Neg"):
    """Each function calls the next one some times in a row."""

    def chain(name, count):
        names = ["x", *(f"t{i}" for i in range(count - 1)), "y"]
        domain = "" if name == "Neg" else "own"
        return [helper.make_node(name, [names[i]], [names[i + 1]], domain=domain) for i in range(count)]

    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    functions = [
        helper.make_function("own", f"f{i}", ["x"], ["y"], chain(f"f{i + 1}" if i + 1 < depth else last, calls), opsets)
        for i in range(depth)
    ]
    return onnx_file(chain("f0", 1), functions=functions)


def tflite_expanding(*shape):
    graph = Graph()
    return graph.finish(graph.add("BROADCAST_TO", [graph.input(np.float32, [1]), list(shape)]))


def tflite_cycle():
    graph = Graph()
    x = graph.input(np.float32, [1])
    z = graph.like(x)
    y = graph.add("ADD", [x, z])
    graph.add("NEG", [y], z)
    return graph.finish(y)


def tflite_branches(depth, calls, loop_back=False):
    """Each subgraph branches to the next one some times in a row."""
    graphs = [Graph()]
    graphs += [graphs[0].subgraph() for _ in range(depth)]
    for index, graph in enumerate(graphs):
        x = graph.input(np.float32, [1])
        target = index + 1 if index < depth else 0
        for _ in range(calls if target or loop_back else 0):
            x = graph.add(
                "IF", [np.array([True]), x], graph.like(x), thenSubgraphIndex=target, elseSubgraphIndex=target
            )
        graph.output(x)
    return graphs[0].finish()


def tflite_endless_initializer():
    graph = Graph()
    first, test, body = (graph.subgraph() for _ in range(3))
    graph.add("CALL_ONCE", [], [], initSubgraphIndex=1)
    handle = first.add("VAR_HANDLE", [], first.tensor("RESOURCE"), sharedName="v")
    result = first.add("WHILE", [first.constant([0.0])], condSubgraphIndex=2, bodySubgraphIndex=3)
    first.add("ASSIGN_VARIABLE", [handle, result], [])
    test.output(test.add("LESS", [test.input(np.float32, [1]), [1.0]], test.tensor(np.bool_)))
    body.output(body.add("NEG", [body.input(np.float32, [1])]))
    return graph.finish(graph.input(np.float32, [1]))


def tflite_convolving(*shape):
    graph = Graph()
    x = graph.add("BROADCAST_TO", [graph.input(np.float32, [1]), list(shape)])
    for _ in range(4):
        x = graph.add("CONV_2D", [x, np.ones((8, 3, 3, 8), np.float32), None], strideW=1, strideH=1)
    return graph.finish(x)


def tflite_resizing_slabs():
    graph = Graph()
    x = graph.add("BROADCAST_TO", [graph.input(np.float32, [1]), [1, 4, 5, 7, 1, 16, 786444, 11]])
    return graph.finish(graph.add("RESIZE_NEAREST_NEIGHBOR", [x, [7, 11]]))


def tflite_scanning():
    """One result reads all of a tensor that is one number."""
    graph = Graph()
    x = graph.add("BROADCAST_TO", [graph.input(np.float32, [1]), [1, 1 << 18, 1 << 18, 1]])
    sizes = {"filterHeight": 1 << 18, "filterWidth": 1 << 17, "strideH": 1, "strideW": 1 << 17}
    return graph.finish(graph.add("MAX_POOL_2D", [x], padding=VALID, **sizes))


def onnx_many_channels():
    """The weights of 2^36 channels are one number."""
    nodes = [
        helper.make_node("Cast", ["one"], ["w1"], to=TensorProto.INT8),
        helper.make_node("Cast", ["x"], ["bytes"], to=TensorProto.UINT8),
        helper.make_node("Expand", ["w1", "shape"], ["w"]),
        helper.make_node("MatMulInteger", ["bytes", "w"], ["sums"]),
        helper.make_node("Cast", ["sums"], ["y"], to=TensorProto.FLOAT),
    ]
    return onnx_file(nodes, {"shape": [1, 1 << 36], "one": [1]})


GREEDY = {
    "channels.onnx": (onnx_many_channels, "memory"),
    "images.tflite": (lambda: tflite_convolving(1 << 27, 8, 8, 8), "out of memory"),
    "rows.tflite": (lambda: tflite_convolving(1, 1 << 29, 16, 8), "out of memory"),
    "slabs.tflite": (tflite_resizing_slabs, "out of memory"),
    "scanning.tflite": (tflite_scanning, "out of memory"),
    "endless.tflite": (tflite_endless_initializer, "more work than the limit"),
    "terabytes.onnx": (lambda: onnx_expanding(1 << 21, 1 << 21), "above the limit"),
    "terabytes.tflite": (lambda: tflite_expanding(1 << 21, 1 << 21), "above the limit"),
    "gigabytes.onnx": (lambda: onnx_expanding(1 << 18, 1 << 18), "out of memory"),
    "gigabytes.tflite": (lambda: tflite_expanding(1 << 18, 1 << 18), "out of memory"),
    "cycle.onnx": (onnx_cycle, "has a cycle"),
    "cycle.tflite": (tflite_cycle, "tensor 1"),
    "recursion.onnx": (lambda: onnx_functions(2, 1, last="f0"), "nest"),
    "recursion.tflite": (lambda: tflite_branches(2, 1, loop_back=True), "itself"),
    "deep.onnx": (lambda: onnx_functions(500, 1), "nest"),
    "deep.tflite": (lambda: tflite_branches(500, 1), "nest"),
    "multiplying.onnx": (lambda: onnx_functions(20, 10), "expand to more"),
    "multiplying.tflite": (lambda: tflite_branches(20, 10), "limit"),
}


def cap_resources():
    resource.setrlimit(resource.RLIMIT_AS, (1 << 30, 1 << 30))
    resource.setrlimit(resource.RLIMIT_CPU, (1, 1))


@pytest.mark.parametrize("name", GREEDY)
def test_a_greedy_file_is_refused_within_a_second_and_a_gigabyte(name, tool, tmp_path):
    make, words = GREEDY[name]
    (tmp_path / name).write_bytes(make())
    np.save(tmp_path / "x.npy", np.ones(1, np.float32))
    command = [tool, "run", tmp_path / name, tmp_path / "x.npy"]
    process = subprocess.run(command, capture_output=True, text=True, check=False, preexec_fn=cap_resources)
    assert process.returncode == 1, process.stderr
    assert words in process.stderr.replace(name, "")


def test_a_tensor_of_more_than_two_gibibytes():
    """The input's zeros are never written, so only the output takes memory."""
    shape = (2**15 + 1, 2**16)
    graph = Graph()
    x = graph.input(np.uint8, shape, (1.0, 0))
    y = graph.add("QUANTIZE", [x], graph.tensor(np.int8, shape, (1.0, -100)))
    model = tegula.Model(graph.finish(y, graph.add("REDUCE_MAX", [y, [1]])))

    marks = {(0, 5): 7, (2**15 - 1, 2**16 - 1): 8, (2**15, 0): 9, (2**15, 2**16 - 1): 10}
    array = np.zeros(shape, np.uint8)
    for place, mark in marks.items():
        array[place] = mark
    whole, largest = model.run(array)
    assert whole.nbytes > 2**31
    assert {place: whole[place] + 100 for place in marks} == marks
    assert whole.min() == -100
    assert {row: largest[row] + 100 for row in np.flatnonzero(largest != -100)} == {0: 7, 2**15 - 1: 8, 2**15: 10}


RESIDENT = """
import sys, tegula
def resident():
    return int(open("/proc/self/statm").read().split()[1])
before = resident()
model = tegula.Model(open(sys.argv[1], "rb").read() if sys.argv[2] == "bytes" else sys.argv[1])
print(resident() - before)
"""


def test_a_large_model_drops_its_raw_weights_and_pickles_from_its_file(tmp_path):
    weights = np.random.default_rng(0).random((2048, 4096), np.float32)
    graph, path = Graph(), tmp_path / "large.tflite"
    path.write_bytes(graph.finish(graph.add("FULLY_CONNECTED", [graph.input(np.float32, [1, 4096]), weights, None])))
    owned, borrowed = (int(subprocess.check_output([sys.executable, "-c", RESIDENT, path, x])) for x in ("", "bytes"))
    assert owned < 0.7 * borrowed

    model, x = tegula.Model(path), np.ones((1, 4096), np.float32)
    np.testing.assert_allclose(pickle.loads(pickle.dumps(model)).run(x)[0][0], weights.sum(1), rtol=1e-4)
    path.write_bytes(b"another")
    np.testing.assert_allclose(model.run(x)[0][0], weights.sum(1), rtol=1e-4)
    with pytest.raises(tegula.Error, match="has changed since"):
        pickle.dumps(model)


@pytest.mark.parametrize("shift", range(4))
def test_a_large_onnx_file_has_its_weights_at_any_alignment(shift, tmp_path):
    table = np.arange(1 << 21, dtype=np.float32)
    name = "w" * (1 + shift)
    ports = [helper.make_tensor_value_info("i", TensorProto.INT64, [None]), helper.make_tensor_value_info("y", 1, None)]
    nodes = [helper.make_node("Gather", [name, "i"], ["y"])]
    graph = helper.make_graph(nodes, "g", ports[:1], ports[1:], [numpy_helper.from_array(table, name)])
    model = helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], producer_name="p" * 3 * shift)
    (tmp_path / "large.onnx").write_bytes(model.SerializeToString())
    indices = np.array([0, 1, 77777, len(table) - 1])
    np.testing.assert_array_equal(tegula.Model(tmp_path / "large.onnx").run(indices)[0], indices)


def test_a_band_of_a_chain_may_read_nothing_but_padding():
    ports = [helper.make_tensor_value_info("x", 1, [1, 3, 255, 255]), helper.make_tensor_value_info("y", 1, None)]
    pool = helper.make_node("AveragePool", ["x"], ["y"], kernel_shape=[3, 3], pads=[0, 0, 900, 0], count_include_pad=1)
    model = helper.make_model(
        helper.make_graph([pool], "g", ports[:1], ports[1:]), opset_imports=[helper.make_opsetid("", 17)]
    )
    (y,) = tegula.Model(model.SerializeToString(), threads=3).run(np.ones((1, 3, 255, 255), np.float32))
    np.testing.assert_allclose(y[:, :, :253], 1, rtol=1e-6)
    assert not y[:, :, 255:].any()
