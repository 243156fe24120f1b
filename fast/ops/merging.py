from math import e, inf, log, prod
from typing import Any

from opgold.fast.algorithms.attention import as_returned
from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import maximum
from opgold.fast.scalar.exponential import exp_of_negative, real_log
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.call import Call
from opgold.spec.rules.ops.attention import empty_lse


@scalar
def _merge(at: Any, y: Any, merged: Any, x: Any, lse: Any, to_natural: float, empty: float) -> None:
    """The states of one row lie along the second axis."""
    outer, inner = at
    top, total, factor = like(merged[at], -inf), like(merged[at], 0), like(merged[at], to_natural)
    for state in range(lse.shape[1]):
        if lse[outer, state, inner] != empty:
            top = maximum(top, lse[outer, state, inner])
    for feature in range(y.shape[2]):
        y[outer, inner, feature] = 0
    for state in range(lse.shape[1]):
        own = lse[outer, state, inner]
        if own != empty and own != -inf:
            weight = exp_of_negative((own - top) * factor)
            total += weight
            for feature in range(y.shape[2]):
                y[outer, inner, feature] += weight * x[outer, state, inner, feature]
    for feature in range(y.shape[2] if total != 0 else 0):
        y[outer, inner, feature] /= total
    merged[at] = real_log(total) + top * factor


def reduce_attention_states(device: Device, call: Call, x: Tensor, lse: Tensor, dim: int) -> list[Tensor]:
    outer, states, inner, width = prod(lse.shape[:dim]), lse.shape[dim], prod(lse.shape[dim + 1 :]), x.shape[-1]
    y, merged = device.empty((outer, inner, width), lse.dtype), device.empty((outer, inner), lse.dtype)
    x, lse = device.reshape(x, (outer, states, inner, width)), device.reshape(lse, (outer, states, inner))
    to_natural = log(2 if call["lse_base"] == "two" else e)
    device.each(_merge, merged.shape, [y, merged], x, lse, to_natural, empty_lse(call), work=states * (width + 8))
    return [y, as_returned(device, call, merged)]


def _stacked(device: Device, first: Tensor, second: Tensor) -> Tensor:
    both = device.empty((2, *first.shape), first.dtype.compute)
    device.assign(both.select(0, 0), first)
    device.assign(both.select(0, 1), second)
    return both


def merge_attention_states(
    device: Device, call: Call, x: Tensor, lse: Tensor, other: Tensor, other_lse: Tensor
) -> list[Tensor]:
    return reduce_attention_states(device, call, _stacked(device, x, other), _stacked(device, lse, other_lse), 0)
