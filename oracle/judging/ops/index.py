"""Writes through indices. Where several values go to one element, any one of them may stay."""

import numpy as np

from opgold.oracle.judging.several_answers import Judging, equivalence
from opgold.reference.ops.index.flat_positions import (
    bracket_positions,
    element_positions,
    leading_corner,
    slice_positions,
    spread,
)
from opgold.spec.dtypes import Array, dtype_of


def _identical(a: Array, b: Array) -> Array:
    """The sign of a zero counts, and the payload of a NaN does not."""
    if a.dtype.kind == "c":
        return _identical(a.real, b.real) & _identical(a.imag, b.imag)
    return (a == b) & (np.signbit(a) == np.signbit(b)) | (a != a) & (b != b) if dtype_of(a.dtype).inexact else a == b


def _any_writer(answer: Judging, positions: Array, values: Array) -> list[Array]:
    (got,), (reference,) = answer.got, answer.reference
    if not np.ndim(values) or answer.call.args.get("accumulate"):
        return answer.got
    targets, written = positions.ravel(), np.zeros(got.size, bool)
    written[targets[_identical(got.ravel()[targets], spread(values, positions.shape))]] = True
    return [np.where(written.reshape(got.shape), reference, got)]


@equivalence
def any_writer_by_element(answer: Judging) -> list[Array]:
    call = answer.call
    values = leading_corner(np.asarray(call["src"]), call.shape("index"))
    return _any_writer(answer, element_positions(call.shape("x"), call["dim"], call["index"]), values)


@equivalence
def any_writer_by_slice(answer: Judging) -> list[Array]:
    call = answer.call
    return _any_writer(answer, slice_positions(call.shape("x"), call["dim"], call["indices"]), call["src"])


@equivalence
def any_writer_by_position(answer: Judging) -> list[Array]:
    call = answer.call
    return _any_writer(answer, call["index"].ravel(), call["source"].ravel())


@equivalence
def any_writer_by_entries(answer: Judging) -> list[Array]:
    call = answer.call
    return _any_writer(answer, bracket_positions(call.shape("x"), call["indices"]), call["value"])
