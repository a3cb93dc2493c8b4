"""The command-line tool: its commands, and what they print and write."""

import json
import os
import pty
import subprocess
from xml.etree import ElementTree

import numpy as np
import pytest
from PIL import Image

import tegula
from places import ROOT
from support.tflite_writer import Graph

CLASSIFIER = ROOT / "cli/demo/classifier.tflite"
MOBILENET = "models/mobilenet_v2_1.0_224_quant.tflite"


def garment(index):
    return Image.open(ROOT / "cli/demo/images.png").crop((0, 28 * index, 28, 28 * index + 28))


def written(path, content):
    path.write_bytes(content)
    return path


def test_the_demo_gets_most_images_right(cli):
    assert any(f"{right} of 10 right" in cli("demo").stdout for right in (10, 9, 8))


@pytest.mark.parametrize("labels", [["--labels", "photos/imagenet_labels.txt"], []], ids=["file", "metadata"])
def test_the_macaw_comes_first(cli, shared, labels):
    lines = cli("run", MOBILENET, "photos/parrot.jpg", *labels, cwd=shared).stdout.splitlines()
    assert len(lines) == 6
    assert lines[1].endswith("macaw")


def test_an_onnx_model_takes_channels_first_and_labels_without_their_background(cli, shared):
    scaling = ["--mean", "123.7,116.3,103.5", "--std", "58.4,57.1,57.4", "--labels", "photos/imagenet_labels.txt"]
    model = "models/shufflenet_v2_int8_qoperator.onnx"
    report = json.loads(cli("run", model, "photos/parrot.jpg", *scaling, "--json", cwd=shared).stdout)
    assert [report["outputs"][0]["top"][0][key] for key in ("index", "label")] == [88, "macaw"]


def test_a_float_model_is_scaled_by_its_metadata_and_its_class_map_is_drawn(cli, shared, tmp_path):
    process = cli("run", "models/deeplabv3_257_float.tflite", "photos/cat.bmp", "--json", "-o", tmp_path, cwd=shared)
    shares = {entry["label"]: entry["share"] for entry in json.loads(process.stdout)["outputs"][0]["classes"]}
    cats = np.load(tmp_path / "output_0.npy")[0].argmax(-1) == 8
    assert shares["cat"] == pytest.approx(cats.mean())
    assert shares["cat"] > 0.2
    np.testing.assert_array_equal((np.asarray(Image.open(tmp_path / "output_0.png")) == (64, 0, 0)).all(-1), cats)


def test_boxes_are_named_and_drawn_on_the_photo(cli, shared, tmp_path):
    model = "models/ssd_mobilenet_v1_coco_quant.tflite"
    box = json.loads(cli("run", model, "photos/cat.bmp", "--json", "-o", tmp_path, cwd=shared).stdout)["detections"][0]
    assert box["label"] == "cat"
    photo, drawn = Image.open(shared / "photos/cat.bmp"), Image.open(tmp_path / "detections.png")
    middle = int(photo.width * (box["left"] + box["right"]) / 2), int(photo.height * (box["top"] + box["bottom"]) / 2)
    edge = middle[0], max(int(photo.height * box["top"]), 0)
    assert drawn.getpixel(middle) == photo.getpixel(middle)
    assert drawn.getpixel(edge) != photo.getpixel(edge)


def test_a_detector_does_not_count_the_background(cli, shared, tmp_path):
    labels = written(tmp_path / "labelmap.txt", b"???\n" + (shared / "photos/coco_labels.txt").read_bytes())
    process = cli("run", "models/ssd_mobilenet_v1_coco_quant.tflite", "photos/cat.bmp", "--labels", labels, cwd=shared)
    assert " cat " in process.stdout.splitlines()[1]


def unsupported_model():
    graph = Graph()
    x = graph.input(np.float32, [2])
    return graph.finish(graph.add("Enchant", [graph.add("Bewitch", [x], custom=b"")], custom=b""))


