"""Deadlines and cancellation: in endless loops, in planning, and within steps that would take minutes."""

from concurrent.futures import ThreadPoolExecutor, wait

import numpy as np
import pytest

import tegula
from support import OPENCL
from support.onnx_models import model_of
from support.tflite_writer import Graph

pytestmark = pytest.mark.usefixtures("without_a_cache")

s32 = np.int32
ONE = np.ones(1, np.float32)
each_device = pytest.mark.parametrize("device", ["cpu", OPENCL])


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


@each_device
@pytest.mark.parametrize("make", [tflite_counting, onnx_counting])
def test_a_deadline_ends_a_loop(make, device):
    model = tegula.Model(make(), device=device, threads=1, timeout=1)
    with pytest.raises(tegula.Error, match="deadline"):
        model.run(np.array(2**31 - 1, s32))


@each_device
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


def tflite_stretching(width):
    graph = Graph()
    x = graph.add("RESHAPE", [graph.add("TILE", [graph.input(np.float32, [1]), [4]]), [1, 2, 2, 1]])
    return graph.finish(*(graph.add("RESIZE_BILINEAR", [x, [3, width + i]]) for i in range(500)))


def test_a_very_large_plan_is_left_to_a_run_that_can_be_stopped():
    model = tegula.Model(tflite_stretching(1 << 20), timeout=0.05)
    with pytest.raises(tegula.Error, match="deadline"):
        model.run(ONE)


def suppressing():
    """No two of a million boxes overlap, so each meets all before it."""
    graph = Graph()
    corners = graph.add("RANGE", [np.float32(0), np.float32(4e6), np.float32(1)], graph.tensor(np.float32))
    boxes = graph.add("RESHAPE", [corners, [-1, 4]])
    scores = graph.add("BROADCAST_TO", [graph.input(np.float32, [1]), [1_000_000]])
    inputs = [boxes, scores, np.int32(1_000_000), np.float32(0.5), np.float32(0)]
    return graph.finish(*graph.add("NON_MAX_SUPPRESSION_V4", inputs, [graph.tensor(np.int32) for _ in range(2)]))


def multiplying():
    graph = Graph()
    x = graph.add("BROADCAST_TO", [graph.input(np.float32, [1]), [1, 1000, 1000, 1]])
    kernel = graph.add("BROADCAST_TO", [graph.graph.inputs[0], [1, 500, 500, 1]])
    return graph.finish(graph.add("CONV_2D", [x, kernel, None], strideW=1, strideH=1))


def along_one_row(nodes, width):
    """The nodes get `row`, of one channel, and `kernel`, which is half as long."""
    shapes = {"whole": [1, 1, 1, width], "half": [1, 1, 1, width // 2]}
    nodes = f"row = Expand(x, whole) kernel = Expand(x, half) {nodes}"
    return lambda: model_of(nodes, {"x": ONE}, constants=shapes).SerializeToString()


LONG_STEPS = {
    "suppression": suppressing,
    "conv": multiplying,
    "pool_of_a_row": along_one_row(f"y = MaxPool<kernel_shape=[1, {1 << 21}]>(row)", 1 << 22),
    "conv_of_a_row": along_one_row("y = Conv(row, kernel)", 1 << 22),
    "depthwise_of_a_row": along_one_row(
        "a = Concat<axis=1>(row, row) b = Concat<axis=0>(kernel, kernel) y = Conv<group=2>(a, b)", 1 << 20
    ),
    "column_into_a_row": along_one_row(
        'a = Transpose<perm=[0, 1, 3, 2]>(row) y = Resize<mode="linear", antialias=1>(a, , , whole)', 1 << 16
    ),
}


@pytest.mark.parametrize("name", LONG_STEPS)
def test_a_deadline_ends_a_step_that_would_take_minutes(name):
    with pytest.raises(tegula.Error, match="deadline"):
        tegula.Model(LONG_STEPS[name](), threads=1, timeout=0.2).run(ONE)
