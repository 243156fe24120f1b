"""Read claims, from a backend's SUPPORTS or from a file."""

import json
import re
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from opgold.oracle.cases.claims.claim import KEYS, LEADING_AXES, TENSOR, Claim, operands_of
from opgold.oracle.cases.claims.limits import IndexRange, LastAxis, Limit
from opgold.oracle.cases.data.layouts import NAMED_LAYOUTS
from opgold.oracle.cases.ids import MAX_ELEMENTS
from opgold.spec.arguments import checked
from opgold.spec.binding import MAX_RANK
from opgold.spec.dtypes import DType, dtype_of
from opgold.spec.errors import OpError, UsageError, unknown
from opgold.spec.gradients.signature import SUFFIX, differentiable_params
from opgold.spec.made import MADE
from opgold.spec.registry import all_names, find_op
from opgold.spec.schema import Op, Strict
from opgold.spec.spellings import own_name, own_value, words_by_parameter
from opgold.spec.yamlfile import read_yaml

Supports = Mapping[Any, Any] | str | PathLike[str]
_NUMBERS = ("int", "ints", "axis", "axes", "float", "scalar")
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_UNLIMITED = {"multiple_of": 1, "power_of_two": False, "min": 1, "max": None}
_Limit = TypeVar("_Limit", bound=Limit)


class _Written(Strict):
    dtypes: Any = None
    layouts: list[str] | str | None = None
    rank: list[int] | int | dict[str, list[int] | int] | None = None
    attrs: dict[str, Any] | None = None
    last_axis: LastAxis | None = None
    shapes: dict[str, list[int | str]] | None = None
    axes: dict[str, Limit | list[int] | int] | None = None
    indices: dict[str, IndexRange] | None = None
    finite: bool = False
    empty: bool = True
    broadcast: bool = True
    mixed_dtypes: bool | None = None
    gradients: list[str] | str | None = None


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


def op_name(written: str) -> str:
    """In any letter case."""
    if written in MADE or written.islower():
        return written
    return next((name for name in all_names() if name.lower() == written.lower()), written)


def attribute_value(op: Op, name: str, value: Any) -> Any:
    """A user's value for a parameter, in the form that a recipe holds."""
    param = op.params[_member("parameter", name, op.params)]
    if value is None and not param.required:
        return None
    if isinstance(value, str) and param.type in _NUMBERS:  # A number in quotes is still a number.
        with suppress(msgspec.ValidationError):  # The parameter's own check says it better.
            value = msgspec.convert(value, int | float, strict=False)
    value = checked(op.name, name, param, value)
    return value.name if isinstance(value, DType) else tuple(value) if param.type == "index" else value


def _values(op: Op, word: str, given: Any) -> list[Any] | None:
    name = own_name(op, word)
    takes_tensors = op.params[_member("parameter", name, op.params)].takes_tensors

    def read(value: Any) -> Any:
        value = None if value is None else own_value(op, word, value)
        return TENSOR if takes_tensors and str(value).lower() == TENSOR else attribute_value(op, name, value)

    return (
        None
        if isinstance(given, str) and given.lower() == "any"
        else _each(name, [None] if given is None else given, read)
    )


def _tensor(op: Op, name: str) -> str:
    return _member("tensor", own_name(op, name), [each for each, param in op.params.items() if param.takes_tensors])


def _differentiable(op: Op, name: str) -> str:
    if not op.forward:
        raise UsageError(f"gradients belongs in the claim on {op.name}{SUFFIX}")
    return _member("tensor with a gradient", own_name(op, name), differentiable_params(op.forward))


def _ranks(op: Op, given: Any) -> dict[str | None, Any] | None:
    if isinstance(given, dict):
        by_tensor: dict[str | None, Any] = {_tensor(op, name): ranks for name, ranks in given.items()}
    else:
        names: Sequence[str | None] = operands_of(op)
        by_tensor = {} if given is None else dict.fromkeys(names or [None], given)
    read = partial(_member, "rank", known=range(MAX_RANK + 1))
    return {name: _each("rank", ranks, read) for name, ranks in by_tensor.items()} or None


def _checked_limit(key: str, limit: _Limit) -> _Limit:
    if limit.multiple_of < 1 or limit.min < 0 or (limit.power_of_two and limit.multiple_of.bit_count() != 1):
        raise UsageError(f"{key} needs a min from 0 and a multiple_of from 1, which power_of_two must divide")
    if limit.among and (min(limit.among) < 1 or limit != msgspec.structs.replace(limit, **_UNLIMITED)):
        raise UsageError(f"{key} lists its lengths, so they must be from 1, and it can have no other limit")
    least, most = limit.ends
    if least > MAX_ELEMENTS or (most is not None and most < least):
        raise UsageError(f"no length up to {MAX_ELEMENTS:,} meets {key}")
    return limit


def _last_axis(op: Op, axis: LastAxis) -> LastAxis:
    return _checked_limit("last_axis", msgspec.structs.replace(axis, of=_each("of", axis.of, partial(_tensor, op))))


