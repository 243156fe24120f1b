"""Launches that fail, and so end their plan, wherever binding might refuse a call's data.

A guard may also fail on data that is right. The call is then bound in the usual way, which has the last word.
"""

import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np

from opgold.fast.algorithms.compaction import true_count
from opgold.fast.core.arguments import Buffer, compiled_type, kind_of
from opgold.fast.core.device import Device, Scalar
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import Kernel, kernel
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.ops.linalg import require_clearly_definite
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import UNKNOWN, Call, is_tensor
from opgold.spec.dtypes import F32, F64
from opgold.spec.rules.ops.brackets import axes_taken, is_mask, spelled_out
from opgold.spec.rules.ops.loss import class_count
from opgold.spec.schema import Rule

# Binding refuses a number of bins, or a result, that memory cannot hold.
MOST_BINS, MOST_ELEMENTS = 1 << 20, 1 << 24

HOLDS: Any = None  # Bound by `specialise`.


def _guard(start: int, stop: int, x: Any, settings: Any) -> None:
    strays = False
    for i in range(stop - start):
        strays |= not HOLDS(x, np.uint64(start + i), *settings)
    if strays:
        raise ValueError


def _guard_order(start: int, stop: int, x: Any, length: int) -> None:
    """An item is an element, which must not be above the next in its row."""
    falls = False
    for first in range(start - start % length, stop, length):
        low = max(first, start)
        for i in range(min(first + length - 1, stop) - low):
            falls |= not x[np.uint64(low + i)] <= x[np.uint64(low + i + 1)]
    if falls:
        raise ValueError


@cache
def _kernel(template: Any, holds: Scalar | None, kind: Any) -> Kernel:
    return kernel(template, *compiled_type(kind), HOLDS=holds)


def _launches(template: Any, holds: Scalar | None, x: Any, settings: Any) -> bool:
    """Launch the guard, if the tensor is one that it can read."""
    if not isinstance(x, Tensor) or not x.is_contiguous or not (x.dtype in (F32, F64) or x.dtype.dtype.kind == "i"):
        return False
    arguments = Buffer(x.restrided((x.size,), (1,)), False), settings
    in_parallel(_kernel(template, holds, kind_of(arguments)), x.size, x.size, *arguments)
    return True


def _guards(x: Any, holds: Scalar, *settings: Any) -> bool:
    return _launches(_guard, holds, x, settings)


@scalar
def _is_between(x: Any, i: Any, least: Any, most: Any, exception: Any) -> bool:
    return ((x[i] >= least) & (x[i] <= most)) | (x[i] == exception)


@scalar
def _is_not_zero(x: Any, i: Any, _: int) -> bool:
    return x[i] != 0


def _held(value: Any) -> Any:
    return getattr(value, "held", value)


def guards_range(x: Any, least: int, limit: int) -> bool:
    return limit > least and _guards(x, _is_between, least, limit - 1, least)


def _is_finite(x: Tensor) -> bool:
    return _guards(x, _is_between, -sys.float_info.max, sys.float_info.max, 0.0)


def _is_sorted(x: Tensor, sorter: Tensor | None = None) -> bool:
    return sorter is None and _launches(_guard_order, None, x, max(x.shape[-1], 1))


def _is_definite(device: Device, call: Call, x: Tensor) -> bool:
    if call.op.name != "cholesky" or not _is_finite(x):
        return False
    require_clearly_definite(device, x, call["upper"])
    return True


def _entries_fit(call: Call, x: Tensor, entries: list[Any], value: Tensor | complex | None = None) -> bool:
    """What a mask selects depends on its data, so it must be the only tensor, and a value must suit any selection."""
    tensors = [entry for entry in entries if is_tensor(entry)]
    if any(map(is_mask, tensors)):
        return len(tensors) == 1 and getattr(value, "size", 1) == 1
    axis, are_guarded = 0, UNKNOWN not in call.outputs[0].shape
    for entry in spelled_out(entries, x.ndim):
        if is_tensor(entry):
            are_guarded = are_guarded and guards_range(_held(entry), -x.shape[axis], x.shape[axis])
        axis += axes_taken(entry)
    return are_guarded


def _most_copies(x: Tensor) -> int:
    return MOST_ELEMENTS // max(x.size, 1)


def _repeats_fit(x: Tensor, repeats: Tensor, _: int | None, output_size: int | None) -> bool:
    return output_size is None and x.size > 0 and guards_range(repeats, 0, _most_copies(x))


def _has_enough(device: Device, call: Call, mask: Tensor, source: Tensor) -> bool:
    mask = mask.broadcast_to(call.outputs[0].shape)
    return source.size >= mask.size or guards_range(true_count(device, mask), 0, source.size + 1)


# By the name of a constraint on data. Each takes the device, the call and the constraint's arguments.
_GUARDS: dict[str, Callable[..., bool]] = {
    "is_finite_matrix": lambda _, __, x: _is_finite(x),
    "is_finite_triangle": lambda _, __, x: _is_finite(x),
    "is_positive_definite": _is_definite,
    "holds_probabilities": lambda _, __, x: _guards(x, _is_between, 0.0, 1.0, 0.0),
    "known_classes": lambda _, call, x: _guards(x, _is_between, 0, class_count(call) - 1, call["ignore_index"]),
    "no_integer_zero": lambda _, call, x: getattr(x, "dtype", None) is call.dtype and _guards(x, _is_not_zero, 0),
    "bin_numbers": lambda _, __, x, least: least <= MOST_BINS and guards_range(x, 0, MOST_BINS),
    "classes_in_range": lambda _, __, x, classes: guards_range(x, 0, classes if classes >= 0 else _most_copies(x)),
    "repeats_add_up": lambda _, __, *arguments: _repeats_fit(*arguments),
    "enough_for_mask": _has_enough,
    "entries_fit": lambda _, call, *arguments: _entries_fit(call, *arguments),
    "sorted_rows": lambda _, __, *tensors: _is_sorted(*tensors),
}


def guards_constraint(device: Device, call: Call, constraint: Rule) -> bool:
    """Launch its guard, if it has one for this call. The call's tensors hold the device's."""
    ((name, arguments),) = constraint.items()
    if name not in _GUARDS:
        return False
    given = [call[key] for key in (arguments if isinstance(arguments, list) else [arguments])]
    held = list(map(_held, given))
    return not any(isinstance(x, np.ndarray) for x in held) and _GUARDS[name](device, call, *held)
