"""A pass as the scalar functions that a row loop needs, in forms that vectorise."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.core.device import Pass, Scalar
from opgold.fast.cpu.machine import add_in_any_order
from opgold.fast.scalar.arithmetic import add
from opgold.fast.scalar.primitives import by_type, by_width, from_bits, like, scalar, select, to_bits
from opgold.spec.dtypes import DType


@scalar
def unchanged(x: Any, *_: Any) -> Any:
    return x


@scalar
def _extremes(x: Any) -> Any:
    """A maximum of floats does not vectorise, but those of their bits do: the greatest, the least, and unsigned."""
    bits = to_bits(x)
    return bits, bits, like(by_width(x, np.uint32(0), np.uint64(0)), bits)


@scalar
def _maximum_from(example: Any, extremes: Any) -> Any:
    greatest, least, unsigned = extremes
    # Among negative floats, the least bits are the largest value. Only a negative NaN has bits above −inf's.
    value = from_bits(example, select(greatest >= 0, greatest, least))
    return select(unsigned > _extremes(like(example, -np.inf))[2], like(example, np.nan), value)


_add = by_type("_add", float=scalar(lambda a, b: add_in_any_order(a, b)), integer=add, complex=add)
_total = scalar(lambda _, total: total)
# How a term enters a total, how totals join, and what comes of one.
_SUM = unchanged, _add, _total
_INTEGER_MAXIMUM = unchanged, scalar(lambda a, b: max(a, b)), _total
_MAXIMUM = _extremes, scalar(lambda a, b: (max(a[0], b[0]), min(a[1], b[1]), max(a[2], b[2]))), _maximum_from


class Fold(NamedTuple):
    step: Scalar  # (element, statistic)
    start: Scalar  # ()
    take: Scalar  # (total, element)
    join: Scalar  # (total, total)
    close: Scalar  # (total, statistic, count, parameter)


def identity_of(each: Pass, register: DType) -> Any:
    least = -np.inf if register.inexact else register.bounds[0]
    return register.dtype.type(0 if each.fold == "sum" else least)


@cache
def fold_of(each: Pass, register: DType) -> Fold:
    enter, join, leave = _SUM if each.fold == "sum" else _MAXIMUM if register.inexact else _INTEGER_MAXIMUM
    identity = identity_of(each, register)
    term, close = each.term or unchanged, each.close or unchanged
    return Fold(
        each.step or unchanged,
        scalar(lambda: enter(identity)),
        scalar(lambda total, x: join(total, enter(term(x)))),
        join,
        scalar(lambda total, statistic, count, parameter: close(leave(identity, total), statistic, count, parameter)),
    )


@cache
def finisher(finish: Scalar, weights: int) -> Scalar:
    """`(element, statistic, a, b, i)`, which reads only the weights that there are."""
    return scalar(
        (
            lambda x, statistic, _, __, ___: finish(x, statistic),
            lambda x, statistic, a, _, i: finish(x, statistic, a[i]),
            lambda x, statistic, a, b, i: finish(x, statistic, a[i], b[i]),
        )[weights]
    )
