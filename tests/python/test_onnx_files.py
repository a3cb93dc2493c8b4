"""The ONNX file format: what a file may hold, and what becomes of one that we cannot run."""

import pickle

import numpy as np
import onnx
import pytest
from onnx import TensorProto, helper, numpy_helper

import tegula
from support import load
from support.onnx_models import assert_agrees, model_of

X = {"x": np.float32([[1, -2, 3], [-4, 5, -6]])}
WEIGHTS = np.arange(3 * 400, dtype=np.float32).reshape(3, 400)


def error_of(model):
    with pytest.raises(tegula.Error) as caught:
        load(model.SerializeToString() if isinstance(model, onnx.ModelProto) else model).run(X)
    return caught.value


def test_one_message_lists_all_that_is_missing():
    body = """
        a = Det(x)  b = Det(a)  c = local.Mystery(b)  d = Relu<leak = 1>(c)  e = Cast<to = 17>(d)
        f = Pad<mode = "mirror">(x, pads)  g = Cast<to = 11>(x)  h = Transpose(g)  j = Sqrt(h)  i = Erf(j)
        k = Dropout(x, half, flag)  l = MaxPool<kernel_shape = [1, 1, 1, 1]>(x)
        m = AveragePool<kernel_shape = [2], dilations = [2], ceil_mode = 1, count_include_pad = 1>(x)
        n = com.microsoft.MatMulNBits<K = 3, N = 1, bits = 3, block_size = 16>(x, x, x)
        y = If(flag) <then_branch = t () => (r) { r = RandomUniformLike(x) }, else_branch = e () => (s) { s = Neg(x) }>
    """
    model = model_of(body, X, constants={"pads": [0] * 4, "flag": True, "half": np.float32(0.5)})
    model.graph.input.append(helper.make_tensor_value_info("words", TensorProto.STRING, [1]))
    with pytest.raises(tegula.Error) as caught:
        load(model.SerializeToString())
    assert caught.value.status == "unsupported"
    assert str(caught.value).split("unsupported: ")[1].split("; ") == [
        "type string",
        "operator Det (2 times)",
        "operator local.Mystery",
        "attribute leak of Relu",
        "type float8e4m3fn",
        'attribute mode = "mirror" of Pad',
        "type float64 in Erf",
        "Dropout in training mode",
        "MaxPool over 4 axes",
        "AveragePool with dilations, ceil_mode and count_include_pad, which together have no agreed meaning",
        "com.microsoft.MatMulNBits with other than 2, 4 or 8 bits",
        "operator RandomUniformLike",
    ]


@pytest.mark.parametrize(
    ("body", "opset", "message"),
    [
        ("y = Relu(x)", 6, "opset 6 (not 7 to 29)"),
        ("y = Relu(x)", 30, "opset 30 (not 7 to 29)"),
        ("y = Concat(x, x)", 21, '"y" (Concat): attribute axis is missing'),
        ("y = Softmax<axis = 1.5>(x)", 21, "attribute axis has the wrong type"),
        ("y = Softmax<axis = 4294967296>(x)", 21, "axis"),
        ("y = ReduceSum<keepdims = 2>(x)", 21, "attribute keepdims = 2 of ReduceSum"),
        ("y = Add(x)", 21, "input 1 is missing"),
        ("y = Relu(x, x)", 21, "operator Relu with 2 inputs"),
        ("y = Relu(ghost)", 21, '"ghost" is read but never defined'),
        ("y = Relu(x) y = Neg(x)", 21, '"y" is defined twice'),
        ("y = Softmax<axis = 0, axis = 1>(x)", 21, "has attribute axis twice"),
        ("y = MatMul(x, x)", 21, '"y" (MatMul): the factors of shapes [2, 3] and [2, 3] have depths 3 and 2'),
        ('y = Einsum<equation = "ij,jk->ik">(x)', 21, "more terms than there are inputs"),
        ('y = Einsum<equation = "ijk->i">(x)', 21, "3 labels do not suit rank 2"),
    ],
)
def test_a_fault_is_named(body, opset, message):
    assert message in str(error_of(model_of(body, X, opset=opset)))


