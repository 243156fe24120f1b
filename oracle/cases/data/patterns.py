"""Patterns of data, each aimed at a kind of fault. An op's entry lists those that suit it."""

from collections.abc import Callable
from dataclasses import dataclass
from math import frexp, sqrt
from typing import Any

import numpy as np

from opgold.oracle.cases.data.draws import Draws
from opgold.spec.dtypes import BOOL, DTYPES, F64, Array, DType, Shape


@dataclass
class Rows:
    """What a pattern fills: rows that run along the axes which the op mixes."""

    draws: Draws
    dtype: DType  # Real.
    shape: Shape  # (rows, length).
    role: int  # The tensor's place among the call's data tensors.
    mixed: bool  # Whether the op combines the elements of a row.

    @property
    def length(self) -> int:
        return self.shape[1]

    def edges(self) -> Array:
        """Positions where blocks and vectors begin and end."""
        n = self.length
        starts = {start for k in range(2, n.bit_length()) for start in (1 << k, (n - 1) >> k << k)}
        return np.array(sorted({0, n - 1} | {i for start in starts for i in (start - 1, start) if 0 <= i < n}))

    def one_place_each(self) -> tuple[Array, Array]:
        """One position in each row: last, first, at edges, or anywhere. The last of several rows gets none."""
        rows = np.arange(max(self.shape[0] - 1, 1))
        edge, anywhere = self.draws.among(self.edges(), rows.shape), self.draws.integers(0, self.length - 1, rows.shape)
        return rows, np.choose((rows + self.draws.pick(range(4))) % 4, [self.length - 1, 0, edge, anywhere])

    def diluted(self, extreme: Array) -> Array:
        """Keep an ordinary row or element, so that the case says something even where the rest cannot be judged."""
        if not self.mixed and extreme.size > 1:
            extreme[0, 0] = 2.5 + self.role
        elif self.shape[0] > 1:
            extreme[-1] = self.draws.bell((self.length,))
        return extreme


Fill = Callable[[Rows], Array]
PATTERNS: dict[str, Fill] = {}
FOR_INTEGERS: set[str] = set()
# These put a special value in an ordinary tensor. Cases apply them to one operand at a time.
PLANTED = {"nan": [np.nan], "inf": [np.inf], "neginf": [-np.inf], "infs": [np.inf, -np.inf], "zeros": [0.0, -0.0]}
# Every op gets these two, as far as it takes such values.
PEPPERED, SALTED = "peppered", "salted"


def for_floats(fill: Fill) -> Fill:
    PATTERNS[fill.__name__.rstrip("_")] = fill
    return fill


def for_all(fill: Fill) -> Fill:
    FOR_INTEGERS.add(fill.__name__)
    return for_floats(fill)


def _exponent(x: float) -> int:
    return frexp(x)[1] - 1


@for_all
def normal(rows: Rows) -> Array:
    if rows.dtype.inexact:
        return rows.draws.bell(rows.shape)
    least, most = rows.dtype.bounds
    return rows.draws.integers(max(least, -100), min(most, 100), rows.shape)


@for_all
def bits(rows: Rows) -> Array:
    """Any bit pattern."""
    raw = rows.draws.bits(rows.shape)
    if rows.dtype is BOOL:
        return raw & 1
    if not rows.dtype.inexact:
        return raw.astype(np.int64)
    return rows.diluted(_decoded(raw, rows.dtype))


def _decoded(raw: Array, dtype: DType) -> Array:
    raw = raw & (1 << dtype.bits) - 1
    floats = raw.astype(f"u{dtype.dtype.itemsize}").view(dtype).astype(np.float64)
    return np.where(np.isnan(floats), np.nan, floats)  # Conversions treat a NaN's payload differently.


@for_floats
def every(rows: Rows) -> Array:
    """Every value of a 16-bit or narrower type, given room."""
    return _decoded(np.arange(rows.shape[0] * rows.length).reshape(rows.shape), rows.dtype)


