"""The operators that choose elements by index, against NumPy."""

import numpy as np
import pytest

from support.operands import KINDS, assert_moved, assert_same, random_of_kind, stored_zero
from tegula import Error, Quantization, TensorInfo, ops

JOINS = {"add": np.add, "multiply": np.multiply, "min": np.minimum, "max": np.maximum}


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def x(rng, kind):
    return random_of_kind(rng, (4, 5, 19), kind)


@pytest.mark.parametrize("axis", [0, 1, -1])
def test_gather(rng, x, axis):
    for shape in [(), (0,), (2, 3)]:
        indices = rng.integers(-4, 4, shape)
        assert_moved(ops.gather(x, indices, axis=axis, from_end=True), np.take(x.array, indices, axis), x)
    indices = rng.integers(-4, 4, (3, 2, 7), np.int32)
    grid = list(np.indices(indices.shape))
    grid[axis] = indices
    assert_moved(ops.gather_elements(x, indices, axis=axis, from_end=True), x.array[tuple(grid)], x)


def test_gather_within_each_batch_item(rng, x):
    indices = rng.integers(0, 5, (4, 3, 2), np.int32)
    items = list(zip(x.array, indices, strict=True))
    assert_moved(ops.gather(x, indices, axis=2, batch_axes=1), np.stack([item[:, at] for item, at in items]), x)
    assert_moved(ops.gather_nd(x, indices, batch_axes=1), np.stack([item[tuple(at.T)] for item, at in items]), x)


@pytest.mark.parametrize("coordinates", [1, 2, 3])
def test_gather_and_scatter_slices(rng, x, kind, coordinates):
    indices = rng.integers(0, 4, (6, coordinates))
    assert_moved(ops.gather_nd(x, indices), x.array[tuple(indices.T)], x)
    updates, expected = random_of_kind(rng, (6, *x.shape[coordinates:]), kind), x.array.copy()
    for index, update in zip(indices, updates.array, strict=True):
        expected[tuple(index)] = update
    assert_moved(ops.scatter_nd(x, indices, updates), expected, x)


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.int32, np.int64])
@pytest.mark.parametrize("mode", JOINS)
def test_updates_that_join(rng, dtype, mode):
    x, updates = (rng.integers(-3, 4, shape).astype(dtype) for shape in [(3, 19), (5, 19)])
    rows, cells = np.int32([2, 0, 2, 2, 0]), rng.integers(0, 3, updates.shape)

    def joined(start, index):
        result = start.copy()
        JOINS[mode].at(result, index, updates)
        return result

    assert_same(ops.scatter_nd(x, rows[:, None], updates, mode=mode), joined(x, rows))
    assert_same(ops.scatter_elements(x, cells, updates, mode=mode), joined(x, (cells, np.arange(19))))
    limits = np.finfo(dtype) if x.dtype.kind == "f" else np.iinfo(dtype)
    start = np.full_like(x, {"add": 0, "multiply": 1, "min": limits.max, "max": limits.min}[mode])
    assert_same(ops.segment_reduce(updates, rows, mode=mode, count=3), joined(start, rows))


def test_quantized_updates_add_their_real_values():
    x, updates = (ops.Tensor(np.uint8(values), Quantization(0.5, 9)) for values in ([9, 250], [19, 5, 200]))
    assert_same(ops.scatter_nd(x, [[0], [0], [1]], updates, mode="add"), np.uint8([15, 255]))
    assert_same(ops.segment_reduce(updates, [1, 1, -1], mode="add", count=2), np.uint8([9, 15]))


@pytest.mark.parametrize("index", [4, -1, 2**32])
def test_an_index_out_of_range_fails_the_run(index):
    x, one = np.zeros(4, np.float32), np.ones(1, np.float32)
    calls = [
        lambda: ops.gather(x, [index]),
        lambda: ops.gather_nd(x, [[index]]),
        lambda: ops.gather_elements(x, [index]),
        lambda: ops.scatter_nd(x, [[index]], one),
        lambda: ops.scatter_elements(x, [index], one),
        lambda: ops.embedding_lookup([index], x[:, None]),
    ]
    for call in calls:
        with pytest.raises(Error, match=f"index {index} "):
            call()


def test_one_hot(rng, kind):
    values = random_of_kind(rng, 2, kind)
    on, off = (ops.Tensor(value, values.quantization) for value in values.array)
    indices = np.int32([[0, 3, -1], [4, 2, 2]])
    hot = indices[:, None, :] == np.arange(4)[:, None]
    assert_moved(ops.one_hot(indices, None, on, off, depth=4, axis=1), np.where(hot, *values.array), values)


