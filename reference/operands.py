"""Turn a call's arguments into balls."""

from typing import Any, cast

import numpy as np

from opgold.reference.arithmetic.arrays import NOWHERE
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.comparison import Truth, choose
from opgold.reference.arithmetic.complex import Complex
from opgold.reference.arithmetic.enclosure import NO_RADIUS, distance
from opgold.reference.arithmetic.integer import Integer, wrapped
from opgold.reference.arithmetic.interval import INFINITIES, NAN, UNJUDGED
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rounding import nearest, nearest_to_integers
from opgold.spec.call import Call, is_tensor
from opgold.spec.composite import Value
from opgold.spec.dtypes import BF16, F16, F32, F64, Array, DType, Kind, dtype_of
from opgold.spec.schema import Param

# These ops pass on a comparison that could go either way.
_TAKE_OPEN_MASKS = (
    "logical_and",
    "logical_or",
    "logical_not",
    "either",
    "or_nan",
    "or_anything",
    "or_masked_row",
    "or_formula",
    "one_at_least",
)


class UndecidedError(Exception):
    """An integer between two ops may have more than one value, and an integer ball cannot say so."""


def _real(model: Model, data: Array, dtype: DType) -> Real:
    """Convert data to a float type. A kernel may also use it as it was, if that is more precise."""
    source = dtype_of(data.dtype)
    floats = data.astype(np.float64)
    if source is dtype:
        return _as_read(Real.of(model, floats), source)
    rounded = np.asarray(nearest(floats, dtype) if source.inexact else nearest_to_integers(data, dtype))
    slack = NO_RADIUS if model.ideal else distance(floats, rounded)
    if model.flushes and source.inexact and source.real.compute.smallest_normal > model.flush_limit:
        # It may be read as zero before it is widened to a type in which it is normal.
        slack = slack + np.where(np.abs(floats) < source.real.compute.smallest_normal, np.abs(floats), 0)
    return _as_read(Real.of(model, rounded, slack), source)


def _as_read(x: Real, source: DType) -> Real:
    """What a profile's `flush_f16` and `finite_math` make of a tensor's elements."""
    if limit := x.model.flushed_below(source):
        x = x.replaced(radius=np.where(x.size < limit, np.maximum(x.radius, x.size), x.radius))
    return x.unjudged_where(~np.isfinite(x.near)) if x.model.profile.finite_math else x


def _with_origin(ball: Ball, stored: DType, held: Any) -> Ball:
    """A kernel can multiply in fp8 only what was stored in it."""
    fp8 = stored if stored.is_minifloat else held.fp8 if isinstance(held, Real) else None
    return ball.replaced(fp8=fp8) if fp8 and isinstance(ball, Real) else ball


def ball_of(model: Model, data: Array, dtype: DType) -> Ball:
    if dtype.kind is Kind.COMPLEX:
        return Complex(_real(model, np.asarray(data.real), dtype.real), _real(model, np.asarray(data.imag), dtype.real))
    if dtype.kind is Kind.FLOAT:
        return _real(model, np.asarray(data.real), dtype)
    source = dtype_of(data.dtype)
    if source.inexact:
        return Integer(model, ball_of(model, data, source).interval(dtype).value)
    return Integer(model, wrapped(data, dtype))


def _scalar(model: Model, number: Any, dtype: DType, promoted: bool) -> Ball:
    """The binder has rounded it to the compute type. One that is promoted may be rounded on to the data's type."""
    if dtype.kind is not Kind.FLOAT:
        return ball_of(model, np.asarray(number), dtype)
    floats = np.asarray(number, np.float64)
    return Real.of(
        model, floats, distance(floats, nearest(floats, dtype)) if promoted and not model.ideal else NO_RADIUS
    )


def _as_stored(model: Model, ball: Ball, dtype: DType) -> Ball:
    """A result that was converted to `dtype`."""
    value, lo, hi, flags = ball.interval(dtype)
    if not dtype.inexact:
        if not model.ideal and (lo != hi).any():
            raise UndecidedError
        return Integer(model, value)
    value = value.astype(np.float64)
    real = Real.of(model, value, np.fmax(distance(value, lo), distance(value, hi)))
    real = real.replaced(sharp=np.asarray(~(lo < hi)))  # A sharp ball that is only moved on gives just one result.
    parts = (ball.real, ball.imag) if isinstance(ball, Complex) else (ball,)
    real = real.replaced(signed_zero=all(part.signed_zero for part in parts if isinstance(part, Real)))
    real = real.unjudged_where((flags & (UNJUDGED | INFINITIES) != 0) | (flags & NAN != 0) & (value == value))
    return Complex(real[..., 0], real[..., 1]) if dtype.kind is Kind.COMPLEX else real


