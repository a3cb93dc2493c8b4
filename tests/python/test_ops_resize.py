"""Resizing and cropping. ONNX's reference evaluator defines the coordinate rules and filters."""

import numpy as np
import pytest
from onnx import helper
from onnx.reference import ReferenceEvaluator

from support.operands import (
    FLOATS,
    LAYOUTS,
    QUANTIZED,
    assert_near,
    assert_same,
    channels_last,
    output_for,
    random_integers,
    random_tensor,
    real,
    to_layout,
)
from tegula import Error, TensorInfo, ops

ONNX_RULES = {"region": "tf_crop_and_resize", "half_down": "round_prefer_floor", "half_up": "round_prefer_ceil"}
COORDINATES = ["half_pixel", "asymmetric", "align_corners", "pytorch_half_pixel", "half_pixel_symmetric"]


def reference(x, method, coordinates="half_pixel", rounding="half_down", **more):
    lists = {name: more.pop(name) for name in ("roi", "scales", "sizes") if name in more}
    node = helper.make_node(
        "Resize",
        ["x", *(name if name in lists else "" for name in ("roi", "scales", "sizes"))],
        ["y"],
        mode=method,
        coordinate_transformation_mode=ONNX_RULES.get(coordinates, coordinates),
        nearest_mode=ONNX_RULES.get(rounding, rounding),
        **more,
    )
    return ReferenceEvaluator(node).run(None, {"x": x, **lists})[0]


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("method", ["linear", "cubic"])
@pytest.mark.parametrize("option", [None, "antialias", "exclude_outside"])
def test_filters(coordinates, method, option):
    x, scales = random_tensor(np.random.default_rng(1), (9, 4), np.float32), np.float32([0.4, 1.7])
    expected = reference(
        real(x), method, coordinates, scales=scales.astype(np.float64), **({option: 1} if option else {})
    )
    assert_near(
        ops.resize(x, method=method, coordinates=coordinates, scale=scales, **({option: True} if option else {})),
        expected,
    )


@pytest.mark.parametrize("coordinates", COORDINATES)
@pytest.mark.parametrize("rounding", ["half_down", "half_up", "floor", "ceil"])
def test_nearest(coordinates, rounding):
    x, sizes = np.arange(5 * 6).reshape(5, 6), np.int64([10, 3])
    expected = reference(x.astype(float), "nearest", coordinates, rounding, sizes=sizes).astype(x.dtype)
    assert_same(ops.resize(x, ops.constant(sizes), coordinates=coordinates, rounding=rounding), expected)


