"""Read claims, from a backend's SUPPORTS or from a file."""

import json
from collections.abc import Callable, Collection, Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import msgspec

from opgold.oracle.cases.claims import TENSOR, Claim, LastAxis
from opgold.oracle.cases.ids import MAX_ELEMENTS
from opgold.oracle.cases.layouts import CONTIGUOUS, LAYOUTS
from opgold.spec.arguments import checked
from opgold.spec.binding import MAX_RANK
from opgold.spec.dtypes import DType, dtype_of
from opgold.spec.errors import OpError, UsageError, unknown
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Strict
from opgold.spec.yamlfile import read_yaml

Supports = Mapping[str, Any] | str | PathLike[str]


class _Written(Strict):
    dtypes: Any = None
    layouts: list[str] | str | None = None
    rank: list[int] | int | None = None
    attrs: dict[str, Any] | None = None
    last_axis: LastAxis | None = None
    finite: bool = False
    empty: bool = True
    broadcast: bool = True
    mixed_dtypes: bool | None = None


def _each(key: str, given: Any, read: Callable[[Any], Any]) -> list[Any] | None:
    if given is None:
        return None
    if not (items := list(given) if isinstance(given, list | tuple | set | range) else [given]):
        raise UsageError(f"{key} is an empty list, which no case meets")
    return list(map(read, items))


def _member(what: str, value: Any, known: Collection[Any]) -> Any:
    if value not in known:
        raise UsageError(unknown(what, value, map(str, known)))
    return value


def attribute_value(op: Op, name: str, value: Any) -> Any:
    """A user's value for a parameter, in the form that a recipe holds."""
    param = op.params[_member("parameter", name, op.params)]
    if value is None and not param.required:
        return None
    value = checked(op.name, name, param, value)
    return value.name if isinstance(value, DType) else tuple(value) if param.type == "index" else value


def _values(op: Op, name: str, given: Any) -> list[Any] | None:
    takes_tensors = op.params[_member("parameter", name, op.params)].takes_tensors

    def read(value: Any) -> Any:
        return TENSOR if takes_tensors and value == TENSOR else attribute_value(op, name, value)

    return (
        None
        if isinstance(given, str) and given.lower() == "any"
        else _each(name, [None] if given is None else given, read)
    )


def _checked_axis(axis: LastAxis | None) -> LastAxis | None:
    if axis is None:
        return None
    if axis.multiple_of < 1 or axis.min < 0 or (axis.power_of_two and axis.multiple_of.bit_count() != 1):
        raise UsageError("last_axis needs a min from 0 and a multiple_of from 1, which power_of_two must divide")
    least, most = axis.ends
    if least > MAX_ELEMENTS or (most is not None and most < least):
        raise UsageError(f"no length up to {MAX_ELEMENTS:,} meets last_axis")
    return axis


def _claim(op: Op, given: Any, free: Collection[str]) -> Claim:
    written = msgspec.convert(given, _Written)
    dtypes = _each("dtypes", written.dtypes, lambda name: _member("dtype", dtype_of(name).name, op.cases.dtypes))
    attrs = written.attrs and {name: _values(op, name, values) for name, values in written.attrs.items()}
    return Claim(
        op.name,
        dtypes,
        _each("layouts", written.layouts, lambda name: _member("layout", name.lower(), (CONTIGUOUS, *LAYOUTS))),
        _each("rank", written.rank, lambda rank: _member("rank", rank, range(MAX_RANK + 1))),
        None if attrs is None else dict.fromkeys(set(free) & set(op.params)) | attrs,
        _checked_axis(written.last_axis),
        written.finite,
        written.empty,
        written.broadcast,
        dtypes is None if written.mixed_dtypes is None else written.mixed_dtypes,
        json.dumps(given, default=str, ensure_ascii=False).replace('"', "")[1:-1],
    )


def parse_claims(
    supports: Any, dialect: str | None = None, named: Callable[[str], Collection[str]] = lambda _: ()
) -> dict[str, Claim]:
    """`named` gives the parameters that an op's function names, which vary even where `attrs` leaves them out."""
    if not isinstance(supports, Mapping):
        raise UsageError(f"it must map op names to claims, but is a {type(supports).__name__}")
    claims = {}
    for key, given in supports.items():
        name = f"{dialect}.{key}" if dialect and "." not in str(key) else str(key)
        try:
            claims[name] = _claim(find_op(name), {} if given is None else given, named(name))
        except (UsageError, OpError, msgspec.ValidationError) as error:
            raise UsageError(f"the claim on {key}: {error}") from None
    return claims


def load_claims(supports: Supports | None) -> dict[str, Claim]:
    if supports is None or isinstance(supports, Mapping):
        return parse_claims(supports or {})
    document: Any = read_yaml(Path(supports), dict[str, Any])
    try:
        return parse_claims(document)
    except UsageError as error:
        raise UsageError(f"cannot use {supports}: {error}") from None
