"""Holding Tegula to LiteRT, one operator at a time.

A quantized result agrees if it is within one step of either of LiteRT's paths; a float one within 1e-4 of the output's
largest magnitude plus 1e-6. Where LiteRT is itself inexact, it is enough to be as close as it is to the real result.
"""

import copy
import warnings

import numpy as np
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter, OpResolverType

from support import load
from support.tflite_writer import DTYPES, Graph, is_constant, operator_name, read, serialize

DEFAULT, REFERENCE = OpResolverType.AUTO, OpResolverType.BUILTIN_REF


class RefusedByLiteRT(Exception):
    pass


def run_litert(content, inputs, path=DEFAULT):
    with warnings.catch_warnings(action="ignore"):
        interpreter = Interpreter(model_content=content, num_threads=1, experimental_op_resolver_type=path)
    details = interpreter.get_input_details()
    for detail, array in zip(details, inputs, strict=True):
        if tuple(detail["shape"]) != array.shape:
            interpreter.resize_tensor_input(detail["index"], array.shape)
    interpreter.allocate_tensors()
    for detail, array in zip(details, inputs, strict=True):
        if array.size:
            interpreter.set_tensor(detail["index"], array)
    interpreter.invoke()
    return [
        interpreter.get_tensor(detail["index"]) if all(detail["shape"]) else np.empty(detail["shape"], detail["dtype"])
        for detail in interpreter.get_output_details()
    ]


def litert_results(content, inputs):
    """The outputs of each of LiteRT's paths that accepts the model, as they are asked for. At least one must."""
    refusals = []
    for path in (DEFAULT, REFERENCE):
        try:
            yield run_litert(content, inputs, path)
        except (RuntimeError, ValueError) as refusal:
            refusals.append(refusal)
    if len(refusals) == 2:
        raise RefusedByLiteRT(refusals)


def is_quantized(tensor):
    quant = tensor.quantization
    return quant is not None and quant.scale is not None and len(quant.scale) > 0 and tensor.type != 0


def real_values(tensor, stored):
    if not is_quantized(tensor):
        return stored
    quant = tensor.quantization
    shape = [-1 if axis == quant.quantizedDimension % stored.ndim else 1 for axis in range(stored.ndim)]
    return (stored.astype(np.float64) - np.reshape(quant.zeroPoint, shape)) * np.reshape(quant.scale, shape)


def stored_values(tensor, real):
    """Quantized and saturated, but not rounded."""
    if not is_quantized(tensor):
        return real
    limits = np.iinfo(DTYPES[tensor.type])
    steps = real.astype(np.float64) / tensor.quantization.scale[0] + tensor.quantization.zeroPoint[0]
    return np.clip(steps, limits.min, limits.max)


def constant_of(model, tensor):
    data = np.asarray(model.buffers[tensor.buffer].data, np.uint8)
    if tensor.type == schema.TensorType.INT4:
        nibbles = np.stack([data << 4, data], -1).view(np.int8) >> 4
        return nibbles.ravel()[: np.prod(tensor.shape)].reshape(tensor.shape)
    return data.view(DTYPES[tensor.type]).reshape(tensor.shape)


def real_results(content, inputs):
    """The outputs, in stored units, of the same operators run by LiteRT's reference kernels with nothing quantized."""
    model, twin = read(content), read(content)
    graph = model.subgraphs[0]
    if [operator_name(model, operator) for operator in graph.operators] == ["QUANTIZE"]:
        # The one operator whose results can have more digits than float32.
        return [stored_values(graph.tensors[graph.outputs[0]], real_values(graph.tensors[graph.inputs[0]], inputs[0]))]
    for subgraph in twin.subgraphs:
        for tensor in filter(is_quantized, subgraph.tensors):
            if is_constant(twin, tensor):
                buffer = schema.BufferT()
                buffer.data = real_values(tensor, constant_of(twin, tensor)).astype(np.float32).ravel().view(np.uint8)
                tensor.buffer = len(twin.buffers)
                twin.buffers.append(buffer)
            tensor.type, tensor.quantization = schema.TensorType.FLOAT32, None
        for operator in subgraph.operators:
            operator.intermediates = None
            if hasattr(operator.builtinOptions, "quantizedBiasType"):
                operator.builtinOptions.quantizedBiasType = 0
    for code in twin.operatorCodes:
        if max(code.builtinCode, code.deprecatedBuiltinCode) in (
            schema.BuiltinOperator.QUANTIZE,
            schema.BuiltinOperator.DEQUANTIZE,
        ):
            code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CAST
            code.version = 1
    inputs = [
        real_values(graph.tensors[index], array).astype(np.float32) if is_quantized(graph.tensors[index]) else array
        for index, array in zip(graph.inputs, inputs, strict=True)
    ]
    outputs = run_litert(serialize(twin), inputs, REFERENCE)
    return [stored_values(graph.tensors[index], real) for index, real in zip(graph.outputs, outputs, strict=True)]


def distance(a, b):
    """The largest difference. NaN and the infinities match only themselves."""
    wide = np.complex128 if np.iscomplexobj(a) else np.float64
    a, b = a.astype(wide), b.astype(wide)
    differ = (a != b) & ~(np.isnan(a) & np.isnan(b))
    return float(np.nan_to_num(np.abs(a[differ] - b[differ]), nan=np.inf).max(initial=0))