@pytest.mark.parametrize(("source", "target"), [(3, 27), (14, 46), (26, 22), (7, 1)])
def test_nearest_ties_are_exact(source, target):
    x, cells = np.arange(source), np.arange(target)
    assert_same(ops.resize(x, size=target, coordinates="asymmetric", rounding="floor"), cells * source // target)
    assert_same(
        ops.resize(x, size=target, coordinates="shifted", rounding="floor"), (2 * cells + 1) * source // (2 * target)
    )


@pytest.mark.parametrize("dtype", FLOATS + QUANTIZED)
@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", ["nearest", "linear"])
@pytest.mark.parametrize(("sizes", "target"), [((3,), (7,)), ((3, 4), (5, 3)), ((2, 2, 3), (3, 4, 2))])
def test_types_layouts_and_ranks(dtype, layout, method, sizes, target):
    x = random_tensor(np.random.default_rng(2), (1, *sizes, 2), dtype)
    expected = reference(real(x), method, sizes=np.int64([1, *target, 2]))
    result = ops.resize(to_layout(x, layout), method=method, size=target, outputs=output_for(expected * 1.5, dtype))
    assert_near(channels_last(result), expected)


def test_every_axis_can_change():
    x, sizes = random_tensor(np.random.default_rng(3), (2, 3, 2, 3), np.float32), np.int64([3, 2, 4, 5])
    assert_near(ops.resize(x, method="linear", size=sizes), reference(real(x), "linear", sizes=sizes))


@pytest.mark.parametrize("aspect", ["not_larger", "not_smaller"])
def test_aspect(aspect):
    x, sizes = random_tensor(np.random.default_rng(4), (4, 2, 7), np.float32), np.int64([9, 8])
    expected = reference(real(x), "linear", sizes=sizes, axes=[2, 0], keep_aspect_ratio_policy=aspect)
    assert_near(ops.resize(x, method="linear", size=sizes, axes=(2, 0), aspect=aspect), expected)


@pytest.mark.parametrize("region", [(0.25, 0.5, 0.75, 1), (-0.5, 1.5, 1.25, 0), (2, 0, 3, 1)])
def test_region(region):
    x, sizes = random_tensor(np.random.default_rng(5), (5, 5), np.float32), np.int64([4, 6])
    expected = reference(real(x), "linear", "region", sizes=sizes, roi=np.float64(region), extrapolation_value=9.0)
    result = ops.resize(
        x,
        None,
        None,
        ops.constant(np.float32(region)),
        method="linear",
        coordinates="region",
        size=sizes,
        extrapolation=9,
    )
    assert_near(result, expected)


def test_a_scale_may_only_choose_the_size():
    x = random_tensor(np.random.default_rng(6), (1, 10, 5, 1), np.float32)
    assert_same(
        ops.resize(x, method="linear", scale=0.7, step_from_sizes=True),
        ops.resize(x, method="linear", size=(7, 3)).array,
    )


@pytest.mark.parametrize("size", [(3, 2), (4, 5), (12, 7), (9, 1)])
def test_area(size):
    x = random_integers(np.random.default_rng(7), (1, 6, 7, 2), np.uint8)
    expected = x.repeat(size[0], 1).repeat(size[1], 2).reshape(1, size[0], 6, size[1], 7, 2).mean((2, 4))
    np.testing.assert_allclose(ops.resize(x, method="area", size=size).array, expected, rtol=0, atol=0.501)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize(
    ("first", "last"), [((1, 0), (2, 3)), ((4, -2), (-1, 6)), ((7, 2), (9, 1)), ((-3, 0), (-2, 0))]
)
def test_crop(layout, first, last):
    x = random_tensor(np.random.default_rng(8), (2, 4, 5, 3), np.uint8)
    rows, columns = (np.linspace(a, b, abs(b - a) + 1).astype(int) + 10 for a, b in zip(first, last, strict=True))
    expected = np.pad(real(x), ((0, 0), (10, 10), (10, 10), (0, 0)), constant_values=2.5)[:, rows][:, :, columns]
    result = ops.crop(to_layout(x, layout), first=first, last=last, extrapolation=2.5, outputs=TensorInfo(np.float32))
    assert_near(channels_last(result), expected)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("method", ["linear", "nearest"])
def test_crop_and_resize(layout, method):
    x = random_tensor(np.random.default_rng(9), (2, 5, 9, 2), np.uint8)
    boxes, items = np.float32([[0, 0, 1, 1], [0.75, -0.25, 0.125, 0.5]]), np.int32([1, 0])
    expected = [
        reference(
            real(x)[item],
            method,
            "region",
            "half_up",
            sizes=np.int64([3, 5, 2]),
            roi=np.float64([*box[:2], 0, *box[2:], 1]),
            extrapolation_value=7.0,
        )
        for box, item in zip(boxes, items, strict=True)
    ]
    result = ops.crop_and_resize(
        to_layout(x, layout), boxes, items, size=(3, 5), nearest=method == "nearest", extrapolation=7
    )
    assert_near(channels_last(result), np.array(expected))
    with pytest.raises(Error, match="box 0 is in image 2 of a batch of 2"):
        ops.crop_and_resize(x, boxes, items + 1, size=2)
