"""The operators between space, batch and depth, and concatenation, against their defining formulas."""

import numpy as np
import pytest

from support.operands import (
    KINDS,
    LAYOUTS,
    QUANTIZED,
    assert_moved,
    assert_near,
    assert_same,
    channels_last,
    random_integers,
    random_of_kind,
    random_tensor,
    real,
    spanning,
    stored_zero,
    to_layout,
)
from tegula import Error, Quantization, TensorInfo, ops

every_kind = pytest.mark.parametrize("kind", KINDS)
both_layouts = pytest.mark.parametrize("layout", LAYOUTS)


def space_to_batch(x, block, padding, zero):
    (count, height, width, channels), (bh, bw), (top, bottom, left, right) = x.shape, block, padding
    out = np.empty((count * bh * bw, (top + height + bottom) // bh, (left + width + right) // bw, channels), x.dtype)
    for dy, dx, n, y, column in np.ndindex(bh, bw, count, *out.shape[1:3]):
        row, cell = y * bh + dy - top, column * bw + dx - left
        out[(dy * bw + dx) * count + n, y, column] = (
            x[n, row, cell] if 0 <= row < height and 0 <= cell < width else zero
        )
    return out


def batch_to_space(x, block, crop):
    (batch, height, width, _), (bh, bw), (top, bottom, left, right) = x.shape, block, crop
    count = batch // (bh * bw)
    n, rows, columns = np.ogrid[:count, top : height * bh - bottom, left : width * bw - right]
    return x[((rows % bh) * bw + columns % bw) * count + n, rows // bh, columns // bw]


def space_to_depth(x, block, order):
    count, height, width, channels = x.shape
    out = np.empty((count, height // block, width // block, channels * block**2), x.dtype)
    for dy, dx, c in np.ndindex(block, block, channels):
        channel = (dy * block + dx) * channels + c if order == "dcr" else (c * block + dy) * block + dx
        out[..., channel] = x[:, dy::block, dx::block, c]
    return out


@every_kind
@both_layouts
def test_space_to_batch(kind, layout):
    rng = np.random.default_rng(KINDS.index(kind))
    for channels in [1, 3, 8, 35]:
        block, sizes, before = rng.integers(1, 5, 2), rng.integers(1, 10, 2), rng.integers(0, 6, 2)
        after = -(before + sizes) % block + block * rng.integers(0, 2, 2)
        padding = np.stack([before, after], 1)
        x = random_of_kind(rng, (2, *sizes, channels), kind)
        expected = space_to_batch(x.array, block, padding.ravel(), stored_zero(x))
        image = to_layout(x, layout)
        for result in (
            ops.space_to_batch(image, block=block, padding=padding),
            ops.space_to_batch(image, block, padding),
        ):
            assert result.layout == layout
            assert_moved(channels_last(result), expected, x)


@every_kind
@both_layouts
def test_batch_to_space(kind, layout):
    rng = np.random.default_rng(KINDS.index(kind))
    for channels in [1, 3, 8, 35]:
        block, sizes = rng.integers(1, 5, 2), rng.integers(1, 6, 2)
        before = rng.integers(0, block * sizes)
        crop = np.stack([before, rng.integers(0, block * sizes - before)], 1)
        x = random_of_kind(rng, (2 * block.prod(), *sizes, channels), kind)
        image = to_layout(x, layout)
        for result in ops.batch_to_space(image, block=block, crop=crop), ops.batch_to_space(image, block, crop):
            assert result.layout == layout
            assert_moved(channels_last(result), batch_to_space(x.array, block, crop.ravel()), x)


@both_layouts
def test_rank_three_has_only_a_height(layout):
    x = random_of_kind(np.random.default_rng(0), (2, 7, 5), "qasymm8")
    expected = space_to_batch(x.array[:, :, None], (3, 1), (4, 1, 0, 0), 9)[:, :, 0]
    batches = ops.space_to_batch(to_layout(x, layout), block=[3], padding=[4, 1])
    assert_moved(channels_last(batches), expected, x)
    assert_moved(channels_last(ops.batch_to_space(batches, [3], [[4, 1]])), x.array, x)


def test_padding_is_the_zero_point():
    x = ops.Tensor(np.uint8([[[[200]]]]), Quantization(0.5, 9))
    result = ops.space_to_batch(x, block=(1, 3), padding=(0, 0, 1, 1))
    assert (result.array.ravel().tolist(), result.quantization) == ([9, 200, 9], x.quantization)
    with pytest.raises(Error, match="declared with the quantization of uint8 .scale 0.5, zero point 0"):
        ops.space_to_batch(x, block=(1, 1), outputs=TensorInfo(np.uint8, quantization=Quantization(0.5, 0)))


@both_layouts
def test_each_channel_pads_with_its_own_zero_point(layout):
    x = ops.Tensor(np.full((1, 1, 3, 2), 50, np.int8), Quantization([0.5, 2], [-3, 4], axis=3))
    image = to_layout(x, layout)
    result = ops.space_to_batch(image, block=(2, 2), padding=(1, 0, 0, 1))
    assert result.quantization == image.quantization
    assert_same(channels_last(result), space_to_batch(x.array, (2, 2), (1, 0, 0, 1), [-3, 4]))


def test_blocks_that_arrive_as_tensors_are_checked_at_each_run():
    x = np.ones((1, 4, 4, 1), np.float32)
    model = ops.space_to_batch.configure(x, np.int32([2, 2]), np.zeros((2, 2), np.int32))
    assert model.run(x, [2, 1], [[0, 2], [1, 0]])[0].shape == (2, 3, 5, 1)
    with pytest.raises(Error, match="padded width 4 is not a multiple of block width 3"):
        model.run(x, [2, 3], [[0, 0], [0, 0]])
    with pytest.raises(Error, match="the block has 3 values, not 2"):
        ops.space_to_batch(x, [1, 1, 1])
    with pytest.raises(Error, match="the crop has 2 values, not 4"):
        ops.batch_to_space(x, [1, 1], [[0, 0]])


@every_kind
@both_layouts
@pytest.mark.parametrize("order", ["dcr", "crd"])
def test_space_to_depth_and_back(kind, layout, order):
    rng = np.random.default_rng(0)
    for block, channels in [(1, 2), (2, 1), (2, 3), (3, 17), (4, 4)]:
        x = random_of_kind(rng, (2, 3 * block, 19 * block, channels), kind)
        deep = ops.space_to_depth(to_layout(x, layout), block=block, order=order)
        assert deep.layout == layout
        assert_moved(channels_last(deep), space_to_depth(x.array, block, order), x)
        assert_moved(channels_last(ops.depth_to_space(deep, block=block, order=order)), x.array, x)


def test_channels_take_their_scales_into_depth():
    x = ops.Tensor(np.arange(8, dtype=np.int8).reshape(1, 2, 2, 2), Quantization([1, 2], axis=3))
    right, wrong = (TensorInfo(np.int8, (1, 1, 1, 8), Quantization(s * 4, axis=3)) for s in ([1, 2], [2, 1]))
    assert_same(ops.space_to_depth(x, block=2, outputs=right).real(), space_to_depth(x.real(), 2, "dcr"))
    with pytest.raises(Error, match="output channel 0 lacks the quantization of input channel 0"):
        ops.space_to_depth(x, block=2, outputs=wrong)
    with pytest.raises(Error, match="the output must be given with its own"):
        ops.space_to_depth(x, block=2)


@both_layouts
def test_reorg_and_channel_shuffle(layout):
    x = random_of_kind(np.random.default_rng(0), (2, 4, 6, 15), "qasymm8")
    image = to_layout(x, layout)
    assert_moved(channels_last(ops.reorg(image, stride=2)), space_to_depth(x.array, 2, "dcr"), x)
    order = np.arange(15).reshape(3, 5).T.ravel()
    assert_moved(channels_last(ops.channel_shuffle(image, groups=3)), x.array[..., order], x)
    with pytest.raises(Error, match="15 channels do not divide into 2 groups"):
        ops.channel_shuffle(image, groups=2)


@every_kind
@both_layouts
@pytest.mark.parametrize("axis", [0, 1, 2, -1])
def test_concatenate(kind, layout, axis):
    rng = np.random.default_rng(0)
    shapes = np.tile([2, 3, 5, 4], (4, 1))
    shapes[:, axis] = [3, 0, 1, 33]
    parts = [random_of_kind(rng, shape, kind) for shape in shapes]
    result = ops.concatenate(*(ops.Tensor(part.array, part.quantization, layout) for part in parts), axis=axis)
    assert result.layout == layout
    assert_moved(result, np.concatenate([part.array for part in parts], axis), parts[0])


@both_layouts
@pytest.mark.parametrize("dtype", QUANTIZED)
def test_concatenate_requantizes_only_what_differs(layout, dtype):
    rng, shape = np.random.default_rng(0), (2, 3, 4, 5)
    wanted = spanning(-3, 4, dtype)
    parts = [
        random_tensor(rng, shape, dtype, -1, 1),
        ops.Tensor(random_integers(rng, shape, dtype), wanted),
        random_tensor(rng, shape, np.int8, -9, 9),
        ops.Tensor(random_integers(rng, shape, np.int8), Quantization([0.01, 0.02, 0.03, 0.005, 0.1], axis=3)),
    ]
    result = ops.concatenate(
        *(to_layout(part, layout) for part in parts),
        axis=layout.index("C"),
        outputs=TensorInfo(dtype, quantization=wanted),
    )
    assert_near(channels_last(result), np.concatenate([real(part) for part in parts], -1))
    assert_same(channels_last(result).array[..., 5:10], parts[1].array)


def test_concatenated_channels_keep_their_scales():
    a = ops.Tensor(np.int8([[1, -128], [127, 4]]), Quantization([0.1, 0.3], axis=1))
    b = ops.Tensor(np.int8([[77], [-5]]), Quantization([7], axis=1))
    declared = TensorInfo(np.int8, (2, 3), Quantization([0.1, 0.3, 7], axis=1))
    assert_same(ops.concatenate(a, b, axis=1, outputs=declared), np.hstack([a, b]))
    assert_moved(ops.concatenate(a, a, axis=0), np.vstack([a, a]), a)


def test_empty_images():
    assert ops.space_to_batch(np.zeros((0, 2, 2, 3), np.float32), block=(2, 2)).shape == (0, 1, 1, 3)
    assert ops.depth_to_space(np.zeros((1, 0, 2, 4), np.float32), block=2).shape == (1, 0, 4, 1)
    padded = ops.space_to_batch(np.ones((1, 0, 1, 1), np.float32), block=(2, 1), padding=(1, 1, 0, 0))
    assert_same(padded, np.zeros((2, 1, 1, 1), np.float32))
