"""docs/operators.md agrees with the library, its headers and its readers."""

import re

from places import ROOT
from tegula import ops

ROWS = [
    [cell.strip() for cell in line.strip("|").split("|")]
    for line in (ROOT / "docs/operators.md").read_text().splitlines()
    if line.startswith(("| `", "| several"))
]


def found(pattern, files):
    return {match for path in ROOT.glob(files) for match in re.findall(pattern, path.read_text(), re.MULTILINE)}


def listed(column):
    """Each name in a column, with its operator."""
    return {(name, row[0].strip("`")) for row in ROWS for name in row[column].split(", ") if name}


def tflite_names():
    builtin = found(r'\] = \{"(\w+)"', "src/formats/tflite/operators.c") - {"CUSTOM"}
    return builtin | found(r'strcmp\(name, "(\w+)"\)', "src/formats/tflite/custom.c")


def onnx_names():
    return found(r'\{"(?:com\.microsoft\.)?([A-Z]\w+)",\s+\w+,\s+\.', "src/formats/onnx/*.c")


def test_every_operator_is_listed_with_its_types():
    in_c = found(r"^static inline tg_op tg_(\w+)\(", "include/tegula/ops/*.h")
    types = {name: ops.OPERATORS[name].types if name in ops.OPERATORS else "any" for name in in_c | set(ops.OPERATORS)}
    assert {row[0].strip("`"): row[1] for row in ROWS if row[0] != "several"} == types


def test_the_tflite_names_are_the_readers():
    assert {name for name, _ in listed(3)} == tflite_names()
    direct = found(r'\{"(\w+)", tg_tflite_(?:plain|move|binary|reduce), TG_OP_(\w+)', "src/formats/tflite/operators.c")
    assert {(name, kind.lower()) for name, kind in direct} <= listed(3)


def test_the_onnx_names_are_the_readers():
    assert {name for name, _ in listed(4)} == onnx_names()
    direct = found(r'\{"(\w+)", (?:tg_onnx_plain|reduce),[^}]* TG_OP_(\w+)', "src/formats/onnx/*.c")
    assert {(name, kind.lower()) for name, kind in direct} <= listed(4)
