from math import prod

from opgold.fast.algorithms import rows
from opgold.fast.algorithms.row_gradients import of_norm
from opgold.fast.core.device import Device, Pass
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.norm import LAYER, RMS
from opgold.spec.call import Call
from opgold.spec.gradients.signature import wanted_names


def _gradients(
    device: Device,
    call: Call,
    passes: tuple[Pass, ...],
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    saved: list[Tensor | None],
) -> list[Tensor]:
    """`saved` has a place for the statistic of each pass."""
    if call["activation"] or not (x.size and device.is_host):
        return NotImplemented
    length = prod(call["normalized_shape"])
    grad, x = (device.reshape(each, (x.size // length, length)) for each in (grad, x))
    *means, rstd = (
        own or rows.reduce(device, passes[: place + 1], x, (1,), x.dtype.compute, call["eps"])
        for place, own in enumerate(saved)
    )
    return of_norm(device, wanted_names(call), grad, x, weight, means[0] if means else None, rstd)


def rms_norm_backward(
    device: Device, call: Call, grad: Tensor, x: Tensor, weight: Tensor | None, saved_rstd: Tensor | None
) -> list[Tensor]:
    return _gradients(device, call, RMS, grad, x, weight, [saved_rstd])


def layer_norm_backward(
    device: Device,
    call: Call,
    grad: Tensor,
    x: Tensor,
    weight: Tensor | None,
    saved_mean: Tensor | None,
    saved_rstd: Tensor | None,
) -> list[Tensor]:
    return _gradients(device, call, LAYER, grad, x, weight, [saved_mean, saved_rstd])
