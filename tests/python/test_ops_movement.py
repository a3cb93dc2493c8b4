"""The operators that rearrange or generate elements, against NumPy."""

import re

import numpy as np
import pytest

from support.operands import KINDS, assert_moved, assert_same, random_of_kind, stored_zero
from tegula import Error, Quantization, TensorInfo, ops

SHAPE = (3, 1, 5, 18)

# An operator's parameters, and what NumPy does for them.
CASES = [
    ("copy", {}, lambda x: x),
    ("reshape", {"shape": (9, -1, 2)}, lambda x: x.reshape(9, -1, 2)),
    ("reshape", {"shape": (0, -1), "zero_keeps": True}, lambda x: x.reshape(3, -1)),
    ("flatten", {"axis": -1}, lambda x: x.reshape(-1, 18)),
    ("flatten", {"axis": 4}, lambda x: x.reshape(-1, 1)),
    ("squeeze", {}, np.squeeze),
    ("squeeze", {"axes": -3}, np.squeeze),
    ("expand_dims", {"axes": (-1, 2)}, lambda x: np.expand_dims(x, (-1, 2))),
    ("broadcast", {"shape": (2, 1, 4, 5, 1)}, lambda x: np.broadcast_to(x, (2, 3, 4, 5, 18))),
    ("transpose", {}, np.transpose),
    ("transpose", {"order": (0, -1, 1, 2)}, lambda x: x.transpose(0, 3, 1, 2)),
    ("reverse", {"axes": (0, -1)}, lambda x: x[::-1, ..., ::-1]),
    ("tile", {"multiples": (2, 3, 1, 2)}, lambda x: np.tile(x, (2, 3, 1, 2))),
    ("tile", {"multiples": (1, 0, 1, 2)}, lambda x: np.tile(x, (1, 0, 1, 2))),
    ("slice", {"begin": (1, 0, 2), "size": (-1, 1, 2)}, lambda x: x[1:, :, 2:4]),
    ("slice", {"size": 7, "axes": -1}, lambda x: x[..., :7]),
    (
        "strided_slice",
        {"begin": (-1, 99), "end": (-99, 2), "stride": (-2, -3), "axes": (2, 3)},
        lambda x: x[..., ::-2, :2:-3],
    ),
    ("strided_slice", {"begin": (1, 0), "end": (0, 0), "shrink_mask": 1, "end_mask": 2}, lambda x: x[1]),
    (
        "strided_slice",
        {"begin": (0, 0, 3), "end": (0, 0, 9), "new_axis_mask": 1, "ellipsis_mask": 2},
        lambda x: x[None, ..., 3:9],
    ),
    ("strided_slice", {"begin": 1, "end": 1, "end_is_offset": True}, lambda x: x[1:2]),
    ("pad", {"before": (0, 0, -2, 0), "after": (-1, 0, 0, -3)}, lambda x: x[:-1, :, 2:, :-3]),
    (
        "frame",
        {"axis": -1, "size": 7, "step": 4},
        lambda x: np.lib.stride_tricks.sliding_window_view(x, 7, -1)[..., ::4, :],
    ),
]


@pytest.fixture(params=KINDS)
def x(request):
    return random_of_kind(np.random.default_rng(0), SHAPE, request.param)


def test_rearrangements(x):
    for name, parameters, reference in CASES:
        assert_moved(ops.OPERATORS[name](x, **parameters), reference(x.array), x)


def test_parameters_may_arrive_as_tensors(x):
    assert_moved(ops.reshape(x, np.int32([-1, 6])), x.array.reshape(-1, 6), x)
    assert_moved(ops.transpose(x, ops.constant([3, 1, 0, 2])), x.array.transpose(3, 1, 0, 2), x)
    assert_moved(ops.strided_slice(x, [4], [0], [-1], [2]), x.array[:, :, 4:0:-1], x)
    assert_moved(ops.slice(x, [1], [2]), x.array[1:], x)


def test_tiling_every_axis_of_a_high_rank():
    values = np.arange(2**6, dtype=np.int16).reshape([2] * 6)
    assert_same(ops.tile(values, multiples=[2] * 6), np.tile(values, [2] * 6))


@pytest.mark.parametrize("mode", ["constant", "reflect", "symmetric", "edge", "wrap"])
def test_pad(x, mode):
    widths = np.array([[1, 0], [2, 1], [12, 6], [3, 17]])
    expected = np.pad(x.array, widths, mode, **({"constant_values": stored_zero(x)} if mode == "constant" else {}))
    assert_moved(ops.pad(x, before=widths[:, 0], after=widths[:, 1], mode=mode), expected, x)
    assert_moved(ops.pad(x, widths, mode=mode), expected, x)
    assert_moved(ops.pad(x, widths.T.ravel(), mode=mode), expected, x)


def test_the_value_of_padding():
    x = ops.Tensor(np.uint8([1]), Quantization(0.5, 9))
    assert_same(ops.pad(x, before=1, value=3), np.uint8([15, 1]))
    assert_same(ops.pad(x, None, np.uint8(3), before=1), np.uint8([3, 1]))
    assert_same(ops.pad(x, None, ops.Tensor(np.uint8(3), Quantization(2, 1)), after=1), np.uint8([1, 17]))
    assert_same(ops.pad(np.int64([1]), None, np.int64(2**60 + 1), after=1), np.int64([1, 2**60 + 1]))


