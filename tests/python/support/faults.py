"""The small models that each hold one kind of fault, with their answers."""

import numpy as np

from support import load
from support.litert import distance


def check_fault(path, **options):
    model = load(path, **options)
    with np.load(path.with_suffix(".npz")) as file:
        case = dict(file)
    inputs = [case[f"input_{i}"].copy() for i in range(len(model.inputs))]
    for _ in range(3):
        for i, output in enumerate(model.run(*inputs)):
            expected = case[f"output_{i}"]
            assert (output.dtype, output.shape) == (expected.dtype, expected.shape)
            assert distance(output, expected) <= case["tolerance"]
    for i, given in enumerate(inputs):
        np.testing.assert_array_equal(given, case[f"input_{i}"])
