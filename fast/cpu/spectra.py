"""Fourier transforms of rows, in their compute type: a vector's worth of rows at a time, or else by SciPy."""

from functools import cache, lru_cache
from typing import Any, NamedTuple

import numpy as np
from numba import types

from opgold.fast.algorithms.fourier import as_reals, turned, zero_extended
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu import butterflies, squares
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.machine import call
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.routines import lanes_of, routine
from opgold.fast.cpu.threads import in_parallel, thread_count
from opgold.fast.cpu.vectors import VECTOR_BYTES
from opgold.fast.scalar.arithmetic import conj, multiply
from opgold.spec.dtypes import COMPLEX64, COMPLEX128, F32, Array, DType, Kind

RADICES = 8, 4, 2, 3, 5, 7, 11, 13
MOST_NUMBERS = 4096  # Complex ones in a row. A vector's worth of such rows stays in the second cache.
# One or two rows would leave most lanes idle. At these lengths, each is split into so many.
PHASES, SPLIT_LENGTHS = 16, range(1024, 49153, 32)


def _drive(
    start: int, stop: int, loops: Any, sizes: Any, out: Any, x: Any, places: Any, passes: Any, roots: Any
) -> None:
    """Each item is a vector's worth of rows. A tensor is its address, its row's stride and the row's real numbers."""
    (into_lanes, out_of_lanes), (rows, lanes, itemsize, count, has_gaps) = loops, sizes
    memory, data = scratch(2 * (count + 1) * VECTOR_BYTES)
    for first in range(start * lanes, stop * lanes, lanes):
        if has_gaps:
            memory[:] = 0
        lines = min(rows - first, lanes)
        call(into_lanes, (data, places.ctypes.data, x[0] + first * x[1] * itemsize, x[1], lines, x[2], 4 * lanes))
        for i in range(len(passes)):
            call(passes[i, 0], (data, count, passes[i, 1], np.int64(roots.ctypes.data) + 2 * itemsize * passes[i, 2]))
        call(out_of_lanes, (data, lanes, out[0] + first * out[1] * itemsize, out[1], lines, out[2]))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _driver() -> Kernel:
    words = (types.UniTuple(types.int64, n) for n in (2, 5, 3, 3))
    return kernel(_drive, *words, types.int64[::1], types.int64[:, ::1], types.uint8[::1])


def _radices(count: int) -> list[int] | None:
    found: list[int] = []
    for radix in RADICES:
        while count % radix == 0:
            count, found = count // radix, [*found, radix]
    return found if count == 1 else None


class _Tables(NamedTuple):
    places: Array  # Of each real number of a row, among the vectors. The passes need them with their digits reversed.
    passes: Array  # For each, its routine, its span and its first root.
    roots: Array


