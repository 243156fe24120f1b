"""Correlations with a row or two of filters, which do not repay a panel. Their windows are read where they are."""

from functools import cache
from typing import Any

import numpy as np
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, register_jitable

from opgold.fast.core.tensor import Tensor, collapse
from opgold.fast.cpu.compiling import kernel
from opgold.fast.cpu.descriptors import TABLE, offsets
from opgold.fast.cpu.machine import at
from opgold.fast.cpu.microkernel import multiply_add
from opgold.fast.cpu.threads import in_parallel
from opgold.fast.cpu.vectors import LONG, VECTOR_BYTES, lane_mask, load_some, splat, store_some, vector_of
from opgold.spec.dtypes import DType

ZERO: Any = None  # Bound by `specialise`: zero in the dtype,
SIZE: Any = None  # its size in bytes,
STEP: Any = None  # and the step from window to window.


def _tap_weigher(is_roomy: bool) -> Any:
    @intrinsic(prefer_literal=True)
    def weigh(_: Any, out: Any, start: Any, weights: Any, x: Any, taps: Any, depth: Any, pieces: Any, step: Any) -> Any:
        """out[to + j] = start + Σ weights[d] · x[origin + taps[d] + j·step], for a literal step.

        Each piece is (to, origin, count), for at most a vector of j. Given room, whole vectors are read and written.
        """
        spacing = step.literal_value

        def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            (out, start, weights, x, taps, depth, given, _), vector = values, vector_of(context, signature.args[0])
            pieces = [cgutils.unpack_tuple(builder, piece) for piece in cgutils.unpack_tuple(builder, given)]
            # One more than fits, so that the gap after the last lane is read too.
            counts = [LONG(vector.count + 1) if is_roomy else count for _, _, count in pieces]
            masks = [lane_mask(builder, LONG(0), count, vector.count, spacing) for count in counts]
            origins = [builder.gep(x, [origin]) for _, origin, _ in pieces]
            totals = [cgutils.alloca_once_value(builder, splat(builder, start, vector.count)) for _ in pieces]
            with cgutils.for_range(builder, depth) as d:
                tap = builder.load(builder.gep(taps, [d.index]))
                weight = splat(builder, builder.load(builder.gep(weights, [d.index])), vector.count)
                for origin, mask, total in zip(origins, masks, totals, strict=True):
                    terms = load_some(builder, vector, builder.gep(origin, [tap]), mask)
                    builder.store(multiply_add(builder, weight, terms, builder.load(total)), total)
            for (to, _, _), count, total in zip(pieces, counts, totals, strict=True):
                store_some(builder, builder.load(total), builder.gep(out, [to]), count)
            return context.get_dummy_value()

        return types.void(out, start, weights, x, taps, types.intp, pieces, step), emit

    return weigh


weigh_taps, weigh_taps_with_room = _tap_weigher(False), _tap_weigher(True)


@register_jitable(forceinline=True)
def _pointer_to(table: Any) -> Any:
    return at(np.int64(table.ctypes.data), np.int64(0))


@register_jitable(forceinline=True)
def _piece(line: int, first: int, last: int, runs: Any, run: int, step: int, lanes: int) -> tuple[Any, int, int]:
    """A vector of results for `weigh_taps`, and where the next starts. That of the last line's end is itself."""
    piece = line * run + first, runs[line] + first * step, min(lanes, run - first)
    if first + lanes < run:
        return piece, line, first + lanes
    return (piece, line + 1, 0) if line < last else (piece, line, first)


def _drive(
    start: int, stop: int, sizes: Any, addresses: Any, lefts: Any, rights: Any, depths: Any, runs: Any, biases: Any
) -> None:
    """An item is a run of the result.

    A run's last vector may reach past it, into sources that exist and into results that this thread has yet to write.
    """
    (rows, row_stride, run), (out, left, right, bias), highest = sizes, addresses, rights.max()
    lines, lanes, taps, starts = len(runs), VECTOR_BYTES // SIZE, _pointer_to(depths), _pointer_to(runs)
    for plane in range(start // lines, (stop - 1) // lines + 1):
        batch, row = divmod(plane, rows)
        has_room = rights[batch] + STEP * lanes <= highest and (stop - (plane + 1) * lines) * run >= lanes
        weights = at(left + (lefts[batch] + row * row_stride) * SIZE, ZERO)
        added = at(bias, ZERO)[biases[batch] + row] if bias else ZERO
        target, source = at(out + plane * lines * run * SIZE, ZERO), at(right + rights[batch] * SIZE, ZERO)
        line, first, last = max(start - plane * lines, 0), 0, min(stop - plane * lines, lines) - 1
        for _ in range(0, (last + 1 - line) * -(-run // lanes), 4):
            a, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            b, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            c, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            d, line, first = _piece(line, first, last, starts, run, STEP, lanes)
            if has_room:
                weigh_taps_with_room(target, added, weights, source, taps, len(depths), (a, b, c, d), STEP)
            else:
                weigh_taps(target, added, weights, source, taps, len(depths), (a, b, c, d), STEP)


@cache
def _kernel(dtype: DType, step: int) -> Any:
    arguments = types.UniTuple(types.int64, 3), types.UniTuple(types.int64, 4), *[TABLE] * 5
    return kernel(_drive, *arguments, ZERO=dtype.dtype.type(0), SIZE=dtype.dtype.itemsize, STEP=step)


def _runs(taps: Tensor, rank: int) -> tuple[list[int], list[int]]:
    extents, (strides,) = collapse(taps.shape[-rank:], [taps.strides[-rank:]])
    return extents, strides


def suits(filters: Tensor, taps: Tensor, rank: int) -> bool:
    return filters.shape[-2] <= 2 and filters.strides[-1] == 1 and _runs(taps, rank)[1][-1] in (1, 2)


def correlate(out: Tensor, filters: Tensor, taps: Tensor, rank: int, bias: Tensor | None) -> None:
    """The operands are as for `panels.multiply`, with two batch axes."""
    (rows, depth), (extents, strides) = filters.shape[2:], _runs(taps, rank)
    lefts, rights, biases = (offsets(x.shape[:2], x.strides[:2]) for x in (filters, taps, bias or filters))
    depths, runs = (
        offsets(taps.shape[2:-rank], taps.strides[2:-rank]),
        offsets(tuple(extents[:-1]), tuple(strides[:-1])),
    )
    sizes = rows, filters.strides[2], extents[-1]
    addresses = out.address, filters.address, taps.address, bias.address if bias else 0
    items, work = len(lefts) * rows * len(runs), out.size // rows * (rows + 2) * depth // 16
    in_parallel(_kernel(out.dtype, strides[-1]), items, work, sizes, addresses, lefts, rights, depths, runs, biases)
