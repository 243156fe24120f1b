"""Attention's gradients, in memory that is linear in the length. A GPU runs the rule."""

from itertools import pairwise
from math import inf, log, prod
from typing import Any

from opgold.fast.algorithms import rows
from opgold.fast.algorithms.attention import band_of, bias_of, by_head, sinks_of
from opgold.fast.core.device import Device, Scoring
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.attention import Given, given_to
from opgold.fast.scalar.arithmetic import add, multiply, subtract
from opgold.fast.scalar.elementary import exp
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.call import Call
from opgold.spec.gradients.signature import wanted_names

_SCALES = {"x": "q_scale", "key": "k_scale", "value": "v_scale"}
_BY_QUERY = "x", "grad", "grad_lse", "saved_y", "saved_lse"
# With fewer key heads than this, the queries of each are cut into parts, which threads can share.
FEWEST_ITEMS, FEWEST_QUERIES_IN_A_PART = 8, 128


@scalar
def _of_sink(sink: Any, lse: Any, delta: Any) -> Any:
    return -exp(sink - select(lse == -inf, like(lse, 0), lse)) * delta


def _statistics(device: Device, call: Call, given: Given, grad: Tensor) -> tuple[Tensor, Tensor, bool]:
    """The last three arguments of `attention_gradients_into`."""
    shape, compute = grad.shape[:3], grad.dtype
    in_nats = log(2) if call["lse_base"] == "two" else 1.0
    pull = device.constant(0, compute).broadcast_to(shape)
    if grad_lse := given["grad_lse"]:
        pull = device.map(multiply, device.reshape(grad_lse, shape), 1 / in_nats)
    if not (given["saved_y"] and given["saved_lse"]):
        sinks = sinks_of(device, call, given["head_sink"], shape[1]).unsqueeze(1).broadcast_to(shape)
        return device.copy(sinks, compute), device.map(multiply, pull, -1), False
    y, lse = (device.cast(given[name], compute) for name in ("saved_y", "saved_lse"))
    products = rows.total(device, device.map(multiply, grad, device.reshape(y, grad.shape)), (3,))
    delta = device.map(subtract, device.reshape(products, shape), pull)
    return device.map(multiply, device.reshape(lse, shape), in_nats), delta, True


