"""Times whole models in Tegula beside LiteRT, ONNX Runtime and OpenVINO.

A result is the ratio to the best peer on the same file, from alternating rounds in one process. Each runtime has the
same inputs and threads, the time includes input and output, and a peer's time counts only if its answer is right.
"""

from __future__ import annotations

import argparse
import contextlib
import dataclasses
import functools
import json
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np

import report
import runtimes
import tegula
import timing
from runtimes import Call, Job
from suite import SHARED, SUITES, Array, Case, inputs_for

# Only a wrong answer is meant to fail these. Right ones drift far apart over a whole quantized model.
FLOAT_LIMIT, FAST_MATH_LIMIT, QUANTIZED_LIMIT = 0.002, 0.1, 0.35


def error_of(found: list[Array], expected: list[Array], ports: list[tegula.Port]) -> float:
    """The median over the outputs of the distance from the right answer, relative to that answer's length."""
    if [array.shape for array in found] != [array.shape for array in expected]:
        return float("inf")
    errors = []
    for a, b, port in zip(found, expected, ports, strict=True):
        x, y = (port.quantization.dequantize(v) if port.quantization else v.astype(np.float64) for v in (a, b))
        errors.append(float(np.linalg.norm(x - y) / (np.linalg.norm(y) + 1e-3 * y.size**0.5)))
    return float(np.nan_to_num(np.median(errors), nan=np.inf))


def is_integer(step: tegula.Step) -> bool:
    return "q8" in step.kernel


def floor_seconds(job: Job, model: tegula.Model, outputs: list[Array], ceilings: dict[str, float]) -> float:
    """The longer of the arithmetic at the peak rate, and one pass over the file, the inputs and the outputs."""
    arithmetic = sum(step.multiply_adds / ceilings["int8" if is_integer(step) else "float32"] for step in model.steps)
    memory = (job.path.stat().st_size + sum(array.nbytes for array in job.inputs + outputs)) / ceilings["copy"]
    return max(arithmetic, memory) / job.threads


def open_checked(job: Job, model: tegula.Model, peers: list[str], row: dict[str, Any]) -> dict[str, Call]:
    """The runtimes that take the file and get it right. Tegula is always timed; the row notes any that fail."""
    quantized = any(map(is_integer, model.steps))
    limit = QUANTIZED_LIMIT if quantized else FAST_MATH_LIMIT if job.fast_math else FLOAT_LIMIT
    calls: dict[str, Call] = {}
    expected = None
    for name in [runtimes.own_runtime(job.path), "Tegula", *({"OpenVINO"} & set(peers))]:
        try:
            call = runtimes.OPENERS[name](job)
            outputs = [np.array(output) for output in call()]
        except Exception:  # each peer has exceptions of its own
            if name == "Tegula":
                raise
            row["notes"].append(f"{name} refuses it")
            continue
        expected = expected or outputs
        row["errors"][name] = error = error_of(outputs, expected, model.outputs)
        if error > limit:
            row["notes"].append(f"{name}'s answer is off by {error:.2g}")
        if name == "Tegula" or (error <= limit and name in peers):
            calls[name] = call
    return calls


def first_answer(name: str, job: Job) -> object:
    call = runtimes.OPENERS[name](job)
    return call, call()


def measure(case: Case, options: argparse.Namespace, machine: dict[str, Any], row: dict[str, Any]) -> None:
    path = options.folder / case.file
    model = tegula.Model(path, 1, isa=options.isa)
    inputs = inputs_for(model, case, options.batch)
    if inputs is None:
        row["notes"].append("its batch size is fixed")
        return
    job = Job(path, inputs, options.threads, options.isa, options.fast_math)
    outputs = model.run(*inputs)
    calls: dict[str, Any] = open_checked(job, model, options.peers, row)
    peers = [name for name in calls if name != "Tegula"]
    if options.first_answer:
        calls = {name: functools.partial(first_answer, name, job) for name in calls}
    else:
        row["floor_ms"] = 1000 * floor_seconds(job, model, outputs, machine["ceilings"])
    if options.busy:
        calls["Tegula, one thread"] = runtimes.open_tegula(dataclasses.replace(job, threads=1))
    with timing.busy_neighbour() if options.busy else contextlib.nullcontext():
        times = timing.alternate(calls, options.rounds, options.seconds)

    row["arena_bytes"] = model.arena_size
    row["rounds_ms"] = {name: [1000 * seconds for seconds in rounds] for name, rounds in times.items()}
    row["ms"] = {name: statistics.median(rounds) for name, rounds in row["rounds_ms"].items()}
    row["ratios"] = {name: timing.ratio(times[name], times["Tegula"]) for name in peers}
    row["ratio"] = min(row["ratios"].values(), default=None)


