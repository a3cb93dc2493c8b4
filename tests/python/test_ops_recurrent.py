"""Recurrent layers, against their equations in float64. Android's vectors cover SVDF and the integer LSTM."""

import numpy as np
import pytest

from support.operands import assert_near, random_tensor, real
from tegula import Error, Quantization, ops

BATCH, STEPS, INPUTS, UNITS = 3, 5, 7, 18


def logistic(x):
    return 1 / (1 + np.exp(-x))


def rnn_step(fed, weights, bias, state):
    return (np.tanh(fed + weights @ state + bias),)


def gru_step(fed, weights, bias, state, reset_after):
    update, reset, _ = np.split(logistic(fed + weights @ state + bias), 3)
    weights, bias, fed = weights[-UNITS:], bias[-UNITS:], fed[-UNITS:]
    recalled = reset * (weights @ state + bias) if reset_after else weights @ (reset * state) + bias
    return ((1 - update) * np.tanh(fed + recalled) + update * state,)


def lstm_step(fed, weights, bias, state, cell, gates):
    sums = dict(zip(gates.removesuffix("_coupled"), (fed + weights @ state + bias).reshape(-1, UNITS), strict=True))
    written = logistic(sums["i"]) if "i" in sums else 1 - logistic(sums["f"])
    kept = 1 - written if gates == "iofc_coupled" else logistic(sums["f"])
    cell = kept * cell + written * np.tanh(sums["c"])
    return logistic(sums["o"]) * np.tanh(cell), cell


# Each layer's name, gates, states, step and parameters.
LAYERS = [
    ("rnn", 1, 1, rnn_step, {}),
    *(("gru", 3, 1, gru_step, {"reset_after": after}) for after in (False, True)),
    *(
        ("lstm", min(len(gates), 4), 2, lstm_step, {"gates": gates})
        for gates in ("ifco", "fco", "iofc", "iofc_coupled")
    ),
]


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: "-".join([layer[0], *map(str, layer[4].values())]))
@pytest.mark.parametrize("direction", ["forward", "backward", "bidirectional"])
@pytest.mark.parametrize("varied", [False, True], ids=["plain", "time-major with lengths and run-time weights"])
def test_sequences(layer, direction, varied):
    name, gates, state_count, step, parameters = layer
    rng, backward = np.random.default_rng(0), {"forward": [0], "backward": [1], "bidirectional": [0, 1]}[direction]
    count, rows = len(backward), gates * UNITS

    def noise(*shape, constant=False):
        return random_tensor(rng, shape, np.float32, -0.5, 0.5, constant=constant)

    x, states = noise(BATCH, STEPS, INPUTS), [noise(count, BATCH, UNITS) for _ in range(state_count)]
    weights, recurrent, bias = (
        noise(count, *shape, constant=not varied) for shape in [(rows, INPUTS), (rows, UNITS), (2 * rows,)]
    )
    lengths = np.int32([2, STEPS, 0] if varied else [STEPS] * BATCH)

    output, final = np.zeros((BATCH, STEPS, count, UNITS)), np.stack([real(state) for state in states])
    for way, item in np.ndindex(count, BATCH):
        own_bias, recurrent_bias = np.split(real(bias)[way], 2)
        for time in range(lengths[item])[:: -1 if backward[way] else 1]:
            fed = real(weights)[way] @ real(x)[item, time] + own_bias
            final[:, way, item] = step(fed, real(recurrent)[way], recurrent_bias, *final[:, way, item], **parameters)
            output[item, time, way] = final[0, way, item]

    order = (1, 0, 2) if varied else (0, 1, 2)
    inputs = [x.array.transpose(order), weights, recurrent, bias, states[0], lengths if varied else None, *states[1:]]
    results = ops.OPERATORS[name](
        *inputs, direction=direction, time_major=varied, outputs=1 + state_count, **parameters
    )
    for result, expected in zip(results, [output.reshape(BATCH, STEPS, -1).transpose(order), *final], strict=True):
        assert_near(result, expected)


@pytest.mark.parametrize(
    ("function", "reference"),
    [
        ("identity", lambda x: x),
        ("relu1", lambda x: np.clip(x, -1, 1)),
        ("relu6", lambda x: np.clip(x, 0, 6)),
        ("affine", lambda x: 0.3 * x + 0.6),
        ("leaky_relu", lambda x: np.where(x < 0, 0.3 * x, x)),
        ("thresholded_relu", lambda x: np.where(x > 0.3, x, 0)),
        ("scaled_tanh", lambda x: 0.3 * np.tanh(0.6 * x)),
        ("hard_sigmoid", lambda x: np.clip(0.3 * x + 0.6, 0, 1)),
        ("elu", lambda x: np.where(x < 0, 0.3 * np.expm1(x), x)),
        ("softsign", lambda x: x / (1 + np.abs(x))),
        ("softplus", lambda x: np.logaddexp(x, 0)),
    ],
)
def test_one_clipped_step_of_each_function(function, reference):
    x, one = np.linspace(-9, 9, 37, dtype=np.float32)[:, None], np.ones((1, 1), np.float32)
    result = ops.rnn(x, one, one, activation=function, activation_alpha=0.3, activation_beta=0.6, gate_clip=7)
    assert_near(result, reference(np.clip(x.astype(np.float64), -7, 7)))


def test_8_bit_weights_serve_a_float_input():
    rng = np.random.default_rng(0)
    x = random_tensor(rng, (BATCH, STEPS, INPUTS), np.float32)
    scales = Quantization(rng.uniform(1e-3, 3e-3, 3 * UNITS), axis=0)
    matrices = [ops.constant(rng.integers(-127, 128, (3 * UNITS, n), np.int8), scales) for n in (INPUTS, UNITS)]
    assert_near(ops.gru(x, *matrices), real(ops.gru(x, *(matrix.real() for matrix in matrices))))


def test_rules():
    x, weights, recurrent = (np.zeros(shape, np.float32) for shape in [(2, 5, 3), (16, 3), (16, 4)])
    with pytest.raises(Error, match="not 15 rows of 5 for each of 1 directions"):
        ops.gru(x, weights, recurrent)
    with pytest.raises(Error, match=r"has shape \[3, 4\], not \[2, 4\]"):
        ops.lstm(x, weights, recurrent, None, np.zeros((3, 4), np.float32))
    with pytest.raises(Error, match="do not suit a batch of 2"):
        ops.lstm(x, weights, recurrent, None, None, [5])
    with pytest.raises(Error, match="16 filters are not a multiple of rank 3"):
        ops.svdf(x[0], weights, recurrent, None, np.zeros((5, 64), np.float32), rank=3)
