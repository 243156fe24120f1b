"""Check what a backward call adds to its forward call."""

from math import prod

from opgold.spec.call import Call, Meta, describe
from opgold.spec.errors import ArgumentError, DTypeError, ShapeError, unknown
from opgold.spec.gradients.signature import (
    GRAD,
    GRADIENTS,
    SAVED,
    Input,
    differentiable_params,
    float_outputs,
    inputs_of,
    names_in,
)


def check_incoming(name: str, grads: list[Meta], outputs: list[Meta]) -> None:
    if not outputs:
        raise DTypeError(name, GRAD, "has no result to belong to, since the forward call gives no real floats")
    if len(grads) != len(outputs):
        wanted = f"one tensor for each of the {len(outputs)} floating-point results"
        raise ArgumentError(name, GRAD, f"must have {wanted}, but has {len(grads)}")
    for grad, y in zip(grads, outputs, strict=True):
        if not y.admits(grad.shape) or grad.dtype != y.dtype:
            error = DTypeError if y.admits(grad.shape) else ShapeError
            raise error(name, GRAD, f"must be {describe(y)}, as the forward result is, but is {describe(grad)}")


def check_backward(call: Call, forward: Call, wanted: list[Input]) -> None:
    check_incoming(call.name, call.operands(GRAD), float_outputs(forward))
    known = differentiable_params(forward.op)
    if not wanted and not any(True for _ in inputs_of(call)):
        raise DTypeError(call.name, known[0], "must be a floating-point tensor, or nothing has a gradient")
    for name in names_in(call[GRADIENTS] or ""):
        if name not in known:
            raise ArgumentError(call.name, GRADIENTS, f"has an {unknown('tensor', name, known)}")
    if not wanted:
        raise ArgumentError(call.name, GRADIENTS, "must name a floating-point tensor that is given")


def check_saved(call: Call, name: str, wanted: Meta) -> None:
    """Libraries differ in whether a statistic keeps its axes of length one."""
    if prod((given := call[SAVED + name]).shape) != prod(wanted.shape):
        raise ShapeError(call.name, SAVED + name, f"must have the shape {list(wanted.shape)}, but is {describe(given)}")
