"""Whole integer models give the same bytes however they are run."""

import platform

import numpy as np
import pytest

import tegula
from places import shared_files

INSTRUCTION_SETS = {"x86_64": ["avx2", "avxvnni", "avx512", "amx"], "aarch64": ["neon", "dotprod", "i8mm"]}
PATTERNS = ["*_quant.tflite", "*_uint8.tflite", "*_ptq.tflite", "mlperf_[akrv]*_int8.tflite"]


@pytest.mark.parametrize("name", shared_files(*(f"models/{pattern}" for pattern in PATTERNS)))
def test_on_every_instruction_set_and_thread_count(shared, name):
    plain = tegula.Model(shared / name, 1, optimize=False, isa="portable")
    (port,) = plain.inputs
    levels = np.random.default_rng(0).integers(0, 256, [max(size, 1) for size in port.shape])
    x = (levels + np.iinfo(port.dtype).min).astype(port.dtype)
    expected = [output.tobytes() for output in plain.run(x)]
    for isa in INSTRUCTION_SETS.get(platform.machine(), ["portable"]):
        for threads in (1, 2, 5):
            model = tegula.Model(shared / name, threads, isa=isa)
            assert [output.tobytes() for output in model.run(x)] == expected, f"{isa} on {threads} threads"
