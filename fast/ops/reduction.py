from math import inf
from typing import Any

import numpy as np

from opgold.fast.algorithms import rows, scans
from opgold.fast.algorithms.norms import p_norm
from opgold.fast.core.device import Device, Pass
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.shape import concat
from opgold.fast.scalar.arithmetic import add, divide, maximum, minimum, multiply, negate, squared_modulus, subtract
from opgold.fast.scalar.elementary import log, sqrt
from opgold.fast.scalar.exponential import exp_of_negative
from opgold.fast.scalar.primitives import by_type, like, mostly, scalar, select
from opgold.fast.scalar.special import logaddexp
from opgold.spec.dtypes import BOOL, F64, I64, DType, Shape

LONGEST_PROBED = 1 << 24  # An f32 holds every position in such a row.


@scalar
def _per_degree_of_freedom(total: Any, _: Any, count: Any, correction: Any) -> Any:
    # Squared moduli are summed in the data's type, and a complex division by 0 would give NaN.
    return like(total, divide(total.real, like(total.real, maximum(count - correction, like(count, 0)))))


@scalar
def average(total: Any, _: Any, count: Any, __: Any) -> Any:
    return divide(total, like(total, count))


@scalar
def _below_top(x: Any, top: Any) -> Any:
    # An infinite maximum must not cancel itself to NaN.
    return select(x == top, like(x, 0), x - top)


@scalar
def below_other_top(total: Any, own: Any, top: Any, _: Any) -> Any:
    """A sum of exponentials, shifted by another maximum. Elements that are all −inf add nothing."""
    return select(own == like(own, -inf), like(total, 0), total * exp_of_negative(_below_top(own, top)))


@scalar
def about_other_mean(total: Any, own: Any, mean: Any, count: Any) -> Any:
    """A sum of squared deviations, taken about another point than the elements' own mean."""
    return total + like(total, count) * squared_modulus(own - mean)


@scalar
def _log_plus(total: Any, top: Any, *_: Any) -> Any:
    return log(total) + top


@scalar
def _deviation(total: Any, mean: Any, count: Any, correction: Any) -> Any:
    return like(total, sqrt(_per_degree_of_freedom(total, mean, count, correction).real))


@scalar
def _unless_nan(x: Any) -> Any:
    return select(x == x, x, like(x, 0))


@scalar
def _is_number(x: Any) -> Any:
    return select(x == x, like(x, 1), like(x, 0))


@scalar
def _is_nonzero(x: Any) -> Any:
    return select(x != like(x, 0), like(x, 1), like(x, 0))


@scalar
def _is_zero(x: Any) -> Any:
    return select(x == like(x, 0), like(x, 1), like(x, 0))


@scalar
def _is_none(total: Any, *_: Any) -> Any:
    return _is_zero(total)


_reversed = by_type("_reversed", float=negate, integer=scalar(lambda x: like(x, ~x)))


@scalar
def _reversed_back(total: Any, *_: Any) -> Any:
    return _reversed(total)


@scalar
def _earliness(x: Any, extreme: Any, position: Any) -> Any:
    """It is largest at the first place that holds the extreme."""
    return select((x == extreme) | (x != x), like(x, np.int32(LONGEST_PROBED - position)), like(x, 0))


@scalar
def _position(earliness: Any, *_: Any) -> Any:
    return like(earliness, LONGEST_PROBED) - earliness


@scalar
def _first_largest(a: Any, b: Any) -> Any:
    return a if a[0] >= b[0] or a[0] != a[0] else b


@scalar
def _first_smallest(a: Any, b: Any) -> Any:
    return a if a[0] <= b[0] or a[0] != a[0] else b


@scalar
def _last_largest(a: Any, b: Any) -> Any:
    return a if mostly(a[0] > b[0]) else _first_largest(b, a)


@scalar
def _last_smallest(a: Any, b: Any) -> Any:
    return a if mostly(a[0] < b[0]) else _first_smallest(b, a)


_LARGEST, _SMALLEST = Pass("max"), Pass("max", term=_reversed, close=_reversed_back)
_FIRST_PLACE = Pass("max", probe=_earliness, close=_position)
MEAN = Pass("sum", close=average)
_VARIANCE = Pass("sum", step=subtract, term=squared_modulus, close=_per_degree_of_freedom, rebase=about_other_mean)
_SHIFTED_EXPONENTIALS = Pass("sum", step=_below_top, term=exp_of_negative, close=_log_plus, rebase=below_other_top)
LOG_SUM_EXP = Pass("max"), _SHIFTED_EXPONENTIALS


def sum(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("sum"),), x, dims, x.dtype)


def mean(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (MEAN,), x, dims, x.dtype)


def var(device: Device, x: Tensor, dims: Shape, correction: int) -> Tensor:
    return rows.reduce(device, (MEAN, _VARIANCE), x, dims, x.dtype.real, correction)


def logsumexp(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, LOG_SUM_EXP, x, dims, x.dtype)


def std(device: Device, x: Tensor, dims: Shape, correction: int) -> Tensor:
    return rows.reduce(device, (MEAN, _VARIANCE._replace(close=_deviation)), x, dims, x.dtype.real, correction)


