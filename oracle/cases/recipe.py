"""A recipe says how to make a case, and a case's id spells it out: `op/dtype/data/tensors[/attributes]/hash`."""

import json
from dataclasses import dataclass, replace
from enum import Enum
from math import prod
from typing import Any
from urllib.parse import quote

from msgspec import Struct, structs

from opgold.oracle.cases.data.layouts import CONTIGUOUS, changes_anything
from opgold.spec import rules
from opgold.spec.binding import infer
from opgold.spec.caching import cached_property, once_for_each
from opgold.spec.call import UNKNOWN, Call, Meta, first_output
from opgold.spec.dtypes import DTYPES, Shape, dtype_of
from opgold.spec.errors import OpError
from opgold.spec.gradients.signature import GRAD, SUFFIX, extras, float_outputs
from opgold.spec.gradients.table import rule_of
from opgold.spec.registry import find_op
from opgold.spec.rules.mixing import Mixing, mixing_of
from opgold.spec.schema import Op, Param


class Place(Enum):
    """In an index, where the parameter's next tensor goes."""

    TENSOR = "tensor"


INDEX_WORDS = {"tensor": Place.TENSOR, "new": None, "...": Ellipsis}
TIMES = "times"  # In an id, what comes before a tensor's repeats.
_UNSEEN_BY_BINDING = frozenset({"layout", "data", "bounds", "repeats"})


class Slot(Struct, frozen=True):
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

    def replace(self, **changes: Any) -> "Slot":
        return structs.replace(self, **changes)


@dataclass(frozen=True, init=False)
class Recipe:
    """It keeps its text, its size and its outline, once they are worked out."""

    name: str
    dtype: str
    data: str
    slots: tuple[Slot, ...]
    attrs: dict[str, Any]
    seed: int
    finite: bool  # Whatever NaN or infinity the data would hold is replaced.

    def __init__(
        self, name: str, dtype: str, data: str, slots: tuple[Slot, ...], attrs: dict[str, Any] | None = None,
        seed: int = 0, finite: bool = False,
    ) -> None:  # fmt: skip
        fields = self.__dict__
        fields.update(name=name, dtype=dtype, data=data, slots=slots, attrs=attrs or {}, seed=seed, finite=finite)
        if name.endswith(SUFFIX) and self.op.forward:
            fields["slots"] = _with_incoming(self)

    def __getstate__(self) -> dict[str, Any]:
        return {name: self.__dict__[name] for name in self.__dataclass_fields__}

    @property
    def op(self) -> Op:
        return find_op(self.name)

    @cached_property
    def elements(self) -> int:
        return sum([prod(slot.shape) for slot in self.slots])

    @property
    def is_huge(self) -> bool:
        return any(slot.repeats > 1 for slot in self.slots)

    def dtype_in(self, slot: Slot) -> str:
        return self._dtype_in(slot, self.op.params[slot.param])

    def _dtype_in(self, slot: Slot, param: Param) -> str:
        return slot.dtype or (self.dtype if self.dtype in param.dtypes else param.dtypes[0])

    def refilled(self, **changes: Any) -> "Recipe":
        """With other data or layouts. Shapes, dtypes and attributes must stay, since the two share their outline."""
        other = object.__new__(Recipe)
        fields = other.__dict__
        fields.update(self.__dict__)
        fields.update(changes)
        fields.pop("_text", None)
        fields.setdefault("_origin", self)
        return other

    def with_slot(self, index: int, **changes: Any) -> "Recipe":
        slots = (*self.slots[:index], structs.replace(self.slots[index], **changes), *self.slots[index + 1 :])
        if changes.keys() <= _UNSEEN_BY_BINDING:
            return self.refilled(slots=slots)
        return Recipe(self.name, self.dtype, self.data, slots, self.attrs, self.seed, self.finite)

    def with_attr(self, name: str, value: Any) -> "Recipe":
        """A scalar takes the place of the parameter's tensor, and None leaves the parameter out."""
        slots = tuple(slot for slot in self.slots if slot.param != name)
        attrs = {key: each for key, each in {**self.attrs, name: value}.items() if each is not None}
        return replace(self, slots=slots, attrs=attrs)

    def arguments(self, tensors: list[Any]) -> dict[str, Any]:
        """All arguments by name, given a tensor for each slot."""
        given, params = self.attrs.copy(), self.op.params
        for slot, tensor in zip(self.slots, tensors, strict=True):
            kind = params[slot.param].type
            if kind == "index":
                entries = given[slot.param] = list(given.get(slot.param, ()))
                place = next((i for i, entry in enumerate(entries) if entry is Place.TENSOR), len(entries))
                entries[place : place + 1] = [tensor]
            else:
                given[slot.param] = [*given.get(slot.param, ()), tensor] if kind == "tensors" else tensor
        return given

    def metas(self) -> dict[str, Any]:
        params = self.op.params
        return self.arguments([Meta(s.shape, DTYPES[self._dtype_in(s, params[s.param])].dtype) for s in self.slots])

    @cached_property
    def _outline(self) -> Call | None:
        if origin := self.__dict__.get("_origin"):  # The recipe that this one was refilled from.
            return origin.outline()
        try:
            return infer(self.name, self.metas(), read_only=True)
        except OpError:
            return None

    def outline(self) -> Call | None:
        """The call without data, or None if it is invalid. Every caller gets the same one, so none may change it."""
        return self._outline

    @cached_property
    def work(self) -> int:
        """That of its outline. An invalid call has none."""
        if origin := self.__dict__.get("_origin"):
            return origin.work
        return work(self._outline) if self._outline else 0

    @cached_property
    def _text(self) -> str:
        op, attrs = self.op, self.attrs
        unnamed = unnamed_params(op, attrs)
        tensors = ",".join([_slot_text(slot, slot.param not in unnamed) for slot in self.slots]) or "none"
        options = [f"{name}={_value_text(param, attrs[name])}" for name, param in op.params.items() if name in attrs]
        if self.seed:
            options.append(f"{seed_key(op)}={self.seed}")
        if self.finite:
            options.append("finite=true")
        text = f"{self.name}/{self.dtype}/{self.data}/{tensors}"
        return f"{text}/{','.join(options)}" if options else text

    def __str__(self) -> str:
        return self._text


