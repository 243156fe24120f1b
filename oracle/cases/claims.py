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
from opgold.spec.dtypes import DTYPES, Shape
from opgold.spec.errors import OpError
from opgold.spec.registry import find_op
from opgold.spec.schema import Op, Strict

# In a list of a parameter's values, a tensor.
TENSOR = "tensor"
NOT_FINITE = ("nan", "inf", "neginf", "infs")  # Data that is there only for such values.
KEYS = ("dtypes", "layouts", "rank", "attrs", "last_axis", "finite", "empty", "broadcast", "mixed_dtypes")


class LastAxis(Strict):
    multiple_of: int = 1
    power_of_two: bool = False
    min: int = 1
    max: int | None = None
    of: list[str] | str | None = None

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


def rank_pairs(op: Op, name: str) -> list[tuple[int, int]]:
    """The rank of the first tensor beside this one's, in each template that has both."""
    first = next((each for each in op.params if shape_in(op, op.templates[0], each) is not None), name)
    shapes = ((shape_in(op, template, first), shape_in(op, template, name)) for template in op.templates)
    return [(len(one), len(own)) for one, own in shapes if one is not None and own is not None]


def operands_of(op: Op) -> list[str]:
    """The first tensor, and the required ones whose rank goes with its rank. A linear layer's weight is not one."""

    def follows(name: str) -> bool:
        pairs = rank_pairs(op, name)
        shared = {one for one, own in pairs if one == own}
        return pairs[0][0] == pairs[0][1] and (len(shared) > 1 or len(set(pairs)) == 1)

    names = [name for name in op.params if shape_in(op, op.templates[0], name) is not None]
    return names[:1] + [n for n in names[1:] if op.params[n].required and op.params[n].promoted and follows(n)]


@dataclass(frozen=True)
class Claim:
    """None leaves a thing open. docs/backends.md explains each field."""

    op: str
    dtypes: list[str] | None = None
    layouts: list[str] | None = None
    rank: dict[str | None, list[int]] | None = None  # By tensor. None stands for the output of an op that takes none.
    attrs: dict[str, list[Any] | None] | None = None
    last_axis: LastAxis | None = None
    finite: bool = False
    empty: bool = True
    broadcast: bool = True
    mixed_dtypes: bool = True
    text: str = field(default="", compare=False)

    @cached_property
    def operands(self) -> list[str]:
        return operands_of(find_op(self.op))

    @cached_property
    def sized(self) -> list[str]:
        """The tensors that `last_axis` speaks of. A convolution's weight is not one."""
        op = find_op(self.op)
        if not self.last_axis:
            return []
        if named := self.last_axis.of:
            return [named] if isinstance(named, str) else named
        return self.operands[:1] + [name for name in self.operands[1:] if last_letter(op, op.templates[0], name)]

    def values_of(self, op: Op, name: str) -> list[Any] | None:
        """Where a claim lists attributes, the optional ones that it leaves out keep their defaults."""
        if self.attrs is None or name in self.attrs:
            return (self.attrs or {}).get(name)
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

        try:
            own = meaning(recipe.attrs.get(name))
        except OpError:  # An invalid call.
            return []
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
        others = [] if CONTIGUOUS in self.layouts else self.layouts
        return replace(slot, layout=next((name for name in others if changes_anything(name, slot.shape)), CONTIGUOUS))

    def _shapes(self, recipe: Recipe) -> list[tuple[str | None, Shape]]:
        if not self.operands and (self.rank or self.last_axis) and (outline := recipe.outline()):
            return [(None, outline.outputs[0].shape)]
        return [(slot.param, slot.shape) for slot in recipe.slots]

    def _last_lengths(self, recipe: Recipe) -> list[int]:
        shapes = (shape for name, shape in self._shapes(recipe) if name is None or name in self.sized)
        return [shape[-1] if shape else -1 for shape in shapes] if self.last_axis else []

    def _broadcasts(self, recipe: Recipe) -> bool:
        """Operands of unlike shapes, such as a product's, end in matrices, and can only broadcast before those."""
        op = recipe.op
        alike = len({str(shape_in(op, op.templates[0], name)) for name in self.operands}) == 1
        paired = [name for name in self.operands if alike or last_letter(op, op.templates[0], name)]
        slots = (slot for slot in recipe.slots if slot.param in paired)
        shapes = [slot.shape for slot in slots if op.params[slot.param].type != "tensors"]
        batches = {shape if alike else shape[:-2] for shape in shapes}
        return len(batches) > 1

    def _admits(self, recipe: Recipe) -> bool:
        ranks, lengths = self.rank or {}, self._last_lengths(recipe)
        retyped = [slot for slot in recipe.slots if slot.dtype]
        foreign = [s.dtype for s in retyped if recipe.op.params[s.param].promoted or DTYPES[str(s.dtype)].inexact]
        return (
            (self.dtypes is None or {recipe.dtype, *foreign} <= set(self.dtypes))
            and (self.mixed_dtypes or set(foreign) <= {recipe.dtype})
            and all(len(shape) in ranks[name] for name, shape in self._shapes(recipe) if name in ranks)
            and (self.last_axis is None or all(self.last_axis.nearest(n) == n for n in lengths))
            and (self.empty or all(all(slot.shape) for slot in recipe.slots))
            and (self.broadcast or not self._broadcasts(recipe))
        )

    def fitted(self, recipe: Recipe) -> Recipe | None:
        """The nearest recipe inside the claim, if there is one. It may be an invalid call."""
        for position in range(len(self._last_lengths(recipe))):
            if self.last_axis and (length := self._last_lengths(recipe)[position : position + 1]) > [1]:
                recipe = resized(recipe, length[0], self.last_axis.nearest(length[0]))
        inside = self._with_attributes(replace(recipe, slots=tuple(map(self._laid_out, recipe.slots))))
        return replace(inside, finite=self.finite) if inside and self._admits(inside) else None

    def covers(self, recipe: Recipe) -> bool:
        """Whether a user's own case is claimed as it stands."""
        fitted = self.fitted(recipe)
        claimed = (name for name in recipe.op.params if self.values_of(recipe.op, name) is not None)
        return bool(fitted and fitted.slots == recipe.slots and all(self.spelling(recipe, name) for name in claimed))

    def without_each_key(self) -> dict[str, "Claim"]:
        """Looser claims, to find which key is in the way."""
        unclaimed = Claim(self.op)
        keys = (key for key in KEYS if getattr(self, key) != getattr(unclaimed, key))
        return {key: replace(self, **{key: getattr(unclaimed, key)}) for key in keys}


Claims = Mapping[str, Claim]


def claim_on(claims: Claims, name: str) -> Claim | None:
    """An alias or an in-place name without a claim of its own has its op's."""
    return claims.get(name) or claims.get(find_op(name).name) if claims else None
