"""Other calls that a kernel may have answered in place of the one that it got."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided

from opgold.oracle.failures.causes import Gravity, Label
from opgold.oracle.failures.comparison import Evidence
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.judge import judge
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import Status
from opgold.reference.arithmetic.model import Profile
from opgold.spec.binding import bind
from opgold.spec.call import Call, map_tensors
from opgold.spec.dtypes import Array, Shape
from opgold.spec.errors import OpError, UsageError

STRIDES = Label(Gravity.GROSS, "ignored strides: an input is read as if it were contiguous", is_general=True)
MOST_APART = 3  # Tensors that are each tried as the only one to be misread.
_ANCHORS = {"top_left": "bottom_right", "bottom_right": "top_left"}


class Reading(NamedTuple):
    label: Label
    # An entry is None where the kernel would have read memory that we cannot know.
    calls: Callable[[], Iterator[Call | None]]


def status_under(evidence: Evidence, call: Call, profile: Profile) -> Status:
    assert evidence.outputs is not None
    return judge(criteria_for(call, Profiles("", profile)), evidence.outputs).verdict.status


def _dense(x: Array) -> Shape:
    return tuple(x.itemsize * int(np.prod(x.shape[axis + 1 :])) for axis in range(x.ndim))


def _span(shape: Shape, strides: Shape) -> int:
    return sum((length - 1) * stride for length, stride in zip(shape, strides, strict=True))


def _misread(call: Call, chosen: list[Array], strides_of: Callable[[Array], Shape]) -> Call | None:
    if any(min(x.strides) < 0 or _span(x.shape, strides_of(x)) > _span(x.shape, x.strides) for x in chosen):
        return None

    def read(x: Array) -> Array:
        if not any(x is each for each in chosen):
            return x
        return as_strided(x.view(f"V{x.itemsize}"), x.shape, strides_of(x)).copy().view(x.dtype)

    misread = map_tensors(call, read)
    return _rebound(misread, {})


def _without_strides(call: Call, strided: list[Array]) -> Iterator[Call | None]:
    for chosen in [strided, *([x] for x in strided[:MOST_APART] if len(strided) > 1)]:
        yield _misread(call, chosen, _dense)
        if any(x.ndim > 1 and x.strides[-1] != x.itemsize for x in chosen):
            yield _misread(call, chosen, lambda x: (*x.strides[:-1], x.itemsize))


def _rebound(call: Call, changes: dict[str, Any]) -> Call | None:
    """None for a parameter stands for its default."""
    given = {name: call.written[name] for name in call.chosen} | changes
    with suppress(OpError, UsageError):
        return bind(call.name, {name: value for name, value in given.items() if value is not None})
    return None


def _anchored_at_the_end(call: Call) -> Call | None:
    """Of attention that has no parameter for it."""
    queries, keys, mask = call.shape("x")[-2], call.shape("key")[-2], call["attn_mask"]
    kept = np.tri(queries, keys, keys - queries, bool)
    if mask is not None:
        kept = kept & mask if mask.dtype == bool else np.where(kept, mask, -np.inf).astype(mask.dtype)
    return _rebound(call, {"is_causal": None, "attn_mask": kept})


def _anchor(call: Call) -> Iterator[Reading]:
    if not call.args.get("is_causal"):
        return
    if own := call.args.get("causal_anchor"):
        title = "the causal mask is anchored at the other corner than causal_anchor says"
        yield Reading(
            Label(Gravity.CONVENTION, title, True), lambda: iter([_rebound(call, {"causal_anchor": _ANCHORS[own]})])
        )
    elif {"x", "key", "attn_mask"} <= call.args.keys() and len(call.shape("key")) > 1:
        title = "the causal mask is anchored at the bottom right, where this op has it at the top left"
        yield Reading(Label(Gravity.CONVENTION, title, True), lambda: iter([_anchored_at_the_end(call)]))


def readings_of(call: Call) -> Iterator[Reading]:
    if strided := [x for _, x in call.tensors() if x.size and not x.flags.c_contiguous]:
        yield Reading(STRIDES, lambda: _without_strides(call, strided))
    yield from _anchor(call)
    for name, param in call.op.params.items():
        if name in call.chosen and not (param.required or param.inert or name == "causal_anchor"):
            label = Label(Gravity.GROSS, f"the parameter {name} is ignored", is_general=True)
            yield Reading(label, lambda name=name: filter(None, [_rebound(call, {name: None})]))  # type: ignore[misc]


@np.errstate(all="ignore")
def status_of(reading: Reading, evidence: Evidence) -> Status:
    """The best verdict that the outputs get as an answer to one of the other calls."""
    best: Status = "fail"
    profile = evidence.profile
    if reading.label.gravity is Gravity.CONVENTION:  # The other anchor leaves other rows without a key.
        profile = replace(profile, masked_row="either")
        if status_under(evidence, evidence.call, profile) != "fail":
            return best
    for call in reading.calls():
        if (status := status_under(evidence, call, profile) if call else "unjudged") == "pass":
            return status
        best = status if status == "unjudged" else best
    return best
