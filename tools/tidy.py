"""Runs clang-tidy on a build's sources: tidy.py BUILD [PART OF A PATH...].

Kernels are compiled once for each instruction set, and clang-tidy would read them as often. Here each is read once,
and the targets take turns, so that every target's header is still seen.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

GCC_ONLY = re.compile(r" -mstringop-strategy=\S+")


def one_command_each(build: Path, parts: list[str]) -> list[dict[str, str]]:
    commands = defaultdict(list)
    for entry in json.loads((build / "compile_commands.json").read_text()):
        if not Path(entry["file"]).is_relative_to(build) and any(part in entry["file"] for part in parts or [""]):
            commands[entry["file"]].append(entry | {"command": GCC_ONLY.sub("", entry["command"])})
    return [entries[turn % len(entries)] for turn, entries in enumerate(commands.values())]


def is_clean(database: str, file: str) -> bool:
    process = subprocess.run(["clang-tidy", "--quiet", "-p", database, file], capture_output=True, text=True)
    if process.returncode:
        print(process.stdout or process.stderr, end="", flush=True)
    return not process.returncode


def main() -> int:
    entries = one_command_each(Path(sys.argv[1]).resolve(), sys.argv[2:])
    with tempfile.TemporaryDirectory() as database, ThreadPoolExecutor(len(os.sched_getaffinity(0))) as pool:
        Path(database, "compile_commands.json").write_text(json.dumps(entries))
        clean = list(pool.map(lambda entry: is_clean(database, entry["file"]), entries))
    print(f"clang-tidy: {sum(clean)} of {len(clean)} files are clean")
    return 0 if all(clean) else 1


if __name__ == "__main__":
    sys.exit(main())
