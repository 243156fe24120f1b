"""The cases of one name and dtype, for one kernel."""

from collections.abc import Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

from opgold.oracle.cases.claims.claim import TENSOR, Claim
from opgold.oracle.cases.plan.factors import Given, Role
from opgold.oracle.cases.plan.invalid import invalid_recipes
from opgold.oracle.cases.plan.singles import each_option
from opgold.oracle.cases.plan.space import Space
from opgold.oracle.cases.plan.stage import DEPTHS, Effort
from opgold.oracle.cases.plan.steps import by_step, stage_for
from opgold.oracle.cases.recipe import Recipe
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL
from opgold.spec.errors import UsageError
from opgold.spec.gradients.signature import SUFFIX, extras
from opgold.spec.registry import find_op
from opgold.spec.spellings import own_name

_SELDOM_OWN = ("i16", "u16", "u32", "u64", "bool", "complex128")


@dataclass(frozen=True)
class Kernel:
    """What is known of the code that the cases are for."""

    claim: Claim | None = None
    lacks: frozenset[str] = frozenset()  # The parameters that its function does not take.
    is_own: bool | None = None  # Whether an alias, in-place name or dialect's name has code of its own, if known.


_UNKNOWN = Kernel()


def kernel_among(functions: Mapping[str, Collection[str] | None], name: str, claim: Claim | None) -> Kernel:
    """`functions` has the parameters that each of a backend's functions names, or None where it takes any."""
    op = find_op(name)
    served_by = next((each for each in (name, op.name)[: 1 + (name != op.in_place)] if each in functions), None)
    if served_by is None and op.forward:  # Autograd may go through the forward function.
        return kernel_among(functions, name.removesuffix(SUFFIX), claim)
    if served_by is None:
        return Kernel(claim)
    if (words := functions[served_by]) is None:
        return Kernel(claim, is_own=served_by == name)
    named = {own_name(op, word) for word in words}.union(extras(op))
    lacks = (key for key, param in op.params.items() if key not in named and not param.required)
    return Kernel(claim, frozenset(lacks), served_by == name)


def distinct(recipes: Iterable[Recipe]) -> list[Recipe]:
    return list({str(recipe): recipe for recipe in recipes}.values())


def outlines(space: Space) -> Iterator[Call]:
    """A small call of each form."""
    return filter(None, (form.plain.outline() for form in space.forms))


def _only_converts(space: Space) -> bool:
    """Whether the op turns these integers into floats, whatever it is told."""
    if space.dtype.inexact or not all(call.dtype.inexact for call in outlines(space)):
        return False
    if "f32" not in space.op.cases.dtypes:
        return False  # These integers are what the op is for.
    form = space.forms[0]
    levels = (level for level in space.levels if level.role is Role.PARAMETER and space.allows(form, level))
    calls = (form.recipe({}, space.settings_of(form, level) or {})[0].outline() for level in levels)
    return all(call.dtype.inexact for call in calls if call)


def _seldom_has_a_kernel(space: Space, kernel: Kernel) -> bool:
    if kernel.is_own is None and space.name != space.op.name:
        return not space.is_usual_dtype
    is_seldom = space.dtype.name in _SELDOM_OWN and not space.is_usual_dtype
    is_logic = space.dtype is BOOL and space.op.family == "logic"
    return (is_seldom and not is_logic) or _only_converts(space)


def effort_for(space: Space, depth: str, kernel: Kernel) -> Effort:
    asked = DEPTHS[depth]
    if kernel.claim or asked is Effort.DEEP:
        return asked
    if kernel.is_own is False and (space.name != space.op.name or space.op.dialect):
        return min(asked, Effort.BRIEF if space.is_usual_dtype else Effort.FEW)
    return Effort.BRIEF if asked is Effort.STANDARD and _seldom_has_a_kernel(space, kernel) else asked


