"""Only the slots that are read become balls, so a large pool of pages costs nothing."""

from math import prod
from typing import Any

import numpy as np

from opgold.reference.algorithms.caches import as_numbers, for_cache
from opgold.reference.algorithms.state_update import overwritten
from opgold.reference.arithmetic.ball import Ball, concatenate
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import operand_at
from opgold.reference.ops.attention.batches import Batch, Span, attend_each
from opgold.reference.ops.attention.dot_product import Attended, scaled
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from opgold.spec.rules.ops.paged import is_latent, pool_shape, pools, readers


def _by_head(scale: Real | None) -> Any:
    return scale and scale.reshape((-1, 1, 1))


def _attended(
    call: Call, model: Model, x: Real, scales: tuple[Real | None, Real | None], q_scale: Real, sink: Real | None
) -> Attended:
    found = list(readers(call, lambda name: operand_at(model, call, name, ...).value))
    spans = [Span(0, own.queries, len(own.slots), own.first_query) for own in found]

    def read(batch: Batch) -> tuple[Real, Real, None]:
        slots = [found[number].slots for number in batch.numbers]
        # The longest is last, so the padding of a sequence without keys finds a slot of the next one.
        starts = np.cumsum([0, *map(len, slots[:-1])])[:, None]
        taken = np.concatenate(slots)[starts + batch.keys]
        places = np.divmod(taken[..., None] if is_latent(call) else taken, pool_shape(call)[1])
        rows = (as_numbers(operand_at(model, call, name, places)) for name in pools(call))
        first, second = (scaled(each.swapaxes(1, 2), _by_head(scale)) for each, scale in zip(rows, scales, strict=True))
        return (concatenate([first, second], 3), first, None) if is_latent(call) else (first, second, None)

    kv_heads, own_scales = prod(call.shape(pools(call)[0])[2:-1]), (_by_head(q_scale), None, None)
    return attend_each(call, x.swapaxes(0, 1)[None], spans, kv_heads, read, own_scales, sink, in_parts=True)


def paged_attention(
    call: Call, model: Model, x: Real, q_scale: Real, k_scale: Real | None, v_scale: Real | None, head_sink: Real | None
) -> Attended:
    return _attended(call, model, x, (k_scale, v_scale), q_scale, head_sink)


def paged_mla_attention(
    call: Call, model: Model, x: Real, q_pe: Real, scale: float, ckv_scale: Real | None, kpe_scale: Real | None
) -> Attended:
    return _attended(call, model, concatenate([x, q_pe], 2), (ckv_scale, kpe_scale), x.constant(scale), None)


sparse_attention, sparse_mla_attention = paged_attention, paged_mla_attention


def write_paged_cache(
    call: Call,
    model: Model,
    key_pages: Ball,
    value_pages: Ball,
    slot_mapping: Integer,
    k_scale: Real | None,
    v_scale: Real | None,
) -> list[Real]:
    count, size = pool_shape(call)
    page, slot = np.divmod(slot_mapping.value.astype(np.int64), size)
    page -= call.placement.get("first_page", 0)
    tokens = np.flatnonzero((page >= 0) & (page < count))  # The slot −1 is in page −1.

    def written(pages: Ball, new: str, scale: Real | None, output: int) -> Real:
        rows, dtype = operand_at(model, call, new, tokens), dtype_of(call.outputs[output].dtype)
        rows = for_cache(rows, scale and scale.reshape((-1, 1)), dtype)
        return overwritten(as_numbers(pages), (page[tokens], slot[tokens]), rows)

    return [written(key_pages, "x", k_scale, 0), written(value_pages, "value", v_scale, 1)]
