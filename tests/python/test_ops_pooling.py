"""Pooling and unpooling, against loops in float64."""

import numpy as np
import pytest

from support.operands import (
    FLOATS,
    LAYOUTS,
    QUANTIZED,
    assert_near,
    assert_same,
    channels_last,
    output_for,
    random_tensor,
    real,
    to_layout,
)
from support.windows import at, count_positions, inside, random_window, taps
from tegula import Error, Quantization, TensorInfo, ops

METHODS = {
    "max": lambda cells, _: cells.max(0, initial=-np.inf),
    "average": lambda cells, count: cells.sum(0) / count,
    "l2": lambda cells, count: np.sqrt((cells**2).sum(0) / count),
    "norm": lambda cells, _: (np.abs(cells) ** 3).sum(0) ** (1 / 3),
}


def pool(x, method, window, rounding, count_padding, **placement):
    sizes, padding = np.array(x.shape[1:-1]), placement["padding"]
    positions = count_positions(sizes, window, rounding=rounding, **placement)
    cells = {position: [] for position in np.ndindex(*positions)}
    for position, _, cell in taps(positions, window, **placement):
        if inside(cell, sizes):
            cells[position].append(x[at(cell)])
        elif count_padding and inside(cell + padding[::2], sizes + padding[::2] + padding[1::2]):
            cells[position].append(np.zeros((len(x), x.shape[-1])))
    result = np.zeros((len(x), *positions, x.shape[-1]))
    for position, values in cells.items():
        result[at(position)] = METHODS[method](np.reshape(values, (-1, len(x), x.shape[-1])), max(len(values), 1))
    return result


@pytest.mark.parametrize("dtype", FLOATS + QUANTIZED)
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_pool(dtype, method, count):
    rng = np.random.default_rng([count, len(method)])
    for rounding in ["floor", "ceil", "ceil_keep"]:
        sizes, window, parameters = random_window(rng, count)
        parameters |= {
            "window": window,
            "rounding": rounding,
            "count_padding": method != "max" and bool(rng.integers(2)),
        }
        x, layout = random_tensor(rng, (2, *sizes, rng.integers(1, 20)), dtype), rng.choice(LAYOUTS)
        expected = np.clip(pool(real(x), method, **parameters), -2, 3.5)
        result = ops.pool(
            to_layout(x, layout),
            method=method,
            power=3,
            activation=(-2, 3.5),
            outputs=output_for(expected, dtype),
            **parameters,
        )
        assert result.layout == layout
        assert_near(channels_last(result), expected)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint8, np.int16])
@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("sizes", [(9,), (40, 30), (3, 1, 5)])
def test_global_pool(dtype, method, layout, sizes):
    x = random_tensor(np.random.default_rng(1), (2, *sizes, 5), dtype)
    cells = np.moveaxis(real(x).reshape(2, -1, 5), 1, 0)
    expected = METHODS[method](cells, len(cells)).reshape(2, *[1] * len(sizes), 5)
    result = ops.pool(to_layout(x, layout), method=method, power=3, global_=True, outputs=output_for(expected, dtype))
    assert_near(channels_last(result), expected)


@pytest.mark.parametrize("method", ["average", "l2", "norm"])
@pytest.mark.parametrize(
    ("sizes", "window"), [((100_003,), (100_003,)), ((311, 313), (311, 313)), ((320, 320), (300, 300))]
)
def test_a_large_window_of_a_flat_image_does_not_drift(method, sizes, window):
    x = np.full((1, *sizes, 3), 0.7, np.float32)
    result = ops.pool(x, method=method, window=window, stride=20, activation=(0, 1000))
    assert_near(result, np.full(result.shape, 0.7 * np.sqrt(np.prod(window)) if method == "norm" else 0.7))


@pytest.mark.parametrize("method", ["average", "l2", "norm"])
@pytest.mark.parametrize("count_padding", [False, True])
def test_a_large_window_meets_padding(method, count_padding):
    x = random_tensor(np.random.default_rng(2), (2, 40, 50, 3), np.float32, 0, 4)
    parameters = {"window": (33, 35), "rounding": "ceil", "count_padding": count_padding}
    placement = {"stride": np.array([9, 11]), "dilation": np.array([1, 1]), "padding": np.array([5, 2, 0, 7])}
    expected = pool(real(x), method, **parameters, **placement)
    assert_near(ops.pool(x, method=method, power=3, **parameters, **placement), expected)


