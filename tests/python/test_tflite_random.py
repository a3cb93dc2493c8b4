"""Random small graphs beside LiteRT. TEGULA_TEST_GRAPHS sets how many."""

import os

import pytest

from support import load
from support.litert import assert_agrees, distance, float_tolerance
from support.random_graphs import RandomGraph


@pytest.mark.parametrize("seed", range(int(os.environ.get("TEGULA_TEST_GRAPHS", "150"))))
def test_random_graph(seed):
    net = RandomGraph(seed)
    content, inputs = net.grow(operators=8)
    if net.mode == "float":
        assert_agrees(content, inputs, "the whole graph")
    plain = load(content, optimize=False).run(*inputs)
    for output, expected in zip(load(content, threads=2).run(*inputs), plain, strict=True):
        assert output.shape == expected.shape
        assert distance(output, expected) <= (0 if net.quantized else float_tolerance(expected))