def float_tolerance(expected):
    return 1e-4 * float(np.abs(expected[np.isfinite(expected)]).max(initial=0)) + 1e-6


def assert_as_close(output, theirs, real, allowed, what):
    """For an output that is not within `allowed` of any of `theirs`."""
    error, peer_error = distance(output, real), min(distance(peer, real) for peer in theirs)
    assert error <= peer_error, (
        f"{what} is {min(distance(output, peer) for peer in theirs)} from the peer's, with {allowed} allowed; "
        f"it is {error} from the real result, and the peer's is {peer_error}"
    )


def assert_agrees(content, inputs, what="", peer_content=None):
    """Runs a model on both runtimes and compares them. Returns LiteRT's outputs.

    `peer_content` is for a file that LiteRT has to be given in another form."""
    peer_content = peer_content or content
    paths = litert_results(peer_content, inputs)
    results = [next(paths)]
    model = load(content)
    ours = model.run(*inputs)
    assert len(ours) == len(results[0]), what
    for position, (output, first) in enumerate(zip(ours, results[0], strict=True)):
        assert (output.dtype, output.shape) == (first.dtype, first.shape), what
        steps = 0 if model.outputs[position].quantization is None else 1
        allowed = float_tolerance(first) if first.dtype.kind in "fc" else steps
        if distance(output, first) <= allowed:
            continue
        results += paths
        theirs = [result[position] for result in results]
        if min(distance(output, peer) for peer in theirs) > allowed:
            real = real_results(peer_content, inputs)[position]
            assert_as_close(output, theirs, real, allowed, f"{what} output {position}")
    return results[0]


def indices(tensors):
    return [] if tensors is None else [int(index) for index in tensors if index >= 0]


def cut(model, graph, operators, activations):
    """A file of these operators alone, and the activations that it takes. The last one makes its outputs."""
    piece = Graph()
    piece.model.operatorCodes = []
    renumbered, inputs = {-1: -1}, []

    def keep_data(tensor):
        tensor = copy.copy(tensor)
        tensor.buffer, buffer = 0, model.buffers[tensor.buffer]
        if buffer.data is not None:
            tensor.buffer = len(piece.model.buffers)
            piece.model.buffers.append(buffer)
        return tensor

    def keep_code(operator):
        operator = copy.copy(operator)
        piece.model.operatorCodes.append(model.operatorCodes[operator.opcodeIndex])
        operator.opcodeIndex = len(piece.model.operatorCodes) - 1
        return operator

    def keep(index):
        if index not in renumbered:
            renumbered[index] = len(piece.tensors)
            piece.tensors.append(keep_data(graph.tensors[index]))
            if index in activations:
                piece.tensors[-1].shape, piece.tensors[-1].shapeSignature = activations[index].shape, None
                piece.graph.inputs.append(renumbered[index])
                inputs.append(activations[index])
        return renumbered[index]

    for operator in map(keep_code, operators):
        operator.inputs = [keep(index) for index in operator.inputs]
        operator.outputs = [keep(index) for index in operator.outputs]
        operator.intermediates = [keep(index) for index in indices(operator.intermediates)]
        piece.graph.operators.append(operator)
    if operator_name(model, operators[-1]) in ("IF", "WHILE"):
        for other in map(copy.copy, model.subgraphs[1:]):
            other.tensors = [keep_data(tensor) for tensor in other.tensors]
            other.operators = [keep_code(operator) for operator in other.operators]
            piece.model.subgraphs.append(other)
    return piece.finish(*piece.graph.operators[-1].outputs), inputs


def with_bias_axes_mended(content):
    """LiteRT refuses a bias that gives the quantization axis of its weights."""
    model = read(content)
    for tensor in model.subgraphs[0].tensors:
        if is_quantized(tensor) and len(tensor.shape) == 1:
            tensor.quantization.quantizedDimension = 0
    return serialize(model)


def assert_operators_agree(model, inputs, subgraph=0, mend=lambda content: content):
    """Cuts out each operator, and feeds it what LiteRT made of those before it. Returns how many it compared."""
    graph = model.subgraphs[subgraph]
    activations = dict(zip(indices(graph.inputs), inputs, strict=True))
    constant_makers = {}  # operators that only widen a constant stay with each of its readers
    compared = 0

    def value_of(index):
        if index in constant_makers:
            return run_litert(*cut(model, graph, constant_makers[index], {}), REFERENCE)[0]
        return activations[index] if index in activations else constant_of(model, graph.tensors[index])

    for number, operator in enumerate(graph.operators):
        name = operator_name(model, operator)
        operators = [maker for index in indices(operator.inputs) for maker in constant_makers.get(index, [])]
        operators.append(operator)
        if name in ("DEQUANTIZE", "DENSIFY") and operator.inputs[0] not in activations:
            constant_makers[operator.outputs[0]] = operators
            continue
        content, fed = cut(model, graph, operators, activations)
        what = f"operator {number} ({name}) of subgraph {subgraph}"
        outputs = assert_agrees(content, fed, what, mend(content))
        if name == "WHILE":
            first = [value_of(index) for index in operator.inputs]
            compared += assert_operators_agree(model, first, operator.builtinOptions.bodySubgraphIndex)
        activations.update(zip(indices(operator.outputs), outputs, strict=True))
        compared += 1
    return compared
