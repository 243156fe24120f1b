"""Attention with an online softmax. A warp keeps the scores of its queries in registers, and rounds their weights."""

import math
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from opgold.fast.core.device import Device
from opgold.fast.core.tensor import Tensor
from opgold.fast.cuda.access import clamped, stepped
from opgold.fast.cuda.attention import causal_end, inverse, layouts_of, masked, start_of
from opgold.fast.cuda.machine import (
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
    shuffled,
    transposed,
)
from opgold.fast.cuda.runtime import Kernel, Runtime, kernel
from opgold.fast.cuda.strided_offsets import in_bands
from opgold.fast.cuda.tensor_cores import epilogue
from opgold.fast.cuda.tensor_cores.machine import commit_copies, copy_waiter, fragment_packer, power_of_two
from opgold.fast.cuda.tensor_cores.multiplying import (
    STEP,
    Tiling,
    by_groups,
    has_groups,
    multiplier,
    patch_finder,
    place_in_patch,
    settler,
)
from opgold.fast.cuda.tensor_cores.staging import ITEMSIZE, Tile, in_chunks, tile_copier
from opgold.fast.cuda.tiles import multiply_add
from opgold.fast.scalar.arithmetic import add, multiply
from opgold.fast.scalar.exponential import LOG2_E
from opgold.fast.scalar.primitives import like, scalar, select
from opgold.spec.dtypes import F32, DType

WIDEST, WIDEST_VALUES = 256, 128  # Wider values take a block for each part.
BAND = 64  # Heads that run together, and so keep their keys in the cache.
PLAIN_SCALES = 2.0**-20, 2.0**20  # Between these, the scale is folded into the exponent.


class Plan(NamedTuple):
    scores: Tiling  # Queries by keys.
    resident: int


# For each width of a head. All fit the 99 KiB of shared memory that every GPU gives.
GROUP_PLANS = {64: Plan(by_groups(128, 64), 2), 128: Plan(by_groups(128, 64), 1), 256: Plan(by_groups(64, 32), 2)}
WARP_PLANS = {
    64: Plan(Tiling(128, 64, 32, 64), 2),
    128: Plan(Tiling(128, 64, 16, 64), 1),
    256: Plan(Tiling(64, 32, 16, 32), 1),
}

# Bound by `specialise`.
COPY_QUERIES: Any = None
FETCH: Any = None
AWAIT_COPIES: Any = None
SCORES: Any = None
ADD_BIAS: Any = None
ADD_VALUES: Any = None
WRITE: Any = None
CORNER: Any = None
OWN_QUERIES: Any = None  # The first lane's rows of a patch of scores,
OWN_KEYS: Any = None  # and its columns.
START: Any = None  # The maxima, totals and results before any key.
TILE: Any = None  # Queries, keys, and the width of values.
STAGES: Any = None  # Where the two tiles of keys lie in shared memory. Their values follow them.


@scalar
def _shift(top: Any) -> Any:
    # While every key is masked, −inf minus −inf would be NaN.
    return select(top == like(top, -math.inf), like(top, 0), top)


@scalar
def _weight(score: Any, shift: Any, rate: Any) -> Any:
    return power_of_two((score - shift) * rate)


@helper
def _of_own_columns(function: Any, patch: Any) -> Any:
    return fold(function, transposed(fold(function, transposed(patch))))


@helper
def _of_row(function: Any, own: Any) -> Any:
    """Four neighbouring lanes share each row."""
    own = each(function, own, shuffled(own, 1))
    return each(function, own, shuffled(own, 2))


def _attend(items: int, sizes: Any, out: Any, q: Any, k: Any, v: Any, bias: Any, causal: int, factors: Any) -> None:
    all_heads, heads, group, query_count, length, width, value_width = sizes
    (scale, rate), (row, column), turns = factors, place_in_patch(), divided(query_count + TILE[0] - 1, TILE[0])[0]
    item = block_index()
    while item < items:
        rest, part = divided(item, divided(value_width + TILE[2] - 1, TILE[2])[0])
        batch_head, turn = in_bands(rest, all_heads, turns, BAND)
        batch, head = divided(batch_head, heads)
        key_head, part = divided(head, group)[0], part * TILE[2]
        first = (turns - 1 - turn) * TILE[0]  # Late queries see the most keys, so they start first.
        keys = start_of(k, batch, key_head, 0), k[3], width
        values = start_of(v, batch, key_head, 0) + part * ITEMSIZE, v[3], value_width - part
        visible, seen_by_all = (min(length, first + TILE[0]), min(length, first + 1)) if causal else (length, length)
        COPY_QUERIES(0, start_of(q, batch, head, first), q[3], query_count - first, width)
        FETCH(STAGES[0], keys, values, 0, visible)
        (top, total, results), key, stage = START, 0, STAGES[0]
        while key < visible:
            AWAIT_COPIES()
            barrier()
            scores = SCORES(stage, STAGES[0] + STAGES[1] - stage, keys, values, key + TILE[1], visible)
            queries = each(stepped, first + CORNER()[0] + row, OWN_QUERIES, 1)
            rows = each(stepped, start_of(bias, batch, head, 0), each(clamped, queries, query_count), bias[3])
            scores = ADD_BIAS(scores, scale, rows, bias[4], key + column, length)
            if key + TILE[1] > seen_by_all:
                ends = each(causal_end, each(stepped, queries, 1 - causal, length), length)
                scores = each(masked, scores, (OWN_KEYS,), each(_ahead, ends, key + column))
            new_top = each(larger, top, _of_row(larger, _of_own_columns(larger, scores)))
            shifts = each(_shift, new_top)
            weights, shrinking, top = each(_weight, scores, shifts, rate), each(_weight, top, shifts, rate), new_top
            total = each(multiply_add, total, shrinking, _of_own_columns(add, weights))
            results = ADD_VALUES(each(multiply, results, shrinking), weights, stage)
            key, stage = key + TILE[1], STAGES[0] + STAGES[1] - stage
        AWAIT_COPIES()  # Without a key, the queries are still on their way.
        results = each(multiply, results, each(inverse, _of_row(add, total)))
        target = start_of(out, batch, head, first) + part * ITEMSIZE
        WRITE(results, target, out[3], query_count - first, value_width - part)
        item += block_count()


