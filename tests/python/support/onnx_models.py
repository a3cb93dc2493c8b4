"""Writing small ONNX models, and holding any model to ONNX Runtime."""

import numpy as np
import onnx
import onnxruntime
from onnx import helper, numpy_helper

from support import load
from support.litert import distance, float_tolerance

IR_VERSION = 10


def model_of(body, inputs, outputs="y", constants=None, opset=21, functions=""):
    """A model from nodes in ONNX's text syntax. Its inputs have the types of these arrays, and open sizes."""
    imports = f'"" : {opset}, "com.microsoft" : 1, "local" : 1'
    model = onnx.parser.parse_model(
        f"<ir_version: {IR_VERSION}, opset_import: [{imports}]> main () => ({outputs}) {{ {body} }} {functions}"
    )
    for name, array in inputs.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        model.graph.input.append(helper.make_tensor_value_info(name, element, [None] * array.ndim))
    model.graph.initializer.extend(
        numpy_helper.from_array(np.asarray(value), name) for name, value in (constants or {}).items()
    )
    return model


def session_of(model):
    """ONNX Runtime on the graph as it is written, and without its saturating 8-bit products."""
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    options.intra_op_num_threads = 1
    options.log_severity_level = 3
    return onnxruntime.InferenceSession(with_unsigned_weights(model).SerializeToString(), options)


# Where the weights and their zero point are among the inputs.
INTEGER_PRODUCTS = {
    "QLinearConv": (3, 5),
    "QLinearMatMul": (3, 5),
    "QGemm": (3, 5),
    "MatMulInteger": (1, 3),
    "QAttention": (1, 7),
    "DynamicQuantizeMatMul": (1, 3),
    "MatMulIntegerToFloat": (1, 5),
}


def with_unsigned_weights(model):
    """The same model without products of unsigned by signed bytes, whose pairs ONNX Runtime saturates on AVX2."""
    copy = onnx.ModelProto()
    copy.CopyFrom(model)
    constants = {tensor.name: tensor for tensor in copy.graph.initializer}
    for number, node in enumerate(copy.graph.node):
        places = INTEGER_PRODUCTS.get(node.op_type, ())
        signed = [
            index
            for index, name in enumerate(node.input)
            if name in constants and constants[name].data_type == onnx.TensorProto.INT8
        ]
        if places and set(places) <= set(signed) and 2 not in signed:
            for index in places:
                shifted = (numpy_helper.to_array(constants[node.input[index]]).astype(np.int16) + 128).astype(np.uint8)
                node.input[index] = f"unsigned {number} {index}"
                copy.graph.initializer.append(numpy_helper.from_array(np.asarray(shifted), node.input[index]))
    return copy


def assert_close(outputs, expected, steps=0, names=None):
    """Floats within the float tolerance, and integers within `steps`."""
    for index, (output, wanted) in enumerate(zip(outputs, expected, strict=True)):
        what = names[index] if names else f"output {index}"
        assert (output.dtype, output.shape) == (wanted.dtype, wanted.shape), what
        assert distance(output, wanted) <= (float_tolerance(wanted) if wanted.dtype.kind == "f" else steps), what


def assert_agrees(model, inputs, steps=0):
    """With and without the passes. Returns the optimized model."""
    expected = session_of(model).run(None, inputs)
    for optimize in (False, True):
        loaded = load(model.SerializeToString(), optimize=optimize)
        assert_close(loaded.run(inputs), expected, steps)
    return loaded


def quantized_activations(model):
    """The names of the 8-bit and 16-bit tensors that a statically quantized model computes."""
    constants = {tensor.name for tensor in model.graph.initializer}
    return [
        node.output[0]
        for node in model.graph.node
        if node.op_type.startswith(("QLinear", "QGemm"))
        or (node.op_type == "QuantizeLinear" and node.input[0] not in constants)
        or (node.op_type == "Resize" and node.output[0].endswith("_quantized"))
    ]


def assert_operators_agree(model, inputs):
    """Feeds each integer operator what reaches it in ONNX Runtime, and requires its result within one step."""
    given = [output.name for output in model.graph.output]
    exposed = onnx.ModelProto()
    exposed.CopyFrom(model)
    activations = quantized_activations(model)
    exposed.graph.output.extend(onnx.ValueInfoProto(name=name) for name in activations if name not in given)
    names = [output.name for output in exposed.graph.output]
    expected = session_of(exposed).run(None, inputs)

    fed = {f"fed {name}": array for name, array in zip(names, expected, strict=True) if name in activations}
    for node in exposed.graph.node:
        node.input[:] = [f"fed {name}" if f"fed {name}" in fed else name for name in node.input]
    for name, array in fed.items():
        element = helper.np_dtype_to_tensor_dtype(array.dtype)
        exposed.graph.input.append(helper.make_tensor_value_info(name, element, array.shape))
    assert_close(load(exposed.SerializeToString()).run(inputs | fed), expected, steps=1, names=names)


def kernels_of(model):
    """What each step of the latest run does, by the first word of its kernel, or "product"."""
    return ["product" if step.multiply_adds else step.kernel.split("_")[0] for step in model.steps]
