"""What a kernel says that it supports, and whether a case lies inside that."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from opgold.oracle.cases.claims.limits import Axis, IndexRange, LastAxis, Limit
from opgold.oracle.cases.data.layouts import CONTIGUOUS, changes_anything
from opgold.oracle.cases.data.ops.uses import narrowest_range, uses_of
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.templates import last_letter, shape_in
from opgold.spec.arguments import checked
from opgold.spec.dtypes import DTYPES, Shape
from opgold.spec.errors import OpError
from opgold.spec.gradients.signature import GRAD, GRADIENTS, SUFFIX, extras
from opgold.spec.quantization import part_name, quantized_params
from opgold.spec.registry import find_op
from opgold.spec.schema import Op

# In a list of a parameter's values, a tensor.
TENSOR = "tensor"
# At the start of a shape, any number of axes.
LEADING_AXES = "..."
KEYS = (
    "dtypes", "layouts", "rank", "attrs", "last_axis", "shapes", "axes", "indices", "finite", "empty", "broadcast",
    "mixed_dtypes", "gradients",
)  # fmt: skip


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
    shapes: dict[str, list[str | int]] | None = None
    axes: dict[str, Limit] | None = None
    indices: dict[str, IndexRange] | None = None
    finite: bool = False
    empty: bool = True
    broadcast: bool = True
    mixed_dtypes: bool = True
    gradients: list[str] | None = None  # For a backward op: the tensors whose gradients the kernel returns.
    lacks: frozenset[str] = frozenset()  # The parameters that the kernel's function does not take.
    text: str = field(default="", compare=False)

    @cached_property
    def operands(self) -> list[str]:
        return operands_of(find_op(self.op))

    @cached_property
    def ranks(self) -> dict[str | None, list[int]]:
        shapes = (self.shapes or {}).items()
        return (self.rank or {}) | {name: [len(shape)] for name, shape in shapes if LEADING_AXES not in shape}

    @cached_property
    def named_axes(self) -> dict[str | int, list[Axis]]:
        """The axes that each name or number of `shapes` stands for."""
        found: dict[str | int, list[Axis]] = {}
        for tensor, shape in (self.shapes or {}).items():
            for place, name in enumerate(shape, -len(shape)):
                if name != LEADING_AXES:
                    found.setdefault(name, []).append(Axis(tensor, place))
        return found

    def _last_axes(self, limit: LastAxis) -> list[Axis]:
        """A convolution's weight is not among them."""
        op = find_op(self.op)
        further = [name for name in self.operands[1:] if last_letter(op, op.templates[0], name)]
        named = [limit.of] if isinstance(limit.of, str) else limit.of
        return [Axis(name, -1) for name in named or self.operands[:1] + further] or [Axis(None, -1)]

    @cached_property
    def limits(self) -> list[tuple[Axis, Limit]]:
        found: list[tuple[Axis, Limit]] = []
        if self.last_axis:
            found += [(axis, self.last_axis) for axis in self._last_axes(self.last_axis)]
        for name, axes in self.named_axes.items():
            limit = Limit(among=[name]) if isinstance(name, int) else (self.axes or {}).get(name)
            found += [(axis, limit) for axis in axes if limit]
        return found

    def values_of(self, op: Op, name: str) -> list[Any] | None:
        """Where a claim lists attributes, the optional ones that it leaves out keep their defaults."""
        if name in self.lacks:
            return [None]
        if self.attrs is None or name in self.attrs or name in extras(op):
            return (self.attrs or {}).get(name)
        param = op.params[name]
        is_scale = param.takes_tensors and any(name == part_name(codes, "scale") for codes in quantized_params(op))
        return None if param.required or param.type in ("tensor", "tensors") or is_scale else [None]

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

    def _has_attributes(self, recipe: Recipe) -> bool:
        """Axes must be written as they are claimed: a kernel that takes -1 may not take 1."""
        for name, param in recipe.op.params.items():
            if self.values_of(recipe.op, name) is None or (param.type == "dtype" and not recipe.slots):
                continue
            spellings = self.spelling(recipe, name)
            written = (checked(self.op, name, param, each) for each in [recipe.attrs.get(name), *spellings])
            if not spellings or (param.of and next(written) not in written):
                return False
        return True

    def layout_for(self, slot: Slot) -> str:
        """Its own if that is claimed and makes a difference, or else the plainest that is."""
        claimed = self.layouts or [slot.layout, CONTIGUOUS]
        wanted = [slot.layout] * (slot.layout in claimed) + ([] if CONTIGUOUS in claimed else claimed)
        return next((name for name in wanted if changes_anything(name, slot.shape)), CONTIGUOUS)

    def _shapes(self, recipe: Recipe) -> list[tuple[str | None, Shape]]:
        if not self.operands and (self.rank or self.last_axis) and (outline := recipe.outline()):
            return [(None, outline.outputs[0].shape)]
        return [(slot.param, slot.shape) for slot in recipe.slots]

    def lengths(self, recipe: Recipe, axis: Axis) -> Iterator[int]:
        """One for each tensor of that parameter, which is -1 if it has no such axis."""
        shapes = (shape for name, shape in self._shapes(recipe) if name == axis.tensor)
        return (shape[axis.place] if len(shape) >= -axis.place else -1 for shape in shapes)

    def _broadcasts(self, recipe: Recipe) -> bool:
        """Operands of unlike shapes, such as a product's, end in matrices, and can only broadcast before those."""
        op = recipe.op
        alike = len({str(shape_in(op, op.templates[0], name)) for name in self.operands}) == 1
        paired = [name for name in self.operands if alike or last_letter(op, op.templates[0], name)]
        slots = (slot for slot in recipe.slots if slot.param in paired)
        shapes = [slot.shape for slot in slots if op.params[slot.param].type != "tensors"]
        batches = {shape if alike else shape[:-2] for shape in shapes}
        return len(batches) > 1

    def _has_shapes(self, recipe: Recipe) -> bool:
        alike = ({n for axis in axes for n in self.lengths(recipe, axis)} for axes in self.named_axes.values())
        return (
            all(len(shape) in self.ranks[name] for name, shape in self._shapes(recipe) if name in self.ranks)
            and all(limit.nearest(n) == n for axis, limit in self.limits for n in self.lengths(recipe, axis))
            and all(len(lengths) < 2 and -1 not in lengths for lengths in alike)
            and (self.empty or all(all(slot.shape) for slot in recipe.slots))
            and (self.broadcast or not self._broadcasts(recipe))
        )

    def _has_room_for_indices(self, recipe: Recipe) -> bool:
        """A table of 5 rows has no index from 10."""
        for name, allowed in (self.indices or {}).items():
            outline = None if allowed.min <= 0 <= allowed.max else recipe.outline()
            valid = narrowest_range(uses_of(outline, name)) if outline else None
            if valid and (allowed.min > valid[1] or allowed.max < valid[0]):
                return False
        return True

    def covers(self, recipe: Recipe) -> bool:
        """All but its data, which `with_claimed_data` sees to."""
        retyped = [slot for slot in recipe.slots if slot.dtype and not (slot.param == GRAD and recipe.op.forward)]
        foreign = [s.dtype for s in retyped if recipe.op.params[s.param].promoted or DTYPES[str(s.dtype)].inexact]
        layouts = self.layouts or ()
        return (
            (self.dtypes is None or {recipe.dtype, *foreign} <= set(self.dtypes))
            and (self.mixed_dtypes or set(foreign) <= {recipe.dtype})
            and (not layouts or all(s.layout in (*layouts, self.layout_for(s)) for s in recipe.slots))
            and self._has_shapes(recipe)
            and self._has_attributes(recipe)
            and self._has_room_for_indices(recipe)
            and (not self.gradients or any(slot.param in self.gradients for slot in recipe.slots))
        )

    def with_claimed_data(self, recipe: Recipe) -> Recipe:
        for position, slot in enumerate(recipe.slots if self.indices else ()):
            if (allowed := (self.indices or {}).get(slot.param)) and not DTYPES[recipe.dtype_in(slot)].inexact:
                least, most = DTYPES[recipe.dtype_in(slot)].bounds
                recipe = recipe.with_slot(position, bounds=(max(allowed.min, least), min(allowed.max, most)))
        if self.gradients:
            recipe = recipe.with_attr(GRADIENTS, " ".join(self.gradients))
        return recipe.refilled(finite=True) if self.finite else recipe

    def respelled(self, recipe: Recipe) -> Recipe:
        """A user's own call, with its attributes written as they are claimed."""
        for name in recipe.op.params:
            if (spellings := self.spelling(recipe, name)) and spellings[0] != TENSOR:
                recipe = recipe.with_attr(name, spellings[0])
        return recipe

    def without_each_key(self) -> dict[str, "Claim"]:
        """Looser claims, to find which key is in the way."""
        unclaimed = Claim(self.op)
        keys = (key for key in KEYS if getattr(self, key) != getattr(unclaimed, key))
        return {key: replace(self, **{key: getattr(unclaimed, key)}) for key in keys}


Claims = Mapping[str, Claim]


def claim_on(claims: Claims, name: str) -> Claim | None:
    """An alias or an in-place name without a claim of its own has its op's, and a backward op its forward op's."""
    if not claims:
        return None
    op = find_op(name)
    if (own := claims.get(name) or claims.get(op.name)) or not op.forward:
        return own
    forward = claim_on(claims, name.removesuffix(SUFFIX))
    return forward and replace(forward, op=op.name)
