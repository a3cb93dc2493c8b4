"""Each builtin that the reader imports, in a model of its own, beside LiteRT."""

import struct

import numpy as np
import pytest
from flatbuffers import flexbuffers

from support import load
from support.litert import assert_agrees, distance, float_tolerance, real_results, run_litert
from support.tflite_writer import SAME, VALID, Activation, Case, Graph, Typed

f32, i8, u8, i16, i32, i64 = np.float32, np.int8, np.uint8, np.int16, np.int32, np.int64
RANDOM = np.random.default_rng(7)
BYTES, WORDS = (0.05, -3), (0.0002, 0)


def real(*shape, low=-3.0, high=3.0):
    return RANDOM.uniform(low, high, shape).astype(f32)


def whole(*shape, low=-20, high=20, dtype=i32):
    return RANDOM.integers(low, high, shape).astype(dtype)


def truths(*shape):
    return np.asarray(RANDOM.random(shape) < 0.5)


def quantized(*shape, dtype=i8, quant=BYTES, constant=False):
    limits = np.iinfo(dtype)
    return Typed(RANDOM.integers(limits.min + 1, limits.max, shape).astype(dtype), quant, constant)


def weights(*shape):
    return Typed(real(*shape, low=-0.5, high=0.5), constant=True)


def by_channel(*shape, axis=0):
    return quantized(*shape, quant=(real(shape[axis], low=0.002, high=0.004), 0, axis), constant=True)


def bias_for(scale, kernel, dtype=i32):
    scales = scale * kernel.quant[0]
    return Typed(whole(len(scales), low=-3000, high=3000, dtype=dtype), (scales, 0), constant=True)


def elementwise():
    for name in ["ABS", "NEG", "SIGN", "SQUARE", "FLOOR", "CEIL", "ROUND", "EXP", "SIN", "COS", "ELU", "LOG_SOFTMAX"]:
        yield Case(name, [real(2, 37)])
    for name in ["SQRT", "RSQRT", "LOG"]:
        yield Case(name, [real(2, 37, low=0.01)])
    for name in ["RELU", "RELU6", "RELU_N1_TO_1", "RELU_0_TO_1", "HARD_SWISH", "GELU", "ABS", "EXP", "ELU"]:
        yield Case(name, [real(3, 21) * 3])
        yield Case(name, [quantized(3, 90)], out=(i8, (0.03, -100)))
    for name, byte_range in {"LOGISTIC": (1 / 256, -128), "TANH": (1 / 128, 0)}.items():
        yield Case(name, [real(3, 21) * 3])
        yield Case(name, [quantized(3, 90)], out=(i8, byte_range))
        yield Case(name, [quantized(3, 90, dtype=i16, quant=(2**-12, 0))], out=(i16, (2**-15, 0)))
    yield Case("GELU", [real(40)], approximate=True)
    yield Case("LEAKY_RELU", [real(40)], alpha=0.3)
    yield Case("PRELU", [real(1, 3, 4, 5), weights(1, 1, 5)])
    yield Case("PRELU", [quantized(1, 3, 4, 5), quantized(1, 1, 5, quant=(0.004, 2), constant=True)])
    for bits, narrow in [(8, False), (4, False)]:
        yield Case("FAKE_QUANT", [real(99)], min=-1.1, max=2.3, numBits=bits, narrowRange=narrow)
    yield Case("BUCKETIZE", [np.round(real(4, 9))], out=i32, boundaries=[-2.0, 0.0, 0.5, 2.0])
    yield Case("LOGICAL_NOT", [truths(9)])
    for source, target in [(f32, i32), (i32, f32), (u8, f32), (i64, i32), (f32, bool), (bool, f32), (i32, i16)]:
        yield Case("CAST", [real(19, low=0, high=9).round(1).astype(source)], out=target)
    yield Case("BITCAST", [real(2, 3)], out=i32)
    yield Case("BITCAST", [whole(2, 3)], out=i16)
    yield Case("BITCAST", [whole(3, 4, dtype=u8)], out=np.uint32)
    yield Case("QUANTIZE", [real(70)], out=(u8, (0.02, 120)))
    yield Case("QUANTIZE", [quantized(70, dtype=i16, quant=WORDS)], out=(i8, BYTES))
    yield Case("DEQUANTIZE", [quantized(70, dtype=i16, quant=WORDS)], out=f32)
    yield Case("DEQUANTIZE", [real(70).astype(np.float16)], out=f32)


