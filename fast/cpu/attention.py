"""Tiled attention with an online softmax.

A panel of queries lies across the vector lanes. So the softmax needs no step between lanes, and keys and values are
read where they are, with any strides.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import multiply_panel
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import PANEL_BYTES, ROWS
from opgold.fast.scalar.exponential import exp_of_negative
from opgold.fast.scalar.primitives import like, select
from opgold.spec.dtypes import DType

KEYS = 16 * ROWS  # In one tile.

ZERO: Any = None  # Bound by `specialise`: zero in the compute type,
SIZE: Any = None  # its size in bytes,
PANEL: Any = None  # and the number of queries in a panel.


@register_jitable
def start_of(tensor: Any, batch: int, head: int, row: int, size: int) -> Any:
    return tensor[0] + (batch * tensor[1] + head * tensor[2] + row * tensor[3]) * size


@register_jitable(forceinline=True)
def weigh(scores: Any, keys: int, state: Any, panel: int) -> None:
    """Turn scores into weights. The state's rows are the maximum, the sum, the factor on old results, and two spare."""
    zero = like(state[0], 0)
    for i in range(panel):
        state[3 * panel + i] = state[i]
    for j in range(keys):
        for i in range(panel):
            score, top = scores[j * panel + i], state[3 * panel + i]
            state[3 * panel + i] = select(score > top, score, top)
    for i in range(panel):
        top = state[3 * panel + i]
        shift = select(top == -np.inf, zero, top)  # While every key is masked, −inf minus −inf would be NaN.
        state[2 * panel + i] = exp_of_negative(state[i] - shift)
        state[i], state[3 * panel + i], state[4 * panel + i] = top, shift, zero
    for j in range(keys):
        for i in range(panel):
            weight = exp_of_negative(scores[j * panel + i] - state[3 * panel + i])
            scores[j * panel + i] = weight
            state[4 * panel + i] += weight
    for i in range(panel):
        state[panel + i] = state[panel + i] * state[2 * panel + i] + state[4 * panel + i]


def _attend(
    start: int, stop: int, sizes: Any, out: Any, q: Any, k: Any, v: Any, bias: Any, causal: bool, scale: float
) -> None:
    heads, group, queries, length, width, value_width = sizes
    line, panels = PANEL * SIZE, -(-queries // PANEL)
    memory, base = scratch((5 + KEYS + width + value_width + ROWS) * line)
    memory[:] = 0  # The lanes past the last query are worked on too, and a stray subnormal would be slow.
    state, scores, packed = at(base, ZERO), at(base + 5 * line, ZERO), at(base + (5 + KEYS) * line, ZERO)
    results = base + (5 + KEYS + width) * line
    for item in range(start, stop):
        batch_head, turn = divmod(item, panels)
        batch, head = divmod(batch_head, heads)
        # Early and late panels alternate, so that threads share a causal triangle evenly.
        first = (turn // 2 if turn % 2 else panels - 1 - turn // 2) * PANEL
        count = min(PANEL, queries - first)
        source, totals = at(start_of(q, batch, head, first, SIZE), ZERO), at(results, ZERO)
        for i in range(PANEL):
            state[i], state[PANEL + i] = -np.inf, 0
            for d in range(width):
                packed[d * PANEL + i] = source[min(i, count - 1) * q[3] + d * q[4]] * like(ZERO, scale)
        for i in range((value_width + ROWS) * PANEL):
            totals[i] = 0
        visible = min(length, first + count) if causal else length
        for key in range(0, visible, KEYS):
            keys = min(KEYS, visible - key)
            for j in range(0, keys, ROWS):
                rows = at(start_of(k, batch, head // group, key + j, SIZE), ZERO)
                multiply_panel(at(base + (5 + j) * line, ZERO), rows, keys - j, k[3], k[4], packed, width, count, None)
            if bias[0]:
                added = at(start_of(bias, batch, head, first, SIZE) + key * bias[4] * SIZE, ZERO)
                for i in range(count):
                    for j in range(keys):
                        scores[j * PANEL + i] += added[i * bias[3] + j * bias[4]]
            for j in range(max(first + 1 - key, 0), keys if causal else 0):
                for i in range(PANEL):
                    scores[j * PANEL + i] = select(first + i >= key + j, scores[j * PANEL + i], -np.inf)
            weigh(scores, keys, state, PANEL)
            for e in range(0, value_width, ROWS):
                columns = at(start_of(v, batch, head // group, key, SIZE) + e * v[4] * SIZE, ZERO)
                factors = at(base + 2 * line, ZERO)
                multiply_panel(
                    at(results + e * line, ZERO), columns, value_width - e, v[4], v[3], scores, keys, count, factors
                )
        target = at(start_of(out, batch, head, first, SIZE), ZERO)
        for i in range(count):
            total = state[PANEL + i]
            inverse = select(total == 0, ZERO, like(ZERO, 1) / total)
            for e in range(value_width):
                target[i * value_width + e] = totals[e * PANEL + i] * inverse
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel(dtype: DType) -> Any:
    tensors, size = [types.UniTuple(types.int64, 5)] * 5, dtype.dtype.itemsize
    arguments = types.UniTuple(types.int64, 6), *tensors, types.boolean, types.float64
    return kernel(_attend, *arguments, ZERO=dtype.dtype.type(0), SIZE=size, PANEL=PANEL_BYTES // size)


def described(x: Tensor | None) -> tuple[int, ...]:
    return (0,) * 5 if x is None else (x.address, *x.strides)


def attend(out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float) -> None:
    """All tensors are in the compute type."""
    batch, heads, queries, width = q.shape
    sizes = heads, heads // k.shape[1], queries, k.shape[2], width, v.shape[3]
    tensors = map(described, (out, q, k, v, bias))
    items = batch * heads * -(-queries // (PANEL_BYTES // q.itemsize))
    in_parallel(_kernel(q.dtype), items, items * k.shape[2] * width * 4, sizes, *tensors, causal, float(scale))
