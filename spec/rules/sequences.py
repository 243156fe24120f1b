"""Refuse integer tensors that do not describe a batch of sequences: offsets, lengths, positions and slots."""

from itertools import pairwise

from opgold.spec.call import Call
from opgold.spec.errors import DataError, ShapeError
from opgold.spec.rules.named_axes import refuse_given, require_axes


def sequence_count(call: Call, offsets: str) -> int:
    (entries,) = require_axes(call, offsets, ("sequences + 1",))
    if not entries:
        raise ShapeError(call.name, offsets, "must hold at least its leading 0, but is empty")
    return entries - 1


def spans(call: Call, name: str, offsets: list[int], total: int | None) -> list[range]:
    """The tokens of each sequence. They must cover `total`, if that is known."""
    if offsets[0] != 0:
        raise DataError(call.name, name, f"must start at 0, but starts at {offsets[0]}")
    for start, stop in pairwise(offsets):
        if stop < start:
            raise DataError(call.name, name, f"must not decrease, but goes from {start} to {stop}")
    if total not in (None, offsets[-1]):
        raise DataError(call.name, name, f"must end at the number of tokens, {total}, but ends at {offsets[-1]}")
    return [range(*ends) for ends in pairwise(offsets)]


def require_within(call: Call, name: str, limit: int) -> None:
    values = call[name]
    for extreme in (int(values.min()), int(values.max())) if values is not None and values.size else ():
        if not 0 <= extreme < limit:
            raise DataError(call.name, name, f"must be in [0, {limit}), but holds {extreme}")


def require_slot_shapes(call: Call, state: str, sequences: int) -> None:
    """Each sequence has a row of the state: its own, or the one that `slot_ids` names."""
    require_axes(call, "slot_ids", (sequences,))
    if call[state] is None:
        refuse_given(call, f"without {state}", "slot_ids")
    elif call["slot_ids"] is None and (slots := call.shape(state)[0]) != sequences:
        rule = f"must have a slot for each of {sequences} sequences unless slot_ids is given, but has {slots}"
        raise ShapeError(call.name, state, rule)


def require_slots(call: Call, state: str, distinct: bool) -> None:
    if call["slot_ids"] is not None:
        require_within(call, "slot_ids", call.shape(state)[0])
        for slot, following in pairwise(sorted(call["slot_ids"].tolist())):
            if distinct and slot == following:
                raise DataError(call.name, "slot_ids", f"must not repeat a slot that is written, but repeats {slot}")
