"""Each sequence's slots are gathered, and meet its queries as dense keys and values."""

from math import prod
from typing import Any

import numpy as np

from opgold.fast.algorithms.attention import Scale, attend
from opgold.fast.algorithms.caches import for_cache, side_by_side
from opgold.fast.algorithms.gathering import picked
from opgold.fast.core.arguments import Stored
from opgold.fast.core.device import Device
from opgold.fast.core.operands import uploaded
from opgold.fast.core.tensor import Tensor
from opgold.fast.scalar.arithmetic import multiply
from opgold.fast.scalar.primitives import scalar
from opgold.spec.call import Call
from opgold.spec.dtypes import Array, dtype_of
from opgold.spec.rules.ops.paged import is_latent, readers


def _by_head(device: Device, scale: Any, rank: int) -> Any:
    return device.reshape(scale, (scale.size, *[1] * (rank - 1))) if isinstance(scale, Tensor) else scale


def _as_slots(device: Device, pages: Tensor) -> Tensor:
    """[slots, heads, width], contiguous. A latent cache has one head."""
    return device.reshape(device.contiguous(pages), (prod(pages.shape[:2]), prod(pages.shape[2:-1]), pages.shape[-1]))


def _attended(
    device: Device, call: Call, x: Tensor, pools: list[tuple[Tensor, Scale | None]], scale: Scale, sink: Tensor | None
) -> list[Tensor]:
    def read(name: str) -> Array:
        return device.download(uploaded(device, call, call.op.params[name], call[name]))

    def gathered(pool: Tensor, factor: Scale | None, slots: Tensor) -> Tensor:
        rows = picked(device, pool, 0, slots).swapaxes(0, 1)
        if factor is None and rows.dtype is x.dtype:
            return rows
        rows = device.cast(rows, x.dtype.compute)
        return rows if factor is None else device.map(multiply, rows, factor)

    outputs = [device.empty(y.shape, dtype_of(y.dtype)) for y in call.outputs]
    pools = [(_as_slots(device, pages), _by_head(device, factor, 3)) for pages, factor in pools]
    for own in readers(call, read):
        slots = device.upload(own.slots.astype(np.int64))
        key, value = (gathered(*pool, slots) for pool in pools)
        if is_latent(call):
            key, value = side_by_side(device, device.cast(key, x.dtype.compute), value), key
        queries = x.sliced(0, own.queries.start, own.queries.stop).swapaxes(0, 1)
        results = attend(device, call, (), (queries, key, value), None, (_by_head(device, scale, 3), None, None), sink)
        for out, result in zip(outputs, results, strict=True):
            device.assign(out.sliced(0, own.queries.start, own.queries.stop), result.select(0, 0).swapaxes(0, 1))
    return outputs


def paged_attention(
    device: Device,
    call: Call,
    x: Tensor,
    key_pages: Tensor,
    value_pages: Tensor,
    q_scale: Scale,
    k_scale: Scale | None,
    v_scale: Scale | None,
    head_sink: Tensor | None,
) -> list[Tensor]:
    return _attended(device, call, x, [(key_pages, k_scale), (value_pages, v_scale)], q_scale, head_sink)


def paged_mla_attention(
    device: Device,
    call: Call,
    x: Tensor,
    q_pe: Tensor,
    ckv_pages: Tensor,
    kpe_pages: Tensor,
    scale: float,
    ckv_scale: Scale | None,
    kpe_scale: Scale | None,
) -> list[Tensor]:
    pools = [(ckv_pages, ckv_scale), (kpe_pages, kpe_scale)]
    return _attended(device, call, side_by_side(device, x, q_pe), pools, scale, None)


sparse_attention, sparse_mla_attention = paged_attention, paged_mla_attention


@scalar
def _place(at: Any, pool: Any, rows: Any, slots: Any) -> None:
    token, head, feature = at
    if slots[token] >= 0:
        pool[slots[token], head, feature] = rows[at]


def _written(device: Device, pages: Tensor, rows: Tensor, slots: Tensor, scale: Scale | None) -> Tensor:
    pool = _as_slots(device, device.copy(pages))
    rows = device.reshape(rows, (slots.size, *pool.shape[1:]))
    words = for_cache(device, rows, _by_head(device, scale, 2), pages.dtype).as_words()
    device.each(_place, words.shape, [Stored(pool.as_words())], Stored(words), slots)
    return pool


def write_paged_cache(
    device: Device,
    x: Tensor,
    value: Tensor,
    key_pages: Tensor,
    value_pages: Tensor,
    slot_mapping: Tensor,
    k_scale: Scale | None,
    v_scale: Scale | None,
) -> list[Tensor]:
    return [
        _written(device, key_pages, x, slot_mapping, k_scale),
        _written(device, value_pages, value, slot_mapping, v_scale),
    ]
