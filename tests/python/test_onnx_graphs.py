"""Control flow, shapes that change, and the forms of operators that ONNX's own tests leave out."""

import mmap
from pathlib import Path

import numpy as np
import onnx
import pytest

from support import load
from support.onnx_models import assert_agrees, assert_close, kernels_of, model_of, session_of
from tegula import Error

random = np.random.default_rng(6)


def real(*shape):
    return random.normal(size=shape).astype(np.float32)


def assert_all_agree(model, *feeds):
    """One loaded model takes them in turn."""
    ours, theirs = load(model.SerializeToString()), session_of(model)
    for inputs in (*feeds, feeds[0]):
        assert_close(ours.run(inputs), theirs.run(None, inputs))


def test_branches_that_depend_on_data_read_from_outside_and_differ_in_shape():
    body = """
        total = ReduceSum<keepdims = 0>(x)  positive = Greater(total, zero)  twice = Add(x, x)
        chosen = If(positive) <
            then_branch = a () => (wide) { wide = MatMul(twice, w) },
            else_branch = b () => (inner) {
                far = Less(total, limit)
                inner = If(far) <then_branch = c () => (p) { p = Neg(twice) },
                                 else_branch = d () => (q) { q = Transpose(x) }>
            }>
        y = Add(chosen, total)
    """
    feeds = [{"x": np.float32(value) + real(2, 3) / 9} for value in (1, -1, -9)]
    constants = {"w": real(3, 5), "zero": np.float32(0), "limit": np.float32(-20)}
    assert_all_agree(model_of(body, feeds[0], constants=constants), *feeds)


@pytest.mark.parametrize("turns", ["count", '""'])
def test_a_loop_grows_a_tensor_until_its_condition_fails(turns):
    body = f"""
        y, sums = Loop({turns}, yes, x) <
        body = b (int64 turn, bool go, float[n] so_far) => (bool more, next, float total) {{
            last = Slice(so_far, before, end)  doubled = Mul(last, factor)  next = Concat<axis = 0>(so_far, doubled)
            total = ReduceSum<keepdims = 0>(next)  more = Less(total, limit)
        }}>
    """
    feeds = [
        {"x": np.float32(start), "count": np.array(count), "factor": np.array(2, np.float32)}
        for start, count in [([1], 50), ([1, 30], 50), ([1], 2), ([1], 0)]
    ]
    constants = {"yes": True, "before": [-1], "end": [1000], "limit": np.float32(100)}
    assert_all_agree(model_of(body, feeds[0], "y, sums", constants), *feeds)


@pytest.mark.parametrize("rows", [3, 300])
def test_a_scan_along_other_axes_and_backwards(rows):
    body = """
        y, z = Scan(start, x) <num_scan_inputs = 1, scan_input_axes = [1], scan_input_directions = [1],
                               scan_output_axes = [-1], scan_output_directions = [1],
            body = b (float[2, 4] state, float[2, 4] row) => (float[2, 4] next, float[2, 4] out) {
                mixed = MatMul(state, w)  sum = Add(mixed, row)  next = Tanh(sum)  out = Neg(next)
            }>
    """
    inputs = {"start": real(2, 4), "x": real(2, rows, 4)}
    assert_agrees(model_of(body, inputs, "y, z", {"w": real(4, 4) / 4}), inputs)


def test_a_dequantized_value_may_cross_into_subgraphs():
    body = """
        d = DequantizeLinear(x, scale)
        y = Loop(count, , d) <body = b (int64 turn, bool go, float[n] sum) => (bool more, float[n] next) {
            more = Identity(go)  next = Add(sum, d)
        }>
    """
    feeds = [{"x": np.int8([1, -2, 100]), "count": np.array(count)} for count in (0, 3)]
    assert_all_agree(model_of(body, feeds[0], constants={"scale": np.float32(0.5)}), *feeds)


def test_shapes_that_depend_on_data_reach_later_operators():
    body = """
        kept = Greater(x, zero)  places = NonZero(kept)  rows = Transpose(places)  values = GatherND(x, rows)
        count = Shape(values)  ones = ConstantOfShape<value = float[1] {1}>(count)  y = Add(values, ones)
    """
    feeds = [{"x": real(4, 5)}, {"x": real(4, 5)}, {"x": -abs(real(4, 5))}, {"x": real(0, 5)}]
    assert_all_agree(model_of(body, feeds[0], "y, places", {"zero": np.float32(0)}), *feeds)