def binary():
    for name in ["ADD", "SUB", "MUL", "DIV"]:
        for activation in [Activation.NONE, Activation.RELU_N1_TO_1]:
            yield Case(name, [real(2, 1, 5), real(3, 1)], fusedActivationFunction=activation)
            yield Case(name, [whole(2, 1, 5), whole(3, 1) | 1], fusedActivationFunction=activation)
    for name in ["ADD", "SUB", "MUL", "SQUARED_DIFFERENCE"]:
        yield Case(name, [quantized(4, 33), quantized(33, quant=(0.02, 9))], out=(i8, (0.2, -40)))
    for name in ["MAXIMUM", "MINIMUM", "FLOOR_DIV", "FLOOR_MOD", "SQUARED_DIFFERENCE"]:
        yield Case(name, [real(4, 5), real(5)])
        yield Case(name, [whole(4, 5), whole(5) | 1])
    for name in ["LESS", "LESS_EQUAL", "GREATER", "GREATER_EQUAL", "EQUAL", "NOT_EQUAL"]:
        yield Case(name, [np.round(real(4, 9)), np.round(real(9))], out=bool)
        yield Case(name, [whole(4, 9, low=0, high=3, dtype=i64), whole(1, low=1, high=2, dtype=i64)], out=bool)
    for name in ["LOGICAL_AND", "LOGICAL_OR"]:
        yield Case(name, [truths(4, 9), truths(9)])
    for name in ["STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM", "STABLEHLO_MINIMUM", "ATAN2"]:
        yield Case(name, [real(4, 5), real(4, 5)])
    for name in ["BITWISE_XOR", "RIGHT_SHIFT", "STABLEHLO_SHIFT_LEFT"]:
        yield Case(name, [whole(4, 5), whole(4, 5, low=0)])
    yield Case("MUL", [real(4, 10).view(np.complex64), real(10).view(np.complex64)])
    yield Case("POW", [real(4, 5, low=0.1), real(5)])
    yield Case("POW", [whole(4, 5), whole(5, low=0, high=5)])
    yield Case("ADD_N", [real(4, 5) for _ in range(4)])
    yield Case("SELECT", [truths(4), real(4, 4), real(4, 4)], out=f32)
    yield Case("SELECT_V2", [truths(4), quantized(4, 4), quantized(4, 1)], out=(i8, BYTES))


def reductions():
    for name in ["SUM", "MEAN", "REDUCE_PROD", "REDUCE_MAX", "REDUCE_MIN"]:
        yield Case(name, [real(2, 3, 4), [0, -1, 0]], keepDims=True)
        yield Case(name, [whole(2, 3, 4), Typed(np.int32(1), constant=True)])
        yield Case(name, [real(2, 3), Typed(np.zeros(0, i32), constant=True)])
    for name in ["SUM", "MEAN"]:
        yield Case(name, [quantized(2, 5, 5, 19), [1, 2]], out=(i8, (0.3, 4)))
    for name in ["REDUCE_ANY", "REDUCE_ALL"]:
        yield Case(name, [truths(9, 2), [1]])
    for name in ["ARG_MAX", "ARG_MIN"]:
        yield Case(name, [real(3, 9, 2), [1]], out=i32, outputType=2)
        yield Case(name, [quantized(3, 90), [-1]], out=i64, outputType=4)
    yield Case("TOPK_V2", [np.round(real(3, 9)), Typed(np.int32(4), constant=True)], out=[f32, i32])
    for exclusive, reverse in [(False, False), (True, True)]:
        yield Case("CUMSUM", [real(3, 9, 2), np.int32(1)], exclusive=exclusive, reverse=reverse)
    yield Case("SOFTMAX", [real(3, 9)], beta=0.7)
    yield Case("SOFTMAX", [quantized(3, 9, dtype=i16, quant=WORDS)], out=(i16, (2**-15, 0)), beta=1.0)
    yield Case("LOG_SOFTMAX", [quantized(3, 9)], out=(i8, (1 / 16, 127)))
    yield Case("L2_NORMALIZATION", [real(1, 2, 3, 9)])
    yield Case("L2_NORMALIZATION", [quantized(3, 9)], out=(i8, (1 / 128, 0)))
    yield Case("LOCAL_RESPONSE_NORMALIZATION", [real(1, 2, 3, 9)], radius=2, bias=1.5, alpha=0.3, beta=0.75)