def _sum_of_numbers(device: Device, x: Tensor, dims: Shape, dtype: DType) -> Tensor:
    return rows.reduce(device, (Pass("sum", term=_unless_nan),), x, dims, dtype)


def nansum(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return _sum_of_numbers(device, x, dims, x.dtype) if x.dtype.inexact else sum(device, x, dims)


def count_numbers(device: Device, x: Tensor, dims: Shape) -> Tensor:
    """How many elements are not NaN."""
    return sum(device, device.map(_is_number, x, dtype=I64), dims)


def nanmean(device: Device, x: Tensor, dims: Shape) -> Tensor:
    total, count = _sum_of_numbers(device, x, dims, x.dtype.compute), count_numbers(device, x, dims)
    return device.map(divide, total, device.cast(count, total.dtype), dtype=x.dtype)


def prod(device: Device, x: Tensor, dims: Shape) -> Tensor:
    if device.is_host:
        return rows.reduce(device, (Pass("product"),), x, dims, x.dtype)
    return scans.fold(device, multiply, x, dims, empty=1)


def norm(device: Device, x: Tensor, p: float, dims: Shape) -> Tensor:
    return p_norm(device, x, p, dims)


def trace(device: Device, x: Tensor) -> Tensor:
    return sum(device, x.diagonal(0, 0, 1), (0,))


def any(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("sum", term=_is_nonzero),), x, dims, BOOL)


def all(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("sum", term=_is_zero, close=_is_none),), x, dims, BOOL)


def count_nonzero(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return rows.reduce(device, (Pass("sum"),), device.cast(x, BOOL), dims, I64)


def _axes(x: Tensor, dim: int | None) -> Shape:
    return tuple(range(x.ndim)) if dim is None else (dim,)[: x.ndim]


def amax(device: Device, x: Tensor, dims: Shape) -> Tensor:
    if x.dtype.inexact or device.is_host:
        return rows.reduce(device, (_LARGEST,), x, dims, x.dtype)
    return scans.fold(device, maximum, x, dims)


def amin(device: Device, x: Tensor, dims: Shape) -> Tensor:
    if x.dtype.inexact or device.is_host:
        return rows.reduce(device, (_SMALLEST,), x, dims, x.dtype)
    return scans.fold(device, minimum, x, dims)


def aminmax(device: Device, x: Tensor, dim: int | None) -> list[Tensor]:
    return [amin(device, x, _axes(x, dim)), amax(device, x, _axes(x, dim))]


def _located(device: Device, largest: bool, x: Tensor, dims: Shape, with_values: bool) -> list[Tensor]:
    """The extremes if they are wanted, and then their first places."""
    lines = rows.as_rows(device, x, dims)
    if not device.is_host or lines.shape[1] > LONGEST_PROBED:
        return scans.fold(device, _first_largest if largest else _first_smallest, lines, (1,), indexed=True)
    # An extreme alone vectorises, and so does a search for it.
    places = rows.reduce(device, (_LARGEST if largest else _SMALLEST, _FIRST_PLACE), lines, (1,), I64)
    if not with_values:
        return [places]
    return [device.produce(places.shape, x.dtype, device.gather_into, device.contiguous(lines), places), places]


def max(device: Device, x: Tensor, dim: int | None) -> list[Tensor]:
    return _located(device, True, x, _axes(x, dim), with_values=True)


def min(device: Device, x: Tensor, dim: int | None) -> list[Tensor]:
    return _located(device, False, x, _axes(x, dim), with_values=True)


def argmax(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return _located(device, True, x, dims, with_values=False)[-1]


def argmin(device: Device, x: Tensor, dims: Shape) -> Tensor:
    return _located(device, False, x, dims, with_values=False)[-1]


def cumsum(device: Device, x: Tensor, dim: int) -> Tensor:
    return scans.scan(device, add, x, dim)


def cumprod(device: Device, x: Tensor, dim: int) -> Tensor:
    return scans.scan(device, multiply, x, dim)


def logcumsumexp(device: Device, x: Tensor, dim: int) -> Tensor:
    """In f64, since a logarithm in f32 soon stops growing."""
    return scans.scan(device, logaddexp, device.cast(x, F64), dim)


def cummax(device: Device, x: Tensor, dim: int) -> list[Tensor]:
    return scans.scan(device, _last_largest, x, dim, indexed=True)


def cummin(device: Device, x: Tensor, dim: int) -> list[Tensor]:
    return scans.scan(device, _last_smallest, x, dim, indexed=True)


def diff(device: Device, x: Tensor, n: int, dim: int, prepend: Tensor | None, append: Tensor | None) -> Tensor:
    if not n:
        return device.copy(x)
    parts = [part for part in (prepend, x, append) if part is not None]
    y = concat(device, parts, dim) if len(parts) > 1 else x
    if n >= y.shape[dim]:
        return y.narrow(dim, 0, 0)
    for _ in range(n):
        # A difference of bools is stored as whether it is nonzero, which is their exclusive or.
        y = device.map(subtract, y.sliced(dim, 1), y.sliced(dim, 0, -1), dtype=x.dtype.compute if n > 1 else x.dtype)
    return y
