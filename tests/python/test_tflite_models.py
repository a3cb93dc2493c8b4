"""Published models, and models as TensorFlow's converter writes them, beside LiteRT."""

import numpy as np
import pytest
from ai_edge_litert.interpreter import Interpreter
from PIL import Image

from places import shared_files
from support import load
from support.litert import (
    assert_agrees,
    assert_operators_agree,
    distance,
    float_tolerance,
    is_quantized,
    run_litert,
    with_bias_axes_mended,
)
from support.tflite_writer import DTYPES, read

FILES = shared_files("models/*.tflite", "converter/*.tflite")

# Other sizes than the saved ones: for the models that leave theirs open, and for two that would take too long.
SHAPES = {"dynhw": (1, 17, 19, 8), "dilated_conv": (1, 23, 29, 3), "dynbatch": (3, 32, 16), "edsr": (1, 37, 50, 3)}


def shape_for(name, tensor):
    return next((shape for word, shape in SHAPES.items() if word in name), tuple(tensor.shape))


def image_for(path, shape, dtype):
    """A photo over the whole range of an integer type, or from -1 to 1."""
    with Image.open(path) as image:
        pixels = np.asarray(image.convert("RGB").resize((shape[2], shape[1]), Image.Resampling.BILINEAR))[None]
    if dtype.kind == "f":
        return (pixels / 127.5 - 1).astype(dtype)
    return (pixels.astype(np.int32) + np.iinfo(dtype).min).astype(dtype)


def input_for(shared, name, tensor):
    shape, dtype, random = shape_for(name, tensor), DTYPES[tensor.type], np.random.default_rng(1)
    if len(shape) == 4 and shape[3] == 3:
        person = any(word in name for word in ("mp_", "movenet", "ssd", "deeplab", "vww"))
        return image_for(shared / "photos" / ("grace_hopper.bmp" if person else "parrot.jpg"), shape, dtype)
    if dtype.kind == "f":
        return random.uniform(-1, 1, shape).astype(dtype)
    low, high = (np.iinfo(dtype).min, np.iinfo(dtype).max) if is_quantized(tensor) else (-100, 100)
    return random.integers(low, high, shape, endpoint=True).astype(dtype)


def open_model(shared, name):
    content = (shared / name).read_bytes()
    model = read(content)
    graph = model.subgraphs[0]
    return content, model, [input_for(shared, name, graph.tensors[index]) for index in graph.inputs]


@pytest.mark.parametrize("name", [name for name in FILES if "stream" not in name])
def test_each_operator_agrees(shared, name):
    content, model, inputs = open_model(shared, name)
    for buffer in model.buffers:
        if buffer.offset > 1:
            buffer.data = np.frombuffer(content, np.uint8, buffer.size, buffer.offset)
            buffer.offset = buffer.size = 0
    options = {"mend": with_bias_axes_mended} if "person_detect" in name else {}
    assert assert_operators_agree(model, inputs, **options) > 0


@pytest.mark.parametrize("name", FILES)
def test_whole_model(shared, name):
    """Optimizing changes no integer, and a model without any agrees with LiteRT from end to end."""
    content, model, inputs = open_model(shared, name)
    outputs = load(content, resizable=True).run(*inputs)
    plain = load(content, resizable=True, optimize=False).run(*inputs)
    for output, expected in zip(outputs, plain, strict=True):
        assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
        assert distance(output, expected) <= (float_tolerance(expected) if output.dtype.kind == "f" else 0)

    peer = run_litert(with_bias_axes_mended(content) if "person_detect" in name else content, inputs)
    assert [(output.dtype, output.shape) for output in outputs] == [(output.dtype, output.shape) for output in peer]
    if not any(is_quantized(tensor) for graph in model.subgraphs for tensor in graph.tensors):
        for output, expected in zip(outputs, peer, strict=True):
            assert distance(output, expected) <= float_tolerance(expected)


@pytest.mark.parametrize("name", shared_files("converter/*_dynrange.tflite", "models/*_dynrange.tflite"))
def test_dynamic_range_model_is_as_close_to_the_real_result(shared, name):
    content, _, inputs = open_model(shared, name)
    assert_agrees(content, inputs)


@pytest.mark.parametrize("name", shared_files("models/mobilenet_*.tflite", "models/tf2_*.tflite"))
def test_top_1_is_within_two_photos(shared, name):
    folder = shared / "photos" / "labelled"
    rows = [line.split("\t") for line in (folder / "classes.tsv").read_text().splitlines()[1:]]
    model, peer = load(shared / name), Interpreter(str(shared / name), num_threads=1)
    peer.allocate_tensors()
    (given,), (taken,) = peer.get_input_details(), peer.get_output_details()
    ours = theirs = 0
    for file, label in rows:
        image = image_for(folder / file, given["shape"], np.dtype(given["dtype"]))
        peer.set_tensor(given["index"], image)
        peer.invoke()
        ours += model.run(image)[0].argmax() == int(label)
        theirs += peer.get_tensor(taken["index"]).argmax() == int(label)
    print(f"{name}: {ours} of {len(rows)}, LiteRT {theirs}")
    assert theirs > len(rows) // 5
    assert abs(ours - theirs) <= 2


def test_signatures_share_their_state(shared):
    path = shared / "converter" / "stream.tflite"
    model, peer, random = load(path), Interpreter(str(path)), np.random.default_rng(2)

    def run_both(signature, shape):
        x = random.normal(size=shape).astype(np.float32)
        expected = peer.get_signature_runner(signature)(x=x)["y"]
        (output,) = model.signature(signature).run(x=x)
        assert distance(output, expected) <= float_tolerance(expected)

    for _ in range(3):
        run_both("step", (1, 1, 8))
    run_both("set_state", (1, 4, 8))
    for _ in range(6):
        run_both("step", (1, 1, 8))


@pytest.mark.parametrize("name", shared_files("models/tflm_mnist_lstm_*.tflite"))
def test_lstm_keeps_its_state_until_it_is_reset(shared, name):
    content, _, (x,) = open_model(shared, name)
    model, peer = load(content), Interpreter(model_content=content)
    peer.allocate_tensors()
    outputs = []
    for _ in range(2):
        peer.set_tensor(peer.get_input_details()[0]["index"], x)
        peer.invoke()
        expected = peer.get_tensor(peer.get_output_details()[0]["index"])
        outputs += model.run(x)
        assert distance(outputs[-1], expected) <= (float_tolerance(expected) if x.dtype.kind == "f" else 1)
    assert model.save_state() != load(content).save_state()
    model.reset_state()
    np.testing.assert_array_equal(model.run(x)[0], outputs[0])
