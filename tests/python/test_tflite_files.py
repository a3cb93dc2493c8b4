"""What a .tflite file can hold besides plain operators, and what can be wrong with one."""

import io
import subprocess
import zipfile

import numpy as np
import pytest
from ai_edge_litert import schema_py_generated as schema
from ai_edge_litert.interpreter import Interpreter

import tegula
from places import build_folder, shared_files
from support import load
from support.litert import assert_agrees, distance, float_tolerance
from support.tflite_writer import Graph, read, serialize

f32, i32 = np.float32, np.int32
RANDOM = np.random.default_rng(11)


def refusal(content, words, status="invalid"):
    with pytest.raises(tegula.Error, match=words) as caught:
        load(content)
    assert status in str(caught.value.status).lower()
    return str(caught.value)


def doubling():
    graph = Graph()
    x = graph.input(f32, (2, 3))
    return graph, graph.add("MUL", [x, np.full((2, 3), 2, f32)])


def constant_value(graph, tensor):
    (value,) = load(graph.finish(tensor)).run()
    return value


def test_every_cut_of_a_file_is_refused():
    graph, y = doubling()
    content = graph.finish(y)
    for size in range(8, len(content.rstrip(b"\0"))):
        refusal(content[:size], "cut short")


@pytest.mark.parametrize("name", ["mobilenet_v1_0.25_224_float", "mobilenet_v2_1.0_224_quant", "yamnet_int8"])
def test_half_a_published_model_is_refused(shared, name):
    content = (shared / "models" / f"{name}.tflite").read_bytes()
    refusal(content[: len(content) // 2], f"cut short.* has {len(content) // 2} bytes")


def test_a_wrong_input_shape_is_named():
    graph, y = doubling()
    with pytest.raises(tegula.Error, match=r"\[3, 2\].*\[2, 3\]|\[2, 3\].*\[3, 2\]"):
        load(graph.finish(y)).run(np.zeros((3, 2), f32))


def test_one_message_lists_all_that_is_unsupported():
    graph = Graph()
    x, branch = graph.input(f32, (4,)), graph.subgraph()
    branch.output(branch.add("RANDOM_UNIFORM", [branch.input(f32, (4,))]))
    y = graph.add("MULTINOMIAL", [graph.add("RELU", [graph.add("MULTINOMIAL", [x])])])
    y = graph.add("ADD", [graph.add("FlexErf", [y], custom=b""), x], fusedActivationFunction=4)
    y = graph.add("IF", [[True], y], graph.like(x), thenSubgraphIndex=1, elseSubgraphIndex=1)
    message = refusal(
        graph.finish(y, graph.add("RESHAPE", [graph.input("STRING", (1,)), [1]])), "unsupported", "unsupported"
    )
    for part in [
        "operator MULTINOMIAL (2 times)",
        "custom operator FlexErf",
        "ADD with a fused TANH",
        "operator RANDOM_UNIFORM",
        "type STRING",
    ]:
        assert part in message


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (
            lambda model, graph: setattr(graph.operators[0], "inputs", [0, 99]),
            "tensor 99 is not among the subgraph's 3",
        ),
        (lambda model, graph: setattr(graph.operators[0], "inputs", [0, -1]), r"node 0 .*\(MUL\): input 1 is missing"),
        (lambda model, graph: setattr(graph.operators[0], "inputs", [0, 2]), "no earlier operator writes it"),
        (lambda model, graph: setattr(graph.operators[0], "opcodeIndex", 5), "operator code 5"),
        (lambda model, graph: setattr(graph.tensors[1], "buffer", 7), "buffer 7 is not among the file's 2"),
        (lambda model, graph: setattr(graph.tensors[1], "shape", [2, 4]), "needs 32 bytes but has 24"),
        (lambda model, graph: setattr(model, "subgraphs", []), "subgraph 0 is not among the file's 0"),
    ],
)
def test_damage_is_named(damage, words):
    graph, y = doubling()
    graph.output(y)
    damage(graph.model, graph.graph)
    refusal(serialize(graph.model), words)


