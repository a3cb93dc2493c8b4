"""Recurrent layers as Keras writes them: a WHILE that reads a sequence by index and sets the rows of a list."""

import numpy as np
import pytest

import tegula
from support.litert import run_litert
from support.tflite_writer import Graph

f32, s32 = np.float32, np.int32
WIDTH, UNITS = 5, 3
RANDOM = np.random.default_rng(0)
FORWARD, BACK = RANDOM.normal(size=(UNITS, WIDTH)).astype(f32), RANDOM.normal(size=(UNITS, UNITS)).astype(f32) / 4


def recurrent_model(rows, turns=None, peeks=False):
    """Without `turns`, a second input gives them. A body that `peeks` also reads the list that it writes."""
    graph = Graph()
    test, body = graph.subgraph(), graph.subgraph()
    ports = [(s32, ()), (s32, ()), (f32, (rows, 2, UNITS)), (f32, (2, UNITS)), (f32, (rows, 2, WIDTH))]
    i, limit, *_ = (test.input(*port) for port in ports)
    test.output(test.add("LESS", [i, limit], test.tensor(np.bool_)))

    i, limit, outputs, state, sequence = (body.input(*port) for port in ports)
    product = body.add("FULLY_CONNECTED", [body.add("GATHER", [sequence, i]), FORWARD, np.ones(UNITS, f32)])
    state = body.add("TANH", [body.add("ADD", [product, body.add("FULLY_CONNECTED", [state, BACK, None])])])
    if peeks:
        state = body.add("ADD", [state, body.add("GATHER", [outputs, s32(0)])])
    following = body.add("ADD", [i, s32(1)])
    size = body.add("CONCATENATION", [body.add("RESHAPE", [i, [1]]), [-1, -1]])
    begin = body.add("CONCATENATION", [body.add("RESHAPE", [following, [1]]), [0, 0]])
    head, tail = body.add("SLICE", [outputs, [0, 0, 0], size]), body.add("SLICE", [outputs, begin, [-1, -1, -1]])
    outputs = body.add("CONCATENATION", [head, body.add("EXPAND_DIMS", [state, s32(0)]), tail])
    body.output(following, limit, outputs, state, sequence)

    sequence = graph.input(*ports[4])
    limit = graph.input(s32, ()) if turns is None else s32(turns)
    inputs = [s32(0), limit, np.full(ports[2][1], 7, f32), np.zeros(ports[3][1], f32), sequence]
    results = graph.add("WHILE", inputs, [graph.tensor(*p) for p in ports], condSubgraphIndex=1, bodySubgraphIndex=2)
    return graph.finish(results[2], results[3])


def check(model, content, inputs):
    for ours, theirs in zip(model.run(*inputs), run_litert(content, inputs), strict=True):
        np.testing.assert_allclose(ours, theirs, atol=1e-5)


def sequence_of(rows):
    return np.random.default_rng(rows).normal(size=(rows, 2, WIDTH)).astype(f32)


@pytest.mark.parametrize("optimize", [True, False])
@pytest.mark.parametrize("peeks", [False, True])
@pytest.mark.parametrize("turns", [0, 1, 6, 9])
def test_a_loop_agrees_with_litert_whether_its_turns_are_known_or_given(turns, peeks, optimize):
    for known in (turns, None):
        content = recurrent_model(9, known, peeks)
        inputs = [sequence_of(9)] + ([np.array(turns, s32)] if known is None else [])
        check(tegula.Model(content, optimize=optimize), content, inputs)


def test_a_loop_too_long_to_unroll_has_a_few_steps():
    content = recurrent_model(3000, 3000)
    model = tegula.Model(content)
    check(model, content, [sequence_of(3000)])
    assert len(model.steps) < 30


def test_a_turn_past_the_end_of_the_sequence_is_an_error():
    with pytest.raises(tegula.Error, match="index 9"):
        tegula.Model(recurrent_model(9)).run(sequence_of(9), np.array(10, s32))
