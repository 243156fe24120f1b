"""A tape that calls burn's backward ops as its autodiff does. Other steps use opgold's derived gradients."""

from typing import NamedTuple

import numpy as np

import opgold
from opgold.spec.registry import find_op, names_in

from .tally import Tensor


class Step(NamedTuple):
    op: str
    given: dict
    arguments: dict  # As arrays and plain values.


def _operands(step):
    given = ((key, step.given.get(key)) for key in find_op(f"burn.{step.op}").params)
    return {key: x for key, x in given if isinstance(x, Tensor) and x.array.dtype.kind == "f"}


def _by_burns_op(name, known, call):
    params = find_op(f"burn.{name}").params
    return call(name, **{key: known[key] for key in params if key in known})


def _step_back(step, y, grad, call):
    """The gradient of each float operand."""
    op, operands = step.op, _operands(step)
    known = {"x": step.given.get("tensor"), **step.given, "output": y, "grad": grad, "output_grad": grad}
    if op.startswith("conv"):
        return [_by_burns_op(f"{op}_{key}_backward", known, call) for key in operands]
    if op.startswith("max_pool"):
        op = op.removesuffix("_with_indices") + "_with_indices"
        known["indices"] = call(op, **step.given)[1]
    if f"burn.{op}_backward" in names_in("burn"):
        found = _by_burns_op(f"{op}_backward", known, call)
        return found if isinstance(found, tuple) else [found]
    found = opgold.evaluate(f"burn.{op}_backward", grad.array, **step.arguments)
    return [Tensor(each, grad.ops) for each in (found if isinstance(found, tuple) else [found])]


def gradients(result, steps, call):
    grads = {result: Tensor(np.ones_like(result.array))}
    for y, step in reversed(list(steps.items())):
        if y in grads and _operands(step):
            for x, grad in zip(_operands(step).values(), _step_back(step, y, grads[y], call), strict=True):
                grads[x] = Tensor(grads[x].array + grad.array, grads[x].ops | grad.ops) if x in grads else grad
    return grads
