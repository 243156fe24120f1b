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
from opgold.fast.cpu.compiling import kernel, loop, pointer_to
from opgold.fast.cpu.counted_loops import stepping
from opgold.fast.cpu.machine import at, call, pointers_do_not_overlap
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import multiply_panel
from opgold.fast.cpu.routines import lanes_of, moved, pointer, read, routine, write
from opgold.fast.cpu.squares import into_lanes, out_of_lanes
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import LONG, ROWS, VECTORS
from opgold.fast.scalar.exponential import exp_of_negative
from opgold.fast.scalar.primitives import like, select
from opgold.spec.dtypes import DType

KEYS = 16 * ROWS  # In one tile.
STATE_LINES = 5  # See `weigh`.

ZERO: Any = None  # Bound by `specialise`: zero in the compute type,
SIZE: Any = None  # its size in bytes,
LANES: Any = None  # and the number of queries in a vector
PANEL: Any = None  # and in a panel.


@register_jitable
def start_of(tensor: Any, batch: int, head: int, row: int, size: int) -> Any:
    return tensor[0] + (batch * tensor[1] + head * tensor[2] + row * tensor[3]) * size


@register_jitable(forceinline=True)
def weigh(scores: Any, keys: int, state: Any, panel: int, lanes: int) -> None:
    """Turn the scores in a panel's first lanes into weights.

    The state's rows are the maximum, the sum, the factor on old results, and two spare.
    """
    zero = like(state[0], 0)
    for i in range(lanes):
        state[3 * panel + i] = state[i]
    for j in range(keys):
        for i in range(lanes):
            score, top = scores[j * panel + i], state[3 * panel + i]
            state[3 * panel + i] = select(score > top, score, top)
    for i in range(lanes):
        top = state[3 * panel + i]
        shift = select(top == -np.inf, zero, top)  # While every key is masked, −inf minus −inf would be NaN.
        state[2 * panel + i] = exp_of_negative(state[i] - shift)
        state[i], state[3 * panel + i], state[4 * panel + i] = top, shift, zero
    for j in range(keys):
        for i in range(lanes):
            weight = exp_of_negative(scores[j * panel + i] - state[3 * panel + i])
            scores[j * panel + i] = weight
            state[4 * panel + i] += weight
    for i in range(lanes):
        state[panel + i] = state[panel + i] * state[2 * panel + i] + state[4 * panel + i]


def _scale_lanes(builder: Any, dtype: DType, vectors: Any, count: Any, factors: Any) -> None:
    """A routine: multiply one vector in each of a panel's lines by a vector of factors."""
    vectors, own = pointer(builder, vectors, dtype), read(builder, dtype, pointer(builder, factors, dtype))
    with stepping(builder, LONG(0), count, 1) as line:
        place = moved(builder, vectors, builder.mul(line, LONG(VECTORS * lanes_of(dtype))))
        write(builder, dtype, builder.fmul(read(builder, dtype, place), own), place)


def _weigh_vector(scores: Any, keys: int, state: Any, added: Any, hidden: int, has_bias: int) -> None:
    """Add the bias, hide key j from the lanes before `hidden + j`, and weigh."""
    pointers_do_not_overlap()
    for j in range(keys if has_bias else 0):
        for i in range(LANES):
            scores[j * PANEL + i] += added[j * PANEL + i]
    for j in range(max(1 - hidden, 0), keys):
        for i in range(LANES):
            scores[j * PANEL + i] = select(np.int32(i) >= np.int32(hidden + j), scores[j * PANEL + i], -np.inf)
    weigh(scores, keys, state, PANEL, LANES)


