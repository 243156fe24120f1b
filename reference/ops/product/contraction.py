"""Sums of products of several tensors, contracted in any order."""

from collections.abc import Sequence
from math import sqrt
from typing import cast

import numpy as np

from opgold.reference.algorithms.extremes import either_zero
from opgold.reference.arithmetic.allowances import allow_another_order, intermediate_underflow
from opgold.reference.arithmetic.ball import B, Ball
from opgold.reference.arithmetic.complex import COMPLEX_UNITS, Complex
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.interval import INFINITIES, NAN
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.sums import TF32_ERROR
from opgold.spec.dtypes import F32, F64, Array
from opgold.spec.equations import Contraction, Labels, Operand


def _prepared(x: B, operand: Operand, plan: Contraction) -> B:
    labels = operand.kept + operand.summed
    axes, order = [labels.index(label) for label in operand.axes], list(range(len(labels)))
    x = x.reshape(plan.shape_of(operand.axes))
    x = x.move(lambda array: np.einsum(array, axes, order)) if axes else x
    return x.sum(tuple(order[len(operand.kept) :])) if operand.summed else x


def _arranged(x: B, own: Labels, plan: Contraction, *groups: Labels) -> B:
    """With one axis for each group of labels."""
    order = [own.index(label) for group in groups for label in group]
    return x.move(lambda array: array.transpose(order).reshape([plan.size(group) for group in groups]))


def _in_planned_order(tensors: Sequence[B], plan: Contraction) -> B:
    held = [(_prepared(x, operand, plan), operand.kept) for x, operand in zip(tensors, plan.operands, strict=True)]
    for step in plan.steps:
        a = _arranged(*held[step.first], plan, step.batch, step.left, step.inner)
        b = _arranged(*held[step.second], plan, step.batch, step.inner, step.right)
        held.append(((a @ b).reshape(plan.shape_of(step.labels)), step.labels))
    return _arranged(*held[-1], plan, plan.output).reshape(plan.shape)


def _of_sizes(sizes: Sequence[Array], plan: Contraction) -> Array:
    plain = Model(FLOAT64, F64, None)
    return _in_planned_order([Real(plain, np.asarray(size, np.float64)) for size in sizes], plan).near


def _allow_factored_infinity(y: Real, tensors: Sequence[Real | Complex], plan: Contraction) -> Real:
    """inf·(a + b) and inf·a + inf·b can differ. Only a NaN among the factors settles the result."""
    unsettled = ~np.isfinite(y.near) & (_of_sizes([np.where(np.isnan(x.size), np.nan, 0) for x in tensors], plan) == 0)
    return y.allowing(NAN, unsettled).allowing(INFINITIES, unsettled & np.isnan(y.near))


def _repeats_an_infinity(x: Real, operand: Operand, plan: Contraction) -> bool:
    """Along an axis that is added up, as a broadcast view does. A kernel may then take it out of the sum."""
    values = x.near.reshape(plan.shape_of(operand.axes))
    summed = (axis for axis, label in enumerate(operand.axes) if label not in plan.output)
    return any((values == infinity).all(axis).any() for axis in summed for infinity in (np.inf, -np.inf))


def _in_any_order(y: Real, tensors: Sequence[Real | Complex], plan: Contraction, stages: int) -> Real:
    """Widen one component of a result that went through so many intermediates."""
    model, count = y.model, len(tensors)
    finite = [np.isfinite(x.size) & (x.radius < np.inf) for x in tensors]
    reaches = [np.where(mask, x.size + x.radius, 0) for x, mask in zip(tensors, finite, strict=True)]
    magnitude = _of_sizes(reaches, plan)
    # No intermediate exceeds this, and no error in one grows by more.
    ceiling = _of_sizes([np.maximum(reach, 1) for reach in reaches], plan)
    carrier = model.data if model.data.is_half else model.compute
    stage_error = max(model.rounding_unit(carrier), 2 * TF32_ERROR * (model.profile.tf32 and model.data is F32))
    terms = plan.size(label for label in plan.extents if label not in plan.output)
    roundings = 2 * terms + COMPLEX_UNITS * count if isinstance(tensors[0], Complex) else terms + count
    relative = (1 + model.product_gamma(roundings)) * (1 + stage_error) ** (stages + 1) - 1
    extra = relative * magnitude + intermediate_underflow(model, carrier, count) * ceiling
    if all((x.radius == 0).all() and (x.near == np.rint(x.near)).all() for x in tensors):
        extra = np.where(magnitude * stage_error <= 1, 0, extra)  # Small whole numbers are exact in every order.
    if model.numbers.sources:
        # Another order has other intermediates. At most, all but one of the summed axes have added up coherently.
        shortest = min((n for label, n in plan.extents.items() if label not in plan.output), default=1)
        partial = np.fmin(np.sqrt(_of_sizes([each**2 for each in reaches], plan) * terms / max(shortest, 1)), magnitude)
        y = allow_another_order(y, extra, np.fmax(partial, y.size), roundings, stage_error * sqrt(stages + 1))
        y = y.widened(np.fmin(extra, intermediate_underflow(model, carrier, count) * ceiling))
    else:
        y = y.widened(extra)
    if model.overflows:
        y = y.allowing(NAN | INFINITIES, (ceiling * (1 + relative) > carrier.largest) & np.isfinite(y.near))
    return _allow_factored_infinity(y, tensors, plan).replaced(signed_zero=False)


def added_to_zero(y: B) -> B:
    """A kernel may add even a single term to an accumulator of +0, which loses the sign of −0."""
    return cast(B, Complex(either_zero(y.real), either_zero(y.imag))) if isinstance(y, Complex) else either_zero(y)


def contract(tensors: Sequence[Ball], plan: Contraction) -> Ball:
    y = added_to_zero(_in_planned_order(tensors, plan))
    stages = len(tensors) - 2 + sum(bool(operand.summed) for operand in plan.operands)
    if isinstance(y, Integer) or cast(Real, y).model.ideal:
        return y
    inexact = cast(list[Real | Complex], tensors)
    if stages < 1:
        factors = zip(cast(list[Real], tensors), plan.operands, strict=True)
        if isinstance(y, Real) and any(_repeats_an_infinity(x, operand, plan) for x, operand in factors):
            return _allow_factored_infinity(y, inexact, plan)
        return y
    if isinstance(y, Real):
        return _in_any_order(y, inexact, plan, stages)
    z = Complex(
        *(_in_any_order(part, inexact, plan, stages) for part in (cast(Complex, y).real, cast(Complex, y).imag))
    )
    return z.unjudged_where(z.lost())
