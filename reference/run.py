"""Run a call through its reference function."""

import inspect
from collections.abc import Callable
from functools import cache
from importlib import import_module
from typing import Any

import numpy as np

from opgold.reference.ball import Ball
from opgold.reference.complex import Complex
from opgold.reference.integer import Integer, wrapped
from opgold.reference.interval import Interval
from opgold.reference.model import Model, Profile
from opgold.reference.numbers import FLOAT64, Numbers
from opgold.reference.real import NO_RADIUS, Real, distance
from opgold.reference.rounding import nearest, nearest_to_integers
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import Array, DType, Kind, dtype_of
from opgold.spec.schema import Param

PRECISIONS = (128, 384, 1024)


def _real(model: Model, data: Array, dtype: DType) -> Real:
    """Convert data to a float type. A kernel may also use it as it was, if that is more precise."""
    source = dtype_of(data.dtype)
    floats = data.astype(np.float64)
    if source is dtype:
        return Real.of(model, floats)
    rounded = np.asarray(nearest(floats, dtype) if source.inexact else nearest_to_integers(data, dtype))
    return Real.of(model, rounded, NO_RADIUS if model.ideal else distance(floats, rounded))


def _ball(model: Model, data: Array, dtype: DType) -> Ball:
    if dtype.kind is Kind.COMPLEX:
        return Complex(_real(model, np.asarray(data.real), dtype.real), _real(model, np.asarray(data.imag), dtype.real))
    if dtype.kind is Kind.FLOAT:
        return _real(model, np.asarray(data.real), dtype)
    source = dtype_of(data.dtype)
    if source.inexact:
        return Integer(model, _ball(model, data, source).interval(dtype).value)
    return Integer(model, wrapped(data, dtype))


def _scalar(model: Model, number: Any, dtype: DType, promoted: bool) -> Ball:
    """The binder has rounded it to the compute type. One that is promoted may be rounded on to the data's type."""
    if dtype.kind is not Kind.FLOAT:
        return _ball(model, np.asarray(number), dtype)
    floats = np.asarray(number, np.float64)
    return Real.of(
        model, floats, distance(floats, nearest(floats, dtype)) if promoted and not model.ideal else NO_RADIUS
    )


def _lifted(model: Model, call: Call, param: Param, value: Any) -> Any:
    if value is None or not (param.takes_tensors or param.type == "scalar"):
        return value
    if isinstance(value, list):
        return [_lifted(model, call, param, item) for item in value]
    if not is_tensor(value):
        return _scalar(model, value, call.dtype, param.promoted)
    data, dtype = np.asarray(value), call.dtype if param.promoted else dtype_of(value.dtype)
    if dtype.kind is Kind.FLOAT and not dtype_of(data.dtype).inexact and sum(1 for _ in call.tensors()) == 1:
        data = np.asarray(nearest_to_integers(data, dtype)).astype(
            dtype
        )  # With no other operand, converting is the op's meaning.
    return _ball(model, data, dtype)


@cache
def _function(family: str, name: str) -> tuple[Callable[..., Any], list[str]]:
    function = getattr(import_module(f"opgold.reference.ops.{family}"), name)
    return function, list(inspect.signature(function).parameters)


def intervals(call: Call, profile: Profile | None, numbers: Numbers = FLOAT64) -> list[Interval]:
    """What a kernel may return for each output. With no profile, the intervals hold only the reference's own error."""
    function, names = _function(call.op.family, call.op.name)
    model = Model(numbers, call.dtype, profile)
    with np.errstate(all="ignore"):
        results = function(**{name: _lifted(model, call, call.op.params[name], call[name]) for name in names})
        balls = results if isinstance(results, tuple) else (results,)
        return [ball.interval(dtype_of(output.dtype)) for ball, output in zip(balls, call.outputs, strict=True)]


def exact_intervals(call: Call) -> list[Interval]:
    """Raise mpmath's precision until every rounding is decided. At the last precision, only a tie can be left."""
    from opgold.reference.multiprecision import Multiprecision  # mpmath is slow to import.

    for bits in PRECISIONS:
        found = intervals(call, None, Multiprecision(bits))
        if all(((each.lo == each.hi) | (each.lo != each.lo)).all() for each in found):
            break
    return found


def output_array(components: Array, dtype: np.dtype[Any]) -> Array:
    """One of an interval's arrays in the output's own shape, with complex components joined."""
    return np.ascontiguousarray(components).view(dtype)[..., 0] if dtype.kind == "c" else components
