"""Infer a call whose tensors may have extents that depend on the data.

The rules know only numbers, so several are tried in place of the unknown ones. What differs between them is unknown.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from math import prod
from typing import Any

from opgold.spec.binding import infer
from opgold.spec.call import UNKNOWN, Call, Meta, is_tensor
from opgold.spec.errors import ShapeError

# Round numbers that most divisors divide, and a short one.
USUAL_EXTENTS = (720, 5040, 1)


def _items(given: Mapping[str, Any]) -> Iterator[Any]:
    for value in given.values():
        yield from value if type(value) in (list, tuple) else [value]


def has_unknown(given: Mapping[str, Any]) -> bool:
    return any(UNKNOWN in item.shape for item in _items(given) if is_tensor(item))


def _extents_to_try(given: Mapping[str, Any]) -> list[int]:
    numbers = [n for item in _items(given) for n in (item.shape if is_tensor(item) else [item]) if type(n) is int]
    lists = [value for value in given.values() if type(value) in (list, tuple) and set(map(type, value)) == {int}]
    totals = [total(value) for value in lists for total in (sum, prod)]
    return [n for n in dict.fromkeys([*USUAL_EXTENTS, *numbers, *totals]) if n > 0]


def _with_extent(value: Any, extent: int) -> Any:
    if type(value) is list:
        return [_with_extent(item, extent) for item in value]
    return Meta(tuple(extent if n == UNKNOWN else n for n in value.shape), value.dtype) if is_tensor(value) else value


def _agreed(outputs: tuple[Meta, ...]) -> Meta:
    axes = zip(*(output.shape for output in outputs), strict=True)
    return Meta(tuple(extents[0] if len(set(extents)) == 1 else UNKNOWN for extents in axes), outputs[0].dtype)


def outlined(name: str, given: Mapping[str, Any]) -> Call:
    """As `infer`. Where an extent is unknown, a ShapeError says only that the outputs cannot be told in advance."""
    if not has_unknown(given):
        return infer(name, given)
    calls, refusals = [], []
    for extent in _extents_to_try(given):
        try:
            calls.append(infer(name, {key: _with_extent(value, extent) for key, value in given.items()}))
        except ShapeError as refusal:
            refusals.append(refusal)
    if not calls:
        raise refusals[0]
    # An extent of 1 is the exception, as it is to `squeeze`.
    alike = [call for call in calls if [len(y.shape) for y in call.outputs] == [len(y.shape) for y in calls[0].outputs]]
    if len({len(call.outputs) for call in calls}) > 1:
        raise ShapeError(
            name, calls[0].receiver, "has an extent that depends on the data, as the number of outputs does"
        )
    return replace(calls[0], outputs=list(map(_agreed, zip(*(call.outputs for call in alike), strict=True))))
