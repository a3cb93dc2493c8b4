"""Writes the ONNX project's node tests as seeds for fuzz_onnx: python onnx_seeds.py FOLDER

Integer inputs and scalars become constants, since random ones would rarely be valid shapes, axes or scales."""

import sys
from pathlib import Path

import onnx

LARGEST = 4096

folder = Path(sys.argv[1])
folder.mkdir(parents=True, exist_ok=True)
for case in sorted((Path(onnx.__file__).parent / "backend/test/data/node").iterdir()):
    model = onnx.load(case / "model.onnx")
    graph = model.graph
    for index, port in reversed(list(enumerate(graph.input))):
        if index == 0 or not port.type.HasField("tensor_type"):
            continue
        tensor = onnx.load_tensor(case / f"test_data_set_0/input_{index}.pb")
        if tensor.data_type in (onnx.TensorProto.INT32, onnx.TensorProto.INT64) or len(tensor.dims) <= 1:
            tensor.name = port.name
            graph.initializer.append(tensor)
            del graph.input[index]
    for port in graph.output:
        port.type.tensor_type.ClearField("shape")
    if model.ByteSize() <= LARGEST:
        onnx.save(model, folder / f"{case.name}.onnx")
