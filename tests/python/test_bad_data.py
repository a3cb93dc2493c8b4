"""Values that are only known in a run, and must stop it: bad indices, boxes, shapes and paddings, and endless loops.

Each runs on the CPU and on OpenCL, and the model must give the right answer afterwards."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import tegula
from support import OPENCL
from support.onnx_models import assert_close, model_of, session_of
from support.tflite_writer import Graph

pytestmark = pytest.mark.parametrize("device", ["cpu", OPENCL])

f32, s32 = np.float32, np.int32
TABLE = np.arange(12, dtype=f32).reshape(3, 4)
IMAGE = np.arange(16, dtype=f32).reshape(1, 1, 4, 4)
CONSTANTS = {"row": -TABLE[:1], "cell": f32([[7]]), "box": f32([[0, 0, 3, 3]]), "first": [0]}

# The nodes, their input x, a good value for their input v, and then bad ones with the words of their error.
CASES = {
    "gather": ("y = Gather(x, v)", TABLE, [2], [([3], "index 3 "), ([-4], "index -4 "), ([2**40], "out of range")]),
    "gather_nd": ("y = GatherND(x, v)", TABLE, [[2, 3]], [([[2, 4]], "index 4 ")]),
    "gather_elements": ("y = GatherElements(x, v)", TABLE, [[2]], [([[3]], "index 3 ")]),
    "scatter_nd": ("y = ScatterND(x, v, row)", TABLE, [[2]], [([[3]], "index 3 "), ([[-(2**63)]], "out of range")]),
    "scatter_add": ('y = ScatterElements<reduction="add">(x, v, cell)', TABLE, [[1]], [([[2**31]], "out of range")]),
    "computed_index": ("i = Mul(v, v) t = Neg(x) y = Gather(t, i)", TABLE, [1], [([2], "index 4 ")]),
    "box_batch": ("y = RoiAlign(x, box, v)", IMAGE, [0], [([1], "batch index 1 "), ([-1], "batch index -1 ")]),
    "box_corners": ("y = RoiAlign(x, v, first)", IMAGE, f32([[0, 1, 2, 3]]), [(f32([[0, 1, np.nan, 3]]), "finite")]),
    "reshape": ("y = Reshape(x, v)", TABLE, [2, 6], [([5, 2], "12"), ([-1, -1], "open"), ([2**62, 4], "shape")]),
    "expand": ("y = Expand(x, v)", TABLE, [2, 3, 4], [([2, 5, 4], "broadcast"), ([2**50, 3, 4], "limit")]),
    "tile": ("y = Tile(x, v)", TABLE, [2, 1], [([-1, 1], "-1"), ([2**62, 2**62], "limit")]),
    "pad": ("y = Pad(x, v)", TABLE, [1, 0, 0, 2], [([-9, 0, 0, 0], "pad"), ([2**62, 0, 2**62, 0], "pad|limit")]),
    "slice": ("y = Slice(x, first, v, first, v)", TABLE, [2], [([0], "0")]),
    "split": ("y, z = Split(x, v)", TABLE, [1, 2], [([2, 2], "add up to 4"), ([-7, 10], "-7")]),
    "top_k": ("y, z = TopK(x, v)", TABLE, [2], [([5], "5"), ([-1], "-1")]),
    "resize": ("y = Resize(x, , , v)", IMAGE, [1, 1, 8, 8], [([1, 1, -8, 8], "-8"), ([1, 1, 2**40, 8], "limit")]),
}


@pytest.fixture(autouse=True)
def _without_a_cache(monkeypatch):
    monkeypatch.setenv("TEGULA_CACHE", "")


@pytest.mark.parametrize("name", CASES)
def test_a_bad_value_is_an_error(name, device):
    nodes, x, good, bad = CASES[name]
    inputs = {"x": x, "v": np.array(good)}
    constants = {key: value for key, value in CONSTANTS.items() if key in nodes}
    expected = session_of(model_of(nodes, {"x": x}, constants=constants | {"v": good})).run(None, {"x": x})
    model = tegula.Model(model_of(nodes, inputs, constants=constants).SerializeToString(), device=device, threads=1)
    for value, words in bad:
        with pytest.raises(tegula.Error, match=words):
            model.run(x, np.array(value))
        assert_close(model.run(inputs), expected)


def tflite_counting():
    graph = Graph()
    test, body = graph.subgraph(), graph.subgraph()
    i, limit = test.input(s32, ()), test.input(s32, ())
    test.output(test.add("LESS", [i, limit], test.tensor(np.bool_)))
    i, limit = body.input(s32, ()), body.input(s32, ())
    body.output(body.add("ADD", [i, s32(1)]), limit)
    results = [graph.tensor(s32), graph.tensor(s32)]
    graph.add("WHILE", [s32(0), graph.input(s32, ())], results, condSubgraphIndex=1, bodySubgraphIndex=2)
    return graph.finish(results[0])


def onnx_counting():
    """Its body does not decide when to end, so nothing makes the host wait for the device."""
    body = "body (int64 turn, bool going, int32 i) => (bool still, int32 j) { still = Identity(going) j = Add(i, one) }"
    nodes = f"turns = Cast<to=7>(x) y = Loop<body={body}>(turns, , zero)"
    return model_of(nodes, {"x": np.array(0, s32)}, constants={"zero": s32(0), "one": s32(1)}).SerializeToString()


@pytest.mark.parametrize("make", [tflite_counting, onnx_counting])
def test_a_deadline_ends_a_loop(make, device):
    model = tegula.Model(make(), device=device, threads=1, timeout=1)
    with pytest.raises(tegula.Error, match="deadline"):
        model.run(np.array(2**31 - 1, s32))
    assert model.run(np.array(3, s32)) == [3]


@pytest.mark.parametrize("make", [tflite_counting, onnx_counting])
def test_cancelling_ends_every_loop_in_progress_and_no_later_one(make, device):
    model = tegula.Model(make(), device=device, threads=1)
    with ThreadPoolExecutor(2) as pool:
        runs = [pool.submit(model.run, np.array(2**31 - 1, s32)) for _ in range(2)]
        while wait(runs, 0.2).not_done:
            model.cancel()
    assert [run.exception().status for run in runs] == ["cancelled"] * 2
    model.cancel()
    assert model.run(np.array(3, s32)) == [3]
