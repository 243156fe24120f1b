import math
from collections import defaultdict
from typing import Any

import numpy as np

from opgold.fast.algorithms.attention import attend
from opgold.fast.algorithms.caches import for_cache, side_by_side
from opgold.fast.core.device import Device
from opgold.fast.core.operands import uploaded
from opgold.fast.core.tensor import Tensor
from opgold.fast.ops.norm import rms_norm
from opgold.fast.ops.rotary import looked_up, rotate
from opgold.fast.scalar.arithmetic import floor, multiply
from opgold.fast.scalar.primitives import like, scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from opgold.spec.rules.ops.attention import Extents, Sequence, extents_of, returns_lse, sequences_of

# Every argument on the device, and None for a parameter that the op lacks.
Given = defaultdict[str, Any]


def given_to(device: Device, call: Call) -> Given:
    given: Given = defaultdict(lambda: None)
    given.update({name: uploaded(device, call, param, call[name]) for name, param in call.op.params.items()})
    return given


def attention(device: Device, call: Call) -> list[Tensor]:
    given, batch = given_to(device, call), call.outputs[0].shape[:-3]
    x, key, value, mask = (given[name] for name in ("x", "key", "value", "attn_mask"))
    scales = given["q_scale"], given["k_scale"], given["v_scale"]
    return attend(device, call, batch, (x, key, value), mask, scales, given["head_sink"])


scaled_dot_product_attention = attention


def _prepared(device: Device, call: Call) -> tuple[Given, Extents, list[Sequence]]:
    """Offsets, starts and slots come to the host, since they are the shapes of each sequence's views."""
    given = given_to(device, call)
    for name in ("q_scale", "k_scale", "v_scale"):
        if isinstance(given[name], Tensor):
            given[name] = device.reshape(given[name], (given[name].size, 1, 1))
    return given, extents_of(call), sequences_of(call, lambda name: device.download(given[name]).tolist())


def _by_head(device: Device, x: Tensor, extents: Extents, heads: int, width: int) -> Tensor:
    """As [batch, heads, length, width]. Packed sequences are one batch."""
    if x.ndim == 4:
        return x
    return device.reshape(x, (extents.batch, x.shape[0 if extents.packed else 1], heads, width)).swapaxes(1, 2)


def _rows(x: Tensor, row: int, span: slice) -> Tensor:
    return x.select(0, row).sliced(1, span.start, span.stop)


def _each_sequence(
    device: Device, call: Call, given: Given, x: Tensor, sequences: list[Sequence], seen: list[list[Tensor]]
) -> list[Tensor]:
    """y, and its lse if the call wants it. `seen` holds each sequence's keys and values."""
    extents, outputs = extents_of(call), [device.empty(call.outputs[0].shape, call.dtype)]
    views, mask = [_by_head(device, outputs[0], extents, extents.heads, extents.value_width)], given["attn_mask"]
    if returns_lse(call):
        outputs.append(lse := device.empty(call.outputs[-1].shape, call.dtype.compute))
        views.append(lse if outputs[0].ndim == 4 else _by_head(device, lse, extents, extents.heads, 1).select(3, 0))
    if mask is not None:
        mask = mask.broadcast_to((*x.shape[:3], extents.capacity if mask.shape[-1:] in ((), (1,)) else mask.shape[-1]))
    scales = given["q_scale"], given["k_scale"], given["v_scale"]
    for own, (keys, values) in zip(sequences, seen, strict=True):
        part = mask and _rows(mask, own.row, own.queries).sliced(2, own.columns.start, own.columns.stop)
        results = attend(
            device, call, (), (_rows(x, own.row, own.queries), keys, values), part, scales, given["head_sink"]
        )
        for view, result in zip(views, results, strict=True):
            device.assign(_rows(view, own.row, own.queries), result.select(0, 0))
    return outputs


def attention_varlen(device: Device, call: Call) -> list[Tensor]:
    given, _, sequences = _prepared(device, call)
    x, *others = (given[name].swapaxes(0, 1).unsqueeze(0) for name in ("x", "key", "value"))
    seen = [[_rows(each, 0, own.keys) for each in others] for own in sequences]
    return _each_sequence(device, call, given, x, sequences, seen)


scaled_dot_product_attention_varlen = attention_varlen


def _normed(device: Device, call: Call, x: Tensor, gain: Tensor | None) -> Tensor:
    if gain is None:
        return x
    return rms_norm(device, device.cast(x, call.dtype.compute), x.shape[-1:], gain, None, call["qk_norm_eps"], None)


def _positioned(device: Device, given: Given, x: Tensor, positions: list[range]) -> Tensor:
    if given["rope_cos"] is None:
        return x
    own = given["position_ids"]
    if own is None:
        own = device.upload(np.array([place for each in positions for place in each], np.int64).reshape(x.shape[::2]))
    own = own.broadcast_to(x.shape[::2])
    cos, sin = (looked_up(device, given[name], own).unsqueeze(1) for name in ("rope_cos", "rope_sin"))
    return rotate(device, x, cos, sin, given["rotary_mode"])


def _queries(device: Device, call: Call, given: Given, extents: Extents, sequences: list[Sequence]) -> Tensor:
    x = _normed(device, call, _by_head(device, given["x"], extents, extents.heads, extents.width), given["q_norm_gain"])
    return _positioned(device, given, x, [own.query_positions for own in sequences])


