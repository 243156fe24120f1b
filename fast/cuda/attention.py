"""Tiled attention with an online softmax. A block takes a tile of queries, and a tile of the values' width."""

import math
from functools import cache
from typing import Any

from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda import access, tiles
from opgold.fast.cuda.access import Access, clamped, stepped
from opgold.fast.cuda.machine import (
    ALL,
    BLOCK,
    SIDE,
    barrier,
    block_count,
    block_index,
    divided,
    each,
    flattened,
    fold,
    helper,
    larger,
    load,
    store_shared,
    transposed,
)
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.teams import fold_team
from opgold.fast.cuda.tiles import QUAD, SIDE_BITS, Panel, multiply_add, place_in_square
from opgold.fast.scalar.arithmetic import add, multiply
from opgold.fast.scalar.exponential import exp_of_negative
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.dtypes import DType

TILE = QUAD * SIDE  # Of queries, and of keys.
OWN = tuple(range(QUAD))

# Bound by `specialise`.
SCORES: Any = None
ADD_VALUES: Any = None
WRITE: Any = None
ZEROS: Any = None  # One for each of a thread's queries,
LOWEST: Any = None  # and −inf for each.
NOTHING: Any = None  # A patch of the result.
VALUE_TILE: Any = None


@scalar
def masked(score: Any, key: Any, end: Any) -> Any:
    return select(key < end, score, -math.inf)


@scalar
def causal_end(query: Any, length: Any) -> Any:
    return select(query < length, query + 1, length)


@scalar
def _weight(score: Any, top: Any) -> Any:
    # While every key is masked, −inf minus −inf would be NaN.
    return exp_of_negative(score - select(top == like(top, -math.inf), like(top, 0), top))


@scalar
def inverse(total: Any) -> Any:
    return select(total == like(total, 0), total, like(total, 1) / total)


def layouts_of(*tensors: Tensor | None) -> list[tuple[int, ...]]:
    """For `start_of`: each one's address and strides, in bytes. The stride of a single element counts as 0."""
    return [
        (x.address, *(n * x.itemsize for n in x.broadcast_to(x.shape).strides)) if x and x.size else (0,) * 5
        for x in tensors
    ]


@helper
def start_of(tensor: Any, batch: int, head: int, row: int) -> int:
    return tensor[0] + batch * tensor[1] + head * tensor[2] + row * tensor[3]


@helper
def _biased(scores: Any, start: int, bias: Any, queries: Any, keys: Any) -> Any:
    a, b, c, d = each(stepped, each(stepped, start, queries, bias[3]), (keys,), bias[4])
    one = (scores[0][0],)
    added = flattened(load(a, one)), flattened(load(b, one)), flattened(load(c, one)), flattened(load(d, one))
    return each(add, scores, added)


def _attend(items: int, sizes: Any, out: Any, q: Any, k: Any, v: Any, bias: Any, causal: int, scale: Any) -> None:
    all_heads, heads, group, query_count, length, width, value_width = sizes
    row, column = place_in_square()
    item = block_index()
    while item < items:
        rest, part = divided(item, (value_width + VALUE_TILE - 1) // VALUE_TILE)
        turn, batch_head = divided(rest, all_heads)
        batch, head = divided(batch_head, heads)
        key_head, part = divided(head, group)[0], part * VALUE_TILE
        first = ((query_count - 1) // TILE - turn) * TILE  # Late queries see the most keys, so they start first.
        queries = each(stepped, first + row * QUAD, OWN, 1)
        ends = each(causal_end, each(stepped, queries, 1 - causal, length), length)
        top, total, results = LOWEST, ZEROS, NOTHING
        key, visible = 0, min(length, first + TILE) if causal else length
        while key < visible:
            query_tile = start_of(q, batch, head, first), 0, q[3], q[4], query_count - first
            scores = SCORES(query_tile, (start_of(k, batch, key_head, key), 0, k[3], k[4], length - key), width, scale)
            keys = each(stepped, key + column * QUAD, OWN, 1)
            if bias[0]:
                inside = each(clamped, queries, query_count), each(clamped, keys, length)
                scores = _biased(scores, start_of(bias, batch, head, 0), bias, inside[0], inside[1])
            scores = each(masked, scores, (keys,), ends)
            new_top = each(larger, top, fold_team(larger, fold(larger, transposed(scores)), 0, SIDE_BITS))
            weights, factors, top = transposed(each(_weight, scores, new_top)), each(_weight, top, new_top), new_top
            total = each(multiply_add, total, factors, fold(add, weights))
            values = start_of(v, batch, key_head, key) + part * v[4], 0, v[4], v[3], value_width - part
            results = ADD_VALUES(each(multiply, results, factors), weights, values, min(TILE, visible - key))
            key += TILE
        results = each(multiply, results, each(inverse, fold_team(add, total, 0, SIDE_BITS)))
        target = start_of(out, batch, head, first) + part * out[4]
        WRITE(results, target, 0, out[3], out[4], query_count - first, value_width - part)
        item += block_count()


def _value_adder(weights_panel: Panel, values_panel: Panel) -> Any:
    (fetch, put), multiply_tiles = tiles.staging(values_panel), tiles.multiplier(weights_panel, values_panel)
    offset, pitch, size = weights_panel.offset, weights_panel.pitch, weights_panel.itemsize

    @helper
    def add_values(results: Any, weights: Any, values: Any, depth: int) -> Any:
        row, column = place_in_square()
        share, start = fetch(values, 0, depth), 0
        store_shared(each(stepped, offset + (column * pitch + row * size) * QUAD, OWN, pitch), weights, ALL)
        while start < depth:
            put(values, share, depth - start)
            barrier()
            if start + SIDE < depth:
                share = fetch(values, start + SIDE, depth)
            results = multiply_tiles(results, start)
            barrier()
            start += SIDE
        return results

    return add_values


@cache
def _kernel(dtype: DType, value_span: int) -> tuple[Kernel, int]:
    elements, register = Access((dtype,)), dtype.compute
    queries = Panel(elements, QUAD, 0)
    keys = queries._replace(offset=queries.end)
    values = Panel(elements, value_span, 0)  # The scores are done by the time that it is needed.
    weights = queries._replace(offset=keys.end)
    names = {
        "SCORES": tiles.product(queries, keys, multiply),
        "ADD_VALUES": _value_adder(weights, values),
        "WRITE": tiles.patch_writer(queries, values, elements),
        "ZEROS": access.zeros(register, QUAD),
        "LOWEST": (register.dtype.type(-math.inf),) * QUAD,
        "NOTHING": (access.zeros(register, value_span),) * QUAD,
        "VALUE_TILE": values.lines,
    }
    return kernel(_attend, BLOCK, 1, **names), weights.offset + TILE * weights.pitch


def run_attention(
    runtime: Runtime, out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float
) -> None:
    (batch, heads, queries, width), value_width = q.shape, v.shape[3]
    value_span = 2 * QUAD if value_width > TILE else QUAD
    compiled, shared = _kernel(q.dtype, value_span)
    items = batch * heads * -(-queries // TILE) * -(-value_width // (value_span * SIDE))
    sizes = batch * heads, heads, heads // k.shape[1], queries, k.shape[2], width, value_width
    tensors, factor = layouts_of(out, q, k, v, bias), q.dtype.compute.dtype.type(scale)
    runtime.launch(compiled, items, BLOCK, shared, items, sizes, *tensors, int(causal), factor)
