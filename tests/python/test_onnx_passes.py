"""What exporters spell out agrees with ONNX Runtime, optimized or not, and the steps show that it was recognized."""

import numpy as np
import pytest

from support import load
from support.onnx_models import assert_agrees, assert_close, kernels_of, model_of, session_of

random = np.random.default_rng(4)


def real(*shape):
    return random.normal(size=shape).astype(np.float32)


def numbers(**values):
    return {name: np.float32(value) for name, value in values.items()}


def run(body, inputs, constants=None, **options):
    return assert_agrees(model_of(body, inputs, constants=constants, **options), inputs)


CONSTANTS = numbers(half=0.5, one=1, root=2**0.5, inverse=2**-0.5, three=3, six=6, sixth=0.166667, zero=0)
CONSTANTS |= numbers(cubic=0.044715, slope=0.7978845608, quick=1.702, other=0.4)
GATES = {
    "gelu": "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, half)",
    "gelu, halved first": "a = Mul(x, inverse) b = Erf(a) c = Add(one, b) d = Mul(half, x) y = Mul(d, c)",
    "gelu, gate halved": "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(c, half) y = Mul(d, x)",
    "gelu by tanh": """a = Pow(x, three) b = Mul(a, cubic) c = Add(x, b) d = Mul(c, slope) e = Tanh(d) f = Add(e, one)
        g = Mul(x, half) y = Mul(g, f)""",
    "hard swish": "a = Add(x, three) b = Clip(a, zero, six) c = Mul(x, b) y = Div(c, six)",
    "hard swish, gate scaled": "a = Add(x, three) b = Clip(a, zero, six) c = Mul(b, sixth) y = Mul(x, c)",
    "hard swish by hard sigmoid": "a = HardSigmoid<alpha = 0.16666667, beta = 0.5>(x) y = Mul(x, a)",
    "swish": "a = Mul(x, quick) b = Sigmoid(a) y = Mul(x, b)",
    "mish": "a = Softplus(x) b = Tanh(a) y = Mul(x, b)",
    "not mish": "a = Softplus(x) b = Tanh(a) c = Mul(x, other) y = Mul(c, b)",
    "not gelu": "a = Div(x, root) b = Erf(a) c = Add(b, one) d = Mul(x, c) y = Mul(d, other)",
    "not hard swish": "a = HardSigmoid(x) y = Mul(x, a)",
    "not swish": "a = Add(x, one) b = Sigmoid(a) y = Mul(x, b)",
}


@pytest.mark.parametrize("name", GATES)
def test_gated_activation(name, cli, tmp_path):
    inputs = {"x": 3 * real(5, 37)}
    model = model_of(GATES[name], inputs, constants=CONSTANTS)
    assert kernels_of(assert_agrees(model, inputs)) == ["map"]
    (tmp_path / "gate.onnx").write_bytes(model.SerializeToString())
    drawing = cli("inspect", tmp_path / "gate.onnx", "--shape", "x=5x37", "--dot").stdout
    fused = "hard_swish" if "hard" in name else next(word for word in ("gelu", "swish", "mish") if word in name)
    assert (fused in drawing) == (not name.startswith("not"))


@pytest.mark.parametrize("last", ["y = Div(e, s)", "l = Log(s) y = Sub(d, l)"])
@pytest.mark.parametrize("axis", [1, -1])
def test_softmax(last, axis):
    body = "m = ReduceMax(x, axes) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, axes) " + last
    assert not {"reduce", "map"} & set(kernels_of(run(body, {"x": real(3, 9, 20)}, {"axes": [axis]})))


def test_softmax_of_another_axis_than_its_maximum_stays():
    body = "m = ReduceMax(x, first) d = Sub(x, m) e = Exp(d) s = ReduceSum(e, second) y = Div(e, s)"
    assert "reduce" in kernels_of(run(body, {"x": real(3, 9, 9)}, {"first": [1], "second": [2]}))


@pytest.mark.parametrize(
    ("scores", "maps"),
    [
        ("p = MatMul(q, k) s = Div(p, factor)", 0),
        ("a = Mul(q, factor) b = Mul(k, factor) p = MatMul(a, b) s = Add(p, zeros)", 0),
        ("a = Mul(q, factor) b = Mul(k, factor) p = MatMul(a, b) s = Add(mask, p)", 1),
    ],
)
def test_attention_gathers_its_factors(scores, maps):
    inputs = {"q": real(2, 3, 17, 8), "k": real(2, 3, 8, 19), "v": real(2, 3, 19, 8), "mask": real(2, 1, 1, 19)}
    constants = {"factor": np.float32(0.6), "zeros": np.zeros((2, 1, 17, 19), np.float32)}
    model = run(scores + " w = Softmax(s) y = MatMul(w, v)", inputs, constants)
    assert kernels_of(model).count("map") == maps