@lru_cache(32)
def _tables(dtype: DType, count: int, is_paired: bool) -> _Tables:
    order, span, passes, roots = np.zeros(1, np.int64), 1, [], [np.zeros(0, np.complex128)]
    for radix in _radices(count) or ():
        passes.append((routine(butterflies.join, dtype, radix), span, sum(map(len, roots))))
        roots.append(turned(np.outer(np.arange(span), np.arange(1, radix)).ravel(), span * radix))
        order, span = (order[:, None] + span * np.arange(radix)).ravel(), span * radix
    if is_paired:
        passes.append((routine(butterflies.untangle, dtype), count // 2, sum(map(len, roots))))
        roots.append(-0.5j * turned(np.arange(count // 2 + 1), 2 * count))
    places = (2 * order[:, None] + np.arange(2)).ravel() * lanes_of(dtype)
    as_bytes = np.concatenate(roots).astype(_complex_of(dtype)).view(np.uint8)
    return _Tables(places, np.array(passes, np.int64).reshape(-1, 3), as_bytes)


def _complex_of(dtype: DType) -> DType:
    return COMPLEX64 if dtype.compute.real is F32 else COMPLEX128


def _whole_rows(device: Device, x: Tensor, length: int, start: int) -> Tensor:
    is_whole = not start and x.shape[1] >= length
    return x.narrow(1, 0, length) if is_whole else zero_extended(device, x, length, start, x.dtype)


def _by_scipy(device: Device, x: Tensor, bins: int) -> Tensor:
    from scipy import fft  # It is slow to import.

    transform = fft.rfft if x.dtype.kind is not Kind.COMPLEX and bins <= x.shape[1] // 2 + 1 else fft.fft
    workers = thread_count() if x.size >= 1 << 15 else 1
    return device.upload(transform(device.download(x), workers=workers)).narrow(1, 0, bins)


@lru_cache(8)
def _phase_shifts(dtype: DType, length: int) -> Array:
    return turned(np.outer(np.arange(length // PHASES // 2 + 1), np.arange(PHASES)), length).astype(dtype)


def _in_two_steps(device: Device, x: Tensor) -> Tensor:
    """Half the spectrum of real rows, by Cooley and Tukey's split: transform each phase, and then across the phases."""
    rows, length = x.shape
    span, half = length // PHASES, length // PHASES // 2 + 1
    phases = device.reshape(device.reshape(x, (rows, span, PHASES)).swapaxes(1, 2), (rows * PHASES, span))
    inner = device.reshape(spectrum(device, phases, span, 0, half), (rows, PHASES, half))
    inner = device.map(multiply, inner.swapaxes(1, 2), device.upload(_phase_shifts(inner.dtype, length)))
    outer = spectrum(device, device.reshape(inner, (rows * half, PHASES)), PHASES, 0, PHASES)
    # Bin k + span·j is at [j, k]. The bins whose k is past the half are the conjugates of their mirror images.
    known = device.reshape(outer, (rows, half, PHASES)).swapaxes(1, 2)
    out = device.empty((rows, PHASES // 2 + 1, span), known.dtype)
    device.assign(out.narrow(2, 0, half), known.narrow(1, 0, PHASES // 2 + 1))
    mirrors = known.flip(1, 2).narrow(1, 0, PHASES // 2).narrow(2, 1, span - half)
    device.map_into(out.narrow(1, 0, PHASES // 2).narrow(2, half, span - half), conj, [mirrors])
    return device.reshape(out, (rows, out.size // rows)).narrow(1, 0, length // 2 + 1)


def spectrum(device: Device, x: Tensor, length: int, start: int, bins: int) -> Tensor:
    x, is_real = device.cast(x, x.dtype.compute), x.dtype.kind is not Kind.COMPLEX
    # Neighbouring real samples can be taken as one complex number, which halves the work.
    is_paired = is_real and length % 2 == 0 and bins <= length // 2 + 1
    count = length // 2 if is_paired else length
    if not x.size:
        return device.full((x.shape[0], bins), 0, _complex_of(x.dtype))
    is_smooth = _radices(count) is not None
    if is_smooth and is_paired and x.shape[0] <= 2 and length in SPLIT_LENGTHS:
        return _in_two_steps(device, _whole_rows(device, x, length, start)).narrow(1, 0, bins)
    if not is_smooth or count > MOST_NUMBERS:
        return _by_scipy(device, _whole_rows(device, x, length, start), bins)
    x = x.narrow(1, 0, min(x.shape[1], length - start))
    x, out = x if x.strides[1] == 1 else device.copy(x), device.empty((x.shape[0], bins), _complex_of(x.dtype))
    source, target = x if is_real else as_reals(x), as_reals(out)
    dtype, lanes = source.dtype, lanes_of(source.dtype)
    places, passes, roots = _tables(dtype, count, is_paired)
    places = places[start:] if is_paired else places[2 * start :: 2].copy() if is_real else places[2 * start :]
    loops = routine(squares.into_lanes, dtype, True), routine(squares.out_of_lanes, dtype, dtype, False)
    sizes = x.shape[0], lanes, source.itemsize, count, int(source.shape[1] < 2 * count)
    tensors = ((each.address, each.strides[0], each.shape[1]) for each in (target, source))
    groups = -(-x.shape[0] // lanes)
    in_parallel(_driver(), groups, groups * lanes * count * 8, loops, sizes, *tensors, places, passes, roots)
    return out
