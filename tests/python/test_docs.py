"""Every example in the README, the docs and examples/ runs, against an installed copy of the library."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from places import ROOT, build_folder

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

# The names that the examples use.
FILES = {
    "mobilenet.tflite": "models/mobilenet_v2_1.0_224_quant.tflite",
    "shufflenet.onnx": "models/shufflenet_v2_int8_qoperator.onnx",
    "stream.tflite": "converter/stream.tflite",
    "labels.txt": "photos/imagenet_labels.txt",
    "parrot.jpg": "photos/parrot.jpg",
    "photos/parrot.jpg": "photos/parrot.jpg",
    "photos/owl.jpg": "photos/owl.jpg",
}
MACAW = 89

# The other stages of CI run the commands that build and install. Benchmarks and exports take too long.
SET_UP = re.compile(r"(\w+=\S+ )*(make|sudo|cmake|cpack|ctest|pip|\S*pytest|\S*python3? (bench|tools|tests)/\S+)( |$)")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", page.read_text(), re.MULTILINE | re.DOTALL)


def pages_with(language):
    return pytest.mark.parametrize("page", [page for page in PAGES if blocks(page, language)], ids=lambda p: p.name)


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    prefix = tmp_path_factory.mktemp("prefix")
    subprocess.run(["cmake", "--install", build_folder(), "--prefix", prefix], check=True, capture_output=True)
    return prefix


@pytest.fixture
def shell(prefix, shared, tmp_path):
    """Runs a script in a folder with the examples' files."""
    (tmp_path / "photos").mkdir()
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    for name, source in FILES.items():
        (tmp_path / name).symlink_to(shared / source)
    libraries = next(prefix.rglob("libtegula.so")).parent
    environment = os.environ | {
        "PATH": f"{prefix}/bin:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "PYTHONPATH": str(build_folder() / "python"),
        "PKG_CONFIG_PATH": str(libraries / "pkgconfig"),
        "LD_LIBRARY_PATH": str(libraries),
        "CMAKE_PREFIX_PATH": str(prefix),
    }

    def shell(script, **options):
        command = ["bash", "-euo", "pipefail", "-c", script]
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, check=False, **options)
        assert process.returncode == 0, f"{script}\n{process.stdout.decode()}{process.stderr.decode()}"
        return process.stdout.decode()

    return shell


@pages_with("python")
def test_python(shell, page):
    shell("python -", input="\n".join(blocks(page, "python")).encode())


@pages_with("c")
def test_c(shell, page):
    preamble = ""
    for block in blocks(page, "c"):
        if block.startswith("#include") and "main(" not in block:
            preamble += block
            continue
        program = preamble + (block if "main(" in block else f"int main(void)\n{{\n{block}}}\n")
        build = "cc -std=c11 -Wall -Werror -x c - $(pkg-config --cflags --libs tegula) -lm"
        shell(f"{build} && ./a.out", input=program.encode())


@pages_with("sh")
def test_shell(shell, page):
    for block in blocks(page, "sh"):
        shell("\n".join(line for line in block.replace("\\\n", " ").splitlines() if not SET_UP.match(line)))


@pytest.mark.parametrize("library", ["tegula::tegula", "tegula::static", "pkg-config"])
def test_a_c_program_classifies_a_photo(shell, tmp_path, library):
    if library == "pkg-config":
        shell("cc -static examples/classify.c $(pkg-config --static --cflags --libs tegula) -o classify")
    else:
        (lists,) = blocks(ROOT / "docs/building.md", "cmake")
        (tmp_path / "CMakeLists.txt").write_text(lists.replace("tegula::tegula", library))
        shutil.copy(ROOT / "examples/classify.c", tmp_path)
        shell("cmake -G Ninja . && ninja")
    pixels = Image.open(tmp_path / "parrot.jpg").resize((224, 224)).tobytes()
    assert shell("./classify mobilenet.tflite", input=pixels) == f"class {MACAW}\n"


def test_dask_classifies_a_folder_on_two_processes(shell):
    ruffed_grouse = 83  # what this model makes of the owl, in LiteRT too
    found = shell("python examples/classify_with_dask.py mobilenet.tflite photos")
    assert found == f"owl.jpg\t{ruffed_grouse}\nparrot.jpg\t{MACAW}\n"


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:|#)([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []
