"""Fourier transforms and complex numbers, against NumPy in float64."""

import numpy as np
import pytest

from support.operands import assert_same
from tegula import Error, ops


def noise(*shape):
    rng = np.random.default_rng(shape)
    return (rng.normal(size=shape) + 1j * rng.normal(size=shape)).astype(np.complex64)


def assert_close(actual, expected):
    assert (actual.dtype, actual.shape) == (np.complex64 if np.iscomplexobj(expected) else np.float32, expected.shape)
    np.testing.assert_allclose(actual.array, expected, rtol=0, atol=2e-6 * np.abs(expected).max(initial=0))


@pytest.mark.parametrize("length", [1, 2, 3, 8, 12, 35, 97, 400, 512, 1009, 4096])
def test_any_length(length):
    x = noise(19, length)
    exact = x.astype(np.complex128)
    assert_close(ops.fft(x), np.fft.fft(exact))
    assert_close(ops.fft(x, inverse=True), np.fft.ifft(exact))
    assert_close(ops.fft(x.real), np.fft.fft(exact.real))
    assert_close(ops.real_fft(x.real), np.fft.rfft(exact.real))
    half = length // 2 + 1
    assert_close(ops.real_fft(x[:, :half], inverse=True, lengths=length), np.fft.irfft(exact[:, :half], length))


@pytest.mark.parametrize(
    ("axes", "lengths"), [((0,), (9,)), ((1, 2), (4, 16)), ((2, 0), (7, 6)), ((0, 1, 2), (3, 3, 3))]
)
def test_several_axes_cut_or_padded(axes, lengths):
    x = noise(5, 6, 10)
    exact = x.astype(np.complex128)
    assert_close(ops.fft(x, axes=axes, lengths=lengths), np.fft.fftn(exact, lengths, axes))
    assert_close(ops.real_fft(x.real, lengths, axes), np.fft.rfftn(exact.real, lengths, axes))
    assert_close(ops.real_fft(x, lengths, axes, inverse=True), np.fft.irfftn(exact, lengths, axes))


def test_the_parts_of_complex_numbers():
    x = noise(3, 21)
    pairs = np.stack([x.real, x.imag], -1)
    assert_same(ops.real_part(x), x.real)
    assert_same(ops.imaginary_part(x), x.imag)
    assert_same(ops.as_pairs(x), pairs)
    assert_same(ops.as_complex(pairs), x)
    assert_close(ops.magnitude(x), np.abs(x.astype(np.complex128)))


def test_atan2_knows_every_quadrant():
    values = np.float32([-np.inf, -3, -1e-3, -0.0, 0, 0.5, 70, np.inf])
    assert_close(ops.atan2(values[:, None], values), np.arctan2(values[:, None], values, dtype=np.float64))


def test_rules():
    with pytest.raises(Error, match="length 0 on axis 0 is less than 1"):
        ops.fft(noise(4), lengths=0)
    with pytest.raises(Error, match="the input is complex64, but must be float32"):
        ops.real_fft(noise(4))
    with pytest.raises(Error, match="does not end in pairs"):
        ops.as_complex(np.zeros(3, np.float32))
