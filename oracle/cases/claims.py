"""What a kernel says that it supports, and how to bring a recipe inside that."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any
from zlib import crc32

from opgold.oracle.cases.layouts import CONTIGUOUS, changes_anything
from opgold.oracle.cases.recipe import Recipe, Slot, resized
from opgold.oracle.cases.templates import last_letter, shape_in
from opgold.spec.arguments import checked
from opgold.spec.dtypes import DTYPES
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Strict

# In a list of a parameter's values, a tensor.
TENSOR = "tensor"


class LastAxis(Strict):
    multiple_of: int = 1
    power_of_two: bool = False
    min: int = 1
    max: int | None = None

    def _around(self, length: int) -> tuple[int, int]:
        """The allowed lengths at or below and at or above, if there were no bounds."""
        if self.power_of_two:
            below, above = 1 << max(length, 1).bit_length() - 1, 1 << max(length - 1, 0).bit_length()
            return below * (below >= self.multiple_of), max(above, self.multiple_of)
        return length - length % self.multiple_of, length + -length % self.multiple_of

    @property
    def ends(self) -> tuple[int, int | None]:
        return self._around(self.min)[1], None if self.max is None else self._around(self.max)[0]

    def nearest(self, length: int) -> int:
        """A length just short of an allowed one goes down, and one just past it goes up, so both sides stay covered."""
        (below, above), (least, most) = self._around(length), self.ends
        chosen = max(below if length - below > above - length and not self.power_of_two else above, least)
        return chosen if most is None else min(chosen, most)


@dataclass(frozen=True)
class Claim:
    """None leaves a thing open. docs/backends.md explains each field."""

    op: str
    dtypes: list[str] | None = None
    layouts: list[str] | None = None
    rank: list[int] | None = None
    attrs: dict[str, list[Any] | None] | None = None
    last_axis: LastAxis | None = None
    finite: bool = False
    empty: bool = True
    broadcast: bool = True
    mixed_dtypes: bool = True
    text: str = field(default="", compare=False)

    @cached_property
    def operands(self) -> list[str]:
        """The tensors that `rank` speaks of: the first, and the required ones that usually have its rank."""
        op = find_op(self.op)
        shapes = {name: shape for name in op.params if (shape := shape_in(op, op.templates[0], name)) is not None}
        first = next(iter(shapes), None)
        alike = (name for name in shapes if op.params[name].required and op.params[name].promoted)
        return [
            name for name in dict.fromkeys([first, *alike]) if name and len(shapes[name]) == len(shapes[str(first)])
        ]

    @cached_property
    def sized(self) -> list[str]:
        """Those that `last_axis` speaks of. A convolution's weight is not one."""
        op = find_op(self.op)
        return [name for name in self.operands if last_letter(op, op.templates[0], name)] if self.last_axis else []

    def values_of(self, op: Op, name: str) -> list[Any] | None:
        """Where a claim lists attributes, the optional ones that it leaves out keep their defaults."""
        if self.attrs is None or name in self.attrs:
            return self.attrs and self.attrs[name]
        return None if op.params[name].required or op.params[name].type in ("tensor", "tensors") else [None]

    def spelling(self, recipe: Recipe, name: str) -> list[Any]:
        """The claimed values that mean what this recipe gives a parameter."""
        param, values = recipe.op.params[name], self.values_of(recipe.op, name) or []
        if any(slot.param == name for slot in recipe.slots) and name not in recipe.attrs:
            return [TENSOR] * (TENSOR in values)
        rank = next((len(slot.shape) + param.new_axes for slot in recipe.slots if slot.param == param.of), 0) or 1

        def meaning(value: Any) -> Any:
            value = None if value is None and param.required else checked(self.op, name, param, value)
            if not param.of or value is None:
                return value
            return [axis % rank for axis in value] if isinstance(value, tuple) else value % rank

        own = meaning(recipe.attrs.get(name))
        return [value for value in values if value != TENSOR and meaning(value) == own]

    def _with_attributes(self, recipe: Recipe) -> Recipe | None:
        for name in recipe.op.params:
            values = self.values_of(recipe.op, name)
            if values is None or (recipe.op.params[name].type == "dtype" and not recipe.slots):
                continue
            if not (options := self.spelling(recipe, name) or [value for value in values if value != TENSOR]):
                return None
            if (value := options[crc32(str(recipe).encode()) % len(options)]) != TENSOR:
                recipe = recipe.with_attr(name, value)
        return recipe

    def _laid_out(self, slot: Slot) -> Slot:
        if self.layouts is None or slot.layout in self.layouts:
            return slot
        others = [] if CONTIGUOUS in self.layouts or slot.param not in self.operands else self.layouts
        return replace(slot, layout=next((name for name in others if changes_anything(name, slot.shape)), CONTIGUOUS))

    def _admits(self, recipe: Recipe) -> bool:
        operands = [slot for slot in recipe.slots if slot.param in self.operands]
        lengths = [slot.shape[-1] if slot.shape else -1 for slot in operands if slot.param in self.sized]
        retyped = [slot for slot in recipe.slots if slot.dtype]
        foreign = [s.dtype for s in retyped if recipe.op.params[s.param].promoted or DTYPES[str(s.dtype)].inexact]
        return (
            (self.dtypes is None or {recipe.dtype, *foreign} <= set(self.dtypes))
            and (self.mixed_dtypes or set(foreign) <= {recipe.dtype})
            and (self.rank is None or all(len(slot.shape) in self.rank for slot in operands))
            and (self.last_axis is None or all(self.last_axis.nearest(n) == n for n in lengths))
            and (self.empty or all(all(slot.shape) for slot in recipe.slots))
            and (self.broadcast or len({slot.shape for slot in operands}) < 2)
        )

    def fitted(self, recipe: Recipe) -> Recipe | None:
        """The nearest recipe inside the claim, if there is one. It may be an invalid call."""
        for position, slot in enumerate(recipe.slots):
            if self.last_axis and slot.param in self.sized and (length := recipe.slots[position].shape[-1:]) > (1,):
                recipe = resized(recipe, length[0], self.last_axis.nearest(length[0]))
        inside = self._with_attributes(replace(recipe, slots=tuple(map(self._laid_out, recipe.slots))))
        return replace(inside, finite=self.finite) if inside and self._admits(inside) else None

    def inside(self, recipe: Recipe) -> Recipe | None:
        """A user's own case, if it is claimed as it stands."""
        fitted = self.fitted(recipe)
        claimed = (name for name in recipe.op.params if self.values_of(recipe.op, name) is not None)
        return (
            fitted
            if fitted and fitted.slots == recipe.slots and all(self.spelling(recipe, n) for n in claimed)
            else None
        )


Claims = Mapping[str, Claim]


def claim_on(claims: Claims, name: str) -> Claim | None:
    """An alias or an in-place name without a claim of its own has its op's."""
    return claims.get(name) or claims.get(find_op(name).name) if claims else None
