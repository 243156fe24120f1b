"""Check one argument against its parameter, and bring it to a plain form."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from opgold.spec.call import is_tensor
from opgold.spec.dtypes import DType, dtype_of
from opgold.spec.errors import ArgumentError, DTypeError, OpError, UsageError
from opgold.spec.schema import Param

_INTEGERS = (int, np.integer)
_NUMBERS = frozenset({int, float})


class _RefusedError(Exception):
    def __init__(self, rule: str, error: type[OpError] = ArgumentError) -> None:
        self.rule, self.error = rule, error


def _refuse(wanted: str, value: Any) -> _RefusedError:
    return _RefusedError(f"must be {wanted}, but is {'a tensor' if is_tensor(value) else repr(value)}")


def _listed_dtype(spelling: Any, among: list[str], accepts: list[str]) -> DType:
    try:
        dtype = dtype_of(spelling)
    except UsageError as error:
        raise _RefusedError(f"has an {error}", DTypeError) from None
    if dtype.name not in among and dtype.name not in accepts:
        raise _RefusedError(f"must have one of the dtypes {', '.join(among + accepts)}, but has {dtype}", DTypeError)
    return dtype


def _tensor(param: Param, value: Any) -> Any:
    if not is_tensor(value):
        raise _refuse("a tensor", value)
    _listed_dtype(value.dtype, param.dtypes, param.accepts)
    return value


def _tensors(param: Param, value: Any) -> list[Any]:
    if not isinstance(value, list | tuple) or not value:
        raise _refuse("a list of one or more tensors", value)
    return [_tensor(param, item) for item in value]


def _index_entry(param: Param, entry: Any) -> Any:
    if isinstance(entry, slice):
        ends = (None if end is None else _int(param, end) for end in (entry.start, entry.stop, entry.step))
        return slice(*ends)
    if entry is None or entry is Ellipsis or isinstance(entry, bool):
        return entry
    return _tensor(param, entry) if is_tensor(entry) and not isinstance(entry, np.generic) else _int(param, entry)


def _index(param: Param, value: Any) -> list[Any]:
    """What goes between a tensor's square brackets."""
    return [_index_entry(param, entry) for entry in (value if isinstance(value, list | tuple) else [value])]


def _scalar(_: Param, value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if type(value) not in (bool, int, float, complex):
        raise _refuse("a number", value)
    if isinstance(value, int) and not -(2**63) <= value < 2**64:
        raise _refuse("an integer of at most 64 bits", value)
    return value


def _scalar_or_tensor(param: Param, value: Any) -> Any:
    if is_tensor(value):
        return _tensor(param, value)
    needs = {bool: "bool", complex: "complex64"}.get(type(_scalar(param, value)))
    if needs and needs not in param.dtypes:
        raise _RefusedError(f"cannot be a {type(value).__name__} scalar", DTypeError)
    return value


def _bounded(param: Param, value: Any) -> Any:
    if param.at_least is not None and not value >= param.at_least:
        raise _refuse(f"at least {param.at_least:g}", value)
    return value


def _plain(value: Any) -> Any:
    """A tensor may stand for a number or a list of them, as a shape that was read from another tensor does."""
    return np.asarray(value).tolist() if hasattr(value, "__array__") else value


def _listed(value: Any) -> Sequence[Any]:
    if type(value) in (tuple, list) and _NUMBERS.issuperset(map(type, value)):
        return value
    value = _plain(value)
    items = map(_plain, value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    return [number for item in items for number in (item if isinstance(item, list) else [item])]


def _int(param: Param, value: Any) -> int:
    if type(value) is not int:
        value = _plain(value.reshape(()) if isinstance(value, np.ndarray) and value.size == 1 else value)
    if isinstance(value, bool) or not isinstance(value, _INTEGERS) or not -(2**63) <= value < 2**63:
        raise _refuse("a 64-bit integer", value)
    return _bounded(param, int(value))


def _ints(param: Param, value: Any) -> tuple[int, ...]:
    return tuple([_int(param, item) for item in _listed(value)])


def _float(param: Param, value: Any) -> float:
    value = _plain(value)
    if type(value) not in (int, float) or not abs(value) < 2**1023:
        raise _refuse("a finite number", value)
    return _bounded(param, float(value))


def _floats(param: Param, value: Any) -> tuple[float, ...]:
    return tuple(_float(param, item) for item in _listed(value))


def _text(_: Param, value: Any) -> str:
    if not isinstance(value, str):
        raise _refuse("a string", value)
    return value


def _bool(_: Param, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise _refuse("true or false", value)
    return bool(value)


def _enum(param: Param, value: Any) -> str | None:
    word = value.lower().replace("-", "_") if isinstance(value, str) else None
    if word == "none" and param.default is None:
        return None
    if word not in param.among:
        raise _refuse(f"one of {', '.join(param.among)}", value)
    return word


_CHECKS: dict[str, Callable[[Param, Any], Any]] = {
    "tensor": _tensor,
    "tensors": _tensors,
    "scalar_or_tensor": _scalar_or_tensor,
    "index": _index,
    "scalar": _scalar,
    "axis": _int,
    "axes": _ints,
    "shape": _ints,
    "int": _int,
    "ints": _ints,
    "float": _float,
    "floats": _floats,
    "text": _text,
    "value": lambda _, value: value,  # Any JSON value. A constraint checks it.
    "bool": _bool,
    "enum": _enum,
    "dtype": lambda param, value: _listed_dtype(value, param.among, param.accepts),
}


def checked(op: str, name: str, param: Param, value: Any) -> Any:
    """None stands for the default, where there is one."""
    if value is None:
        if param.required:
            raise ArgumentError(op, name, "is required")
        if (value := param.default) is None:
            return None
    try:
        return _CHECKS[param.type](param, value)
    except _RefusedError as refusal:
        raise refusal.error(op, name, refusal.rule) from None
