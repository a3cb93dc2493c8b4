"""Random .tflite graphs, quantized as a converter would: each operator is first run in float to find its range."""

from dataclasses import dataclass

import numpy as np

from support.litert import RefusedByLiteRT, assert_agrees, litert_results
from support.tflite_writer import SAME, VALID, Activation, Case, Graph, Typed

# The type of the activations, and of the weights.
MODES = {
    "float": (np.float32, np.float32),
    "dynamic range": (np.float32, np.int8),
    "uint8": (np.uint8, np.uint8),
    "int8": (np.int8, np.int8),
    "int16": (np.int16, np.int8),
}


@dataclass
class Value(Typed):
    """An activation, and its tensor once it is part of the graph."""

    tensor: int | None = None

    @property
    def shape(self):
        return self.array.shape


def real_of(typed):
    if not isinstance(typed, Typed) or typed.quant is None:
        return typed
    scale, zero_point, axis = (*typed.quant, 0)[:3]
    scale = np.reshape(scale, [-1 if i == axis and np.ndim(scale) else 1 for i in range(typed.array.ndim)])
    return Typed(np.asarray((typed.array.astype(np.float64) - zero_point) * scale, np.float32), None, typed.constant)


def calibrated(real, dtype):
    """A quantization for the range of these values."""
    low, high = float(real.min(initial=0)), max(float(real.max(initial=0)), 0.05)
    if dtype == np.int16:
        return max(-low, high) / 32767, 0
    scale = (high - low) / 255
    return scale, np.iinfo(dtype).min + round(-low / scale)


def stored(real, dtype, quant):
    limits = np.iinfo(dtype)
    return np.asarray(np.clip(np.round(real / quant[0]) + quant[1], limits.min, limits.max), dtype)


def aborts_litert(name, inputs, quant):
    """Its SQUARED_DIFFERENCE ends the process where the output's steps are so fine that its multiplier reaches 1."""
    return name == "SQUARED_DIFFERENCE" and (2 * max(x.quant[0] for x in inputs)) ** 2 >= 2**14 * quant[0]


class RandomGraph:
    """Each operator is held to LiteRT, on the activations that reach it, as it is added."""

    def __init__(self, seed):
        self.random = np.random.default_rng(seed)
        self.mode = list(MODES)[seed % len(MODES)]
        self.dtype, self.weight_type = MODES[self.mode]
        self.quantized = self.dtype != np.float32
        self.graph, self.fed, self.values, self.unread = Graph(), [], [], set()

    def number(self, low, high):
        return int(self.random.integers(low, high, endpoint=True))

    def pick(self, *choices):
        return choices[self.number(0, len(choices) - 1)]

    def chance(self, probability=0.5):
        return bool(self.random.random() < probability)

    def activation(self):
        choice = self.pick(*[Activation.NONE] * 3, Activation.RELU, Activation.RELU6, Activation.RELU_N1_TO_1)
        return {"fusedActivationFunction": choice}

    def fresh(self, shape, quant=None, constant=None, low=-2.0):
        """A new input or constant."""
        real = np.asarray(self.random.uniform(low, self.random.uniform(0.5, 3), shape), np.float32)
        constant = self.chance() and real.size > 0 if constant is None else constant
        if not self.quantized:
            return Value(real, None, constant)
        quant = quant or calibrated(real, self.dtype)
        return Value(stored(real, self.dtype, quant), quant, constant)

    def weights(self, x, shape, axis=0, by_channel=True):
        """Weights whose output channels run along `axis`, and a bias for them."""
        channels, terms = shape[axis], np.prod(shape) // shape[axis]
        real = (self.random.normal(size=shape) / np.sqrt(terms)).astype(np.float32)
        bias = self.random.normal(scale=0.5, size=channels).astype(np.float32)
        if self.weight_type == np.float32:
            return Typed(real, constant=True), Typed(bias, constant=True)
        if self.weight_type == np.uint8:
            quant = calibrated(real, np.uint8)
            kernel = Typed(stored(real, np.uint8, quant), quant, True)
        else:
            others = tuple(i for i in range(len(shape)) if i != axis or not by_channel)
            scales = np.abs(real).max(others, keepdims=True) / 127
            kernel = Typed(stored(real, np.int8, (scales, 0)), (scales.ravel(), 0, axis), True)
        if not self.quantized:
            return kernel, Typed(bias, constant=True)
        quant = (np.float32(x.quant[0]) * np.float32(kernel.quant[0]), 0)
        return kernel, Typed(stored(bias, np.int64 if self.dtype == np.int16 else np.int32, quant), quant, True)

    def tensor_of(self, operand):
        if not isinstance(operand, Typed):
            return operand
        if operand.constant:
            return self.graph.constant(operand.array, operand.quant)
        if operand.tensor is None:
            operand.tensor = self.graph.input(self.dtype, operand.shape, operand.quant)
            self.fed.append(operand.array)
        self.unread.discard(operand.tensor)
        return operand.tensor

    def add(self, name, inputs, quant=None, count=1, **options):
        """Returns the first output; or None, and adds nothing, where LiteRT lacks the operator for these operands."""
        if any(x is None for x in inputs):
            return None
        try:
            twin = Case(name, [real_of(x) for x in inputs], [np.float32] * count, **options)
            real = next(litert_results(*twin.build()))
            if not all(np.abs(each).max(initial=0) < 1e4 for each in real):
                return None
            quant = (quant or calibrated(real[0], self.dtype)) if self.quantized else None
            if quant and aborts_litert(name, inputs, quant):
                return None
            outputs = [(self.dtype, quant, each.shape) for each in real]
            arrays = assert_agrees(*Case(name, inputs, outputs, **options).build(), f"{self.mode} {name} {options}")
        except RefusedByLiteRT:
            return None
        tensors = [self.graph.tensor(self.dtype, array.shape, quant) for array in arrays]
        self.graph.add(name, [self.tensor_of(x) for x in inputs], tensors, **options)
        self.values += [Value(array, quant, tensor=tensor) for array, tensor in zip(arrays, tensors, strict=True)]
        self.unread.update(tensors)
        return self.values[-count]

    def grow(self, operators):
        """The file and its inputs, once it has this many operators."""
        shape = (self.pick(1, 1, 2, 3), self.number(1, 13), self.number(1, 13), self.number(1, 70))
        start = self.fresh(shape, constant=False)
        while len(self.graph.graph.operators) < operators:
            x = self.values[-1] if self.values and self.chance(0.7) else self.pick(start, *self.values)
            makers = ANY_SIZE + WITH_AXES * (x.array.ndim > 0)
            if x.array.size:
                makers += WITH_ELEMENTS * (x.array.ndim > 0) + IMAGE * (x.array.ndim == 4)
            if x.array.size <= 50_000:
                self.pick(*makers)(self, x)
        return self.graph.finish(*sorted(self.unread | {self.pick(*self.values).tensor})), self.fed


