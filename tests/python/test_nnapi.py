"""Android's operator vectors, and the script that runs them."""

import gzip
import json
import subprocess
import sys

import pytest

import nnapi
from places import ROOT, shared_files
from support import DEVICE

FILES = [name for name in shared_files("conformance/nnapi/*.jsonl.gz") if "DENSIFY" not in name]


def failures(records):
    return {record["name"]: failure for record in records if (failure := nnapi.failure_of(record, DEVICE))}


def with_constants_swapped(record):
    """Weights and shapes then arrive at run time, and the data is there to be folded."""
    inputs = {
        role: tensor and tensor | {"constant": not tensor["constant"]} for role, tensor in record["inputs"].items()
    }
    return record | {"inputs": inputs}


@pytest.mark.parametrize("name", FILES, ids=lambda name: name.split("/")[-1].removesuffix(".jsonl.gz"))
def test_vectors(shared, name):
    records = list(nnapi.read_cases(shared / name))
    assert records
    assert failures(records) == {}
    assert failures(map(with_constants_swapped, records[::3])) == {}


def test_the_script_reports_a_wrong_result(tmp_path):
    def case(name, result):
        tensor = {"type": "F32", "shape": [2], "data": [-2, "-inf"]}
        output = tensor | {"role": "output", "data": [result, "inf"]}
        return json.dumps(
            {"name": name, "op": "ABS", "attributes": {}, "inputs": {"input": tensor}, "outputs": [output]}
        )

    (tmp_path / "ABS.jsonl.gz").write_bytes(gzip.compress(f"{case('right', 2)}\n{case('wrong', 2.0001)}\n".encode()))
    command = [sys.executable, ROOT / "tests/conformance/nnapi.py", tmp_path]
    process = subprocess.run(command, capture_output=True, text=True, check=False)
    assert process.returncode == 1
    assert process.stdout.startswith("ABS wrong: output has 1 of 2 wrong: element 0 is 2, not 2.000")
    assert process.stdout.endswith("\n1 passed, 1 failed\n")
