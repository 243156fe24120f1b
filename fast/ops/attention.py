from math import inf, prod
from typing import Any

from opgold.fast.device import Device
from opgold.fast.scalar.arithmetic import multiply
from opgold.fast.scalar.primitives import scalar
from opgold.fast.tensor import Tensor
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Shape

Scale = Tensor | float


@scalar
def _additive(keep: Any) -> Any:
    return 0.0 if keep else -inf


def _by_head(device: Device, x: Tensor, batch: Shape, own: Shape) -> Tensor:
    """As [batch, heads, rows, columns], given the last three extents, or two where there are no heads."""
    return device.reshape(x.broadcast_to(batch + own), (prod(batch), *(1, *own)[-3:]))


def scaled_dot_product_attention(
    device: Device,
    call: Call,
    x: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    is_causal: bool,
    q_scale: Scale,
    k_scale: Scale | None,
    v_scale: Scale | None,
) -> Tensor:
    compute, batch = x.dtype.compute, call.outputs[0].shape[:-3]
    key = key if k_scale is None else device.map(multiply, key, k_scale)
    value = value if v_scale is None else device.map(multiply, value, v_scale)
    if isinstance(q_scale, Tensor):
        x, q_scale = device.map(multiply, x, q_scale, dtype=compute), 1.0
        key, value = device.cast(key, compute), device.cast(value, compute)
    bias = attn_mask
    if bias is not None:
        bias = device.map(_additive, bias, dtype=compute) if bias.dtype is BOOL else device.cast(bias, compute)
        bias = _by_head(device, bias, batch, (*x.shape[-3:-1], key.shape[-2]))
    q, k, v = (_by_head(device, each, batch, each.shape[-3:]) for each in (x, key, value))
    return device.produce((*q.shape[:3], v.shape[3]), x.dtype, device.attention_into, q, k, v, bias, is_causal, q_scale)