def describe_machine(isa: str | None) -> dict[str, Any]:
    """The CPU, and its ceilings as the program beside the built package measures them."""
    program = Path(tegula.__file__).parents[2] / "bench" / "bench_ceilings"
    measured = json.loads(subprocess.check_output([program, *([isa] if isa else [])]))
    fields = json.loads(subprocess.check_output(["lscpu", "--json"], env={"LC_ALL": "C", "PATH": "/usr/bin:/bin"}))
    cpu = next((field["data"] for field in fields["lscpu"] if field["field"] == "Model name:"), "unknown CPU")
    return {"cpu": cpu, "isa": measured.pop("isa"), "ceilings": measured, "versions": runtimes.versions()}


def choose_cases(options: argparse.Namespace) -> list[tuple[str, Case]]:
    files = [word for word in options.models if Path(word).is_file()]
    parts = [word for word in options.models if word not in files] or ([] if files else [""])
    cases = [(suite, case) for suite in options.suite for case in SUITES[suite] if any(p in case.file for p in parts)]
    return cases + [("other", Case(str(Path(file).resolve()), options.size)) for file in files]


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    add = parser.add_argument
    add("models", nargs="*", help="parts of the names of the suite's models, or model files (default: the whole suite)")
    add("--suite", nargs="+", choices=SUITES, default=["quantized", "float"])
    add("--folder", type=Path, default=SHARED / "models", help="where the suite's files are")
    add("--threads", type=int, default=1)
    add("--batch", type=int, default=1)
    add("--size", type=int, help="for the open axes of a model file, other than its batch")
    add("--rounds", type=int, default=5)
    add("--seconds", type=float, default=0.2, help="for each runtime in each round")
    add("--peers", nargs="*", choices=runtimes.PACKAGES, help="default: all, or with --isa the one that can be capped")
    add("--isa", choices=runtimes.OPENVINO_CAPS, help="cap the instruction set of Tegula and OpenVINO")
    add("--fast-math", action="store_true", help="let Tegula and OpenVINO use bfloat16")
    add("--first-answer", action="store_true", help="time from loading the file to the first answer")
    add("--busy", action="store_true", help="keep one CPU busy with another process")
    add("--json", type=Path, help="write all the measurements here")
    add("--chart", type=Path, help="draw the ratios to this .svg or .png file")
    options = parser.parse_args()
    if options.peers is None:
        options.peers = ["OpenVINO"] if options.isa else list(runtimes.PACKAGES)
    if not choose_cases(options):
        parser.error(f"no file, and no model of the chosen suites, matches {' '.join(options.models)}")
    return options


def main() -> int:
    options = parse_options()
    machine = describe_machine(options.isa)
    missing = [name for name in options.peers if name not in machine["versions"]]
    if missing:
        sys.exit(f"{' and '.join(missing)} must be installed, or left out of --peers: see bench/requirements.txt")
    settings = ("threads", "batch", "rounds", "peers", "fast_math", "first_answer", "busy")
    results: dict[str, Any] = machine | {name: getattr(options, name) for name in settings} | {"models": []}
    print(report.heading(results), flush=True)
    failed = False
    for suite, case in choose_cases(options):
        row: dict[str, Any] = {"name": case.name, "suite": suite, "notes": [], "errors": {}}
        try:
            measure(case, options, machine, row)
        except ValueError as error:
            row["notes"].append(f"Tegula fails: {error}")
        failed |= any(note.startswith("Tegula") for note in row["notes"])
        results["models"].append(row)
        print(report.table_row(results, row), flush=True)
    results["geometric_means"] = report.geometric_means(results["models"])
    print(report.footing(results))
    if options.json:
        options.json.write_text(json.dumps(results, indent=1) + "\n")
    if options.chart:
        report.draw_chart(results, options.chart)
    return int(failed)


if __name__ == "__main__":
    sys.exit(main())
