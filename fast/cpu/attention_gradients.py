"""The backward pass of tiled attention. The weights are made again a tile at a time, so memory is linear in the length.

As in the forward pass, a panel of queries lies across the vector lanes. An item is one part of the queries that read a
key head. It keeps its own sums for that head's keys and values, so no two threads add to one element.
"""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.extending import register_jitable

from opgold.fast.core.device import Scoring
from opgold.fast.core.tensor import Tensor
from opgold.fast.cpu.attention import KEYS, described, start_of, weigh
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.machine import at, pointers_do_not_overlap
from opgold.fast.cpu.mapping import scratch
from opgold.fast.cpu.microkernel import multiply_panel
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import PANEL_BYTES, ROWS
from opgold.fast.scalar.exponential import at_most, exp_of_negative, real_log, real_tanh
from opgold.fast.scalar.primitives import by_width, like, scalar, select
from opgold.spec.dtypes import DType

# The lines of a panel's state. The first five are those of `weigh`.
TOP, TOTAL, FACTOR, MEAN, ONES, STATE_LINES = 0, 1, 2, 5, 6, 7

ZERO: Any = None  # Bound by `specialise`: zero in the compute type,
SIZE: Any = None  # its size in bytes,
PANEL: Any = None  # and the number of queries in a panel.

_apart = register_jitable(error_model="numpy")  # Compiled once, however many calls it has.


@scalar
def _panel_of(example: Any) -> Any:
    return PANEL_BYTES // by_width(example, 4, 8)


@_apart
def _multiply(c: int, a: Any, b: int, depth: int, columns: int, scale: Any, zero: Any) -> None:
    """`multiply_panel` on any number of rows. `a` is its address, its rows and its two strides."""
    address, rows, row_stride, step = a
    for row in range(0, rows, ROWS):
        factors, out = at(address + row * row_stride * by_width(zero, 4, 8), zero), at(c + row * PANEL_BYTES, zero)
        multiply_panel(out, factors, rows - row, row_stride, step, at(b, zero), depth, columns, scale)


@_apart
def _pack(across: Any, along: Any, source: Any, strides: Any, count: int, width: int, scale: Any) -> None:
    """Rows go across the lanes of one copy, and along the lines of another, a panel of their width at a time."""
    pointers_do_not_overlap()
    panel = _panel_of(scale)
    for i in range(panel):
        row = min(i, count - 1) * strides[0]
        for first in range(0, width, panel):
            for d in range(min(panel, width - first)):
                along[(first + i) * panel + d] = source[row + (first + d) * strides[1]] * scale
    for d in range(width):
        column = d // panel * panel * panel + d % panel
        for i in range(panel):
            across[d * panel + i] = along[column + i * panel]


@_apart
def _unpack(out: Any, sums: Any, length: int, width: int) -> None:
    pointers_do_not_overlap()
    panel = _panel_of(out[0])
    for first in range(0, width, panel):
        for j in range(length):
            for d in range(min(panel, width - first)):
                out[j * width + first + d] = sums[first * (length + ROWS) + j * panel + d]


@_apart
def _cap(scores: Any, slopes: Any, count: int, cap: Any) -> None:
    pointers_do_not_overlap()
    for i in range(count):
        t = real_tanh(scores[i] / cap)
        scores[i], slopes[i] = t * cap, like(t, 1) - t * t


@_apart
def _hide(scores: Any, keys: int, distance: int, behind: int, ahead: int) -> None:
    """The first key lies `distance` ahead of the first query."""
    panel = _panel_of(scores[0])
    for j in range(keys):
        low, high = distance + j - ahead, distance + j + behind
        if low > 0 or high < panel - 1:
            for i in range(panel):
                scores[j * panel + i] = select((low <= i) & (i <= high), scores[j * panel + i], -np.inf)


@_apart
def _measure(scores: Any, pulls: Any, keys: int, state: Any) -> None:
    """Take a tile into the online softmax, and into the sum of the pulls under its weights."""
    pointers_do_not_overlap()
    panel = _panel_of(scores[0])
    weigh(scores, keys, state, panel, panel)
    for i in range(panel):
        state[MEAN * panel + i] *= state[FACTOR * panel + i]
    for j in range(keys):
        for i in range(panel):
            state[MEAN * panel + i] += scores[j * panel + i] * pulls[j * panel + i]


