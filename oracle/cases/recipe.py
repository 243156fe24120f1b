"""A recipe says how to make a case, and a case's id spells it out: `op/dtype/data/tensors[/attributes]/hash`."""

import json
from dataclasses import dataclass, field, replace
from enum import Enum
from itertools import chain, repeat
from math import prod
from typing import Any
from urllib.parse import quote

from opgold.oracle.cases.data.layouts import CONTIGUOUS, changes_anything
from opgold.spec import rules
from opgold.spec.binding import infer
from opgold.spec.call import UNKNOWN, Call, Meta, first_output
from opgold.spec.dtypes import DTYPES, Shape, dtype_of
from opgold.spec.errors import OpError
from opgold.spec.gradients.signature import GRAD, SUFFIX, extras, float_outputs
from opgold.spec.gradients.table import rule_of
from opgold.spec.registry import find_op
from opgold.spec.rules.mixing import mixing_of
from opgold.spec.schema import Op, Param


class Place(Enum):
    """In an index, where the parameter's next tensor goes."""

    TENSOR = "tensor"


INDEX_WORDS = {"tensor": Place.TENSOR, "new": None, "...": Ellipsis}
TIMES = "times"  # In an id, what comes before a tensor's repeats.


@dataclass(frozen=True)
class Slot:
    """One tensor. Without a dtype or data of its own, it follows the recipe."""

    param: str
    shape: Shape
    layout: str = CONTIGUOUS
    dtype: str | None = None
    data: str | None = None
    bounds: tuple[int, int] | None = None  # The least and the greatest that its integers may be.
    repeats: int = 1  # In a huge case, the backend gets it this many times over, along its leading axis.

    @property
    def whole_shape(self) -> Shape:
        return (self.shape[0] * self.repeats, *self.shape[1:]) if self.shape else ()


@dataclass(frozen=True)
class Recipe:
    name: str
    dtype: str
    data: str
    slots: tuple[Slot, ...]
    attrs: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    finite: bool = False  # Whatever NaN or infinity the data would hold is replaced.

    def __post_init__(self) -> None:
        if self.name.endswith(SUFFIX) and self.op.forward:
            object.__setattr__(self, "slots", _with_incoming(self))

    @property
    def op(self) -> Op:
        return find_op(self.name)

    @property
    def elements(self) -> int:
        return sum(prod(slot.shape) for slot in self.slots)

    @property
    def is_huge(self) -> bool:
        return any(slot.repeats > 1 for slot in self.slots)

    def dtype_in(self, slot: Slot) -> str:
        allowed = self.op.params[slot.param].dtypes
        return slot.dtype or (self.dtype if self.dtype in allowed else allowed[0])

    def with_slot(self, index: int, **changes: Any) -> "Recipe":
        return replace(self, slots=tuple(replace(s, **changes) if i == index else s for i, s in enumerate(self.slots)))

    def with_attr(self, name: str, value: Any) -> "Recipe":
        """A scalar takes the place of the parameter's tensor, and None leaves the parameter out."""
        slots = tuple(slot for slot in self.slots if slot.param != name)
        attrs = {key: each for key, each in {**self.attrs, name: value}.items() if each is not None}
        return replace(self, slots=slots, attrs=attrs)

    def arguments(self, tensors: list[Any]) -> dict[str, Any]:
        """All arguments by name, given a tensor for each slot."""
        given = dict(self.attrs)
        for slot, tensor in zip(self.slots, tensors, strict=True):
            kind, entries = self.op.params[slot.param].type, list(given.get(slot.param, ()))
            if kind == "index":
                place = next((i for i, entry in enumerate(entries) if entry is Place.TENSOR), len(entries))
                entries[place : place + 1] = [tensor]
            given[slot.param] = entries if kind == "index" else [*entries, tensor] if kind == "tensors" else tensor
        return given

    def metas(self) -> dict[str, Any]:
        return self.arguments([Meta(slot.shape, DTYPES[self.dtype_in(slot)].dtype) for slot in self.slots])

    def outline(self) -> Call | None:
        """The call without data, or None if it is invalid."""
        try:
            return infer(self.name, self.metas())
        except OpError:
            return None

    def __str__(self) -> str:
        unnamed = unnamed_params(self.op, self.attrs)
        tensors = ",".join(_slot_text(slot, slot.param not in unnamed) for slot in self.slots) or "none"
        attrs = [f"{n}={_value_text(param, self.attrs[n])}" for n, param in self.op.params.items() if n in self.attrs]
        options = ",".join(
            attrs + [f"{seed_key(self.op)}={self.seed}"] * bool(self.seed) + ["finite=true"] * self.finite
        )
        return "/".join([self.name, self.dtype, self.data, tensors, *filter(None, [options])])