def scalar(number):
    return Typed(np.int32(number), constant=True)


def integers(numbers):
    return Typed(np.array(numbers, np.int32), constant=True)


def fixed_range(net, low, width):
    """The quantization that TFLite prescribes for a function with this range."""
    if net.dtype == np.int16:
        return 2**-15, 0
    return net.quantized and (width / 256, np.iinfo(net.dtype).min + round(-low * 256 / width))


def unary(net, x):
    name = net.pick("RELU", "RELU6", "RELU_N1_TO_1", "HARD_SWISH", "ABS", "ELU", "GELU", "LEAKY_RELU", "EXP")
    net.add(name, [x], net.pick(None, x.quant), **({"alpha": 0.2} if name == "LEAKY_RELU" else {}))


def bounded(net, x):
    name, low, width = net.pick(("LOGISTIC", 0, 1), ("TANH", -1, 2))
    net.add(name, [x], fixed_range(net, low, width))


def partner(net, x, quant=None):
    """An operand that broadcasts with `x`, and may stretch it."""
    twins = [value for value in net.values if value.shape == x.shape and quant in (None, value.quant)]
    if twins and net.chance(0.4):
        return net.pick(*twins)
    shape = [net.number(1, 4) if size == 1 else net.pick(size, size, 1) for size in x.shape]
    return net.fresh(shape[net.pick(0, 0, max(len(shape) - 1, 0), net.number(0, len(shape))) :], quant)


def binary(net, x):
    name = net.pick("ADD", "ADD", "SUB", "MUL", "MUL", "SQUARED_DIFFERENCE", "MAXIMUM", "MINIMUM")
    quant = x.quant if name.endswith("MUM") else None
    operands = [x, partner(net, x, quant)][:: net.pick(1, -1)]
    net.add(name, operands, quant, **(net.activation() if len(name) == 3 else {}))


def divide(net, x):
    if not net.quantized:
        net.add("DIV", [x, net.fresh(x.shape[-1:], low=0.25)], **net.activation())


def prelu(net, x):
    net.add("PRELU", [x, net.fresh(x.shape[-1:], constant=True)])


def reshape(net, x):
    shape = list(net.random.permutation(x.shape))
    while (len(shape) != 4 and net.chance(0.8)) or (net.chance(0.2) and len(shape) > 1):
        shape = [shape[0] * shape[1], *shape[2:]] if len(shape) >= 4 else [*shape, 1]
    net.add("RESHAPE", [x, integers(shape)], x.quant)