def test_random_damage_never_crashes():
    graph, y = doubling()
    content = np.frombuffer(graph.finish(graph.add("SOFTMAX", [graph.add("RESHAPE", [y, [3, 2]])], beta=1.0)), np.uint8)
    refused = 0
    for _ in range(1000):
        damaged = content.copy()
        damaged[RANDOM.integers(0, len(content), 2)] = RANDOM.integers(0, 256, 2)
        try:
            load(damaged.tobytes())
        except tegula.Error:
            refused += 1
    assert 100 < refused < 1000


def test_a_zero_stride_is_refused():
    graph = Graph()
    y = graph.add("MAX_POOL_2D", [graph.input(f32, (1, 4, 4, 1))], filterWidth=2, filterHeight=2, strideW=1)
    refusal(graph.finish(y), "stride 0 is not positive")


@pytest.mark.parametrize(("name", "bits", "signed"), [("INT4", 4, True), ("UINT4", 4, False), ("INT2", 2, True)])
def test_packed_constants(name, bits, signed):
    values = RANDOM.integers(0, 1 << bits, 21) - (signed << (bits - 1))
    stream = np.packbits((values[:, None] >> np.arange(bits)) & 1, bitorder="little")
    graph = Graph()
    np.testing.assert_array_equal(
        constant_value(graph, graph.store(graph.tensor(name, (3, 7)), stream)).ravel(), values
    )


def test_weights_that_are_quantized_by_blocks():
    values, scales = RANDOM.integers(-8, 8, (4, 64)), RANDOM.uniform(0.1, 1, (4, 2)).astype(np.float16)
    graph, x = Graph(), RANDOM.normal(size=(3, 64)).astype(f32)
    weights = graph.store(graph.tensor("INT4", (4, 64)), (values[:, ::2] & 15 | values[:, 1::2] << 4).astype(np.uint8))
    blocks = schema.BlockwiseQuantizationT(scales=graph.constant(scales), zeroPoints=-1, blockSize=32)
    graph.tensors[weights].quantization = schema.QuantizationParametersT(
        detailsType=schema.QuantizationDetails.BlockwiseQuantization, details=blocks
    )
    (y,) = load(graph.finish(graph.add("FULLY_CONNECTED", [graph.input(f32, x.shape), weights, None]))).run(x)
    expected = x @ (values * scales.astype(np.float64).repeat(32, 1)).T
    assert distance(y, expected) <= float_tolerance(expected)


def sparse_matrix(indices):
    """4 by 6, column by column in blocks of 2 by 3: one block in the first column and two in the second."""

    def dense(size):
        return schema.DimensionMetadataT(denseSize=size)

    listed = schema.DimensionMetadataT(
        format=schema.DimensionType.SPARSE_CSR,
        arraySegmentsType=schema.SparseIndexVector.Uint16Vector,
        arraySegments=schema.Uint16VectorT([0, 1, 3]),
        arrayIndicesType=schema.SparseIndexVector.Int32Vector,
        arrayIndices=schema.Int32VectorT(indices),
    )
    graph = Graph()
    tensor = graph.store(graph.tensor(f32, (4, 6)), np.arange(1, 19, dtype=f32).tobytes())
    graph.tensors[tensor].sparsity = schema.SparsityParametersT(
        [1, 0, 2, 3], [0, 1], [dense(2), listed, dense(2), dense(3)]
    )
    return graph, graph.add("DENSIFY", [tensor])


def test_sparse_constant():
    a, b, c = np.arange(1, 19).reshape(3, 2, 3)
    np.testing.assert_array_equal(constant_value(*sparse_matrix([1, 0, 1])), np.block([[0 * a, b], [a, c]]))


@pytest.mark.parametrize("indices", [[1, 0, 2], [1, -1, 1], [1, 0]])
def test_sparse_index_out_of_range(indices):
    graph, tensor = sparse_matrix(indices)
    refusal(graph.finish(tensor), "sparse index .* outside an axis of 2")


