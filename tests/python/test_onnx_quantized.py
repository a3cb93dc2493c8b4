"""Quantized ONNX models in all three forms, most of them as ONNX Runtime's own quantizer writes them."""

import logging

import numpy as np
import onnx
import pytest
from onnxruntime.quantization import CalibrationDataReader, QuantFormat, QuantType, quantize_dynamic, quantize_static

from support import load
from support.onnx_models import assert_agrees, assert_close, assert_operators_agree, model_of, session_of

random = np.random.default_rng(5)


def real(*shape, deviation=1.0):
    return random.normal(0, deviation, shape).astype(np.float32)


def integers(dtype, *shape):
    return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)


def described(model, inputs):
    """With the types and shapes that the quantizer needs."""
    for output, array in zip(model.graph.output, session_of(model).run(None, inputs), strict=True):
        element = onnx.helper.np_dtype_to_tensor_dtype(array.dtype)
        output.CopyFrom(onnx.helper.make_tensor_value_info(output.name, element, array.shape))
    for number, node in enumerate(model.graph.node):
        node.name = f"{node.op_type} {number}"
    del model.opset_import[2:]
    return model


@pytest.fixture(autouse=True)
def quiet_quantizer():
    logging.disable(logging.WARNING)
    yield
    logging.disable(logging.NOTSET)


def uses_floats(model):
    return any(step.multiply_adds and "f32" in step.kernel for step in model.steps)


NETWORK = """
    a = Conv<pads = [1, 1, 1, 1]>(x, first, first_bias)  b = Relu(a)
    c = Conv<group = 12, strides = [2, 2], auto_pad = "SAME_UPPER">(b, depthwise)  d = LeakyRelu<alpha = 0.2>(c)
    e = MaxPool<kernel_shape = [2, 2], strides = [2, 2]>(b)  f = AveragePool<kernel_shape = [2, 2], strides = [2, 2]>(b)
    g = Add(d, e)  h = Sigmoid(f)  i = Mul(g, h)  j = Concat<axis = 1>(i, f)  k = Pad(j, pads)
    l = Resize<mode = "linear">(k, , scales)  n = GlobalAveragePool(l)  o = Flatten(n)
    p = Gemm<transB = 1>(o, dense, dense_bias)  q = MatMul(p, last)  y = Softmax(q)
"""


@pytest.mark.parametrize("form", [QuantFormat.QDQ, QuantFormat.QOperator])
@pytest.mark.parametrize(
    ("activations", "weights", "per_channel"),
    [
        (QuantType.QUInt8, QuantType.QInt8, True),
        (QuantType.QInt8, QuantType.QInt8, False),
        (QuantType.QUInt8, QuantType.QUInt8, False),
    ],
)
def test_static_quantization(tmp_path, form, activations, weights, per_channel):
    inputs = {"x": real(2, 5, 10, 12)}
    constants = {"first": real(12, 5, 3, 3, deviation=0.2), "first_bias": real(12), "depthwise": real(12, 1, 3, 3)}
    constants |= {"dense": real(9, 24, deviation=0.2), "dense_bias": real(9), "last": real(9, 7, deviation=0.2)}
    constants |= {"pads": [0, 0, 1, 0, 0, 0, 0, 2], "scales": np.float32([1, 1, 2, 2])}

    class Reader(CalibrationDataReader):
        batches = iter([inputs])

        def get_next(self):
            return next(self.batches, None)

    source, path = described(model_of(NETWORK, inputs, constants=constants), inputs), tmp_path / "quantized.onnx"
    quantize_static(source, path, Reader(), form, None, per_channel, activation_type=activations, weight_type=weights)
    assert_operators_agree(onnx.load(path), inputs)
    model, plain = load(path), load(path, optimize=False)
    np.testing.assert_array_equal(model.run(inputs)[0], plain.run(inputs)[0])
    assert not uses_floats(model)


@pytest.mark.parametrize("per_channel", [False, True])
@pytest.mark.parametrize(
    ("body", "shapes", "weight_type"),
    [
        ("y = MatMul(x, w)", {"x": (2, 7, 40), "w": (40, 33)}, QuantType.QInt8),
        ("y = Gemm<transB = 1>(x, w, b)", {"x": (7, 40), "w": (33, 40), "b": (33,)}, QuantType.QUInt8),
        ("t = Transpose<perm = [0, 2, 1]>(x) y = MatMul(x, t)", {"x": (2, 7, 40)}, QuantType.QUInt8),
        ("y = Conv<pads = [1, 0, 2, 1]>(x, w, b)", {"x": (2, 5, 9, 8), "w": (6, 5, 3, 3), "b": (6,)}, QuantType.QUInt8),
        (
            'y = Conv<auto_pad = "SAME_LOWER", strides = [2], group = 2>(x, w)',
            {"x": (1, 6, 11), "w": (8, 3, 4)},
            QuantType.QUInt8,
        ),
    ],
)
def test_dynamic_quantization(tmp_path, body, shapes, weight_type, per_channel):
    constants = {name: real(*shape) for name, shape in shapes.items()}
    inputs = {"x": constants.pop("x") + 0.5}
    source, path = described(model_of(body, inputs, constants=constants), inputs), tmp_path / "quantized.onnx"
    options = {"MatMulConstBOnly": False}
    quantize_dynamic(source, path, per_channel=per_channel, weight_type=weight_type, extra_options=options)
    model = assert_agrees(onnx.load(path), inputs)
    assert not uses_floats(model)
    zeros = {"x": np.zeros_like(inputs["x"])}
    assert_close(model.run(zeros), session_of(onnx.load(path)).run(None, zeros))