def _shape(tensor: str, given: list[int | str]) -> list[int | str]:
    shape = [int(n) if isinstance(n, str) and n.isdecimal() else n for n in given]
    lengths = shape[shape[:1] == [LEADING_AXES] :]
    if len(lengths) > MAX_RANK or not all(n > 0 if isinstance(n, int) else _NAME.fullmatch(n) for n in lengths):
        raise UsageError(
            f"the shape of {tensor} must list names and lengths from 1, after any `...`, but is {given!r:.80}"
        )
    return shape


def _named_limits(written: _Written) -> dict[str, Limit] | None:
    names = [name for shape in (written.shapes or {}).values() for name in shape if _NAME.fullmatch(str(name))]
    limits = {}
    for name, given in (written.axes or {}).items():
        limit = given if isinstance(given, Limit) else Limit(among=_each(name, given, int) or [])
        limits[_member("axis of `shapes`", name, names)] = _checked_limit(f"the axis {name}", limit)
    return limits or None


def _index_ranges(op: Op, given: dict[str, IndexRange]) -> dict[str, IndexRange]:
    for name, allowed in given.items():
        param = op.params[_tensor(op, name)]
        tried = set(param.dtypes) & set(op.cases.dtypes) if param.promoted else ()
        if all(dtype_of(dtype).inexact for dtype in tried or param.dtypes):
            raise UsageError(f"indices names {name}, which holds no integers")
        if not -(2**62) <= allowed.min <= allowed.max <= 2**62:
            raise UsageError(f"the indices of {name} need a min up to their max, both within ±2⁶²")
    return {_tensor(op, name): allowed for name, allowed in given.items()}


def _claim(op: Op, given: Any, free: Collection[str]) -> Claim:
    written = msgspec.convert(given, _Written, strict=False)
    dtypes = _each("dtypes", written.dtypes, lambda name: _member("dtype", dtype_of(name).name, op.cases.dtypes))
    attrs = written.attrs and {
        name: _values(op, word, written.attrs[word]) for name, word in words_by_parameter(op, written.attrs).items()
    }
    ranks = _ranks(op, written.rank)
    shapes = {_tensor(op, name): _shape(name, shape) for name, shape in (written.shapes or {}).items()}
    for name, shape in shapes.items():
        if LEADING_AXES not in shape and len(shape) not in (ranks or {}).get(name, [len(shape)]):
            raise UsageError(f"shapes gives {name} {len(shape)} axes, which rank rules out")
    return Claim(
        op.name,
        dtypes,
        _each("layouts", written.layouts, lambda name: _member("layout", name.lower(), NAMED_LAYOUTS)),
        ranks,
        None if attrs is None else dict.fromkeys(set(free) & set(op.params)) | attrs,
        written.last_axis and _last_axis(op, written.last_axis),
        shapes or None,
        _named_limits(written),
        _index_ranges(op, written.indices or {}) or None,
        written.finite,
        written.empty,
        written.broadcast,
        dtypes is None if written.mixed_dtypes is None else written.mixed_dtypes,
        _each("gradients", written.gradients, partial(_differentiable, op)),
        text=json.dumps(given, default=str, ensure_ascii=False).replace('"', "")[1:-1],
    )


def parse_claims(
    supports: Any, dialect: str | None = None, named: Callable[[str], Collection[str]] = lambda _: ()
) -> dict[str, Claim]:
    """`named` gives the parameters that an op's function names, which vary even where `attrs` leaves them out."""
    if not isinstance(supports, Mapping):
        raise UsageError(f"it must map op names to claims, but is a {type(supports).__name__}")
    claims = {}
    for key, given in supports.items():
        name = op_name(f"{dialect}.{key}" if dialect and "." not in str(key) else str(key))
        try:
            claims[name] = _claim(find_op(name), {} if given is None else given, named(name))
        except (UsageError, OpError, msgspec.ValidationError) as error:
            raise UsageError(f"the claim on {key}: {error}") from None
    return claims


def _is_claim(key: Any, value: Any) -> bool:
    return key not in KEYS and isinstance(value, Mapping) and set(value) <= set(KEYS)


def by_op_name(supports: Any, ops: Sequence[Any], names: Sequence[str]) -> Any:
    """One claim may stand for all the chosen ops, and a fused op may go by its function or that function's name."""
    if not isinstance(supports, Mapping) or not supports or not names:
        return supports
    pairs = zip(ops, names, strict=True)
    known = {key: name for op, name in pairs for key in (op, getattr(op, "__name__", op))}
    # `empty` is both an op and a key of a claim, where it is a bool.
    of_ops = (key for key, value in supports.items() if not isinstance(value, bool))
    if any(key in known or key in all_names() or _is_claim(key, supports[key]) for key in of_ops):
        return {known.get(key, key): claim for key, claim in supports.items()}
    return dict.fromkeys(names, supports)


def load_claims(supports: Supports | None, ops: Sequence[Any] = (), names: Sequence[str] = ()) -> dict[str, Claim]:
    if not isinstance(supports, str | PathLike):
        return parse_claims({} if supports is None else by_op_name(supports, ops, names))
    document: Any = read_yaml(Path(supports), dict[str, Any])
    try:
        return parse_claims(by_op_name(document, ops, names))
    except UsageError as error:
        raise UsageError(f"cannot use {supports}: {error}") from None
