"""A call on `cpu` whose shapes and settings came before skips binding, and runs from a plan."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from opgold.spec.binding import by_name, check_data
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType

if TYPE_CHECKING:
    from opgold.fast.cpu.launch_plans import Plan

MOST_REMEMBERED = 512
_PLAIN = frozenset({bool, int, float, complex, str, type(None), DType})


class _Known(NamedTuple):
    plan: "Plan"
    call: Call  # Without its tensors.
    names: list[str]


# True for a call that has come once, and False for one that has no plan.
_KNOWN: dict[tuple[Any, ...], _Known | bool] = {}


class Repeat:
    """What a call looks like. It has no key unless its arguments are aligned NumPy arrays and plain settings."""

    __slots__ = ("_arrays", "_key")

    def __init__(self, op: str, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        self._arrays: list[Array] = []
        self._key: tuple[Any, ...] | None = None
        key: list[Any] = [op, *kwargs]
        for value in (*args, *kwargs.values()):
            kind = type(value)
            if kind is np.ndarray and value.flags.aligned and value.size:
                key.append((value.shape, value.strides, value.dtype))
                self._arrays.append(value)
            elif kind in _PLAIN or (kind in (list, tuple) and _PLAIN.issuperset(map(type, value))):
                key.append((repr(value),))  # Equal numbers may still differ, as 1 and True or 0.0 and -0.0 do.
            else:
                return
        self._key = tuple(key)

    def result(self) -> Any:
        """None if there is no plan yet, or if it failed. The usual way then says why."""
        if not isinstance(known := _KNOWN.get(self._key or ()), _Known):
            return None
        if known.plan.trusts_data:
            check_data(known.call.on(dict(zip(known.names, self._arrays, strict=True))))
        if (outputs := known.plan.run(self._arrays)) is None:
            return None
        return outputs[0] if len(outputs) == 1 and not known.call.returns_list else tuple(outputs)

    def note(self, call: Call, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        """The call has just run in the usual way. Only one that comes again repays planning."""
        if self._key is None or _KNOWN.get(self._key) is False:
            return
        if len(_KNOWN) >= MOST_REMEMBERED:
            _KNOWN.clear()
        given = by_name(call.name, args, kwargs)
        _KNOWN[self._key] = self._key not in _KNOWN or _planned(call, given) or False


def _planned(call: Call, given: Mapping[str, Any]) -> _Known | None:
    from opgold.fast.cpu.launch_plans import plan_of

    names = [name for name, value in given.items() if type(value) is np.ndarray]
    # Binding may have read an array as a setting, made one from a list, or changed its byte order.
    if sorted(names) != sorted(name for name, _ in call.tensors()):
        return None
    if any(x is not given[name] or any(step % x.itemsize for step in x.strides) for name, x in call.tensors()):
        return None
    plan = plan_of(call, names)
    return plan and _Known(plan, call.on(dict.fromkeys(names)), names)
