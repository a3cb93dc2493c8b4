"""The ONNX project's own tests of each operator."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

import onnx_nodes
import tegula
from support import DEVICE, load
from support.litert import distance


@pytest.fixture(scope="module")
def cases():
    return onnx_nodes.collect()


def test_node_cases_pass_or_are_refused(cases):
    outcomes = onnx_nodes.run_all(cases, DEVICE)
    assert outcomes["failed"] == {}
    assert len(outcomes["passed"]) >= 1600


def is_finite_float(array):
    return array.dtype == np.float32 and array.size > 0 and np.isfinite(array).all()


def quantized(reals, dtype):
    """The integers, with a scale and a zero point that cover the values."""
    limits = np.iinfo(dtype)
    low, high = min(float(reals.min()), 0), max(float(reals.max()), 1e-3)
    scale = np.float32((high - low) / (limits.max - limits.min))
    zero_point = dtype(round(limits.min - low / scale))
    return np.clip(np.rint(reals / scale) + zero_point, limits.min, limits.max).astype(dtype), scale, zero_point


def add_conversion(graph, kind, source, result, *quantization):
    names = [f"{result} scale", f"{result} zero point"]
    graph.initializer.extend(map(numpy_helper.from_array, map(np.asarray, quantization), names))
    graph.node.append(helper.make_node(kind, [source, *names], [result]))


def as_group(case, dtype):
    """The case's node between DequantizeLinear and QuantizeLinear, its inputs, and the float node's rounded results."""
    model = onnx.ModelProto()
    model.CopyFrom(case.model)
    graph, stored, reals = model.graph, [], []
    for port, given in zip(graph.input, map(onnx_nodes.as_array, case.data_sets[0][0]), strict=True):
        integers = real = given
        if is_finite_float(given) and port.name != "scales":
            integers, scale, zero_point = quantized(given, dtype)
            real = (integers.astype(np.float32) - zero_point) * scale
            add_conversion(graph, "DequantizeLinear", f"stored {port.name}", port.name, scale, zero_point)
            port.name = f"stored {port.name}"
            port.type.tensor_type.elem_type = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        stored.append(np.asarray(integers))
        reals.append(np.asarray(real))
    expected = load(case.model.SerializeToString()).run(*reals)
    for index, port in enumerate(graph.output):
        if is_finite_float(expected[index]):
            expected[index], *quantization = quantized(expected[index], dtype)
            add_conversion(graph, "QuantizeLinear", port.name, f"rounded {port.name}", *quantization)
            port.name = f"rounded {port.name}"
            port.ClearField("type")
    return model, stored, expected


@pytest.mark.parametrize("dtype", [np.uint8, np.int16])
def test_each_operator_in_a_quantized_group_is_within_a_step_of_its_float_form(cases, dtype):
    faults, count = {}, 0
    for case in cases:
        inputs = case.data_sets[0][0]
        if len(case.model.graph.node) > 1 or not any(isinstance(x, np.ndarray) and is_finite_float(x) for x in inputs):
            continue
        # The dequantized floats near 10,000 are too coarse for a reference of 16 bits.
        if "large_number" in case.name or case.model.opset_import[0].domain:
            continue
        if onnx_nodes.run(case, DEVICE)[0] == "passed":
            try:
                model, stored, expected = as_group(case, dtype)
                outputs = load(model.SerializeToString()).run(*stored)
            except tegula.Error as error:
                faults[case.name] = str(error)
                continue
            count += 1
            for output, wanted in zip(outputs, expected, strict=True):
                if (output.dtype, output.shape) != (wanted.dtype, wanted.shape) or distance(output, wanted) > 1:
                    faults[case.name] = "wrong"
    assert faults == {}
    assert count > 700
