"""Runs a folder of Android's neural-network operator vectors through `tegula.ops`.

    python tests/conformance/nnapi.py DIR [OPERATOR...] [--device opencl] [--every 10]

The folder has one OPERATOR.jsonl.gz for each operator, with a case on each line. DENSIFY is left out: Tegula expands
sparse weights when it loads a model, and has no operator for that.
"""

from __future__ import annotations

import argparse
import gzip
import itertools
import json
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from nnapi_operators import OPERATORS, Case
from tegula import Error, Quantization
from tegula.ops import Tensor

LEFT_OUT = {"DENSIFY"}
DTYPES = {
    "F32": np.float32,
    "F16": np.float16,
    "S32": np.int32,
    "BOOL": np.bool_,
    "QASYMM8": np.uint8,
    "QASYMM8_SIGNED": np.int8,
    "QSYMM8": np.int8,
    "QSYMM8_PER_CHANNEL": np.int8,
    "QSYMM16": np.int16,
    "QASYMM16": np.uint16,
}
# These may list an image's boxes in any order.
UNORDERED = {"BOX_WITH_NMS_LIMIT", "GENERATE_PROPOSALS"}


def tensor_of(record: dict[str, Any] | None) -> Tensor | None:
    """A tensor of the vectors' format. The scale of an S32 bias follows from the other inputs, and is dropped."""
    if record is None:
        return None
    kind = record["type"]
    values = np.array(record["data"], np.float32 if kind.startswith("F") else np.int64)
    quantization = None
    if kind.startswith("Q"):
        quantization = Quantization(record["scale"], record.get("zero_point", 0), record.get("axis"))
    array = values.astype(DTYPES[kind]).reshape(record["shape"])
    return Tensor(array, quantization, constant=record.get("constant", False))


def tolerance_of(expected: np.ndarray[Any, Any]) -> Any:
    magnitude = np.abs(np.nan_to_num(expected.astype(np.float64), posinf=0, neginf=0))
    if expected.dtype == np.float32:
        return 1e-5 + 5 * 2**-23 * magnitude
    if expected.dtype == np.float16:
        return 5 * 2**-10 * (1 + magnitude)
    return 0 if expected.dtype == np.bool_ else 1


def difference(result: Tensor, expected: Tensor) -> str | None:
    """Why a result is wrong, if it is."""
    if (result.dtype, result.shape, result.quantization) != (expected.dtype, expected.shape, expected.quantization):
        return f"is {result.info}, not {expected.info}"
    got, wanted = result.array.astype(np.float64), expected.array.astype(np.float64)
    with np.errstate(invalid="ignore"):
        right = (np.abs(got - wanted) <= tolerance_of(expected.array)) | (got == wanted)
    wrong = np.flatnonzero(~(right | (np.isnan(got) & np.isnan(wanted))))
    if wrong.size == 0:
        return None
    first = wrong[0]
    return (
        f"has {wrong.size} of {got.size} wrong: element {first} is {got.flat[first]:.9g}, not {wanted.flat[first]:.9g}"
    )


def matched_to(results: dict[str, Tensor], expected: dict[str, Tensor]) -> dict[str, Tensor]:
    """Puts boxes in the expected order, where each expected one has a partner within the tolerance."""

    def same(row: int, wanted: int) -> bool:
        exact = all(results[role].array[row] == expected[role].array[wanted] for role in labels)
        return exact and not any(
            difference(Tensor(results[role].array[row]), Tensor(expected[role].array[wanted])) for role in expected
        )

    labels = {"batch_index", "classes"} & expected.keys()
    left, order = list(range(results["scores"].shape[0])), []
    for wanted in range(expected["scores"].shape[0]):
        partner = next((row for row in left if same(row, wanted)), None)
        if partner is None:
            return results
        left.remove(partner)
        order.append(partner)
    return {role: Tensor(result.array[order + left], result.quantization) for role, result in results.items()}


def failure_of(record: dict[str, Any], device: str) -> str | None:
    """Runs one case, and says what is wrong with it."""
    if record["op"] not in OPERATORS:
        return "there is no such operator"
    outputs = {output["role"]: tensor_of(output) for output in record["outputs"]}
    inputs = {role: tensor_of(value) for role, value in record["inputs"].items()}
    expected = {role: tensor for role, tensor in outputs.items() if tensor}
    try:
        results = OPERATORS[record["op"]](Case(inputs, record["attributes"], expected, device))
    except Error as error:
        return str(error)
    if not isinstance(results, dict):
        results = dict(zip(expected, results if isinstance(results, list) else [results], strict=True))
    if record["op"] in UNORDERED:
        results = matched_to(results, expected)
    for role in (output["role"] for output in record["outputs"] if not output.get("ignored")):
        if problem := difference(results[role], expected[role]):
            return f"{role} {problem}"
    return None


def read_cases(path: Path, every: int = 1) -> Iterator[dict[str, Any]]:
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        yield from map(json.loads, itertools.islice(filter(str.strip, lines), 0, None, every))


def main() -> int:
    parser = argparse.ArgumentParser(description="Runs Android's neural-network operator vectors.")
    parser.add_argument("folder", type=Path)
    parser.add_argument("operators", nargs="*", help="only these, such as CONV_2D")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="only every Nth case of each operator")
    arguments = parser.parse_args()

    files = {path.name.removesuffix(".jsonl.gz"): path for path in sorted(arguments.folder.glob("*.jsonl.gz"))}
    names = arguments.operators or [name for name in files if name not in LEFT_OUT]
    if not names or not files.keys() >= set(names):
        parser.error(f"{arguments.folder} has no vectors for {', '.join(set(names) - files.keys()) or 'any operator'}")
    if arguments.every < 1:
        parser.error(f"--every {arguments.every} is less than 1")

    passed = failed = 0
    for name in names:
        for record in read_cases(files[name], arguments.every):
            if failure := failure_of(record, arguments.device):
                print(f"{name} {record['name']}: {failure}", flush=True)
            passed, failed = passed + (not failure), failed + bool(failure)
    print(f"{passed} passed, {failed} failed")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