def test_a_stale_declared_shape_does_not_bind_an_output_that_depends_on_data():
    model = onnx.parser.parse_model('<opset_import: ["" : 21]> g (float[4] x) => (int64[1, 9] y) { y = NonZero(x) }')
    loaded = load(model.SerializeToString())
    for values, places in [([0, 1, 0, 2], [1, 3]), ([5, 0, 0, 0], [0])]:
        assert loaded.run(np.float32(values))[0].tolist() == [places]


def test_a_list_that_a_loop_fills():
    body = """
        rows = SplitToSequence<axis = 1, keepdims = 0>(x)  count = SequenceLength(rows)  none = SequenceEmpty()
        all = Loop(count, , none) <
        body = b (int64 turn, bool go, seq(float[n]) list) => (bool more, seq(float[n]) next) {
            more = Identity(go)  row = SequenceAt(rows, turn)  bent = Tanh(row)  next = SequenceInsert(list, bent)
        }>
        y = ConcatFromSequence<axis = -1, new_axis = 1>(all)
    """
    feeds = [{"x": real(4, rows)} for rows in (3, 1, 20)]
    assert_all_agree(model_of(body, feeds[0]), *feeds)


def test_a_sequence_of_different_shapes_is_refused():
    inputs = {"x": real(2), "z": real(3)}
    model = model_of("s = SequenceConstruct(x, z) y = ConcatFromSequence<axis = 0>(s)", inputs)
    with pytest.raises(Error, match=r"cannot hold the different shapes \[2\] and \[3\]"):
        load(model.SerializeToString()).run(inputs)


def test_normal_noise_is_new_in_each_run_and_repeats_after_a_reset():
    inputs = {"x": np.zeros((100, 400), np.float32)}
    body = "y = RandomNormalLike<mean = 3.0, scale = 2.0>(x) z = RandomNormal<shape = [100, 400]>()"
    model = load(model_of(body, inputs, "y, z").SerializeToString())
    (first, other), (second, _) = model.run(inputs), model.run(inputs)
    draws = np.reshape([(first - 3) / 2, other, (second - 3) / 2, np.roll(other, 1)], (4, -1))
    np.testing.assert_allclose(np.cov(draws), np.eye(4), atol=0.03)
    np.testing.assert_allclose(np.quantile(other, [0.0228, 0.1587, 0.5, 0.8413, 0.9772]), [-2, -1, 0, 1, 2], atol=0.05)
    model.reset_state()
    np.testing.assert_array_equal(model.run(inputs)[0], first)


def test_memory_stays_bounded_over_a_thousand_shapes(shared):
    model = load(shared / "models/silero_vad_16k_op15.onnx")
    state, rate, sound = np.zeros((2, 1, 128), np.float32), np.array(16000), real(1, 2000)

    def resident_after(lengths):
        for length in lengths:
            batch, length = divmod(length, 250)
            model.run(np.repeat(sound[:, : 330 + length], batch + 1, 0), np.repeat(state, batch + 1, 1), rate)
        return int(Path("/proc/self/statm").read_text().split()[1]) * mmap.PAGESIZE

    assert -resident_after(range(500)) + resident_after(range(500, 1000)) < 40 << 20


def case(body, opset=21, outputs="y", **arrays):
    """`x` and its like are inputs; capitals are constants. A tuple is the shape of random floats."""
    arrays = {name: real(*value) if isinstance(value, tuple) else np.asarray(value) for name, value in arrays.items()}
    inputs = {name: array for name, array in arrays.items() if name.islower()}
    constants = {name: array for name, array in arrays.items() if name not in inputs}
    return pytest.param(model_of(body, inputs, outputs, constants, opset), inputs, id=f"{opset} {body}")