@pytest.mark.parametrize("command", ["run", "bench", "inspect", "check"])
@pytest.mark.parametrize(
    ("content", "words"),
    [
        (CLASSIFIER.read_bytes()[:10000], ["cut short"]),
        (b"This is a shopping list.\n" * 10, ["neither TFLite nor ONNX"]),
        (unsupported_model(), ["unsupported", "Enchant", "Bewitch"]),
    ],
    ids=["cut short", "no model", "unsupported"],
)
def test_a_bad_model_gives_a_clear_error(cli, tmp_path, command, content, words):
    process = cli(command, written(tmp_path / "model.tflite", content), status=1)
    assert all(word in process.stderr for word in ["model.tflite", *words]), process.stderr


def test_a_wrong_input_says_what_was_expected(cli, tmp_path):
    np.save(tmp_path / "x.npy", np.zeros((1, 28, 27, 1), np.int8))
    message = cli("run", CLASSIFIER, tmp_path / "x.npy", status=1).stderr
    assert (
        'x.npy: the array\'s type and shape are int8 [1, 28, 27, 1]; input "image" expects int8 [1, 28, 28, 1]'
        in message
    )
    assert "takes 1 input" in cli("run", CLASSIFIER, status=1).stderr
    assert "absent.png: No such file" in cli("run", CLASSIFIER, "absent.png", status=1).stderr


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], "tegula run"),
        (["walk"], 'no command "walk"'),
        (["run"], "usage: tegula run MODEL"),
        (["inspect", "a", "b"], "usage: tegula inspect MODEL"),
        (["run", "m", "--colour"], "--colour is not an option"),
        (["run", "m", "-xy"], "-x is not an option"),
        (["run", "m", "--threads"], "--threads needs a value"),
        (["run", "m", "--threads", "two"], '--threads is "two"'),
        (["run", "m", "--mean", "127,5"], "one number, or three"),
        (["run", "m", "--mean", "1,2,3,4"], "one number, or three"),
        (["run", "m", "--profile"], "run does not take --profile"),
    ],
)
def test_wrong_usage_exits_with_2(cli, arguments, words):
    assert words in cli(*arguments, status=2).stderr


def test_help_version_and_devices(cli):
    assert "--labels FILE" in cli("run", "--help").stdout
    assert cli("--version").stdout == f"tegula {tegula.__version__}\n"
    assert json.loads(cli("devices", "--json").stdout)[0]["isa"] == tegula.Model(CLASSIFIER).isa


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "photos"
    (folder / "more").mkdir(parents=True)
    garment(1).save(folder / 'a "quoted" ñame.PNG')
    (folder / "broken.jpg").write_bytes(b"\xff\xd8\xff")
    (folder / "._hidden.jpg").write_bytes(b"")
    (folder / "notes.txt").write_text("")
    garment(8).save(folder / "more/bag.bmp")
    return folder


def test_a_folder_gives_json_lines_and_goes_on_past_a_bad_file(cli, folder):
    for _ in range(2):  # the second run must not take the first one's outputs for inputs
        process = cli("run", CLASSIFIER, folder, "-o", folder / "out", status=1)
        first, broken, last = map(json.loads, process.stdout.splitlines())
    assert (first["file"], first["outputs"][0]["top"][0]["index"]) == (str(folder / 'a "quoted" ñame.PNG'), 1)
    assert "broken.jpg" in broken["error"]
    assert last["outputs"][0]["top"][0]["index"] == np.load(folder / "out/more/bag.bmp.output_0.npy").argmax() == 8
    assert "1 of 3 inputs failed" in process.stderr
    assert "passing over 1 file" in process.stderr


def test_a_terminal_gets_a_progress_bar(tool, folder):
    screen, terminal = pty.openpty()
    subprocess.run([tool, "run", CLASSIFIER, folder], stdout=subprocess.DEVNULL, stderr=terminal, check=False)
    os.write(terminal, b"end")
    shown = b""
    while not shown.endswith(b"end"):
        shown += os.read(screen, 4096)
    os.close(screen), os.close(terminal)
    assert b"[####################          ] 2/3" in shown


def test_inputs_of_one_name_do_not_overwrite_each_other(cli, folder):
    garment(0).save(folder / "bag.bmp")
    process = cli("run", CLASSIFIER, folder / "bag.bmp", folder / "more/bag.bmp", "-o", folder / "out", status=1)
    assert "two inputs are named bag.bmp" in process.stderr


