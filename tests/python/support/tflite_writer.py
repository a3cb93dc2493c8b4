"""Writes small .tflite files, and takes real ones apart."""

import copy
from dataclasses import dataclass

import flatbuffers
import ml_dtypes
import numpy as np
from ai_edge_litert import schema_py_generated as schema

TYPES = {
    np.dtype(dtype): getattr(schema.TensorType, name)
    for name, dtype in {
        "FLOAT32": np.float32,
        "FLOAT16": np.float16,
        "BFLOAT16": ml_dtypes.bfloat16,
        "FLOAT64": np.float64,
        "BOOL": np.bool_,
        "UINT8": np.uint8,
        "INT8": np.int8,
        "UINT16": np.uint16,
        "INT16": np.int16,
        "UINT32": np.uint32,
        "INT32": np.int32,
        "UINT64": np.uint64,
        "INT64": np.int64,
        "COMPLEX64": np.complex64,
    }.items()
}
DTYPES = {code: dtype for dtype, code in TYPES.items()}
OPERATORS = {code: name for name, code in vars(schema.BuiltinOperator).items() if name.isupper()}

SAME, VALID = schema.Padding.SAME, schema.Padding.VALID
Activation = schema.ActivationFunctionType

# The operators whose table of options is not simply their own name.
OPTION_TABLES = {
    "AVERAGE_POOL_2D": "Pool2D",
    "MAX_POOL_2D": "Pool2D",
    "L2_POOL_2D": "Pool2D",
    "L2_NORMALIZATION": "L2Norm",
    "CONV_3D_TRANSPOSE": "Conv3D",
    "UNIDIRECTIONAL_SEQUENCE_RNN": "SequenceRNN",
    **dict.fromkeys(["MEAN", "SUM", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN", "REDUCE_ANY", "REDUCE_ALL"], "Reducer"),
}


def read(content):
    return schema.ModelT.InitFromPackedBuf(content, 0)


def serialize(model):
    builder = flatbuffers.Builder(1024)
    builder.Finish(model.Pack(builder), file_identifier=b"TFL3")
    return bytes(builder.Output())


def operator_name(model, operator):
    code = model.operatorCodes[operator.opcodeIndex]
    return code.customCode.decode() if code.customCode else OPERATORS[max(code.builtinCode, code.deprecatedBuiltinCode)]


def is_constant(model, tensor):
    data = model.buffers[tensor.buffer].data
    return data is not None and len(data) > 0


def set_options(operator, name, fields):
    wanted = OPTION_TABLES.get(name, name).replace("_", "").lower() + "options"
    for union, attribute in ((schema.BuiltinOptions, "builtinOptions"), (schema.BuiltinOptions2, "builtinOptions2")):
        for table, code in vars(union).items():
            if table.lower() == wanted:
                options = getattr(schema, table + "T")()
                for field, value in fields.items():
                    assert hasattr(options, field), f"{table} has no {field}"
                    setattr(options, field, value)
                setattr(operator, attribute, options)
                setattr(operator, attribute + "Type", code)
                return
    assert not fields, f"{name} has no options"


class Graph:
    """One subgraph. Tensors are their indices; `quant` is (scale, zero point) or (scales, zero points, axis)."""

    def __init__(self, model=None):
        if model is None:
            model = schema.ModelT()
            model.version, model.subgraphs, model.operatorCodes, model.buffers = 3, [], [], [schema.BufferT()]
        self.model = model
        self.index = len(model.subgraphs)
        self.graph = schema.SubGraphT()
        self.graph.tensors, self.graph.operators, self.graph.inputs, self.graph.outputs = [], [], [], []
        self.tensors = self.graph.tensors
        model.subgraphs.append(self.graph)

    def subgraph(self):
        return Graph(self.model)

    def tensor(self, dtype, shape=(), quant=None):
        """`dtype` is NumPy's, or the name of one of the schema's other types. A size of -1 is left open."""
        tensor = schema.TensorT()
        tensor.name = f"t{len(self.tensors)}"
        tensor.type = getattr(schema.TensorType, dtype) if isinstance(dtype, str) else TYPES[np.dtype(dtype)]
        tensor.shape = [abs(size) for size in shape]
        if -1 in shape:
            tensor.shapeSignature = list(shape)
        if quant is not None:
            tensor.quantization = schema.QuantizationParametersT()
            tensor.quantization.scale = np.atleast_1d(quant[0]).astype(np.float32)
            tensor.quantization.zeroPoint = np.broadcast_to(quant[1], tensor.quantization.scale.shape).astype(np.int64)
            tensor.quantization.quantizedDimension = quant[2] if len(quant) > 2 else 0
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def input(self, dtype, shape, quant=None):
        self.graph.inputs.append(self.tensor(dtype, shape, quant))
        return self.graph.inputs[-1]

    def variable(self, dtype, shape, quant=None):
        index = self.tensor(dtype, shape, quant)
        self.tensors[index].isVariable = True
        return index

    def store(self, index, data):
        buffer = schema.BufferT()
        buffer.data = np.frombuffer(data, np.uint8)
        self.tensors[index].buffer = len(self.model.buffers)
        self.model.buffers.append(buffer)
        return index

    def constant(self, array, quant=None):
        """Plain Python numbers become int32 or float32."""
        if not isinstance(array, np.ndarray | np.generic):
            array = np.asarray(array)
            array = array.astype({"i": np.int32, "f": np.float32, "b": np.bool_}[array.dtype.kind])
        return self.store(self.tensor(array.dtype, array.shape, quant), array.tobytes())

    def like(self, index):
        """A new tensor with the type and quantization of another. Both runtimes work out its shape."""
        tensor = copy.copy(self.tensors[index])
        tensor.name, tensor.buffer, tensor.isVariable = f"t{len(self.tensors)}", 0, False
        tensor.shape, tensor.shapeSignature, tensor.sparsity = [], None, None
        self.tensors.append(tensor)
        return len(self.tensors) - 1

    def add(self, name, inputs, out=None, custom=None, **options):
        """Adds an operator and returns `out`: a tensor or a list, by default one like the first input.

        An input is a tensor, None where it is absent, or a list or NumPy value for a constant."""
        inputs = [-1 if x is None else x if isinstance(x, int) else self.constant(x) for x in inputs]
        out = self.like(inputs[0]) if out is None else out
        code = schema.OperatorCodeT()
        operator = schema.OperatorT()
        if custom is None:
            code.builtinCode = getattr(schema.BuiltinOperator, name)
            set_options(operator, name, options)
        else:
            code.builtinCode, code.customCode = schema.BuiltinOperator.CUSTOM, name
            operator.customOptions = np.frombuffer(custom, np.uint8)
        code.version = 2 if name == "BROADCAST_TO" else 1  # LiteRT has dropped its first version
        code.deprecatedBuiltinCode = min(code.builtinCode, 127)
        operator.opcodeIndex = len(self.model.operatorCodes)
        operator.inputs, operator.outputs = inputs, out if isinstance(out, list) else [out]
        self.model.operatorCodes.append(code)
        self.graph.operators.append(operator)
        return out

    def output(self, *tensors):
        self.graph.outputs += tensors
        return self

    def signature(self, key, inputs, outputs):
        """`inputs` and `outputs` map names to tensors."""

        def tensor_map(name, index):
            entry = schema.TensorMapT()
            entry.name, entry.tensorIndex = name, index
            return entry

        signature = schema.SignatureDefT()
        signature.signatureKey, signature.subgraphIndex = key, self.index
        signature.inputs = [tensor_map(*item) for item in inputs.items()]
        signature.outputs = [tensor_map(*item) for item in outputs.items()]
        self.model.signatureDefs = [*(self.model.signatureDefs or []), signature]

    def finish(self, *outputs):
        """The whole file, with these as the subgraph's outputs."""
        return serialize(self.output(*outputs).model)


@dataclass
class Typed:
    """An operator's input with more to say than its values."""

    array: np.ndarray
    quant: tuple | None = None
    constant: bool = False
    variable: bool = False


class Case:
    """A model of one operator. Arrays are fed at run time, lists are constants, and None is absent.

    An output is a dtype or the arguments of Graph.tensor as (dtype, quant[, shape]); by default it is like input 0."""

    def __init__(self, name, inputs, out=None, **options):
        self.name, self.inputs, self.out, self.options = name, inputs, out, options

    def build(self):
        """The file, and what to feed it."""
        graph, fed = Graph(), []

        def operand(x):
            x = Typed(x) if isinstance(x, np.ndarray | np.generic) else x
            if not isinstance(x, Typed):
                return x
            if x.constant:
                return graph.constant(x.array, x.quant)
            if x.variable:
                return graph.variable(x.array.dtype, x.array.shape, x.quant)
            fed.append(np.asarray(x.array))
            return graph.input(x.array.dtype, x.array.shape, x.quant)

        def result(out):
            dtype, quant, shape = (*out, ())[:3] if isinstance(out, tuple) else (out, None, ())
            return graph.tensor(dtype, shape, quant)

        inputs = [operand(x) for x in self.inputs]
        outs = self.out if isinstance(self.out, list) else [self.out]
        outputs = [graph.like(inputs[0])] if self.out is None else [result(out) for out in outs]
        return graph.finish(*graph.add(self.name, inputs, outputs, **self.options)), fed