@pytest.mark.parametrize("per_channel", [False, True])
def test_a_dynamically_quantized_lstm_is_as_close_to_floats_as_in_onnx_runtime(tmp_path, per_channel):
    inputs = {"x": real(6, 3, 10)}
    constants = {"w": real(2, 32, 10, deviation=0.4), "r": real(2, 32, 8, deviation=0.4), "b": real(2, 64)}
    body = 'y, h, c = LSTM<hidden_size = 8, direction = "bidirectional">(x, w, r, b)'
    source, path = described(model_of(body, inputs, "y, h, c", constants), inputs), tmp_path / "quantized.onnx"
    exact = session_of(source).run(None, inputs)
    quantize_dynamic(source, path, per_channel=per_channel, reduce_range=True)
    assert onnx.load(path).graph.node[-1].op_type == "DynamicQuantizeLSTM"
    theirs = session_of(onnx.load(path)).run(None, inputs)
    for output, peer, wanted in zip(load(path).run(inputs), theirs, exact, strict=True):
        assert np.linalg.norm(output - wanted) <= 1.1 * np.linalg.norm(peer - wanted)


def test_an_optimized_encoder_before_and_after_dynamic_quantization(tmp_path):
    inputs = {"words": np.int32([[3, 1, 4, 1], [5, 9, 2, 0]]), "mask": np.int32([[1, 1, 1, 1], [1, 1, 1, 0]])}
    inputs["kinds"] = np.int32([[0, 0, 1, 1], [0, 1, 1, 1]])
    constants = {"a": real(10, 16), "b": real(6, 16), "c": real(2, 16), "scale": real(16), "shift": real(16)}
    constants |= {"w": real(16, 48, deviation=0.2), "bias": real(48)}
    body = """e, lengths = com.microsoft.EmbedLayerNormalization(words, kinds, a, b, c, scale, shift, mask)
        y = com.microsoft.Attention<num_heads = 4>(e, w, bias, lengths)"""
    source, path = model_of(body, inputs, constants=constants), tmp_path / "quantized.onnx"
    assert_agrees(source, inputs)
    options = {"DefaultTensorType": onnx.TensorProto.FLOAT}
    quantize_dynamic(described(source, inputs), path, extra_options=options)
    assert {"QEmbedLayerNormalization", "QAttention"} <= {node.op_type for node in onnx.load(path).graph.node}
    assert_agrees(onnx.load(path), inputs)


