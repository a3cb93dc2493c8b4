"""Checks that each folder includes only from the layers below it, and that users of the library see only its API."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = ["base", "tensor", "prim", "ops", "graph", "formats", "cpu", "opencl", "runtime"]
BACK_ENDS = {"cpu", "opencl"}
USERS = ["include", "cli", "python", "examples"]


def allowed_in(folder: str) -> set[str]:
    """The layers that a folder may include from. A back end knows only primitives."""
    if folder in USERS:
        return set()
    return {folder, *LAYERS[: LAYERS.index("ops" if folder in BACK_ENDS else folder)]}


def faults(root: Path) -> Iterator[str]:
    for folder in [*(root / "src").iterdir(), *(root / name for name in USERS)]:
        if folder.name not in LAYERS + USERS:
            yield f"{folder.relative_to(root)} is not a layer"
            continue
        forbidden = {"..", "src", *LAYERS} - allowed_in(folder.name)
        for path in sorted(folder.rglob("*.[ch]")):
            for header in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', path.read_text(), re.MULTILINE):
                if header.split("/")[0] in forbidden:
                    yield f"{path.relative_to(root)} may not include {header}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(ROOT)) or None)
