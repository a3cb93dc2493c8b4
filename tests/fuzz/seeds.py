"""Writes seeds for fuzz_tflite and fuzz_onnx, which between them have every operator: python seeds.py FOLDER

They are the small models that the tests of the two formats and of the passes load, and the ONNX project's node tests.
"""

import hashlib
import sys
from pathlib import Path
from unittest import mock

import numpy as np
import onnx
import pytest
from onnx.backend.test.case import node

from tegula import _native

LARGEST = 16384
TESTS = Path(__file__).resolve().parents[1] / "python"
FILES = ["tflite_operators", "tflite_files", "tflite_random", "loops", "passes", "bad_data"]
FILES += ["onnx_files", "onnx_graphs", "onnx_passes", "onnx_quantized"]


def save(folder, content):
    if len(content) <= LARGEST:
        (folder / hashlib.sha1(content).hexdigest()).write_bytes(content)


def save_models_of_tests(folder):
    load = _native.load

    def save_and_load(context, source, is_path, *options):
        if not is_path:
            save(folder, source)
        return load(context, source, is_path, *options)

    with mock.patch.object(_native, "load", save_and_load):
        return pytest.main(["-q", "-k", "not opencl", *(str(TESTS / f"test_{name}.py") for name in FILES)])


def save_node_tests(folder):
    """Integer inputs and scalars become constants, since random ones would rarely be valid shapes, axes or scales."""
    for case in node.collect_testcases(None):
        graph = case.model.graph
        for index, value in reversed(list(enumerate(case.data_sets[0][0]))):
            is_array = isinstance(value, np.ndarray | np.generic)
            if index > 0 and is_array and (value.dtype.kind == "i" or value.ndim <= 1):
                graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), graph.input[index].name))
                del graph.input[index]
        for port in graph.output:
            port.type.tensor_type.ClearField("shape")
        save(folder, case.model.SerializeToString())


if __name__ == "__main__":
    seeds = Path(sys.argv[1])
    seeds.mkdir(parents=True, exist_ok=True)
    save_node_tests(seeds)
    sys.exit(save_models_of_tests(seeds))
