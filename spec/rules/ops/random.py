"""Rules of the ops that draw random numbers."""

import numpy as np

from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import DType, Shape
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.rules import constraints, shapes
from opgold.spec.rules.shapes import require_broadcast_to


@np.errstate(over="ignore")
def _rounded_down(number: float, dtype: DType) -> float:
    near = np.asarray(number).astype(dtype)
    return float(near if float(near) <= number else np.nextafter(near, np.asarray(-np.inf, dtype)))


def uniform_support(low: float, high: float, dtype: DType) -> tuple[float, float]:
    """The least and greatest number that a draw from [low, high) may be."""
    below_high = _rounded_down(float(np.nextafter(high, -np.inf)), dtype)
    return _rounded_down(low, dtype), max(below_high, -_rounded_down(-low, dtype))


@constraints.rule
def spans_floats(call: Call, low: str, high: str) -> None:
    if call[high] < call[low]:
        raise ArgumentError(call.name, high, f"must be at least {low}, {call[low]}, but is {call[high]}")
    for name, size in ((low, call[low]), (high, call[high]), (high, call[high] - call[low])):
        if abs(size) > call.dtype.largest:
            rule = f"must keep both ends and their distance within the range of {call.dtype}, but is {call[name]}"
            raise ArgumentError(call.name, name, rule)


def _exact_bounds(dtype: DType) -> tuple[int, int]:
    return (-(2**dtype.precision), 2**dtype.precision) if dtype.inexact else dtype.bounds


def whole_support(low: int, high: int | None, dtype: DType) -> tuple[int, int]:
    """The least and greatest whole number of a draw."""
    return low, _exact_bounds(dtype)[1] if high is None else high - 1


@constraints.rule
def spans_whole_numbers(call: Call, low: str, high: str) -> None:
    (least, most), (first, last) = _exact_bounds(call.dtype), whole_support(call[low], call[high], call.dtype)
    if not least <= first <= most:
        raise ArgumentError(call.name, low, f"must be in [{least}, {most}] for {call.dtype}, but is {first}")
    if last > most:
        raise ArgumentError(call.name, high, f"must be at most {most + 1} for {call.dtype}, but is {call[high]}")
    if last < first:
        raise ArgumentError(call.name, high, f"must be above {low}, {first}, but is {call[high]}")


@constraints.rule
def spread_over(call: Call, x: str, *names: str) -> None:
    """Each is a number, or a tensor like `x` that broadcasts to it."""
    for name in names:
        if is_tensor(call[name]):
            constraints.same_dtype(call, x, name)
            require_broadcast_to(call, name, call.shape(x))


@constraints.rule
def parameter_in_range(call: Call, name: str, least: float = -np.inf, most: float = np.inf) -> None:
    """Of a distribution."""
    values = np.asarray(call[name]).astype(np.float64)
    if (outside := ~(np.isfinite(values) & (values >= least) & (values <= most))).any():
        limits = f" and at least {least}" * (least > -np.inf) + f" and at most {most}" * (most < np.inf)
        raise DataError(call.name, name, f"must be finite{limits}, but holds {values[outside][0]}")


@shapes.rule
def samples_per_row(call: Call, x: str, count: str, replacement: str) -> Shape:
    shape = call.shape(x)
    if len(shape) not in (1, 2) or not shape[-1]:
        raise ShapeError(call.name, x, f"must be a vector or a matrix with columns, but has shape {list(shape)}")
    if call[count] > shape[-1] and not call[replacement]:
        raise ShapeError(call.name, count, f"must be at most {shape[-1]} without {replacement}, but is {call[count]}")
    return (*shape[:-1], call[count])


@constraints.rule
def enough_categories(call: Call, x: str, count: str, replacement: str) -> None:
    needed = 1 if call[replacement] else call[count]
    if (fewest := np.min((call[x] > 0).sum(-1), initial=needed)) < needed:
        raise DataError(call.name, x, f"must have at least {needed} positive weights in each row, but one has {fewest}")
