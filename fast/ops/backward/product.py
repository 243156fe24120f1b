from math import prod

from opgold.fast.algorithms import rows
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.product import multiplied
from opgold.spec.call import Call
from opgold.spec.gradients.signature import wanted_names


def linear_backward(device: Device, call: Call, grad: Tensor, x: Tensor, weight: Tensor) -> list[Tensor]:
    """Unlike the rule, it leaves 16-bit factors as they are, for a device that multiplies those faster."""
    if call["activation"] or weight.ndim != 2:
        return NotImplemented
    flat, x = (device.reshape(each, (prod(each.shape[:-1]), each.shape[-1])) for each in (grad, x))
    factors = {"x": (flat, weight), "weight": (flat.swapaxes(0, 1), x)}
    return [
        multiplied(device, *factors[name], x.dtype)
        if name in factors
        else rows.summed_to(device, grad, call.shape(name))
        for name in wanted_names(call)
    ]