@for_all
def wide(rows: Rows) -> Array:
    """Magnitudes far apart."""
    if not rows.dtype.inexact:
        return bits(rows) >> rows.draws.integers(0, 63, rows.shape).astype(np.uint8)
    top = min(_exponent(rows.dtype.largest) // 2, 16)
    return rows.draws.binades(-2 * top, top, rows.shape)


def special_values(dtype: DType) -> Array:
    if dtype.inexact:
        sizes = [0, 1, 2, 0.5, 3, dtype.smallest, dtype.smallest_normal, dtype.largest, np.inf]
        return np.array([np.nan, *(sign * float(size) for size in sizes for sign in (1, -1))])
    least, most = dtype.bounds
    wanted = [0, 1, -1, 2, -2, 7, -7, least, least + 1, most, most - 1, 2**24 + 1, 2**31, -(2**31) - 1, 2**53 + 1]
    return np.array(sorted({n for n in wanted if least <= n <= most}), np.int64 if least else np.uint64)


@for_all
def specials(rows: Rows) -> Array:
    """The special values in turn. Two operands meet in every pair, given room."""
    table = special_values(rows.dtype)
    position = np.arange(rows.shape[0] * rows.length).reshape(rows.shape)
    turn = position + rows.role * (position // len(table)) + rows.draws.pick(range(len(table)))
    return table[turn % len(table)]


@for_floats
def tiny(rows: Rows) -> Array:
    """Subnormals, and numbers whose squares underflow. Further operands are of ordinary size half the time."""
    dtype = rows.dtype
    edge = rows.draws.binades(_exponent(dtype.smallest), _exponent(dtype.smallest_normal) + 2, rows.shape)
    other = rows.draws.bell(rows.shape) * (1 if rows.role else sqrt(dtype.smallest))
    return rows.diluted(np.where(rows.draws.signs((rows.shape[0], 1) if rows.mixed else rows.shape) > 0, edge, other))


@for_floats
def huge(rows: Rows) -> Array:
    """Near overflow, and numbers whose squares overflow."""
    largest = rows.dtype.largest
    sizes = np.array([1 / 4, 1, sqrt(largest)] if rows.role else [largest, largest, 2 * sqrt(largest)])
    size = rows.draws.among(sizes, (rows.shape[0], 1) if rows.mixed else rows.shape)
    signs = np.where(rows.draws.signs((rows.shape[0], 1)) > 0, 1, rows.draws.signs(rows.shape))
    return rows.diluted(rows.draws.uniform(0.5, 1, rows.shape) * signs * size)


@for_floats
def range_(rows: Rows) -> Array:
    """Evenly over the ranges in which exponentials saturate, overflow and underflow, and close to their ends."""
    ends = np.array([5, 10, 20, 88, 104, *([709, 745] if rows.dtype is F64 else [])])
    end = rows.draws.among(ends, rows.shape) * rows.draws.signs(rows.shape)
    close = end + rows.draws.uniform(-1.5, 1.5, rows.shape)
    return np.where(rows.draws.signs(rows.shape) > 0, close, end * rows.draws.uniform(0, 1, rows.shape))


@for_floats
def near_one(rows: Rows) -> Array:
    return 1 + rows.draws.binades(-rows.dtype.precision, -2, rows.shape)


@for_floats
def halves(rows: Rows) -> Array:
    return rows.draws.integers(-12, 12, rows.shape) / 2


# Case ids hash the data that follows from this list. The other small floats end where ordinary patterns reach.
_RANGED = (
    "i4", "i8", "i16", "i32", "i64", "u4", "u8", "u16", "u32", "u64", "f4e2m1", "f8e4m3", "f8e5m2", "f16", "bf16", "f32"
)  # fmt: skip


def _range_ends(dtype: DType) -> Array:
    """Floats on both sides of where each other type's range ends."""
    ends: list[float] = []
    for target in map(DTYPES.__getitem__, _RANGED):
        if target.inexact:
            overflows = target.largest + 2.0 ** (_exponent(target.largest) - target.precision)
            ends += [target.largest, overflows * (1 - 2 * dtype.unit), overflows]
        else:
            past = target.bounds[1] + 1.0
            ends += [0.75 * past, past * (1 - 2 * dtype.unit), past]
    return np.array([sign * end for end in sorted(set(ends)) if end <= dtype.largest for sign in (1, -1)])


@for_all
def near_ties(rows: Rows) -> Array:
    """Halfway between two values of a narrower float, or one step off. Rounding twice gets these wrong.

    Every fourth float is at the end of some type's range.
    """
    draws, shape = rows.draws, rows.shape
    precision = draws.among(np.array([2, 3, 4, 8, 11, 24]), shape)
    tie = (draws.integers(0, 2**24, shape) % (1 << precision) | 1 << precision | 1) * draws.signs(shape)
    step = draws.integers(-1, 1, shape)
    if not rows.dtype.inexact:
        room = np.maximum(rows.dtype.bounds[1].bit_length() - 2 - precision, 1)
        return (tie << draws.integers(0, 63, shape) % room) + step
    exponent = np.where(draws.signs(shape) > 0, draws.integers(-3, 3, shape), draws.integers(-26, 16, shape))
    data = np.ldexp(tie + np.ldexp(step, precision + 1 - rows.dtype.precision), exponent - precision)
    data[:, 3::4] = np.resize(draws.shuffled(list(_range_ends(rows.dtype))), data[:, 3::4].shape)
    return rows.diluted(data)


@for_floats
def positive(rows: Rows) -> Array:
    return rows.draws.uniform(0.25, 4, rows.shape)


@for_all
def negative(rows: Rows) -> Array:
    """Far below zero: a maximum that starts from 0, or padding with 0, shows."""
    return rows.draws.bell(rows.shape) * 2 - {F64: 1000}.get(rows.dtype, 120)


@for_all
def constant(rows: Rows) -> Array:
    """Rounding errors all lean one way, and a narrow accumulator stalls."""
    levels = np.array([1, 0.1, -0.7, 3]) if rows.dtype.inexact else np.array([1, 127, -3])
    return np.repeat(np.resize(levels, (rows.shape[0], 1)), rows.length, 1)


@for_all
def ramp(rows: Rows) -> Array:
    """Rising in even rows and falling in odd ones, so that a running maximum moves at every step, or never."""
    rise = np.arange(rows.length) * (8 / rows.length if rows.dtype.inexact else 1)
    return np.where(np.arange(rows.shape[0])[:, None] % 4 == 1, rise[::-1], rise)


@for_all
def spike(rows: Rows) -> Array:
    """A few elements outweigh the rest of a row however long it is, so losing one shows."""
    data = rows.draws.bell(rows.shape)
    if not rows.role:
        height = 1000 if rows.dtype.inexact else 100
        data[0::3, -1] = height
        data[1::3, rows.edges()] += height / 4
        data[2::3, rows.draws.pick(range(rows.length))] = height
    return data


@for_all
def summable(rows: Rows) -> Array:
    """Small integers, their negatives, then 1. Every order of addition is exact, and every element counts."""
    count, length = rows.shape
    if rows.role:
        return np.repeat(rows.draws.integers(1, 3, (count, 1)), length, 1)
    first = rows.draws.integers(1, 7, (count, (length - 1) // 2))
    second = -first[:, np.argsort(rows.draws.bits(first.shape[1:]), kind="stable")]
    return np.hstack([first, second, np.ones((count, 2 - length % 2), np.int64)])


@for_floats
def fine(rows: Rows) -> Array:
    """Exactly summable, with a value that needs 13 bits: TF32 and 16-bit intermediates lose it."""
    data = summable(rows)
    if not rows.role:
        data[:, rows.draws.pick(range(rows.length))] = 4097
    return data


@for_floats
def whole(rows: Rows) -> Array:
    return rows.draws.integers(1, 7, rows.shape) * rows.draws.signs(rows.shape)


@for_floats
def sparse(rows: Rows) -> Array:
    """Half zeros, which a kernel must not skip when they meet an infinity."""
    return np.where(rows.draws.signs(rows.shape) > 0, rows.draws.bell(rows.shape), 0)


@for_all
def few(rows: Rows) -> Array:
    """Zero except at the edges of blocks. However long the row, its sum is exact even in a 16-bit accumulator."""
    data = np.zeros(rows.shape)
    data[:, rows.edges()] = rows.draws.integers(1, 3, (rows.shape[0], len(rows.edges())))
    return data


@for_all
def ties(rows: Rows) -> Array:
    return rows.draws.integers(-2, 2, rows.shape)


@for_all
def collisions(rows: Rows) -> Array:
    """Ones, which an index tensor sends all to one place."""
    return np.ones(rows.shape)


@for_floats
def offset(rows: Rows) -> Array:
    """A mean far above the spread, as far as the interval at this length can still tell."""
    ratio = 2.0 ** max(min(rows.dtype.compute.precision - 4 - rows.length.bit_length(), rows.dtype.precision - 2), 1)
    return rows.draws.bell(rows.shape) + ratio * rows.draws.among(np.array([1, -0.5, 0.125]), (rows.shape[0], 1))


@for_floats
def small(rows: Rows) -> Array:
    """A variance near the usual values of eps."""
    return rows.draws.bell(rows.shape) * np.resize([3e-3, 3e-4], (rows.shape[0], 1))


@for_floats
def logits(rows: Rows) -> Array:
    return rows.draws.bell(rows.shape) * np.resize([400, 30, 8], (rows.shape[0], 1))


def _hidden(rows: Rows) -> Array:
    """In turn, rows hide their start, a scatter, their end, everything and nothing."""
    position, length = np.arange(rows.length), rows.length
    scatter = rows.draws.uniform(0, 1, rows.shape) < 0.3
    kinds: list[Any] = [position < length * 3 // 4, scatter, position > length // 3, True, False]
    return np.choose(np.arange(rows.shape[0])[:, None] % 5, kinds)


@for_floats
def masked(rows: Rows) -> Array:
    """Hidden by −inf, or in some rows by the most negative number."""
    fill = np.where(np.arange(rows.shape[0])[:, None] % 6 == 1, -rows.dtype.largest, -np.inf)
    return np.where(_hidden(rows), fill, rows.draws.bell(rows.shape))


@for_all
def mask(rows: Rows) -> Array:
    return ~_hidden(rows) if rows.dtype is BOOL else masked(rows)


@for_all
def usable_mask(rows: Rows) -> Array:
    """With −10,000 for the most negative number. A query that saw only that would leave every gradient unjudged."""
    data = mask(rows)
    return data if rows.dtype is BOOL else np.where(data == -rows.dtype.largest, -10_000, data)


@for_floats
def scale(rows: Rows) -> Array:
    return rows.draws.uniform(0.25, 1.5, rows.shape)


@for_floats
def peaked(rows: Rows) -> Array:
    """Two factors whose products overflow an exponential."""
    return rows.draws.bell(rows.shape) * (8 if rows.role < 2 else 1)


@for_floats
def opposed(rows: Rows) -> Array:
    """Two factors whose products are all far below zero."""
    return rows.draws.bell(rows.shape) * [0.125, 0.125, 1][min(rows.role, 2)] + [8, -8, 0][min(rows.role, 2)]


@for_floats
def needle(rows: Rows) -> Array:
    """A positive first factor, and a second that stands out at the edges of blocks."""
    data = rows.draws.bell(rows.shape)
    if rows.role == 0:
        return 1 + data / 8
    if rows.role == 1:
        data /= 8
        data[:, rows.edges()] += 6
    return data


def strewn(draws: Draws, data: Array, values: list[float], count: int) -> Array:
    """Each value goes to a place of its own among the first `count` elements, as far as there is room."""
    places = sorted(set(draws.integers(0, count - 1, (2 * len(values),)).tolist()))
    places = draws.shuffled(places)[: min(len(values), (count + 1) // 2)]
    data.flat[places] = draws.shuffled(values)[: len(places)]
    return data


@for_floats
def peppered(rows: Rows) -> Array:
    """Ordinary data with a few zeros and tiny numbers, which a kernel may treat apart and which hide no other fault."""
    data, dtype = rows.draws.bell(rows.shape), rows.dtype
    return strewn(rows.draws, data, [0.0, -0.0, 3 * dtype.smallest, -5 * dtype.smallest_normal], data.size)


def salt(dtype: DType) -> list[float]:
    """The square of the largest overflows f32 by far, and its product with ordinary numbers is far from doing so."""
    return [np.nan, np.inf, -np.inf, min(dtype.largest / 2, 40_000), *[2.0**83] * (dtype.largest > 2.0**83)]


@for_floats
def salted(rows: Rows) -> Array:
    """Every kind of special value at once. Where rows are mixed, those that spread stay in the first."""
    data = peppered(rows)
    return strewn(rows.draws, data, salt(rows.dtype), rows.length if rows.mixed else data.size)


def _planting(values: list[float]) -> Fill:
    def fill(rows: Rows) -> Array:
        data = rows.draws.bell(rows.shape)
        if rows.mixed and values == [np.inf]:
            data[::2] *= 60  # An infinity must also outweigh what overflows beside it.
        for value in values:
            places = rows.one_place_each()
            # An invalid operation on x86 sets its NaN's sign bit, which upsets an ordering by bits.
            data[places] = np.copysign(value, rows.draws.signs(places[0].shape)) if np.isnan(value) else value
        if not any(values):
            data[0] = np.resize(values[::-1], rows.length)
        return data

    return fill


PATTERNS.update({name: _planting(values) for name, values in PLANTED.items()})
