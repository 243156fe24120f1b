"""A kind of failure, with lines that show it without opgold."""

import ast
from collections.abc import Callable
from textwrap import dedent
from typing import NamedTuple

import mpmath
import numpy as np

from opgold.spec.dtypes import dtype_of


class Fault(NamedTuple):
    ops: str  # Separated by spaces. In-place names count as their op.
    explains: Callable  # Given the call and the verdict.
    cause: str
    code: str  # Its last line gives one number, or raises.
    truth: str | None = None  # In mpmath's terms. None where the library refuses a call that has a result.
    convention: bool = False  # The library means something else by the op, and says so.


def when(kinds, dtypes="", also=lambda _: True):
    def explains(call, verdict):
        involved = {dtype_of(x.dtype).name for x in [*(x for _, x in call.tensors()), *call.outputs]}
        return verdict.kind in kinds.split() and (not dtypes or involved & set(dtypes.split())) and also(call)

    return explains


def _holds(call, test):
    floats = (x.astype(np.complex128) for _, x in call.tensors() if dtype_of(x.dtype).inexact)
    return any(test(x).any() for x in floats)


def has_nan(call):
    return _holds(call, np.isnan)


def is_not_finite(call):
    return _holds(call, lambda x: ~np.isfinite(x))


def has_subnormal(call):
    smallest = call.dtype.real.compute.smallest_normal if call.dtype.inexact else 0
    return _holds(call, lambda x: (x != 0) & (np.abs(x) < smallest))


def is_empty(call):
    return any(not x.size for _, x in call.tensors())


def has_rank_0(call):
    return not call.shape(call.receiver)


def result_of(prelude, fault):
    """The number that the lines give, or their error."""
    *body, last = ast.parse(prelude + dedent(fault.code)).body
    names = {}
    try:
        with np.errstate(all="ignore"):
            exec(compile(ast.Module(body, []), "<fault>", "exec"), names)
            return np.asarray(eval(compile(ast.Expression(last.value), "<fault>", "eval"), names))[()]
    except Exception as error:
        return error


def truth_of(fault):
    with mpmath.workprec(200):
        return eval(fault.truth, vars(mpmath).copy())


def shows(prelude, fault):
    """Whether the lines still give an error, or a number that is not the true one rounded."""
    result = result_of(prelude, fault)
    if isinstance(result, Exception) or fault.truth is None:
        return isinstance(result, Exception) and fault.truth is None and not isinstance(result, NameError)
    true = truth_of(fault)
    if result.dtype.kind in "iub":
        return int(result) != true
    return repr(float(result)) != repr(float(np.float64(true).astype(result.dtype)))
