"""Plan cases inside a claim. Every edge is moved to the nearest one that the kernel claims, rather than left out."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import chain, product
from typing import Any

from opgold.oracle.cases.claims import NOT_FINITE, TENSOR, Claim, rank_pairs
from opgold.oracle.cases.growth import growth
from opgold.oracle.cases.plan import Planner, checked_dtypes, distinct
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.cases.templates import instantiate, last_letter, shape_in, symbols
from opgold.spec.errors import UsageError
from opgold.spec.schema import Op, Template

# A claim's longest axis is tried whatever the depth allows, up to this much work.
MOST_WORK = 1 << 24
FEWEST_ROWS = 8  # Of the shortest claimed length, which every depth has room for.
_SPARE_LETTERS = "ZYXWVUTSRQPOMLKJIHGFEDCBA"


class _ClaimedPlanner(Planner):
    def __init__(self, name: str, dtype: str, depth: str, seed: int, claim: Claim) -> None:
        self.claim = claim
        super().__init__(name, dtype, depth, seed)
        own = self.templates
        ranks = (claim.rank or {}).get(claim.operands[0], []) if claim.operands else []
        ends = product((False, True), ranks, own)
        derived = [self._at_rank(template, rank, trailing) for trailing, rank, template in ends]
        candidates = list(filter(self._fits, {str(each): each for each in own + derived}.values()))
        natural = list(filter(self._is_natural, candidates))
        self.use((natural or candidates)[: max(len(own), 4)] or own)

    def _at_rank(self, template: Template, rank: int, trailing: bool) -> Template:
        """With leading axes added or taken away, or with trailing ones added after an axis that it names."""
        shapes = {name: shape for name in template if (shape := shape_in(self.op, template, name)) is not None}
        tied = (name for name in shapes if self.op.params[name].required and _has_first_rank(self.op, name))
        changing = {*tied, *self.claim.operands} & set(shapes)
        axes = [name for name in template if self.op.params[name].of in changing]
        # Cut down to its weight's rank, a norm would have no rows left.
        cuts = any(len(shapes[name]) > rank for name in changing)
        swallowed = cuts and any(len(shapes[name]) >= max(rank, 2) for name in set(shapes) - changing)
        if swallowed or (trailing and (not axes or changing != set(shapes))):
            return template
        spare = [*[1] * rank, *[c for c in _SPARE_LETTERS if c not in symbols(self.op, template)][:3]]

        def reshaped(tensor: Any) -> Any:
            if isinstance(tensor, dict):
                return tensor | {"shape": reshaped(tensor["shape"])}
            return [*tensor, *reversed(spare)][:rank] if trailing else [*spare, *tensor][-rank:] if rank else []

        changed = dict(template)
        for name in changing:
            several = self.op.params[name].type == "tensors"
            changed[name] = list(map(reshaped, template[name])) if several else reshaped(template[name])
        for name in axes:
            before = len(shapes[str(self.op.params[name].of)])
            changed[name] = _moved(template[name], before, 0 if trailing else rank - before)
        return changed

    def _fits(self, template: Template) -> bool:
        """Its strides and the like are drawn, so it gets a few tries."""
        return any((recipe := self.claim.fitted(self.make(template))) and recipe.outline() for _ in range(3))

    def _is_natural(self, template: Template) -> bool:
        """Whether its long axis is still the one that the op works along."""
        recipe = self.make(template)
        axes = (name for name, param in self.op.params.items() if param.of and self.claim.values_of(self.op, name))
        return all(self.claim.spelling(recipe, name) for name in axes)

    def make(self, template: Template, data: str = "normal", /, **extents: int) -> Recipe:
        """A length asked of a claimed axis, such as 2*D, is that of the whole axis and not of its letter."""
        asked = {f"{name}[-1]": extents.get(last_letter(self.op, template, name) or "", 0) for name in self.claim.sized}
        return super().make(template, data, **extents, **{key: n for key, n in asked.items() if n >= 8})

    def _last_length(self, template: Template, extents: dict[str, int], name: str) -> int:
        return next(slot.shape[-1] for slot in instantiate(self.op, template, extents)[0] if slot.param == name)

    def instantiate(self, template: Template, extents: dict[str, int]) -> tuple[tuple[Slot, ...], dict[str, Any]]:
        for name, value in template.items():  # A claimed number of groups also sets the channels that go with it.
            param = self.op.params[name]
            if param.type == "int" and str(value) in extents and value != "N":
                claimed = (
                    param.default if each is None else each for each in self.claim.values_of(self.op, name) or ()
                )
                options = [each for each in claimed if each is not None]
                extents = extents | {value: options[extents[value] % len(options)]} if options else extents
        for name in self.claim.sized:
            if self.claim.last_axis and (letter := last_letter(self.op, template, name)):
                now, longer = (
                    self._last_length(template, extents | {letter: extents[letter] + n}, name) for n in (0, 1)
                )
                length = self.claim.last_axis.nearest(extents.get(f"{name}[-1]", now))
                extents = extents | {letter: extents[letter] + (length - now) // max(longer - now, 1)}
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
            letters = [last_letter(self.op, template, name) for name in self.claim.sized] or ["N"]
            everything = length in (least, most) and template is self.sized[0] and self.level
            patterns = ["normal", *(self.patterns if everything else self.telling)]
            for letter, pattern in product(filter(None, dict.fromkeys(letters)), patterns):
                yield from self.with_data(self.make(template, **{letter: length}), pattern)

    def inside(self) -> Iterator[Recipe]:
        shortest = self.claim.last_axis.ends[0] if self.claim.last_axis else 0
        allowed = max(self.depth.most_work, min(FEWEST_ROWS * shortest, MOST_WORK))
        for recipes, most_work in ((self.candidates(), allowed), (chain(self.ends(), growth(self)), MOST_WORK)):
            for recipe in recipes:
                if (fitted := self.claim.fitted(self._as_finite(recipe))) and self.belongs(fitted, most_work):
                    yield fitted

    def _as_finite(self, recipe: Recipe) -> Recipe:
        for position, slot in enumerate(recipe.slots if self.claim.finite else ()):
            if (slot.data or recipe.data) in NOT_FINITE:
                recipe = replace(recipe.with_slot(position, data=None), data="normal")
        return recipe


def _has_first_rank(op: Op, name: str) -> bool:
    return all(first == own for first, own in rank_pairs(op, name))


def _moved(axes: Any, rank: int, shift: int) -> Any:
    """Counted from the start, which every dialect allows."""
    return [_moved(axis, rank, shift) for axis in axes] if isinstance(axes, list) else axes % max(rank, 1) + shift


def _can_be_met(claim: Claim, name: str, dtypes: list[str]) -> bool:
    return any(any(_ClaimedPlanner(name, dtype, "quick", 0, claim).inside()) for dtype in dtypes)


def plan_inside(claim: Claim, name: str, dtype: str, depth: str, seed: int) -> list[Recipe]:
    if claim.dtypes is not None and dtype not in claim.dtypes:
        return []
    recipes = distinct(_ClaimedPlanner(name, dtype, depth, seed, claim).inside())
    # A claim that lists no dtypes may rule some out, as a fractional attribute does integers.
    if not recipes and (claim.dtypes or not _can_be_met(claim, name, checked_dtypes(name))):
        keys = [key for key, looser in claim.without_each_key().items() if _can_be_met(looser, name, [dtype])]
        cause = f"; some would without {' or '.join(keys)}" * bool(keys)
        raise UsageError(f"no {dtype} case of {name} meets its claim, {claim.text}{cause}")
    return recipes