def _with_incoming(recipe: Recipe) -> tuple[Slot, ...]:
    """A backward op's slots, in which `grad` follows the forward results however the others have changed.

    A new one comes after the forward op's tensors, so that those keep the places and the data that they have there.
    """
    added = extras(recipe.op)
    own = tuple([slot for slot in recipe.slots if slot.param != GRAD and slot.param not in added])
    attrs = {name: value for name, value in recipe.attrs.items() if name != GRAD and name not in added}
    if not (forward := Recipe(recipe.name.removesuffix(SUFFIX), recipe.dtype, recipe.data, own, attrs).outline()):
        return recipe.slots
    earlier, incoming = (slot for slot in recipe.slots if slot.param == GRAD), []
    for y in float_outputs(forward):
        slot, dtype = next(earlier, Slot(GRAD, ())), dtype_of(y.dtype).name
        if UNKNOWN not in y.shape:
            incoming.append(slot.replace(shape=y.shape, dtype=None if dtype == recipe.dtype else dtype))
    left = iter(incoming)
    in_place = [next(left, None) if slot.param == GRAD else slot for slot in recipe.slots]
    return (*filter(None, in_place), *left)


def resized(recipe: Recipe, old: int, new: int) -> Recipe:
    """Axes of one length are usually the same axis, so they change together, as do attributes that repeat it."""

    def swap(value: Any) -> Any:
        return tuple(map(swap, value)) if isinstance(value, tuple) else new if value == old else value

    lengths = {name for name, param in recipe.op.params.items() if param.type in ("shape", "int", "ints")}
    attrs = {name: swap(value) if name in lengths else value for name, value in recipe.attrs.items()}
    return replace(recipe, slots=tuple(slot.replace(shape=swap(slot.shape)) for slot in recipe.slots), attrs=attrs)


def writes_to_repeats(recipe: Recipe, outline: Call) -> bool:
    """A tensor whose elements share memory cannot hold a result. Binding sees no layouts, so it lets that pass."""
    if not outline.targets:
        return False
    written = (slot for slot in recipe.slots if slot.param in outline.targets.values())
    return any(slot.layout == "broadcast" and changes_anything(slot.layout, slot.shape) for slot in written)


def mixed_length(call: Call) -> int:
    """How many elements the op combines at a time. For an elementwise op, it is the length of the last axis."""
    call = call.forward or call
    return _mixed_length(call, mixing_of(call))


def _mixed_length(call: Call, mixing: Mixing) -> int:
    for name, axes in mixing.axes.items():
        shape = call.shape(name)
        return prod([shape[axis] for axis in axes])
    return abs(prod(first_output(call)[-1:]))


def work(call: Call) -> int:
    """Roughly how many elements the reference computes. A multiply-add in a matrix product counts for an eighth."""
    if call.forward:
        return max(work(call.forward), rule.work(call.forward) if (rule := rule_of(call.forward.op)) else 0)
    tensors = call.operands(*call.op.tensor_params) + call.outputs
    sizes = [abs(prod(x.shape)) for x in tensors if hasattr(x, "shape")]
    if call.op.cases.work:
        sizes.append(rules.WORK.apply(call.op.cases.work, call))
    elif not (mixing := mixing_of(call)).separable and mixing.axes:
        *rows, width = first_output(call) or (1,)
        sizes.append(prod(rows) * _mixed_length(call, mixing) * max(width, 8) // 8)
    return max(sizes) if sizes else 0


def seed_key(op: Op) -> str:
    """What an id calls the seed of its data. A random op has a seed of its own."""
    return "data_seed" if "seed" in op.params else "seed"


@once_for_each
def _required_tensors(op: Op) -> list[str]:
    """A backward op's `grad` is not among them."""
    return [name for name in op.tensor_params if op.params[name].required and (name != GRAD or not op.forward)]


def unnamed_params(op: Op, attrs: dict[str, Any]) -> list[str]:
    """The parameters whose tensors an id gives by position. A list can only come last."""
    required = [name for name in _required_tensors(op) if name not in attrs]
    return [name for name in required if op.params[name].type != "tensors" or name == required[-1]]


def _slot_text(slot: Slot, named: bool) -> str:
    text = "x".join(map(str, slot.shape)) or "0d"
    if slot.dtype:
        text += f":{slot.dtype}"
    if slot.layout != CONTIGUOUS:
        text += f":{slot.layout}"
    if slot.data:
        text += f":{slot.data}"
    if slot.bounds:
        text += f":{slot.bounds[0]}..{slot.bounds[1]}"
    if slot.repeats > 1:
        text += f":{TIMES}{slot.repeats}"
    return f"{slot.param}={text}" if named else text


def _item_text(value: Any) -> str:
    if isinstance(value, slice):
        return "_".join("" if end is None else str(end) for end in (value.start, value.stop, value.step))
    for word, entry in INDEX_WORDS.items():
        if entry is value:
            return word
    return str(value).lower().strip("()")


def _value_text(param: Param, value: Any) -> str:
    if param.type in ("text", "value"):
        return quote(value if param.type == "text" else json.dumps(value, separators=(",", ":")), safe="")
    return ":".join(map(_item_text, value)) if isinstance(value, (tuple, list)) else _item_text(value)