def test_one_hot_by_default():
    assert_same(ops.one_hot([1, -1], np.int32(3), from_end=True), np.float32([[0, 1, 0], [0, 0, 1]]))


def test_lookups(x):
    assert_moved(ops.embedding_lookup([3, 0, 3], x), x.array[[3, 0, 3]], x)
    rows, hits = ops.hashtable_lookup(np.int32([7, 8, -2]), np.int32([-2, 0, 5, 7]), x, outputs=2)
    assert_moved(rows, np.stack([x.array[3], np.full_like(x.array[0], stored_zero(x)), x.array[0]]), x)
    assert_same(hits, np.uint8([1, 0, 1]))


def test_an_embedding_is_dequantized_by_each_rows_scale():
    table = ops.constant(np.int8([[1, -2], [3, 4]]), Quantization([0.5, 4], axis=0))
    assert_same(ops.embedding_lookup([1, 0], table, outputs=TensorInfo(np.float32)), np.float32([[12, 16], [0.5, -1]]))


def test_update_slice_clamps_its_start(rng, x, kind):
    update, expected = random_of_kind(rng, (2, 3, 7), kind), x.array.copy()
    expected[:2, 2:, 4:11] = update.array
    assert_moved(ops.update_slice(x, update, [-5, 9, 4]), expected, x)


def test_reverse_sequence(x):
    lengths, expected = [0, 4, 1, 2, 3], x.array.copy()
    for item, length in enumerate(lengths):
        expected[:length, item] = x.array[:length, item][::-1]
    assert_moved(ops.reverse_sequence(x, lengths, batch_axis=1, time_axis=0), expected, x)


@pytest.mark.parametrize("diagonal", [-9, -1, 0, 16])
def test_triangles_and_diagonals(x, diagonal):
    offsets = np.arange(19) - np.arange(5)[:, None]
    for upper, kept in [(True, offsets >= diagonal), (False, offsets <= diagonal)]:
        assert_moved(ops.triangle(x, upper=upper, diagonal=diagonal), np.where(kept, x.array, stored_zero(x)), x)
    values, expected = x.array[:, 0, : np.sum(offsets == diagonal)], x.array.copy()
    expected[:, offsets == diagonal] = values
    assert_moved(ops.set_diagonal(x, ops.Tensor(values, x.quantization), diagonal=diagonal), expected, x)


def test_a_diagonal_alone_makes_square_matrices():
    assert_same(ops.set_diagonal(None, np.float32([1, 2]), diagonal=-1), np.diag(np.float32([1, 2]), -1))


@pytest.mark.parametrize("quantization", [None, Quantization(0.5, 1)])
def test_nonzero(rng, quantization):
    x = ops.Tensor(rng.integers(0, 3, (3, 4, 5), np.uint8), quantization)
    indices, count = ops.nonzero(x)
    assert_same(ops.slice(indices, None, count), np.argwhere(x.array != stored_zero(x)))


def test_unique(rng):
    x = rng.integers(0, 2, (2, 12)).astype(np.float32)
    values, count, inverse, first, occurrences = ops.unique(x, axis=1, sorted=True, outputs=5)
    (count,), expected = count.array, np.unique(x, True, True, True, axis=1)
    results = [values.array[:, :count], first.array[:count], inverse.array, occurrences.array[:count]]
    assert [result.tolist() for result in results] == [array.tolist() for array in expected]
    values, count = ops.unique(np.int64([7, 2, 7, 9, 2]))
    assert_same(ops.slice(values, None, count), np.int64([7, 2, 9]))


def test_rules():
    x = np.zeros((4, 5), np.float32)
    with pytest.raises(Error, match="must be int32 or int64, not float32"):
        ops.gather(x, x)
    with pytest.raises(Error, match="indices of 3 coordinates after 0 batch axes do not suit shape"):
        ops.gather_nd(x, [[0, 0, 0]])
    with pytest.raises(Error, match=r"the updates have shape \[4, 5\], not \[1, 5\]"):
        ops.scatter_nd(x, [[0]], x)
    with pytest.raises(Error, match=r"an update of shape \[5, 4\] does not fit"):
        ops.update_slice(x, x.T, [0, 0])
    with pytest.raises(Error, match="depth -1 is negative"):
        ops.one_hot([0], depth=-1)
