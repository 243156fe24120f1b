"""Ops with several right answers, inside a chain. No judge sees their results there, so the balls must cover them all.

Most data leaves no choice: its indices are distinct, and its values are far enough apart to have one order.
"""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np

from opgold.reference.arithmetic.arrays import NOWHERE
from opgold.reference.arithmetic.ball import Ball
from opgold.reference.arithmetic.comparison import ends, may_be_nan
from opgold.reference.arithmetic.integer import Integer
from opgold.reference.arithmetic.real import Real
from opgold.reference.arithmetic.rows import as_rows, from_rows
from opgold.reference.operands import UndecidedError
from opgold.reference.ops.index.flat_positions import bracket_positions, element_positions, slice_positions
from opgold.spec.call import Call
from opgold.spec.dtypes import U8, Array, dtype_of

Operands = Mapping[str, Any]


def _written(call: Call, given: Operands) -> tuple[Array, Ball]:
    """The positions that are written to, and the values."""
    shape = given["x"].shape
    if call.op.name == "scatter":
        return element_positions(shape, call["dim"], given["index"].value), given["src"]
    if call.op.name == "index_copy":
        return slice_positions(shape, call["dim"], given["indices"].value), given["src"]
    if call.op.name == "put":
        return given["index"].value % max(np.prod(shape, dtype=int), 1), given["source"]
    return bracket_positions(shape, [getattr(entry, "value", entry) for entry in given["indices"]]), given["value"]


def _one_writer_each(call: Call, given: Operands, results: list[Ball]) -> list[Ball]:
    positions, values = _written(call, given)
    if values.shape and not call.args.get("accumulate") and np.unique(positions).size < positions.size:
        raise UndecidedError
    return results


def _in_order(call: Call, given: Operands, results: list[Ball]) -> list[Ball]:
    """The k-th value lies between the k-th of the lower ends and the k-th of the upper ends.

    Its index is known where that range is clear of its neighbours'.
    """
    x, dim = given["x"], call["dim"]
    if not x.shape or not np.prod(results[0].shape):
        return results
    rows, count = as_rows(x, dim), results[0].shape[dim]
    low, high = np.broadcast_arrays(*ends(rows)) if isinstance(rows, Real) else (rows.value, rows.value)
    order = -1 if call.args.get("descending", call.args.get("largest")) else 1
    lost = (may_be_nan(rows) & ~rows.surely_nan()).any(-1, keepdims=True) if isinstance(rows, Real) else False
    is_exact = ((low == high) | (low != low)).all(-1, keepdims=True)
    low, high = np.sort(low), np.sort(high)
    meets = ~(high[..., :-1] < low[..., 1:]) & ~(is_exact & call.args.get("stable", False))
    edge = np.zeros((*meets.shape[:-1], 1), bool)
    is_open = np.concatenate([edge, meets], -1) | np.concatenate([meets, edge], -1) | lost
    low, high, is_open = (array[..., ::order][..., :count] for array in (low, high, is_open))
    if not is_open.any():
        return results
    *values, indices = (as_rows(ball, dim) for ball in results)
    assert isinstance(indices, Integer)
    found: list[Ball] = [Real.of(x.model, indices.value.astype(np.float64)).unjudged_where(is_open)]
    for y in values:
        if isinstance(y, Real) and not is_exact.all():
            reach = np.where(is_open, np.fmax(y.near - low, high - y.near), 0)
            y = y.replaced(radius=np.fmax(y.radius, reach), sharp=NOWHERE, limits=None).unjudged_where(lost & is_open)
        found.insert(0, y)
    return [from_rows(ball, x, dim) for ball in found]


def _around_rank(low: Array, high: Array, rank: int) -> tuple[Array, Array, Array]:
    """The ends of each row's element of this rank, and whether another element may take its place."""
    low, high = np.sort(low), np.sort(high)
    meets = ~(high[..., :-1] < low[..., 1:])
    return low[..., rank], high[..., rank], np.asarray(meets[..., max(rank - 1, 0) : rank + 1].any(-1))


def _around_records(low: Array, high: Array) -> tuple[Array, Array, Array]:
    """The same for each running maximum."""
    least, most = np.maximum.accumulate(low, -1), np.maximum.accumulate(high, -1)
    rival = np.maximum.accumulate(np.minimum(high[..., 1:], most[..., :-1]), -1)
    return least, most, np.concatenate([np.zeros_like(low[..., :1], bool), ~(rival < least[..., 1:])], -1)


def _one_picked(call: Call, given: Operands, results: list[Ball]) -> list[Ball]:
    """As `_in_order`, for a median or a running extreme."""
    x, dim, (values, indices) = given["x"], call["dim"], results
    if not x.shape or not np.prod(x.shape):
        return results
    rows = as_rows(x, dim, call.args.get("keepdim", False))
    low, high = np.broadcast_arrays(*ends(rows)) if isinstance(rows, Real) else [rows.value.astype(np.float64)] * 2
    is_exact = ((low == high) | (low != low)).all(-1)
    has_nan = np.asarray(np.broadcast_to(isinstance(rows, Real) and may_be_nan(rows), rows.shape).any(-1))
    if call.op.name in ("cummax", "cummin"):
        is_max = call.op.name == "cummax"
        least, most, is_open = _around_records(low, high) if is_max else _around_records(-high, -low)
        least, most = (least, most) if is_max else (-most, -least)
        found = least, most, is_open, is_exact[..., None], has_nan[..., None]
        least, most, is_open, is_exact, has_nan = (np.moveaxis(each, -1, dim) for each in found)
    else:
        least, most, is_open = _around_rank(low, high, call.args.get("k", (rows.shape[-1] + 1) // 2) - 1)
    if not (is_open := np.asarray(is_open | has_nan)).any():
        return results
    if isinstance(values, Real) and not is_exact.all():
        reach = np.where(is_open & ~is_exact, np.fmax(values.near - least, most - values.near), 0)
        widened = values.replaced(radius=np.fmax(values.radius, reach), sharp=NOWHERE, limits=None)
        values = widened.unjudged_where(np.broadcast_to(has_nan & ~is_exact, values.shape))
    assert isinstance(indices, Integer)
    return [values, Real.of(x.model, indices.value.astype(np.float64)).unjudged_where(is_open)]


_COVERED: dict[str, Callable[[Call, Operands, list[Ball]], list[Ball]]] = {
    **dict.fromkeys(("scatter", "put", "index_put", "index_copy"), _one_writer_each),
    **dict.fromkeys(("sort", "argsort", "topk"), _in_order),
    **dict.fromkeys(("kthvalue", "median", "nanmedian", "cummax", "cummin"), _one_picked),
    "quantize_blocks": lambda _call, _given, results: results,  # Its codes span those of every right scale.
}


def is_covered(name: str, arguments: Mapping[str, Any]) -> bool:
    """Whether a chain can hold this op, though it has several right answers."""
    has_pairs = name == "quantize_blocks" and dtype_of(arguments.get("out_dtype") or "f8e4m3") is U8
    return name in _COVERED and arguments.get("sorted") is not False and not has_pairs


def covering(call: Call, given: Operands, results: list[Ball]) -> list[Ball]:
    return _COVERED[call.op.name](call, given, results) if is_covered(call.op.name, call.args) else results
