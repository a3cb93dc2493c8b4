"""Small .tflite files that come with their answers."""

import numpy as np
import pytest

from places import shared_files
from support import load
from support.faults import check_fault
from support.litert import assert_agrees, assert_as_close, distance, float_tolerance, real_results


@pytest.mark.parametrize("name", shared_files("faults/*.tflite", "faults/*.onnx"))
@pytest.mark.parametrize("optimize", [True, False])
def test_fault(shared, name, optimize):
    check_fault(shared / name, optimize=optimize)


def raw_tensor(path, like):
    """Each file starts with one byte too many."""
    return np.frombuffer(path.read_bytes()[1:], like.dtype).reshape(like.shape)


@pytest.mark.parametrize(
    "name", [name for name in shared_files("conformance/tflite/glow/*.tflite") if "post" not in name]
)
def test_glow(shared, name):
    path = shared / name
    model = load(path)
    outputs = model.run(*(raw_tensor(path.with_suffix(f".inp{i}"), port) for i, port in enumerate(model.inputs)))
    assert len(outputs) == len(list(path.parent.glob(f"{path.stem}.out*")))
    for i, output in enumerate(outputs):
        expected = raw_tensor(path.with_suffix(f".out{i}"), output)
        assert distance(output, expected) <= (float_tolerance(expected) if output.dtype.kind == "f" else 0)


@pytest.mark.parametrize("kind", ["fast", "regular"])
def test_glow_detection(shared, kind):
    folder, stem = shared / "conformance/tflite/glow", "tflite_detection_post_processing"
    content = (folder / f"{stem}_{kind}.tflite").read_bytes()
    inputs = [
        raw_tensor(folder / f"{stem}_{part}.bin", port)
        for part, port in zip(["boxes", "scores"], load(content).inputs, strict=True)
    ]
    assert assert_agrees(content, inputs)[3] > 0


@pytest.mark.parametrize("name", shared_files("conformance/tflite/int16/*/*.tflite"))
def test_int16(shared, name):
    path = shared / name

    def table(part, like):
        (file,) = path.parent.glob(f"{path.stem}_{part}_*.csv")
        return np.array(file.read_text().strip(", \n").split(","), np.float64).astype(like.dtype).reshape(like.shape)

    model = load(path)
    inputs = [table(f"input{i}", port) for i, port in enumerate(model.inputs)]
    (output,) = model.run(*inputs)
    expected = table("golden", output)
    if distance(output, expected) > 1:
        assert_as_close(output, [expected], real_results(path.read_bytes(), inputs)[0], 1, name)