def layers():
    for padding in [SAME, VALID]:
        window = {"padding": padding, "strideH": 2, "strideW": 1, "fusedActivationFunction": Activation.RELU6}
        dilated = {**window, "dilationHFactor": 1, "dilationWFactor": 3}
        yield Case("CONV_2D", [real(2, 8, 9, 6), weights(4, 3, 2, 6), weights(4)], **dilated)
        yield Case("CONV_2D", [real(1, 8, 9, 6), weights(9, 3, 2, 2), weights(9)], **window)
        yield Case("CONV_2D", [real(1, 8, 9, 6), real(4, 3, 2, 6), real(4)], **window)
        yield Case(
            "DEPTHWISE_CONV_2D", [real(1, 8, 9, 3), weights(1, 3, 2, 6), weights(6)], depthMultiplier=2, **dilated
        )
        for name in ["AVERAGE_POOL_2D", "MAX_POOL_2D", "L2_POOL_2D"]:
            yield Case(name, [real(1, 8, 9, 3)], filterHeight=3, filterWidth=4, **window)
        volume = {**window, "strideD": 1, "strideW": 3}
        yield Case("CONV_3D", [real(1, 6, 8, 9, 3), weights(2, 3, 4, 3, 5), weights(5)], dilationDFactor=2, **volume)
        shape = [1, 4, 6, 6, 5] if padding == SAME else [1, 5, 7, 7, 5]
        yield Case(
            "CONV_3D_TRANSPOSE", [shape, weights(2, 3, 4, 5, 3), real(1, 4, 3, 2, 3), weights(5)], out=f32, **volume
        )
        for height in [9, 10]:
            shape = [1, height, 4, 5] if padding == SAME else [1, height + 2, 5, 5]
            yield Case("TRANSPOSE_CONV", [shape, weights(5, 3, 2, 3), real(1, 5, 4, 3), weights(5)], out=f32, **window)
        kernel = by_channel(5, 3, 2, 3)
        inputs = [shape, kernel, quantized(1, 5, 4, 3), bias_for(BYTES[0], kernel)]
        yield Case("TRANSPOSE_CONV", inputs, out=(i8, BYTES), **window)
        kernel = by_channel(1, 3, 3, 20, axis=3)
        inputs = [quantized(1, 7, 7, 20, dtype=i16, quant=WORDS), kernel, bias_for(WORDS[0], kernel, i64)]
        yield Case("DEPTHWISE_CONV_2D", inputs, depthMultiplier=1, **window)
        yield Case("DEPTHWISE_CONV_2D", [real(1, 7, 7, 20), kernel, weights(20)], depthMultiplier=1, **window)
    options = struct.pack("3i", 1, 2, 2)
    yield Case(
        "Convolution2DTransposeBias",
        [real(1, 4, 6, 3), weights(5, 4, 4, 3), weights(5)],
        out=(f32, None, (1, 8, 12, 5)),
        custom=options,
    )
    for keep in [False, True]:
        yield Case("FULLY_CONNECTED", [real(2, 3, 8), weights(5, 8), weights(5)], keepNumDims=keep)
    yield Case("FULLY_CONNECTED", [real(2, 2, 4), real(5, 8), None])
    yield Case("FULLY_CONNECTED", [quantized(3, 8), quantized(5, 8, quant=(0.004, 0)), None])
    for a, b in [(False, False), (True, False), (False, True)]:
        yield Case("BATCH_MATMUL", [real(2, 1, 5, 5), real(3, 5, 5)], adjX=a, adjY=b)
        yield Case("BATCH_MATMUL", [quantized(2, 5, 5), quantized(5, 5, quant=(0.004, 7))], adjX=a, adjY=b)
    yield Case("BATCH_MATMUL", [real(2, 3, 8), quantized(8, 5, quant=(0.004, 0), constant=True)])
    yield Case(
        "BATCH_MATMUL", [quantized(2, 5, 4, dtype=i16, quant=WORDS), quantized(2, 4, 3, dtype=i16, quant=(2e-5, 0))]
    )
    for size in [[7, 11], [2, 3]]:
        for corners, half in [(False, False), (True, False), (False, True), (True, True)]:
            flags = {"alignCorners": corners, "halfPixelCenters": half}
            yield Case("RESIZE_NEAREST_NEIGHBOR", [real(1, 4, 5, 2), size], **flags)
            if not (corners and half):
                yield Case("RESIZE_BILINEAR", [real(1, 4, 5, 2), size], **flags)
                yield Case("RESIZE_BILINEAR", [quantized(1, 4, 5, 2), size], **flags)
    yield Case("RFFT2D", [real(2, 3, 10), [4, 8]], out=np.complex64)
    for name in ["REAL", "IMAG", "COMPLEX_ABS"]:
        yield Case(name, [real(3, 8).view(np.complex64)], out=f32)


