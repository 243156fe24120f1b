"""A recipe says how to make a case, and a case's id spells it out: `op/dtype/data/tensors[/attributes]/hash`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any

from opgold.oracle.cases.layouts import CONTIGUOUS, LAYOUTS
from opgold.oracle.cases.patterns import PATTERNS
from opgold.spec.binding import infer
from opgold.spec.call import Call, Meta
from opgold.spec.dtypes import DTYPES, Shape, dtype_of
from opgold.spec.errors import OpError, UsageError, unknown
from opgold.spec.registry import find_op
from opgold.spec.rules.mixing import mixing_of
from opgold.spec.schema import Op, Param

# In place of a pattern: values that the op must refuse.
INVALID = "invalid"
MAX_ELEMENTS = 1 << 28


@dataclass(frozen=True)
class Slot:
    """One tensor. Without a dtype or data of its own, it follows the recipe."""

    param: str
    shape: Shape
    layout: str = CONTIGUOUS
    dtype: str | None = None
    data: str | None = None


@dataclass(frozen=True)
class Recipe:
    name: str
    dtype: str
    data: str
    slots: tuple[Slot, ...]
    attrs: dict[str, Any] = field(default_factory=dict)
    seed: int = 0

    @property
    def op(self) -> Op:
        return find_op(self.name)

    @property
    def elements(self) -> int:
        return sum(prod(slot.shape) for slot in self.slots)

    def dtype_in(self, slot: Slot) -> str:
        allowed = self.op.params[slot.param].dtypes
        return slot.dtype or (self.dtype if self.dtype in allowed else allowed[0])

    def with_slot(self, index: int, **changes: Any) -> "Recipe":
        return replace(self, slots=tuple(replace(s, **changes) if i == index else s for i, s in enumerate(self.slots)))

    def with_attr(self, name: str, value: Any) -> "Recipe":
        """A scalar takes the place of the parameter's tensor."""
        slots = tuple(slot for slot in self.slots if slot.param != name)
        return replace(self, slots=slots, attrs={**self.attrs, name: value})

    def arguments(self, tensors: list[Any]) -> dict[str, Any]:
        """All arguments by name, given a tensor for each slot."""
        given = dict(self.attrs)
        for slot, tensor in zip(self.slots, tensors, strict=True):
            is_list = self.op.params[slot.param].type == "tensors"
            given[slot.param] = [*given.get(slot.param, []), tensor] if is_list else tensor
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
        unnamed = _unnamed(self.op, self.attrs)
        tensors = ",".join(_slot_text(slot, slot.param not in unnamed) for slot in self.slots)
        attrs = [f"{name}={_value_text(self.attrs[name])}" for name in self.op.params if name in self.attrs]
        options = ",".join(attrs + [f"seed={self.seed}"] * bool(self.seed))
        return "/".join([self.name, self.dtype, self.data, tensors, *filter(None, [options])])


def mixed_length(call: Call) -> int:
    """How many elements the op combines at a time. For an elementwise op, it is the length of the last axis."""
    for name, axes in mixing_of(call).axes.items():
        return prod(call.shape(name)[axis] for axis in axes)
    return prod(call.outputs[0].shape[-1:])


def work(call: Call) -> int:
    """Roughly how many elements the reference computes. A multiply-add in a matrix product counts for an eighth."""
    sizes = [prod(x.shape) for _, x in call.tensors()] + [output.size for output in call.outputs]
    mixing = mixing_of(call)
    if not mixing.separable and mixing.axes:
        *rows, width = call.outputs[0].shape or (1,)
        sizes.append(prod(rows) * mixed_length(call) * max(width, 8) // 8)
    return max(sizes)


def _unnamed(op: Op, attrs: dict[str, Any]) -> list[str]:
    """The parameters whose tensors an id gives by position. A list can only come last."""
    required = [name for name, p in op.params.items() if p.takes_tensors and p.required and name not in attrs]
    return [name for name in required if op.params[name].type != "tensors" or name == required[-1]]


def _slot_text(slot: Slot, named: bool) -> str:
    extras = [slot.dtype, slot.layout != CONTIGUOUS and slot.layout, slot.data]
    text = ":".join(["x".join(map(str, slot.shape)) or "0d", *(extra for extra in extras if extra)])
    return f"{slot.param}={text}" if named else text


def _value_text(value: Any) -> str:
    return ":".join(map(str, value)) if isinstance(value, tuple | list) else str(value).lower().strip("()")


def _parse_value(param: Param, text: str) -> Any:
    if param.type in ("axes", "shape"):
        return tuple(int(item) for item in text.split(":") if item)
    if param.type in ("enum", "dtype"):
        return text
    if text in ("true", "false"):
        return text == "true"
    return int(text) if text.lstrip("-").isdigit() else complex(text) if text.endswith("j") else float(text)


def _parse_slots(op: Op, text: str, attrs: dict[str, Any]) -> Iterator[Slot]:
    unnamed = _unnamed(op, attrs)
    for item in text.split(","):
        name, _, rest = item.rpartition("=")
        name = name or (unnamed[0] if op.params[unnamed[0]].type == "tensors" else unnamed.pop(0))
        shape, *extras = rest.split(":")
        slot = Slot(name, () if shape == "0d" else tuple(int(n) for n in shape.split("x")))
        for extra in extras:
            fields = {**dict.fromkeys(LAYOUTS, "layout"), **dict.fromkeys(DTYPES, "dtype")}
            changes: dict[str, Any] = {fields.get(extra) or "data": extra}
            slot = replace(slot, **changes)
        if not op.params[name].takes_tensors or min(slot.shape, default=0) < 0:
            raise ValueError(item)
        yield slot


def parse_id(case_id: str) -> tuple[Recipe, str]:
    """The recipe, and the hash of the content that it must give."""
    try:
        name, dtype, data, tensors, *options, digest = case_id.strip().split("/")
        op = find_op(name)
        texts = dict(item.split("=") for part in options for item in part.split(","))
        seed = int(texts.pop("seed", 0))
        attrs = {key: _parse_value(op.params[key], text) for key, text in texts.items()}
        recipe = Recipe(name, dtype_of(dtype).name, data, tuple(_parse_slots(op, tensors, attrs)), attrs, seed)
    except UsageError:
        raise
    except (ValueError, LookupError):
        raise UsageError(f"{case_id!r} is not a case id, which reads op/dtype/data/shapes[/attributes]/hash") from None
    for pattern in filter(None, (data, *(slot.data for slot in recipe.slots))):
        if pattern not in (*PATTERNS, INVALID):
            raise UsageError(unknown("data pattern", pattern, PATTERNS))
    outline = recipe.outline()
    if max(recipe.elements, work(outline) if outline else 0) > MAX_ELEMENTS:
        raise UsageError(f"the case {case_id} has more than {MAX_ELEMENTS:,} elements")
    return recipe, digest