def test_an_output_that_cannot_be_written_is_an_error(cli, folder):
    assert (
        "cannot write" in cli("run", CLASSIFIER, folder / "more/bag.bmp", "-o", folder / "notes.txt", status=1).stderr
    )


def test_bench_profiles_and_traces_each_step(cli, tmp_path):
    options = ["--runs", 7, "--threads", 1, "--profile", "--trace", tmp_path / "trace.json"]
    report = json.loads(cli("bench", CLASSIFIER, *options, "--json").stdout)
    kernels = [step.kernel for step in tegula.Model(CLASSIFIER, 1).steps]
    assert (report["runs"], [step["kernel"] for step in report["steps"]]) == (7, kernels)
    assert 0 < report["min_ms"] <= report["median_ms"] <= report["p90_ms"]
    run, *events = json.loads((tmp_path / "trace.json").read_text())["traceEvents"]
    assert [(event["ph"], event["cat"]) for event in events] == [("X", kernel) for kernel in kernels]
    assert all(0 <= event["ts"] <= event["ts"] + event["dur"] <= run["dur"] for event in events)
    assert kernels[0] in cli("bench", CLASSIFIER, *options).stdout


def test_inspect_shows_ports_operators_and_memory(cli):
    report = json.loads(cli("inspect", CLASSIFIER, "--json").stdout)
    assert report["inputs"][0]["quantization"] == {"scale": pytest.approx(1 / 255), "zero_point": -128}
    assert report["operators"] == {"conv": 3, "fully_connected": 1, "softmax": 1}
    assert report["arena_bytes"] == tegula.Model(CLASSIFIER).arena_size
    assert "scores: int8 [1, 10], scale 0.00390625, zero point -128" in cli("inspect", CLASSIFIER).stdout


def test_open_shapes_are_chosen_with_an_option(cli, shared):
    model = shared / "models/ppocrv3_text_detection.onnx"
    assert "float32 [1, 3, ?, ?]" in cli("inspect", model).stdout
    assert "--shape" in cli("bench", model, status=1).stderr
    assert "--shape chooses" in cli("run", model, shared / "photos/parrot.jpg", "--std", 255, status=1).stderr
    assert "bytes of arena" in cli("inspect", model, "--shape", "x=1x3x64x32").stdout
    assert "for no input" in cli("bench", model, "--shape", "y=1x3x64x32", status=1).stderr


def test_graphviz_draws_both_graphs_and_names_stay_text(cli, tmp_path):
    name = 'a"]; b -> c \\N &lt; <é>'
    graph = Graph()
    x = graph.input(np.float32, [1, 4, 4, 1])
    graph.tensors[x].name = name
    weights, bias = np.ones((1, 1, 1, 1), np.float32), np.ones(1, np.float32)
    y = graph.add("RELU", [graph.add("CONV_2D", [x, weights, bias], strideH=1, strideW=1)])
    dot = cli("inspect", written(tmp_path / "m.tflite", graph.finish(y)), "--dot").stdout
    texts = list(ElementTree.fromstring(subprocess.check_output(["dot", "-Tsvg"], input=dot.encode())).itertext())
    assert [texts.count(text) for text in (name, "conv", "relu")] == [2, 2, 1]


def test_check_finds_the_same_bytes(cli):
    report = json.loads(cli("check", CLASSIFIER, "--json").stdout)
    assert (report["agrees"], report["same_bytes"], report["compared"]) == (True, True, 6)


def test_check_names_the_first_step_that_differs(cli, tmp_path):
    """Targets sum floats in different orders, which shows once nothing is tolerated."""
    if tegula.Model(CLASSIFIER).isa == "portable":
        pytest.skip("there is no tuned target to compare")
    graph = Graph()
    x = graph.add("ABS", [graph.input(np.float32, [16, 999])])
    weights = np.random.default_rng(0).normal(size=(64, 999)).astype(np.float32)
    y = graph.add("ABS", [graph.add("SOFTMAX", [graph.add("FULLY_CONNECTED", [x, weights, None])], beta=0.01)])
    model = written(tmp_path / "m.tflite", graph.finish(y))
    assert "within the tolerance" in cli("check", model).stdout
    message = cli("check", model, "--tolerance", 0, status=1).stderr
    assert 'at node 1 "t3" (fully_connected)' in message or 'at node 2 "t4" (softmax)' in message
