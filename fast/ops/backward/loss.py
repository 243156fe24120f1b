from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.reduction import LOG_SUM_EXP
from opgold.fast.scalar.arithmetic import divide, multiply
from opgold.fast.scalar.elementary import exp
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.call import Call
from opgold.spec.gradients.signature import wanted_names
from opgold.spec.rules.ops.loss import class_axis


@scalar
def _name_class(i: int, named: Any, shares: Any, target: Any, weight: Any, ignore_index: int) -> None:
    """An ignored position names the class −1."""
    named[i], shares[i] = -1, 0
    if target[i] != ignore_index:
        named[i], shares[i] = target[i], weight[target[i]]


@scalar
def _of_logit(x: Any, lse: Any, grad: Any, named: Any, own: Any) -> Any:
    return select(named < 0, like(x, 0), exp(x - lse) * grad - select(named == own, grad, 0))


def cross_entropy_backward(
    device: Device, call: Call, grad: Tensor, x: Tensor, target: Tensor, weight: Tensor | None, saved_lse: Tensor | None
) -> Tensor:
    """For targets that name classes. Probabilities, and the gradient of the weights, are left to the rule."""
    if target.dtype.inexact or wanted_names(call) != ["x"] or not x.size:
        return NotImplemented
    x, compute = rows.as_rows(device, x, (class_axis(x.shape),)), x.dtype.compute
    (outer, classes, inner), places = x.shape, device.arange(x.shape[1])
    named, shares = device.empty((target.size,), places.dtype), device.empty((target.size,), compute)
    inputs = device.reshape(target, named.shape), weight or device.full((classes,), 1, compute), call["ignore_index"]
    device.each(_name_class, target.size, [named, shares], *inputs)
    grad = device.reshape(grad, (grad.size,))
    if call["reduction"] == "mean":
        grad = device.map(divide, grad, rows.total(device, shares, (0,)), dtype=compute)
    lse = device.cast(saved_lse, compute) if saved_lse else rows.reduce(device, LOG_SUM_EXP, x, (1,), compute)
    by_position = (device.reshape(each, (outer, 1, inner)) for each in (lse, device.map(multiply, shares, grad), named))
    return device.map(_of_logit, x, *by_position, places.unsqueeze(1))
