"""Recognize common shapes of error in one output.

A small output fits many shapes by chance. So each test says whether the output fits its shape, and has words only
where the output shows it beyond chance.
"""

from collections.abc import Iterator
from functools import cached_property
from math import inf, prod
from typing import NamedTuple

import numpy as np

from opgold.oracle.failures.comparison import Comparison
from opgold.oracle.judging.verdict import show_number
from opgold.spec.dtypes import Array

GROSS = 0.05  # A relative error.
CHANCE = 0.02
FEWEST_VALUES = 4  # Different ones, for a shape that is told by values.
SAMPLE = 1024  # Of the wrong elements, for a shape that is told by values.

TAIL = "an unwritten tail"
SHIFTED = "shifted elements"
TRANSPOSED = "transposed elements"
FACTOR = "a constant factor"
TILE = "an unwritten tile"
WRONG_TAIL = "a wrong tail"
ROW_FACTOR = "a factor for each row"
MISPLACED = "right values in wrong places"
EACH_ROW, WHOLE = "each row", "the whole"

Range = tuple[float, float]


class Shapes(NamedTuple):
    words: dict[str, str]  # For each shape that fits. They are empty where it is not shown.
    factors: Range | None = None  # Those that would explain the wrong elements.
    ends: frozenset[str] = frozenset()  # What an unwritten tail may be the end of.


