"""Whole models on an OpenCL device, beside the CPU. Only a few run unless TEGULA_TEST_DEVICE names it."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

import nnapi
import tegula
from places import shared_files
from support import DEVICE, OPENCL
from support.faults import check_fault

pytestmark = pytest.mark.usefixtures("without_a_cache")

QUICK = ["models/tflm_micro_speech.tflite", "models/mnist.onnx"]
MODELS = QUICK if DEVICE == "cpu" else shared_files("models/*.tflite", "models/*.onnx")

# The suppression of boxes and the Fourier transform are steps on the CPU.
WITH_HOST_STEPS = ["ssd_", "yamnet"]
WITH_FLOAT_SOFTMAX = ["shufflenet", "qdq"]
SHAPES = {"ppocrv3": [(1, 3, 96, 160)], "silero": [(1, 576), (2, 1, 128), ()], "dilated_conv": [(1, 23, 29, 3)]}


def inputs_for(name, model):
    random = np.random.default_rng(0)
    shapes = next((shapes for word, shapes in SHAPES.items() if word in name), None)
    shapes = shapes or [[size if isinstance(size, int) and size >= 0 else 1 for size in x.shape] for x in model.inputs]
    for port, shape in zip(model.inputs, shapes, strict=True):
        dtype = np.dtype(port.dtype)
        if dtype == np.int64:
            yield np.full(shape, 16000, dtype)  # silero's sampling rate
        elif dtype.kind == "f":
            yield random.uniform(0, 1, shape).astype(dtype)
        else:
            yield random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


@pytest.mark.parametrize("name", MODELS)
def test_model_agrees_with_the_cpu(shared, name):
    on_cpu, on_device = (tegula.Model(shared / name, device=d, threads=1, resizable=True) for d in ("cpu", OPENCL))
    inputs = list(inputs_for(name, on_cpu))
    expected, outputs = on_cpu.run(*inputs), on_device.run(*inputs)

    steps = on_device.steps
    products = [step for step in steps if step.kernel.startswith(("conv", "depthwise", "matmul"))]
    assert products
    assert all(step.device == "opencl" for step in products)
    if not any(word in name for word in WITH_HOST_STEPS):
        assert [step.kernel for step in steps if step.device != "opencl"] == []

    exact = all("q8" in step.kernel for step in products) and not any(word in name for word in WITH_FLOAT_SOFTMAX)
    for output, reference in zip(outputs, expected, strict=True):
        assert (output.dtype, output.shape) == (reference.dtype, reference.shape)
        if exact or output.dtype.kind != "f":
            np.testing.assert_array_equal(output, reference)
        else:
            np.testing.assert_allclose(output, reference, rtol=0, atol=1e-4 * np.abs(reference).max() + 1e-6)


def test_fast_math_stays_close(shared):
    path = shared / (QUICK[1] if DEVICE == "cpu" else "models/deeplabv3_257_float.tflite")
    exact, fast = tegula.Model(path), tegula.Model(path, device=OPENCL, fast_math=True)
    inputs = list(inputs_for(path.name, exact))
    (expected,), (output,) = exact.run(*inputs), fast.run(*inputs)
    np.testing.assert_allclose(output, expected, rtol=0, atol=1e-2 * np.abs(expected).max())


def test_threads_share_a_model(shared):
    on_cpu, on_device = (tegula.Model(shared / QUICK[0], device=d, threads=1) for d in ("cpu", OPENCL))
    inputs = np.random.default_rng(0).integers(-128, 128, (64, 1, 1960), np.int8)
    with ThreadPoolExecutor(8) as pool:
        np.testing.assert_array_equal(list(pool.map(on_device.run, inputs)), [on_cpu.run(x) for x in inputs])


@pytest.mark.parametrize("operator", ["ADD", "CONCATENATION", "CONV_2D", "SOFTMAX", "SPACE_TO_BATCH_ND", "TOPK_V2"])
def test_a_few_android_vectors(shared, operator):
    """test_nnapi.py runs all of them on the device that TEGULA_TEST_DEVICE names."""
    records = list(nnapi.read_cases(shared / "conformance" / "nnapi" / f"{operator}.jsonl.gz"))
    assert nnapi.failure_of(records[len(records) // 2], OPENCL) is None


@pytest.mark.parametrize("name", shared_files("faults/*.tflite", "faults/*.onnx")[::20])
def test_a_few_faults(shared, name):
    check_fault(shared / name, device=OPENCL)


def test_devices_lists_the_one_that_runs(cli):
    lines = cli("devices").stdout.splitlines()
    assert lines[1].startswith("opencl:0 ")
    assert sum('"opencl" picks' in line for line in lines) == 1


def test_no_device_is_a_clear_error(cli, shared, tmp_path, monkeypatch):
    monkeypatch.setenv("OCL_ICD_VENDORS", str(tmp_path))
    monkeypatch.delenv("OCL_ICD_FILENAMES", raising=False)
    assert "opencl" not in cli("devices").stdout
    assert "has no device" in cli("bench", shared / QUICK[0], "--device", "opencl", status=1).stderr