@pytest.mark.parametrize("condition", ["c = IsNaN(w)", "m = ReduceMax(mask, last) c = IsInf(m)"])
def test_attention_clears_rows_that_see_no_key_after_its_product(condition):
    mask = np.zeros((17, 40), np.float32)
    mask[3], mask[5, 7:] = -np.inf, -np.inf
    inputs = {"q": real(2, 17, 8), "k": real(2, 8, 40), "v": real(2, 40, 8), "mask": mask}
    body = f"p = MatMul(q, k) s = Add(p, mask) w = Softmax(s) {condition} g = Where(c, zero, w) y = MatMul(g, v)"
    assert kernels_of(run(body, inputs, {"zero": np.float32(0), "last": [-1]}))[-1] == "map"


def test_atan2_has_an_angle_for_the_origin():
    inputs = {"a": np.float32([[-2], [-0.0], [0], [0.5]]), "b": np.float32([-3, 0.25, 0])}
    body = """s = Div(a, b) t = Atan(s) above = Greater(a, zero) left = Less(b, zero) p = Add(t, pi) m = Sub(t, pi)
        w = Where(above, p, m) y = Where(left, w, t)"""
    model = model_of(body, inputs, constants=numbers(zero=0, pi=np.pi))
    assert_close(load(model.SerializeToString()).run(inputs), np.nan_to_num(session_of(model).run(None, inputs)))


def test_instance_norm_between_convolutions_transposes_nothing():
    body = "a = Conv(x, first) n = InstanceNormalization(a, scale, shift) r = Relu(n) y = Conv(r, second)"
    constants = {"first": real(20, 1, 3, 3), "scale": real(20), "shift": real(20), "second": real(1, 20, 1, 1)}
    assert "copy" not in kernels_of(run(body, {"x": 30 + real(2, 1, 40, 50)}, constants))


@pytest.mark.parametrize("groups", [1, 4, 24])
@pytest.mark.parametrize("neutral", [True, False])
def test_group_norm_between_convolutions_transposes_nothing(groups, neutral):
    body = """a = Conv(x, first) shape = Shape(a) b = Reshape(a, grouped) n = InstanceNormalization(b, scale, shift)
        c = Reshape(n, shape) y = Conv(c, second)"""
    scale, shift = (np.ones(groups, np.float32), np.zeros(groups, np.float32)) if neutral else real(2, groups)
    constants = {"first": real(24, 1, 3, 3), "second": real(1, 24, 1, 1), "grouped": [0, groups, -1]}
    model = run(body, {"x": 30 + real(2, 1, 20, 30)}, constants | {"scale": scale, "shift": shift})
    assert "copy_transpose" not in [step.kernel for step in model.steps]


def test_a_residual_stream_leaves_a_transposed_order_at_its_first_sum():
    block = "n{0} = LayerNormalization(r{0}, scale) p{0} = MatMul(n{0}, w) r{1} = Add(r{0}, p{0})"
    body = "r0 = Transpose<perm = [0, 2, 1]>(x) " + " ".join(block.format(i, i + 1) for i in range(3))
    model = run(body, {"x": real(2, 16, 20)}, {"scale": real(16), "w": real(16, 16)}, outputs="r3")
    assert kernels_of(model).count("copy") == 1


def statistics(channels):
    return {"scale": real(channels), "shift": real(channels), "mean": real(channels), "variance": real(channels) ** 2}


@pytest.mark.parametrize(
    ("product", "shape", "weights"),
    [
        ("Conv<pads = [1, 1, 1, 1]>", (2, 5, 9, 9), (6, 5, 3, 3)),
        ("Conv<group = 6>", (2, 6, 9, 9), (6, 1, 3, 3)),
        ("ConvTranspose", (2, 5, 9, 9), (5, 6, 2, 2)),
        ("Gemm<transB = 1>", (4, 5), (6, 5)),
    ],
)
def test_batch_norm_and_relu_join_a_product(product, shape, weights):
    body = f"a = {product}(x, w, b) n = BatchNormalization(a, scale, shift, mean, variance) y = Relu(n)"
    model = run(body, {"x": real(*shape)}, {"w": real(*weights), "b": real(6)} | statistics(6))
    assert "map" not in kernels_of(model)


def test_batch_norm_over_the_rows_of_a_product_stays():
    body = "a = MatMul(x, w) y = BatchNormalization(a, scale, shift, mean, variance)"
    assert "map" in kernels_of(run(body, {"x": real(2, 6, 5)}, {"w": real(5, 6)} | statistics(6)))


@pytest.mark.parametrize(
    ("split", "order", "joined"),
    [
        ([2, 4, 9, 7, 5], [0, 2, 1, 3, 4], [2, 36, 7, 5]),
        ([2, 9, 2, 2, 7, 5], [0, 1, 4, 2, 5, 3], [2, 9, 14, 10]),
        ([2, 2, 2, 9, 7, 5], [0, 3, 4, 1, 5, 2], [2, 9, 14, 10]),
    ],
)
def test_a_shuffle_between_convolutions_is_one_copy(split, order, joined):
    body = f"""a = Conv(x, first) b = Reshape(a, split) c = Transpose<perm = {order}>(b) d = Reshape(c, joined)
        y = Conv(d, second)"""
    constants = {"first": real(36, 1, 1, 1), "second": real(1, joined[1], 3, 3), "split": split, "joined": joined}
    assert kernels_of(run(body, {"x": real(2, 1, 7, 5)}, constants)).count("copy") <= 1
