"""tegula.ops as a binding: how it passes tensors and parameters. The operators have tests of their own."""

import ml_dtypes
import numpy as np
import pytest

import tegula
from tegula import Quantization, TensorInfo, ops


def test_an_output_inherits_quantization_and_layout():
    x = ops.Tensor(np.full((1, 8, 5, 2), 20, np.uint8), Quantization(0.5, 9), "NCHW")
    y = ops.space_to_batch(x, block=(3, 2), padding=(1, 0, 2, 0))
    assert (y.shape, y.quantization, y.layout) == ((6, 8, 2, 2), Quantization(0.5, 9), "NCHW")
    assert set(np.unique(y.real())) == {0, 5.5}


def test_validate_takes_descriptions():
    (y,) = ops.space_to_depth.validate(TensorInfo(np.int16, (1, 4, 6, 3)), block=2)
    assert y == TensorInfo(np.int16, (1, 2, 3, 12))


def test_constants_per_channel_scales_absent_inputs_and_declared_outputs():
    x = ops.Tensor(np.full((1, 4, 4, 1), 3, np.int8), Quantization(1, 1))
    weights = ops.constant(np.ones((2, 2, 2, 1), np.int8), Quantization([1, 2], axis=0))
    declared = TensorInfo(np.int8, quantization=Quantization(2, -1))
    model = ops.conv.configure(x, weights, None, stride=2, outputs=declared, threads=1)
    assert [port.shape for port in model.inputs + model.outputs] == [(1, 4, 4, 1), (1, 2, 2, 2)]
    np.testing.assert_array_equal(model.run(x.array)[0], np.broadcast_to([3, 7], (1, 2, 2, 2)))


@pytest.mark.parametrize("rank", [3, 4, 5])
def test_one_number_covers_the_spatial_axes_and_outputs_are_counted(rank):
    x = np.arange(2 ** (rank - 2), dtype=np.float32).reshape(1, *[2] * (rank - 2), 1)
    values, indices = ops.pool(x, method="max", window=2, outputs=2)
    assert (values.array.item(), indices.array.item()) == (x.max(), x.size - 1)


def test_bfloat16_goes_both_ways():
    x = np.array([-1.5, 2], ml_dtypes.bfloat16)
    np.testing.assert_array_equal(ops.abs(x).array, np.abs(x), strict=True)


def test_quantization_converts_along_its_axis():
    quantization = Quantization([0.5, 2], [1, -1], axis=-1)
    stored = quantization.quantize([[1, 4], [1000, -1000]], np.int8)
    np.testing.assert_array_equal(stored, np.array([[3, 1], [127, -128]], np.int8), strict=True)
    np.testing.assert_array_equal(quantization.dequantize(stored), [[1, 4], [63, -254]])


X = np.zeros((1, 2, 2, 3), np.float32)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: ops.pool(X, size=2), r"no parameter 'size'; it is pool\(\*inputs, method='max'"),
        (lambda: ops.pool(X, method="median"), "method is 'median'; expected one of max, average"),
        (lambda: ops.pool(X, window=(1, 1, 1, 1)), "window takes up to 3 values, not 4"),
        (lambda: ops.space_to_depth(X, block=1.5), "block cannot be 1.5"),
        (lambda: ops.space_to_depth(X, block=2**31), "block cannot be 2147483648"),
        (lambda: ops.space_to_depth(X, block=3), "multiple of"),
        (lambda: ops.abs(X.astype(np.complex128)), "no type complex128"),
        (lambda: ops.abs(ops.Tensor(X, layout="HWC")), "layout 'HWC'"),
        (lambda: ops.abs(np.zeros([1] * 9, np.float32)), "rank 9"),
        (lambda: ops.abs(ops.Tensor(X.astype(np.int8), Quantization([1, 2], axis=3))), "2 scales do not fit axis 3"),
        (lambda: Quantization([1, 2]), "2 scales need an axis"),
        (lambda: Quantization(1, 0.5), "zero point 0.5"),
        (lambda: ops.abs(ops.Tensor(X.astype(np.int8), Quantization(0))), "scale"),
    ],
)
def test_bad_arguments_are_named(call, words):
    with pytest.raises(tegula.Error, match=words):
        call()


def test_every_operator_describes_itself_and_refuses_nonsense():
    assert len(ops.OPERATORS) > 100
    for name, operator in ops.OPERATORS.items():
        assert getattr(ops, name) is operator
        assert repr(operator).startswith(f"{name}(*inputs")
        with pytest.raises(tegula.Error):
            operator.validate(TensorInfo(np.float32, (-7,)))