class _Output:
    """Of the grossly wrong elements, if it has any, so that a second and milder fault does not hide their shape."""

    def __init__(self, comparison: Comparison) -> None:
        self.comparison, self.got, self.true = comparison, comparison.got, comparison.true
        gross = comparison.relative >= GROSS
        self.wrong: Array = gross if gross.any() else comparison.wrong
        self.places = comparison.whole(self.wrong)
        self.count = int(self.places.sum())
        every = np.flatnonzero(self.wrong)
        # Neighbours, which may share a row, and others from all over.
        self.at = (
            every if every.size <= SAMPLE else np.union1d(every[: SAMPLE // 2], every[:: 2 * every.size // SAMPLE])
        )
        self.is_varied = np.unique(self.true.take(self.at)).size >= FEWEST_VALUES
        self.is_tiny = not self.is_varied and np.unique(self.true.flat[:SAMPLE]).size < FEWEST_VALUES

    def is_by_chance(self, share: float, limit: float = CHANCE) -> bool:
        """That all would lie in such a share of the output. Where whole rows are wrong, each counts once."""
        rows = self.places.reshape(-1, self.places.shape[-1] if self.places.ndim else 1)
        hit = rows.any(1)
        return bool(share ** (int(hit.sum()) if rows[hit].all() else self.count) > limit)

    @cached_property
    def filled(self) -> tuple[Array, float, str] | None:
        """Where it holds the one value that all the wrong elements hold."""
        fill = float(self.got.flat[self.at[0]])
        same = np.isnan(self.got) if np.isnan(fill) else self.got == fill
        if np.isinf(fill) or (self.wrong & ~same).any():
            return None
        return ~self.comparison.whole(np.asarray(~same)), fill, show_number(self.comparison.parts.flat[self.at[0]])

    def matches(self, sources: Array) -> Array:
        """For each element of the sample, whether it is what was expected at another place."""
        got, true, width = self.got.take(self.at), self.true.take(sources), self.comparison.width.take(sources)
        is_near = np.abs(got - true) <= np.minimum(width, GROSS * np.abs(true))
        return np.asarray(is_near | (got == true) | (np.isnan(got) & np.isnan(true)))


def _along(axis: int | None, rank: int) -> str:
    return "" if axis is None or rank < 2 else " of each row" if axis == rank - 1 else f" along axis {axis}"


def _lines(mask: Array) -> Iterator[tuple[int | None, Array]]:
    """With each axis in front, from the last, and then flattened."""
    for axis in reversed(range(mask.ndim)):
        yield axis, np.moveaxis(mask, axis, 0).reshape(mask.shape[axis], -1)
    yield None, mask.reshape(-1, 1)


def _last(count: int, length: int) -> str:
    return f"the last {count:,} of {length:,} elements"


def _tail(output: _Output) -> str | None:
    if not (found := output.filled):
        return None
    same, fill, text = found
    is_blank, rank = fill == 0 or np.isnan(fill), same.ndim
    if same.all():
        return "" if is_blank else None
    covered, ends = np.zeros(same.shape, bool), []
    for (axis, lines), (_, wrong) in zip(_lines(same), _lines(output.places), strict=True):
        start = int(np.flatnonzero(~lines.all(1))[-1]) + 1
        if start == len(lines):
            continue
        if not wrong[:start].any():
            # A running sum that has stalled ends in one value too, but in that which it had reached.
            before = np.take(output.got, start - 1, axis) if axis is not None else output.got.flat[start - 1]
            if not is_blank and (output.count < 2 or np.allclose(before, fill, GROSS, 0)):
                return None
            words = f"{_last(len(lines) - start, len(lines))}{_along(axis, rank)} hold {text}"
            return "" if output.is_by_chance(1 - start / len(lines)) else words
        if axis is not None:
            np.moveaxis(covered, axis, 0)[start:] = True
            ends.append(str(axis))
    if not is_blank or (output.places & ~covered).any():
        return None
    return "" if output.is_by_chance(covered.mean()) else f"the ends of axes {' and '.join(ends[::-1])} hold {text}"


def _ends(output: _Output) -> Iterator[str]:
    if found := output.filled:
        for name, length in ((EACH_ROW, found[0].shape[-1:]), (WHOLE, (found[0].size,))):
            same, wrong = (each.reshape(-1, *length or (1,)) for each in (found[0], output.places))
            if same[:, int(np.argmax(wrong.any(0))) :].all():
                yield name


def _tile(output: _Output) -> str | None:
    if not (found := output.filled) or not (found[1] == 0 or np.isnan(found[1])):
        return None
    box = tuple(slice(int(at.min()), int(at.max()) + 1) for at in np.nonzero(np.atleast_1d(output.places)))
    if not (inside := np.atleast_1d(found[0])[box]).all():
        return None
    if output.count < FEWEST_VALUES or output.is_by_chance(inside.size / output.places.size, CHANCE**2):
        return ""
    return f"the elements [{', '.join(f'{cut.start}:{cut.stop}' for cut in box)}] hold {found[2]}"


def _wrong_tail(output: _Output) -> str | None:
    words = None
    for axis, lines in _lines(output.places):
        count = len(lines) - int(np.argmax(lines.any(1)))
        if axis in (None, output.places.ndim - 1) and count <= min(len(lines) / 2, 128):
            if not output.is_by_chance(count / len(lines), CHANCE**2):
                return f"only {_last(count, len(lines))}{_along(axis, output.places.ndim)} are wrong"
            words = ""
    return words


def _shifted(output: _Output) -> str | None:
    """What comes in at an edge may be anything."""
    got, true, width = output.got.reshape(-1), output.true.reshape(-1), output.comparison.width.reshape(-1)
    wrong = output.at[np.isfinite(got[output.at])]
    if not output.is_varied or not wrong.size:
        return "" if output.is_tiny else None
    if np.median(output.comparison.relative.take(output.at)) < GROSS / 10:
        return None
    offsets: list[int] = []
    for at in wrong[[wrong.size // 3, wrong.size // 2, 2 * wrong.size // 3]]:
        found = at - np.flatnonzero(np.abs(true - got[at]) <= width)
        offsets += found[np.argsort(np.abs(found), kind="stable")][:2].tolist()
    shape = output.places.shape
    for offset in filter(None, dict.fromkeys(offsets)):
        matches = output.matches((output.at - offset) % got.size)
        if matches.mean() >= 0.5 and np.unique(got[output.at[matches]]).size >= FEWEST_VALUES:
            offset //= 1 + output.comparison.is_complex
            strides = [(axis, prod(shape[axis + 1 :])) for axis in range(len(shape)) if shape[axis] > 1]
            axis, stride = next(((axis, each) for axis, each in strides if offset % each == 0), (0, 1))
            places = f"{abs(offset) // stride:,} place{'s' * (abs(offset) > stride)}"
            along = f" along axis {axis}" * (stride > 1)
            words = f"the elements lie {places} too {'late' if offset > 0 else 'early'}{along}"
            return words if matches.mean() >= 0.7 else ""
    return None


def _transposed(output: _Output) -> str | None:
    shape, rank = output.got.shape, output.places.ndim
    if sum(length > 1 for length in output.places.shape) < 2:
        return None
    swapped = [*range(rank - 2), rank - 1, rank - 2, *range(rank, len(shape))]
    for order in [swapped, [*reversed(range(rank)), *range(rank, len(shape))]][: rank - 1]:
        other = tuple(shape[axis] for axis in order)
        back = np.argsort(order)
        stored, read = np.unravel_index(output.at, other), np.unravel_index(output.at, shape)
        for index, lengths in (([stored[axis] for axis in back], shape), ([read[axis] for axis in order], other)):
            if output.matches(np.ravel_multi_index(index, lengths)).all():
                which = "its last two axes swapped" if order is swapped else "its axes reversed"
                return f"it is the expected output, stored with {which}" * output.is_varied
    return None


def _misplaced(output: _Output) -> str | None:
    if np.median(output.comparison.relative.take(output.at)) < GROSS:
        return None
    got, true = np.sort(output.got[output.wrong]), np.sort(output.true[output.wrong])
    width = np.minimum(np.median(output.comparison.width.take(output.at)) * 16, 1e-3 * np.abs(true))
    if not ((np.abs(got - true) <= width) | (got == true) | (np.isnan(got) & np.isnan(true))).all():
        return None
    return "the wrong elements are the expected ones in another order" * output.is_varied


def _factor_bounds(output: _Output) -> tuple[Array, Array]:
    """For each element of the sample, the least and the greatest factor that it allows. An infinity allows any."""
    got, true, width = (each.take(output.at) for each in (output.got, output.true, output.comparison.width))
    dtype, ratio, told = output.comparison.dtype.real, got / true, np.isfinite(got) & np.isfinite(true)
    slack = np.abs(ratio) * (width / np.abs(true) + 2 * (dtype.unit if dtype.inexact else 1e-16))
    slack = slack + (dtype.smallest / np.abs(true) if dtype.inexact else 0)
    return np.where(told, np.fmin(ratio - slack, inf), -inf), np.where(told, np.fmax(ratio + slack, -inf), inf)


def _is_sharp(least: Array, most: Array) -> Array:
    """Whether a factor in these bounds is plainly neither 1 nor 0."""
    return np.asarray(2 * (most - least) < np.minimum(np.abs(least - 1), np.abs(least)))


def factor_text(factors: Range) -> str:
    """The shortest number in the range."""
    middle = factors[0] / 2 + factors[1] / 2
    texts = (f"{middle:.{digits}g}" for digits in range(1, 18))
    return f"{float(next((text for text in texts if factors[0] <= float(text) <= factors[1]), middle)):.12g}"


def _row_factors(output: _Output, least: Array, most: Array) -> str | None:
    sharp, index = _is_sharp(least, most), np.unravel_index(output.at, output.got.shape or (1,))
    for axis in reversed(range(output.places.ndim)) if sharp.sum() >= FEWEST_VALUES else ():
        starts = np.ravel_multi_index(
            [0 * own if other == axis else own for other, own in enumerate(index)], output.got.shape
        )
        order = np.argsort(starts, kind="stable")
        rows = np.flatnonzero(np.diff(starts[order], prepend=-1))
        agree = np.maximum.reduceat(least[order], rows) <= np.minimum.reduceat(most[order], rows)
        if agree.all() and np.add.reduceat(sharp[order].astype(int), rows).max() >= FEWEST_VALUES:
            along = f" along axis {axis}" * (axis < output.places.ndim - 1)
            return f"the wrong elements of a row{along} are all off by one factor" * output.is_varied
    return None


def _factors(output: _Output) -> Shapes:
    least, most = _factor_bounds(output)
    whole, by_row = (float(least.max()), float(most.min())), _row_factors(output, least, most)
    words = {} if by_row is None else {ROW_FACTOR: by_row}
    if whole[0] > whole[1] or np.isnan(output.got.take(output.at)).any():
        return Shapes(words)
    is_shown = np.unique(np.abs(output.true.take(output.at[_is_sharp(least, most)]))).size >= FEWEST_VALUES
    is_spared = ~output.wrong & np.isfinite(output.true) & (np.abs(output.true) > output.comparison.width)
    text = f"each {'wrong one' if is_spared.any() else 'element'} is {factor_text(whole)} times the expected value"
    words = {ROW_FACTOR: "", **words} if whole[0] * whole[1] > 0 else words
    return Shapes({**words, FACTOR: text if is_shown else ""}, whole)


_TESTS = {
    TAIL: _tail, TRANSPOSED: _transposed, SHIFTED: _shifted, TILE: _tile, WRONG_TAIL: _wrong_tail, MISPLACED: _misplaced
}  # fmt: skip
# In the order in which they are preferred. The loose ones also come of rounding and overflow.
FIRM = (TAIL, TRANSPOSED, SHIFTED, FACTOR)
LOOSE = (TILE, WRONG_TAIL, MISPLACED, ROW_FACTOR)


@np.errstate(all="ignore")
def shapes_of(comparison: Comparison) -> Shapes:
    if comparison.allowed.all():
        return Shapes({})
    output = _Output(comparison)
    words, factors, _ = _factors(output)
    words |= {name: found for name, test in _TESTS.items() if (found := test(output)) is not None}
    ends = frozenset(_ends(output) if TAIL in words else ())
    return Shapes({name: words[name] for name in (*FIRM, *LOOSE) if name in words}, factors, ends)


def shape_text(shapes: Shapes) -> str:
    return next((f"{name}: {words}" for name, words in shapes.words.items() if words), "")