def _maybe_unrounded(rounded: Ball, ball: Ball, stored: DType) -> Ball:
    """A fused kernel may skip a cast to 16 bits, and go on in the compute type."""
    if not (isinstance(rounded, Real) and isinstance(ball, Real) and stored.is_half) or rounded.model.ideal:
        return rounded
    reach = distance(ball.near, rounded.near) + ball.radius + rounded.model.unit * np.nan_to_num(ball.size, posinf=0)
    return rounded.replaced(radius=np.fmax(rounded.radius, reach), sharp=NOWHERE)


def _carried(model: Model, ball: Ball, stored: DType, dtype: DType) -> Ball:
    """An earlier op's result as an operand. A kernel may have rounded it to its dtype, or kept the compute type."""
    if model.numbers.sources and isinstance(ball, Real) and stored in (F16, BF16, F32, F64):
        # Through its interval, it would lose its shadows.
        is_narrowed = ball.model.data is not stored and stored.precision < ball.model.compute.precision
        ball = ball.rounded_to(stored) if is_narrowed else ball
    elif not isinstance(ball, Real | Complex) or ball.model.data is not stored.real or not stored.inexact:
        ball = _maybe_unrounded(_as_stored(model, ball, stored), ball, stored)
    if isinstance(ball, Integer):
        return ball_of(model, ball.value, dtype)
    if not dtype.inexact:
        return _as_stored(model, ball, dtype)

    def converted(part: Real) -> Real:
        own = part.replaced(model=model)
        own = own.rounded_to(stored) if stored.is_half and not own.untouched else own
        return own.rounded_to(dtype.real) if dtype.precision < stored.precision else own

    real = converted(ball.real if isinstance(ball, Complex) else cast(Real, ball))
    if dtype.kind is not Kind.COMPLEX:
        return real
    keeps_both = isinstance(ball, Complex) and stored.kind is Kind.COMPLEX
    return Complex(real, converted(cast(Complex, ball).imag) if keeps_both else Real.of(model, np.zeros(real.shape)))


def _integer_in_doubt(model: Model, ball: Ball, stored: DType) -> Real | None:
    """An integer that a rounding decides, such as a quantizer's code near a tie. Only a float can hold both."""
    if stored.inexact or model.ideal or isinstance(ball, Integer):
        return None
    value, lo, hi, flags = ball.interval(stored)
    if (lo == hi).all():
        return None
    value, lo, hi = (np.asarray(end, np.float64) for end in (value, lo, hi))
    return Real.of(model, value).widened(np.maximum(value - lo, hi - value)).unjudged_where(flags & UNJUDGED != 0)


def as_operand(model: Model, call: Call, param: Param, value: Any) -> Any:
    if value is None or not (param.takes_tensors or param.type == "scalar"):
        return value
    if isinstance(value, list):
        return [as_operand(model, call, param, item) for item in value]
    if not is_tensor(value):
        return value if param.type == "index" else _scalar(model, value, call.dtype, param.promoted)
    stored = dtype_of(value.dtype)
    dtype = call.dtype if param.promoted else stored
    held = value.held if isinstance(value, Value) else value
    if (
        isinstance(held, Truth)
        and call.op.name in ("where", "masked_fill")
        and call.dtype.inexact
        and not param.promoted
    ):
        return held  # It can allow both outcomes of a close comparison.
    if isinstance(held, Truth) and call.op.name in _TAKE_OPEN_MASKS and not dtype.inexact:
        return held
    if isinstance(held, Truth) and call.op.name == "cast" and not model.ideal:
        return held
    if isinstance(held, Truth) and dtype.kind is Kind.FLOAT:
        return choose(held, Real.of(model, np.ones(())), Real.of(model, np.zeros(())))
    is_widened = isinstance(held, Ball) and call.op.name == "cast" and call["target"] is F64
    if is_widened and (either := _integer_in_doubt(Model(model.numbers, F64, model.profile), held, stored)) is not None:
        return either
    if isinstance(held, Ball):
        return _with_origin(_carried(model, held, stored, dtype), stored, held)
    data = np.asarray(held)
    if dtype.kind is Kind.FLOAT and not stored.inexact and sum(1 for _ in call.tensors()) == 1:
        # With no other operand, converting is the op's meaning.
        data = np.asarray(nearest_to_integers(data, dtype)).astype(dtype)
    return _with_origin(ball_of(model, data, dtype), stored, held)


def operand_at(model: Model, call: Call, name: str, index: Any) -> Any:
    """Some elements of a tensor, without the cost of making balls of the rest."""
    tensor = call[name]
    held = (tensor.held if isinstance(tensor, Value) else tensor)[index]
    return as_operand(model, call, call.op.params[name], Value(held.shape, tensor.dtype, held))