def transpose(net, x):
    net.add("TRANSPOSE", [x, integers(net.random.permutation(x.array.ndim))], x.quant)


def concatenate(net, x):
    axis, parts = net.number(-x.array.ndim, x.array.ndim - 1), [x]
    for _ in range(net.number(1, 3)):
        shape = list(x.shape)
        shape[axis] = net.number(0, 9)
        quant = None if net.dtype == np.uint8 and net.chance() else x.quant
        twins = [value for value in [x, *net.values] if value.shape == x.shape and value.quant == x.quant]
        parts.insert(net.number(0, len(parts)), net.pick(*twins) if net.chance() else net.fresh(shape, quant))
    net.add("CONCATENATION", parts, x.quant, axis=axis)


def pack(net, x):
    if x.array.ndim < 5:
        net.add("PACK", [x, net.fresh(x.shape, x.quant)], x.quant, valuesCount=2, axis=net.number(0, x.array.ndim))


def split(net, x):
    axis = net.number(0, x.array.ndim - 1)
    size = x.shape[axis]
    if size <= 3:
        net.add("UNPACK", [x], x.quant, size, num=size, axis=axis)
    elif size % 2 == 0:
        net.add("SPLIT", [scalar(axis), x], x.quant, 2, numSplits=2)
    else:
        net.add("SPLIT_V", [x, [net.number(1, size - 2), -1, 1], scalar(axis)], x.quant, 3, numSplits=3)


def cut(net, x):
    """This is where empty tensors come from."""
    begin = [net.pick(0, 0, net.number(0, max(size - 1, 0))) for size in x.shape]
    end = [net.pick(size, size, net.number(at, size)) for at, size in zip(begin, x.shape, strict=True)]
    if net.chance():
        net.add("SLICE", [x, begin, integers(np.subtract(end, begin))], x.quant)
    elif x.array.size:
        strides = [net.pick(1, 1, 1, 2, -1) for _ in begin]
        whole = sum(1 << axis for axis, stride in enumerate(strides) if stride < 0)
        shrink = (1 << net.number(0, 9)) & ~whole & (1 << len(begin)) - 1
        net.add(
            "STRIDED_SLICE",
            [x, begin, integers(np.maximum(end, 1)), strides],
            x.quant,
            beginMask=whole,
            endMask=whole,
            shrinkAxisMask=shrink,
        )


def update(net, x):
    axis = net.number(0, x.array.ndim - 1)
    shape = [net.number(1, size) if i == axis or net.chance(0.2) else size for i, size in enumerate(x.shape)]
    start = [net.number(-1, size) for size in x.shape]
    net.add("DYNAMIC_UPDATE_SLICE", [x, net.fresh(shape, x.quant), start], x.quant)


def pad(net, x):
    margins = [[net.number(0, min(size - 1, 3)) * net.chance(0.4) for _ in range(2)] for size in x.shape]
    name, options = net.pick(("PAD", {}), ("MIRROR_PAD", {"mode": net.number(0, 1)}))
    net.add(name, [x, margins], x.quant, **options)


def repeat(net, x):
    net.add("TILE", [x, [net.pick(1, 1, 1, 2) for _ in x.shape]], x.quant)


def gather(net, x):
    axis, count = net.number(0, x.array.ndim - 1), net.number(1, 5)
    if net.chance():
        indices = net.random.integers(0, x.shape[axis], net.pick((), count))
        net.add("GATHER", [x, integers(indices)], x.quant, axis=axis)
    else:
        rows = net.random.integers(0, x.shape[: axis + 1], (count, axis + 1))
        net.add("GATHER_ND", [x, integers(rows)], x.quant)


def reduce(net, x):
    name = net.pick("MEAN", "MEAN", "SUM", "REDUCE_MAX", "REDUCE_MIN")
    axes = [axis for axis in range(-x.array.ndim, 0) if net.chance()] or [0]
    net.add(name, [x, axes], x.quant if name.startswith("REDUCE") else None, keepDims=net.chance(0.7))


def normalize(net, x):
    if net.chance():
        net.add("SOFTMAX", [x], fixed_range(net, 0, 1), beta=net.pick(1.0, 0.6))
    elif x.array.ndim <= 4 and np.abs(real_of(x).array).max(-1).min() > 0.1:
        net.add("L2_NORMALIZATION", [x], fixed_range(net, -1, 2))


def fully_connected(net, x):
    operands = net.weights(x, (net.number(1, 70), x.shape[-1]), by_channel=net.chance())
    net.add("FULLY_CONNECTED", [x, *operands], keepNumDims=net.chance(0.7), **net.activation())


