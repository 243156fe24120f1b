"""Which cases a run has: the spec's or the user's own, inside whatever is claimed."""

from dataclasses import dataclass, field, replace

from opgold.oracle.cases.claims.claim import Claim, Claims, claim_on
from opgold.oracle.cases.listed import with_every_pattern
from opgold.oracle.cases.plan.planner import Kernel, distinct, plan, plan_invalid
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import SUFFIX
from opgold.spec.registry import find_op


def _claimed(recipe: Recipe, claim: Claim) -> Recipe:
    """Left out in silence, a production shape would seem to have passed."""
    if not claim.covers(claim.respelled(recipe)):
        keys = [key for key, looser in claim.without_each_key().items() if looser.covers(looser.respelled(recipe))]
        cause = f"; it would be inside without {' or '.join(keys)}" * bool(keys)
        raise UsageError(f"the listed case {recipe} is outside the claim, {claim.text}{cause}")
    return claim.with_claimed_data(claim.respelled(recipe))


@dataclass(frozen=True)
class Scope:
    claims: Claims = field(default_factory=dict)  # On every backend, in place of its own.
    listed: list[Recipe] | None = None

    def claim(self, name: str, backends_own: Claims | None = None) -> Claim | None:
        return claim_on(self.claims, name) or claim_on(backends_own or {}, name)

    def _claims_dtype(self, name: str, dtype: str) -> bool:
        claim = self.claim(name)
        return claim is None or claim.dtypes is None or dtype in claim.dtypes

    def _listed_for(self, name: str, dtype: str) -> list[Recipe]:
        """A backward op also has the calls of its forward op."""
        names = {name, name.removesuffix(SUFFIX) if find_op(name).forward else name}
        own = (recipe for recipe in self.listed or () if recipe.name in names and recipe.dtype == dtype)
        return [replace(recipe, name=name) for recipe in own]

    def narrowed(self, pairs: list[tuple[str, str]]) -> list[tuple[str, str]]:
        """The pairs of op and dtype that have cases."""
        if self.listed is not None and not (pairs := [pair for pair in pairs if self._listed_for(*pair)]):
            raise UsageError("none of the listed cases is of a chosen op and dtype")
        if not (claimed := [(name, dtype) for name, dtype in pairs if self._claims_dtype(name, dtype)]):
            raise UsageError("no chosen dtype is claimed")
        return claimed

    def recipes(self, name: str, dtype: str, depth: str, seed: int, kernel: Kernel) -> list[Recipe]:
        if self.listed is None:
            return plan(name, dtype, depth, seed, kernel)
        own = self._listed_for(name, dtype)
        if claim := kernel.claim:
            own = [_claimed(recipe, claim) for recipe in own if claim.dtypes is None or dtype in claim.dtypes]
        return distinct(each for recipe in own for each in with_every_pattern(recipe, depth, seed))

    def invalid_recipes(self, name: str, dtype: str, seed: int, kernel: Kernel) -> list[Recipe]:
        return plan_invalid(name, dtype, seed, kernel) if self.listed is None else []