@pytest.mark.parametrize("bits", [2, 4, 8])
@pytest.mark.parametrize("zero_points", ["", "z"])
def test_weights_of_a_few_bits(bits, zero_points):
    inputs = {"x": real(2, 3, 40)}
    constants = {"w": integers(np.uint8, 5, 3, 2 * bits), "s": real(5, 3), "b": real(5)}
    constants["z"] = integers(np.uint8, 5, -(-3 * bits // 8))
    body = f"y = com.microsoft.MatMulNBits<K = 40, N = 5, bits = {bits}, block_size = 16>(x, w, s, {zero_points}, , b)"
    assert_agrees(model_of(body, inputs, constants=constants), inputs)


def test_dynamic_matmul_in_one_node_with_a_zero_point_for_each_column():
    inputs = {"x": real(2, 5, 24)}
    constants = {"w": integers(np.uint8, 24, 19), "s": abs(real(19)), "z": integers(np.uint8, 19), "b": real(19)}
    body = "y = com.microsoft.DynamicQuantizeMatMul(x, w, s, z, b)"
    assert not uses_floats(assert_agrees(model_of(body, inputs, constants=constants), inputs))


@pytest.mark.parametrize("constant", [True, False])
def test_integer_matmul_with_a_zero_point_for_each_row_and_column(constant):
    inputs = {"a": integers(np.uint8, 5, 24), "b": integers(np.int8, 24, 19)}
    zero_points = {"rows": integers(np.uint8, 5), "columns": integers(np.int8, 19)}
    fed = inputs if constant else inputs | zero_points
    model = model_of("y = MatMulInteger(a, b, rows, columns)", fed, constants=zero_points if constant else {})
    expected = (inputs["a"] - zero_points["rows"][:, None].astype(np.int32)) @ (
        inputs["b"] - zero_points["columns"].astype(np.int32)
    )
    np.testing.assert_array_equal(load(model.SerializeToString()).run(fed)[0], expected, strict=True)


GROUPS = {
    "zero points for each channel": ("f = DequantizeLinear<axis = 0>(w, scales, zeros) r = Conv(d, f)", True),
    "a float bias": ("f = DequantizeLinear(w, scale, zero) r = Conv(d, f, bias)", True),
    "a bias beyond 32 bits": ("f = DequantizeLinear(w, tiny, zero) r = Conv(d, f, bias)", True),
    "a bias with a scale of its own": (
        "f = DequantizeLinear(w, scale, zero) b = DequantizeLinear(sums, scale) r = Conv(d, f, b)",
        True,
    ),
    "a clip before the rounding": ("f = DequantizeLinear(w, scale, zero) c = Conv(d, f) r = Clip(c, low, high)", True),
    "weights that are rounded in the graph": (
        "q = QuantizeLinear<axis = 0>(reals, scales, zeros) f = DequantizeLinear<axis = 0>(q, scales, zeros) "
        "r = Conv(d, f)",
        True,
    ),
    "a float operator after the product": ("f = DequantizeLinear(w, scale, zero) c = Conv(d, f) r = Sin(c)", True),
    "a result that is also read as floats": (
        "f = DequantizeLinear(w, scale, zero) r = Conv(d, f) z = Identity(r)",
        True,
    ),
    "a transposed convolution": (
        "f = DequantizeLinear<axis = 1>(w, scales, zeros) r = ConvTranspose<strides = [2, 2]>(d, f, bias)",
        True,
    ),
    "transposed weights": (
        "f = DequantizeLinear<axis = 0>(matrix, scales, zeros) t = Transpose(f) r = MatMul(d, t)",
        True,
    ),
    "scales along the input channels": ("f = DequantizeLinear<axis = 1>(w, scales, zeros) r = Conv(d, f)", False),
    "float weights": ("r = Conv(d, reals)", False),
    "a negative scale": ("f = DequantizeLinear(w, low, zero) r = Conv(d, f)", False),
    "a pad of a value out of range": ("p = Pad(d, pads, large) r = Conv(p, reals)", False),
}


@pytest.mark.parametrize("name", GROUPS)
def test_group(name):
    body, on_integers = GROUPS[name]
    inputs = {"x": integers(np.uint8, 2, 8, 7, 9)}
    constants = {"w": integers(np.int8, 8, 8, 3, 3), "matrix": integers(np.int8, 8, 9), "bias": real(8)}
    constants |= {"scales": 0.001 + abs(real(8, deviation=0.001)), "zeros": integers(np.int8, 8) // 8}
    constants |= {"reals": real(8, 8, 3, 3, deviation=0.1), "sums": integers(np.int8, 8).astype(np.int32)}
    numbers = {"scale": 0.002, "tiny": 1e-12, "low": -0.003, "high": 1.3, "large": 5, "step": 0.02, "coarse": 0.04}
    constants |= {key: np.float32(value) for key, value in numbers.items()}
    constants |= {"zero": np.int8(0), "middle": np.uint8(120), "pads": [0, 0, 1, 1, 0, 0, 1, 1]}
    body = f"d = DequantizeLinear(x, step, middle) {body} y = QuantizeLinear(r, coarse, middle)"
    model = assert_agrees(model_of(body, inputs, "y, z" if "z = " in body else "y", constants), inputs, steps=1)
    assert uses_floats(model) != on_integers
    assert len(np.unique(model.run(inputs)[0])) > 4


def test_qlinear_where():
    inputs = {"c": real(4, 1) > 0, "a": integers(np.uint8, 4, 30), "b": integers(np.uint8, 30)}
    constants = {"s": np.float32(0.1), "t": np.float32(0.07), "u": np.uint8(9), "v": np.uint8(200)}
    model = model_of("y = com.microsoft.QLinearWhere(c, a, s, u, b, t, v, s, v)", inputs, constants=constants)
    assert_agrees(model, inputs, steps=1)


def test_sixteen_bit_activations():
    inputs = {"x": real(1, 6, 7, 7)}
    constants = {"w": integers(np.int8, 5, 6, 3, 3), "s": np.float32(0.002), "fine": np.float32(3e-4)}
    body = """q = QuantizeLinear(x, fine, middle) d = DequantizeLinear(q, fine, middle) f = DequantizeLinear(w, s)
        r = Conv(d, f) y = QuantizeLinear(r, fine, middle)"""
    assert_agrees(model_of(body, inputs, constants=constants | {"middle": np.uint16(30000)}), inputs, steps=1)


def test_four_bit_weights_in_blocks():
    inputs = {"x": real(3, 32)}
    body = "f = DequantizeLinear<axis = 0, block_size = 16>(w, scales) y = MatMul(x, f)"
    model = model_of(body, inputs, constants={"scales": abs(real(2, 5))})
    values = random.integers(-8, 8, 32 * 5).tolist()
    model.graph.initializer.append(onnx.helper.make_tensor("w", onnx.TensorProto.INT4, [32, 5], values))
    assert_agrees(model, inputs)
