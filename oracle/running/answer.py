"""Put a case to a backend. This runs beside the backend, and never sees an expected value."""

from collections.abc import Collection

import numpy as np

from opgold.oracle.backends.arrays import Memory
from opgold.oracle.backends.interface import Backend
from opgold.oracle.backends.invoking import invoke
from opgold.oracle.backends.loading import describe_exception
from opgold.oracle.backends.saving import with_saved
from opgold.oracle.cases.case import Case
from opgold.oracle.cases.data.layouts import OVERLAPS
from opgold.oracle.judging.verdict import PASS, Answer, Verdict, failure, misfit
from opgold.spec.binding import with_defaults
from opgold.spec.call import Call


def memories_of(case: Case, library: str) -> list[Memory]:
    memories: list[Memory] = []
    for slot, view in zip(case.recipe.slots, case.views, strict=True):
        memories.append(Memory(view, library, memories[0] if slot.layout in OVERLAPS else None))
    return memories


def _overwritten(case: Case, memories: list[Memory], targets: Collection[str]) -> Verdict | None:
    for slot, memory in zip(case.recipe.slots, memories, strict=True):
        if slot.layout in OVERLAPS:
            continue
        view, contents = memory.view, memory.contents()
        if slot.param in targets:
            contents = contents.copy()
            view.over(contents)[...] = view.over(view.buffer)
        if contents.tobytes() != view.buffer:
            inside = view.over(contents).tobytes() != view.over(view.buffer).tobytes()
            return failure(
                "overwrite", f"changed its input {slot.param}" if inside else f"wrote in the gaps of {slot.param}"
            )
    return None


def call_on(case: Case, call: Call, memories: list[Memory]) -> Call:
    given = case.recipe.arguments([memory.tensor for memory in memories])
    return call.on({slot.param: given[slot.param] for slot in case.recipe.slots})


def observed(case: Case, call: Call, memories: list[Memory], outputs: Answer) -> Answer:
    """What a kernel returned, and did to the memory that `call` is on."""
    if isinstance(outputs, Verdict):
        return outputs
    changed = _overwritten(case, memories, call.targets.values())
    return misfit(call, outputs) or changed or [np.array(y) for y in outputs]


@np.errstate(all="ignore")
def _run(backend: Backend, case: Case, call: Call, memories: list[Memory]) -> Answer:
    own = call_on(case, call, memories)
    given = with_saved(own, None, backend.traits.arrays) if case.adds_saved else own
    return observed(case, own, memories, invoke(backend, given))


def _prepared(case: Case, library: str, latest: list[Memory]) -> list[Memory]:
    if case.refills and len(latest) == len(case.views):
        for memory, view in zip(latest, case.views, strict=True):
            memory.refill(view)
    else:
        latest.clear()
        latest += memories_of(case, library)
    return latest


def _repeated(backend: Backend, case: Case, call: Call, first: Answer) -> Answer:
    """Some parameters, such as a seed, promise the same bits on every run."""
    promise = next((name for name in call.chosen if call.op.params[name].repeatable), None)
    if promise is None or isinstance(first, Verdict):
        return first
    second = _run(backend, case, call, memories_of(case, backend.traits.arrays))
    if isinstance(second, Verdict) or all(a.tobytes() == b.tobytes() for a, b in zip(first, second, strict=True)):
        return second
    return failure("value", f"two runs differ, though {promise} is {call[promise]}")


def answer(backend: Backend, case: Case, latest: list[Memory] | None = None) -> Answer:
    """`latest` keeps the buffers from one case to the next, for a case that refills them."""
    bound = case.bound()
    memories: list[Memory] = []
    try:
        memories = _prepared(case, backend.traits.arrays, [] if latest is None else latest)
        if isinstance(bound, Call):
            return _repeated(backend, case, bound, _run(backend, case, bound, memories))
        _run(backend, case, with_defaults(case.recipe.name, case.arguments()), memories)
        return failure("no-error", f"accepted an invalid call: {bound}")
    except NotImplementedError as error:
        return Verdict("unsupported", detail=str(error)[:300] or f"{case.recipe.name}() raised NotImplementedError")
    except (Exception, SystemExit) as error:
        overlaps = any(slot.layout in OVERLAPS for slot in case.recipe.slots)
        if isinstance(bound, Call) and not overlaps:
            return failure("error", describe_exception(error))
        if backend.is_lost():
            return failure("crash", f"refused the call, but lost the device: {describe_exception(error)}")
        # A refusal must come before anything is written, except that an in-place op may find a bad index on its way.
        spared = [case.recipe.slots[0].param] if case.recipe.name == case.recipe.op.in_place and not overlaps else []
        return (_overwritten(case, memories, spared) if memories else None) or PASS
