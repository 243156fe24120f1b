"""Only the slots that are read become balls, so a large pool of pages costs nothing."""

from dataclasses import replace
from typing import Any

import numpy as np

from opgold.reference.algorithms.caches import as_numbers, for_cache
from opgold.reference.algorithms.state_update import overwritten
from opgold.reference.arithmetic.ball import Ball, concatenate
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.model import Model
from opgold.reference.arithmetic.real import Real
from opgold.reference.operands import operand_at
from opgold.reference.ops.attention import joined
from opgold.reference.ops.attention.dot_product import Attended, attend_in_groups, scaled
from opgold.spec.call import Call
from opgold.spec.dtypes import dtype_of
from opgold.spec.rules.ops.paged import pool_shape, pools, readers


def _by_head(scale: Real | None) -> Any:
    return scale and scale.reshape((-1, 1, 1))


def _attended(
    call: Call, model: Model, x: Real, scales: tuple[Real | None, Real | None], q_scale: Real, sink: Real | None
) -> Attended:
    results, by_head, q_scale = [], list(map(_by_head, scales)), _by_head(q_scale)
    for own in readers(call, lambda name: operand_at(model, call, name, ...).value):
        places = np.divmod(own.slots, pool_shape(call)[1])
        rows = (as_numbers(operand_at(model, call, name, places)) for name in pools(call))
        first, second = (
            scaled(each[None] if each.ndim == 2 else each.swapaxes(0, 1), scale)
            for each, scale in zip(rows, by_head, strict=True)
        )
        key, value = (concatenate([first, second], 2), first) if "q_pe" in call.args else (first, second)
        placed = replace(call, placement={"first_query": own.first_query})
        results.append(attend_in_groups(placed, x[own.queries].swapaxes(0, 1), key, value, q_scale, sink))
    return joined(call, model, results)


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
