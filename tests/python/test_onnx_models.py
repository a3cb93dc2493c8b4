"""Real ONNX models beside ONNX Runtime. Set TEGULA_LARGE_MODELS to the folder that tools/export_large_models.py has
filled, to test those too."""

import os
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image, ImageDraw

from support import load
from support.onnx_models import assert_close, assert_operators_agree, kernels_of, session_of

MEAN, DEVIATION = [0.485, 0.456, 0.406], [0.229, 0.224, 0.225]


def planes(pixels):
    return np.atleast_3d(pixels).transpose(2, 0, 1)[None].astype(np.float32)


def photo(shared, name, size, mode="RGB"):
    with Image.open(shared / "photos" / name) as image:
        return np.asarray(image.convert(mode).resize((size, size)))


def normalized(shared, name="parrot.jpg"):
    return planes((photo(shared, name, 224) / 255 - MEAN) / DEVIATION)


def writing(text, width, height, size):
    image = Image.new("L", (width, height))
    ImageDraw.Draw(image).text((width // 2, height // 2), text, fill=255, font_size=size, anchor="mm")
    return np.asarray(image)


class Pair:
    """A model in both runtimes."""

    def __init__(self, path):
        self.proto = onnx.load(path)
        self.ours, self.theirs = load(path), session_of(self.proto)

    def feed(self, *inputs):
        return {port.name: array for port, array in zip(self.ours.inputs, inputs, strict=True)}

    def agree(self, *inputs):
        outputs = self.ours.run(*inputs)
        assert_close(outputs, self.theirs.run(None, self.feed(*inputs)))
        return outputs


def test_mnist(shared):
    (scores,) = Pair(shared / "models/mnist.onnx").agree(planes(writing("3", 28, 28, 26)))
    assert scores.argmax() == 3


def test_super_resolution_shuffles_its_pixels_in_one_copy(shared):
    pair = Pair(shared / "models/super_resolution.onnx")
    pair.agree(planes(photo(shared, "cat.bmp", 224, "L") / 255))
    assert kernels_of(pair.ours).count("copy") <= 1


def test_yunet_finds_a_face_and_transposes_only_its_input(shared):
    pair = Pair(shared / "models/yunet_n_320.onnx")
    outputs = pair.agree(planes(photo(shared, "grace_hopper.bmp", 320)[..., ::-1]))
    assert max((classes * objects).max() for classes, objects in zip(outputs[:3], outputs[3:6], strict=True)) > 0.6
    assert kernels_of(pair.ours).count("copy") <= 1


def test_text_detection_at_three_sizes_in_turn(shared):
    pair = Pair(shared / "models/ppocrv3_text_detection.onnx")
    for width, height in [(320, 320), (160, 96), (416, 128), (160, 96)]:
        page = 1 - writing("Roof tiles", width, height, 30)[..., None] / 255
        (text,) = pair.agree(planes((page - MEAN) / DEVIATION))
        assert 0.01 < (text > 0.5).mean() < 0.5
    # A narrow transposed convolution interleaves its own phases. Apart from that, only the input is copied.
    copies = [step.name for step in pair.ours.steps if step.kernel.startswith("copy")]
    assert [name for name in copies if "ConvTranspose" not in name] in ([], ["p2o.Conv.0"])


def vowels(rate=16000):
    """A second of a buzz with moving formants, between two silences."""
    time = np.arange(rate) / rate
    pitch = 120 + 25 * np.sin(2 * np.pi * 1.5 * time)
    formants = [500 + 250 * np.sin(2 * np.pi * 3 * time), 1500 + 500 * np.cos(2 * np.pi * 2 * time), 2500]
    sound = sum(
        np.sin(2 * np.pi * harmonic * np.cumsum(pitch) / rate) / (1 + ((harmonic * pitch - formant) / 80) ** 2)
        for harmonic in range(1, 28)
        for formant in formants
    )
    return np.pad(0.1 * sound * np.sin(2 * np.pi * 2 * time) ** 2, rate // 4).astype(np.float32)


def test_voice_detection_over_a_stream(shared):
    pair = Pair(shared / "models/silero_vad_16k_op15.onnx")
    sound, rate = vowels(), np.array(16000)
    ours = theirs = np.zeros((2, 1, 128), np.float32)
    chances, expected = [], []
    for start in range(0, len(sound) - 576, 512):
        window = sound[None, start : start + 576]
        chance, ours = pair.ours.run(window, ours, rate)
        wanted, theirs = pair.theirs.run(None, pair.feed(window, theirs, rate))
        chances.append(chance)
        expected.append(wanted)
        assert_close([ours], [theirs])
    assert_close([np.array(chances)], [np.array(expected)])
    assert np.min(chances) < 0.1 < 0.5 < np.max(chances)


def test_qdq_mobilenet_runs_on_integers(shared):
    pair = Pair(shared / "models/mobilenet_v2_qdq.onnx")
    image = planes(photo(shared, "parrot.jpg", 224) / 127.5 - 1)
    assert_operators_agree(pair.proto, pair.feed(image))
    assert pair.ours.run(image)[0].argmax() == 89  # macaw, after the background
    assert not [step for step in pair.ours.steps if step.multiply_adds and "f32" in step.kernel]


def test_qlinear_shufflenet_shuffles_in_one_copy_each(shared):
    pair = Pair(shared / "models/shufflenet_v2_int8_qoperator.onnx")
    image = normalized(shared)
    assert_operators_agree(pair.proto, pair.feed(image))
    assert pair.ours.run(image)[0].argmax() == 88
    shuffles = {node.name for node in pair.proto.graph.node if node.op_type in ("Reshape", "Transpose", "Split")}
    assert sum(step.name in shuffles for step in pair.ours.steps) <= 16


@pytest.fixture
def large():
    if "TEGULA_LARGE_MODELS" not in os.environ:
        pytest.skip("TEGULA_LARGE_MODELS is not set")
    return Path(os.environ["TEGULA_LARGE_MODELS"])


@pytest.mark.parametrize("name", ["resnet50", "vit_base"])
def test_large_classifier(shared, large, name):
    pair = Pair(large / f"{name}.onnx")
    assert pair.agree(normalized(shared))[0].argmax() == 88
    pair.agree(np.concatenate([normalized(shared, name) for name in ("owl.jpg", "cat.bmp", "parrot.jpg")]))


def test_large_quantized_classifier(shared, large):
    pair = Pair(large / "resnet50_int8.onnx")
    assert_operators_agree(pair.proto, pair.feed(normalized(shared)))
    assert pair.ours.run(normalized(shared))[0].argmax() == 88


def sentences(batch, length):
    words = np.random.default_rng(length).integers(1000, 20000, (batch, length))
    mask = np.ones_like(words)
    mask[1:, length // 2 :] = 0
    return words, mask, np.zeros_like(words)


def test_large_encoder_at_several_lengths(large):
    pair = Pair(large / "minilm.onnx")
    for batch, length in [(1, 1), (1, 7), (2, 33), (1, 128), (3, 200), (1, 7)]:
        pair.agree(*sentences(batch, length))


def test_large_dynamically_quantized_encoder(large):
    """One rounding that falls the other way changes all that follows, so both runtimes are held to the float model."""
    pair, inputs = Pair(large / "minilm_int8.onnx"), sentences(2, 48)
    (real,) = load(large / "minilm.onnx").run(*inputs)
    ours, theirs = pair.ours.run(*inputs)[0], pair.theirs.run(None, pair.feed(*inputs))[0]
    assert np.linalg.norm(ours - real) <= 1.1 * np.linalg.norm(theirs - real)