def field(number, *parts):
    """A protobuf field that holds the parts, messages or bytes, one after another."""
    content = b"".join(part if isinstance(part, bytes) else part.SerializeToString() for part in parts)
    assert len(content) < 128
    return bytes([number << 3 | 2, len(content)]) + content


def file_with_graph(*fields):
    model = model_of("", X, outputs="y")
    graph = field(7, model.graph, *fields)
    model.ClearField("graph")
    return model.SerializeToString() + graph


def test_of_a_field_that_is_given_twice_the_last_counts_as_for_any_other_reader():
    node, attribute = helper.make_node("Neg", ["x"], ["t"]), helper.make_attribute("alpha", 9.0)
    leaky = field(1, node, onnx.NodeProto(op_type="LeakyRelu"), field(5, attribute, onnx.AttributeProto(f=2)))
    weight = field(5, *(numpy_helper.from_array(np.float32(value), name) for value, name in ((7, "v"), (3, "w"))))
    content = file_with_graph(leaky, weight, field(1, helper.make_node("Mul", ["t", "w"], ["y"])))
    for same in (content, onnx.load_from_string(content).SerializeToString()):
        np.testing.assert_array_equal(load(same).run(X)[0], [[3, -12, 9], [-24, 15, -36]])


def test_a_graph_in_two_parts_or_a_field_of_the_wrong_kind_is_damage():
    node = helper.make_node("Neg", ["x"], ["y"])
    assert load(file_with_graph(field(1, node))).run(X)[0][0, 0] == -1
    name_as_a_number = bytes([3 << 3, 1])
    for content in (file_with_graph(field(1, node)) + field(7, b""), file_with_graph(field(1, node, name_as_a_number))):
        assert "damaged" in str(error_of(content))


def test_every_prefix_of_a_file_is_an_error():
    content = model_of("y = Add(x, w)", X, constants={"w": X["x"]}).SerializeToString()
    end_of_default_opset = content.rindex(b"\x10\x15") + 2
    for size in range(end_of_default_opset):
        assert error_of(content[:size]).status == "invalid"


def test_nodes_may_come_in_any_order_and_weights_may_be_listed_as_inputs():
    model = model_of("y = Add(a, w) a = Relu(x)", X, constants={"w": X["x"]})
    model.graph.input.append(helper.make_tensor_value_info("w", TensorProto.FLOAT, [2, 3]))
    loaded = assert_agrees(model, X)
    assert [port.name for port in loaded.inputs] == ["x"]


def test_an_output_may_be_an_input_a_constant_or_listed_twice():
    loaded = load(model_of("y = Neg(x)", X, "x, w, y, y", {"w": WEIGHTS}).SerializeToString())
    for output, expected in zip(loaded.run(X), [X["x"], WEIGHTS, -X["x"], -X["x"]], strict=True):
        np.testing.assert_array_equal(output, expected)


@pytest.mark.parametrize("dtype", ["f2", "f4", "f8", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "?", "c8"])
def test_constants_may_list_their_values(dtype):
    values = np.array([0, 1, 100, -3]).astype(dtype)
    model = model_of("y = Identity(w)", {})
    model.graph.initializer.append(helper.make_tensor("w", helper.np_dtype_to_tensor_dtype(values.dtype), [4], values))
    np.testing.assert_array_equal(load(model.SerializeToString()).run()[0], values, strict=True)


