"""The passes of a Fourier transform, in place, with one row in each lane.

A complex number is two neighbouring vectors: the real parts and the imaginary ones.
"""

import cmath
import math
from functools import reduce
from operator import add
from typing import Any

from opgold.fast.cpu.counted_loops import stepping
from opgold.fast.cpu.routines import lanes_of, moved, pointer, read, write
from opgold.fast.cpu.vectors import LONG, splat
from opgold.spec.dtypes import DType

_FUSED = ["contract"]


class _Number:
    """Arithmetic on it writes code."""

    def __init__(self, builder: Any, real: Any, imag: Any) -> None:
        self.builder, self.real, self.imag = builder, real, imag

    def _pairwise(self, instruction: Any, real: Any, imag: Any) -> "_Number":
        parts = instruction(self.real, real, flags=_FUSED), instruction(self.imag, imag, flags=_FUSED)
        return _Number(self.builder, *parts)

    def __add__(self, other: "_Number") -> "_Number":
        return self._pairwise(self.builder.fadd, other.real, other.imag)

    def __sub__(self, other: "_Number") -> "_Number":
        return self._pairwise(self.builder.fsub, other.real, other.imag)

    def __mul__(self, other: "_Number | complex") -> "_Number":
        vector = self.real.type
        real, imag = (other.real, other.imag) if isinstance(other, _Number) else map(vector, (other.real, other.imag))
        along = self._pairwise(self.builder.fmul, real, real)
        return along if isinstance(other, float) else along - self.turned()._pairwise(self.builder.fmul, imag, imag)

    def turned(self) -> "_Number":
        """Times −i."""
        return _Number(self.builder, self.imag, self.builder.fneg(self.real))

    def conjugate(self) -> "_Number":
        return _Number(self.builder, self.real, self.builder.fneg(self.imag))


def _by_halves(x: list[_Number]) -> list[_Number]:
    def twiddled(z: _Number, k: int) -> _Number:
        return z if not k else z.turned() if 4 * k == len(x) else z * cmath.exp(-2j * math.pi * k / len(x))

    pairs = [
        (a, twiddled(b, k)) for k, (a, b) in enumerate(zip(_transformed(x[::2]), _transformed(x[1::2]), strict=True))
    ]
    return [a + b for a, b in pairs] + [a - b for a, b in pairs]


def _by_symmetry(x: list[_Number]) -> list[_Number]:
    """For an odd length. Bins k and n − k share their cosines and their sines."""
    n, half = len(x), range(1, len(x) // 2 + 1)
    sums, differences = [x[j] + x[n - j] for j in half], [x[j] - x[n - j] for j in half]
    y = [reduce(add, sums, x[0])] * n
    for k in half:
        angles = [2 * math.pi * (j * k % n) / n for j in half]
        even = reduce(add, (z * math.cos(angle) for z, angle in zip(sums, angles, strict=True)), x[0])
        odd = reduce(add, (z * math.sin(angle) for z, angle in zip(differences, angles, strict=True))).turned()
        y[k], y[n - k] = even + odd, even - odd
    return y


def _transformed(x: list[_Number]) -> list[_Number]:
    return (_by_symmetry if len(x) % 2 else _by_halves)(x)


def _parts(builder: Any, dtype: DType, data: Any, position: Any) -> tuple[Any, Any]:
    real = moved(builder, pointer(builder, data, dtype), builder.mul(position, LONG(2 * lanes_of(dtype))))
    return real, moved(builder, real, lanes_of(dtype))


def _read(builder: Any, dtype: DType, data: Any, position: Any) -> _Number:
    return _Number(builder, *(read(builder, dtype, part) for part in _parts(builder, dtype, data, position)))


def _write(builder: Any, dtype: DType, data: Any, position: Any, z: _Number) -> None:
    for value, part in zip((z.real, z.imag), _parts(builder, dtype, data, position), strict=True):
        write(builder, dtype, value, part)


def _root(builder: Any, dtype: DType, roots: Any, position: Any) -> _Number:
    real = moved(builder, pointer(builder, roots, dtype), position, position)
    return _Number(builder, *(splat(builder, builder.load(moved(builder, real, i)), lanes_of(dtype)) for i in (0, 1)))


def join(builder: Any, dtype: DType, radix: int, data: Any, count: Any, span: Any, roots: Any) -> None:
    """Make one transform of each `radix` neighbouring ones of length `span`. `roots` is [span, radix − 1]."""
    whole = builder.mul(span, LONG(radix))
    with stepping(builder, LONG(0), builder.udiv(count, whole), 1) as run, stepping(builder, LONG(0), span, 1) as j:
        block = builder.mul(run, whole)
        places = [builder.add(builder.add(block, j), builder.mul(span, LONG(leg))) for leg in range(radix)]
        first, *others = (_read(builder, dtype, data, place) for place in places)
        row = builder.mul(j, LONG(radix - 1))
        turned = [z * _root(builder, dtype, roots, builder.add(row, LONG(leg))) for leg, z in enumerate(others)]
        for place, z in zip(places, _transformed([first, *turned]), strict=True):
            _write(builder, dtype, data, place, z)


def untangle(builder: Any, dtype: DType, data: Any, count: Any, last: Any, roots: Any) -> None:
    """From the transform of real samples that were paired as complex ones, to their own `count` + 1 bins.

    `last` is count // 2, and roots[k] is −i/2 · exp(−πi·k/count).
    """
    _write(builder, dtype, data, count, _read(builder, dtype, data, LONG(0)))
    with stepping(builder, LONG(0), builder.add(last, LONG(1)), 1) as k:
        mirror = builder.sub(count, k)
        a, b = _read(builder, dtype, data, k), _read(builder, dtype, data, mirror).conjugate()
        even, odd = (a + b) * 0.5, (a - b) * _root(builder, dtype, roots, k)
        _write(builder, dtype, data, k, even + odd)
        _write(builder, dtype, data, mirror, (even - odd).conjugate())