def _with_incoming(recipe: Recipe) -> tuple[Slot, ...]:
    """A backward op's slots, in which `grad` follows the forward results however the others have changed.

    A new one comes after the forward op's tensors, so that those keep the places and the data that they have there.
    """
    added = extras(recipe.op)
    own = tuple(slot for slot in recipe.slots if slot.param != GRAD and slot.param not in added)
    attrs = {name: value for name, value in recipe.attrs.items() if name != GRAD and name not in added}
    if not (forward := Recipe(recipe.name.removesuffix(SUFFIX), recipe.dtype, recipe.data, own, attrs).outline()):
        return recipe.slots
    earlier = chain((slot for slot in recipe.slots if slot.param == GRAD), repeat(Slot(GRAD, ())))
    incoming = (
        replace(slot, shape=y.shape, dtype=None if dtype_of(y.dtype) == recipe.dtype else dtype_of(y.dtype).name)
        for y, slot in zip(float_outputs(forward), earlier, strict=False)
        if UNKNOWN not in y.shape
    )
    in_place = [next(incoming, None) if slot.param == GRAD else slot for slot in recipe.slots]
    return (*filter(None, in_place), *incoming)


def resized(recipe: Recipe, old: int, new: int) -> Recipe:
    """Axes of one length are usually the same axis, so they change together, as do attributes that repeat it."""

    def swap(value: Any) -> Any:
        return tuple(map(swap, value)) if isinstance(value, tuple) else new if value == old else value

    lengths = {name for name, param in recipe.op.params.items() if param.type in ("shape", "int", "ints")}
    attrs = {name: swap(value) if name in lengths else value for name, value in recipe.attrs.items()}
    return replace(recipe, slots=tuple(replace(slot, shape=swap(slot.shape)) for slot in recipe.slots), attrs=attrs)


def writes_to_repeats(recipe: Recipe, outline: Call) -> bool:
    """A tensor whose elements share memory cannot hold a result. Binding sees no layouts, so it lets that pass."""
    written = (slot for slot in recipe.slots if slot.param in outline.targets.values())
    return any(slot.layout == "broadcast" and changes_anything(slot.layout, slot.shape) for slot in written)


def mixed_length(call: Call) -> int:
    """How many elements the op combines at a time. For an elementwise op, it is the length of the last axis."""
    call = call.forward or call
    for name, axes in mixing_of(call).axes.items():
        return prod(call.shape(name)[axis] for axis in axes)
    return abs(prod(first_output(call)[-1:]))


def work(call: Call) -> int:
    """Roughly how many elements the reference computes. A multiply-add in a matrix product counts for an eighth."""
    if call.forward:
        return max(work(call.forward), rule.work(call.forward) if (rule := rule_of(call.forward.op)) else 0)
    sizes = [prod(x.shape) for _, x in call.tensors()] + [output.size for output in call.outputs]
    mixing = mixing_of(call)
    if call.op.cases.work:
        sizes.append(rules.WORK.apply(call.op.cases.work, call))
    elif not mixing.separable and mixing.axes:
        *rows, width = first_output(call) or (1,)
        sizes.append(prod(rows) * mixed_length(call) * max(width, 8) // 8)
    return max(sizes, default=0)


def seed_key(op: Op) -> str:
    """What an id calls the seed of its data. A random op has a seed of its own."""
    return "data_seed" if "seed" in op.params else "seed"


def unnamed_params(op: Op, attrs: dict[str, Any]) -> list[str]:
    """The parameters whose tensors an id gives by position. A list can only come last."""
    required = [name for name, p in op.params.items() if p.takes_tensors and p.required and name not in attrs]
    required = [name for name in required if name != GRAD or not op.forward]
    return [name for name in required if op.params[name].type != "tensors" or name == required[-1]]


def _slot_text(slot: Slot, named: bool) -> str:
    extras = [slot.dtype, slot.layout != CONTIGUOUS and slot.layout, slot.data]
    extras.append(slot.bounds and "..".join(map(str, slot.bounds)))
    extras.append(slot.repeats > 1 and f"{TIMES}{slot.repeats}")
    text = ":".join(["x".join(map(str, slot.shape)) or "0d", *(extra for extra in extras if extra)])
    return f"{slot.param}={text}" if named else text


def _item_text(value: Any) -> str:
    if isinstance(value, slice):
        return "_".join("" if end is None else str(end) for end in (value.start, value.stop, value.step))
    return next((word for word, entry in INDEX_WORDS.items() if entry is value), str(value).lower().strip("()"))


def _value_text(param: Param, value: Any) -> str:
    if param.type in ("text", "value"):
        return quote(value if param.type == "text" else json.dumps(value, separators=(",", ":")), safe="")
    return ":".join(map(_item_text, value)) if isinstance(value, tuple | list) else _item_text(value)
