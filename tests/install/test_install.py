"""The ways of taking Tegula into another project, tried from outside the checkout. `make test-install` runs these."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("TEGULA_BUILD", ROOT / "build/release"))
DEMO = ROOT / "cli/demo"

# These tests are about packaging, so their own builds skip the optimizer and the tuned kernels.
QUICK_TYPE, QUICK_TARGETS = "Unoptimized", "TEGULA_CPU_TARGETS=portable"


@pytest.fixture
def run(tmp_path):
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    environment["CFLAGS"] = "-DTG_COMPACT_KERNELS"

    def run(*command, status=0):
        process = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False)
        assert process.returncode == status, process.stdout + process.stderr
        return process.stdout + process.stderr

    return run


def test_a_wheel_built_from_git_works_in_a_fresh_environment(run, tmp_path):
    run(sys.executable, "-m", "venv", "venv")
    source = f"git+file://{ROOT}" if (ROOT / ".git").exists() else ROOT
    settings = [f"--config-settings=cmake.{s}" for s in (f"build-type={QUICK_TYPE}", f"define.{QUICK_TARGETS}")]
    run("venv/bin/pip", "wheel", "--no-deps", *settings, source)
    (wheel,) = tmp_path.glob("tegula-*-cp310-abi3-*.whl")
    run("venv/bin/pip", "install", wheel, "pillow")
    (tmp_path / "classify.py").write_text(f"""
import numpy as np, tegula, tegula.litert, tegula.onnxruntime
from PIL import Image
trousers = np.asarray(Image.open("{DEMO}/images.png"))[None, 28:56, :, None]
print(tegula.Model("{DEMO}/classifier.tflite").run((trousers ^ 128).view(np.int8))[0].argmax())
""")
    assert run("venv/bin/python", "classify.py") == "1\n"
    (package,) = tmp_path.glob("venv/lib/*/site-packages/tegula")
    assert {"py.typed", "_native.pyi"} <= {path.name for path in package.iterdir()}
    assert run("nm", "-Dj", "--defined-only", package / "_native.abi3.so").split() == ["PyInit__native"]


def test_add_subdirectory_with_every_part_left_out(run, tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(f"""
cmake_minimum_required(VERSION 3.21)
project(parent C)
add_subdirectory("{ROOT}" tegula)
add_executable(classify "{ROOT}/examples/classify.c")
target_link_libraries(classify PRIVATE tegula::static)
""")
    parts = [f"-DTEGULA_{part}=OFF" for part in ("TFLITE", "ONNX", "OPENCL")]
    quick = [f"-DCMAKE_BUILD_TYPE={QUICK_TYPE}", f"-D{QUICK_TARGETS}"]
    run("cmake", "-GNinja", "-Bbuild", "-DTEGULA_WERROR=ON", *quick, *parts)
    run("cmake", "--build", "build")
    assert "leaves out TFLite" in run("build/classify", DEMO / "classifier.tflite", status=1)


def test_the_debian_package_holds_a_working_tool(run, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("tegula_*.deb")
    assert "libjpeg" in run("dpkg-deb", "--field", package, "Depends")
    run("dpkg-deb", "--extract", package, "root")
    assert "of 10 right" in run("root/usr/bin/tegula", "demo")
    names = {path.name for path in tmp_path.glob("root/usr/**/*")}
    assert {"tegula.h", "libtegula.so", "libtegula.a", "tegula.pc", "tegula-config.cmake"} <= names


@pytest.mark.parametrize("library", [["-D", "libtegula.so"], ["-g", "libtegula.a"]], ids=["shared", "static"])
def test_only_our_own_names_are_exported(run, library):
    names = run("nm", "-j", "--quiet", "--defined-only", library[0], BUILD / library[1]).split()
    assert "tg_version" in names
    assert [name for name in names if not name.startswith("tg_")] == []


def test_the_library_is_small_and_links_only_libc(run, tmp_path):
    run("strip", "-o", "stripped.so", BUILD / "libtegula.so")
    assert (tmp_path / "stripped.so").stat().st_size <= 2_000_000
    needed = [line.split()[1] for line in run("objdump", "-p", "stripped.so").splitlines() if "NEEDED" in line]
    assert [name for name in needed if not name.startswith(("libc.", "libm.", "libdl.", "libpthread.", "ld-"))] == []


@pytest.mark.parametrize("compiler", [["cc", "-std=c11", "-xc"], ["c++", "-std=c++11", "-xc++"]], ids=["C", "C++"])
def test_each_header_compiles_alone(run, tmp_path, compiler):
    for header in (ROOT / "include").rglob("*.h"):
        (tmp_path / "user").write_text(f"#include <{header.relative_to(ROOT / 'include')}>\n")
        run(*compiler, "-Wall", "-Wextra", "-pedantic", "-Werror", "-fsyntax-only", f"-I{ROOT}/include", "user")


def test_cpp_links_with_the_library(run, tmp_path):
    (tmp_path / "user.cpp").write_text("#include <tegula/tegula.h>\nint main() { return !*tg_version(); }\n")
    run("c++", f"-I{ROOT}/include", "user.cpp", f"-L{BUILD}", f"-Wl,-rpath,{BUILD}", "-ltegula")
    run("./a.out")