def matmul(net, x):
    if x.array.ndim >= 2:
        first, second, columns = net.chance(), net.chance(), net.number(1, 40)
        batch = [net.pick(size, 1) for size in x.shape[net.number(0, x.array.ndim - 2) : -2]]
        other = net.fresh(batch + [x.shape[-2 if first else -1], columns][:: -1 if second else 1], constant=False)
        net.add("BATCH_MATMUL", [x, other], adjX=first, adjY=second)


def window(net, x, dilates):
    """A kernel's height and width, and the options that place it."""
    kernel = net.pick((1, 1), (1, 1), (3, 3), (3, 3), (5, 5), (net.number(1, 4), net.number(1, 7)))
    strides = net.pick((1, 1), (1, 1), (2, 2), (net.number(1, 3), net.number(1, 3)))
    dilations = (net.number(1, 3), net.number(1, 3)) if dilates and net.chance(0.25) else (1, 1)
    fits = all((k - 1) * d < size for k, d, size in zip(kernel, dilations, x.shape[1:3], strict=True))
    options = {"padding": VALID if fits and net.chance() else SAME, "strideH": strides[0], "strideW": strides[1]}
    if dilates:
        options |= {"dilationHFactor": dilations[0], "dilationWFactor": dilations[1]}
    return kernel, options | net.activation()


def conv(net, x):
    if net.chance(0.2):
        x = net.add("PAD", [x, [[0, 0], [net.number(0, 2), 1], [0, net.number(0, 2)], [0, 0]]], x.quant) or x
    kernel, options = window(net, x, True)
    groups = net.pick(1, 1, *(count for count in (2, 3) if x.shape[3] % count == 0 and net.mode != "dynamic range"))
    shape = (groups * net.number(1, 70 // groups), *kernel, x.shape[3] // groups)
    net.add("CONV_2D", [x, *net.weights(x, shape)], **options)


def depthwise(net, x):
    kernel, options = window(net, x, True)
    multiplier = net.pick(1, 1, 1, 2, 3)
    operands = net.weights(x, (1, *kernel, x.shape[3] * multiplier), axis=3)
    net.add("DEPTHWISE_CONV_2D", [x, *operands], depthMultiplier=multiplier, **options)


def transposed_conv(net, x):
    kernel, options = window(net, x, False)
    channels, strides = net.number(1, 20), (options["strideH"], options["strideW"])
    sizes = [
        size * stride if options["padding"] == SAME else (size - 1) * stride + taps
        for size, stride, taps in zip(x.shape[1:3], strides, kernel, strict=True)
    ]
    weights, bias = net.weights(x, (channels, *kernel, x.shape[3]))
    net.add("TRANSPOSE_CONV", [[x.shape[0], *sizes, channels], weights, x, bias], **options)


def pool(net, x):
    kernel, options = window(net, x, False)
    name = net.pick("AVERAGE_POOL_2D", "MAX_POOL_2D")
    net.add(name, [x], x.quant, filterHeight=kernel[0], filterWidth=kernel[1], **options)


def resize(net, x):
    sizes = net.pick([2 * x.shape[1], 2 * x.shape[2]], [net.number(1, 17), net.number(1, 17)])
    flags = net.pick({}, {"alignCorners": True}, {"halfPixelCenters": True})
    net.add(net.pick("RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR"), [x, sizes], x.quant, **flags)


def blocks(net, x):
    if x.shape[3] % 4 == 0 and net.chance():
        net.add("DEPTH_TO_SPACE", [x], x.quant, blockSize=2)
    elif x.shape[1] % 2 == x.shape[2] % 2 == 0:
        net.add("SPACE_TO_DEPTH", [x], x.quant, blockSize=2)
    else:
        block = [net.number(1, 3), net.number(1, 3)]
        extra = [-size % cells for size, cells in zip(x.shape[1:3], block, strict=True)]
        y = net.add("SPACE_TO_BATCH_ND", [x, block, [[b, b + e] for b, e in zip(block, extra, strict=True)]], x.quant)
        if y and net.chance(0.8):
            y = net.add("CONV_2D", [y, *net.weights(y, (net.number(1, 20), 3, 3, y.shape[3]))], **ONE_STEP)
        net.add("BATCH_TO_SPACE_ND", [y, block, [[0, e] for e in extra]], y and y.quant)


ONE_STEP = {"padding": VALID, "strideH": 1, "strideW": 1}
ANY_SIZE = [unary, unary, bounded, binary, binary, binary, binary, divide, reshape]
WITH_AXES = [transpose, concatenate, concatenate, cut, cut]
WITH_ELEMENTS = [prelu, pack, split, update, pad, repeat, gather, reduce, normalize, fully_connected, matmul]
IMAGE = [conv] * 6 + [depthwise] * 4 + [transposed_conv, pool, pool, resize, resize, blocks]