def movement():
    yield Case("RESHAPE", [real(2, 6), [3, -1]])
    yield Case("RESHAPE", [real(2, 6), np.array([4, 3], i32)])
    yield Case("RESHAPE", [real(2, 6)], newShape=[-1, 4])
    yield Case("RESHAPE", [real(1, 1)], newShape=[0])
    yield Case("RESHAPE", [real(1, 1), Typed(np.zeros(0, i32), constant=True)])
    yield Case("RESHAPE", [quantized(2, 6), [12]], out=(i8, (0.5, 1)))
    yield Case("SQUEEZE", [real(1, 3, 1, 1)], squeezeDims=[0, -1])
    yield Case("SQUEEZE", [real(1, 3, 1, 1)])
    yield Case("EXPAND_DIMS", [real(2, 3), np.int32(-2)])
    yield Case("TRANSPOSE", [quantized(2, 3, 4), [2, 0, 1]])
    yield Case("TILE", [real(2, 3), np.array([2, 3], i64)])
    yield Case("REVERSE_V2", [real(2, 3, 4), [1]])
    yield Case("BROADCAST_TO", [real(3, 1), [2, 3, 4]])
    yield Case("BROADCAST_ARGS", [np.array([3, 1], i32), np.array([2, 1, 4], i32)])
    yield Case("CONCATENATION", [real(2, 3), real(2, 0), real(2, 1)], axis=-1)
    yield Case("PACK", [quantized(2, 3) for _ in range(3)], valuesCount=3, axis=1)
    yield Case("UNPACK", [real(2, 3, 4)], out=[f32] * 3, num=3, axis=-2)
    yield Case("SPLIT", [Typed(np.int32(1), constant=True), real(2, 6)], out=[f32] * 3, numSplits=3)
    yield Case(
        "SPLIT_V", [real(2, 20), [1] * 9 + [-1], Typed(np.int32(1), constant=True)], out=[f32] * 10, numSplits=10
    )
    yield Case("SLICE", [real(4, 5), np.array([1, 2], i32), [-1, 2]])
    yield Case("STRIDED_SLICE", [real(4, 5, 6), [1, -1, 0], [0, 0, 9], [1, -2, 4]], endMask=1, shrinkAxisMask=0)
    yield Case(
        "STRIDED_SLICE",
        [real(4, 5, 6), [0, 0, 2], [0, 0, 3], [1, 1, 1]],
        newAxisMask=1,
        ellipsisMask=2,
        shrinkAxisMask=4,
    )
    yield Case("STRIDED_SLICE", [real(9), [2], [3], [1]], offset=True)
    yield Case("PAD", [quantized(2, 3), np.array([[1, 0], [2, 3]], i64)])
    yield Case("PADV2", [real(2, 3), [[1, 0], [2, 3]], [7.5]])
    cells = {"edgePaddingLow": [1, -1, 0], "edgePaddingHigh": [-2, 2, 1], "interiorPadding": [2, 0, 1]}
    yield Case("STABLEHLO_PAD", [real(3, 4, 2), f32(7)], **cells)
    yield Case("DILATE", [real(3, 1, 4), [2, 3, 1], f32(7)])
    for mode in [0, 1]:
        yield Case("MIRROR_PAD", [real(3, 4), [[2, 1], [0, 3]]], mode=mode)
    yield Case("SPACE_TO_BATCH_ND", [quantized(2, 5, 3), [3], [[1, 0]]])
    yield Case("BATCH_TO_SPACE_ND", [real(6, 2, 3, 2), [2, 3], np.array([[0, 1], [2, 0]], i32)])
    yield Case("SPACE_TO_DEPTH", [real(1, 4, 6, 2)], blockSize=2)
    yield Case("DEPTH_TO_SPACE", [quantized(1, 2, 3, 18)], blockSize=3)
    yield Case("SHAPE", [real(2, 3)], out=i64, outType=4)
    yield Case("RANK", [real(2, 3)], out=i32)
    yield Case("ZEROS_LIKE", [whole(2, 3)])
    yield Case("FILL", [np.array([2, 3], i32), np.float32(1.5)], out=f32)
    yield Case("RANGE", [np.int32(9), np.int32(-2), np.int32(-3)])
    yield Case("RANGE", [np.float32(0.5), np.float32(2), np.float32(0.2)])


