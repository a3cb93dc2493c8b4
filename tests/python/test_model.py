"""tegula.Model."""

import gc
import pickle
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import tegula
from support.tflite_writer import Graph

A = np.arange(6, dtype=np.float32).reshape(2, 3)
B = np.full((2, 3), 10, np.float32)


def difference_and_sum(shape=(2, 3)):
    graph = Graph()
    a, b = graph.input(np.float32, shape), graph.input(np.float32, shape)
    return graph.finish(graph.add("SUB", [a, b]), graph.add("ADD", [a, b]))


def counter():
    """Adds each input to a total that it keeps, and returns the total."""
    graph = Graph()
    x, total = graph.input(np.float32, [1]), graph.variable(np.float32, [1])
    graph.add("ADD", [x, total], total)
    return graph.finish(graph.add("ABS", [total]))


ONE = np.ones(1, np.float32)


@pytest.fixture
def model():
    return tegula.Model(difference_and_sum(), threads=1)


def test_ports_describe_the_model():
    graph = Graph()
    x = graph.input(np.int8, [-1, 3], (0.5, -3))
    model = tegula.Model(graph.finish(graph.add("DEQUANTIZE", [x], graph.tensor(np.float32, [-1, 3]))))
    (port,) = model.inputs
    assert (port.name, port.shape, port.dtype, tuple(port.quantization)) == ("t0", (-1, 3), np.int8, (0.5, -3))
    assert (model.outputs[0].dtype, model.outputs[0].quantization) == (np.float32, None)


@pytest.mark.parametrize(
    ("inputs", "named"), [((A, B), {}), ((A,), {"t1": B}), ((), {"t1": B, "t0": A}), (({"t1": B, "t0": A},), {})]
)
def test_inputs_come_in_order_or_by_name(model, inputs, named):
    np.testing.assert_array_equal(model.run(*inputs, **named), [A - B, A + B])


class Foreign:
    """A tensor of another library, which offers nothing but DLPack."""

    def __init__(self, array):
        self.__dlpack__, self.__dlpack_device__ = array.__dlpack__, array.__dlpack_device__

    def __dlpack__(self, **options): ...

    def __dlpack_device__(self): ...


