import builtins
from typing import TypeVar, cast

import numpy as np

from opgold.reference.algorithms.exponentials import sum_of_exponentials
from opgold.reference.algorithms.extremes import either_zero, extreme_keys, first_extreme, largest, smallest
from opgold.reference.algorithms.norms import p_norm, root
from opgold.reference.arithmetic.ball import Axes, Ball, concatenate, where
from opgold.reference.arithmetic.comparison import Truth, equal
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.functions import exp, log
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.log_sums import cumulative_log_sum
from opgold.reference.arithmetic.products import cumulative_product, product
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows, from_rows, taken
from opgold.reference.arithmetic.selection import shift
from opgold.reference.arithmetic.sums import cumulative_sum
from opgold.spec.call import Call

Inexact = TypeVar("Inexact", Real, Complex)


def sum(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return x.sum(dims, keepdim)


def mean(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return x.mean(dims, keepdim)


def centred(x: Inexact, dims: Axes) -> Inexact:
    deviation = x - x.mean(dims, keepdim=True, running=True)
    if not x.model.overflows:
        return deviation
    # Merging two of Welford's states squares the difference of their means, and an empty state's mean is 0.
    squares = np.square(x.size).sum(x.axes(dims), keepdims=True) * x.count(dims)
    return deviation.unjudged_where((squares > x.model.largest) & np.isfinite(x.size).all(x.axes(dims), keepdims=True))


def var(x: Inexact, dims: Axes, correction: int, keepdim: bool) -> Real:
    squares = cast(Real, centred(x, dims).squared_modulus())
    return squares.sum(dims, keepdim, running=True) / builtins.max(x.count(dims) - correction, 0)


def std(x: Inexact, dims: Axes, correction: int, keepdim: bool) -> Real:
    return root(var(x, dims, correction, keepdim), 2)


def logsumexp(x: Real, dims: Axes, keepdim: bool) -> Real:
    top = shift(x, dims, finite=True)
    return (log(sum_of_exponentials(exp(x - top), dims)) + top).squeezed(dims, keepdim)


def nansum(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return (where(x.surely_nan(), 0, x) if isinstance(x, Real) else x).sum(dims, keepdim)


def nanmean(x: Real, dims: Axes, keepdim: bool) -> Ball:
    return nansum(x, dims, keepdim) / where(x.surely_nan(), 0, x.constant(1)).sum(dims, keepdim)


def prod(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return product(x, dims, keepdim)


def norm(x: Ball, dims: Axes, keepdim: bool, call: Call) -> Ball:
    return p_norm(x, call["p"], dims, keepdim)


def trace(x: Ball) -> Ball:
    return x.move(np.diagonal).sum(0)


def _some(truth: Truth, dims: Axes, keepdim: bool) -> Truth:
    return as_rows(truth, dims, keepdim).move(lambda rows: np.asarray(rows.any(-1)))


def any(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return _some(~equal(x, 0), dims, keepdim)


def all(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return ~_some(equal(x, 0), dims, keepdim)


def count_nonzero(x: Ball, dims: Axes) -> Ball:
    rows = as_rows(~equal(x, 0), dims)
    count, doubts = (np.asarray(mask.sum(-1)) for mask in (rows.value, rows.undecided))
    if not doubts.any():
        return Integer(rows.model, count)
    return Real(rows.model, rows.model.numbers.lift(count.astype(np.float64)), doubts.astype(np.float64))


def amax(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return largest(x, dims, keepdim)


def amin(x: Ball, dims: Axes, keepdim: bool) -> Ball:
    return smallest(x, dims, keepdim)


def aminmax(x: Ball, dim: int | None, keepdim: bool) -> tuple[Ball, Ball]:
    return smallest(x, dim, keepdim), largest(x, dim, keepdim)


def _located(x: Real | Integer, dims: Axes | None, keepdim: bool, largest: bool) -> tuple[Ball, Ball]:
    rows = as_rows(x, dims, keepdim)
    values, indices = first_extreme(rows, largest)
    if not isinstance(rows, Real) or rows.untouched or rows.exact or x.model.ideal:
        return values, Integer(x.model, indices)
    # An earlier op's rounding can change which element wins.
    winner = cast(Real, values)[..., None]
    margin = rows.radius + winner.radius
    rivals = (np.abs(rows.near - winner.near) <= margin) & (margin > 0)
    is_open = (rivals & (np.arange(rows.shape[-1]) != indices[..., None])).any(-1)
    if not is_open.any():
        return values, Integer(x.model, indices)
    reach = np.where(rivals, rows.radius, 0).max(-1)
    return cast(Real, values).widened_to(reach), Real.of(x.model, indices.astype(np.float64)).unjudged_where(is_open)


def max(x: Real | Integer, dim: int | None, keepdim: bool) -> tuple[Ball, Ball]:
    return _located(x, dim, keepdim, largest=True)


def min(x: Real | Integer, dim: int | None, keepdim: bool) -> tuple[Ball, Ball]:
    return _located(x, dim, keepdim, largest=False)


def argmax(x: Real | Integer, dims: Axes, keepdim: bool) -> Ball:
    return _located(x, dims, keepdim, largest=True)[1]


def argmin(x: Real | Integer, dims: Axes, keepdim: bool) -> Ball:
    return _located(x, dims, keepdim, largest=False)[1]


def cumsum(x: Ball, dim: int) -> Ball:
    return cumulative_sum(x, dim)


def cumprod(x: Ball, dim: int) -> Ball:
    return cumulative_product(x, dim)


def logcumsumexp(x: Real, dim: int) -> Real:
    return from_rows(cumulative_log_sum(as_rows(x, dim)), x, dim) if x.value.size else x


def _records(x: Real | Integer, dim: int, largest: bool) -> tuple[Ball, Ball]:
    rows = as_rows(x, dim)
    keys = extreme_keys(rows, largest)
    is_record = keys == np.maximum.accumulate(keys, -1)
    indices = np.maximum.accumulate(np.where(is_record, np.arange(keys.shape[-1]), 0), -1)
    return from_rows(either_zero(taken(rows, indices)), x, dim), from_rows(Integer(x.model, indices), x, dim)


def cummax(x: Real | Integer, dim: int) -> tuple[Ball, Ball]:
    return _records(x, dim, largest=True)


def cummin(x: Real | Integer, dim: int) -> tuple[Ball, Ball]:
    return _records(x, dim, largest=False)


def _steps(rows: Ball) -> Ball:
    earlier, later = rows[..., :-1], rows[..., 1:]
    if isinstance(rows, Integer) and rows.value.dtype == bool:
        return rows.merge(np.not_equal, [cast(Integer, later), cast(Integer, earlier)])
    return later - earlier


def diff(x: Ball, n: int, dim: int, prepend: Ball | None, append: Ball | None) -> Ball:
    if not n:
        return x
    rows = _steps(as_rows(concatenate([part for part in (prepend, x, append) if part is not None], dim), dim))
    if n > rows.shape[-1]:
        return from_rows(rows[..., :0], x, dim)
    for _ in range(n - 1):
        rows = _steps(rows.narrowed())
    return from_rows(rows, x, dim)
