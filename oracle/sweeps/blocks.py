"""Cut a dtype's values into blocks, and put them to a backend."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass
from functools import partial
from hashlib import sha256
from math import prod
from typing import Any

import numpy as np

from opgold.oracle.backends.environment import public_name
from opgold.oracle.backends.sources import Disk, Sources
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.claims.claim import claim_on
from opgold.oracle.cases.data.layouts import lay_out
from opgold.oracle.cases.recipe import Recipe, Slot
from opgold.oracle.judging.profiles import Profiles
from opgold.oracle.judging.verdict import Answer, Verdict, misfit, show_number
from opgold.oracle.running.hosts import Host, Worker
from opgold.oracle.running.processes import Tell
from opgold.oracle.sweeps.findings import Failure, Findings
from opgold.oracle.sweeps.measuring import bits_of, measured
from opgold.spec.binding import by_name, infer
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, DType, Kind
from opgold.spec.errors import UsageError
from opgold.spec.registry import find_op
from opgold.spec.rules.mixing import mixing_of

BLOCK = 1 << 22
PROBE = 1 << 16


@dataclass(frozen=True)
class Sweep:
    op: str
    dtype: DType
    attrs: dict[str, Any]
    backend: str
    profiles: Profiles
    timeout: float

    def __post_init__(self) -> None:
        if self.dtype.dtype.itemsize not in (2, 4) or self.dtype.kind is not Kind.FLOAT:
            raise UsageError(f"a sweep takes f16, bf16 or f32, but not {self.dtype}")
        by_name(self.op, (), self.attrs)
        call = self.call() if any(param.takes_tensors for param in find_op(self.op).params.values()) else None
        mixing = call and mixing_of(call)
        if not (call and mixing and mixing.separable) or mixing.axes or call.op.judge:
            raise UsageError(f"cannot sweep {self.op}: each result must be a function of one input element")

    def recipe(self, length: int) -> Recipe:
        receiver = next(name for name, param in find_op(self.op).params.items() if param.takes_tensors)
        if receiver in self.attrs:
            raise UsageError(f"{receiver} is the input that is swept, so it cannot be set")
        return Recipe(self.op, self.dtype.name, "bits", (Slot(receiver, (length,), dtype=self.dtype.name),), self.attrs)

    def call(self) -> Call:
        return infer(self.op, self.recipe(1).metas())

    @property
    def inputs(self) -> int:
        return 1 << 8 * self.dtype.dtype.itemsize

    @property
    def blocks(self) -> int:
        return max(self.inputs // BLOCK, 1)

    def values(self, bits: range) -> Array:
        return np.arange(bits.start, bits.stop, bits.step, dtype=f"u{self.dtype.dtype.itemsize}").view(self.dtype)


def _claimed_recipe(sweep: Sweep, host: Host, length: int) -> Recipe | None:
    if (traits := host.traits()).most_work is not None:
        raise UsageError(f"the backend {public_name(sweep.backend)} takes only small cases here, so it cannot be swept")
    recipe = sweep.recipe(length)
    if (claim := claim_on(traits.claims, sweep.op)) is None:
        return recipe
    rank = min(filter(None, claim.ranks.get(recipe.slots[0].param, [])), default=1)
    shape = [*[1] * (rank - 1), length]
    for axis, limit in claim.limits:
        shape[max(axis.place, -rank)] = limit.nearest(shape[max(axis.place, -rank)])
    recipe = recipe.with_slot(0, shape=tuple(shape))
    recipe = recipe.with_slot(0, layout=claim.layout_for(recipe.slots[0]))
    return claim.with_claimed_data(recipe) if claim.covers(claim.respelled(recipe)) else None


def _answer(host: Host, recipe: Recipe, x: Array) -> Answer:
    """The flat outputs for any number of inputs. The last case is filled up with repeats."""
    (slot,) = recipe.slots
    cases = np.resize(x, (-(-x.size // prod(slot.shape)), *slot.shape))
    answers = host.ask([Case(recipe, [lay_out(values, slot.layout)]) for values in cases])
    call = infer(recipe.name, recipe.metas())
    if verdict := next(filter(None, (y if isinstance(y, Verdict) else misfit(call, y) for y in answers)), None):
        return verdict
    return [np.concatenate(parts, axis=None)[: x.size] for parts in zip(*answers, strict=True)]


def _unsupported(count: int, reason: str) -> Findings:
    return Findings({"unsupported": count}, unsupported={reason: count})


def _swept(sweep: Sweep, host: Host, x: Array) -> Findings:
    found = Findings()
    if (recipe := _claimed_recipe(sweep, host, x.size)) is None:
        return _unsupported(x.size, "the call is outside the backend's claim")
    if recipe.finite:
        finite = x[np.isfinite(x.astype(np.float32))]
        found, x = _unsupported(x.size - finite.size, "the backend claims finite inputs only"), finite
    if not x.size:
        return found
    answer = _answer(host, recipe, x)
    if not isinstance(answer, Verdict):
        return found + measured(sweep.call(), x, answer, sweep.profiles.of(recipe.op))
    if answer.status == "unsupported":
        return found + _unsupported(x.size, answer.detail)
    detail = f"{answer.detail}, somewhere in the {x.size:,} inputs from this one"
    failure = Failure(int(bits_of(x)[0]), show_number(x[0]), str(answer.kind), detail)
    return found + Findings({"fail": x.size}, first_failure=failure)


def _worker(sweep: Sweep, tell: Tell) -> Worker:
    """Only a sweep of several blocks can be resumed."""
    return Worker(sweep.backend, sweep.timeout, partial(tell, "notify"), watched=sweep.blocks > 1)


@np.errstate(all="ignore")
def sweep_blocks(sweep: Sweep, blocks: Iterator[int], tell: Tell) -> None:
    with closing(_worker(sweep, tell)) as host:
        sources = host.sources if sweep.blocks > 1 else Sources
        sources()  # Files are read now, before anyone can edit what has been loaded.
        for block in blocks:
            x = sweep.values(range(block * BLOCK, min((block + 1) * BLOCK, sweep.inputs)))
            tell("block", (block, _swept(sweep, host, x), sources() or {}))


@np.errstate(all="ignore")
def probe(sweep: Sweep, earlier: Sources, once: Iterator[int], tell: Tell) -> None:
    """A job that tells a hash of the results on a spread of inputs, and whether the sources are as `earlier`.

    It runs where the backend does, which on a cluster is not here.
    """
    x = sweep.values(range(0, sweep.inputs, sweep.inputs // PROBE + 1))
    with closing(_worker(sweep, tell)) as host:
        for _ in once:
            is_unchanged = Disk(sweep.backend).holds(earlier, host.sources() or {})
            recipe = _claimed_recipe(sweep, host, x.size)
            answer = recipe and _answer(host, recipe, x[np.isfinite(x.astype(np.float32))])
            outputs = answer if isinstance(answer, list) else []
            tell("probe", (sha256(b"".join(y.tobytes() for y in outputs)).hexdigest(), is_unchanged))
