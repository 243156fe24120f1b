"""The looser profiles that are worth trying on a failure, narrowest first. Each costs a run of the reference."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from itertools import takewhile
from typing import Any, NamedTuple

import numpy as np
from msgspec import to_builtins

from opgold.oracle.judging.profiles import BUILT_IN, MOST_PARTS, Changes, changed
from opgold.oracle.judging.slabs import slabs
from opgold.reference.arithmetic.functions import FORMULAS
from opgold.reference.arithmetic.model import Model, Profile, Survey
from opgold.reference.arithmetic.numbers import FLOAT64
from opgold.reference.run import UndecidedError, balls_of
from opgold.spec.call import Call
from opgold.spec.dtypes import F16, F32, dtype_of
from opgold.spec.yamlfile import yaml_text

STRICT, STANDARD, NVIDIA, WEBGPU = (BUILT_IN[name] for name in ("strict", "standard", "nvidia", "webgpu"))


class Suggestion(NamedTuple):
    """What would accept an answer that failed."""

    profile: str | None = None  # A built-in one.
    lines: tuple[str, ...] = ()  # To add to the profile that was used.


@np.errstate(all="ignore")
def _steps(call: Call) -> set[str]:
    """Those that the reference takes on the first slab, with every formula and split allowed."""
    survey = Survey(formulas=FORMULAS, split_k=2)
    with suppress(UndecidedError):
        balls_of(next(slabs(call))[0], survey, FLOAT64)
    return survey.steps


def _approximations(own: Profile, target: Profile, steps: set[str]) -> Changes:
    """What `target` allows of the functions in `steps`, and `own` does not."""
    given: dict[str, Any] = {}
    for key in ("ulps", "absolute_error", "relative_error"):
        held, wanted = getattr(own, key), getattr(target, key)
        given[key] = {name: limit for name, limit in wanted.items() if name in steps and limit > held.get(name, 0)}
    if added := steps.intersection(target.formulas).difference(own.formulas):
        given["formulas"] = sorted(added.union(own.formulas))
    return Changes(**{key: value for key, value in given.items() if value})


def _candidates(call: Call, own: Profile, kind: str | None) -> list[Changes]:
    """The changes that can matter to this call and this kind of failure."""
    if kind == "zero-sign":
        return [Changes(signed_zero=False)]
    inputs = [x for _, x in call.tensors() if dtype_of(x.dtype).inexact]
    dtypes = {dtype_of(x.dtype).real for x in (*inputs, *call.outputs)}
    if not any(dtype.inexact for dtype in dtypes):
        return []
    steps, half = _steps(call), any(dtype.is_half for dtype in dtypes)
    multiplies = bool(steps & {"product", "fp8 product"})
    accumulates = half and (multiplies or "sum" in steps or call.op.family == "reduction")
    in_16_bits = Model(FLOAT64, call.dtype, own).compute.is_half
    more_parts = min(max(NVIDIA.split_k, 4 * own.split_k), MOST_PARTS)
    candidates = [
        (Changes(masked_row="either"), "masked row" in steps and kind == "nan"),
        (Changes(nan_in_max="either"), kind == "nan" and any(np.isnan(x).any() for x in inputs)),
        (Changes(flush=True), True),
        (Changes(absolute_tails=True), bool(steps)),
        (Changes(overflow=True), kind in ("nan", "inf")),
        (Changes(tensor_cores=True), multiplies),
        (Changes(flush_f16=True), F16 in dtypes),
        (_approximations(own, NVIDIA, steps), True),
        (Changes(split_k=more_parts), "split" in steps),
        (Changes(rounding="either"), kind != "imprecise"),
        (_approximations(own, WEBGPU.for_data(F16 if in_16_bits else F32), steps), True),
        (Changes(fp8_accumulator=min(NVIDIA.fp8_accumulator, own.fp8_accumulator)), "fp8 product" in steps),
        (Changes(tf32=True), F32 in dtypes and (multiplies or call.op.family == "linalg")),
        (Changes(compute="io"), half),
        (Changes(accumulate="io"), accumulates),
        (Changes(compute="io", accumulate="io"), accumulates),
        (Changes(finite_math=True), kind in ("nan", "inf")),
    ]
    return [changes for changes, matters in candidates if matters]


def lines_of(changes: Changes) -> tuple[str, ...]:
    pairs = to_builtins(changes).items()
    return tuple(yaml_text({key: value}, one_line=True).strip()[1:-1] for key, value in pairs)


def _has(profile: Profile, call: Call, changes: Changes) -> bool:
    """Whether the changes add nothing to what the profile allows this call."""
    own = replace(profile.for_data(call.dtype), f16=None)
    wider = changed(own, changes)
    return replace(wider, formulas=own.formulas) == own and set(wider.formulas) <= set(own.formulas)


def candidates_for(call: Call, used: Profile, kind: str | None) -> list[Changes]:
    """The changes that can matter to a failure and that the profile lacks, narrowest first."""
    return [each for each in _candidates(call, used.for_data(call.dtype), kind) if not _has(used, call, each)]


def built_in_with(call: Call, used: Profile, changes: Changes) -> str | None:
    """The first built-in profile that allows this call what the changes do."""
    return next(
        (name for name, each in BUILT_IN.items() if each not in (used, STRICT) and _has(each, call, changes)), None
    )


def suggestion(call: Call, used: Profile, kind: str | None, accepts: Callable[[Profile], bool]) -> Suggestion:
    """The narrowest change to the profile that `accepts` the answer, and the first built-in profile that does."""
    candidates = candidates_for(call, used, kind)
    refused = list(takewhile(lambda each: not accepts(changed(used, each)), candidates))
    left = candidates[len(refused) :]

    def may_accept(profile: Profile) -> bool:
        if profile == STANDARD:
            return used == STRICT or used not in BUILT_IN.values()
        held = [each for each in candidates if _has(profile, call, each)]
        # A profile that is `standard` with one of the changes has in effect been tried with it.
        was_tried = used == STANDARD and len(held) == 1 and held[0] in refused
        return bool(held) and not was_tried and profile != STRICT

    name = next((name for name, profile in BUILT_IN.items() if may_accept(profile) and accepts(profile)), None)
    return Suggestion(name, lines_of(left[0]) if left else ())