def indexing():
    yield Case("GATHER", [quantized(3, 5, 2), whole(2, 4, low=0, high=5, dtype=i16)], axis=1)
    yield Case("GATHER", [real(3, 5, 2), whole(3, 4, low=0, high=5, dtype=i64)], axis=-2, batchDims=1)
    yield Case("GATHER", [real(3, 5, 2), whole(3, 4, low=0, high=5)], axis=1, batchDims=-1)
    yield Case("GATHER_ND", [real(3, 5, 2), whole(4, 2, low=0, high=3)])
    yield Case("GATHER_ND", [real(3, 5, 2), whole(4, 1, low=0, high=3, dtype=i16)])
    yield Case("SCATTER_ND", [whole(6, 1, low=0, high=3), real(6, 2), [4, 2]], out=f32)
    yield Case("SCATTER_ND", [whole(6, 1, low=0, high=3), whole(6, dtype=i8), [4]], out=i8)
    yield Case("SPARSE_TO_DENSE", [np.array([1, 4], i32), [6], np.float32(2), np.float32(-1)], out=f32)
    yield Case("SPARSE_TO_DENSE", [np.array([[0, 1], [2, 0]], i32), [3, 2], whole(2), np.int32(7)])
    yield Case("ONE_HOT", [whole(2, 3, low=-1, high=5), np.int32(4), np.float32(2), np.float32(-1)], out=f32, axis=1)
    yield Case("EMBEDDING_LOOKUP", [whole(5, low=0, high=9), weights(9, 4)], out=f32)
    yield Case("EMBEDDING_LOOKUP", [whole(5, low=0, high=9), by_channel(9, 4)], out=f32)
    yield Case("HASHTABLE_LOOKUP", [np.array([4, 5, -1], i32), [-1, 2, 4], weights(3, 2)], out=[f32, u8])
    yield Case("SEGMENT_SUM", [real(5, 2), np.array([0, 0, 1, 2, 2], i32)])
    for function in ["SUM", "PROD", "MAX", "MIN"]:
        yield Case(f"UNSORTED_SEGMENT_{function}", [real(5, 2), np.array([2, 0, -1, 2, 0], i32), [4]])
    yield Case("WHERE", [truths(3, 4)], out=i64)
    yield Case("UNIQUE", [whole(12, low=0, high=5)], out=[i32, i32], idxOutType=2)
    yield Case("REVERSE_SEQUENCE", [real(5, 3, 2), np.array([2, 5, 1], i32)], seqDim=0, batchDim=1)
    yield Case("MATRIX_DIAG", [real(2, 3)])
    yield Case("MATRIX_SET_DIAG", [real(2, 3, 4), real(2, 3)])
    yield Case("DYNAMIC_UPDATE_SLICE", [real(4, 5), real(2, 2), np.array([1, 9], i32)])
    corners = real(30, 2, low=0, high=1)
    limits = [
        np.hstack([corners, corners + 0.4]),
        real(30, low=0, high=1),
        Typed(np.int32(20), constant=True),
        f32(0.3),
        f32(0.2),
    ]
    yield Case("NON_MAX_SUPPRESSION_V4", limits, out=[i32, i32])
    yield Case("NON_MAX_SUPPRESSION_V5", [*limits, f32(0.5)], out=[i32, f32, i32])
    for regular, columns in [(False, 4), (True, 3)]:
        options = {"num_classes": 3, "max_detections": 5, "max_classes_per_detection": 1, "use_regular_nms": regular}
        options |= {
            "nms_score_threshold": 0.1,
            "nms_iou_threshold": 0.5,
            "y_scale": 10,
            "x_scale": 8.0,
            "h_scale": 5.0,
            "w_scale": 4.0,
        }
        inputs = [
            real(1, 30, 4),
            real(1, 30, columns, low=0, high=1),
            Typed(real(30, 4, low=0.2, high=0.6), constant=True),
        ]
        yield Case("TFLite_Detection_PostProcess", inputs, out=[f32] * 4, custom=bytes(flexbuffers.Dumps(options)))


