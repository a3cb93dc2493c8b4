"""Runs the ONNX project's node tests, which the `onnx` package generates.

    python tests/conformance/onnx_nodes.py [PATTERN] [--device opencl] [--refusals]

A case passes, is refused as unsupported, or fails: by a wrong answer or by any other error.
"""

from __future__ import annotations

import argparse
import re
import sys
import warnings
from collections import defaultdict
from typing import Any

import numpy as np
import onnx

import tegula


def collect() -> list[Any]:
    from onnx.backend.test.case import node

    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore")
        return list(node.collect_testcases(None))


def as_array(value: Any) -> Any:
    return onnx.numpy_helper.to_array(value) if isinstance(value, onnx.TensorProto) else np.asarray(value)


def compare(output: Any, expected: Any, case: Any) -> None:
    """By the rules of ONNX's own runner."""
    assert (output.dtype, output.shape) == (expected.dtype, expected.shape), (
        f"{output.dtype} {output.shape} in place of {expected.dtype} {expected.shape}"
    )
    if expected.dtype.kind in "biu":
        np.testing.assert_array_equal(output, expected)
        return
    rtol = max(case.rtol, 2**-6) if expected.dtype.name == "bfloat16" else case.rtol
    np.testing.assert_allclose(output.astype(np.float64), expected.astype(np.float64), rtol, case.atol)


def run(case: Any, device: str) -> tuple[str, str]:
    """The outcome, and its reason."""
    try:
        model = tegula.Model(case.model.SerializeToString(), threads=1, device=device)
        for inputs, expected in case.data_sets:
            for output, wanted in zip(model.run(*map(as_array, inputs)), expected, strict=True):
                compare(output, as_array(wanted), case)
    except tegula.Error as error:
        return "refused" if error.status == "unsupported" else "failed", str(error)
    except AssertionError as error:
        return "failed", str(error)
    return "passed", ""


def run_all(cases: list[Any], device: str) -> dict[str, dict[str, str]]:
    """For each outcome, its cases and their reasons."""
    outcomes: dict[str, dict[str, str]] = defaultdict(dict)
    for case in cases:
        outcome, reason = run(case, device)
        outcomes[outcome][case.name] = reason
    return outcomes


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for the names of the cases")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--refusals", action="store_true", help="also print why each case is refused")
    arguments = parser.parse_args()
    outcomes = run_all([case for case in collect() if re.search(arguments.pattern, case.name)], arguments.device)
    for outcome in ["refused", "failed"] if arguments.refusals else ["failed"]:
        for name, reason in outcomes[outcome].items():
            print(f"{name} {outcome}: {reason}")
    print(", ".join(f"{len(outcomes[outcome])} {outcome}" for outcome in ("passed", "refused", "failed")))
    sys.exit(bool(outcomes["failed"]))


if __name__ == "__main__":
    main()
