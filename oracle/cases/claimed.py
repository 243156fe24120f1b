"""Plan cases inside a claim. Every edge is moved to the nearest one that the kernel claims, rather than left out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any

from opgold.oracle.cases.claims import TENSOR, Claim
from opgold.oracle.cases.plan import Planner, distinct
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.templates import instantiate, last_letter, shape_in, symbols
from opgold.spec.errors import UsageError
from opgold.spec.schema import Template

# A claim's longest axis is tried whatever the depth allows, up to this much work.
MOST_WORK = 1 << 24
_SPARE_LETTERS = "ZYXWVUTSRQPOMLKJIHGFEDCBA"


class _ClaimedPlanner(Planner):
    def __init__(self, name: str, dtype: str, depth: str, seed: int, claim: Claim) -> None:
        self.claim = claim
        super().__init__(name, dtype, depth, seed)
        own = self.templates
        derived = [self._at_rank(template, rank) for rank in claim.rank or () for template in own]
        candidates = [each for each in own + [each for each in derived if each not in own] if self._fits(each)]
        natural = list(filter(self._is_natural, candidates))
        self.use((natural or candidates)[: max(len(own), 4)] or own)

    def _at_rank(self, template: Template, rank: int) -> Template:
        """With leading axes added or taken away."""
        shapes = {name: shape_in(self.op, template, name) for name in self.claim.operands}
        spare = [letter for letter in _SPARE_LETTERS if letter not in symbols(self.op, template)]
        changed = dict(template)
        for name, shape in shapes.items():
            if shape is not None and isinstance(template[name], list) and self.op.params[name].type != "tensors":
                changed[name] = [*[1] * rank, *spare[:3], *shape][-rank:] if rank else []
                for key in (key for key in template if self.op.params[key].of == name):
                    changed[key] = _from_the_end(template[key], len(shape))
        return changed

    def _fits(self, template: Template) -> bool:
        recipe = self.claim.fitted(self.make(template))
        return bool(recipe and recipe.outline())

    def _is_natural(self, template: Template) -> bool:
        """Whether its long axis is still the one that the op works along."""
        recipe = self.make(template)
        axes = (name for name, param in self.op.params.items() if param.of and self.claim.values_of(self.op, name))
        return all(self.claim.spelling(recipe, name) for name in axes)

    def instantiate(self, template: Template, extents: dict[str, int]) -> tuple[tuple[Slot, ...], dict[str, Any]]:
        def length(name: str, **changes: int) -> int:
            return next(s.shape[-1] for s in instantiate(self.op, template, extents | changes)[0] if s.param == name)

        for name in self.claim.sized:
            if self.claim.last_axis and (letter := last_letter(self.op, template, name)):
                now = length(name)
                step = max(length(name, **{letter: extents[letter] + 1}) - now, 1)
                extents = extents | {letter: extents[letter] + (self.claim.last_axis.nearest(now) - now) // step}
        return super().instantiate(template, extents)

    def values(self, name: str) -> list[Any]:
        claimed = self.claim.values_of(self.op, name)
        return super().values(name) if claimed is None else [each for each in claimed if each not in (None, TENSOR)]

    def ends(self) -> Iterator[Recipe]:
        """The shortest and longest last axes, and their neighbours, with every kind of data."""
        if not (axis := self.claim.last_axis):
            return
        least, most = axis.ends
        lengths = [least, least + 1, *([most // 2 + 1, most - 1, most] if most else [])]
        for template, length in product(self.sized[:2], lengths):
            for letter in filter(
                None, dict.fromkeys(last_letter(self.op, template, name) for name in self.claim.sized)
            ):
                everything = length in (least, most) and template is self.sized[0] and self.level
                for pattern in ["normal", *(self.patterns if everything else self.telling)]:
                    yield from self.with_data(self.make(template, **{letter: length}), pattern)

    def inside(self) -> Iterator[Recipe]:
        usual = [(recipe, self.depth.most_work) for recipe in self.candidates()]
        for recipe, most_work in [*usual, *((recipe, MOST_WORK) for recipe in self.ends())]:
            if (fitted := self.claim.fitted(self._as_finite(recipe))) and self.belongs(fitted, most_work):
                yield fitted

    def _as_finite(self, recipe: Recipe) -> Recipe:
        """Data that is there only for its NaN or infinity becomes ordinary."""
        for position, slot in enumerate(recipe.slots if self.claim.finite else ()):
            if (slot.data or recipe.data) in ("nan", "inf", "neginf", "infs"):
                recipe = replace(recipe.with_slot(position, data=None), data="normal")
        return recipe


def _from_the_end(axes: Any, rank: int) -> Any:
    return [_from_the_end(axis, rank) for axis in axes] if isinstance(axes, list) else axes - rank * (axes >= 0)


def plan_inside(claim: Claim, name: str, dtype: str, depth: str, seed: int) -> list[Recipe]:
    if claim.dtypes is not None and dtype not in claim.dtypes:
        return []
    recipes = distinct(_ClaimedPlanner(name, dtype, depth, seed, claim).inside())
    if not recipes and (claim.dtypes or dtype == "f32"):
        raise UsageError(f"no {dtype} case of {name} meets its claim, {claim.text}")
    return recipes