IMAGE = (2, 3, 5, 7)
CORNERS = 'y = Resize<mode = "linear", coordinate_transformation_mode = "align_corners">(x, "", S)'
UNPOOL = "v, i = MaxPool<{0}>(x) s = Shape(x) y = MaxUnpool<{0}>(v, i, s)".format(
    "kernel_shape = [2, 2], strides = [2, 2]"
)
CASES = [
    case("a = DequantizeLinear(x, S) y = Pow(a, E)", x=np.uint8([1, 7, 200]), S=np.float32(0.1), E=1.5),
    case(
        "y = NonMaxSuppression(x, scores, M, T)",
        x=np.cumsum(random.uniform(0, [[4], [1]], (1, 400, 2, 2)), 2, np.float32).reshape(1, 400, 4),
        scores=(1, 2, 400),
        M=[400],
        T=np.float32([0.3]),
    ),
    # Next to the forms that ONNX's releases disagree on.
    case(CORNERS, 18, x=IMAGE, S=np.float32([1, 1, 0.6, 0.6])),
    case(CORNERS, 19, x=IMAGE, S=np.float32([1, 1, 0.6, 2])),
    case(UNPOOL, x=(2, 3, 4, 6)),
    case(
        "y = Col2Im<dilations = [1, 2], pads = [1, 0, 2, 1], strides = [2, 1]>(x, S, B)",
        x=(2, 18, 18),
        S=[5, 7],
        B=[3, 2],
    ),
    # Attributes that later became inputs, and meanings that changed.
    case("y = Slice<starts = [1, -3], ends = [9, -1], axes = [2, 3]>(x)", 9, x=IMAGE),
    case("y = Pad<pads = [0, 0, 1, 2, 0, 0, -1, 1], value = 1.5>(x)", 10, x=IMAGE),
    case("y = Clip<min = -0.5>(x)", 10, x=IMAGE),
    case("y, z = TopK<k = 2, axis = 2>(x)", 9, "y, z", x=IMAGE),
    case("a = Unsqueeze<axes = [0, -1]>(x) y = Squeeze<axes = [0]>(a)", 11, x=IMAGE),
    case("y, z = Split<axis = -1, split = [2, 5]>(x)", 11, "y, z", x=IMAGE),
    case("y = ReduceSum<axes = [1, 3], keepdims = 0>(x)", 11, x=IMAGE),
    case("y = Hardmax<axis = 2>(x)", 11, x=IMAGE),
    case("y = LogSoftmax(x)", 11, x=IMAGE),
    case("y = Dropout<ratio = 0.3>(x)", 7, x=IMAGE),
    case("y = Upsample<scales = [1.0, 1.0, 2.0, 1.5]>(x)", 7, x=IMAGE),
    case('y = Upsample<mode = "linear">(x, S)', 9, x=IMAGE, S=np.float32([1, 1, 2, 3])),
    case("y = Resize(x, S)", 10, x=IMAGE, S=np.float32([1, 1, 0.6, 0.6])),
    case('y = Resize<mode = "linear">(x, E, E, S)', 11, x=IMAGE, E=(0,), S=[2, 3, 9, 4]),
    # Shapes and types beyond those of the node tests.
    case(
        "a, b, c, d, e, f, g, h, i, y = Split<axis = 1>(x, S)",
        x=(2, 25),
        S=[1, 2, 3, 4, 5, 1, 2, 3, 1, 3],
        outputs="y, e",
    ),
    case("y = Slice(x, B, E, A, S)", x=(5,), B=[-9], E=[-99], A=[0], S=[-1]),
    case("y = Slice(x, B, E, A, S)", x=(5, 4), B=[2**63 - 1], E=[-(2**63)], A=[1], S=[-2]),
    case("y = Reshape(x, S)", x=(1, 1), S=np.int64([])),
    case("ones = ConstantOfShape<value = float[1] {1}>(S) y = Conv(ones, w)", S=[1, 3, 6, 6], w=(4, 3, 3, 3)),
    case("y = Conv<dilations = [2], pads = [3, 1], group = 3>(x, W)", x=(2, 6, 11), W=(9, 2, 3)),
    case("y = Conv<strides = [1, 2, 1], pads = [1, 0, 0, 0, 1, 1]>(x, W)", x=(1, 3, 5, 6, 4), W=(4, 3, 2, 3, 2)),
    case("y = ConvTranspose<strides = [2, 3], output_shape = [10, 20], group = 3>(x, W)", x=IMAGE, W=(3, 2, 3, 3)),
    case('y = ConvTranspose<strides = [2, 2], auto_pad = "SAME_LOWER">(x, W, B)', x=IMAGE, W=(3, 2, 3, 3), B=(2,)),
    case("y = ConvTranspose<strides = [4], pads = [2, 2], output_padding = [1]>(x, W)", x=(1, 4, 9), W=(4, 3, 8)),
    case("y = MaxPool<kernel_shape = [2, 2], pads = [1, 0, 0, 1]>(x)", x=random.integers(-99, 0, IMAGE, np.int8)),
    case('y = Resize<mode = "nearest">(x, , S)', x=random.integers(0, 99, IMAGE, np.int32), S=np.float32([1, 1, 2, 2])),
    case("y = Resize(x, , S)", x=random.integers(0, 255, IMAGE, np.uint8), S=np.float32([1, 2, 2, 1])),
    case("y = MaxRoiPool<pooled_shape = [2, 3]>(x, R)", x=IMAGE, R=np.float32([[1, 0, 1, 5, 4], [0, 2, 0, 6, 3]])),
    case("y = Gemm<alpha = 0.5, beta = 2.0, transA = 1>(x, W, C)", x=(4, 3), W=(4, 5), C=(3, 1)),
    case(
        "y = NonMaxSuppression(x, s, K, Z, Z)",
        x=np.float32([[[0, 0, 1, 1], [0, 0.9, 1, 2], [0, 5, 1, 6], [0, 8, 1, 9]]]),
        s=np.float32([[[0.9, 0.8, 0.7, 0]]]),
        K=[4],
        Z=np.float32([0]),
    ),
    case("y, z = Split(x, S)", outputs="y, z", x=(4,), S=np.int64([])),
    case("y = PRelu(x, S)", x=IMAGE, S=(3, 1, 1)),
    case("y = Pow(x, E)", x=np.int64([2, -3, 7]), E=np.int64(3)),
    case("y = ReduceProd(x)", x=np.int64([2, 3, 4])),
    case("y = CumSum(x, A)", x=np.int64([[1, 0, 1], [1, 1, 0]]), A=1),
    *(
        case(f'y = Einsum<equation = "{equation}">({", ".join(shapes)})', **shapes)
        for equation, shapes in [
            ("bhid,bhjd->bhij", {"x": (2, 3, 4, 5), "z": (2, 3, 6, 5)}),
            ("bmchw, bnmc -> bmhwn", {"x": (2, 3, 4, 2, 3), "z": (2, 5, 3, 4)}),
            ("ij,jk,kl->li", {"x": (2, 3), "z": (3, 4), "w": (4, 5)}),
            ("...ij,...jk", {"x": (2, 1, 3, 4), "z": (1, 5, 4, 2)}),
            ("iji,k->jk", {"x": (3, 4, 3), "z": (5,)}),
            ("ab,ab->", {"x": (3, 4), "z": (3, 4)}),
        ]
    ),
    case(
        'y, h, c = LSTM<hidden_size = 4, direction = "bidirectional", clip = 2.0, activation_alpha = [0.3, 0.1], '
        'activation_beta = [0.4], activations = ["HardSigmoid", "Tanh", "Tanh", "Sigmoid", "LeakyRelu", "Softsign"]>'
        "(x, W, R, B, n, g, , P)",
        outputs="y, h, c",
        x=(5, 3, 6),
        W=(2, 16, 6),
        R=(2, 16, 4),
        B=(2, 32),
        g=(2, 3, 4),
        P=(2, 12),
        n=np.int32([5, 2, 4]),
    ),
    case(
        'y, h = GRU<hidden_size = 4, direction = "reverse", linear_before_reset = 1>(x, W, R, B, n)',
        outputs="y, h",
        x=(5, 3, 6),
        W=(1, 12, 6),
        R=(1, 12, 4),
        B=(1, 24),
        n=np.int32([5, 2, 4]),
    ),
    case(
        "s = SplitToSequence<axis = 1>(x, S) t = SequenceErase(s, P) e = SequenceAt(s, L) u = SequenceInsert(t, e, P) "
        "v = SequenceErase(u) y = ConcatFromSequence<axis = 0>(v)",
        x=(3, 8),
        S=2,
        P=-3,
        L=-1,
    ),
    case("s = SequenceConstruct(x, z) y = ConcatFromSequence<axis = 1>(s)", x=(2, 3), z=(2, 3)),
    *(
        case(
            f"s = SplitToSequence<axis = 1, keepdims = {keep}>(x, S) y = SequenceAt(s, P) z = SequenceAt(s, L)",
            outputs="y, z",
            x=(3, 8),
            S=sizes,
            P=1,
            L=-1,
        )
        for sizes, keep in [(3, 1), ([1, 5, 2], 1), (1, 0)]
    ),
    # What ONNX Runtime's optimizer writes.
    *(
        case(
            f"y = com.microsoft.FusedConv<strides = [1, 2], activation = {activation}>(x, W, B, z)",
            x=IMAGE,
            W=(4, 3, 3, 3),
            B=(4,),
            z=(2, 4, 3, 3),
        )
        for activation in (
            '"Relu"',
            '"Sigmoid"',
            '"LeakyRelu", activation_params = [0.3]',
            '"HardSigmoid", activation_params = [0.1, 0.4]',
            '"Clip", activation_params = [-1.0, 2.0]',
        )
    ),
    *(
        case(f"y = com.microsoft.FusedGemm<transB = 1, activation = {activation}>(x, W, B)", x=(3, 5), W=(4, 5), B=(4,))
        for activation in ('"Tanh"', '"LeakyRelu", activation_alpha = 0.3')
    ),
    *(
        case(
            "y = com.microsoft.Attention<num_heads = 2, qkv_hidden_sizes = [8, 8, 6]>(x, W, B, mask, , bias)",
            x=(2, 5, 7),
            W=(7, 22),
            B=(22,),
            bias=(2, 2, 5, 5),
            mask=np.int32(mask),
        )
        for mask in ([5, 2], [[1, 1, 1, 1, 1], [0, 1, 1, 0, 0]], [np.tri(5), np.eye(5)])
    ),
    case(
        "y = com.microsoft.MultiHeadAttention<num_heads = 2, scale = 0.4>(q, k, v, B, mask)",
        q=(2, 3, 8),
        k=(2, 5, 8),
        v=(2, 5, 8),
        B=(24,),
        mask=np.int32([5, 2]),
    ),
    case("y = com.microsoft.FusedMatMul<alpha = 0.3, transB = 1>(x, z)", x=(2, 3, 4), z=(2, 5, 4)),
    case("a = com.microsoft.BiasGelu(x, B) y = com.microsoft.QuickGelu(a)", x=(3, 8), B=(8,)),
    case("a = com.microsoft.FastGelu(x, B) y = com.microsoft.Gelu(a)", x=(3, 8), B=(8,)),
    case("y = SimplifiedLayerNormalization(x, S)", x=(2, 3, 8), S=(8,)),
    case("y = com.microsoft.SkipSimplifiedLayerNormalization(x, z, S, C)", x=(2, 3, 8), z=(2, 3, 8), S=(8,), C=(8,)),
    case(
        'y, "", "", s = com.microsoft.SkipLayerNormalization(x, z, S, B, C)',
        outputs="y, s",
        x=(2, 3, 8),
        z=(2, 3, 8),
        S=(8,),
        B=(8,),
        C=(8,),
    ),
]