@_apart
def _conclude(state: Any, lse: Any, delta: Any, count: int, is_measured: bool, has_mask: bool) -> None:
    """Leave each query's shift, the inverse of its total and its delta in the state.

    One with no key gets no weight. Without a mask, scores that are all −inf come from the data, and give NaN.
    """
    panel, one = _panel_of(state[0]), like(state[0], 1)
    for i in range(count):
        top, inverse = lse[i], one
        if is_measured:
            top, total = state[TOP * panel + i], state[TOTAL * panel + i]
            inverse = select(total == 0, total, one / total)
            lse[i], delta[i] = top + real_log(total), delta[i] + state[MEAN * panel + i] * inverse
        state[TOP * panel + i] = select(has_mask & (top == -np.inf), -top, top)
        state[TOTAL * panel + i], state[MEAN * panel + i] = inverse, delta[i]


@_apart
def _differentiate(scores: Any, pulls: Any, keys: int, state: Any) -> None:
    """Scores become weights, and pulls, which are the weights' gradients, become those of the scores."""
    pointers_do_not_overlap()
    panel = _panel_of(scores[0])
    for j in range(keys):
        for i in range(panel):
            # A saved lse was rounded, and may lie below a score.
            weight = exp_of_negative(at_most(scores[j * panel + i] - state[TOP * panel + i], 0))
            weight *= state[TOTAL * panel + i]
            scores[j * panel + i] = weight
            pulls[j * panel + i] = weight * (pulls[j * panel + i] - state[MEAN * panel + i])


@_apart
def _clear(values: Any, count: int) -> None:
    for i in range(count):
        values[i] = 0


