"""The steps that gradient rules take to say what else a kernel may give."""

from dataclasses import replace
from functools import reduce

import numpy as np

from opgold.reference.arithmetic.allowances import allow_absolute_tail
from opgold.reference.arithmetic.comparison import Truth, ends, hull
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import INFINITIES, NAN
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.noise import SILENCE
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, Shape


def _may_hold(where: Truth | Integer) -> Array:
    return where.maybe if isinstance(where, Truth) else where.value


def _spread(x: Real, call: Call) -> Real:
    shape = call.outputs[0].shape
    return x if x.shape == shape else x.move(lambda array: np.broadcast_to(array, shape))


def either(call: Call, x: Real, other: Real, where: Truth | Integer, another: Real | None) -> Real:
    x = _spread(x, call)
    if x.model.ideal or not x.model.profile.subgradients:
        return x
    if not (mask := _may_hold(where)).any():
        return x
    return between(x, [other] if another is None else [other, another], mask)


def between(x: Real, sides: list[Real], mask: Array) -> Real:
    """x, but where the mask is set a kernel may hold anything from the least of all these to the greatest."""
    found = reduce(lambda so_far, side: hull(so_far, side, mask), sides, x)
    lows, highs = zip(*map(ends, (x, *sides)), strict=True)
    limits = np.where(mask, reduce(np.fmin, lows), -np.inf), np.where(mask, reduce(np.fmax, highs), np.inf)
    is_known = np.isfinite(x.near) & (found.radius < np.inf)
    return found.replaced(limits=(np.where(is_known, limits[0], -np.inf), np.where(is_known, limits[1], np.inf)))


def one_at_least(x: Truth | Integer, dims: Shape) -> Truth | Integer:
    if not isinstance(x, Truth):
        return x
    return replace(x, surely=x.surely | x.value & (x.maybe.sum(x.axes(dims), keepdims=True) == 1))


def or_nan(call: Call, x: Real, where: Truth | Integer, infinities: bool) -> Real:
    x = _spread(x, call)
    return x if x.model.ideal else x.allowing(NAN | INFINITIES if infinities else NAN, _may_hold(where))


def or_anything(call: Call, x: Real, where: Truth | Integer) -> Real:
    x = _spread(x, call)
    return x if x.model.ideal else x.unjudged_where(np.broadcast_to(_may_hold(where), x.shape))


def unrounded_constant(model: Model, digits: str, call: Call) -> Real:
    number = Primitive(lambda: np.float64(digits), lambda context: context.mpf(digits))
    return _spread(Real.of(model, np.zeros(())).constant(number), call)


def or_formula(call: Call, x: Real, other: Real, where: Truth | Integer | None) -> Real:
    x = _spread(x, call)
    if x.model.ideal:
        return x
    applies = np.True_ if where is None else _may_hold(where)
    is_apart = other.lost() | ~np.isfinite(other.near) & (x.near != other.near) & ~np.isnan(x.near)
    widened = x.widened_to(np.where(applies & np.isfinite(other.radius), other.radius, 0))
    return widened.unjudged_where(np.broadcast_to(applies & is_apart, x.shape))


def loose_tail(x: Real) -> Real:
    return allow_absolute_tail(x)


def from_another_kernel(x: Real) -> Real:
    return x if x.noise is SILENCE else x.replaced(noise=x.noise.unrelated())


def or_masked_row(call: Call, x: Real, where: Truth | Integer) -> Real:
    if _may_hold(where).any():
        x.model.profile.note("masked row")
    return _spread(x, call) if x.model.profile.masked_row == "zero" else or_nan(call, x, where, infinities=False)


def held_in(call: Call, x: Real) -> Real:
    """The next op allows for the rounding, as it does for any computed 16-bit operand."""
    return x.replaced(untouched=False) if call.dtype.is_half else x