def test_counted_padding_is_the_zero_point():
    x = ops.Tensor(np.full((1, 1, 1, 1), 109, np.uint8), Quantization(0.5, 9))
    parameters = {"method": "average", "window": (2, 2), "padding": (1, 0, 1, 0)}
    assert ops.pool(x, count_padding=True, **parameters).array == 34
    assert ops.pool(x, **parameters).array == 109


def test_the_norm_is_euclidean_by_default():
    assert ops.pool(np.float32([[[3], [4]]]), method="norm", window=2).array == 5


def first_maxima(x, window, **placement):
    """For each output, the tap of its first maximum and then that cell's coordinates."""
    positions = count_positions(x.shape[1:-1], window, **placement)
    best = np.full((len(x), *positions, x.shape[-1]), -np.inf)
    found = np.zeros((1 + len(window), *best.shape), np.int64)
    for position, tap, cell in taps(positions, window, **placement):
        if inside(cell, x.shape[1:-1]):
            better = x[at(cell)] > best[at(position)]
            best[at(position)][better] = x[at(cell)][better]
            found[(slice(None), *at(position))][:, better] = np.reshape(
                [np.ravel_multi_index(tap, window), *cell], (-1, 1)
            )
    return found


@pytest.mark.parametrize("index", ["in_tensor", "in_item", "in_window", "in_tensor_by_columns"])
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("count", [1, 2, 3])
def test_indices_of_maxima_and_unpooling(index, layout, count):
    rng = np.random.default_rng(count)
    window = rng.integers(2, 4, count)
    placement = {
        "stride": rng.integers(1, 3, count),
        "dilation": rng.integers(1, 3, count),
        "padding": np.ones(2 * count, int),
    }
    x = ops.Tensor(rng.integers(0, 3, (2, *rng.integers(5, 7, count), 3), np.uint8), Quantization(0.5, 1))
    tap, *cell = first_maxima(x.array, window, **placement)
    item, *_, channel = np.indices(tap.shape)
    coordinates, sizes = [*cell, channel], list(x.shape[1:])
    if index == "in_tensor_by_columns":
        coordinates[:-1], sizes[:-1] = cell[::-1], sizes[-2::-1]
    if layout == "NCHW":
        coordinates, sizes = [channel, *coordinates[:-1]], [sizes[-1], *sizes[:-1]]
    expected = np.ravel_multi_index([item * (index != "in_item"), *coordinates], [2, *sizes])

    parameters = {"window": window, "index": index, **placement}
    values, indices = ops.pool(to_layout(x, layout), outputs=[None, TensorInfo(np.uint32)], **parameters)
    assert_same(channels_last(indices), (tap if index == "in_window" else expected).astype(np.uint32))

    restored = np.ones_like(x.array)
    restored[(item, *cell, channel)] = x.array[(item, *cell, channel)]
    shape = ops.constant(to_layout(x, layout).shape)
    assert_same(channels_last(ops.max_unpool(values, indices, shape, **parameters)), restored)


def test_unpooling_infers_the_shape_and_checks_indices():
    values, parameters = np.float32([[[7], [8]]]), {"window": 2, "stride": 2}
    assert_same(ops.max_unpool(values, np.int64([[[1], [2]]]), **parameters), np.float32([[[0], [7], [8], [0]]]))
    with pytest.raises(Error, match="4"):
        ops.max_unpool(values, np.int64([[[1], [4]]]), **parameters)


def test_empty_inputs():
    assert ops.pool(np.zeros((0, 4, 4, 3), np.float32), window=2).shape == (0, 3, 3, 3)
    assert ops.pool(np.zeros((1, 0, 4, 3), np.float32), window=2, padding_rule="same_upper").shape == (1, 0, 4, 3)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_large_flat_image_keeps_its_value(layout):
    colour = np.linspace(1.2345678, 2.4, 19, dtype=np.float32)
    x = to_layout(ops.Tensor(np.tile(colour, (2, 257, 160, 1))), layout)
    result = channels_last(ops.pool(x, method="average", global_=True))
    np.testing.assert_allclose(result.array, np.tile(colour, (2, 1, 1, 1)), rtol=1e-5)