@pytest.mark.parametrize(("model", "inputs"), CASES)
def test_operator(model, inputs):
    assert_agrees(model, inputs)


@pytest.mark.parametrize(
    ("model", "inputs"),
    [
        case(CORNERS, 19, x=IMAGE, S=np.float32([1, 1, 0.6, 0.6])),
        case(CORNERS, 19, x=IMAGE, S=np.float32([1, 1, 1.5, 1])),
        case(UNPOOL, x=IMAGE),
    ],
)
def test_what_onnx_has_read_in_two_ways_is_refused(model, inputs):
    with pytest.raises(Error, match="ONNX's releases disagree") as caught:
        load(model.SerializeToString()).run(inputs)
    assert caught.value.status == "unsupported"


def test_float64_arithmetic_keeps_all_its_bits():
    body = """
        a = Cast<to = 11>(x)  b = Div(a, full)  c = Sub(b, mean)  d = Mul(c, c)  e = Sqrt(d)  f = Less(c, limit)
        g = Neg(e)  h = Where(f, g, b)  i = Max(h, mean, c)  j = Clip(i, "", limit)  y = Add(j, h)
    """
    inputs = {"x": random.integers(256, size=(2, 3, 4, 5), dtype=np.uint8)}
    model = model_of(body, inputs, constants={"full": 255.0, "mean": [[[0.1]], [[0.2]], [[0.3]]], "limit": 0.4})
    for pixels in (inputs, {"x": inputs["x"][:0]}):
        [output], [expected] = load(model.SerializeToString()).run(pixels), session_of(model).run(None, pixels)
        np.testing.assert_array_equal(output, expected, strict=True)


def test_float64_arithmetic_on_shapes_leaves_no_step():
    """In float32, 100 times 0.29 would make 29."""
    body = """
        s = Shape(x)  a = Cast<to = 11>(s)  b = Mul(a, share)  c = Floor(b)  n = Cast<to = 7>(c)  y = Slice(x, start, n)
        last = Squeeze(c)  r = Range(share, last, step)
    """
    inputs = {"x": real(100)}
    model = assert_agrees(model_of(body, inputs, "y, r", {"share": 0.29, "start": [0], "step": 1.5}), inputs)
    assert model.run(inputs)[0].shape == (28,)
    assert set(kernels_of(model)) == {"copy"}