def _attend(
    start: int, stop: int, sizes: Any, routines: Any, out: Any, q: Any, k: Any, v: Any, bias: Any, scale: float
) -> None:
    heads, group, queries, length, width, value_width, causal, q_size, out_size = sizes
    load_queries, load_bias, scale_lanes, weigh_vector, store = routines
    line, panels = PANEL * SIZE, -(-queries // PANEL)
    memory, base = scratch((STATE_LINES + 2 * KEYS + width + value_width + ROWS) * line)
    scores, added = base + STATE_LINES * line, base + (STATE_LINES + KEYS) * line
    packed, results = added + KEYS * line, added + (KEYS + width) * line
    state, spare = at(base, ZERO), base + 3 * line
    for item in range(start, stop):
        batch_head, turn = divmod(item, panels)
        batch, head = divmod(batch_head, heads)
        # Early and late panels alternate, so that threads share a causal triangle evenly.
        first = (turn // 2 if turn % 2 else panels - 1 - turn // 2) * PANEL
        count = min(PANEL, queries - first)
        for i in range(PANEL):
            state[i], state[PANEL + i], state[3 * PANEL + i] = -np.inf, 0, scale
        for lane in range(0, count, LANES):
            source, own = start_of(q, batch, head, first + lane, q_size), packed + lane * SIZE
            call(load_queries, (own, PANEL, source, q[3], min(LANES, count - lane), width, LANES * q[3]))
            call(scale_lanes, (own, width, spare))
            for e in range(value_width + ROWS):
                for i in range(LANES):
                    at(results + e * line, ZERO)[lane + i] = 0
        visible = min(length, first + count) if causal else length
        for key in range(0, visible, KEYS):
            keys = min(KEYS, visible - key)
            for j in range(0, keys, ROWS):
                rows, tile = at(start_of(k, batch, head // group, key + j, SIZE), ZERO), at(scores + j * line, ZERO)
                multiply_panel(tile, rows, keys - j, k[3], k[4], at(packed, ZERO), width, count, None)
            for lane in range(0, count, LANES):
                skip, hidden = lane * SIZE, key - first - lane if causal else -KEYS
                if bias[0]:
                    source = start_of(bias, batch, head, first + lane, SIZE) + key * SIZE
                    call(load_bias, (added + skip, PANEL, source, bias[3], min(LANES, count - lane), keys, KEYS))
                call(weigh_vector, (scores + skip, keys, base + skip, added + skip, hidden, bias[0]))
            for e in range(0, value_width, ROWS):
                columns = at(start_of(v, batch, head // group, key, SIZE) + e * v[4] * SIZE, ZERO)
                tile, factors = at(results + e * line, ZERO), at(base + 2 * line, ZERO)
                multiply_panel(tile, columns, value_width - e, v[4], v[3], at(scores, ZERO), keys, count, factors)
        for i in range(PANEL):
            state[3 * PANEL + i] = select(state[PANEL + i] == 0, ZERO, like(ZERO, 1) / state[PANEL + i])
        for lane in range(0, count, LANES):
            own, target = results + lane * SIZE, start_of(out, batch, head, first + lane, out_size)
            call(scale_lanes, (own, value_width, spare + lane * SIZE))
            call(store, (own, PANEL, target, value_width, min(LANES, count - lane), value_width))
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernels(dtype: DType) -> tuple[Any, int]:
    lanes, lines = lanes_of(dtype), pointer_to(dtype)
    names = {"ZERO": dtype.dtype.type(0), "SIZE": dtype.dtype.itemsize, "LANES": lanes, "PANEL": VECTORS * lanes}
    arguments = types.UniTuple(types.int64, 9), *[types.UniTuple(types.int64, 5)] * 6, types.float64
    weigh_vector = loop(_weigh_vector, lines, types.intp, lines, lines, types.intp, types.intp, **names)
    return kernel(_attend, *arguments, **names), weigh_vector


def described(x: Tensor | None) -> tuple[int, ...]:
    return (0,) * 5 if x is None else (x.address, *x.strides)


def attend(out: Tensor, q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None, causal: bool, scale: float) -> None:
    """`out` and q have dtypes that routines convert, and the rest the compute type. q and the bias have dense rows."""
    (batch, heads, queries, width), compute = q.shape, k.dtype
    sizes = heads, heads // k.shape[1], queries, k.shape[2], width, v.shape[3], int(causal), q.itemsize, out.itemsize
    compiled, weigh_vector = _kernels(compute)
    loaders = (routine(into_lanes, x.dtype, False) if x else 0 for x in (q, bias))
    routines = *loaders, routine(_scale_lanes, compute), weigh_vector, routine(out_of_lanes, out.dtype, compute, False)
    tensors, rows = map(described, (out, q, k, v, bias)), batch * heads * queries
    items = batch * heads * -(-queries // (VECTORS * lanes_of(compute)))
    in_parallel(compiled, items, rows * (k.shape[2] + 16) * width // 8, sizes, routines, *tensors, float(scale))
