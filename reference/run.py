"""Run a call through its reference function."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache
from importlib import import_module
from math import prod
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import some
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.interval import NAN, UNJUDGED, Interval
from opgold.reference.arithmetic.model import Model, Profile
from opgold.reference.arithmetic.numbers import FLOAT64, TINY, Noisy, Numbers
from opgold.reference.arithmetic.real import Real
from opgold.reference.choices import covering
from opgold.reference.operands import UndecidedError, as_operand, ball_of
from opgold.spec.call import Call, Meta, first_output, map_tensors
from opgold.spec.composite import MadeOp, Value
from opgold.spec.dtypes import Array, DType, dtype_of
from opgold.spec.interpreter import interpret
from opgold.spec.memory import require_memory
from opgold.spec.rules.mixing import mixing_of

PRECISIONS = (128, 384, 1024)


@cache
def _function(family: str, name: str) -> tuple[Callable[..., Any], list[str]]:
    function = getattr(import_module(f"opgold.reference.ops.{family}"), name)
    return function, list(inspect.signature(function).parameters)


@dataclass(frozen=True)
class OnBalls:
    """Runs the core calls of a composite."""

    profile: Profile | None
    numbers: Numbers
    in_chain: bool

    def __call__(self, call: Call) -> list[Value]:
        pairs = zip(balls_of(call, self.profile, self.numbers, in_chain=self.in_chain), call.outputs, strict=True)
        return [Value(ball.shape, output.dtype, ball) for ball, output in pairs]

    @property
    def key(self) -> tuple[Any, ...]:
        """Runs with the same key may share their balls."""
        return repr(self.profile), type(self.numbers), self.numbers.unit


def _as_gradient(ball: Ball) -> Ball:
    """Kernels add gradients to zeros and mask them, so even a copy may be flushed or lose a zero's sign."""
    return ball.replaced(signed_zero=False, untouched=False) if isinstance(ball, Real) else ball


def _within(call: Call, profile: Profile | None) -> Profile | None:
    """A kernel may skip a function's casts to f64, as it may those to 16 bits, and go on in f32."""
    if not (profile and isinstance(call.op, MadeOp) and call.op.only_passes_through_f64(call)):
        return profile
    narrowed: dict[str, Any] = {key: "f32" for key in ("compute", "accumulate") if getattr(profile, key) == "auto"}
    return replace(profile, **narrowed)


def balls_of(call: Call, profile: Profile | None, numbers: Numbers, *, in_chain: bool = False) -> list[Ball]:
    model, params = Model(numbers, call.dtype, profile), call.op.params
    is_chained = in_chain or isinstance(call.op.forward or call.op, MadeOp)

    def read(value: Value) -> Array:
        return value.held.interval(dtype_of(value.dtype)).value if value.data is None else value.data

    if call.op.is_composite:
        values = interpret(call, OnBalls(_within(call, profile), numbers, is_chained), read)
        balls = [v.held if v.data is None else ball_of(model, v.data, dtype_of(v.dtype)) for v in values]
        return list(map(_as_gradient, balls)) if call.op.forward else balls
    function, names = _function(call.op.family, call.op.name)
    context = {"call": call, "model": model}
    given = {n: as_operand(model, call, params[n], call[n]) if n in params else context[n] for n in names}
    results = function(**given)
    balls = [ball for ball in results if ball is not None] if isinstance(results, tuple | list) else [results]
    return covering(call, given, balls) if in_chain and not model.ideal else balls


def _anything(known: Interval, dtype: DType) -> Interval:
    least, most = (-np.inf, np.inf) if dtype.inexact else dtype.bounds
    value = known.value
    return Interval(value, np.full_like(value, least), np.full_like(value, most), np.asarray(UNJUDGED | NAN))


def _centre(ball: Ball, dtype: DType) -> Array | None:
    return ball.near.astype(np.float32) if isinstance(ball, Real) and dtype.is_half else None


@np.errstate(all="ignore")
def bounds(call: Call, profile: Profile | None, numbers: Numbers) -> tuple[list[Interval], list[Array | None]]:
    """Each output's interval, and for a 16-bit one also its value before the last rounding."""
    require_memory(call, sum(output.size for output in call.outputs))
    dtypes = [dtype_of(output.dtype) for output in call.outputs]
    try:
        pairs = list(zip(balls_of(call, profile, numbers), dtypes, strict=True))
        return [ball.interval(dtype) for ball, dtype in pairs], [_centre(*pair) for pair in pairs]
    except UndecidedError:
        return list(map(_anything, intervals(call, None, numbers), dtypes)), [None] * len(dtypes)


def intervals(call: Call, profile: Profile | None, numbers: Numbers = FLOAT64) -> list[Interval]:
    """What a kernel may return for each output. With no profile, the intervals hold only the reference's own error."""
    return bounds(call, profile, numbers)[0]


@np.errstate(all="ignore")
def noisy_balls(call: Call, profile: Profile) -> list[Ball] | None:
    """Each output with the noise of a right kernel. None if that noise could change an integer between two ops."""
    try:
        return balls_of(call, profile, Noisy())
    except UndecidedError:
        return None


def on_elements(call: Call, chosen: Array) -> Call:
    """An elementwise call on only those elements of its result that a mask chooses."""
    few = map_tensors(call, lambda x: np.broadcast_to(x, chosen.shape)[chosen] if x.shape else x)
    few.outputs = [Meta((int(chosen.sum()),), output.dtype) for output in call.outputs]
    return few


def _is_open(found: Interval) -> Array:
    return (found.lo != found.hi) & (found.lo == found.lo)


def _patched(whole: Interval, chosen: Array, few: Interval) -> Interval:
    arrays = [np.broadcast_to(array, whole.value.shape).copy() for array in whole]
    for array, patch in zip(arrays, few, strict=True):
        array[chosen] = patch
    return Interval(*arrays)


def _redone(call: Call, found: list[Interval], numbers: Numbers) -> list[Interval]:
    """An elementwise call needs more digits only where a rounding may still be open."""
    if not mixing_of(call).is_elementwise or prod(shape := first_output(call)) == 1:
        return intervals(call, None, numbers)
    doubts = (_is_open(each) | (np.abs(each.value) <= TINY) for each in found)
    chosen = np.any([doubt.reshape(*shape, -1).any(-1) for doubt in doubts], 0)
    pairs = zip(found, intervals(on_elements(call, chosen), None, numbers), strict=True)
    return [_patched(whole, chosen, few) for whole, few in pairs]


def exact_intervals(call: Call) -> list[Interval]:
    """Raise mpmath's precision until every rounding is decided. At the last precision, only a tie can be left."""
    from opgold.reference.arithmetic.multiprecision import Multiprecision  # mpmath is slow to import.

    found = intervals(call, None, Multiprecision(PRECISIONS[0]))
    for bits in PRECISIONS[1:]:
        # What is still unbounded at the second precision has overflowed, and mpmath is slowest on just such numbers.
        hopeless = UNJUDGED if bits != PRECISIONS[1] else 0
        if not any(each.lo is not each.hi and some(_is_open(each) & (each.flags & hopeless == 0)) for each in found):
            break
        found = _redone(call, found, Multiprecision(bits))
    return found
