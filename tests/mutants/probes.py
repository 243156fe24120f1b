"""What a backward op reads and rounds, seen on small calls that owe nothing to the planner."""

from contextlib import suppress
from dataclasses import replace
from functools import cache
from itertools import product

import numpy as np

from opgold.oracle.cases.case import build
from opgold.oracle.judging.criteria import criteria_for
from opgold.oracle.judging.expectation import expected
from opgold.oracle.judging.judge import judge
from opgold.oracle.running.answer import call_on, memories_of
from opgold.spec.call import Call, is_tensor
from opgold.spec.dtypes import dtype_of
from opgold.spec.errors import OpError
from opgold.spec.registry import find_op
from small_cases import STANDARD

from .sketches import small_sketches, values_of
from .trials import awake, right_kernel
from .wrapping import DormantError, reading, rebound, same_bits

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


def _with_nan(call, name, step):
    """In every so many elements of a parameter's tensors."""

    def planted(x):
        copy = np.array(x, order="C")
        copy.reshape(-1)[::step] = np.nan
        return copy

    tensors = [planted(x) if is_tensor(x) and dtype_of(x.dtype).inexact else x for x in call.operands(name)]
    return rebound(call, {name: tensors if isinstance(call[name], list) else tensors[0]}) if tensors else call


@np.errstate(all="ignore")
def fails_at_a_nan(mutant, name):
    for plain, step in product(_calls(mutant.op, mutant.dtype), (1, 5)):
        with suppress(OpError):
            if wrong := awake(mutant, right_kernel(mutant.op), call := _with_nan(plain, name, step)):
                criteria = criteria_for(call, STANDARD, list(expected(call, STANDARD.of(call.op))))
                if isinstance(wrong, OpError) or judge(criteria, wrong).verdict.status == "fail":
                    return True
    return False


def ever_differs(mutant):
    return any(awake(mutant, right_kernel(mutant.op), call) for call in _calls(mutant.op, mutant.dtype))