def _gradients(device: Device, call: Call, given: Given) -> dict[str, Tensor]:
    """Of tensors [..., heads, length, width], none of them empty."""
    wanted, compute, batch = wanted_names(call), call.dtype.compute, given["grad"].shape[:-3]
    factors = {name: given[scale] for name, scale in _SCALES.items() if given[scale] is not None}
    scale = 1.0 if isinstance(factors["x"], Tensor) else factors.pop("x")
    scaled = [
        device.map(multiply, given[name], factors[name], dtype=compute) if name in factors else given[name]
        for name in ("grad", *_SCALES)
    ]
    tensors = grad, q, k, v = [by_head(device, device.cast(x, compute), batch, x.shape[-3:]) for x in scaled]
    bias = bias_of(device, call, given["attn_mask"], batch, given["x"], given["key"])
    scoring = Scoring(scale, call.args.get("softcap") or 0, bias, band_of(call, q.shape[2], k.shape[2]))
    most = q.shape[1] // k.shape[1] * q.shape[2] // FEWEST_QUERIES_IN_A_PART
    parts = max(min(FEWEST_ITEMS // (k.shape[0] * k.shape[1]), most), 1)
    shapes = (*q.shape[:2], 1, *q.shape[2:]), (*k.shape[:2], parts, *k.shape[2:]), (*v.shape[:2], parts, *v.shape[2:])
    outs = {
        name: device.empty(shape, compute) if name in wanted or _SCALES[name] in wanted else None
        for name, shape in zip(_SCALES, shapes, strict=True)
    }
    outs["attn_mask"] = None
    if "attn_mask" in wanted:
        height, width = (1, 1, *given["attn_mask"].shape)[-2:]
        outs["attn_mask"] = device.full((*q.shape[:2], 1 if height > 1 else parts, height, width), 0, compute)
    lse, delta, are_known = _statistics(device, call, given, grad)
    device.attention_gradients_into(list(outs.values()), tensors, scoring, lse, delta, are_known)
    found = {}
    for name, out in outs.items():
        if out is None:
            continue
        x, factor = given[name], factors.get(name)
        sums = rows.total(device, out, (2,)) if out.shape[2] > 1 else out
        own = rows.summed_to(device, device.reshape(sums, (*batch, out.shape[1], *out.shape[3:])), x.shape)
        found[name] = own if factor is None else device.map(multiply, own, factor)
        if _SCALES.get(name) in wanted:
            found[_SCALES[name]] = rows.summed_to(device, device.map(multiply, own, x), given[_SCALES[name]].shape)
    if "head_sink" in wanted:
        sinks = device.reshape(given["head_sink"], (q.shape[1], 1))
        found["head_sink"] = rows.total(device, device.map(_of_sink, sinks, lse, delta, dtype=compute), (0, 2))
    return found


def _suits(device: Device, given: Given) -> bool:
    return device.is_host and all(given[name].size for name in ("grad", *_SCALES))


def _given(device: Device, call: Call) -> Given:
    given = given_to(device, call)
    grads = given["grad"] if isinstance(given["grad"], list) else [given["grad"]]
    given["grad"], given["grad_lse"] = [*grads, None][:2]
    return given


def attention_backward(device: Device, call: Call) -> list[Tensor]:
    given = _given(device, call)
    if not _suits(device, given):
        return NotImplemented
    found = _gradients(device, call, given)
    return [found[name] for name in wanted_names(call)]


def _by_head_first(device: Device, call: Call, given: Given) -> Given:
    """Packed tensors as [heads, tokens, ...], and whatever else has the heads to match."""
    whole, (queries, heads) = given.copy(), given["x"].shape[:2]
    for name in (*_BY_QUERY, "key", "value"):
        if own := given[name]:
            tokens = call.shape(name)[:2] if name in _SCALES else (queries, heads)
            whole[name] = device.reshape(own, (*tokens, own.size // prod(tokens))).swapaxes(0, 1)
    for name in _SCALES.values():
        if isinstance(given[name], Tensor):
            whole[name] = device.reshape(given[name], (given[name].size, 1, 1))
    return whole


def _block(mask: Tensor, queries: tuple[int, int], keys: tuple[int, int]) -> Tensor:
    """One sequence's share of a mask. The axes that it broadcasts along stay as they are."""
    for axis, span in ((-1, keys), (-2, queries)):
        mask = mask.sliced(axis, *span) if mask.ndim >= -axis and mask.shape[axis] > 1 else mask
    return mask


def attention_varlen_backward(device: Device, call: Call) -> list[Tensor]:
    given = _given(device, call)
    if not _suits(device, given):
        return NotImplemented
    whole = _by_head_first(device, call, given)
    totals = {name: device.full(given[name].shape, 0, call.dtype.compute) for name in wanted_names(call)}
    offsets = (pairwise(device.download(given[name]).tolist()) for name in ("cu_seqlens_q", "cu_seqlens_k"))
    for queries, keys in zip(*offsets, strict=True):
        if queries[0] == queries[1] or keys[0] == keys[1]:
            continue
        own, spans = whole.copy(), dict.fromkeys(_BY_QUERY, queries) | {"key": keys, "value": keys}
        own.update({name: whole[name].sliced(1, *span) for name, span in spans.items() if whole[name]})
        own["attn_mask"] = own["attn_mask"] and _block(own["attn_mask"], queries, keys)
        found = _gradients(device, call, own)
        for name, total in totals.items():
            if name in spans:
                device.assign(total.sliced(0, *spans[name]).swapaxes(0, 1), found[name])
            else:
                part = _block(total, queries, keys) if name == "attn_mask" else total
                device.assign(part, device.map(add, part, device.reshape(found[name], part.shape)))
    return list(totals.values())


scaled_dot_product_attention_backward = attention_backward
scaled_dot_product_attention_varlen_backward = attention_varlen_backward
