"""Vector norms, and the root of a sum of powers."""

from math import inf, isinf, log

import numpy as np

from opgold.reference.algorithms.extremes import largest, smallest
from opgold.reference.arithmetic.allowances import allow_rounded_root_exponent, allow_unscaled_powers
from opgold.reference.arithmetic.ball import Axes, Ball, concatenate
from opgold.reference.arithmetic.comparison import choose, equal
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.functions import FUNCTIONS, absolute, power, with_stated_error
from opgold.reference.arithmetic.interval import NAN, POS_INF, ZERO
from opgold.reference.arithmetic.numbers import Primitive
from opgold.reference.arithmetic.real import Real, derive
from opgold.reference.arithmetic.rows import as_rows


def root(total: Real, p: float) -> Real:
    """The p-th root of something that no kernel can find negative, though its ball may reach below zero."""
    size, radius, name = total.size, total.radius, "sqrt" if p == 2 else "pow"
    up, down = (np.abs(np.expm1(np.log1p(sign * radius / size) / p)) for sign in (1, -1))
    from_zero = total.reach ** (1 / p) if p > 0 else inf
    spread = np.where(radius == 0, 0, np.where(radius < size, size ** (1 / p) * np.maximum(up, down), from_zero))
    primitive = Primitive(lambda t: np.abs(t) ** (1 / p), lambda context, t: t ** (context.one / p))
    return with_stated_error(derive(primitive, (total,), spread, total.model.charge(name, FUNCTIONS[name])), name)


def _of_powers(sizes: Real, p: float) -> Real:
    """Scaled by the element that weighs most, so that no power leaves the range. A kernel need not scale."""
    model = sizes.model
    pick, neutral = (np.max, 0) if p > 0 else (np.min, inf)
    top = pick(np.where(np.isfinite(sizes.near) & (sizes.near > 0), sizes.near, neutral), -1, initial=neutral)
    top = np.where(top == neutral, 1.0, top)
    scale, log_scale = Real(model, model.numbers.lift(top)), p * np.log(top)
    ratios = sizes / scale[..., None]
    terms = ratios * ratios if p == 2 else power(ratios, p)
    total = allow_unscaled_powers(terms, sizes, log_scale).sum(-1)
    y = root(total, p) * scale
    if p != 2:
        y = allow_rounded_root_exponent(y, total, log_scale, p)
    overflows = model.overflows & (np.log(total.reach) + log_scale > log(model.largest))
    return y.allowing(POS_INF if p > 0 else ZERO, overflows)


def p_norm(x: Ball, p: float, dims: Axes | None, keepdim: bool = False) -> Real:
    """For any p. A negative one needs at least one element."""
    sizes: Real = absolute(x)
    if isinstance(x, Complex) and p:
        sizes = sizes.allowing(NAN, np.isnan(x.near))  # The modulus of inf + NaN·i is inf, but not through its squares.
    sizes = as_rows(sizes, dims, keepdim)
    if p == 0:
        return choose(equal(sizes, 0), 0, sizes.constant(1)).sum(-1)
    if p == 1:
        return sizes.sum(-1)
    if not isinf(p):
        return _of_powers(sizes, p)
    zeros = Real.of(sizes.model, np.zeros((*sizes.shape[:-1], 1)))
    return largest(concatenate([sizes, zeros], -1), -1) if p > 0 else smallest(sizes, -1)
