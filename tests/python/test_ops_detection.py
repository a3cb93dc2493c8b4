"""What Android's vectors and ONNX's node tests leave out of the operators on boxes."""

import numpy as np
import pytest

from support.operands import LAYOUTS, assert_near, assert_same, channels_last, random_tensor, real, to_layout
from tegula import Error, ops


def overlap(a, b):
    common = np.prod(np.maximum(np.minimum(a[2:], b[2:]) - np.maximum(a[:2], b[:2]), 0))
    return common / (np.prod(a[2:] - a[:2]) + np.prod(b[2:] - b[:2]) - common)


def suppress(boxes, scores, limit, iou_threshold, score_threshold, sigma):
    """The chosen boxes, best first, with their scores."""
    left, chosen = dict(enumerate(scores.astype(np.float64))), {}
    while left and len(chosen) < limit and max(left.values()) > score_threshold:
        best = max(left, key=left.get)
        chosen[best] = left.pop(best)
        for other in list(left):
            iou = overlap(boxes[best], boxes[other])
            left[other] *= np.exp(-(iou**2) / (2 * sigma)) if sigma else 1
            if iou > iou_threshold:
                del left[other]
    return chosen


def random_boxes(rng, *shape):
    corners = rng.uniform(0, 1, (*shape, 2))
    return np.concatenate([corners, corners + rng.uniform(0.2, 0.6, corners.shape)], -1).astype(np.float32)


@pytest.mark.parametrize("sigma", [0, 0.25])
@pytest.mark.parametrize("limit", [0, 6, 90])
def test_non_max_suppression(sigma, limit):
    rng, parameters = np.random.default_rng(1), {"iou_threshold": 0.4, "score_threshold": 0.2, "sigma": sigma}
    boxes, scores = random_boxes(rng, 60), rng.uniform(0, 1, 60).astype(np.float32)
    chosen = suppress(boxes, scores, limit, **parameters)
    indices, kept, count = ops.non_max_suppression(boxes, scores, max_boxes=limit, **parameters)
    assert count.array == len(chosen)
    assert indices.array.tolist() == [*chosen, *[0] * (limit - len(chosen))]
    assert_near(ops.slice(kept, None, count), np.array([*chosen.values()]))


def test_suppression_within_each_item_and_class():
    rng = np.random.default_rng(2)
    boxes, scores = random_boxes(rng, 2, 20), rng.uniform(0, 1, (2, 3, 20)).astype(np.float32)
    expected = [(n, c, box) for n, c in np.ndindex(2, 3) for box in suppress(boxes[n], scores[n, c], 4, 0.3, 0.5, 0)]
    centred = np.concatenate([(boxes[..., :2] + boxes[..., 2:]) / 2, boxes[..., 2:] - boxes[..., :2]], -1)
    rows, _, count = ops.non_max_suppression(
        centred, scores, np.int64(4), np.float32(0.3), np.float32(0.5), centred=True
    )
    assert_same(ops.slice(rows, None, count), np.int32(expected))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_prior_boxes(layout):
    features, image = (
        to_layout(ops.Tensor(np.zeros((1, *size, 3), np.float32)), layout) for size in [(2, 3), (40, 90)]
    )
    parameters = {"min_sizes": [16], "max_sizes": [36], "aspect_ratios": [1, 4], "variances": [0.1, 0.1, 0.2, 0.2]}
    result = ops.prior_box(features, image, flip=True, clip=True, **parameters)
    halves = np.array([[8, 8], [12, 12], [16, 4], [4, 16]])
    centres = np.array([[x, y] for y in (10, 30) for x in (15, 45, 75)])[:, None]
    corners = np.clip(np.concatenate([centres - halves, centres + halves], -1) / [90, 40, 90, 40], 0, 1)
    assert_near(result, np.stack([corners.ravel(), np.tile(parameters["variances"], 24)]))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("dtype", [np.float32, np.uint8])
def test_regions_and_grids_that_fall_on_whole_cells(layout, dtype):
    x = random_tensor(np.random.default_rng(3), (2, 6, 8, 5), dtype)
    image, cells = to_layout(x, layout), real(x)[1:, 2:6, 1:7].reshape(1, 2, 2, 3, 2, 5)
    aligned = ops.roi_align(image, np.float32([[1, 1, 2, 7, 6]]), size=(2, 3), half_pixel=True)
    assert_near(channels_last(aligned), cells.mean((2, 4)))
    assert_near(
        channels_last(ops.roi_pool(image, np.float32([[1, 2, 6, 5]]), np.int32([1]), size=(2, 3))), cells.max((2, 4))
    )
    mirror = np.stack(np.meshgrid(np.linspace(1, -1, 8), np.linspace(-1, 1, 6)), -1).astype(np.float32)
    for method in ["linear", "nearest", "cubic"]:
        sampled = ops.grid_sample(image, np.stack([mirror] * 2), filter=method, align_corners=True)
        assert_near(channels_last(sampled), real(x)[:, :, ::-1])


def test_rules():
    x, box = np.zeros((1, 4, 4, 1), np.float32), np.float32([[0, 0, 2, 2]])
    with pytest.raises(Error, match="batch index 1 is outside a batch of 1"):
        ops.roi_align(x, box, np.int32([1]), size=(1, 1))
    with pytest.raises(Error, match="is not finite"):
        ops.roi_align(x, box + np.float32(np.inf), np.int32([0]), size=(1, 1))
    with pytest.raises(Error, match="size 0 by 2 is less than 1"):
        ops.roi_pool(x, box, np.int32([0]), size=(0, 2))
    with pytest.raises(Error, match="max_boxes -1 is negative"):
        ops.non_max_suppression(box, box[:, 0], max_boxes=-1)
    with pytest.raises(Error, match="max size 1 is below min size 2"):
        ops.prior_box(x, x, min_sizes=[2], max_sizes=[1], variances=[1])
