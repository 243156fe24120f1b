"""The Fourier transform of rows.

Unless a device has its own, it takes Stockham's passes in complex128, and Bluestein's chirp off powers of two.
"""

from typing import Any

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import multiply
from opgold.fast.scalar.primitives import scalar
from opgold.spec.dtypes import COMPLEX128, Array, DType


@scalar
def _butterfly(at: Any, out: Any, x: Any, roots: Any, merged: int) -> None:
    """Join two transforms of length `merged` into one."""
    row, i = at
    half, k = x.shape[1] // 2, i & (merged - 1)
    even, odd = x[row, i], x[row, i + half] * roots[k * (half // merged)]
    out[row, 2 * i - k], out[row, 2 * i - k + merged] = even + odd, even - odd


def turned(steps: Array, whole: int) -> Array:
    """exp(−2πi·steps/whole). Quarter turns are taken out in integers, so that the angle stays small."""
    quarters, rest = np.divmod(8 * (steps % whole) + whole, 2 * whole)
    return np.array([1, -1j, -1, 1j, 1])[quarters] * np.exp(-0.25j * np.pi * ((rest - whole) / whole))


def _power_of_two(device: Device, x: Tensor) -> Tensor:
    rows, n = x.shape
    roots = device.upload(turned(np.arange(n // 2), n))
    for stage in range(n.bit_length() - 1):
        x, earlier = device.empty(x.shape, COMPLEX128), x
        device.each(_butterfly, (rows, n // 2), [x], earlier, roots, 1 << stage, work=8)
    return x


def zero_extended(device: Device, x: Tensor, length: int, start: int = 0, dtype: DType = COMPLEX128) -> Tensor:
    """Rows of that length, with as much of x as fits from `start` on."""
    out, kept = device.full((x.shape[0], length), 0, dtype), min(x.shape[1], length - start)
    device.assign(out.narrow(1, start, kept), x.narrow(1, 0, kept))
    return out


def _transform(device: Device, x: Tensor) -> Tensor:
    """Of each row of a complex128 matrix."""
    n = x.shape[1]
    if n & (n - 1) == 0:
        return _power_of_two(device, x)
    size, chirp = 1 << (2 * n - 2).bit_length(), turned(np.arange(n) ** 2, 2 * n)
    response = np.zeros((1, size), np.complex128)
    response[0, np.arange(n)] = response[0, -np.arange(n)] = chirp.conj() / size
    weights = device.upload(chirp)
    spectrum = _power_of_two(device, zero_extended(device, device.map(multiply, x, weights), size))
    # A second transform inverts the first, but runs backwards. A shift by n − 1 keeps the results together.
    shifted = _power_of_two(device, device.upload(np.roll(response, 1 - n, 1)))
    convolved = _power_of_two(device, device.map(multiply, spectrum, shifted))
    return device.map(multiply, convolved.narrow(1, 0, n).flip(1), weights)


def spectrum(device: Device, x: Tensor, length: int, start: int, bins: int) -> Tensor:
    """The first bins of a matrix's rows, each placed at `start` among zeros."""
    own = device.spectrum(x, length, start, bins)
    return own or _transform(device, zero_extended(device, x, length, start)).narrow(1, 0, bins)


def as_reals(x: Tensor) -> Tensor:
    """A complex matrix whose rows are dense, with each element as two."""
    return x._replace(dtype=x.dtype.real, shape=(x.shape[0], 2 * x.shape[1]), strides=(2 * x.strides[0], 1))
