"""The files that the command-line tool reads, as people really have them."""

import io
import json

import numpy as np
import pytest
from PIL import Image, ImageOps

from support.tflite_writer import Graph


def identity(dtype, shape, quant=None):
    graph = Graph()
    x = graph.input(dtype, shape, quant)
    return graph.finish(graph.add("RESHAPE", [x, graph.add("SHAPE", [x], graph.tensor(np.int32), outType=2)]))


@pytest.fixture
def run(cli, tmp_path):
    """Runs a model that returns its input, and gives back the finished process."""

    def run(content, *options, dtype=np.uint8, shape=(1, -1, -1, 3), quant=None, status=0):
        (tmp_path / "identity.tflite").write_bytes(identity(dtype, shape, quant))
        (tmp_path / "input").write_bytes(content)
        return cli("run", tmp_path / "identity.tflite", tmp_path / "input", "-o", tmp_path, *options, status=status)

    return run


@pytest.fixture
def seen(run, tmp_path):
    """The tensor that a file becomes."""

    def seen(*arguments, **options):
        run(*arguments, **options)
        return np.load(tmp_path / "output_0.npy")

    return seen


def photo():
    y, x = np.mgrid[:24, :40]
    return Image.fromarray(np.dstack([6 * x, 10 * y, 255 - 3 * x - 4 * y]).astype(np.uint8))


