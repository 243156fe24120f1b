"""What a backward op reads and rounds, seen on small calls that owe nothing to the planner."""

from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from opgold.oracle.cases.case import build
from opgold.oracle.running.answer import call_on, memories_of
from opgold.spec.call import Call
from opgold.spec.errors import OpError
from opgold.spec.registry import find_op

from .sketches import small_sketches, values_of
from .trials import awake, right_kernel
from .wrapping import DormantError, reading, same_bits

OTHER_CONTENTS = (np.zeros_like, lambda x: (x.astype(np.float32) * -7).astype(x.dtype))


def _sketches(op, dtype):
    """Each template as it is, and with each value of each attribute. A bias is read only under an activation."""
    plain = small_sketches(op, dtype)
    yield from plain
    for name in (name for name, param in op.forward.params.items() if not param.takes_tensors):
        for value in values_of(op, name):
            yield from (replace(sketch, template=sketch.template | {name: value}) for sketch in plain)


def _calls(name, dtype):
    for case in (build(sketch.recipe) for sketch in _sketches(find_op(name), dtype) if sketch.outline):
        if isinstance(call := case.bound(), Call):
            yield call_on(case, call, memories_of(case, "numpy"))


@cache
@np.errstate(all="ignore")
def is_read(op, dtype, name):
    run = right_kernel(op)
    for call in _calls(op, dtype):
        for change in OTHER_CONTENTS:
            try:
                with suppress(DormantError):
                    if not same_bits(reading(name, change)(run, call), run(call)):
                        return True
            except OpError:
                return True
    return False


def ever_differs(mutant):
    return any(awake(mutant, right_kernel(mutant.op), call) for call in _calls(mutant.op, mutant.dtype))
