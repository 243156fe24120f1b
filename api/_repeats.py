"""A call on `cpu` whose outline came before skips binding, and runs from a plan if it can have one."""

import os
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

import numpy as np

from opgold.oracle.backends.arrays import to_numpy
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType
from opgold.spec.errors import DataError
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.made import MADE

MOST_REMEMBERED, LONGEST_LIST = 512, 1024
_OUTLINED_AS_THEY_ARE = frozenset({np.ndarray, bool, float, str, type(None)})
_TOLD_BY_REPR = frozenset({int, complex, range, type, type(Ellipsis), DType})

_SEEN_ONCE: set[bytes] = set()
# Each takes the call's arrays. None stands for a call that must be bound every time.
_SHORTCUTS: dict[bytes, Callable[[list[Array]], Any] | None] = {}
if hasattr(os, "register_at_fork"):  # A plan's threads stay behind in the parent.
    os.register_at_fork(after_in_child=_SHORTCUTS.clear)


class _NoOutlineError(Exception):
    """An argument is of a kind whose content cannot be told."""


def _no_outline(*_: Any) -> None:
    """It stands in until a call has run on `cpu`, since numba is slow to import."""


_outline: Callable[..., bytes | None] = _no_outline


def _is_torch(value: Any, kind: str) -> bool:
    return "torch" in sys.modules and isinstance(value, getattr(sys.modules["torch"], kind))


def _spelled_out(value: Any) -> Any:
    """The value in the few kinds that an outline can hold. No two values are spelled alike."""
    kind = type(value)
    if kind in _OUTLINED_AS_THEY_ARE:
        return value
    if kind in _TOLD_BY_REPR:
        return kind.__name__, repr(value)
    if (kind is tuple or kind is list or _is_torch(value, "Size")) and len(value) <= LONGEST_LIST:
        return kind.__name__, *map(_spelled_out, value)
    if kind is dict:
        return "dict", *map(_spelled_out, value), *map(_spelled_out, value.values())
    if kind is slice:
        return "slice", *map(_spelled_out, (value.start, value.stop, value.step))
    if isinstance(value, np.generic):
        return "number", value.dtype.num, value.tobytes().hex()
    if isinstance(value, np.dtype):
        return "dtype", value.num, value.byteorder
    if _is_torch(value, "dtype"):
        return "torch.dtype", repr(value)
    if _is_torch(value, "Tensor") and value.is_cpu:
        try:
            return "tensor", value.numpy()
        except (RuntimeError, TypeError):  # It needs a gradient, or NumPy lacks its dtype.
            return "tensor", to_numpy(value)
    raise _NoOutlineError


def _spelled_outline(arrays: list[Array], *values: Any) -> bytes | None:
    arrays.clear()
    with suppress(_NoOutlineError, RuntimeError, TypeError, ValueError):  # Binding will say what is wrong.
        return _outline(arrays, _spelled_out(values))
    return None


def _is_made(op: Any) -> bool:
    """The name of an op that is made at run time may mean another op by the next call."""
    return isinstance(op, str) and (op in MADE or op.removesuffix(SUFFIX) in MADE)


def repeated(op: Any, args: Sequence[Any], kwargs: Mapping[str, Any]) -> Any:
    """The call's result. Or None if it has no shortcut, or that failed: the usual way then says why."""
    arrays: list[Array] = []
    shortcut = _SHORTCUTS.get(_outline(arrays, op, args, kwargs) or _spelled_outline(arrays, op, args, kwargs) or b"")
    return None if shortcut is None or (MADE and _is_made(op)) else shortcut(arrays)


def _with_own_arrays(value: Any) -> Any:
    """Each array becomes an object of its own, since one that is given twice now may be two next time."""
    if type(value) is np.ndarray or _is_torch(value, "Tensor"):
        return value.view() if type(value) is np.ndarray else to_numpy(value).view()
    if type(value) is dict:
        return {key: _with_own_arrays(item) for key, item in value.items()}
    return type(value)(map(_with_own_arrays, value)) if type(value) in (list, tuple) else value


def remember(op: str, args: Sequence[Any], kwargs: Mapping[str, Any], bind: Callable[..., Call]) -> None:
    """The call has just run in the usual way. Only one that comes again repays planning."""
    global _outline
    from opgold._shortcuts import shortcut_for
    from opgold.fast.cpu.outlines import outliner

    _outline, arrays = outliner(), list[Array]()
    key = _outline(arrays, op, args, kwargs) or _spelled_outline(arrays, op, args, kwargs)
    if key is None or key in _SHORTCUTS or _is_made(op):
        return
    for known in (_SEEN_ONCE, _SHORTCUTS):
        if len(known) >= MOST_REMEMBERED:
            known.clear()
    if key not in _SEEN_ONCE:
        _SEEN_ONCE.add(key)
        return
    own = op, _with_own_arrays(args), _with_own_arrays(kwargs)
    try:
        call = bind(*own)
    except DataError:  # The call has overwritten an operand, as `remainder_(x, x)` does with zeros.
        return
    # Only binding can tell whether a write to another library's tensor arrives.
    may_lose_writes = call.targets and any(_is_torch(value, "Tensor") for value in (*args, *kwargs.values()))
    is_listed = _spelled_outline(arrays, *own) is not None
    _SHORTCUTS[key] = shortcut_for(call, arrays) if is_listed and not may_lose_writes else None
