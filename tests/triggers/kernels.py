"""The mutants, as backends that `opgold.check` can run. The right kernel under each is the reference."""

import random
from collections.abc import Callable
from functools import cache, partial
from typing import NamedTuple

import numpy as np
from mutants.conditions import Layout, Value
from mutants.conjunctions import DAMAGE, drawn_of
from mutants.equivalents import why_equivalent
from mutants.faults import mutants_of
from mutants.wrapping import DormantError, outputs_on

from opgold._calls import bound_call
from opgold.oracle.backends.loading import load_backend
from opgold.spec.registry import find_op

# Ops of every shape of signature, whose reference is quick.
OPS = """add mul where clamp exp tanh gelu silu pow div maximum sum mean amax var logsumexp cumsum softmax log_softmax
    layer_norm rms_norm group_norm matmul bmm linear outer conv1d conv2d avg_pool2d max_pool1d gather index_select
    embedding concat transpose flip roll pad tril sort mse_loss cross_entropy scaled_dot_product_attention""".split()  # noqa: SIM905
# The single faults that have a trigger. The others are wrong wherever there is something to compute.
KINDS = ("lost tail", "ignored stride", "ignored parameter", "lost NaN or infinity", "past a size")


def _refuse(_):
    raise ValueError("this path is not written yet")


# Further ones for the kernels with two faults.
ALL_DAMAGE = DAMAGE | {
    "raises an exception": _refuse,
    "is 1% off at random": lambda y: (y * (1 + 0.01 * np.cos(1.7 * np.arange(y.size)).reshape(y.shape))).astype(
        y.dtype
    ),
    "gives garbage": lambda y: (3 * np.cos(1.7 * np.arange(y.size)).reshape(y.shape)).astype(y.dtype),
}


def has_layout(test, x):
    axes = [(n, stride // x.itemsize) for n, stride in zip(x.shape, x.strides, strict=True) if n > 1]
    strides, memory = [stride for _, stride in axes], x
    while isinstance(memory.base, np.ndarray):
        memory = memory.base
    return {
        "is not contiguous": not x.flags.c_contiguous,
        "has a last stride other than 1": strides[-1:] not in ([], [1]),
        "has its axes out of order in memory": 0 not in strides and strides != sorted(strides)[::-1],
        "has gaps in memory": sum((n - 1) * stride for n, stride in axes) >= x.size,
        "has a stride of 0": 0 in strides,
        "is not aligned for vector loads": (x.ctypes.data - memory.ctypes.data) // x.itemsize % 4 != 0,
    }[test]


def holds_in(condition, call):
    """A kernel sees arrays, where the mutants' own tests see a recipe."""
    if isinstance(condition, Layout):
        return any(has_layout(condition.test, x) for name, x in call.tensors() if name == condition.name and x.size)
    return condition.holds(None, call) and (not isinstance(condition, Value) or condition.is_in(call))


class Fault(NamedTuple):
    conditions: tuple
    damage: str

    def is_triggered(self, call):
        return all(holds_in(condition, call) for condition in self.conditions)

    def __str__(self):
        return f"{self.damage} where {', and '.join(map(str, self.conditions))}"


@cache
def _right():
    return partial(outputs_on, load_backend("reference"))


def _with_faults(faults, run, call):
    outputs = run(call)
    for fault in (each for each in faults if each.is_triggered(call)):
        outputs = [np.asarray(ALL_DAMAGE[fault.damage](y)) if y.size else y for y in outputs]
    return outputs


class Wrong(NamedTuple):
    op: str
    dtype: str
    name: str
    kernel: Callable  # Given a right kernel and a call.
    faults: tuple = ()  # Where its triggers are conditions.

    @property
    def backend(self):
        required = [name for name, param in find_op(self.op).params.items() if param.takes_tensors and param.required]

        @np.errstate(all="ignore")
        def function(*tensors, **parameters):
            call = bound_call(self.op, (), dict(zip(required, tensors, strict=True)) | parameters)
            try:
                outputs = self.kernel(_right(), call)
            except DormantError:
                outputs = _right()(call)
            return outputs[0] if len(outputs) == 1 else tuple(outputs)

        return {self.op: function}

    def __str__(self):
        return f"{self.op} {self.dtype}: {self.name}"


def of_faults(op, dtype, *faults):
    return Wrong(op, dtype, "; ".join(map(str, faults)), partial(_with_faults, faults), faults)


def with_one_fault(number, seed):
    """Every third is a single fault. The others are switched on by one, two or three conditions."""
    rng = random.Random(f"{seed} {number}")
    while True:
        op, kind = find_op(rng.choice(OPS)), rng.choice(KINDS)
        if number % 3 == 2:
            singles = [each for each in mutants_of(op) if each.kind == kind]
            if singles and not why_equivalent(single := rng.choice(singles)):
                return Wrong(single.op, single.dtype, single.fault, single.kernel)
        elif drawn := drawn_of(op, rng, (1, 1, 2, 2, 3)):
            return of_faults(drawn.op, drawn.dtype, Fault(drawn.conditions, drawn.damage))


def with_two_faults(number, seed):
    """Each has one or two conditions. Both may do the same damage."""
    rng = random.Random(f"{seed} two {number}")
    while True:
        op = find_op(rng.choice(OPS))
        one, other = (drawn_of(op, rng, (1, 1, 2)) for _ in range(2))
        if one and other and one.dtype == other.dtype:
            faults = (Fault(each.conditions, rng.choice(list(ALL_DAMAGE))) for each in (one, other))
            return of_faults(op.name, one.dtype, *faults)
