"""The attention that every variant shares. The tiled skeleton takes the plain forms, and matrix products the rest."""

from math import e, inf, log2, prod
from typing import Any

from opgold.fast.core.device import Band, Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.activations import softcap
from opgold.fast.scalar.arithmetic import add, maximum, multiply
from opgold.fast.scalar.exponential import exp_of_negative, real_log
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import BOOL, Shape
from opgold.spec.rules.ops.attention import empty_lse, returns_lse, starts_together

Scale = Tensor | float
# Queries are taken in blocks with about this many scores.
BLOCK_SCORES = 1 << 22


@scalar
def _additive(keep: Any) -> Any:
    return 0.0 if keep else -inf


@scalar
def _weigh(at: Any, scores: Any, lse: Any, sinks: Any, first: int, behind: int, ahead: int) -> None:
    """One query's scores become its weights. It is at `first` plus its row, and sees so many keys on either side."""
    batch, head, row = at
    low, high = max(first + row - behind, 0), min(first + row + ahead + 1, scores.shape[3])
    top = sinks[head]
    for j in range(low, high):
        top = maximum(top, scores[batch, head, row, j])
    shift = like(top, 0) if top == -inf else top
    total = exp_of_negative(sinks[head] - shift)
    for j in range(scores.shape[3]):
        weight = exp_of_negative(scores[batch, head, row, j] - shift) if low <= j < high else like(top, 0)
        scores[batch, head, row, j] = weight
        total += weight
    for j in range(low, high if total != 0 else low):
        scores[batch, head, row, j] /= total
    lse[at] = real_log(total) + shift


@scalar
def _by_convention(lse: Any, factor: Any, empty: Any) -> Any:
    return empty if lse == -inf else lse * factor


def as_returned(device: Device, call: Call, lse: Tensor) -> Tensor:
    """From natural logarithms, with −inf for a query that has no key."""
    return device.map(_by_convention, lse, log2(e) if call["lse_base"] == "two" else 1.0, empty_lse(call))


def by_head(device: Device, x: Tensor, batch: Shape, own: Shape) -> Tensor:
    """As [batch, heads, rows, columns], given the last three extents, or two where there are no heads."""
    return device.reshape(x.broadcast_to(batch + own), (prod(batch), *(1, *own)[-3:]))


def bias_of(device: Device, call: Call, mask: Tensor | None, batch: Shape, x: Tensor, key: Tensor) -> Tensor | None:
    """What a mask adds to the scores: [batch, heads, queries, keys] in the compute type."""
    if mask is None:
        return None
    compute = call.dtype.compute
    bias = device.map(_additive, mask, dtype=compute) if mask.dtype is BOOL else device.cast(mask, compute)
    return by_head(device, bias, batch, (*x.shape[-3:-1], key.shape[-2]))


def band_of(call: Call, queries: int, keys: int) -> Band:
    everything, window = queries + keys, call.args.get("sliding_window")
    behind = everything if window is None else min(window - call["window_counts_query"], everything)
    ahead = 0 if call.args.get("is_causal", True) else everything
    return Band(0 if starts_together(call) else keys - queries, behind, ahead)


def sinks_of(device: Device, call: Call, sink: Tensor | None, heads: int) -> Tensor:
    """A logit of −inf stands for none."""
    return sink or device.full((heads,), 0 if call.args.get("smooth_softmax") else -inf, call.dtype.compute)


def _grouped_product(device: Device, rows: Tensor, matrices: Tensor) -> Tensor:
    """The heads that share a matrix are multiplied as one."""
    (batch, heads, count, inner), groups = rows.shape, matrices.shape[1]
    tall = device.reshape(rows, (batch, groups, heads // groups * count, inner))
    product = device.produce((*tall.shape[:3], matrices.shape[3]), rows.dtype, device.matmul_into, tall, matrices)
    return device.reshape(product, (batch, heads, count, matrices.shape[3]))


def _in_blocks(
    device: Device,
    call: Call,
    tensors: list[Tensor],
    bias: Tensor | None,
    scale: float,
    sink: Tensor | None,
) -> list[Tensor]:
    q, k, v = (device.cast(each, tensors[0].dtype.compute) for each in tensors)
    out, lse = device.empty((*q.shape[:3], v.shape[3]), tensors[0].dtype), device.empty(q.shape[:3], q.dtype)
    (batch, heads, queries, _), keys = q.shape, k.shape[2]
    sinks, (offset, behind, ahead) = sinks_of(device, call, sink, heads), band_of(call, queries, keys)
    step = max(BLOCK_SCORES // max(batch * heads * keys, 1), 1)
    for first in range(0, queries if lse.size else 0, step):
        scaled = device.map(multiply, q.sliced(2, first, first + step), scale)
        scores = _grouped_product(device, scaled, k.swapaxes(2, 3))
        if cap := call.args.get("softcap"):
            scores = device.map(softcap, scores, cap)
        if bias is not None:
            scores = device.map(add, scores, bias.sliced(2, first, first + step))
        outputs = [scores, lse.sliced(2, first, first + step)]
        device.each(_weigh, scores.shape[:3], outputs, sinks, first + offset, behind, ahead, work=8 * keys)
        device.assign(out.sliced(2, first, first + step), _grouped_product(device, scores, v))
    return [out, as_returned(device, call, lse)] if returns_lse(call) else [out]


def attend(
    device: Device,
    call: Call,
    batch: Shape,
    tensors: tuple[Tensor, Tensor, Tensor],
    mask: Tensor | None,
    scales: tuple[Scale, Scale | None, Scale | None],
    sink: Tensor | None,
) -> list[Tensor]:
    """From [batch..., heads, length, width] to [batch, heads, length, width], with the lse if the call wants it.

    Other settings come from the call.
    """
    (x, key, value), (q_scale, k_scale, v_scale), compute = tensors, scales, call.dtype.compute
    if isinstance(q_scale, Tensor):
        x, q_scale = device.map(multiply, x, q_scale, dtype=compute), 1.0
    if not x.dtype is key.dtype is value.dtype:
        x, key, value = (device.cast(each, compute) for each in (x, key, value))
    key = key if k_scale is None else device.map(multiply, key, k_scale)
    value = value if v_scale is None else device.map(multiply, value, v_scale)
    bias = bias_of(device, call, mask, batch, x, key)
    q, k, v = (by_head(device, each, batch, each.shape[-3:]) for each in (x, key, value))
    shape, aligned = (*q.shape[:3], v.shape[3]), starts_together(call) or q.shape[2] == k.shape[2]
    causal = call.args.get("is_causal", True) and (aligned or q.shape[2] > 1)  # One last query sees every key.
    has_options = any(map(call.args.get, ("softcap", "sliding_window", "smooth_softmax"))) or returns_lse(call)
    if sink or has_options or (causal and not aligned):
        return _in_blocks(device, call, [q, k, v], bias, q_scale, sink)
    return [device.produce(shape, x.dtype, device.attention_into, q, k, v, bias, causal, q_scale)]