BATCH, STEPS, FEATURES, UNITS = 2, 5, 6, 4


def state(*shape):
    return Typed(np.zeros(shape, f32), variable=True)


def hybrid(*shape):
    return quantized(*shape, quant=(RANDOM.uniform(0.002, 0.004), 0), constant=True)


def lstm_weights(matrix=weights, coupled=False, peepholes=False, projection=0):
    def gates(count, make, *shape):
        return [None if coupled and gate == 0 else make(*shape) for gate in range(count)]

    return [
        *gates(4, matrix, UNITS, FEATURES),
        *gates(4, matrix, UNITS, projection or UNITS),
        *(gates(3, matrix, UNITS) if peepholes else [None] * 3),
        *gates(4, weights, UNITS),
        *([matrix(projection, UNITS), weights(projection)] if projection else [None] * 2),
    ]


def recurrent():
    tanh = {"fusedActivationFunction": Activation.TANH}
    for matrix in [weights, hybrid]:

        def rnn(matrix=matrix):
            return [matrix(UNITS, FEATURES), matrix(UNITS, UNITS), weights(UNITS), state(BATCH, UNITS)]

        yield Case("RNN", [real(BATCH, FEATURES), *rnn()], fusedActivationFunction=Activation.RELU)
        yield Case("UNIDIRECTIONAL_SEQUENCE_RNN", [real(STEPS, BATCH, FEATURES), *rnn()], timeMajor=True, **tanh)
        x, name = real(BATCH, STEPS, FEATURES), "BIDIRECTIONAL_SEQUENCE_RNN"
        yield Case(name, [x, *rnn(), *rnn(), None, None, None], mergeOutputs=True, **tanh)
        # LiteRT's batch-major loops lose this second input, and the backward state of a hybrid LSTM's later items.
        steps = real(STEPS, BATCH, FEATURES)
        yield Case(name, [steps, *rnn(), *rnn(), -steps, None, None], out=[f32, f32], timeMajor=True, **tanh)
        yield Case(
            name, [x, *rnn(), *rnn(), x * x, matrix(UNITS, FEATURES), matrix(UNITS, FEATURES)], out=[f32, f32], **tanh
        )
        yield Case(
            "SVDF", [real(BATCH, FEATURES), matrix(8, FEATURES), matrix(8, 3), weights(4), state(BATCH, 24)], rank=2
        )

        states = [state(BATCH, UNITS), state(BATCH, UNITS)]
        yield Case("LSTM", [real(BATCH, FEATURES), *lstm_weights(matrix), *states], **tanh)
        name = "UNIDIRECTIONAL_SEQUENCE_LSTM"
        yield Case(name, [x, *lstm_weights(matrix, coupled=True, peepholes=True), *states], cellClip=0.5, **tanh)
        projected = [*lstm_weights(matrix, projection=3), state(BATCH, 3), state(BATCH, UNITS)]
        yield Case(name, [x, *projected, *(weights(UNITS) for _ in range(4))], projClip=0.4, **tanh)
        both = [x, *lstm_weights(matrix), *lstm_weights(matrix, peepholes=True), *states, *states]
        name = "BIDIRECTIONAL_SEQUENCE_LSTM"
        yield Case(name, [steps, *both[1:], *[None] * 9], mergeOutputs=True, timeMajor=True, **tanh)
        extra = [x * x, *(matrix(UNITS, FEATURES) for _ in range(8))]
        yield Case(name, [*both, *extra], out=[f32, f32], timeMajor=False, **tanh)