def test_splitting_and_stacking(x):
    cuts = [({}, [6, 12]), ({"sizes": (0, -1, 5)}, [0, 13]), ({"uneven": True}, [5, 10, 15])]
    for parameters, places in cuts:
        parts = ops.split(x, axis=-1, outputs=len(places) + 1, **parameters)
        for part, expected in zip(parts, np.split(x.array, places, -1), strict=True):
            assert_moved(part, expected, x)
    slices = ops.unstack(x, axis=2, outputs=5)
    assert_moved(slices[3], x.array[:, :, 3], x)
    assert_moved(ops.stack(*slices, axis=-1), np.moveaxis(x.array, 2, -1), x)


def test_scales_follow_their_axis():
    x = ops.Tensor(np.arange(24, dtype=np.int8).reshape(2, 3, 4), Quantization([1, 2, 3], [0, 1, 2], axis=1))
    assert_same(ops.transpose(x, order=(1, 2, 0)).real(), x.real().transpose(1, 2, 0))
    assert_same(ops.slice(x, begin=(0, 1), size=(2, 2)).real(), x.real()[:, 1:])
    assert_same(ops.reshape(x, shape=(1, 2, 3, 2, 2)).real(), x.real().reshape(1, 2, 3, 2, 2))
    assert_same(ops.pad(x, before=(1, 0, 2)).real(), np.pad(x.real(), [(1, 0), (0, 0), (2, 0)]))
    assert_same(ops.unstack(x, axis=1, outputs=3)[2].real(), x.real()[:, 2])
    with pytest.raises(Error, match="axis 1 has per-channel scales, and cannot be rearranged"):
        ops.reshape(x, shape=(6, 4))


def test_fill(x):
    value = ops.Tensor(x.array[1, 0, 2, 3], x.quantization)
    assert_moved(ops.fill([2, 35], value), np.full((2, 35), value.array), x)


def test_fill_with_a_real_value():
    assert_same(ops.fill(shape=(2, 3), value=1.5), np.full((2, 3), 1.5, np.float32))
    assert_same(
        ops.fill(shape=2, value=1.5, outputs=TensorInfo(np.int8, None, Quantization(0.5, 9))), np.int8([12, 12])
    )


@pytest.mark.parametrize(
    "bounds", [np.int32([3, 20, 4]), np.int64([2**60, 2**60 - 7, -3]), np.int16([5, 2, 1]), np.float32([0, 1, 0.125])]
)
def test_range(bounds):
    assert_same(ops.range(*bounds), np.array(np.arange(*bounds.tolist()), bounds.dtype))


def test_measures():
    x = np.zeros(SHAPE, np.float32)
    assert_same(ops.shape(x), np.int32(SHAPE))
    assert_same(ops.shape(x, begin=1, end=-1, outputs=TensorInfo(np.int64)), np.int64([1, 5]))
    assert_same(ops.rank(x), np.array(4, np.int32))
    assert_same(ops.size(x), np.array(x.size, np.int32))
    assert_same(ops.broadcast_shapes(np.int32([3, 1, 0]), np.int32([4, 1])), np.int32([3, 4, 0]))


@pytest.mark.parametrize(
    ("name", "parameters", "message"),
    [
        ("reshape", {"shape": (7, -1)}, "the 270 elements of shape [3, 1, 5, 18] do not fit"),
        ("reshape", {"shape": (-1, -1)}, "leaves more than one size open"),
        ("squeeze", {"axes": 0}, "axis 0 has size 3, not 1"),
        ("expand_dims", {"axes": range(5)}, "rank 9 is above the limit of 8"),
        ("broadcast", {"shape": 4}, "do not broadcast"),
        ("transpose", {"order": (0, 1, 1, 2)}, "axis 1 is listed twice"),
        ("tile", {"multiples": (1, 1, -2, 1)}, "multiple -2 is negative"),
        ("pad", {"before": (-4, 0, 0, 0)}, "paddings -4 and 0 crop more than the 3 cells of axis 0"),
        ("pad", {"before": (1, 1)}, "2 paddings before and 0 after do not match 4 axes"),
        ("slice", {"begin": 2, "size": 2}, "begin 2 and size 2 do not fit axis 0 of size 3"),
        ("strided_slice", {"begin": 0, "end": 1, "stride": 0}, "stride 0 is 0"),
        ("strided_slice", {"begin": 3, "end": 4, "shrink_mask": 1}, "index 3 is outside an axis of size 3"),
        ("split", {"outputs": 2}, "size 3 of axis 0 does not divide into 2 parts"),
        ("split", {"outputs": 2, "sizes": (1, 1)}, "the parts add up to 2, but axis 0 has size 3"),
        ("unstack", {"outputs": 2}, "size 3 of axis 0 does not match 2 outputs"),
        ("frame", {"size": 2}, "size 2 and step 0 must be at least 1"),
    ],
)
def test_rules(name, parameters, message):
    with pytest.raises(Error, match=re.escape(message)):
        ops.OPERATORS[name].validate(TensorInfo(np.float32, SHAPE), **parameters)