def space_for(name: str, dtype: str, seed: int, kernel: Kernel) -> Space:
    """A signature narrows the factors as a claim does, unless no call is left."""
    claim = kernel.claim or Claim(find_op(name).name)
    narrowed = Space(name, dtype, seed, replace(claim, lacks=kernel.lacks))
    return narrowed if not kernel.lacks or narrowed.forms else Space(name, dtype, seed, claim)


def _beyond_the_signature(name: str, dtype: str, seed: int, kernel: Kernel) -> Iterator[Recipe]:
    """A case for each parameter that the function lacks, so that the report says what went untested."""
    space = Space(name, dtype, seed, kernel.claim)
    recipes = [*(form.plain for form in space.forms), *each_option(stage_for(space, each_option, Effort.QUICK))]
    for lacking in sorted(kernel.lacks):
        using = (recipe for recipe in recipes if (call := recipe.outline()) and lacking in call.chosen)
        yield from [space.claim.with_claimed_data(space.in_claimed_layouts(recipe)) for recipe in using][:1]


def _refuse_unmet(name: str, dtype: str, claim: Claim) -> None:
    """A claim that lists no dtypes may rule some out, as a fractional attribute does integers."""
    if claim.dtypes or not any(Space(name, other, 0, claim).forms for other in checked_dtypes(name)):
        keys = [key for key, looser in claim.without_each_key().items() if Space(name, dtype, 0, looser).forms]
        cause = f"; some would without {' or '.join(keys)}" * bool(keys)
        raise UsageError(f"no {dtype} case of {name} meets its claim, {claim.text}{cause}")


def _holds(space: Space, name: str, value: Any) -> bool:
    own = (level.value for level in space.levels if level.role is Role.PARAMETER and level.name == name)
    return any(isinstance(each, Given) if value == TENSOR else repr(each) == repr(value) for each in own)


def _refuse_untried_values(space: Space, claim: Claim) -> None:
    """A value may suit only some of the claimed dtypes, as a fraction does, or only the op's own name."""
    op = space.op
    for name in (name for name in claim.attrs or () if name != space.typed_by and name not in space.claim.lacks):
        for value in claim.values_of(op, name) or ():
            others = (Space(op.name, dtype, 0, claim) for dtype in claim.dtypes or op.cases.dtypes)
            if not any(_holds(each, name, value) for each in chain([space], others)):
                raise UsageError(
                    f"no case of {op.name} has {name}={value}, which its claim lists: no valid call was found with "
                    f"that value and the rest of {claim.text}; remove the value, or give shapes that suit it"
                )


def plan(name: str, dtype: str, depth: str, seed: int, kernel: Kernel = _UNKNOWN) -> list[Recipe]:
    if kernel.claim and dtype not in (kernel.claim.dtypes or [dtype]):
        return []
    space = space_for(name, dtype, seed, kernel)
    if not space.forms:
        if kernel.claim:
            _refuse_unmet(name, dtype, kernel.claim)
        return []
    if kernel.claim:
        _refuse_untried_values(space, kernel.claim)
    recipes = [recipe for _, own in by_step(space, effort_for(space, depth, kernel)) for recipe in own]
    return distinct([*recipes, *(_beyond_the_signature(name, dtype, seed, kernel) if space.claim.lacks else ())])


def plan_invalid(name: str, dtype: str, seed: int, kernel: Kernel = _UNKNOWN) -> list[Recipe]:
    """Candidates for calls that must be refused."""
    return distinct(invalid_recipes(space_for(name, dtype, seed, kernel)))


def typical_call(name: str) -> Call:
    return next(outlines(Space(name, find_op(name).cases.dtypes[0])))


def checked_dtypes(name: str) -> list[str]:
    """Those in which a name has valid cases. An in-place op that gives floats has none in an integer type."""
    op = find_op(name)
    return [dtype for dtype in op.cases.dtypes if name != op.in_place or Space(name, dtype).has_forms]
