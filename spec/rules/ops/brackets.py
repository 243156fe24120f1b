"""What goes between a tensor's square brackets: integers, slices, None, an ellipsis, bools, index tensors and masks."""

from math import prod
from typing import Any

import numpy as np

from opgold.spec.call import UNKNOWN, Call, is_tensor
from opgold.spec.dtypes import BOOL, Shape, dtype_of
from opgold.spec.errors import ArgumentError, DataError, ShapeError
from opgold.spec.memory import require_memory_for
from opgold.spec.rules import constraints, shapes
from opgold.spec.rules.mixing import work
from opgold.spec.rules.shapes import broadcast_with

MOST_ENTRIES = 32


def is_mask(entry: Any) -> bool:
    return isinstance(entry, bool) or (is_tensor(entry) and dtype_of(entry.dtype) is BOOL)


def is_position(entry: Any) -> bool:
    """An integer, or an integer tensor of rank 0. It drops its axis."""
    return not is_mask(entry) and (isinstance(entry, int) or (is_tensor(entry) and not entry.shape))


def axes_taken(entry: Any) -> int:
    if is_mask(entry):
        return len(getattr(entry, "shape", ()))
    return int(entry is not None and entry is not Ellipsis)


def spelled_out(entries: list[Any], rank: int) -> list[Any]:
    """With whole slices in place of the ellipsis, or at the end."""
    at = next((place for place, entry in enumerate(entries) if entry is Ellipsis), len(entries))
    return [*entries[:at], *[slice(None)] * (rank - sum(map(axes_taken, entries))), *entries[at + 1 :]]


def _checked_entries(call: Call, x: str, name: str) -> list[Any]:
    entries, rank = call[name], len(call.shape(x))
    if len(entries) > MOST_ENTRIES:
        raise ArgumentError(call.name, name, f"must have at most {MOST_ENTRIES} entries, but has {len(entries)}")
    if sum(entry is Ellipsis for entry in entries) > 1:
        raise ArgumentError(call.name, name, "must have at most one ellipsis")
    if (taken := sum(map(axes_taken, entries))) > rank:
        raise ShapeError(call.name, name, f"must cover at most {rank} axes, but covers {taken}")
    for entry in entries:
        if isinstance(entry, slice) and entry.step is not None and entry.step < 1:
            raise ArgumentError(call.name, name, f"must have positive steps, but has {entry.step}")
    return spelled_out(entries, rank)


def _require_in_range(call: Call, name: str, positions: Any, axis: int, n: int) -> None:
    for extreme in (int(np.min(positions)), int(np.max(positions))) if np.size(positions) else ():
        if not -n <= extreme < n:
            raise DataError(call.name, name, f"must be in [{-n}, {n}) on axis {axis}, but holds {extreme}")


def _selection(call: Call, x: str, name: str, with_data: bool) -> Shape:
    shape, axis, uncounted = call.shape(x), 0, False
    kept: list[int] = []
    picked: Shape = ()
    places = set()  # Among the kept axes, of the tensors and bools.
    for entry in _checked_entries(call, x, name):
        covered = shape[axis : axis + axes_taken(entry)]
        readable = with_data or not is_tensor(entry)
        if entry is None or isinstance(entry, slice):
            kept.append(1 if entry is None else len(range(covered[0])[entry]))
        elif is_mask(entry):
            if (own := getattr(entry, "shape", ())) != covered:
                raise ShapeError(call.name, name, f"needs a mask of shape {list(covered)}, but has {list(own)}")
            picked = broadcast_with(call, name, (int(np.count_nonzero(entry)) if readable else 1,), picked)
            uncounted |= not readable
            places.add(len(kept))
        else:
            if readable:
                _require_in_range(call, name, entry, axis, covered[0])
            if not is_position(entry):
                picked = broadcast_with(call, name, entry.shape, picked)
                places.add(len(kept))
        axis += len(covered)
    if uncounted and picked[-1] == 1:
        picked = (*picked[:-1], UNKNOWN)
    at = places.pop() if len(places) == 1 else 0
    return (*kept[:at], *picked, *kept[at:])


@shapes.rule
def selected_by(call: Call, x: str, indices: str) -> Shape:
    return _selection(call, x, indices, with_data=False)


@work
def selected_elements(call: Call, x: str, indices: str) -> int:
    """Index tensors may select an element many times. A mask's unknown count is taken as 1."""
    return abs(prod(selected_by(call, x, indices)))


def _require_filling(call: Call, value: str, selection: Shape) -> None:
    """Further leading axes of length 1 do not count."""
    own = call.shape(value)
    padded = (1,) * (len(own) - len(selection)) + selection
    if any(m not in (1, n) and n != UNKNOWN for m, n in zip(own[::-1], padded[::-1], strict=False)):
        raise ShapeError(call.name, value, f"must broadcast to {list(selection)}, but has shape {list(own)}")


@constraints.rule
def fills_selection(call: Call, x: str, indices: str, value: str) -> None:
    selection = selected_by(call, x, indices)
    if len(selection) > MOST_ENTRIES:
        raise ShapeError(call.name, indices, f"would select rank {len(selection)}, which is over {MOST_ENTRIES}")
    _require_filling(call, value, selection)


@constraints.rule
def entries_fit(call: Call, x: str, indices: str, value: str | None = None) -> None:
    selection = _selection(call, x, indices, with_data=True)
    if value:
        _require_filling(call, value, selection)
    require_memory_for(call, selection)
