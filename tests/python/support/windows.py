"""Sliding windows as plain loops, on channels-last arrays with any number of spatial axes."""

import itertools

import numpy as np


def random_window(rng, count):
    """Spatial sizes, a window's sizes, and the parameters with which it fits."""
    window, stride, dilation = (rng.integers(1, top, count) for top in (4, 4, 3))
    sizes = (window - 1) * dilation + rng.integers(1, 6, count)
    return sizes, window, {"stride": stride, "dilation": dilation, "padding": rng.integers(0, 3, 2 * count)}


def same_padding(total, rule):
    """Padding for each axis, split as a rule says."""
    total = np.maximum(total, 0)
    before = total // 2 if rule == "same_upper" else total - total // 2
    return np.stack([before, total - before], -1).ravel()


def taps(positions, window, stride, dilation, padding):
    """Each output position and tap, with the cell that it reads."""
    for position, tap in itertools.product(np.ndindex(*positions), np.ndindex(*window)):
        yield position, tap, tuple(np.multiply(position, stride) + np.multiply(tap, dilation) - padding[::2])


def at(cell):
    """The index of a cell in every batch item."""
    return (slice(None), *cell)


def inside(cell, sizes):
    return all(0 <= index < size for index, size in zip(cell, sizes, strict=True))


def count_positions(sizes, window, stride, dilation, padding, rounding="floor"):
    room = np.add(sizes, padding[::2]) + padding[1::2] - (np.subtract(window, 1) * dilation + 1)
    last = room // stride if rounding == "floor" else -(-room // stride)
    return last + 1 - ((last * stride >= np.add(sizes, padding[::2])) if rounding == "ceil" else 0)
