import numpy as np

from opgold.oracle.cases.data.makers import Wanted, maker
from opgold.oracle.cases.data.patterns import Rows, for_all
from opgold.spec.dtypes import BOOL, Array


@for_all
def neighbours(rows: Rows) -> Array:
    """Operands that are equal or one step apart, also where a narrower or a signed type could not tell."""
    dtype = rows.dtype
    steps = rows.draws.integers(-1, 1, rows.shape)
    if dtype.inexact:
        return np.resize([3, -0.1, 1, -1000], rows.length) * (1 + steps * 2 * dtype.unit)
    least, most = dtype.bounds
    centres = [n for n in (3, -7, 0, most - 1, least + 1, most // 2, 2**24 + 1, 2**53 + 1) if least <= n <= most]
    return np.resize(np.array([n % 2**64 for n in centres], np.uint64), rows.length).view(np.int64) + steps


@for_all
def single_bits(rows: Rows) -> Array:
    """Zeros, and powers of two that a narrower type or an integer would take for zero."""
    draws, shape = rows.draws, rows.shape
    if rows.dtype.inexact:
        reach = np.frexp(rows.dtype.largest)[1] - 2
        return np.ldexp(draws.integers(0, 1, shape), draws.integers(-reach, reach, shape), dtype=np.float64)
    return draws.integers(0, 1, shape) << draws.integers(0, rows.dtype.bounds[1].bit_length() - 1, shape)


@for_all
def high_bits(rows: Rows) -> Array:
    """Powers of two from an integer's upper half, so that a type of half the width takes every one for zero."""
    width = 8 * rows.dtype.dtype.itemsize
    return 1 << rows.draws.integers(width // 2, width - 2, rows.shape)


@maker
def shift_counts(wanted: Wanted) -> Array:
    """Mostly within the width of the dtype, and a little past either end."""
    return wanted.draws.integers(-1, 8 * wanted.call.dtype.dtype.itemsize + 1, wanted.shape)


def _partners(wanted: Wanted) -> Array:
    """For each element, the first element of x that it meets."""
    x = wanted.earlier["x"]
    if not x.size:
        return np.zeros(wanted.shape, x.dtype)
    spread = np.broadcast_to(x, np.broadcast_shapes(x.shape, wanted.shape))
    return spread[(0,) * (spread.ndim - len(wanted.shape)) + tuple(map(slice, wanted.shape))]


def _moved(wanted: Wanted, x: Array, by: Array) -> Array:
    """Floats move in proportion to their size, and integers by whole steps."""
    if wanted.dtype.inexact:
        return x.astype(np.result_type(np.float64, wanted.dtype.compute)) * (1 + by)
    return (
        x ^ (np.abs(by) > 1e-4)
        if wanted.dtype is BOOL
        else x + np.rint(np.clip(by * 1e4, -2, 2)).astype(int).astype(x.dtype)
    )


@maker
def close_to_x(wanted: Wanted) -> Array:
    """Equal to x, or off by amounts on both sides of any tolerance. Every eighth element is unrelated."""
    draws, shape, x = wanted.draws, wanted.shape, _partners(wanted)
    moved = _moved(wanted, x, draws.binades(-20, 0, shape) * (draws.integers(0, 3, shape) > 0))
    return np.where(draws.integers(0, 7, shape) > 0, moved, np.roll(x, 1).astype(moved.dtype))


@maker
def x_but_for_one(wanted: Wanted) -> Array:
    """Equal to x but for one element, which is the last half of the time, and may still be close."""
    draws, by = wanted.draws, np.zeros(wanted.shape)
    by.flat[draws.pick([by.size - 1, draws.pick(range(by.size))])] = draws.pick([0, 1e-6, 1e-3, 0.125])
    return _moved(wanted, _partners(wanted), by)
