"""`opgold coverage`."""

from collections.abc import Iterator
from typing import Annotated

import typer

from opgold._checks import selection_of, settings_of
from opgold._commands import _options as options
from opgold._commands import app
from opgold.oracle.cases.claims.reading import load_claims
from opgold.oracle.cases.plan.coverage import Coverage, coverage_of
from opgold.oracle.cases.plan.factors import Level, Role
from opgold.oracle.cases.plan.planner import Kernel, effort_for, plan, space_for
from opgold.oracle.cases.plan.stage import Effort
from opgold.oracle.cases.scope import Scope

_FEW_PAIRS = 8


def _lines(found: Coverage, every_pair: bool) -> Iterator[str]:
    forms = {level: f"form {number}" for number, level in enumerate(found.factors[Role.FORM.value], 1)}

    def named(level: Level) -> str:
        return forms.get(level) or f"{level.factor}: {level}"

    width = max(map(len, [*found.factors, *found.steps]))
    yield from (f"  {name:<{width}}  {level}" for level, name in forms.items())
    for factor, levels in found.factors.items():
        if factor != Role.FORM.value:
            yield f"  {factor:<{width}}  {', '.join(map(str, levels))}"
    yield "\nCases in each step"
    yield from (f"  {step.replace('_', ' '):<{width}}  {count}" for step, count in found.steps.items())
    yield f"\nPairs    {found.pairs}\nTriples  {found.triples}"
    for reason, pairs in found.left_out.items():
        yield f"\nLeft out, {reason}: {len(pairs)} pairs"
        shown = pairs if every_pair else pairs[:: len(pairs) // _FEW_PAIRS + 1]
        yield from (f"  {named(one)} with {named(other)}" for one, other in shown)
        yield from ["  --all lists the rest"] * (len(shown) < len(pairs))


@app.command()
def coverage(
    op: str,
    dtype: Annotated[str | None, typer.Option(help="By default f32, or else the op's first.")] = None,
    supports: options.Supports = None,
    seed: options.Seed = "0",
    every_pair: Annotated[bool, typer.Option("--all", help="List every pair that was left out.")] = False,
) -> None:
    """Show the factors of an op's standard cases, how many of their pairs and triples meet, and which do not."""
    scope, number = Scope(load_claims(supports)), settings_of("standard", "standard", seed, None, 1).seed
    pairs = scope.narrowed(selection_of([op], [dtype] if dtype else None))
    name, dtype = min(pairs, key=lambda pair: pair[1] != "f32")
    kernel = Kernel(scope.claim(name), is_own=True)
    count, space = len(plan(name, dtype, "standard", number, kernel)), space_for(name, dtype, number, kernel)
    print(f"{name} in {dtype} has {count:,} cases at standard depth, with seed {number}.")
    if effort_for(space, "standard", kernel) is Effort.BRIEF:
        print("This dtype seldom has a kernel of its own, so its factors vary one at a time. A claim crosses them.")
    elif count:
        print("\nFactors", *_lines(coverage_of(space), every_pair), sep="\n")
