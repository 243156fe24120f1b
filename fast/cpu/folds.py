"""A row program as the scalar functions that the row loops apply to their vectors."""

from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.core.device import Pass, RowProgram, Scalar, register_type
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.descriptors import as_source, as_stored, as_target
from opgold.fast.cpu.lanes import lanewise, vector_encoder
from opgold.fast.cpu.loops import decoder
from opgold.fast.cpu.machine import at, larger_or_nan
from opgold.fast.cpu.mapping import repays_own_loop
from opgold.fast.scalar.arithmetic import add, multiply
from opgold.fast.scalar.primitives import by_type, scalar
from opgold.spec.dtypes import BF16, F16, DType


@scalar
def _unchanged(x: Any, _: Any) -> Any:
    return x


_larger = by_type("_larger", float=scalar(lambda a, b: larger_or_nan(b, a)), integer=scalar(lambda a, b: max(a, b)))
JOINS = {"sum": add, "product": multiply, "max": _larger}


class Fold(NamedTuple):
    identity: Any
    read: Scalar  # (stored element, statistic)
    term: Scalar  # (element, statistic, offset, start). The element's position is the sum of the last two.
    take: Scalar  # (total, and the same four)
    join: Scalar  # (total, total)
    close: Scalar  # (total, statistic, count, parameter)


@cache
def _reader(step: Scalar | None, source: DType) -> Scalar:
    decode, rewrite = decoder(source), step or _unchanged
    return scalar(lambda x, statistic: rewrite(decode(x), statistic))


@cache
def _term(term: Scalar | None, probe: Scalar | None) -> Scalar:
    if probe:
        return scalar(lambda x, statistic, offset, start: probe(x, statistic, np.int32(start + offset)))
    return scalar((lambda x, _, __, ___: term(x)) if term else (lambda x, _, __, ___: x))


@cache
def _taker(join: Scalar, term: Scalar) -> Scalar:
    return scalar(lambda total, x, statistic, offset, start: join(total, term(x, statistic, offset, start)))


@scalar
def _total(total: Any, *_: Any) -> Any:
    return total


def fold_of(each: Pass, source: DType) -> Fold:
    register, join = register_type(source), JOINS[each.fold]
    least = -np.inf if register.inexact else register.bounds[0]
    identity = register.dtype.type({"sum": 0, "product": 1, "max": least}[each.fold])
    term = _term(each.term, each.probe)
    return Fold(identity, _reader(each.step, source), term, _taker(join, term), join, each.close or _total)


@cache
def finisher(finish: Scalar, weights: tuple[DType, ...], step: Scalar | None, source: DType, target: DType) -> Scalar:
    """Of vectors: `(stored elements, first statistics, last statistics, a, b)`. It uses the weights that there are."""
    read, encode = _reader(step, source), vector_encoder(register_type(source), target)
    weigh = decoder(weights[0]) if weights else read
    of_element = scalar(
        (
            lambda x, first, last, _, __: finish(read(x, first), last),
            lambda x, first, last, a, _: finish(read(x, first), last, weigh(a)),
            lambda x, first, last, a, b: finish(read(x, first), last, weigh(a), weigh(b)),
        )[len(weights)]
    )
    return scalar(lambda x, first, last, a, b: encode(lanewise(of_element, (x, first, last, a, b))))


def operands(
    out: Tensor, program: RowProgram, x: Tensor, axis: int
) -> tuple[tuple[DType, DType], tuple[tuple[int, ...], tuple[int, ...]]]:
    """The dtypes that loops along an axis write and read, and the two tensors as a driver sees them."""
    register, is_large = register_type(x.dtype), repays_own_loop(x.size)
    reads = is_large and x.strides[axis] == 1
    narrows = is_large and out.dtype in (F16, BF16) and out.dtype.compute is register
    writes = bool(program.finish) and out.strides[axis] == 1 and (narrows or out.dtype is register)
    dtypes = out.dtype if writes else register, x.dtype if reads else register
    return dtypes, (
        as_stored(out) if writes else as_target(out, register),
        as_stored(x) if reads else as_source(x, axis),
    )


@scalar
def any_is_negative(statistics: int, count: int, width: int) -> bool:
    """Of floats with so many bytes, by the sign in their last four."""
    words, signs = at(statistics, np.int32(0)), 0
    for i in range(count * (width == 4)):
        signs |= words[i]
    for i in range(count * (width == 8)):
        signs |= words[2 * i + 1]
    return signs < 0