def encode(image, kind, **options):
    image.save(file := io.BytesIO(), kind, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("kind", "mode", "options"),
    [
        ("JPEG", "RGB", {}),
        ("JPEG", "RGB", {"progressive": True}),
        ("JPEG", "L", {}),
        ("JPEG", "CMYK", {}),
        *(("PNG", mode, {}) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        ("PNG", "P", {"bits": 4}),
        *(("BMP", mode, {}) for mode in ("RGB", "RGBA", "L", "P", "1")),
    ],
)
def test_images_decode_as_in_pillow(seen, kind, mode, options):
    content = encode(photo().convert(mode), kind, **options)
    expected = np.asarray(Image.open(io.BytesIO(content)).convert("RGB"), int)
    np.testing.assert_allclose(seen(content)[0], expected, atol=kind == "JPEG")


def test_sixteen_bits_are_scaled_down_without_gamma(seen):
    grey = np.asarray(photo().convert("L"))
    np.testing.assert_array_equal(seen(encode(Image.fromarray(grey * np.uint16(257)), "PNG"))[0, ..., 1], grey)


def test_what_is_transparent_becomes_white(seen):
    image = Image.fromarray(np.array([[[0, 0, 0, 0], [0, 100, 255, 128], [1, 2, 3, 255]]], np.uint8))
    assert seen(encode(image, "PNG")).tolist() == [[[[255, 255, 255], [127, 177, 255], [1, 2, 3]]]]


@pytest.mark.parametrize("kind", ["JPEG", "PNG"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_exif_turns_a_photo_upright(seen, kind, orientation):
    exif = Image.Exif()
    exif[0x0112] = orientation
    content = encode(photo(), kind, exif=exif)
    expected = np.asarray(ImageOps.exif_transpose(Image.open(io.BytesIO(content))), int)
    np.testing.assert_allclose(seen(content)[0], expected, atol=1)


@pytest.mark.parametrize("size", [(10, 12), (80, 50), (27, 17), (30, 16), (39, 23)])
def test_an_image_is_stretched_to_the_input(seen, size):
    expected = np.asarray(photo().resize(size, Image.Resampling.BILINEAR), int)
    np.testing.assert_allclose(seen(encode(photo(), "PNG"), shape=expected[None].shape)[0], expected, atol=3)


def test_types_layouts_and_scaling(seen, tmp_path):
    content, pixels = encode(photo(), "PNG"), np.asarray(photo(), np.float64)
    grey = seen(content, shape=(1, 24, 40))[0]
    np.testing.assert_allclose(grey, np.asarray(photo().convert("L"), int), atol=1)
    np.testing.assert_array_equal(seen(content, dtype=np.int8, quant=(0.1, 3))[0], pixels - 128)
    quantized = seen(content, "--std", 2, dtype=np.int8, quant=(0.5, -100))[0]
    np.testing.assert_array_equal(quantized, np.minimum(pixels - 100, 127))
    for dtype in np.float32, np.float16:
        planes = seen(content, "--mean", "1,20,100", "--std", "50,60,70", dtype=dtype, shape=(1, 3, 24, 40))[0]
        np.testing.assert_array_equal(planes, ((pixels - (1, 20, 100)) / (50, 60, 70)).transpose(2, 0, 1).astype(dtype))
        np.testing.assert_array_equal(Image.open(tmp_path / "output_0.png"), pixels)


def test_a_float_model_asks_how_to_scale(run):
    assert "Give --mean and --std" in run(encode(photo(), "PNG"), dtype=np.float32, status=1).stderr
    assert "std of 0" in run(encode(photo(), "PNG"), "--std", 0, dtype=np.float32, status=1).stderr


def test_a_model_that_takes_no_image_says_so(run):
    assert "give it a .npy file" in run(encode(photo(), "PNG"), shape=(1, 40), status=1).stderr


def npy(array, **options):
    np.lib.format.write_array(file := io.BytesIO(), array, **options)
    return file.getvalue()


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "empty"),
        (b"GIF89a", "not a JPEG, PNG, BMP or .npy"),
        (encode(photo(), "JPEG")[:-40], "Premature end"),
        (encode(photo(), "PNG")[:-40], "cut short"),
        (encode(photo(), "BMP")[:-40], "cut short"),
        (npy(np.zeros(50))[:-40], "cut short"),
        (npy(np.zeros(50))[:40], "cut short"),
        (npy(np.zeros([1] * 9)), "rank"),
        (npy(np.array(["text"])), "'<U4' is not supported"),
        (npy(np.zeros(1, "i4,f4")), "no plain array"),
        (npy(np.zeros(1)).replace(b"(1,), }" + b" " * 30, b"(4000000000000, 4000000000000), }".ljust(37)), "no room"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_input_is_refused(run, content, words):
    assert words in run(content, status=1).stderr


@pytest.mark.parametrize("dtype", ["<f4", ">f4", ">i8", "<f2", "u1", "?", ">c8"])
@pytest.mark.parametrize(("order", "version"), [("C", (1, 0)), ("F", (2, 0)), ("F", (3, 0))])
def test_npy_in_either_order(seen, dtype, order, version):
    array = np.arange(24).reshape(2, 3, 4).astype(dtype, order=order)
    native = array.dtype.newbyteorder("=")
    found = seen(npy(array, version=version), dtype=native, shape=array.shape)
    np.testing.assert_array_equal(found, array.astype(native), strict=True)


@pytest.fixture
def classify(run, tmp_path):
    def classify(labels, status=0):
        (tmp_path / "labels.txt").write_bytes(labels)
        scores = npy(np.array([[3, 2, 1]], np.float32))
        options = ["--labels", tmp_path / "labels.txt", "--json"]
        process = run(scores, *options, dtype=np.float32, shape=(1, 3), status=status)
        return process.stderr if status else [e.get("label") for e in json.loads(process.stdout)["outputs"][0]["top"]]

    return classify


@pytest.mark.parametrize(
    "text",
    [
        "7 up\ncafé, bar\nc\n",
        "7 up\r\ncafé, bar\r\nc",
        "7 up\rcafé, bar\rc\r",
        "\ufeff7 up \n  café, bar\nc\n\n \n",
        "background\n7 up\ncafé, bar\nc\n",
        "0 7 up\n1 café, bar\n2 c\n",
        "\ufeff2: c\r\n\r\n  0: 7 up\r\n1:café, bar\r\n",
        '0,7 up\n1,"café, bar"\n2\xa0c\n',
        "0\t7 up\n1\tcafé, bar\n2\tc\n",
    ],
)
def test_label_files(classify, text):
    assert classify(text.encode()) == ["7 up", "café, bar", "c"]


def test_labels_may_be_numbers_or_have_gaps(classify):
    assert classify(b"10\n20\n30\n") == ["10", "20", "30"]
    assert classify(b"0 a\n2 c\n") == classify(b"a\n\nc\n") == ["a", None, "c"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "no labels"),
        (b"a\nb\n", "labels for 2 classes, but the model has 3"),
        (b"name\na\nb\nc\n", "labels for 4 classes, but the model has 3"),
        (b"1 a\n2 b\n3 c\n", "counting from index 0"),
        (b"0 a\n1 b\n1 c\n", "line 3 gives class 1 a second name"),
        ("a\ncafé\nc".encode("latin-1"), "line 2 is not UTF-8"),
        ("a\nb\nc".encode("utf-16"), "UTF-16"),
    ],
)
def test_labels_that_could_mislead_are_refused(classify, content, words):
    assert words in classify(content, status=1)