def _sweep(start: int, stop: int, sizes: Any, outs: Any, tensors: Any, rows: Any, band: Any, factors: Any) -> None:
    (heads, group, parts, queries, length, width, value_width), (grad, q, k, v, bias, of_bias) = sizes, tensors
    (offset, behind, ahead), scale, cap = band, like(ZERO, factors[0]), like(ZERO, factors[1])
    line, panels, tall = PANEL_BYTES, -(-queries // PANEL), length + ROWS
    wide, value_wide = -(-width // PANEL), -(-value_width // PANEL)
    lines = STATE_LINES + 3 * KEYS + 2 * width + value_width + ROWS + (wide + value_wide) * (PANEL + tall)
    memory, base = scratch(lines * line)
    scores = base + STATE_LINES * line
    pulls, slopes, q_across = scores + KEYS * line, scores + 2 * KEYS * line, scores + 3 * KEYS * line
    grad_across, q_along = q_across + width * line, q_across + (width + value_width) * line
    grad_along, of_q = q_along + wide * PANEL * line, q_along + (wide + value_wide) * PANEL * line
    of_k, of_v = of_q + (width + ROWS) * line, of_q + (width + ROWS + wide * tall) * line
    state, ones = at(base, ZERO), at(base + ONES * line, ZERO)
    _clear(state, (of_q - base) // SIZE)  # Spare lanes are worked on too, and a stray subnormal would be slow.
    for i in range(PANEL):
        ones[i] = 1
    for item in range(start, stop):
        batch, key_head = divmod(item // parts, heads // group)
        _clear(at(of_k, ZERO), (wide + value_wide) * tall * PANEL)
        for turn in range(item % parts, group * panels, parts):
            head, first = key_head * group + turn // panels, turn % panels * PANEL
            count, query = min(PANEL, queries - first), (batch * heads + head) * queries + first
            lse, delta = at(rows[0] + query * SIZE, ZERO), at(rows[1] + query * SIZE, ZERO)
            source = at(start_of(q, batch, head, first, SIZE), ZERO)
            _pack(at(q_across, ZERO), at(q_along, ZERO), source, q[3:], count, width, scale)
            source = at(start_of(grad, batch, head, first, SIZE), ZERO)
            _pack(at(grad_across, ZERO), at(grad_along, ZERO), source, grad[3:], count, value_width, ones[0])
            _clear(at(of_q, ZERO), (width + ROWS) * PANEL)
            for i in range(PANEL):
                sink = lse[min(i, count - 1)]
                state[TOP * PANEL + i], state[TOTAL * PANEL + i], state[MEAN * PANEL + i] = sink, sink != -np.inf, 0
            # A product writes whole tiles of ROWS keys, so only the very last may be cut short.
            low = max(offset + first - behind, 0) // ROWS * ROWS
            high = min(-(-(offset + first + count + ahead) // ROWS) * ROWS, length)
            for is_last in range(rows[2], 2):
                if is_last:
                    _conclude(
                        state, lse, delta, count, not rows[2], bias[0] != 0 or min(behind, ahead) < queries + length
                    )
                for key in range(low, high, KEYS):
                    keys = min(KEYS, high - key)
                    k_tile, v_tile = start_of(k, batch, key_head, key, SIZE), start_of(v, batch, key_head, key, SIZE)
                    _multiply(scores, (k_tile, keys, k[3], k[4]), q_across, width, count, None, ZERO)
                    _multiply(pulls, (v_tile, keys, v[3], v[4]), grad_across, value_width, count, None, ZERO)
                    if cap:
                        _cap(at(scores, ZERO), at(slopes, ZERO), keys * PANEL, cap)
                    added = at(start_of(bias, batch, head, first, SIZE) + key * bias[4] * SIZE, ZERO)
                    for i in range(count if bias[0] else 0):
                        for j in range(keys):
                            score, term = at(scores, ZERO)[j * PANEL + i], added[i * bias[3] + j * bias[4]]
                            at(scores, ZERO)[j * PANEL + i] = select(term == -np.inf, term, score + term)
                    _hide(at(scores, ZERO), keys, key - offset - first, behind, ahead)
                    if not is_last:
                        _measure(at(scores, ZERO), at(pulls, ZERO), keys, state)
                        continue
                    _differentiate(at(scores, ZERO), at(pulls, ZERO), keys, state)
                    place = item % parts * outs[3] + key * of_bias[4]
                    added = at(start_of(of_bias, batch, head, first, SIZE) + place * SIZE, ZERO)
                    for i in range(count if of_bias[0] else 0):
                        for j in range(keys):
                            added[i * of_bias[3] + j * of_bias[4]] += at(pulls, ZERO)[j * PANEL + i]
                    for i in range(keys * PANEL if cap else 0):
                        at(pulls, ZERO)[i] *= at(slopes, ZERO)[i]
                    if outs[0]:
                        _multiply(of_q, (k_tile, width, k[4], k[3]), pulls, keys, count, ones, ZERO)
                    for wanted, sums, tile, along, columns in (
                        (outs[1], of_k, pulls, q_along, width),
                        (outs[2], of_v, scores, grad_along, value_width),
                    ):
                        for d in range(0, columns if wanted else 0, PANEL):
                            target, left = sums + (d // PANEL * tall + key) * line, (tile, keys, PANEL, 1)
                            _multiply(target, left, along + d * line, count, min(PANEL, columns - d), ones, ZERO)
            for i in range(count if outs[0] else 0):
                for d in range(width):
                    at(outs[0], ZERO)[(query + i) * width + d] = at(of_q, ZERO)[d * PANEL + i] * scale
        for out, sums, columns in ((outs[1], of_k, width), (outs[2], of_v, value_width)):
            if out:
                _unpack(at(out + item * length * columns * SIZE, ZERO), at(sums, ZERO), length, columns)
    memory[0] = 0  # numba frees an array after its last use.


@cache
def _kernel(dtype: DType) -> Any:
    three, size = types.UniTuple(types.int64, 3), dtype.dtype.itemsize
    sizes, tensors = types.UniTuple(types.int64, 7), types.UniTuple(types.UniTuple(types.int64, 5), 6)
    arguments = sizes, types.UniTuple(types.int64, 4), tensors, three, three, types.UniTuple(types.float64, 2)
    return kernel(_sweep, *arguments, ZERO=dtype.dtype.type(0), SIZE=size, PANEL=PANEL_BYTES // size)


def differentiate(
    outs: list[Tensor | None], tensors: list[Tensor], scoring: Scoring, lse: Tensor, delta: Tensor, are_known: bool
) -> None:
    _, q, k, v = tensors
    (batch, heads, queries, width), (_, key_heads, length, value_width) = q.shape, v.shape
    parts = max((out.shape[2] for out in outs[1:] if out), default=1)
    sizes = heads, heads // key_heads, parts, queries, length, width, value_width
    of_bias = outs[3] and outs[3].broadcast_to((batch, heads, parts, queries, length))
    # After the addresses comes the step from one part of the bias's gradient to the next.
    addresses = *(out.address if out else 0 for out in outs[:3]), of_bias.strides[2] if of_bias else 0
    views = tuple(map(described, (*tensors, scoring.bias, of_bias and of_bias.select(2, 0))))
    rows, factors = (lse.address, delta.address, int(are_known)), (float(scoring.scale), float(scoring.cap))
    work = batch * heads * queries * length * width // 8
    in_parallel(_kernel(k.dtype), batch * key_heads * parts, work, sizes, addresses, views, rows, scoring.band, factors)