CASES = [
    case for family in (elementwise, binary, reductions, layers, movement, indexing, recurrent) for case in family()
]


@pytest.mark.parametrize("case", CASES, ids=lambda case: case.name)
def test_operator(case):
    assert_agrees(*case.build())


@pytest.mark.parametrize(
    ("corners", "box", "dropped", "axes", "vector", "size", "expected"),
    [
        ((5,), [1, 2], [0], [0], 1, [1, 6, 3], lambda x, at: x[at.clip(0, 3)]),
        (
            (2, 3, 2),
            *([2, 3], [0], [1, 0], 2, [1, 2, 2]),
            lambda x, at: [[x[i.clip(0, 3), j.clip(0, 4) :][:2, :2] for j, i in row] for row in at],
        ),
        (
            (2, 5),
            *([0, 2], [1], [2, 1], 0, [4, 1, 2]),
            lambda x, at: np.stack([x[:, j.clip(0, 5), k.clip(0, 1) :][:, :2] for k, j in at.T], 1),
        ),
    ],
)
def test_gather_moves_boxes_inside(corners, box, dropped, axes, vector, size, expected):
    """LiteRT crashes on some of these."""
    options = {"collapsedSliceDims": dropped, "startIndexMap": axes, "indexVectorDim": vector, "sliceSizes": size}
    case = Case("STABLEHLO_GATHER", [real(4, 6, 3), whole(*corners, low=-1, high=7)], offsetDims=box, **options)
    content, inputs = case.build()
    np.testing.assert_array_equal(load(content).run(*inputs)[0], np.array(expected(*inputs)), strict=True)


def joining(graph, name):
    """The number of a new subgraph that applies this operator to two scalars, or else returns the second."""
    body = graph.subgraph()
    a, b = body.input(f32, ()), body.input(f32, ())
    return body.output(body.add(name, [a, b]) if name else b).index