@pytest.mark.parametrize("indices", [[1, 5], [[0, 1], [1, 2]]])
def test_sparse_constants(indices):
    model = model_of("y = Add(x, w)", X)
    values = numpy_helper.from_array(np.float32([10, 20]), "w")
    sparse = helper.make_sparse_tensor(values, numpy_helper.from_array(np.int64(indices)), [2, 3])
    model.graph.sparse_initializer.append(sparse)
    assert load(model.SerializeToString()).run(X)[0].tolist() == [[1, 8, 3], [-4, 5, 14]]


def test_functions_take_attributes_defaults_and_their_own_opset():
    functions = """
        <domain: "local", opset_import: ["" : 11]>
        Leak <alpha: float = 0.25> (a) => (b, c) {
            b = LeakyRelu<alpha: float = @alpha>(a) c = Unsqueeze<axes = [0]>(a)
        }
        <domain: "local", opset_import: ["" : 21, "local" : 1]>
        Twice <slope> (a, high) => (b) {
            t = local.Leak<alpha: float = @slope>(a) u = local.Leak(t) b = Clip(u, , high)
        }
    """
    body = "a = local.Twice<slope = 0.5>(x, two) b = local.Twice(a) y, z = local.Leak(b)"
    model = model_of(body, X, "y, z", {"two": np.float32(2)}, functions=functions)
    y, z = load(model.SerializeToString()).run(X)
    np.testing.assert_array_equal(y, np.where(X["x"] > 0, np.minimum(X["x"], 2), X["x"] / 512))
    assert z.shape == (1, 2, 3)


def test_ports_have_the_names_of_their_sizes():
    model = onnx.parser.parse_model('<opset_import: ["" : 21]> g (float[n, 3] x) => (float[n, 3] y) { y = Neg(x) }')
    loaded = load(model.SerializeToString())
    for port in (*loaded.inputs, *loaded.outputs):
        assert (port.shape, port.size_names, port.dtype) == ((-1, 3), ("n", None), np.float32)


@pytest.fixture
def external(tmp_path):
    """Saves a model whose weights are in a file beside it, with some of their description replaced."""

    def save(**entries):
        path = tmp_path / "model" / "model.onnx"
        path.parent.mkdir()
        (tmp_path / "outside.bin").write_bytes(WEIGHTS.tobytes())
        (path.parent / "weights.bin").write_bytes(b"odd" + WEIGHTS.tobytes())
        (path.parent / "link.bin").symlink_to(tmp_path / "outside.bin")
        model = model_of("y = MatMul(x, w)", X)
        tensor = model.graph.initializer.add(name="w", data_type=TensorProto.FLOAT, dims=WEIGHTS.shape)
        tensor.data_location = TensorProto.EXTERNAL
        for key, value in ({"location": "weights.bin", "offset": "3"} | entries).items():
            tensor.external_data.add(key=key, value=value.replace("TMP", str(tmp_path)))
        path.write_bytes(model.SerializeToString())
        return path

    return save


def test_external_data(external, monkeypatch):
    path = external()
    monkeypatch.chdir(path.parent)
    for model in (load(path), load(path.name), pickle.loads(pickle.dumps(load(path)))):
        np.testing.assert_array_equal(model.run(X)[0], X["x"] @ WEIGHTS)
    assert "must be loaded by its path" in str(error_of(path.read_bytes()))


@pytest.mark.parametrize(
    ("entries", "message"),
    [
        ({"location": "../outside.bin", "offset": "0"}, "outside the model's folder"),
        ({"location": "TMP/outside.bin", "offset": "0"}, "outside the model's folder"),
        ({"location": "link.bin", "offset": "0"}, "leads outside the model's folder"),
        ({"location": "absent.bin"}, 'cannot open external data "absent.bin"'),
        ({"location": "."}, "not a regular file"),
        ({"offset": "4"}, "has 4803 bytes, but the tensor ends at 4804"),
        ({"offset": "-1"}, "not a number"),
        ({"length": "8"}, "has 8 bytes, but its shape needs 4800"),
    ],
)
def test_bad_external_data(external, entries, message):
    assert message in str(error_of(external(**entries)))