def test_small_file_may_not_expand_without_limit():
    graph, tensor = sparse_matrix([1, 0, 1])
    graph.tensors[0].shape = [1 << 14, 3 << 12]
    refusal(graph.finish(tensor), "expand to more than", "unsupported")


def test_ports_have_the_files_details(shared):
    path = shared / "converter" / "tcn_dynbatch_int8.tflite"
    model, peer = load(path), Interpreter(str(path))
    for port, detail in zip(
        model.inputs + model.outputs, peer.get_input_details() + peer.get_output_details(), strict=True
    ):
        assert (port.name, port.shape, port.dtype) == (
            detail["name"],
            tuple(detail["shape_signature"]),
            detail["dtype"],
        )


@pytest.mark.parametrize("condition", [False, True])
def test_if(condition):
    graph = Graph()
    for name in ["ADD", "MUL"]:
        branch = graph.subgraph()
        branch.output(branch.add(name, [branch.input(f32, (3,)), [3.0]]))
    chosen, x = graph.input(bool, (1,)), graph.input(f32, (3,))
    y = graph.add("IF", [chosen, x], graph.like(x), thenSubgraphIndex=1, elseSubgraphIndex=2)
    assert_agrees(graph.finish(graph.add("NEG", [y])), [np.array([condition]), np.array([1, 2, 5], f32)])


@pytest.mark.parametrize("limit", [0, 40])
def test_while_that_grows_until_its_data_says_stop(limit):
    graph = Graph()
    condition, body = graph.subgraph(), graph.subgraph()
    total = condition.add("SUM", [condition.input(f32, (-1,)), [0]])
    condition.output(condition.add("LESS", [total, f32(limit)], condition.tensor(bool)))
    grown = body.input(f32, (-1,))
    body.output(body.add("CONCATENATION", [grown, body.add("SUM", [grown, [0]], keepDims=True)]))
    y = graph.add("WHILE", [graph.input(f32, (2,))], condSubgraphIndex=1, bodySubgraphIndex=2)
    assert_agrees(graph.finish(y), [np.array([1, 2], f32)])


def test_composite_runs_its_decomposition():
    graph = Graph()
    body = graph.subgraph()
    body.output(body.add("TANH", [body.input(f32, (3,))]))
    y = graph.add("STABLEHLO_COMPOSITE", [graph.input(f32, (3,))], decompositionSubgraphIndex=1)
    x = np.array([0.1, -2, 5], f32)
    assert distance(load(graph.finish(y)).run(x)[0], np.tanh(x)) <= 1e-6


@pytest.mark.parametrize(
    ("name", "options", "status", "said"),
    [
        ("Repeat", b"\3", 0, "-1\n-1\n-1\n2.5\n2.5\n2.5\n"),
        ("Repeat", b"", 1, "one byte of options"),
        ("Other", b"\3", 1, "custom operator Other"),
    ],
)
def test_a_callers_own_operator(tmp_path, name, options, status, said):
    graph = Graph()
    y = graph.add(name, [graph.add("NEG", [graph.input(f32, (-1,))])], custom=options)
    (tmp_path / "model.tflite").write_bytes(graph.finish(graph.add("MUL", [y, [0.5]])))
    command = [build_folder() / "example_custom_operator", tmp_path / "model.tflite", "2", "-5"]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == status
    assert said in process.stdout + process.stderr


def test_a_subgraph_may_not_call_itself():
    graph = Graph()
    for each in [graph, graph.subgraph()]:
        each.output(each.add("STABLEHLO_COMPOSITE", [each.input(f32, (3,))], decompositionSubgraphIndex=1))
    refusal(serialize(graph.model), "subgraph 1 calls itself")