@scalar
def _ahead(end: Any, key: Any) -> Any:
    """Keys are compared in 32 bits, counted from a lane's first."""
    return np.int32(min(max(end - key, 0), 1 << 16))


def _bias_reader(count: int) -> Any:
    """`read(addresses)` gives so many rows of a patch."""
    if not count:
        return helper(lambda _: ())
    read_earlier, one = _bias_reader(count - 1), (np.float32(0),)

    @helper
    def read(addresses: Any) -> Any:
        even, odd = transposed(addresses[count - 1])
        return read_earlier(addresses) + (transposed((flattened(load(even, one)), flattened(load(odd, one)))),)  # noqa: RUF005

    return read


def _bias_adder(own_keys: Any, row_count: int) -> Any:
    read = _bias_reader(row_count)

    @helper
    def add_bias(scores: Any, scale: Any, rows: Any, stride: int, key: int, length: int) -> Any:
        keys = each(clamped, each(stepped, key, own_keys, 1), length)
        return each(multiply_add, scores, scale, read(each(stepped, rows, (keys,), stride)))

    return add_bias


@cache
def _kernel(dtype: DType, plan: Plan, width: int, has_bias: bool) -> tuple[Kernel, int]:
    scoring, threads, value_width = plan.scores, plan.scores.threads, min(width, WIDEST_VALUES)
    averaging = scoring._replace(columns=value_width, patch_columns=value_width)
    queries, keys = Tile(scoring.rows, width), Tile(scoring.columns, width)
    values, keys_size = Tile(value_width, scoring.columns, transposed=True), keys.size
    copy_keys, copy_values, pack = tile_copier(keys, threads), tile_copier(values, threads), fragment_packer(dtype)
    score, average = multiplier(dtype, scoring, queries, keys), multiplier(dtype, averaging, None, values)
    settle, no_scores = settler(scoring), scoring.zeros

    @helper
    def fetch(stage: int, k: Any, v: Any, key: int, end: int) -> None:
        if key < end:
            copy_keys(stage, k[0] + key * k[1], k[1], end - key, k[2])
            copy_values(stage + keys_size, v[0] + key * v[1], v[1], end - key, v[2])
        commit_copies()

    @helper
    def scores(stage: int, next_stage: int, k: Any, v: Any, next_key: int, end: int) -> Any:
        running = score(no_scores, 0, stage)
        fetch(next_stage, k, v, next_key, end)
        return settle(running)

    rows = tuple(range(0, scoring.patch_rows, 8))
    own_keys = tuple((np.int32(key), np.int32(key + 1)) for key in range(0, scoring.columns, 8))
    names = {
        "COPY_QUERIES": tile_copier(queries, threads),
        "FETCH": fetch,
        "AWAIT_COPIES": copy_waiter(0, scoring.in_groups),
        "SCORES": scores,
        "ADD_BIAS": _bias_adder(own_keys, len(rows))
        if has_bias
        else helper(lambda scores, _, __, ___, ____, _____: scores),
        "ADD_VALUES": helper(
            lambda results, weights, stage: settle(average(results, pack(weights), stage + keys_size))
        ),
        "WRITE": epilogue.patch_writer(averaging, dtype),
        "CORNER": patch_finder(scoring),
        "OWN_QUERIES": rows,
        "OWN_KEYS": own_keys,
        "START": ((np.float32(-math.inf),) * len(rows), (np.float32(0),) * len(rows), averaging.zeros),
        "TILE": (scoring.rows, scoring.columns, value_width),
        "STAGES": (queries.size, queries.size + keys.size + values.size),
    }
    compiled = kernel(_attend, threads, plan.resident, **names)
    return compiled._replace(architecture_specific=scoring.in_groups), queries.size + 2 * (keys.size + values.size)


def run_attention(
    device: Device, runtime: Runtime, out: Tensor, qkv: list[Tensor], bias: Tensor | None, causal: bool, scale: float
) -> None:
    """Heads are at most `WIDEST` wide."""
    q, k, v = (in_chunks(device, x) for x in qkv)
    (batch, heads, queries, width), value_width = q.shape, v.shape[3]
    if bias is None and not PLAIN_SCALES[0] <= scale <= PLAIN_SCALES[1]:
        bias = device.constant(0, F32).broadcast_to((*q.shape[:3], k.shape[2]))
    plans = GROUP_PLANS if has_groups(runtime) else WARP_PLANS
    padded = min(own for own in plans if own >= max(width, min(value_width, WIDEST_VALUES)))
    # A bias takes as many registers again as the scores.
    plan = plans[padded] if bias is None else Plan(plans[padded].scores._replace(patch_rows=STEP), 1)
    (compiled, shared), tiling = _kernel(q.dtype, plan, padded, bias is not None), plan.scores
    items = batch * heads * -(-queries // tiling.rows) * -(-value_width // min(padded, WIDEST_VALUES))
    sizes = batch * heads, heads, heads // k.shape[1], queries, k.shape[2], width, value_width
    factors = np.float32(scale), np.float32(LOG2_E * (scale if bias is None else 1))
    tensors = layouts_of(out, q, k, v, bias)
    runtime.launch(compiled, items, tiling.threads, shared, items, sizes, *tensors, int(causal), factors)
