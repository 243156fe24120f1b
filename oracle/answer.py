"""Put a case to a backend. This runs beside the backend, and never sees an expected value."""

from numbers import Number
from typing import Any

import numpy as np

from opgold.oracle.arrays import Memory, is_array, to_numpy
from opgold.oracle.backends.interface import Backend
from opgold.oracle.backends.loading import describe_exception
from opgold.oracle.cases.case import Case
from opgold.oracle.verdict import PASS, Verdict, failure, misfit
from opgold.spec.binding import with_defaults
from opgold.spec.dtypes import Array
from opgold.spec.errors import OpError

# The outputs to judge, or a verdict that needs no interval.
Answer = list[Array] | Verdict


def outputs_of(result: Any) -> list[Array] | Verdict:
    items = [] if result is None else list(result) if isinstance(result, tuple | list) else [result]
    for item in items:
        if not (is_array(item) or isinstance(item, Number)):
            return failure("error", f"returned a {type(item).__name__}, which is not an array")
    return [to_numpy(item) for item in items]


def _overwritten(case: Case, memories: list[Memory], in_place: bool) -> Verdict | None:
    for position, (slot, memory) in enumerate(zip(case.recipe.slots, memories, strict=True)):
        view, contents = memory.view, memory.contents()
        if in_place and position == 0:
            contents = contents.copy()
            view.over(contents)[...] = view.over(view.buffer)
        if contents.tobytes() != view.buffer:
            inside = view.over(contents).tobytes() != view.over(view.buffer).tobytes()
            return failure(
                "overwrite", f"changed its input {slot.param}" if inside else f"wrote in the gaps of {slot.param}"
            )
    return None


def answer(backend: Backend, case: Case) -> Answer:
    bound = case.bound()
    call = with_defaults(case.recipe.name, case.arguments()) if isinstance(bound, OpError) else bound
    try:
        memories = [Memory(view, backend.traits.arrays) for view in case.views]
        given = case.recipe.arguments([memory.tensor for memory in memories])
        with np.errstate(all="ignore"):
            result = backend.run(call.on({slot.param: given[slot.param] for slot in case.recipe.slots}))
        if isinstance(bound, OpError):
            return failure("no-error", f"accepted an invalid call: {bound}")
        outputs = outputs_of(memories[0].tensor if call.in_place else result)
        if isinstance(outputs, Verdict):
            return outputs
        return misfit(call, outputs) or _overwritten(case, memories, call.in_place) or [np.array(y) for y in outputs]
    except NotImplementedError as error:
        return Verdict("unsupported", detail=str(error)[:300] or f"{call.name}() raised NotImplementedError")
    except (Exception, SystemExit) as error:
        return PASS if isinstance(bound, OpError) else failure("error", describe_exception(error))