def test_a_loop_counts_in_a_variable_whose_handle_it_is_given():
    def handle(of):
        return of.add("VAR_HANDLE", [], of.tensor("RESOURCE"), sharedName="count")

    def value(of, variable):
        return of.add("READ_VARIABLE", [variable], of.tensor(i32))

    graph = Graph()
    start, condition, body = graph.subgraph(), graph.subgraph(), graph.subgraph()
    start.add("ASSIGN_VARIABLE", [handle(start), i32(100)], [])
    condition.input("RESOURCE", ())
    condition.output(condition.add("GREATER", [condition.input(i32, ()), i32(0)], condition.tensor(bool)))
    variable, left = body.input("RESOURCE", ()), body.input(i32, ())
    body.add("ASSIGN_VARIABLE", [variable, body.add("ADD", [value(body, variable), left])], [])
    body.output(variable, body.add("SUB", [left, i32(1)]))
    turns = graph.input(i32, ())
    graph.add("CALL_ONCE", [], [], initSubgraphIndex=1)
    results = [graph.tensor("RESOURCE"), graph.tensor(i32)]
    graph.add("WHILE", [handle(graph), turns], results, condSubgraphIndex=2, bodySubgraphIndex=3)

    model = load(graph.finish(value(graph, results[0])))
    assert [model.run(np.array(turns, i32))[0] for turns in (3, 0, 4)] == [106, 106, 116]
    model.reset_state()
    assert model.run(np.array(1, i32))[0] == 101


def test_signature_orders_and_names_its_ports():
    graph = Graph()
    a, b = graph.input(f32, (1,)), graph.input(f32, (1,))
    difference, product = graph.add("SUB", [a, b]), graph.add("MUL", [a, b])
    graph.signature("both", {"b": b, "a": a}, {"product": product, "difference": difference})
    signature = load(graph.finish(difference, product)).signature("both")
    assert [port.name for port in signature.inputs + signature.outputs] == ["b", "a", "product", "difference"]
    assert signature.run(np.array([2], f32), np.array([7], f32)) == [14, 5]


@pytest.mark.parametrize("name", [name for name in shared_files("models/*.tflite") if "quant" in name or "yam" in name])
def test_zipped_labels(shared, name):
    metadata = load(shared / name).metadata
    if not zipfile.is_zipfile(shared / name):
        assert "labels" not in metadata
        return
    with zipfile.ZipFile(shared / name) as archive:
        (file,) = archive.namelist()
        assert metadata["labels"] == metadata[file] == archive.read(file)


def test_normalization(shared):
    metadata = load(shared / "models" / "deeplabv3_257_float.tflite").metadata
    assert np.frombuffer(metadata["mean"], f32).tolist() == np.frombuffer(metadata["std"], f32).tolist() == [127.5]


def test_archive_that_was_joined_to_the_file_and_damaged_description():
    graph, y = doubling()
    model = read(graph.finish(y))
    model.metadata = [schema.MetadataT("TFLITE_METADATA", 1)]
    joined = io.BytesIO()
    with zipfile.ZipFile(joined, "w") as archive:
        archive.writestr("vocabulary.txt", "a\nb\n")
        archive.writestr("packed.txt", "c" * 99, zipfile.ZIP_DEFLATED)
    metadata = load(serialize(model) + joined.getvalue()).metadata
    assert sorted(metadata) == ["TFLITE_METADATA", "vocabulary.txt"]
    assert metadata["vocabulary.txt"] == b"a\nb\n"


def test_the_old_operator_code_is_a_signed_byte():
    graph = Graph()
    y = graph.add("RELU", [graph.input(np.float32, [2])])
    graph.model.operatorCodes[0].deprecatedBuiltinCode = schema.BuiltinOperator.SIGN - 256
    np.testing.assert_array_equal(tegula.Model(graph.finish(y)).run(np.float32([-2, 3]))[0], [0, 3])


def test_a_scale_of_zero_dequantizes_to_zero():
    graph = Graph()
    content = graph.finish(graph.add("DEQUANTIZE", [graph.input(np.int8, [2], (0, 0))], graph.tensor(f32)))
    np.testing.assert_array_equal(load(content).run(np.int8([-2, 3]))[0], [0, 0])
