"""Times single operators of every family beside LiteRT, on one thread.

`call` is LiteRT's time over Tegula's for what a user calls, input and output included. Since LiteRT copies both, which
can take longer than the operator, `invoke` sets its bare invoke() against that same whole call of Tegula's. `memcpy`
is the rate of an operator that only rearranges 1 MB or more, as a share of memcpy's on as many bytes.
"""

from __future__ import annotations

import argparse
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

import runtimes
import tegula
import timing
from operator_cases import CASES, Case, Draft
from suite import Array

LEAST_COPY_SHARE = 0.5
COLUMNS = "{:<14}{:<36}{:<9}{:<7}{:>11}{:>11}{:>8}{:>8}{:>8}  {}"


def write_model(draft: Draft) -> bytes:
    """With the outputs' shapes filled in, without which LiteRT may not take its fast path."""
    outputs = tegula.Model(draft.graph.finish(), 1).run(*draft.inputs)
    for index, output in zip(draft.graph.graph.outputs, outputs, strict=True):
        draft.graph.tensors[index].shape = list(output.shape)
    return bytes(draft.graph.finish())


def agree(ours: Array, theirs: Array) -> bool:
    """Loosely: only a wrong answer is meant to fail."""
    if ours.shape != theirs.shape:
        return False
    allowed = {"int8": 2, "float32": 1e-3, "complex64": 1e-3}.get(ours.dtype.name, 0)
    return bool(np.allclose(ours + 0.0, theirs + 0.0, rtol=1e-3 * (allowed < 1), atol=allowed))


def measure(case: Case, draft: Draft, options: argparse.Namespace) -> dict[str, Any]:
    case.build(draft)
    content = write_model(draft)
    model = tegula.Model(content, 1, isa=options.isa)
    interpreter = Interpreter(model_content=content, num_threads=1)
    calls: dict[str, Callable[[], Any]] = {
        "Tegula": lambda: model.run(*draft.inputs),
        "call": runtimes.litert_call(interpreter, draft.inputs),
        "invoke": interpreter.invoke,
    }
    outputs = calls["Tegula"]()
    right = all(agree(ours, theirs) for ours, theirs in zip(outputs, calls["call"](), strict=True))
    if case.rearranges and draft.large:
        calls["memcpy"] = np.ones(sum(output.nbytes for output in outputs), np.uint8).copy
    times = timing.alternate(calls, options.rounds, options.seconds, threaded=False)
    ratios = {name: timing.ratio(times[name], times["Tegula"]) for name in calls if name != "Tegula"}
    faults = {
        "differs": not right,
        "slower": ratios["call"] < 1,
        "far from memcpy": ratios.get("memcpy", 1) < LEAST_COPY_SHARE,
    }
    return {
        "us": {name: 1e6 * statistics.median(rounds) for name, rounds in times.items()},
        "ratios": ratios,
        "faults": [fault for fault, found in faults.items() if found],
    }


def table_row(row: dict[str, Any]) -> str:
    times = [f"{row['us'][name]:.1f}" if "us" in row else "" for name in ("Tegula", "call")]
    ratios = [f"{row['ratios'][name]:.2f}" if name in row["ratios"] else "" for name in ("call", "invoke", "memcpy")]
    labels = [row[key] for key in ("family", "name", "type", "size")]
    return COLUMNS.format(*labels, *times, *ratios, ", ".join(row["faults"])).rstrip()


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("words", nargs="*", help="parts of the names of families or operators (default: all)")
    add("--types", nargs="+", choices=["float32", "int8"], default=["float32", "int8"])
    add("--sizes", nargs="+", choices=["small", "large"], default=["small", "large"])
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=0.01, help="for each call in each round")
    add("--isa", help="cap Tegula's instruction set; LiteRT's cannot be capped")
    add("--json", type=Path, help="write all the measurements here")
    options = parser.parse_args()
    options.cases = [
        case for case in CASES if any(word in f"{case.family} {case.name}" for word in options.words or [""])
    ]
    if not options.cases:
        parser.error(f"no family or operator matches {' '.join(options.words)}")
    return options


def main() -> int:
    options = parse_options()
    print(
        COLUMNS.format("family", "operator", "type", "size", "Tegula µs", "LiteRT µs", "call", "invoke", "memcpy", "")
    )
    rows = []
    for case in options.cases:
        for type_name, size in ((t, s) for t in case.types if t in options.types for s in options.sizes):
            row: dict[str, Any] = {"family": case.family, "name": case.name, "type": type_name, "size": size}
            try:
                row |= measure(case, Draft(type_name == "int8", size == "large"), options)
            except tegula.Error as error:
                row |= {"ratios": {}, "faults": [f"Tegula fails: {error}"]}
            rows.append(row)
            print(table_row(row), flush=True)
    if options.json:
        options.json.write_text(json.dumps({"versions": runtimes.versions(), "operators": rows}, indent=1))
    missed = sum(bool(row["faults"]) for row in rows)
    print(f"{len(rows) - missed} of {len(rows)} meet their targets")
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main())
