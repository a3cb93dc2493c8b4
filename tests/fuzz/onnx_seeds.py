"""Writes the ONNX project's node tests as seeds for fuzz_onnx: python onnx_seeds.py FOLDER

Integer inputs and scalars become constants, since random ones would rarely be valid shapes, axes or scales."""

import sys
from pathlib import Path

import numpy as np
import onnx
from onnx.backend.test.case import node

LARGEST = 4096

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for case in node.collect_testcases(None):
    model, graph = case.model, case.model.graph
    for index, value in reversed(list(enumerate(case.data_sets[0][0]))):
        if index > 0 and isinstance(value, np.ndarray | np.generic) and (value.dtype.kind == "i" or value.ndim <= 1):
            graph.initializer.append(onnx.numpy_helper.from_array(np.asarray(value), graph.input[index].name))
            del graph.input[index]
    for port in graph.output:
        port.type.tensor_type.ClearField("shape")
    if model.ByteSize() <= LARGEST:
        onnx.save(model, folder / f"{case.name}.onnx")
