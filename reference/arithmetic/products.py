"""Products of many factors, in any order of multiplication."""

from operator import attrgetter
from typing import cast

import numpy as np

from opgold.reference.arithmetic.ball import Axes, B, concatenate
from opgold.reference.arithmetic.complex import COMPLEX_UNITS, Complex
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import NAN, NEG_INF, POS_INF
from opgold.reference.arithmetic.numbers import Numbers, Primitive
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows, from_rows
from opgold.reference.arithmetic.sums import stored
from opgold.spec.dtypes import Array

_SCALE = Primitive(
    lambda x, exponent: np.ldexp(x, np.clip(exponent, -4000, 4000).astype(np.int32)),
    lambda context, x, exponent: context.ldexp(x, int(exponent)),
)


def _so_far(mask: Array) -> Array:
    return np.logical_or.accumulate(mask, -1)


def _values(numbers: Numbers, parts: list[Array], exponents: Array) -> list[Array]:
    """Cumulative products of real numbers, or of complex ones in two parts, whose binary exponents are about these.

    Each factor is scaled so that the product stays near 1, where float64 cannot leave its range on the way.
    """
    steps = numbers.lift(-np.diff(exponents, prepend=0))
    scaled = [numbers.apply(_SCALE, part, steps) for part in parts]
    found = numbers.combine(lambda real, *imag: np.cumprod(real + imag[0] * 1j if imag else real, -1), *scaled)
    if len(parts) == 1:
        return [numbers.apply(_SCALE, found, numbers.lift(exponents))]
    split = (
        np.frompyfunc(attrgetter("real", "imag"), 1, 2)(found) if found.dtype == object else (found.real, found.imag)
    )
    return [numbers.apply(_SCALE, part, numbers.lift(exponents)) for part in split]


def _of_ordinary(x: Real | Complex, ordinary: Array) -> tuple[list[Real], Array, Array]:
    """The products of the finite nonzero factors, in parts; and where some order overflows, and where it underflows."""
    model, is_complex = x.model, isinstance(x, Complex)
    size, radius = np.where(ordinary, x.size, 1), np.where(ordinary, x.radius, 0)
    logs = np.log2(size)
    parts = [x.real.value, x.imag.value] if isinstance(x, Complex) else [x.value]
    parts = [np.where(ordinary, part, one) for part, one in zip(parts, (1.0, 0.0), strict=False)]
    values = _values(model.numbers, parts, np.rint(logs.cumsum(-1)))

    # A power of two multiplies exactly.
    rounds = ordinary & ((np.frexp(size)[0] != 0.5) | (radius > 0) | (x.near.real != 0) & (x.near.imag != 0))
    roundings = np.maximum(rounds.cumsum(-1) - 1, 0) * (COMPLEX_UNITS if is_complex else 1)
    growth = np.log1p(radius / size).cumsum(-1) + np.log1p(model.gamma(roundings, model.accumulator))
    # An order that takes all the large factors first, or all the small ones, goes furthest.
    peak = np.exp2(np.maximum(logs, 0).cumsum(-1)) * np.exp(growth)
    trough = np.exp2(np.minimum(logs, 0).cumsum(-1)) * np.exp(-growth)
    overflows = (peak * (1 + is_complex + 1e-9) > model.accumulator.largest) & model.overflows
    underflows = (trough < 2 * model.accumulator.smallest_normal) & (not model.ideal)

    modulus = np.hypot.reduce([model.numbers.approximate(value) for value in values], initial=0)
    spread = np.where(np.isfinite(modulus), modulus * np.expm1(growth), 0)
    spread += np.where(underflows, (size != 1).cumsum(-1) * (1 + 3 * is_complex) * model.underflow * peak, 0)
    return [Real(model, value, spread) for value in values], overflows, underflows


def _of_reals(x: Real) -> Real:
    unknown = x.lost() | (x.size == 0) & (x.radius > 0)
    (y,), overflows, underflows = _of_ordinary(x, np.isfinite(x.near) & (x.size > 0) & ~unknown)
    zero, infinite = _so_far((x.size == 0) & ~unknown), _so_far(np.isinf(x.near) & ~unknown)
    negative, unsure_sign = np.logical_xor.accumulate(np.signbit(x.near), -1), _so_far(x.radius > x.size)
    nan = _so_far(x.surely_nan()) | zero & infinite
    special = nan | zero | infinite
    tabled = np.where(nan, np.nan, np.where(zero, 0.0, np.inf) * np.where(negative, -1, 1))
    y = y.replaced(value=np.where(special, tabled, y.value), radius=np.where(special, 0, y.radius))
    y = y.allowing(POS_INF, overflows & ~special & (~negative | unsure_sign))
    y = y.allowing(NEG_INF, overflows & ~special & (negative | unsure_sign))
    vanishes = zero | underflows | _so_far(x.straddles_zero())
    y = y.allowing(NAN, (infinite | overflows) & vanishes | _so_far(np.broadcast_to(x.flags & NAN != 0, x.shape)))
    return stored(y.unjudged_where((_so_far(unknown) | infinite & unsure_sign) & ~nan), x.model.accumulator)


def _of_complexes(z: Complex) -> Complex:
    unknown = z.lost() | (z.size == 0) & (z.radius > 0)
    parts, overflows, _ = _of_ordinary(z, (z.size > 0) & ~unknown)
    zero, undefined = _so_far(z.size == 0), _so_far(~np.isfinite(z.near))
    tabled = np.where(undefined, np.nan, 0.0)
    real, imag = (
        stored(
            Real(z.model, np.where(zero | undefined, tabled, y.value), np.where(zero, 0, y.radius)), z.model.accumulator
        )
        for y in parts
    )
    return Complex(real, imag).unjudged_where(_so_far(unknown) | overflows)


def _along_rows(rows: B) -> B:
    if isinstance(rows, Integer):
        return cast(B, rows.constant(rows.value.cumprod(-1, rows.value.dtype)))
    return cast(B, _of_complexes(rows) if isinstance(rows, Complex) else _of_reals(cast(Real, rows)))


def cumulative_product(x: B, axis: int) -> B:
    """Each element times all before it."""
    return from_rows(_along_rows(as_rows(x, axis)), x, axis)


def product(x: B, dims: Axes | None, keepdim: bool = False) -> B:
    rows = as_rows(x, dims, keepdim)
    ones = rows.constant(1).move(lambda one: np.broadcast_to(one, (*rows.shape[:-1], 1)))
    return _along_rows(concatenate([ones, rows], -1))[..., -1]