@pytest.mark.parametrize("name", [None, "STABLEHLO_ADD", "STABLEHLO_MULTIPLY", "STABLEHLO_MAXIMUM"])
def test_scatter_skips_cells_that_lie_outside(name):
    corners = [[0, 1], [5, 0], [2, 4], [1 if name else 3, 1], [2, 3]]  # which of two replacements wins is left open
    graph, inputs = Graph(), [real(4, 6, 3), np.array(corners, i32), real(2, 5, 2)]
    options = {"updateWindowDims": [0, 2], "insertedWindowDims": [0], "scatterDimsToOperandDims": [1, 0]}
    tensors = [graph.input(x.dtype, x.shape) for x in inputs]
    y = graph.add(
        "STABLEHLO_SCATTER", tensors, indexVectorDim=1, updateComputationSubgraphIndex=joining(graph, name), **options
    )
    assert_agrees(graph.finish(y), inputs)


@pytest.mark.parametrize("name", ["STABLEHLO_ADD", "STABLEHLO_MINIMUM"])
def test_reduce_window(name):
    graph, x = Graph(), real(2, 9, 5)
    window = {"windowDimensions": [1, 3, 2], "windowStrides": [1, 2, 3], "windowDilations": [1, 2, 1]}
    options = {"baseDilations": [1, 1, 2], "padding": [0, 0, 2, -1, 0, 1], "bodySubgraphIndex": joining(graph, name)}
    y = graph.add("STABLEHLO_REDUCE_WINDOW", [graph.input(f32, x.shape), f32(0.5)], **window, **options)
    assert_agrees(graph.finish(y), [x])


@pytest.mark.parametrize(
    "case",
    [
        Case("FULLY_CONNECTED", [real(2, 301) * np.float32([[1e-3], [50]]), by_channel(223, 301), weights(223)]),
        Case("FULLY_CONNECTED", [real(1, 2000), hybrid(131, 2000), None], fusedActivationFunction=Activation.RELU),
        Case(
            "CONV_2D", [real(2, 27, 31, 33), by_channel(35, 3, 3, 33), weights(35)], padding=SAME, strideH=2, strideW=1
        ),
        Case("CONV_2D", [real(1, 3, 5, 300), by_channel(230, 1, 1, 300), weights(230)], strideH=1, strideW=1),
    ],
    ids=lambda case: case.name,
)
def test_large_dynamic_range_product_is_far_closer_than_litert(case):
    content, inputs = case.build()
    (output,), (peer,), (exact,) = (
        load(content).run(*inputs),
        run_litert(content, inputs),
        real_results(content, inputs),
    )
    for item in range(len(exact)):
        assert distance(output[item], exact[item]) <= distance(peer[item], exact[item]) / 8


@pytest.mark.parametrize("depth", [512, 513, 8192, 9000])
def test_large_dynamic_range_product_of_extremes(depth):
    x = np.float32([[-3], [0], [1e30], [np.nan]]).repeat(depth, 1)
    content, _ = Case("FULLY_CONNECTED", [x, Typed(np.full((128, depth), -128, i8), (0.5, 0), True), None]).build()
    np.testing.assert_allclose(load(content).run(x)[0], x[:, :128] * -64 * depth, rtol=2e-4)


def test_groups_of_an_input_whose_shape_was_not_saved():
    graph, x = Graph(), real(1, 4, 5, 6)
    y = graph.add("RELU", [graph.input(f32, x.shape)])
    assert_agrees(graph.finish(graph.add("CONV_2D", [y, real(4, 1, 1, 3), real(4)], strideH=1, strideW=1)), [x])


def test_weights_that_early_converters_stored_as_uint8():
    kernel, x = whole(5, 8, dtype=i8), real(2, 8)
    graph = Graph()
    y = graph.add("FULLY_CONNECTED", [graph.input(f32, x.shape), graph.constant(kernel.view(u8), (0.01, 0)), None])
    expected = x @ kernel.T * 0.01
    assert distance(load(graph.finish(y)).run(x)[0], expected) <= float_tolerance(expected)
