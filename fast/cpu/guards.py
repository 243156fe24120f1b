"""Launches that fail, and so end their plan, wherever binding might refuse a call's data.

A guard may also fail on data that is right. The call is then bound in the usual way, which has the last word.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opgold.fast.core.arguments import Buffer, compiled_type, kind_of
from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.ops.linalg import require_clearly_definite
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import F32, F64
from opgold.spec.rules.ops.loss import class_count
from opgold.spec.schema import Rule

HOLDS: Any = None  # Bound by `specialise`.


def _guard(start: int, stop: int, x: Any, settings: Any) -> None:
    strays = 0
    for i in range(stop - start):
        strays += not HOLDS(x, np.uint64(start + i), *settings)
    if strays:
        raise ValueError


@cache
def _kernel(holds: Scalar, kind: Any) -> Kernel:
    return kernel(_guard, *compiled_type(kind), HOLDS=holds)


def _guards(x: Any, holds: Scalar, *settings: Any, skipped: int = 0) -> bool:
    """Launch the guard, if the tensor is one that it can read."""
    if not isinstance(x, Tensor) or not x.is_contiguous or not (x.dtype in (F32, F64) or x.dtype.dtype.kind == "i"):
        return False
    arguments, count = (Buffer(x.restrided((x.size,), (1,)), False), settings), max(x.size - skipped, 0)
    in_parallel(_kernel(holds, kind_of(arguments)), count, count, *arguments)
    return True


@scalar
def _is_between(x: Any, i: Any, least: Any, most: Any, exception: Any) -> bool:
    return ((x[i] >= least) & (x[i] <= most)) | (x[i] == exception)


@scalar
def _is_not_zero(x: Any, i: Any, _: int) -> bool:
    return x[i] != 0


@scalar
def _does_not_fall(x: Any, i: Any, _: int) -> bool:
    return x[i] <= x[i + np.uint64(1)]


def guards_range(x: Any, least: int, limit: int) -> bool:
    return limit > least and _guards(x, _is_between, least, limit - 1, least)


def _is_finite(x: Tensor) -> bool:
    return _guards(x, _is_between, -sys.float_info.max, sys.float_info.max, 0.0)


def _is_sorted(x: Tensor, sorter: Tensor | None = None) -> bool:
    return sorter is None and x.ndim == 1 and _guards(x, _does_not_fall, 0, skipped=1)


def _is_definite(device: Device, call: Call, x: Tensor) -> bool:
    if call.op.name != "cholesky" or not _is_finite(x):
        return False
    require_clearly_definite(device, x, call["upper"])
    return True


# By the name of a constraint on data. Each takes the device, the call and the constraint's tensors.
_GUARDS: dict[str, Callable[..., bool]] = {
    "is_finite_matrix": lambda _, __, x: _is_finite(x),
    "is_finite_triangle": lambda _, __, x: _is_finite(x),
    "is_positive_definite": _is_definite,
    "holds_probabilities": lambda _, __, x: _guards(x, _is_between, 0.0, 1.0, 0.0),
    "known_classes": lambda _, call, x: _guards(x, _is_between, 0, class_count(call) - 1, call["ignore_index"]),
    "no_integer_zero": lambda _, call, x: x.dtype is call.dtype and _guards(x, _is_not_zero, 0),
    "sorted_rows": lambda _, __, *tensors: _is_sorted(*tensors),
}


def guards_constraint(device: Device, call: Call, constraint: Rule) -> bool:
    """Launch its guard, if it has one for this call. The call's tensors hold the device's."""
    ((name, arguments),) = constraint.items()
    if name not in _GUARDS:
        return False
    given = [call[key] for key in (arguments if isinstance(arguments, list) else [arguments])]
    tensors = [getattr(value, "held", value) for value in given]
    return all(isinstance(x, Tensor | None) for x in tensors) and _GUARDS[name](device, call, *tensors)
