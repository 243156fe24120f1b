"""Cases to run from a test suite of one's own."""

from collections.abc import Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any

from opgold._calls import Conformance, OpLike, ProfileLike, assert_verdict
from opgold._checks import listed, selection_of, settings_of, with_backward
from opgold.oracle.backends.arrays import Memory
from opgold.oracle.backends.functions import require_arrays
from opgold.oracle.backends.invoking import delivered
from opgold.oracle.backends.saving import with_saved
from opgold.oracle.cases.case import build
from opgold.oracle.cases.claims.claim import Claim
from opgold.oracle.cases.claims.reading import Supports, load_claims
from opgold.oracle.cases.data.layouts import OVERLAPS
from opgold.oracle.cases.listed import Listing, load_listed
from opgold.oracle.cases.plan.planner import Kernel
from opgold.oracle.cases.recipe import Recipe
from opgold.oracle.cases.scope import Scope
from opgold.oracle.judging.profiles import Profiles, load_profile
from opgold.oracle.judging.sharpness import best_verdict
from opgold.oracle.running.answer import call_on, memories_of, observed
from opgold.oracle.running.trial import Trial
from opgold.spec.call import Call
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import for_a_kernel, saved_names
from opgold.spec.registry import named


class Case:
    """One call, to make as `kernel(*case.args, **case.kwargs)`. Its tensors live from first use to verdict."""

    def __init__(self, trial: Trial, arrays: str, claim: Claim | None) -> None:
        self._recipe: Recipe = trial.case.recipe
        self._op = self._recipe.op  # Another function may take its name later.
        self._arrays, self._claim, self._profiles = arrays, claim, trial.profiles
        self.op, self.dtype = self._recipe.name, self._recipe.dtype
        self.id = self.__name__ = trial.case.id  # pytest names a test after its parameter's __name__.

    def __repr__(self) -> str:
        return self.id

    @cached_property
    def _made(self) -> tuple[Trial, list[Memory], Call]:
        with named(self._op):
            trial = Trial(build(self._recipe), self._profiles)
            assert trial.call
            memories = memories_of(trial.case, self._arrays)
            return trial, memories, call_on(trial.case, trial.call, memories)

    def _leading(self) -> list[str]:
        params = self._op.params
        count = next((i for i, p in enumerate(params.values()) if not (p.required and p.takes_tensors)), len(params))
        return list(params)[:count]

    @property
    def args(self) -> tuple[Any, ...]:
        """The required tensors that the signature starts with."""
        return tuple(for_a_kernel(self._made[2])[name] for name in self._leading())

    @property
    def kwargs(self) -> dict[str, Any]:
        """Every argument that is not at its default, and those whose default is an axis, derived or claimed."""
        call, claimed = self._made[2], (self._claim and self._claim.attrs) or ()
        unobvious = (name for name, p in call.op.params.items() if p.of or (p.derive and p.type != "shape"))
        spelled = {*call.chosen, *claimed, *unobvious} - set(self._leading())
        return {name: value for name, value in call.written.items() if name in spelled and value is not None}

    @property
    def saved(self) -> dict[str, Any]:
        """For a backward op, what the forward pass would have saved, such as `saved_y`."""
        call = with_saved(self._made[2], None, self._arrays)
        return {name: call[name] for name in saved_names(call.op)}

    def assert_conforms(self, got: Any = None, *, profile: ProfileLike | None = None) -> Conformance:
        """It also fails if the kernel changed an input, or wrote in the gaps of one."""
        __tracebackhide__ = True
        trial, memories, call = self._made
        del self._made  # pytest keeps every parameter until the run ends.
        assert trial.call
        profiles = load_profile(profile) if profile else self._profiles
        with named(self._op):
            answer = observed(trial.case, call, memories, delivered(call, got))
            return assert_verdict(trial.call, profiles, answer, case=self.id)


def _can_pass(trial: Trial) -> bool:
    """A test cannot end as unjudged, nor by the refusal that an overlapping operand allows."""
    overlaps = any(slot.layout in OVERLAPS for slot in trial.case.recipe.slots)
    return trial.call is not None and not overlaps and best_verdict(trial.call, trial.pieces).status == "pass"


def _trials(recipes: list[Recipe], profiles: Profiles) -> Iterator[Trial]:
    return filter(_can_pass, (Trial(build(recipe), profiles) for recipe in recipes))


def cases(
    op: OpLike | Sequence[OpLike],
    dtypes: Sequence[Any] | None = None,
    *,
    shapes: Sequence[Any] | Mapping[str, Any] | None = None,
    grad: bool = False,
    supports: Supports | None = None,
    arrays: str = "numpy",
    cases: Listing | None = None,
    profile: ProfileLike = "standard",
    depth: str = "standard",
    seed: int | str = 0,
) -> list[Case]:
    """The cases that `check` would run, for `pytest.mark.parametrize`, less those that no result could pass.

    `supports` is one claim for these ops, or claims by op as in a backend's SUPPORTS, or a file of those. An op may
    be a function over opgold.Tensor, whose tensors have `shapes`. An op that is left without a case is a UsageError.
    """
    settings = settings_of(profile, depth, seed, None, 1)
    require_arrays(arrays)
    ops = names = list(listed(op))
    if shapes is not None or any(map(callable, ops)):
        from opgold._fused import with_functions

        _, names = with_functions("reference", ops, shapes)
    scope, found = Scope(load_claims(supports, ops, names), None if cases is None else load_listed(cases)), []
    names = with_backward(names) if grad else names
    pairs = scope.narrowed(selection_of(names, listed(dtypes)))
    for name, dtype in pairs:
        claim = scope.claim(name)
        recipes = scope.recipes(name, dtype, settings.depth, settings.seed, Kernel(claim))
        found += [Case(trial, arrays, claim) for trial in _trials(recipes, settings.profiles)]
    # pytest would skip a test without parameters, and end with success.
    if without := sorted({name for name, _ in pairs} - {case.op for case in found}):
        cause = "on the data that is drawn, each call is invalid, or its intervals are too wide to tell"
        raise UsageError(f"no case of {' or '.join(without)} can be judged: {cause}")
    return found
