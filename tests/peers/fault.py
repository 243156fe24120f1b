"""A kind of failure, with lines that show it without opgold."""

import ast
from collections.abc import Callable
from subprocess import CalledProcessError
from textwrap import dedent
from typing import NamedTuple

import mpmath
import numpy as np

from opgold.oracle.backends.arrays import to_numpy
from opgold.oracle.backends.invoking import in_library, invoke
from opgold.oracle.backends.loading import load_backend
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import load_profile
from opgold.spec.call import map_tensors
from opgold.spec.dtypes import dtype_of


class Example(NamedTuple):
    """The same element of the same call, as opgold takes it."""

    op: str
    arguments: list
    answer: object  # The library's, or None where it gives none that can be repeated.
    keywords: dict = {}  # noqa: RUF012
    element: int = 0


class Fault(NamedTuple):
    ops: str  # Separated by spaces. In-place names count as their op.
    explains: Callable  # Given the call, which for an invalid one is the OpError, and the verdict.
    cause: str
    code: str  # Its last line gives one number, or raises.
    truth: str | None = None  # In mpmath's terms. None where it is a question of whether to refuse the call.
    convention: bool = False  # The library means something else by the op, and says so.
    of_invalid_calls: bool = False
    example: Example | None = None
    only_with: tuple[str, float | type] | None = None  # A CPU's widest vectors, and what the lines give or raise there.


def backward(names):
    return " ".join(f"{name}_backward" for name in names.split())


def got(verdict):
    return verdict.detail.removeprefix("got ").partition(",")[0]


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
    return _holds(call, lambda x: ((parts := np.abs([x.real, x.imag])) > 0) & (parts < smallest))


def is_empty(call):
    return any(not x.size for _, x in call.tensors())


def is_nearest(call):
    return "nearest" in call.args.get("mode", call.op.name)


def has_rank_0(call):
    return not call.shape(call.receiver)


def has_a_large_group_mean(call):
    """Only then does the mean of squares less the squared mean cancel."""
    groups = call["x"].astype(float).reshape(len(call["x"]), call["num_groups"], -1)
    return (np.abs(groups.mean(-1)) > 2 * groups.std(-1)).any()


def is_right_when_contiguous(peer, call):
    dense = map_tensors(call, lambda x: np.array(x, order="C"))
    backend = load_backend(peer)
    answer = invoke(backend, in_library(dense, backend.traits.arrays))
    return judge(criteria_for(call, load_profile("standard")), answer).verdict.status != "fail"


def result_of(prelude, fault):
    """The number that the lines give, or their error."""
    *body, last = ast.parse(prelude + dedent(fault.code)).body
    names = {}
    try:
        with np.errstate(all="ignore"):
            exec(compile(ast.Module(body, []), "<fault>", "exec"), names)
            result = eval(compile(ast.Expression(last.value), "<fault>", "eval"), names)
    except KeyboardInterrupt:
        raise
    except BaseException as error:  # A panic in Rust is no Exception.
        return error
    return (to_numpy(result) if hasattr(result, "detach") else np.asarray(result))[()]


def truth_of(fault):
    with mpmath.workprec(200):
        return eval(fault.truth, vars(mpmath).copy())


def rounded_truth(fault, dtype):
    number = {"c": complex, "i": int, "u": int, "b": int}.get(dtype.kind, float)
    return np.array(number(truth_of(fault))).astype(dtype)


def shows(prelude, fault):
    """Whether the lines still give what they should not: an error, a result, or a number other than the true one."""
    result = result_of(prelude, fault)
    if isinstance(result, BaseException):
        should_work = fault.truth is None and not fault.of_invalid_calls
        return isinstance(result, CalledProcessError) or (should_work and not isinstance(result, NameError))
    if fault.truth is None:
        return fault.of_invalid_calls
    return repr(result.item()) != repr(rounded_truth(fault, result.dtype).item())