def _written(device: Device, past: Tensor, new: Tensor, capacity: int, sequences: list[Sequence]) -> Tensor:
    present = device.empty((*past.shape[:2], capacity, past.shape[3]), past.dtype)
    device.assign(present.narrow(2, 0, past.shape[2]), past)
    for own in sequences:
        device.assign(_rows(present, own.slot, slice(own.start, own.columns.stop)), _rows(new, own.row, own.keys))
    return present


def _stored(
    device: Device, extents: Extents, sequences: list[Sequence], pasts: list[Tensor], new: list[Tensor]
) -> tuple[list[Tensor], list[list[Tensor]]]:
    """The caches once they hold the new rows, and the part of them that each sequence sees."""
    if not pasts:
        return new, [[_rows(each, own.row, own.keys) for each in new] for own in sequences]
    caches = [_written(device, *each, extents.capacity, sequences) for each in zip(pasts, new, strict=True)]
    return caches, [[_rows(cache, own.slot, own.columns) for cache in caches] for own in sequences]


def group_query_attention(device: Device, call: Call) -> list[Tensor]:
    given, extents, sequences = _prepared(device, call)
    key = _by_head(device, given["key"], extents, extents.kv_heads, extents.width)
    key = _positioned(
        device, given, _normed(device, call, key, given["k_norm_gain"]), [own.key_positions for own in sequences]
    )
    value = _by_head(device, given["value"], extents, extents.kv_heads, extents.value_width)
    sides = zip((key, value), ("k_scale", "v_scale"), call.outputs[1:3], strict=True)
    new = [for_cache(device, rows, given[scale], dtype_of(output.dtype)) for rows, scale, output in sides]
    caches, seen = _stored(device, extents, sequences, [given[name] for name in extents.caches], new)
    y, *lse = _each_sequence(device, call, given, _queries(device, call, given, extents, sequences), sequences, seen)
    if not extents.caches:  # They may still be the caller's own tensors.
        caches = [device.copy(each.swapaxes(1, 2) if extents.packed else each) for each in caches]
    return [y, *caches, *lse]


group_query_attention_varlen = group_query_attention


def attention_over_cache(device: Device, call: Call) -> list[Tensor]:
    given, extents, sequences = _prepared(device, call)
    seen = [[_rows(given[name], own.slot, own.columns) for name in extents.caches] for own in sequences]
    if gain := given["k_norm_gain"]:
        scale, given["k_scale"] = given["k_scale"], None
        for pair in seen:
            keys = device.cast(pair[0], call.dtype.compute)
            pair[0] = _normed(device, call, keys if scale is None else device.map(multiply, keys, scale), gain)
    return _each_sequence(device, call, given, _queries(device, call, given, extents, sequences), sequences, seen)


def mla_attention(device: Device, call: Call) -> list[Tensor]:
    given, extents, sequences = _prepared(device, call)
    given["q_scale"] = given["scale"]
    new = [given[name].unsqueeze(0).unsqueeze(0) for name in ("new_ckv", "new_kpe")]
    caches, seen = _stored(device, extents, sequences, [given[name].unsqueeze(1) for name in extents.caches], new)
    x = side_by_side(device, given["x"], given["q_pe"]).swapaxes(0, 1).unsqueeze(0)
    seen = [[side_by_side(device, *pair), pair[0]] for pair in seen]
    y, *lse = _each_sequence(device, call, given, x, sequences, seen)
    return [y, *caches[: len(extents.caches)], *lse]


@scalar
def _sample(at: Any, out: Any, x: Any, shapes: Any, starts: Any, locations: Any, weights: Any) -> None:
    batch, query, head, feature = at
    total = like(out[at], 0)
    for level in range(weights.shape[3]):
        height, width = shapes[level, 0], shapes[level, 1]
        for point in range(weights.shape[4]):
            across = locations[batch, query, head, level, point, 0] * like(total, width) - like(total, 0.5)
            down = locations[batch, query, head, level, point, 1] * like(total, height) - like(total, 0.5)
            sample = like(total, 0 if across == across and down == down else math.nan)
            if -1 < across < width and -1 < down < height:
                left, top = int(floor(across)), int(floor(down))
                for row in range(max(top, 0), min(top + 2, height)):
                    for column in range(max(left, 0), min(left + 2, width)):
                        share = (like(total, 1) - abs(down - like(total, row))) * (
                            like(total, 1) - abs(across - like(total, column))
                        )
                        sample += share * x[batch, starts[level] + row * width + column, head, feature]
            total += sample * weights[batch, query, head, level, point]
    out[at] = total


def ms_deform_attention(
    device: Device,
    x: Tensor,
    spatial_shapes: Tensor,
    level_start_index: Tensor,
    sampling_locations: Tensor,
    attention_weights: Tensor,
) -> Tensor:
    out = device.empty((*attention_weights.shape[:3], x.shape[3]), x.dtype.compute)
    inputs = x, spatial_shapes, level_start_index, sampling_locations, attention_weights
    device.each(_sample, out.shape, [out], *inputs, work=4 * math.prod(attention_weights.shape[3:]))
    return out