def misaligned(array):
    return np.frombuffer(b"\0" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


@pytest.mark.parametrize(
    "form",
    [
        np.asfortranarray,
        lambda a: np.repeat(a, 2, axis=1)[:, ::2],
        lambda a: a[::-1, ::-1].copy()[::-1, ::-1],
        lambda a: a.astype(">f4"),
        misaligned,
        np.ndarray.tolist,
        memoryview,
        Foreign,
    ],
)
def test_any_form_of_array_is_taken(model, form):
    np.testing.assert_array_equal(model.run(form(A), np.broadcast_to(B[0, 0], (2, 3))), [A - B, A + B])


@pytest.mark.parametrize(
    ("inputs", "named", "words"),
    [
        ((A.astype(np.float64), B), {}, 'input 0 "t0" has type float64; expected float32'),
        ((A, B.T), {}, r'input 1 "t1": expected shape \[2, 3\], but got \[3, 2\]'),
        ((A, np.zeros([1] * 9, np.float32)), {}, r"expected \(2, 3\)"),
        ((A, None), {}, "has type object"),
        ((A, [[1, 2], [3]]), {}, 'input 1 "t1" is not an array'),
        ((A,), {}, "input 't1' is missing"),
        ((A, B, B), {}, "3 inputs were given, but the model takes 2"),
        ((A, B), {"t0": A}, "input 't0' is given twice"),
        ((A,), {"b": B}, r"no input 'b'; its inputs are \['t0', 't1'\]"),
    ],
)
def test_a_wrong_input_says_what_was_expected(model, inputs, named, words):
    with pytest.raises(tegula.Error, match=words):
        model.run(*inputs, **named)
    np.testing.assert_array_equal(model.run(A, B)[1], A + B)


def test_outputs_are_new_and_outlive_the_model():
    content = bytearray(difference_and_sum())
    model = tegula.Model(content)
    content[:] = bytes(len(content))
    first, second = model.run(A, B), model.run(B, A)
    del model
    gc.collect()
    np.testing.assert_array_equal([first[0], second[0]], [A - B, B - A])


def test_a_call_leaks_no_references(model):
    a, strided = A.copy(), np.asfortranarray(B)
    before = sys.getrefcount(a), sys.getrefcount(strided), sys.getallocatedblocks()
    for _ in range(1000):
        model.run(a, t1=strided)
        with pytest.raises(tegula.Error):
            model.run(a, strided.T)
    gc.collect()
    assert (sys.getrefcount(a), sys.getrefcount(strided)) == before[:2]
    assert sys.getallocatedblocks() < before[2] + 500


def test_threads_share_a_model_with_shapes_of_their_own():
    model = tegula.Model(difference_and_sum((-1, 3)), threads=2)

    def work(rows):
        a = np.arange(rows * 3, dtype=np.float32).reshape(rows, 3)
        return all(np.array_equal(model.run(a, a + turn)[1], 2 * a + turn) for turn in range(100))

    with ThreadPoolExecutor(8) as pool:
        assert all(pool.map(work, range(0, 16000, 1000)))


def test_a_run_releases_the_gil():
    model = tegula.Model(difference_and_sum((-1,)), threads=1)
    x, stop, turns = np.ones(1 << 20, np.float32), threading.Event(), []

    def work():
        while not stop.is_set() and len(turns) < 2000:
            turns.append(len(model.run(x, x)))

    interval = sys.getswitchinterval()
    sys.setswitchinterval(1000)  # so this thread goes on only if the other lets go by itself
    try:
        worker = threading.Thread(target=work)
        worker.start()
        time.sleep(0)
        stop.set()
        worker.join()
    finally:
        sys.setswitchinterval(interval)
    assert len(turns) < 2000


def test_threads_take_turns_on_one_state():
    model = tegula.Model(counter())
    with ThreadPoolExecutor(8) as pool:
        totals = sorted(pool.map(lambda _: model.run(ONE)[0].item(), range(500)))
    assert totals == list(range(1, 501))


def test_state_is_saved_restored_reset_and_kept_apart():
    model = tegula.Model(counter())
    model.run(ONE)
    saved, stream = model.save_state(), model.new_stream()
    assert (model.run(ONE), stream.run(ONE)) == ([2], [1])
    model.restore_state(saved)
    assert model.run(ONE) == [2]
    model.reset_state()
    assert model.run(ONE) == [1]
    with pytest.raises(tegula.Error, match="state"):
        model.restore_state(saved[:-1])


def test_steps_and_profile(model):
    assert {(step.device, bool(step.kernel), bool(step.isa)) for step in model.steps} == {("cpu", True, True)}
    assert {step.isa for step in tegula.Model(difference_and_sum(), isa="portable").steps} == {"portable"}
    profile = model.profile(A, B)
    assert [step.name for step in profile] == [step.name for step in model.steps]
    assert sum(step.seconds for step in profile) > 0


def test_prepare_describes_outputs_for_other_shapes():
    model = tegula.Model(difference_and_sum(), resizable=True)
    x = np.ones((5, 3), np.float32)
    assert [info.shape for info in model.prepare(x, x)] == [(5, 3), (5, 3)]
    np.testing.assert_array_equal(model.run(x, x)[1], 2 * x)


def test_a_pickle_carries_the_file_the_options_and_the_state(tmp_path):
    path = tmp_path / "counter.tflite"
    path.write_bytes(counter())
    model = tegula.Model(path, threads=3, isa="portable")
    model.run(ONE)
    path.write_bytes(difference_and_sum())
    copy = pickle.loads(pickle.dumps(model))
    assert (copy.threads, copy.isa, copy.run(ONE), model.run(ONE)) == (3, "portable", [2], [2])


def test_a_pickle_finds_external_data(tmp_path):
    x, y = (helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, [2, 3]) for name in "xy")
    nodes, weights = [helper.make_node("Add", ["x", "b"], ["y"])], [numpy_helper.from_array(B, "b")]
    proto = helper.make_model(helper.make_graph(nodes, "g", [x], [y], weights))
    onnx.save(proto, tmp_path / "add.onnx", save_as_external_data=True, location="add.data", size_threshold=0)
    copy = pickle.loads(pickle.dumps(tegula.Model(tmp_path / "add.onnx")))
    np.testing.assert_array_equal(copy.run(A)[0], A + B)


def test_signatures_share_state_and_pickle(shared):
    model = tegula.Model(shared / "converter/stream.tflite")
    x = np.ones((1, 1, 8), np.float32)
    fresh = model.new_stream().signature("step").run(x=x)[0]
    model.signature("set_state").run(x=np.full((1, 4, 8), 5, np.float32))
    copy = pickle.loads(pickle.dumps(model.signature("step")))
    after = model.signature("step").run(x=x)[0]
    assert not np.array_equal(after, fresh)
    np.testing.assert_array_equal(copy.run(x=x)[0], after)
    with pytest.raises(tegula.Error, match="no signature 'walk'"):
        model.signature("walk")


@pytest.mark.parametrize(
    ("source", "options", "status", "words"),
    [
        ("absent.tflite", {}, "input or output error", "absent.tflite"),
        (b"", {}, "invalid", "empty"),
        (difference_and_sum()[:100], {}, "invalid", "cut short"),
        (difference_and_sum(), {"device": "abacus"}, "invalid", "abacus"),
        (difference_and_sum(), {"device": "opencl:99"}, "device error", "OpenCL"),
        (difference_and_sum(), {"threads": -2}, "invalid", "-2"),
    ],
    ids=["absent", "empty", "cut short", "unknown device", "absent device", "threads"],
)
def test_errors_have_a_status_and_pickle(source, options, status, words):
    with pytest.raises(tegula.Error, match=words) as caught:
        tegula.Model(source, **options)
    copy = pickle.loads(pickle.dumps(caught.value))
    assert (copy.status, str(copy)) == (status, str(caught.value))
